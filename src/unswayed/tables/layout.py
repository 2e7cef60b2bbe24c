"""Finding the table in a grid of cells: its header, its columns and its decimal mark."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from unswayed.core.errors import InputError, TooLarge
from unswayed.core.names import clean_name
from unswayed.core.spelling import option
from unswayed.core.values import is_missing
from unswayed.tables.columns import clean_names
from unswayed.tables.headers import GridRow, find_heading, is_blank

MAX_COLUMNS = 10_000
SAMPLE_ROWS = 1000  # the layout is settled on the top of the file, before the rest is read

CURRENCIES = "$€£¥₹"
_SPACES = " \xa0\u2009\u202f'’"  # these set off thousands whatever the decimal mark
_WRITTEN_WITH = {
    mark: re.compile(
        rf"([<>]=?|[≤≥{CURRENCIES}])?\s?[-+−]?([1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}})+|[0-9]+|(?=[{mark}][0-9]))"
        rf"([{mark}][0-9]+)?([eE][+-]?[0-9]+)?\s?[%{CURRENCIES}]?"
    )
    for mark, other in (".,", ",.")
}
_MARK = re.compile(r"[.,]\d")
_TO_PLAIN = {mark: str.maketrans(f"{mark}−", ".-", other + _SPACES) for mark, other in (".,", ",.")}


@dataclass(frozen=True)
class LayoutOptions:
    """What the user has said of a layout. `expected` names columns that mark the header."""

    header_row: int | None
    skip_rows: frozenset[int]
    decimal: str | None
    expected: Collection[str]


@dataclass(frozen=True)
class GridLayout:
    """Where the table lies in a grid of cells.

    The `header` on its `line`, as written; the `positions` and clean `names` of the columns in use, and `labels`. The
    cases are the rows from the line `start` on, but for those `skipped` and for repeats of the `headings`.
    """

    line: int
    header: Sequence[Any]
    positions: list[int]
    names: list[str]
    labels: dict[str, str]
    start: int
    skipped: frozenset[int]
    headings: list[list[Any]]
    decimal: str | None


def find_layout(
    sample: list[GridRow], origin: str, delimiter: str | None, hints: LayoutOptions, *, is_quoted: bool = False
) -> GridLayout:
    """The layout of a file from its first rows that are not blank. If it `is_quoted`, each starts with a quote."""
    if (width := max(len(cells) for _, cells in sample)) > MAX_COLUMNS:
        line = next(line for line, cells in sample if len(cells) == width)
        raise TooLarge(f"{origin} {line} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    kept = [row for row in sample if row[0] not in hints.skip_rows]
    if not kept:
        raise InputError(f"{origin} {sample[0][0]} and all that follows it is skipped, so no table is left.")
    header_row = hints.header_row
    if header_row is None and kept[0][0] + 1 in hints.skip_rows and 2 * sum(map(bool, kept[0][1])) > width:
        header_row = kept[0][0]  # what is skipped below it continues it
    heading = find_heading(
        kept, origin, header_row, hints.expected, may_part_numbers=delimiter == "," and not is_quoted
    )
    header, line = heading.names, (heading.rows or kept)[0][0]
    last = heading.rows[-1][0] if heading.rows else 0
    body = [row for row in kept if row[0] > last]
    start = last + 1 + sum(str(cell).count("\n") for cell in heading.rows[-1][1]) if delimiter and last else last + 1
    positions = [
        position
        for position, name in enumerate(header)
        if (heading.rows and clean_name(name)) or not is_blank(row[position] for _, row in body if position < len(row))
    ]
    written = [clean_name(name) for name in header]
    if hints.expected and (twice := next((name for name in written if name and written.count(name) > 1), None)):
        raise InputError(f"The header in {origin} {line} has two columns called {twice!r}. Rename one of them.")
    names = clean_names(header, f"The header in {origin} {line}")
    labels = {name: clean_name(label) for name, label in zip(names, heading.labels, strict=False) if clean_name(label)}
    headings = [[*cells, *[""] * len(header)] for _, cells in heading.rows]
    mark = hints.decimal or _decimal(body, positions, origin, delimiter)
    used = [names[position] for position in positions]
    return GridLayout(line, header, positions, used, labels, start, hints.skip_rows, headings, mark)


def _decimal(body: list[GridRow], positions: list[int], origin: str, delimiter: str | None) -> str | None:
    """The decimal mark that the numbers show; None where they show neither. 1,234 alone could be read both ways.

    A column with words may hold codes such as 1.2 and V3, so it counts only where the others show no mark.
    """
    among_words: dict[str, str] = {}
    seen: dict[str, str] = {}  # the marks that a cell can be read with -> the first such cell
    for position in positions:
        written = [row[position] for _, row in body if position < len(row) and isinstance(row[position], str)]
        if not _MARK.search(joined := "\n".join(written)) or ("." in seen and "," not in joined and delimiter == ","):
            continue  # nothing new can be learned here
        cells = {str(row[position]).strip(): (line, row[position]) for line, row in body[::-1] if position < len(row)}
        marks = {
            text: "".join(mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(text))
            for text, (_, cell) in cells.items()
            if isinstance(cell, str) and ("," in text or "." in text)
        }
        if 4 * sum(not mark and not is_missing(text) for text, mark in marks.items()) > len(marks):
            continue  # dates, sentences, or lists such as 1,2,5
        others = (text for text in cells if not marks.get(text))
        found = seen if all(is_missing(text) or _WRITTEN_WITH["."].fullmatch(text) for text in others) else among_words
        for text in sorted(marks, key=lambda text: cells[text][0]):
            kind = "." if marks[text] == ".," and "." in text and delimiter != ";" else marks[text]
            if kind != "." or marks[text] == ".":
                found.setdefault(kind, f"{text!r} in {origin} {cells[text][0]}")
    seen = seen if seen.keys() & {".", ","} else among_words | seen
    choose = f"Give {option('decimal', ',')} or {option('decimal', '.')}."
    if "." in seen and "," in seen and delimiter != ",":
        raise InputError(f"The numbers have both decimal points ({seen['.']}) and commas ({seen[',']}). {choose}")
    mark = next((mark for mark in ".," if mark in seen), None)
    if mark is None and ".," in seen:
        raise InputError(f"The mark in {seen['.,']} could be a decimal mark or could set off thousands. {choose}")
    return mark


def with_point(text: str, decimal: str | None) -> str:
    """A number written with the mark `decimal`, as Python writes it. Any other text is returned as it is.

    >>> with_point("1.234,5", ","), with_point("1,234.5", "."), with_point("1 234", None), with_point("a, b", ",")
    ('1234.5', '1234.5', '1234', 'a, b')
    """
    if _WRITTEN_WITH[decimal or "."].fullmatch(text.strip()) and (decimal or "," not in text):
        return text.translate(_TO_PLAIN[decimal or "."])
    return text
