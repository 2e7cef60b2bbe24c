"""Uncertain findings as plain evidence, after Pearl.

A finding that weighs the states of a variable is a further child of it, observed, whose chance given each state is in
proportion to that state's weight. So every engine takes uncertain findings without knowing of them.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, checked_number, listed, unknown
from unswayed.core.schema import Variable
from unswayed.networks.graph import Network
from unswayed.networks.nodes import Discrete

SEEN = 0  # the state in which a virtual child is observed


def with_findings(network: Network, evidence: Any) -> tuple[Network, dict[int, float]]:
    """One case as a network and its coded evidence. Without uncertain findings, the network is `network` itself.

    A value is a state, a number, a set of states of which one holds, or a mapping from each state to its likelihood.
    A finding that leaves one state is that state, and one that weighs all states alike is no finding.

    >>> coin = Network((Discrete("toss", ("heads", "tails"), (), [0.5, 0.5]),))
    >>> extended, codes = with_findings(coin, {"toss": {"heads": 0.8, "tails": 0.2}})
    >>> extended.nodes[1].table[:, SEEN], codes
    (array([1.  , 0.25]), {1: 0})
    """
    if not hasattr(evidence, "items"):
        return network, network.encode(evidence)
    if getattr(evidence, "ndim", 1) > 1:
        raise InputError("The evidence is one case, not a table. Give one row of it, as in frame.iloc[0].")
    codes: dict[int, float] = {}
    uncertain = {}
    for position, value in network.by_position(evidence).items():
        node = network.nodes[position]
        if isinstance(value, str) and value in node.states:
            codes[position] = node.states.index(value)
        elif not is_uncertain(value):
            _check_single(node, value)
            if not math.isnan(code := node.code(value)):
                codes[position] = code
        elif np.count_nonzero(weights := _weights(node, value)) == 1:
            codes[position] = int(weights.argmax())
        elif weights.min() < 1:
            uncertain[position] = weights
    if not uncertain:
        return network, codes
    extended = _with_virtual_children(network, dict(sorted(uncertain.items())))
    return extended, codes | dict.fromkeys(range(len(network.nodes), len(extended.nodes)), SEEN)


def _with_virtual_children(network: Network, likelihoods: Mapping[int, np.ndarray]) -> Network:
    """`network` with a child for each variable, in order and after its own nodes, that is `SEEN` with these chances."""
    children, taken = [], set(network.variables)
    for position, weights in likelihoods.items():
        parent = network.nodes[position]
        name = f"{parent.name} (uncertain)"
        while name in taken:
            name += "'"
        taken.add(name)
        seen = "|".join(f"{state}:{weight:g}" for state, weight in zip(parent.states, weights, strict=True) if weight)
        children.append(Discrete(name, (seen, "otherwise"), (parent.name,), np.column_stack([weights, 1 - weights])))
    return replace(network, nodes=(*network.nodes, *children), features=network.default_features)


def is_same_finding(first: Any, second: Any) -> bool:
    """Whether two virtual children weigh the same variable alike."""
    return first.parents == second.parents and np.array_equal(first.table, second.table)


def is_uncertain(value: object) -> bool:
    """Whether a variable's value in the evidence is an uncertain finding."""
    return isinstance(value, Mapping | set | frozenset)


def refuse_listed_likelihoods(node: Variable, values: Any) -> None:
    """Refuse a number for each state in a list, unless the numbers can be a column of cases."""
    if node.cutoffs is not None or not hasattr(values, "__len__") or len(values) != len(node.states):
        return
    if all(isinstance(value, Real) and float(value) >= 0 for value in values) and not all(
        is_value(node, v) for v in values
    ):
        labels = [*map(str, values.keys())] if hasattr(values, "keys") else []  # of a Series, in an order of its own
        weights = dict(zip(labels if {*labels} == {*node.states} else node.states, map(float, values), strict=True))
        raise InputError(
            f"The list for {node.name!r} looks like likelihoods, but a list is a column of cases. Give each state its "
            f"likelihood by name, as in { {node.name: weights}!r}."
        )


def is_value(node: Variable, value: object) -> bool:
    """Whether `value` is one that a case can have for `node`, or says that it has none."""
    try:
        node.code(value)
    except InputError:
        return False
    return True


def _check_single(node: Variable, value: Any) -> None:
    if isinstance(value, list | tuple) or getattr(value, "shape", None):
        refuse_listed_likelihoods(node, value)
        hint = " For one of several states, give a set, as in {'a', 'b'}." if node.states else ""
        raise InputError(f"In the evidence {node.name!r} has several values, but one case has one.{hint}")


def _weights(node: Variable, finding: Any) -> np.ndarray:
    """The likelihood of each state, scaled so that the largest is 1."""
    if not node.states:
        raise InputError(f"{node.name!r} is continuous, so it takes a number. An uncertain finding needs states.")
    if not isinstance(finding, Mapping):
        weights = np.zeros(len(node.states))
        weights[[state_code(node, state) for state in sorted(finding, key=str)]] = 1
    else:
        weights = np.full(len(node.states), np.nan)
        for state, weight in finding.items():
            if not np.isnan(weights[code := state_code(node, state)]):
                raise InputError(f"The likelihoods of {node.name!r} give {node.states[code]!r} twice.")
            weights[code] = checked_number(f"The likelihood of {node.name!r} = {str(state)!r}", weight, ends="[)")
        if lacking := [state for state, weight in zip(node.states, weights, strict=True) if np.isnan(weight)]:
            raise InputError(f"The likelihoods of {node.name!r} leave out {listed(lacking)}. A 0 rules a state out.")
    if not weights.any():
        raise InputError(f"The finding on {node.name!r} rules out all its states: {listed(node.states)}.")
    return weights / weights.max()


def state_code(node: Variable, state: object) -> int:
    """The index of a state that must be one."""
    if math.isnan(code := node.code(state)):
        raise unknown("state", state, node.states, where=f"of {node.name!r}")
    return int(code)
