"""`Plan`: which test to run next in each case, and when to stop."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from unswayed.api import records
from unswayed.api.described import Described, setting_of
from unswayed.api.freezing import Source, frozen_plan
from unswayed.api.protocol import Protocol
from unswayed.core.costs import allowance
from unswayed.core.documents import read_document
from unswayed.core.errors import InputError, checked_number, checked_whole, listed, located, public, warn
from unswayed.core.estimates import Within
from unswayed.core.files import checked_path
from unswayed.core.floors import least_share, warn_of_outcomes_given_up
from unswayed.core.objective import Objective
from unswayed.core.observed import Observed
from unswayed.core.percentages import by_outcome
from unswayed.core.promises import Promise
from unswayed.core.results import Bounded, Result, exact, plain
from unswayed.core.saved_stages import stage_record
from unswayed.core.stages import Stage
from unswayed.engines.set_engines import EngineCascade
from unswayed.engines.setting import Setting, checked_budget
from unswayed.evaluation import shifts
from unswayed.evaluation.audits import promise_of
from unswayed.evaluation.calibrating import calibration_of
from unswayed.evaluation.checked_plans import Levels
from unswayed.evaluation.checking import Check, floors_of, losing
from unswayed.evaluation.closeness import calibrated_within
from unswayed.evaluation.floors import checked_stop_at
from unswayed.evaluation.held_out import HeldOutArguments
from unswayed.evaluation.metrics import Metrics
from unswayed.evaluation.observing import observed_of, tried
from unswayed.exports import flowcharts
from unswayed.policies.expectations import Expectations, expectations, rough_among
from unswayed.policies.flow import tree_of
from unswayed.policies.plan_runner import PlanRunner
from unswayed.policies.planner import Planner
from unswayed.policies.rounds.planner import RoundPlanner
from unswayed.policies.rounds.routing import waits
from unswayed.policies.rounds.staging import stages_of
from unswayed.policies.serving import Background, Served

MAX_NODES = 100_000
_FARTHEST = 1e100  # that a total may be from its estimate


def make_plan(
    setting: Setting, budget: Any, stop_at: Any, require: Any, exclude: Any, rounds: Any, within: Any = None
) -> "Plan":
    """Check the arguments of `Decision.plan`. The plan itself is worked out when it is first asked something."""
    if (budget is None) == (stop_at is None):
        raise InputError("Give either a budget or a stop_at to plan by.")
    stop_at = None if stop_at is None else checked_stop_at(stop_at, setting.outcomes)
    menu, names = setting.menu(setting.problem, require, exclude), setting.features
    budget = None if budget is None else checked_budget(budget, menu)
    allowed = {*menu.required, *menu.optional}
    excluded = tuple(name for test, name in enumerate(names) if test not in allowed)
    rounds = None if rounds is None else checked_whole("rounds", rounds, 1)
    if rounds is not None and rounds < (needed := waits(setting.problem.gates, (), tuple(allowed))):
        raise InputError(
            f"A gate is asked before the items that it may skip, so this plan needs {needed} rounds or more."
        )
    goal = None if within is None else _checked_within(setting, within, stop_at, rounds)
    required = tuple(setting.spelled(require))
    return Plan(
        budget, stop_at, required, excluded, setting, rounds=rounds, within=goal and goal.distance, _within=goal
    )


def _checked_within(setting: Setting, within: Any, stop_at: Any, rounds: int | None) -> Within:
    """The goal for totals. That of a saved plan is calibrated already."""
    battery = setting.problem.battery
    if not setting.problem.estimators or (battery is not None and battery.combine):
        raise InputError("within is for the total of a score, or those of a battery that does not combine its scales.")
    if stop_at is None or rounds is not None:
        raise InputError(
            "within stops a case once it is stop_at sure to be that close, so it takes no budget or rounds."
        )
    if isinstance(within, Within):
        return within
    distance = checked_number("within", within, 0, _FARTHEST)
    return calibrated_within(setting, distance, max(stop_at.values()) if isinstance(stop_at, dict) else stop_at)


@public
@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result, Described, Served):
    """Which test to run next in each case, and when to stop. It comes from `Decision.plan` or `load_plan`.

    `observed` is what it changed on past rows, and `held_out` its check on held-out rows, or None if it was given none.

    >>> import unswayed as us
    >>> tests = {"test": ["swab", "scan", "fever"], "sensitivity": [0.8, 0.95, 0.7], "specificity": [0.9, 0.8, 0.6]}
    >>> decision = us.Decision(us.from_accuracies(tests, prevalence=0.3), "condition", positive="present")
    >>> plan = decision.plan(stop_at=0.95)
    >>> plan.next({}), plan.next({"scan": "negative"}), plan.optimal
    ('swab', None, True)
    """

    budget: float | None
    stop_at: float | dict[Any, float] | None
    require: tuple[str, ...]
    exclude: tuple[str, ...]
    _setting: Setting
    held_out: Check | None = None
    rounds: int | None = None
    _stages: tuple[Stage, ...] = ()  # that it was saved with
    within: float | None = None
    _within: Within | None = None  # the same, with the level that real rows showed it to need

    @cached_property
    def _planner(self) -> Planner:
        setting, objective = self._setting, self._objective()
        calibration = partial(calibration_of, setting)
        if self.rounds is None:
            return Planner(setting.problem, objective, setting.sampling, calibration=calibration)
        stages = self._stages or stages_of(setting, objective, self.rounds)
        return RoundPlanner(setting.problem, objective, setting.sampling, stages, calibration)

    @cached_property
    def observed(self) -> Observed | None:
        """What it changed on past rows that had no part in it, or None if its decision was not learned from rows."""
        return observed_of(self._setting, tried_plan(self))

    def _objective(self) -> Objective:
        """The plan's goal. One level for all brings the floors with it, and a budget pays for what is always asked."""
        setting, stop_at, levels = self._setting, self.stop_at, stop_levels(self) or None
        required, excluded = (np.isin(self.features, names) for names in (self.require, self.exclude))
        required[[*setting.problem.forcing, *setting.problem.gating]] |= self.budget is not None
        budget = math.inf if self.budget is None else allowance(self.budget)
        objective = Objective(setting.costs, required, ~excluded, budget, levels, setting.problem.tags.is_learned)
        objective = replace(objective, within=self._within)
        if isinstance(stop_at, float) and stop_at < 1:
            shares = EngineCascade(setting.problem, setting.sampling).outcome_shares()
            rows = setting.problem.training_rows
            return objective.with_floors(stop_at, [least_share(share, rows) for share in shares])
        return objective

    @cached_property
    def _runner(self) -> PlanRunner:
        return PlanRunner(self._planner, self.target, self._setting.problem.tags.has_log_odds, self._setting)

    @cached_property
    def _expectations(self) -> Expectations:
        found = expectations(self._planner)
        if _may_give_up(self) and self._planner.batch == 1:  # too slow to be looked into when it was made
            warn_of_outcomes_given_up(self._setting.by_outcome(found.agreement.among), "plan", _floor_level(self))
        return found

    @property
    def _promise(self) -> Promise:
        stop_at = None if self.exclude else self.stop_at  # Without some tests, it may be out of reach.
        return promise_of(stop_at, self.held_out, len(self.outcomes), lambda: self.expected_sdp)

    @property
    def _usual_blanks(self) -> list[float | None]:
        return [counts.blank for counts in self._setting.problem.training_counts()]

    def _background(self, frame: Any, values: np.ndarray) -> Background:
        problem, stop_at = self._setting.problem, self.stop_at
        if stop_at is None:
            goal = f"spends at most {self.budget:g} on a case"
        else:
            levels = stop_at.items() if isinstance(stop_at, dict) else [("its decision", stop_at)]
            goal = "stops a case once it is " + " or ".join(f"{100 * at:g}% sure of {what}" for what, at in levels)
        goal += "" if self.within is None else f", and of its total to within {self.within:g}"
        notes = [*shifts.against_population(self._setting, values)]
        if problem.recognises(values, frame) == "surely":
            notes.insert(0, "These are the rows that the model was learned from, so the figures are likely too good.")
        description = f"A plan over {len(self.features)} tests that {goal}. {problem.description()}"
        return Background(description, problem.truth, notes)

    def __getstate__(self) -> dict[str, Any]:
        held_out, observed, stages = _findings(self)
        found = {"held_out": held_out, "observed": observed, "stages": [*map(stage_record, stages)]}
        return records.pickled(self._setting) | self._goal | found

    def __setstate__(self, state: dict[str, Any]) -> None:
        setting, goal = records.unpickled(state), {name: state.get(name) for name in records.GOAL}
        vars(self).update(
            _with_forcing_tests(setting, goal), _setting=setting, _stages=records.unpickled_stages(state, setting)
        )
        vars(self).update(held_out=state["held_out"], observed=state.get("observed"))
        if goal["within"] is not None:
            vars(self).update(within=goal["within"][0], _within=Within(*goal["within"]))

    @property
    def _goal(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in records.GOAL} | {"within": self._within and [*self._within]}

    @property
    def first_test(self) -> str | None:
        """The test that every case begins with, or None if the plan runs none."""
        return self.next()

    @property
    def optimal(self) -> bool:
        """Whether the plan is proven best, by dynamic programming. Otherwise it looks ahead from each case."""
        return self._planner.is_optimal

    @property
    def expected_cost(self) -> Bounded:
        """The mean cost of a case, under the model."""
        return self._expectations.cost

    @property
    def expected_sdp(self) -> Bounded:
        """How often the decision at the stop equals the decision after all tests, under the model."""
        return self._expectations.agreement.overall

    @property
    def among(self) -> dict[Any, Bounded | None]:
        """`expected_sdp` among the cases of each full decision, or None where there are none."""
        return self._setting.by_outcome(self._expectations.agreement.among)

    @property
    def among_positives(self) -> Bounded | None:
        """`expected_sdp` among the cases that all tests decide positive, or None where there are none."""
        return self._expectations.agreement.among_positives

    @property
    def among_negatives(self) -> Bounded | None:
        """`expected_sdp` among the cases that all tests decide negative, or None where there are none."""
        return self._expectations.agreement.among_negatives

    @property
    def share_reached(self) -> Bounded | None:
        """The share of cases that reach `stop_at`, which only `exclude` can bring below 1. None under a budget."""
        if self.stop_at is None:
            return None
        return self._expectations.reached if self.exclude else exact(1.0)

    @property
    def reached(self) -> bool:
        """False if some cases stop short of `stop_at`, for want of the excluded tests.

        With held-out rows, it is instead whether they show the agreement that was asked for.
        """
        if self.held_out is not None:
            return self.held_out.passed and not losing(self.held_out, floors_of(self.held_out, len(self.outcomes)).each)
        return self.share_reached is None or self.share_reached == 1

    def __repr__(self) -> str:
        name, value = ("budget", self.budget) if self.stop_at is None else ("stop_at", self.stop_at)
        goal = f"{name}={value}" if isinstance(value, dict) else f"{name}={value:g}"
        goal += "" if self.within is None else f", within={self.within:g}"
        goal += "" if self.rounds is None else f", rounds={self.rounds}"
        goal += "" if self.held_out is not None or self.observed is None else f", observed={self.observed!r}"
        check = "" if self.held_out is None else f", held_out={self.held_out!r}"
        if not self.optimal and "_expectations" not in self.__dict__:
            return f"Plan({goal}, optimal=False{check})"
        figures = f"expected_cost={self.expected_cost:.4g}, expected_sdp={self.expected_sdp:.4g}"
        figures += f", among={by_outcome(self.among)}"
        return f"Plan({goal}, {figures}, optimal={self.optimal}{'' if self.reached else ', reached=False'}{check})"

    def to_dict(self) -> dict[str, Any]:
        """The decision, the goal, the first test and the expected figures, as values that JSON can hold."""
        names = ["target", "positive", "threshold", "first_test", "expected_cost", "expected_sdp"]
        names += ["among_positives", "among_negatives", "among", "optimal", "reached", "share_reached", "observed"]
        return super().to_dict() | {name: plain(getattr(self, name)) for name in names}

    def protocol(
        self,
        *,
        shape: str = "diagram",
        max_nodes: int = 20_000,
        held_out: Any = None,
        target: Any = None,
        positive: Any = None,
    ) -> Protocol:
        """This plan frozen, so that it needs no model, and can be written as a page or a sheet.

        A "diagram" holds the plan's likeliest paths, up to `max_nodes`. Past those a rule that is a sum goes on by a
        ladder, and any other hands the case over. A "ladder" is one fixed order, with a running total. `held_out` rows
        check the protocol itself, for the floors of the plan's own check. `target` and `positive` are as in `validate`.
        """
        source = Source(
            setting=self._setting,
            planner_under=partial(planner_under, self),
            is_calibrated=_is_calibrated(self),
            level=_floor_level(self),
            floors=floors_of(self.held_out, len(self.outcomes)),
            promise=None if self.stop_at is None or self.exclude else self._promise,
            observed=self.observed if self._setting.past is None else None,
        )
        return frozen_plan(source, shape, max_nodes, HeldOutArguments(held_out, None, None, target, positive))

    def to_mermaid(self, *, max_nodes: int = 300) -> str:
        """The flowchart as Mermaid text. Past `max_nodes`, the rarest branches end in a dashed "Go on with" box."""
        return flowcharts.mermaid(flowchart_of(self, max_nodes))

    def to_dot(self, *, max_nodes: int = 300) -> str:
        """The flowchart in Graphviz's DOT language; see `to_mermaid`."""
        return flowcharts.dot(flowchart_of(self, max_nodes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan with its model as one .json file, for `load_plan`. It is replaced whole or not at all."""
        records.write_plan(self._setting, self._goal, path, partial(_findings, self))


def stop_levels(plan: Plan) -> Levels:
    """A plan's stopping level for each outcome, or none under a budget."""
    if isinstance(plan.stop_at, dict):
        return tuple(plan.stop_at.values())
    return () if plan.stop_at is None else (plan.stop_at,) * len(plan.outcomes)


def load_plan(path: str | os.PathLike[str], *, rule: Any = None) -> Plan:
    """The plan that `Plan.save` wrote. No file holds a classifier or a function of your own: give that as `rule`."""
    source = checked_path(path, "plan")
    setting, goal, findings = records.read_plan(read_document(source, "plan"), source, rule)
    with located(source):
        return _restored(make_plan(setting, **_with_forcing_tests(setting, goal)), findings)


def _findings(plan: Plan) -> records.Findings:
    """What a plan cannot work out again without its rows."""
    return plan.held_out, plan.observed, () if plan.rounds is None else planner_of(plan).stages


def computed_with(plan: Plan, options: dict[str, Any]) -> Plan:
    """A saved plan with another precision, number of threads or memory limit."""
    setting = records.unpickled(records.pickled(setting_of(plan)) | options)
    return _restored(replace(plan, _setting=setting), _findings(plan))


def setting_to_replan(plan: Plan) -> Setting:
    """A saved plan's setting for another goal. Its rows are gone, so a total is held as strictly as they asked for."""
    setting, level = setting_of(plan), max(stop_levels(plan), default=1)
    if plan.within is None or level == 1 or (within := planner_of(plan).objective.within) is None:
        return setting
    return replace(setting, total_doubt=(1 - within.level) / (1 - level))


def _restored(plan: Plan, findings: records.Findings) -> Plan:
    """A plan with the findings that it was saved with."""
    held_out, observed, stages = findings
    vars(plan := replace(plan, held_out=held_out, _stages=stages)).update(observed=observed)
    return plan


def _with_forcing_tests(setting: Setting, goal: dict[str, Any]) -> dict[str, Any]:
    """A stored goal with room for the tests that have a forcing answer, after a warning for each change."""
    if not (forcing := [setting.features[test] for test in setting.problem.forcing]):
        return goal
    why = f"Every plan now asks for {listed(forcing)}, where one answer can decide alone."
    if freed := [name for name in goal["exclude"] if name in forcing]:
        warn(f"This plan was saved with {listed(freed)} excluded, and opens without that exclusion. {why}")
    budget, least = goal["budget"], setting.menu(setting.problem, goal["require"], ()).least_cost
    if budget is not None and least > allowance(budget):
        warn(f"This plan was saved with a budget of {budget:g}, and opens with one of {least:g}. {why}")
        budget = least
    return goal | {"budget": budget, "exclude": tuple(name for name in goal["exclude"] if name not in freed)}


def planner_of(plan: Plan) -> Planner:
    """The policy of a plan, for the package's own use."""
    return plan._planner  # noqa: SLF001 (its own module)


def planner_under(plan: Plan, setting: Setting) -> Planner:
    """The policy of the plan that has the same goal under its own setting, or a fold's."""
    return planner_of(plan if setting is setting_of(plan) else replace(plan, _setting=setting, _stages=()))


def tried_plan(plan: Plan) -> Metrics | None:
    """The metrics behind `Plan.observed`."""
    return tried(setting_of(plan), partial(planner_under, plan), _is_calibrated(plan))


def _is_calibrated(plan: Plan) -> bool:
    """Whether the calibration moves the plan's stops. It does not in rounds, under a budget, or at a level of 1."""
    return plan.rounds is None and min(stop_levels(plan), default=1) < 1


def _floor_level(plan: Plan) -> float | None:
    """The level that sets the plan's floors. It is 0 for levels by outcome, which set none, and None for a budget."""
    return 0.0 if isinstance(plan.stop_at, dict) else plan.stop_at


def _may_give_up(plan: Plan) -> bool:
    """Whether nothing keeps the plan from missing most of an outcome, though the user has not said that it may."""
    return plan.budget is not None or bool(plan.exclude)


def warned(plan: Plan) -> Plan:
    """The plan, after a warning for each outcome that it gives up."""
    if _may_give_up(plan) and planner_of(plan).batch > 1:
        warn_of_outcomes_given_up(
            setting_of(plan).by_outcome(rough_among(planner_of(plan))), "plan", _floor_level(plan)
        )
    return plan


def flowchart_of(plan: Plan, max_nodes: int) -> flowcharts.Box:
    """The top of the plan's tree, in words."""
    limit = int(checked_number("max_nodes", max_nodes, 1, MAX_NODES))
    return flowcharts.boxes_of(tree_of(planner_of(plan), limit), setting_of(plan))
