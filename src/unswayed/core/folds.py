"""Dealing rows into folds."""

import numpy as np


def dealt(classes: np.ndarray, outcomes: np.ndarray, count: int, seed: int | np.random.Generator) -> np.ndarray:
    """Each row's fold. The rows are shuffled and dealt by outcome and class, so that a rare one is spread evenly."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes, outcomes))
    return np.argsort(order) % count
