"""Whole-number points for a few tests, and cut-offs on their total, that agree most with the full decision.

Each test's answers are sorted into a few groups. A logistic model of the groups is scaled to ever more points, rounded,
and improved a point at a time. Larger numbers are taken only where they gain enough to be worth the adding.
"""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.batches import distinct
from unswayed.core.bins import round_between

MOST_POINTS = (1, 2, 3, 4, 5, 7, 10, 15, 20)  # that one answer may give, tried in turn
_WORTH = 0.001  # the agreement that larger points must add
_STEP_WORTH = 0.0003  # and that one changed point must, well above what chance gives
_ROUNDS = 4
DECIMALS = 9  # totals that differ only past these are one
_RAISE, _RAISES = 1.25, 80  # of the weight of an outcome that loses too many cases: each step, and their most
_HAIR = 1e-9  # keeps equal weights in order, and counts an answer that no case has


class Form(NamedTuple):
    """A short form's cut-offs, and for each test the `points` of each group of its answers."""

    points: list[np.ndarray]
    cutoffs: list[float]


class _Tally:
    """The share of each kind of case, as ``counts[kind, outcome]``. `places` are its groups, numbered end to end."""

    def __init__(self, groups: np.ndarray, sizes: list[int], outcomes: np.ndarray, count: int) -> None:
        firsts, kinds = distinct(groups)
        self.starts = np.cumsum([0, *sizes])
        self.places, self.counts = groups[firsts] + self.starts[:-1], np.zeros((len(firsts), count))
        np.add.at(self.counts, (kinds, outcomes), 1 / len(outcomes))

    def best_cutoffs(self, totals: np.ndarray, weights: Any = 1.0) -> tuple[float, list[int]]:
        """The most agreement that rising cut-offs give, by dynamic programming over the bands, and those cut-offs.

        Each outcome's cases count as often as its `weights` say.
        """
        count = self.counts.shape[1]
        low, size = totals.min() - count, np.ptp(totals) + 2 * count  # with room for bands that stay empty
        below = [np.bincount(totals - low + 1, shares, size + 1).cumsum() for shares in (self.counts * weights).T]
        best, gains = below[0], []
        for band in range(1, count):
            gains.append(best - below[band])
            best = below[band] + np.concatenate([[-np.inf], np.maximum.accumulate(gains[-1])[:-1]])
        cutoffs = [size]
        for gain in reversed(gains):
            ties = np.flatnonzero(gain[: cutoffs[0]] >= gain[: cutoffs[0]].max() - np.finfo(float).eps)
            cutoffs.insert(0, ties[np.abs(ties + low - totals.mean()).argmin()])
        return float(best[-1]), [int(cutoff + low) for cutoff in cutoffs[:-1]]

    def agreement(self, points: np.ndarray) -> float:
        return self.best_cutoffs(points[self.places].sum(axis=1))[0]

    def kept(self, totals: np.ndarray, cutoffs: list[int]) -> np.ndarray:
        """For each outcome, the share of all cases that have it and get it from these cut-offs."""
        decided = np.searchsorted(cutoffs, totals, side="right")
        return np.bincount(decided, self.counts[np.arange(len(decided)), decided], self.counts.shape[1])

    def careful_cutoffs(self, totals: np.ndarray, most_loss: float) -> tuple[bool, list[int]]:
        """The best cut-offs that lose no more than `most_loss` of any outcome, and whether there are any.

        An outcome that loses more counts for ever more, until it does not.
        """
        weights, least = np.ones(self.counts.shape[1]), (1 - most_loss) * self.counts.sum(axis=0)
        for _ in range(_RAISES):
            cutoffs = self.best_cutoffs(totals, weights / weights.max())[1]
            if not (is_short := self.kept(totals, cutoffs) < least - _HAIR).any():
                return True, cutoffs
            weights[is_short] *= _RAISE
        return False, self.best_cutoffs(totals)[1]

    def weights(self, own: list[np.ndarray] | None) -> np.ndarray:
        """The groups' weights in one logistic model, with an intercept for each cut between outcomes.

        A test's least is 0. They keep the order of a score's `own` points, which a rare answer's cases might turn.
        """
        from scipy import sparse
        from scipy.optimize import isotonic_regression
        from sklearn.linear_model import LogisticRegression

        (kinds, tests), cuts = self.places.shape, self.counts.shape[1] - 1
        columns = np.column_stack([np.tile(self.places, (cuts, 1)), self.starts[-1] + np.arange(cuts).repeat(kinds)])
        terms = sparse.csr_matrix((np.ones(columns.size), columns.ravel(), np.arange(len(columns) + 1) * (tests + 1)))
        below = self.counts.cumsum(axis=1)[:, :-1].T.ravel()
        shares = np.concatenate([below, np.maximum(np.tile(self.counts.sum(axis=1), cuts) - below, 0)])
        model = LogisticRegression(C=1e4, max_iter=1000)
        model.fit(sparse.vstack([terms, terms]), np.repeat([0, 1], len(below)), sample_weight=shares)
        parts = np.split(model.coef_[0, : self.starts[-1]], self.starts[1:-1])
        for test, order in enumerate(np.argsort(points, kind="stable") for points in own or ()):
            cases = np.bincount(self.places[:, test] - self.starts[test], self.counts.sum(axis=1), len(order))
            rising = isotonic_regression(parts[test][order], weights=cases[order] + _HAIR).x
            parts[test][order] = rising + _HAIR * np.arange(len(order))
        return np.concatenate([part - part.min() for part in parts])

    def rounded(self, weights: np.ndarray, most: int) -> np.ndarray:
        """Whole points up to `most`, for `weights` up to 1. No answer passes one of more weight in its own test."""
        points = np.rint(weights * most).astype(np.int64)
        owners = np.repeat(range(len(self.starts) - 1), np.diff(self.starts))
        best, totals = self.agreement(points), points[self.places].sum(axis=1)
        for _ in range(_ROUNDS):
            before = best
            for (place, test), step in product(enumerate(owners), (1, -1)):
                own, new = points[self.starts[test] : self.starts[test + 1]], points[place] + step
                ranks = (weights[owners == test] - weights[place]) * step
                if not 0 <= new <= most or ((own == points[place]) & (ranks > 0)).any():
                    continue
                trial = totals + step * (self.places[:, test] == place)
                if (found := self.best_cutoffs(trial)[0]) > best + _STEP_WORTH:
                    points[place], best, totals = new, found, trial
            if best == before:
                break
        return points


