"""Columns that are known beforehand, such as age or an earlier total. They add no points, but foretell the answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unswayed.core.bins import bin_names, round_between
from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.diagrams import UNFORCED
from unswayed.core.errors import InputError
from unswayed.core.schema import Cases, PlainVariable
from unswayed.kept.rules.points import PointsRule, Span
from unswayed.kept.scores.keys import ANY

BAND_SHARES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)  # of the rows, below each cut-off of a number without points
_NO_POINTS = (Span(*ANY, 0.0, 0.0, UNFORCED),)


def with_background(
    rule: PointsRule, variables: Sequence[PlainVariable], values: Cases
) -> tuple[list[PlainVariable], PointsRule, Cases]:
    """These further columns as a score's population takes them, the rule with a place for each, and their codes.

    A number is cut into bands. So a protocol can branch on it as the plan does, and no file holds anyone's own value.
    """
    pairs = zip(variables, values.T, strict=True)
    grouped, codes = zip(*(pair if pair[0].states else _banded(*pair) for pair in pairs), strict=True)
    rule = replace(
        rule,
        names=(*rule.names, *(variable.name for variable in grouped)),
        items=(*rule.items, *[_NO_POINTS] * len(grouped)),
        answers=(*rule.answers, *(tuple(map(float, range(len(variable.states)))) for variable in grouped)),
    )
    return list(grouped), rule, np.column_stack(codes)


def _banded(variable: PlainVariable, column: np.ndarray) -> tuple[PlainVariable, np.ndarray]:
    numbers, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    below, cutoffs, passed = counts.cumsum()[:-1], list[float](), 0
    for place in np.unique(
        [np.abs(below - share * counts.sum()).argmin() for share in BAND_SHARES if below.size]
    ).tolist():
        if min(below[place] - passed, counts.sum() - below[place]) >= FEWEST_ROWS:
            cutoffs.append(round_between(*numbers[place : place + 2].tolist()))
            passed = below[place]
    if not cutoffs:
        raise InputError(f"Column {variable.name!r} hardly varies, so it tells nothing. Take it out of features.")
    banded = replace(variable, states=bin_names(cutoffs), cutoffs=tuple(cutoffs))
    return banded, np.where(np.isnan(column), np.nan, np.searchsorted(cutoffs, column, side="right"))
