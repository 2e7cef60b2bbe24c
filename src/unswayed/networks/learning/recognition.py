"""What a fitted network's counts tell of its training rows: how many had each test, and whether a table is them."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from unswayed.core.errors import InputWarning
from unswayed.engines.problem import TrainingCounts
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.learning.families import PRIOR_DOF, PRIOR_PRECISION
from unswayed.tables import encode_cases

_ROUNDING = 1e-4  # of a count that is recovered from a probability and a total
_SAME_MEAN = 1e-9  # in standard deviations
_WORTH_OF_A_MEAN = 5  # in counts: a mean that matches to nine digits is far less likely than a count that does


def matched_figures(network: Network, frame: Any) -> int:
    """How many of the model's independent figures these rows reproduce; 0 as soon as they miss one."""
    if not network.has_counts:
        return 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)  # the cells that matter have been warned of
        cases = encode_cases(network, frame)
    is_present, total = ~np.isnan(cases).all(axis=0), 0
    for position in np.flatnonzero(is_present).tolist():
        node, parents = network.nodes[position], network.parents[position]
        family = cases[:, [member for member in (*parents, position) if is_present[member]]]
        family = family[~np.isnan(family).any(axis=1)]
        absent = tuple(axis for axis, parent in enumerate(parents) if not is_present[parent])
        matched = _counts(node, family, absent) if isinstance(node, Discrete) else _mean(node, family[:, -1])
        if matched is None:
            return 0
        total += matched
    return total


def _counts(node: Discrete, family: np.ndarray, absent: tuple[int, ...]) -> int | None:
    """How many of a table's counts the rows reproduce; None if they miss one.

    A fitted table's cells are its rows' counts plus one prior for all, also when summed over `absent` parents.
    """
    if node.counts is None or not np.isfinite(node.counts).all():
        return 0
    cells = (node.table * node.counts[..., None]).sum(axis=absent)
    places = np.ravel_multi_index(tuple(family.T.astype(np.intp)), cells.shape)
    counts = np.bincount(places, minlength=cells.size)
    prior = cells.ravel() - counts
    # With a large prior allowed, the counts of any table would pass for those of a smaller one with the same balance.
    is_slight = prior.sum() <= max(node.table.size, len(family)) + _ROUNDING
    return (
        max(int(np.count_nonzero(counts)) - 1, 0)
        if np.ptp(prior) < _ROUNDING and prior[0] > -_ROUNDING and is_slight
        else None
    )


def _mean(node: Gaussian, values: np.ndarray) -> int | None:
    """What it counts for that the values have a Gaussian's mean; None if they do not.

    Each fitted mean is drawn toward the column's own, which is thus their average by their weights.
    """
    if node.regressors or not np.isfinite(node.dof).all() or not len(values):
        return 0
    weights = node.dof - PRIOR_DOF + PRIOR_PRECISION
    if not math.isclose((node.dof - PRIOR_DOF).sum(), len(values)):
        return None
    mean = (weights * node.coefficients[..., 0]).sum() / weights.sum()
    return _WORTH_OF_A_MEAN if math.isclose(mean, values.mean(), abs_tol=_SAME_MEAN * values.std()) else None


def training_counts_of(nodes: Sequence[Discrete | Gaussian], tests: Sequence[int]) -> list[TrainingCounts]:
    """How many of the training rows had each test.

    A fitted table's counts are its rows plus the prior, taken as 1 a cell. The fullest column has all rows.
    """

    def rows_of(node: Discrete | Gaussian) -> float:
        if isinstance(node, Gaussian):
            return float((node.dof - PRIOR_DOF).sum())
        return np.inf if node.counts is None else max(float(node.counts.sum()) - node.table.size, 0.0)

    sizes = np.array([*map(rows_of, nodes)])
    most = sizes[np.isfinite(sizes)].max(initial=0.0)
    return [
        TrainingCounts(1 - size / most, size) if 0 < most >= size else TrainingCounts(None, None)
        for size in sizes[[*tests]].tolist()
    ]
