"""Excel workbooks, through openpyxl."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from unswayed.core.errors import InputError, listed, unknown, warn
from unswayed.core.spelling import option
from unswayed.tables import packed
from unswayed.tables.grids import CellGrid
from unswayed.tables.headers import GridRow, is_blank
from unswayed.tables.layout import SAMPLE_ROWS, LayoutOptions, find_layout
from unswayed.tables.packed import library, reading

_KIND = "an Excel workbook"
_SEARCHED_BYTES, _LONGEST_TAG = 2**22, 32


class Workbook:
    """One sheet of an xlsx file. Formulas give the values saved with them, and a merged cell its value throughout."""

    def __init__(self, path: Path, sheet: str | int | None, hints: LayoutOptions) -> None:
        self.path = path
        with self._opened() as book:
            self.sheet = self._choose(book, sheet)
            self._merged = self._merged_ranges() if self._mentions(rb"mergeCell ") else []
            rows = dropwhile(lambda row: row[0] < (hints.header_row or 0), _rows(book[self.sheet], self._merged))
            sample = list(islice(rows, SAMPLE_ROWS))
            if self._mentions(rb"[<:]f[ >]"):
                self._warn_of_unsaved(book[self.sheet])
        if not sample:
            after = " from that row on" if hints.header_row else ""
            raise InputError(f"Sheet {self.sheet!r} of {path} is empty{after}.")
        width = max(len(cells) for _, cells in sample)
        sample = [(line, [*cells, *[""] * (width - len(cells))]) for line, cells in sample]
        origin = f"{path}, row"
        self.grid = CellGrid(origin, find_layout(sample, origin, None, hints), warns_of_short_rows=False)

    @contextmanager
    def _opened(self, *, read_only: bool = True, data_only: bool = True) -> Iterator[Any]:
        openpyxl = library("openpyxl", self.path)
        with reading(self.path, _KIND):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
                book = openpyxl.load_workbook(self.path, read_only=read_only, data_only=data_only)
            with closing(book):
                yield book

    def _mentions(self, tag: bytes) -> bool:
        """Whether any sheet may have such an element. Looking is far quicker than the second reading that it saves."""
        with zipfile.ZipFile(self.path) as archive:
            for name in filter(lambda name: "sheet" in name.lower(), archive.namelist()):
                with archive.open(name) as stream:
                    tail = b""
                    while part := stream.read(_SEARCHED_BYTES):
                        if re.search(tag, tail + part):
                            return True
                        tail = part[-_LONGEST_TAG:]
        return False

    def _merged_ranges(self) -> list[Any]:
        with self._opened(read_only=False) as book:  # openpyxl knows them only in a book that is read whole
            return list(book[self.sheet].merged_cells.ranges)

    def _warn_of_unsaved(self, page: Any) -> None:
        """Warn of formulas that never ran. Those have no type, while one that gave an empty text has "str"."""
        with self._opened(data_only=False) as book:
            formulas = book[self.sheet]
            for sheet in (page, formulas):
                sheet.reset_dimensions()
            unsaved = [
                formula.coordinate
                for rows in zip(page.iter_rows(), formulas.iter_rows(), strict=True)
                for cell, formula in zip(*rows, strict=True)
                if formula.data_type == "f" and cell.value is None and cell.data_type == "n"
            ]
        if unsaved:
            warn(
                f"{self.path} has formulas without a saved value, in {len(unsaved):,} of its cells (first in "
                f"{unsaved[0]}). They count as missing. Open it in a spreadsheet and save it, to work them out."
            )

    def _choose(self, book: Any, sheet: str | int | None) -> str:
        """The title of the given sheet, or else of the one visible sheet that holds a table."""
        titles = [page.title for page in book.worksheets]
        if sheet is not None:
            numbered = {str(number): title for number, title in enumerate(titles, 1)}
            if str(sheet) not in titles and str(sheet) not in numbered:
                raise unknown("sheet", sheet, titles, where=f"in {self.path}")
            return str(sheet) if str(sheet) in titles else numbered[str(sheet)]
        tables = [page.title for page in book.worksheets if page.sheet_state == "visible" and _holds_table(page)]
        if len(tables) > 1:
            raise InputError(
                f"{self.path} has tables on the sheets {listed(tables)}. Say which, as in {option('sheet', tables[0])}."
            )
        return str((tables or titles)[0])

    def frames(self, *, as_written: bool) -> Iterator[Any]:
        """The sheet in pieces. Its cells keep their types, whether `as_written` or not."""
        with self._opened() as book:
            rows = _rows(book[self.sheet], self._merged)
            while piece := list(islice(rows, packed.PIECE_CELLS // len(self.grid.layout.header))):
                yield self.grid.of_rows(piece)


def _rows(page: Any, merged: list[Any]) -> Iterator[GridRow]:
    """The rows of a sheet that are not blank, with a merged cell's value throughout its area."""
    page.reset_dimensions()  # some programs record a wrong size
    waiting, current = sorted(merged, key=lambda area: -area.min_row), []
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        cells = ["" if value is None else value for value in values]
        while waiting and waiting[-1].min_row <= number:
            area = waiting.pop()
            current += [(area, cells[area.min_col - 1])] if area.min_col <= len(cells) else []
        current = [(area, value) for area, value in current if number <= area.max_row]
        for area, value in current:
            cells += [""] * (area.max_col - len(cells))
            cells[area.min_col - 1 : area.max_col] = [value] * (area.max_col - area.min_col + 1)
        while cells and cells[-1] == "":
            cells.pop()
        if not is_blank(cells):
            yield number, cells


def _holds_table(page: Any) -> bool:
    return sum(len(cells) - cells.count("") > 1 for _, cells in islice(_rows(page, []), 50)) > 1
