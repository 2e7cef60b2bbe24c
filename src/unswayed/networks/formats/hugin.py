"""Hugin's NET language, which GeNIe, bnlearn, SamIam, aGrUM and pgmpy also write."""

import re
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed, warn
from unswayed.core.limits import check_limit
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft, interval_names, parse_numbers, unsupported
from unswayed.networks.formats.export import check_names, discrete_nodes, spelled, warn_of_odd_names
from unswayed.networks.formats.rows import misses_one, row_sums, without_rounding
from unswayed.networks.formats.scanner import Scanner, shown

_FULL_NAME = "unswayed_name"  # holds a name that is not an identifier
_KEYWORDS = (
    "net",
    "class",
    "node",
    "potential",
    "discrete",
    "continuous",
    "decision",
    "utility",
    "function",
    "instance",
    "temporal",
)
_RESERVED = (*_KEYWORDS, "data", "states", "label", "position", "experience")
# aGrUM quotes no state, not even an interval such as [0;1.5[.
_BARE_STATES = re.compile(r'\s*+\(([^"()%]{0,1000000}+)\)\s*+;')
# aGrUM labels each row in a comment, starting with the parent that changes fastest.
_FASTEST_PARENT = re.compile(r"(?=[\s(]*+[^()%;]*+\)\s*+%\s*+([^\s=]++)=)")

_Attributes = dict[str, Any]


def read(text: str, source: str) -> Network:
    """The network in `text`, at the top level or as a single class."""
    scanner = Scanner(text, source, marks="{}(),;|=", comment="%", escapes=True)
    draft, names, potentials, by_agrum = Draft(source), {}, [], False
    in_class = scanner.accept("class") and bool(scanner.until("{"))
    while in_class or scanner.peek():
        if in_class and scanner.peek().lower() not in _KEYWORDS:
            in_class = not scanner.accept("}")
            if in_class:
                _read_attribute(scanner, {})
            continue
        keyword = scanner.expect(*_KEYWORDS)
        if keyword == "discrete":
            keyword = scanner.expect("node", "decision", "function")
        place = scanner.place
        if keyword == "net":
            scanner.until("{")
            by_agrum = "".join(_read_attributes(scanner).get("software", ())).startswith("aGrUM")
        elif keyword == "node":
            identifier = scanner.name()
            if identifier in names:
                raise scanner.error(f"Two variables are called {identifier!r}.")
            scanner.expect("{")
            attributes = _read_attributes(scanner)
            names[identifier] = "".join(attributes.get(_FULL_NAME, [identifier]))
            _declare(place, names[identifier], attributes, draft)
        elif keyword == "potential":
            scanner.expect("(")
            header = [scanner.unquoted(token) for token in scanner.until(")", allowed="|,") if token != ","]
            scanner.expect("{")
            potentials.append((place, header, _read_attributes(scanner)))
            check_limit(place, "variables", len(potentials))
        elif keyword == "class":
            raise scanner.error("A file of several classes is not supported. Save it from Hugin as one flat network.")
        else:
            scanner.accept("node")
            raise unsupported(place, keyword, scanner.name())
    weighted = []
    for place, header, attributes in potentials:
        if not header or header[1:2] not in ([], ["|"]):
            raise InputError(f"{place}: A potential must be about one variable, as in 'potential (A | B C)'.")
        name, *parents = (names.get(identifier, identifier) for identifier in header[:1] + header[2:])
        if "data" not in attributes:
            cause = "only an expression, which is not supported" if "model_data" in attributes else "no data"
            raise InputError(f"{place}: The potential of {name!r} has {cause}. Save it with its table.")
        if by_agrum and parents and attributes["fastest"] == parents[0]:  # Early versions reversed Hugin's order.
            parents.reverse()
        table = without_rounding(draft.sized(place, name, parents, attributes["data"]))
        if (holds_weights := _holds_weights(table)).any():
            weighted.append(name)
            table = table / np.where(holds_weights, row_sums(table), 1.0)
        draft.define(place, name, parents, table, attributes.get("experience"))
    network = draft.network()
    if weighted:
        warn(
            f"{source}: Rows of {listed(weighted)} do not sum to 1. They are taken as weights and scaled, as in Hugin."
        )
    return network


