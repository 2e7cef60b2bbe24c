"""A frozen policy as plain data: questions, stops and ladders. It needs no model to be followed.

A *ladder* asks its tests in a fixed order and keeps a running total, as a paper score sheet does.

Tests are numbered as the `questions` are. A node leads only to nodes before it, so there is no cycle, and the last node
is where every case starts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, zip_longest
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.batteries import Combine
from unswayed.core.costs import Costs
from unswayed.core.decider import UNDECIDED
from unswayed.core.estimates import Classes, Within
from unswayed.core.gates import skipped_by
from unswayed.core.observed import Observed
from unswayed.core.promises import Promise
from unswayed.core.results import Bounded
from unswayed.core.schema import ColumnFacts, Schema, Variable
from unswayed.core.scoring import Scoring
from unswayed.core.stages import Stage

UNFORCED = -1
ALMOST_CERTAIN = 0.9999  # the most that is said of a stop that is not certain
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Question(Variable):
    """A test as a protocol asks it. `choices` are the few values of a number; on a scale it can take no others."""

    name: str
    states: tuple[str, ...] = ()
    cutoffs: tuple[float, ...] | None = None
    missing: tuple[str, ...] = ()
    facts: ColumnFacts = ColumnFacts()
    choices: tuple[float, ...] = ()
    is_scale: bool = False

    @classmethod
    def of(cls, variable: Variable, choices: tuple[float, ...] = (), is_scale: bool = False) -> "Question":
        """The question that asks for a variable."""
        parts = variable.name, tuple(variable.states), variable.cutoffs and tuple(map(float, variable.cutoffs))
        return cls(*parts, tuple(variable.missing), variable.facts, choices, is_scale)

    @property
    def codes(self) -> tuple[float, ...]:
        """The values that it is known to take; none for a measurement."""
        return tuple(map(float, range(len(self.states)))) or self.choices

    @property
    def other(self) -> float | None:
        """The code of a text that is no state. If a user's own rule may go by that text, it is one past the states."""
        code = super().other
        return len(self.states) if self.states and self.facts.holds and (code is None or math.isnan(code)) else code


@dataclass(frozen=True, eq=False)
class Questionnaire(Schema):
    """The tests of a protocol."""

    nodes: tuple[Question, ...]


class Stop(NamedTuple):
    """The end of a path. An `sdp` of 1 is certain, and None is not known.

    Unless it has `reached` the plan's goal, its outcome is only the likeliest. One that is UNDECIDED hands a case over.
    """

    outcome: int
    sdp: float | None
    reached: bool


HAND_OVER = Stop(UNDECIDED, None, False)


class Ask(NamedTuple):
    """A question. A value from ``cuts[i - 1]`` to below ``cuts[i]`` leads to node ``then[i]``, and none to `blank`."""

    test: int
    cuts: tuple[float, ...]
    then: tuple[int, ...]
    blank: int


class Band(NamedTuple):
    """The running totals from `low` up to below `high`, which lead to the node `stop`."""

    low: float
    high: float
    stop: int


class Ladder(NamedTuple):
    """Tests in a fixed order, each of which adds its points. Then the first of its `bands` that holds the total ends
    the case. Nothing ends before `least` tests, and the last test's bands hold every total."""

    tests: tuple[int, ...]
    bands: tuple[tuple[Band, ...], ...]
    least: int


Node = Stop | Ask | Ladder


