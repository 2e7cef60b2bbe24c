"""Netica's text format, DNET-1."""

import math
from collections import defaultdict
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed, warn
from unswayed.core.limits import check_limit
from unswayed.core.values import as_number
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft, interval_names, parse_numbers, unsupported
from unswayed.networks.formats.rows import row_sums
from unswayed.networks.formats.scanner import Scanner, shown

_IMPOSSIBLE = "@imposs"  # fills a row whose parents' states are not meant to occur together
_BLANKS = {"*": math.nan, "@undef": math.nan, _IMPOSSIBLE: -math.inf}
_ERROR_OF_A_SUM = 1e-12
_REMARKS = {
    "no table": "There is no table for {}. As in Netica, all the states are taken as equally likely.",
    "short": "Each row of {} is one number short. As in old Netica files, the last state gets the remainder.",
    "impossible": "Rows of {} are marked impossible. They are taken as uniform, which changes no answer as long as "
    "their parents' states cannot occur together.",
}
_LISTS_WITH_BLANKS = ("statetitles", "parents")
_NUMBER_FIELDS = ("probs", "numcases")
_NAME_FIELDS = (
    "kind",
    "discrete",
    "states",
    "statetitles",
    "numstates",
    "levels",
    "parents",
    "functable",
    "delays",
    "equation",
)

_Fields = dict[str, Any]


def read(text: str, source: str) -> Network:
    """The network in `text`. Netica keeps titles and notes as constant nodes, which are no variables."""
    scanner, draft = Scanner(text, source, marks="{}(),;=", comment="//", escapes=True), Draft(source)
    variables, constants, stubs = [], set(), set()
    for place, name, fields in _read_nodes(scanner):
        kind = "".join(fields.get("kind", ["nature"])).lower()
        if kind in ("constant", "assume"):
            constants.add(name)
        elif kind == "disconnected":
            stubs.add(name)
        elif kind != "nature":
            raise unsupported(place, kind, name)
        elif any(as_number(delay) != 0 for delay in fields.get("delays", ())):
            raise unsupported(place, "time-delayed", name)
        else:
            variables.append((place, name, fields))
    for place, name, fields in variables:
        _declare(place, name, fields, draft)
    remarks = defaultdict(list)
    for place, name, fields in variables:
        for parent in fields.get("parents", ()):
            if parent in constants:
                raise unsupported(place, "constant", parent)
            if parent in stubs or not parent:
                raise InputError(
                    f"{place}: {name!r} has a disconnected parent{f', {parent!r}' * bool(parent)}, so the file is a "
                    "fragment of a network. Connect it to the rest in Netica, and save the whole."
                )
        for remark in _define(place, name, fields, draft):
            remarks[remark].append(name)
    network = draft.network()
    for remark, names in remarks.items():
        warn(f"{source}: {_REMARKS[remark].format(listed(names))}")
    if constants:
        warn(f"{source}: The constant nodes {listed(sorted(constants))} are not variables, and are left out.")
    return network


def _read_nodes(scanner: Scanner) -> list[tuple[str, str, _Fields]]:
    scanner.expect("bnet")
    _read_heading(scanner)
    nodes = []
    while not scanner.accept("}"):
        if scanner.accept("node"):
            nodes.append((scanner.place, _read_heading(scanner), _read_fields(scanner)))
        elif scanner.accept("param"):  # It stands in for a parent that was cut off.
            nodes.append((scanner.place, _read_heading(scanner), _read_fields(scanner) | {"kind": ["disconnected"]}))
        else:
            _skip_statement(scanner)
        check_limit(scanner.place, "variables", len(nodes))
    scanner.accept(";")
    if scanner.peek():
        raise scanner.error(f"{shown(scanner.peek())} follows the end of the network. A file may hold only one.")
    return nodes


def _read_heading(scanner: Scanner) -> str:
    name = scanner.name()
    if scanner.accept("("):
        raise scanner.error(f"{name!r} inherits from a class, which is not supported. Save the file again in Netica.")
    scanner.expect("{")
    return name


def _read_fields(scanner: Scanner) -> _Fields:
    """The fields of a node that bear on the model."""
    fields: _Fields = {}
    while not scanner.accept("}"):
        if scanner.peek() not in _NUMBER_FIELDS + _NAME_FIELDS:
            _skip_statement(scanner)
            continue
        if (key := scanner.take()) in fields:
            raise scanner.error(f"{key!r} is given twice.")
        scanner.expect("=")
        if key in _NUMBER_FIELDS:
            fields[key] = scanner.numbers(_BLANKS)
        else:
            fields[key] = scanner.entries() if key in _LISTS_WITH_BLANKS else scanner.names()
    scanner.accept(";")
    return fields


