"""The arguments of a decision on a network, checked and turned into its problem."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from unswayed.core.bins import bin_names, is_rising
from unswayed.core.costs import Costs
from unswayed.core.errors import InputError, TooLarge, checked_number, listed, warn
from unswayed.core.values import as_number, state_key, state_name
from unswayed.engines.setting import MAX_FEATURES, as_list, checked_costs, priced
from unswayed.networks import Network, Node
from unswayed.networks.choices import Actions, Zones
from unswayed.networks.findings import state_code
from unswayed.networks.learning import left_out
from unswayed.networks.posterior import NetworkProblem
from unswayed.networks.problem import ChoiceProblem, ThresholdProblem
from unswayed.tables.records import read_records

_EVEN = 0.5  # the threshold that favours neither side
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
    """The problem that the arguments of `Decision` describe."""
    if positive is not None and utilities is not None:
        raise InputError("Give positive states or utilities, not both: the utilities say what each state means.")
    position, thresholds = network.index(target), as_list(threshold)
    if not (node := network.nodes[position]).states:
        raise InputError(f"The target {node.name!r} is continuous. A decision needs a target with states.")
    tests = _feature_positions(network, position, features)
    limit = checked_number("memory_limit", memory_limit, ends="(]")
    if positive is not None:
        states = _positive_states(node, positive)
        if len(thresholds) == 1:
            return ThresholdProblem(network, position, states, threshold_of(thresholds[0], stakes), tests, {}, limit)
        zones = _zones(thresholds, stakes)
        return ChoiceProblem(network, position, states, zones, _few(bin_names(zones.thresholds)), tests, {}, limit)
    if stakes is not None or (threshold is not None and [*map(as_number, thresholds)] != [_EVEN]):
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
    if not levels or not is_rising(levels):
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


def _positive_states(node: Node, positive: Any) -> tuple[int, ...]:
    codes = {state_code(node, state) for state in as_list(positive)}
    if not 0 < len(codes) < len(node.states):
        raise InputError(f"Some states of {node.name!r} must be positive and some not. It has {listed(node.states)}.")
    return tuple(sorted(codes))


def threshold_of(threshold: Any, stakes: Any) -> float:
    """The threshold that is given, or that the stakes set, or else one half.

    Deciding positive is the cheaper bet from the probability false positive / (false positive + false negative).
    """
    if stakes is not None:
        keys = ("false_positive", "false_negative")
        is_named = isinstance(stakes, Mapping)
        if len(amounts := as_list(stakes)) != 2 or (is_named and {*amounts} != {*keys}):
            raise InputError(f"The stakes are two costs, (false_positive, false_negative); not {stakes!r}.")
        alarm, miss = (
            checked_number(f"The cost of a {key.replace('_', ' ')}", stakes[key] if is_named else amount, ends="()")
            for key, amount in zip(keys, amounts, strict=True)
        )
        given, threshold = threshold, (alarm / 2) / (alarm / 2 + miss / 2)
        if given is not None and checked_number("The threshold", given, 0, 1) != threshold:
            raise InputError(f"Give a threshold or the stakes, not both: these stakes set it to {threshold:g}.")
    return checked_number("The threshold", _EVEN if threshold is None else threshold, 0, 1, ends="()")


def _feature_positions(network: Network, target: int, features: Any) -> tuple[int, ...]:
    if features is None:
        positions = {*map(network.index, network.default_features)} - {target}
    elif target in (positions := {network.index(name) for name in as_list(features)}):
        raise InputError(f"The target {network.nodes[target].name!r} cannot be one of the features.")
    if len(positions) > MAX_FEATURES:
        raise TooLarge(f"A decision takes up to {MAX_FEATURES:,} features, not {len(positions):,}.")
    return tuple(sorted(positions))


def costs_of(network: Network, names: list[str], costs: Any) -> Costs:
    """The costs of these tests: those that are given, or else the network's own, or 1 each."""
    if costs is None:
        saved = network.costs or {}
        if saved and (unpriced := [name for name in names if name not in saved]):
            warn(f"The model has costs, but none for {listed(unpriced)}; each of these costs 1.")
        return checked_costs([saved.get(name, 1.0) for name in names], [0] * len(names), [0.0])
    return priced(names, costs, network.variables, left_out(network))
