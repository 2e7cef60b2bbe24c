"""A mixture of Gaussian copulas, which suits measurements that rise and fall together.

Behind each factor is a normal score, and an atom is the interval of scores that has its share. Within a component the
scores follow a few common causes, as in factor analysis, so a case is conditioned in a space of that many dimensions.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unswayed.core.kernels import LANES, kernel, subkernel
from unswayed.kept.populations.crowds import MERGING_STEPS, is_small
from unswayed.kept.populations.normal import moments_within, quantile_within
from unswayed.kept.populations.support import UNSEEN, Known, Support

MOST_CAUSES = 16
EM_STEPS, _ANALYSIS_STEPS = 14, 4
_LEAST_VARIANCE = 1e-3  # of a score, beyond what the causes explain
_REACH, _CELLS = 4.0, 2048  # of the table in which a score's atom is looked up
_FAR = 8.0  # stands in for an endless interval
_MOST_WORK = 4e8  # multiplications for one step of EM
_NO_CHANCE = 1e-250  # of a component, which keeps its arithmetic clear of the slow numbers near 0
_NO_VARIANCE = np.float32(1e-6)  # of a cause, which single precision cannot tell from 0
_MEAN, _DEVIATION = MOST_CAUSES, MOST_CAUSES + 1  # their places among a score's terms
_AT_ONCE = 64  # draws whose scores stay in the nearest cache
_LEAST_SHARE = 1e-3  # of a row in a component; below, it is not worth the multiplications
_LEAST_FIT = -60.0  # of a row to a component, in log-likelihood below its best, so that singles can hold its share
_FIRST_LOADINGS = 0.1  # their deviation at the start of EM, which could never leave zero


class Fit(NamedTuple):
    """One way to fit a mixture: to each outcome's rows by themselves, or to all rows together.

    Each component starts with so many `prior_rows` of uncorrelated scores.
    """

    is_by_outcome: bool
    rows_a_component: int
    most_components: int
    prior_rows: float


# The fits are pooled, and a case's own results then weigh them. Those by outcome keep a rare one in view, and the
# others have more rows where outcomes meet. Few prior rows follow a close trend, and more guard against a chance one.
FITS = Fit(True, 40, 12, 2.0), Fit(True, 120, 6, 0.2), Fit(False, 40, 24, 0.2), Fit(False, 120, 12, 2.0)


@dataclass(frozen=True, eq=False)
class Copulas:
    """Gaussian copulas, whose scores are ``means + loadings @ causes + deviations * noise`` in each component.

    `outcomes` says which outcome most of a component's rows have.
    """

    support: Support
    weights: np.ndarray
    outcomes: np.ndarray
    means: np.ndarray
    loadings: np.ndarray
    deviations: np.ndarray

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        ends, grid = intervals(self.support), (np.arange(_CELLS) + 0.5) * 2 * _REACH / _CELLS - _REACH
        lookup = [np.searchsorted(ends[low : high - 1, 1], grid) for low, high in pairwise(self.support.starts)]
        return ends, np.array(lookup, np.int16)

    @cached_property
    def _terms(self) -> np.ndarray:
        """By `[component, term, factor]`: the loadings, filled up with idle causes, then the mean and the deviation.

        A loop over a set number of causes unrolls. The other two axes are filled up to a multiple of `LANES`.
        """
        count, factors, causes = self.loadings.shape
        terms = np.zeros((count + -count % LANES, MOST_CAUSES + 2, factors + -factors % LANES), np.float32)
        terms[:count, :causes, :factors] = self.loadings.swapaxes(1, 2)
        terms[:count, _MEAN, :factors], terms[:count, _DEVIATION, :factors] = self.means, self.deviations
        return terms

    @cached_property
    def _by_factor(self) -> np.ndarray:
        return np.ascontiguousarray(self._terms.T)

    def posterior(self, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """Each component's probability by `[case, component]`, and its causes by `[case, row, cause, component]`.

        The first rows are a root of their covariance, and the last is their mean.
        """
        return _posterior(known.low, known.high, self.support.starts, self._tables[0], self.weights, self._by_factor)

    def draw(
        self, is_drawn: np.ndarray, causes: np.ndarray, components: np.ndarray, noise: np.ndarray, atoms: np.ndarray
    ) -> None:
        """Fill the last draws of `atoms[factor, case, draw]` where `is_drawn[case, factor]`, from their `components`.

        `noise` has a normal row for each draw: its factors, then its causes.
        """
        _draw(is_drawn, components, causes, noise, self._terms, self._tables[1], atoms)


def intervals(support: Support) -> np.ndarray:
    """Each atom's least and greatest score."""
    from scipy.special import ndtri

    upper = np.concatenate([support.masses[low:high].cumsum() for low, high in pairwise(support.starts)])
    ends = ndtri(np.column_stack([upper - support.masses, upper]).clip(0, 1)).clip(-_FAR, _FAR)
    ends[support.starts[:-1], 0], ends[support.starts[1:] - 1, 1] = -_FAR, _FAR
    return ends


