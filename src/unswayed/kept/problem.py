"""Any rule with a population learned from rows. On partial results it decides for the likeliest full decision."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np

from unswayed.core.answers import MOST_ANSWERS
from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.decider import BLANK, Codes, Sampling, TruthColumn
from unswayed.core.diagrams import Question, Questionnaire, Total
from unswayed.core.documents import KEPT_PLAN_FORMAT
from unswayed.core.entropy import mutual_information
from unswayed.core.errors import InputError, listed
from unswayed.core.kernels import kernel
from unswayed.core.objective import Objective
from unswayed.core.odds import likeliest
from unswayed.core.results import Bounded, Guarantee
from unswayed.core.schema import Cases, Columns, Evidence, PlainVariable, Schema, Subset
from unswayed.core.words import counted
from unswayed.engines.bundles import RESULT_BINS
from unswayed.engines.problem import PlanEngine, Problem, Recognition, Tags, TrainingCounts
from unswayed.engines.set_engines import SetEngine
from unswayed.kept.arrays import packed, packed_fields
from unswayed.kept.engines.plans import KeptPlanEngine
from unswayed.kept.engines.sets import KeptEngine
from unswayed.kept.looks import DRAWS, Look, results_and_tables
from unswayed.kept.populations.mixture import Mixture
from unswayed.kept.rules.rule import Rule
from unswayed.kept.totals import probed_total

_GLANCE = 48  # completions; that so many all miss the likeliest outcome is as good as impossible
_CALL_CELLS = 2**20  # in one table for a rule that is called, at a fixed price a call
_KERNEL_CELLS = 2**18  # in one for a rule whose columns our own kernels read, so that it stays in the cache
_ONLY = 1e9  # a favour that leaves hardly a draw to the other outcomes
_MOST_BRANCHES = 12
_RANKING_DRAWS = 32 * DRAWS
_FEWEST_RECOGNISED = 20  # rows; with fewer, another sample could match by chance
_SHARE_DRAWS = 16 * DRAWS


class Origin(NamedTuple):
    """What is remembered of the rows that a rule was kept with: their number, a digest, and each feature's `blanks`."""

    truth: TruthColumn | None = None
    rows: int = 0
    digest: str = ""
    blanks: tuple[float, ...] = ()

    def record(self) -> dict[str, Any]:
        """Its saved form."""
        truth = self.truth and {
            "variable": cast(PlainVariable, self.truth.variable).to_record(),
            "outcomes": list(self.truth.outcomes),
        }
        return {"truth": truth, "rows": self.rows, "digest": self.digest, "blanks": list(self.blanks)}


class LearnedProblem(Problem):
    """A problem over the `columns` of a user's table, whose population is learned from the rows of its `origin`."""

    columns: Columns
    origin: Origin

    @property
    def schema(self) -> Columns:
        return self.columns

    @property
    def truth(self) -> TruthColumn | None:
        return self.origin.truth

    def assumptions(self) -> Iterator[str]:
        yield (
            f"What the tests not yet run might show is learned from {counted(self.origin.rows, 'past case')}; this "
            "is “the model”. Future cases are taken to be like those. At another site, check again."
        )
        yield "The rule is kept as it is. Where it is wrong with all tests, fewer tests repeat its mistake."

    def named(self, frame: Any) -> Any:
        """An array's frame with names: its columns are the features in order, or else those of the past cases."""
        names = [*self.schema.variables]
        if frame.shape[1] == len(names):
            return frame.set_axis(names, axis=1)
        return frame.rename(columns=lambda name: f"x{name}" if f"x{name}" in names else name)

    @property
    def training_rows(self) -> int:
        return self.origin.rows

    def training_counts(self) -> list[TrainingCounts]:
        return [TrainingCounts(blank, self.origin.rows * (1 - blank)) for blank in self.origin.blanks]

    def recognises(self, values: np.ndarray, frame: Any) -> Recognition:
        digest = digest_of(values, self.schema)
        return "surely" if len(values) >= _FEWEST_RECOGNISED and digest and digest == self.origin.digest else "no"

    def check_private(self) -> None:
        if self.origin.rows < FEWEST_ROWS:
            raise InputError(
                f"A file would give the {self.origin.rows} past cases away. It takes {FEWEST_ROWS} or more."
            )
        if self.schema.exposed:
            raise InputError(
                f"A file would list categories or identifiers of {listed(self.schema.exposed)} that fewer than "
                f"{FEWEST_ROWS} past cases share, since the rule goes by each one. Group them, or give the rule "
                "identifiers as text; or, if they are no one's own, declare them as an ordered category."
            )


