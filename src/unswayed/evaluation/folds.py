"""Which rows are held out together, and the model of the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, TooLarge, unknown
from unswayed.core.names import matching
from unswayed.core.values import is_missing, state_key
from unswayed.networks import Discrete, Network
from unswayed.networks.learning import fit
from unswayed.networks.learning.options import Options
from unswayed.tables import encode_cases
from unswayed.tables.columns import place, split_column
from unswayed.tables.sources import MAX_CELLS


@dataclass(frozen=True)
class Cases:
    """The rows that have a target and a weight: each one's class, and what it counts for in fitting and in scoring."""

    frame: Any
    classes: np.ndarray
    weights: np.ndarray
    shares: np.ndarray


def labelled_cases(frame: Any, network: Network, weights: str | np.ndarray | None, has_prevalence: bool) -> Cases:
    """A row with a whole count becomes so many cases, which can fall in different folds.

    Under a given prevalence, the classes are scored in the model's proportions and not in the table's.
    """
    import pandas as pd

    target = network.index(network.target)
    classes, amounts = encode_cases(network, frame, [target])[:, target], np.ones(len(frame))
    if weights is not None:
        column = split_column(frame[weights] if isinstance(weights, str) else pd.Series(weights))
        amounts = column.numbers[column.rows]
    rows = np.flatnonzero(~np.isnan(classes) & (amounts > 0))
    if weights is not None and (amounts == np.rint(amounts)).all():
        if amounts[rows].sum() * frame.shape[1] > MAX_CELLS:
            raise TooLarge(
                f"The weights stand for {amounts[rows].sum():,.0f} cases of {frame.shape[1]:,} columns. "
                f"The limit for cross-validation is {MAX_CELLS:,} cells."
            )
        rows, amounts = rows.repeat(amounts[rows].astype(int)), np.ones(len(frame))
    classes, amounts = classes[rows].astype(int), amounts[rows]
    shares, node = amounts, network.nodes[target]
    if has_prevalence and isinstance(node, Discrete):
        shares = amounts * node.table[classes] / np.bincount(classes, amounts)[classes]
    return Cases(frame.iloc[rows], classes, amounts, shares)


def fold_column(frame: Any, folds: Any) -> str | None:
    """The column that names each row's fold, unless `folds` is their number."""
    if isinstance(folds, str):
        if (column := matching(folds, frame.columns)) is None:
            raise unknown("column", folds, frame.columns, where="given as folds")
        return column
    if not isinstance(folds, Integral) or int(folds) < 2:
        raise InputError(f"folds must be a whole number, at least 2, or the name of a column; not {folds!r}.")
    return None


def named(frame: Any, column: str) -> np.ndarray:
    """Each row's fold, numbered in order of first appearance."""
    keys = frame[column].map(state_key)
    if (blank := np.flatnonzero(frame[column].isna().to_numpy() | keys.map(is_missing).to_numpy(bool))).size:
        raise InputError(f"Column {column!r} names the folds, but is blank in {place(frame, blank[0])}.")
    numbers, labels = keys.factorize()
    if len(labels) < 2:
        raise InputError(f"Column {column!r} names the folds, so it needs at least two different values.")
    return numbers


def fold_model(cases: Cases, rows: np.ndarray, whole: Network, options: Options, fitting: Mapping[str, Any]) -> Network:
    """The model of `rows` alone: its cut-offs, its tree and its tables.

    From `whole` it takes only which columns are used, which of them are binned, and the names of the categories. So a
    category that these rows lack is still a state, and a binned target means the same in every fold.
    """
    discrete = [node for node in whole.nodes if isinstance(node, Discrete)]
    bins = {
        node.name: node.cutoffs if node.name == whole.target else options.bins.get(node.name, options.default_bins)
        for node in discrete
        if node.cutoffs is not None
    }
    pinned = {
        "structure": options.structure,
        "bins": bins,
        "states": {node.name: node.states for node in discrete if node.cutoffs is None},
        "missing": {node.name: node.missing for node in whole.nodes},
        "categorical": (),
        "ignore": {*cases.frame.columns} - {*whole.variables},
        "weights": None if (cases.weights == 1).all() else cases.weights[rows],
    }
    return fit(cases.frame.iloc[rows], whole.target, **{**fitting, **pinned})
