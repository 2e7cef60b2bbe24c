"""The same decision at thresholds that find more of the positive cases, for a floor on the sensitivity."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unswayed.evaluation.floors import outcome_shares, typical_cases
from unswayed.engines.setting import Setting
from unswayed.core.errors import InputError, listed
from unswayed.core.odds import logistic
from unswayed.core.protocols import NEGATIVE, POSITIVE
from unswayed.core.schema import Cases
from unswayed.networks.learning.bins import bin_names
from unswayed.kept.rules.points import PointsRule

_SHIFTS = (12, 9, 7, 6, 5, 4.5, 4, 3.5, 3, 2.5, 2, 1.5, 1, 0.5)  # in log-odds
_SHARES_TURNED = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.33, 0.26, 0.2, 0.15, 0.1, 0.06, 0.03, 0.01)  # by a score's cut-off
_LEAST_CLEARED = 0.05  # of the model's cases; a rule that clears fewer is not worth testing for


def threshold_in(setting: Setting) -> float:
    """The threshold on the second outcome's probability, or a score's cut-off."""
    rule = getattr(setting.problem, "rule", None)
    return rule.cutoffs[0] if isinstance(rule, PointsRule) else setting.threshold or 0.5


def moved_settings(setting: Setting, positive: int) -> Iterator[Setting]:
    """Those that decide for the outcome `positive` more readily than `setting` does, the readiest first."""
    if len(setting.outcomes) != 2:
        raise InputError(
            f"A sensitivity moves one threshold, so it needs two outcomes, not {listed(setting.outcomes)}. Say which "
            "are positive when you make the decision."
        )
    rule = getattr(setting.problem, "rule", None)
    if getattr(rule, "order", ()) is None or not (rule or setting.is_threshold):
        why = "gives no probability and has no cut-off" if rule else "has none. Give it positive states"
        raise InputError(f"A sensitivity moves the threshold, but this decision {why}.")
    cases, own = typical_cases(setting.problem, setting.sampling.seed), threshold_in(setting)
    sign = -1 if positive == POSITIVE else 1
    levels = _cutoffs(rule, cases, sign) if isinstance(rule, PointsRule) else _thresholds(own, sign)
    for level in dict.fromkeys(level for level in levels if sign * (level - own) > 0):
        moved = at_threshold(setting, level)
        if outcome_shares(moved.problem, cases)[NEGATIVE + POSITIVE - positive] >= _LEAST_CLEARED:
            yield moved


def _thresholds(own: float, sign: int) -> Iterator[float]:
    """With two digits in the distance from 0 or 1."""
    for shift in _SHIFTS:
        log_odds = math.log(own / (1 - own)) + sign * shift
        distance = float(f"{logistic(-abs(log_odds)):.2g}")
        if 0 < (level := distance if log_odds < 0 else round(1 - distance, 15)) < 1:
            yield level


def _cutoffs(rule: PointsRule, cases: Cases, sign: int) -> list[float]:
    """Totals that do occur, at which ever fewer of the cases on the other side turn."""
    totals = rule.running(cases)[0]
    if not (others := totals[rule.band(totals) == (sign > 0)]).size:
        return []
    shares = np.array(_SHARES_TURNED)
    return [
        float(f"{total:.12g}") for total in np.quantile(others, shares if sign > 0 else 1 - shares, method="higher")
    ]


def at_threshold(setting: Setting, level: float) -> Setting:
    """Bands that are named for the cut-off are named anew."""
    problem = setting.problem
    if setting.is_threshold:
        return replace(setting, problem=replace(problem, threshold=level))
    if not isinstance(rule := problem.rule, PointsRule):
        return replace(setting, problem=replace(problem, rule=replace(rule, threshold=level)))
    labels = tuple(bin_names((level,))) if [*rule.labels] == [*bin_names(rule.cutoffs)] else rule.labels
    return replace(setting, problem=replace(problem, rule=replace(rule, cutoffs=(level,), labels=labels)))
