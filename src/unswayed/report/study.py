"""All that a report says. Its work is bounded by counts, so the same input gives the same study."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from unswayed.api.cross_validation import CrossValidation
from unswayed.api.decision import Decision
from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, flowchart_of, planner_of
from unswayed.api.selection import Selection
from unswayed.core.clock import Clock
from unswayed.core.costs import tidy
from unswayed.core.errors import InputError, TooLarge, checked_number, warn
from unswayed.core.floors import warn_of_outcomes_given_up
from unswayed.core.results import Bounded
from unswayed.engines.setting import Setting, any_of
from unswayed.evaluation.measures import Evaluation
from unswayed.exports.flowcharts import Box
from unswayed.policies.expectations import expectations
from unswayed.report import comparison
from unswayed.report.comparison import Comparison, Usage
from unswayed.report.flowchart import FLOWCHART_NODES
from unswayed.report.observed import Observer
from unswayed.report.thresholds import ThresholdParts, threshold_parts
from unswayed.report.timetable import Searches, Timetable

_RECOMMENDATION, _A_FOLD = 0.5, 0.04  # shares of the report's work


class Planned(NamedTuple):
    """A plan's figures, as the model expects them."""

    stop_at: float
    expected_cost: Bounded
    expected_sdp: Bounded
    among: dict[Any, Bounded | None]
    optimal: bool
    reached: bool


