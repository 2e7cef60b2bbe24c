"""A score's exact chances. Within a latent class the items are independent, so its total is a convolution.

The convolution goes through a case's open items, gates first. A *state* is a running total with a *tag*: the number of
blanks so far, and above that a bit for each gate that has closed and still has items to skip.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unswayed.core.answers import MOST_ANSWERS
from unswayed.core.decider import BLANK
from unswayed.core.diagrams import UNFORCED
from unswayed.core.kernels import kernel
from unswayed.core.schema import Cases
from unswayed.kept.populations.mixture import Mixture
from unswayed.kept.rules.points import PointsRule

MOST_MOVES = 40_000  # from one state to the next, over all items; beyond, a score's SDP is sampled
MOST_LEVELS = 64  # of one item's points
_MOST_GATES = 32  # so that a tag fits into the digits of a float
_FIRST_GATE = 2**16  # its bit in a tag, above any number of blanks
_SAME_TOTAL = 1e-3  # of the rule's slack: totals this near are one state
_APART = 1e200  # a total this far out, times one more than an outcome's code, is that outcome
_POINTS, _FORCE, _TAG = range(3)  # what an answer adds, what it forces, and what it adds to the tag


class Levels(NamedTuple):
    """A score and its population as the kernels take them.

    Item i has the levels from ``starts[i]`` on, each with its `effects` and its ``chances[level, class]``. The items go
    in this `order`, and `behind` has the bits of the gates that skip each. With so many blanks, the points above the
    `intercept` count `factors` times, which is NaN for too many; without prorating there is one factor.
    """

    starts: np.ndarray
    effects: np.ndarray
    chances: np.ndarray
    order: np.ndarray
    behind: np.ndarray
    factors: np.ndarray
    intercept: float
    slack: float


def _effects(rule: PointsRule, item: int, values: np.ndarray) -> np.ndarray:
    """The effects of some answers to an item."""
    tags = (values == BLANK) * float(bool(rule.scoring.min_answered) and item in rule.scoring.counted)
    for bit, gate in enumerate(rule.scoring.gates):
        if gate.item == item:
            tags += np.isin(values, gate.answers) * float(_FIRST_GATE << bit)
    return np.column_stack([*rule.points_of(item, values), tags])


def _levels_of(rule: PointsRule, item: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effects of an item's levels, and each value's level.

    A few answers each have their own, since those of equal points may still tell different things of the other items.
    """
    apart = np.arange(len(values)) * (np.isfinite(values).sum() <= MOST_ANSWERS)
    levels, places = np.unique(np.column_stack([_effects(rule, item, values), apart]), axis=0, return_inverse=True)
    return levels[:, :-1], places.ravel()


def convolution_size(rule: PointsRule, answers: Sequence[np.ndarray]) -> float:
    """The moves that a convolution takes when each item can have these answers; infinite if that is too many."""
    scoring, totals, moves, step = rule.scoring, np.zeros(1), 0, rule.slack * _SAME_TOTAL / 2
    if len(scoring.gates) > _MOST_GATES:
        return np.inf
    order = scoring.order(len(answers))
    for place, item in enumerate(order):
        points = _levels_of(rule, item, answers[item])[0][:, _POINTS]
        gates = sum(gate.item in order[:place] and not {*gate.skips} <= {*order[:place]} for gate in scoring.gates)
        tags = 2**gates * (min(place, scoring.most_blanks + 1) + 1 if scoring.min_answered else 1)
        moves += (len(totals) + 2 * len(rule.labels)) * tags * len(points)
        if len(points) > MOST_LEVELS or moves > MOST_MOVES:
            return np.inf
        points = np.append(points, [0.0] * (item in scoring.gated))
        totals = np.unique(np.rint(np.add.outer(totals, points) / step)) * step
    return moves


