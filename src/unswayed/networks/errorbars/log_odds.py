"""Intervals on the scale of the log-odds, where evidence adds up and so comes out near normal."""

from functools import reduce

import numpy as np

from unswayed.core.odds import logistic
from unswayed.networks.errorbars.cumulants import cell_cumulants, density_cumulants
from unswayed.networks.errorbars.delta import delta_cells, linearised
from unswayed.networks.errorbars.distributions import log_odds_spread, normal_quadrature
from unswayed.networks.errorbars.query import MethodResult, Query
from unswayed.networks.inference.circuits import EVENT, Batch, Circuit
from unswayed.networks.inference.contraction import log
from unswayed.networks.inference.densities import predictive
from unswayed.networks.inference.factors import gather

_NODES, _WEIGHTS = normal_quadrature(5, 15)


def log_odds(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    """Three cumulants of the log-odds: exact where the model is a plain product, and otherwise from derivatives.

    There, each row of parameters multiplies Pr(event, e) by a factor of mean 1 and some variance v. Taken as a gamma
    variable, its logarithm has the cumulants -v/2, v + v²/2 and -v², to second order. So too for Pr(no event, e).
    """
    if is_product(query, circuit):
        return from_cumulants(query, circuit, batch, product_cumulants(query, circuit, batch))
    yes, no, (both, for_yes, for_no) = linearised(query, circuit, batch, each_side=True)
    lean = for_yes - for_no
    centre = log(yes) - log(no) - lean.sum(axis=0) / 2
    variance = (both * (1 + np.minimum(both, 1) / 2)).sum(axis=0)
    third = -(both * np.clip(lean, -both, both)).sum(axis=0)
    return MethodResult(yes, log_odds_spread(query, centre, variance, third), "log-odds")


def log_odds_cells(query: Query, circuit: Circuit) -> int:
    """The numbers held for one case, quadrature included."""
    return 150 + (circuit.peak + 24 * max(circuit.sizes) if is_product(query, circuit) else delta_cells(circuit))


def is_product(query: Query, circuit: Circuit) -> bool:
    """Whether the event's one variable is all that is summed over: naive Bayes, or any case with nothing missing."""
    return len(query.event) == 1 and circuit.is_product(next(iter(query.event)))


def from_cumulants(query: Query, circuit: Circuit, batch: Batch, cumulants: np.ndarray) -> MethodResult:
    """The answer, given `product_cumulants`."""
    return MethodResult(query.plug_in(circuit, batch)[0], log_odds_spread(query, *cumulants[:3]), "log-odds")


def product_cumulants(query: Query, circuit: Circuit, batch: Batch) -> np.ndarray:
    """Four cumulants of the log-odds for each case.

    Each state's log-likelihood is a sum of independent terms, and the states are independent of each other, so for
    two states the cumulants are exact. More states are pooled two at a time.
    """
    network, ((target, inside),) = query.network, query.event.items()
    states = np.zeros((4, len(inside), batch.size))
    for family in circuit.tables:
        if family.free:
            table = cell_cumulants(network.nodes[family.node])[family.node == target]  # type: ignore[arg-type]
            by_order = family._replace(free=(EVENT, target), axes=(0, *(axis + 1 for axis in family.axes)))
            states += gather(table, by_order, batch, at_gap=0.0)
    for family in circuit.densities:
        if family.free:
            states += density_cumulants(predictive(network, family, batch))
    never = np.zeros((4, batch.size)) + np.array([[-np.inf], [0], [0], [0]])
    sides = [list(states[:, mask].swapaxes(0, 1)) or [never] for mask in (inside, ~inside)]
    yes, no = (reduce(_pooled, side) for side in sides)
    with np.errstate(invalid="ignore"):
        return yes + np.array([[-1], [1], [-1], [1]]) * no


def _pooled(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Approximate cumulants of log(e^X + e^Y) = Y + softplus(X - Y), for independent X and Y.

    It is pX + (1 - p)Y, with p the mean slope of the softplus, plus a remainder in X - Y, which is taken as normal.
    """
    first, second = np.where(first[0] < second[0], [first, second], [second, first])
    is_possible, variance = first[0] > -np.inf, first[1] + second[1]
    gap = np.subtract(first[0], second[0], out=np.full(len(variance), -np.inf), where=is_possible)
    points = gap + np.sqrt(variance) * _NODES
    slopes, softplus = logistic(points), np.maximum(points, 0) + np.log1p(np.exp(-np.abs(points)))
    share, bend, gain = _WEIGHTS @ slopes, _WEIGHTS @ (slopes * (1 - slopes)), _WEIGHTS @ softplus
    pooled = [share**order * first[order - 1] + (1 - share) ** order * second[order - 1] for order in (2, 3, 4)]
    pooled[0] += np.maximum(_WEIGHTS @ (softplus - gain) ** 2 - share**2 * variance, 0)
    pooled[1] += 3 * bend * (share * first[1] - (1 - share) * second[1]) ** 2
    return np.stack([second[0] + gain, *pooled])
