"""What a kept rule offers."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from unswayed.core.decider import POSITIVE, Codes
from unswayed.core.schema import Cases, Schema
from unswayed.kept.rules.bands import Threshold


class Verdicts(NamedTuple):
    """Each case's outcome and, where the rule gives them, its probability of each class.

    The classes are the outcomes, but under thresholds they are the negative and the positive one. A rule that
    cuts a number says by how much that is ``past_cutoffs[case, cutoff]``.
    """

    outcomes: Codes
    probabilities: np.ndarray | None
    past_cutoffs: np.ndarray | None = None

    @property
    def probability(self) -> np.ndarray:
        """Each case's probability of the positive class; NaN unless the rule gives those of just two."""
        if self.probabilities is None or self.probabilities.shape[1] != 2:
            return np.full(len(self.outcomes), np.nan)
        return self.probabilities[:, POSITIVE]


class Rule(Protocol):
    """Decides a case once every test is known."""

    @property
    def labels(self) -> tuple[Any, ...]:
        """The outcomes as the user knows them."""

    @property
    def threshold(self) -> Threshold | None:
        """The probability of the positive class at which each further outcome begins, if it goes by that."""

    @property
    def reads(self) -> np.ndarray | None:
        """The columns that can bear on a verdict; None for all."""

    def decide(self, complete: Cases, *, is_real: bool = False) -> Verdicts:
        """The verdicts on complete cases. Unless they are real, the code len(labels) is an outcome with no label."""

    def record(self, schema: Schema, made_up: Callable[[], Cases]) -> dict[str, Any]:
        """Its keys in its problem's record. The "rule" has a "kind", by which it is read back.

        `made_up` draws complete cases, for a rule that can only be remembered by its decisions.
        """

    def description(self, target: str | None) -> str:
        """The rule in a sentence. `target` is the column that it was fitted to, if any."""
