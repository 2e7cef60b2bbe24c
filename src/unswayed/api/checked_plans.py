"""`plan` when it is given held-out rows: the ladder of stopping levels to tighten along."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, planner_of
from unswayed.core.errors import InputError
from unswayed.engines.setting import Setting
from unswayed.evaluation.checking import Floors
from unswayed.evaluation.floors import MARGIN, USUAL_LEVEL, checked_floors, estimated_shares
from unswayed.evaluation.held_out import Asked, HeldOut
from unswayed.evaluation.metrics import Trial
from unswayed.evaluation.past_cases import PastCases

STOPS = (1.0, 0.9999, 0.999, 0.995, 0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5)
FREE_STOP = 0.9  # for an outcome whose stops can break no floor
_SPENDING = 2 ** (np.arange(-6, 15) / 2)  # multiples of the loss that a floor allows; most stops lose far less
_FINEST_SAMPLED = 0.999

Levels = tuple[float, ...]


def plan_on_rows(
    make: Callable[[Setting, Any, Any], Plan], setting: Setting, budget: Any, stop_at: Any, asked: Asked
) -> Plan:
    """The loosest plan that held-out rows bear out. `make` gives the plan for a budget or a stop_at."""
    agreement, labels = asked.agreement, setting.outcomes
    if asked.held_out is None and agreement is not None:
        raise InputError("A plan takes an agreement only with held-out rows to show it on. Without them, give stop_at.")
    if budget is not None and agreement is not None:
        raise InputError("Give a budget or an agreement to plan by, not both.")
    usual = STOPS[-1] if agreement is not None else USUAL_LEVEL if asked.sensitivity is not None else None
    loosest = make(setting, budget, usual if stop_at is None and budget is None else stop_at)
    if agreement is None and asked.sensitivity is None and isinstance(loosest.stop_at, float):
        agreement = stop_at
    floors = checked_floors(agreement, asked.sensitivity, labels)
    held_out = HeldOut(setting, asked, floors)

    def plan_at(setting: Setting, levels: Levels | None) -> Plan:
        if levels is None:
            return make(setting, budget, None)
        is_one = len({*levels}) == 1 and not floors.by_outcome and not isinstance(loosest.stop_at, dict)
        return make(setting, None, levels[0] if is_one else setting.by_outcome(levels))

    def trial_of(plan: Plan, rows: PastCases) -> Trial:
        """The plan's trial. Under a kept rule, one that stops only when certain decides as all tests do."""
        if setting.problem.tags.is_learned and {*_levels_of(plan)} == {1} and not plan.exclude:
            return Trial.of_decisions(rows.rows, rows.reference, rows.reference, ~np.isnan(rows.values))
        return rows.trial(planner_of(plan))

    def is_promised(plan: Plan) -> bool:
        """Whether the plan's own stops keep the agreement's floor under each outcome. A looser level's do not."""
        return min(_levels_of(plan), default=1) >= (floors.overall or 0 if isinstance(plan.stop_at, float) else 1)

    def rungs(setting: Setting) -> list[Levels] | list[None]:
        if budget is not None:
            return [None]
        if agreement is None:
            return [_levels_of(loosest)]
        levels = ladder(setting, floors, _levels_of(loosest), stop_at is None, floors.sensitivity is not None)
        return list(dict.fromkeys(levels))

    plans = chain(  # made one by one, since a plan can be large
        (plan_at(moved, rungs(moved)[0]) for moved in held_out.moved_settings()),
        (plan_at(setting, levels) for levels in rungs(setting)),
    )
    plan, check = held_out.last_passing(((setting_of(plan), plan) for plan in plans), trial_of, is_promised)
    return replace(plan, held_out=check)


def _levels_of(plan: Plan) -> Levels:
    """A plan's stopping level for each outcome, or none under a budget."""
    if isinstance(plan.stop_at, dict):
        return tuple(plan.stop_at.values())
    return () if plan.stop_at is None else (plan.stop_at,) * len(plan.outcomes)


def ladder(setting: Setting, floors: Floors, loosest: Levels, is_free: bool, from_margin: bool) -> Iterator[Levels]:
    """The stopping levels to try on held-out rows, strictest first.

    They go from certainty, or else `from_margin`, down to the `loosest`, which `is_free` if the user gave none.
    """
    if not from_margin:
        yield (1.0,) * len(loosest)
    if floors.overall is not None:
        stops = [stop for stop in STOPS[1:] if not setting.problem.tags.is_learned or stop <= _FINEST_SAMPLED]
        first = max(sum(1 - stop <= MARGIN * (1 - floors.overall) for stop in stops) - 1, 0) if from_margin else 0
        yield from (tuple(max(stop, level) for level in loosest) for stop in (*stops[first:], 0.0))
        return
    allowed = _allowed_doubts(setting, floors)
    least = np.where(np.isinf(allowed) & is_free, FREE_STOP, loosest)
    for spending in _SPENDING[MARGIN * from_margin <= _SPENDING]:
        levels = np.maximum([round(1 - float(f"{doubt:.2g}"), 12) for doubt in spending * allowed], least)
        is_too_fine = spending < MARGIN and (levels > np.maximum(least, _FINEST_SAMPLED)).any()
        if not (is_too_fine and setting.problem.tags.is_sampled):
            yield tuple(levels.tolist())


def _allowed_doubts(setting: Setting, floors: Floors) -> np.ndarray:
    """For each outcome, the 1 - SDP at which its stops would just keep the floors of the others, under the model.

    An outcome with the share p and the floor a may lose the mass p (1 - a). It loses cases only to stops with another
    outcome, and those hold about 1 - p of the mass. Where no floor bears on an outcome's stops, its doubt is infinite.
    """
    shares = estimated_shares(setting)
    doubts = {code: (1 - floor) * shares[code] / (1 - shares[code]) for code, floor in floors.by_outcome.items()}
    return np.array(
        [min((doubt for code, doubt in doubts.items() if code != own), default=np.inf) for own in range(len(shares))]
    )
