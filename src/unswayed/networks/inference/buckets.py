"""Compiled draws for any partial case of a discrete network, by bucket elimination in one fixed order.

Evidence only rules states out, so the same buckets serve every case. One pass up gives each variable's distribution
given its separator, whose variables are eliminated later. A pass down then draws them all. The target goes last, so
its bucket holds its posterior. In a tree-augmented model, a separator is the target and one neighbour.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.errors import TooLarge
from unswayed.core.kernels import kernel, subkernel
from unswayed.core.odds import logistic, weights_of
from unswayed.networks import Network
from unswayed.networks.inference.contraction import log, normalised
from unswayed.networks.inference.paths import Scope, check_memory, elimination_orders

_MOST_LINKS = 2**22  # cells of buckets, once for each message in; past this, pruning for each case is quicker
_CODE = np.uint32  # unsigned, so that compiled code indexes by it without a check for negatives


class PackedTables(NamedTuple):
    """Tables end to end. Table t is ``logs[starts[t] : starts[t + 1]]``, with a row for each state of one variable.

    Its columns run over the variables ``members[firsts[t] : firsts[t + 1]]``, each with its stride.
    """

    starts: np.ndarray
    logs: np.ndarray
    firsts: np.ndarray
    members: np.ndarray
    strides: np.ndarray


class Buckets(NamedTuple):
    """A network compiled for bucket elimination.

    Variables are numbered in the order of elimination, and `variables` gives their positions in the network. Bucket b
    sends its message to ``receivers[b]``, each of whose cells reads the column that `links` gives, from
    ``link_starts[b]`` on. `blanket` holds the tables in which the target appears, with a row for each of its states or,
    if it has two, one row of their log ratios.
    """

    variables: np.ndarray
    sizes: np.ndarray
    tables: PackedTables
    receivers: np.ndarray
    link_starts: np.ndarray
    links: np.ndarray
    blanket: PackedTables


def buckets_of(network: Network, target: int, wanted: Iterable[int], memory_limit: float) -> Buckets:
    """The buckets of the `wanted` variables and their ancestors. Raises `TooLarge` if they have none that fit."""
    nodes, sizes = sorted(network.ancestors([target, *wanted])), network.sizes
    if not all(sizes[node] for node in nodes):
        raise TooLarge("Continuous variables have no tables.")
    families = tuple((*network.parents[node], node) for node in nodes)
    layouts = [_Layout([*order, target], families, sizes) for order in elimination_orders(families, sizes, (target,))]
    layout = min(layouts, key=lambda layout: layout.link_count)
    if layout.link_count > _MOST_LINKS:
        raise TooLarge("The network is too dense to be compiled whole.")
    check_memory(4 * layout.link_count, memory_limit)
    scopes, logs = layout.scopes, [np.zeros([sizes[variable] for variable in scope]) for scope in layout.scopes]
    blanket = []
    for family in families:
        table, bucket = log(network.nodes[family[-1]].table), layout.first_of(family)  # type: ignore[union-attr]
        logs[bucket] += _spread(table, family, scopes[bucket])
        if target in family:
            scope = (target, *(variable for variable in family if variable != target))
            table = _spread(table, family, scope)
            blanket.append((scope, weights_of(*np.exp(table))[None] if len(table) == 2 else table))
    links = []
    for scope, table, receiver in zip(scopes, logs, layout.receivers, strict=False):
        columns = np.arange(table[0].size, dtype=_CODE).reshape(table.shape[1:])
        links.append(np.broadcast_to(_spread(columns, scope[1:], scopes[receiver]), logs[receiver].shape).ravel())
    return Buckets(
        np.array(list(layout.ranks), np.int64),
        np.array([len(table) for table in logs], np.int64),
        _packed(list(zip(scopes, logs, strict=True)), layout.ranks),
        np.array(layout.receivers, np.int64),
        np.cumsum([0, *map(len, links)]),
        np.concatenate([np.empty(0, _CODE), *links]),
        _packed(blanket, layout.ranks),
    )


class _Layout:
    """The scope of each bucket under one order: its variable, and then its separator."""

    def __init__(self, order: list[int], families: Iterable[Scope], sizes: Sequence[int]) -> None:
        self.ranks = {variable: rank for rank, variable in enumerate(order)}
        held = [{variable} for variable in order]
        for family in families:
            held[self.first_of(family)].update(family)
        self.receivers = []
        for variable, members in zip(order[:-1], held, strict=False):
            self.receivers.append(self.first_of(members - {variable} or order[-1:]))
            held[self.receivers[-1]] |= members - {variable}
        self.scopes = [tuple(sorted(members, key=self.ranks.__getitem__)) for members in held]
        cells = [math.prod(sizes[variable] for variable in scope) for scope in self.scopes]
        self.link_count = sum(cells) + sum(cells[receiver] for receiver in self.receivers)

    def first_of(self, variables: Iterable[int]) -> int:
        return min(self.ranks[variable] for variable in variables)


def _spread(table: np.ndarray, scope: Scope, wider: Scope) -> np.ndarray:
    """`table` with the axes of a `wider` scope."""
    table = table.transpose([scope.index(variable) for variable in wider if variable in scope])
    return np.expand_dims(table, [axis for axis, variable in enumerate(wider) if variable not in scope])


def _packed(tables: list[tuple[Scope, np.ndarray]], ranks: dict[int, int]) -> PackedTables:
    return PackedTables(
        np.cumsum([0, *(table.size for _, table in tables)]),
        np.concatenate([table.ravel() for _, table in tables]),
        np.cumsum([0, *(len(scope) - 1 for scope, _ in tables)]),
        np.array([ranks[variable] for scope, _ in tables for variable in scope[1:]], np.int64),
        np.array([math.prod(table.shape[axis:]) for _, table in tables for axis in range(2, table.ndim + 1)], _CODE),
    )


@kernel
def conditioned(buckets: Buckets, case: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The target's posterior, NaN if the `case` is impossible, and the buckets as cumulative distributions.

    `case` has a state for each variable, or -1. Single precision moves no draw's probability by more than 1e-7.
    """
    starts, logs, sizes = buckets.tables.starts, buckets.tables.logs.copy(), buckets.sizes
    cumulative, running = np.empty(len(logs), np.float32), np.empty(sizes.max())
    for bucket in range(len(sizes)):
        size, table = sizes[bucket], logs[starts[bucket] : starts[bucket + 1]]
        width = len(table) // size
        for column in range(width if case[bucket] < 0 else 0):
            top, total = -np.inf, 0.0
            for state in range(size):
                top = max(top, table[state * width + column])
            for state in range(size):
                if table[state * width + column] > -np.inf:
                    total += math.exp(table[state * width + column] - top)
                running[state] = total
            for state in range(size):
                cumulative[starts[bucket] + state * width + column] = running[state] / total
            if bucket < len(buckets.receivers):
                table[column] = top + math.log(total)
        if bucket < len(buckets.receivers):
            message, links = table[max(case[bucket], 0) * width :], buckets.links[buckets.link_starts[bucket] :]
            receiver = logs[starts[buckets.receivers[bucket]] : starts[buckets.receivers[bucket] + 1]]
            for cell in range(len(receiver)):
                receiver[cell] += message[links[cell]]
    posterior = np.exp(logs[starts[-2] :] - logs[starts[-2] :].max())
    return posterior / posterior.sum(), cumulative


