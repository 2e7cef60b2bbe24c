"""The few latent classes by which a score's total is estimated, fitted to made-up cases of its population."""

import math
from collections.abc import Sequence

import numpy as np

from unswayed.core.bins import round_between
from unswayed.core.diagrams import UNFORCED, Question, Questionnaire, Term, Total
from unswayed.core.estimates import MOST_TOTALS, Classes, ItemLevels
from unswayed.core.schema import Cases
from unswayed.kept.scores.background import BAND_SHARES

CLASSES = 32
EM_STEPS = 25
PRIOR_CASES = 2.0  # of all cases' own shares, in each class
_DRAWS_A_ROW, _FEWEST_DRAWS, _MOST_DRAWS, _MOST_CELLS = 12, 2000, 30_000, 500_000
_MOST_LEVELS = 24  # of an item; a measurement is cut at these shares of its values
_SHARES = (0.002, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.998)
_FINEST = 1000  # parts of a point
_TOTALS_AN_ITEM, _FEWEST_TOTALS, _MOST_ROUNDED = 16, 512, 2000  # on the grid that finer or wider points are rounded to
_LEAST_FIT = -60  # of a case to a class, in log-likelihood below its best, so that singles can hold its share
_DIGITS = 3  # significant ones, of a chance


def drawn_count(rows: int, items: int) -> int:
    """How many made-up cases it takes to lose little of what a population has learned from so many rows."""
    return int(np.clip(min(_DRAWS_A_ROW * rows, _MOST_CELLS // items), _FEWEST_DRAWS, _MOST_DRAWS))


def classes_of(
    total: Total, questions: Questionnaire, answers: Sequence[np.ndarray], drawn: Cases, rng: np.random.Generator
) -> Classes:
    """The classes, by EM from a start that sorts the `drawn` cases by total. Each item can have its `answers`."""
    cuts, points, marks, sums = [], [], [], np.zeros(len(drawn))
    for place, (term, own, column) in enumerate(zip(total.terms, answers, drawn.T, strict=True)):
        own, is_had = np.unique(own[np.isfinite(own)]), np.isfinite(column)
        values = np.concatenate([column[is_had], own])  # so that no level is empty
        amounts = term.points_and_forces(values)[0]
        starts = np.arange(1, len(own))
        if len(own) > _MOST_LEVELS and not any(gate.item == place for gate in total.scoring.gates):
            ends = np.quantile(values, _SHARES if amounts.any() else BAND_SHARES, method="lower")
            starts = np.intersect1d(starts, own.searchsorted(np.concatenate([np.nextafter(ends, np.inf), term.cuts])))
        cuts.append(tuple(round_between(*own[start - 1 : start + 1].tolist()) for start in starts))
        levels = np.searchsorted(cuts[-1], values, side="right")
        lows = amounts[np.unique(levels, return_index=True)[1]]
        points.append(lows + np.bincount(levels, amounts - lows[levels]) / np.bincount(levels))
        marks.append((np.searchsorted(cuts[-1], column, side="right")[:, None] == range(len(lows))) & is_had[:, None])
        sums += np.where(is_had, marks[-1] @ points[-1], amounts.mean())
    ranks = np.argsort(np.argsort(sums + rng.normal(0, sums.std() / 4, len(sums))))
    weights, chances = _fitted(marks, ranks * CLASSES // len(ranks))
    step = _step(points)
    items = [
        ItemLevels(own, tuple(np.rint(amounts / step).astype(int).tolist()), tuple(map(_rounded, shares)), reach)
        for own, amounts, shares, reach in zip(
            cuts, points, chances, map(_reach, total.terms, questions.nodes), strict=True
        )
    ]
    return Classes(_rounded(weights), step, tuple(items))


def _fitted(marks: list[np.ndarray], start: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The classes' weights and each item's ``chances[level, class]``. `marks` has each case's level of each item."""
    seen, sizes = np.hstack(marks).astype(np.float32), [own.shape[1] for own in marks]
    firsts, belonging = np.cumsum([0, *sizes[:-1]]), np.eye(CLASSES, dtype=np.float32)[start]

    def shares(counts: np.ndarray) -> np.ndarray:
        return counts / np.add.reduceat(counts, firsts).repeat(sizes, axis=0)

    prior = PRIOR_CASES * shares(seen.sum(axis=0)[:, None] + 1)
    for _ in range(EM_STEPS):
        chances, weights = shares(seen.T @ belonging + prior), belonging.sum(axis=0) + 1
        logs = seen @ np.log(chances) + np.log(weights)
        belonging = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_FIT))
        belonging /= belonging.sum(axis=1, keepdims=True)
    return weights / weights.sum(), np.split(chances, firsts[1:])


def _reach(term: Term, question: Question) -> tuple[float | None, float | None]:
    least, most = term._replace(forces=(UNFORCED,) * len(term.forces)).reach(question)
    return None if math.isinf(least) else least, None if math.isinf(most) else most


def _step(points: list[np.ndarray]) -> float:
    """The step of the grid: one that all points are multiples of, if that gives few enough totals."""
    every = np.concatenate(points) * _FINEST
    width = float(sum(np.ptp(np.append(own, 0.0)) for own in points))
    if np.abs(every - every.round()).max() < 1e-6 and 0 < np.abs(every).max() < 2**50:
        step = int(np.gcd.reduce(every.round().astype(np.int64))) / _FINEST
        if width < step * MOST_TOTALS:
            return step
    return width / min(max(_TOTALS_AN_ITEM * len(points), _FEWEST_TOTALS), _MOST_ROUNDED) or 1.0


def _rounded(chances: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{chance:.{_DIGITS}g}") for chance in chances.tolist())
