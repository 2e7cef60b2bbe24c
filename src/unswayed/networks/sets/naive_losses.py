"""Compiled bounds on the loss of a set of parts of blocks: the top score less its score.

An adaptive policy meets the blocks in order, and may buy a part of each in view of the results so far. No fixed set
loses less.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.kernels import kernel, subkernel
from unswayed.networks.agreement.atoms import SUM_ROUNDING
from unswayed.networks.agreement.grid import BACK, FORWARD, ONLY_ROW, Stencils, convolve, convolve_all

# A cost or a budget just under a whole number of units counts as that number. The budget's margin covers all costs'.
COST_MARGIN, BUDGET_MARGIN = 1e-9, 1e-6
# A part's `end` is the first rank of the next block. A copy of the rank before can only be picked after it. These share
# a record because each array that a kernel is given lengthens its compilation.
PART = np.dtype([("factor", "i8"), ("cost", "f8"), ("end", "i8"), ("is_copy", "?")], align=True)


class Ranks(NamedTuple):
    """The parts that can be bought, by rank. Those of one block are neighbours, and make up its *turn*."""

    parts: np.ndarray  # of `PART`
    groups: np.ndarray  # [rank, each group that it pays for], padded with the free group
    group_costs: np.ndarray
    extremes: np.ndarray  # [rank, least or greatest weight]
    finite_extremes: np.ndarray
    turns: np.ndarray  # with one more entry, for the depth past the last rank
    blocks: np.ndarray  # [turn]: the factor of the whole block
    forced: int  # the turns of the ranks before this one cannot be skipped
    is_fixed_whole: bool  # whether the required features that have no turn make up whole blocks


class Risk(NamedTuple):
    """Lower bounds on the expected loss against the class, as products with the overlap of a set's outcomes."""

    stencils: Stencils
    start: np.ndarray  # the overlap after the required features
    stop: np.ndarray  # the loss of stopping
    future: np.ndarray  # [rank // stride, budget // unit]: the least loss of an adaptive policy
    stride: int
    hide_from: int  # the number of picks from which their results are hidden from the policy
    unit: float
    prices: np.ndarray  # in units
    reach: np.ndarray  # [rank, budget // unit]: how far down and up the log-odds can still move
    span: np.ndarray  # the least and greatest finite log-odds after the required features
    drift: float  # how far a cell can be from the log-odds that it stands for
    sees_only_decisions: bool


class FullDecisionTables(NamedTuple):
    """The grid with all blocks from a turn on already applied, for robustness. Its index is ceil(turn / stride)."""

    stencils: Stencils
    seen: np.ndarray  # class masses after the required features and those
    unseen: np.ndarray  # the chance of a mistaken decision after the excluded features and those
    stride: int
    seen_error: np.ndarray  # the ranges of rounding error that go with `seen`
    total_error: np.ndarray
    errors: np.ndarray  # [turn]
    odds: np.ndarray
    truncation: float
    stakes: tuple[float, float]  # what a miss and a false alarm count for in the loss against the class


class WalkTables(NamedTuple):
    """All that a walk reads. Cell 0 of the grid lies at the log-odds `first`."""

    ranks: Ranks
    risk: Risk
    decisions: FullDecisionTables
    first: float
    step: float
    cut: float


