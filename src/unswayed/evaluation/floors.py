"""What a user asks to hold, checked and numbered by outcome: `stop_at`, `agreement` and `sensitivity`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unswayed.core.decider import NEGATIVE, POSITIVE
from unswayed.core.errors import InputError, checked_number, listed
from unswayed.core.schema import Cases
from unswayed.core.values import outcome_code, state_key
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting
from unswayed.evaluation.checking import Floors

USUAL_LEVEL = 0.99  # the stop_at or the promised agreement, where only a sensitivity is asked for
MARGIN = 0.5  # of the loss that a floor allows, the part that the model may spend while the threshold is being moved
_SIDES = {"negative": NEGATIVE, "positive": POSITIVE}
_DRAWS = 4096
_LEAST_SHARE = 1e-4


def _by_code(name: str, shares: Mapping[Any, Any], labels: Sequence[Any], ends: str) -> dict[int, float]:
    found: dict[int, float] = {}
    for key, share in shares.items():
        is_side = len(labels) == 2 and state_key(key) in _SIDES.keys() - {*map(state_key, labels)}
        if (code := _SIDES[state_key(key)] if is_side else outcome_code(key, labels)) in found:
            raise InputError(f"{name} names the outcome {str(labels[code])!r} twice, the second time as {str(key)!r}.")
        found[code] = checked_number(f"{name} for {str(key)!r}", share, 0, 1, ends=ends)
    if not found:
        raise InputError(f"{name} names no outcome. The outcomes are {listed(labels)}.")
    return found


def checked_stop_at(stop_at: Any, labels: Sequence[Any]) -> float | dict[Any, float]:
    """A user's `stop_at` as one level, or as one for each outcome in their order."""
    if not isinstance(stop_at, Mapping):
        return checked_number("stop_at", stop_at, 0, 1)
    levels = _by_code("stop_at", stop_at, labels, "[]")
    if lacking := [label for code, label in enumerate(labels) if code not in levels]:
        raise InputError(f"stop_at needs a level for every outcome, but has none for {listed(lacking)}.")
    return {label: levels[code] for code, label in enumerate(labels)}


def checked_floors(agreement: Any, sensitivity: Any, labels: Sequence[Any], *, on_rows: bool = True) -> Floors:
    """A user's `agreement` and `sensitivity` as floors. One that is to be shown `on_rows` must be below 1."""
    ends, ending = ("[)", " that held-out rows are to show") if on_rows else ("[]", "")
    if sensitivity is not None:
        sensitivity = checked_number(f"The sensitivity{ending}", sensitivity, 0, 1, ends=ends)
    if isinstance(agreement, Mapping):
        among = _by_code("The agreement", agreement, labels, ends)
        return Floors(None, tuple(map(among.get, range(len(labels)))), sensitivity)
    overall = None if agreement is None else checked_number(f"The agreement{ending}", agreement, 0, 1, ends=ends)
    return Floors(overall, (None,) * len(labels), sensitivity)


def typical_cases(problem: Problem, seed: int) -> Cases:
    """Cases drawn from the model, so that what is read from them owes nothing to held-out rows."""
    return problem.draw(_DRAWS, np.random.default_rng([seed, 7]))


def estimated_shares(setting: Setting) -> np.ndarray:
    """The problem's own share of each full decision, kept off 0 and 1 so that it can be divided by."""
    return setting.problem.outcome_shares(setting.sampling.seed).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
