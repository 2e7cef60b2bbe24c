"""All that a report says. Its work is bounded by counts, so the same input gives the same study."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from unswayed.api.cross_validation import CrossValidation
from unswayed.api.decision import Decision
from unswayed.api.described import setting_of
from unswayed.api.plan import planner_of
from unswayed.api.selection import Selection
from unswayed.core.clock import Clock
from unswayed.core.costs import tidy
from unswayed.core.errors import InputError, TooLarge, checked_number, warn
from unswayed.core.floors import warn_of_outcomes_given_up
from unswayed.core.results import Bounded
from unswayed.evaluation.measures import Evaluation
from unswayed.exports.flowcharts import Box
from unswayed.policies.expectations import expectations
from unswayed.report import comparison
from unswayed.report.comparison import Comparison, Usage
from unswayed.report.flowchart import chart_of
from unswayed.report.observed import Observer
from unswayed.report.thresholds import ThresholdParts, threshold_parts
from unswayed.report.timetable import Searches, Timetable

_RECOMMENDATION, _A_FOLD = 0.5, 0.04  # shares of the report's work


class Planned(NamedTuple):
    """A plan's figures, as the model expects them."""

    stop_at: float
    expected_cost: Bounded
    expected_sdp: Bounded
    among_positives: Bounded | None
    among_negatives: Bounded | None
    among: dict[Any, Bounded | None]
    optimal: bool
    reached: bool


@dataclass(frozen=True)
class Study:
    """With neither a `budget` nor an `agreement`, the plan leads, and the `best` set has about its money.

    A part that is None or empty does not apply, or is named in `left_out`. A kept rule's plan takes long to simulate,
    so it has no expected figures where rows have been followed. The study `is_late` if the clock cut anything short.
    """

    decision: Decision
    budget: float | None
    agreement: float | None
    stop_at: float
    require: list[str]
    exclude: list[str]
    best: Selection
    plan: Planned | None
    plans: list[Planned]
    chart: Box | None
    usage: Usage | None
    observed: Comparison | None
    expected: Comparison | None
    parts: ThresholdParts
    left_out: list[str]
    is_late: bool

    @property
    def leading(self) -> Comparison | None:
        """What was observed, or else what the model expects."""
        return self.observed or self.expected

    @property
    def plan_leads(self) -> bool:
        return self.budget is None and self.agreement is None and self.leading is not None

    @property
    def curves(self) -> Comparison | None:
        """The comparison that has curves to draw."""
        if self.observed is not None and self.observed.plans:
            return self.observed
        return None if setting_of(self.decision).problem.tags.has_log_odds else self.expected


