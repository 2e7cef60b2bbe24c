"""Probabilities and their log-odds, and the rule for ties at a threshold."""

import math
from typing import Any

import numpy as np

from unswayed.core.decider import IMPOSSIBLE

TIE = 1e-9  # log-odds this near a threshold count as on it, so the order of a sum never flips a decision
_TIED_CHANCES = 1e-12  # the rounding of a sum of weights


def cut_of(threshold: float) -> float:
    """The least log-odds that reach `threshold`."""
    return math.log(threshold) - math.log1p(-threshold) - TIE


def least_reaching(threshold: float) -> float:
    """The least probability that reaches `threshold`: the same rule, for what is not held as log-odds."""
    return threshold - TIE * threshold * (1 - threshold)


def weights_of(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """Weights of evidence, log(positive / negative): infinite where one is zero, and 0 for what cannot happen."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(positive == negative, 0.0, np.log(positive) - np.log(negative))


def logistic(log_odds: Any) -> Any:
    """The probability with these log-odds, to full relative precision. Kernels can compile it too."""
    odds = np.exp(-np.abs(log_odds))  # of the less likely side
    return np.maximum(odds, log_odds >= 0) / (1 + odds)


def shares_of(log_odds: float) -> tuple[float, float]:
    """Pr(positive) and Pr(negative)."""
    return float(logistic(log_odds)), float(logistic(-log_odds))


def likeliest(chances: np.ndarray) -> np.ndarray:
    """The outcome with the greatest chance, along the last axis. A tie goes to the later one, as on a threshold."""
    is_greatest = chances[..., ::-1] >= chances.max(axis=-1, keepdims=True) - _TIED_CHANCES
    return chances.shape[-1] - 1 - is_greatest.argmax(axis=-1)


def last_least(losses: np.ndarray) -> np.ndarray:
    """The action with the least loss, along the first axis. A tie goes to the later one, and no loss is negative.

    Two losses tie when the log of their ratio is within `TIE`. Between two actions, that is the rule at a threshold.
    """
    is_least = losses <= losses.min(axis=0) * (1 + TIE)
    return len(losses) - 1 - is_least[::-1].argmax(axis=0)


def decided(log_odds: np.ndarray, cut: float) -> np.ndarray:
    """The outcomes at these log-odds."""
    return np.where(np.isnan(log_odds), IMPOSSIBLE, log_odds >= cut)
