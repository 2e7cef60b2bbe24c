"""The diagram of any plan, with stages where it needs them.

A plan in rounds is frozen as it is. Under any other whose rule is no sum, stages take the cases that the nodes do not
decide: those past the nodes that were grown, and all that come to a measurement, which has too many results for nodes.
"""

from dataclasses import replace

import numpy as np

from unswayed.core.decider import UNDECIDED
from unswayed.core.diagrams import ALMOST_CERTAIN, HAND_OVER, Diagram
from unswayed.core.errors import InputError
from unswayed.engines.setting import Setting
from unswayed.policies.following import Follower
from unswayed.policies.freezing.batteries import diagram_of
from unswayed.policies.freezing.freeze import limits_of
from unswayed.policies.freezing.ladders import total_with_blanks
from unswayed.policies.freezing.pool import pool_of, questions_of
from unswayed.policies.planner import Planner
from unswayed.policies.replay import replay
from unswayed.policies.rounds.efforts import FINE, MODERATE
from unswayed.policies.rounds.staging import tail_of

_CASES = 4000
_FEW_LEFT = 0.005  # the share of cases that nodes may hand over, and need no tail


def staged_diagram(setting: Setting, planner: Planner, shape: str, max_nodes: int, effort: float = 1.0) -> Diagram:
    """The diagram of a setting's plan. The other arguments are those of `freeze`."""
    problem, goal, seed = setting.problem, planner.goal, setting.sampling.seed
    bare = Diagram(questions_of(problem, seed), (HAND_OVER,), None, None, limits_of(goal), stages=planner.stages)
    if planner.stages:
        if shape == "ladder" or problem.battery is not None:
            kind = "A ladder" if shape == "ladder" else "A battery's protocol"
            raise InputError(f"{kind} asks one question at a time. To freeze one, plan without rounds.")
        total = total_with_blanks(problem, pool_of(problem, _CASES, (seed, 7)), is_strict=True)
        return replace(bare, total=total) if total is not None and total.is_exact else bare
    diagram = diagram_of(planner, shape, max_nodes, effort)
    if diagram.total is not None or diagram.scales or min(goal.stop_at or (0,)) > ALMOST_CERTAIN:
        return diagram
    ends = replay(Follower(diagram, problem.outcomes, setting.costs), pool_of(problem, _CASES, (seed, 7)).values).last
    if np.mean(ends.outcome == UNDECIDED) <= _FEW_LEFT:
        return diagram
    is_alone = goal.stop_at is None or bool((ends.outcome == UNDECIDED).all())
    stages = tail_of(setting, goal, FINE if effort == 1 else MODERATE, is_alone)
    # Stages do not know what the nodes have spent, so under a budget they stand alone.
    return replace(bare if goal.stop_at is None else diagram, stages=stages)
