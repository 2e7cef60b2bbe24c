"""Numbers that look like answers, but that the items' answers together show to be no part of their scale."""

import math
from collections.abc import Sequence

import numpy as np

from unswayed.core.answers import MOST_ANSWERS, codes_beside
from unswayed.kept.scores.items import Item

_FEWEST_AT_TOP = 20  # answers, after which an unused number is a gap and no accident
_FEWEST_OTHERS = 8  # answers in a few rows, beside which a code stands out
_LEAST_FAR_CODE, _TIMES_THE_TOP = 9, 3
_FEWEST_PEOPLE = 3  # on each side of a comparison
_TO_REFUSE, _TO_TRUST = 4.0, 2.5  # standard errors
_FALLING_BACK = 0.2  # of the rise along the scale, by which those with a stray end lie behind their neighbours


def stray_numbers(items: Sequence[Item], codes: Sequence[float], is_sample: bool) -> list[float]:
    """The strays of items that are added up, besides the `codes` that are plain to see.

    These are whole numbers past a gap, and a -1 beside 0 and 1 unless its people answer the other items lower. In a
    table that `is_sample` of people, so is an end whose people answer less extremely than those beside it.
    """
    written = np.column_stack([item.found.numbers[item.found.rows] for item in items])
    numbers = np.setdiff1d(np.concatenate([item.every_number for item in items]), codes)
    if not 3 <= len(numbers) <= MOST_ANSWERS + 1 or (numbers % 1).any():
        return []
    cells = np.where(np.isin(written, numbers), written, np.nan)
    runs = np.split(numbers, np.flatnonzero(~np.isin(numbers[:-1] + 1, np.union1d(numbers, written))) + 1)
    if 1 < len(run := max(runs, key=lambda run: np.isin(cells, run).sum())) < len(numbers):
        is_on_scale = np.isin(cells, run[1:]).any(axis=0)  # as an item of just 0 or 5 points is not
        strays = np.intersect1d(np.setdiff1d(numbers, run), cells[:, is_on_scale]).tolist()
        return strays if (cells == run[-1]).sum() >= _FEWEST_AT_TOP else []
    if numbers.tolist() == [-1, 0, 1]:
        return [] if _lead(_rest(cells, -1, is_aligned=True), cells, 0, -1)[1] > _TO_TRUST else [-1.0]
    for sign in (1, -1) if is_sample else ():
        low, *_, near, end = np.sort(sign * numbers)
        rest = _rest(signed := sign * cells, end, is_aligned=False)
        (rise, _), (fall, errors) = _lead(rest, signed, near, low), _lead(rest, signed, near, end)
        if errors > _TO_REFUSE and fall > _FALLING_BACK * rise > 0:
            return [float(sign * end)]
    return []


def codes_in_few_rows(items: Sequence[Item]) -> tuple[list[float], tuple[float, ...]]:
    """The numbers that look like codes among all the cells of a few rows, and the scale if the other cells show one.

    They do if the codes lie as far off as 9 does from 0 to 3, a gap that counts hardly ever leave.
    """
    columns = [item.found.numbers[item.found.rows] for item in items]
    cells = np.concatenate([own[np.isin(own, item.every_number)] for item, own in zip(items, columns, strict=True)])
    codes = codes_beside(np.union1d(cells, [0, 1]))
    if not codes or len(others := cells[~np.isin(cells, codes)]) < _FEWEST_OTHERS:
        return [], ()
    top = max(others.max(), 1)
    is_far = min(map(abs, codes)) >= max(_LEAST_FAR_CODE, _TIMES_THE_TOP * top)
    return codes, tuple(np.arange(min(others.min(), top - 1), top + 1).tolist()) if is_far else ()


def _rest(cells: np.ndarray, end: float, *, is_aligned: bool) -> np.ndarray:
    """For each cell, how high that person answers the other items, leaving out the `end`; NaN if nothing tells.

    Unless the items are taken to be aligned, each counts by the sign of its correlation, if that is beyond chance.
    """
    is_counted = ~np.isnan(cells) & (cells != end)
    offsets = np.where(is_counted, cells, 0.0)
    offsets -= is_counted * offsets.sum(axis=0) / np.maximum(is_counted.sum(axis=0), 1)
    products, squares = offsets.T @ offsets, offsets**2
    signs = (
        np.ones_like(products)
        if is_aligned
        else np.sign(products) * (products**2 > _TO_TRUST**2 * (squares.T @ squares))
    )
    np.fill_diagonal(signs, 0)
    with np.errstate(invalid="ignore"):
        return offsets @ signs / (is_counted @ np.abs(signs))


def _lead(rest: np.ndarray, cells: np.ndarray, first: float, second: float) -> tuple[float, float]:
    """How much higher the `rest` is beside the `first` answer than beside the `second`, and that in standard errors."""
    sides = [(cells == number) & ~np.isnan(rest) for number in (first, second)]
    people = np.array([side.any(axis=1).sum() for side in sides])
    if people.min() < _FEWEST_PEOPLE or not (spread := rest[sides[0] | sides[1]].std()):
        return 0.0, 0.0
    lead = rest[sides[0]].mean() - rest[sides[1]].mean()
    return lead, lead / spread / math.sqrt((1 / people).sum())
