"""GeNIe's and SMILE's .xdsl files."""

from dataclasses import replace

import numpy as np

from unswayed.core.errors import InputError, checked_number, listed, located, unknown, warn
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft, unsupported
from unswayed.networks.formats.elements import Element, parse_xml
from unswayed.networks.formats.rows import first_mistake, without_rounding

_DEFINITIONS = {
    "cpt": ("probabilities",),
    "deterministic": ("resultingstates",),
    "noisymax": ("strengths", "parameters"),
}
_KINDS = {"mau": "utility", "noisyadder": "noisy-adder"}


def read(content: str | bytes, source: str) -> Network:
    """The network in `content`. In a table the first parent changes slowest, and the node's own state fastest."""
    document, draft = parse_xml(content, source, "smile"), Draft(source)
    for dynamic in document.all("dynamic"):
        raise InputError(f"{dynamic.place}: Dynamic networks are not supported. Unroll it in GeNIe first.")
    nodes = document.one("nodes").children
    for node in nodes:
        _declare(node, draft)
    by_agrum = any(
        genie.attributes.get("app", "").startswith("aGrUM")
        for extensions in document.all("extensions")
        for genie in extensions.all("genie")
    )
    for node in nodes:
        name, parents = node.attributes["id"], node.words("parents")
        if node.tag == "deterministic":
            draft.define_function(node.place, name, parents, node.words("resultingstates"))
        elif node.tag == "noisymax":
            draft.define(node.place, name, parents, _noisy_max(node, draft.shape(node.place, name, parents)))
        else:
            draft.define(node.place, name, parents[::-1] if by_agrum else parents, node.one("probabilities").numbers())
    if by_agrum and any(len(node.words("parents")) > 1 for node in nodes):
        warn(
            f"{source} was written by aGrUM, which (as of 3.3.1) orders a table's rows with the first parent changing "
            "fastest, the reverse of GeNIe. It is read in aGrUM's order. XMLBIF (.bifxml) leaves no such doubt."
        )
    priced = [node for costs in document.all("observationcost") for node in costs.all("node")]
    if priced:
        draft.costs = dict.fromkeys(draft.states, 0.0) | dict(_cost(node, draft) for node in priced)
    network = _with_roles(draft.network(), nodes)
    names = {node.attributes["id"] for node in priced}
    if priced and (free := [name for name in network.default_features if name not in names]):
        warn(f"{source} gives no observation cost for {listed(free)}, so each costs 0.")
    return network


def _with_roles(network: Network, nodes: list[Element]) -> Network:
    """The network with GeNIe's observation nodes as its tests, and the marked states of target nodes as its faults."""
    roles = {node.attributes["id"]: node.attributes.get("diagtype") for node in nodes}
    faults = {
        node.attributes["id"]: states
        for node in nodes
        if node.attributes.get("diagtype") == "target" and (states := _fault_states(node))
    }
    features = tuple(name for name, role in roles.items() if role == "observation") or None
    if features is None and "target" in roles.values():
        features = tuple(name for name in network.default_features if roles[name] != "target")
    return replace(network, features=features, faults=faults or None)


def _fault_states(node: Element) -> tuple[str, ...]:
    return tuple(
        state.attributes["id"] for state in node.all("state") if state.attributes.get("fault") in ("true", "1")
    )


def _declare(node: Element, draft: Draft) -> None:
    name = node.attributes.get("id", "")
    if node.tag not in _DEFINITIONS:
        raise unsupported(node.place, _KINDS.get(node.tag, node.tag), name)
    states = [state.attributes.get("id", "") for state in node.all("state")]
    if "" in states:
        raise InputError(f"{node.place}: A state of {name!r} has no id. Name its outcomes in GeNIe.")
    draft.declare(node.place, name, states)
    for child in node.children:
        if child.tag not in ("state", "parents", "property", *_DEFINITIONS[node.tag]):
            warn(f"{child.place}: The <{child.tag}> of {name!r} is not read.")


def _noisy_max(node: Element, shape: tuple[int, ...]) -> np.ndarray:
    """The full table of a noisy-MAX gate.

    Each parent, and the leak, draws a state on its own; the gate takes the first-listed of those drawn. So
    Pr(state ≥ y | parents) is the product of each one's Pr(state ≥ y). `parameters` has a row for each state of each
    parent, in the order of that parent's `strengths`, and then the leak's.
    """
    *sizes, size = shape
    name, parameters = node.attributes["id"], node.one("parameters").numbers()
    if parameters.size != (sum(sizes) + 1) * size:
        raise InputError(
            f"{node.place}: {name!r} has {parameters.size} parameters, but needs {(sum(sizes) + 1) * size}."
        )
    rows = without_rounding(parameters.reshape(-1, size))
    if first_mistake(rows):
        raise InputError(f"{node.place}: Each row of the parameters of {name!r} must be probabilities that sum to 1.")
    tails = np.cumsum(rows[:, ::-1], axis=1)[:, ::-1]
    tails = tails / tails[:, :1]
    strengths = node.words("strengths") or [str(state) for states in sizes for state in range(states)]
    tail, start = tails[-1], 0
    for states in sizes:
        order = strengths[start : start + states]
        if len(strengths) != sum(sizes) or set(order) != set(map(str, range(states))):
            raise InputError(f"{node.place}: The strengths of {name!r} must list each state of each parent once.")
        tail = tail[..., None, :] * tails[start + np.argsort(list(map(int, order)))]
        start += states
    return np.abs(np.diff(tail, append=0))


def _cost(node: Element, draft: Draft) -> tuple[str, float]:
    name, costs = node.attributes.get("id", ""), np.unique(node.one("cost").numbers())
    with located(node.place):
        if name not in draft.states:
            raise unknown("variable", name, draft.states, where="among the observation costs")
        if len(costs) != 1:
            raise InputError(
                f"{name!r} needs one observation cost; costs that depend on other nodes are not supported. "
                "Remove them, and give shared costs as groups in a table of costs."
            )
        return name, checked_number(f"The observation cost of {name!r}", costs.item(), ends="[)")
