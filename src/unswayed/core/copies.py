"""Rows that stand in a table several times, as after oversampling or weighting, told from cases that are alike.

Copies are one case. Counted as several, they would check themselves, and pass for a crowd that may go into a file.
"""

import numpy as np

from unswayed.core.answers import MOST_ANSWERS
from unswayed.core.batches import distinct

FEWEST_ROWS = 5  # behind a text, a leaf or any other part of a file; what fewer share may identify them

# The rows that would equal a row if the columns were independent. With fewer, a twin is suspect.
_BY_CHANCE, _BY_CHANCE_IF_MARKED = 1e-4, 0.02
_MANY = 0.15  # of the rows; fewer suspects may be people who give one answer throughout
_COMMON = 0.05  # of the rows; answers that so many share are a usual case, such as none to every symptom
_FEWEST_KINDS, _FEW_SINGLES = 20, 0.05  # of the kinds of row in a table that was repeated as a whole


def originals(values: np.ndarray) -> np.ndarray:
    """For each row, the first of which it is a copy, or else itself.

    Equal rows are copies if they are too rich to be equal by chance, and either hold a measurement that no other row
    has or are many. All equal rows are, if hardly a row stands alone though most rows that could occur are absent.

    >>> originals(np.array([[0.0, 1], [1, 0], [0, 1]])).tolist()
    [0, 1, 2]
    >>> originals(np.random.default_rng(0).random((50, 4))[[*range(50), 7]])[-2:].tolist()
    [49, 7]
    """
    firsts, kinds = distinct(values := np.where(np.isnan(values), np.inf, values + 0.0))
    if len(firsts) == len(values):
        return np.arange(len(values))
    sizes, chances, is_marked = np.bincount(kinds), np.ones(len(firsts)), np.zeros(len(firsts), bool)
    for column in values[firsts].T:
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        is_own = (counts[places] == 1) & np.isfinite(column) & (len(counts) > MOST_ANSWERS)
        chances, is_marked = chances * counts[places] / len(firsts), is_marked | is_own
    is_rich = chances * len(firsts) < np.where(is_marked, _BY_CHANCE_IF_MARKED, _BY_CHANCE)
    is_rich &= is_marked | (sizes <= _COMMON * len(values))
    is_repeated = len(firsts) >= _FEWEST_KINDS and (sizes == 1).mean() < _FEW_SINGLES and chances.sum() < 0.5
    are_many = (sizes - 1) @ is_rich > _MANY * len(values)
    return np.where((is_repeated | (is_rich & (is_marked | are_many)))[kinds], firsts[kinds], np.arange(len(values)))
