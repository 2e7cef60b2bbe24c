"""MaxDR as published by Chen, Choi and Darwiche (2015): FindCands lists sets, and CalcESDP scores each.

Misprints are mended: the next variable of the top tier is one of the set's own, each set is listed once, the walk ends
at the last feature, and the empty set takes part.
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.costs import Menu, allowance
from unswayed.core.kernels import kernel, subkernel
from unswayed.core.results import certified, exact
from unswayed.core.schema import Subset
from unswayed.engines.candidates import TIED
from unswayed.networks.agreement.atoms import SUM_ROUNDING
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.sets.tree import FOUND_AT_ONCE, BlockExplorer, Cutoff, Explored, Subtree, subtrees

_NODE_WORK = 30
_MAX_NODES = 2e8  # of one CalcESDP, which then gives the bounds that it has, so that a time limit holds


class _Features(NamedTuple):
    atoms: np.ndarray
    starts: np.ndarray
    least: np.ndarray  # each factor's least and greatest weight
    greatest: np.ndarray
    start: np.ndarray  # the log-odds and class masses before any test
    cut: float


class _Items(NamedTuple):
    """The knapsack, by falling efficiency."""

    factors: np.ndarray
    profits: np.ndarray
    costs: np.ndarray
    groups: np.ndarray
    group_costs: np.ndarray
    is_required: np.ndarray  # by factor
    needed: float  # the profit at which a set can change the decision


@kernel
def _calc_esdp(features: _Features, is_chosen: np.ndarray, floor: float) -> tuple[float, float, int]:
    """Bounds p and m on the expected SDP, equal unless m fell below `floor`, and the nodes visited.

    The tree has the chosen features above the others. A branch ends once the remaining weights cannot cross the
    threshold, and the next feature is the one that can take the log-odds furthest from it.
    """
    count, chosen, cut = len(is_chosen), is_chosen.sum(), features.cut
    pending = np.argsort(~is_chosen, kind="mergesort")
    log_odds, positive, negative = np.empty(count + 1), np.empty(count + 1), np.empty(count + 1)
    fall, rise, next_atom = np.empty(count + 1), np.empty(count + 1), np.empty(count + 1, np.int64)
    log_odds[0], positive[0], negative[0] = features.start
    fall[0], rise[0] = features.least.sum(), features.greatest.sum()
    agreed, ceiling, nodes, depth, decision = 0.0, 1.0, 0, 0, False
    while True:
        nodes += 1
        margin = log_odds[depth] - cut
        if depth == chosen:
            decision = margin >= 0
        if depth == count or margin + rise[depth] < 0 or margin + fall[depth] >= 0:
            if depth <= chosen or (margin >= 0) == decision:
                agreed += positive[depth] + negative[depth]
            else:
                ceiling -= positive[depth] + negative[depth]
                if ceiling < floor or nodes > _MAX_NODES:
                    return agreed, ceiling, nodes
            depth -= 1
        else:
            best, furthest = depth, -1.0
            for position in range(depth, chosen if depth < chosen else count):
                factor = pending[position]
                distance = max(abs(margin + features.least[factor]), abs(margin + features.greatest[factor]))
                if distance > furthest:
                    best, furthest = position, distance
            pending[depth], pending[best] = pending[best], pending[depth]
            next_atom[depth] = features.starts[pending[depth]]
        while depth >= 0 and next_atom[depth] == features.starts[pending[depth] + 1]:
            depth -= 1
        if depth < 0:
            return ceiling, ceiling, nodes
        factor, atom = pending[depth], next_atom[depth]
        next_atom[depth] += 1
        log_odds[depth + 1] = log_odds[depth] + features.atoms[atom, 0]
        positive[depth + 1] = positive[depth] * features.atoms[atom, 1]
        negative[depth + 1] = negative[depth] * features.atoms[atom, 2]
        fall[depth + 1], rise[depth + 1] = fall[depth] - features.least[factor], rise[depth] - features.greatest[factor]
        depth += 1


@subkernel
def _profit_bound(items: _Items, rank: int, budget: float) -> float:
    """UBP: whole items by efficiency while they fit, then a fraction of the next."""
    profit = 0.0
    for item in range(rank, len(items.costs)):
        if items.costs[item] > budget:
            return profit + items.profits[item] * budget / items.costs[item]
        profit, budget = profit + items.profits[item], budget - items.costs[item]
    return profit


@kernel
def _find_cands(
    features: _Features, items: _Items, stack: np.ndarray, base: int, budget: float, floor: float, quota: float
) -> tuple[np.ndarray, np.ndarray, int, float]:
    """The inclusion and exclusion tree, on the caller's stack of picks and depths, scoring sets as they come."""
    picks, depths = stack[0], stack[1]
    found, bounds = np.full((FOUND_AT_ONCE, len(picks)), -1), np.empty((FOUND_AT_ONCE, 2))
    level, found_count, work = base, 0, 0.0
    while level >= base and found_count < FOUND_AT_ONCE and work < quota:
        rank, is_chosen = depths[level], items.is_required.copy()
        is_paid, profit, left = np.zeros(len(items.group_costs), np.bool_), 0.0, budget
        work += _NODE_WORK * 10
        if rank < len(items.costs):
            picks[level] = rank
            for position in range(level + 1):
                item = picks[position]
                if position == level and (left < 0 or profit + _profit_bound(items, rank, left) < items.needed):
                    rank = len(items.costs)
                profit, group = profit + items.profits[item], items.groups[item]
                left -= items.costs[item] + (0.0 if is_paid[group] else items.group_costs[group])
                is_paid[group], is_chosen[items.factors[item]] = True, True
        if rank == len(items.costs):
            level -= 1
            continue
        depths[level] = rank + 1
        if left < 0:
            continue
        level += 1
        depths[level] = rank + 1
        if profit >= items.needed:
            lower, upper, nodes = _calc_esdp(features, is_chosen, floor)
            work += _NODE_WORK * nodes
            if upper >= floor:
                for position in range(level):
                    found[found_count, position] = picks[position]
                bounds[found_count, 0], bounds[found_count, 1] = lower, upper
                found_count, floor = found_count + 1, max(floor, lower - TIED)
    return found[:found_count], bounds[:found_count], level, work