def levels_of(rule: PointsRule, population: Mixture) -> Levels:
    """The levels of a score under a population of latent classes over single items."""
    scoring, effects, chances = rule.scoring, [], []
    behind = np.zeros(len(rule.items), np.int64)
    for bit, gate in enumerate(scoring.gates):
        behind[list(gate.skips)] |= _FIRST_GATE << bit
    for item, values in enumerate(population.support.tables):
        levels, places = _levels_of(rule, item, values)
        effects.append(levels)
        shares = (places == np.arange(len(levels))[:, None]) @ population.classes.chances(item)
        chances.append(shares / shares.sum(axis=0))  # They were fitted in single precision.
    factors = scoring.prorated(1.0, np.arange(scoring.most_blanks + 2)) if scoring.min_answered else np.ones(1)
    starts, order = np.cumsum([0, *map(len, effects)]), np.array(scoring.order(len(behind)))
    numbers = float(rule.intercept), float(rule.slack)
    return Levels(starts, np.concatenate(effects), np.concatenate(chances), order, behind, factors, *numbers)


def convolve(
    rule: PointsRule, levels: Levels, cases: Cases, posterior: np.ndarray, chances: np.ndarray, tables: np.ndarray
) -> None:
    """Fill in the `chances` of each outcome, and the `tables` of these with each unseen item's level.

    ``chances[case, class, outcome]`` has a place for each class, or one for their sum. What they leave of 1 is the
    chance of too few answers. An answer behind a gate that is still open is convolved too, as it may be skipped.
    """
    is_convolved, known = np.isnan(cases), np.empty((len(cases), 0, 3))
    if rule.scoring.gates:
        prospect = rule.scoring.prospect(cases, np.zeros(cases.shape), rule.reach)
        known = np.stack([_effects(rule, item, values) for item, values in enumerate(cases.T)], axis=1)
        known[is_convolved], is_convolved = np.nan, prospect.is_open | prospect.is_pending
        cases = np.where(is_convolved | prospect.is_skipped, np.nan, cases)
    totals, forced = rule.running(cases)
    totals = np.where(forced == UNFORCED, totals, _APART * (1 + forced))
    blanks = np.minimum(rule.scoring.blanks(cases), len(levels.factors) - 1)
    _convolve(levels, rule.edges, totals, blanks, is_convolved, known, posterior, chances, tables)


@kernel
def _band(total: float, edges: np.ndarray) -> int:
    band = 0
    for edge in edges:
        band += total >= edge
    return band


@kernel
def _after(total: float, points: float, force: float, least: float, most: float, edges: np.ndarray) -> float:
    """The total after an answer, when the later items add from `least` to `most`.

    One whose band they cannot change is put far below, and a forced outcome far above.
    """
    if force != UNFORCED:
        return max(total, _APART * (1 + force))
    if abs(total) >= _APART:
        return total
    lowest = _band(total + points + least, edges)
    return -_APART * (1 + lowest) if lowest == _band(total + points + most, edges) else total + points


@kernel
def _outcome(levels: Levels, edges: np.ndarray, total: float, tag: int) -> int:
    """The outcome of a last state, or -1 for one with too few answers."""
    if abs(total) >= _APART:
        return round(abs(total) / _APART) - 1
    factor = levels.factors[tag % _FIRST_GATE]
    return -1 if np.isnan(factor) else _band(levels.intercept + (total - levels.intercept) * factor, edges)


