"""Any rule with a population learned from rows. On partial results it decides for the likeliest full decision."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from unswayed.core.kernels import kernel
from unswayed.core.odds import likeliest
from unswayed.core.protocols import BLANK, Codes, Population, Problem, Rule
from unswayed.core.schema import Cases, Evidence, Schema

SomeRule = TypeVar("SomeRule", bound=Rule)
SomePopulation = TypeVar("SomePopulation", bound=Population)

DRAWS = 512  # completions of a case, in one look
_GLANCE = 48  # completions; that so many all miss the likeliest outcome is as good as impossible
RESULT_BINS = np.array([0.05, 0.15, 0.35, 0.65, 0.85, 0.95])  # shares of the draws below each edge
_CALL_CELLS = 2**20  # in one table for the rule
_ONLY = 1e9  # a favour that leaves hardly a draw to the other outcomes
_MOST_BRANCHES = 12
_SHARE_DRAWS = 16 * DRAWS


class Look(NamedTuple):
    """For each case: the `chances` of each full decision, and the mean `probability` of each, where the rule has one.

    They are worth so many independent `draws`, which is infinite where they are exact. For each test that was asked
    about, ``tables[case, test, result, outcome]`` is the joint distribution of its result and the full decision.
    """

    chances: np.ndarray
    probability: np.ndarray
    draws: np.ndarray
    tables: np.ndarray


@dataclass(frozen=True, eq=False)
class Columns(Schema):
    """The variables of a kept rule, which are all features."""

    nodes: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class KeptProblem(Problem, Generic[SomeRule, SomePopulation]):
    """`takes_blank` marks the columns in which the rule decides on a blank, which is then a result like any other."""

    columns: Columns
    rule: SomeRule
    population: SomePopulation
    takes_blank: np.ndarray
    seed: int
    features: tuple[int, ...]
    evidence: Evidence

    @property
    def schema(self) -> Columns:
        return self.columns

    @property
    def outcomes(self) -> tuple[Any, ...]:
        return self.rule.labels

    def description(self, target: str | None) -> str:
        """The rule, in a sentence."""
        return self.rule.description(target)

    def as_results(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values) & self.takes_blank, BLANK, values)

    def look(self, partial: Cases, turn: int = 0, count: int = DRAWS, tests: np.ndarray | None = None) -> Look:
        """Looks of different `turn` are independent. `tests` marks, for each case, those whose tables are wanted."""
        size, is_complete = len(self.outcomes), ~np.isnan(partial).any(axis=1)
        found = self._blank_look(len(partial), len(RESULT_BINS) + 1 if tests is not None else 0)
        if is_complete.any():
            codes, probabilities = self.rule.decide(partial[is_complete], is_real=True)
            found.chances[is_complete] = np.eye(size)[codes]
            found.probability[is_complete] = np.nan if probabilities is None else probabilities
        others, step = np.flatnonzero(~is_complete), max(_CALL_CELLS // (count * partial.shape[1]), 1)
        for start in range(0, len(others), step):
            rows = others[start : start + step]
            values, ranks, weights = self.population.complete(partial[rows], count, (self.seed, 0, turn))
            codes, probabilities = self.rule.decide(values.reshape(len(values), -1).T)
            codes = codes.reshape(weights.shape)
            found.chances[rows] = np.stack([(weights * (codes == code)).sum(axis=1) for code in range(size)], axis=1)
            found.draws[rows] = 1 / (weights**2).sum(axis=1)
            if probabilities is not None:
                by_outcome = probabilities.T.reshape(-1, *weights.shape)
                found.probability[rows] = (weights * by_outcome).sum(axis=2).T
            if tests is not None:
                found.tables[rows] = _tallied(ranks, weights, codes, tests[rows], size, RESULT_BINS)
        return found

    def commonness(self, partial: Cases) -> np.ndarray:
        """Roughly, the share of all cases that have these very results, were the tests independent."""
        support = self.population.support
        factors, offsets, tables = support.flat[:3]
        return _commonness(partial, factors, offsets, tables, support.starts, support.masses)

    def _blank_look(self, count: int, results: int) -> Look:
        size = len(self.outcomes)
        tables = np.zeros((count, len(self.columns.nodes), results, size))
        return Look(np.zeros((count, size)), np.full((count, size), np.nan), np.full(count, np.inf), tables)

    def decide(self, partial: Cases) -> Codes:
        """A case whose first few completions all end alike needs no more."""
        first = self.look(partial, count=_GLANCE)
        chances, is_open = first.chances, np.isfinite(first.draws) & ((first.chances > 0).sum(axis=1) > 1)
        chances[is_open] = self.look(partial[is_open]).chances
        return likeliest(chances)

    def decide_with_probability(self, partial: Cases) -> tuple[Codes, np.ndarray]:
        look = self.look(partial)
        return likeliest(look.chances), np.where(len(self.outcomes) == 2, look.probability[:, -1], np.nan)

    def _drawn(self, count: int, rng: np.random.Generator, favour: np.ndarray) -> tuple[Cases, np.ndarray]:
        values, _, weights = self.population.complete(self.untested(), count, (int(rng.integers(2**62)),), favour)
        order = rng.permutation(count)
        return values[:, 0].take(order, axis=1).T, weights[0, order]

    def draw(self, count: int, rng: np.random.Generator) -> Cases:
        return self._drawn(count, rng, np.ones(len(self.outcomes)))[0]

    def draw_ending_in(self, outcome: int, count: int, rng: np.random.Generator) -> tuple[Cases, np.ndarray]:
        cases, weights = self._drawn(count, rng, np.where(np.arange(len(self.outcomes)) == outcome, _ONLY, 1.0))
        ends = self.rule.decide(cases).outcomes == outcome
        return cases[ends], weights[ends]

    def outcome_shares(self, seed: int) -> np.ndarray:
        return self.look(self.untested(), count=_SHARE_DRAWS).chances[0]

    def results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        return self.population.results(partial, feature)

    def likely_results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        if (known := self.results(partial, feature)) is not None:
            return known
        values, _, weights = self.population.complete(partial, 4 * DRAWS, (self.seed, 7))
        if len(codes := np.unique(values[feature])) > _MOST_BRANCHES:
            return None
        return codes, (weights[..., None] * (values[feature][..., None] == codes)).sum(axis=1)


@kernel
def _tallied(
    ranks: np.ndarray, weights: np.ndarray, codes: np.ndarray, tests: np.ndarray, size: int, edges: np.ndarray
) -> np.ndarray:
    """A test's results are its ranks, with neighbours joined into bins that end near the `edges`."""
    count = weights.shape[1]
    tables = np.zeros((len(weights), len(ranks), len(edges) + 1, size))
    draws, bins = np.zeros(2**15, np.int32), np.empty(2**15, np.int32)
    for case in range(len(weights)):
        for test in range(len(ranks)):
            if not tests[case, test]:
                continue
            own, highest, distinct = ranks[test, case], 0, 0
            for draw in range(count):
                distinct += draws[own[draw]] == 0
                draws[own[draw]] += 1
                highest = max(highest, own[draw])
            below, current = 0, 0
            for rank in range(highest + 1):
                if draws[rank] and distinct <= len(edges) + 1:
                    current += below > 0
                while (
                    distinct > len(edges) + 1
                    and current < len(edges)
                    and below + draws[rank] / 2 > edges[current] * count
                ):
                    current += 1
                bins[rank], below, draws[rank] = current, below + draws[rank], 0
            for draw in range(count):
                if codes[case, draw] < size:
                    tables[case, test, bins[own[draw]], codes[case, draw]] += weights[case, draw]
    return tables


@kernel
def _commonness(
    partial: Cases, factors: np.ndarray, offsets: np.ndarray, tables: np.ndarray, starts: np.ndarray, masses: np.ndarray
) -> np.ndarray:
    shares = np.ones(len(partial))
    for case in range(len(partial)):
        for column in range(len(factors)):
            if shares[case] > 0 and not np.isnan(partial[case, column]):
                first, mass = starts[factors[column]], 0.0
                for atom in range(starts[factors[column] + 1] - first):
                    mass += masses[first + atom] * (tables[offsets[column] + atom] == partial[case, column])
                shares[case] *= mass
    return shares