@dataclass(frozen=True, eq=False)
class KeptProblem(LearnedProblem):
    """Any rule, with a population learned from the rows that its `origin` tells of.

    `takes_blank` marks the columns in which the rule decides on a blank, which is then a result like any other.
    """

    columns: Columns
    rule: Rule
    population: Mixture
    takes_blank: np.ndarray
    seed: int
    features: tuple[int, ...]
    evidence: Evidence
    origin: Origin = field(default=Origin(), kw_only=True)

    @property
    def outcomes(self) -> tuple[Any, ...]:
        return self.rule.labels

    @property
    def tags(self) -> Tags:
        return Tags(is_learned=True, is_sampled=self.population.copulas is not None)

    @cached_property
    def is_read(self) -> np.ndarray:
        """A mask of the columns that can bear on the rule's verdict."""
        columns = np.arange(len(self.takes_blank))
        return np.isin(columns, columns if (reads := self.rule.reads) is None else reads)

    @cached_property
    def _cells_at_once(self) -> int:
        return _CALL_CELLS if self.rule.reads is None else _KERNEL_CELLS

    def description(self) -> str:
        return self.rule.description(self.truth_name)

    def set_engines(self) -> Sequence[Callable[[Sampling], SetEngine]]:
        return [lambda sampling: KeptEngine(self, sampling)]

    def plan_engine(self, objective: Objective, sampling: Sampling, most_cases: float, is_alone: bool) -> PlanEngine:
        return KeptPlanEngine(self, objective, sampling)

    def information(self, sampling: Sampling, bundles: Sequence[Subset] = ()) -> list[Bounded]:
        columns = [tuple(self.features[index] for index in bundle) for bundle in bundles]
        look = self.look(case := self.untested(), 0, _RANKING_DRAWS, np.isnan(case), columns)
        guarantee: Guarantee = "exact" if np.isinf(look.draws[0]) and not bundles else "sampled"
        bits = [mutual_information(look.tables[0, test]) for test in self.features]
        return [Bounded(value, value, value, guarantee) for value in bits]

    @property
    def is_probability_exact(self) -> bool:
        return not self.features

    @property
    def decides_at(self) -> Any:
        return self.rule.threshold

    def at_threshold(self, level: float) -> Self:
        if self.rule.decide(self.draw(1, np.random.default_rng(self.seed))).probabilities is None:
            raise InputError(
                "A sensitivity moves the threshold, but this decision gives no probability and has no cut-off."
            )
        return replace(self, rule=replace(cast(Any, self.rule), threshold=level))

    def record(self) -> dict[str, Any]:
        def made_up() -> Cases:
            return self.population.complete(self.untested(), DRAWS, (self.seed, 6)).values[:, 0].T

        population, support = self.population, self.population.support
        return {
            "format": KEPT_PLAN_FORMAT,
            "origin": self.origin.record(),
            "variables": [node.to_record() for node in self.schema.nodes],
            "takes_blank": self.takes_blank.tolist(),
            "outcomes": list(self.outcomes),
            **self.rule.record(self.schema, made_up),
            "population": {
                "support": {"factors": packed(support.factors), "masses": packed(support.masses)},
                "tables": [packed(table) for table in support.tables],
                "classes": packed_fields(population.classes),
                "copulas": None if population.copulas is None else packed_fields(population.copulas),
                "class_share": population.class_share,
            },
        }

    @cached_property
    def questions(self) -> Questionnaire:
        """The tests as questions. A number that has only a few whole values is offered them as choices."""

        def question(feature: int) -> Question:
            variable, values = self.schema.nodes[feature], np.unique(self.population.support.tables[feature])
            values = values[np.isfinite(values)]
            has_few = not variable.states and len(values) <= MOST_ANSWERS and not (values % 1).any()
            asked = Question.of(variable, tuple(values.tolist()) if has_few else ())
            return replace(asked, facts=replace(asked.facts, takes_blank=bool(self.takes_blank[feature])))

        return Questionnaire(tuple(map(question, self.features)))

    def total(self, values: np.ndarray, outcomes: Codes) -> Total | None:
        return self.points or (probed_total(self, values, outcomes) if len(self.outcomes) == 2 else None)

    def decide_drawn(self, cases: Cases) -> Codes:
        return self.rule.decide(cases).outcomes

    def margins(self, cases: Cases) -> np.ndarray | None:
        _, probabilities, past_each = self.rule.decide(cases)
        if probabilities is not None:
            logs = np.log(probabilities.clip(probabilities.min(where=probabilities > 0, initial=1.0) / 2))
            if (threshold := self.rule.threshold) is None:
                return logs
            past_each = np.diff(logs) - np.log(threshold) + np.log1p(np.negative(threshold))
        if past_each is None:
            return None
        most = np.abs(past_each).max(where=np.isfinite(past_each), initial=1.0)
        return np.pad(past_each.clip(-most, most).cumsum(axis=1), ((0, 0), (1, 0)))

    def as_results(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values) & self.takes_blank, BLANK, values)

    def look(
        self,
        partial: Cases,
        turn: int = 0,
        count: int = DRAWS,
        tests: np.ndarray | None = None,
        bundles: Sequence[Subset] = (),
    ) -> Look:
        """What `count` completions of each case show.

        Looks of different `turn` are independent. `tests` marks, for each case, those whose tables are wanted.
        The fields of each of the `bundles` are taken together.
        """
        size, is_complete = len(self.outcomes), ~np.isnan(partial).any(axis=1)
        found = self._blank_look(len(partial), len(RESULT_BINS) + 1 if tests is not None else 0)
        if is_complete.any():
            verdicts = self.rule.decide(partial[is_complete], is_real=True)
            found.chances[is_complete] = np.eye(size)[verdicts.outcomes]
            found.probability[is_complete] = verdicts.probability
        others, step = np.flatnonzero(~is_complete), max(self._cells_at_once // (count * partial.shape[1]), 1)
        for start in range(0, len(others), step):
            rows = others[start : start + step]
            wanted = self.is_read if tests is None else self.is_read | tests[rows].any(axis=0)
            values, ranks, weights = self.population.complete(partial[rows], count, (self.seed, 0, turn), None, wanted)
            verdicts = self.rule.decide(values.reshape(len(values), -1).T)
            codes = verdicts.outcomes.reshape(weights.shape)
            sums = _summed(weights, codes, np.ascontiguousarray(verdicts.probability).reshape(weights.shape), size)
            found.chances[rows], found.probability[rows], found.draws[rows] = sums[:, :size], sums[:, -2], sums[:, -1]
            if tests is not None:
                found.tables[rows] = results_and_tables(ranks, weights, codes, tests[rows], bundles, size)[1]
        return found

    def commonness(self, partial: Cases) -> np.ndarray:
        """Roughly, the share of all cases that have these very results, were the tests independent."""
        support = self.population.support
        factors, offsets, tables = support.flat[:3]
        return _commonness(partial, factors, offsets, tables, support.starts, support.masses)

    def _blank_look(self, count: int, results: int) -> Look:
        size = len(self.outcomes)
        tables = np.zeros((count, len(self.columns.nodes), results, size))
        return Look(np.zeros((count, size)), np.full(count, np.nan), np.full(count, np.inf), tables)

    def decide(self, partial: Cases) -> Codes:
        """Each case's likeliest full decision. One whose first few completions all end alike needs no more."""
        first = self.look(partial, count=_GLANCE)
        chances, is_open = first.chances, np.isfinite(first.draws) & ((first.chances > 0).sum(axis=1) > 1)
        chances[is_open] = self.look(partial[is_open]).chances
        return likeliest(chances)

    def decide_with_probability(self, partial: Cases) -> tuple[Codes, np.ndarray]:
        if len(partial) and np.isfinite(partial).all():  # A blank may leave a score open, as that of a gate does.
            verdicts = self.rule.decide(partial, is_real=True)
            return verdicts.outcomes, verdicts.probability
        look = self.look(partial)
        return likeliest(look.chances), look.probability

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
def _summed(weights: np.ndarray, codes: np.ndarray, probability: np.ndarray, size: int) -> np.ndarray:
    """For each case: the weight of each of `size` outcomes, the mean `probability`, and the draws' effective number."""
    sums = np.empty((len(weights), size + 2))
    for case in range(len(weights)):
        for code in range(size):
            total = 0.0
            for draw in range(weights.shape[1]):
                total += weights[case, draw] * (codes[case, draw] == code)
            sums[case, code] = total
        mean, squares = 0.0, 0.0
        for draw in range(weights.shape[1]):
            mean, squares = mean + weights[case, draw] * probability[case, draw], squares + weights[case, draw] ** 2
        sums[case, size], sums[case, size + 1] = mean, 1 / squares
    return sums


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


def digest_of(values: np.ndarray, schema: Schema) -> str:
    """A hash of a table's rows, in whatever order. It tells the same table again, and gives no row away.

    A rare text has no lasting code, so its column is left out. With no column left, the digest is empty.
    """
    if not (values := values[:, [not node.stand_ins for node in schema.nodes]]).shape[1]:
        return ""
    mixers: Any = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64) * 2 + 1
    rows = np.zeros(len(values), np.uint64)
    for column, mixer in zip(values.T, mixers, strict=True):
        rows += np.where(np.isfinite(column), column + 0.0, np.inf).view(np.uint64) // np.uint64(2**20) * mixer
    return hashlib.sha256(np.sort(rows).tobytes()).hexdigest()[:16]
