"""Exchanging a set's tests by their agreement on real rows, where features are more alike than the model knows."""

from collections.abc import Callable

import numpy as np

from unswayed.core.costs import Menu
from unswayed.core.schema import Subset
from unswayed.engines.local import exchanged, filled
from unswayed.evaluation.checking import DecidedRows


class _Disagreement:
    def __init__(self, rows: DecidedRows, stopped: Callable[[], object]) -> None:
        self._rows, self._stopped = rows, stopped

    def of(self, subset: Subset) -> float:
        return float((self._rows.decisions(subset) != self._rows.reference).mean())

    def after_adding(self, subset: Subset, options: list[int]) -> np.ndarray:
        return np.array([1.0 if self._stopped() else self.of(tuple(sorted((*subset, pick)))) for pick in options])


def tuned(rows: DecidedRows, menu: Menu, start: Subset, budget: float, stopped: Callable[[], object]) -> Subset:
    """A set within the budget that agrees on more of the rows than `start`; or else `start`."""
    losses = _Disagreement(rows, stopped)
    picks = filled(losses, menu, [index for index in start if index not in menu.required], budget, stopped)
    found = menu.with_required(exchanged(losses, menu, picks, budget, stopped))
    return found if losses.of(found) < losses.of(start) else start
