"""The cases that a network is cross-validated on, and its model without one fold."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from unswayed.core.copies import are_counts
from unswayed.core.errors import InputError, TooLarge
from unswayed.networks import Discrete, Network
from unswayed.networks.agreement.blocks import MAX_CELLS
from unswayed.networks.learning import fit
from unswayed.networks.learning.options import Options
from unswayed.tables import encode_cases
from unswayed.tables.rows import row_weights


@dataclass(frozen=True)
class LabelledCases:
    """The rows that have a target and a weight: each one's class, and what it counts for in fitting and in scoring.

    `places` are theirs in the table.
    """

    frame: Any
    classes: np.ndarray
    weights: np.ndarray
    shares: np.ndarray
    places: np.ndarray

    def take(self, rows: np.ndarray) -> "LabelledCases":
        """Some of the cases."""
        arrays = self.classes, self.weights, self.shares, self.places
        return LabelledCases(self.frame.iloc[rows], *(array[rows] for array in arrays))


def cells_of(frame: Any, classes: np.ndarray) -> np.ndarray:
    """A number for each row's class and each of its cells, by which rows are told apart better than by their bins."""
    return np.column_stack([classes, *(column.factorize()[0] for _, column in frame.items())]) * 1.0


def labelled_cases(
    frame: Any,
    network: Network,
    weights: str | np.ndarray | None,
    has_prevalence: bool,
    thinned: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> LabelledCases:
    """The rows to cross-validate on, each with its weight.

    A row of a table of counts becomes so many cases as are left of those once `thinned`, for different folds.
    Under a given prevalence, the classes are scored in the model's proportions and not in the table's.
    """
    target = network.index(network.target)
    classes, amounts = encode_cases(network, frame, [target])[:, target], row_weights(frame, weights)
    rows = np.flatnonzero(~np.isnan(classes) & (amounts > 0))
    tests = [name for name in network.variables if name != network.target]
    if weights is not None and are_counts(cells_of(frame.filter(tests), classes)[rows], amounts[rows]):
        counts = thinned(amounts[rows])
        if counts.sum() * frame.shape[1] > MAX_CELLS:
            raise TooLarge(
                f"The weights stand for {counts.sum():,.0f} cases of {frame.shape[1]:,} columns. "
                f"The limit for cross-validation is {MAX_CELLS:,} cells."
            )
        rows, amounts = rows.repeat(counts.astype(int)), np.ones(len(frame))
    classes, amounts = classes[rows].astype(int), amounts[rows]
    shares, node = amounts, network.nodes[target]
    if has_prevalence and isinstance(node, Discrete):
        shares = amounts * node.table[classes] / np.bincount(classes, amounts)[classes]
    return LabelledCases(frame.iloc[rows], classes, amounts, shares, rows)


def fold_model(
    cases: LabelledCases, rows: np.ndarray, whole: Network, options: Options, fitting: Mapping[str, Any]
) -> Network:
    """The model of `rows` alone: its cut-offs, its tree and its tables.

    From `whole` it takes only which columns are used, which of them are binned, and the names of the categories. So a
    category that these rows lack is still a state, and a binned target means the same in every fold.
    """
    discrete = [node for node in whole.nodes if isinstance(node, Discrete)]
    bins = {
        node.name: node.cutoffs if node.name == whole.target else options.bins_of(node.name)
        for node in discrete
        if node.cutoffs is not None
    }
    return _refitted(whole, cases.take(rows), {**fitting, "structure": options.structure, "bins": bins})


def recounted(whole: Network, cases: LabelledCases, fitting: Mapping[str, Any]) -> Network:
    """The network with the edges and cut-offs of `whole`, and the tables of these cases.

    It is `whole` itself if they are too few to give the same variables.
    """
    bins = {node.name: node.cutoffs for node in whole.nodes if isinstance(node, Discrete) and node.cutoffs is not None}
    with suppress(InputError):
        network = _refitted(whole, cases, {**fitting, "structure": whole.edges, "bins": bins, "reading": None})
        if [*network.variables.items()] == [*whole.variables.items()]:
            return network
    return whole


def _refitted(whole: Network, cases: LabelledCases, fitting: Mapping[str, Any]) -> Network:
    """The network that `fit` gives for these cases, with the columns and the categories of `whole`."""
    pinned = {
        "states": {
            node.name: node.states for node in whole.nodes if isinstance(node, Discrete) and node.cutoffs is None
        },
        "missing": {node.name: node.missing for node in whole.nodes},
        "categorical": (),
        "ignore": {*cases.frame.columns} - {*whole.variables},
        "weights": None if (cases.weights == 1).all() else cases.weights,
    }
    return fit(cases.frame, whole.target, **{**fitting, **pinned})
