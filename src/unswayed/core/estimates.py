"""A score's estimated total, from the answers so far. Plans, protocols and the page's estimate.js all use this one way.

People fall into a few latent classes, within each of which the items are independent. So what the open items add is a
mixture of convolutions. They are taken to be answered, unless a gate skips them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from unswayed.core.batches import distinct
from unswayed.core.bins import is_rising
from unswayed.core.documents import Finite, FrozenRecord, require
from unswayed.core.gates import skipped_by
from unswayed.core.results import plain
from unswayed.core.schema import Cases

if TYPE_CHECKING:
    from unswayed.core.diagrams import Total

TOTALS = ("total", "total_lower", "total_upper")
COVERAGE = 0.95  # of a total's interval, unless the plan stops on the total
MOST_TOTALS = 4096  # on the grid
TIE = 1e-9  # chances, or shares of a step, that are this near are equal
_DECIMALS = 9  # of a step; what is finer is the rounding of a sum
_CELLS = 2**19  # cases times classes times totals, at once
_Chance = Annotated[float, Meta(gt=0, le=1)]


class Within(NamedTuple):
    """The goal that a case's total be no further than a `distance` from its estimate, with a chance of `level`."""

    distance: Annotated[float, Meta(ge=0, lt=1e200)]
    level: _Chance


class ItemLevels(FrozenRecord, frozen=True):
    """An item's levels, which begin at its `cuts`. Each adds so many `steps`, with ``chances[level][class]``.

    `reach` is the least and the most that any answer adds, a forcing one too, or None where there is no limit.
    """

    cuts: tuple[Finite, ...]
    steps: tuple[Annotated[int, Meta(gt=-(2**50), lt=2**50)], ...]
    chances: tuple[tuple[_Chance, ...], ...]
    reach: tuple[Finite | None, Finite | None]


class Classes(FrozenRecord, frozen=True):
    """Latent classes as plain data: their `weights`, and each item's levels. Points are multiples of `step`."""

    weights: Annotated[tuple[_Chance, ...], Meta(min_length=1)]
    step: Annotated[float, Meta(gt=0, lt=1e200)]
    items: tuple[ItemLevels, ...]

    def check(self, total: "Total") -> None:
        """Refuse saved classes that do not fit the total."""
        fits = len(self.items) == len(total.terms) and all(
            len(item.cuts) + 1 == len(item.steps) == len(item.chances)
            and is_rising(item.cuts)
            and {*map(len, item.chances)} == {len(self.weights)}
            for item in self.items
        )
        require(fits and self.count(total) <= MOST_TOTALS, "the classes do not fit the total")

    def ends(self, total: "Total") -> np.ndarray:
        """The fewest and the most steps that each item can add, as two rows. A gate can make an item's none."""
        gated = total.scoring.gated
        steps = [(*item.steps, *[0] * (place in gated)) for place, item in enumerate(self.items)]
        return np.array([[*map(min, steps)], [*map(max, steps)]])

    def count(self, total: "Total") -> int:
        """The number of totals on the grid."""
        return sum(np.ptp(self.ends(total), axis=0).tolist()) + 1


