"""The population of a table: some of each case's completions come from latent classes, and the rest from copulas.

Either kind alone is at times too sure of itself, but they seldom are in the same case.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from unswayed.core.errors import interruptible
from unswayed.core.kernels import kernel
from unswayed.kept.populations.classes import BINS, LatentClasses, fit_classes
from unswayed.kept.populations.copula import MOST_CAUSES, Copulas, fit_copulas
from unswayed.kept.populations.crowds import crowded
from unswayed.kept.populations.support import UNSEEN, Support, support_of
from unswayed.kept.populations.tails import Limits, tails_of

MOST_ROWS = 12_000  # that are learned from; more hardly change the mixtures
BOOST = 0.25  # an outcome's components are drawn from in proportion to this power of their probability
MOST_BOOST = 30.0
CLASS_SHARE, LEAST_CLASS_SHARE = 0.5, 0.2  # of the completions
_CLOSE_TREND = 0.6  # the mean trend of a table from which the classes have the least share
_TREND_ROWS = 1000
_SCRAMBLE = 7919.0  # a large prime, by which a draw's offset gives a second number unrelated to its component


class Completions(NamedTuple):
    """Drawn results for the unseen tests of some cases, as ``values[feature, case, draw]``.

    `ranks` are small numbers that put like values side by side. A case's `weights` sum to 1.
    """

    values: np.ndarray
    ranks: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Mixture:
    """A population: latent classes and, unless the rule is a sum of points, `copulas`.

    Beside copulas, the classes give their `class_share` of the completions.
    """

    support: Support
    classes: LatentClasses
    copulas: Copulas | None
    class_share: float = CLASS_SHARE

    @interruptible()
    def complete(
        self,
        partial: np.ndarray,
        count: int,
        seed: tuple[int, ...],
        favour: np.ndarray | None = None,
        wanted: np.ndarray | None = None,
    ) -> Completions:
        """Draw `count` completions of each case. The same random numbers serve all, so none depends on the others.

        Each outcome's components are drawn from `favour` times as often as they should be, and the weights undo that.
        By default it is the unlikely outcomes that are favoured, since they are what an SDP near 1 hangs on.
        A column that is not `wanted` keeps one value throughout, where it is unseen.
        """
        known, split = self.support.known(partial), count if self.copulas is None else int(count * self.class_share)
        causes = 0 if self.copulas is None else self.copulas.loadings.shape[2]
        offsets, uniform, normal = _noise(seed, len(self.support.members), causes, split, count - split)
        wanted = np.ones(partial.shape[1], bool) if wanted is None else wanted
        is_drawn = (known.low == UNSEEN) | (known.low < known.high)
        is_drawn &= np.bincount(self.support.factors, wanted) > 0
        atoms, weights = np.zeros((is_drawn.shape[1], len(partial), count), np.int16), np.empty((len(partial), count))
        posterior = self.classes.posterior(known)
        favour = np.full(len(self.classes.within), np.nan) if favour is None else favour
        drawn, weights[:, :split] = _picked(posterior, self.classes.outcomes, favour, offsets[:split])
        self.classes.draw(is_drawn, drawn, uniform, atoms)
        if self.copulas is not None:
            posterior, spread = self.copulas.posterior(known)
            drawn, weights[:, split:] = _picked(posterior, self.copulas.outcomes, favour, offsets[split:])
            self.copulas.draw(is_drawn, spread, drawn, normal, atoms)
        _restrict(atoms, known.low, known.high, known.possible, self.support.starts, self.support.masses, offsets)
        values, ranks = _decoded(atoms, known.values, is_drawn, *self.support.flat)
        return Completions(values, ranks, weights / count)

    def results(self, partial: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray] | None:
        """A column's values and their chances in each case, which are known under latent classes alone."""
        if self.copulas is not None:
            return None
        posterior = self.classes.posterior(self.support.known(partial))
        return self.support.tables[column], posterior @ self.classes.chances(self.support.factors[column]).T


@lru_cache(maxsize=16)
def _noise(seed: tuple[int, ...], factors: int, causes: int, first: int, second: int) -> tuple[np.ndarray, ...]:
    """The random numbers of the two kinds of mixture: evenly spaced offsets, and a Latin hypercube for each."""
    from scipy.special import ndtri

    rng = np.random.default_rng(seed)

    def levels(rows: int, count: int) -> np.ndarray:
        return (rng.permuted(np.tile(np.arange(count), (rows, 1)), axis=1) + rng.random((rows, count))) / max(count, 1)

    offsets = np.concatenate([(np.arange(count) + rng.random()) / max(count, 1) for count in (first, second)])
    uniform, normal = levels(2 * factors, first).astype(np.float32), ndtri(levels(factors + causes, second))
    normal = np.pad(normal, ((0, MOST_CAUSES - causes), (0, 0)))
    return offsets, uniform.reshape(2, factors, first), np.ascontiguousarray(normal.T, np.float32)


