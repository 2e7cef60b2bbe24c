"""Our own JSON, the one format that holds every part of a `Network`. docs/formats.md is its reference."""

import json
import math
from typing import Any, ClassVar

import numpy as np

from unswayed.core import documents
from unswayed.core.documents import NETWORK_FORMAT, PLAN_FORMATS, PROTOCOL_FORMAT, Record
from unswayed.core.errors import InputError, located, unknown
from unswayed.core.limits import check_limit
from unswayed.core.schema import ColumnFacts
from unswayed.networks import Discrete, Gaussian, Network, Node
from unswayed.networks.formats.export import check_network

IS_A_PROTOCOL = (
    "This is a frozen protocol, not a model. The commands `export`, `predict` and `interview` take one, and so does "
    "`load_protocol` in Python."
)
IS_A_PLAN = (
    "This is a saved plan, not a model. The commands `plan`, `predict` and `interview` take one, and so does "
    "`load_plan` in Python."
)
VERSION = 2  # which adds "faults" and "column"; a model that has neither is still written as version 1

_Texts = tuple[str, ...] | None  # null is as good as an empty list


class _SavedDiscrete(Record, tag_field="kind", tag="discrete", kw_only=True):
    name: str
    states: tuple[str, ...]
    parents: _Texts = None
    table: list[float]
    counts: list[float | None] | None = None
    cutoffs: tuple[float, ...] | None = None
    missing: _Texts = None
    column: dict[str, Any] | None = None

    def node(self, rows: tuple[int, ...]) -> Node:
        table = _array(self, "table", (*rows, len(self.states)))
        counts = None if self.counts is None else _array(self, "counts", rows)
        about = self.cutoffs, self.missing or (), ColumnFacts.from_record(self.column or {}, self.states)
        return Discrete(self.name, self.states, self.parents or (), table, counts, *about)


class _SavedGaussian(Record, tag_field="kind", tag="gaussian", kw_only=True):
    name: str
    parents: _Texts = None
    regressors: _Texts = None
    coefficients: list[float]
    spread: list[float]
    variance: list[float]
    dof: list[float | None]
    missing: _Texts = None
    column: dict[str, Any] | None = None
    states: ClassVar[tuple[str, ...]] = ()

    def node(self, rows: tuple[int, ...]) -> Node:
        width = len(regressors := self.regressors or ()) + 1
        shapes = {"coefficients": (*rows, width), "spread": (*rows, width, width), "variance": rows, "dof": rows}
        arrays = {key: _array(self, key, shape) for key, shape in shapes.items()}
        facts = ColumnFacts.from_record(self.column or {}, ())
        return Gaussian(self.name, self.parents or (), regressors, missing=self.missing or (), facts=facts, **arrays)


class _SavedNetwork(Record):
    format: str
    version: float
    variables: tuple[_SavedDiscrete | _SavedGaussian, ...]
    target: str | None = None
    features: _Texts = None
    costs: dict[str, Any] | None = None  # which `Network` checks, naming the variable
    notes: _Texts = None
    faults: dict[str, tuple[str, ...]] | None = None


def write(network: Network) -> str:
    """The network as strict JSON, with a key on each line. Arrays are flat, and null in one is infinity."""
    check_network(network)
    costs = None if network.costs is None else {name: float(cost) for name, cost in network.costs.items()}
    version = VERSION if network.faults or any(node.facts.to_record() for node in network.nodes) else 1
    head = {"format": NETWORK_FORMAT, "version": version, "target": network.target, "features": network.features}
    head |= {"costs": costs, "notes": network.notes} | ({"faults": dict(network.faults)} if network.faults else {})
    variables = ",\n".join(f"    {{\n{_lines(_record(node), ' ' * 6)}\n    }}" for node in network.nodes)
    return f'{{\n{_lines(head, "  ")},\n  "variables": [\n{variables}\n  ]\n}}\n'


def _record(node: Node) -> dict[str, Any]:
    kind, shape = ("discrete", _SavedDiscrete) if isinstance(node, Discrete) else ("gaussian", _SavedGaussian)
    record = {"name": node.name, "kind": kind} | {key: getattr(node, key) for key in shape.__struct_fields__[1:-1]}
    return record | ({"column": facts} if (facts := node.facts.to_record()) else {})


def _lines(record: dict[str, Any], indent: str) -> str:
    def flat(array: np.ndarray) -> list[float | None]:
        return [None if value == math.inf else value for value in array.ravel().tolist()]

    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=flat)
    return ",\n".join(f'{indent}"{key}": {encoder.encode(value)}' for key, value in record.items())


def read(text: str, source: str) -> Network:
    """The network in `text`, of this version or an earlier one."""
    return network_in(documents.parsed(text, source, "model"), source)


def network_in(document: Any, source: str, root: str = "$") -> Network:
    """The network in parsed JSON, whose place in its file is `root`."""
    with located(source):
        if documents.format_of(document) in PLAN_FORMATS:
            raise InputError(IS_A_PLAN)
        if documents.format_of(document) == PROTOCOL_FORMAT:
            raise InputError(IS_A_PROTOCOL)
        documents.check_head(document, NETWORK_FORMAT, VERSION, "model")
        saved, sizes = documents.declared(document, _SavedNetwork, root), {}
        check_limit(source, "variables", len(saved.variables))
        for number, variable in enumerate(saved.variables, 1):
            if variable.name in sizes:
                raise InputError(f"Variable {number}: Two variables are called {variable.name!r}.")
            sizes[variable.name] = len(variable.states)
        nodes = tuple(_node(variable, sizes, source) for variable in saved.variables)
        return Network(nodes, saved.target, saved.features, saved.costs, saved.notes or (), saved.faults)


def _node(saved: _SavedDiscrete | _SavedGaussian, sizes: dict[str, int], source: str) -> Node:
    with located(f"Variable {saved.name!r}"), np.errstate(over="ignore"):
        check_limit(source, "parents of a variable", len(parents := saved.parents or ()))
        for parent in parents:
            if not sizes.get(parent):
                raise unknown("discrete parent", parent, (name for name, size in sizes.items() if size))
        return saved.node(tuple(sizes[parent] for parent in parents))


def _array(saved: Record, key: str, shape: tuple[int, ...]) -> np.ndarray:
    if not (values := getattr(saved, key)) or len(values) != math.prod(shape):
        raise InputError(f'"{key}" has {len(values)} numbers, but needs {math.prod(shape) or "states and a table"}.')
    array = np.array(values, dtype=float).reshape(shape)
    return np.where(np.isnan(array), np.inf, array)
