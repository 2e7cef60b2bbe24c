"""A frozen diagram as a policy. The page's script, exports/pages/templates/follow.js, does the same for one case.

A stop that is not certain was judged on the results along its path. So it holds only for a case with no other result,
or none that could speak against it. Any other case goes on: by a ladder, which counts every result, or to all tests.
Where the diagram has stages, those take it on first.
A case with a result that the diagram was never shown is handed over, unless the diagram holds the rule.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from unswayed.core.batches import MOST_AT_ONCE
from unswayed.core.costs import Costs
from unswayed.core.decider import BLANK, EXACT, SAMPLED, STOP, UNDECIDED, UNSCORED, Codes, Decider, Steps
from unswayed.core.diagrams import ALMOST_CERTAIN, HAND_OVER, UNFORCED, Ask, Diagram, Ladder, Questionnaire, Stop
from unswayed.core.errors import InputError
from unswayed.core.estimates import Estimator, Estimators
from unswayed.core.gates import Gate
from unswayed.core.objective import Objective
from unswayed.core.schema import Cases
from unswayed.policies.policy import Policy, settle

if TYPE_CHECKING:
    from unswayed.policies.walking import Walker

JUST_OVER_ONE = 1 + 1e-12  # so that tests which fix each other's points cause no division by zero


@dataclass(frozen=True, eq=False)
class FrozenRule(Decider):
    """What a diagram holds of its rule: the total of one that is a sum, and otherwise nothing."""

    diagram: Diagram
    labels: tuple[Any, ...]

    def __post_init__(self) -> None:
        vars(self).update(features=tuple(range(len(self.diagram.questions.nodes))), evidence={})

    @property
    def schema(self) -> Questionnaire:
        return self.diagram.questions

    @property
    def outcomes(self) -> tuple[Any, ...]:
        return self.labels

    @property
    def gates(self) -> tuple[Gate, ...]:
        return self.diagram.scoring.gates

    @cached_property
    def estimators(self) -> Estimators:
        total = self.diagram.total
        return {"": Estimator(total, total.classes)} if total and total.classes else {}

    @cached_property
    def _has_points_for_blank(self) -> np.ndarray:
        """A term that always adds the same only seems to have them. An older file's questions do not say."""
        declared = np.array([test.facts.takes_blank for test in self.schema.nodes], bool)
        if not (terms := self.diagram.terms):
            return declared
        varies = [any(term.slopes) or any(abs(points - term.guess) > 0 for points in term.points) for term in terms]
        return np.array([term.takes_blank for term in terms]) & (declared | varies)

    @cached_property
    def forces(self) -> np.ndarray:
        forces = np.zeros((len(self.features), len(self.labels)), bool)
        for test, term in enumerate(self.diagram.terms):
            forces[test, [*{*term.forces} - {UNFORCED}]] = True
        return forces

    def as_results(self, values: np.ndarray) -> np.ndarray:
        return self.diagram.scoring.as_results(np.where(np.isnan(values) & self._has_points_for_blank, BLANK, values))

    def points_and_forces(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """Each result's points, with 0 where there is none, and the outcome that it forces."""
        assert self.diagram.total is not None
        points, forces = self.diagram.total.points(cases)
        for row, test in np.argwhere(np.isnan(points))[:1]:
            raise InputError(f"The score has no points for {cases[row, test]:g} in {self.schema.nodes[test].name!r}.")
        return np.where(np.isfinite(cases), points, 0.0), forces

    def settled(self, partial: Cases) -> Codes:
        if (total := self.diagram.total) is None or not total.is_exact:
            return np.full(len(partial), UNDECIDED)
        points, forces = self.points_and_forces(partial)
        is_scored = (partial == BLANK) & self._has_points_for_blank  # and so an answer like any other
        cases, points = np.where(is_scored, 0.0, partial), np.where(is_scored, total.blanks[2], points)
        prospect = total.scoring.prospect(cases, points, self.diagram.reach)
        outcomes = prospect.settled(cases, forces, self.forces, np.array(total.cutoffs) - total.start)
        return np.where(self.diagram.is_foreign(partial), UNDECIDED, outcomes)

    def decide(self, partial: Cases) -> Codes:
        """The likeliest outcome, from what the unseen tests are expected to add.

        Each adds ``guess + pull * others``, where the others include the rest of the unseen ones. Solved for their sum,
        that is ``(guess + pull * known) / (1 - pull)``, in which each guess and pull is first divided by 1 + pull.
        """
        if (total := self.diagram.total) is None:
            return np.full(len(partial), UNDECIDED)
        (points, forces), scoring = self.points_and_forces(partial), total.scoring
        unseen = scoring.unknown(partial)
        parts = (*total.blanks[:2], *total.blanks[2:] / (JUST_OVER_ONE + total.blanks[3]))
        least, most, guess, pull = (np.where(unseen, part, 0.0).sum(axis=1) for part in parts)
        known = total.start + points.sum(axis=1)
        expected = np.clip((guess + pull * known) / (1 - pull), least, most)
        sums, forced = (
            total.start + scoring.prorated(known + expected - total.start, scoring.blanks(partial)),
            forces.max(axis=1),
        )
        return np.where(forced == UNFORCED, np.where(np.isnan(sums), UNSCORED, total.band(sums)), forced)


def counts_blank(diagram: Diagram) -> list[bool]:
    """For each test of a sum, whether a blank can speak against a stop that has not read it, as an answer can."""
    telling = diagram.scoring.telling_blanks
    return [term.takes_blank or test in telling for test, term in enumerate(diagram.terms)]


def padded(rows: Sequence[Sequence[Any]], filler: Any) -> np.ndarray:
    """Rows of any lengths as one array, with at least one `filler` at the end of each."""
    width = max(map(len, rows), default=0) + 1
    return np.array([[*row, *[filler] * (width - len(row))] for row in rows])


class NodeTable(NamedTuple):
    """The fields of a diagram's questions and of its stops, as arrays over all nodes."""

    tests: np.ndarray
    blanks: np.ndarray
    cuts: np.ndarray
    then: np.ndarray
    outcomes: np.ndarray
    sdps: np.ndarray
    reached: np.ndarray

    @classmethod
    def of(cls, diagram: Diagram) -> "NodeTable":
        asks = [node if isinstance(node, Ask) else Ask(STOP, (), (), 0) for node in diagram.nodes]
        tests, blanks = np.array([(ask.test, ask.blank) for ask in asks]).T
        cuts, then = padded([ask.cuts for ask in asks], np.nan), padded([ask.then for ask in asks], 0)
        stops = [node if isinstance(node, Stop) else HAND_OVER for node in diagram.nodes]
        outcomes, sdps, reached = map(np.array, zip(*stops, strict=True))
        return cls(tests, blanks, cuts, then, outcomes, sdps.astype(float), reached)


class LadderTable(NamedTuple):
    """All the ladders of a diagram as arrays. `numbers` has each node's ladder, or -1.

    A ladder's `order` has its own tests, which are so many as its `length`, and then the others.
    ``bands[ladder, rung, band]`` is a band's least total, its end and its stop.
    """

    numbers: np.ndarray
    order: np.ndarray
    length: np.ndarray
    bands: np.ndarray

    @classmethod
    def of(cls, diagram: Diagram) -> "LadderTable":
        is_ladder = np.array([isinstance(node, Ladder) for node in diagram.nodes])
        ladders, count = [node for node in diagram.nodes if isinstance(node, Ladder)], len(diagram.questions.nodes)
        most = max((len(bands) for ladder in ladders for bands in ladder.bands), default=0)
        table = np.full((len(ladders), count, most, 3), np.nan)
        for number, ladder in enumerate(ladders):
            for rung, bands in enumerate(ladder.bands):
                if bands and rung + 1 >= ladder.least:
                    table[number, rung, : len(bands)] = bands
        order = [[*ladder.tests, *({*range(count)} - {*ladder.tests})] for ladder in ladders]
        lengths = [len(ladder.tests) for ladder in ladders]
        return cls(np.where(is_ladder, is_ladder.cumsum() - 1, -1), np.array(order), np.array(lengths), table)


class Follower(Policy):
    """Takes cases through a diagram. One that waits for a test, or is handed over, is UNDECIDED."""

    problem: FrozenRule
    batch = MOST_AT_ONCE

    def __init__(self, diagram: Diagram, labels: tuple[Any, ...], costs: Costs) -> None:
        self.problem, self._diagram, self._ladders = FrozenRule(diagram, labels), diagram, LadderTable.of(diagram)
        limits, tests = diagram.limits, range(len(diagram.questions.nodes))
        required, allowed = np.isin(tests, limits.required), ~np.isin(tests, limits.excluded)
        stop_at = None if limits.has_budget else (1.0,) * len(labels)
        self.objective = Objective(costs, required, allowed, math.inf, stop_at, within=limits.within)
        self._nodes = NodeTable.of(diagram)

    @cached_property
    def _walker(self) -> "Walker":
        from unswayed.policies.walking import Walker  # which takes Numba, as nothing else in a protocol does

        return Walker(self._diagram.stages, self._diagram.questions, self.problem, self._diagram.limits.has_budget)

    def orders(self, steps: Steps, available: np.ndarray) -> np.ndarray:
        orders = self._walker.orders(steps, available) if self._diagram.stages else super().orders(steps, available)
        if self._diagram.reads_bundles:
            orders |= self.objective.costs.bought_with(steps.test) & available & (steps.test != STOP)[:, None]
        return orders

    def moves(self, cases: Cases, available: np.ndarray, reported: bool) -> Steps:
        if self._diagram.stages and self._diagram.total is None and self._diagram.nodes == (HAND_OVER,):
            return self._walker.steps(cases, available)
        steps = self._by_nodes(cases, available)
        if self._diagram.stages and (rows := np.flatnonzero((steps.outcome == UNDECIDED) & (steps.test == STOP))).size:
            steps.put(rows, self._walker.steps(cases[rows], available[rows]))
            rows = rows[(steps.outcome[rows] == UNDECIDED) & (steps.test[rows] == STOP)]
            rows = rows[~self._diagram.is_foreign(cases[rows])]
            steps.outcome[rows] = self.problem.decide(cases[rows])
        return steps

    def _by_nodes(self, cases: Cases, available: np.ndarray) -> Steps:
        diagram, steps = self._diagram, Steps.impossible(len(cases), len(self.problem.outcomes))
        (node, is_read), is_foreign = self._descended(cases, available), diagram.is_foreign(cases)
        is_answered = np.isfinite(cases) & ~(skipped := self.problem.skipped(cases))
        is_unread = ~(np.isnan(cases) | skipped | is_read)
        is_judged = (self._nodes.outcomes[node] != UNDECIDED) & (self._nodes.sdps[node] != 1)  # on its path's results
        if diagram.total is None:
            steps.test[:] = np.where(is_foreign, STOP, self._nodes.tests[node])
            self._stop(steps, ~(is_foreign | is_judged & is_unread.any(axis=1)), node)
            return steps
        points, forces = self.problem.points_and_forces(cases)
        (least, most, guess, _), (lowest, highest) = diagram.total.blanks, diagram.usual_ends
        is_scored = (cases == BLANK) & ~skipped & counts_blank(diagram)
        own = np.where(is_scored, guess, points)
        above, below = (np.where(is_answered | is_scored, gap.clip(0), 0.0) for gap in (own - lowest, highest - own))
        is_guess = is_judged & (
            ((is_unread & (above > 0)).any(axis=1) & (self._nodes.outcomes[node] < len(diagram.total.cutoffs)))
            | ((is_unread & (below > 0)).any(axis=1) & (self._nodes.outcomes[node] > 0))
        )
        is_astray = (diagram.is_unlisted(cases) & is_read).any(axis=1)  # It has followed the nearest choice.
        if diagram.common_ladder is not None:
            node[is_guess | is_astray], is_guess = diagram.common_ladder, np.zeros(len(cases), bool)
        is_guess |= is_astray & (self._nodes.outcomes[node] != UNDECIDED)
        steps.test[:] = self._nodes.tests[node]
        if (rows := np.flatnonzero(self._ladders.numbers[node] >= 0)).size:
            is_blank = ~(is_answered | skipped)[rows]
            lows, highs = (points[rows] + np.where(is_blank, ends, 0.0) for ends in (least, most))
            climbed = self._climbed(node[rows], available[rows], (lows, -below[rows]), (highs, above[rows]))
            node[rows], steps.test[rows], is_guess[rows] = climbed
        is_guess = (is_guess | (forces != UNFORCED).any(axis=1)) & ~is_foreign
        self._stop(steps, ~(is_guess | is_foreign), node)
        steps.outcome[is_guess], steps.test[is_guess | is_foreign] = self.problem.decide(cases[is_guess]), STOP
        steps.sdp[rows] = steps.sdp[rows].clip(0, ALMOST_CERTAIN)  # A ladder takes a blank to hold a usual result.
        return steps

    def worth(self, gains: np.ndarray, cases: Cases) -> np.ndarray:
        """The gains alone, since a page holds no prices."""
        return gains

    def _stop(self, steps: Steps, rows: np.ndarray, node: np.ndarray) -> None:
        """Give the `rows` what their nodes say, and leave the others undecided."""
        steps.outcome[:], steps.reached[:] = (
            np.where(rows, self._nodes.outcomes[node], UNDECIDED),
            rows & self._nodes.reached[node],
        )
        steps.sdp[rows] = self._nodes.sdps[node[rows], None]
        steps.guarantee[:] = np.where(steps.sdp[:, 0] == 1, EXACT, SAMPLED)

    def _descended(self, cases: Cases, available: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The node at which each case waits or leaves the questions, and the tests that its way there has read."""
        node, rows = np.full(len(cases), len(self._nodes.tests) - 1), np.arange(len(cases))
        is_read = np.zeros(cases.shape, bool)
        while (rows := rows[self._nodes.tests[node[rows]] != STOP]).size:
            rows = rows[~available[rows, self._nodes.tests[node[rows]]]]
            at, tests = node[rows], self._nodes.tests[node[rows]]
            values, is_read[rows, tests] = cases[rows, tests, None], True
            then = self._nodes.then[at, (self._nodes.cuts[at] <= values).sum(axis=1)]
            node[rows] = np.where(np.isfinite(values[:, 0]), then, self._nodes.blanks[at])
        return node, is_read

    def _climbed(
        self, node: np.ndarray, available: np.ndarray, *sides: tuple[np.ndarray, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The node where each case on a ladder ends, its next test, and whether it came to the end without a stop.

        A case stops at the first rung where one band holds both its lowest and its highest total. For each of these
        two `sides`, a test counts one amount up to its own rung and from there on another. Before its rung, a result
        that is already known counts for all that it could speak against a stop; from its rung on, a blank does.
        """
        assert self._diagram.total is not None
        ladders, rows = self._ladders.numbers[node], np.arange(len(node))
        order, length = self._ladders.order[ladders], self._ladders.length[ladders]
        is_waiting = np.take_along_axis(available, order, 1) | (np.arange(order.shape[1]) >= length[:, None])
        climbed = np.logical_and.accumulate(~is_waiting, axis=1).sum(axis=1)
        rungs, totals = max(int(climbed.max()), 1), []
        for own, early in ((np.take_along_axis(part, order, 1) for part in side) for side in sides):
            later = np.pad(early[:, :0:-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))
            totals.append((self._diagram.total.start + own[:, :rungs].cumsum(axis=1) + later[:, :rungs])[..., None])
        low, high, stops = np.moveaxis(self._ladders.bands[ladders, :rungs], -1, 0)
        fits = (low <= totals[0]) & ((totals[1] < high) | (high == np.inf))
        fits = (fits & (np.arange(rungs) < climbed[:, None])[..., None]).reshape(len(node), -1)
        has_stopped, is_over = fits.any(axis=1), climbed == length
        node = np.where(has_stopped, stops.reshape(len(node), -1)[rows, fits.argmax(axis=1)], node).astype(np.intp)
        tests = np.where(has_stopped | is_over, STOP, order[rows, np.minimum(climbed, length - 1)])
        return node, tests, is_over & ~has_stopped


class FollowerWithRule(Policy):
    """Takes cases through a diagram, and leaves those that it hands over to the rule of a `problem`.

    So it does with a case that the stages leave unsettled, for which the diagram's sum has only a rough guess, and
    with any that has had every test: a sum that was read off a classifier may differ from it where no probe fell.
    """

    def __init__(self, follower: Policy, problem: Decider, has_stages: bool) -> None:
        self._has_stages = has_stages
        self._follower, self.problem, self.objective, self.batch = follower, problem, follower.objective, follower.batch

    def orders(self, steps: Steps, available: np.ndarray) -> np.ndarray:
        return self._follower.orders(steps, available)

    def moves(self, cases: Cases, available: np.ndarray, reported: bool) -> Steps:
        steps = self._follower.steps(cases[:, self.columns], ~available)
        settle(steps, self.problem, cases, np.flatnonzero(~np.isnan(cases[:, self.columns]).any(axis=1)))
        is_guess = np.isnan(steps.sdp[:, 0]) & self._has_stages
        if (is_handed_over := ((steps.outcome == UNDECIDED) | is_guess) & (steps.test == STOP)).any():
            steps.outcome[is_handed_over] = self.problem.decide(cases[is_handed_over])
        return steps
