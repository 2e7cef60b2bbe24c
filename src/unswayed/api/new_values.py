"""Texts and categories that no past case had. The user's rule gets them as they are; the population ignores them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unswayed.api.setting import Setting
from unswayed.core.errors import InputError, listed, warn
from unswayed.core.names import matching
from unswayed.core.protocols import Completions
from unswayed.core.schema import Cases, Variable
from unswayed.models.kept import Columns
from unswayed.models.rules.external import ColumnType, Layout, UserRule


@dataclass(frozen=True, eq=False)
class _Unaware:
    """A population that takes the codes past the `sizes` of its columns as unseen, and leaves them in place."""

    known: Any
    sizes: np.ndarray

    @property
    def support(self) -> Any:
        return self.known.support

    def complete(self, partial: Cases, *options: Any) -> Completions:
        is_new = np.isfinite(partial) & (partial >= self.sizes) & (self.sizes > 0)
        drawn = self.known.complete(np.where(is_new, np.nan, partial), *options)
        drawn.values[is_new.T] = partial.T[is_new.T, None]
        return drawn


def widened(setting: Setting, table: Any) -> Setting:
    """The setting for a frame, or for one case's evidence: with a further state for each new value that the rule
    takes. It serves to follow a plan, and is never saved."""
    problem = setting.problem
    if not (isinstance(rule := getattr(problem, "rule", None), UserRule) and hasattr(table, "items")):
        return setting
    nodes, layout = list(problem.schema.nodes), rule.layout
    for name in table.keys() if any(problem.schema.sizes) else ():
        if (match := matching(name, setting.features)) is None:
            continue
        at = problem.schema.index(match)
        if not nodes[at].states or layout.columns[at].is_ordered:  # A new category has no place in an order.
            continue
        new = list(dict.fromkeys(_unknown(nodes[at], layout.columns[at], _values_in(table, name))))
        if new and not _is_taken(problem, at, new):
            new = [value for value in new if len(new) > 1 and _is_taken(problem, at, [value])]
        if new:
            warn(f"No past case had {listed(new)} for {match!r}. The rule gets such a value as it is.")
            nodes[at] = replace(nodes[at], states=(*nodes[at].states, *map(str, new)))
            layout = _with(layout, at, new)
    if layout is rule.layout:
        return setting
    rule, population = replace(rule, layout=layout), _Unaware(problem.population, np.array(problem.schema.sizes))
    return replace(setting, problem=replace(problem, columns=Columns(tuple(nodes)), rule=rule, population=population))


def _values_in(table: Any, name: Any) -> dict[str, Any]:
    """By their spelling, since an object may have no hash."""
    cells = table[name]
    if hasattr(table, "columns"):
        return {str(cell): cell for cell in (cells if cells.dtype == "O" else cells.unique())}
    return {str(cells): cells}


def _unknown(node: Variable, column: ColumnType, values: Mapping[str, Any]) -> Iterator[Any]:
    """The values that are neither a state nor a blank, where they are of the same type as the column's own."""
    kind: Any = type((column.levels or [None])[0])
    for text in sorted(values.keys() - {*node.states}) if kind in (str, int, float) else ():
        try:
            node.exact_code(value := values[text])
        except InputError:
            with suppress(TypeError, ValueError, OverflowError):
                if kind(value) == value:
                    yield kind(value)


def _with(layout: Layout, at: int, values: list[Any]) -> Layout:
    columns = list(layout.columns)
    columns[at] = replace(columns[at], levels=(*(columns[at].levels or ()), *values))
    return replace(layout, columns=tuple(columns))


def _is_taken(problem: Any, at: int, values: list[Any]) -> bool:
    """Whether the rule decides a made-up case with each of these values in one column."""
    probes = np.tile([table[0] for table in problem.population.support.tables], (len(values), 1))
    probes[:, at] = problem.schema.sizes[at] + np.arange(len(values))
    try:
        replace(problem.rule, layout=_with(problem.rule.layout, at, values)).decide(probes)
    except (InputError, OverflowError):
        return False
    return True
