"""Why a file cannot be read or written, and writing one whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unswayed.core.errors import InputError


@contextmanager
def file_errors(verb: str, path: object) -> Iterator[None]:
    """Turn an `OSError` inside into an `InputError`, as in "Cannot read cases.csv: Permission denied"."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` with `content`. An interruption or a full disk leaves the earlier file as it was."""
    destination = Path(path).resolve()
    draft = destination.with_name(f".{secrets.token_hex(6)}.part")
    with file_errors("write", os.fspath(path)):
        try:
            with draft.open("xb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if destination.is_file():
                shutil.copymode(destination, draft)
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)


def checked_path(path: object, noun: str) -> str:
    """The path as a text, with ~ spelled out. `noun` says what its file holds."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a {noun} file, not a {type(path).__name__}.")
    return os.path.expanduser(path)


def checked_destination(path: object, noun: str, endings: tuple[str, ...] = (".html", ".htm")) -> str:
    """The path to write to. It must have one of the `endings`, so that no table or model is overwritten by mistake."""
    if not (destination := checked_path(path, noun)).lower().endswith(endings):
        raise InputError(f"Cannot write {destination}: the name of a {noun} ends in {endings[0]!r}.")
    return destination
