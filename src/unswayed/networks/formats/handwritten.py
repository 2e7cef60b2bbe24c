"""A network written by hand, as Python dictionaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, checked_number, listed, located
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft

_PLACE = "from_tables"


def from_tables(tables: Mapping[str, Mapping[Any, Any]], *, sample_size: float | None = None) -> Network:
    """A network from one table for each variable, under a heading such as ``"cough | flu, smoker"``.

    A variable without parents maps its states to probabilities. One with parents has such a row for each of their
    states: a tuple of states, where there are several parents. `sample_size` is as in `load`.

    >>> from_tables({
    ...     "flu": {"yes": 0.1, "no": 0.9},
    ...     "fever | flu": {"yes": {"high": 0.8, "normal": 0.2}, "no": {"high": 0.1, "normal": 0.9}},
    ... }).variables
    {'flu': ('yes', 'no'), 'fever': ('high', 'normal')}
    """
    if not isinstance(tables, Mapping):
        raise InputError("from_tables takes a dictionary, as in {'flu': {'yes': 0.1, 'no': 0.9}}.")
    draft, families = Draft(_PLACE), [_family(heading, table) for heading, table in tables.items()]
    for name, _, rows in families:
        draft.declare(_PLACE, name, [str(state) for state in next(iter(rows.values()))])
    for name, parents, rows in families:
        draft.define(_PLACE, name, parents, _table(draft, name, parents, rows))
    if sample_size is None:
        return draft.network()
    from unswayed.networks.inference import with_sample_size

    return with_sample_size(draft.network(), sample_size)


def _family(heading: object, table: object) -> tuple[str, list[str], Mapping[Any, Any]]:
    """The variable, its parents and its rows."""
    if not isinstance(heading, str):
        raise InputError(f"{_PLACE}: A heading is a text such as 'cough | flu, smoker', not {heading!r}.")
    name, _, given = (part.strip() for part in heading.partition("|"))
    parents = [parent.strip() for parent in given.split(",")] if given else []
    rows = table if parents else {(): table}
    if not (isinstance(rows, Mapping) and rows and all(isinstance(row, Mapping) for row in rows.values())):
        row = "{state: probability, ...}"
        raise InputError(
            f"{_PLACE}: The table of {heading!r} must be {f'{{parent states: {row}, ...}}' if parents else row}."
        )
    return name, parents, rows


def _table(draft: Draft, name: str, parents: list[str], rows: Mapping[Any, Any]) -> np.ndarray:
    table = np.full(draft.shape(_PLACE, name, parents), np.nan)
    for key, row in rows.items():
        codes = draft.row(_PLACE, name, parents, [str(label) for label in (key if isinstance(key, tuple) else [key])])
        where = f"{_PLACE}: The {draft.row_name(name, parents, codes)}"
        if not np.isnan(table[codes]).all():
            raise InputError(f"{where} is given twice.")
        for state, probability in row.items():
            code = draft.code(_PLACE, name, str(state))
            with located(where):
                table[(*codes, code)] = checked_number(f"The probability of {str(state)!r}", probability, high=1)
        if len(row) != table.shape[-1]:
            raise InputError(f"{where} must name each of {listed(draft.states[name])} once.")
    return table
