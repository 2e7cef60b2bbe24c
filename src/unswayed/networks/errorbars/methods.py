"""The table of methods, the choice that `auto` makes, and the two ways in: one case, or a case array."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.progress import progress
from unswayed.core.schema import Evidence
from unswayed.networks import Network
from unswayed.networks.errorbars import doubling
from unswayed.networks.errorbars.delta import delta, delta_cells
from unswayed.networks.errorbars.distributions import NO_VARIANCE
from unswayed.networks.errorbars.log_odds import from_cumulants, is_product, log_odds, log_odds_cells, product_cumulants
from unswayed.networks.errorbars.query import MethodResult, Query, Spread
from unswayed.networks.errorbars.sampling import FEWEST_DRAWS, draw_cells, draw_count, sampling, work_of_a_draw
from unswayed.networks.inference.circuits import Batch, Circuit, batches, one_case, part
from unswayed.networks.inference.exact import impossible
from unswayed.networks.inference.factors import Event
from unswayed.networks.inference.paths import check_memory, chunks

# What `auto` spends on sampling in one call, in the units of `work_of_a_draw`.
_WORK_WITHOUT_CUMULANTS = 1e10
_WORK_WITH_CUMULANTS = 5e8
_MOST_KURTOSIS = 1.5  # up to which three cumulants describe the log-odds


class Posterior(NamedTuple):
    """A probability with its posterior: numbers for one case, and arrays with an entry a row for a case array.

    `below` is the posterior probability that the true value is under the threshold. `exact` is False where
    `probability` is a Monte Carlo estimate. All but `probability` are NaN if the network has no counts.
    """

    probability: Any
    mean: Any
    variance: Any
    lower: Any
    upper: Any
    below: Any
    method: Any
    exact: Any


class Method(NamedTuple):
    """How to answer for a batch, and how many numbers that holds for each case."""

    run: Callable[[Query, Circuit, Batch], MethodResult]
    cells: Callable[[Query, Circuit], int]


def _plug_in(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    return MethodResult(query.plug_in(circuit, batch)[0], _UNKNOWN_SPREAD, "plug-in")


def _sampling_instead(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    return sampling(query, circuit, batch)._replace(method="sampling (no closed form)")


def _cumulants_or_sampling(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    """Exact cumulants, but sampling for the cases whose log-odds are far from normal, as tiny counts make them."""
    cumulants = product_cumulants(query, circuit, batch)
    answer = from_cumulants(query, circuit, batch, cumulants)
    is_heavy_tailed = cumulants[3] > _MOST_KURTOSIS * cumulants[1] ** 2 + NO_VARIANCE
    if not (doubtful := np.flatnonzero(is_heavy_tailed & np.isfinite(cumulants[0]))).size:
        return answer
    method = np.full(batch.size, answer.method, object)
    method[doubtful] = "sampling"
    for whole, values in zip(answer.spread, sampling(query, circuit, part(batch, doubtful)).spread, strict=True):
        whole[doubtful] = values
    return answer._replace(method=method)


def _sampling_cells(query: Query, circuit: Circuit) -> int:
    return circuit.peak + 6 * draw_count(query, circuit)


def _doubling_cells(query: Query, circuit: Circuit) -> int:
    return max(doubling.doubled_cells(circuit), delta_cells(circuit))


_UNKNOWN_SPREAD = Spread(*np.full((5, 1), np.nan))
_PLUG_IN = Method(_plug_in, lambda query, circuit: circuit.peak)

METHODS = {
    "delta": Method(delta, lambda query, circuit: delta_cells(circuit)),
    "doubling-raw": Method(doubling.raw, _doubling_cells),
    "doubling-simple": Method(doubling.simple, _doubling_cells),
    "doubling": Method(doubling.adjusted, _doubling_cells),
    "log-odds": Method(log_odds, log_odds_cells),
    "sampling": Method(sampling, _sampling_cells),
}


def error_bars(
    network: Network, event: Event, evidence: Evidence, *, method: str = "auto", **options: Any
) -> Posterior:
    """The bars of one case. `event` maps each variable to a boolean mask over its states, or a Gaussian's interval.

    The options are those of `Query`: `coverage`, `threshold`, `seed`, `draws`, `memory_limit` and `n_jobs`.
    """
    query, batch = Query(network, event, 1, **options), one_case(network, evidence)
    circuit = query.circuit(batch, method)
    chosen = _chosen(method, query, circuit, cases=1)
    check_memory(chosen.cells(query, circuit), query.memory_limit)
    probability, spread, name = chosen.run(query, circuit, batch)
    if (value := probability.item()) != value:
        raise impossible(network, evidence)
    mean, variance, lower, upper, below = [values.item() for values in spread]
    name = name if isinstance(name, str) else name.item()
    return Posterior(value, mean, variance, lower, upper, below, name, circuit.is_exact)


def error_bars_of_cases(
    network: Network, event: Event, cases: np.ndarray, *, method: str = "auto", **options: Any
) -> Posterior:
    """`error_bars` for each row of a case array. The numbers of an impossible case are NaN."""
    query, done = Query(network, event, len(cases), **options), 0
    numbers, names, exact = np.empty((6, len(cases))), np.empty(len(cases), object), np.empty(len(cases), bool)
    with progress("Error bars") as update:
        for rows, batch in _batches(query, cases):
            circuit = query.circuit(batch, method)
            chosen = _chosen(method, query, circuit, batch.size)
            exact[rows] = circuit.is_exact
            for chunk in chunks(batch.size, chosen.cells(query, circuit), query.memory_limit):
                probability, spread, names[rows[chunk]] = chosen.run(query, circuit, part(batch, chunk))
                for whole, values in zip(numbers, (probability, *spread), strict=True):
                    whole[rows[chunk]] = values
                done += chunk.stop - chunk.start
                update(done / len(cases))
    numbers[:, np.isnan(numbers[0])] = np.nan
    return Posterior._make((*numbers, names, exact))


def _batches(query: Query, cases: np.ndarray) -> Iterator[tuple[np.ndarray, Batch]]:
    """The cases in batches. Those with no gap at an inner node go apart, since they may have exact cumulants."""
    network = query.network
    gaps = np.isnan(cases[:, sorted(set(range(len(network.nodes))) - set(network.leaves))])
    is_whole = ~gaps[:, ~gaps.all(axis=0)].any(axis=1)
    for group in (np.flatnonzero(is_whole), np.flatnonzero(~is_whole)):
        for rows, batch in batches(network, cases if len(group) == len(cases) else cases[group], query.event):
            yield group[rows], batch


def _chosen(name: str, query: Query, circuit: Circuit, cases: int) -> Method:
    """The method for a batch of so many cases."""
    network = query.network
    if not network.has_counts:
        return _PLUG_IN
    if circuit.clusters:
        return METHODS["sampling"] if name in ("auto", "sampling") else Method(_sampling_instead, _sampling_cells)
    if name != "auto":
        return METHODS[name]
    has_cumulants = is_product(query, circuit)
    allowance = cases / query.rows * (_WORK_WITH_CUMULANTS if has_cumulants else _WORK_WITHOUT_CUMULANTS)
    if (
        FEWEST_DRAWS * work_of_a_draw(network, circuit, cases) > allowance
        or 16 * max(draw_cells(network, circuit, cases), _sampling_cells(query, circuit)) > query.memory_limit
    ):
        return METHODS["log-odds"]
    if has_cumulants and network.sizes[next(iter(query.event))] <= 2:
        return Method(_cumulants_or_sampling, _sampling_cells)
    return METHODS["sampling"]
