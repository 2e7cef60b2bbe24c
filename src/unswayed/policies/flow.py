"""A plan as a tree of bounded size, to be drawn. The likeliest branches are followed first."""

import heapq
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from unswayed.core.decider import GUARANTEES, STOP
from unswayed.core.results import Bounded
from unswayed.policies.expectations import results_of
from unswayed.policies.planner import Planner

MAX_DEPTH = 60


@dataclass(frozen=True, eq=False)
class TreeNode:
    """A node of the tree: a "test" with its `branches`, a "stop", or a "cut", where the plan goes on unseen.

    `share` is the share of all cases that come here. `probability`, and a stop's `sdp`, are means over those cases.
    A stop has not `reached` its goal if it falls short of `stop_at`.
    """

    kind: Literal["test", "stop", "cut"]
    test: int | None
    share: float
    probability: float
    outcome: int | None = None
    sdp: Bounded | None = None
    reached: bool = True
    branches: tuple[tuple[tuple[float, ...], "TreeNode"], ...] = ()

    @cached_property
    def shape(self) -> Hashable:
        """A key that nodes share if they tell their reader to do the same. No cut does, as what follows is unknown."""
        if self.kind == "cut":
            return self
        return self.test, self.outcome, self.reached, tuple((states, node.shape) for states, node in self.branches)


def tree_of(planner: Planner, max_nodes: int) -> TreeNode:
    """The plan's tree, of `max_nodes` at most. A measurement is cut, since what follows depends on its very value."""
    cases = list(planner.problem.untested())
    nodes, results = _nodes(planner, planner.problem.untested(), np.ones(1)), {}
    pending = [(-1.0, 0, 0)]
    while pending:
        _, index, depth = heapq.heappop(pending)
        node = nodes[index]
        if node.test is None or depth == MAX_DEPTH:
            continue
        found = results_of(planner, cases[index][None], node.test, may_estimate=True)
        if found is None or len(nodes) + len(found[0]) > max_nodes:
            continue
        _, after, shares = found
        results[index] = list(enumerate(after[:, planner.columns[node.test]].tolist(), start=len(nodes)))
        cases += list(after)
        nodes += _nodes(planner, after, node.share * shares)
        for child, _ in results[index]:
            heapq.heappush(pending, (-nodes[child].share, child, depth + 1))
    for index in sorted(results, reverse=True):
        alike: dict[Hashable, list[tuple[float, TreeNode]]] = {}
        for child, state in results[index]:
            alike.setdefault(nodes[child].shape, []).append((state, nodes[child]))
        branches = [(tuple(state for state, _ in same), _merged([node for _, node in same])) for same in alike.values()]
        nodes[index] = replace(nodes[index], kind="test", branches=tuple(branches))
    return nodes[0]


def _nodes(planner: Planner, cases: np.ndarray, shares: np.ndarray) -> list[TreeNode]:
    steps, nodes = planner.steps(cases, reported=False), []
    reached = steps.reached | (planner.objective.stop_at is None)
    for row, test in enumerate(steps.test.tolist()):
        node = TreeNode("cut", test, float(shares[row]), float(steps.probability[row]))
        if test == STOP:
            outcome, sdp = int(steps.outcome[row]), steps.bounded(row)
            node = replace(node, kind="stop", test=None, outcome=outcome, sdp=sdp, reached=bool(reached[row]))
        nodes.append(node)
    return nodes


def _merged(nodes: Sequence[TreeNode]) -> TreeNode:
    """One node for several of one shape."""
    first, shares = nodes[0], [node.share or np.finfo(float).tiny for node in nodes]
    if len(nodes) == 1:
        return first
    sdp = None
    if sdps := [node.sdp for node in nodes if node.sdp is not None]:
        value, lower, upper = np.average([(one.value, one.lower, one.upper) for one in sdps], 0, shares).tolist()
        sdp = Bounded(value, lower, upper, max((one.guarantee for one in sdps), key=GUARANTEES.index))
    return replace(
        first,
        share=sum(node.share for node in nodes),
        probability=float(np.average([node.probability for node in nodes], weights=shares)),
        sdp=sdp,
        branches=tuple(
            (states, _merged([node.branches[place][1] for node in nodes]))
            for place, (states, _) in enumerate(first.branches)
        ),
    )
