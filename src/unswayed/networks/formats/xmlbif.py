"""XMLBIF 0.3, as JavaBayes, Weka, aGrUM and pgmpy write it."""

import re
from html import escape

from unswayed.core.errors import InputError
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft, parse_numbers, unsupported
from unswayed.networks.formats.elements import Element, parse_xml
from unswayed.networks.formats.export import check_names, discrete_nodes, spelled


def read(content: str | bytes, source: str) -> Network:
    """The network in `content`."""
    document, draft = parse_xml(content, source, "bif"), Draft(source)
    if (version := document.attributes.get("version", "0.3")) != "0.3":
        raise InputError(f"{document.place}: XMLBIF version {version!r} is not supported; only 0.3 is.")
    network = document.one("network")
    _check_tags(network, "name", "variable", "definition")
    for variable in network.all("variable"):
        name, kind = variable.one("name").text, variable.attributes.get("type", "nature").lower()
        if kind not in ("nature", "chance", "discrete"):
            raise unsupported(variable.place, kind, name)
        _check_tags(variable, "name", "outcome")
        states = [outcome.text for outcome in variable.all("outcome")]
        draft.declare(variable.place, name, states, _levels(variable, states))
    for definition in network.all("definition"):
        _check_tags(definition, "for", "given", "table")
        parents = [given.text for given in definition.all("given")]
        draft.define(definition.place, definition.one("for").text, parents, definition.one("table").numbers())
    return draft.network()


def write(network: Network) -> str:
    """The network as XMLBIF 0.3, a row of a table on each line."""
    nodes = discrete_nodes(network, "XMLBIF")
    check_names(nodes, "XMLBIF", refused=r"^\s|\s$")
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>", "<NAME>unnamed</NAME>"]
    for node in nodes:
        outcomes = [_line("OUTCOME", state) for state in node.states]
        lines += ['<VARIABLE TYPE="nature">', _line("NAME", node.name), *outcomes, "</VARIABLE>"]
    for node in nodes:
        lines += ["<DEFINITION>", _line("FOR", node.name), *(_line("GIVEN", parent) for parent in node.parents)]
        rows = [f"    {spelled(row)}" for row in node.table.reshape(-1, len(node.states))]
        lines += ["  <TABLE>", *rows, "  </TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _line(tag: str, text: str) -> str:
    return f"  <{tag}>{escape(text, quote=False)}</{tag}>"


def _check_tags(element: Element, *known: str) -> None:
    for child in element.children:
        if child.tag not in (*known, "property"):
            raise InputError(f"{child.place}: XMLBIF 0.3 has no <{child.tag}> inside <{element.tag}>.")


def _levels(variable: Element, states: list[str]) -> list[float]:
    """The ends of the intervals of aGrUM's binned numbers, from a property such as ``fast = age[0,18,65]``."""
    for note in variable.all("property"):
        found = re.fullmatch(r"fast =[^[]*\[([-+.,0-9einf]+)\]", note.text)
        if found and found[1].count(",") == len(states) and all(";" in state for state in states):
            return parse_numbers(note.place, found[1].split(",")).tolist()
    return []
