"""Exact sums of independent weights of evidence, by meeting in the middle.

An atom is a row (weight, mass under the positive class, mass under the negative class). A list of atoms is sorted by
weight, and holds each weight once. A zero in a table gives an infinite weight, which needs no special case: an atom
that would add +inf to -inf has no mass under either class.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from unswayed.core.kernels import kernel, subkernel
from unswayed.core.odds import weights_of

MAX_ATOMS = 3_200_000  # in one list: 42 binary features in two
NOTHING = np.array([[0.0, 1.0, 1.0]])  # the sum of no weights
SUM_ROUNDING = 1e-11  # the most that floating point moves a sum of weights; far below the width of a tie
FEW_ATOMS = 4096  # a subset with no more is never put on a grid, so that its own ties are decided exactly
_SAME_WEIGHT = 1e-12  # weights this close are one sum, taken in two orders
_SAME_DIGITS = 13  # factors that agree to so many decimals are copies, but for rounding


def atoms_of(table: np.ndarray) -> np.ndarray:
    """The atoms of a table whose first axis is the class."""
    positive, negative = table.reshape(2, -1)
    atoms = np.stack([weights_of(positive, negative), positive, negative], axis=1)
    return _joined(atoms[atoms[:, 0].argsort()])


def rounded_key(numbers: np.ndarray) -> bytes:
    """A key that is equal for arrays that differ by rounding alone."""
    return (numbers.round(_SAME_DIGITS) + 0.0).tobytes()  # adding zero turns -0.0 into 0.0


class AtomLists:
    """Independent lists of atoms, end to end: factor i is ``atoms[starts[i]:starts[i + 1]]``."""

    def __init__(self, lists: Sequence[np.ndarray]) -> None:
        self._lists, self.sizes = lists, [len(atoms) for atoms in lists]
        self.atoms = np.concatenate([*lists, np.empty((0, 3))])
        self.starts = np.cumsum([0, *self.sizes])

    def __getitem__(self, index: int) -> np.ndarray:
        return self._lists[index]

    def extended(self, lists: Sequence[np.ndarray]) -> "AtomLists":
        """These factors, and then `lists`."""
        return AtomLists([*self._lists, *lists]) if lists else self

    @cached_property
    def kinds(self) -> list[int]:
        """For each factor, the first of those that it is a copy of."""
        first_of_kind: dict[bytes, int] = {}
        return [first_of_kind.setdefault(rounded_key(atoms), index) for index, atoms in enumerate(self._lists)]

    @cached_property
    def ranges(self) -> np.ndarray:
        """Each factor's least weight (row 0) and its greatest (row 1)."""
        return self.atoms[[self.starts[:-1], self.starts[1:] - 1], 0]

    @cached_property
    def finite_ranges(self) -> np.ndarray:
        """`ranges` of the finite weights and 0."""
        weights = np.where(np.isfinite(self.atoms[:, 0]), self.atoms[:, 0], 0.0)
        return np.array([end(end.reduceat(weights, self.starts[:-1]), 0) for end in (np.minimum, np.maximum)])

    @cached_property
    def overlaps(self) -> np.ndarray:
        """Each atom's sqrt(mass if positive * mass if negative). A factor's sum is its Bhattacharyya coefficient.

        Overlaps multiply from test to test whatever the log-odds, so one array of them carries both classes.
        """
        return np.sqrt(self.atoms[:, 1] * self.atoms[:, 2])

    def _size_of(self, kind: int, copies: int) -> int:
        return math.comb(self.sizes[kind] + copies - 1, copies)

    def size(self, members: Sequence[int]) -> int:
        """The most atoms that a sum of `members` can have. Copies of one factor repeat their sums."""
        return math.prod(self._size_of(*kind) for kind in Counter(self.kinds[member] for member in members).items())

    def halves(self, members: Sequence[int], head_start: int) -> tuple[list[int], list[int]]:
        """`members` in two sums of like size, where the first begins with `head_start` atoms."""
        copies: dict[int, list[int]] = {}
        for member in members:
            copies.setdefault(self.kinds[member], []).append(member)
        sizes = [head_start, 1]
        sides: tuple[list[int], list[int]] = ([], [])
        for size, kind in sorted(((self._size_of(kind, len(same)), kind) for kind, same in copies.items()))[::-1]:
            side = int(sizes[1] <= sizes[0])
            sizes[side] *= size
            sides[side].extend(copies[kind])
        return sides

    def added(self, start: np.ndarray, members: Sequence[int]) -> np.ndarray:
        """The atoms of `start` plus each of `members`."""
        return added_atoms(start, self.atoms, self.starts, np.array(members, dtype=np.int64))


