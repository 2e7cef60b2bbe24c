"""Independent cases given the evidence: eliminate, sample backwards along the path, then forwards for the rest."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from unswayed.core.schema import Evidence
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.inference.circuits import Batch, Circuit, Cluster, circuit_for, discrete_parents, one_case
from unswayed.networks.inference.clusters import conditional
from unswayed.networks.inference.contraction import Trace, grouped, normalised, trace
from unswayed.networks.inference.densities import NORMAL_DOF
from unswayed.networks.inference.exact import impossible
from unswayed.networks.inference.factors import mean_factors, solve_predictive
from unswayed.networks.inference.paths import MEMORY_LIMIT, Scope, check_memory

DrawnValues = dict[int, Any]


def sample_cases(
    network: Network,
    count: int,
    evidence: Evidence,
    rng: np.random.Generator,
    *,
    variables: Iterable[int] | None = None,
    memory_limit: float = MEMORY_LIMIT,
) -> np.ndarray:
    """A case array of `count` draws given `evidence`, however unlikely it is.

    With `variables`, only their columns and the evidence's are filled, and the rest is NaN. The draws are exact, but
    for Gaussians that have an observed descendant: their parameters are resampled by weight from a fixed set of draws.
    """
    batch = one_case(network, evidence)
    circuit = circuit_for(network, batch, whole=True)
    largest = max(step.work for step in circuit.path.steps)
    check_memory(circuit.path.cells + 4 * largest + circuit.cluster_cells, memory_limit)
    forward = trace(circuit.path, mean_factors(network, circuit, batch))
    if forward.in_logs and forward.values[-1][0] == -np.inf:
        raise impossible(network, evidence)
    values = {**batch.columns, **_backwards(circuit, forward, count, rng)}
    for cluster in circuit.clusters:
        values |= _hidden_gaussians(network, cluster, batch, values, count, rng)
    wanted = set(range(len(network.nodes)) if variables is None else variables) | set(evidence)
    pending = network.ancestors(wanted) - values.keys()
    for variable in filter(pending.__contains__, network.order):
        node, rows = network.nodes[variable], _flat(discrete_parents(network, variable), network.sizes, values, count)
        if isinstance(node, Discrete):
            values[variable] = _pick(node.table.reshape(-1, len(node.states)), rows, rng)
        else:
            regressors = [values[regressor] for regressor in network.parents[variable][len(node.parents) :]]
            values[variable] = _student(node, rows, regressors, rng)
    cases = np.full((count, len(network.nodes)), np.nan, order="F")
    for variable in wanted:
        cases[:, variable] = values[variable]
    return cases


def _flat(scope: Scope, sizes: tuple[int, ...], values: DrawnValues, count: int) -> np.ndarray:
    """Each case's position in a table over `scope`."""
    positions = np.zeros(count, np.intp)
    for variable in scope:
        positions = positions * sizes[variable] + values[variable]
    return positions


def _pick(weights: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `rows`, a column drawn in proportion to `weights`, by bisection. A zero is never drawn."""
    width = weights.shape[1]
    running = np.cumsum(weights, axis=1).ravel()
    position = rows * width
    level = (1 - rng.random(len(rows))) * running[position + width - 1]
    while width > 1:
        half = width // 2
        position += half * (running[position + (half - 1)] < level)
        width -= half
    return position - rows * weights.shape[1]


def _backwards(circuit: Circuit, forward: Trace, count: int, rng: np.random.Generator) -> DrawnValues:
    """Draws of the variables that a circuit sums out, from its last step to its first.

    Those that a step sums out, given those that it keeps, are in proportion to its two operands.
    """
    values: DrawnValues = {}
    for step in reversed(circuit.path.steps):
        shared, left, right, summed = step.roles
        if not summed:
            continue
        first = grouped(forward.values[step.first], step.first_scope, (shared, left, summed))[:, :, None, :, 0]
        second = grouped(forward.values[step.second], step.second_scope, (shared, right, summed))[:, None, :, :, 0]
        weights = normalised(first + second, -1) if forward.in_logs else first * second
        rows = _flat(shared + left + right, circuit.sizes, values, count)
        picked = _pick(weights.reshape(-1, weights.shape[-1]), rows, rng)
        for variable in reversed(summed):
            picked, values[variable] = np.divmod(picked, circuit.sizes[variable])
    return values


def _hidden_gaussians(
    network: Network, cluster: Cluster, batch: Batch, values: DrawnValues, count: int, rng: np.random.Generator
) -> DrawnValues:
    solved = solve_predictive(network, cluster, batch, seed=0)
    shape = solved.log_likelihood.shape
    rows = _flat(cluster.free, network.sizes, values, count)
    weights = normalised(solved.log_likelihood, -1).reshape(math.prod(shape[:-1]), -1)
    chosen = rows * shape[-1] + _pick(weights, rows, rng)
    hidden: DrawnValues = {}
    for variable, equation in zip(cluster.hidden[::-1], solved.equations[::-1], strict=True):
        own = {key: np.broadcast_to(slope, shape).ravel()[chosen] for key, slope in equation.items()}
        hidden[variable] = rng.normal(*conditional(own, variable, hidden))
    return hidden


def _student(node: Gaussian, rows: np.ndarray, regressors: list[Any], rng: np.random.Generator) -> np.ndarray:
    """Draws of t_ν(xb, s²(1 + xVx'))."""
    design = np.column_stack(np.broadcast_arrays(np.ones(len(rows)), *regressors))
    width = design.shape[1]
    centre = np.einsum("ni,ni->n", design, node.coefficients.reshape(-1, width)[rows])
    leverage = np.einsum("ni,nij,nj->n", design, node.spread.reshape(-1, width, width)[rows], design)
    scale = np.sqrt(node.variance.ravel()[rows] * (1 + np.maximum(leverage, 0)))
    return centre + scale * rng.standard_t(np.minimum(node.dof.ravel(), NORMAL_DOF)[rows])
