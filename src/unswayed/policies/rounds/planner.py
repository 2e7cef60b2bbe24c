"""A plan in rounds as a policy."""

from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np

from unswayed.core.batches import MOST_AT_ONCE
from unswayed.core.decider import EXACT, IMPOSSIBLE, NO_STAGE, STOP, UNDECIDED, Sampling, Steps
from unswayed.core.diagrams import ALMOST_CERTAIN
from unswayed.core.objective import Objective
from unswayed.core.outputs import marks
from unswayed.core.schema import Cases
from unswayed.core.stages import Stage
from unswayed.engines.calibration import Calibration
from unswayed.engines.problem import QUICK_CELLS, Problem
from unswayed.policies.freezing.pool import questions_of
from unswayed.policies.planner import Planner
from unswayed.policies.walking import Walker


class RoundPlanner(Planner):
    """Takes cases through `stages`, and leaves those that have had every test to the rule.

    It draws nothing, except for the SDP of a case that lacks a test which cannot be had, or whose results are not
    those of a stage. That comes from an ordinary plan, under its `calibration`, and is only reported.
    """

    is_optimal, batch = False, MOST_AT_ONCE

    def __init__(
        self,
        problem: Problem,
        objective: Objective,
        sampling: Sampling,
        stages: tuple[Stage, ...],
        calibration: Callable[[], Calibration | None],
    ) -> None:
        self.problem, self.objective, self.sampling = problem, objective, sampling
        self.goal, self.stages, self.calibration = objective, stages, calibration
        self._walker = Walker(stages, questions_of(problem, sampling.seed), problem, objective.stop_at is None)
        self._others = np.delete(np.arange(len(problem.schema.nodes)), [*self.columns, *problem.evidence])

    @cached_property
    def _ordinary(self) -> Planner:
        return Planner(self.problem, self.objective, self.sampling, QUICK_CELLS, self.calibration)

    def widened(self, problem: Problem) -> Planner:
        further, planner = np.arange(len(self.problem.schema.nodes), len(problem.schema.nodes)), copy(self)
        vars(planner).update(problem=problem, _others=np.append(self._others, further))
        vars(planner).update(_ordinary=self._ordinary.widened(problem))
        return planner

    def orders(self, steps: Steps, available: np.ndarray) -> np.ndarray:
        return self._walker.orders(steps, available)

    def moves(self, cases: Cases, available: np.ndarray, reported: bool) -> Steps:
        values, objective = cases[:, self.columns], self.objective
        if len(cases) and not np.isnan(values).any():  # as at the last step of one case, which no stage can stop
            return self._decided(cases, Steps.impossible(len(cases), len(self.problem.outcomes)))
        has_others = ~np.isnan(cases[:, self._others]).all(axis=1) if self._others.size else False
        steps = self._walker.steps(values, available, has_others)
        if objective.stop_at is None:  # Results that were not asked for may have used up the budget.
            is_over = objective.costs.spent(~np.isnan(values) | self.orders(steps, available)) > objective.budget
            steps.test[is_over], steps.stage[is_over] = STOP, NO_STAGE
        if (rows := np.flatnonzero((steps.outcome == UNDECIDED) & (reported or steps.test == STOP))).size:
            is_complete = ~np.isnan(values[rows]).any(axis=1)
            for some, assessed in ((rows[is_complete], self._decided), (rows[~is_complete], self._assessed)):
                if some.size:
                    steps.put(some, assessed(cases[some], steps.take(some)))
        return steps

    def _decided(self, cases: Cases, steps: Steps) -> Steps:
        """The steps of complete cases, with the rule's decisions."""
        steps.outcome[:], steps.probability[:] = self.problem.decide_with_probability(cases)
        steps.chances[:], steps.guarantee[:] = marks(steps.outcome, steps.chances.shape[1]), EXACT
        steps.sdp[steps.outcome != IMPOSSIBLE], steps.reached[:] = 1.0, steps.outcome >= 0
        return steps

    def _assessed(self, cases: Cases, steps: Steps) -> Steps:
        """The steps with the likeliest outcomes and their SDPs, which end no case and reach no goal.

        So a case that stops here gets just what a protocol with the rule gives it, but for the SDP.
        """
        found = self._ordinary.moves(cases, np.zeros((len(cases), len(self.columns)), bool), True)
        is_possible = found.outcome != IMPOSSIBLE
        if (rows := np.flatnonzero(is_possible & (steps.test == STOP))).size:
            outcomes = self.problem.decide(cases[rows])
            is_turned = outcomes != found.outcome[rows]  # a near tie, which other draws have broken the other way
            found.outcome[rows], rows = outcomes, rows[is_turned]
            has = marks(found.outcome[rows], found.chances.shape[1])
            chances = np.where(has, found.chances[rows], 1.0).prod(axis=1, keepdims=True)
            found.sdp[rows] = (found.sdp[rows] - found.sdp[rows, :1] + chances).clip(0, 1)
        found.sdp[:, 1], found.reached[:] = found.sdp[:, 1].clip(max=ALMOST_CERTAIN), False
        return found._replace(test=np.where(is_possible, steps.test, STOP), stage=steps.stage)
