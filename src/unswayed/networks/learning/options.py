"""The arguments of `fit`, checked against the table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, TooLarge, listed, unknown
from unswayed.core.values import as_number, state_name
from unswayed.tables.roles import MAX_STATES, Header, Roles, is_several, several

USUAL_BINS = 3
AUTO, BY_OUTCOME = GUIDED = "auto", "outcome"  # the ways to bin that look at the outcome


@dataclass(frozen=True)
class Options:
    """What to make of each column. `bins` holds only the columns that were named; the rest get `default_bins`."""

    target: str | None
    structure: str | tuple[tuple[str, str], ...]
    gaussian: bool
    default_bins: int | str
    bins: dict[str, int | str | tuple[float, ...]]
    categorical: frozenset[str]
    ignore: frozenset[str]
    missing: dict[str, tuple[str, ...]]
    states: dict[str, tuple[str, ...]]
    weights: str | np.ndarray | None

    @cached_property
    def in_edges(self) -> set[str]:
        """The columns that a given structure names."""
        return set() if isinstance(self.structure, str) else {name for edge in self.structure for name in edge}

    def bins_of(self, name: str) -> int | str | tuple[float, ...] | None:
        """How a column of measurements is binned; None if it is not."""
        return self.bins.get(name, None if self.gaussian else self.default_bins)

    @property
    def roles(self) -> Roles:
        """What bears on the judgement of columns."""
        unused = dict.fromkeys(self.ignore, "it is named in ignore")
        if isinstance(self.weights, str):
            unused[self.weights] = "it holds the weights"
        return Roles(
            self.target,
            unused,
            self.categorical,
            self.missing,
            needed=frozenset(self.in_edges),
            binned=self.bins,
            states=self.states,
            needs_target=isinstance(self.structure, str),
        )


def checked_options(names: Sequence[str], title: str, **given: Any) -> Options:
    """`given` holds the arguments of `fit` that concern columns; `title` names the table."""
    header = Header(names, title)
    column = header.column
    if not isinstance(given["numeric"], str) or given["numeric"] not in ("bins", "gaussian"):
        raise unknown("choice", given["numeric"], ("bins", "gaussian"), where="for numeric")
    bins, missing, weights = given["bins"], given["missing"], given["weights"]
    per_column = header.by_column(bins, "bins") if isinstance(bins, Mapping) else {}
    if not isinstance(bins, Mapping | Integral) and not _is_guided(bins):
        raise InputError(
            "bins is 'auto', 'outcome' or a whole number, or maps columns as in {'age': [40, 60], 'bmi': 4}; "
            f"not {bins!r}."
        )
    if weights is not None:
        weights = np.asarray(several(weights)) if is_several(weights) else column(weights, "as weights")
    states = header.by_column(given["states"], "states", "{'grade': [1, 2, 3]}")
    options = Options(
        target=None if given["target"] is None else column(given["target"], "as the target"),
        structure=_structure(given["structure"], lambda name: column(name, "in structure")),
        gaussian=given["numeric"] == "gaussian",
        default_bins=AUTO if isinstance(bins, Mapping) else _bin_count(bins, "bins"),
        bins={name: _bins(value, name) for name, value in per_column.items()},
        categorical=header.columns(given["categorical"], "categorical"),
        ignore=header.columns(given["ignore"], "ignore"),
        missing=header.markers(missing),
        states={name: _states(value, name) for name, value in states.items()},
        weights=weights,
    )
    _check_roles(options, names)
    return options


def _is_guided(value: object) -> bool:
    return isinstance(value, str) and value in GUIDED


def _bin_count(value: object, what: str) -> int | str:
    if _is_guided(value):
        return str(value)
    if not isinstance(value, Integral) or int(value) < 2:
        raise InputError(f"{what} must be a whole number, at least 2, not {value!r}. Cut-offs go in a list.")
    if int(value) > MAX_STATES:
        raise TooLarge(f"{what} is {value}; the limit is {MAX_STATES:,}.")
    return int(value)


def _bins(value: Any, name: str) -> int | str | tuple[float, ...]:
    if not is_several(value):
        return _bin_count(value, f"The number of bins for {name!r}")
    given = list(value)
    cutoffs = tuple(number + 0.0 for number in map(as_number, given) if number is not None)
    if not cutoffs or len(cutoffs) < len(given) or any(low >= high for low, high in pairwise(cutoffs)):
        raise InputError(
            f"The cut-offs for {name!r} must be one or more finite numbers in rising order, not [{listed(given)}]. "
            "The outer bins are open, so they need no ends."
        )
    _bin_count(len(cutoffs) + 1, f"The number of bins for {name!r}")
    return cutoffs


def _states(value: Any, name: str) -> tuple[str, ...]:
    states = tuple(map(state_name, sorted(value, key=str) if isinstance(value, set | frozenset) else several(value)))
    if not is_several(value) or not states or "" in states or len(set(states)) < len(states):
        raise InputError(f"The states of {name!r} must be a list of different names, not {value!r}.")
    if len(states) > MAX_STATES:
        raise TooLarge(f"{name!r} is given {len(states):,} states; the limit is {MAX_STATES:,}.")
    return states


def _structure(value: Any, column: Any) -> str | tuple[tuple[str, str], ...]:
    if not is_several(value):
        if not isinstance(value, str) or value not in ("naive", "tan"):
            raise InputError(
                f"{unknown('structure', value, ('naive', 'tan'))} Or give a list of (parent, child) pairs."
            )
        return str(value)
    edges: dict[tuple[str, str], None] = {}
    sorter = TopologicalSorter[str]()
    for edge in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
        if len(ends := several(edge)) != 2:
            raise InputError(f"Each edge of a structure is a (parent, child) pair; {edge!r} is not.")
        parent, child = map(column, ends)
        edges[parent, child] = None
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(f"The structure has a cycle: {' -> '.join(map(repr, error.args[1]))}.") from None
    return tuple(edges)


def _check_roles(options: Options, names: Sequence[str]) -> None:
    if options.target is None and isinstance(options.structure, str):
        raise InputError(f"Name the target: the column to decide about. The columns are {listed(names)}.")
    needed = dict.fromkeys(options.in_edges, "in the structure")
    needed |= {} if options.target is None else {options.target: "the target"}
    for name, role in needed.items():
        if name in options.ignore:
            raise InputError(f"{name!r} is {role}, so it cannot be ignored.")
        if isinstance(options.weights, str) and name == options.weights:
            raise InputError(f"{name!r} is {role}, so it cannot hold the weights.")
    if options.target is None and BY_OUTCOME in (options.default_bins, *options.bins.values()):
        raise InputError("Bins that follow the outcome need a target.")
    if options.bins.get(str(options.target)) == BY_OUTCOME:
        raise InputError(f"The bins of the target {options.target!r} cannot follow the outcome. Give its cut-offs.")
    for name in options.bins:
        if name in options.categorical or name in options.states:
            raise InputError(f"{name!r} is given both bins and categories. Choose one.")
