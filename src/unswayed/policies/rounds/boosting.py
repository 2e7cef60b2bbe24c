"""Boosted trees for a stage: small, quick to fit by the hundred, and with one tree a round for all outcomes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.kernels import kernel
from unswayed.core.stages import DEPTH, LEAVES
from unswayed.policies.rounds.binning import BLANK_BIN, Binned

_PENALTY = 1.0  # on a leaf's square, in rows
_CURVATURE = 0.05  # A row with less is learned from only now and then, and counts for the more.
_FEW_COLUMNS = 10  # A tree may split on so many of the columns, or on half if that is more.


class Tree(NamedTuple):
    """Each split's test, its last bin that takes the first way, and whether blanks rise; the leaves; and each gain."""

    splits: np.ndarray
    leaves: np.ndarray
    gains: np.ndarray


def boosted(
    binned: Binned,
    favour: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
    rate: float,
    rng: np.random.Generator,
) -> Iterator[Tree]:
    """Trees without end, each of which is first added to the `scores` of all rows.

    The gain of a split is multiplied by its test's `favour`, which is 0 for one that may not be read. `truth` marks
    each row's outcomes, and `starts` says where those of each output begin.
    """
    tests = np.flatnonzero(favour)
    count, lots = max(min(len(tests), _FEW_COLUMNS), len(tests) // 2), rng.random(len(weights))
    while True:
        tree = Tree(np.zeros((LEAVES - 1, 3), np.int64), np.zeros((LEAVES, truth.shape[1])), np.zeros(LEAVES - 1))
        rows, slopes = _slopes(truth, weights, starts, scores, lots, rng.random())
        _grow(binned.bins, binned.widths, rng.permutation(tests)[:count], favour, rows, slopes, rate, *tree)
        add_tree(binned.bins, tree.splits, tree.leaves, scores)
        yield tree


@kernel
def _slopes(
    truth: np.ndarray, weights: np.ndarray, starts: np.ndarray, scores: np.ndarray, lots: np.ndarray, shift: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the next tree learns from. For each, the loss's slope in each score, and then its curvatures."""
    size, taken = truth.shape[1], 0
    rows, slopes = np.empty(len(truth), np.int64), np.empty((len(truth), 2 * size))
    for row in range(len(truth)):
        if weights[row] == 0:
            continue
        miss = 0.0
        for output in range(len(starts) - 1):
            total = 0.0
            for at in range(starts[output], starts[output + 1]):
                slopes[taken, at] = np.exp(scores[row, at] - scores[row, starts[output]])
                total += slopes[taken, at]
            for at in range(starts[output], starts[output + 1]):
                chance = slopes[taken, at] / total
                slopes[taken, at], slopes[taken, size + at] = truth[row, at] - chance, chance * (1 - chance)
                miss += max(abs(slopes[taken, at]), slopes[taken, size + at]) / 2
        share = min(miss / _CURVATURE, 1.0)
        if (lots[row] + shift) % 1 < share:
            for at in range(2 * size):
                slopes[taken, at] *= weights[row] / share
            rows[taken] = row
            taken += 1
    return rows[:taken], slopes[:taken]


@kernel
def _grow(
    bins: np.ndarray,
    widths: np.ndarray,
    tests: np.ndarray,
    favour: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    rate: float,
    splits: np.ndarray,
    leaves: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fill in a tree, a level at a time. A split that gains nothing sends every case the first way."""
    size = leaves.shape[1]
    parts = np.ones((len(rows), size + 2), np.float32)  # the slopes, the mean curvature, and 1 to count rows by
    for at in range(len(rows)):
        parts[at, size] = 0.0
        for outcome in range(size):
            parts[at, outcome] = slopes[at, outcome]
            parts[at, size] += slopes[at, size + outcome] / size
    nodes, sums = np.zeros(len(rows), np.int64), np.zeros((LEAVES // 2, BLANK_BIN + 1, size + 2), np.float32)
    totals, low = np.zeros((LEAVES // 2, size + 2)), np.zeros(size + 2)
    splits[:, 0], splits[:, 1] = tests[0], BLANK_BIN - 1
    for depth in range(DEPTH):
        first = 2**depth - 1
        totals[:] = 0.0
        for at in range(len(rows)):
            for part in range(size + 2):
                totals[nodes[at] - first, part] += parts[at, part]
        for test in tests:
            for at in range(len(rows)):
                own, place = np.uint64(nodes[at] - first), bins[test, np.uint64(rows[at])]
                for part in range(size + 2):
                    sums[own, place, part] += parts[at, part]
            for node in range(first + 1):
                whole = 0.0
                for outcome in range(size):
                    whole += totals[node, outcome] ** 2 / (totals[node, size] + _PENALTY)
                for rise in range(2 if sums[node, BLANK_BIN, size + 1] else 1):
                    for part in range(size + 2):
                        low[part] = (1 - rise) * sums[node, BLANK_BIN, part]
                    for place in range(widths[test]):
                        if not sums[node, place, size + 1]:
                            continue
                        for part in range(size + 2):
                            low[part] += sums[node, place, part]
                        if min(low[size + 1], totals[node, size + 1] - low[size + 1]) < FEWEST_ROWS:
                            continue
                        below = above = 0.0
                        for outcome in range(size):
                            below += low[outcome] ** 2
                            above += (totals[node, outcome] - low[outcome]) ** 2
                        gain = below / (low[size] + _PENALTY) + above / (totals[node, size] - low[size] + _PENALTY)
                        gain = (gain - whole) * favour[test]
                        if gain > gains[first + node]:
                            gains[first + node], splits[first + node, 0] = gain, test
                            splits[first + node, 1], splits[first + node, 2] = place, rise
            sums[: first + 1] = 0.0
        for at in range(len(rows)):
            node, place = nodes[at], bins[splits[nodes[at], 0], rows[at]]
            nodes[at] = 2 * node + 1 + (splits[node, 2] if place == BLANK_BIN else place > splits[node, 1])
    curvatures = np.full(leaves.shape, _PENALTY)
    for at in range(len(rows)):
        for outcome in range(size):
            leaves[nodes[at] - LEAVES + 1, outcome] += slopes[at, outcome]
            curvatures[nodes[at] - LEAVES + 1, outcome] += slopes[at, size + outcome]
    for leaf in range(LEAVES):
        for outcome in range(size):
            leaves[leaf, outcome] *= rate / curvatures[leaf, outcome]


@kernel
def add_tree(bins: np.ndarray, splits: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
    """Add a tree's leaves to the scores of all rows."""
    for row in range(len(scores)):
        node = 0
        for _ in range(DEPTH):
            place = bins[splits[node, 0], row]
            node = 2 * node + 1 + ((place > splits[node, 1]) & ((place != BLANK_BIN) | (splits[node, 2] > 0)))
        for outcome in range(scores.shape[1]):
            scores[row, outcome] += leaves[node - LEAVES + 1, outcome]
