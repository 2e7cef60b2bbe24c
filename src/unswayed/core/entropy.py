"""Entropy and mutual information, in bits. The outcomes run along the first axis."""

import math

import numpy as np

NOISE = 1e-13  # bits that rounding can lend to a test that tells nothing; if it were free, they would rank it first
_CERTAIN = 1000.0  # log-odds at which the entropy has underflowed to 0
_NATS_A_BIT = math.log(2)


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
