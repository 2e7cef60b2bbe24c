"""Text into cells, through pandas' compiled parser.

That parser pads short rows and does not count lines. So each line is given one more cell, which shows where it ended.
"""

import io
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

SPACES = "space"  # the delimiter that stands for any run of spaces and tabs
_QUOTED_OR_SPACES = re.compile(r'("[^"]*")|(^[ \t]+|[ \t]+$)|[ \t]+', re.MULTILINE)
_CLOSING = re.compile(r' *"')
_CONTROLS = [chr(code) for code in (*range(1, 9), *range(14, 32))]


@dataclass(frozen=True)
class Ragged:
    """Rows of any lengths, end to end in `cells`. Row i is ``cells[starts[i]:][:widths[i]]``, on line ``lines[i]``.

    Lines count from 0, and the rows take up `length` of them. What follows, if anything, has an unclosed quote.
    """

    cells: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    lines: np.ndarray
    length: int

    def rows(self, first_line: int) -> list[tuple[int, list[str]]]:
        places = zip(self.lines.tolist(), self.starts.tolist(), self.widths.tolist(), strict=True)
        return [(first_line + line, self.cells[start : start + width].tolist()) for line, start, width in places]


def ragged(text: str, delimiter: str) -> Ragged:
    """The rows of whole lines of text, up to any quote that is not closed or that swallows rows.

    >>> ragged('a,b\\n"x\\ny"\\n1,2,3\\n', ",").rows(1)
    [(1, ['a', 'b']), (2, ['x\\ny']), (4, ['1', '2', '3'])]
    """
    import pandas as pd

    if delimiter == SPACES:
        text, delimiter = _QUOTED_OR_SPACES.sub(lambda found: found[1] or " " * (not found[2]), text), " "
    # With the delimiter as its line end, the parser gives one column of all the cells, however long the rows are.
    unused = (control for control in _CONTROLS if control not in text and control != delimiter)
    between, end, nothing = (next(unused, fallback) for fallback in _CONTROLS[:3])
    line_end = between + end + between
    is_padded = f'{delimiter} "' in text  # the space is padding, and the quote counts
    marked = text.replace(delimiter, between).replace("\n", line_end)
    options = {"sep": nothing, "lineterminator": between, "skipinitialspace": is_padded, "skip_blank_lines": False}
    try:
        cells = _parsed(line_end[1:] + marked, dtype=object, na_filter=False, **options)[0].to_numpy(copy=True)[1:]
    except pd.errors.ParserError:  # the text ends within quotes
        cells = _parsed(f'{line_end[1:]}{marked}"', dtype=object, na_filter=False, **options)[0].to_numpy(copy=True)[1:]
    ends = np.flatnonzero(cells == end)
    heights, count, cursor = np.ones(len(ends) + 1, int), len(ends), 0
    for position in [at for at, cell in enumerate(cells.tolist()) if between in cell] if '"' in text else ():
        cell = cells[position] = cells[position].replace(line_end, "\n").replace(between, delimiter)
        row = int(np.searchsorted(ends, position)) if "\n" in cell else len(ends)
        heights[row] += cell.count("\n")
        if row < count and (cursor := _quoted_at(cell, text, cursor)) < 0:
            count = row
    starts, lines = np.concatenate([[0], ends + 1]), np.cumsum(heights) - heights
    return Ragged(cells, starts[:count], (ends - starts[:-1])[:count], lines[:count], int(lines[count]))


def _quoted_at(cell: str, text: str, start: int) -> int:
    """Where a cell of several lines is, whole within quotes; or -1. After a stray quote, the parser runs on."""
    inner = cell.rstrip(" ").replace('"', '""')
    while (start := text.find(f'"{inner}', start)) >= 0 and not _CLOSING.match(text, start + 1 + len(inner)):
        start += 1
    return start


class _Marked(io.TextIOBase):
    """Text with another `line_end`. It is made as it is read, because copies of a whole block outgrow the cache."""

    def __init__(self, text: str, line_end: str) -> None:
        self._text, self._line_end, self._done, self.lines = text, line_end, 0, 0

    def read(self, size: int | None = -1, /) -> str:
        part = self._text[self._done : None if size is None or size < 0 else self._done + size]
        marked = part.replace("\n", self._line_end)
        self._done += len(part)
        self.lines += (len(marked) - len(part)) // (len(self._line_end) - 1)
        return marked


def regular(
    text: str,
    delimiter: str,
    width: int,
    measured: Mapping[int, list[str]],
    decimal: str | None,
    worded: Collection[int] = (),
) -> Any:
    """A frame if each line is one row of `width` cells, and otherwise None. It is far quicker than `ragged`.

    The `measured` columns hold numbers, or their own marks for missing. The others hold text. Those that are
    `worded` will show that by themselves, and the parser is twice as quick on them if it is not told.
    """
    import pandas as pd

    if len(delimiter.encode()) > 1 or delimiter.isalnum() or ('"' in text and f'{delimiter} "' in text):
        return None
    is_old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    exact = {"float_precision": "round_trip"} if is_old else {}  # later parsers round correctly by themselves
    marked = _Marked(text, f"{delimiter}0\n")
    try:
        frame = _parsed(
            marked,
            sep=delimiter,
            dtype={
                position: object for position in range(width) if position not in measured and position not in worded
            },
            keep_default_na=False,
            na_values=dict(measured),
            decimal=decimal if decimal and decimal != delimiter else ".",
            skip_blank_lines=False,
            **exact,
        )
    except pd.errors.ParserError:
        return None
    if frame.shape != (marked.lines, width + 1) or frame.pop(width).dtype.kind != "i":
        return None
    if any(pd.api.types.infer_dtype(frame[position], skipna=False) != "string" for position in worded):
        return regular(text, delimiter, width, measured, decimal)
    return frame if all(frame[position].dtype.kind in "if" for position in measured) else None


def compacted(frame: Any) -> Any:
    """A parsed frame with its text as categories, so that each distinct cell is looked at once from here on.

    The parser's own categories would turn TRUE into True.
    """
    import pandas as pd

    columns = {}
    for name, column in frame.items():
        columns[name] = column
        if column.dtype.kind == "O":
            codes, texts = _factorized(column.to_numpy()) if column.dtype == object else column.array.factorize()
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object), validate=False)
    result = pd.DataFrame(columns, frame.index, copy=False)
    result.attrs = frame.attrs
    return result


def _factorized(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parser reuses one object for equal cells, and grouping addresses is far quicker than comparing texts."""
    import pandas as pd

    objects, addresses = pd.factorize(np.frombuffer(cells.tobytes(), np.intp), size_hint=1)
    examples = np.empty(len(addresses), np.intp)
    examples[objects] = np.arange(len(cells))
    codes, texts = pd.factorize(cells[examples])
    return codes.astype(np.min_scalar_type(-len(texts) - 1))[objects], texts


def _parsed(text: str | _Marked, **options: Any) -> Any:
    import pandas as pd

    # The warning is of words among numbers, which the caller sees for itself.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(io.StringIO(text) if isinstance(text, str) else text, header=None, engine="c", **options)
