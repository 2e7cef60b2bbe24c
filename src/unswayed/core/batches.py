"""Batches of cases: their size, and the equal rows in one."""

import numpy as np

MOST_AT_ONCE = 2**14  # cases in one batch


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each kind of row, and each row's kind. Rows are compared bit by bit."""
    if not rows.size:
        return np.arange(min(len(rows), 1)), np.zeros(len(rows), np.intp)
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
