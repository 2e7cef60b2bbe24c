"""One number of a model that a case's decision rests on."""

from dataclasses import dataclass

from unswayed.core.errors import public
from unswayed.core.results import Result


@public
@dataclass(frozen=True)
class Influence(Result):
    """One number of a table: `value` is the probability that `variable` is in `state`, `given` its parents' states.

    As it moves, the rest of its row is scaled in proportion. `slope` is how fast the case's probability then changes,
    and `turns_at` the nearest value that turns the decision, or None if none does. `share` is the row's part of the
    variance of the case's probability, or None for a model without counts.
    """

    variable: str
    state: str
    given: dict[str, str]
    value: float
    slope: float
    share: float | None
    turns_at: float | None
