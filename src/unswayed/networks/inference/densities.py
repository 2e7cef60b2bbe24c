"""The t density that a Gaussian variable predicts when its regressors are known."""

from typing import Any, NamedTuple, cast

import numpy as np

from unswayed.networks import Gaussian, Network
from unswayed.networks.inference.circuits import Batch, Family, discrete_parents
from unswayed.networks.inference.paths import Scope

NORMAL_DOF = 1e100  # stands in for infinite degrees of freedom, so that one formula serves fixed rows too
FARTHEST = 1e30  # in standard deviations; the cumulants take an eighth power
_LARGEST = 1e120  # regressor, so that its square is finite


class Predictive(NamedTuple):
    """A value against its row's posterior: y - xb in units of s, the leverage xVx', log s, and ν.

    Where the value is a gap, `seen` is False and the rest is finite but meaningless.
    """

    residual: np.ndarray
    leverage: np.ndarray
    log_scale: np.ndarray
    dof: np.ndarray
    seen: np.ndarray


def row_numbers(network: Network, variable: int, free: Scope, batch: Batch) -> np.ndarray:
    """The node's row for each state of the variables `free` and each case. Axes that do not matter have length 1."""
    rows = np.zeros((1,) * (len(free) + 1), np.intp)
    for parent in discrete_parents(network, variable):
        size = network.sizes[parent]
        if parent in free:
            rows = rows * size + np.arange(size).reshape(-1, *(1,) * (len(free) - free.index(parent)))
        else:
            rows = rows * size + batch.columns[parent]
    return rows


def predictive(network: Network, family: Family, batch: Batch, value: Any = None) -> Predictive:
    """The node's observed value, or `value`, against each of its rows that the cases leave open."""
    node = cast(Gaussian, network.nodes[family.node])
    rows, width = row_numbers(network, family.node, family.free, batch), len(node.regressors) + 1
    value = np.atleast_1d(batch.columns[family.node] if value is None else value)
    regressors = network.parents[family.node][len(node.parents) :]
    design = [1.0, *(np.clip(np.nan_to_num(batch.columns[regressor]), -_LARGEST, _LARGEST) for regressor in regressors)]
    coefficients, spread = node.coefficients.reshape(-1, width), node.spread.reshape(-1, width, width)
    centre = sum(coefficients[rows, i] * design[i] for i in range(width))
    leverage = sum(spread[rows, i, j] * design[i] * design[j] for i in range(width) for j in range(width))
    scale, seen = np.sqrt(node.variance.ravel())[rows], ~np.isnan(value)
    residual = np.clip(np.where(seen, value - centre, 0.0) / scale, -FARTHEST, FARTHEST)
    dof = np.minimum(node.dof.ravel(), NORMAL_DOF)[rows]
    return Predictive(residual, np.clip(leverage, 0.0, FARTHEST), np.log(scale), dof, seen)


def log_t(value: Predictive) -> np.ndarray:
    """The log density of t_ν(xb, s²(1 + xVx')), and 0 at a gap."""
    from scipy.special import betaln

    dof, widening = value.dof, 1 + value.leverage
    constant = -betaln(dof / 2, 0.5) - np.log(dof * widening) / 2 - value.log_scale
    return np.where(value.seen, constant - (dof + 1) / 2 * np.log1p(value.residual**2 / (dof * widening)), 0.0)
