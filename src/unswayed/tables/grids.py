"""What delimited text and worksheets share: rows of cells become frames, a bounded number at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, warn
from unswayed.core.spelling import option
from unswayed.core.values import unguarded
from unswayed.tables.headers import GridRow, is_blank
from unswayed.tables.layout import GridLayout, with_point

_NOT_PLAIN = re.compile(r"[^\w\n.+-]")  # a quick sign that a column may hold numbers to respell


@dataclass
class CellGrid:
    """A table in a file. `origin` reads "cases.csv, line", and the index of each frame completes it."""

    origin: str
    layout: GridLayout
    warns_of_short_rows: bool
    blank_lines: list[int] = field(default_factory=list)

    def of_rows(self, rows: Sequence[GridRow]) -> Any:
        """The frame of rows of any lengths. Short ones are padded."""
        import pandas as pd

        layout, width = self.layout, len(self.layout.header)
        kept = {line: cells for line, cells in rows if line >= layout.start and line not in layout.skipped}
        for line, cells in kept.items():
            if len(cells) != width:
                self._check_length(line, cells)
                kept[line] = [*cells, *[""] * width][:width]
        table = np.array(list(kept.values()), object).reshape(-1, width)
        return self.of_cells(pd.DataFrame(table, np.array(list(kept), int), dtype=object))

    def _check_length(self, line: int, cells: Sequence[Any]) -> None:
        """Refuse a row that is too long, and warn of the first that is too short."""
        width, needed = len(self.layout.header), self.layout.positions[-1] + 1
        if not is_blank(cells[width:]):
            raise InputError(
                f"{self.origin} {line} has {len(cells)} cells, but the header ({self.layout.line}) has {width}. "
                "A cell that holds the delimiter needs quotes. If the delimiter or the header was mistaken, give "
                f"it, as in {option('delimiter', ';')} or {option('header_row', int(line))}."
            )
        if len(cells) < needed and self.warns_of_short_rows and not is_blank(cells):
            self.warns_of_short_rows = False
            warn(
                f"{self.origin} {line} has only {len(cells)} of {needed} cells. "
                "The last cells of this row, and of any other short one, are taken as missing."
            )

    def of_cells(self, cells: Any) -> Any:
        """The frame of rows at the header's width, without blank ones, skipped ones and repeats of the header."""
        layout, blank = self.layout, blank_rows(cells)
        self.blank_lines += [line for line in cells.index[blank].tolist() if line not in layout.skipped]
        dropped = cells.index.isin(layout.skipped)
        dropped[blank] = True
        for heading in layout.headings:
            dropped[_rows_where(cells, lambda column, at: column == heading[at])] = True  # noqa: B023
        if dropped.any():
            cells = cells[~dropped]
        for position in sorted(set(cells.columns) - set(layout.positions)):
            if (filled := np.flatnonzero(~_are_blank(cells[position].to_numpy(), position))).size:
                line, cell = cells.index[filled[0]], cells[position].iloc[filled[0]]
                raise InputError(f"{self.origin} {line} has {cell!r} in column {position + 1}, which has no name.")
        frame = cells[layout.positions].set_axis(layout.names, axis=1)
        frame.attrs["origin"] = self.origin
        return frame

    def with_points(self, series: Any) -> Any:
        """A column with its numbers spelt as Python spells them, and without the guards against formulas."""
        import pandas as pd

        if series.dtype.kind in "iuf":
            return series
        mark, texts = self.layout.decimal, [cell for cell in series.unique().tolist() if isinstance(cell, str)]
        if not (mark == "," or _NOT_PLAIN.search("\n".join(texts))):
            return series
        changes = {text: plain for text in texts if (plain := with_point(unguarded(text), mark)) != text}
        if not changes:
            return series
        return pd.Series([changes.get(cell, cell) for cell in series.tolist()], series.index, object)


def blank_rows(cells: Any) -> np.ndarray:
    """The positions of the rows that hold nothing."""
    return _rows_where(cells, _are_blank)


def _rows_where(cells: Any, holds: Any) -> np.ndarray:
    """The positions of the rows in which ``holds(column, its position)`` throughout. Few outlast the first column."""
    rows = np.arange(len(cells))
    for position in cells.columns:
        if not (rows := rows[holds(np.asarray(cells[position].array[rows]), position)]).size:
            break
    return rows


def _are_blank(column: np.ndarray, position: int) -> np.ndarray:
    import pandas as pd

    if column.dtype != object:
        return np.asarray(pd.isna(column))
    codes, distinct = pd.factorize(column)
    return np.array([not str(cell).strip() for cell in distinct] + [True])[codes]
