"""Error bars on an expected SDP: its spread over networks drawn from the posterior."""

from typing import TYPE_CHECKING

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.decider import Sampling
from unswayed.core.errors import TooLarge
from unswayed.core.schema import Subset
from unswayed.engines.problem import FEWEST_MODELS
from unswayed.networks.agreement.blocks import decompose
from unswayed.networks.agreement.sampled import Sample
from unswayed.networks.agreement.summed import agreement
from unswayed.networks.errorbars import draw_networks

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem

_CASES_A_DRAW, _WORK_A_DRAW = 2000, 8e6


def posterior_interval(
    problem: "ThresholdProblem", subset: Subset, coverage: float, sampling: Sampling, clock: Clock, draws: int
) -> tuple[float, float] | None:
    """The central interval of a set's agreement; None if the time was too short for enough draws."""
    values: list[float] = []
    for network in draw_networks(problem.network, draws, np.random.default_rng(sampling.seed)):
        if clock.stopped():
            break
        drawn = problem.on_network(network)
        try:
            values.append(agreement(decompose(drawn), subset, _WORK_A_DRAW).overall)
        except TooLarge:
            sample = Sample(drawn, _CASES_A_DRAW, sampling, 2 + len(values))
            values.append(sample.score("robustness", subset, clock.overdue))
        clock.show(f"{len(values)} of {draws} models drawn")
    if len(values) < FEWEST_MODELS:
        return None
    lower, upper = np.quantile(values, [(1 - coverage) / 2, (1 + coverage) / 2])
    return float(lower), float(upper)
