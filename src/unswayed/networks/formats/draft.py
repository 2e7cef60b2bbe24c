"""A discrete network as a reader finds it, checked piece by piece while the place of each piece is known."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from unswayed.core.bins import is_rising
from unswayed.core.errors import InputError, located, unknown, warn
from unswayed.core.limits import check_limit
from unswayed.networks import Discrete, Network
from unswayed.networks.formats.rows import first_mistake, without_rounding
from unswayed.networks.formats.scanner import shown


def unsupported(place: str, kind: str, name: str) -> InputError:
    """The refusal of a node that is not a discrete chance variable."""
    advice = (
        "Influence diagrams are not supported: remove the decision and utility nodes."
        if kind in ("decision", "utility")
        else "Only discrete chance nodes with a table are supported."
    )
    return InputError(f"{place}: {name!r} is {'an' if kind.startswith(tuple('aeio')) else 'a'} {kind} node. {advice}")


def parse_numbers(place: str, words: Iterable[str]) -> np.ndarray:
    """The numbers that `words` spell."""

    def number(word: str) -> float:
        try:
            return float(word)
        except ValueError:
            raise InputError(f"{place}: Expected a number, but found {shown(word)}.") from None

    return np.fromiter(map(number, words), float)


def interval_names(levels: Sequence[float]) -> list[str]:
    """Names for the states of a binned number whose file gives none."""
    return [f"{low:.12g} to {high:.12g}" for low, high in pairwise(levels)]


@dataclass
class Draft:
    """A network that is being read. Declare every variable, define each table, and then ask for the `network`."""

    source: str
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    state_count: int = 0
    _codes: dict[str, dict[str, int]] = field(default_factory=dict)
    _cutoffs: dict[str, tuple[float, ...]] = field(default_factory=dict)
    _places: dict[str, str] = field(default_factory=dict)
    _nodes: dict[str, Discrete] = field(default_factory=dict)
    _probabilities: int = 0

    def declare(self, place: str, name: str, states: Sequence[str], levels: Sequence[float] = ()) -> None:
        """Add a variable. `levels` are the ends of its states' intervals, where it is a binned number."""
        check_limit(place, "variables", len(self.states) + 1)
        self.state_count += len(states)
        check_limit(place, "states", self.state_count)
        with located(place):
            if not name:
                raise InputError("A variable has no name.")
            if name in self.states:
                raise InputError(f"Two variables are called {name!r}.")
            if not states:
                raise InputError(f"{name!r} has no states.")
            if len(set(states)) < len(states):
                raise InputError(f"{name!r} has two states called {Counter(states).most_common(1)[0][0]!r}.")
            if len(levels) not in (0, len(states) + 1):
                raise InputError(f"{name!r} has {len(states)} states, so its intervals need {len(states) + 1} ends.")
        self.states[name], self._places[name] = tuple(states), place
        self._codes[name] = {state: code for code, state in enumerate(states)}
        if len(levels) and (cutoffs := _cutoffs(levels)) is not None:
            self._cutoffs[name] = cutoffs
        elif len(levels):
            warn(f"{place}: The intervals of {name!r} do not rise, so its evidence must name a state, not a number.")

    def shape(self, place: str, name: str, parents: Sequence[str]) -> tuple[int, ...]:
        """The shape of the table of `name`, once it is known to be within the limits."""
        with located(place):
            if name not in self.states:
                raise unknown("variable", name, self.states)
            if name in self._nodes:
                raise InputError(f"{name!r} has a second table.")
            for parent in parents:
                if parent not in self.states:
                    raise unknown("parent", parent, self.states, where=f"of {name!r}")
            if len(set(parents)) < len(parents):
                raise InputError(f"{name!r} lists a parent twice.")
        check_limit(place, "parents of a variable", len(parents))
        shape = tuple(len(self.states[variable]) for variable in (*parents, name))
        check_limit(place, "probabilities", self._probabilities + math.prod(shape))
        return shape

    def sized(self, place: str, name: str, parents: Sequence[str], values: np.ndarray) -> np.ndarray:
        """The values in the shape of the table of `name`: the first parent changes slowest, its own state fastest."""
        shape = self.shape(place, name, parents)
        if values.size != math.prod(shape):
            raise InputError(
                f"{place}: The table of {name!r} has {values.size} numbers, but needs {math.prod(shape)}: "
                f"{math.prod(shape[:-1])} row(s) of {shape[-1]}."
            )
        return values.reshape(shape)

    def code(self, place: str, name: str, state: str) -> int:
        """The index of `state` among those of `name`."""
        if state not in self._codes[name]:
            raise InputError(f"{place}: {unknown('state', state, self.states[name], where=f'of {name!r}')}")
        return self._codes[name][state]

    def row(self, place: str, name: str, parents: Sequence[str], labels: Sequence[str]) -> tuple[int, ...]:
        """The index of the row that `labels` name, one for each parent."""
        if len(labels) != len(parents):
            raise InputError(f"{place}: {name!r} has {len(parents)} parent(s), but a row names {len(labels)} state(s).")
        return tuple(self.code(place, parent, label) for parent, label in zip(parents, labels, strict=True))

    def row_name(self, name: str, parents: Sequence[str], row: Sequence[int]) -> str:
        """The name of a table's row, for a message."""
        given = ", ".join(
            f"{parent!r} = {self.states[parent][code]!r}" for parent, code in zip(parents, row, strict=True)
        )
        return f"row of {name!r} for {given}" if parents else f"row of {name!r}"

    def define(
        self,
        place: str,
        name: str,
        parents: Sequence[str],
        values: np.ndarray,
        counts: np.ndarray | None = None,
        row_places: Mapping[tuple[int, ...], str] | None = None,
    ) -> None:
        """Give `name` its table, in which NaN is a missing entry, and `counts`: one for each row, or one for all.

        A count that is not above zero says that the row has none.
        """
        table = without_rounding(self.sized(place, name, parents, values))
        if mistake := first_mistake(table):
            row, what = mistake
            raise InputError(f"{(row_places or {}).get(row, place)}: The {self.row_name(name, parents, row)} {what}.")
        if counts is not None:
            rows = table.shape[:-1]
            if counts.size not in (1, math.prod(rows)):
                raise InputError(f"{place}: {name!r} has {counts.size} counts for {math.prod(rows)} row(s).")
            counts = np.where(counts > 0, counts, np.inf)
            counts = counts.reshape(rows) if counts.size > 1 else np.full(rows, counts.item())
        with located(place):
            self._nodes[name] = Discrete(
                name, self.states[name], tuple(parents), table, counts, self._cutoffs.get(name)
            )
        self._probabilities += table.size
        self._places[name] = place

    def define_function(self, place: str, name: str, parents: Sequence[str], results: Sequence[str | None]) -> None:
        """Make `name` a function of its parents, with one resulting state for each row. None makes a row uniform."""
        *rows, size = self.shape(place, name, parents)
        if len(results) != math.prod(rows):
            raise InputError(f"{place}: {name!r} has {len(results)} resulting states for {math.prod(rows)} row(s).")
        codes = np.array([[-1 if state is None else self.code(place, name, state)] for state in results])
        self.define(place, name, parents, np.where(codes < 0, 1 / size, codes == np.arange(size)))

    def network(self) -> Network:
        """The finished network, with its variables in declared order."""
        for name, place in self._places.items():
            if name not in self._nodes:
                raise InputError(f"{place}: {name!r} has no table of probabilities. Is the file cut short?")
        try:
            TopologicalSorter({name: node.parents for name, node in self._nodes.items()}).prepare()
        except CycleError as error:
            place, cycle = self._places[error.args[1][0]], " -> ".join(map(repr, error.args[1]))
            raise InputError(f"{place}: The network has a cycle: {cycle}.") from None
        with located(self.source):
            return Network(tuple(self._nodes[name] for name in self.states), costs=self.costs or None)


def _cutoffs(levels: Sequence[float]) -> tuple[float, ...] | None:
    """The inner ends of rising intervals. Two equal ends make a state of that one point, so the next starts past it."""
    cutoffs = [float(high) if low != high else math.nextafter(high, math.inf) for low, high in pairwise(levels[:-1])]
    rises = all(low <= high for low, high in pairwise(levels)) and is_rising(cutoffs)
    return tuple(cutoffs) if rises and np.isfinite(levels[1:-1]).all() else None