class Estimates(NamedTuple):
    """Some cases' totals and their intervals, as a user sees them; NaN with too few answers. See `Estimator.of`."""

    total: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    is_close: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimator:
    """Estimates a score's `total` under some `classes`. Its items stand in these `columns` of a case, or in all."""

    total: "Total"
    classes: Classes
    columns: tuple[int, ...] | slice = field(default_factory=lambda: slice(None))

    @cached_property
    def _chances(self) -> list[np.ndarray]:
        """For each item, ``[level, class]``. A file rounds them, so they are made to sum to 1 again."""
        return [np.array(item.chances) / np.sum(item.chances, axis=0) for item in self.classes.items]

    @cached_property
    def _reach(self) -> np.ndarray:
        reach = np.array([item.reach for item in self.classes.items], float)
        return np.where(np.isnan(reach), [-np.inf, np.inf], reach)

    @cached_property
    def _least(self) -> np.ndarray:
        return self.classes.ends(self.total)[0]

    @cached_property
    def _size(self) -> int:
        return self.classes.count(self.total)

    @cached_property
    def _waves(self) -> dict[int, dict[frozenset[int], np.ndarray]]:
        """For each item, gates first, and each set of items that its answers skip, the Fourier transform of what those
        answers add, by ``[class, frequency]``."""
        scoring, waves = self.total.scoring, {}
        for place in scoring.order(len(self.classes.items)):
            item, own = self.classes.items[place], {frozenset[int](): np.zeros((len(self.classes.weights), self._size))}
            for level, (steps, chances) in enumerate(zip(item.steps, self._chances[place], strict=True)):
                gates = [gate for gate in scoring.gates if gate.item == place]
                closed = [gate.skips for gate in gates if level in np.searchsorted(item.cuts, gate.answers, "right")]
                skips = frozenset[int]().union(*closed)
                own.setdefault(skips, np.zeros_like(own[frozenset()]))[:, steps % self._size] += chances
            waves[place] = {skips: np.fft.rfft(masses) for skips, masses in own.items()}
        return waves

    def _posterior(self, cases: Cases) -> np.ndarray:
        logs = np.tile(np.log(self.classes.weights), (len(cases), 1))
        is_answered = np.isfinite(cases) & ~skipped_by(self.total.scoring.gates, cases)
        for place in np.flatnonzero(is_answered.any(axis=0)).tolist():
            rows = is_answered[:, place]
            logs[rows] += np.log(self._chances[place])[
                np.searchsorted(self.classes.items[place].cuts, cases[rows, place], side="right")
            ]
        posterior = np.exp(logs - logs.max(axis=1, keepdims=True))
        return posterior / posterior.sum(axis=1, keepdims=True)

    def _rest(self, is_open: np.ndarray, is_blank: np.ndarray, posterior: np.ndarray, least: np.ndarray) -> np.ndarray:
        """``[case, steps]``: the chance that its open items add so many steps more than the `least` that they can.

        A gate that `is_blank` adds its unknown points, and skips nothing.
        """
        firsts, kinds = distinct(np.hstack([is_open, is_blank]) if is_blank.any() else is_open)
        ways = {frozenset[int](): np.ones((len(firsts), posterior.shape[1], self._size // 2 + 1), complex)}
        for place, waves in self._waves.items():
            blanks, later = is_blank[firsts, place], dict[frozenset[int], np.ndarray]()
            rows = is_open[firsts, place] & ~blanks
            for skipped, way in ways.items():
                parts = {skipped - {place}: way}
                if place not in skipped and blanks.any():
                    way[blanks] *= sum(waves.values())
                if place not in skipped and rows.any():
                    for skips in (skips for skips in waves if skips - skipped):
                        parts[skipped | skips] = (
                            parts.get(skipped | skips, 0) + way * rows[:, None, None] * waves[skips]
                        )
                    way[rows] *= sum(wave for skips, wave in waves.items() if skips <= skipped)
                for key, part in parts.items():
                    later[key] = later[key] + part if key in later else part
            ways = later
        masses = np.fft.irfft(np.einsum("nc,ncf->nf", posterior, ways[frozenset()][kinds]), self._size)
        return np.take_along_axis(masses, (least[:, None] + np.arange(self._size)) % self._size, 1)

    def of(self, cases: Cases, within: Within | None = None) -> Estimates:
        """Each case's median total, with its central interval.

        A case `is_close` once some estimate meets the goal `within`. It then has the one that is nearest to the median,
        and its interval is that far to each side. No interval holds a total that the answers rule out.
        """
        firsts, kinds = distinct(cases := cases[:, self.columns])
        at_once = max(_CELLS // (self._size * len(self.classes.weights)), 1)
        parts = [self._of(cases[rows], within) for rows in np.split(firsts, range(at_once, len(firsts), at_once))]
        return Estimates._make(np.concatenate(own)[kinds] for own in zip(*parts, strict=True))

    def _of(self, cases: Cases, within: Within | None) -> Estimates:
        total, scoring, step = self.total, self.total.scoring, self.classes.step
        points = np.where(np.isfinite(cases), total.points(cases)[0], 0.0)
        prospect, blanks = scoring.prospect(cases, points, self._reach), scoring.blanks(cases)
        lowest, highest = ((total.intercept + ends) / scoring.divisor for ends in prospect[:2])
        least = prospect.is_open @ self._least
        is_blank = prospect.is_open & np.isinf(cases)
        below = self._rest(prospect.is_open, is_blank, self._posterior(cases), least).cumsum(axis=1)
        first = (total.intercept + scoring.prorated(points.sum(axis=1) + least * step, blanks)) / scoring.divisor
        unit = scoring.prorated(np.full(len(cases), step), blanks) / scoring.divisor
        middle, lower, upper = (
            (first + unit * (below < share - TIE).sum(axis=1)).clip(lowest, highest)
            for share in (0.5, 0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2)
        )
        is_close = np.zeros(len(cases), bool)
        if within is not None:
            distance, level = within
            is_close = (highest - lowest <= 2 * distance + TIE * unit) & ~prospect.may_fail
            nearest = middle.clip(highest - distance, lowest + distance)
            if level < 1:
                centres = _likely_centres(below, first, unit, middle, within)
                nearest, is_close = np.where(np.isnan(centres), nearest, centres), is_close | ~np.isnan(centres)
            middle = np.where(is_close, nearest.clip(lowest, highest), middle)
            lower = np.where(is_close, np.maximum(middle - distance, lowest), lower)
            upper = np.where(is_close, np.minimum(middle + distance, highest), upper)
        decimals = _DECIMALS - math.floor(math.log10(step))
        return Estimates(middle.round(decimals), lower.round(decimals), upper.round(decimals), is_close)

    def gains(self, cases: Cases) -> np.ndarray:
        """For each cell of the cases that is an open item, the variance of the total that its answer would remove."""
        every, cases = np.zeros(cases.shape), cases[:, self.columns]
        posterior, gains = self._posterior(cases), np.zeros(cases.shape)
        is_open = self.total.scoring.unknown(cases)
        means = np.array([item.steps @ own for item, own in zip(self.classes.items, self._chances, strict=True)])
        rest = is_open @ means
        rest -= (posterior * rest).sum(axis=1, keepdims=True)
        for place in np.flatnonzero(is_open.any(axis=0)).tolist():
            chances = posterior @ (own := self._chances[place]).T
            shifts = (posterior * (rest - means[place])) @ own.T / chances + self.classes.items[place].steps
            gains[:, place] = (chances * shifts**2).sum(axis=1)
        has_points = self._reach.any(axis=1) | np.isin(
            range(len(self._reach)), [gate.item for gate in self.total.scoring.gates]
        )
        every[:, self.columns] = (
            (gains + TIE) * (is_open & has_points) * (self.classes.step / self.total.scoring.divisor) ** 2
        )
        return every


def _likely_centres(
    below: np.ndarray, first: np.ndarray, unit: np.ndarray, middle: np.ndarray, within: Within
) -> np.ndarray:
    """For each case, the estimate nearest to its `middle` that meets the goal, or NaN if none does.

    ``below[case, steps]`` is the chance of a total of at most ``first + unit * steps``.
    """
    (distance, level), starts = within, np.arange(size := below.shape[1])
    first, unit, middle = first[:, None], unit[:, None], middle[:, None]
    width = np.nan_to_num(2 * distance / unit + TIE).clip(0, size).astype(np.intp)
    held = np.take_along_axis(below, np.minimum(starts + width, size - 1), 1)
    held[:, 1:] -= below[:, :-1]
    lows = first + unit * starts
    centres = middle.clip(lows + unit * width - distance, lows + distance)
    gaps = np.where(held >= level - TIE, np.abs(centres - middle) / unit, np.inf)
    best = np.arange(len(below)), (gaps <= gaps.min(axis=1, keepdims=True) + TIE).argmax(axis=1)
    return np.where(np.isfinite(gaps[best]), centres[best], np.nan)


Estimators = Mapping[str, Estimator]  # by the name of each scale, which is empty for a score by itself


def totals_of(estimators: Estimators, cases: Cases, within: Within | None) -> dict[str, dict[str, np.ndarray]]:
    """The cases' `TOTALS`, each by scale."""
    found = {name: estimator.of(cases, within) for name, estimator in estimators.items()}
    return {column: {name: own[at] for name, own in found.items()} for at, column in enumerate(TOTALS) if found}


def totals_of_one(estimators: Estimators, case: Cases, within: Within | None = None) -> dict[str, Any]:
    """One case's `TOTALS` as a result has them: a number or None, and for several scales a mapping of those."""
    found = {
        column: plain({name: own[0] for name, own in scales.items()})
        for column, scales in totals_of(estimators, case, within).items()
    }
    return {column: scales.get("", scales) for column, scales in found.items()}
