"""The Bayesian Interchange Format, as bnlearn, JavaBayes, aGrUM and pgmpy write it."""

import re
from dataclasses import dataclass, field
from itertools import groupby, product

import numpy as np

from unswayed.core.errors import InputError
from unswayed.core.limits import check_limit
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft, unsupported
from unswayed.networks.formats.export import check_names, discrete_nodes, spelled, warn_of_odd_names
from unswayed.networks.formats.scanner import NUMBER, Scanner

# A property is free text, in which // starts no comment and a quotation mark need not be closed.
_PROPERTY = re.compile(r'(?:[^;"]++|"[^"\n]*+"|"(?![^"\n]*")){0,1000};')
_BARE = re.compile(r'(?!.*/[/*])[^\s"{}(),;|]+')
# bnlearn writes the bins of `cut` bare, as in (1.5_3]. Round brackets at both ends are a row's labels instead.
_END = rf"(?>{NUMBER}|[-+]?[Ii]nf)"
_INTERVAL = rf"(?:\[{_END}[_,] ?{_END}[\])]|\({_END}[_,] ?{_END}\])(?=[\s,)}}])"
_PORTABLE = r"(?!(network|variable|probability|property|type|discrete|table|default)$)[A-Za-z_]\w*|\d+"


@dataclass
class _Block:
    """A probability block. Each entry has a place, "table", "default" or a row's labels, and numbers."""

    place: str
    header: list[str]
    entries: list[tuple[str, str | list[str], np.ndarray]] = field(default_factory=list)


def read(text: str, source: str) -> Network:
    """The network in `text`, whose blocks may come in any order."""
    scanner = Scanner(text, source, marks="{}(),;|", comment="//", escapes=False, word=_INTERVAL)
    draft, blocks, rows = Draft(source), [], 0
    while scanner.peek():
        keyword = scanner.expect("network", "variable", "probability", ";")
        if keyword == "network":
            scanner.until("{", allowed="(),")
            while scanner.expect("property", "}") == "property":
                scanner.skip(_PROPERTY)
        elif keyword == "variable":
            _read_variable(scanner, draft)
        elif keyword == "probability":
            blocks.append(_read_block(scanner, rows))
            rows += len(blocks[-1].entries)
            check_limit(source, "variables", len(blocks))
    for block in blocks:
        _define(block, draft)
    return draft.network()


def write(network: Network) -> str:
    """The network in bnlearn's dialect, with JavaBayes's quotation marks around any name that needs them."""
    nodes = discrete_nodes(network, "BIF")
    check_names(nodes, "BIF", refused='"')
    labels = {node.name: [_quoted(state) for state in node.states] for node in nodes}
    lines = ["network unnamed {", "}"]
    for node in nodes:
        states = f"[ {len(node.states)} ] {{ {', '.join(labels[node.name])} }}"
        lines += [f"variable {_quoted(node.name)} {{", f"  type discrete {states};", "}"]
    for node in nodes:
        given = f" | {', '.join(map(_quoted, node.parents))}" if node.parents else ""
        lines.append(f"probability ( {_quoted(node.name)}{given} ) {{")
        keys = product(*(labels[parent] for parent in node.parents))
        for key, row in zip(keys, node.table.reshape(-1, len(node.states)), strict=True):
            label = f"({', '.join(key)})" if key else "table"
            lines.append(f"  {label} {spelled(row, ', ')};")
        lines.append("}")
    warn_of_odd_names((name for node in nodes for name in (node.name, *node.states)), "BIF", plain=_PORTABLE)
    return "\n".join(lines) + "\n"


def _quoted(name: str) -> str:
    return name if _BARE.fullmatch(name) else f'"{name}"'


def _names(tokens: list[str], *, is_one: bool = False) -> list[str]:
    """A list of names. JavaBayes parts them by spaces; the others by commas, and then a name may hold spaces."""
    if any(token.startswith('"') for token in tokens) or not ("," in tokens or is_one):
        return [token.strip('"') for token in tokens if token != ","]
    return [" ".join(words) for is_comma, words in groupby(tokens, ",".__eq__) if not is_comma]


def _read_variable(scanner: Scanner, draft: Draft) -> None:
    place, name = scanner.place, " ".join(_names(scanner.until("{")))
    states: list[str] = []
    while (keyword := scanner.expect("property", "}", *([] if states else ["type"]))) != "}":
        if keyword == "property":
            scanner.skip(_PROPERTY)
            continue
        if scanner.peek().lower().startswith("continuous"):
            raise unsupported(place, "continuous", name)
        size = re.fullmatch(r"discrete\[0*([0-9]+)\]", "".join(scanner.until("{")).lower())
        if size is None:
            raise scanner.error(f"The type of {name!r} must read like 'discrete [ 2 ] {{ yes, no }}'.")
        states = _names(scanner.until("}", allowed=","), is_one=size[1] == "1")
        if str(len(states)) != size[1]:
            raise scanner.error(f"{name!r} is declared with {size[1]} states, but lists {len(states)}.")
        scanner.accept(";")
    draft.declare(place, name, states)


def _read_block(scanner: Scanner, rows_before: int) -> _Block:
    scanner.expect("(")
    block = _Block(scanner.place, scanner.until(")", allowed=",|"))
    scanner.expect("{")
    while (keyword := scanner.expect("(", "table", "default", "property", "}")) != "}":
        if keyword == "property":
            scanner.skip(_PROPERTY)
        else:
            place, key = scanner.place, scanner.until(")", allowed=",") if keyword == "(" else keyword
            block.entries.append((place, key, scanner.numbers()))
            check_limit(place, "labelled rows", rows_before + len(block.entries))
    return block


def _family(block: _Block, draft: Draft) -> list[str]:
    """The variable of a block, then its parents. JavaBayes writes no bar between them."""
    bar = block.header.index("|") if "|" in block.header else len(block.header)
    child, parents = (
        _names(part, is_one=" ".join(part) in draft.states) for part in (block.header[:bar], block.header[bar + 1 :])
    )
    if not child or (parents and len(child) > 1):
        raise InputError(f"{block.place}: A probability block must be about one variable.")
    return child + parents


def _define(block: _Block, draft: Draft) -> None:
    name, *parents = _family(block, draft)
    *rows, size = shape = draft.shape(block.place, name, parents)
    table = np.full(shape, np.nan)
    places: dict[tuple[int, ...], str] = {}
    unlabelled: dict[str, np.ndarray] = {}
    for place, key, values in block.entries:
        if key != "table" and len(values) != size:
            raise InputError(f"{place}: A row of {name!r} needs {size} numbers, but this one has {len(values)}.")
        if isinstance(key, str):
            if unlabelled:
                raise InputError(f"{place}: {name!r} has a second 'table' or 'default'.")
            if key == "table":  # Here the variable's own state changes slowest.
                values = np.moveaxis(draft.sized(place, name, parents, values).reshape(size, *rows), 0, -1)
            unlabelled[place] = values
            continue
        row = draft.row(place, name, parents, _names(key, is_one=len(parents) == 1))
        if row in places:
            raise InputError(f"{place}: The {draft.row_name(name, parents, row)} is given twice.")
        table[row], places[row] = values, place
    for values in unlabelled.values():
        table = np.where(np.isnan(table), values, table)
    draft.define(next(iter(unlabelled), block.place), name, parents, table, row_places=places)