def study_of(
    decision: Decision,
    *,
    budget: float | None,
    agreement: float | None,
    stop_at: float,
    require: Iterable[Any] | None,
    exclude: Iterable[Any] | None,
    time_limit: float | None,
    check: Evaluation | CrossValidation | None = None,
    n_jobs: int | None = None,
) -> Study:
    """The arguments are those of `write_report`. The `check` on rows is done already, or is to be run on `n_jobs`."""
    if not isinstance(decision, Decision):
        raise InputError(f"A report is about a Decision, not a {type(decision).__name__}.")
    if budget is not None and agreement is not None:
        raise InputError("Give a budget or an agreement for the fixed set, not both.")
    agreement = None if agreement is None else checked_number("The agreement", agreement, 0, 1)
    stop_at, setting = checked_number("stop_at", stop_at, 0, 1), setting_of(decision)
    times = Timetable(math.inf if time_limit is None else checked_number("The time limit", time_limit))
    menu: dict[str, Any] = {"require": setting.spelled(require), "exclude": setting.spelled(exclude)}
    searches, goal = Searches(decision, **menu), (budget, agreement)

    @cache
    def observer() -> Observer | None:
        if not isinstance(check, CrossValidation) or times.is_interrupted:
            return None
        return checked(partial(Observer, check, n_jobs))

    @cache
    def planned(level: float) -> Planned | None:
        if setting.problem.tags.is_learned and observer() is not None:
            return None
        what = "the step-by-step plan" if level == stop_at else "stricter and looser plans"
        return times.attempt(what, partial(_planned, decision, menu, level))

    if budget is None and agreement is None:
        own, seen = planned(stop_at), observer()
        goal = _budget_like(decision, menu, seen.plan.cost if seen else own.expected_cost if own else 0.0), None
    best = _best(decision, searches, menu, goal, times, _RECOMMENDATION)
    if budget is not None or agreement is not None:  # or else the report leads with the plan
        warn_of_outcomes_given_up(best.among or {})
    parts = ThresholdParts({}, {}, [], {})
    if setting.problem.tags.has_log_odds:
        parts = threshold_parts(decision, best, goal, menu["require"], searches, times)
    plan, followed = planned(stop_at), decision.plan(stop_at=stop_at, **menu)
    levels = {stop_at, *comparison.LEVELS} if setting.problem.tags.has_log_odds else {*comparison.levels_for(stop_at)}
    if plan is None or planner_of(followed).batch == 1:  # which plans one case at a time, and so is slow
        levels = {stop_at}
    plans = [*filter(None, map(planned, sorted(levels)))]
    observed = comparison.of_evaluation(check) if isinstance(check, Evaluation) else None
    if (seen := observer()) is not None and not times.is_interrupted:
        in_folds = (best.cost, None) if setting.problem.tags.is_learned and goal[0] is None else goal
        observed = checked(partial(seen.comparison, partial(_fold_set, in_folds, times)))
    expected, chart, usage = None, None, observed and observed.usage
    if plan is not None and usage is None:
        compare = partial(comparison.expected, decision, best, plan, plans, **menu)
        expected = times.attempt("the comparison with the top tests", lambda _: compare())
    if plan is not None or usage is not None:
        chart = times.attempt("the flowchart", lambda _: chart_of(followed))
    if plan is not None and usage is None and setting.problem.tags.is_learned:
        usage = times.attempt("the tests that the plan runs", lambda _: comparison.simulated_usage(followed))
    return Study(
        decision=decision,
        budget=budget,
        agreement=agreement,
        stop_at=stop_at,
        best=best,
        plan=plan,
        plans=plans,
        chart=chart,
        usage=usage,
        observed=observed,
        expected=expected,
        parts=parts,
        left_out=times.left_out,
        is_late=times.is_late,
        **menu,
    )


def checked(check: Any) -> Any:
    """A report does without a check that cannot be made."""
    try:
        return check()
    except (InputError, TooLarge) as error:
        warn(f"The report has no check on the table's rows. {error}")
        return None


def _budget_like(decision: Decision, menu: dict[str, Any], cost: float) -> float:
    """The plan's mean cost, rounded up to a whole number of the cheapest tests."""
    alone = setting_of(decision).costs.alone()
    unit = alone[alone > 0].min(initial=math.inf)
    rounded = tidy(unit * math.ceil(tidy(cost / unit))) if math.isfinite(unit) else 0.0
    return max(rounded, decision.cost(menu["require"]))


def _best(
    decision: Decision, searches: Searches, menu: dict[str, Any], goal: tuple[Any, Any], times: Timetable, share: float
) -> Selection:
    """Each budget takes a kept rule a second or so. For an agreement, its budgets are therefore halved, not swept."""
    if not setting_of(decision).problem.tags.is_learned or goal[0] is not None:
        return times.run(partial(searches.select, times.work(share), *goal))
    order = comparison.ranking(decision, **menu)
    budgets = sorted({decision.cost(order[:count]) for count in range(len(menu["require"]), len(order) + 1)})
    within = cache(lambda budget: times.run(partial(searches.select, times.work(share), budget, None)))
    best = within(budgets[bisect_left(budgets[:-1], True, key=lambda at: searches.promises(within(at), goal[1]))])
    return replace(best, reached=searches.promises(best, goal[1]))


def _fold_set(goal: tuple[Any, Any], times: Timetable, decision: Decision, **menu: Any) -> Selection:
    rough = comparison.roughly(decision)
    best = _best(rough, Searches(rough, **menu), menu, goal, times, _A_FOLD)
    if best.stopped == "interrupt":
        raise KeyboardInterrupt  # half a check is no answer
    return best


def _planned(decision: Decision, menu: dict[str, Any], stop_at: float, seconds: float) -> Planned:
    """A kept rule is simulated on a set number of cases, whatever the time."""
    plan, setting = decision.plan(stop_at=stop_at, **menu), setting_of(decision)
    clock = Clock(seconds if not setting.problem.tags.is_learned else math.inf)
    cost, agreement, reached = expectations(planner_of(plan), clock.stopped)
    if clock.cut_short:
        raise TimeoutError
    shares = agreement.overall, agreement.among_positives, agreement.among_negatives
    among = setting.by_outcome(agreement.among)
    return Planned(stop_at, cost, *shares, among, plan.optimal, not plan.exclude or reached == 1)
