"""From a battery's plan to its protocol: each scale is frozen by itself, with an equal part of the doubt allowed.

So whichever stops a case comes to, their doubts add up to no more than the plan's. Each scale keeps the floors of its
own outcomes.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.batteries import DECISIVE, Member
from unswayed.core.diagrams import ALMOST_CERTAIN, HAND_OVER, Diagram, Node, Scale, Stop
from unswayed.core.errors import InputError
from unswayed.core.objective import Objective
from unswayed.core.outputs import SEVERAL, starts_of
from unswayed.policies.following import Follower
from unswayed.policies.freezing.freeze import freeze, limits_of
from unswayed.policies.freezing.pool import pool_of
from unswayed.policies.planner import Planner
from unswayed.policies.replay import replay

_TRIED_CASES = 5000  # on which a scale's diagram is compared with its ladder
_DIGITS = 4  # of a stop's SDP


def diagram_of(planner: Planner, shape: str, max_nodes: int, effort: float = 1.0) -> Diagram:
    """The diagram of any plan. The arguments are those of `freeze`."""
    if (battery := planner.problem.battery) is None:
        return freeze(planner, shape, max_nodes, effort)
    if planner.objective.stop_at is None:
        raise InputError("A battery's protocol takes each scale to its own stop, so plan with stop_at, not a budget.")
    sharing, scales = max(sum(len(member.columns) > 1 for member in battery.members), 1), []
    for place, member in enumerate(battery.members):
        own = Planner(member.rule, _objective_of(planner, place, sharing), planner.sampling)
        diagram = _cheapest(own, shape, max(max_nodes // sharing, 1), effort)
        nodes = tuple(_calibrated(node, planner, sharing) for node in diagram.nodes)
        tests = tuple(member.columns.tolist())
        scales.append(Scale(member.name, member.rule.outcomes, tests, replace(diagram, nodes=nodes)))
    if battery.combine:  # The scale that is likeliest to decide, for its cost, goes first.
        worths = [_worth(planner, member, DECISIVE[battery.combine]) for member in battery.members]
        scales = [scales[place] for place in np.argsort(np.negative(worths), kind="stable")]
    questions, limits = planner.problem.questions, limits_of(planner.objective)
    return Diagram(questions, (HAND_OVER,), None, None, limits, scales=tuple(scales), combine=battery.combine)


def _objective_of(planner: Planner, place: int, sharing: int) -> Objective:
    """The objective of the scale at this `place`, where so many are `sharing` the doubt. One item is simply asked."""
    battery, objective = planner.problem.battery, planner.objective
    assert battery is not None and objective.stop_at is not None
    columns, levels, ceilings = battery.members[place].columns, np.array(objective.stop_at), objective.ceilings
    if battery.combine is None:  # A case is held to the highest level of its outcomes, whichever the others' are.
        own = slice(*starts_of(battery.outputs)[place : place + 2])
        levels, ceilings = np.maximum(levels[own], np.delete(levels, own).max()), ceilings and ceilings[own]
    return replace(
        objective,
        costs=objective.costs.of(columns.tolist()),
        required=(objective.required | battery.forces.any(axis=1))[columns],  # An alert's item then counts at once.
        allowed=objective.allowed[columns],
        stop_at=tuple((1 - (1 - levels) * (len(columns) > 1) / sharing).tolist()),
        ceilings=ceilings,
    )


def _cheapest(planner: Planner, shape: str, max_nodes: int, effort: float) -> Diagram:
    """A scale's ladder, or else its diagram if that is allowed and costs less."""
    ladder = freeze(planner, "ladder", max_nodes, effort)
    if shape == "ladder":
        return ladder
    costs, values = planner.objective.costs, pool_of(planner.problem, _TRIED_CASES, (planner.sampling.seed, 10)).values

    def cost_of(diagram: Diagram) -> float:
        return costs.spent(replay(Follower(diagram, planner.problem.outcomes, costs), values).turns > 0).mean()

    return min(ladder, freeze(planner, shape, max_nodes, effort), key=cost_of)


def _calibrated(node: Node, planner: Planner, sharing: int) -> Node:
    """The node with a calibrated SDP. Its doubt grows as that of a case does in which all scales have as much."""
    if not isinstance(node, Stop) or node.sdp is None or node.sdp == 1 or not (calibration := planner.calibration()):
        return node
    outcome, doubt = SEVERAL if planner.problem.outputs else node.outcome, min(sharing * (1 - node.sdp), 0.5)
    growth = (1 - calibration.sdps(np.array(1 - doubt), np.array(outcome)).item()) / doubt
    return node._replace(sdp=min(max(round(1 - growth * (1 - node.sdp), _DIGITS), 0.0), ALMOST_CERTAIN))


def _worth(planner: Planner, member: Member[Any], decisive: int) -> float:
    """The share of cases that a scale decides, for the cost of all its items."""
    cost = planner.objective.costs.total(member.columns.tolist())
    return member.rule.outcome_shares(planner.sampling.seed)[decisive] / cost if cost else math.inf
