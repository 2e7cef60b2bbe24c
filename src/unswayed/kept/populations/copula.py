"""A mixture of Gaussian copulas, which suits measurements that rise and fall together.

Behind each factor is a normal score, and an atom is the interval of scores that has its share. Within a component the
scores follow a few common causes, as in factor analysis, so a case is conditioned in a space of that many dimensions.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from unswayed.core.kernels import kernel
from unswayed.kept.populations.crowds import MERGING_STEPS, is_small
from unswayed.kept.populations.support import UNSEEN, Known, Support

MOST_CAUSES = 16
STARTS = 4
MOST_COMPONENTS, ROWS_A_COMPONENT = 12, 60  # for an outcome
EM_STEPS = 14
PRIOR_ROWS = 4.0  # of uncorrelated scores, in each component
_LEAST_VARIANCE = 1e-3  # of a score, beyond what the causes explain
_REACH, _CELLS = 4.0, 2048  # of the table in which a score's atom is looked up
_FAR = 8.0  # stands in for an endless interval
_MOST_WORK = 4e8  # multiplications for one step of EM
_NO_MASS = 1e-30  # of an interval so far out in a tail that its moments would be rounding alone
_LEAST_SHARE = 1e-3  # of a row in a component; below, it is not worth the multiplications
_FIRST_LOADINGS = 0.1  # their deviation at the start of EM, which could never leave zero


@dataclass(frozen=True, eq=False)
class Copulas:
    """Gaussian copulas, whose scores are ``means + loadings @ causes + deviations * noise`` in each component."""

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
    def _by_cause(self) -> np.ndarray:
        """The loadings by `[component, cause, factor]`, filled up with idle causes: loops of a set length unroll."""
        idle = (0, 0), (0, MOST_CAUSES - self.loadings.shape[2]), (0, 0)
        return np.ascontiguousarray(np.pad(self.loadings.swapaxes(1, 2), idle))

    def posterior(self, known: Known) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each case and component: its probability, and the mean of the causes and a root of their covariance."""
        model = self.weights, self.means, self.loadings, self.deviations
        return _posterior(known.low, known.high, self.support.starts, self._tables[0], *model)

    def draw(
        self, causes: tuple[np.ndarray, ...], components: np.ndarray, noise: np.ndarray, atoms: np.ndarray
    ) -> None:
        """Fill `atoms[factor, case, draw]`. `noise` has a normal row for each draw: its factors, then its causes."""
        _draw(
            components, causes[0], causes[1], noise, self.means, self._by_cause, self.deviations, self._tables[1], atoms
        )


def intervals(support: Support) -> np.ndarray:
    """Each atom's least and greatest score."""
    from scipy.special import ndtri

    upper = np.concatenate([support.masses[low:high].cumsum() for low, high in pairwise(support.starts)])
    ends = ndtri(np.column_stack([upper - support.masses, upper]).clip(0, 1)).clip(-_FAR, _FAR)
    ends[support.starts[:-1], 0], ends[support.starts[1:] - 1, 1] = -_FAR, _FAR
    return ends


@kernel
def _truncated(low: float, high: float) -> tuple[float, float, float]:
    """The probability that a standard normal lies in an interval, and its mean and variance there."""
    sign = -1.0 if low + high > 0 else 1.0  # mirrored into the lower tail, where the distribution is accurate
    low, high = min(sign * low, sign * high), max(sign * low, sign * high)
    mass = (math.erfc(-high / math.sqrt(2)) - math.erfc(-low / math.sqrt(2))) / 2
    if mass < _NO_MASS:
        return _NO_MASS / (1 + high * high), sign * high, 0.0
    at_low, at_high = math.exp(-low * low / 2), math.exp(-high * high / 2)
    mean = (at_low - at_high) / (math.sqrt(2 * math.pi) * mass)
    variance = 1 + (low * at_low - high * at_high) / (math.sqrt(2 * math.pi) * mass) - mean * mean
    return mass, sign * mean, min(max(variance, 0.0), 1.0)


