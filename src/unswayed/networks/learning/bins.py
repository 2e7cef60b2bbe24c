"""The cut-offs of bins: at quantiles, and where one column alone tells the classes apart best.

A cut that is chosen on the rows that are then counted makes the classes look further apart than they are, and the
error bars too narrow. So the default keeps the quantiles, and adds a cut only on evidence that luck cannot supply.
A model with cuts that follow the outcome alone gets no error bars.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from unswayed.core.bins import round_between
from unswayed.core.entropy import x_log_x
from unswayed.core.schema import Variable
from unswayed.networks.learning.options import BY_OUTCOME, USUAL_BINS, Options
from unswayed.tables.cases import encode_column
from unswayed.tables.judging import JudgedColumn
from unswayed.tables.profiles import Histogram
from unswayed.tables.rows import Rows
from unswayed.tables.sources import add_each

_MOST_CUTS = 3  # that follow the outcome; a band, or a tail on each side, takes two
_DECISIVE = 2  # times what BIC asks, for a cut that is added to the quantiles
_FEWEST_CASES = 5  # in a bin
_MOST_CELLS = 2**18  # of a column's counts by value and class; past that, neighbouring values are pooled
_TIED_GAIN = 1e-9  # relative, so that a tie goes to the lower cut, whatever the rounding in the sums
_TIED_SHARE = 1e-10  # likewise for a tie between two gaps


def quantile_cutoffs(histogram: Histogram, bins: int) -> tuple[float, ...]:
    """The cut-offs of bins with like weights: round numbers, in the gaps that are nearest to the quantiles.

    Equal values are never parted, so ties can leave fewer bins; no bin is empty.
    """
    values = histogram.values.tolist()
    if len(values) <= bins:
        gaps: Sequence[int] = range(len(values) - 1)
    else:
        below = np.cumsum(histogram.weights)[:-1] / histogram.weights.sum()
        wanted = np.arange(1, bins) / bins - _TIED_SHARE
        gaps = np.unique(np.searchsorted((below[:-1] + below[1:]) / 2, wanted)).tolist()
    return tuple(round_between(values[gap], values[gap + 1]) for gap in gaps)


def outcome_cutoffs(
    rows: Rows, options: Options, columns: Sequence[JudgedColumn], target: Variable
) -> dict[str, tuple[float, ...]]:
    """The cuts that pay in each column, beyond any quantiles, from one pass that counts its values by class."""
    edges = {}
    for column in columns:
        values = column.profile.histogram.values
        edges[column.variable] = values[:: max(1, math.ceil(len(values) * len(target.states) / _MOST_CELLS))]
    counts = rows.reduce(partial(_counts, edges=edges, target=target), add_each, options.weights)
    cuts = {}
    for column, table in zip(columns, counts, strict=True):
        name, values = column.variable.name, edges[column.variable]
        if options.bins_of(name) == BY_OUTCOME:
            cuts[name] = _cuts(values, table, (), 1)
        else:
            cuts[name] = _cuts(values, table, quantile_cutoffs(column.profile.histogram, USUAL_BINS), _DECISIVE)
    return cuts


def _counts(frame: Any, weights: np.ndarray, edges: Mapping[Any, np.ndarray], target: Variable) -> list[np.ndarray]:
    """For each column, the weight of each class at each of its `edges`."""
    classes, size, tables = encode_column(target, frame[target.name]), len(target.states), []
    for variable, values in edges.items():
        numbers = encode_column(variable, frame[variable.name])
        both = ~np.isnan(numbers + classes)
        ranks = np.maximum(np.searchsorted(values, numbers[both], side="right") - 1, 0)
        cells = ranks * size + classes[both].astype(np.intp)
        tables.append(np.bincount(cells, weights[both], len(values) * size).reshape(-1, size))
    return tables


def _cuts(values: np.ndarray, counts: np.ndarray, given: Sequence[float], strictness: float) -> tuple[float, ...]:
    """A few cuts beyond the `given` ones, each the one that gains the most log-likelihood of the classes.

    A cut must gain `strictness` times what BIC asks for its place and for the new bin's class shares.
    """
    if (total := counts.sum()) < 2 * _FEWEST_CASES:
        return ()
    price = strictness * counts.any(axis=0).sum() * math.log(total) / 2
    values, counts = values[counts.any(axis=1)], counts[counts.any(axis=1)]
    below, places = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)]), np.arange(len(values))
    found: list[float] = []
    while len(found) < _MOST_CUTS:
        ends = np.unique([0, *np.searchsorted(values, [*given, *found]), len(values)])
        bins = np.searchsorted(ends, places, side="right")
        lower, upper = below[places] - below[ends[bins - 1]], below[ends[bins]] - below[places]
        gains = _log_likelihood(lower) + _log_likelihood(upper) - _log_likelihood(lower + upper)
        gains[np.minimum(lower.sum(axis=1), upper.sum(axis=1)) < _FEWEST_CASES] = -math.inf
        if gains.max() < price:
            break
        place = np.argmax(gains >= gains.max() * (1 - _TIED_GAIN))
        found.append(round_between(float(values[place - 1]), float(values[place])))
    return tuple(sorted(found))


def _log_likelihood(counts: np.ndarray) -> np.ndarray:
    """The log-likelihood of each row's counts by class, under that row's own shares."""
    return x_log_x(counts).sum(axis=1) - x_log_x(counts.sum(axis=1))
