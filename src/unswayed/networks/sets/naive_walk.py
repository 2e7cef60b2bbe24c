"""The compiled walk through the sets that take at most one part of each block."""

import math
from typing import NamedTuple

import numpy as np

from unswayed.core.kernels import kernel, subkernel
from unswayed.networks.agreement.grid import BACK, FORWARD, ONLY_ROW, convolve
from unswayed.networks.sets.naive_losses import (
    BUDGET_MARGIN,
    Risk,
    WalkTables,
    cannot_flip,
    disagreement,
    dot,
    fill_future,
)
from unswayed.networks.sets.tree import FOUND_AT_ONCE

_OPEN, _CLOSED = np.True_, np.False_
# Level k of the stack is the subtree that adds parts from rank `depth` on to the first k picks. Its sets lose `loss`
# at least, and its `slack` was taken at `slack_turn`. The picks cost `spent`, and `span` holds their finite log-odds.
_LEVEL = np.dtype(
    [("depth", "i8"), ("loss", "f8"), ("slack", "f8"), ("slack_turn", "i8"), ("spent", "f8"), ("span", "f8", 2)]
)


class Stack(NamedTuple):
    """The state of a walk. It is used again, since fresh memory costs more than a short walk."""

    picks: np.ndarray
    levels: np.ndarray
    overlaps: np.ndarray  # [level, of all picks or of those after the hidden ones, cell]
    hidden_future: np.ndarray  # `Risk.future` for a policy that does not see the hidden picks
    values: np.ndarray  # space for `fill_future`
    space: np.ndarray  # and for convolutions

    @classmethod
    def of(cls, risk: Risk, count: int) -> "Stack":
        picks, levels, future, cells = np.zeros(count, np.int64), np.zeros(count, _LEVEL), risk.future, len(risk.start)
        overlaps, space = np.empty((count, 2, cells)), np.empty((2, 2, 2, cells))
        overlaps[0, 0], levels["span"][0] = risk.start, risk.span
        return cls(picks, levels, overlaps, np.empty_like(future), np.empty((2, *future[0].shape)), space)


@kernel
def walk(
    tables: WalkTables, stack: Stack, base: int, budget: float, allowed: float, quota: float
) -> tuple[np.ndarray, np.ndarray, int, float, float]:
    """Depth first, picking before skipping, through the sets within `budget` whose loss can be `allowed` or less.

    The stack starts with the level `base` alone, and is left holding the subtrees still open. Returns the sets that
    survive (padded with -1), their least losses, the top level, the least loss passed over, and the work.
    """
    risk, picks, levels, cells = tables.risk, stack.picks, stack.levels, len(tables.risk.start)
    found, found_losses, found_count = np.full((FOUND_AT_ONCE, len(picks)), -1), np.empty(FOUND_AT_ONCE), 0
    ranks, hidden = tables.ranks, len(levels)  # how many picks are hidden; no level is this high, so none is
    for level in range(base):
        _pick(tables, stack, level, picks[level], _spent_with(tables, stack, level, picks[level]), level >= hidden)
    level, first_depth, passed, passes = base, levels[base].depth, math.inf, 4 * base
    while level >= base and found_count < FOUND_AT_ONCE:
        if passes * cells >= quota and levels[base].depth > first_depth:  # some progress, however small the quota
            break
        node, hidden = levels[level], hidden if level >= hidden else len(levels)
        rank, units = node.depth, int(min((budget - node.spent) / risk.unit + BUDGET_MARGIN, risk.future.shape[1] - 1))
        reach, is_forced = risk.reach[rank, units], rank < ranks.forced
        is_full = level + 1 == len(levels) or reach[0] == reach[1]
        if ranks.turns[min(rank, ranks.forced)] > level:
            level -= 1  # a forced turn was skipped
            continue
        if not is_forced and (is_full or cannot_flip(tables, stack.overlaps[level, 0], node.span, reach)):
            level -= 1  # any sets here tie with the smaller one that they extend
            continue
        loss, work = _subtree_loss(tables, stack, level, units, level >= hidden, allowed)
        passes += work
        if loss > allowed:
            passed, level = min(passed, loss), level - 1
            continue
        if hidden > level >= risk.hide_from:
            hidden, passes = level, passes + _hide_picks(tables, stack, level, units)
            continue
        node.loss, node.depth, spent = loss, rank + 1, _spent_with(tables, stack, level, rank)
        if spent > budget or (ranks.parts[rank].is_copy and (level == 0 or picks[level - 1] != rank - 1)):
            continue
        _pick(tables, stack, level, rank, spent, level >= hidden)
        level, passes, child = level + 1, passes + 4, levels[level + 1]
        child.depth, child.loss, child.slack = ranks.parts[rank].end, loss, node.slack
        child.slack_turn = node.slack_turn + 1 if node.slack_turn == ranks.turns[rank] else -1
        if child.depth < ranks.forced:
            continue
        if not is_forced and cannot_flip(tables, stack.overlaps[level - 1, 0], node.span, ranks.extremes[rank]):
            continue
        loss, work = _set_loss(tables, stack, level, allowed)
        passes += work
        if loss > allowed:
            passed = min(passed, loss)
            continue
        for position in range(level):
            found[found_count, position] = picks[position]
        found_losses[found_count], found_count = loss, found_count + 1
    return found[:found_count], found_losses[:found_count], level, passed, float(passes * cells)


