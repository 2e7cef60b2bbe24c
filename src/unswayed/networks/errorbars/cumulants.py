"""The first four cumulants of each term of a log-likelihood, exactly, under the posterior. The order is axis 0."""

import math

import numpy as np

from unswayed.networks import Discrete
from unswayed.networks.errorbars.query import remembered
from unswayed.networks.inference.contraction import log
from unswayed.networks.inference.densities import Predictive

FEWEST_COUNTS = 1e-6  # a row with no counts at all is the limit of ever fewer
_LEAST_SHAPE = 1e-30  # of a gamma variable, whose fourth cumulant grows as its inverse to the fourth power


def cell_counts(node: Discrete) -> np.ndarray:
    """For each cell of the table, the count α of its row; infinite where the table is fixed."""
    return np.broadcast_to(np.inf if node.counts is None else node.counts[..., None], node.table.shape)


def _polygammas(values: np.ndarray) -> np.ndarray:
    """ψ and its first three derivatives: the cumulants of the logarithm of a gamma variable."""
    from scipy.special import digamma, zeta

    return np.stack([digamma(values), zeta(2, values), -2 * zeta(3, values), 6 * zeta(4, values)])


@remembered
def cell_cumulants(node: Discrete) -> tuple[np.ndarray, np.ndarray]:
    """The cumulants of log θ for each cell, ψ⁽ᵏ⁾(α θ) - ψ⁽ᵏ⁾(α); and those of log G, without the second term.

    A row is independent gamma variables G over their sum, so the latter serve for ratios within one row.
    """
    counts = cell_counts(node)
    is_random = np.isfinite(counts) & (node.table > 0)
    totals = np.where(is_random, np.maximum(counts, FEWEST_COUNTS), 1.0)
    fixed = np.stack([log(node.table), *np.zeros((3, *node.table.shape))])
    gammas = _polygammas(np.maximum(totals * node.table, _LEAST_SHAPE))
    return np.where(is_random, gammas - _polygammas(totals), fixed), np.where(is_random, gammas, fixed)


def density_cumulants(value: Predictive) -> np.ndarray:
    """The cumulants of log N(y; xβ, σ²), up to a constant in the first; 0 at a gap.

    With residual r and leverage h, their generating function is, but for a term -t log s,
    log Γ((ν+t)/2) - log Γ(ν/2) - t/2 log(ν/2) - log(1 + ht)/2 - (ν+t)/2 log(1 + r²t / (ν (1 + ht))).
    """
    square, leverage, half = value.residual**2, value.leverage, value.dof / 2
    excess, gammas = square / value.dof, _polygammas(half)
    cumulants, earlier = [], np.zeros(1)  # earlier = ((h + r²/ν)^(k-1) - h^(k-1)) / (r²/ν)
    for order in range(1, 5):
        ratio = earlier * (leverage + excess) + leverage ** (order - 1)
        series = (leverage**order + square * ratio) / order - excess * earlier / max(order - 1, 1)
        cumulants.append(gammas[order - 1] / 2**order + (-1) ** order * math.factorial(order) / 2 * series)
        earlier = ratio
    cumulants[0] = cumulants[0] - np.log(half) / 2 - value.log_scale
    return np.where(value.seen, cumulants, 0.0)
