"""Outcomes as bands on a number. A number that is on a threshold belongs to the band above."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.bins import bin_names, checked_labels, is_rising
from unswayed.core.decider import Codes
from unswayed.core.errors import InputError, checked_number
from unswayed.core.odds import least_reaching
from unswayed.tables.roles import several

Threshold = float | tuple[float, ...]  # on a probability: one, or several in rising order


class Bands(NamedTuple):
    """The rising `cutoffs` that a user gave as a threshold, and the bands' `labels` if those were given too."""

    cutoffs: tuple[float, ...]
    labels: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, threshold: Any, labels: Any) -> "Bands | None":
        """The bands that these arguments of `keep` describe, if any."""
        if threshold is None:
            if labels is not None:
                raise InputError("labels name the bands between thresholds, so give a threshold too.")
            return None
        cutoffs = tuple(checked_number("The threshold", at, -np.inf, np.inf, ends="()") for at in several(threshold))
        if not cutoffs or not is_rising(cutoffs):
            raise InputError(f"Thresholds must rise, as in 0.25, 0.5; not [{', '.join(map('{:g}'.format, cutoffs))}].")
        return cls(cutoffs, None if labels is None else checked_labels(several(labels), len(cutoffs) + 1))

    def as_threshold(self) -> Threshold:
        """The cut-offs as levels of a probability."""
        levels = tuple(checked_number("The threshold", level, 0, 1, ends="()") for level in self.cutoffs)
        return levels if len(levels) > 1 else levels[0]

    def names(self, sides: Sequence[Any] = ()) -> tuple[Any, ...]:
        """The outcomes: the labels, or else the classes on the two `sides` of one threshold, or else the ranges."""
        return self.labels or (tuple(sides) if len(sides) == len(self.cutoffs) + 1 else bin_names(self.cutoffs))


def banded(probability: np.ndarray, threshold: Threshold) -> Codes:
    """The band of each probability.

    >>> banded(np.array([0.1, 0.25, 0.7]), (0.25, 0.5)).tolist()
    [0, 1, 2]
    """
    return _least_reaching(threshold).searchsorted(probability, side="right")


@lru_cache
def _least_reaching(threshold: Threshold) -> np.ndarray:
    return np.array([*map(least_reaching, np.atleast_1d(threshold))])


def in_words(labels: Sequence[Any], cutoffs: Threshold, number: str = "a probability") -> str:
    """Where each band but the lowest begins.

    >>> in_words(["approve", "review", "decline"], (0.25, 0.5))
    'review from a probability of 0.25 on, and decline from 0.5 on'
    """
    (label, cutoff), *others = zip(labels[1:], np.atleast_1d(cutoffs), strict=True)
    parts = [f"{label} from {number} of {cutoff:g} on", *(f"{name} from {at:g} on" for name, at in others)]
    return ", and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
