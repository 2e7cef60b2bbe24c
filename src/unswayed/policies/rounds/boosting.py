"""Boosted trees for a stage: small, quick to fit by the hundred, and with one tree a round for all outcomes."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from unswayed.core.stages import LEAVES, UNIT, Booster
from unswayed.policies.rounds.binning import Binned
from unswayed.policies.rounds.splitting import add_tree, grow

_LOOKS, _FEW_TREES = 24, 5  # The loss is looked at up to so many times, with at least so many trees between.
_LEAST_GAIN, _PATIENCE = 0.0001, 2  # the share of the loss that each tree must remove, and the looks that may fail
_FEW_COLUMNS = 10  # A tree may split on so many of the columns, or on its `column_share` if that is more.


class Tree(NamedTuple):
    """Each split's test, its last bin that takes the first way, and whether blanks rise; the leaves; and each gain."""

    splits: np.ndarray
    leaves: np.ndarray
    gains: np.ndarray


class Loss(Protocol):
    """What trees are fitted to lower. Both members take ``scores[row, score]`` and each row's weight."""

    def mean(self, scores: np.ndarray, weights: np.ndarray) -> float:
        """The mean loss, which is 0 at best."""

    def slopes(self, scores: np.ndarray, weights: np.ndarray, lots: np.ndarray, shift: float) -> tuple[np.ndarray, ...]:
        """The rows that the next tree learns from. For each, the slope in each score, and then the curvatures.

        A row is drawn by its lot, which is from 0 to 1, after that has been moved round by the `shift`.
        """


class Growth(NamedTuple):
    """How trees are grown on some `binned` rows, to lower a `loss` from the scores at the `start`, at this `rate`.

    The gain of a split is multiplied by its column's `favour`, which is 0 for one that may not be read. A leaf is
    drawn toward 0 by the `penalty` on its square.
    """

    binned: Binned
    favour: np.ndarray
    loss: Loss
    start: np.ndarray
    rate: float
    penalty: float
    seed: int
    column_share: float = 0.5

    def trees(self, weights: np.ndarray, scores: np.ndarray) -> Iterator[Tree]:
        """Trees without end, each of which is first added to the `scores` of all rows."""
        (bins, _, widths), rng = self.binned, np.random.default_rng([self.seed, 24])
        columns, lots = np.flatnonzero(self.favour), rng.random(len(weights))
        count = max(min(len(columns), _FEW_COLUMNS), int(self.column_share * len(columns)))
        while True:
            tree = Tree(np.zeros((LEAVES - 1, 3), np.int64), np.zeros((LEAVES, scores.shape[1])), np.zeros(LEAVES - 1))
            rows, slopes = self.loss.slopes(scores, weights, lots, rng.random())
            grow(
                bins,
                widths,
                rng.permutation(columns)[:count],
                self.favour,
                rows,
                slopes,
                self.rate,
                self.penalty,
                *tree,
            )
            add_tree(bins, tree.splits, tree.leaves, scores)
            yield tree

    def grown(self, weights: np.ndarray, count: int) -> tuple[list[Tree], np.ndarray]:
        """So many trees, and the scores after them."""
        scores = self.start.copy()
        return list(islice(self.trees(weights, scores), count)), scores

    def cross_fitted(self, weights: np.ndarray, folds: np.ndarray, most: int) -> tuple[int, np.ndarray]:
        """The best number of trees, up to `most`, and each row's scores from so many of the other folds."""
        scores = np.tile(self.start, (folds.max() + 1, 1, 1))
        fits = [self.trees(weights * (folds != fold), own) for fold, own in enumerate(scores)]

        def unseen(count: int) -> np.ndarray:
            for fit in fits:
                list(islice(fit, count))
            return scores[folds, np.arange(len(folds))]

        return self._best(unseen, weights, most)

    def checked(self, checks: np.ndarray, most: int) -> tuple[list[Tree], np.ndarray]:
        """Up to `most` trees, with the scores after them. The first rows only judge, with the weights of `checks`."""
        scores, trees, weights = self.start.copy(), list[Tree](), np.pad(checks, (0, len(self.start) - len(checks)))
        fit = self.trees(1.0 * (np.arange(len(weights)) >= len(checks)), scores)

        def unseen(count: int) -> np.ndarray:
            trees.extend(islice(fit, count))
            return scores.copy()

        count, best = self._best(unseen, weights, most)
        return trees[:count], best

    def _best(self, unseen: Callable[[int], np.ndarray], weights: np.ndarray, most: int) -> tuple[int, np.ndarray]:
        """The last number of trees that lowered the loss enough, with its scores. `unseen` adds so many trees."""
        count, least, best, step = 0, self.loss.mean(self.start, weights), self.start, max(most // _LOOKS, _FEW_TREES)
        for grown in range(step, most * self.favour.any() + 1, step):
            loss = self.loss.mean(scores := unseen(step), weights)
            if loss < least * (1 - _LEAST_GAIN * (grown - count)):
                count, least, best = grown, loss, scores
            elif grown - count >= _PATIENCE * step:
                break
        return count, best


def booster_of(trees: list[Tree], binned: Binned, turn: np.ndarray, intercepts: np.ndarray) -> Booster:
    """The booster whose scores are the `intercepts`, plus those of the `trees` times the matrix `turn`."""
    splits = np.array([tree.splits for tree in trees], np.int64).reshape(len(trees), LEAVES - 1, 3)
    leaves = np.array([tree.leaves for tree in trees]).reshape(len(trees), LEAVES, len(turn)) @ turn
    columns, places, blanks_rise = np.moveaxis(splits, -1, 0)
    whole = (np.rint(part / UNIT).astype(np.int64) for part in (leaves, intercepts))
    return Booster(columns, binned.edges[columns, places], blanks_rise > 0, *whole)
