"""Small networks with Gaussian variables, and their predictive densities by SciPy."""

import numpy as np
from scipy import stats

from unswayed.networks import Discrete, Gaussian, Network


def gaussian(name, parents, regressors, coefficients, variance, rows):
    """A node as if each of its rows had been learned from `rows` cases."""
    coefficients, variance = np.array(coefficients, float), np.array(variance, float)
    width = len(regressors) + 1
    spread = np.broadcast_to((np.eye(width) + 0.3) / (1.3 * rows), (*variance.shape, width, width))
    return Gaussian(name, parents, regressors, coefficients, spread, variance, np.full(variance.shape, rows))


def chain(rows=12.0):
    """A -> B, A -> X, (A, X) -> Y, (B, Y) -> Z."""
    return Network(
        (
            Discrete("A", ("yes", "no"), (), [0.4, 0.6], np.array(2 * rows)),
            Discrete("B", ("yes", "no"), ("A",), [[0.7, 0.3], [0.3, 0.7]], np.full(2, rows)),
            gaussian("X", ("A",), (), [[1], [0]], [1, 1.7], rows),
            gaussian("Y", ("A",), ("X",), [[0.5, 0.8], [0, -0.4]], [0.6, 1.1], rows),
            gaussian("Z", ("B",), ("Y",), [[0, 1], [1, 0.5]], [1, 0.8], rows),
        )
    )


def student(node, row, *regressors):
    """The predictive distribution of one row."""
    design = np.stack(np.broadcast_arrays(1.0, *regressors), axis=-1)
    leverage = np.einsum("...i,ij,...j", design, node.spread[row], design)
    return stats.t(node.dof[row], design @ node.coefficients[row], np.sqrt(node.variance[row] * (1 + leverage)))


GRID = np.linspace(-14, 14, 281)


def chain_joint(network, evidence):
    """The posterior of `chain` over (A, B, X, Y), with each unobserved Gaussian on `GRID`."""
    a, b, x, y, z = network.nodes
    xs, ys = (np.atleast_1d(evidence.get(variable, GRID)) for variable in (2, 3))
    joint = np.zeros((2, 2, len(xs), len(ys)))
    for i, j in np.ndindex(2, 2):
        if evidence.get(0, i) == i and evidence.get(1, j) == j:
            density = student(x, i).pdf(xs)[:, None] * student(y, i, xs[:, None]).pdf(ys)
            joint[i, j] = (
                a.table[i] * b.table[i, j] * density * (student(z, j, ys).pdf(evidence[4]) if 4 in evidence else 1)
            )
    return joint / joint.sum()