def whole_form(
    groups: np.ndarray,
    sizes: list[int],
    outcomes: np.ndarray,
    count: int,
    most_loss: float,
    own: list[np.ndarray] | None,
    limits: Callable[[list[np.ndarray]], np.ndarray],
) -> Form | None:
    """The form for made-up cases, in which ``groups[case, test]`` is one of ``sizes[test]``.

    `limits` gives, for some points, the least and the greatest value of each cut-off. There is no form if no points
    can keep to those. Points that lose no more than `most_loss` of any outcome come first, and a score's `own` small
    points stay unless others gain.
    """
    cases = _Tally(groups, sizes, outcomes, count)
    weights = cases.weights(own)
    weights /= weights.max() or 1.0
    first = np.concatenate(own or [np.full(1, np.nan)])
    trials = [first.astype(np.int64)] if (first % 1 == 0).all() and np.abs(first).max() <= MOST_POINTS[-1] else []
    trials += [cases.rounded(weights, most) for most in MOST_POINTS]
    forms, merits = [], []
    for points in trials:
        totals, parts = points[cases.places].sum(axis=1), np.split(points, cases.starts[1:-1])
        (keeps_floors, cutoffs), (least, greatest) = cases.careful_cutoffs(totals, most_loss), limits(parts)
        held = np.clip(cutoffs, least, greatest).astype(int).tolist()
        if (least <= greatest).all() and (np.diff(held) > 0).all():
            forms.append(Form(parts, held))
            merits.append(2 * keeps_floors + cases.kept(totals, held).sum())
    return forms[int((np.array(merits) >= max(merits) - _WORTH).argmax())] if forms else None


def cutoffs_on(totals: np.ndarray, outcomes: np.ndarray, count: int, most_loss: float) -> list[float]:
    """The best round cut-offs on totals that need not be whole."""
    levels, ranks = np.unique(totals, return_inverse=True)
    cases = _Tally(ranks[:, None], [len(levels)], outcomes, count)
    cuts = cases.careful_cutoffs(cases.places[:, 0], most_loss)[1]
    levels = np.concatenate([levels[0] + np.arange(-count, 0), levels, levels[-1] + 1 + np.arange(count)])
    return [round_between(levels[count + cut - 1], levels[count + cut]) for cut in cuts]