def _holds_weights(table: np.ndarray) -> np.ndarray:
    """Which rows are in proportion to a distribution without being one. Hugin's editor saves rows as typed."""
    sums = row_sums(table)
    return misses_one(table) & (sums > 0) & np.isfinite(sums) & (table >= 0).all(axis=-1, keepdims=True)


def _read_attributes(scanner: Scanner) -> _Attributes:
    """The attributes that bear on the model, up to a closing brace."""
    attributes: _Attributes = {}
    while not scanner.accept("}"):
        _read_attribute(scanner, attributes)
    return attributes


def _read_attribute(scanner: Scanner, attributes: _Attributes) -> None:
    key = scanner.name()
    if key in attributes:
        raise scanner.error(f"{shown(key)} is given twice.")
    scanner.expect("=")
    if key == "data":
        attributes["fastest"] = (found := scanner.skip(_FASTEST_PARENT)) and found[1]
    if key in ("data", "experience"):
        attributes[key] = scanner.numbers()
    elif key == "states" and (bare := scanner.skip(_BARE_STATES)):
        attributes[key] = bare[1].split()
    elif key in ("states", "subtype", "state_values", "software", _FULL_NAME):
        attributes[key] = scanner.names()
    elif key == "model_data":
        attributes[key] = scanner.until(";", allowed="(),|=")
    else:
        scanner.until(";", allowed="(),|")


def _declare(place: str, name: str, attributes: _Attributes, draft: Draft) -> None:
    """Add a node to the draft. A numbered, interval or Boolean one may leave its labels blank."""
    states, values = attributes.get("states", []), attributes.get("state_values", [])
    subtype = "".join(attributes.get("subtype", ()))
    levels = parse_numbers(place, values).tolist() if subtype == "interval" else []
    if not any(states):
        implied = {"interval": interval_names(levels), "number": values, "boolean": ["false", "true"]}
        states = implied.get(subtype) or [str(code) for code in range(len(states))]
    draft.declare(place, name, states, levels)


def write(network: Network) -> str:
    """The network in the NET language, with its counts as experience tables, in which -1 marks a fixed row."""
    nodes = discrete_nodes(network, "Hugin's format")
    check_names(nodes, "Hugin's format", refused=r'["\\]')
    identifiers = _identifiers([node.name for node in nodes])
    lines = ["net", "{", "}"]
    for node in nodes:
        lines += ["", f"node {identifiers[node.name]}", "{"]
        if identifiers[node.name] != node.name:
            lines += [f'    label = "{node.name}";', f'    {_FULL_NAME} = "{node.name}";']
        states = " ".join(f'"{state}"' for state in node.states)
        lines += [f"    states = ({states});", "}"]
    for node in nodes:
        given = f" | {' '.join(identifiers[parent] for parent in node.parents)}" if node.parents else ""
        lines += ["", f"potential ({identifiers[node.name]}{given})", "{", f"    data = {_nested(node.table)};"]
        if node.counts is not None:
            lines.append(f"    experience = {_nested(np.where(np.isinf(node.counts), -1.0, node.counts))};")
        lines.append("}")
    if renamed := [name for name, identifier in identifiers.items() if name != identifier]:
        warn(
            f"Hugin's format needs identifiers, so other programs will know {listed(renamed)} as "
            f"{listed(identifiers[name] for name in renamed)}. unswayed reads the full names back."
        )
    warn_of_odd_names(
        (state for node in nodes for state in node.states), "Hugin's format", plain=r"(?!.*/[/*])[!#-'*+\--~]+"
    )
    return "\n".join(lines) + "\n"


def _identifiers(names: list[str]) -> dict[str, str]:
    """A distinct identifier for each name: the name itself where it is one."""
    identifiers, taken = {}, {*names}
    for name in names:
        identifier = stem = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII) + "_" * (name.lower() in _RESERVED)
        number = 1
        while identifier != name and identifier in taken:
            identifier = f"{stem}_{(number := number + 1)}"
        identifiers[name] = identifier
        taken.add(identifier)
    return identifiers


def _nested(table: np.ndarray) -> str:
    return "(" + (spelled(table) if table.ndim <= 1 else "\n        ".join(map(_nested, table))) + ")"
