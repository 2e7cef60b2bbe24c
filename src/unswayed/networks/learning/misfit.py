"""Signs, in a sample of its own rows, that naive Bayes is the wrong model of a table and `keep` the better way."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, cast

import numpy as np

from unswayed.core.errors import listed, warn
from unswayed.core.schema import Schema
from unswayed.core.spelling import keeping_column, keeping_sum
from unswayed.core.values import TRUTH_VALUES, as_number, state_key
from unswayed.networks import Discrete, Node
from unswayed.networks.learning.variables import FittedColumn
from unswayed.tables.cases import unbinned

POOR_MODEL = "Naive Bayes is a poor model of this table"
_MOST_ROWS, _MOST_CELLS = 6000, 250_000  # of the sample
_BEYOND_CHANCE = 5.0  # standard errors
_FEWEST_AT_CUT = 10  # rows on each side of a cut; classes that lie far apart are split by any sum
_NEAR_CUT = 0.25  # of the totals' standard deviation
_MOST_COMPARED = 1000  # columns, since every pair is compared
_NEAR_COPY = 0.9  # rank correlation within the classes
_MOST_COPIES = 12  # that a column remembers
_TOO_SURE, _TOO_UNSURE = 2.0, 1.3  # ratios between the errors that a model makes and those that it expects
_FEW_ERRORS = 0.02  # of the rows: a smaller difference between the two is of no consequence


@dataclass(frozen=True)
class RowSample:
    """Every `stride`-th row of a table. `codes` are as the model reads them, and `numbers` the same without bins."""

    stride: int
    codes: np.ndarray
    numbers: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, frame: Any, columns: Sequence[np.ndarray], weights: np.ndarray, variables: Sequence[FittedColumn]
    ) -> "RowSample":
        """The sample of a frame, whose coded `columns` are given."""
        stride = _stride(len(weights), len(columns))
        codes = np.column_stack([column[::stride] for column in columns])
        numbers, rows = codes.copy(), frame.iloc[::stride]
        for at, variable in enumerate(variables):
            if not variable.size:
                codes[:, at] = numbers[:, at] = variable.mean + variable.deviation * codes[:, at]
            elif variable.reader.is_numeric:
                numbers[:, at] = unbinned(variable.reader, rows[variable.reader.name], codes[:, at])
        return cls(stride, codes, numbers, weights[::stride])

    def _taken(self, rows: Any, stride: int) -> "RowSample":
        return RowSample(stride, self.codes[rows], self.numbers[rows], self.weights[rows])

    def _thinned(self, stride: int) -> "RowSample":
        return self._taken(slice(None, None, stride // self.stride), stride)

    def __add__(self, other: "RowSample") -> "RowSample":
        stride = max(self.stride, other.stride)
        mine, theirs = self._thinned(stride), other._thinned(stride)
        pairs = (mine.codes, theirs.codes), (mine.numbers, theirs.numbers), (mine.weights, theirs.weights)
        both = RowSample(stride, *map(np.concatenate, pairs))
        return both._thinned(stride * _stride(*both.codes.shape))

    def labelled(self, target: int) -> "RowSample":
        """The rows that have a class."""
        return self._taken(~np.isnan(self.codes[:, target]), self.stride)


def _stride(rows: int, columns: int) -> int:
    """The step between sampled rows: a power of 3, so that two samples thin alike and alternating classes stay."""
    stride = 1
    while rows > stride * min(_MOST_ROWS, _MOST_CELLS // columns):
        stride *= 3
    return stride


def examined(nodes: Sequence[Node], target: int, sample: RowSample) -> list[Node]:
    """The nodes of naive Bayes with the signs of misfit in their facts. A cut on a sum is warned of at once."""
    sample = sample.labelled(target)
    if len(sample.weights) < 2 * _FEWEST_AT_CUT:
        return list(nodes)
    classes = sample.codes[:, target].astype(np.intp)
    with np.errstate(all="ignore"):  # a constant or enormous column gives NaN, which passes no test
        if message := _cut_on_sum(nodes, target, sample, classes):
            warn(message)
        errors = () if message else _miscalibration(nodes, target, sample, classes)
        copies = _near_copies(sample.numbers[:, :_MOST_COMPARED], classes)
    found: dict[int, Any] = {at: {"copies": tuple(nodes[other].name for other in copies[at])} for at in copies}
    found[target] = {"errors": errors}
    return [
        replace(node, facts=replace(node.facts, **found[at])) if at in found else node for at, node in enumerate(nodes)
    ]


def _cut_on_sum(nodes: Sequence[Node], target: int, sample: RowSample, classes: np.ndarray) -> str | None:
    """The warning, if the target's classes are bands of a sum of other columns."""
    items = {at: _as_points(node, sample.numbers[:, at]) for at, node in enumerate(nodes) if at != target}
    items = {at: points for at, points in items.items() if not np.isnan(points).all()}
    for group in _scales(nodes, items):
        totals = np.sum([items[at] for at in group], axis=0)
        if cutoffs := _cutoffs(totals[np.isfinite(totals)], classes[np.isfinite(totals)]):
            names = [nodes[at].name for at in group]
            is_run = len(group) > 2 and group[-1] - group[0] == len(group) - 1
            return (
                f"The target {nodes[target].name!r} looks like a cut on the sum of {listed(names)}. Naive Bayes only "
                "imitates such a score, and can be sure of a wrong result. To keep the score itself, use "
                f"{keeping_sum(names, is_run, cutoffs)}."
            )
    return None


