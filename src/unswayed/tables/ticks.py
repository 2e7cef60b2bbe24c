"""Tick boxes: a blank that is an answer, and a cell that lists the choices ticked.

Both show in names alone, so any model reads a later table as its own was read, however it was fitted or saved. A
variable with the `BLANK_STATE` takes an empty cell for it. One called "apps: A" with the state `TICKED` is found
in a column "apps".
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unswayed.core.errors import TooLarge
from unswayed.core.values import is_missing, state_key, state_name
from unswayed.tables.columns import markers_behind, split_column
from unswayed.tables.roles import Header

BLANK_STATE, TICKED, NOT_TICKED = "(blank)", "ticked", "not ticked"
MAX_CHOICES = 200
_USUAL_CHOICES = 20  # beyond so many, those that occur once are taken for write-ins
_JOINT = ": "


def choice_of(name: str, columns: Collection[str]) -> tuple[str, str] | None:
    """The column and the choice that a tick box of this name would come from."""
    ends = [joint.start() for joint in re.finditer(_JOINT, name) if name[: joint.start()] in columns]
    return (name[: ends[-1]], name[ends[-1] + len(_JOINT) :]) if ends else None


@dataclass(frozen=True)
class Ticks:
    """The columns in which a `blank` is an answer, and the `choices` of those that are split."""

    blank: frozenset[str]
    choices: Mapping[str, Sequence[str]]

    def applied(self, frame: Any) -> Any:
        """The frame with its blanks as answers, and with the tick boxes after the column that they come from."""
        if not (self.blank or self.choices):
            return frame
        changed = {name: with_blanks(frame[name]) for name in self.blank if name not in self.choices}
        for name, choices in self.choices.items():
            unticked = BLANK_STATE if name in self.blank else NOT_TICKED
            changed |= {name + _JOINT + choice: tick_box(frame[name], choice, unticked) for choice in choices}
        result = frame.copy(deep=False)
        for name, column in changed.items():
            result[name] = column
        groups = ((name, *(name + _JOINT + choice for choice in self.choices.get(name, ()))) for name in frame.columns)
        return result[list(dict.fromkeys(name for names in groups for name in names))]


def find_ticks(header: Header, blank: Any, split: Any, count: Callable[[Any], list[Counter[str]]]) -> Ticks:
    """The tick boxes that the user's options ask for. `count` adds up a function of each piece of the table."""
    blank, names = header.columns(blank, "blank_is_answer"), sorted(header.columns(split, "split"))
    cells = count(lambda frame: [_count_cells(frame[name]) for name in names]) if names else []
    return Ticks(blank, {name: _choices(name, found) for name, found in zip(names, cells, strict=False)})


def with_blanks(series: Any) -> Any:
    """A column with `BLANK_STATE` in its empty cells. A `?` still says that nothing is known."""
    import pandas as pd

    cells = series.astype(object)
    spaces = [cell for cell in pd.unique(cells.dropna()) if not str(cell).strip()]
    filled = cells.mask((cells.isna() | cells.isin(spaces)) & ~_are_unknown(series), BLANK_STATE)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return filled.astype(pd.CategoricalDtype(list(dict.fromkeys([*series.dtype.categories, BLANK_STATE]))))
    return filled


def _are_unknown(series: Any) -> np.ndarray:
    """The rows that are NaN although they were not empty in the file."""
    return np.asarray(series.index.isin(markers_behind(series)))


def _parts(cell: str, separator: str) -> list[str]:
    return [state_name(part) for part in re.split(separator, cell) if part.strip()]


def _count_cells(series: Any) -> Counter[str]:
    """How often each cell occurs that is not missing."""
    counts = series.dropna().astype(object).map(str).value_counts()
    return Counter({cell: count for cell, count in counts.items() if not is_missing(cell)})


def _choices(name: str, cells: Counter[str]) -> list[str]:
    """The choices that the cells list, between semicolons or bars if there are any, and otherwise commas."""
    separator = "[;|]" if any(re.search("[;|]", cell) for cell in cells) else ","
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for cell in sorted(cells):
        for part in _parts(cell, separator):
            counts[spellings.setdefault(state_key(part), part)] += cells[cell]
    choices = [choice for choice, count in counts.items() if count > 1 or len(counts) <= _USUAL_CHOICES]
    if len(choices) > MAX_CHOICES:
        raise TooLarge(f"Column {name!r} lists {len(choices):,} different choices; the limit is {MAX_CHOICES}.")
    return sorted(choices, key=lambda choice: (len(choice) if choice.isdecimal() else 0, choice.casefold()))


def tick_box(series: Any, choice: str, unticked: str) -> Any:
    """Whether each cell lists `choice`. An empty cell is no answer, unless `unticked` is the `BLANK_STATE`."""
    import pandas as pd

    def code(cell: str) -> int:
        if is_missing(cell):
            return 0 if unticked == BLANK_STATE and not cell.strip() else -1
        if re.search("[;|]", cell):
            return int(state_key(choice) in map(state_key, _parts(cell, "[;|]")))
        listed, wanted = (",".join(_parts(text, ",")).casefold() for text in (cell, choice))
        return int(f",{wanted}," in f",{listed},")

    column = split_column(series.astype(object).mask(_are_unknown(series), "?"))
    codes = np.array([code(column.text(entry)) for entry in range(len(column.numbers))])
    return pd.Series(pd.Categorical.from_codes(codes[column.rows], [unticked, TICKED]), series.index)
