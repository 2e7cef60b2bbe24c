"""The numbers of a model that one case's decision rests on, by name."""

import math
from dataclasses import dataclass

from unswayed.core.errors import public
from unswayed.core.results import Result
from unswayed.networks.errorbars.sensitivity import Entry, sensitivity
from unswayed.networks import Network
from unswayed.networks.problem import ThresholdProblem


@public
@dataclass(frozen=True)
class Influence(Result):
    """One number of a table: `value` is the probability that `variable` is in `state`, `given` its parents' states.

    As it moves, the rest of its row is scaled in proportion. `slope` is how fast the case's probability then changes,
    and `turns_at` the nearest value that turns the decision, or None if none does. `share` is the row's part of the
    variance of the case's probability, or None for a model without counts.
    """

    variable: str
    state: str
    given: dict[str, str]
    value: float
    slope: float
    share: float | None
    turns_at: float | None


def influences_on(
    problem: ThresholdProblem, model: Network, count: int
) -> tuple[tuple[Influence, ...], Influence | None]:
    """The `count` weightiest rows of `model`, and the least change that turns the decision.

    The problem's own network may go on with uncertain findings, which are no numbers of the model.
    """
    rows, least = sensitivity(
        problem.network,
        {problem.target: problem.is_positive},
        problem.evidence,
        problem.threshold,
        count=count,
        fixed=range(len(model.nodes), len(problem.network.nodes)),
        memory_limit=problem.memory_limit,
    )
    return tuple(_named(model, entry) for entry in rows), None if least is None else _named(model, least)


def _named(model: Network, entry: Entry) -> Influence:
    node, parents = model.nodes[entry.variable], [model.nodes[parent] for parent in model.parents[entry.variable]]
    given = {parent.name: parent.states[code] for parent, code in zip(parents, entry.row, strict=True)}
    share, turns_at = (None if math.isnan(number) else number for number in (entry.share, entry.turns_at))
    return Influence(node.name, node.states[entry.state], given, entry.value, entry.slope, share, turns_at)