def _as_points(node: Node, numbers: np.ndarray) -> np.ndarray:
    """What each cell would add to a sum; NaN for a word."""
    if node.is_numeric:
        return numbers
    points = node.facts.codes or [TRUTH_VALUES.get(state_key(state), as_number(state)) for state in node.states]
    return np.array([*points, None], float)[np.nan_to_num(numbers, nan=-1).astype(np.intp)]


def _scales(nodes: Sequence[Node], items: dict[int, np.ndarray]) -> Iterator[list[int]]:
    """Columns that someone might add up: all, those named alike but for a number, and those of the same range."""
    groups: dict[Any, list[int]] = {}
    for at, points in items.items():
        for key in (None, re.sub(r"\d+", "", nodes[at].name), (np.nanmin(points), np.nanmax(points))):
            groups.setdefault(key, []).append(at)
    return (list(group) for group in dict.fromkeys(map(tuple, groups.values())) if len(group) > 1)


def _cutoffs(totals: np.ndarray, classes: np.ndarray) -> list[float]:
    """The least total of each class but the lowest, if the classes are bands of the total that meet."""
    bands = sorted((totals[classes == kind] for kind in np.unique(classes)), key=np.min)
    if len(bands) < 2 or any(low.max() >= high.min() for low, high in pairwise(bands)):
        return []
    near = max(np.diff(np.unique(totals)).min(), _NEAR_CUT * totals.std())
    at_cuts = [min((low >= high.min() - near).sum(), (high <= low.max() + near).sum()) for low, high in pairwise(bands)]
    return [float(band.min()) for band in bands[1:]] if max(at_cuts) >= _FEWEST_AT_CUT else []


def _miscalibration(nodes: Sequence[Node], target: int, sample: RowSample, classes: np.ndarray) -> tuple[float, ...]:
    """The shares of errors that the model expects and makes, if these are far apart, as a true model's are not.

    Each row counts once at most, however great its weight.
    """
    priors = np.tile(np.log(cast(Discrete, nodes[target]).table), (len(classes), 1))
    logs = sum((_log_likelihoods(node, sample.codes[:, at]) for at, node in enumerate(nodes) if at != target), priors)
    doubts = 1 - 1 / np.exp(logs - logs.max(axis=1, keepdims=True)).sum(axis=1)
    shares = sample.weights / sample.weights.sum()
    expected, made = shares @ doubts, shares @ (logs.argmax(axis=1) != classes)
    error = math.sqrt(max(expected, made) * (shares @ shares))
    is_far = made > _TOO_SURE * expected or expected > _TOO_UNSURE * made
    is_plain = abs(made - expected) > max(_BEYOND_CHANCE * error, _FEW_ERRORS)
    return (round(float(expected), 3), round(float(made), 3)) if is_far and is_plain else ()


def _log_likelihoods(node: Node, codes: np.ndarray) -> np.ndarray:
    """The log-likelihood of each row's cell in each class, but for a constant; 0 for a blank."""
    if isinstance(node, Discrete):
        logs = np.log(node.table).T[np.nan_to_num(codes).astype(np.intp)]
    else:
        logs = -((codes[:, None] - node.coefficients[:, 0]) ** 2 / node.variance + np.log(node.variance)) / 2
    return np.where(np.isnan(codes)[:, None], 0.0, logs)


def _near_copies(numbers: np.ndarray, classes: np.ndarray) -> dict[int, list[int]]:
    """For each column, the earlier ones that it nearly repeats, nearest first.

    Ranks are compared within the classes, since two accurate tests agree without being one measurement.
    """
    import pandas as pd

    ranks = pd.DataFrame(numbers).rank()
    offsets = np.nan_to_num((ranks - ranks.groupby(classes).transform("mean")).to_numpy())
    products, squares = offsets.T @ offsets, offsets**2
    spreads = squares.T @ ~np.isnan(numbers)  # of one column, in the rows that have the other
    likeness = np.tril(np.abs(products) / np.sqrt(spreads * spreads.T), -1)
    is_copy = (likeness >= _NEAR_COPY) & (products**2 > _BEYOND_CHANCE**2 * (squares.T @ squares))
    return {
        at: sorted(np.flatnonzero(is_copy[at]).tolist(), key=lambda other: -likeness[at, other])[:_MOST_COPIES]
        for at in np.flatnonzero(is_copy.any(axis=1)).tolist()
    }


def warn_of_copies(schema: Schema, names: Sequence[str], target: str) -> None:
    """Warn if a set of tests holds nearly the same measurement twice."""
    chosen = [schema.nodes[schema.index(name)] for name in names]
    if pair := next(((copy, node.name) for node in chosen for copy in node.facts.copies if copy in names), None):
        warn(
            f"The set holds both {pair[0]!r} and {pair[1]!r}, which are nearly the same measurement. Naive Bayes "
            "counts it twice, and so promises too much. For a model in which tests depend on each other, use "
            f"{keeping_column(target)}."
        )


def warn_of_errors(network: Schema, target: str, tests: int, *, is_calibrated: bool = False) -> None:
    """Warn if a decision on so many `tests` rests on a model that misjudges its own rows, which have every test."""
    if (errors := network.nodes[network.index(target)].facts.errors) and tests == len(network.nodes) - 1:
        expected, made = errors
        effect = "Calibration on the rows makes up for that, and may take more tests"
        warn(
            f"{POOR_MODEL}: it expects to be wrong in {expected:.1%} of its own rows, and is wrong in {made:.1%}. "
            f"{effect if is_calibrated else 'So its promises may not hold'}. For a model in which tests depend on each "
            f"other, use {keeping_column(target)}."
        )
