"""Where a rule's decision turns along one measurement, while all other results are known."""

import numpy as np

from unswayed.core.decider import Codes
from unswayed.engines.problem import Problem

_PROBES = 256  # in one stretch
_MOST_TURNS = 12  # A rule with more may well have others between two probes.
_FAR = np.geomspace(0.1, 1000, 32)  # widths of the made-up values, by which a test without a past range may pass them


def turns_of(problem: Problem, case: np.ndarray, test: int, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The least value of each range but the first, to the last bit, and a value in each range. None if they are many.

    `case` has the other results, and `drawn` some made-up ones of the `test`, among which the rule is probed closest.
    """

    def decided(values: np.ndarray) -> Codes:
        cases = np.tile(case, (values.size, 1))
        cases[:, test] = values.ravel()
        return problem.decide(problem.cases_from(cases)).reshape(values.shape)

    if not (drawn := drawn[np.isfinite(drawn)]).size:
        return None
    span = problem.questions.nodes[test].facts.span
    low, high = span or (drawn.min(), drawn.max())
    far = [] if span else [*low - (high - low) * _FAR, *high + (high - low) * _FAR]
    usual = np.quantile(drawn.clip(low, high), np.linspace(0, 1, _PROBES), method="nearest")
    values = np.unique([*np.linspace(low, high, _PROBES), *usual, *far])[None]
    first = values[0, 0]
    while True:
        is_turn = np.diff(decided(values)) != 0
        lows, highs = values[:, :-1][is_turn], values[:, 1:][is_turn]
        if len(highs) > _MOST_TURNS:
            return None
        if (np.nextafter(lows, np.inf) >= highs).all():
            return highs, np.append(first, highs)
        values = _between(lows, highs)


def _between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """A row of rising numbers from each low to its high, spread evenly over the doubles there, which crowd near 0."""
    ends = np.column_stack([lows, highs])
    ranks = (np.abs(ends).view(np.int64) * np.sign(ends).astype(np.int64)).tolist()
    ranks = np.array([[low + (high - low) * at // _PROBES for at in range(_PROBES + 1)] for low, high in ranks])
    return np.abs(ranks).view(float) * np.sign(ranks)
