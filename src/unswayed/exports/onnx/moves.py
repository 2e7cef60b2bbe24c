"""A diagram's own moves in a graph. They are those of policies/following.py and policies/walking.py."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unswayed.core.decider import BLANK, STOP, UNDECIDED
from unswayed.core.diagrams import ALMOST_CERTAIN, Ask, Diagram, Limits
from unswayed.core.stages import ALL_TESTS, DEPTH, LEAVES, NO_MORE, SKIPPED, UNIT, Booster
from unswayed.exports.onnx.rules import Tally, is_foreign, is_unlisted
from unswayed.exports.onnx.tensors import Tensor, beside
from unswayed.policies.following import LadderTable, NodeTable, counts_blank


class Move(NamedTuple):
    """Each case's `outcome`, with a column for each output; its `sdp`; its next `test`; and those that go `along`."""

    outcome: Tensor
    sdp: Tensor
    reached: Tensor
    test: Tensor
    along: Tensor

    def changed(self, rows: Tensor, **fields: object) -> "Move":
        """The move with other values in these rows."""
        return self._replace(**{name: rows.where(value, getattr(self, name)) for name, value in fields.items()})


def open_move(cases: Tensor) -> Move:
    """The move that hands every case over."""
    zero = (nothing := cases > np.inf).sum()
    return Move(zero + UNDECIDED, zero + np.nan, zero > 0, zero + STOP, nothing)


def moves(diagram: Diagram, cases: Tensor, available: Tensor, tally: Tally | None) -> Move:
    """The move of the nodes, and that of any stages for the cases that those hand over."""
    move = _by_nodes(diagram, cases, available, tally)
    if not diagram.stages:
        return move
    staged = _by_stages(diagram, cases, available, tally)
    if tally is not None:
        is_over = staged.outcome.equals(UNDECIDED) & (staged.test < 0) & ~is_foreign(cases, diagram)
        staged = staged.changed(is_over, outcome=tally.likeliest)
    return move.changed(move.outcome.equals(UNDECIDED) & (move.test < 0), **staged._asdict())


def _by_nodes(diagram: Diagram, cases: Tensor, available: Tensor, tally: Tally | None) -> Move:
    table, move, foreign = NodeTable.of(diagram), open_move(cases), is_foreign(cases, diagram)
    node, is_read = _descended(diagram, table, cases, available)
    outcome, test = node.looked_up(table.outcomes), node.looked_up(table.tests)
    is_judged = (outcome >= 0) & ~(node.looked_up(table.sdps) >= 1)
    if tally is None:
        is_off = foreign | is_judged & (~cases.is_nan & ~is_read).any()
        return _stopped(move, ~is_off, node, table)._replace(test=foreign.where(STOP, test))
    (least, most, guess, _), (lowest, highest) = tally.total.blanks, diagram.usual_ends
    is_scored = (cases >= BLANK) & ~tally.skipped & counts_blank(diagram)
    own, has_points = is_scored.where(guess, tally.points), tally.is_answered | is_scored
    above, below = (has_points.where(gap.at_least(0), 0.0) for gap in (own - lowest, highest - own))
    may_rise, may_fall = ((~is_read & (room > 0)).any() for room in (above, below))
    is_guess = is_judged & (may_rise & (outcome < len(tally.total.cutoffs)) | may_fall & (outcome > 0))
    is_astray = (is_unlisted(cases, diagram) & is_read).any()
    if diagram.common_ladder is not None:
        node, is_guess = (is_guess | is_astray).where(diagram.common_ladder, node), move.reached
    is_guess |= is_astray & (node.looked_up(table.outcomes) >= 0)
    ladders, test = LadderTable.of(diagram), node.looked_up(table.tests)
    is_climbing = (ladder := node.looked_up(ladders.numbers)) >= 0
    if len(ladders.order):
        lows, highs = (tally.points + (tally.is_answered | tally.skipped).where(0.0, ends) for ends in (least, most))
        stop, asked = _climbed(
            ladders, ladder.at_least(0), available, tally.total.start, [(lows, -below), (highs, above)]
        )
        node, test = (is_climbing & (stop >= 0)).where(stop, node), is_climbing.where(asked, test)
        is_guess = is_climbing.where((stop < 0) & (asked < 0), is_guess)
    is_guess = (is_guess | (tally.forces.max() >= 0)) & ~foreign
    move = _stopped(move, ~(is_guess | foreign), node, table)._replace(test=(is_guess | foreign).where(STOP, test))
    return move.changed(is_guess, outcome=tally.likeliest).changed(is_climbing & (move.sdp >= 1), sdp=ALMOST_CERTAIN)


def _stopped(move: Move, rows: Tensor, node: Tensor, table: NodeTable) -> Move:
    outcome, sdp, reached = map(node.looked_up, (table.outcomes, table.sdps, table.reached))
    return move.changed(rows, outcome=outcome, sdp=sdp, reached=reached)


