"""Telling a model's training rows: by a network's counts, or by a digest, which is all that is saved of them."""

import hashlib
import math
import warnings
from typing import Any

import numpy as np

from unswayed.core.errors import InputWarning
from unswayed.core.schema import Schema
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.learning.families import PRIOR_DOF, PRIOR_PRECISION
from unswayed.tables import encode_cases

_ROUNDING = 1e-4  # of a count that is recovered from a probability and a total
_SAME_MEAN = 1e-9  # in standard deviations
_WORTH_OF_A_MEAN = 5  # in counts: a mean that matches to nine digits is far less likely than a count that does


def digest_of(values: np.ndarray, schema: Schema) -> str:
    """Of a table's rows, in whatever order. It tells the same table again, and gives no row away.

    A rare text has no lasting code, so its column is left out. With no column left, the digest is empty.
    """
    if not (values := values[:, [not node.stand_ins for node in schema.nodes]]).shape[1]:
        return ""
    mixers: Any = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64) * 2 + 1
    rows = np.zeros(len(values), np.uint64)
    for column, mixer in zip(values.T, mixers, strict=True):
        rows += np.where(np.isfinite(column), column + 0.0, np.inf).view(np.uint64) // np.uint64(2**20) * mixer
    return hashlib.sha256(np.sort(rows).tobytes()).hexdigest()[:16]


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
    """A fitted table's cells are its rows' counts plus one prior for all, also when summed over `absent` parents."""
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
    """Each fitted mean is drawn toward the column's own, which is thus their average by their weights."""
    if node.regressors or not np.isfinite(node.dof).all() or not len(values):
        return 0
    weights = node.dof - PRIOR_DOF + PRIOR_PRECISION
    if not math.isclose((node.dof - PRIOR_DOF).sum(), len(values)):
        return None
    mean = (weights * node.coefficients[..., 0]).sum() / weights.sum()
    return _WORTH_OF_A_MEAN if math.isclose(mean, values.mean(), abs_tol=_SAME_MEAN * values.std()) else None
