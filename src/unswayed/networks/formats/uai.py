"""The format of the UAI inference competitions, which numbers its variables and their states from 0."""

import math
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from unswayed.core.errors import InputError, warn
from unswayed.core.limits import check_limit
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft, parse_numbers
from unswayed.networks.formats.rows import first_mistake, without_rounding
from unswayed.networks.formats.scanner import shown

_WORD = re.compile(r"#.*|([^\s#]+)")
# The format has no comments, but aGrUM puts the variable's name after each scope.
_AGRUM_SCOPE = re.compile(r"^[0-9][0-9 ]*?(?<= )([0-9]++)   # (.+)$", re.MULTILINE)
_MOST_DIGITS = 18  # of a count; more would be past every limit


def read(text: str, source: str) -> Network:
    """The network in `text`. A scope ends with its own variable, and the last of a scope changes fastest."""
    words, draft = (match[1] for match in _WORD.finditer(text) if match[1]), Draft(source)
    _check_kind(next(words, ""), source)
    count = _whole(words, source, "the number of variables")
    check_limit(source, "variables", count)
    labels = {match[1]: match[2] for match in islice(_AGRUM_SCOPE.finditer(text), count)}
    by_agrum = labels.keys() == set(map(str, range(count)))
    names = [labels[str(number)].strip() if by_agrum else str(number) for number in range(count)]
    for name in names:
        size = _whole(words, source, f"the number of states of {name!r}")
        check_limit(source, "states", draft.state_count + size)
        draft.declare(source, name, [str(state) for state in range(size)])
    if (tables := _whole(words, source, "the number of tables")) != count:
        raise InputError(f"{source}: A Bayesian network has a table for each variable, not {tables} for {count}.")
    scopes = [_scope(words, source, names) for _ in names]
    values = list(_tables(words, scopes, draft))
    if extra := next(words, ""):
        raise InputError(f"{source}: {shown(extra)} follows the last table.")
    if by_agrum and any(len(scope) > 2 for scope in scopes):
        scopes = [[*parents[::-1], name] for *parents, name in scopes]
        _warn_of_order(source, "was written by aGrUM, which lets a table's first parent change fastest")
    elif not _are_tables(values) and _are_tables(turned := [_first_fastest(table) for table in values]):
        values = turned
        _warn_of_order(source, "has rows that sum to 1 only if a scope's first variable changes fastest, as in pgmpy")
    for (*parents, name), table in zip(scopes, values, strict=True):
        draft.define(source, name, parents, table)
    return draft.network()


def _check_kind(kind: str, source: str) -> None:
    if kind.upper() == "MARKOV":
        raise InputError(
            f"{source} holds a Markov network, whose factors have no direction. Only a Bayesian network can be read, "
            "and its file starts with BAYES."
        )
    if kind.upper() != "BAYES":
        raise InputError(f"{source}: A UAI file of a Bayesian network starts with BAYES, not with {shown(kind)}.")


def _whole(words: Iterator[str], source: str, what: str) -> int:
    if not (word := next(words, "")):
        raise InputError(f"{source} ends before {what}. Is it cut short?")
    if not (word.isascii() and word.isdecimal() and len(word) <= _MOST_DIGITS):
        raise InputError(f"{source}: Expected {what}, a whole number, but found {shown(word)}.")
    return int(word)


def _scope(words: Iterator[str], source: str, names: list[str]) -> list[str]:
    size = _whole(words, source, "the size of a scope")
    check_limit(source, "parents of a variable", size - 1)
    numbers = [_whole(words, source, "a variable of a scope") for _ in range(size)]
    if not numbers or max(numbers) >= len(names):
        raise InputError(f"{source}: A scope lists one or more variables from 0 to {len(names) - 1}, not {numbers}.")
    return [names[number] for number in numbers]


def _tables(words: Iterator[str], scopes: list[list[str]], draft: Draft) -> Iterator[np.ndarray]:
    source, total = draft.source, 0
    for *parents, name in scopes:
        size = _whole(words, source, f"the size of the table of {name!r}")
        total += max(size, math.prod(draft.shape(source, name, parents)))
        check_limit(source, "probabilities", total)
        values = parse_numbers(source, islice(words, size))
        if len(values) < size:
            raise InputError(f"{source} ends inside the table of {name!r}. Is it cut short?")
        yield draft.sized(source, name, parents, values)


def _are_tables(tables: list[np.ndarray]) -> bool:
    return not any(first_mistake(without_rounding(table)) for table in tables)


def _first_fastest(table: np.ndarray) -> np.ndarray:
    return table.ravel().reshape(table.shape, order="F")


def _warn_of_order(source: str, cause: str) -> None:
    warn(f"{source} {cause}. It is read in that order, not in UAI's. XMLBIF (.bifxml) leaves no such doubt.")
