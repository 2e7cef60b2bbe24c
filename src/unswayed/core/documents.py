"""Strict JSON with a format and a version."""

import json
import os
from collections import Counter
from typing import Any

from unswayed.core.errors import InputError, located
from unswayed.core.fields import NUMBER
from unswayed.core.files import file_errors
from unswayed.core.limits import check_limit

PROTOCOL_FORMAT = "unswayed-protocol"


def checked_path(path: object, noun: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a {noun} file, not a {type(path).__name__}.")
    return os.path.expanduser(path)


def parsed(text: str, source: str, noun: str, **options: Any) -> Any:
    def refuse(constant: str) -> None:
        raise InputError(f"{constant} is not JSON. Where a number is unlimited, the file has null.")

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            raise InputError(f"The key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice.")
        return record

    check_limit(source, "JSON lists, objects and texts", text.count("[") + text.count("{") + text.count('"') // 2)
    check_limit(source, "probabilities", text.count(","))
    with located(source):
        try:
            return json.loads(text, parse_constant=refuse, object_pairs_hook=distinct, **options)
        except json.JSONDecodeError as error:
            broken = error
        except InputError:
            raise
        except (RecursionError, ValueError):
            raise InputError(f"This JSON is not a {noun}: it is nested too deeply, or has an endless number.") from None
    raise InputError(f"{source}, line {broken.lineno}: The JSON is broken or cut short: {broken.msg}.")


def read_document(source: str, noun: str) -> Any:
    try:
        with file_errors("read", source), open(source, encoding="utf-8-sig") as stream:
            check_limit(source, "bytes", os.path.getsize(source))
            return parsed(stream.read(), source, noun)
    except UnicodeError:
        raise InputError(f"{source} is not a saved {noun}, which is JSON text in UTF-8.") from None


def format_of(document: Any) -> Any:
    return document.get("format") if isinstance(document, dict) else None


def check_head(document: Any, name: str, newest: int, noun: str) -> None:
    if format_of(document) != name:
        raise InputError(f'This JSON is not a {noun}: it lacks "format": "{name}".')
    check_version(document.get("version"), newest, noun)


def check_version(version: Any, newest: int, noun: str) -> None:
    if isinstance(version, bool) or not isinstance(version, NUMBER) or version % 1 or version < 1:
        raise InputError('"version" must be a whole number, 1 or more.')
    if version > newest:
        raise InputError(
            f"The {noun} is in version {version:.0f} of the format, and this unswayed reads up to version {newest}. "
            "Upgrade unswayed to open it."
        )