@kernel
def _picked(
    posterior: np.ndarray, outcomes: np.ndarray, favour: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's component, by systematic sampling, and its weight. The weights have a mean of 1.

    An outcome whose `favour` is NaN gets the default.
    """
    drawn, weights = np.empty((len(posterior), len(offsets)), np.int64), np.empty((len(posterior), len(offsets)))
    boosts = np.empty(len(favour))
    for case in range(len(posterior)):
        total, component, running, summed, boosts[:] = 0.0, -1, 0.0, 0.0, 0.0
        for other in range(len(outcomes)):
            boosts[outcomes[other]] += posterior[case, other]
        for outcome in range(len(favour)):
            share = boosts[outcome]
            boosts[outcome] = min(share ** (BOOST - 1), MOST_BOOST) if np.isnan(favour[outcome]) else favour[outcome]
            total += share * boosts[outcome]
        for draw in range(len(offsets)):
            while running <= offsets[draw] * total and component + 1 < len(outcomes):
                component += 1
                running += posterior[case, component] * boosts[outcomes[component]]
            drawn[case, draw], weights[case, draw] = component, 1 / boosts[outcomes[component]]
            summed += weights[case, draw]
        for draw in range(len(offsets)):
            weights[case, draw] *= len(offsets) / summed
    return drawn, weights


@kernel
def _restrict(
    atoms: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    possible: np.ndarray,
    starts: np.ndarray,
    masses: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Replace each drawn atom that has been ruled out, where a factor is seen in part, with a possible one."""
    for factor in range(len(atoms)):
        for case in range(len(low)):
            first, last = starts[factor] + low[case, factor], starts[factor] + high[case, factor]
            if low[case, factor] == UNSEEN:
                continue
            if first == last:
                atoms[factor, case] = low[case, factor]
                continue
            total = 0.0
            for atom in range(first, last + 1):
                total += masses[atom] * possible[case, atom]
            for draw in range(atoms.shape[2]):
                if not possible[case, starts[factor] + atoms[factor, case, draw]]:
                    atom, left = first, (offsets[draw] * _SCRAMBLE) % 1.0 * total - masses[first]
                    while atom < last and left > 0:
                        atom += 1
                        left -= masses[atom] * possible[case, atom]
                    atoms[factor, case, draw] = atom - starts[factor]


@kernel
def _decoded(
    atoms: np.ndarray,
    known: np.ndarray,
    is_drawn: np.ndarray,
    factors: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
    order: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    shape = (len(factors), atoms.shape[1], atoms.shape[2])
    values, ranks = np.empty(shape), np.empty(shape, np.int16)
    for column in range(len(factors)):
        for case in range(len(known)):
            factor, given, first = np.uint64(factors[column]), known[case, column], np.uint64(offsets[column])
            if is_drawn[case, factor]:
                for draw in range(shape[2]):
                    entry = first + np.uint16(atoms[factor, case, draw])
                    values[column, case, draw], ranks[column, case, draw] = tables[entry], order[entry]
            else:
                ranks[column, case] = order[first + np.uint16(atoms[factor, case, 0])]
                given = tables[first + np.uint16(atoms[factor, case, 0])] if np.isnan(given) else given
            if not np.isnan(given):
                values[column, case] = given
    return values, ranks


@interruptible()
def learn(
    values: np.ndarray,
    outcomes: np.ndarray,
    count: int,
    is_nominal: Sequence[bool],
    seed: int,
    declared: Mapping[int, np.ndarray],
    is_additive: bool = False,
    limits: Limits | None = None,
) -> Mixture:
    """The population of rows with these full decisions, of which there are `count` kinds. NaN is a missing cell.

    One that `is_additive` is latent classes over single columns, under which a sum of points is a convolution.
    A measurement that has `limits` reaches beyond the rows, as far as those.
    """
    tails = tails_of(values, limits or {})
    outcomes = crowded(values, outcomes, np.array(is_nominal))
    rng, sizes = np.random.default_rng([seed, 2]), np.bincount(outcomes, minlength=count)
    most = max(size for size in range(1, MOST_ROWS + 1, 50) if size == 1 or np.minimum(sizes, size).sum() <= MOST_ROWS)
    rows = np.concatenate([rng.permutation(np.flatnonzero(outcomes == outcome))[:most] for outcome in range(count)])
    values, outcomes, priors = values[rows], outcomes[rows], sizes / sizes.sum()
    weights = np.bincount(outcomes)[outcomes] ** -0.5
    support, atoms = support_of(
        values, weights / weights.mean(), outcomes, is_nominal, declared, tails, not is_additive
    )
    is_ordered = np.array(
        [not is_nominal[members[0]] and len(np.unique(support.tables[members[0]])) > 2 for members in support.members]
    )
    classes = fit_classes(support, atoms, outcomes, priors, is_ordered, is_additive, rng)
    if is_additive:
        return Mixture(support, classes, None)
    copulas = fit_copulas(support, atoms, outcomes, priors, rng)
    return Mixture(support, classes, copulas, _class_share(support, rng.permutation(atoms)[:_TREND_ROWS], is_ordered))


def _class_share(support: Support, atoms: np.ndarray, is_ordered: np.ndarray) -> float:
    """The share of the latent classes, which falls as measurements follow each other more closely than bins can.

    A factor's *trend* is its greatest squared rank correlation with another, times its share of values with few ties.
    """
    starts, masses = support.starts[:-1], support.masses
    ranks = np.where(atoms == UNSEEN, 0.0, (masses.cumsum() - masses / 2)[atoms + starts] % 1 - 0.5)
    ranks /= np.linalg.norm(ranks, axis=0).clip(np.finfo(float).eps)
    squares = (ranks.T @ ranks) ** 2
    np.fill_diagonal(squares, 0.0)
    trends = squares.max(axis=0) * is_ordered * np.add.reduceat(masses * (masses < 1 / BINS), starts)
    return round(float(np.interp(trends.mean(), (0, _CLOSE_TREND), (CLASS_SHARE, LEAST_CLASS_SHARE))), 2)