@kernel
def _posterior(
    low: np.ndarray,
    high: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    loadings: np.ndarray,
    deviations: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Assumed-density filtering: after each seen interval, the causes are taken as normal with the right moments.

    Their covariance is kept as a root, which Potter's update keeps positive.
    """
    count, _, size = loadings.shape
    posterior, centres = np.empty((len(low), count)), np.zeros((len(low), count, MOST_CAUSES))
    roots, reach, gains = np.zeros((len(low), count, MOST_CAUSES, MOST_CAUSES)), np.empty(size), np.empty(size)
    for case in range(len(low)):
        for component in range(count):
            centre, root, log_weight = centres[case, component], roots[case, component], math.log(weights[component])
            for cause in range(size):
                root[cause, cause] = 1.0
            for factor in range(low.shape[1]):
                if low[case, factor] == UNSEEN:
                    continue
                loading, mean, shared = loadings[component, factor], means[component, factor], 0.0
                for cause in range(size):
                    mean, gains[cause] = mean + loading[cause] * centre[cause], 0.0
                for cause in range(size):
                    along = 0.0
                    for other in range(size):
                        along += root[cause, other] * loading[other]
                    reach[cause], shared = along, shared + along**2
                    for other in range(size):
                        gains[other] += root[cause, other] * along
                deviation = math.sqrt(shared + deviations[component, factor] ** 2)
                first, last = ends[starts[factor] + low[case, factor], 0], ends[starts[factor] + high[case, factor], 1]
                mass, shift, variance = _truncated((first - mean) / deviation, (last - mean) / deviation)
                log_weight, learned = log_weight + math.log(mass), (1 - variance) / deviation**2
                shrink = learned / (1 + math.sqrt(max(1 - learned * shared, 0.0)))
                for cause in range(size):
                    centre[cause] += gains[cause] * (shift / deviation)
                    step = shrink * reach[cause]
                    for other in range(size):
                        root[cause, other] -= step * gains[other]
            posterior[case, component] = log_weight
        best, total = -np.inf, 0.0
        for component in range(count):
            best = max(best, posterior[case, component])
        for component in range(count):
            posterior[case, component] = math.exp(posterior[case, component] - best)
            total += posterior[case, component]
        for component in range(count):
            posterior[case, component] /= total
    return posterior, centres, roots


@kernel
def _draw(
    components: np.ndarray,
    centres: np.ndarray,
    roots: np.ndarray,
    noise: np.ndarray,
    means: np.ndarray,
    loadings: np.ndarray,
    deviations: np.ndarray,
    lookup: np.ndarray,
    atoms: np.ndarray,
) -> None:
    factors, count = means.shape[1], components.shape[1]
    causes, cells = np.empty(MOST_CAUSES), np.empty((count, factors), np.uint32)
    for case in range(len(components)):
        for draw in range(count):
            component = np.uint64(components[case, draw])
            for cause in range(MOST_CAUSES):
                value = centres[case, component, cause]
                for other in range(MOST_CAUSES):
                    value += roots[case, component, other, cause] * noise[draw, factors + other]
                causes[cause] = value
            for factor in range(factors):
                score = means[component, factor] + deviations[component, factor] * noise[draw, factor]
                for cause in range(MOST_CAUSES):
                    score += loadings[component, cause, factor] * causes[cause]
                cell = (score + _REACH) * (_CELLS / (2 * _REACH))
                cells[draw, factor] = np.int32(min(max(cell, 0.0), _CELLS - 1.0))
        for factor in range(factors):
            for draw in range(count):
                atoms[factor, case, draw] = lookup[factor, cells[draw, factor]]


def fit_copulas(
    support: Support, atoms: np.ndarray, outcomes: np.ndarray, priors: np.ndarray, rng: np.random.Generator
) -> Copulas:
    """Fit copulas to the rows of each outcome. `priors` are the outcomes' shares of the population."""
    ends = np.where((atoms == UNSEEN)[..., None], [-_FAR, _FAR], intervals(support)[atoms + support.starts[:-1]])
    parts = []
    for outcome in np.flatnonzero(priors).tolist():
        own = ends[outcomes == outcome]
        for start in range(STARTS):
            count = max(min(len(own) // ROWS_A_COMPONENT, MOST_COMPONENTS) >> (start % 2), 1)
            rows = rng.permutation(len(own))[: max(int(_MOST_WORK / (count * own.shape[1] * MOST_CAUSES * 10)), 500)]
            weights, *rest = _fitted(own[rows], count, rng)
            parts.append((weights * priors[outcome] / STARTS, np.full(len(weights), outcome), *rest))
    return Copulas(support, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _fitted(ends: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Stochastic EM: the scores are drawn anew within their intervals, given each row's component and causes."""
    from scipy.special import ndtr, ndtri

    def scores_around(means: np.ndarray | float, deviations: np.ndarray | float) -> np.ndarray:
        low, high = ndtr((ends[..., 0] - means) / deviations), ndtr((ends[..., 1] - means) / deviations)
        scores = means + deviations * ndtri(low + rng.random(low.shape) * (high - low))
        return scores.clip(ends[..., 0], ends[..., 1]).clip(-_REACH, _REACH)

    rows, factors = ends.shape[:2]
    size, scores = min(MOST_CAUSES, factors), scores_around(0.0, 1.0)
    seeds = scores[rng.permutation(rows)[:count]]
    belonging = np.eye(count)[(scores @ seeds.T - (seeds**2).sum(axis=1) / 2).argmax(axis=1)]
    loadings, variances = rng.normal(0, _FIRST_LOADINGS, (count, factors, size)), np.full((count, factors), 0.5)
    means, weights = np.empty((count, factors)), np.empty(count)
    for step in range(EM_STEPS):
        spread, logs, centres, roots = (scores.var(axis=0) * rows + 1) / (rows + 1), [], [], []
        for component, share in enumerate(belonging.T):
            total = share.sum() + PRIOR_ROWS
            weights[component] = total / (rows + count * PRIOR_ROWS)
            means[component] = (share @ scores + scores.mean(axis=0)) / (share.sum() + 1)
            centred = scores - means[component]
            weighted = centred[share > _LEAST_SHARE] * np.sqrt(share[share > _LEAST_SHARE, None] / total)
            _analyse(weighted, spread * PRIOR_ROWS / total, loadings[component], variances[component])
            scaled = loadings[component] / variances[component, :, None]
            root = np.linalg.inv(np.linalg.cholesky(np.eye(size) + loadings[component].T @ scaled))
            explained = centred @ (scaled @ root.T)
            distance = centred**2 @ (1 / variances[component]) - (explained**2).sum(axis=1)
            scale = np.log(np.diag(root)).sum() - np.log(variances[component]).sum() / 2
            logs.append(math.log(weights[component]) + scale - distance / 2)
            centres.append(explained)
            roots.append(root)
        is_dropped = is_small(belonging)
        fits = np.where(is_dropped[:, None] & (step >= EM_STEPS - MERGING_STEPS), -np.inf, logs)
        belonging = np.exp(fits - fits.max(axis=0)).T
        belonging /= belonging.sum(axis=1, keepdims=True)
        if step + 1 < EM_STEPS:
            drawn = (belonging.cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)
            expected = np.empty_like(scores)
            for component in range(count):
                own = centres[component][drawn == component]
                causes = (own + rng.standard_normal(own.shape)) @ roots[component]
                expected[drawn == component] = means[component] + causes @ loadings[component].T
            scores = scores_around(expected, np.sqrt(variances)[drawn])
    weights /= weights[~is_dropped].sum()
    return tuple(array[~is_dropped] for array in (weights, means, loadings, np.sqrt(variances)))


def _analyse(rows: np.ndarray, ridge: np.ndarray, loadings: np.ndarray, variances: np.ndarray) -> None:
    """In place, a few EM steps of factor analysis toward the covariance ``rows' rows + diag(ridge)``."""
    diagonal, identity = (rows**2).sum(axis=0) + ridge, np.eye(loadings.shape[1])
    covariance = rows.T @ rows if rows.shape[1] < min(len(rows), 8 * MOST_CAUSES) else None
    for _ in range(4):
        scaled = loadings / variances[:, None]
        left = np.linalg.inv(identity + loadings.T @ scaled)
        regression = scaled @ left
        shared = rows.T @ (rows @ regression) if covariance is None else covariance @ regression
        shared += ridge[:, None] * regression
        loadings[:] = shared @ np.linalg.inv(left + regression.T @ shared)
        variances[:] = np.maximum(diagonal - (loadings * shared).sum(axis=1), np.maximum(ridge, _LEAST_VARIANCE))
