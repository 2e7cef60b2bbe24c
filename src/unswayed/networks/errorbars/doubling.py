"""Network doubling (Hooper, Abbasi-Yadkori, Greiner and Hoehn, UAI 2009).

Two cases that share the parameters form one network, in which the square of the query is itself a query. The names
are the paper's: q1 is the plug-in mean, q2 and v2 are the mean and variance in that network, and q3, v3, q4 and v4 are
two corrections of those.
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed.networks.errorbars.delta import delta_moments, row_weights
from unswayed.networks.errorbars.distributions import beta_spread
from unswayed.networks.errorbars.query import MethodResult, Query, remembered
from unswayed.networks.inference.circuits import EVENT, Batch, Circuit, Family
from unswayed.networks.inference.contraction import Factor, Logs, contract
from unswayed.networks.inference.densities import Predictive, log_t, predictive
from unswayed.networks.inference.factors import constant_factors, gather
from unswayed.networks.inference.paths import Path, find_path

_ITERATIONS = 200
_SETTLED = 1e-12  # the relative change at which the iteration ends
_NO_VARIANCE = 1e-13  # v2 is a difference of two products, and below this share of them it is their rounding error
_NO_SHIFT = 1e-9  # where there is no variance, q2 this near q1 in ratio differs by rounding alone
_CERTAIN = 1 - 1e-12  # evidence this likely to recur makes the shift 0 / 0


class Doubled(NamedTuple):
    """q1, q2 and v2 of the less likely side, the event or (where `flipped`) its complement; and log Pr(e), log M."""

    probability: np.ndarray
    flipped: np.ndarray
    q1: np.ndarray
    q2: np.ndarray
    v2: np.ndarray
    log_once: np.ndarray
    log_twice: np.ndarray


def raw(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    """q2 and v2: the moments of the query once the evidence has been seen twice."""
    moments = _moments(query, circuit, batch)
    return _answer(query, moments, moments.q2, moments.v2, "doubling-raw")


def simple(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    """q3 = q1 - d with d = q2 - q1, and v3 = (v2 + 2d²) / (1 + 4d(1 - 2q3) / (q3(1 - q3) + v3))."""
    moments = _moments(query, circuit, batch)
    gap = moments.q2 - moments.q1
    mean = moments.q1 - gap
    variance = _fixed_point(mean, moments.v2, moments.v2 + 2 * gap**2, gap)
    return _checked(query, circuit, batch, moments, mean, variance, "doubling-simple")


def adjusted(query: Query, circuit: Circuit, batch: Batch) -> MethodResult:
    """q4 and v4, in ratios that neither underflow nor depend on units.

    With μ = Pr(e) and M = Pr(e, e), the shift q1 - q4 is d (1 - 2μ + M/μ) / (1 - M/μ). Where the evidence holds a
    density it is d, the limit as μ and M/μ go to 0.
    """
    moments = _moments(query, circuit, batch)
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        once, again = np.exp(moments.log_once), np.exp(moments.log_twice - moments.log_once)
        is_limit = again > _CERTAIN
        for family in circuit.densities:
            is_limit = is_limit | ~np.isnan(batch.columns[family.node])
        shift = (moments.q2 - moments.q1) * np.where(is_limit, 1.0, (1 - 2 * once + again) / (1 - again))
        share = np.exp(np.minimum(2 * moments.log_once - moments.log_twice, 0))  # μ² / M
    mean = moments.q1 - shift
    top = moments.v2 + (moments.q2 - mean) ** 2 - 2 * share * shift**2
    variance = _fixed_point(mean, moments.v2, top, share * shift)
    return _checked(query, circuit, batch, moments, mean, variance, "doubling")


def doubled_cells(circuit: Circuit) -> int:
    """The numbers held for one case, with the copies made while a factor is built."""
    return 2 * _doubled_path(circuit).peak


@remembered
def _doubled_path(circuit: Circuit) -> Path:
    return find_path(circuit.scopes, tuple(size**2 for size in circuit.sizes), (EVENT,))


def _moments(query: Query, circuit: Circuit, batch: Batch) -> Doubled:
    network, states = query.network, circuit.sizes[EVENT]
    yes, no, log_once = query.plug_in(circuit, batch)
    factors: list[Factor] = [_doubled_table(query, family, batch) for family in circuit.tables]
    factors += [_doubled_density(predictive(network, family, batch)) for family in circuit.densities]
    for factor in constant_factors(circuit, batch, query.event):
        flat = factor.reshape(-1, factor.shape[-1])
        factors.append(_paired(flat[:, None] * flat, factor.shape[:-1]))
    table, log_twice = contract(_doubled_path(circuit), factors)
    table = table.reshape(states, states, -1)
    both, one, neither = table[-1, -1], table[-1, :-1].sum(axis=0), table[:-1, :-1].sum(axis=(0, 1))
    flipped, variance = yes > no, both * neither - one**2
    q1, q2 = np.minimum(yes, no), one + np.where(flipped, neither, both)
    is_fixed = variance <= _NO_VARIANCE * one**2
    q2 = np.where(is_fixed & (np.abs(q2 - q1) <= _NO_SHIFT * q1), q1, q2)
    return Doubled(yes, flipped, q1, q2, np.where(is_fixed, 0.0, variance), log_once, log_twice)


def _doubled_table(query: Query, family: Family, batch: Batch) -> np.ndarray:
    """A table's factor in the doubled network.

    θ[x1|u1] θ[x2|u2], plus θ[x1|u] ([x1 = x2] - θ[x2|u]) / (α + 1) where u1 = u2 = u.
    """
    cells = gather(family.table, family, batch)
    width = cells.shape[-2] if family.node in family.free else 1
    mean = cells.reshape(-1, width, cells.shape[-1])
    weight = gather(row_weights(query.network)[family.node], family, batch).reshape(mean.shape)
    doubled, rows = mean[:, :, None, None] * mean, np.arange(len(mean))
    doubled[rows, :, rows] += (weight * mean)[:, :, None] * (np.eye(width)[..., None] - mean[:, None])
    return _paired(doubled, cells.shape[:-1])


def _doubled_density(value: Predictive) -> Logs:
    """Two t densities, or where both cases use one row, the bivariate t_ν(Xb, s²(I + XVX')) at (y, y)."""
    single, widening = log_t(value), 1 + 2 * value.leverage
    together = -math.log(2 * math.pi) - 2 * value.log_scale - np.log(widening) / 2
    together = together - (value.dof + 2) / 2 * np.log1p(2 * value.residual**2 / (value.dof * widening))
    flat = single.reshape(-1, single.shape[-1])
    doubled, rows = flat[:, None] + flat, np.arange(len(flat))
    doubled[rows, rows] = np.where(value.seen, together, 0.0).reshape(flat.shape)
    return Logs(_paired(doubled, single.shape[:-1]))


def _paired(doubled: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A doubled factor with one axis for each variable's pair of states, from (first case, second case, batch)."""
    count = len(shape)
    order = [axis + copy * count for axis in range(count) for copy in (0, 1)]
    return doubled.reshape(*shape, *shape, -1).transpose(*order, 2 * count).reshape(*(size**2 for size in shape), -1)


def _fixed_point(mean: np.ndarray, start: np.ndarray, top: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Iterate v = top / (1 + 4 shift (1 - 2 mean) / (mean (1 - mean) + v)) from `start`; NaN if it does not settle."""
    variance, pull, most = start, 4 * shift * (1 - 2 * mean), mean * (1 - mean)
    with np.errstate(all="ignore"):
        for _ in range(_ITERATIONS):
            previous, variance = variance, top / (1 + pull / (most + variance))
            if not (is_moving := np.abs(variance - previous) > _SETTLED * np.abs(variance)).any():
                break
    return np.where(shift == 0, top, np.where(is_moving, np.nan, variance))


def _checked(
    query: Query, circuit: Circuit, batch: Batch, moments: Doubled, mean: np.ndarray, variance: np.ndarray, name: str
) -> MethodResult:
    """The answer with these moments or, where they are not those of any probability, with the delta method's."""
    is_valid = (variance > 0) & (variance < mean * (1 - mean)) | (moments.q2 == moments.q1) | np.isnan(moments.q1)
    if is_valid.all():
        return _answer(query, moments, mean, variance, name)
    mean = np.where(is_valid, mean, moments.q1)
    variance = np.where(is_valid, variance, delta_moments(query, circuit, batch)[2])
    return _answer(query, moments, mean, variance, np.where(is_valid, name, f"delta ({name} broke down)"))


def _answer(query: Query, moments: Doubled, mean: np.ndarray, variance: np.ndarray, method: object) -> MethodResult:
    yes, no = np.where(moments.flipped, [1 - mean, mean], [mean, 1 - mean])
    return MethodResult(moments.probability, beta_spread(query, yes, no, variance), method)
