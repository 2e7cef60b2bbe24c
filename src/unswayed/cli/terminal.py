"""All that a command prints. Names from the user's files stay text: no markup is read, and no control code is sent."""

import io
import json
import logging
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TextIO

from unswayed.core.errors import InputWarning
from unswayed.report.wording import printable

_WIDEST = 100
_notes_told: set[str] = set()


def say(*paragraphs: str) -> None:
    """Print each paragraph on standard output; on a terminal it is wrapped. An empty one is a blank line."""
    _write(paragraphs, sys.stdout)


def tell(*paragraphs: str) -> None:
    """Print on standard error what is no part of the answer."""
    _write(paragraphs, sys.stderr)


def untold(text: str) -> str:
    """The text without any note that this command has told already."""
    for note in _notes_told:
        text = text.replace(f" {note}", "")
    return text


def _write(paragraphs: Iterable[str], stream: TextIO) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    for text in map(printable, paragraphs):
        if stream.isatty():
            indent = text[: len(text) - len(text.lstrip())]
            text = textwrap.fill(text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        print(text, file=stream, flush=True)


def say_table(rows: Iterable[Sequence[object]], align: str) -> None:
    """Print rows in columns. `align` has ``<`` or ``>`` for each column."""
    from rich.cells import cell_len

    encoding = sys.stdout.encoding or "utf-8"
    texts = [[printable(cell).encode(encoding, "backslashreplace").decode(encoding) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        gaps = [" " * (width - cell_len(text)) for width, text in zip(widths, row, strict=True)]
        cells = [text + gap if side == "<" else gap + text for text, gap, side in zip(row, gaps, align, strict=True)]
        print("  " + "  ".join(cells).rstrip())


def say_json(answer: Any) -> None:
    """Print plain values and results as JSON."""
    print(json.dumps(answer, indent=2, allow_nan=False, default=lambda result: result.to_dict()))


class _Notes(logging.Handler):
    """Tells each warning once, and each note that the library logs, such as which columns a score adds up."""

    def emit(self, record: logging.LogRecord) -> None:
        _tell_once(record.getMessage())


def _tell_once(note: str) -> None:
    if note not in _notes_told:
        _notes_told.add(note)
        tell(note)


@contextmanager
def plain_streams() -> Iterator[None]:
    """A context in which notes and warnings are plain sentences, and letters that the terminal lacks are spelled."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    log, notes = logging.getLogger("unswayed"), _Notes()
    with warnings.catch_warnings(), ExitStack() as undo:
        undo.callback(log.setLevel, log.level)
        undo.callback(log.removeHandler, notes)
        undo.callback(_notes_told.clear)
        log.setLevel(logging.INFO)
        log.addHandler(notes)
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = lambda message, *_, **__: _tell_once(f"Warning: {message}")
        yield


@cache
def announce_compiling() -> None:
    """Have Numba's first compiling announced. Code that it finds in its cache raises no such event."""
    from numba.core import event

    class Notice(event.Listener):
        is_given = False

        def on_start(self, _: Any) -> None:
            if not self.is_given:
                self.is_given = True
                tell("Compiling for this machine. That makes this run slow; later ones reuse the result.")

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Notice())
