"""The joint table of each target with each test, from one pass forwards and one backwards.

Each state of each target is supposed in turn, as one case of a batch. Each test is a column that is blank in
every case, which keeps its factor in the circuit, and the belief in that factor gives its distribution in each case.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

from unswayed.core.schema import Cases, Evidence
from unswayed.networks import Network
from unswayed.networks.inference.beliefs import belief_cells, beliefs
from unswayed.networks.inference.circuits import Batch, Circuit, Family, batches, circuit_for, part
from unswayed.networks.inference.contraction import contract, normalised, trace
from unswayed.networks.inference.exact import impossible
from unswayed.networks.inference.factors import gather, mean_factors
from unswayed.networks.inference.paths import MEMORY_LIMIT, chunks

Item = TypeVar("Item")

# Tests with many parents can tie the whole network into one table, though each alone is cheap. Past this many
# multiplications, which take about a second, two halves are tried in place of the whole.
_WORTH_HALVING = 2e8


def marginals(
    network: Network, evidence: Evidence, targets: Sequence[int], *, memory_limit: float = MEMORY_LIMIT
) -> list[np.ndarray]:
    """Pr(target | evidence) for each of the discrete `targets`."""
    cases = _suppositions(network, evidence, targets)
    ((_, batch),) = batches(network, cases)
    circuit = circuit_for(network, batch, whole=True)
    if len(targets) > 1 and _is_dear(circuit.path.work * len(cases), circuit.peak, memory_limit):
        return [
            one for half in _halves(targets) for one in marginals(network, evidence, half, memory_limit=memory_limit)
        ]
    logs = np.empty(len(cases))
    for chunk in chunks(len(cases), circuit.peak, memory_limit):
        logs[chunk] = contract(circuit.path, mean_factors(network, circuit, part(batch, chunk)))[1]
    found = []
    for target, span in zip(targets, _spans(network, targets), strict=True):
        own = logs[span]
        if target in evidence:
            own[np.arange(len(own)) != evidence[target]] = -np.inf
        if own.max() == -np.inf:
            raise impossible(network, evidence)
        found.append(normalised(own, 0))
    return found


def joints(
    network: Network,
    evidence: Evidence,
    posteriors: Sequence[tuple[int, np.ndarray]],
    tests: Sequence[int],
    memory_limit: float,
) -> list[list[np.ndarray]]:
    """Pr(target, test | evidence) for each of `tests`, and within that for each target. All are discrete.

    `posteriors` pairs each target with its marginal.
    """
    targets, shares = [target for target, _ in posteriors], np.concatenate([shares for _, shares in posteriors])
    possible = np.flatnonzero(shares)
    cases = _suppositions(network, evidence, targets)[possible]
    ((_, batch),) = batches(network, cases)
    gaps = {test: np.full(len(cases), network.sizes[test]) for test in tests if test not in batch.columns}
    batch = Batch({**batch.columns, **gaps}, batch.gaps | {*gaps}, batch.size)
    circuit = circuit_for(network, batch, whole=True)
    cells = belief_cells(circuit.path) + circuit.cluster_cells
    if _is_dear(circuit.path.work * len(cases), cells, memory_limit):
        if len(tests) > 1:
            return [one for half in _halves(tests) for one in joints(network, evidence, posteriors, half, memory_limit)]
        if len(targets) > 1:
            parts = [joints(network, evidence, half, tests, memory_limit)[0] for half in _halves(posteriors)]
            return [parts[0] + parts[1]]
    tables = [np.zeros((len(shares), network.sizes[test])) for test in tests]
    for chunk in chunks(len(cases), cells, memory_limit):
        for table, given in zip(tables, _distributions(network, circuit, part(batch, chunk), tests), strict=True):
            table[possible[chunk]] = given.T
    spans = _spans(network, targets)
    return [[table[span] * shares[span, None] for span in spans] for table in tables]


def _distributions(network: Network, circuit: Circuit, batch: Batch, tests: Sequence[int]) -> Iterator[np.ndarray]:
    """Each test's states by the cases. A test with children has an indicator; a leaf's factor is over its parents."""
    factor_of = {family.node: index for index, family in enumerate(circuit.tables)}
    first_indicator = len(circuit.tables) + len(circuit.densities) + len(circuit.clusters)
    factor_of |= {variable: index for index, variable in enumerate(circuit.indicators, first_indicator)}
    forward = trace(circuit.path, mean_factors(network, circuit, batch))
    for test, belief in zip(tests, beliefs(circuit.path, forward, map(factor_of.__getitem__, tests)), strict=True):
        if test in circuit.indicators:
            yield belief
            continue
        family, size, column = circuit.tables[factor_of[test]], network.sizes[test], batch.columns[test]
        free = len(family.free)
        axes = (*family.axes[:free], family.axes[-1], *family.axes[free:-1])
        rows = gather(family.table, Family(test, (*family.free, test), family.read[:-1], axes), batch)
        unknown = (belief[..., None, :] * rows).sum(axis=tuple(range(free)))
        yield np.where(column == size, unknown, np.arange(size)[:, None] == column)


def _suppositions(network: Network, evidence: Evidence, targets: Sequence[int]) -> Cases:
    """A case for each state of each target: the evidence, and that state."""
    cases = np.full((sum(network.sizes[target] for target in targets), len(network.nodes)), np.nan)
    cases[:, list(evidence)] = list(evidence.values())
    for target, span in zip(targets, _spans(network, targets), strict=True):
        cases[span, target] = np.arange(network.sizes[target])
    return cases


def _spans(network: Network, targets: Sequence[int]) -> list[slice]:
    """The rows of `_suppositions` that belong to each target."""
    return [slice(*ends) for ends in pairwise(accumulate((network.sizes[target] for target in targets), initial=0))]


def _is_dear(work: int, cells: int, memory_limit: float) -> bool:
    return work > _WORTH_HALVING or 8 * cells > memory_limit


def _halves(items: Sequence[Item]) -> tuple[Sequence[Item], Sequence[Item]]:
    return items[: len(items) // 2], items[len(items) // 2 :]
