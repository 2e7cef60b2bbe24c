"""A table of past cases, whole and in memory, read and judged as `fit` would."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from unswayed.core.errors import InputError
from unswayed.core.schema import PlainVariable
from unswayed.core.spelling import options_spelled
from unswayed.tables.cases import encode_column
from unswayed.tables.giveaways import Suspects
from unswayed.tables.judging import judge
from unswayed.tables.roles import Header, Roles
from unswayed.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class CaseTable:
    """Past cases as `values`: a row for each case, with a state's index, a number or NaN for each variable."""

    variables: tuple[PlainVariable, ...]
    values: np.ndarray
    unread: tuple[str, ...]  # the other columns


@options_spelled("reading")
def read_cases(
    source: Any,
    *,
    target: Any = None,
    only: Iterable[Any] | None = None,
    named_in: str = "features",
    ignore: Iterable[Any] = (),
    categorical: Iterable[Any] = (),
    missing: Any = None,
    reading: Mapping[str, Any] | None = None,
) -> CaseTable:
    """The cases in any table that `fit` takes. Numbers stay numbers, unless they are the target or categorical.

    With `only`, just those columns and the target are read, and none is left out. Rows without the target are.
    A message says that they were `named_in` this.

    >>> table = read_cases({"flu": ["yes", "no", "no"], "days": [2, 0, None]}, target="flu")
    >>> [variable.states for variable in table.variables], table.values.tolist()
    ([('no', 'yes'), ()], [[1.0, 2.0], [0.0, 0.0], [0.0, nan]])
    """
    rows = Rows(source, reading)
    header = Header(rows.names, rows.title)
    target = None if target is None else header.column(target, "as the target")
    wanted, ignored = header.columns(only, named_in), header.columns(ignore, "ignore")
    if clash := [name for name in rows.names if name in ignored and (name in wanted or name == target)]:
        role = "the target" if clash[0] == target else "needed"
        raise InputError(f"{clash[0]!r} is {role}, so it cannot be ignored.")
    unread = set() if only is None else {*rows.names} - wanted - {target}
    roles = Roles(
        target,
        unused=dict.fromkeys([*ignored, *unread], "it is named in ignore"),
        categorical=header.columns(categorical, "categorical"),
        missing=header.markers(missing),
        needed=wanted,
        keeps_numbers=True,
    )
    variables = tuple(column.variable for column in judge(rows, roles)[0])
    names = [variable.name for variable in variables]
    values = np.concatenate(rows.reduce(partial(_encoded, variables=variables), add, None))
    if target is not None:
        place = names.index(target)
        if (lacking := np.isnan(values[:, place])).any():
            values = values[~lacking]
        Suspects.of(None, list(values.T), np.ones(len(values)), variables, place).report(variables, place)
    return CaseTable(variables, np.ascontiguousarray(values), tuple(name for name in rows.names if name not in names))


def _encoded(frame: Any, weights: np.ndarray, variables: Sequence[PlainVariable]) -> list[np.ndarray]:
    return [np.array([encode_column(variable, frame[variable.name]) for variable in variables]).T]
