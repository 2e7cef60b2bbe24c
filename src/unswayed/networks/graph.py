"""The network: nodes joined in a directed acyclic graph."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, checked_number, public, unknown
from unswayed.core.schema import ColumnFacts, Schema
from unswayed.networks.nodes import Discrete, Gaussian, Node


@public
@dataclass(frozen=True, eq=False, repr=False)
class Network(Schema):
    """A Bayesian network, with posterior counts where it was learned from cases.

    Public: `variables`, `edges`, `has_counts`, `target` (the column it was fitted for), `features` (the tests that a
    decision uses by default), `costs` (their default costs), `notes` (what fitting made of each column) and `faults`
    (for each variable, the states that `diagnose` ranks by default).
    """

    nodes: tuple[Node, ...]
    target: str | None = None
    features: tuple[str, ...] | None = None
    costs: Mapping[str, float] | None = None
    notes: tuple[str, ...] = ()
    faults: Mapping[str, tuple[str, ...]] | None = None

    def __post_init__(self) -> None:
        if not self.nodes:
            raise InputError("The network has no variables.")
        name, uses = Counter(node.name for node in self.nodes).most_common(1)[0]
        if uses > 1:
            raise InputError(f"Two variables are called {name!r}.")
        for node in self.nodes:
            self._check_parents(node)
        _ = self.order
        for name in (*(self.features or ()), *(self.costs or ()), *([] if self.target is None else [self.target])):
            if name not in self._positions:
                raise unknown("variable", name, self._positions)
        for name, cost in (self.costs or {}).items():
            checked_number(f"The cost of {name!r}", cost, ends="[)")
        for name, states in (self.faults or {}).items():
            self._check_faults(name, states)

    def _check_faults(self, name: str, states: tuple[str, ...]) -> None:
        if name not in self._positions:
            raise unknown("variable", name, self._positions, where="among the faults")
        if not states or len(set(states)) < len(states):
            raise InputError(f"The faults of {name!r} must be one or more of its states, all different.")
        for state in states:
            if state not in (known := self.nodes[self._positions[name]].states):
                raise unknown("state", state, known, where=f"among the faults of {name!r}")

    def _check_parents(self, node: Node) -> None:
        names = _parent_names(node)
        for name in names:
            if name not in self._positions:
                raise unknown("parent", name, self._positions, where=f"of {node.name!r}")
            is_gaussian = isinstance(self.nodes[self._positions[name]], Gaussian)
            if is_gaussian and isinstance(node, Discrete):
                raise InputError(
                    f"The discrete variable {node.name!r} cannot depend on the continuous {name!r}. "
                    f"Reverse the edge, or bin {name!r}."
                )
            if is_gaussian == (name in node.parents):
                raise InputError(f"{node.name!r} lists {name!r} as the wrong kind of parent.")
        if len(set(names)) < len(names):
            raise InputError(f"{node.name!r} lists a parent twice.")
        rows = node.table.shape[:-1] if isinstance(node, Discrete) else node.variance.shape
        if rows != tuple(self.sizes[self._positions[name]] for name in node.parents):
            raise InputError(f"The table of {node.name!r} does not have one row for each state of its parents.")

    @property
    def edges(self) -> tuple[tuple[str, str], ...]:
        """The (parent, child) pairs."""
        return tuple((parent, node.name) for node in self.nodes for parent in _parent_names(node))

    @cached_property
    def has_counts(self) -> bool:
        """Whether any parameter has a posterior, which error bars need."""
        return any(
            node.counts is not None if isinstance(node, Discrete) else bool(np.isfinite(node.dof).any())
            for node in self.nodes
        )

    @cached_property
    def parents(self) -> tuple[tuple[int, ...], ...]:
        """Each node's parents: the discrete ones in the order of its axes, then the continuous ones."""
        return tuple(tuple(self._positions[name] for name in _parent_names(node)) for node in self.nodes)

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The nodes, parents first."""
        try:
            return tuple(TopologicalSorter(dict(enumerate(self.parents))).static_order())
        except CycleError as error:
            cycle = " -> ".join(repr(self.nodes[position].name) for position in error.args[1])
            raise InputError(f"The network has a cycle: {cycle}.") from None

    @cached_property
    def leaves(self) -> tuple[int, ...]:
        """The nodes without children."""
        with_children = {parent for parents in self.parents for parent in parents}
        return tuple(position for position in range(len(self.nodes)) if position not in with_children)

    @property
    def default_features(self) -> tuple[str, ...]:
        """The tests where none are named: `features`, or else the leaves."""
        return tuple(self.nodes[leaf].name for leaf in self.leaves) if self.features is None else self.features

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """`variables` and all that they descend from: what a query about them needs."""
        found, pending = set(), list(variables)
        while pending:
            if (variable := pending.pop()) not in found:
                found.add(variable)
                pending.extend(self.parents[variable])
        return found

    def moral_graph(self, variables: Iterable[int]) -> dict[int, set[int]]:
        """For `variables` and their ancestors, all that each shares a table with, itself included."""
        neighbours: dict[int, set[int]] = {variable: set() for variable in self.ancestors(variables)}
        for variable in neighbours:
            for member in (family := (variable, *self.parents[variable])):
                neighbours[member].update(family)
        return neighbours

    def __getstate__(self) -> dict[str, Any]:
        nodes = [_fields(node) | {"facts": node.facts.to_record()} for node in self.nodes]
        return {"version": 1, **_fields(self), "nodes": nodes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("version", None):  # release 0.1.0 has none, and holds the nodes themselves
            state["nodes"] = tuple(map(_node, state["nodes"]))
        vars(self).update(state)

    def __repr__(self) -> str:
        counts = "with" if self.has_counts else "without"
        return f"Network({len(self.nodes)} variables, {len(self.edges)} edges, {counts} counts)"


def connected(variables: Iterable[int], neighbours: Mapping[int, set[int]]) -> Iterator[tuple[int, ...]]:
    """The connected components that a graph has among these `variables` alone, in rising order."""
    left = set(variables)
    for first in filter(left.__contains__, sorted(left)):
        left.remove((component := [first])[0])
        for variable in component:
            component += (reached := neighbours[variable] & left)
            left -= reached
        yield tuple(sorted(component))


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _node(record: dict[str, Any]) -> Node:
    record["facts"] = ColumnFacts.from_record(record["facts"], record.get("states", ()))
    return (Discrete if "table" in record else Gaussian)(**record)


def _parent_names(node: Node) -> tuple[str, ...]:
    return (*node.parents, *node.regressors) if isinstance(node, Gaussian) else tuple(node.parents)
