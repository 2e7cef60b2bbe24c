"""The arguments of `fit`, checked against the table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from unswayed.core.bins import is_rising
from unswayed.core.errors import InputError, TooLarge, listed, unknown
from unswayed.core.values import as_number, state_name
from unswayed.tables.roles import MAX_STATES, Header, Roles, is_several, several

USUAL_BINS = 3
AUTO, BY_OUTCOME = GUIDED = "auto", "outcome"  # the ways to bin that look at the outcome


@dataclass(frozen=True, kw_only=True)
class Options(Roles):
    """The columns' roles, with the rest of what `fit` is told. The `needed` columns are those in a given edge."""

    structure: str | tuple[tuple[str, str], ...]
    default_bins: int | str | None
    ignore: frozenset[str]
    weights: str | np.ndarray | None

    def bins_of(self, name: str) -> int | str | tuple[float, ...] | None:
        """How a column of measurements is binned; None for a Gaussian."""
        return self.binned.get(name, self.default_bins)


def checked_options(names: Sequence[str], title: str, **given: Any) -> Options:
    """The options for the columns of the table called `title`, from the arguments of `fit` that are `given`."""
    header = Header(names, title)
    if not isinstance(given["numeric"], str) or given["numeric"] not in ("bins", "gaussian"):
        raise unknown("choice", given["numeric"], ("bins", "gaussian"), where="for numeric")
    bins, weights = given["bins"], given["weights"]
    per_column = header.by_column(bins, "bins") if isinstance(bins, Mapping) else {}
    if not isinstance(bins, Mapping | Integral) and not _is_guided(bins):
        raise InputError(
            "bins is 'auto', 'outcome' or a whole number, or maps columns as in {'age': [40, 60], 'bmi': 4}; "
            f"not {bins!r}."
        )
    if weights is not None:
        weights = np.asarray(several(weights)) if is_several(weights) else header.column(weights, "as weights")
    states = header.by_column(given["states"], "states", "{'grade': [1, 2, 3]}")
    structure, ignore = _structure(given["structure"], header), header.columns(given["ignore"], "ignore")
    unused = dict.fromkeys(ignore, "it is named in ignore")
    if isinstance(weights, str):
        unused[weights] = "it holds the weights"
    default_bins = AUTO if isinstance(bins, Mapping) else _bin_count(bins, "bins")
    options = Options(
        target=None if given["target"] is None else header.column(given["target"], "as the target"),
        unused=unused,
        categorical=header.columns(given["categorical"], "categorical"),
        missing=header.markers(given["missing"]),
        needed=frozenset(() if isinstance(structure, str) else chain(*structure)),
        binned={name: _bins(value, name) for name, value in per_column.items()},
        states={name: _states(value, name) for name, value in states.items()},
        needs_target=isinstance(structure, str),
        structure=structure,
        default_bins=None if given["numeric"] == "gaussian" else default_bins,
        ignore=ignore,
        weights=weights,
    )
    _check_roles(options, names)
    return options


def _is_guided(value: object) -> bool:
    return isinstance(value, str) and value in GUIDED


def _bin_count(value: object, what: str) -> int | str:
    """A checked number of bins, or the name of a way to find them."""
    if _is_guided(value):
        return str(value)
    if not isinstance(value, Integral) or int(value) < 2:
        raise InputError(f"{what} must be a whole number, at least 2, not {value!r}. Cut-offs go in a list.")
    if int(value) > MAX_STATES:
        raise TooLarge(f"{what} is {value}; the limit is {MAX_STATES:,}.")
    return int(value)


def _bins(value: Any, name: str) -> int | str | tuple[float, ...]:
    """One column's checked bins: a number, a way to find them, or cut-offs."""
    if not is_several(value):
        return _bin_count(value, f"The number of bins for {name!r}")
    given = list(value)
    cutoffs = tuple(number + 0.0 for number in map(as_number, given) if number is not None)
    if not cutoffs or len(cutoffs) < len(given) or not is_rising(cutoffs):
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


def _structure(value: Any, header: Header) -> str | tuple[tuple[str, str], ...]:
    """The name of a structure, or its edges between the table's columns, which must form no cycle."""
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
        parent, child = (header.column(end, "in structure") for end in ends)
        edges[parent, child] = None
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(f"The structure has a cycle: {' -> '.join(map(repr, error.args[1]))}.") from None
    return tuple(edges)


def _check_roles(options: Options, names: Sequence[str]) -> None:
    """Refuse options that contradict each other."""
    if options.target is None and isinstance(options.structure, str):
        raise InputError(f"Name the target: the column to decide about. The columns are {listed(names)}.")
    needed = dict.fromkeys(options.needed, "in the structure")
    needed |= {} if options.target is None else {options.target: "the target"}
    for name, role in needed.items():
        if name in options.ignore:
            raise InputError(f"{name!r} is {role}, so it cannot be ignored.")
        if isinstance(options.weights, str) and name == options.weights:
            raise InputError(f"{name!r} is {role}, so it cannot hold the weights.")
    if options.target is None and BY_OUTCOME in (options.default_bins, *options.binned.values()):
        raise InputError("Bins that follow the outcome need a target.")
    if options.binned.get(str(options.target)) == BY_OUTCOME:
        raise InputError(f"The bins of the target {options.target!r} cannot follow the outcome. Give its cut-offs.")
    for name in options.binned:
        if name in options.categorical or name in options.states:
            raise InputError(f"{name!r} is given both bins and categories. Choose one.")
