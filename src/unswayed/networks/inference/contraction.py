"""Running a path over a batch, forwards and backwards, without underflow.

A factor has one axis for each variable of its scope and the batch axis last, of length 1 where the whole batch shares
it. No entry exceeds 1, so what plain arithmetic loses to underflow is negligible beside any total above `SAFE_TOTAL`.
A case with a smaller total is run again in logarithms.
"""

import inspect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unswayed.networks.inference.paths import Path, PathStep, Scope

SAFE_TOTAL = 1e-150
_SMALL_STEP = 2_000  # multiplications below which one call of einsum beats reshaping for a matrix product
_LOG_BLOCK = 2**16
_RELEASED = np.empty(0)

# Without the dispatch to other array libraries, which is a third of the time of a small step.
_einsum = inspect.unwrap(np.einsum)


class Logs(NamedTuple):
    """A factor given by its logarithms."""

    values: np.ndarray


Factor = np.ndarray | Logs


class Trace(NamedTuple):
    """The factors and every step's result: all plain, up to a constant for each case, or all logarithms."""

    values: list[np.ndarray]
    in_logs: bool


def log(values: np.ndarray) -> np.ndarray:
    """The logarithm, silently -inf at zero."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """log Σ exp(values) along `axis`."""
    top = _finite_top(values, axis)
    return log(np.exp(values - top).sum(axis)) + top.squeeze(axis)


def normalised(logs: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """exp(logs), scaled to sum to 1 along `axis`; NaN where all are zero."""
    weights = np.exp(logs - _finite_top(logs, axis))
    with np.errstate(invalid="ignore"):
        return weights / weights.sum(axis, keepdims=True)


def contract(path: Path, factors: Sequence[Factor]) -> tuple[np.ndarray, np.ndarray]:
    """The product summed down to the output and normalised, and the log of its total: NaN and -inf if impossible."""
    plain, log_scale = _plain(factors)
    table = _forward(path, plain, in_logs=False, keep=False)[-1]
    axes = tuple(range(table.ndim - 1))
    total = np.add.reduce(table, axes)
    if (total.item() if total.size == 1 else total.min()) >= SAFE_TOTAL:
        return table / total, np.log(total) + log_scale
    unsafe = np.flatnonzero(total < SAFE_TOTAL)
    total[unsafe] = 1
    table, log_total = table / total, np.log(total) + log_scale
    logs = _forward(path, [_logs(factor, unsafe) for factor in factors], in_logs=True, keep=False)[-1]
    table[..., unsafe], log_total[unsafe] = normalised(logs, axes), log_sum(logs, axes)
    return table, log_total


def unscaled(path: Path, factors: Sequence[Factor]) -> np.ndarray:
    """The product summed down to the output, in plain arithmetic alone."""
    plain, log_scale = _plain(factors)
    return _forward(path, plain, in_logs=False, keep=False)[-1] * np.exp(log_scale)


def trace(path: Path, factors: Sequence[Factor]) -> Trace:
    """The forward pass with every result kept."""
    values = _forward(path, _plain(factors)[0], in_logs=False, keep=True)
    if values[-1].sum(tuple(range(values[-1].ndim - 1))).min() >= SAFE_TOTAL:
        return Trace(values, in_logs=False)
    logs = [_logs(factor, slice(None)) for factor in factors]
    return Trace(_forward(path, logs, in_logs=True, keep=True), in_logs=True)


def derivatives(path: Path, forward: Trace, weights: np.ndarray) -> list[np.ndarray]:
    """The derivative of Σ weights * output by each factor. If the trace is in logarithms, both of these are too."""
    values, in_logs = forward
    found = [weights] * len(values)
    for operand, step in path.backward:
        found[operand] = _multiply(found[step.first], values[step.second], step, in_logs)
    return found[: len(path.steps) + 1]


def grouped(factor: np.ndarray, scope: Scope, groups: Sequence[Scope]) -> np.ndarray:
    """`factor` with one axis for each group of variables, then the batch."""
    axes = [[scope.index(variable) for variable in group] for group in groups]
    shape = [math.prod([factor.shape[axis] for axis in group]) for group in axes]
    return factor.transpose([*(axis for group in axes for axis in group), len(scope)]).reshape(*shape, -1)


def _finite_top(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    top = values.max(axis, keepdims=True)
    return np.where(top > -np.inf, top, 0.0)


def _plain(factors: Sequence[Factor]) -> tuple[list[np.ndarray], np.ndarray | float]:
    """The factors in plain arithmetic, and the logarithm of the scale that this took out of them."""
    if Logs not in map(type, factors):
        return list(factors), 0.0  # type: ignore[arg-type]
    plain, log_scale = [], np.zeros(1)
    for factor in factors:
        if isinstance(factor, Logs):
            top = _finite_top(factor.values, tuple(range(factor.values.ndim - 1)))
            plain.append(np.exp(factor.values - top))
            log_scale = log_scale + top.ravel()
        else:
            plain.append(factor)
    return plain, log_scale


def _logs(factor: Factor, cases: np.ndarray | slice) -> np.ndarray:
    values = factor.values if isinstance(factor, Logs) else factor
    values = values if values.shape[-1] == 1 else values[..., cases]
    return values if isinstance(factor, Logs) else log(values)


def _forward(path: Path, values: list[np.ndarray], *, in_logs: bool, keep: bool) -> list[np.ndarray]:
    for step in path.steps:
        values.append(_multiply(values[step.first], values[step.second], step, in_logs))
        if not keep:
            values[step.first] = values[step.second] = _RELEASED
    return values


def _multiply(first: np.ndarray, second: np.ndarray, step: PathStep, in_logs: bool) -> np.ndarray:
    if not in_logs and step.work < _SMALL_STEP and (step.work < 16 or first.shape[-1] == second.shape[-1]):
        return _einsum(step.subscripts, first, second)
    if in_logs and step.first_scope == step.second_scope == step.scope:
        return first + second
    shared, left, right, summed = step.roles
    product = (_log_product if in_logs else _product)(
        grouped(first, step.first_scope, (shared, left, summed)),
        grouped(second, step.second_scope, (shared, summed, right)),
    )
    sizes = dict(zip(step.first_scope + step.second_scope, first.shape[:-1] + second.shape[:-1], strict=True))
    scope = shared + left + right
    product = product.reshape([*(sizes[variable] for variable in scope), -1])
    return product.transpose([*(scope.index(variable) for variable in step.scope), len(scope)])


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """result[s, l, r, b] = Σ_k first[s, l, k, b] second[s, k, r, b], by the routine that suits the shapes."""
    (shared, left, summed, _), right = first.shape, second.shape[2]
    if summed == 1:
        return first * second
    if first.shape[-1] == 1:
        return (first[..., 0] @ second.reshape(shared, summed, -1)).reshape(shared, left, right, -1)
    if second.shape[-1] == 1:
        return second[..., 0].swapaxes(1, 2)[:, None] @ first
    if min(left, summed, right) < 8:
        return np.einsum("slkb,skrb->slrb", first, second)
    leading = [np.ascontiguousarray(np.moveaxis(factor, -1, 0)) for factor in (first, second)]
    return np.moveaxis(leading[0] @ leading[1], 0, -1)


def _log_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`_product` in logarithms, a block of the summed axis at a time."""
    (shared, left, summed, _), right = first.shape, second.shape[2]
    if summed == 1:
        return first + second
    block = max(1, _LOG_BLOCK // (shared * left * right * max(first.shape[-1], second.shape[-1])))
    total = np.array(-np.inf)
    for start in range(0, summed, block):
        terms = first[:, :, start : start + block, None] + second[:, None, start : start + block]
        total = np.logaddexp(total, log_sum(terms, 2))
    return total
