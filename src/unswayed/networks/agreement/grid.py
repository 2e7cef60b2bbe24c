"""Sums of weights on a grid, with a certificate.

Weights are rounded to whole cells and masses stay exact, so only a case's side of the threshold is in doubt, and only
within the total rounding error of it. The grid is a window around the threshold. A case that leaves it is taken to end
with the decision equal to its true class. Odds are a martingale, so with `reach` spare log-odds on each side that is
wrong with probability 4 exp(-reach) at most. That can befall a subset and all features, and each end of the rounding
error of both may be passed with probability exp(-reach). The sum, 12 exp(-reach), is the `truncation` error.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.kernels import kernel, subkernel
from unswayed.networks.agreement.atoms import SUM_ROUNDING, AtomLists

MAX_GRID_CELLS = 2**22
# NumPy scalars, since Numba compiles a kernel again for each Python literal that it is called with.
FORWARD, BACK, ONLY_ROW = np.int64(1), np.int64(-1), np.int64(0)
_COARSEST_STEP = 0.05
_MANY = 60  # features, below which Hoeffding's bound is no narrower than the worst case
_TRUNCATION = 1e-13  # of a grid whose bounds are reported: too small to show in them
_WAYS_TO_ERR = 12  # each of probability exp(-reach), as counted above
_LEAST_WIDTH = 1e-3  # of a window, so that a step is never 0


class Stencils(NamedTuple):
    """Factors as convolutions. Factor i has the points from `starts[i]` on, which move `masses` by `shifts` cells."""

    starts: np.ndarray
    shifts: np.ndarray
    masses: np.ndarray


@subkernel
def convolve(source: np.ndarray, result: np.ndarray, by: Stencils, factor: int, row: Any, direction: Any) -> None:
    """Convolve `source` with one factor's stencil, into `result`.

    ``result[cell] = sum of masses[row, point] * source[cell - direction * shifts[point]]``, with zeros outside.
    `FORWARD` carries a distribution through a test, and `BACK` a value function.
    """
    size, first, last = len(source), by.starts[factor], by.starts[factor + 1]
    begin = end = 0
    if last - first >= 2:  # the first two points in one pass, over the cells where both land
        shift, other_shift = direction * by.shifts[first], direction * by.shifts[first + 1]
        mass, other_mass = by.masses[row, first], by.masses[row, first + 1]
        begin = max(shift, other_shift, 0)
        end = max(size + min(shift, other_shift, 0), begin)
        to, of, other = result[begin:end], source[begin - shift :], source[begin - other_shift :]
        for cell in range(len(to)):
            to[cell] = mass * of[cell] + other_mass * other[cell]
    result[:begin] = 0.0
    result[end:] = 0.0
    for point in range(first, last):
        shift, mass = direction * by.shifts[point], by.masses[row, point]
        low, high = max(shift, 0), size + min(shift, 0)
        for start, stop in (
            ((low, min(begin, high)), (max(end, low), high)) if point < first + 2 else ((low, high), (0, 0))
        ):
            to, of = result[start:stop], source[start - shift :]
            for cell in range(len(to)):
                to[cell] += mass * of[cell]


@kernel
def convolve_all(start: np.ndarray, by: Stencils, members: np.ndarray, direction: Any, space: np.ndarray) -> np.ndarray:
    """Each row of `start` through all of `members`. `space` holds two arrays like it, to work in."""
    current = start
    for turn in range(len(members)):
        for row in range(len(start)):
            convolve(current[row], space[turn % 2, row], by, members[turn], row, direction)
        current = space[turn % 2]
    return current


def through(start: np.ndarray, by: Stencils, members: Sequence[int], direction: Any) -> np.ndarray:
    """`convolve_all` with space of its own."""
    return convolve_all(start, by, np.array(members, dtype=np.int64), direction, np.empty((2, *start.shape)))


def _window(factors: AtomLists, log_odds: float, cut: float, truncation: float) -> tuple[float, float]:
    """The log-odds that matter: those near the threshold that the finite weights can reach."""
    fall, rise = factors.finite_ranges.sum(axis=1)
    reach = math.log(_WAYS_TO_ERR / truncation)
    bottom, top = min(cut, 0) - reach, max(cut, 0) + reach
    return float(np.clip(log_odds + fall, bottom, top)), float(np.clip(log_odds + rise, bottom, top))


class Grid:
    """Factors rounded to cells of `step` log-odds. One cell, in the window or not, lies on the starting `log_odds`."""

    def __init__(self, factors: AtomLists, log_odds: float, cut: float, step: float, truncation: float) -> None:
        self.factors, self.cut, self.step, self.truncation = factors, cut, step, truncation
        self.finite = np.isfinite(factors.atoms[:, 0])
        self.weights = np.where(self.finite, factors.atoms[:, 0], 0.0)
        self.shifts = np.rint(self.weights / step).astype(np.int64)
        self.errors = self.weights - self.shifts * step
        # A factor's true weight less its rounded one lies between these.
        self.error_ranges = np.stack(
            [end.reduceat(self.errors, factors.starts[:-1]) for end in (np.minimum, np.maximum)]
        )
        margin = 2 * np.abs(self.error_ranges).max(axis=0).sum() + 3 * step
        bottom, top = _window(factors, log_odds, cut, truncation)
        first, last = math.floor((bottom - margin - log_odds) / step), math.ceil((top + margin - log_odds) / step)
        self.origin = -first
        self.log_odds = log_odds + step * np.arange(first, last + 1)
        self.stencils = self.stencils_of(self.shifts[:, None], factors.atoms[:, 1:].T[:, :, None])

    @classmethod
    def for_work(cls, factors: AtomLists, log_odds: float, cut: float, work: float) -> "Grid":
        """The finest grid on which all factors take about `work` multiplications."""
        bottom, top = _window(factors, log_odds, cut, _TRUNCATION)
        cells = min(max(work / (2 * len(factors.atoms)), math.sqrt(work / (2 * len(factors.sizes)))), MAX_GRID_CELLS)
        return cls(factors, log_odds, cut, min(max(top - bottom, _LEAST_WIDTH) / cells, _COARSEST_STEP), _TRUNCATION)

    def stencils_of(self, shifts: np.ndarray, masses: np.ndarray) -> Stencils:
        """The stencils of `shifts[atom, part]` and `masses[row, atom, part]`. Infinite weights leave the window."""
        count, span = len(self.factors.sizes), 2 * len(self.log_odds) + 1
        owners = np.repeat(np.arange(count), self.factors.sizes)[:, None]
        kept = self.finite[:, None] & (np.abs(shifts) < len(self.log_odds))
        keys, slots = np.unique((owners * span + shifts + span // 2)[kept], return_inverse=True)
        sums = np.array([np.bincount(slots, row[kept], len(keys)) for row in masses], dtype=float)
        return Stencils(np.searchsorted(keys, np.arange(count + 1) * span), keys % span - span // 2, sums)

    def forward(self, masses: Any, members: Sequence[int], stencils: Stencils | None = None) -> np.ndarray:
        """A row for each of `masses`, put on the starting log-odds and carried through `members`."""
        start = np.zeros((len(masses), len(self.log_odds)))
        if 0 <= self.origin < len(self.log_odds):
            start[:, self.origin] = masses
        return through(start, stencils or self.stencils, members, FORWARD)

    @cached_property
    def mistakes(self) -> np.ndarray:
        """For each class and final cell, 1 where the decision there is the other class."""
        is_positive = self.log_odds >= self.cut
        return np.array([~is_positive, is_positive], dtype=float)

    def mistakes_after(self, members: Sequence[int], log_odds: np.ndarray, error: Any = 0.0) -> np.ndarray:
        """For each class, the chance that a case at `log_odds` ends with the other decision once `members` are added.

        Axis 1 has it at the low and the high end of the rounding error, to which `error` adds that of `log_odds`.
        """
        cells = self.cells_of(log_odds, np.add(error, self.error_range(members)))
        return through(self.mistakes, self.stencils, members, BACK)[:, cells] * (cells >= 0)

    def cells_of(self, log_odds: np.ndarray, error: np.ndarray) -> np.ndarray:
        """The cells just below and just above `log_odds` plus the two ends of `error`, or -1 outside the window."""
        offsets = log_odds - self.log_odds[0]
        cells = np.array([np.floor((offsets + error[0]) / self.step), np.ceil((offsets + error[1]) / self.step)])
        return np.where((cells >= 0) & (cells < len(self.log_odds)), cells, -1).astype(np.intp)

    def worst_error(self, members: Sequence[int]) -> tuple[float, float]:
        """Bounds on the true sum of the weights of `members` less the rounded one."""
        least, most = self.error_ranges[:, list(members)].sum(axis=1)
        return least - SUM_ROUNDING, most + SUM_ROUNDING

    def error_range(self, members: Sequence[int]) -> tuple[float, float]:
        """`worst_error`, or Hoeffding's bounds where narrower: given the class, the errors are independent."""
        (least, most), members = self.worst_error(members), list(members)
        if len(members) < _MANY:
            return least, most
        means = np.add.reduceat(self.errors[:, None] * self.factors.atoms[:, 1:], self.factors.starts[:-1])[members]
        squares, sums = (np.diff(self.error_ranges[:, members], axis=0) ** 2).sum(), means.sum(axis=0)
        spread = math.sqrt(squares * math.log(_WAYS_TO_ERR / self.truncation) / 2) + SUM_ROUNDING
        return max(least, sums.min() - spread), min(most, sums.max() + spread)
