"""What an engine for plans on a network is given."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unswayed.core.errors import TooLarge
from unswayed.core.objective import Objective
from unswayed.core.odds import decided, logistic
from unswayed.core.protocols import Sampling, Steps
from unswayed.networks.agreement.blocks import Blocks, decompose


@dataclass(frozen=True, eq=False)
class Request:
    """A problem and an objective. No table of the engine may have over `most_cells`, nor a lattice `most_cases`."""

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


def steps_at(log_odds: np.ndarray, cut: float) -> Steps:
    """Steps that stop at these log-odds, with the SDP still to be filled in."""
    return Steps.blank(len(log_odds))._replace(outcome=decided(log_odds, cut), probability=logistic(log_odds))
