"""The goal of `within`, made as strict as it must be for real rows to bear it out.

Few rows make a population too sure of a total. So the doubt that a stop may have starts lower the fewer they are, and
is lowered further until the folds of the past rows show the share that was asked for, with a standard error to spare.
"""

import math
from functools import partial

import numpy as np

from unswayed.core.decider import STOP, Steps
from unswayed.core.estimates import Within
from unswayed.core.objective import Objective
from unswayed.core.schema import Cases
from unswayed.engines.setting import Setting
from unswayed.evaluation.observing import tried
from unswayed.policies.policy import Policy

_HALVING_ROWS = 100  # with so many rows, a stop may have half the doubt that was allowed
_STEP, _MOST_STEPS = 0.7, 8  # by which the doubt is lowered; after the last, a total must be certain to be close


class _ByTotalAlone(Policy):
    """Stops as soon as the total is close, whatever the decision. A plan asks no less."""

    batch = 1024

    def __init__(self, setting: Setting, within: Within) -> None:
        self.problem, none = setting.problem, np.zeros(len(setting.features), bool)
        self.objective = Objective(setting.costs, none, ~none, math.inf, None, within=within)

    def moves(self, cases: Cases, available: np.ndarray, reported: bool) -> Steps:
        steps = Steps.impossible(len(cases), len(self.problem.outcomes))
        steps.outcome[:], steps.test[:], steps.sdp[:] = 0, STOP, 1.0
        return steps


def calibrated_within(setting: Setting, distance: float, share: float) -> Within:
    """The goal under which this `share` of cases have their total, or those of all their scales, so close."""
    if setting.total_doubt is not None:
        return Within(distance, round(1 - (1 - share) * setting.total_doubt, 9))
    memo = {} if setting.past is None else (setting.past.origin or setting.past).memo
    if (key := (Within, distance, share)) not in memo:
        memo[key] = _searched(setting, distance, share)
    return memo[key]


def _searched(setting: Setting, distance: float, share: float) -> Within:
    rows = setting.problem.training_rows or 1
    doubt = (1 - share) * rows / (rows + _HALVING_ROWS) / len(setting.problem.estimators)
    for step in range(_MOST_STEPS if share < 1 else 0):
        within = Within(distance, round(1 - doubt * _STEP**step, 9))
        metrics = tried(setting, partial(_ByTotalAlone, within=within), is_calibrated=False)
        if metrics is None:
            return within
        far = metrics.mean(metrics.trial.is_far)
        if far + math.sqrt(far * (1 - far) / len(metrics.trial.rows)) <= 1 - share:
            return within
    return Within(distance, 1.0)
