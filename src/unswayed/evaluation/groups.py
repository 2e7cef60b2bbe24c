"""The groups of rows that `by` names: the values of some columns, bands of a number, and their combinations."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from unswayed.core.bins import bin_names, is_rising
from unswayed.core.decider import Codes
from unswayed.core.errors import InputError, checked_number
from unswayed.core.spelling import as_typed
from unswayed.core.values import as_number
from unswayed.evaluation.true_columns import categories_in, column_called
from unswayed.evaluation.truth import UNKNOWN
from unswayed.tables.categories import natural_order
from unswayed.tables.logs import plainly_named
from unswayed.tables.remarks import with_commas
from unswayed.tables.roles import several

_MOST_GROUPS = 50
_BLANK_GROUP = "(blank)"


def groups_in(frame: Any, by: Any) -> tuple[str | None, dict[Any, np.ndarray]]:
    """What the rows are grouped by, and a mask of each group that has any. Several columns give texts with commas.

    >>> import pandas as pd
    >>> name, groups = groups_in(pd.DataFrame({"sex": ["f", "m", "f"], "age": [40, 39, None]}), ["sex", {"age": 40}])
    >>> name, [*groups]
    ('sex,age', ['f,>=40', 'f,(blank)', 'm,<40'])
    """
    columns: dict[str, Any] = {}
    frame = frame if by is None else plainly_named(frame)
    for part in [by] if isinstance(by, Mapping) else several(by):
        for name, cutoffs in part.items() if isinstance(part, Mapping) else [(part, None)]:
            if (column := column_called(name, frame, "by")) in columns:
                raise InputError(f"by names the column {column!r} twice.")
            columns[column] = cutoffs
    if not columns:
        return None, {}
    values, codes = zip(*(_parted(frame[column], cutoffs) for column, cutoffs in columns.items()), strict=True)
    kinds, places = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    if (count := len(kinds) - any(own[-1] == _BLANK_GROUP for own in values if len(columns) == 1)) > _MOST_GROUPS:
        raise _too_many(frame, [*columns], count)
    keys = [[own[code] for own, code in zip(values, kind, strict=True)] for kind in kinds]
    masks = {key[0] if len(key) == 1 else with_commas(key): places.ravel() == at for at, key in enumerate(keys)}
    return next(iter(columns)) if len(columns) == 1 else with_commas(columns), masks


def _parted(series: Any, cutoffs: Any) -> tuple[list[Any], Codes]:
    """A column's groups, with its blanks last, and each row's. A number on a cut-off belongs to the band above."""
    values, codes = categories_in(series)
    if cutoffs is None:
        order = sorted(range(len(values)), key=lambda at: _place_of(values[at]))
        values, codes = [values[at] for at in order], np.append(np.argsort(order), UNKNOWN)[codes].astype(int)
    else:
        what = f"A cut-off of {series.name!r} in by"
        cuts = [checked_number(what, cutoff, -math.inf, math.inf, ends="()") for cutoff in several(cutoffs)]
        if not cuts or not is_rising(cuts):
            raise InputError(f"The cut-offs of {series.name!r} in by must be one or more rising numbers, not {cuts}.")
        for word in (value for value in values if as_number(value) is None):
            raise InputError(f"Column {series.name!r} holds {str(word)!r}, which is no number, so it has no bands.")
        bands = np.searchsorted(cuts, np.array([*map(as_number, values)], float), side="right")
        values, codes = [*bin_names(cuts)], np.where(codes == UNKNOWN, UNKNOWN, np.append(bands, 0)[codes])
    return values + [_BLANK_GROUP] * bool((codes == UNKNOWN).any()), np.where(codes == UNKNOWN, len(values), codes)


def _place_of(value: Any) -> tuple[Any, ...]:
    """The key that puts numbers first, by their size, and then "site 2" before "site 10"."""
    return (1, natural_order(str(value))) if (number := as_number(value)) is None else (0, number)


def _too_many(frame: Any, columns: list[str], count: int) -> InputError:
    """The error for too many groups. Where a column holds many numbers, it shows how to cut that into thirds."""
    subject = f"Column {columns[0]!r} has" if len(columns) == 1 else f"The columns {with_commas(columns)} have"
    values, name = max(((categories_in(frame[name])[0], name) for name in columns), key=lambda pair: len(pair[0]))
    numbers, remedy = [number for number in map(as_number, values) if number is not None], "Join some of them."
    if len(numbers) == len(values) > 3:
        cuts = sorted({float(f"{cut:.3g}") for cut in np.quantile(numbers, [1 / 3, 2 / 3])})
        texts = [f"{cut:g}" for cut in cuts]
        how = as_typed(f"by={{{name!r}: [{', '.join(texts)}]}}", "--by", f"{name}={','.join(texts)}")
        remedy = f"Give the cut-offs of some bands, as in {how}."
    return InputError(f"{subject} {count:,} different values, and by takes up to {_MOST_GROUPS} groups. {remedy}")
