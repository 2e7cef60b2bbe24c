"""A decision's arguments, checked once and turned into integer codes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from unswayed.core.costs import LEAST_COST, MOST_COST, Costs, Menu, allowance
from unswayed.core.decider import BLANK, Sampling
from unswayed.core.errors import InputError, checked_number, checked_whole, listed, unknown
from unswayed.core.names import matching
from unswayed.core.parallel import worker_count
from unswayed.core.schema import Subset
from unswayed.core.values import is_no_result
from unswayed.engines.calibration import Calibration
from unswayed.engines.past import PastRows
from unswayed.engines.problem import Problem
from unswayed.tables import read_costs
from unswayed.tables.frames import is_bare
from unswayed.tables.plain import later_frame
from unswayed.tables.roles import is_several, several

MAX_FEATURES = 5000


def as_list(names: Any) -> list[Any]:
    """One name or many, as a list."""
    return list(names) if is_several(names) else [names]


def checked_budget(budget: Any, menu: Menu) -> float:
    """A user's budget, which must cover the tests that are required."""
    limit = checked_number("The budget", budget)
    if menu.least_cost > allowance(limit):
        raise InputError(
            f"The tests that are required, are gates or have a forcing answer cost {menu.least_cost:g}, which is "
            f"over the budget of {limit:g}."
        )
    return limit


def checked_sampling(precision: Any, seed: Any, n_jobs: Any) -> Sampling:
    precision = checked_number("The precision", precision, 0, 0.5, ends="()")
    return Sampling(precision, checked_whole("seed", seed), worker_count(n_jobs))


def checked_costs(own: Sequence[Any], groups: Sequence[int], shared: Sequence[Any]) -> Costs:
    amounts = [checked_number("A cost", amount, ends="[)") for amount in (*own, *shared)]
    if extreme := [amount for amount in amounts if amount and not LEAST_COST <= amount <= MOST_COST]:
        raise InputError(
            f"A cost is 0, or lies between {LEAST_COST:g} and {MOST_COST:g}; not {extreme[0]:g}. Change the unit."
        )
    return Costs(np.array(amounts[: len(own)]), np.array(groups, int), np.array(amounts[len(own) :]))


def priced(
    names: list[str], costs: Any, others: Collection[str], unused: Collection[str] = (), free: Collection[str] = ()
) -> Costs:
    """The costs of these tests, from a user's mapping or table; without one, 1 each but for the `free` ones.

    `others` and `unused` may have costs, which are dropped; the latter with a warning.
    """
    if costs is None:
        return checked_costs([float(name not in free) for name in names], [0] * len(names), [0.0])
    own, groups, shared = read_costs(costs, names, others, left_out=unused)
    numbers = {group: number for number, group in enumerate(shared, start=1)}
    places = [numbers[groups[name]] if name in groups else 0 for name in names]
    return checked_costs([own[name] for name in names], places, [0.0, *shared.values()])


@dataclass(frozen=True, eq=False)
class Setting:
    """A decision as every engine takes it: a `problem` with no evidence, its features' `costs`, and how to sample.

    `past` has the rows that the problem was learned from, for as long as they are at hand. `calibration` is set only
    where it cannot be fitted to those: in a saved decision, and in a fold's. To get it, call `calibration_of`.
    `total_doubt` is from a saved plan with `within`: the part of the doubt that its rows left to a stop on a total.
    """

    problem: Problem
    costs: Costs
    sampling: Sampling
    past: PastRows | None = None
    calibration: Calibration | None = None
    total_doubt: float | None = None

    @property
    def outcomes(self) -> tuple[Any, ...]:
        return self.problem.outcomes

    def at_threshold(self, level: float) -> "Setting":
        """The same decision at another threshold or cut-off."""
        problem = self.problem.at_threshold(level)
        return replace(self, problem=problem, past=self.past and self.past.under(problem))

    def frame_of(self, table: Any) -> Any:
        """A table of later cases as a pandas frame."""
        frame = later_frame(self.problem.schema, table)
        return self.problem.named(frame) if is_bare(table) else frame

    def by_outcome(self, values: Iterable[Any]) -> dict[Any, Any]:
        return dict(zip(self.outcomes, values, strict=True))

    @cached_property
    def features(self) -> tuple[str, ...]:
        return self.names(self.problem.features)

    def names(self, positions: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.problem.schema.nodes[position].name for position in positions)

    def question(self, evidence: Any) -> Problem:
        """The problem of one case. A test that was asked for in vain is BLANK, if the rule decides on that."""
        problem, codes = self.problem.encode_evidence(evidence)
        given = {} if evidence is None else dict(evidence)
        if marked := [name for name, value in given.items() if is_no_result(value) and matching(name, self.features)]:
            results = problem.as_results(problem.given(codes).untested()[:, list(problem.features)])[0]
            blanks = [problem.features[test] for test in self.subset(problem, marked) if results[test] == BLANK]
            codes = {**codes, **dict.fromkeys(blanks, BLANK)}
        return problem.given(codes)

    def subset(self, problem: Problem, names: Any) -> Subset:
        """The named features that the problem has not yet observed."""
        if not (names := as_list(names)):
            return ()
        known, wanted = dict(zip(self.features, self.problem.features, strict=True)), set()
        variables = self.problem.schema.variables
        for name in filterfalse(self.problem.schema.is_unread, names):
            if (match := matching(name, variables)) is None or match not in known:
                raise unknown("feature", name, known)
            wanted.add(known[match])
        return tuple(index for index, feature in enumerate(problem.features) if feature in wanted)

    def spelled(self, names: Any) -> list[str]:
        """The named features, if any, as the model spells them."""
        return [self.features[index] for index in self.subset(self.problem, several(names))]

    def costs_in(self, problem: Problem) -> Costs:
        """The costs of the problem's own features. Its evidence is paid for, and so are the groups of that."""
        observed = [index for index, feature in enumerate(self.problem.features) if feature in problem.evidence]
        return self.costs.after(observed).of(sorted({*range(len(self.features))} - {*observed}))

    def menu(self, problem: Problem, require: Any, exclude: Any) -> Menu:
        """What the problem can still buy. A gate or a test with a forcing answer is required, named or not."""
        required, excluded = self.subset(problem, require), self.subset(problem, exclude)
        if unread := [*filter(self.problem.schema.is_unread, as_list(require))]:
            raise InputError(f"The rule never reads {listed(unread)}. To have it as a test, name it in features.")
        if both := sorted({*required} & {*excluded}):
            names = self.names(problem.features[index] for index in both)
            raise InputError(f"A test cannot be both required and excluded: {listed(names)}.")
        if forcing := sorted({*problem.forcing} & {*excluded}):
            names = self.names(problem.features[index] for index in forcing)
            raise InputError(f"A test with a forcing answer is always asked, so {listed(names)} cannot be excluded.")
        if gating := sorted({*problem.gating} & {*excluded}):
            names = self.names(problem.features[index] for index in gating)
            raise InputError(f"A gate says which other items apply, so {listed(names)} cannot be excluded.")
        required = tuple(sorted({*required, *problem.forcing, *problem.gating}))
        optional = tuple(sorted({*range(len(problem.features))} - {*required, *excluded}))
        return Menu(self.costs_in(problem), required, optional)