class PaperExplorer(BlockExplorer):
    """The explorer that runs the published algorithm, on naive Bayes."""

    def __init__(self, problem: BlockModel, criterion: str, menu: Menu) -> None:
        super().__init__(problem, criterion, menu)
        factors, block_of, costs = problem.factors, problem.block_of, menu.costs.after(menu.required)
        # The running sums of extreme weights need finite terms. One that outweighs all others decides as infinity does.
        atoms = factors.atoms.copy()
        decisive = np.abs(atoms[np.isfinite(atoms[:, 0]), 0]).sum() + abs(problem.log_odds - problem.cut) + 1
        atoms[:, 0] = np.clip(atoms[:, 0], -decisive, decisive)
        least, greatest = np.clip(factors.ranges, -decisive, decisive, order="C")
        self._features = _Features(atoms, factors.starts, least, greatest, problem.start[0], problem.cut)
        profits = np.maximum(-least if problem.log_odds >= problem.cut else greatest, 0)
        is_required = np.array([block.features[0] in menu.required for block in problem.blocks])

        def cost_of_profit(feature: int) -> float:
            return costs.own[feature] / profits[block_of[feature]] if profits[block_of[feature]] else math.inf

        self.order = sorted(self.menu.optional, key=cost_of_profit)
        blocks, ranked = np.array([block_of[feature] for feature in self.order], dtype=np.int64), costs.of(self.order)
        needed = abs(problem.log_odds - problem.cut) - profits[is_required].sum() - SUM_ROUNDING
        self._items = _Items(blocks, profits[blocks], ranked.own, ranked.groups, ranked.shared, is_required, needed)

    def seeds(self, budget: float, clock: Clock) -> list[Subset]:
        return super().seeds(budget, clock) if clock.stopped() else []

    def explore(self, node: Subtree, cutoff: Cutoff, quota: float) -> Explored:
        base, stack = len(node.picks), np.zeros((2, len(self.order) + 1), np.int64)
        (picks, depths), budget = stack, allowance(cutoff.budget) - self.menu.least_cost
        picks[:base], depths[base] = node.picks, node.depth
        found, bounds, last, work = _find_cands(self._features, self._items, stack, base, budget, cutoff.floor, quota)
        scores = [exact(lower) if lower == upper else certified(lower, upper) for lower, upper in bounds.tolist()]
        nodes = subtrees(picks, depths, np.ones(len(picks)), base, last)
        return Explored(self.candidates(found, scores), nodes, math.nextafter(cutoff.floor, -math.inf), work)