@subkernel
def _spent_with(tables: WalkTables, stack: Stack, level: int, rank: int) -> float:
    """The cost of the picks at `level` and the part `rank`."""
    ranks, spent = tables.ranks, stack.levels[level].spent + tables.ranks.parts[rank].cost
    for member in range(ranks.groups.shape[1]):
        group, is_paid = ranks.groups[rank, member], False
        for earlier in range(level):
            for other in range(ranks.groups.shape[1]):
                is_paid |= ranks.groups[stack.picks[earlier], other] == group
        spent += 0.0 if is_paid else ranks.group_costs[group]
    return spent


@subkernel
def _pick(tables: WalkTables, stack: Stack, level: int, rank: int, spent: float, is_hiding: bool) -> None:
    """Give the next level the outcomes of the picks at `level` and the part `rank`."""
    overlaps, levels, factor = stack.overlaps, stack.levels, tables.ranks.parts[rank].factor
    for row in range(1 + is_hiding):
        convolve(overlaps[level, row], overlaps[level + 1, row], tables.risk.stencils, factor, ONLY_ROW, FORWARD)
    stack.picks[level], levels[level + 1].spent = rank, spent
    for end in range(2):
        levels[level + 1].span[end] = levels[level].span[end] + tables.ranks.finite_extremes[rank, end]


@subkernel
def _subtree_loss(
    tables: WalkTables, stack: Stack, level: int, units: int, is_hiding: bool, allowed: float
) -> tuple[float, int]:
    """A lower bound on the loss of the sets under `level`, and the passes over the grid that it took.

    The slack is slow to work out, so it is only renewed where that could lift the bound past `allowed`.
    """
    node, future = stack.levels[level], stack.hidden_future if is_hiding else tables.risk.future
    against_class = dot(stack.overlaps[level, int(is_hiding)], future[node.depth // tables.risk.stride, units])
    loss, turn = max(node.loss, against_class - node.slack), tables.ranks.turns[node.depth]
    if not loss <= allowed < against_class + node.slack or node.slack_turn == turn:
        return loss, 1
    least, slack = disagreement(tables, stack.picks[:level], turn, _OPEN, stack.space)
    node.slack, node.slack_turn = min(slack, node.slack), turn
    return max(loss, least, against_class - slack), 6 * turn + 13


@subkernel
def _set_loss(tables: WalkTables, stack: Stack, level: int, allowed: float) -> tuple[float, int]:
    """A lower bound on the loss of the set of the picks at `level`, and the passes that it took."""
    node, against_class = stack.levels[level], dot(stack.overlaps[level, 0], tables.risk.stop)
    loss, turn = max(node.loss, against_class - node.slack), tables.ranks.turns[node.depth]
    if loss > allowed or not len(tables.decisions.odds):
        return loss, 0
    least, slack = disagreement(tables, stack.picks[:level], turn, _CLOSED, stack.space)
    return max(loss, least, against_class - slack), 6 * turn + 6


@subkernel
def _hide_picks(tables: WalkTables, stack: Stack, level: int, units: int) -> int:
    """Bound the subtree by a policy that does not see the results of the picks so far. Returns the passes.

    Where the loss jumps at the threshold, a policy that sees them gains much by steering each case to its cheap side.
    """
    risk, parts, depth, stop = tables.risk, tables.ranks.parts, stack.levels[level].depth, tables.risk.stop
    for pick in range(level):
        later, stop = stop, stack.space[0, pick % 2, 0]
        convolve(later, stop, risk.stencils, parts[stack.picks[pick]].factor, ONLY_ROW, BACK)
    fill_future(stack.hidden_future, stack.values, units, stop, risk, parts, depth)
    for cell in range(len(risk.start)):
        stack.overlaps[level, 1, cell] = risk.start[cell]
    return 3 * (len(parts) - depth) * units
