"""`Policy`, and what holds for every one. The page's script, exports/pages/templates/follow.js, does the same."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import final

import numpy as np

from unswayed.core.costs import per_price
from unswayed.core.decider import EXACT, IMPOSSIBLE, STOP, UNDECIDED, UNSCORED, Decider, Steps
from unswayed.core.estimates import TIE
from unswayed.core.gates import behind, gates_first
from unswayed.core.objective import Objective
from unswayed.core.outputs import marks, without
from unswayed.core.schema import Cases


class Policy(ABC):
    """Says which tests a case has next, and when it has had enough.

    A kind of policy gives its own `moves`. Callers get them through `steps` alone, which holds them to these points:

    - If a case's results settle the rule's decision, that is its decision, whether they were asked for or not.
    - A required test comes first. A test with a forcing answer is asked before any stop, and while it has no answer,
      no outcome is settled that such an answer would overturn.
    - With a goal for its total, a case goes on until that is close enough, though its decision may be settled.
    - A gate is asked before the tests that it may skip, and a skipped test never is.
    - A case that is not settled goes on to all tests. Only a budget, or a test that cannot be had, ends one in a
      likeliest outcome, which has not `reached` the goal.

    A subclass sets `problem`, `objective` and `batch`, the number of cases for one call between looks at the clock.
    """

    problem: Decider
    objective: Objective
    batch: int

    @cached_property
    def columns(self) -> np.ndarray:
        """The places of the features in a case."""
        return np.array(self.problem.features, np.intp)

    @abstractmethod
    def moves(self, cases: Cases, available: np.ndarray, reported: bool) -> Steps:
        """Each case's outcome so far, and its next test or STOP, as the policy itself would have them.

        The test is one that is `available` and within the budget. An SDP of 1 is taken on trust, and the outcome
        IMPOSSIBLE ends a case. Unless `reported`, only a case that stops needs its SDP.
        """

    def description(self) -> str:
        """What it is, in a sentence."""
        return f"A policy over {len(self.columns)} tests."

    def orders(self, steps: Steps, available: np.ndarray) -> np.ndarray:
        """A mask of all that each case orders at once, with its next test. By default that goes alone."""
        return np.arange(available.shape[1]) == steps.test[:, None]

    def worth(self, gains: np.ndarray, cases: Cases) -> np.ndarray:
        """What each test is worth, if it tells so much of a total: by default, that for its price."""
        return per_price(gains, self.objective.costs.prices(~np.isnan(cases[:, self.columns])))

    def available(self, cases: Cases, closed: np.ndarray | None) -> np.ndarray:
        """A mask of the tests that each case can be given now. One that waits for its gate is not among them."""
        available = self._unseen(cases) & self.objective.allowed & (True if closed is None else ~closed)
        return available & ~behind(self.problem.gates, available) if self.problem.gates else available

    def _unseen(self, cases: Cases) -> np.ndarray:
        """A mask of the tests that each case has not had, and that no gate skips."""
        unseen = np.isnan(cases[:, self.columns])
        return unseen & ~self.problem.skipped(cases) if self.problem.gates else unseen

    @final
    def steps(self, cases: Cases, closed: np.ndarray | None = None, *, reported: bool = True) -> Steps:
        """Where each case stands. `closed` marks its unavailable tests. Unless `reported`, only a stop has its SDP."""
        values, objective = cases[:, self.columns], self.objective
        unseen = self._unseen(cases)
        available = unseen & objective.allowed & (True if closed is None else ~closed)
        steps = self.moves(cases, available, reported)
        is_possible = steps.outcome != IMPOSSIBLE
        available &= is_possible[:, None]
        settle(steps, self.problem, cases, np.flatnonzero(is_possible & ~(steps.sdp[:, 1] >= 1)))
        if self.problem.forcing:
            forces = self.problem.forces
            lacking = ~np.isfinite(values) & ~self.problem.skipped(cases)
            overturned = (lacking @ forces) & ~marks(steps.outcome, forces.shape[1])
            steps.reached[overturned.any(axis=1) & ~(steps.sdp[:, 1] >= 1)] = False
            _ask(steps, steps.test == STOP, available & forces.any(axis=1))
        if objective.stop_at is not None and (is_short := (steps.test == STOP) & ~steps.reached).any():
            is_short &= steps.outcome != UNSCORED
            _ask(steps, is_short & ((steps.outcome == UNDECIDED) | (available == unseen).all(axis=1)), available)
        if objective.within is not None:
            self._narrow(steps, cases, available)
        if objective.required.any():  # They are paid for in any event, so running them first loses nothing.
            _ask(steps, is_possible, available & objective.required & objective.affordable(~np.isnan(values)))
        steps.test[:] = gates_first(self.problem.gates, steps.test, available)
        return steps

    @final
    def without_guesses(self, steps: Steps, cases: Cases, among: np.ndarray | bool = True) -> Steps:
        """The steps as a user gets them, changed in place for the cases that the mask `among` marks.

        Of several outputs, one has an outcome only if it is settled, or else is sure enough and lacks no answer that
        could force another. Under a budget, which sets no level, the last is enough.
        """
        if self.problem.outputs and (rows := np.flatnonzero(among & ~steps.reached & (steps.outcome >= 0))).size:
            is_guess = self._guesses(steps.take(rows), cases[rows])
            steps.outcome[rows] = without(steps.outcome[rows], is_guess, self.problem.outputs)
            steps.chances[rows] *= ~is_guess.repeat(np.diff(self.problem.starts), axis=1)
        return steps

    def _guesses(self, steps: Steps, cases: Cases) -> np.ndarray:
        """``[case, output]``: whether that output is open, and falls short of the goal by itself."""
        problem, objective, count = self.problem, self.objective, len(self.problem.outcomes)
        is_own = marks(steps.outcome, count)
        is_short = ((~np.isfinite(cases[:, self.columns]) & ~problem.skipped(cases)) @ problem.forces) & ~is_own
        if objective.stop_at is not None:  # A protocol has no chances, and leaves out its own guesses.
            is_short |= np.where(
                is_own,
                steps.chances < objective.goal_for(np.arange(count)),
                steps.chances > objective.ceilings_for(count),
            )
        return np.logical_or.reduceat(is_short, problem.starts[:-1], axis=1) & problem.open_outputs(cases)

    def _narrow(self, steps: Steps, cases: Cases, available: np.ndarray) -> None:
        """Give each case that would stop with a total in doubt the test that is worth most for that."""
        if not (rows := np.flatnonzero((steps.test == STOP) & (steps.outcome >= 0) & available.any(axis=1))).size:
            return
        cases, gains = cases[rows], np.zeros((len(rows), cases.shape[1]))
        for estimator in self.problem.estimators.values():
            found = estimator.of(cases, self.objective.within)
            is_far = ~found.is_close & ~np.isnan(found.total)  # With too few answers there will be no total.
            gains[is_far] += estimator.gains(cases[is_far])
        is_useful = available[rows] & (gains[:, self.columns] > 0)
        worth = np.where(is_useful, self.worth(gains[:, self.columns], cases), -np.inf)
        steps.test[rows] = np.where(
            is_useful.any(axis=1), (worth >= worth.max(axis=1, keepdims=True) * (1 - TIE)).argmax(axis=1), STOP
        )


def settle(steps: Steps, problem: Decider, cases: Cases, rows: np.ndarray) -> None:
    """Stop those of the `rows` whose decision no further result can change."""
    if rows.size and (is_settled := (outcomes := problem.settled(cases[rows])) != UNDECIDED).any():
        rows, outcomes = rows[is_settled], outcomes[is_settled]
        steps.outcome[rows], steps.test[rows], steps.reached[rows] = outcomes, STOP, outcomes >= 0
        steps.sdp[rows], steps.guarantee[rows] = 1.0, EXACT
        steps.chances[rows] = marks(outcomes, steps.chances.shape[1])


def _ask(steps: Steps, rows: np.ndarray, tests: np.ndarray) -> None:
    """Give each case that the mask `rows` marks the first of its `tests`, if it has any."""
    if (rows := rows & tests.any(axis=1)).any():
        steps.test[rows] = tests[rows].argmax(axis=1)