@dataclass(frozen=True)
class Study:
    """All that a report says of one decision.

    With neither a `budget` nor an `agreement`, the plan leads, and the `best` set has about its money.
    A part that is None or empty does not apply, or is named in `left_out`. A kept rule's plan takes long to simulate,
    so it has no expected figures where rows have been followed. The study `is_late` if the clock cut anything short.
    """

    decision: Decision
    setting: Setting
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
        """The comparison that was observed, or else the one that the model expects."""
        return self.observed or self.expected

    @property
    def plan_leads(self) -> bool:
        """Whether the report recommends the plan, and not the fixed set."""
        return self.budget is None and self.agreement is None and self.leading is not None

    @property
    def leading_way(self) -> str:
        """The key of the recommended way in a comparison."""
        return "plan" if self.plan_leads else "fixed_set"

    @property
    def is_priced(self) -> bool:
        """Whether any test costs other than 1."""
        return bool((self.setting.costs.own != 1).any() or self.setting.costs.shared.any())

    @property
    def curves(self) -> Comparison | None:
        """The comparison that has curves to draw."""
        if self.observed is not None and self.observed.plans:
            return self.observed
        return None if self.parts.frontiers else self.expected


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
    """Work out the study for `write_report`. The `check` on rows is done already, or is to be run on `n_jobs`."""
    if not isinstance(decision, Decision):
        raise InputError(f"A report is about a Decision, not a {type(decision).__name__}.")
    if budget is not None and agreement is not None:
        raise InputError("Give a budget or an agreement for the fixed set, not both.")
    agreement = None if agreement is None else checked_number("The agreement", agreement, 0, 1)
    stop_at, setting = checked_number("stop_at", stop_at, 0, 1), setting_of(decision)
    times = Timetable(math.inf if time_limit is None else checked_number("The time limit", time_limit))
    required = setting.menu(setting.problem, any_of(require), any_of(exclude)).required  # with the forcing tests
    menu: dict[str, Any] = {"require": [setting.features[at] for at in required], "exclude": setting.spelled(exclude)}
    searches, goal = Searches(setting, times, **menu), (budget, agreement)
    is_learned = setting.problem.tags.is_learned

    @cache
    def observer() -> Observer | None:
        if isinstance(check, CrossValidation) and not times.is_interrupted:
            with optional_check():
                return Observer(check, n_jobs)
        return None

    @cache
    def planned(level: float) -> Planned | None:
        if is_learned and observer() is not None:
            return None
        what = "the step-by-step plan" if level == stop_at else "stricter and looser plans"
        return times.attempt(what, lambda seconds: _planned(decision.plan(stop_at=level, **menu), level, seconds))

    if budget is None and agreement is None:
        own, seen = planned(stop_at), observer()
        goal = (
            _budget_like(setting, menu["require"], seen.plan.cost if seen else own.expected_cost if own else 0.0),
            None,
        )
    best = _best(decision, searches, goal, _RECOMMENDATION)
    if budget is not None or agreement is not None:  # or else the report leads with the plan
        warn_of_outcomes_given_up(best.among or {})
    parts, levels = ThresholdParts({}, {}, [], {}), {*comparison.levels_for(stop_at)}
    if setting.problem.tags.has_log_odds:
        parts, levels = threshold_parts(decision, best, goal, searches), {stop_at, *comparison.LEVELS}
    plan, followed = planned(stop_at), decision.plan(stop_at=stop_at, **menu)
    is_quick = plan is not None and planner_of(followed).batch > 1  # one that plans a case at a time is slow
    plans = [*filter(None, map(planned, sorted(levels) if is_quick else [stop_at]))]
    observed = comparison.of_evaluation(check) if isinstance(check, Evaluation) else None
    if (seen := observer()) is not None and not times.is_interrupted:
        in_folds = (best.cost, None) if is_learned and goal[0] is None else goal
        with optional_check():
            observed = seen.comparison(partial(_fold_set, in_folds, times))
    expected, chart, usage = None, None, observed and observed.usage
    if plan is not None and usage is None:
        compare = partial(comparison.expected, decision, best, plan, plans, **menu)
        expected = times.attempt("the comparison with the top tests", lambda _: compare())
    if plan is not None or usage is not None:
        chart = times.attempt("the flowchart", lambda _: flowchart_of(followed, FLOWCHART_NODES))
    if is_quick and usage is None:
        usage = times.attempt("the tests that the plan runs", lambda _: comparison.simulated_usage(followed))
    return Study(
        decision=decision,
        setting=setting,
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


@contextmanager
def optional_check() -> Iterator[None]:
    """A context for the check on rows, in which an error becomes a warning: a report can do without that check."""
    try:
        yield
    except (InputError, TooLarge) as error:
        warn(f"The report has no check on the table's rows. {error}")


def _budget_like(setting: Setting, require: list[str], cost: float) -> float:
    """The plan's mean cost, rounded up to a whole number of the cheapest tests."""
    alone = setting.costs.alone()
    unit = alone[alone > 0].min(initial=math.inf)
    rounded = tidy(unit * math.ceil(tidy(cost / unit))) if math.isfinite(unit) else 0.0
    return max(rounded, setting.costs.total(setting.subset(setting.problem, require)))


def _best(decision: Decision, searches: Searches, goal: tuple[Any, Any], share: float) -> Selection:
    """The fixed set for a goal. Each budget takes a kept rule a second or so, so an agreement bisects over them."""
    if not searches.setting.problem.tags.is_learned or goal[0] is not None:
        return searches.times.run(partial(searches.select, share, *goal))
    order = comparison.ranking(decision, searches.require, searches.exclude)
    budgets = sorted({decision.cost(order[:count]) for count in range(len(searches.require), len(order) + 1)})
    within = cache(lambda budget: _best(decision, searches, (budget, None), share))
    best = within(budgets[bisect_left(budgets[:-1], True, key=lambda at: searches.promises(within(at), goal[1]))])
    return replace(best, reached=searches.promises(best, goal[1]))


def _fold_set(goal: tuple[Any, Any], times: Timetable, decision: Decision, **menu: Any) -> Selection:
    """The fixed set of one fold, chosen on rough figures."""
    rough = comparison.roughly(decision)
    best = _best(rough, Searches(setting_of(rough), times, **menu), goal, _A_FOLD)
    if best.stopped == "interrupt":
        raise KeyboardInterrupt  # half a check is no answer
    return best


def _planned(plan: Plan, stop_at: float, seconds: float) -> Planned:
    """A plan's expected figures. A kept rule is simulated on a set number of cases, whatever the time."""
    setting = setting_of(plan)
    clock = Clock(math.inf if setting.problem.tags.is_learned else seconds)
    cost, agreement, reached = expectations(planner_of(plan), clock.stopped)
    if clock.cut_short:
        raise TimeoutError
    among = setting.by_outcome(agreement.among)
    return Planned(stop_at, cost, agreement.overall, among, plan.optimal, not plan.exclude or reached == 1)
