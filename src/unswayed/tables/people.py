"""How many people share each value of a column: a row is one whatever its weight, and so are all copies of a row.

Only in a table of counts is a row several people. Counts and copies show in whole rows alone, so a pass holds on to
the rows while they are few. In a larger table, each row is one person.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from unswayed.core.copies import are_counts, originals
from unswayed.core.values import is_missing, state_key
from unswayed.tables.columns import split_column
from unswayed.tables.profiles import ColumnProfile, profile_columns
from unswayed.tables.roles import Roles
from unswayed.tables.sources import add_each

MOST_CELLS = 1_000_000  # of a table whose rows are held


@dataclass(frozen=True)
class HeldRows:
    """A table's `pieces`, each with its weights. There are none once it has too many `cells`."""

    cells: int
    pieces: list[tuple[Any, np.ndarray]]

    @classmethod
    def of(cls, frame: Any, weights: np.ndarray) -> "HeldRows":
        return cls(frame.size, [(frame, weights)] if frame.size <= MOST_CELLS else [])

    def __add__(self, other: "HeldRows") -> "HeldRows":
        cells = self.cells + other.cells
        return HeldRows(cells, self.pieces + other.pieces if cells <= MOST_CELLS else [])


@dataclass(frozen=True)
class People:
    """The people behind the `used` columns, whose profiles count `by_weight` and `by_row`."""

    by_weight: dict[str, ColumnProfile]
    by_row: dict[str, ColumnProfile]
    held: HeldRows
    used: list[str]
    ignored: list[str]
    roles: Roles

    @cached_property
    def profiles(self) -> dict[str, ColumnProfile]:
        """Each column's profile, in which each person counts once."""
        if not self.held.pieces:
            return self.by_row
        frames, parts = zip(*self.held.pieces, strict=True)
        cells, weights = comparable(frames, self.used), np.concatenate(parts)
        if (weights != 1).any() and (
            are_counts(cells, weights) or are_counts(comparable(frames, self.used + self.ignored), weights)
        ):
            return self.by_weight
        if (is_first := originals(cells, only_rich=True) == np.arange(len(cells))).all():
            return self.by_row
        names, marks = [*self.by_row], np.split(is_first, np.cumsum([*map(len, frames)])[:-1])
        found = (
            profile_columns(frame[own], np.ones(own.sum()), names, self.roles)
            for frame, own in zip(frames, marks, strict=True)
        )
        return dict(zip(names, reduce(add_each, found), strict=True))

    def sharing(self, name: str) -> Counter[str]:
        """How many people have each value of a column, by the value's key."""
        profile, counts = self.profiles[name], Counter[str]()
        numbers = zip(profile.histogram.values.tolist(), profile.histogram.weights.tolist(), strict=True)
        for value, count in (*numbers, *(profile.words or {}).items()):
            counts[state_key(value)] += count
        return counts


def comparable(frames: Sequence[Any], names: Iterable[str]) -> np.ndarray:
    """Some columns of a table's pieces as numbers that are equal where the cells are, however they are stored."""
    return np.column_stack([_numbered([frame[name] for frame in frames]) for name in names])


def _numbered(pieces: Sequence[Any]) -> np.ndarray:
    """A column's numbers, with its words numbered on from the highest."""
    columns = [*map(split_column, pieces)]
    keys = [[state_key(column.text(entry)) for entry in column.words] for column in columns]
    words = sorted({key for own in keys for key in own if not is_missing(key)})
    highest = max(np.nanmax(column.numbers[column.rows], initial=-1) for column in columns)
    codes = {word: highest + place for place, word in enumerate(words, 1)}
    for column, own in zip(columns, keys, strict=True):
        column.numbers[column.words] = [codes.get(key, np.nan) for key in own]
    return np.concatenate([column.spread(column.numbers) for column in columns])
