"""Our own JSON, the one format that holds every part of a `Network`. docs/formats.md is its reference."""

import json
import math
from typing import Any

import numpy as np

from unswayed.core.documents import PROTOCOL_FORMAT, check_head, format_of, parsed
from unswayed.core.errors import InputError, located, unknown
from unswayed.core.fields import check_keys, items_of
from unswayed.core.limits import check_limit
from unswayed.core.schema import ColumnFacts
from unswayed.networks import Discrete, Gaussian, Network, Node
from unswayed.networks.formats.export import check_network

FORMAT = "unswayed-network"
PLAN_FORMAT, KEPT_PLAN_FORMAT = "unswayed-plan", "unswayed-kept-plan"
CHOICE_PLAN_FORMAT = "unswayed-choice-plan"
BY_OUTCOME_PLAN_FORMAT = "unswayed-plan-by-outcome"  # a PLAN_FORMAT whose "stop_at" has a level for each outcome
PLAN_FORMATS = (PLAN_FORMAT, KEPT_PLAN_FORMAT, CHOICE_PLAN_FORMAT, BY_OUTCOME_PLAN_FORMAT)
IS_A_PROTOCOL = (
    "This is a frozen protocol, not a model. The commands `export`, `predict` and `interview` take one, and so does "
    "`load_protocol` in Python."
)
IS_A_PLAN = (
    "This is a saved plan, not a model. The commands `plan`, `predict` and `interview` take one, and so does "
    "`load_plan` in Python."
)
VERSION = 2  # which adds "faults" and "column"; a model that has neither is still written as version 1

_NETWORK_KEYS = ("format", "version", "target", "features", "costs", "notes", "faults", "variables")
_NODE_KEYS = {
    "discrete": ("name", "kind", "states", "parents", "table", "counts", "cutoffs", "missing"),
    "gaussian": ("name", "kind", "parents", "regressors", "coefficients", "spread", "variance", "dof", "missing"),
}


def write(network: Network) -> str:
    """Strict JSON with a key on each line. Arrays are flat, and null in one stands for infinity."""
    check_network(network)
    costs = None if network.costs is None else {name: float(cost) for name, cost in network.costs.items()}
    version = VERSION if network.faults or any(node.facts.to_record() for node in network.nodes) else 1
    head = {"format": FORMAT, "version": version, "target": network.target, "features": network.features}
    head |= {"costs": costs, "notes": network.notes} | ({"faults": dict(network.faults)} if network.faults else {})
    variables = ",\n".join(f"    {{\n{_lines(_record(node), ' ' * 6)}\n    }}" for node in network.nodes)
    return f'{{\n{_lines(head, "  ")},\n  "variables": [\n{variables}\n  ]\n}}\n'


def _record(node: Node) -> dict[str, Any]:
    kind = "discrete" if isinstance(node, Discrete) else "gaussian"
    record = {key: kind if key == "kind" else getattr(node, key) for key in _NODE_KEYS[kind]}
    return record | ({"column": facts} if (facts := node.facts.to_record()) else {})


def _lines(record: dict[str, Any], indent: str) -> str:
    def flat(array: np.ndarray) -> list[float | None]:
        return [None if value == math.inf else value for value in array.ravel().tolist()]

    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=flat)
    return ",\n".join(f'{indent}"{key}": {encoder.encode(value)}' for key, value in record.items())


def read(text: str, source: str) -> Network:
    """The network in `text`, of this version or an earlier one."""
    document = parsed(text, source, "model", parse_int=float)
    with located(source):
        if format_of(document) in PLAN_FORMATS:
            raise InputError(IS_A_PLAN)
        if format_of(document) == PROTOCOL_FORMAT:
            raise InputError(IS_A_PROTOCOL)
        check_head(document, FORMAT, VERSION, "model")
        check_keys(document, _NETWORK_KEYS)
        records = items_of(document, "variables", dict, "objects") or ()
        check_limit(source, "variables", len(records))
        sizes = {}
        for number, record in enumerate(records, 1):
            with located(f"Variable {number}"):
                if not isinstance(record.get("name"), str):
                    raise InputError('"name" must be a text.')
                if record["name"] in sizes:
                    raise InputError(f"Two variables are called {record['name']!r}.")
                if record.get("kind") not in tuple(_NODE_KEYS):
                    raise unknown("kind", record.get("kind"), _NODE_KEYS)
                sizes[record["name"]] = len(_texts(record, "states"))
        target, costs = document.get("target"), document.get("costs")
        if not (isinstance(target, str | None) and isinstance(costs, dict | None)):
            raise InputError('"target" must be a text or null, and "costs" an object or null.')
        with np.errstate(over="ignore"):
            nodes = tuple(_node(record, sizes, source) for record in records)
        features, notes = items_of(document, "features", str, "texts"), _texts(document, "notes")
        return Network(nodes, target, features, costs, notes, faults=_faults(document.get("faults")))


def _faults(record: Any) -> dict[str, tuple[str, ...]] | None:
    if not isinstance(record, dict | None):
        raise InputError('"faults" must be an object or null.')
    return None if record is None else {name: _texts(record, name) for name in record}


def _node(record: dict[str, Any], sizes: dict[str, int], source: str) -> Node:
    name = record["name"]
    with located(f"Variable {name!r}"):
        check_keys(record, (*_NODE_KEYS[record["kind"]], "column"))
        facts = ColumnFacts.from_record(record.get("column", {}), _texts(record, "states"))
        parents, missing = _texts(record, "parents"), _texts(record, "missing")
        check_limit(source, "parents of a variable", len(parents))
        for parent in parents:
            if not sizes.get(parent):
                raise unknown("discrete parent", parent, (name for name, size in sizes.items() if size))
        rows = tuple(sizes[parent] for parent in parents)
        if record["kind"] == "discrete":
            table = _array(record, "table", (*rows, sizes[name]))
            counts = None if record.get("counts") is None else _array(record, "counts", rows)
            cutoffs = items_of(record, "cutoffs", float, "numbers")
            return Discrete(name, _texts(record, "states"), parents, table, counts, cutoffs, missing, facts)
        regressors = _texts(record, "regressors")
        width = len(regressors) + 1
        shapes = {"coefficients": (*rows, width), "spread": (*rows, width, width), "variance": rows, "dof": rows}
        arrays = {key: _array(record, key, shape) for key, shape in shapes.items()}
        return Gaussian(name, parents, regressors, missing=missing, facts=facts, **arrays)


def _texts(record: dict[str, Any], key: str) -> tuple[str, ...]:
    return items_of(record, key, str, "texts") or ()


def _array(record: dict[str, Any], key: str, shape: tuple[int, ...]) -> np.ndarray:
    values = items_of(record, key, float | None if key in ("counts", "dof") else float, "numbers") or ()
    if not values or len(values) != math.prod(shape):
        raise InputError(f'"{key}" has {len(values)} numbers, but needs {math.prod(shape) or "states and a table"}.')
    array = np.array(values, dtype=float).reshape(shape)
    return np.where(np.isnan(array), np.inf, array)
