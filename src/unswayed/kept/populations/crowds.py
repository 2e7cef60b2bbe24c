"""No part of a population is fitted to fewer than FEWEST_ROWS rows, since a saved one would give them away."""

import numpy as np

from unswayed.core.copies import FEWEST_ROWS

MERGING_STEPS = 3  # the last steps of EM, in which the rows of small components go to others


def crowded(values: np.ndarray, outcomes: np.ndarray, is_nominal: np.ndarray) -> np.ndarray:
    """The outcome among whose rows each row is fitted: its own, unless it is needed to fill up a rare one.

    A rare outcome borrows the rows that are most like its own. It keeps its share of the population, and its
    components stay where it is likeliest.
    """
    groups = outcomes.copy()
    for outcome in np.flatnonzero(np.bincount(outcomes) < FEWEST_ROWS):
        if not (is_own := groups == outcome).any():
            continue
        sizes, nearest = np.bincount(groups), np.argsort(_distances(values, values[is_own], is_nominal), kind="stable")
        for row in nearest:
            if sizes[outcome] >= FEWEST_ROWS:
                break
            if sizes[groups[row]] > FEWEST_ROWS:
                sizes[groups[row]] -= 1
                sizes[outcome] += 1
                groups[row] = outcome
        if sizes[outcome] < FEWEST_ROWS and not is_own.all():  # No outcome has rows to spare.
            groups[groups == outcome] = np.bincount(groups[~is_own]).argmax()
    return groups


def _distances(values: np.ndarray, centres: np.ndarray, is_nominal: np.ndarray) -> np.ndarray:
    """Each row's distance to the nearest of the `centres`. A column adds up to 1, a measurement by its ranks."""
    distances = np.zeros((len(values), len(centres)))
    for column, own, is_category in zip(values.T, centres.T, is_nominal, strict=True):
        order = np.sort(column)
        here, there = (order.searchsorted(part) + order.searchsorted(part, "right") for part in (column, own))
        gaps = np.abs(here[:, None] - there) / (2 * len(order))
        distances += gaps > 0 if is_category else gaps
    return distances.min(axis=1)


def is_small(belonging: np.ndarray) -> np.ndarray:
    """Which components have too few rows, from each row's share in them. The largest on the last axis never has."""
    rows = belonging.sum(axis=0)
    return (rows < FEWEST_ROWS) & (rows < rows.max(axis=-1, keepdims=True))