@subkernel
def _locate(tables: PackedTables, table: Any, case: np.ndarray, states: np.ndarray, columns: np.ndarray) -> bool:
    """Fill in each draw's column of a table. Returns whether they can differ."""
    fixed, varies = np.int64(0), False
    for at in range(tables.firsts[table], tables.firsts[table + 1]):
        fixed += max(case[tables.members[at]], 0) * np.int64(tables.strides[at])
    for at in range(tables.firsts[table], tables.firsts[table + 1]):
        if case[tables.members[at]] < 0:
            own, stride = states[tables.members[at]], tables.strides[at]
            for draw in range(len(columns)):
                columns[draw] = (columns[draw] if varies else _CODE(fixed)) + own[draw] * stride
            varies = True
    for draw in range(0 if varies else len(columns)):
        columns[draw] = fixed
    return varies


@kernel
def drawn(buckets: Buckets, case: np.ndarray, cumulative: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """``states[variable, draw]`` from uniform `levels` in (0, 1] of that shape. The rows of the `case` are not set."""
    states, columns = np.empty(levels.shape, _CODE), np.empty(levels.shape[1], _CODE)
    starts, middles = buckets.tables.starts, np.empty(levels.shape[1], np.float32)
    for bucket in range(len(case) - 1, -1, -1):
        if case[bucket] >= 0:
            continue
        _locate(buckets.tables, bucket, case, states, columns)
        own, level, left = states[bucket], levels[bucket], buckets.sizes[bucket]
        own[:], width = 0, (starts[bucket + 1] - starts[bucket]) // left
        while left > 1:  # All draws bisect in step, with the lookups apart so that the rest vectorises.
            half = left // 2
            row = cumulative[starts[bucket] + (half - 1) * width :]
            for draw in range(len(own)):
                middles[draw] = row[columns[draw]]
            for draw in range(len(own)):
                is_past = middles[draw] < level[draw]
                own[draw] += _CODE(half) if is_past else _CODE(0)
                columns[draw] += _CODE(half * width) if is_past else _CODE(0)
            left -= half
    return states


@kernel
def full_logs(buckets: Buckets, case: np.ndarray, states: np.ndarray) -> np.ndarray:
    """``[state, draw]``: the target's log posterior given all the other variables of each draw, up to a constant.

    With two states, the first row holds the log-odds of the first, which may be infinite, and the second row is 0.
    """
    blanket, size, count = buckets.blanket, buckets.sizes[-1], states.shape[1]
    logs, shared, columns = np.zeros((size, count)), np.zeros(size), np.empty(count, _CODE)
    rows = 1 if size == 2 else size
    for table in range(len(blanket.starts) - 1):
        varies = _locate(blanket, table, case, states, columns)
        width = (blanket.starts[table + 1] - blanket.starts[table]) // rows
        for state in range(rows):
            row, own = blanket.logs[blanket.starts[table] + state * width :], logs[state]
            if not varies:
                shared[state] += row[columns[0]]
                continue
            for draw in range(count):
                own[draw] += row[columns[draw]]
    for state in range(rows):
        for draw in range(count):
            logs[state, draw] += shared[state]
    return logs


def full_posteriors(logs: np.ndarray) -> np.ndarray:
    """The target's posterior in each draw, from its `full_logs`."""
    return logistic(np.array([logs[0], -logs[0]])) if len(logs) == 2 else normalised(logs, 0)
