"""Reading a table's column of true outcomes, or of groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unswayed.core.decider import POSITIVE, Codes, TruthColumn
from unswayed.core.errors import InputError, listed, unknown
from unswayed.core.names import matching
from unswayed.core.schema import Columns
from unswayed.core.spelling import as_typed
from unswayed.core.values import is_missing, state_key, state_name
from unswayed.evaluation.truth import UNKNOWN, TrueOutcomes
from unswayed.tables import encode_cases
from unswayed.tables.cases import match_columns
from unswayed.tables.roles import several

_NO_AND_YES = (("0", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"))


def column_called(name: Any, frame: Any, role: str) -> str:
    """The table's own spelling of the column that a user gave as `role`."""
    if (column := matching(name, frame.columns)) is None:
        raise unknown("column", name, frame.columns, where=f"given as {role}")
    return column


def categories_in(series: Any) -> tuple[list[Any], Codes]:
    """A column's values in order, each in its first spelling, and each row's place among them; UNKNOWN for a blank."""
    places, distinct = series.factorize()
    spelled: dict[str, Any] = {}
    for value in distinct.tolist():
        if not is_missing(value):
            is_whole = isinstance(value, float) and value.is_integer()
            spelled.setdefault(state_key(value), int(value) if is_whole else value)
    keys = sorted(
        spelled, key=lambda key: (0, spelled[key], "") if isinstance(spelled[key], int | float) else (1, 0, key)
    )
    codes = {key: code for code, key in enumerate(keys)}
    recoded = [codes.get(state_key(value), UNKNOWN) for value in distinct.tolist()]
    return [spelled[key] for key in keys], np.array([*recoded, UNKNOWN])[places]


def truths_in(
    frame: Any, labels: Sequence[Any], own: TruthColumn | None, target: Any, positive: Any
) -> TrueOutcomes | None:
    """The true outcomes in the column `target`, or else in the decision's `own` column if the table has it.

    A column whose values are the outcomes is matched to them by name. In any other, the `positive` values make the
    second of two outcomes the right one.
    """
    chosen = [state_key(state) for state in several(positive)]
    if target is None:
        if own is not None:
            target = match_columns(Columns((own.variable,)), frame.columns).get(own.variable.name)
        if target is None and chosen:
            raise InputError("positive names values of the true outcome. Name its column in target.")
        if target is None:
            return None
    column = column_called(target, frame, "target")
    if own is not None and (truths := _as_learned(frame, column, labels, own, chosen)) is not None:
        return truths
    values, codes = categories_in(frame[column])
    keys, outcomes = [*map(state_key, values)], {state_key(label): code for code, label in enumerate(labels)}
    for alike in (("0", "false"), ("1", "true")):  # as NumPy and scikit-learn take them
        outcomes = {key: outcomes[known] for known in alike if known in outcomes for key in alike} | outcomes
    if {*keys, *chosen} <= outcomes.keys():
        codes = np.array([*(outcomes[key] for key in keys), UNKNOWN])[codes]
        return TrueOutcomes(column, codes, tuple(labels), _positive({outcomes[key] for key in chosen}, labels))
    if len(labels) != 2:
        raise InputError(f"Column {column!r} holds {listed(values)}, which are not the outcomes {listed(labels)}.")
    if not (chosen := chosen or [yes for no, yes in _NO_AND_YES if {*keys} <= {no, yes}]):
        where = as_typed("positive", "--target", f"{column}=VALUE")
        raise InputError(
            f"Column {column!r} holds {listed(values)}. Say in {where} which of these make {str(labels[1])!r} right."
        )
    if positive is not None and len(keys) > 1 and (strangers := [key for key in chosen if key not in keys]):
        raise unknown("value", strangers[0], values, where=f"of {column!r}")
    sides = [[value for key, value in zip(keys, values, strict=True) if (key in chosen) == side] for side in (0, 1)]
    names = _one_name(sides[0] or [f"not {chosen[0]}"]), _one_name(sides[1] or chosen)
    return TrueOutcomes(column, np.array([*(int(key in chosen) for key in keys), UNKNOWN])[codes], names, (POSITIVE,))


def _as_learned(
    frame: Any, column: str, labels: Sequence[Any], own: TruthColumn, chosen: list[str]
) -> TrueOutcomes | None:
    """The true outcomes in the decision's own column; None for another, or if the `chosen` states split an outcome."""
    schema = Columns((own.variable,))
    outcomes = dict(zip(map(state_key, own.variable.states), own.outcomes, strict=True))
    picked = {outcomes.get(key, UNKNOWN) for key in chosen}
    if not match_columns(schema, [column]) or {*chosen} != {key for key, code in outcomes.items() if code in picked}:
        return None
    states = np.nan_to_num(encode_cases(schema, frame[[column]])[:, 0], nan=UNKNOWN).astype(np.intp)
    return TrueOutcomes(column, np.append(own.outcomes, UNKNOWN)[states], tuple(labels), _positive(picked, labels))


def _positive(picked: set[int], labels: Sequence[Any]) -> tuple[int, ...]:
    if len(picked) == len(labels):
        raise InputError(f"Some outcomes must be positive and some not. They are {listed(labels)}.")
    return tuple(sorted(picked)) or ((POSITIVE,) if len(labels) == 2 else ())


def _one_name(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else " or ".join(map(state_name, values))
