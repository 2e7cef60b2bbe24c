"""The numbers of a model that one case's decision rests on, by name."""

import math
from typing import TYPE_CHECKING

from unswayed.engines.influences import Influence
from unswayed.networks import Network
from unswayed.networks.errorbars.sensitivity import Entry, sensitivity

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem


def influences_on(problem: "ThresholdProblem", count: int, own: int) -> tuple[tuple[Influence, ...], Influence | None]:
    """The `count` weightiest rows of the network's first `own` tables, and the least change that turns the decision.

    Any further tables are uncertain findings, which are no numbers of the model.
    """
    model = problem.network
    rows, least = sensitivity(
        problem.network,
        {problem.target: problem.is_positive},
        problem.evidence,
        problem.threshold,
        count=count,
        fixed=range(own, len(model.nodes)),
        memory_limit=problem.memory_limit,
    )
    return tuple(_named(model, entry) for entry in rows), None if least is None else _named(model, least)


def _named(model: Network, entry: Entry) -> Influence:
    node, parents = model.nodes[entry.variable], [model.nodes[parent] for parent in model.parents[entry.variable]]
    given = {parent.name: parent.states[code] for parent, code in zip(parents, entry.row, strict=True)}
    share, turns_at = (None if math.isnan(number) else number for number in (entry.share, entry.turns_at))
    return Influence(node.name, node.states[entry.state], given, entry.value, entry.slope, share, turns_at)
