"""CSV and TSV files."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, TextIO

from unswayed.core.errors import InputError
from unswayed.core.files import file_errors
from unswayed.core.spelling import option
from unswayed.core.values import as_number, is_missing
from unswayed.tables.grids import CellGrid
from unswayed.tables.headers import Row, is_blank
from unswayed.tables.layout import SAMPLE_ROWS, Hints, find_layout, with_point
from unswayed.tables.parsing import SPACES, Ragged, compacted, ragged, regular

_DELIMITERS = (",", ";", "\t", "|")
_BLOCK_CHARACTERS = 2**24
_SAMPLE_CHARACTERS = 2**20
_LONGEST_ROW = 2**20  # characters, past which an open quote is taken for a mistake
_GROWTH = 8  # such a row grows by a line at a time at first, and later by one part in so many
_DIALECT_LINES = 200
_MEASURED_FROM = 50  # distinct numbers in the sample, from which a column is parsed as numbers and not as text


class Delimited:
    """A text file whose layout is known, and which can be read any number of times."""

    def __init__(self, path: Path, delimiter: str | None, encoding: str, hints: Hints) -> None:
        self.path, self.encoding = path, encoding
        with self._opened() as stream:
            self._skipped = sum(1 for _ in islice(stream, hints.header_row - 1 if hints.header_row else 0))
            top = stream.readlines(_SAMPLE_CHARACTERS)
            declared = re.fullmatch(r'"?sep=(.)"?\s*', top[0]) if top else None  # Excel's own hint
            if declared:
                top, self._skipped = top[1:], self._skipped + 1
            self.delimiter = delimiter or (declared[1] if declared else self._find_delimiter(top[:_DIALECT_LINES]))
            self._sample = self._first_rows(chain(top, stream), len(top))
        if not self._sample:
            after = f" from line {hints.header_row} on" if self._skipped and hints.header_row else ""
            raise InputError(f"{path} is empty{after}.")
        origin = f"{path}, line"
        is_quoted = all(line.startswith('"') for line in top[:_DIALECT_LINES] if line.strip())
        layout = find_layout(self._sample, origin, self.delimiter, hints, is_quoted=is_quoted)
        self.grid = CellGrid(origin, layout, warns_of_short_rows=not hints.expected)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with file_errors("read", self.path), self.path.open(encoding=self.encoding) as stream:
                yield stream
        except UnicodeError:
            raise InputError(
                f"{self.path} is not {self.encoding.removesuffix('-sig').upper()} text. Save it as CSV UTF-8, or give "
                f"its encoding: {option('encoding', 'cp1252')} for Excel's CSV in western languages, "
                "'utf-16' for its Unicode text."
            ) from None

    def _find_delimiter(self, lines: list[str]) -> str:
        """The one that splits the longest run of rows, and then the most rows into equal parts."""
        text, scores = _whole_lines("".join(lines)), {}
        for delimiter in filter(text.__contains__, _DELIMITERS):
            widths = _widths(text, delimiter)
            if runs := [len(list(run)) for is_split, run in groupby(widths, lambda width: width > 1) if is_split]:
                scores[delimiter] = (max(runs), max(Counter(width for width in widths if width > 1).values()))
        best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
        if len(best) > 1:
            raise InputError(
                f"The cells of {self.path} could be separated by {best[0]!r} or by {best[1]!r}. "
                f"Say which, as in {option('delimiter', best[1])}."
            )
        is_lone = not best or max(scores.values())[0] == 1  # a title may hold a comma
        if is_lone and (width := _spaced_width(text)):
            raise InputError(
                f"{self.path} reads as one column, but spaces would split its lines into {width}. If they separate "
                f"the cells, give {option('delimiter', SPACES)}; if not, {option('delimiter', ',')}."
            )
        return best[0] if best else ","

    def _first_rows(self, lines: Iterator[str], count: int) -> list[Row]:
        """Those that are not blank among about `count` lines, up to the size of a sample."""
        rows: list[Row] = []
        line = self._skipped + 1
        while (left := self._skipped + 1 + count - line) > 0 and len(rows) < SAMPLE_ROWS:
            block = self._closed(_whole_lines("".join(islice(lines, min(left, SAMPLE_ROWS)))), line, lines)
            rows += [row for row in block.rows(line) if not is_blank(row[1])]
            line += block.length
        return rows[:SAMPLE_ROWS]

    def _closed(self, text: str, line: int, lines: Iterator[str]) -> Ragged:
        """The rows of `text`, which starts at `line`. Where it ends within quotes, further `lines` complete the row."""
        block = ragged(text, self.delimiter)
        if block.length == text.count("\n"):
            return block
        last = text
        while last := last.split("\n", block.length)[-1]:
            line += block.length
            more = "".join(islice(lines, 1 + last.count("\n") // _GROWTH))
            if not more or len(last) > _LONGEST_ROW:
                raise InputError(f"{self.path}, line {line} opens a quote that is never closed.")
            text, last = text + _whole_lines(more), last + _whole_lines(more)
            block = ragged(last, self.delimiter)
        return ragged(text, self.delimiter)

    def frames(self, *, as_written: bool) -> Iterator[Any]:
        """The table in pieces. Unless `as_written`, a piece may hold numbers and categories in place of text."""
        layout, size, done = self.grid.layout, self.path.stat().st_size, 0
        is_typed = not as_written and size >= _SAMPLE_CHARACTERS
        with self._opened() as stream:
            line = 1 + sum(1 for _ in islice(stream, max(layout.start - 1, self._skipped)))
            while text := stream.read(_BLOCK_CHARACTERS):
                text = _whole_lines(text if text.endswith("\n") else text + stream.readline())
                measured, worded = self._kinds if is_typed else ({}, [])
                cells = regular(text, self.delimiter, len(layout.header), measured, layout.decimal, worded)
                cells = compacted(cells) if cells is not None and is_typed else cells
                if cells is None or (measured and self.grid.blank_rows(cells).size):  # ? is not blank
                    block = self._closed(text, line, stream)
                    frame, line = self.grid.of_ragged(block, line), line + block.length
                    frame = compacted(frame) if is_typed else frame
                else:
                    cells.index += line
                    frame, line = self.grid.of_cells(cells), line + len(cells)
                done += len(text)
                frame.attrs["share"] = min(1.0, done / size)
                yield frame

    @cached_property
    def _kinds(self) -> tuple[dict[int, list[str]], list[int]]:
        """By the sample: the columns of many numbers, each with its marks for missing, and those of no numbers."""
        layout, measured, worded = self.grid.layout, {}, []
        body = [row for line, row in self._sample if line >= layout.start and line not in layout.skipped]
        for position in layout.positions:
            cells = {row[position] for row in body if position < len(row)}
            others = [
                cell
                for cell in cells
                if as_number(cell) is None and as_number(with_point(cell, layout.decimal)) is None
            ]
            if len(cells) - len(others) >= _MEASURED_FROM and all(is_missing(c) and "#" not in c for c in others):
                measured[position] = ["", "?", "NA", *others]
            elif len(others) == len(cells) and not {cell.casefold() for cell in cells} <= {"true", "false"}:
                worded.append(position)
        return measured, worded


def _whole_lines(text: str) -> str:
    """NULs that pad a cell are dropped. At any other, the parser might end the cell."""
    text = re.sub(r"(?<!\0)\0++(?!\w)", "", text).replace("\0", "\ufffd") if "\0" in text else text
    return text if text.endswith("\n") else text + "\n"


def _widths(text: str, delimiter: str) -> list[int]:
    """The numbers of cells in the rows that are not blank."""
    return [len(cells) for _, cells in ragged(text, delimiter).rows(1) if not is_blank(cells)]


def _spaced_width(text: str) -> int:
    """The number of cells that spaces make of nearly every line, the header too; otherwise 0. R's header lacks one."""
    widths = _widths(text, SPACES)
    usual, count = Counter(widths).most_common(1)[0] if widths else (0, 0)
    return usual if count > 2 and count >= 0.9 * (len(widths) - 1) and min(usual, widths[0]) > 1 else 0
