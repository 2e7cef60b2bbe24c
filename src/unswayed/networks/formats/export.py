"""The checks that the writers of other programs' formats share. What a format cannot hold is refused, or warned of."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from unswayed.core.errors import InputError, listed, warn
from unswayed.networks import Discrete, Network

_CONTROLS = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"


def discrete_nodes(network: Network, destination: str) -> list[Discrete]:
    """The nodes of `network`, none of which may be Gaussian."""
    check_network(network)
    if numbers := [node.name for node in network.nodes if not isinstance(node, Discrete)]:
        raise InputError(
            f"{destination} cannot hold the Gaussian variables {listed(numbers)}. "
            "Save the model as .json, or fit it with numeric='bins'."
        )
    return [node for node in network.nodes if isinstance(node, Discrete)]


def check_network(network: object) -> None:
    """Refuse anything but a `Network`."""
    if not isinstance(network, Network):
        raise InputError(f"Expected a Network, as `fit` and `load` return, not a {type(network).__name__}.")


def warn_of_losses(network: Network, destination: str, *, keeps_counts: bool = False) -> None:
    """Name each part of `network` that bears on answers and that `destination` leaves out."""
    parts = {
        "the counts behind error bars": network.has_counts and not keeps_counts,
        "the cut-offs of binned numbers": any(isinstance(node, Discrete) and node.cutoffs for node in network.nodes),
        "the markers of missing values": any(node.missing for node in network.nodes),
        "the costs": network.costs,
        "the target": network.target is not None,
        "the default features": network.features is not None,
        "the faults": network.faults,
    }
    if lost := [part for part, present in parts.items() if present]:
        warn(f"{destination} leaves out {', '.join(lost)}. A .json model keeps everything.")


def check_names(nodes: Sequence[Discrete], destination: str, *, refused: str) -> None:
    """Refuse a name or state that is empty, has a control character, or in which the pattern `refused` is found."""
    pattern = re.compile(f"{_CONTROLS}|{refused}")
    for node in nodes:
        for name in (node.name, *node.states):
            if not name:
                raise InputError(f"{destination} cannot hold the empty name or state of {node.name!r}.")
            if found := pattern.search(name):
                what = f"name {name!r}" if name == node.name else f"state {name!r} of {node.name!r}"
                raise InputError(
                    f"{destination} cannot hold the {what}, because of its {found[0]!r}. "
                    "Rename it, or save the model as .json."
                )


def warn_of_odd_names(names: Iterable[str], destination: str, *, plain: str) -> None:
    """Warn of the `names` that do not match `plain`, on which other programs' readers stumble."""
    if odd := [name for name in dict.fromkeys(names) if not re.fullmatch(plain, name, re.ASCII)]:
        warn(
            f"Other programs may refuse or alter the names {listed(odd)} in {destination}, though unswayed reads them "
            "back. XMLBIF (.bifxml) is safer."
        )


def spelled(values: np.ndarray, separator: str = " ") -> str:
    """The shortest digits that read back as exactly `values`."""
    return separator.join(map(repr, values.ravel().tolist()))
