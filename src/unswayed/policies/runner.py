"""The one runner, which takes any policy through a user's cases: names and values in, names and labels out."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, count, filterfalse
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.batches import distinct
from unswayed.core.costs import tidy
from unswayed.core.decider import IMPOSSIBLE, POSITIVE, STOP, UNDECIDED, Decider, Steps
from unswayed.core.errors import InputError, listed, public, unknown, warn
from unswayed.core.estimates import totals_of, totals_of_one
from unswayed.core.names import matching
from unswayed.core.outputs import Outputs, outcomes_of_all, parts_of, words_of
from unswayed.core.results import Result, plain
from unswayed.core.schema import Cases, Evidence, Variable
from unswayed.core.values import is_missing, is_no_result
from unswayed.policies.policy import Policy
from unswayed.policies.replay import Replayed, advise, replay
from unswayed.tables import encode_cases
from unswayed.tables.cases import marked_cells, match_columns
from unswayed.tables.columns import place
from unswayed.tables.plain import later_frame
from unswayed.tables.roles import several

GivenEvidence = Mapping[Any, Any] | None
PLAN_MARK = "plan-"  # with which the fingerprint of a plan begins


@public
@dataclass(frozen=True)
class Step(Result):
    """Where one case stands, and the `tests` to order now, all at once. There are none at a stop.

    Until the case has `reached` its goal, `decision` is only the likeliest outcome, and a protocol gives none.
    `probability` is that of the positive class, where a plan's rule has one. At its stop, a score has its estimated
    `total`, which lies from `total_lower` to `total_upper` with a chance of 95%, or of `stop_at` under `within`.
    """

    tests: tuple[str, ...]
    decision: Any
    sdp: Any
    reached: bool
    probability: float | None = None
    total: Any = None
    total_lower: Any = None
    total_upper: Any = None


@public
@dataclass(frozen=True)
class Run(Result):
    """One case, taken to its stop. The `tests` that it bought on the way, in order, have this `cost` and took `rounds`.

    `evidence` holds what was given and what was fetched, with "(no result)" for a test that was paid for in vain.
    `decision`, `sdp`, `reached`, `probability` and the totals are as in a `Step`, on all of that.

    A case that is `audited` went on to all other tests, for the `audit_cost`, so its decision may differ from its
    `decision_at_stop`. Tests are `pending` if they were ordered when a fetch failed, and have not come.
    The `fingerprint` tells `validate` which plan or protocol made the run.
    """

    decision: Any
    sdp: Any
    tests: tuple[str, ...]
    cost: float
    evidence: dict[Any, Any] = field(hash=False)
    reached: bool | None = None
    probability: float | None = None
    rounds: int = 0
    audited: bool = False
    decision_at_stop: Any = None
    audit_cost: float = 0.0
    pending: tuple[str, ...] = ()
    case_id: Any = None
    total: Any = None
    total_lower: Any = None
    total_upper: Any = None
    fingerprint: str | None = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The run as values that JSON can hold: one line of a log, which `validate` reads."""
        evidence = {str(name): _logged(value) for name, value in self.evidence.items()}
        return super().to_dict() | {"evidence": evidence, "case_id": _logged(self.case_id)}


def _logged(value: Any) -> Any:
    """A user's value for JSON. A date, an infinity or the like becomes the text that is read as it."""
    if not isinstance(value, str) and is_missing(value):
        return None
    is_time = isinstance(value, np.datetime64 | np.timedelta64)
    return held if not is_time and isinstance(held := plain(value), str | int | float | dict | list) else str(value)


class Position(NamedTuple):
    """One `case` as a row, with the `policy` that takes it, its `closed` tests, and its `steps` there."""

    policy: Policy
    case: Cases
    closed: np.ndarray
    steps: Steps


@dataclass(frozen=True)
class Standing(Result):
    """Where one case stands. `interval` is None for a model without counts.

    A protocol has no `probability`, and neither a `decision` nor an `sdp` until it stops.
    """

    evidence: dict[str, Any]
    unavailable: tuple[str, ...]
    is_positive: bool | None
    probability: float | None
    interval: tuple[float, float] | None
    sdp: Any
    cost: float
    next_test: str | None
    reached: bool
    decision: Any
    total: Any = None
    total_lower: Any = None
    total_upper: Any = None