@kernel
def _posterior(
    low: np.ndarray, high: np.ndarray, starts: np.ndarray, ends: np.ndarray, weights: np.ndarray, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Assumed-density filtering: after each seen interval, the causes are taken as normal with the right moments.

    All components are updated side by side. Only the upper triangle of a covariance is kept, and at last its root.
    """
    lanes, zero = terms.shape[2], np.float32(0)
    posterior = np.empty((len(low), len(weights)))
    causes = np.zeros((len(low), MOST_CAUSES + 1, MOST_CAUSES, lanes), np.float32)
    gains, steps = np.empty((MOST_CAUSES, lanes), np.float32), np.zeros((2, lanes), np.float32)
    means, sharpness = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for case in range(len(low)):
        rows, chances, total = causes[case], posterior[case], 1.0
        chances[:] = weights
        for cause in range(MOST_CAUSES):
            rows[cause, cause] = 1.0
        for factor in range(low.shape[1]):
            if low[case, factor] == UNSEEN:
                continue
            own = terms[factor]
            for row in range(MOST_CAUSES):
                for lane in range(lanes):
                    along = zero
                    for cause in range(MOST_CAUSES):
                        along += rows[min(row, cause), max(row, cause), lane] * own[cause, lane]
                    gains[row, lane] = along
            for lane in range(lanes):
                mean = own[_MEAN, lane]
                for cause in range(MOST_CAUSES):
                    mean += rows[MOST_CAUSES, cause, lane] * own[cause, lane]
                means[lane] = mean
            for lane in range(lanes):
                shared = zero
                for cause in range(MOST_CAUSES):
                    shared += gains[cause, lane] * own[cause, lane]
                sharpness[lane] = np.float32(1) / np.sqrt(max(shared, zero) + own[_DEVIATION, lane] ** 2)
            first, last = ends[starts[factor] + low[case, factor], 0], ends[starts[factor] + high[case, factor], 1]
            scale, total = 1 / total, 0.0
            for lane in range(len(weights)):
                sharp = sharpness[lane]
                mass, shift, variance = moments_within((first - means[lane]) * sharp, (last - means[lane]) * sharp)
                chances[lane] = max(chances[lane] * scale * mass, _NO_CHANCE)
                total += chances[lane]
                steps[0, lane], steps[1, lane] = shift * sharp, (1 - variance) * sharp * sharp
            for row in range(MOST_CAUSES):
                for lane in range(lanes):
                    rows[MOST_CAUSES, row, lane] += steps[0, lane] * gains[row, lane]
                for cause in range(row, MOST_CAUSES):
                    for lane in range(lanes):
                        rows[row, np.uint64(cause), lane] -= (
                            steps[1, lane] * gains[row, lane] * gains[np.uint64(cause), lane]
                        )
        _take_root(rows, sharpness)
        total = chances.sum()
        for component in range(len(chances)):
            chances[component] /= total
    return posterior, causes


@subkernel
def _take_root(rows: np.ndarray, scales: np.ndarray) -> None:
    """Cholesky's method, in place on `[row, cause, lane]`. A variance that rounding has used up counts as none."""
    one, size = np.uint64(1), np.uint64(MOST_CAUSES)
    for row in range(size):
        for lane in range(len(scales)):
            variance = rows[row, row, lane]
            scales[lane] = np.float32(variance > _NO_VARIANCE) / np.sqrt(max(variance, _NO_VARIANCE))
        for cause in range(row, size):
            for lane in range(len(scales)):
                rows[row, cause, lane] *= scales[lane]
        for other in range(row + one, size):
            for cause in range(other, size):
                for lane in range(len(scales)):
                    rows[other, cause, lane] -= rows[row, other, lane] * rows[row, cause, lane]


@kernel
def _draw(
    is_drawn: np.ndarray,
    components: np.ndarray,
    causes: np.ndarray,
    noise: np.ndarray,
    terms: np.ndarray,
    lookup: np.ndarray,
    atoms: np.ndarray,
) -> None:
    factors, count, size = len(atoms), components.shape[1], causes.shape[2]
    rows, drawn = np.empty((MOST_CAUSES + 1, MOST_CAUSES), np.float32), np.empty(MOST_CAUSES, np.float32)
    cells, last = np.empty((min(count, _AT_ONCE), terms.shape[2]), np.int32), np.float32(_CELLS - 1)
    for case in range(len(components)):
        component = -1
        for start in range(0, count, _AT_ONCE):
            block = min(_AT_ONCE, count - start)
            for at in range(block):
                draw = np.uint64(start + at)
                if components[case, draw] != component:  # which is seldom, since draws come in their order
                    component = components[case, draw]
                    for row in range(MOST_CAUSES + 1):
                        for cause in range(MOST_CAUSES):
                            rows[row, cause] = causes[case, row, cause, np.uint64(component)]
                own = np.uint64(component)
                for cause in range(size):
                    value = rows[MOST_CAUSES, cause]
                    for row in range(MOST_CAUSES):
                        value += rows[row, cause] * noise[draw, np.uint64(factors + row)]
                    drawn[cause] = value
                for factor in range(terms.shape[2]):
                    score = terms[own, _MEAN, factor] + terms[own, _DEVIATION, factor] * noise[draw, factor]
                    for cause in range(MOST_CAUSES):
                        score += terms[own, cause, factor] * drawn[cause]
                    cell = (score + np.float32(_REACH)) * np.float32(_CELLS / (2 * _REACH))
                    cells[at, factor] = np.int32(min(max(cell, np.float32(0)), last))
            for factor in range(factors):
                for at in range(block * is_drawn[case, factor]):
                    atoms[factor, case, np.uint64(atoms.shape[2] - count + start + at)] = lookup[
                        factor, np.uint32(cells[at, factor])
                    ]


def fit_copulas(
    support: Support, atoms: np.ndarray, outcomes: np.ndarray, priors: np.ndarray, rng: np.random.Generator
) -> Copulas:
    """The `FITS`, pooled. `priors` are the outcomes' shares of the population, which the rows need not have."""
    ends = np.where((atoms == UNSEEN)[..., None], [-_FAR, _FAR], intervals(support)[atoms + support.starts[:-1]])
    by_outcome = [(np.flatnonzero(outcomes == outcome), priors[outcome]) for outcome in np.flatnonzero(priors)]
    masses = priors[outcomes] / np.bincount(outcomes)[outcomes]
    together, parts = [(np.flatnonzero(rng.random(len(masses)) * masses.max() < masses), 1.0)], []
    for fit in FITS:
        for rows, share in by_outcome if fit.is_by_outcome else together:
            count = max(min(len(rows) // fit.rows_a_component, fit.most_components), 1)
            some = rng.permutation(rows)[: max(int(_MOST_WORK / (count * ends.shape[1] * MOST_CAUSES * 10)), 500)]
            weights, belonging, *rest = _fitted(ends[some], count, fit.prior_rows, rng)
            commonest = (belonging @ np.eye(len(priors))[outcomes[some]]).argmax(axis=1)
            parts.append((weights * share / len(FITS), commonest, *rest))
    return Copulas(support, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _fitted(ends: np.ndarray, count: int, prior_rows: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Stochastic EM: the scores are drawn anew within their intervals, given each row's component and causes.

    What has a value for each row is held in single precision, by `[component, row]` or `[row, factor]`.
    """
    (rows, factors), single = ends.shape[:2], np.float32
    size, drawn = min(MOST_CAUSES, factors), np.zeros(rows, np.intp)
    scores = _scores_within(
        ends, np.zeros((rows, factors), single), np.ones((1, factors)), drawn, rng.random((rows, factors), single)
    )
    seeds = scores[rng.permutation(rows)[:count]]
    belonging = np.eye(count, dtype=single)[:, (scores @ seeds.T - (seeds**2).sum(axis=1) / 2).argmax(axis=1)]
    loadings, variances = rng.normal(0, _FIRST_LOADINGS, (count, factors, size)), np.full((count, factors), 0.5)
    for step in range(EM_STEPS):
        totals = belonging.sum(axis=1, dtype=float)
        weights = (totals + prior_rows) / (rows + count * prior_rows)
        centre, squares = scores.mean(axis=0), scores * scores
        means = (belonging @ scores + centre) / (totals[:, None] + 1)
        spread = ((squares.mean(axis=0) - centre**2) * rows + 1) / (rows + 1)
        parts = []
        for share, mean, total in zip(belonging, means.astype(single), totals.tolist(), strict=True):
            own = np.flatnonzero(share > _LEAST_SHARE)
            parts.append((scores[own] - mean) * np.sqrt(share[own, None] / (total + prior_rows)))
        loadings, variances = _analysed(
            parts, spread * prior_rows / (totals[:, None] + prior_rows), loadings, variances
        )
        scaled = loadings / variances[..., None]
        roots = np.linalg.inv(np.linalg.cholesky(np.eye(size) + loadings.mT @ scaled))
        reading = roots @ scaled.mT
        explained = (reading.reshape(-1, factors).astype(single) @ scores.T).reshape(count, size, rows)
        explained -= (reading @ means[..., None]).astype(single)
        fits = (means / variances).astype(single) @ scores.T - (0.5 / variances).astype(single) @ squares.T
        fits += np.einsum("csr,csr->cr", explained, explained) / 2
        scales = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1) - np.log(variances).sum(axis=1) / 2
        fits += (np.log(weights) + scales - (means**2 / variances).sum(axis=1) / 2)[:, None].astype(single)
        is_dropped = is_small(belonging.T)
        fits[is_dropped & (step >= EM_STEPS - MERGING_STEPS)] = -np.inf
        belonging = np.exp(np.maximum(fits - fits.max(axis=0), _LEAST_FIT))
        belonging /= belonging.sum(axis=0)
        if step + 1 < EM_STEPS:
            drawn = (belonging.cumsum(axis=0)[:-1] < rng.random(rows, single)).sum(axis=0)
            causes = explained[drawn, :, np.arange(rows)] + rng.standard_normal((rows, size), single)
            expected = np.empty_like(scores)
            for component, effects in enumerate((roots @ loadings.mT).astype(single)):
                own = np.flatnonzero(drawn == component)
                expected[own] = means[component].astype(single) + causes[own] @ effects
            scores = _scores_within(ends, expected, np.sqrt(variances), drawn, rng.random((rows, factors), single))
    weights /= weights[~is_dropped].sum()
    return tuple(array[~is_dropped] for array in (weights, belonging, means, loadings, np.sqrt(variances)))


@kernel
def _scores_within(
    ends: np.ndarray, means: np.ndarray, deviations: np.ndarray, components: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Normal scores at these `levels` within their intervals, by `[row, factor]`. `deviations` go by component."""
    scores, sharpness = np.empty_like(means), 1 / deviations
    for row in range(len(means)):
        own = np.uint64(components[row])
        for factor in range(means.shape[1]):
            mean, scale = means[row, factor], sharpness[own, factor]
            low, high = (ends[row, factor, 0] - mean) * scale, (ends[row, factor, 1] - mean) * scale
            score = mean + deviations[own, factor] * quantile_within(low, high, levels[row, factor])
            scores[row, factor] = min(max(score, -_REACH), _REACH)
    return scores


def _analysed(
    parts: list[np.ndarray], ridges: np.ndarray, loadings: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A few EM steps of factor analysis for each component, toward the covariance ``rows' rows + diag(ridge)``."""
    diagonals = np.array([np.einsum("rf,rf->f", rows, rows) for rows in parts]) + ridges
    covariances = np.array([rows.T @ rows for rows in parts], float) if ridges.shape[1] < 8 * MOST_CAUSES else None
    for _ in range(_ANALYSIS_STEPS):
        scaled = loadings / variances[..., None]
        left = np.linalg.inv(np.eye(loadings.shape[2]) + loadings.mT @ scaled)
        regressions = scaled @ left
        if covariances is None:
            shared = np.array(
                [rows.T @ (rows @ own) for rows, own in zip(parts, regressions.astype(np.float32), strict=True)]
            )
        else:
            shared = covariances @ regressions
        shared = shared + ridges[..., None] * regressions
        loadings = shared @ np.linalg.inv(left + regressions.mT @ shared)
        variances = np.maximum(diagonals - (loadings * shared).sum(axis=2), np.maximum(ridges, _LEAST_VARIANCE))
    return loadings, variances
