"""The bins that a stage's trees split each test into."""

from typing import NamedTuple

import numpy as np

from unswayed.core.bins import round_between
from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.decider import Codes
from unswayed.policies.freezing.pool import cuts_of

BLANK_BIN = 127  # the others come before it
_TAILS = 0.8  # how far the edges of bins move from the quantiles toward the ends
_STEPS = 4  # edges that are put where they part the outcomes best, which finds a rule's own cut-offs
_CHANCES = (1 / (1 + np.exp(np.linspace(8, -8, BLANK_BIN - 1)))).round(6)  # the edges of a chance


class Binned(NamedTuple):
    """``bins[test, row]`` is the number of ``edges[test]`` below the row's result. `widths` count a test's bins."""

    bins: np.ndarray
    edges: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, outcomes: Codes) -> "Binned":
        bins, edges = np.full(values.T.shape, BLANK_BIN, np.uint8), np.zeros((values.shape[1], BLANK_BIN))
        widths = np.zeros(len(edges), np.int64)
        for test, column in enumerate(values.T):
            is_had = np.isfinite(column)
            own = _edges(column[is_had], outcomes[is_had])
            bins[test, is_had], widths[test] = np.searchsorted(own, column[is_had]), len(own) + 1
            edges[test] = np.pad(own, (0, BLANK_BIN - len(own)), constant_values=np.finfo(float).max)
        return cls(bins, edges, widths)

    def with_rows(self, values: np.ndarray) -> "Binned":
        """These rows, and after them others that have such `values`."""
        bins = [
            np.where(np.isfinite(own), edges.searchsorted(own), BLANK_BIN)
            for own, edges in zip(values.T, self.edges, strict=True)
        ]
        return self._replace(bins=np.hstack([self.bins, np.array(bins, np.uint8)]))

    def with_chances(self, chances: np.ndarray) -> "Binned":
        """These columns, and after them one for each row of ``chances[kind, row]``."""
        edges = np.tile(np.append(_CHANCES, np.finfo(float).max), (len(chances), 1))
        more = np.searchsorted(_CHANCES, chances).astype(np.uint8), edges, np.full(len(chances), BLANK_BIN)
        return Binned(*map(np.concatenate, zip(self, more, strict=True)))


def _edges(values: np.ndarray, outcomes: Codes) -> np.ndarray:
    """Round numbers that part the `values`: between all, if those are few.

    Otherwise they lie closer in the tails, where a rare outcome often is, and a few lie where the `outcomes` change.
    """
    ordered = np.sort(values)
    places = np.flatnonzero(np.diff(ordered))
    if len(places) < BLANK_BIN:
        return _between(ordered[places], ordered[places + 1])
    running = np.diff(places, prepend=-1).clip(max=len(values) / BLANK_BIN).cumsum()  # A common value takes one bin.
    even, reach = np.linspace(0, 1, BLANK_BIN + 1 - _STEPS)[1:-1], FEWEST_ROWS // 2
    places = places[np.searchsorted(running, running[-1] * (even + _TAILS * (np.sin(np.pi * even / 2) ** 2 - even)))]
    lows = ordered[(places - reach).clip(0)]
    highs = ordered[(places + 1 + reach * (lows < ordered[places])).clip(max=len(values) - 1)]
    return np.union1d(_between(lows, highs), 0.0 - cuts_of(-values, outcomes, _STEPS))


def _between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """A round number from each low value to below its high one."""
    return np.array([0.0 - round_between(-high, -low) for low, high in zip(lows, highs, strict=True)])
