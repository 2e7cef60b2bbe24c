"""The numbers in a circuit's factors, at the posterior mean of the parameters."""

import math
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from unswayed.networks import Network
from unswayed.networks.inference.circuits import EVENT, Batch, Circuit, Cluster, Family
from unswayed.networks.inference.clusters import Solved, inside_share, predictive_parameters, solve
from unswayed.networks.inference.contraction import Factor, Logs, log, log_sum
from unswayed.networks.inference.densities import log_t, predictive

# Each variable of an event, with a boolean mask over its states or, for a Gaussian, the ends of an interval.
Event = Mapping[int, Any]

_NO_EVENT: Event = MappingProxyType({})
_ONE = np.ones(1)
_MOST_T_DOF = 1e15  # beyond, the t distribution function is the normal one to the last digit


def gather(table: np.ndarray, family: Family, batch: Batch, at_gap: float = 1.0) -> np.ndarray:
    """The cells of `table` that agree with each case. A gap in the node's own column reads as `at_gap`."""
    if not family.read:
        return table[..., None]
    columns = batch.columns
    if type(columns[family.read[0]]) is int:
        return table.transpose(family.axes)[(..., *[columns[variable] for variable in family.read], None)]
    if family.node in batch.gaps and family.node in family.read:
        table = np.concatenate([table, np.full((*table.shape[:-1], 1), at_gap)], axis=-1)
    table, free = table.transpose(family.axes), len(family.free)
    cells = columns[family.read[0]]
    for variable, size in zip(family.read[1:], table.shape[free + 1 :], strict=True):
        cells = cells * size + columns[variable]
    return table.reshape(*table.shape[:free], -1).take(cells, axis=-1, mode="clip")


def mean_factors(
    network: Network, circuit: Circuit, batch: Batch, event: Event = _NO_EVENT, seed: int = 0
) -> list[Factor]:
    """All the factors, with the mean of each table and the predictive density of each Gaussian."""
    factors: list[Factor] = [gather(family.table, family, batch) for family in circuit.tables]
    for family in circuit.densities:
        factors.append(Logs(log_t(predictive(network, family, batch))))
    for cluster in circuit.clusters:
        if len(cluster.members) == 1:
            factors.append(_t_gate(network, circuit, cluster, batch, event))
        else:
            logs = cluster_logs(circuit, cluster, solve_predictive(network, cluster, batch, seed), event)
            factors.append(Logs(log_sum(logs, -1) - math.log(logs.shape[-1])))
    return [*factors, *constant_factors(circuit, batch, event)]


def solve_predictive(network: Network, cluster: Cluster, batch: Batch, seed: int) -> Solved:
    """A cluster under each of the draws that stand for its predictive distribution."""
    draws = {member: predictive_parameters(network.nodes[member], seed, member) for member in cluster.members}
    return solve(network, cluster, batch, draws)


def cluster_logs(circuit: Circuit, cluster: Cluster, solved: Solved, event: Event) -> np.ndarray:
    """The logarithm of a cluster's factor, with a further last axis for the draws."""
    if not cluster.in_event:
        return solved.log_likelihood
    inside = np.broadcast_to(inside_share(cluster, solved, event), solved.log_likelihood.shape)
    gate = _gate(np.moveaxis(inside, -1, 0), _gate_position(circuit, cluster), circuit.sizes[EVENT])
    return np.moveaxis(log(gate), 0, -1) + solved.log_likelihood[..., None, :, :]


def constant_factors(circuit: Circuit, batch: Batch, event: Event) -> list[np.ndarray]:
    """The factors that no parameter enters: indicators, gates and ones."""
    factors = []
    for variable in circuit.indicators:
        size, column = circuit.sizes[variable], batch.columns[variable]
        factors.append(((np.arange(size)[:, None] == column) | (column == size)).astype(float))
    for position, variable in enumerate(circuit.gates):
        if circuit.sizes[variable]:
            factors.append(_state_gate(event[variable].tobytes(), position, circuit.sizes[EVENT]))
        else:
            value = np.atleast_1d(batch.columns[variable])
            inside = (event[variable][0] <= value) & (value <= event[variable][1])
            factors.append(_gate(inside, position, circuit.sizes[EVENT]))
    others = len(circuit.tables) + len(circuit.densities) + len(circuit.clusters) + len(factors)
    return factors + [_ONE] * (len(circuit.scopes) - others)


@lru_cache(maxsize=256)
def _state_gate(mask: bytes, position: int, size: int) -> np.ndarray:
    return _gate(np.frombuffer(mask, bool)[:, None], position, size)


def _gate(inside: np.ndarray, position: int, size: int) -> np.ndarray:
    """A gate's factor over `EVENT`: 1 where an earlier gate fails, then 1 - `inside`, then `inside` for the rest."""
    factor = np.empty((*inside.shape[:-1], size, inside.shape[-1]))
    factor[..., :position, :] = 1
    factor[..., position, :] = 1.0 - inside
    factor[..., position + 1 :, :] = inside[..., None, :]
    return factor


def _gate_position(circuit: Circuit, cluster: Cluster) -> int:
    return len(circuit.gates) + [other for other in circuit.clusters if other.in_event].index(cluster)


def _t_gate(network: Network, circuit: Circuit, cluster: Cluster, batch: Batch, event: Event) -> np.ndarray:
    """The gate of a lone Gaussian in the event, from its t distribution."""
    from scipy.special import stdtr

    family = Family(cluster.hidden[0], cluster.free, ())
    ends = [predictive(network, family, batch, end) for end in event[family.node]]
    low, high = (end.residual / np.sqrt(1 + end.leverage) for end in ends)
    side, dof = np.where(low > 0, -1.0, 1.0), np.minimum(ends[0].dof, _MOST_T_DOF)
    inside = np.abs(stdtr(dof, side * high) - stdtr(dof, side * low))
    return _gate(inside, _gate_position(circuit, cluster), circuit.sizes[EVENT])
