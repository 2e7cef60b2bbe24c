"""Entropy and mutual information, in bits. The outcomes run along the first axis."""

import math

import numpy as np

NOISE = 1e-13  # bits that rounding can lend to a test that tells nothing; if it were free, they would rank it first
_CERTAIN = 1000.0  # log-odds at which the entropy has underflowed to 0
_NATS_A_BIT = math.log(2)

_ROUNDED = 0.004  # is added to each share, so that one completion more or less near certainty counts for little


def x_log_x(masses: np.ndarray) -> np.ndarray:
    """Each mass times its natural logarithm, which is 0 for no mass."""
    return masses * np.log(masses.clip(np.finfo(masses.dtype).tiny))


def entropy(chances: np.ndarray) -> np.ndarray:
    """The entropy of each column of probabilities.

    >>> entropy(np.array([[0.5, 0.25], [0.5, 0.25], [0, 0.5]])).round(12).tolist()
    [1.0, 1.5]
    """
    return x_log_x(chances).sum(axis=0) / -_NATS_A_BIT


def weighted_entropy(masses: np.ndarray) -> np.ndarray:
    """The entropy of each column's shares, times the column's mass."""
    totals = masses.sum(axis=0)
    return totals * entropy(masses / np.where(totals > 0, totals, 1))


def binary_entropy(log_odds: np.ndarray) -> np.ndarray:
    """The entropy of two outcomes at these log-odds. It keeps its precision however near to certain they are."""
    distance = np.minimum(np.abs(log_odds), _CERTAIN)
    odds = np.exp(-distance)
    return (np.log1p(odds) + distance * odds / (1 + odds)) / _NATS_A_BIT


def mutual_information(joint: np.ndarray) -> float:
    """What the columns of a table of probabilities tell about its rows.

    >>> mutual_information(np.eye(2) / 2), mutual_information(np.outer([0.3, 0.7], [0.1, 0.9]))
    (1.0, 0.0)
    """
    bits = float(weighted_entropy(joint.sum(axis=1)) - weighted_entropy(joint).sum())
    return bits if bits > NOISE else 0.0


def doubt(tables: np.ndarray) -> np.ndarray:
    """How far masses over the outcomes are from one of them, times their total: the sum of sqrt(p (1 - p)).

    It is concave, like entropy, so no test raises it. But it is steeper near certainty, as is the number of tests that
    a case still needs, so it prefers a test that settles some cases to one that sways all a little.
    """
    total = tables.sum(axis=-1, keepdims=True)
    return np.sqrt((tables + _ROUNDED * total) * (total - tables + _ROUNDED * total)).sum(axis=-1)
