"""The saved plans of decisions on a network. docs/plans.md describes the files."""

from collections.abc import Mapping
from typing import Any

from unswayed.core.documents import require
from unswayed.engines.problem import Problem
from unswayed.engines.saved import SavedPlan
from unswayed.networks.arguments import network_problem
from unswayed.networks.inference import MEMORY_LIMIT


class _NetworkPlan(SavedPlan, kw_only=True):
    network: Any  # a `Network`, which has a format of its own


class ByOutcomePlan(_NetworkPlan):
    """The saved plan of a decision by one threshold, with a `stop_at` that may have a level for each outcome."""

    target: str
    positive: list[Any]
    threshold: float

    def problem(self, given: Mapping[str, Any]) -> Problem:
        limit = given.get("memory_limit", MEMORY_LIMIT)
        choice = self.positive, self.threshold, None, None
        return network_problem(self.network, self.target, *choice, self.features, limit)


class ThresholdPlan(ByOutcomePlan):
    """The same in the first format, whose `stop_at` is one level."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not isinstance(self.stop_at, dict), '"stop_at" must be a number or null in this format')


class ChoicePlan(_NetworkPlan):
    """The saved plan of a decision by zones, by utilities, or for the likeliest state."""

    target: str
    positive: list[Any] | None = None
    thresholds: list[float] | None = None
    utilities: dict[str, dict[str, float]] | None = None

    def problem(self, given: Mapping[str, Any]) -> Problem:
        choice = self.positive, self.thresholds, None, self.utilities
        limit = given.get("memory_limit", MEMORY_LIMIT)
        return network_problem(self.network, self.target, *choice, self.features, limit)
