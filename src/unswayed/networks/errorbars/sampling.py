"""Posterior sampling: draw the parameters, and answer the query exactly under each draw, a batch at a time."""

import math
from typing import cast

import numpy as np

from unswayed.core.odds import least_reaching
from unswayed.core.parallel import mapped, worker_count
from unswayed.core.progress import progress
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.errorbars.cumulants import cell_counts
from unswayed.networks.errorbars.draws import draw_rows
from unswayed.networks.errorbars.query import MethodResult, Query, Spread
from unswayed.networks.inference.circuits import PREDICTIVE_DRAWS, Batch, Circuit, Cluster, Family, case_of
from unswayed.networks.inference.clusters import Parameters, draw_parameters, solve
from unswayed.networks.inference.contraction import Factor, Logs, contract
from unswayed.networks.inference.factors import cluster_logs, constant_factors, gather
from unswayed.networks.inference.paths import check_memory, chunks

FEWEST_DRAWS = 2_000
_MOST_DRAWS = 20_000
_AMPLE_WORK = 2e8  # draws are added beyond the fewest up to this much work
_DRAWS_A_CHUNK = 2_000  # at most, so that threads have chunks to share


def sampling(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    """The moments and quantiles of the sampled probabilities. All cases share the draws."""
    probability = query.plug_in(circuit, batch)[0]
    possible = np.flatnonzero(~np.isnan(np.broadcast_to(probability, batch.size)))
    cases = [case_of(batch, position) for position in possible.tolist()]
    spread = np.full((5, batch.size), np.nan)
    if cases:
        samples, tail = sample(query, circuit, cases), (1 - query.coverage) / 2
        below = (samples < least_reaching(query.threshold)).mean(axis=1)
        ends = np.quantile(samples, [tail, 1 - tail], axis=1, method="weibull")
        spread[:, possible] = samples.mean(axis=1), samples.var(axis=1, ddof=1), *ends, below
    return MethodResult(probability, Spread(*spread), "sampling")


def work_of_a_draw(network: Network, circuit: Circuit, cases: int) -> float:
    """The work of one draw for so many cases, in units of about one multiplication."""
    gaussians = circuit.cluster_cells // PREDICTIVE_DRAWS + 30 * len(circuit.densities)
    each = circuit.path.work + circuit.path.cells + 3 * len(circuit.scopes) + 2 * gaussians
    return 40 * _drawn_cells(network, circuit, cases) + cases * each


def draw_count(query: Query, circuit: Circuit) -> int:
    """The draws asked for or, by default, more where they are cheap; enough to put 25 in each tail."""
    if query.draws is not None:
        return query.draws
    cheap = min(_MOST_DRAWS, 1000 * int(_AMPLE_WORK / work_of_a_draw(query.network, circuit, query.rows) / 1000))
    return max(FEWEST_DRAWS, cheap, min(round(50 / (1 - query.coverage)), 5 * _MOST_DRAWS))


def sample(query: Query, circuit: Circuit, cases: list[Batch]) -> np.ndarray:
    """The probability of the event for each case and draw. Each chunk has its own seed, whichever thread runs it."""
    network, count, limit = query.network, draw_count(query, circuit), query.memory_limit / 2
    cells = draw_cells(network, circuit, len(cases))
    check_memory(2 * cells, query.memory_limit)
    step = min(_DRAWS_A_CHUNK, chunks(count, cells, limit)[0].stop)
    workers = max(1, int(min(worker_count(query.n_jobs), limit / (8 * cells * step))))

    def run(start: int) -> np.ndarray:
        return _chunk(query, circuit, cases, min(step, count - start), np.random.default_rng([query.seed, start]))

    samples, starts = np.empty((len(cases), count)), range(0, count, step)
    with progress("Sampling the posterior") as update:
        for start, values in zip(starts, mapped(run, starts, workers), strict=True):
            samples[:, start : start + step] = values
            update(min(1, (start + step) / count))
    return samples


def draw_cells(network: Network, circuit: Circuit, cases: int) -> int:
    """The numbers held for one draw."""
    return circuit.path.peak + 3 * _drawn_cells(network, circuit, cases) + circuit.cluster_cells // PREDICTIVE_DRAWS


def _drawn_cells(network: Network, circuit: Circuit, cases: int) -> int:
    cells = sum(cast(Gaussian, network.nodes[node]).coefficients.size * 2 for node in _gaussians(circuit))
    for family in circuit.tables:
        if family.free and cases > 1:
            cells += family.table.size
        elif family.free:
            cells += math.prod(circuit.sizes[variable] for variable in family.free) * (1 + (family.node in family.read))
    return cells


def _gaussians(circuit: Circuit) -> list[int]:
    members = [member for cluster in circuit.clusters for member in cluster.members]
    return members + [family.node for family in circuit.densities if family.free]


def _chunk(query: Query, circuit: Circuit, cases: list[Batch], count: int, rng: np.random.Generator) -> np.ndarray:
    """The probability of the event in each case, under `count` draws of the parameters."""
    network = query.network
    gaussians = {node: draw_parameters(cast(Gaussian, network.nodes[node]), count, rng) for node in _gaussians(circuit)}
    if len(cases) == 1:
        per_case = iter([[_draw_needed(network, family, cases[0], count, rng) for family in circuit.tables]])
    else:
        tables = [_draw_whole(network, family, count, rng) for family in circuit.tables]
        per_case = ([_read(*pair, case) for pair in zip(tables, circuit.tables, strict=True)] for case in cases)
    samples = np.empty((len(cases), count))
    for position, (case, factors) in enumerate(zip(cases, per_case, strict=True)):
        factors += _gaussian_factors(query, circuit, case, gaussians)
        factors += constant_factors(circuit, case, query.event)
        samples[position] = contract(circuit.path, factors)[0][-1]
    return samples


def _draw_needed(network: Network, family: Family, case: Batch, count: int, rng: np.random.Generator) -> Factor:
    """Draws of only those cells that one case reads. The other states of an observed node are drawn as one."""
    node = cast(Discrete, network.nodes[family.node])
    if _cancels(family, case, len(node.states)):
        return np.ones((*(network.sizes[variable] for variable in family.free), 1))
    means, counts = gather(node.table, family, case), gather(cell_counts(node), family, case)
    if family.node in family.free:
        return draw_rows(means[..., 0], counts[..., 0], count, rng)
    drawn = draw_rows(np.concatenate([means, 1 - means], axis=-1), counts, count, rng)
    return Logs(drawn.values[..., 0, :]) if isinstance(drawn, Logs) else drawn[..., 0, :]


def _draw_whole(network: Network, family: Family, count: int, rng: np.random.Generator) -> Factor:
    node = cast(Discrete, network.nodes[family.node])
    return draw_rows(node.table, cell_counts(node), count, rng) if family.free else node.table[..., None]


def _read(drawn: Factor, family: Family, case: Batch) -> Factor:
    """The cells of a drawn table that one case reads."""
    values = drawn.values if isinstance(drawn, Logs) else drawn
    if _cancels(family, case, values.shape[-2]):
        return np.ones((*(values.shape[axis] for axis in family.axes[: len(family.free)]), 1))
    cells = values.transpose(*family.axes, -1)[
        (..., *[case.columns[variable] for variable in family.read], slice(None))
    ]
    return Logs(cells) if isinstance(drawn, Logs) else cells


def _cancels(family: Family, case: Batch, states: int) -> bool:
    """Whether the factor is a constant, which drops out of the ratio: it has no free variable, or reads a gap."""
    return not family.free or (family.node in family.read and case.columns[family.node] == states)


def _gaussian_factors(query: Query, circuit: Circuit, case: Batch, draws: dict[int, Parameters]) -> list[Factor]:
    factors: list[Factor] = []
    for cluster in [*(Cluster((), (family.node,), family.free, 0) for family in circuit.densities), *circuit.clusters]:
        if cluster.hidden or cluster.free:
            solved = solve(query.network, cluster, case, draws)
            factors.append(Logs(cluster_logs(circuit, cluster, solved, query.event)[..., 0, :]))
        else:
            factors.append(np.ones(1))
    return factors
