"""Plans for tests that are independent given the class, past the reach of dynamic programming."""

from typing import Protocol

import numpy as np

from unswayed.core.decider import Steps
from unswayed.core.objective import Objective
from unswayed.networks.agreement.atoms import AtomLists
from unswayed.networks.plans.rollout import next_tests


class Weights(Protocol):
    """The tests' weights of evidence. `factors` has one for each feature, and `bears` marks those that are not 0."""

    factors: AtomLists
    bears: np.ndarray
    ranges: np.ndarray  # the least weight of each feature, and the greatest
    cut: float

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        """Each case's log-odds; NaN where it is impossible."""

    def sdp(self, log_odds: np.ndarray, unseen: np.ndarray, goals: np.ndarray | None, reported: bool) -> Steps:
        """Each case's SDP, within bounds that lie on one side of its goal where that can be had.

        `goals` has one for each outcome. The bounds are narrow if `reported`, and where they meet the goal.
        """


class Naive:
    """The engine for independent tests. It stops on each case's own SDP, and otherwise looks ahead."""

    is_optimal, batch = False, 2048

    def __init__(self, weights: Weights, objective: Objective) -> None:
        self._weights, self._objective = weights, objective
        self._goals = None if objective.stop_at is None else objective.goal_for(np.arange(2))

    def covers(self, values: np.ndarray, available: np.ndarray) -> np.ndarray:
        return np.ones(len(values), bool)

    def steps(self, values: np.ndarray, available: np.ndarray, reported: bool) -> Steps:
        weights, objective, unseen = self._weights, self._objective, np.isnan(values)
        log_odds = weights.log_odds(values)
        steps = weights.sdp(log_odds, unseen & weights.bears, self._goals, reported)
        usable = available & weights.bears & objective.affordable(~unseen)
        going = ~objective.is_met(steps) & ~np.isnan(log_odds) & usable.any(axis=1)
        going[going] = self._has_prospects(log_odds[going], (unseen & weights.bears)[going], usable[going])
        if going.any():
            steps.test[going] = next_tests(
                weights.factors, objective, weights.cut, log_odds[going], unseen[going], usable[going]
            )
        return steps

    def _has_prospects(self, log_odds: np.ndarray, unseen: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Whether the usable tests could turn the decision, or else reach `stop_at` if all of them bore it out."""
        weights, objective = self._weights, self._objective
        least, most = (log_odds + np.where(usable, ends, 0.0).sum(axis=1) for ends in weights.ranges)
        prospects = (least < weights.cut) & (most >= weights.cut)
        if objective.stop_at is not None and (rows := np.flatnonzero(~prospects)).size:
            best = np.where(log_odds >= weights.cut, most, least)[rows]
            prospects[rows] = objective.is_met(weights.sdp(best, (unseen & ~usable)[rows], self._goals, False))
        return prospects
