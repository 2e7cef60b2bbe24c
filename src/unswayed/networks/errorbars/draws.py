"""Parameters drawn from the posterior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unswayed.networks import Discrete, Network, Node
from unswayed.networks.errorbars.cumulants import FEWEST_COUNTS
from unswayed.networks.inference.clusters import draw_parameters
from unswayed.networks.inference.contraction import Factor, Logs, log, log_sum
from unswayed.networks.nodes import without_counts

_SAFE_SHAPE = 0.05  # a gamma variable of a smaller shape can underflow
_LEAST_SHAPE = 1e-200  # so that the logarithm of a draw is finite
_LEAST_CHANCE = 1e-100  # of a state that is possible, where its draw underflows


def draw_rows(means: np.ndarray, counts: np.ndarray, count: int, rng: np.random.Generator) -> Factor:
    """`count` Dirichlet draws of each row of `means`, along a new last axis. `counts` broadcasts against `means`.

    Zeros and fixed rows stay as they are. With tiny counts the draws are logarithms, by G(a) = G(a + 1) U^(1/a).
    """
    is_random = np.isfinite(counts) & (means > 0) & ((means > 0).sum(axis=-1, keepdims=True) > 1)
    if not is_random.any():
        return means[..., None]
    shapes = np.maximum(np.broadcast_to(counts, means.shape)[is_random], FEWEST_COUNTS) * means[is_random]
    shapes, size = np.maximum(shapes, _LEAST_SHAPE)[:, None], (len(shapes), count)
    if shapes.min() >= _SAFE_SHAPE:
        gammas = np.repeat(means[..., None], count, axis=-1)
        gammas[is_random] = rng.standard_gamma(shapes, size)
        gammas /= gammas.sum(axis=-2, keepdims=True)
        return gammas
    logs = np.repeat(log(means)[..., None], count, axis=-1)
    logs[is_random] = np.log(rng.standard_gamma(shapes + 1, size)) - rng.standard_exponential(size) / shapes
    logs -= log_sum(logs, -2)[..., None, :]
    return Logs(logs)


def draw_networks(network: Network, count: int, rng: np.random.Generator) -> Iterator[Network]:
    """Networks with fixed parameters, drawn from the posterior. What is possible in `network` stays possible."""
    for _ in range(count):
        yield replace(network, nodes=tuple(_drawn(node, rng) for node in network.nodes))


def _drawn(node: Node, rng: np.random.Generator) -> Node:
    if isinstance(node, Discrete):
        if node.counts is None:
            return node
        rows = draw_rows(node.table, node.counts[..., None], 1, rng)
        table = (np.exp(rows.values) if isinstance(rows, Logs) else rows)[..., 0]
        return replace(node, table=np.where(node.table > 0, np.maximum(table, _LEAST_CHANCE), 0.0), counts=None)
    coefficients, deviation = draw_parameters(node, 1, rng)
    means = coefficients[..., 0].T.reshape(node.coefficients.shape)
    return without_counts(replace(node, coefficients=means, variance=deviation.reshape(node.variance.shape) ** 2))
