"""What the saved forms of all plans share. docs/plans.md describes the files."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from unswayed.core.documents import DAMAGED, Finite, Place, Record, require
from unswayed.core.errors import InputError, located
from unswayed.core.estimates import Within
from unswayed.core.saved_figures import SavedCheck, SavedObserved, check_among
from unswayed.core.saved_stages import SavedStage
from unswayed.engines.calibration import KNOTS, Calibration
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting, checked_costs, checked_sampling

_Curve = Annotated[tuple[Finite, ...], Meta(min_length=len(KNOTS), max_length=len(KNOTS))]
_Curves = Annotated[tuple[_Curve, ...], Meta(min_length=1)]


class _Test(NamedTuple):
    name: str
    cost: float
    group: Place


class _Calibration(Record):
    doubts: _Curves
    losses: _Curves | None

    def __post_init__(self) -> None:
        for curves in map(np.array, filter(None, (self.doubts, self.losses))):
            require((np.diff(curves) >= 0).all() and (curves >= KNOTS).all(), "a curve must rise, and lower no doubt")

    def curves(self) -> Calibration:
        return Calibration(np.array(self.doubts), None if self.losses is None else np.array(self.losses))


class SavedPlan(Record, kw_only=True):
    """A plan's tests, costs and goal. A subclass adds the keys that a `Problem.record` gives, and reads them back.

    Its methods are `given` what a file leaves to whoever opens it, and a pickle holds: "n_jobs", "memory_limit", and
    the "model" that is a user's own rule.
    """

    tests: tuple[_Test, ...]
    group_costs: tuple[float, ...]
    budget: float | None = None
    stop_at: float | dict[str, float] | None = None
    require: list[str]
    exclude: list[str]
    seed: int
    precision: float
    calibration: _Calibration | None = None
    observed: SavedObserved | None = None
    held_out: SavedCheck | None = None
    rounds: Annotated[int, Meta(ge=1)] | None = None
    stages: tuple[SavedStage, ...] = ()
    stages_hash: str = ""
    within: Within | None = None

    def __post_init__(self) -> None:
        require(bool(self.stages) == bool(self.rounds), '"rounds" and "stages" go together')
        groups = len(self.group_costs) or 1
        require(all(test.group < groups for test in self.tests), 'a group is no place in "group_costs"')

    @property
    def features(self) -> list[str]:
        """The names of the tests."""
        return [test.name for test in self.tests]

    @property
    def needs_rule(self) -> bool:
        """Whether its rule is the user's own, which no file holds."""
        return False

    @abstractmethod
    def problem(self, given: Mapping[str, Any]) -> Problem:
        """The problem whose record this holds."""

    def check_rule(self, problem: Problem, model: Any) -> None:
        """Refuse a user's `model` that is not the one that the plan was saved with."""

    def setting(self, given: Mapping[str, Any]) -> Setting:
        """The problem with its costs and its sampling."""
        sampling, problem = checked_sampling(self.precision, self.seed, given.get("n_jobs")), self.problem(given)
        tests = sorted(self.tests, key=lambda test: problem.schema.index(test.name))
        if tuple(problem.schema.index(test.name) for test in tests) != problem.features:
            raise InputError("A test is listed twice, or not at all.")
        costs = checked_costs([test.cost for test in tests], [test.group for test in tests], self.group_costs or [0])
        with located(DAMAGED):
            check_among(len(problem.outcomes), self.held_out, self.observed)
        return Setting(problem, costs, sampling, calibration=self.calibration.curves() if self.calibration else None)
