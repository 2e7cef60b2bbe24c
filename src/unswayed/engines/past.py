"""The rows that a problem was learned from. They are held in memory alone: no file or pickle has them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from unswayed.core.decider import Codes
from unswayed.engines.problem import Problem


@dataclass(frozen=True, eq=False)
class PastRows:
    """Past cases as a problem codes them.

    Attributes:
        values: A column for each feature. A result that is missing is BLANK where the rule decides on that, or NaN.
        places: Each row's place in the user's table.
        decide: Gives the `outcomes`.
        learn: Gives the same problem as it is learned from some of the rows alone.
        weights: What each row counts for, unless all count alike.
        right: The outcome that is right in each row, or -1, if the decision was learned from a column of the truth.
        refit: Where `learn` keeps a rule that was fitted to all the rows: a problem with that fitted to some `places`.
        origin: The same rows under the threshold that they came with, if that has been moved.
        memo: What has been worked out from them.
    """

    values: np.ndarray
    places: np.ndarray
    decide: Callable[[], Codes]
    learn: Callable[[np.ndarray], Problem]
    weights: np.ndarray | None = None
    right: Codes | None = None
    refit: Callable[[Problem, np.ndarray], Problem] | None = None
    origin: "PastRows | None" = None
    memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @cached_property
    def outcomes(self) -> Codes:
        """The full decisions. That of a row with a NaN is only a guess, which serves to sort the rows."""
        return self.decide()

    def take(self, rows: np.ndarray) -> "PastRows":
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return PastRows(
            self.values[rows],
            self.places[rows],
            lambda: self.outcomes[rows],
            lambda some: self.learn(rows[some]),
            weights,
        )

    def under(self, moved: Problem) -> "PastRows":
        """The same rows under a problem whose threshold has been `moved`."""
        origin = self.origin or self
        return replace(
            self,
            decide=lambda: moved.decide(moved.cases_from(self.values)),
            learn=lambda rows: origin.learn(rows).at_threshold(moved.cut_off),
            right=None,  # since the rule would be refitted at its old threshold
            origin=origin,
        )
