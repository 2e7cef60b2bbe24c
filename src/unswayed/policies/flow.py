"""A plan as a tree of bounded size, to be drawn. The likeliest branches are followed first."""

import heapq
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from unswayed.core.batches import distinct
from unswayed.core.decider import GUARANTEES, STOP
from unswayed.core.results import Bounded
from unswayed.core.schema import Subset
from unswayed.policies.expectations import results_of
from unswayed.policies.freezing.pool import pool_of
from unswayed.policies.planner import Planner
from unswayed.policies.replay import replay

MAX_DEPTH = 60
_CASES = 4000  # that show the rounds of a plan


@dataclass(frozen=True, eq=False)
class TreeNode:
    """A node of the tree: a "test" with its `branches`, a "stop", or a "cut", where the plan goes on unseen.

    `share` is the share of all cases that come here. `probability`, and a stop's `sdp`, are means over those cases.
    A stop has not `reached` its goal if it falls short of `stop_at`.

    In a plan in rounds, a node has all the tests of one `order`, and its branches name no results.
    """

    kind: Literal["test", "stop", "cut"]
    test: int | None
    share: float
    probability: float
    outcome: int | None = None
    sdp: Bounded | None = None
    reached: bool = True
    branches: tuple[tuple[tuple[float, ...], "TreeNode"], ...] = ()
    order: Subset = ()

    @cached_property
    def shape(self) -> Hashable:
        """A key that nodes share if they tell their reader to do the same. No cut does, as what follows is unknown."""
        if self.kind == "cut":
            return self
        return self.test, self.outcome, self.reached, tuple((states, node.shape) for states, node in self.branches)


def tree_of(planner: Planner, max_nodes: int) -> TreeNode:
    """The plan's tree, of `max_nodes` at most. A measurement is cut, since what follows depends on its very value."""
    if planner.stages:
        return _tree_of_rounds(planner, max_nodes)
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


def _tree_of_rounds(planner: Planner, max_nodes: int) -> TreeNode:
    """The rounds that made-up cases go through. Those with the same orders so far share a node."""
    last, turns = replay(planner, pool_of(planner.problem, _CASES, (planner.sampling.seed, 8)).values)
    reached = last.reached | (planner.objective.stop_at is None)
    ends = np.column_stack([last.outcome, reached]) * 1.0

    def groups(rows: np.ndarray, turn: int) -> list[np.ndarray]:
        """These rows by what they do at a turn: stops first, and then the commonest."""
        orders = turns[rows] == turn
        goes_on = orders.any(axis=1)
        firsts, kinds = distinct(np.column_stack([orders, np.where(goes_on[:, None], 0.0, ends[rows])]))
        return [rows[kinds == kind] for kind in np.lexsort((-np.bincount(kinds), goes_on[firsts]))]

    def node(rows: np.ndarray, turn: int) -> TreeNode:
        share, order = len(rows) / len(turns), tuple(np.flatnonzero(turns[rows[0]] == turn).tolist())
        if order:
            branches = tuple(((), node(own, turn + 1)) for own in drawn.get((rows[0], turn), ()))
            return TreeNode("test" if branches else "cut", order[0], share, np.nan, branches=branches, order=order)
        value, lower, upper = last.sdp[rows].mean(axis=0).tolist()
        sdp = Bounded(value, lower, upper, GUARANTEES[last.guarantee[rows].max()])
        probability, outcome = float(last.probability[rows].mean()), int(last.outcome[rows[0]])
        return TreeNode("stop", None, share, probability, outcome, sdp, bool(reached[rows[0]]))

    everyone, size = np.arange(len(turns)), 1
    drawn: dict[tuple[int, int], list[np.ndarray]] = {}  # the branches of a node, by its first row and its turn
    pending = [(-len(everyone), 0, 1, everyone)]
    while pending:
        _, first, turn, rows = heapq.heappop(pending)
        if (turns[first] == turn).any() and size + len(children := groups(rows, turn + 1)) <= max_nodes:
            drawn[first, turn], size = children, size + len(children)
            for own in children:
                heapq.heappush(pending, (-len(own), int(own[0]), turn + 1, own))
    return node(everyone, 1)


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
