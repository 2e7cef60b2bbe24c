"""What an engine for plans is given, and what it offers.

A batch is an array of `values` with a column for each feature and NaN where it has not been run, beside a mask of the
tests that are `available`: not yet run, not excluded and not unavailable.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from unswayed.core.errors import TooLarge
from unswayed.core.objective import Objective
from unswayed.core.odds import logistic
from unswayed.core.protocols import Sampling, Steps
from unswayed.networks.agreement.blocks import Blocks, decompose
from unswayed.networks.problem import decided


@dataclass(frozen=True, eq=False)
class Request:
    """For an engine: no table of it may have over `most_cells`, and no lattice over `most_cases`."""

    problem: Any
    objective: Objective
    sampling: Sampling
    most_cells: int
    most_cases: int

    @cached_property
    def blocks(self) -> Blocks | None:
        """Those of a threshold on a network, unless they are too large."""
        problem = self.problem
        if not problem.partition or not math.isfinite(problem.log_odds):
            return Blocks(problem.log_odds, problem.threshold, ())
        sizes = [problem.network.sizes[feature] for feature in problem.features]
        if any(
            len(part) > 1 and math.prod(sizes[test] for test in part) > self.most_cells for part in problem.partition
        ):
            return None
        try:
            return decompose(problem)
        except TooLarge:
            return None


class PlanEngine(Protocol):
    """Made from a `Request`, or raises `TooLarge` to leave it to the next. `batch` is as in `Policy`."""

    is_optimal: bool
    batch: int

    def covers(self, values: np.ndarray, available: np.ndarray) -> np.ndarray:
        """The cases that it can answer for. Each of the others gets an engine of its own, made from its evidence."""

    def steps(self, values: np.ndarray, available: np.ndarray, reported: bool) -> Steps: ...


def steps_at(log_odds: np.ndarray, cut: float) -> Steps:
    """Steps that stop at these log-odds, with the SDP still to be filled in."""
    return Steps.blank(len(log_odds))._replace(outcome=decided(log_odds, cut), probability=logistic(log_odds))
