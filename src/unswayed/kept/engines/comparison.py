"""Sets of tests compared under a population's latent classes, on one sample."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.kernels import kernel
from unswayed.core.schema import Subset

if TYPE_CHECKING:
    from unswayed.kept.problem import KeptProblem

CASES = 4000
_LEAST_WEIGHT = np.float32(1e-15)  # of a class; products of far smaller numbers are slow


class ClassSample:
    """Drawn cases, with the chance of each of their results in each latent class.

    A feature's *results* are its bins, or its values where it is only part of a factor. A feature that tells its
    factor's atom is a *key*, and makes the factor's other features add nothing.
    """

    def __init__(self, problem: "KeptProblem", rng: np.random.Generator) -> None:
        classes, support, cases = problem.population.classes, problem.population.support, problem.draw(CASES, rng)
        pure = np.flatnonzero(classes.is_pure)  # such a class stands for its outcome
        self._start = classes.posterior(support.known(problem.untested()))[0, pure].astype(np.float32)
        self._firsts = np.append(np.unique(classes.outcomes[pure], return_index=True)[1], len(pure)).astype(np.uint64)
        self._factors, self._is_key = support.factors[list(problem.features)], np.zeros(len(problem.features), bool)
        self._results, chances = np.empty((len(problem.features), CASES), np.intp), [np.empty((0, len(self._start)))]
        for index, (feature, factor) in enumerate(zip(problem.features, self._factors, strict=True)):
            table, order = support.tables[feature], np.argsort(support.tables[feature], kind="stable")
            self._is_key[index] = len(np.unique(table)) == len(table)
            bins = classes.bins[support.starts[factor] : support.starts[factor + 1]]
            results = np.unique(bins if self._is_key[index] else table, return_inverse=True)[1]
            atoms = order[np.searchsorted(table[order], cases[:, feature]).clip(0, len(table) - 1)]
            self._results[index] = sum(map(len, chances)) + results[atoms]
            chances.append((results == np.arange(results.max() + 1)[:, None]) @ classes.chances(factor)[:, pure])
        self._chances = np.concatenate(chances).astype(np.float32)  # of each result in each class

    def _is_told(self, subset: Subset | list[int], index: int) -> bool:
        return any(self._is_key[other] and self._factors[other] == self._factors[index] for other in subset)

    def chances(self, subset: Subset, options: list[int]) -> np.ndarray:
        """The chances by `[outcome, set, case]`: after the subset, and then with each one of the options too."""
        counted: list[int] = []
        for index in sorted(subset, key=lambda index: not self._is_key[index]):
            if not self._is_told(counted, index):
                counted.append(index)
        masses = _masses(self._start, self._chances, self._firsts, self._results[counted], self._results[options])
        masses[:, [False, *(self._is_told(subset, option) for option in options)]] = masses[:, :1]
        return masses / masses.sum(axis=0)


@kernel
def _masses(
    start: np.ndarray, chances: np.ndarray, firsts: np.ndarray, seen: np.ndarray, options: np.ndarray
) -> np.ndarray:
    """The weight of each outcome, by `[outcome, set, case]`.

    `seen` and `options` hold rows of `chances`, by feature and case. `firsts` has each outcome's first class.
    """
    masses, weights = np.empty((len(firsts) - 1, 1 + len(options), CASES), np.float32), np.empty_like(start)
    for case in range(CASES):
        for at in range(len(start)):
            weights[at] = start[at]
        for feature in range(len(seen)):
            row, total = np.uint64(seen[feature, case]), np.float32(0)
            for at in range(len(start)):
                weights[at] *= chances[row, at]
                total += weights[at]
            for at in range(len(start)):
                weights[at] = weights[at] * (np.float32(1) / total) + _LEAST_WEIGHT
        for outcome in range(len(masses)):
            total = np.float32(0)
            for place in range(firsts[outcome], firsts[outcome + 1]):
                total += weights[place]
            masses[outcome, 0, case] = total
            for option in range(len(options)):
                row, total = np.uint64(options[option, case]), np.float32(0)
                for place in range(firsts[outcome], firsts[outcome + 1]):
                    total += weights[place] * chances[row, place]
                masses[outcome, 1 + option, case] = total
    return masses


class ComparedLosses:
    """The mean loss of sets on a sample. `loss` is that of stopping with the chances on its first axis."""

    def __init__(self, comparison: ClassSample, loss: Callable[[np.ndarray], np.ndarray], clock: Clock) -> None:
        self._comparison, self._loss, self._clock = comparison, loss, clock
        self._known: dict[Subset, float] = {}

    def _losses(self, subset: Subset, options: list[int]) -> list[float]:
        sets = [subset, *(tuple(sorted((*subset, option))) for option in options)]
        if not all(other in self._known for other in sets):
            losses = self._loss(self._comparison.chances(subset, options)).mean(axis=1, dtype=float)
            for other, loss in zip(sets, losses.tolist(), strict=True):
                self._known.setdefault(other, loss)
        return [self._known[other] for other in sets]

    def of(self, subset: Subset) -> float:
        return self._losses(subset, [])[0]

    def after_adding(self, subset: Subset, options: list[int]) -> np.ndarray:
        self._clock.show(f"comparing sets of {len(subset) + 1} on sampled cases")
        return np.array(self._losses(subset, options)[1:])
