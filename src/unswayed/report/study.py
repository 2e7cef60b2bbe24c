"""All that a report says. Its work is bounded by counts, so the same input gives the same study."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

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
from unswayed.evaluation.truth import TrueOutcomes
from unswayed.policies.expectations import expectations
from unswayed.report import comparison
from unswayed.report.comparison import Comparison, Way
from unswayed.report.flowchart import FLOWCHART_NODES
from unswayed.report.observed import Observer
from unswayed.report.thresholds import ThresholdParts, threshold_parts
from unswayed.report.timetable import Searches, Timetable
from unswayed.tables.roles import several

_RECOMMENDATION, _AN_OPTION = 0.5, 0.1  # shares of the report's work
_OTHER_BUDGETS = (1.5, 2 / 3)  # times the cost of a set that leads


class Planned(NamedTuple):
    """A plan's figures, as the model expects them."""

    stop_at: float
    expected_cost: Bounded
    expected_sdp: Bounded
    among: dict[Any, Bounded | None]
    optimal: bool
    reached: bool


class Leading(NamedTuple):
    """The way that a report leads with, and all tests on the same cases."""

    way: Way
    everything: Way


class Study:
    """All that a report says of one decision, worked out from the arguments of `write_report`.

    If it `is_checked`, all is tried on the rows that the decision was learned from, if those are at hand, and against
    any `truths` of theirs. With neither a `budget` nor an `agreement`, the plan leads, and the `best` set has about its
    money. A part that is None or empty does not apply, or is named in ``times.left_out``.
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
        evaluation: Evaluation | None = None,
        is_checked: bool = True,
        truths: TrueOutcomes | None = None,
    ) -> None:
        if not isinstance(decision, Decision):
            raise InputError(f"A report is about a Decision, not a {type(decision).__name__}.")
        if budget is not None and agreement is not None:
            raise InputError("Give a budget or an agreement for the fixed set, not both.")
        self.decision, self.budget, self._is_checked, self._truths = decision, budget, is_checked, truths
        self.agreement = None if agreement is None else checked_number("The agreement", agreement, 0, 1)
        self.stop_at = checked_number("stop_at", stop_at, 0, 1)
        self.times = Timetable(math.inf if time_limit is None else checked_number("The time limit", time_limit))
        self.setting = setting = setting_of(decision)
        required = setting.menu(setting.problem, several(require), several(exclude)).required  # with the forcing tests
        self.require, self.exclude = [setting.features[at] for at in required], setting.spelled(exclude)

        searches, goal = Searches(setting, self.times, self.require, self.exclude), (budget, self.agreement)
        has_goal = budget is not None or agreement is not None
        goal = goal if has_goal else (self._budget_of_plan(), None)
        self.best = self.times.run(partial(searches.select, _RECOMMENDATION, *goal))
        self._sets = [({"agreement": goal[1]} if goal[0] is None else {"budget": goal[0]}, self.best)]
        if has_goal:  # or else the report leads with the plan
            warn_of_outcomes_given_up(self.best.among or {})
        self.parts = ThresholdParts({}, {}, [], {})
        if setting.problem.tags.has_log_odds:
            self.parts = threshold_parts(decision, self.best, goal, searches)
        for factor in _OTHER_BUDGETS if has_goal else ():
            self._add_set(searches, self._rounded(factor * self.best.cost, math.ceil if factor > 1 else math.floor))
        self._compare()
        column = setting.problem.truth_name
        self.evaluated = None if evaluation is None else comparison.of_evaluation(evaluation, column)

    def _add_set(self, searches: Searches, budget: float) -> None:
        """Add the best set within a budget to the options, unless it is one already, or is no test or all of them."""
        other = self.times.attempt("dearer and cheaper sets", partial(searches.select, _AN_OPTION, budget, None))
        known = [(), self.decision.features, *(best.features for _, best in self._sets)]
        if other is not None and other.features not in known:
            self._sets.append(({"budget": budget}, other))

    def _compare(self) -> None:
        """Set the plan beside the sets, and beside stricter and looser plans."""
        plan, times, sets = self.plan, self.times, [best for _, best in self._sets]
        followed = self.decision.plan(stop_at=self.stop_at, require=self.require, exclude=self.exclude)
        is_quick = plan is not None and planner_of(followed).batch > 1  # one that plans a case at a time is slow
        levels = comparison.levels_for(self.stop_at) if is_quick else [self.stop_at]
        self.plans = [*filter(None, (plan if level == self.stop_at else self._planned(level) for level in levels))]
        self.comparison: Comparison | None = None
        self.chart = None
        if self._observer is not None and not times.is_interrupted:
            self.comparison = self._observer.comparison(sets)
        if plan is not None and self.comparison is None:
            ways = {one.stop_at: Way.expected(one.expected_cost, one.expected_sdp, one.among) for one in self.plans}
            parts = self.decision, sets, ways, self.stop_at, self.require, self.exclude
            self.comparison = times.attempt("the table of options", lambda _: comparison.expected(*parts))
        self.usage = self.comparison.usage if self.comparison else None
        self.first_tests: tuple[str, ...] = ()
        if plan is not None or self.usage is not None:
            self.first_tests = followed.step().tests
            self.chart = times.attempt("the flowchart", lambda _: flowchart_of(followed, FLOWCHART_NODES))
        if is_quick and self.usage is None:
            self.usage = times.attempt("the tests that the plan runs", lambda _: comparison.simulated_usage(followed))

    @cached_property
    def _observer(self) -> Observer | None:
        if self._is_checked and self.setting.past is not None and not self.times.is_interrupted:
            menu = {"require": self.require, "exclude": self.exclude}
            try:
                return Observer(self.decision, self.stop_at, menu, self._truths)
            except (InputError, TooLarge) as error:
                warn(f"The report has no check on the table's rows. {error}")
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
        """The plan's mean cost, rounded up."""
        plan = self.plan
        return self._rounded(self._observer.plan.cost if self._observer else plan.expected_cost if plan else 0.0)

    def _rounded(self, cost: float, to_whole: Callable[[float], int] = math.ceil) -> float:
        """A budget of a whole number of the cheapest tests, which pays for the required ones."""
        alone = self.setting.costs.alone()
        unit = alone[alone > 0].min(initial=math.inf)
        rounded = tidy(unit * to_whole(tidy(cost / unit))) if math.isfinite(unit) else 0.0
        return max(rounded, self.decision.cost(self.require))

    @property
    def sets(self) -> list[tuple[dict[str, Any], Selection]]:
        """The sets among the options, dearest first, each after the arguments of `select` that it was found by."""
        return sorted(self._sets, key=lambda pair: -pair[1].cost)

    @property
    def plan_leads(self) -> bool:
        """Whether the report recommends the plan, and not the fixed set."""
        return self.budget is None and self.agreement is None and self.comparison is not None

    @property
    def leading_way(self) -> str:
        """The key of the recommended way in a comparison."""
        return "plan" if self.plan_leads else "fixed_set"

    @property
    def leading(self) -> Leading:
        """The recommended way, as observed where it was. A set is never credited with what other sets did."""
        found = [
            Leading(one.ways[self.leading_way], one.ways["all_features"])
            for one in filter(None, (self.comparison, self.evaluated))
            if self.plan_leads or one.ways["fixed_set"].features == self.best.features
        ]
        own = comparison.of_selection(self.best)
        found.append(Leading(own, comparison.of_all_tests(self.decision, own)))
        return next((one for one in found if one.way.is_observed), found[0])

    @property
    def with_truth(self) -> Comparison | None:
        """The comparison whose rows have the true outcome."""
        return next((one for one in (self.comparison, self.evaluated) if one and one.truths), None)

    @property
    def is_priced(self) -> bool:
        """Whether any test costs other than 1."""
        return self.setting.costs.is_priced


def _figures_of(plan: Plan, stop_at: float, seconds: float) -> Planned:
    """A plan's expected figures. A kept rule is simulated on a set number of cases, whatever the time."""
    setting = setting_of(plan)
    clock = Clock(math.inf if setting.problem.tags.is_learned else seconds)
    cost, agreement, reached = expectations(planner_of(plan), clock.stopped)
    if clock.cut_short:
        raise TimeoutError
    among = setting.by_outcome(agreement.among)
    return Planned(stop_at, cost, agreement.overall, among, plan.optimal, not plan.exclude or reached == 1)
