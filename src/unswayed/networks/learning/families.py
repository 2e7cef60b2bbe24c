"""Each variable's posterior given its parents, from the rows in which all of them are observed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, TooLarge, listed
from unswayed.networks import Discrete, Gaussian, Node
from unswayed.networks.learning.variables import FittedColumn
from unswayed.tables.cases import encode_column

MAX_PARAMETERS, _MAX_PARENTS = 10_000_000, 30

# The prior of a Gaussian variable, for columns scaled to mean 0 and variance 1: the variance is 1, on the word of
# PRIOR_DOF cases, and each coefficient is 0, on the word of PRIOR_PRECISION cases.
PRIOR_DOF = 1.0
PRIOR_PRECISION = 0.1


@dataclass(frozen=True)
class Parentage:
    """A variable with its discrete `parents` and continuous `regressors`, by position."""

    child: int
    parents: tuple[int, ...]
    regressors: tuple[int, ...]


def make_families(variables: Sequence[FittedColumn], parents: Sequence[Sequence[int]]) -> list[Parentage]:
    """The families of a structure, if it is allowed and its tables are within the limit."""
    families, parameters = [], []
    for child, (variable, own) in enumerate(zip(variables, parents, strict=True)):
        regressors = tuple(parent for parent in own if not variables[parent].size)
        if variable.size and regressors:
            name = variables[regressors[0]].reader.name
            raise InputError(
                f"The discrete variable {variable.reader.name!r} cannot depend on the continuous {name!r}. "
                f"Reverse the edge, or name {name!r} in bins."
            )
        discrete = tuple(parent for parent in own if variables[parent].size)
        families.append(Parentage(child, discrete, regressors))
        rows = math.prod(variables[parent].size for parent in discrete)
        width = variable.size or (len(regressors) + 2) ** 2
        parameters.append(rows * width if len(discrete) <= _MAX_PARENTS else math.inf)
    if sum(parameters) > MAX_PARAMETERS:
        largest = parameters.index(max(parameters))
        raise TooLarge(
            f"The tables would pass the limit of {MAX_PARAMETERS:,} entries in all, or {_MAX_PARENTS} parents each. "
            f"The largest is that of {variables[largest].reader.name!r}, given "
            f"{listed(variables[parent].reader.name for parent in parents[largest])}. Use fewer parents or states."
        )
    return families


def coded(frame: Any, variables: Sequence[FittedColumn]) -> list[np.ndarray]:
    """Each column as state codes or, for a Gaussian, in standard units; NaN where it is not observed."""
    columns = []
    for variable in variables:
        codes = encode_column(variable.reader, frame[variable.reader.name])
        columns.append(codes if variable.size else (codes - variable.mean) / variable.deviation)
    return columns


def statistics(
    columns: Sequence[np.ndarray], weights: np.ndarray, variables: Sequence[FittedColumn], families: Sequence[Parentage]
) -> list[np.ndarray]:
    """For each family, and each state of its parents: the counts, or the sum of w z z' with z = (1, regressors, y)."""
    results: list[np.ndarray] = []
    unless_ones = None if (weights == 1).all() else weights  # counting is quicker than weighing
    for family in families:
        is_discrete = variables[family.child].size > 0
        axes = (*family.parents, family.child) if is_discrete else family.parents
        numbers = [] if is_discrete else [columns[member] for member in (*family.regressors, family.child)]
        shape = tuple(variables[axis].size for axis in axes)
        cell, size = columns[axes[0]].copy() if axes else np.zeros(len(weights)), math.prod(shape)
        for axis in axes[1:]:
            cell *= variables[axis].size
            cell += columns[axis]
        if is_discrete:  # a row with a gap falls in one more cell, which is dropped
            cells = np.fmin(cell, size, out=cell).astype(np.intp)
            results.append(np.bincount(cells, unless_ones, size + 1)[:size].reshape(shape).astype(float))
            continue
        complete = ~np.isnan(sum(numbers, cell))
        cells, amounts = cell[complete].astype(np.intp), weights[complete]
        terms = [np.ones(len(cells)), *(number[complete] for number in numbers)]
        sums = np.empty((size, len(terms), len(terms)))
        for row, column in zip(*np.triu_indices(len(terms)), strict=True):
            sums[:, row, column] = sums[:, column, row] = np.bincount(cells, amounts * terms[row] * terms[column], size)
        results.append(sums.reshape(*shape, len(terms), len(terms)))
    return results


def posterior(
    family: Parentage, sums: np.ndarray, variables: Sequence[FittedColumn], prior: float, prior_size: float | None
) -> Node:
    """The node for a family, from its `statistics`."""
    reader = variables[family.child].reader
    parents = tuple(variables[parent].reader.name for parent in family.parents)
    if not isinstance(reader, Discrete):
        return _gaussian(variables[family.child], parents, [variables[at] for at in family.regressors], sums)
    cells = sums + (prior if prior_size is None else prior_size / sums.size)
    counts = cells.sum(axis=-1, keepdims=True)
    table = np.divide(cells, counts, out=np.full(cells.shape, 1 / cells.shape[-1]), where=counts > 0)
    return replace(reader, parents=parents, table=table, counts=counts[..., 0])


def _gaussian(
    child: FittedColumn, parents: tuple[str, ...], regressors: Sequence[FittedColumn], sums: np.ndarray
) -> Gaussian:
    """The normal-inverse-χ² update in standard units, carried back to the columns' own.

    With X = (1, regressors): V = (κI + X'X)⁻¹, b = V X'y, ν = ν₀ + n and νs² = ν₀ + y'y - b'X'y.
    """
    width = len(regressors) + 1
    spread = np.linalg.inv(sums[..., :-1, :-1] + PRIOR_PRECISION * np.eye(width))
    coefficients = np.einsum("...ij,...j->...i", spread, sums[..., :-1, -1])
    residual = np.maximum(sums[..., -1, -1] - (coefficients * sums[..., :-1, -1]).sum(axis=-1), 0)
    dof = PRIOR_DOF + sums[..., 0, 0]

    standardise = np.eye(width)  # takes (1, regressors) to standard units
    for row, regressor in enumerate(regressors, 1):
        standardise[row, [0, row]] = -regressor.mean / regressor.deviation, 1 / regressor.deviation
    coefficients = child.deviation * coefficients @ standardise
    coefficients[..., 0] += child.mean
    spread = standardise.T @ spread @ standardise
    return Gaussian(
        child.reader.name,
        parents,
        tuple(regressor.reader.name for regressor in regressors),
        coefficients,
        (spread + np.swapaxes(spread, -1, -2)) / 2,
        child.deviation * child.deviation * (PRIOR_DOF + residual) / dof,
        dof,
        child.reader.missing,
        child.reader.facts,
    )
