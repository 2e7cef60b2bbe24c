"""The same decision at thresholds that find more of the positive cases, for a floor on the sensitivity."""

from collections.abc import Iterator
from dataclasses import replace

from unswayed.core.errors import InputError, listed
from unswayed.core.protocols import NEGATIVE, POSITIVE
from unswayed.engines.setting import Setting
from unswayed.evaluation.floors import outcome_shares, typical_cases

_LEAST_CLEARED = 0.05  # of the model's cases; a rule that clears fewer is not worth testing for


def moved_settings(setting: Setting, positive: int) -> Iterator[Setting]:
    """The settings that decide for the outcome `positive` more readily than `setting` does, the readiest first."""
    if len(setting.outcomes) != 2:
        raise InputError(
            f"A sensitivity moves one threshold, so it needs two outcomes, not {listed(setting.outcomes)}. Say which "
            "are positive when you make the decision."
        )
    problem, sign = setting.problem, -1 if positive == POSITIVE else 1
    cases = typical_cases(problem, setting.sampling.seed)
    for level in dict.fromkeys(problem.other_thresholds(cases, sign)):
        if sign * (level - problem.cut_off) > 0:
            moved = problem.at_threshold(level)
            if outcome_shares(moved, cases)[NEGATIVE + POSITIVE - positive] >= _LEAST_CLEARED:
                yield replace(setting, problem=moved)
