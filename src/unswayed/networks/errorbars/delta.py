"""The delta method: the plug-in mean, and the variance of the query's linear approximation."""

import math

import numpy as np

from unswayed.networks import Discrete, Network
from unswayed.networks.errorbars.cumulants import cell_counts, density_cumulants
from unswayed.networks.errorbars.distributions import beta_spread
from unswayed.networks.errorbars.query import MethodResult, Query, remembered
from unswayed.networks.inference.circuits import Batch, Circuit
from unswayed.networks.inference.contraction import Trace, derivatives, log_sum, normalised, trace
from unswayed.networks.inference.densities import predictive
from unswayed.networks.inference.factors import gather, mean_factors

_TINY = 1e-300  # stands in for a probability of 0 in a divisor

Slopes = tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]


def delta(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    """The delta method's mean and variance, with the interval of the Beta distribution that has them."""
    yes, no, variance = delta_moments(query, circuit, batch)
    return MethodResult(yes, beta_spread(query, yes, no, variance), "delta")


def delta_moments(query: Query, circuit: Circuit, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The plug-in mean q1, its complement, and the variance v1."""
    yes, no, (rows,) = linearised(query, circuit, batch)
    return yes, no, rows.sum(axis=0) * (yes * no) ** 2


def delta_cells(circuit: Circuit) -> int:
    """The numbers held for one case: values, two sets of derivatives, and flat copies of the factors."""
    return circuit.path.peak + 3 * circuit.path.cells + 9 * circuit.factor_cells


@remembered
def row_weights(network: Network) -> list[np.ndarray]:
    """1 / (α + 1) for each cell of each table: what scales the covariances within its row."""
    return [1 / (cell_counts(node) + 1) if isinstance(node, Discrete) else np.empty(0) for node in network.nodes]


def linearised(
    query: Query, circuit: Circuit, batch: Batch, *, each_side: bool = False
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Pr(event | e), Pr(no event | e), and what each row of parameters adds to the variance of the log-odds.

    With D the derivative by log θ, a table's row adds [Σ D²/θ - (Σ D)²] / (α + 1) to first order, and a Gaussian's adds
    D² times the variance of its log density. `each_side` appends the same for log Pr(event, e) and log Pr(no event, e).
    """
    network = query.network
    forward = trace(circuit.path, mean_factors(network, circuit, batch, query.event))
    yes, no, values, slopes = (
        _slopes_in_logs(circuit, forward) if forward.in_logs else _slopes(circuit, forward, each_side)
    )
    size, weights, starts = len(yes), row_weights(network), _row_starts(circuit)
    weight = _flat([gather(weights[family.node], family, batch) for family in circuit.tables], size)
    spreads = _flat([density_cumulants(predictive(network, family, batch))[1] for family in circuit.densities], size)
    cells, parts = len(weight), []
    for slope in slopes[: 3 if each_side else 1]:
        squares = np.add.reduceat(slope[:cells] ** 2 / np.maximum(values[:cells], _TINY), starts)
        rows = weight[starts] * np.maximum(squares - np.add.reduceat(slope[:cells], starts) ** 2, 0)
        parts.append(np.concatenate([rows, slope[cells:] ** 2 * spreads]) if circuit.densities else rows)
    return yes, no, parts


def _slopes(circuit: Circuit, forward: Trace, each_side: bool) -> Slopes:
    """The two probabilities, each cell's value, and its D: one backward pass, or one for each side."""
    output, count = forward.values[-1], len(circuit.tables) + len(circuit.densities)
    yes, no = output[-1], output[:-1].sum(axis=0)
    values, total = _flat(forward.values[:count], len(yes)), yes + no
    for_yes, for_no = (np.minimum(yes, no) > _TINY) / np.maximum([yes, no], _TINY)
    slopes = []
    for pair in [(for_yes, 0), (0, for_no)] if each_side else [(for_yes, -for_no)]:
        weights = np.empty(output.shape)
        weights[-1], weights[:-1] = pair
        slopes.append(values * _flat(derivatives(circuit.path, forward, weights)[:count], len(yes)))
    return yes / total, no / total, values, [slopes[0] - slopes[1], *slopes] if each_side else slopes


def _slopes_in_logs(circuit: Circuit, forward: Trace) -> Slopes:
    """Logarithms have no sign, so D = Pr(cell | e, event) - Pr(cell | e, no event) always takes both passes."""
    output, count = forward.values[-1], len(circuit.tables) + len(circuit.densities)
    masses = np.stack([output[-1], log_sum(output[:-1], 0)])
    values, size = _flat(forward.values[:count], output.shape[-1]), output.shape[-1]
    slopes = []
    for mass, states in zip(masses, (slice(-1, None), slice(-1)), strict=True):
        weights = np.full(output.shape, -np.inf)
        weights[states] = np.where(masses.min(axis=0) > -np.inf, -mass, -np.inf)
        logs = values + _flat(derivatives(circuit.path, forward, weights)[:count], size)
        slopes.append(np.exp(np.minimum(logs, 0)))
    yes, no = normalised(masses, 0)
    return yes, no, np.exp(np.minimum(values, 0)), [slopes[0] - slopes[1], *slopes]


def _flat(factors: list[np.ndarray], size: int) -> np.ndarray:
    """All the cells down axis 0, so that the sums take a few calls, not a few for each table."""
    if not factors:
        return np.empty((0, size))
    if size == 1:
        return np.concatenate(factors, axis=None)[:, None]
    return np.concatenate([np.broadcast_to(one, (*one.shape[:-1], size)).reshape(-1, size) for one in factors])


@remembered
def _row_starts(circuit: Circuit) -> np.ndarray:
    """Where each table row begins among the flat cells."""
    widths = []
    for family in circuit.tables:
        rows = math.prod(circuit.sizes[variable] for variable in family.free if variable != family.node)
        widths += [circuit.sizes[family.node] if family.node in family.free else 1] * rows
    return np.cumsum([0, *widths], dtype=np.intp)[:-1]