@kernel
def disagreement(
    tables: WalkTables, picks: np.ndarray, turn: int, is_open: Any, space: np.ndarray
) -> tuple[float, float]:
    """A lower bound on the disagreement with the full decision, and an upper bound on the slack.

    Closed, the blocks seen are those of `picks`. Open, they are also all from `turn` on, and each outcome gets its
    likelier decision, which bounds every subset. A block that is picked in part counts as seen, and is bounded in the
    same way. The slack is the most by which any rule on what is seen can lose less against the full decision than
    against the class. Both are concave or convex in an outcome's masses, so a cell is split into two atoms at the ends
    of its rounding error.
    """
    decisions, ranks, stencils = tables.decisions, tables.ranks, tables.decisions.stencils
    stored = -(-turn // decisions.stride)
    upto = min(stored * decisions.stride, len(ranks.blocks))
    members, seen_count, unseen_count, next_pick = np.empty(upto, np.int64), 0, 0, 0
    least, most = decisions.seen_error[stored if is_open else -1]
    sees_more = is_open or not ranks.is_fixed_whole
    for earlier in range(upto):
        is_picked = next_pick < len(picks) and ranks.turns[picks[next_pick]] == earlier
        if is_picked:
            sees_more |= ranks.parts[picks[next_pick]].factor != ranks.blocks[earlier]
            next_pick += 1
        if is_picked or (is_open and earlier >= turn):
            members[seen_count] = ranks.blocks[earlier]
            seen_count += 1
            least, most = least + decisions.errors[earlier, 0], most + decisions.errors[earlier, 1]
        else:
            unseen_count += 1
            members[upto - unseen_count] = ranks.blocks[earlier]
    seen = convolve_all(decisions.seen[stored if is_open else -1], stencils, members[:seen_count], FORWARD, space[0])
    wrong = convolve_all(decisions.unseen[-1 if is_open else stored], stencils, members[seen_count:], BACK, space[1])

    down = math.floor(decisions.total_error[0] / tables.step)
    up = math.ceil(decisions.total_error[1] / tables.step)
    begin, end = max(0, -down), seen.shape[1] - max(up, 0)  # the cells beyond are settled
    positives, negatives, odds = seen[0, begin:end], seen[1, begin:end], decisions.odds[begin:end]
    sure_misses, any_misses = wrong[0, begin + up : end + up], wrong[0, begin + down : end + down]
    sure_alarms, any_alarms = wrong[1, begin + down : end + down], wrong[1, begin + up : end + up]
    positive_from = math.inf if sees_more else (tables.cut - least - tables.first) / tables.step - begin
    negative_below = -math.inf if sees_more else (tables.cut - most - tables.first) / tables.step - begin
    shrink, stretch, loss, slack = math.exp(least), math.exp(most), 0.0, 0.0
    per_miss, per_alarm = decisions.stakes
    for cell in range(len(positives)):
        low_odds, high_odds = odds[cell] * shrink, odds[cell] * stretch
        high = min(max((positives[cell] - low_odds * negatives[cell]) / (high_odds - low_odds), 0.0), negatives[cell])
        low = negatives[cell] - high
        # For each unit of negative mass at either end: the disagreement if decided positive, and if decided negative.
        low_yes = low_odds * sure_misses[cell] + 1 - any_alarms[cell]
        high_yes = high_odds * sure_misses[cell] + 1 - any_alarms[cell]
        low_no = low_odds * (1 - any_misses[cell]) + sure_alarms[cell]
        high_no = high_odds * (1 - any_misses[cell]) + sure_alarms[cell]
        either = low * min(low_yes, low_no) + high * min(high_yes, high_no)
        either = low * low_no + high * high_no if cell < negative_below else either
        loss += low * low_yes + high * high_yes if cell >= positive_from else either
        slack += low * max(per_alarm - low_yes, per_miss * low_odds - low_no)
        slack += high * max(per_alarm - high_yes, per_miss * high_odds - high_no)
    return loss - decisions.truncation, slack + decisions.truncation


@kernel
def fill_future(
    future: np.ndarray, values: np.ndarray, units: int, stop: np.ndarray, risk: Risk, parts: np.ndarray, depth: Any
) -> None:
    """Fill `future` with the adaptive policy's loss, where stopping loses `stop`.

    ``value[rank, budget] = min(value[rank + 1, budget], part's stencil * value[next turn, budget - price])``. It is
    stored at rank // stride, from rank `depth` on, for budgets up to `units`. `values` is space for the present rank
    and for the next turn.
    """
    bought, stencils, prices, stride = np.empty(len(stop)), risk.stencils, risk.prices, risk.stride
    for budget in range(units + 1):
        for cell in range(len(stop)):
            values[0, budget, cell] = stop[cell]
    for rank in range(len(prices) - 1, depth - 1, -1):
        is_last = parts[rank].end == rank + 1
        later, has_others = values[0 if is_last else 1], rank > depth and parts[rank - 1].end > rank
        for budget in range(units, -1, -1):
            row, saved, kept = values[0, budget], values[1, budget], future[rank // stride, budget]
            if is_last and has_others:
                for cell in range(len(stop)):
                    saved[cell] = row[cell]
            if budget >= prices[rank]:
                convolve(later[budget - prices[rank]], bought, stencils, parts[rank].factor, ONLY_ROW, BACK)
                for cell in range(len(stop)):
                    row[cell] = min(row[cell], bought[cell])
            if rank % stride == 0 or rank == depth:
                for cell in range(len(stop)):
                    kept[cell] = row[cell]


@subkernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for cell in range(len(left)):
        total += left[cell] * right[cell]
    return total


@subkernel
def cannot_flip(tables: WalkTables, overlap: np.ndarray, span: np.ndarray, reach: np.ndarray) -> bool:
    """Whether only decisions count, and no outcome is near enough to the threshold to cross it within `reach`."""
    if not tables.risk.sees_only_decisions:
        return False
    if span[1] + reach[1] < tables.cut - SUM_ROUNDING or span[0] + reach[0] >= tables.cut + SUM_ROUNDING:
        return True
    last, drift = len(overlap) - 1, tables.risk.drift
    if span[0] - drift < tables.first or span[1] + drift > tables.first + last * tables.step:
        return False  # some outcomes have left the grid
    begin = min(max((tables.cut - reach[1] - drift - tables.first) / tables.step, 0.0), last + 1.0)
    end = min(max((tables.cut - reach[0] + drift - tables.first) / tables.step + 1, 0.0), last + 1.0)
    for cell in range(int(begin), int(end)):  # noqa: SIM110 (a generator does not compile)
        if overlap[cell] > 0:
            return False
    return True