def labelled(labels: Sequence[Any], outcomes: np.ndarray) -> np.ndarray:
    """The labels of these outcomes, in their own type where they share one; None for a case without a decision."""
    is_plain = len({*map(type, labels)}) == 1 and isinstance(labels[0], int | float) and (outcomes >= 0).all()
    return (np.array(labels) if is_plain else np.fromiter([*labels, None], object))[np.maximum(outcomes, -1)]


def by_output(outputs: Outputs, codes: np.ndarray) -> dict[str, np.ndarray]:
    """The columns for decisions with several outputs: the whole decision as a text, and the label of each output."""
    kinds, places = np.unique(codes, return_inverse=True)
    texts = np.array([words_of(code, outcomes_of_all(outputs)) or None for code in kinds], object)
    parts = zip(outputs.items(), parts_of(codes, outputs).T, strict=True)
    return {"decision": texts[places]} | {name: labelled(labels, own) for (name, labels), own in parts}


def case_with(problem: Decider, codes: Evidence) -> Cases:
    """One case with these codes, beside the problem's own evidence."""
    row = [math.nan] * len(problem.schema.nodes)
    for position, code in (*problem.evidence.items(), *codes.items()):
        row[position] = code
    return np.array([row], float)


def _orders(policy: Policy, cases: Cases, closed: np.ndarray, steps: Steps) -> np.ndarray:
    """A mask of all that each case orders now."""
    return policy.orders(steps, policy.available(cases, closed))


