"""What a stage's trees are fitted to lower. Each is a `Loss` of policies/rounds/boosting.py."""

import math
from typing import NamedTuple

import numpy as np

from unswayed.core.kernels import kernel
from unswayed.core.stages import chances_of

_CURVATURE = 0.05  # A row with less is learned from only now and then, and counts for the more.


def dot(one: np.ndarray, other: np.ndarray) -> float:
    """The sum of the products. BLAS would start threads, which slow sums this short and change their rounding."""
    return float((one * other).sum())


def log_loss(chances: np.ndarray, targets: np.ndarray) -> float:
    return -dot(targets, np.log(chances + np.finfo(float).tiny))


class LogLoss(NamedTuple):
    """The log loss of ``truth[row, outcome]``, whose scores are log-odds. `starts` is as in `chances_of`."""

    truth: np.ndarray
    starts: np.ndarray

    def mean(self, scores: np.ndarray, weights: np.ndarray) -> float:
        return log_loss(chances_of(np.ascontiguousarray(scores.T), self.starts), self.truth.T * weights) / weights.sum()

    def slopes(self, scores: np.ndarray, weights: np.ndarray, lots: np.ndarray, shift: float) -> tuple[np.ndarray, ...]:
        return _log_loss_slopes(self.truth, weights, self.starts, scores, lots, shift)


class SquareLoss(NamedTuple):
    """The square of the distance from the scores to the `targets`. A tree learns from about so many `rows` at most."""

    targets: np.ndarray
    rows: float = math.inf

    def mean(self, scores: np.ndarray, weights: np.ndarray) -> float:
        return dot(weights[:, None], np.square(self.targets - scores)) / weights.sum()

    def slopes(self, scores: np.ndarray, weights: np.ndarray, lots: np.ndarray, shift: float) -> tuple[np.ndarray, ...]:
        return _square_loss_slopes(self.targets, weights, scores, lots, shift, float(self.rows))


class SharpnessLoss(NamedTuple):
    """The deviance of some `misses`, which are above 0, where the one score is minus the log of their mean."""

    misses: np.ndarray

    def mean(self, scores: np.ndarray, weights: np.ndarray) -> float:
        ratios = self.misses * np.exp(scores[:, 0])
        return dot(weights, ratios - np.log(ratios) - 1) / weights.sum()

    def slopes(self, scores: np.ndarray, weights: np.ndarray, lots: np.ndarray, shift: float) -> tuple[np.ndarray, ...]:
        rows = np.flatnonzero(weights)
        ratios = self.misses[rows] * np.exp(scores[rows, 0])
        return rows, np.column_stack([1 - ratios, (1 + ratios) / 2]) * weights[rows, None]


@kernel
def _log_loss_slopes(
    truth: np.ndarray, weights: np.ndarray, starts: np.ndarray, scores: np.ndarray, lots: np.ndarray, shift: float
) -> tuple[np.ndarray, np.ndarray]:
    size, taken = truth.shape[1], 0
    rows, slopes = np.empty(len(truth), np.int64), np.empty((len(truth), 2 * size))
    for row in range(len(truth)):
        if weights[row] == 0:
            continue
        miss = 0.0
        for output in range(len(starts) - 1):
            total, top = 0.0, -np.inf
            for at in range(starts[output], starts[output + 1]):
                top = max(top, scores[row, at])
            for at in range(starts[output], starts[output + 1]):
                slopes[taken, at] = np.exp(scores[row, at] - top) if scores[row, at] < top else 1.0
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
def _square_loss_slopes(
    targets: np.ndarray, weights: np.ndarray, scores: np.ndarray, lots: np.ndarray, shift: float, count: float
) -> tuple[np.ndarray, np.ndarray]:
    share, rows, taken = count / max(int(np.count_nonzero(weights)), 1), np.empty(len(lots), np.int64), 0
    for row in range(len(lots)):
        rows[taken], lot = row, lots[row] + shift
        taken += (weights[row] > 0) & (lot - (lot >= 1) < share)
    size, slopes = targets.shape[1], np.empty((taken, 2 * targets.shape[1]))
    for score in range(size):
        for at in range(taken):
            row = rows[at]
            slopes[at, score], slopes[at, size + score] = (
                weights[row] * (targets[row, score] - scores[row, score]),
                weights[row],
            )
    return rows[:taken], slopes
