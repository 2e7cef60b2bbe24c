"""The kernels that grow one tree from histograms, and that add it to the scores."""

import numpy as np

from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.kernels import kernel, subkernel
from unswayed.core.stages import DEPTH, LEAVES
from unswayed.policies.rounds.binning import BLANK_BIN

_LANES = 4  # sums that lie side by side


@kernel
def grow(
    bins: np.ndarray,
    widths: np.ndarray,
    tests: np.ndarray,
    favour: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    rate: float,
    penalty: float,
    splits: np.ndarray,
    leaves: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fill in a tree, a level at a time. A split that gains nothing sends every case the first way.

    Each of the `rows` has its `slopes` in the scores and then its curvatures. Its *parts*, which are summed by node
    and bin, are 1 to count it by, its mean curvature, and its slopes.
    """
    size, count = leaves.shape[1], len(rows)
    parts = np.zeros(((size + 2 + _LANES - 1) // _LANES, count, _LANES), np.float32)
    for at in range(count):
        parts[0, at, 0] = 1.0
        for outcome in range(size):
            parts[0, at, 1] += slopes[at, size + outcome] / size
            parts[(outcome + 2) // _LANES, at, (outcome + 2) % _LANES] = slopes[at, outcome]
    sums = np.empty((len(tests), len(parts), LEAVES - 1, BLANK_BIN + 1, _LANES), np.float32)
    nodes, order, members = np.zeros(count, np.uint32), np.empty(count, np.uint32), np.zeros(2 * LEAVES - 1, np.int64)
    running, worths = np.empty((len(parts) * _LANES, BLANK_BIN + 1)), np.empty((2, BLANK_BIN + 1))
    is_summed = np.ones(LEAVES - 1, np.bool_)  # Of two children only the smaller is. The other has what is left.
    splits[:, 0], splits[:, 1] = tests[0], BLANK_BIN - 1
    for depth in range(DEPTH):
        first, taken = 2**depth - 1, 0
        for node in range(first, 2 * first, 2):
            is_summed[node] = members[node] <= members[node + 1]
            is_summed[node + 1] = not is_summed[node]
        for at in range(count):
            order[taken] = at
            taken += is_summed[nodes[at]]
        for place in range(len(tests)):
            test, own, factor = tests[place], sums[place], favour[tests[place]]
            _sum(bins[test], rows, parts, nodes, order[:taken], is_summed, first, own)
            for node in range(first, 2 * first + 1):
                gain, cut, rise = _best_split(own, node, size, widths[test], penalty, running, worths)
                if gain * factor > gains[node]:
                    gains[node], splits[node, 0], splits[node, 1], splits[node, 2] = gain * factor, test, cut, rise
        for at in range(count):
            nodes[at] = _child(bins, splits, nodes[at], np.uint64(rows[at]))
            members[nodes[at]] += 1
    curvatures = np.full(leaves.shape, penalty)
    for at in range(len(rows)):
        for outcome in range(size):
            leaves[nodes[at] - LEAVES + 1, outcome] += slopes[at, outcome]
            curvatures[nodes[at] - LEAVES + 1, outcome] += slopes[at, size + outcome]
    for leaf in range(LEAVES):
        for outcome in range(size):
            leaves[leaf, outcome] *= rate / curvatures[leaf, outcome]


@subkernel
def _sum(
    bins: np.ndarray,
    rows: np.ndarray,
    parts: np.ndarray,
    nodes: np.ndarray,
    order: np.ndarray,
    is_summed: np.ndarray,
    first: int,
    sums: np.ndarray,
) -> None:
    """Fill in a test's ``sums[group, node, bin, lane]`` of ``parts[group, row, lane]``, on the level from `first`."""
    for group in range(len(parts)):
        own, flat = parts[group], sums[group]
        for node in range(first, 2 * first + 1):
            for place in range(BLANK_BIN + 1):
                for lane in range(_LANES):
                    flat[node, place, lane] = 0.0
        for at in order:
            node, place = nodes[at], bins[np.uint64(rows[at])]
            for lane in range(_LANES):
                flat[node, place, lane] += own[at, lane]
        for node in range(first, 2 * first + 1):
            if not is_summed[node]:
                parent, other = (node - 1) // 2, node + 1 if node % 2 else node - 1
                for place in range(BLANK_BIN + 1):
                    for lane in range(_LANES):
                        flat[node, place, lane] = flat[parent, place, lane] - flat[other, place, lane]


@subkernel
def _best_split(
    sums: np.ndarray, node: int, size: int, width: int, penalty: float, running: np.ndarray, worths: np.ndarray
) -> tuple[float, int, int]:
    """The greatest gain from a test of `width` bins, its last bin for the first way, and whether blanks rise."""
    for part in range(size + 2):
        own, lane, total = sums[part // _LANES, node], part % _LANES, 0.0
        for place in range(width):
            total += own[place, lane]
            running[part, place] = total
        running[part, BLANK_BIN] = own[BLANK_BIN, lane]
    best, cut, best_rise, last = 0.0, 0, 0, max(width - 1, 0)
    rows, curvature = running[0, last] + running[0, BLANK_BIN], running[1, last] + running[1, BLANK_BIN]
    for rise in range((2 if running[0, BLANK_BIN] else 1) if width and rows >= 2 * FEWEST_ROWS else 0):
        whole = 0.0
        for place in range(width):
            worths[0, place] = worths[1, place] = 0.0
        for part in range(2, size + 2):
            blank, total = (1 - rise) * running[part, BLANK_BIN], running[part, last] + running[part, BLANK_BIN]
            whole += total**2 / (curvature + penalty)
            for place in range(width):
                worths[0, place] += (running[part, place] + blank) ** 2
                worths[1, place] += (total - running[part, place] - blank) ** 2
        blank_rows, blank = (1 - rise) * running[0, BLANK_BIN], (1 - rise) * running[1, BLANK_BIN]
        for place in range(width):
            low, below = running[1, place] + blank, running[0, place] + blank_rows
            gain = worths[0, place] / (low + penalty) + worths[1, place] / (curvature - low + penalty) - whole
            worths[0, place] = gain if min(below, rows - below) >= FEWEST_ROWS else 0.0
        for place in range(width):
            if worths[0, place] > best and sums[0, node, place, 0]:
                best, cut, best_rise = worths[0, place], place, rise
    return best, cut, best_rise


@subkernel
def _child(bins: np.ndarray, splits: np.ndarray, node: np.uint32, row: np.uint64) -> np.uint32:
    place = bins[np.uint64(splits[node, 0]), row]
    return np.uint32(2 * node + 1 + ((place > splits[node, 1]) & ((place != BLANK_BIN) | (splits[node, 2] > 0))))


@kernel
def add_tree(bins: np.ndarray, splits: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
    """Add a tree's leaves to the scores of all rows. They all pass each split together, which vectorises."""
    nodes = np.zeros(len(scores), np.uint8)
    for node in range(LEAVES - 1):
        column, own, cut, rises = bins[splits[node, 0]], np.uint8(node), np.uint8(splits[node, 1]), splits[node, 2] > 0
        stays, first = np.uint8(BLANK_BIN + rises), np.uint8(2 * node + 1)
        for row in range(len(nodes)):
            child = np.uint8(first + np.uint8((column[row] > cut) & (column[row] != stays)))
            nodes[row] = child if nodes[row] == own else nodes[row]
    for score in range(scores.shape[1]):
        for row in range(len(nodes)):
            scores[row, score] += leaves[np.uint64(nodes[row] - (LEAVES - 1)), score]
