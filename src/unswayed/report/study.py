"""All that a report says. Its work is bounded by counts, so the same input gives the same study."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from unswayed.api.cross_validation import CrossValidation
from unswayed.api.decision import Decision
from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, flowchart_of, planner_of
from unswayed.core.clock import Clock
from unswayed.core.costs import tidy
from unswayed.core.errors import InputError, TooLarge, checked_number, warn
from unswayed.core.floors import warn_of_outcomes_given_up
from unswayed.core.results import Bounded
from unswayed.evaluation.performance import Evaluation
from unswayed.evaluation.selection import Selection
from unswayed.policies.expectations import expectations
from unswayed.report import comparison
from unswayed.report.comparison import Comparison
from unswayed.report.flowchart import FLOWCHART_NODES
from unswayed.report.observed import Observer
from unswayed.report.thresholds import ThresholdParts, threshold_parts
from unswayed.report.timetable import Searches, Timetable
from unswayed.tables.roles import several

_RECOMMENDATION, _A_FOLD = 0.5, 0.04  # shares of the report's work


class Planned(NamedTuple):
    """A plan's figures, as the model expects them."""

    stop_at: float
    expected_cost: Bounded
    expected_sdp: Bounded
    among: dict[Any, Bounded | None]
    optimal: bool
    reached: bool


class Study:
    """All that a report says of one decision, worked out from the arguments of `write_report`.

    The `check` on rows is done already, or is to be run on `n_jobs`. With neither a `budget` nor an `agreement`, the
    plan leads, and the `best` set has about its money. A part that is None or empty does not apply, or is named in
    ``times.left_out``.
    """

    def __init__(
        self,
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
    ) -> None:
        if not isinstance(decision, Decision):
            raise InputError(f"A report is about a Decision, not a {type(decision).__name__}.")
        if budget is not None and agreement is not None:
            raise InputError("Give a budget or an agreement for the fixed set, not both.")
        self.decision, self.budget, self._check, self._n_jobs = decision, budget, check, n_jobs
        self.agreement = None if agreement is None else checked_number("The agreement", agreement, 0, 1)
        self.stop_at = checked_number("stop_at", stop_at, 0, 1)
        self.times = Timetable(math.inf if time_limit is None else checked_number("The time limit", time_limit))
        self.setting = setting = setting_of(decision)
        required = setting.menu(setting.problem, several(require), several(exclude)).required  # with the forcing tests
        self.require, self.exclude = [setting.features[at] for at in required], setting.spelled(exclude)

        searches, goal = Searches(setting, self.times, self.require, self.exclude), (budget, self.agreement)
        has_goal = budget is not None or agreement is not None
        goal = goal if has_goal else (self._budget_of_plan(), None)
        self.best = _best(decision, searches, goal, _RECOMMENDATION)
        if has_goal:  # or else the report leads with the plan
            warn_of_outcomes_given_up(self.best.among or {})
        self.parts, levels = ThresholdParts({}, {}, [], {}), {*comparison.levels_for(self.stop_at)}
        if setting.problem.tags.has_log_odds:
            self.parts, levels = threshold_parts(decision, self.best, goal, searches), {*levels, *comparison.LEVELS}
        self._compare(goal, sorted(levels))

    def _compare(self, goal: tuple[Any, Any], levels: list[float]) -> None:
        """Set the plan beside the fixed set of this `goal`, and beside the plans of other `levels`."""
        plan, times = self.plan, self.times
        followed = self.decision.plan(stop_at=self.stop_at, require=self.require, exclude=self.exclude)
        is_quick = plan is not None and planner_of(followed).batch > 1  # one that plans a case at a time is slow
        levels = levels if is_quick else [self.stop_at]
        self.plans = [*filter(None, (plan if level == self.stop_at else self._planned(level) for level in levels))]
        self.observed = comparison.of_evaluation(self._check) if isinstance(self._check, Evaluation) else None
        if self._observer is not None and not times.is_interrupted:
            in_folds = (self.best.cost, None) if self.setting.problem.tags.is_learned and goal[0] is None else goal
            with optional_check():
                self.observed = self._observer.comparison(partial(_fold_set, in_folds, times))
        self.expected, self.chart, self.usage = None, None, self.observed.usage if self.observed else None
        if plan is not None and self.usage is None:
            parts = self.decision, self.best, plan, self.plans, self.require, self.exclude
            self.expected = times.attempt("the comparison with the top tests", lambda _: comparison.expected(*parts))
        if plan is not None or self.usage is not None:
            self.chart = times.attempt("the flowchart", lambda _: flowchart_of(followed, FLOWCHART_NODES))
        if is_quick and self.usage is None:
            self.usage = times.attempt("the tests that the plan runs", lambda _: comparison.simulated_usage(followed))

    @cached_property
    def _observer(self) -> Observer | None:
        if isinstance(self._check, CrossValidation) and not self.times.is_interrupted:
            with optional_check():
                return Observer(self._check, self._n_jobs)
        return None

    @cached_property
    def plan(self) -> Planned | None:
        """The plan's expected figures. A kept rule takes long to simulate, so it has none where rows are followed."""
        if self.setting.problem.tags.is_learned and self._observer is not None:
            return None
        return self._planned(self.stop_at)

    def _planned(self, level: float) -> Planned | None:
        """The expected figures of the plan for this level, if the time allows them."""
        plan = self.decision.plan(stop_at=level, require=self.require, exclude=self.exclude)
        what = "the step-by-step plan" if level == self.stop_at else "stricter and looser plans"
        return self.times.attempt(what, partial(_figures_of, plan, level))

    def _budget_of_plan(self) -> float:
        """The plan's mean cost, rounded up to a whole number of the cheapest tests."""
        plan, alone = self.plan, self.setting.costs.alone()
        cost = self._observer.plan.cost if self._observer else plan.expected_cost if plan else 0.0
        unit = alone[alone > 0].min(initial=math.inf)
        rounded = tidy(unit * math.ceil(tidy(cost / unit))) if math.isfinite(unit) else 0.0
        return max(rounded, self.decision.cost(self.require))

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


@contextmanager
def optional_check() -> Iterator[None]:
    """A context for the check on rows, in which an error becomes a warning: a report can do without that check."""
    try:
        yield
    except (InputError, TooLarge) as error:
        warn(f"The report has no check on the table's rows. {error}")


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


def _figures_of(plan: Plan, stop_at: float, seconds: float) -> Planned:
    """A plan's expected figures. A kept rule is simulated on a set number of cases, whatever the time."""
    setting = setting_of(plan)
    clock = Clock(math.inf if setting.problem.tags.is_learned else seconds)
    cost, agreement, reached = expectations(planner_of(plan), clock.stopped)
    if clock.cut_short:
        raise TimeoutError
    among = setting.by_outcome(agreement.among)
    return Planned(stop_at, cost, agreement.overall, among, plan.optimal, not plan.exclude or reached == 1)
