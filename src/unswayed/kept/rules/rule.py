"""What a kept rule offers."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from unswayed.core.decider import Codes
from unswayed.core.schema import Cases, Schema


class Verdicts(NamedTuple):
    """Each case's outcome and, where the rule gives them, its probability of each."""

    outcomes: Codes
    probabilities: np.ndarray | None


class Rule(Protocol):
    """Decides a case once every test is known."""

    @property
    def labels(self) -> tuple[Any, ...]:
        """The outcomes as the user knows them."""

    @property
    def threshold(self) -> float | None:
        """The probability of the second of two outcomes from which it decides for that, if it goes by one."""

    def decide(self, complete: Cases, *, is_real: bool = False) -> Verdicts:
        """The verdicts on complete cases. Unless they are real, the code len(labels) is an outcome with no label."""

    def record(self, schema: Schema, made_up: Callable[[], Cases]) -> dict[str, Any]:
        """Its keys in its problem's record. The "rule" has a "kind", by which it is read back.

        `made_up` draws complete cases, for a rule that can only be remembered by its decisions.
        """

    def description(self, target: str | None) -> str:
        """The rule in a sentence. `target` is the column that it was fitted to, if any."""
