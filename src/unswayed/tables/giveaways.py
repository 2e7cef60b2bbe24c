"""Columns that alone determine the target, such as the total that a diagnosis was read from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unswayed.core.errors import listed, warn
from unswayed.core.schema import Variable
from unswayed.tables.cases import unbinned

_FIRST_LOOK = 128  # rows, which clear nearly every column
_CHANCE = 1e-6  # that any column of a table sorts the classes by luck


@dataclass(frozen=True)
class Ranges:
    """The least and the greatest value that came with each key, and the weight of each class.

    A column of numbers has the classes as keys and its numbers as values. One of categories has its states as keys and
    the classes as values.
    """

    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray
    is_numeric: bool

    @classmethod
    def of(
        cls, variable: Variable, cells: np.ndarray, classes: np.ndarray, weights: np.ndarray, count: int
    ) -> "Ranges":
        """The ranges in the rows that have both a cell and one of the `count` classes."""
        is_numeric, both = variable.is_numeric, ~np.isnan(cells + classes)
        cells, classes = cells[both], classes[both]
        keys, values, size = (classes, cells, count) if is_numeric else (cells, classes, len(variable.states))
        low, high = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(low, keys.astype(np.intp), values)
        np.maximum.at(high, keys.astype(np.intp), values)
        return cls(low, high, np.bincount(classes.astype(np.intp), weights[both], count), is_numeric)

    def __add__(self, other: "Ranges") -> "Ranges":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Ranges(low, high, self.weights + other.weights, self.is_numeric)

    def is_mixed(self, ties: bool = True) -> bool:
        """Whether a state has two classes, or two classes' ranges overlap; with `ties`, even in a single value."""
        if not self.is_numeric:
            return bool((self.low < self.high).any())
        order = np.lexsort((self.high, self.low))
        low, high = self.low[order][1:], self.high[order][:-1]
        return bool(((low <= high) if ties else (low < high)).any())

    def log_chance(self) -> float:
        """A bound on Pr(not mixed) if the classes were shuffled: the ways to label the keys, over all orders."""
        weights = self.weights[self.weights > 0].tolist()
        orders = math.lgamma(sum(weights) + 1) - sum(math.lgamma(weight + 1) for weight in weights)
        return int(np.isfinite(self.low).sum()) * math.log(max(len(weights), 1)) - orders


@dataclass(frozen=True)
class Suspects:
    """The columns, by position, that determine the target in all the rows so far."""

    ranges: dict[int, Ranges]

    @classmethod
    def of(
        cls, frame: Any, columns: Sequence[np.ndarray], weights: np.ndarray, variables: Sequence[Variable], target: int
    ) -> "Suspects":
        """The suspects among a frame's coded `columns`. Bins can hide a clean split, so their numbers are taken."""
        ranges, classes, count, head = {}, columns[target], len(variables[target].states), slice(_FIRST_LOOK)
        for position, (variable, cells) in enumerate(zip(variables, columns, strict=True)):
            first_look = Ranges.of(variable, cells[head], classes[head], weights[head], count)
            if position == target or first_look.is_mixed(ties=False):
                continue
            if variable.states and variable.is_numeric:
                cells = unbinned(variable, frame[variable.name], cells)
            ranges[position] = Ranges.of(variable, cells, classes, weights, count)
        return cls(ranges)

    def __add__(self, other: "Suspects") -> "Suspects":
        return Suspects({at: ranges + other.ranges[at] for at, ranges in self.ranges.items() if at in other.ranges})

    def report(self, variables: Sequence[Variable], target: int) -> None:
        """Warn of those that sort the classes without a fault, in too many rows for chance."""
        limit = math.log(_CHANCE / len(variables))
        found = [at for at, ranges in self.ranges.items() if not ranges.is_mixed() and ranges.log_chance() < limit]
        if found:
            names = listed(variables[at].name for at in found)
            warn(
                f"{'Column' if len(found) == 1 else 'Each of the columns'} {names} alone determines the target "
                f"{variables[target].name!r}, in every row that has both. Such a column makes all other tests "
                "look needless. If the target was worked out from it, or it from the target, name it in ignore."
            )
