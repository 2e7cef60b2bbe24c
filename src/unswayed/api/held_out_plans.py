"""`Decision.plan` with held-out rows: ever looser plans are tried on them, for as long as they pass."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, make_plan, planner_of, stop_levels
from unswayed.core.errors import InputError
from unswayed.engines.setting import Setting
from unswayed.evaluation.checked_plans import STOPS, Levels, ladder
from unswayed.evaluation.floors import USUAL_LEVEL, checked_floors
from unswayed.evaluation.held_out import HeldOut, HeldOutArguments
from unswayed.evaluation.metrics import Trial
from unswayed.evaluation.past_cases import PastCases


def plan_on_rows(setting: Setting, goal: dict[str, Any], asked: HeldOutArguments) -> Plan:
    """The loosest plan that held-out rows bear out. `goal` has the arguments of `make_plan`."""
    budget, stop_at, agreement = goal["budget"], goal["stop_at"], asked.agreement

    def make(setting: Setting, budget: Any, stop_at: Any) -> Plan:
        return make_plan(setting, **goal | {"budget": budget, "stop_at": stop_at})

    if asked.held_out is None and agreement is not None:
        raise InputError("A plan takes an agreement only with held-out rows to show it on. Without them, give stop_at.")
    if budget is not None and agreement is not None:
        raise InputError("Give a budget or an agreement to plan by, not both.")
    usual = STOPS[-1] if agreement is not None else USUAL_LEVEL if asked.sensitivity is not None else None
    loosest = make(setting, budget, usual if stop_at is None and budget is None else stop_at)
    if agreement is None and asked.sensitivity is None and isinstance(loosest.stop_at, float):
        agreement = stop_at
    floors = checked_floors(agreement, asked.sensitivity, setting.outcomes)
    held_out = HeldOut(setting, asked, floors)

    def plan_at(setting: Setting, levels: Levels | None) -> Plan:
        if levels is None:
            return make(setting, budget, None)
        is_one = len({*levels}) == 1 and not floors.by_outcome and not isinstance(loosest.stop_at, dict)
        return make(setting, None, levels[0] if is_one else setting.by_outcome(levels))

    def trial_of(plan: Plan, rows: PastCases) -> Trial:
        """The plan's trial. Under a kept rule, one that stops only when certain decides as all tests do."""
        is_certain = setting.problem.tags.is_learned and {*stop_levels(plan)} == {1} and not plan.exclude
        if is_certain and rows.has_usual_blanks:  # Otherwise only a replay tells which rows are unchecked.
            return Trial.of_decisions(rows.rows, rows.reference, rows.reference, ~np.isnan(rows.values))
        return rows.trial(planner_of(plan))

    def is_promised(plan: Plan) -> bool:
        """Whether the plan's own stops keep the agreement's floor under each outcome. A looser level's do not."""
        return min(stop_levels(plan), default=1) >= (floors.overall or 0 if isinstance(plan.stop_at, float) else 1)

    def rungs(setting: Setting) -> list[Levels] | list[None]:
        if budget is not None:
            return [None]
        if agreement is None:
            return [stop_levels(loosest)]
        from_margin, count = floors.sensitivity is not None, len(held_out.rows.rows)
        levels = ladder(setting, floors, stop_levels(loosest), stop_at is None, from_margin, count)
        return list(dict.fromkeys(levels))

    plans = chain(  # made one by one, since a plan can be large
        (plan_at(moved, rungs(moved)[0]) for moved in held_out.moved_settings()),
        (plan_at(setting, levels) for levels in rungs(setting)),
    )
    plan, check = held_out.last_passing(((setting_of(plan), plan) for plan in plans), trial_of, is_promised)
    return replace(plan, held_out=check)
