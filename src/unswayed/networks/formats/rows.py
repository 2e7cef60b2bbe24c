"""The rows of a table as files hold them: what is only rounding, and what is wrong."""

import numpy as np

from unswayed.networks.nodes import ROW_TOLERANCE

_SINGLE_PRECISION = 1e-6  # a last entry worked out as 1 minus the others can fall this far below 0
_MOST_ROUNDING = 0.1  # a sum further from 1 is a mistake, however many states there are
_DECIMALS = (2, 3)  # to which people round; one decimal would hide a slip such as 0.3 three times


def row_sums(table: np.ndarray) -> np.ndarray:
    """The sum of each row, with the last axis kept."""
    with np.errstate(all="ignore"):
        return table.sum(axis=-1, keepdims=True)


def misses_one(table: np.ndarray) -> np.ndarray:
    """Which rows do not sum to 1, with the last axis kept."""
    return ~(np.abs(row_sums(table) - 1) <= ROW_TOLERANCE)


def without_rounding(table: np.ndarray) -> np.ndarray:
    """The table with 0 for an entry just below it, and with each row rescaled that rounding alone keeps from 1.

    Each entry of a rounded row may be off by half a unit of its last decimal, so the allowance grows with the states.

    >>> without_rounding(np.array([[0.17] * 6, [0.171] * 6])).sum(axis=1).round(3)
    array([1.   , 1.026])
    """
    table = np.where((table < 0) & (table >= -_SINGLE_PRECISION), 0.0, table)
    for decimals in _DECIMALS:
        if (off := misses_one(table)).any():
            allowance = min(table.shape[-1] * 0.5 * 10**-decimals, _MOST_ROUNDING) + _SINGLE_PRECISION
            with np.errstate(all="ignore"):
                is_round = (np.abs(table.round(decimals) - table) <= _SINGLE_PRECISION).all(axis=-1, keepdims=True)
            sums = row_sums(table)
            table = table / np.where(off & is_round & (np.abs(sums - 1) <= allowance), sums, 1.0)
    return table


def first_mistake(table: np.ndarray) -> tuple[tuple[int, ...], str] | None:
    """The first row that is not a distribution, and what is wrong with it."""
    wrong = misses_one(table)[..., 0] | (table < 0).any(axis=-1)
    if not wrong.any():
        return None
    row = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    if np.isnan(table[row]).any():
        return row, "is missing"
    if table[row].min() < 0:
        return row, f"holds {table[row].min():g}, and a probability cannot be negative"
    return row, f"sums to {row_sums(table[row]).item():g}, not to 1"
