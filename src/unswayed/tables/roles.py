"""What the user has said about a table's columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from unswayed.core.errors import InputError, unknown
from unswayed.core.names import matching
from unswayed.core.values import state_name

MAX_STATES = 1000


@dataclass(frozen=True)
class Roles:
    """What each column is for, as far as the user has said.

    A column that is `needed` is never left out, and one that is `binned` is taken as numbers. `unused` gives the reason
    for each column that is not read. With `needs_target`, rows without one are left out. With `keeps_numbers`, a column
    of a few numbers is not turned into categories.
    """

    target: str | None
    unused: Mapping[str, str]
    categorical: frozenset[str]
    missing: Mapping[str, tuple[str, ...]]
    needed: frozenset[str] = frozenset()
    binned: Mapping[str, Any] = field(default_factory=dict)
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    needs_target: bool = True
    keeps_numbers: bool = False


@dataclass(frozen=True)
class Header:
    """The `names` of the columns of the table called `title`, against which arguments are checked."""

    names: Sequence[str]
    title: str

    def column(self, name: object, role: str) -> str:
        """The column that `name` stands for. `role` reads "as the target"."""
        if is_several(name) and not isinstance(name, tuple):
            raise InputError(
                f"Expected the name of a column {role}, not a {type(name).__name__}. Put its values in the table, as "
                "in X.assign(outcome=y), and give that column's name."
            )
        if (match := matching(name, self.names)) is not None:
            return match
        raise unknown("column", name, self.names, where=f"in {self.title}, given {role}")

    def columns(self, names: Any, argument: str) -> frozenset[str]:
        """The columns that an argument names."""
        return frozenset(self.column(name, f"in {argument}") for name in several(names))

    def by_column(self, values: Any, argument: str, example: str = "") -> dict[str, Any]:
        """An argument that maps columns to values."""
        if not isinstance(values, Mapping | None):
            raise InputError(f"{argument} maps columns to values, as in {example}; {values!r} does not.")
        return {self.column(name, f"in {argument}"): value for name, value in (values or {}).items()}

    def markers(self, missing: Any) -> dict[str, tuple[str, ...]]:
        """Every column's markers of a missing value, from a mapping or from one list for all."""
        is_each = isinstance(missing, Mapping)
        given = self.by_column(missing, "missing") if is_each else dict.fromkeys(self.names, several(missing))
        return {name: tuple(dict.fromkeys(map(state_name, several(given.get(name))))) for name in self.names}


def is_several(value: object) -> bool:
    """Whether `value` is a collection, which a text is not."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def several(value: Any) -> list[Any]:
    """A value as a list, since one name or marker may stand for a list of one."""
    return list(value) if is_several(value) else [] if value is None else [value]