@dataclass(frozen=True, eq=False)
class Runner:
    """Serves a `policy`. Its `target` is no evidence, and with `as_booleans` a table's decision is True for positive.

    A policy with a model behind it has a subclass, which knows more of a case than its steps say.
    """

    policy: Policy
    target: str | None
    as_booleans: bool

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The names of the tests."""
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The tests."""
        return tuple(self.policy.problem.schema.nodes[feature] for feature in self.policy.problem.features)

    @cached_property
    def places(self) -> dict[str, int]:
        """The number of each test, by its name."""
        return {name: test for test, name in enumerate(self.features)}

    @cached_property
    def draws(self) -> Iterator[int]:
        """Numbers the cases that come to an audit's draw without an id of their own."""
        return count()

    @property
    def fingerprint(self) -> str | None:
        """What marks the policy's runs in a log, if the runner can tell."""
        return None

    def frame_of(self, table: Any) -> Any:
        """A user's table as a pandas frame."""
        return later_frame(self.policy.problem.schema, table)

    def case_of(self, evidence: GivenEvidence) -> tuple[Policy, Cases]:
        """One case as a row, with the policy that can take it."""
        return self.policy, case_with(self.policy.problem, self.policy.problem.schema.encode(evidence))

    def refusal(self, evidence: GivenEvidence) -> InputError:
        """The error for a case that cannot occur."""
        return InputError("The evidence is impossible.")

    def intervals(self, policy: Policy, cases: Cases) -> np.ndarray:
        """The two ends of the error bars on each case's probability; NaN where there are none."""
        return np.full((2, len(cases)), np.nan)

    def sdp_of(self, step: Steps) -> Any:
        """One case's SDP, as a user gets it."""
        return None if math.isnan(step.sdp[0, 0]) else float(step.sdp[0, 0])

    def figures(self, steps: Steps, open_cases: Cases | None) -> dict[str, Any]:
        """The columns of a table that say how sure each decision is."""
        return {"sdp": steps.sdp[:, 0]}

    def shown(self, steps: Steps) -> Steps:
        """The steps, less what a user is not to see of a case that goes on."""
        return steps

    def marking(self, names: Iterable[Any]) -> np.ndarray:
        """A mask of the named tests, for one case."""
        mask = np.zeros((1, len(self.features)), bool)
        for name in filterfalse(self.policy.problem.schema.is_unread, names):
            if (match := matching(name, self.places)) is None:
                raise unknown("feature", name, self.features)
            mask[0, self.places[match]] = True
        return mask

    def placed(self, evidence: GivenEvidence) -> tuple[Policy, Cases, np.ndarray]:
        """One case as a row, with its policy and a mask of the tests that it marks as asked for in vain."""
        policy, case = self.case_of(evidence)
        marked = [name for name, value in evidence.items() if is_no_result(value)] if evidence is not None else []
        return policy, case, self.marking(name for name in marked if matching(name, self.places))

    def is_paid(self, cases: Cases, marked: np.ndarray) -> np.ndarray:
        """A mask of the tests that each case has paid for."""
        return np.isfinite(cases[:, self.policy.columns]) | marked

    def _close(self, cases: Cases, marked: np.ndarray, unavailable: np.ndarray) -> np.ndarray:
        """The tests that the cases cannot have. Where the rule decides on such a blank, it is put into the cases."""
        closed, objective = marked | unavailable, self.policy.objective
        if closed.any():
            values = cases[:, self.policy.columns]
            cases[:, self.policy.columns] = np.where(closed & np.isnan(values), self.policy.problem.blanks, values)
            if math.isfinite(objective.budget):  # A policy does not see what was spent on any other blank.
                closed |= marked.any(axis=1, keepdims=True) & ~objective.affordable(self.is_paid(cases, marked))
        return closed

    def position(self, evidence: GivenEvidence, unavailable: Any, reported: bool = False) -> Position:
        """Where one case stands."""
        policy, case, marked = self.placed(evidence)
        closed = self._close(case, marked, self.marking(several(unavailable)))
        if (steps := policy.steps(case, closed, reported=reported)).outcome[0] == IMPOSSIBLE:
            raise self.refusal(evidence)
        return Position(policy, case, closed, self.shown(policy.without_guesses(steps, case)))

    def ordered(self, position: Position) -> list[int]:
        """The tests that one case orders now."""
        return [] if position.steps.test[0] == STOP else _orders(*position)[0].nonzero()[0].tolist()

    def next_test(self, step: Steps) -> str | None:
        """The name of one case's next test, or None at a stop."""
        return None if step.test[0] == STOP else self.features[step.test[0]]

    def findings(self, position: Position) -> dict[str, Any]:
        """What a `Step`, a `Run` and a `Standing` all say of one case."""
        steps, problem, within = position.steps, self.policy.problem, self.policy.objective.within
        return {
            **(totals_of_one(problem.estimators, position.case, within) if steps.test[0] == STOP else {}),
            "decision": self.policy.problem.decision_for(steps.outcome[0]),
            "sdp": self.sdp_of(steps),
            "reached": bool(steps.reached[0]),
            "probability": None if math.isnan(probability := steps.probability.item(0)) else probability,
        }

    def step(self, evidence: GivenEvidence, unavailable: Any) -> Step:
        """One case's decision so far, and its next order."""
        position = self.position(evidence, unavailable, reported=True)
        position.steps.reached[position.steps.test != STOP] = False
        return Step(tuple(map(self.features.__getitem__, self.ordered(position))), **self.findings(position))

    def standing(self, evidence: GivenEvidence, unavailable: Any) -> Standing:
        """All that is known of one case."""
        policy, case, _, step = position = self.position(evidence, unavailable, reported=True)
        lower, upper = self.intervals(policy, case)[:, 0].tolist()
        has_sides = len(policy.problem.outcomes) == 2 and step.outcome[0] >= 0
        return Standing(
            evidence={} if evidence is None else dict(evidence),
            unavailable=tuple(map(str, several(unavailable))),
            is_positive=bool(step.outcome[0] == POSITIVE) if has_sides else None,
            interval=None if math.isnan(lower) else (lower, upper),
            cost=policy.objective.costs.total(np.flatnonzero(np.isfinite(case[0, policy.columns]))),
            next_test=self.next_test(step),
            **self.findings(position),
        )

    def _cases(self, frame: Any, variables: Sequence[int], absent_are: str) -> Cases:
        """The codes of a table's rows. One with no column for any test, nor for other evidence, is refused."""
        names, columns = self.features, match_columns(self.policy.problem.schema, frame.columns)
        if names and not columns.keys() - ({self.target} - {*names}):
            raise InputError(f"The table has no column for any test ({listed(names)}). It has {listed(frame.columns)}.")
        if absent := [name for name in compress(names, self.policy.objective.allowed) if name not in columns]:
            warn(f"The table has no column for {listed(absent)}. These tests count as {absent_are}.")
        return encode_cases(self.policy.problem.schema, frame, variables)

    def replayed(self, frame: Any) -> Replayed:
        """Where each row of past cases ends, and the tests that it had."""
        cases = self._cases(frame, self.policy.problem.features, "unavailable")
        return replay(self.policy, cases[:, self.policy.columns])

    def applied(self, table: Any) -> Any:
        """The frame that `apply` gives."""
        frame, problem = self.frame_of(table), self.policy.problem
        values = self._cases(frame, problem.features, "unavailable")[:, self.policy.columns]
        last, turns = replay(self.policy, values)
        waits = np.sort(turns * ~self.policy.objective.costs.is_free, axis=1)  # What is free is known from the start.
        applied = self._frame(frame, last, turns > 0, self.figures(last, None) | {"tests": self._named(turns)})
        applied = applied.assign(rounds=np.count_nonzero(np.diff(waits, axis=1, prepend=0), axis=1))
        if not problem.estimators:
            return applied
        shown = problem.cases_from(np.where(turns > 0, problem.as_results(values), np.nan))
        return applied.assign(**self._totals(shown))

    def _totals(self, cases: Cases) -> dict[str, np.ndarray]:
        """The columns for a score's estimated totals. Those of a scale begin with its name."""
        found = totals_of(self.policy.problem.estimators, cases, self.policy.objective.within)
        scales = self.policy.problem.estimators
        return {f"{name}_{column}" if name else column: own[name] for name in scales for column, own in found.items()}

    def _named(self, turns: np.ndarray) -> np.ndarray:
        """For each row, a tuple of the tests that have a turn, in that order."""
        firsts, kinds = distinct(turns)
        paths = np.empty(len(firsts), object)
        for kind, row in enumerate(turns[firsts]):
            tests = np.argsort(row, kind="stable")[np.count_nonzero(row == 0) :]
            paths[kind] = tuple(self.features[test] for test in tests)
        return paths[kinds]

    def advice(self, table: Any) -> Any:
        """The columns that `predict` adds."""
        frame, policy, stop = self.frame_of(table), self.policy, "stop"
        nodes = policy.problem.schema.nodes
        context = [at for at, node in enumerate(nodes) if at in policy.columns or node.name != self.target]
        cases = self._cases(frame, context, "not yet run")
        marked = marked_cells(policy.problem.schema, frame)[:, policy.columns]
        steps = self.shown(advise(policy, cases, closed := self._close(cases, marked, marked)))
        if handed_over := np.count_nonzero((steps.outcome == UNDECIDED) & (steps.test == STOP)):
            warn(
                f"{handed_over:,} of {len(frame):,} rows are handed over and get no decision. The protocol does not "
                "hold its rule, so it cannot count a result that it did not ask for, or that no past case had. To "
                "replay past cases, use apply. To have every row decided, use the plan, or give that to load_protocol "
                "as its rule."
            )
        while stop in self.features:
            stop = f"({stop})"
        tests = np.where(steps.outcome == IMPOSSIBLE, None, np.array([*self.features, stop], object)[steps.test])
        columns = self.figures(steps, cases) | {"next_test": tests}
        orders = self._named(_orders(policy, cases, closed, steps).astype(np.int16))
        return self._frame(frame, steps, self.is_paid(cases, marked), columns).assign(
            next_tests=orders, **self._totals(cases)
        )

    def _frame(self, frame: Any, steps: Steps, seen: np.ndarray, columns: dict[str, Any]) -> Any:
        import pandas as pd

        if (is_impossible := steps.outcome == IMPOSSIBLE).any():
            warn(
                f"The model holds {is_impossible.sum():,} of {len(frame):,} rows to be impossible (first "
                f"{place(frame, int(is_impossible.argmax()))}). They get no decision."
            )
        labels, outputs = self.policy.problem.outcomes, self.policy.problem.outputs
        if self.as_booleans:
            is_positive, is_none = steps.outcome == POSITIVE, steps.outcome < 0
            decisions = {"decision": pd.arrays.BooleanArray(is_positive, is_none) if is_none.any() else is_positive}
        else:
            decisions = by_output(outputs, steps.outcome) if outputs else {"decision": labelled(labels, steps.outcome)}
        amounts, kinds = np.unique(self.policy.objective.costs.spent(seen), return_inverse=True)
        costs = np.array([tidy(amount) for amount in amounts])[kinds]
        columns = {**decisions, **columns, "cost": costs, "reached": steps.reached}
        return pd.DataFrame(columns, frame.index)
