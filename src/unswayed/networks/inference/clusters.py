"""Gaussians that must be integrated out.

Given its parameters a cluster is jointly normal, so its likelihood is exact. The predictive likelihood has no closed
form: it is the mean of that over draws of the parameters.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np

from unswayed.networks import Gaussian, Network
from unswayed.networks.inference.circuits import PREDICTIVE_DRAWS, Batch, Cluster
from unswayed.networks.inference.densities import FARTHEST, NORMAL_DOF, row_numbers

_CONSTANT = -1
_LATTICE_POINTS = 64
_MOST_DRAWN_DOF = 1e18  # stands in for infinity in a gamma draw
_MOST_INVERTED_DOF = 1e9  # and in the inverse of the gamma distribution, which loses accuracy sooner

# The expression Σ coefficient * variable + constant, which is standard normal. Arrays end in (cases, draws).
Equation = dict[int, np.ndarray]


class Parameters(NamedTuple):
    """Draws of one node: `coefficients` is (1 + regressors, rows, draws), and `deviation` is (rows, draws)."""

    coefficients: np.ndarray
    deviation: np.ndarray


class Solved(NamedTuple):
    """The log density of the observed members, and for each hidden one an equation in it and those after it."""

    log_likelihood: np.ndarray
    equations: list[Equation]


def draw_parameters(node: Gaussian, count: int, rng: np.random.Generator, *, stratified: bool = False) -> Parameters:
    """Draws of each row's σ² = ν s² / χ²_ν and coefficients N(b, σ²V); if `stratified`, a Latin hypercube."""
    dof, width = np.minimum(node.dof.reshape(-1, 1), _MOST_DRAWN_DOF), len(node.regressors) + 1
    if stratified:
        from scipy.special import gammaincinv, ndtri

        levels = (np.arange(count) + 0.5) / count
        normal = rng.permuted(np.broadcast_to(ndtri(levels), (width, len(dof), count)), axis=-1)
        dof = np.minimum(dof, _MOST_INVERTED_DOF)
        gamma = rng.permuted(gammaincinv(dof / 2, levels) / dof, axis=-1)
    else:
        normal = rng.standard_normal((width, len(dof), count))
        gamma = rng.standard_gamma(dof / 2, (len(dof), count)) / dof
    precision = np.where(np.isinf(node.dof.reshape(-1, 1)), 1.0, np.maximum(2 * gamma, 1 / NORMAL_DOF))
    deviation = np.sqrt(node.variance.reshape(-1, 1) / precision)
    noise = np.einsum("rij,jrd->ird", _root(node.spread.reshape(-1, width, width)), normal)
    return Parameters(node.coefficients.reshape(-1, width).T[..., None] + deviation * noise, deviation)


@lru_cache(maxsize=256)
def predictive_parameters(node: Gaussian, seed: int, position: int) -> Parameters:
    """The draws that the predictive likelihood averages over. One is enough for a fixed node."""
    count = PREDICTIVE_DRAWS if np.isfinite(node.dof).any() or node.spread.any() else 1
    return draw_parameters(node, count, np.random.default_rng([seed, position]), stratified=True)


def solve(network: Network, cluster: Cluster, batch: Batch, parameters: Mapping[int, Parameters]) -> Solved:
    """Rotate the members' equations to triangular form.

    Rotations keep the sum of squares, so the integral over the hidden variables is the normal density of the
    equations left without any, divided by the triangle's diagonal.
    """
    log_likelihood, equations = np.zeros(1), []
    for member in cluster.members:
        rows, (coefficients, deviation) = row_numbers(network, member, cluster.free, batch), parameters[member]
        is_hidden = member in cluster.hidden
        seen = np.reshape(is_hidden or ~np.isnan(batch.columns[member]), (-1, 1))
        weight = seen / deviation[rows]
        log_likelihood = log_likelihood - seen * (np.log(deviation)[rows] + (not is_hidden) * math.log(2 * math.pi) / 2)
        regressors = network.parents[member][len(cast(Gaussian, network.nodes[member]).parents) :]
        slopes = [weight, *(-weight * slope[rows] for slope in coefficients[1:])]
        equation = {_CONSTANT: -weight * coefficients[0][rows]}
        for variable, slope in zip((member, *regressors), slopes, strict=True):
            if variable in cluster.hidden:
                equation[variable] = slope
            else:
                value = np.nan_to_num(np.reshape(batch.columns[variable], (-1, 1)))
                equation[_CONSTANT] = equation[_CONSTANT] + slope * value
        equations.append(equation)
    triangle = []
    for variable in cluster.hidden:
        pivot, *others = (equation for equation in equations if variable in equation)
        equations = [equation for equation in equations if variable not in equation]
        for other in others:
            pivot, rest = _rotated(pivot, other, variable)
            equations.append(rest)
        triangle.append(pivot)
        log_likelihood = log_likelihood - np.log(np.abs(pivot[variable]))
    for equation in equations:
        log_likelihood = log_likelihood - np.minimum(np.abs(equation[_CONSTANT]), FARTHEST) ** 2 / 2
    return Solved(log_likelihood, triangle)


