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


def page_path(path: object) -> str:
    """The path to write a page to. It must end in .html, so that no table or model is overwritten by mistake."""
    if not (isinstance(path, str | os.PathLike) and os.fspath(path).lower().endswith((".html", ".htm"))):
        raise InputError(f"Cannot write {path}: the name of a report ends in '.html'.")
    return os.path.expanduser(path)
