"""Which numbers of the tables a probability rests on, and how far one must move to carry it across a threshold.

When one entry of a row moves and the others are scaled in proportion, Pr(event, e) and Pr(no event, e) are both linear
in it. So one backward pass for each gives the exact crossing for every entry at once. As in the error bars, an entry
of 0 or 1 is part of the structure, and stays.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.odds import TIE, cut_of, logistic
from unswayed.core.schema import Evidence
from unswayed.engines.problem import Influence
from unswayed.networks import Network
from unswayed.networks.errorbars.delta import delta_cells, linearised, row_weights
from unswayed.networks.errorbars.query import Query
from unswayed.networks.inference.beliefs import beliefs
from unswayed.networks.inference.circuits import Family, one_case
from unswayed.networks.inference.contraction import log, log_sum, trace
from unswayed.networks.inference.exact import impossible
from unswayed.networks.inference.factors import Event, mean_factors
from unswayed.networks.inference.paths import MEMORY_LIMIT, check_memory

_CLEARLY_BELOW = 100 * TIE  # in log-odds. A tie is positive, so a change to negative must end outside the band of ties.
_DIGITS = 12  # numbers that agree to so many differ by rounding alone
_ROUNDING = 10.0**-_DIGITS


class Entry(NamedTuple):
    """One probability of a table: that of `state` in the `row` of `variable`, which has a code for each parent.

    `slope` is the query's derivative by it. `share` is its whole row's part of the query's variance by the delta
    method, or NaN without one. `turns_at` is the nearest value that carries the query across the threshold, or NaN.
    """

    variable: int
    row: tuple[int, ...]
    state: int
    value: float
    slope: float
    share: float
    turns_at: float

    def named(self, network: Network) -> Influence:
        """The entry by its names, as a user sees it."""
        node, parents = network.nodes[self.variable], [network.nodes[one] for one in network.parents[self.variable]]
        given = {parent.name: parent.states[code] for parent, code in zip(parents, self.row, strict=True)}
        share, turns_at = (None if math.isnan(number) else number for number in (self.share, self.turns_at))
        return Influence(node.name, node.states[self.state], given, self.value, self.slope, share, turns_at)


class Sensitivity(NamedTuple):
    """The `rows` that sway the query most, each by one entry, and the entry that needs the `least_change` of all."""

    rows: list[Entry]
    least_change: Entry | None


def sensitivity(
    network: Network,
    event: Event,
    evidence: Evidence,
    threshold: float,
    *,
    count: int,
    fixed: Collection[int] = (),
    memory_limit: float = MEMORY_LIMIT,
) -> Sensitivity:
    """Up to `count` rows: those with the largest shares of the variance or, without one, with the steepest slopes.

    A row is given by the entry that turns the decision soonest, or else by its steepest. The tables of the `fixed`
    variables are left out.
    """
    query, batch = Query(network, event, 1, memory_limit=memory_limit), one_case(network, evidence)
    circuit = query.circuit(batch, "delta")
    check_memory(delta_cells(circuit) + circuit.cluster_cells, memory_limit)
    forward = trace(circuit.path, mean_factors(network, circuit, batch, event))
    output = forward.values[-1][:, 0] if forward.in_logs else log(forward.values[-1][:, 0])
    yes, no = float(output[-1]), float(log_sum(output[:-1], 0))
    if yes == no == -math.inf:
        raise impossible(network, evidence)
    is_event = (np.arange(len(output)) == len(output) - 1)[:, None]
    sides = [beliefs(circuit.path, forward, range(len(circuit.tables)), side) for side in (is_event, ~is_event)]
    has_variance = network.has_counts and not circuit.clusters
    variance = linearised(query, circuit, batch)[2][0].sum() if has_variance else 0.0
    found = [
        _rows(network, family, _uses(family, evidence, np.stack(pair)), yes - no, threshold, variance)
        for family, *pair in zip(circuit.tables, *sides, strict=True)
        if family.node not in fixed and math.isfinite(yes - no)
    ]
    rows = np.concatenate([np.empty((0, len(Entry._fields))), *found])
    *_, values, slopes, shares, turns = rows.T
    order = np.lexsort((-np.abs(slopes), -np.nan_to_num(shares)))[:count]
    least = None if np.isnan(turns).all() else _entry(network, rows[np.nanargmin(np.abs(turns - values))])
    return Sensitivity([_entry(network, row) for row in rows[order]], least)


def _uses(family: Family, evidence: Evidence, believed: np.ndarray) -> np.ndarray:
    """The chance that each cell of the table is the one in use: given the event, and given that it does not hold."""
    uses = np.zeros((2, *family.table.shape))
    cells: tuple[Any, ...] = (..., *(int(evidence[variable]) for variable in family.read))
    uses.transpose(0, *(axis + 1 for axis in family.axes))[cells] = believed[..., 0]
    return uses.reshape(2, -1, family.table.shape[-1])


def _rows(
    network: Network, family: Family, uses: np.ndarray, log_odds: float, threshold: float, variance: float
) -> np.ndarray:
    """The fields of an `Entry` for each row that bears on the query, with the row by its number."""
    table = family.table.reshape(uses.shape[1:])
    is_free = (table > 0) & (table < 1)
    inner, of_row = np.where(is_free, table, 0.5), uses.sum(axis=-1, keepdims=True)
    elsewhere = np.where(of_row < 1 - _ROUNDING, 1 - of_row, 0.0)
    # Each side's probability if an entry were 0, and if it were 1, as a multiple of what it is now.
    at_0, at_1 = elsewhere + (of_row - uses) / (1 - inner), elsewhere + uses / inner
    for_yes, for_no = at_1 - at_0
    bears = is_free & (np.abs(for_yes - for_no) > _ROUNDING * (at_0 + at_1).sum(axis=0))
    slopes = np.where(bears, for_yes - for_no, 0.0)  # of the log-odds
    turns = np.where(bears, _past(_crossings(at_0, at_1, log_odds, threshold), table), np.nan)
    distances = np.nan_to_num(np.abs(turns - table), nan=1.0).round(_DIGITS)
    # The two entries of a binary row are one number. Single precision lets them tie, and the likelier in use is named.
    states = np.lexsort((-uses.sum(axis=0), -np.abs(slopes).astype(np.float32), distances))[:, 0]
    weights = row_weights(network)[family.node].reshape(table.shape)[:, 0]
    spreads = weights * (table * ((1 - table) * slopes) ** 2).sum(axis=-1)
    rows = np.flatnonzero(bears.any(axis=-1))
    cells = rows, states[rows]
    shares = spreads[rows] / (variance or np.nan)
    steepness = slopes[cells] * logistic(log_odds) * logistic(-log_odds)
    return np.column_stack([np.full(len(rows), family.node), *cells, table[cells], steepness, shares, turns[cells]])


def _crossings(at_0: np.ndarray, at_1: np.ndarray, log_odds: float, threshold: float) -> np.ndarray:
    """The value of each entry at which the odds are across the threshold, or NaN if no probability will do."""
    cut = cut_of(threshold)
    above = log_odds - (cut - _CLEARLY_BELOW if log_odds >= cut else cut + TIE / 2)
    yes, no = logistic(above), logistic(-above)
    low, high = yes * at_0[0] - no * at_0[1], yes * at_1[0] - no * at_1[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        values = low / (low - high)
        is_possible = ((1 - values) * at_0 + values * at_1 > 0).all(axis=0)  # The evidence must stay possible.
    return np.where((values >= 0) & (values <= 1) & is_possible, values, np.nan)


def _past(crossings: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The crossings, a few floats further on. Next to 1 floats lie so far apart that the nearest can fall short."""
    return np.clip(crossings + 4 * np.spacing(crossings) * np.sign(crossings - table), 0, 1)


def _entry(network: Network, fields: np.ndarray) -> Entry:
    variable, row, state = map(int, fields[:3])
    codes = np.unravel_index(row, [network.sizes[parent] for parent in network.parents[variable]])
    return Entry(variable, tuple(map(int, codes)), state, *fields[3:].tolist())
