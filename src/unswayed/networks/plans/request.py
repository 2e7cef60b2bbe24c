"""What an engine for plans on a network is given."""

from dataclasses import dataclass

import numpy as np

from unswayed.core.decider import Sampling, Steps
from unswayed.core.objective import Objective
from unswayed.core.odds import decided, logistic
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.posterior import NetworkProblem


@dataclass(frozen=True, eq=False)
class Request:
    """A problem and an objective, for an engine that lists no more than `most_cases` partial cases.

    It has `blocks` if the problem is a threshold, and they are not too large.
    """

    problem: NetworkProblem
    objective: Objective
    sampling: Sampling
    most_cases: float
    blocks: BlockModel | None = None


def steps_at(log_odds: np.ndarray, cut: float) -> Steps:
    """Steps that stop at these log-odds, with the SDP still to be filled in."""
    return Steps.impossible(len(log_odds))._replace(outcome=decided(log_odds, cut), probability=logistic(log_odds))
