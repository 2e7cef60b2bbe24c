"""How an outcome follows from a posterior: by the zone that a probability lies in, or as the best action.

Both take `masses` with the classes on the first axis, in any scale. A tie goes to the later outcome. The posteriors
that lead to one outcome form a convex set.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unswayed.core.decider import IMPOSSIBLE, Codes
from unswayed.core.odds import cut_of, last_least


@dataclass(frozen=True, eq=False)
class Zones:
    """The choice by zones: the outcome is how many of the rising `thresholds` Pr(positive) reaches.

    The classes are positive, then negative.
    """

    thresholds: tuple[float, ...]

    @cached_property
    def payoffs(self) -> np.ndarray:
        """``[outcome, class]``: payoffs that make each zone the best action, the mean of the thresholds' rewards."""
        thresholds = np.array(self.thresholds)
        is_reached = np.tri(len(thresholds) + 1, len(thresholds), -1)
        return np.column_stack(
            [is_reached.mean(axis=1), ((1 - is_reached) * thresholds / (1 - thresholds)).mean(axis=1)]
        )

    @cached_property
    def _least_odds(self) -> list[float]:
        return [math.exp(cut_of(threshold)) for threshold in self.thresholds]

    def decide(self, masses: np.ndarray) -> Codes:
        positive, negative = masses[0], masses[1]
        zones = (positive >= self._least_odds[0] * negative).astype(np.intp)
        for odds in self._least_odds[1:]:
            zones += positive >= odds * negative
        if positive.min(initial=1) > 0:
            return zones
        return np.where(positive > 0, zones, np.where(negative > 0, 0, IMPOSSIBLE))

    def probability(self, masses: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return masses[0] / masses.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Actions:
    """The choice of the action of most expected utility, from ``utilities[action, class]``.

    The identity gives the likeliest class.
    """

    utilities: np.ndarray

    @cached_property
    def payoffs(self) -> np.ndarray:
        """The utilities on a scale from 0 for the worst to 1 for the best."""
        return (self.utilities - self.utilities.min()) / (np.ptp(self.utilities) or 1.0)

    @cached_property
    def _regrets(self) -> np.ndarray:
        """What each action loses against the best in each class.

        Ties are judged on these, so that neither the utilities' origin nor a ruinous action widens a tie.
        """
        return self.utilities.max(axis=0) - self.utilities

    def decide(self, masses: np.ndarray) -> Codes:
        return np.where(masses.sum(axis=0) > 0, last_least(np.tensordot(self._regrets, masses, 1)), IMPOSSIBLE)

    def probability(self, masses: np.ndarray) -> np.ndarray:
        """NaN for each case, since no class is the positive one."""
        return np.full(masses.shape[1:], np.nan)


Choice = Zones | Actions
