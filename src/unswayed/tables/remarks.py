"""Warnings about columns, gathered so that a wide table gets one of each kind."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from unswayed.core.errors import listed, warn
from unswayed.core.spelling import as_typed, option


class Remarks:
    """Warnings by kind, of which the first column is described in full and the others are named."""

    def __init__(self) -> None:
        self._kinds: dict[str, dict[str, str]] = {}

    def add(self, kind: str, column: str, sentence: str) -> None:
        """Note a column's sentence under its kind."""
        self._kinds.setdefault(kind, {})[column] = sentence

    def issue(self) -> None:
        """Give one warning for each kind."""
        for sentences in self._kinds.values():
            first, *others = sentences
            warn(sentences[first] + (f" The same kind of thing is found in {listed(others)}." if others else ""))


def columns_are(names: Iterable[str]) -> str:
    """The subject of a sentence, with its verb."""
    names = list(names)
    return f"Column {listed(names)} is" if len(names) == 1 else f"Columns {listed(names)} are"


def with_commas(items: Iterable[object]) -> str:
    """A list as a flag takes it."""
    csv.writer(text := io.StringIO(), lineterminator="").writerow(items)
    return text.getvalue()


def missing_option(codes: Mapping[str, Sequence[str]], *, is_for_all: bool) -> str:
    """The option that blanks each column's codes: as one list that `is_for_all` columns, or column by column."""
    if is_for_all:
        every = sorted({code for found in codes.values() for code in found}, key=float)
        return as_typed(f"missing=[{', '.join(every)}]", "--missing", with_commas(every))
    flags = " ".join(as_typed("", "--missing", f"{name}={','.join(found)}") for name, found in codes.items()).strip()
    return flags or "missing={" + ", ".join(f"{name!r}: [{', '.join(found)}]" for name, found in codes.items()) + "}"


def warn_of_codes(codes: Mapping[str, Sequence[str]], *, is_for_all: bool = False) -> None:
    """Name the numbers of each column that look like codes for "unknown", if there are any."""
    if every := sorted({code for found in codes.values() for code in found}, key=float):
        warn(
            f"In {listed(codes)}, {' and '.join(every)} {'lies' if len(every) == 1 else 'lie'} far from the other "
            f"values, as a code for unknown does. If so, give {missing_option(codes, is_for_all=is_for_all)}."
        )


def warn_of_tick_boxes(names: Sequence[str]) -> None:
    """Name the columns that have blanks and one other value, if there are any."""
    if names:
        warn(
            f"{columns_are(names)} blank or the same in every row, as a tick box is, which tells nothing while a blank "
            f"counts as missing. If a blank means not ticked, give {list_option('blank_is_answer', names)}."
        )


def list_option(name: str, items: Iterable[object]) -> str:
    """An option for reading a table that takes a list, as the call at hand takes it."""
    items = list(items)
    return as_typed(option(name, items), f"--{name.replace('_', '-')}", with_commas(items))