class Term(NamedTuple):
    """What a test adds to a total.

    In the range i of its `cuts`, that is ``points[i] + slopes[i] * value``, or NaN for a value that the rule
    refuses, and the outcome ``forces[i]`` is forced.

    Where the test cannot be had, it adds something from `least` to `most`. If that leaves the decision open to the
    end, it counts as ``guess + pull * total``, of the total of the others.
    """

    cuts: tuple[float, ...]
    points: tuple[float, ...]
    slopes: tuple[float, ...]
    forces: tuple[int, ...]
    least: float = 0.0
    most: float = 0.0
    guess: float = 0.0
    pull: float = 0.0

    @classmethod
    def of_codes(cls, codes: Any, points: np.ndarray, forces: Any = UNFORCED) -> "Term":
        """The term in which each of the rising `codes` has its own points."""
        forces = np.broadcast_to(forces, len(points)).tolist()
        return cls(tuple(codes[1:]), tuple(points.tolist()), (0.0,) * len(points), tuple(forces))

    @property
    def can_force(self) -> bool:
        """Whether some answer forces an outcome."""
        return max(self.forces) != UNFORCED

    @property
    def takes_blank(self) -> bool:
        """Whether the rule has points for a blank, which are then the `guess`."""
        return self.least == self.most == self.guess

    def reach(self, question: Question) -> tuple[float, float]:
        """The least and the most that an answer can add without forcing an outcome."""
        if question.states or question.is_scale:
            points, forces = self.points_and_forces(np.array(question.codes))
            ends = points[forces == UNFORCED].tolist()
        else:
            edges = [-math.inf, *self.cuts, math.inf]
            ends = [
                points + (slope and slope * edge)
                for place, (points, slope, force) in enumerate(zip(self.points, self.slopes, self.forces, strict=True))
                for edge in edges[place : place + 2]
                if force == UNFORCED and not math.isnan(points)
            ]
        return min(ends, default=0.0), max(ends, default=0.0)

    def points_and_forces(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points of finite values, and the outcomes that they force."""
        places = np.searchsorted(self.cuts, values, side="right")
        return np.take(self.points, places) + np.take(self.slopes, places) * values, np.take(self.forces, places)


class Total(NamedTuple):
    """A rule as a sum. Its outcome is the number of `cutoffs` that the total, plus the `slack` of rounding, reaches.

    Unless it `is_exact`, the terms only come near the rule's own, as straight pieces do to a curve. It may
    then `miss` by so much, which ladders are fitted to allow for, and no file needs. A score's total is estimated under
    its `classes`.
    """

    terms: tuple[Term, ...]
    intercept: float
    cutoffs: tuple[float, ...]
    slack: float
    is_exact: bool
    scoring: Scoring = Scoring()
    classes: Classes | None = None
    miss: float = 0.0

    @property
    def start(self) -> float:
        """The total before any test, with the slack."""
        return self.intercept + self.slack

    @property
    def blanks(self) -> np.ndarray:
        """The terms' `least`, `most`, `guess` and `pull`, as four rows."""
        return np.array([term[-4:] for term in self.terms]).T

    def points(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each case's points for each test, and the outcome that each answer forces. A blank has its `guess`,
        and a skipped test none.
        """
        is_had, forces = np.isfinite(values), np.full(values.shape, UNFORCED, np.int16, order="F")
        points = np.full(values.shape, self.blanks[2], order="F")
        for test in np.flatnonzero(is_had.any(axis=0)).tolist():
            rows = is_had[:, test]
            points[rows, test], forces[rows, test] = self.terms[test].points_and_forces(values[rows, test])
        if self.scoring.gates:
            skipped = skipped_by(self.scoring.gates, values)
            points[skipped], forces[skipped] = 0.0, UNFORCED
        return points, forces

    def band(self, totals: np.ndarray) -> np.ndarray:
        """The outcome of each total that began at `start`."""
        return np.searchsorted(self.cutoffs, totals, side="right")

    def reach(self, questions: Questionnaire) -> np.ndarray:
        """For each test, the least and the most that it can add unforced: by any answer, or a blank that has points."""
        ends = [
            (*term.reach(question), *[term.guess] * term.takes_blank)
            for term, question in zip(self.terms, questions.nodes, strict=True)
        ]
        return np.array([(min(own), max(own)) for own in ends])


class Limits(NamedTuple):
    """What the plan was held to: tests that every case has, tests that none has, a budget, and a goal for totals."""

    required: tuple[int, ...] = ()
    excluded: tuple[int, ...] = ()
    has_budget: bool = False
    within: Within | None = None


class Scale(NamedTuple):
    """A scale of a battery, with the `labels` of its bands. Its `diagram` is over these of the battery's `tests`."""

    name: str
    labels: tuple[Any, ...]
    tests: tuple[int, ...]
    diagram: "Diagram"


@dataclass(frozen=True, eq=False)
class Diagram:
    """The nodes of a protocol, with the questions that they ask and the rule's `total`, where it has one.

    The `common_ladder` serves any case, and so takes one whose number is none of its test's choices.

    Any `stages` take the cases that the nodes hand over. A plan in rounds has no other node than that.

    If it `reads_bundles`, a path that asks for one field of a bundle asks for all, so they can be ordered at once.

    That of a battery has `scales`, which are followed in order, and may `combine`. Its own one node hands a case over.
    """

    questions: Questionnaire
    nodes: tuple[Node, ...]
    total: Total | None
    common_ladder: int | None
    limits: Limits
    scales: tuple[Scale, ...] = ()
    combine: Combine = None
    stages: tuple[Stage, ...] = ()
    reads_bundles: bool = True

    @property
    def is_ladder(self) -> bool:
        """Whether it asks in one fixed order."""
        return all(isinstance(own.nodes[-1], Ladder) for own in [scale.diagram for scale in self.scales] or [self])

    @property
    def terms(self) -> tuple[Term, ...]:
        """The terms of the total, and none without one."""
        return () if self.total is None else self.total.terms

    @property
    def scoring(self) -> Scoring:
        """How the total is scored; as a plain sum, if there is none."""
        return Scoring() if self.total is None else self.total.scoring

    @cached_property
    def reach(self) -> np.ndarray:
        """For each test, the least and the most that it can add to the total."""
        return np.empty((0, 2)) if self.total is None else self.total.reach(self.questions)

    @cached_property
    def usual_ends(self) -> np.ndarray:
        """The least and the most that a stop has allowed for in each test that it has not read, as two rows.

        A term with points for a blank does not say what is usual, so its whole reach stands for that.
        """
        assert self.total is not None
        return np.where([term.takes_blank for term in self.terms], self.reach.T, self.total.blanks[:2])

    @property
    def holds_rule(self) -> bool:
        """Whether its total is the rule itself, for any number. Those of a battery's scales are."""
        return bool(self.scales) or (self.total is not None and self.total.is_exact)

    @cached_property
    def domains(self) -> np.ndarray:
        """For each test, the least and the greatest code that it can decide on.

        Unless it holds the rule, those are the ends of the past cases, or of the pieces that follow a curve.
        """
        domains = np.tile([-np.inf, np.inf], (len(self.questions.nodes), 1))
        for test, question in enumerate(self.questions.nodes):
            if question.states or not self.holds_rule:
                known = question.codes or (self.terms and self.terms[test].cuts) or question.facts.span or domains[test]
                domains[test] = min(known), max(known)
        return domains

    @cached_property
    def choices(self) -> tuple[np.ndarray, np.ndarray]:
        """The tests that have choices, and those as ``[choice, 1, test]``. A short list is filled up with NaN."""
        lists = {test: question.choices for test, question in enumerate(self.questions.nodes) if question.choices}
        return np.array([*lists], np.intp), np.array([[row] for row in zip_longest(*lists.values(), fillvalue=np.nan)])

    def is_unlisted(self, cases: np.ndarray) -> np.ndarray:
        """A mask of the results that are none of their test's choices, where it has any."""
        (tests, choices), is_unlisted = self.choices, np.zeros(cases.shape, bool)
        if tests.size:
            own = cases[:, tests]
            is_unlisted[:, tests] = (own < np.inf) & ~np.logical_or.reduce(own == choices)
        return is_unlisted

    def is_foreign(self, cases: np.ndarray) -> np.ndarray:
        """A mask of the cases with a result that the nodes never saw, and that only the rule can decide on."""
        is_outside = np.isfinite(cases) & ((cases < self.domains[:, 0]) | (cases > self.domains[:, 1]))
        return (is_outside if self.holds_rule else is_outside | self.is_unlisted(cases)).any(axis=1)

    @cached_property
    def ends(self) -> set[int]:
        """The outcomes of the stops that its questions lead to, those that an answer forces, and those of stages."""
        is_reached = reachable(self.nodes, [len(self.nodes) - 1])
        stops = {node.outcome for node in compress(self.nodes, is_reached) if isinstance(node, Stop)}
        stops |= {outcome for stage in self.stages for outcome in range(len(stage.levels))}
        return stops | {force for term in self.terms for force in term.forces if force != UNFORCED}


def reachable(nodes: Sequence[Node], starts: Sequence[int]) -> np.ndarray:
    """A mask of the nodes that a case can come to from these `starts`."""
    is_reached = np.isin(range(len(nodes)), starts)
    for place in reversed(range(len(nodes))):
        if is_reached[place] and isinstance(node := nodes[place], Ask):
            is_reached[[*node.then, node.blank]] = True
        elif is_reached[place] and isinstance(node, Ladder):
            is_reached[[band.stop for bands in node.bands for band in bands]] = True
    return is_reached


class Profile(NamedTuple):
    """A test in the population that the protocol was made for.

    `blanks` is its share of blanks in training, where that is known. One with states has their `shares`, and a number
    has its values at the `QUANTILES`.
    """

    blanks: float | None
    shares: tuple[float, ...]
    quantiles: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Frozen:
    """A protocol as data: its diagram, its costs and its figures.

    `truth` is the column of true outcomes, if any, and `right` has the outcome that is right in each of its states, or
    -1. A threshold on a network `as_booleans`: its tables give True and False for the outcomes. `held_out` holds the
    fields of a check, and `among` the promised agreement for each outcome. One that was read from an earlier version
    of the file is saved as its `original` again, so that it keeps its fingerprint.
    """

    diagram: Diagram
    outcomes: tuple[Any, ...]
    costs: Costs
    truth: Question | None
    right: tuple[int, ...]
    positive: tuple[Any, ...] | None
    as_booleans: bool
    profiles: tuple[Profile, ...]
    expected_cost: Bounded
    expected_sdp: Bounded
    share_reached: Bounded
    among: tuple[Bounded | None, ...]
    held_out: dict[str, Any] | None = None
    promise: Promise | None = None
    original: dict[str, Any] | None = None
    observed: Observed | None = None
