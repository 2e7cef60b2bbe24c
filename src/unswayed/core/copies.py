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
_COMMON = 0.05  # of the rows; one or two answers throughout that so many share are a usual case, such as no symptom
_FEWEST_KINDS, _FEW_SINGLES = 20, 0.05  # of the kinds of row in a table that was repeated as a whole
_TWINS_MISSED, _TWINS_MISSED_A_ROW = 3, 1 / 8  # that chance would give, and a table of counts lacks: the lesser


def originals(values: np.ndarray, *, only_rich: bool = False) -> np.ndarray:
    """For each row, the first of which it is a copy, or else itself.

    Equal rows are copies if they are too rich to be equal by chance, and either hold a measurement that no other row
    has or are many. All equal rows are, if hardly a row stands alone though most rows that could occur are absent.
    A few kinds of row show too little for that. There all are copies, unless the rows are answers on short scales, and
    most that could occur are present. With `only_rich`, those last two signs do not count: they also fit a crowd in a
    few columns that go together.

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
    ordered = np.sort(values[firsts], axis=1)
    is_plain = (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1) < 2
    is_rich &= is_marked | ~is_plain | (sizes <= _COMMON * len(values))
    if only_rich:
        is_repeated = False
    elif len(firsts) < _FEWEST_KINDS:
        is_repeated = chances.sum() < 0.5 or len(firsts) == 1 or any(map(_has_own_measurement, values[firsts].T))
    else:
        is_repeated = chances.sum() < 0.5 and (sizes == 1).mean() < _FEW_SINGLES
    are_many = (sizes - 1) @ is_rich > _MANY * len(values)
    return np.where((is_repeated | (is_rich & (is_marked | are_many)))[kinds], firsts[kinds], np.arange(len(values)))


def _has_own_measurement(column: np.ndarray) -> bool:
    """Whether some number stands once in it, and is no answer on a short scale."""
    numbers, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    return bool(((counts == 1) & ((numbers % 1 > 0) | (np.abs(numbers) > MOST_ANSWERS))).any())


def are_counts(values: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the weights count different people who answer alike. Otherwise each row is one case, of that weight.

    Only a table of counts shows that: its weights are whole, and no two rows are equal, though by chance many would be.

    >>> grid = np.indices((2, 2, 2)).reshape(3, -1).T
    >>> are_counts(grid, np.arange(1, 9)), are_counts(np.random.default_rng(0).random((8, 3)), np.arange(1, 9))
    (True, False)
    """
    values, rows = np.where(np.isnan(values), np.inf, values + 0.0), len(values)
    if rows < 2 or (weights % 1).any() or len(distinct(values)[0]) < rows:
        return False
    twins = pairs = rows * (rows - 1) / 2
    for column in values.T:
        counts = np.unique(column, return_counts=True)[1]
        twins *= float(counts @ (counts - 1)) / 2 / pairs
    return bool(twins >= min(_TWINS_MISSED, _TWINS_MISSED_A_ROW * rows))
