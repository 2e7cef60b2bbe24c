"""Posterior tables: of several variables for one case, and of one variable for many cases."""

from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import cast

import numpy as np

from unswayed.core.errors import InputError, checked_number, listed
from unswayed.core.schema import Evidence
from unswayed.networks import Discrete, Network
from unswayed.networks.inference.circuits import Batch, Circuit, batches, circuit_for, one_case, part
from unswayed.networks.inference.contraction import SAFE_TOTAL, contract, log, normalised, unscaled
from unswayed.networks.inference.densities import log_t, predictive
from unswayed.networks.inference.factors import gather, mean_factors
from unswayed.networks.inference.paths import MEMORY_LIMIT, check_memory, chunks

_SPARSE = 0.2  # the share of possible states below which skipping the others pays


def impossible(network: Network, evidence: Evidence) -> InputError:
    """The error for evidence of probability zero."""
    nodes = [(network.nodes[variable], value) for variable, value in evidence.items()]
    values = listed(f"{node.name}={node.states[int(value)] if node.states else value}" for node, value in nodes)
    return InputError(f"The evidence is impossible under the model: {values} has probability zero.")


def marginal(
    network: Network,
    variables: Sequence[int],
    evidence: Evidence = MappingProxyType({}),
    *,
    memory_limit: float = MEMORY_LIMIT,
) -> np.ndarray:
    """Pr(variables | evidence), with one axis for each of the distinct, discrete `variables` in the order given."""
    batch = one_case(network, evidence)
    circuit = circuit_for(network, batch, tuple(map(int, variables)))
    check_memory(circuit.peak, memory_limit)
    table, log_total = contract(circuit.path, mean_factors(network, circuit, batch))
    if log_total[0] == -np.inf:
        raise impossible(network, evidence)
    return np.asarray(table[..., 0], order="C")


def posteriors(network: Network, target: int, cases: np.ndarray, *, memory_limit: float = MEMORY_LIMIT) -> np.ndarray:
    """Pr(target | case) for each row of a case array, and a row of NaN where the case is impossible."""
    found = np.empty((len(cases), network.sizes[target]))
    for rows, batch in batches(network, cases):
        circuit = circuit_for(network, batch, (int(target),))
        check_memory(circuit.peak, memory_limit)
        if circuit.is_product(target):
            found[rows] = normalised(_class_logs(network, target, circuit, batch), 0).T
            continue
        if (possible := _possible_states(network, target, circuit, batch)).mean() < _SPARSE:
            joint = sparse_joint(network, target, possible, batch, memory_limit)
            is_safe = joint.sum(axis=0) >= SAFE_TOTAL
            found[rows[is_safe]] = (joint[:, is_safe] / joint[:, is_safe].sum(axis=0)).T
            rows, batch = rows[~is_safe], part(batch, np.flatnonzero(~is_safe))
        for chunk in chunks(len(rows), circuit.peak, memory_limit):
            found[rows[chunk]] = contract(circuit.path, mean_factors(network, circuit, part(batch, chunk)))[0].T
    return found


def completed(network: Network, target: int, variables: Sequence[int], evidence: Evidence) -> np.ndarray:
    """Pr(variables | target, evidence), with the target first, where nothing is summed out and no path is needed.

    Every table that holds one of the `variables` must hold only them, the target and the evidence, or else be barren.
    """
    axes = {variable: axis for axis, variable in enumerate((target, *variables))}
    sizes, terms = [network.sizes[variable] for variable in axes], []
    for node, parents in enumerate(network.parents):
        free = [axes.get(member, -1) for member in (*parents, node) if member not in evidence]
        if any(free) and min(free) >= 0:
            at = tuple(int(evidence[member]) if member in evidence else slice(None) for member in (*parents, node))
            table = cast(Discrete, network.nodes[node]).table[at]
            shape = [size if axis in free else 1 for axis, size in enumerate(sizes)]
            order = sorted(range(len(free)), key=free.__getitem__)
            terms.append((min(filter(None, free)), table.transpose(order).reshape(shape)))
    logs = np.zeros([sizes[0], *[1] * len(variables)])
    with np.errstate(divide="ignore", invalid="ignore"):
        for _, table in sorted(terms, key=lambda term: -term[0]):  # last axes first, so that the sum grows in long runs
            logs = logs + np.log(table)
    rows = normalised(logs.reshape(len(logs), -1), 1)
    rows[np.isnan(rows[:, 0])] = 0.0
    return rows.reshape(sizes)


def with_sample_size(network: Network, sample_size: float) -> Network:
    """The network with the counts `sample_size * Pr(parents)` on each row of its tables."""
    sample_size = checked_number("sample_size", sample_size, ends="()")
    nodes = [
        replace(node, counts=sample_size * marginal(network, parents)) if isinstance(node, Discrete) else node
        for node, parents in zip(network.nodes, network.parents, strict=True)
    ]
    return replace(network, nodes=tuple(nodes))


def _class_logs(network: Network, target: int, circuit: Circuit, batch: Batch) -> np.ndarray:
    """log Pr(target, case) where nothing else is summed out: one term for each node."""
    total = np.zeros((network.sizes[target], batch.size))
    for family in circuit.tables:
        total += gather(log(family.table), family, batch, at_gap=0.0)
    for family in circuit.densities:
        total += log_t(predictive(network, family, batch))
    return total


def _possible_states(network: Network, target: int, circuit: Circuit, batch: Batch) -> np.ndarray:
    """For each state of the target and each case, False if a single table is seen to rule the state out."""
    possible = np.ones((network.sizes[target], batch.size), bool)
    if target in batch.columns or circuit.densities or circuit.clusters:
        return possible
    for family in circuit.tables:
        if target in family.free and family.read and not family.table.all():
            others = tuple(axis for axis, variable in zip(family.axes, family.free, strict=False) if variable != target)
            possible &= (
                gather(family.table.max(others, keepdims=True) > 0, family, batch).reshape(len(possible), -1) > 0
            )
    return possible


def sparse_joint(network: Network, target: int, possible: np.ndarray, batch: Batch, memory_limit: float) -> np.ndarray:
    """Pr(target, case), by taking each possible pair of a state and a case as a case of its own."""
    joint = np.zeros(possible.shape)
    states, cases = np.nonzero(possible)
    circuit = circuit_for(network, Batch({**batch.columns, target: states}, batch.gaps), whole=True)
    for chunk in chunks(len(cases), circuit.peak, memory_limit):
        pairs = part(batch, cases[chunk])
        pairs = pairs._replace(columns={**pairs.columns, target: states[chunk]})
        joint[states[chunk], cases[chunk]] = unscaled(circuit.path, mean_factors(network, circuit, pairs))
    return joint
