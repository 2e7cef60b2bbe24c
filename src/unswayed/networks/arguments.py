"""The arguments of a decision on a network, checked and turned into its problem."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from unswayed.engines.setting import as_list, feature_positions, positive_states, threshold_of, threshold_problem
from unswayed.core.errors import InputError, checked_number, listed
from unswayed.core.values import as_number, state_key, state_name
from unswayed.networks import Network, Node
from unswayed.networks.choices import Actions, Zones
from unswayed.networks.findings import state_code
from unswayed.networks.learning.bins import bin_names
from unswayed.networks.problem import ChoiceProblem, NetworkProblem
from unswayed.tables.records import read_records

_MOST_OUTCOMES = 1000
_LARGEST_UTILITY = 1e150  # so that differences, and their products with masses, stay finite


def network_problem(
    network: Network,
    target: Any,
    positive: Any,
    threshold: Any,
    stakes: Any,
    utilities: Any,
    features: Any,
    memory_limit: Any,
) -> NetworkProblem:
    thresholds = as_list(threshold)
    if positive is not None and utilities is not None:
        raise InputError("Give positive states or utilities, not both: the utilities say what each state means.")
    if positive is not None and len(thresholds) == 1:
        return threshold_problem(network, target, positive, threshold_of(thresholds[0], stakes), features, memory_limit)
    position = network.index(target)
    if not (node := network.nodes[position]).states:
        raise InputError(f"The target {node.name!r} is continuous. A decision needs a target with states.")
    tests, limit = (
        feature_positions(network, position, features),
        checked_number("memory_limit", memory_limit, ends="(]"),
    )
    if positive is not None:
        zones, states = _zones(thresholds, stakes), positive_states(network, position, positive)
        return ChoiceProblem(network, position, states, zones, _few(bin_names(zones.thresholds)), tests, {}, limit)
    if stakes is not None or [*map(as_number, thresholds)] != [0.5]:
        other = "Utilities take neither." if utilities is not None else f"{node.name!r} has {listed(node.states)}."
        raise InputError(f"A threshold or stakes need the states that count as positive. {other}")
    table = None if utilities is None else _utilities(node, utilities)
    labels = _few(node.states if table is None else tuple(table))
    actions = Actions(np.eye(len(labels)) if table is None else np.array(list(table.values())))
    return ChoiceProblem(network, position, (), actions, labels, tests, {}, limit)


def _few(labels: tuple[str, ...]) -> tuple[str, ...]:
    if not 2 <= len(labels) <= _MOST_OUTCOMES:
        raise InputError(f"A decision has from 2 to {_MOST_OUTCOMES:,} outcomes, not {len(labels):,}.")
    return labels


def _zones(thresholds: list[Any], stakes: Any) -> Zones:
    if stakes is not None:
        raise InputError("Give thresholds or the stakes, not both: the stakes set one threshold.")
    levels = tuple(checked_number("Each threshold", level, 0, 1, ends="()") for level in thresholds)
    if not levels or any(low >= high for low, high in pairwise(levels)):
        raise InputError(f"Thresholds must rise, as in 0.05, 0.6; not [{', '.join(map('{:g}'.format, levels))}].")
    return Zones(levels)


def _utilities(target: Node, source: Any) -> dict[str, np.ndarray]:
    """Each action's utility in every state, from a nested mapping or from a table of action, state and utility."""
    if isinstance(source, Mapping) and all(hasattr(row, "items") for row in source.values()):
        cells = [("the utilities", action, *cell) for action, row in source.items() for cell in row.items()]
        if empty := [action for action, row in source.items() if not len(row)]:
            raise InputError(
                f"The action {empty[0]!r} has no utilities. It needs one for each of {listed(target.states)}."
            )
    elif isinstance(source, Mapping) and "action" not in source:
        raise InputError(f"The utilities map each action to a number for each state: {listed(target.states)}.")
    else:
        records = read_records(source, "utilities", ("action", "state", "utility"), ())
        cells = [(where, row["action"], row["state"], row["utility"]) for where, row in records]
    table: dict[str, np.ndarray] = {}
    spellings: dict[str, str] = {}
    for where, action, state, cell in cells:
        action, code = spellings.setdefault(state_key(action), state_name(action)), state_code(target, state)
        what, row = (
            f"of {action!r} in the state {target.states[code]!r}",
            table.setdefault(action, np.full(len(target.states), np.nan)),
        )
        if not math.isnan(row[code]):
            raise InputError(f"The utility {what} is given twice, the second time in {where}.")
        if (number := as_number(cell)) is None or not abs(number) <= _LARGEST_UTILITY:
            raise InputError(
                f"The utility {what}, in {where}, must be a number between ±{_LARGEST_UTILITY:g}; not {cell!r}."
            )
        row[code] = number
    for action, row in table.items():
        if lacking := [state for state, utility in zip(target.states, row, strict=True) if math.isnan(utility)]:
            raise InputError(
                f"The action {action!r} has no utility for {listed(lacking)}. It needs one for each state."
            )
    return table
