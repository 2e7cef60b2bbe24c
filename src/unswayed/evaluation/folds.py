"""Which rows are held out together."""

from numbers import Integral
from typing import Any

import numpy as np

from unswayed.core.errors import InputError
from unswayed.core.values import is_missing, state_key
from unswayed.evaluation.true_columns import column_called
from unswayed.tables.columns import place


def fold_column(frame: Any, folds: Any) -> str | None:
    """The column that names each row's fold, unless `folds` is their number."""
    if isinstance(folds, str):
        return column_called(folds, frame, "folds")
    if not isinstance(folds, Integral) or int(folds) < 2:
        raise InputError(f"folds must be a whole number, at least 2, or the name of a column; not {folds!r}.")
    return None


def folds_in(frame: Any, column: str) -> np.ndarray:
    """Each row's fold, numbered in order of first appearance."""
    keys = frame[column].map(state_key)
    if (blank := np.flatnonzero(frame[column].isna().to_numpy() | keys.map(is_missing).to_numpy(bool))).size:
        raise InputError(f"Column {column!r} names the folds, but is blank in {place(frame, blank[0])}.")
    numbers, labels = keys.factorize()
    if len(labels) < 2:
        raise InputError(f"Column {column!r} names the folds, so it needs at least two different values.")
    return numbers
