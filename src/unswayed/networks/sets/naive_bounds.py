"""The tables behind the bounds of the compiled walk."""

import math

import numpy as np

from unswayed.networks.agreement.atoms import SUM_ROUNDING
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.agreement.grid import BACK, FORWARD, Grid, Stencils, through
from unswayed.networks.sets.criteria import UTILITY, Criterion, loss_per_overlap, overlap_after, split_stencils
from unswayed.networks.sets.naive_losses import BUDGET_MARGIN, COST_MARGIN, FullDecisionTables, Ranks, Risk, fill_future

_MAX_ENTRIES = 12_000_000  # of one table; beyond, only every so many ranks are stored
_MAX_UNITS = 64
Stakes = tuple[float, float]


def most_picks(ranks: Ranks, budget: float) -> int:
    """The most turns in which a budget can buy something."""
    cheapest = np.full(len(ranks.blocks), np.inf)
    np.minimum.at(cheapest, ranks.turns[:-1], ranks.parts["cost"])
    return int(np.searchsorted(np.sort(cheapest).cumsum(), budget * (1 + COST_MARGIN), side="right"))


def stakes_for(threshold: float, discount: float) -> Stakes:
    """What a miss and a false alarm count for when a loss against the class bounds the disagreement.

    Any stakes give a valid bound. The mistake that the threshold favours counts for `discount` of the other, or for the
    threshold's own odds if those are more, since the loss is then concave.
    """
    odds = threshold / (1 - threshold)
    return (1.0, max(odds, discount)) if odds <= 1 else (max(1 / odds, discount), 1.0)


def _is_concave(criterion: Criterion, threshold: float, stakes: Stakes) -> bool:
    return criterion.is_monotone or stakes == stakes_for(threshold, 0.0)


def stopping_loss(
    grid: Grid, problem: BlockModel, criterion: Criterion, stakes: Stakes = (1.0, 1.0), drift: float = 0.0
) -> tuple[Stencils, np.ndarray]:
    """Overlap stencils and a loss for each cell, which together never overstate a set's loss against the class."""
    per_miss, per_alarm = stakes
    if criterion.is_monotone:
        return split_stencils(grid), loss_per_overlap(grid, criterion, problem.threshold)
    if _is_concave(criterion, problem.threshold, stakes):
        return split_stencils(grid), per_miss * loss_per_overlap(grid, UTILITY, problem.threshold)
    # A mistake has the mass overlap * exp(±log_odds / 2). Each atom gives up what its rounding could add to that, and
    # a cell within `drift` of the threshold takes the smaller of the two.
    log_odds, overlaps = grid.log_odds, grid.factors.overlaps * np.exp(-np.abs(grid.errors) / 2)
    false_alarm = np.where(log_odds + drift >= problem.cut, per_alarm * np.exp(-log_odds / 2), np.inf)
    miss = np.where(log_odds - drift < problem.cut, per_miss * np.exp(log_odds / 2), np.inf)
    return grid.stencils_of(grid.shifts[:, None], overlaps[None, :, None]), np.minimum(false_alarm, miss)


def _reach(ranks: Ranks, prices: np.ndarray, units: int) -> np.ndarray:
    """Two knapsacks: how far down and how far up the parts from each rank on can move the log-odds."""
    reach = np.zeros((len(prices) + 1, units + 1, 2))
    distances, ends = np.abs(ranks.extremes), ranks.parts["end"].tolist()
    for rank, price in reversed(list(enumerate(prices.tolist()))):
        reach[rank], later = reach[rank + 1], reach[ends[rank]]
        if price <= units:
            np.maximum(reach[rank, price:], later[: units + 1 - price] + distances[rank], out=reach[rank, price:])
    return reach * [-1, 1]


def risk_of(
    grid: Grid,
    problem: BlockModel,
    criterion: Criterion,
    ranks: Ranks,
    required: list[int],
    budget: float,
    stakes: Stakes,
) -> Risk:
    """The bounds on the loss against the class. Costs are rounded down and groups are free, which only loosens them."""
    picks = most_picks(ranks, budget)
    costs = ranks.parts["cost"]
    paid = costs[costs > 0]
    unit = budget / _MAX_UNITS if budget > 0 else float(paid.min(initial=1.0))
    if len(paid) and paid.min() >= unit and np.allclose(paid / paid.min(), np.rint(paid / paid.min())):
        unit = float(paid.min())
    units = int(budget / unit + BUDGET_MARGIN)
    prices = np.minimum(costs / unit + COST_MARGIN, units + 1).astype(np.int64)
    errors = np.abs(grid.error_ranges).max(axis=0)
    rounding = errors[required].sum() + np.sort(errors[ranks.parts["factor"]])[::-1][:picks].sum() + SUM_ROUNDING
    stencils, stop = stopping_loss(grid, problem, criterion, stakes, rounding)
    stride = math.ceil(len(prices) * (units + 1) * len(stop) / _MAX_ENTRIES)
    future = np.empty(((len(prices) - 1) // stride + 1, units + 1, len(stop)))
    risk = Risk(
        stencils=stencils,
        start=overlap_after(grid, problem, required, stencils),
        stop=stop,
        future=future,
        stride=stride,
        hide_from=picks + 1 if _is_concave(criterion, problem.threshold, stakes) else max(picks // 3, 1),
        unit=unit,
        prices=prices,
        reach=_reach(ranks, prices, units),
        span=problem.log_odds + grid.factors.finite_ranges[:, required].sum(axis=1),
        drift=(len(required) + picks + 1) * grid.step,
        sees_only_decisions=criterion.sees_only_decisions,
    )
    fill_future(future, np.empty((2, *future[0].shape)), units, stop, risk, ranks.parts, np.int64(0))
    return risk


def full_decision_tables(
    grid: Grid, problem: BlockModel, criterion: Criterion, ranks: Ranks, required: list[int], stakes: Stakes
) -> FullDecisionTables:
    """The tables that bound the disagreement with the full decision; empty for a monotone criterion."""
    if criterion.is_monotone:  # it does not look at the full decision
        table, errors = np.empty((0, 2, 0)), np.empty((0, 2))
        return FullDecisionTables(grid.stencils, table, table, 1, errors, np.empty(0), errors, np.empty(0), 0.0, stakes)
    factors = ranks.blocks.tolist()
    excluded = sorted({*range(len(problem.blocks))} - {*factors, *required})
    stride = math.ceil(len(factors) * 4 * len(grid.log_odds) / _MAX_ENTRIES)
    stored = -(-len(factors) // stride)
    seen, unseen = np.empty((2, stored + 1, 2, len(grid.log_odds)))
    seen[-1] = grid.forward(problem.start[0, 1:], required)
    unseen[-1] = through(grid.mistakes, grid.stencils, excluded, BACK)
    for index in reversed(range(stored)):
        members = factors[index * stride : (index + 1) * stride]
        seen[index] = through(seen[index + 1], grid.stencils, members, FORWARD)
        unseen[index] = through(unseen[index + 1], grid.stencils, members, BACK)
    errors = np.ascontiguousarray(grid.error_ranges.T[factors])
    from_turn = errors[::-1].cumsum(axis=0)[::-1][::stride]
    seen_error = np.concatenate([from_turn, np.zeros((1, 2))]) + grid.worst_error(required)
    all_error, odds = np.array(grid.error_range(range(len(problem.blocks)))), np.exp(grid.log_odds)
    return FullDecisionTables(
        grid.stencils, seen, unseen, stride, seen_error, all_error, errors, odds, grid.truncation, stakes
    )
