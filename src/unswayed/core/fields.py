"""The keys of a JSON object, and the kinds of their values."""

from collections.abc import Collection, Mapping
from typing import Any

from unswayed.core.errors import InputError, unknown

NUMBER = int | float
_WORDS = {
    str: "a text",
    int: "a whole number",
    NUMBER: "a number",
    NUMBER | dict: "a number or an object",
    list: "a list",
    dict: "an object",
    bool: "true or false",
}


def check_keys(record: Mapping[str, Any], known: Collection[str]) -> None:
    for key in record:
        if key not in known:
            raise unknown("key", key, known)


def check_kinds(record: Mapping[str, Any], kinds: Mapping[str, Any], optional: Collection[str] = ()) -> None:
    """The record has just these keys, with values of these kinds. An `optional` one may be null or absent."""
    check_keys(record, kinds)
    for key, kind in kinds.items():
        if not (isinstance(record.get(key), kind) or (key in optional and record.get(key) is None)):
            raise InputError(f'"{key}" must be {_WORDS[kind]}{" or null" if key in optional else ""}.')


def items_of(record: Mapping[str, Any], key: str, kind: Any, kinds: str) -> tuple[Any, ...] | None:
    """The list under `key`; None where it is absent or null."""
    items = record.get(key)
    if items is not None and not (isinstance(items, list) and all(isinstance(item, kind) for item in items)):
        raise InputError(f'"{key}" must be a list of {kinds}.')
    return None if items is None else tuple(items)