def _descended(diagram: Diagram, table: NodeTable, cases: Tensor, available: Tensor) -> tuple[Tensor, Tensor]:
    """The node at which each case waits or leaves the questions, and the tests that its way there has read."""
    depths: list[int] = []
    for own in diagram.nodes:
        depths.append(1 + max(depths[place] for place in (*own.then, own.blank)) if isinstance(own, Ask) else 0)
    is_read = cases > np.inf
    node = is_read.sum() + (len(depths) - 1)
    for _ in range(depths[-1]):
        test = node.looked_up(table.tests)
        value, goes_on = cases.at(test.at_least(0)), (test >= 0) & ~available.at(test.at_least(0))
        is_read |= goes_on & test.equals(np.arange(len(diagram.questions.nodes)))
        then = node.looked_up(table.then).at((node.looked_up(table.cuts) <= value).sum())
        node = goes_on.where((value < BLANK).where(then, node.looked_up(table.blanks)), node)
    return node, is_read


def _climbed(
    table: LadderTable, ladder: Tensor, available: Tensor, start: float, sides: Sequence[tuple[Tensor, Tensor]]
) -> tuple[Tensor, Tensor]:
    """Each case's stop on its `ladder`, and its next test. Either is negative where there is none."""
    count, tests, bands, _ = table.bands.shape
    order, length, rungs = ladder.looked_up(table.order), ladder.looked_up(table.length), np.arange(tests).repeat(bands)
    climbed = ((available.at(order) | (length <= np.arange(tests))).running() < 1).sum()
    lowest, highest = (
        (start + own.at(order).running() + early.at(order).running(exclusive=1, reverse=1)).columns(rungs)
        for own, early in sides
    )
    low, high, stops = map(ladder.looked_up, np.moveaxis(table.bands.reshape(count, -1, 3), -1, 0))
    fits = (low <= lowest) & ((highest < high) | (high >= np.inf)) & (climbed > rungs)
    test = (fits.any() | (climbed >= length)).where(STOP, order.at(climbed.at_most(tests - 1)))
    return fits.any().where(stops.at(fits.first()), -1), test


def _scores(booster: Booster, values: Tensor) -> Tensor:
    """A booster's scores."""
    zero, trees = (values > np.inf).sum(), np.arange(len(booster.tests))
    if not trees.size:
        return zero + UNIT * booster.intercepts
    node = zero + np.zeros(len(trees))
    for _ in range(DEPTH):
        parts = booster.tests, booster.cutoffs, booster.blanks_rise
        test, cutoff, rises = ((node + (LEAVES - 1) * trees).looked_up(part.ravel()) for part in parts)
        node = 2 * node + 1 + (values.at(test) < BLANK).where(values.at(test) > cutoff, rises).to(float)
    leaves, by_outcome = node + (LEAVES * trees - LEAVES + 1), booster.leaves.reshape(-1, len(booster.intercepts)).T
    return UNIT * (beside(*(leaves.looked_up(own).sum() for own in by_outcome)) + booster.intercepts)


def _by_stages(diagram: Diagram, cases: Tensor, available: Tensor, tally: Tally | None) -> Move:
    """Every stage is worked out for every case, and counts for those that are at it."""
    tests, move = range(len(diagram.questions.nodes)), open_move(cases)
    is_lost, way = is_foreign(cases, Diagram(diagram.questions, (), None, None, Limits())), move.along.sum()
    values = cases if tally is None else tally.skipped.where(SKIPPED, cases)
    for number, stage in enumerate(diagram.stages):
        holds, outcomes = np.isin(tests, stage.tests), np.arange(len(stage.levels))
        waits = way.equals(number) & (available & holds).any()
        move, is_at = (
            move.changed(waits, test=(available & holds).first(), along=available & holds),
            way.equals(number) & ~waits,
        )
        margins, sharpness, offsets = (_scores(booster, values) for booster in stage.scorer)
        scores = margins * sharpness.apply("Exp") + offsets
        odds, outcome = (scores - scores.max()).apply("Exp"), (scores >= scores.max()).where(outcomes, -1).max()
        sdp = (chances := odds / odds.sum()).at(outcome).at_most(ALMOST_CERTAIN)
        is_sure = (sdp >= outcome.looked_up(stage.levels)) & (
            (chances <= stage.ceilings) | outcome.equals(outcomes)
        ).all()
        is_known = (values < BLANK) | (values >= BLANK) & np.isin(tests, stage.blanks)
        is_void = is_lost | (~is_known & holds).any()
        losses = _scores(stage.route.losses, beside(values, chances, sdp))
        routed = (-losses).first().looked_up(stage.route.ways)
        routed = routed if diagram.limits.has_budget else is_void.where(ALL_TESTS, routed)
        stops = is_at & ~is_void & ~((values > SKIPPED) & ~holds).any() & (is_sure | routed.equals(NO_MORE))
        move = move.changed(stops, outcome=outcome, sdp=sdp, reached=is_sure)
        way = (stops | waits).where(NO_MORE, is_at.where(routed, way))
    return move.changed(way.equals(ALL_TESTS) & available.any(), test=available.first(), along=available)