@kernel
def _joined(atoms: np.ndarray) -> np.ndarray:
    """In place: drop atoms without mass, and join neighbours of one weight."""
    kept = 0
    for row in range(len(atoms)):
        weight, positive, negative = atoms[row, 0], atoms[row, 1], atoms[row, 2]
        if kept and weight <= atoms[kept - 1, 0] + _SAME_WEIGHT:
            atoms[kept - 1, 1] += positive
            atoms[kept - 1, 2] += negative
        elif positive + negative > 0:
            atoms[kept, 0], atoms[kept, 1], atoms[kept, 2] = weight, positive, negative
            kept += 1
    return atoms[:kept]


@subkernel
def _sum(weight: float, added: float) -> float:
    """The sum of two weights. Where +inf meets -inf there is no mass, and the added one keeps a run sorted."""
    return added if math.isinf(added) else weight + added


@subkernel
def _merge(left: np.ndarray, to_left: np.ndarray, right: np.ndarray, to_right: np.ndarray, merged: np.ndarray) -> None:
    """Two sorted lists in one, with an atom added to each on the way."""
    left_row = right_row = 0
    for row in range(len(merged)):
        if right_row == len(right) or (
            left_row < len(left) and _sum(left[left_row, 0], to_left[0]) <= _sum(right[right_row, 0], to_right[0])
        ):
            weight, positive, negative, step = left[left_row, 0], left[left_row, 1], left[left_row, 2], 1
        else:
            weight, positive, negative, step = right[right_row, 0], right[right_row, 1], right[right_row, 2], 0
        left_row, right_row = left_row + step, right_row + 1 - step
        merged[row, 0] = _sum(weight, to_left[0] if step else to_right[0])
        merged[row, 1] = positive * (to_left[1] if step else to_right[1])
        merged[row, 2] = negative * (to_left[2] if step else to_right[2])


@kernel
def added_atoms(total: np.ndarray, atoms: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The atoms of `total` plus each factor in `members`.

    Each atom of a factor shifts the sorted total into a sorted run. Runs are merged in pairs until one is left.
    """
    nothing = np.array([0.0, 1.0, 1.0])
    for member in members:
        factor, run = atoms[starts[member] : starts[member + 1]], len(total)
        runs = np.empty((run * len(factor), 3))
        for state in range(0, len(factor), 2):
            other = min(state + 1, len(factor) - 1)
            pair = runs[state * run : (other + 1) * run]
            _merge(total, factor[state], total[: run * (other - state)], factor[other], pair)
        run *= 2
        while 0 < run < len(runs):
            merged = np.empty_like(runs)
            for begin in range(0, len(runs), 2 * run):
                middle, end = begin + run, begin + 2 * run
                _merge(runs[begin:middle], nothing, runs[middle:end], nothing, merged[begin:end])
            runs, run = merged, 2 * run
        total = _joined(runs)
    return total


@kernel
def tails(left: np.ndarray, right: np.ndarray, cut: float) -> tuple[float, float]:
    """The mass of the pairs whose weights sum to `cut` or more, and the mass of the others, by two pointers.

    Each is summed by itself, so that a tiny tail keeps its relative precision.
    """
    above = below = positive = negative = 0.0
    other = len(right)
    for row in range(len(left)):
        while other > 0 and right[other - 1, 0] >= cut - left[row, 0]:
            other -= 1
            positive += right[other, 1]
            negative += right[other, 2]
        above += left[row, 1] * positive + left[row, 2] * negative
    positive = negative = 0.0
    other = 0
    for row in range(len(left) - 1, -1, -1):
        while other < len(right) and right[other, 0] < cut - left[row, 0]:
            positive += right[other, 1]
            negative += right[other, 2]
            other += 1
        below += left[row, 1] * positive + left[row, 2] * negative
    return above, below