def conditional(equation: Equation, variable: int, values: Mapping[int, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of `variable`, given `values` of the equation's other variables."""
    known = sum(slope * values[other] for other, slope in equation.items() if other not in (variable, _CONSTANT))
    return -(equation[_CONSTANT] + known) / equation[variable], 1 / np.abs(equation[variable])


def inside_share(cluster: Cluster, solved: Solved, event: Mapping[int, Any]) -> np.ndarray:
    """The probability that the event's variables lie in their intervals, given the parameters.

    Exact for one variable. For more, each is drawn inside its interval given the earlier ones, on a shifted lattice,
    and the conditional probabilities are multiplied (the Geweke-Hajivassiliou-Keane estimator).
    """
    from scipy.special import ndtr, ndtri

    points, total = (1 if cluster.in_event == 1 else _LATTICE_POINTS), np.zeros(1)
    chain = list(zip(cluster.hidden, solved.equations, strict=True))[::-1][: cluster.in_event]
    shifts = np.arange(1, solved.log_likelihood.shape[-1] + 1) * (math.sqrt(5) - 1) / 2 % 1
    for point in range(points):
        values: dict[int, np.ndarray] = {}
        inside = np.ones(1)
        for depth, (variable, equation) in enumerate(chain):
            mean, deviation = conditional(equation, variable, values)
            low, high = ((end - mean) / deviation for end in event[variable])
            side = np.where(low > 0, -1.0, 1.0)  # mirrored into the lower tail, where the distribution is accurate
            start, stop = ndtr(side * low), ndtr(side * high)
            inside = inside * np.abs(stop - start)
            if depth < len(chain) - 1:
                level = (point + shifts) * (1 / points if depth == 0 else 2 ** (depth / len(chain))) % 1
                values[variable] = mean + deviation * side * np.clip(ndtri(start + level * (stop - start)), -40, 40)
        total = total + inside
    return np.minimum(total / points, 1.0)


def _rotated(pivot: Equation, other: Equation, variable: int) -> tuple[Equation, Equation]:
    """A Givens rotation that removes `variable` from the second equation."""
    length = np.hypot(pivot[variable], other[variable])
    divisor = np.where(length > 0, length, 1.0)
    cosine, sine = np.where(length > 0, pivot[variable] / divisor, 1.0), other[variable] / divisor
    pairs = {key: (pivot.get(key, 0.0), other.get(key, 0.0)) for key in {**pivot, **other} if key != variable}
    return (
        {variable: length, **{key: cosine * one + sine * two for key, (one, two) in pairs.items()}},
        {key: cosine * two - sine * one for key, (one, two) in pairs.items()},
    )


def _root(spread: np.ndarray) -> np.ndarray:
    """Upper triangular U with U U' = `spread`, which may be singular.

    A change of a regressor's unit or origin keeps U triangular, so it changes no seeded result.
    """
    root, rest = np.zeros_like(spread), spread.copy()
    for column in reversed(range(spread.shape[-1])):
        pivot = rest[:, column, column]
        scale = np.sqrt(np.where(pivot > 0, pivot, np.inf))
        root[:, : column + 1, column] = rest[:, : column + 1, column] / scale[:, None]
        rest -= root[:, :, column, None] * root[:, None, :, column]
    return root
