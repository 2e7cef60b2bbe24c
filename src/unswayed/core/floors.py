"""The floor under every outcome: a level that is asked of all cases must not be met by giving up a rare outcome."""

import math
from collections.abc import Mapping
from typing import Any

from unswayed.core.errors import warn
from unswayed.core.percentages import ROUNDING, percent
from unswayed.core.results import Bounded

LOSS_FACTOR = 5  # an outcome may lose this many times the share that all cases together may
_ERRORS = 3  # standard errors of an outcome's number of rows
MOST_LOSS = 0.5  # an outcome that loses more of its cases is given up


def allowed_loss(level: float) -> float:
    """The share of its cases that any one outcome may lose under one `stop_at` or `agreement` for all.

    >>> [round(allowed_loss(level), 9) for level in (0.99, 0.95, 0.8)]
    [0.05, 0.25, 0.5]
    """
    return min(LOSS_FACTOR * (1 - level), MOST_LOSS)


def least_share(share: float, rows: int | None) -> float:
    """An outcome's share, less an allowance for how few of the `rows` that it was learned from have that outcome.

    A population knows an outcome the less well for that, so its floor is held to this smaller share.

    >>> [round(least_share(0.1, rows), 3) for rows in (None, 9000, 90)]
    [0.1, 0.091, 0.05]
    """
    return share / (1 + _ERRORS / math.sqrt(share * rows)) if rows and share > 0 else share


def warn_of_outcomes_given_up(
    among: Mapping[Any, Bounded | None], noun: str = "set", level: float | None = None
) -> None:
    """Name each outcome of which a policy, called `noun`, misses most cases, or more than its `level` allows."""
    for outcome, share in among.items():
        if share is not None and (1 - share > MOST_LOSS or 1 - share.upper > allowed_loss(level or 0) + ROUNDING):
            about = "" if share.guarantee == "exact" else "about "
            missed = "every one" if share.upper <= ROUNDING else f"{about}{percent(1 - share)}"
            remedy = "ask for a level of agreement, or allow" if level is None else "allow"
            warn(
                f"The {noun} misses {missed} of the cases that all tests decide {str(outcome)!r}. Its agreement in all "
                f"cases hides that. To catch them, {remedy} it more tests."
            )