def _skip_statement(scanner: Scanner) -> None:
    """Pass over a field or a block. A lost semicolon must not take the next statement with it."""
    depth, assigned = 0, False
    while (token := scanner.take()) != ";" or depth:
        if not depth and (token == "}" or (assigned and token in ("=", "node"))):
            raise scanner.error(f"Expected ';' before {token!r}.")
        assigned = assigned or token == "="
        depth += (token == "{") - (token == "}")
        if token == "{":
            check_limit(scanner.place, "levels of nesting", depth)
        elif token == "}" and not depth:
            return


def _declare(place: str, name: str, fields: _Fields, draft: Draft) -> None:
    """Add a node to the draft. Its levels are the ends of its intervals or, if it is discrete, its states' values."""
    plain, ends = fields.get("levels", []), []
    if fields.get("discrete") == ["FALSE"]:
        if not plain:
            raise unsupported(place, "continuous", name)
        ends = parse_numbers(place, plain).tolist()
        plain = interval_names(ends)
    titles = fields.get("statetitles", [])
    if not (plain or fields.get("states")):
        count = int(as_number("".join(fields.get("numstates", ()))) or len(titles))
        check_limit(place, "states", draft.state_count + count)
        plain = [f"state{code}" for code in range(count)]
    titled = [state for title, untitled in zip_longest(titles, plain) if (state := title or untitled)]
    draft.declare(place, name, fields.get("states") or titled, ends)


def _define(place: str, name: str, fields: _Fields, draft: Draft) -> list[str]:
    """Give `name` its table, and return what the user should be told of it, from `_REMARKS`."""
    parents = fields.get("parents", [])
    *rows, size = shape = draft.shape(place, name, parents)
    if not np.isnan(values := fields.get("probs", np.empty(0))).all():
        is_short = values.size == math.prod(rows) * (size - 1)
        table = values.reshape(*rows, size - 1) if is_short else draft.sized(place, name, parents, values)
        is_impossible = (table == _BLANKS[_IMPOSSIBLE]).all(axis=-1, keepdims=True)
        table = np.where(table == _BLANKS[_IMPOSSIBLE], 0.0, table)
        if is_short:
            table = np.concatenate([table, _remainders(table)], axis=-1)
        draft.define(place, name, parents, np.where(is_impossible, 1 / size, table), fields.get("numcases"))
        return ["short"] * is_short + ["impossible"] * bool(is_impossible.any())
    if entries := fields.get("functable"):
        if any(entry in _BLANKS and entry != _IMPOSSIBLE for entry in entries):
            raise InputError(f"{place}: The function table of {name!r} has undefined rows. Fill them in in Netica.")
        levels = parse_numbers(place, fields.get("levels", ())).tolist()
        results = {entry: _state(entry, draft.states[name], levels) for entry in set(entries) - {_IMPOSSIBLE}}
        draft.define_function(place, name, parents, [results.get(entry) for entry in entries])
        return ["impossible"] * (_IMPOSSIBLE in entries)
    if "equation" in fields:
        raise InputError(f"{place}: {name!r} has an equation but no table. Use Equation to Table in Netica.")
    draft.define(place, name, parents, np.full(shape, 1 / size))
    return ["no table"]


def _remainders(table: np.ndarray) -> np.ndarray:
    """What each row lacks of 1. Where that is only the error of the sum, it is exactly 0."""
    rest = 1 - row_sums(table)
    return np.where(rest < _ERROR_OF_A_SUM, 0.0, rest)


def _state(entry: str, states: tuple[str, ...], levels: list[float]) -> str:
    """The state that an entry of a function table gives by name, by index as in #0, or by value."""
    index, value = as_number(entry[1:]) if entry.startswith("#") else None, as_number(entry)
    if index is not None and index.is_integer() and 0 <= index < len(states):
        return states[int(index)]
    if value is not None and len(levels) == len(states) and value in levels:
        return states[levels.index(value)]
    if value is not None and len(levels) == len(states) + 1:
        # The levels may rise or fall. A point comes first, and an interval holds its upper end only if no other does.
        spans = [(min(ends), max(ends), state) for ends, state in zip(pairwise(levels), states, strict=True)]
        holders = [(low < high, value == high, state) for low, high, state in spans if low <= value <= high]
        return min(holders)[-1] if holders else entry
    return entry
