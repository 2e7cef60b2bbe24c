"""The facade of adaptive plans: names in, names out."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from unswayed.api import flowcharts, frames, records
from unswayed.api.floors import checked_stop_at
from unswayed.api.freezing import frozen_plan
from unswayed.api.held_out import Asked
from unswayed.api.new_values import widened
from unswayed.api.protocol import Protocol
from unswayed.api.serving import Run, Standing, by_partition, joined
from unswayed.api.setting import Described, Setting, any_of, checked_budget, setting_of
from unswayed.core.clock import Late, never
from unswayed.core.costs import allowance
from unswayed.core.errors import InputError, checked_number, located, public
from unswayed.core.names import matching
from unswayed.core.protocols import IMPOSSIBLE, POSITIVE, STOP, Steps
from unswayed.core.results import Bounded, Result, exact, plain
from unswayed.engines.expectations import Expectations, expectations
from unswayed.engines.flow import tree_of
from unswayed.engines.planner import Planner
from unswayed.engines.plans.objective import Rules
from unswayed.engines.replay import replay
from unswayed.io.saved.documents import checked_path, read_document
from unswayed.models.networks.inference.exact import impossible
from unswayed.tables import encode_cases
from unswayed.validation.checking import Check, floors_of

MAX_NODES = 100_000


def make_plan(setting: Setting, budget: Any, stop_at: Any, require: Any, exclude: Any) -> "Plan":
    """Check the arguments of `Decision.plan`. The plan itself is worked out when it is first asked something."""
    if (budget is None) == (stop_at is None):
        raise InputError("Give either a budget or a stop_at to plan by.")
    stop_at = None if stop_at is None else checked_stop_at(stop_at, setting.outcomes)
    menu, names = setting.menu(setting.problem, require, exclude), setting.features
    budget = None if budget is None else checked_budget(budget, menu)
    allowed = {*menu.required, *menu.optional}
    excluded = tuple(name for test, name in enumerate(names) if test not in allowed)
    return Plan(budget, stop_at, tuple(setting.spelled(require)), excluded, setting)


@public
@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result, Described):
    """Which test to run next in each case, and when to stop. It comes from `Decision.plan` or `load_plan`.

    `held_out` is its check on held-out rows, or None if it was given none.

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

    @cached_property
    def _planner(self) -> Planner:
        required, excluded = (
            np.array([name in names for name in self.features], bool) for names in ({*self.require}, {*self.exclude})
        )
        budget = math.inf if self.budget is None else allowance(self.budget)
        stop_at = tuple(self.stop_at.values()) if isinstance(self.stop_at, dict) else self.stop_at
        rules = Rules(self._setting.costs, required, ~excluded, budget, stop_at, self._setting.origin is not None)
        return Planner(self._setting.problem, rules, self._setting.sampling)

    @cached_property
    def _expectations(self) -> Expectations:
        return expectations(self._planner)

    def __getstate__(self) -> dict[str, Any]:
        return records.pickled(self._setting) | self._goal | {"held_out": self.held_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            {name: state[name] for name in (*records.GOAL, "held_out")}, _setting=records.unpickled(state)
        )

    @property
    def _goal(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in records.GOAL}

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
            return self.held_out.passed
        return self.share_reached is None or self.share_reached == 1

    def __repr__(self) -> str:
        name, value = ("budget", self.budget) if self.stop_at is None else ("stop_at", self.stop_at)
        goal = f"{name}={value}" if isinstance(value, dict) else f"{name}={value:g}"
        check = "" if self.held_out is None else f", held_out={self.held_out!r}"
        if not self.optimal and "_expectations" not in self.__dict__:
            return f"Plan({goal}, optimal=False{check})"
        figures = f"expected_cost={self.expected_cost:.4g}, expected_sdp={self.expected_sdp:.4g}"
        return f"Plan({goal}, {figures}, optimal={self.optimal}{'' if self.reached else ', reached=False'}{check})"

    def to_dict(self) -> dict[str, Any]:
        """The decision, the goal, the first test and the expected figures, as values that JSON can hold."""
        names = ["target", "positive", "threshold", "first_test", "expected_cost", "expected_sdp"]
        names += ["among_positives", "among_negatives", "among", "optimal", "reached", "share_reached"]
        return super().to_dict() | {name: plain(getattr(self, name)) for name in names}

    def next(self, evidence: Mapping[Any, Any] | None = None, *, unavailable: Iterable[Any] = ()) -> str | None:
        """The test to run next, or None to stop.

        The `evidence` may be on any variables but the target, in any order; its tests count against the budget.
        `unavailable` tests are not asked for, though the decision to agree with is still the one with all of them.
        """
        test = _step(plan_for(self, evidence), evidence, unavailable, reported=False)[1].test[0]
        return None if test == STOP else self.features[test]

    def run(self, fetch: Callable[[str], Any], evidence: Mapping[Any, Any] | None = None) -> Run:
        """Take one case to its stop. ``fetch(feature)`` is called once for each test that it needs; None is
        unavailable."""
        if not callable(fetch):
            raise InputError(f"run takes a function from a feature's name to its value, not a {type(fetch).__name__}.")
        setting, plan = self._setting, plan_for(self, evidence)
        given = setting_of(plan).question(evidence)
        known, tests, unavailable = {} if evidence is None else dict(evidence), list[str](), list[str]()
        while (test := (step := _step(plan, known, unavailable, reported=False)[1]).test[0]) != STOP:
            value = fetch(name := self.features[test])
            plan = plan_for(plan, {name: value})
            if math.isnan(setting_of(plan).problem.schema.nodes[setting.problem.features[test]].code(value)):
                unavailable.append(name)
            else:  # The result takes the place of a blank, or of an uncertain finding.
                known = {key: old for key, old in known.items() if matching(key, self.features) != name}
                known[name], tests = value, [*tests, name]
        cost = setting.costs_in(given).total(setting.subset(given, tests))
        reached = None if self.stop_at is None else bool(self._planner.rules.is_met(step)[0])
        return Run(setting.outcomes[step.outcome[0]], step.bounded(0), tuple(tests), cost, known, reached)

    def apply(self, frame: Any) -> Any:
        """Replay past cases: each row reveals only the tests that the plan asks for, and a blank is unavailable.

        Returns a pandas frame with the rows' index and the columns `decision` (True for positive under a threshold on
        a network, and otherwise the outcome's label), `probability`,
        `sdp`, `sdp_lower`, `sdp_upper`, `sdp_guarantee`, `tests` (a tuple, in the order run), `cost` and, with a
        `stop_at`, `reached`.
        """
        return by_partition(self.apply, frame, lambda table: frames.replayed(*_following(self, table)))

    def predict(self, frame: Any) -> Any:
        """Advise on open cases: each row's cells are its evidence, and a blank is a test not yet run.

        Returns the table with the further columns `decision`, `probability`, `probability_lower`,
        `probability_upper`, `sdp`, `sdp_lower`, `sdp_upper`, `sdp_guarantee`, `next_test` (a feature or "stop"),
        `cost` (so far) and, with a `stop_at`, `reached`. A name that the table has already gets the prefix `unswayed_`.
        """
        return by_partition(self.predict, frame, lambda table: joined(table, advice_on_rows(self, table)))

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
        ladder, and any other stops unsettled. A "ladder" is one fixed order, with a running total. `held_out` rows
        check the protocol itself, for the floors of the plan's own check. `target` and `positive` are as in `validate`.
        """
        asked, floors = Asked(held_out, None, None, target, positive), floors_of(self.held_out, len(self.outcomes))
        return frozen_plan(self._setting, self._planner, shape, max_nodes, asked, floors)

    def to_mermaid(self, *, max_nodes: int = 300) -> str:
        """The flowchart as Mermaid text. Past `max_nodes`, the rarest branches end in a dashed "Go on with" box."""
        return flowcharts.mermaid(flowchart_of(self, max_nodes))

    def to_dot(self, *, max_nodes: int = 300) -> str:
        """The flowchart in Graphviz's DOT language; see `to_mermaid`."""
        return flowcharts.dot(flowchart_of(self, max_nodes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan with its model as one .json file, for `load_plan`. It is replaced whole or not at all."""
        records.write_plan(self._setting, self._goal, path)


def load_plan(path: str | os.PathLike[str], *, rule: Any = None) -> Plan:
    """The plan that `Plan.save` wrote. No file holds a classifier or a function of your own: give that as `rule`."""
    source = checked_path(path, "plan")
    setting, goal = records.read_plan(read_document(source, "plan"), source, rule)
    with located(source):
        return make_plan(setting, **goal)


def planner_of(plan: Plan) -> Planner:
    """For the package's own use, as are the functions below."""
    return plan._planner  # noqa: SLF001 (its own module)


def plan_for(plan: Plan, table: Any) -> Plan:
    """The plan that can follow a frame, or one case's evidence, with the values there that no past case had."""
    setting = widened(setting_of(plan), table)
    return plan if setting is setting_of(plan) else replace(plan, _setting=setting)


def _following(plan: Plan, table: Any) -> tuple[Setting, Planner, Any]:
    plan = plan_for(plan, frame := setting_of(plan).frame_of(table))
    return setting_of(plan), planner_of(plan), frame


def advice_on_rows(plan: Plan, table: Any) -> Any:
    """The columns that `Plan.predict` adds."""
    return frames.advice(*_following(plan, table))


def chances_of(plan: Plan, frame: Any) -> np.ndarray:
    """For each row and outcome, at the row's stop. The frame has a column for every feature."""
    setting, planner, frame = _following(plan, frame)
    return replay(planner, encode_cases(setting.problem.schema, frame)[:, planner.columns]).last.chances


def flowchart_of(plan: Plan, max_nodes: int, late: Late = never) -> flowcharts.Box:
    limit = int(checked_number("max_nodes", max_nodes, 1, MAX_NODES))
    return flowcharts.boxes_of(tree_of(planner_of(plan), limit, late), setting_of(plan))


def _step(plan: Plan, evidence: Any, unavailable: Iterable[Any], reported: bool) -> tuple[Any, Steps]:
    setting, closed = setting_of(plan), np.zeros((1, len(plan.features)), bool)
    problem = setting.question(evidence)
    closed[0, list(setting.subset(setting.problem, any_of(unavailable)))] = True
    planner = planner_of(plan)
    if problem.schema is not setting.problem.schema:  # The case has uncertain findings.
        planner = planner.widened(replace(setting.problem, network=problem.network))
    case = problem.untested()
    case[:, planner.columns[closed[0]]] = setting.problem.as_results(case[:, planner.columns])[:, closed[0]]
    step = planner.steps(case, closed, reported=reported)
    if step.outcome[0] == IMPOSSIBLE:
        raise impossible(problem.network, problem.evidence)
    return problem, step


def standing_of(plan: Plan, evidence: Mapping[str, Any], unavailable: Sequence[str]) -> Standing:
    setting, planner, (problem, step) = setting_of(plan), planner_of(plan), _step(plan, evidence, unavailable, True)
    bars = setting.error_bars(case := problem.untested(), getattr(problem, "network", None))
    return Standing(
        evidence=dict(evidence),
        unavailable=tuple(unavailable),
        is_positive=bool(step.outcome[0] == POSITIVE) if len(plan.outcomes) == 2 else None,
        probability=None if math.isnan(step.probability[0]) else float(step.probability[0]),
        interval=None if bars is None else (float(bars.lower[0]), float(bars.upper[0])),
        sdp=step.bounded(0),
        cost=setting.costs.total(np.flatnonzero(~np.isnan(case[0, planner.columns]))),
        next_test=None if step.test[0] == STOP else plan.features[step.test[0]],
        reached=None if plan.stop_at is None else bool(planner.rules.is_met(step)[0]),
        decision=plan.outcomes[step.outcome[0]],
    )