@kernel
def _lay_out(
    levels: Levels,
    edges: np.ndarray,
    items: np.ndarray,
    known: np.ndarray,
    totals: np.ndarray,
    tags: np.ndarray,
    moves: np.ndarray,
) -> np.ndarray:
    """Fill in the states after each item, from the first of `totals` and `tags`, and the state that each state and
    level lead to. Every level of an item with `known` effects has those. Returns where each stage's states begin.
    """
    least, most, live = np.zeros(len(items) + 1), np.zeros(len(items) + 1), np.zeros(len(items) + 1, np.int64)
    failed = len(levels.factors) - 1  # blanks, where the score is prorated; then no band is sure before the end
    if failed:
        least[-1], most[-1] = -np.inf, np.inf
    for stage in range(len(items) - 1, -1, -1):
        item = items[stage]
        low, high = (0.0, 0.0) if levels.behind[item] else (np.inf, -np.inf)
        for level in range(levels.starts[item], levels.starts[item + 1]):
            is_known = len(known) and not np.isnan(known[item, _POINTS])
            points = known[item, _POINTS] if is_known else levels.effects[level, _POINTS]
            low, high = min(low, points), max(high, points)
        least[stage], most[stage] = least[stage + 1] + low, most[stage + 1] + high
        live[stage] = live[stage + 1] | levels.behind[item]
    stages, move = np.zeros(len(items) + 2, np.int64), 0
    stages[1] = 1
    for stage in range(len(items)):
        item = items[stage]
        first, size = levels.starts[item], levels.starts[item + 1] - levels.starts[item]
        count, is_known = (stages[stage + 1] - stages[stage]) * size, len(known) and not np.isnan(known[item, _POINTS])
        assert move + count < len(moves), "The convolution is larger than was worked out."
        reached, tagged = np.empty(count), np.empty(count, np.int64)
        for place in range(count):
            state, points, force = stages[stage] + place // size, 0.0, float(UNFORCED)
            tag = tags[state]
            if not tag & levels.behind[item]:
                effects = known[item] if is_known else levels.effects[first + place % size]
                points, force, tag = effects[_POINTS], effects[_FORCE], tag + int(effects[_TAG])
            total = _after(totals[state], points, force, least[stage + 1], most[stage + 1], edges)
            blanks = 0 if total >= _APART else min(tag % _FIRST_GATE, failed)
            reached[place], tagged[place] = 0.0 if 0 < failed == blanks else total, blanks + (tag & live[stage + 1])
        places, end = np.argsort(reached), stages[stage + 1]
        if failed or live[stage + 1]:
            places = places[np.argsort(tagged[places], kind="mergesort")]
        for place in places:
            is_new = end == stages[stage + 1] or tagged[place] != tags[end - 1]
            if is_new or reached[place] - totals[end - 1] > levels.slack * _SAME_TOTAL:
                totals[end], tags[end], end = reached[place], tagged[place], end + 1
            moves[move + place] = end - 1
        stages[stage + 2], move = end, move + count
    return stages


@kernel
def _convolve(
    levels: Levels,
    edges: np.ndarray,
    starts: np.ndarray,
    blanks: np.ndarray,
    is_convolved: np.ndarray,
    known: np.ndarray,
    posterior: np.ndarray,
    chances: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Forwards, each class's mass in each state gives the chances. Backwards, each state's chances give the tables."""
    classes, size = posterior.shape[1], chances.shape[2]
    totals, tags, moves = (
        np.empty(4 * MOST_MOVES),
        np.empty(4 * MOST_MOVES, np.int64),
        np.empty(4 * MOST_MOVES, np.int64),
    )
    for case in range(len(starts)):
        items, totals[0], tags[0] = levels.order[is_convolved[case][levels.order]], starts[case], blanks[case]
        stages, move, widest = _lay_out(levels, edges, items, known[case], totals, tags, moves), 0, 1
        masses = np.zeros((stages[-1], classes))
        for component in range(classes):
            masses[0, component] = posterior[case, component]
        for stage in range(len(items)):
            widest = max(widest, stages[stage + 2] - stages[stage + 1])
            for state in range(stages[stage], stages[stage + 1]):
                for level in range(levels.starts[items[stage]], levels.starts[items[stage] + 1]):
                    source, target, shares = masses[state], masses[moves[move]], levels.chances[level]
                    for component in range(classes):
                        target[component] += source[component] * shares[component]
                    move += 1
        ahead = np.zeros((2, widest, size, classes))
        for state in range(stages[-2], stages[-1]):
            outcome = _outcome(levels, edges, totals[state], tags[state])
            for component in range(classes * (outcome >= 0)):
                chances[case, min(component, chances.shape[1] - 1), outcome] += masses[state, component]
                ahead[len(items) % 2, state - stages[-2], outcome, component] = 1.0
        for stage in range(len(items) - 1 if tables.size else -1, -1, -1):
            first, later, now = levels.starts[items[stage]], ahead[(stage + 1) % 2], ahead[stage % 2]
            for state in range(stages[stage + 1] - 1, stages[stage] - 1, -1):
                now[state - stages[stage]] = 0.0
                for level in range(levels.starts[items[stage] + 1] - 1, first - 1, -1):
                    move -= 1
                    for outcome in range(size):
                        source, target = (
                            later[moves[move] - stages[stage + 1], outcome],
                            now[state - stages[stage], outcome],
                        )
                        shares, mass, joint = levels.chances[level], masses[state], 0.0
                        for component in range(classes):
                            share = source[component] * shares[component]
                            target[component] += share
                            joint += share * mass[component]
                        tables[case, items[stage], level - first, outcome] += joint
