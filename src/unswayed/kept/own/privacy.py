"""What keeps people out of a kept rule's files: no column that the rule never reads, no text of a few rows, and no
long number that could be an identifier.

A text that fewer than FEWEST_ROWS rows share is no state. In the population, the state OTHER stands in for all such
texts of a column. A rule that is fitted to the table knows no more of them. A user's own rule may: in the rows where it
decides otherwise for the real text, the stand-in is one that leads to that outcome. So a plan knows what the column is
worth, and a later case brings its real text to the rule. `kept/populations/crowds.py` sees to the population's parts.
"""

import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.errors import InputError
from unswayed.core.schema import CATEGORY, ENDLESS, OTHER, QUANTITY, TEXT, Cases, PlainVariable, leading_to
from unswayed.core.values import as_number, state_key
from unswayed.kept.rules.external import NO_OUTCOME, UserRule, called
from unswayed.kept.rules.layout import ColumnType, Layout
from unswayed.tables.ticks import BLANK_STATE, NOT_TICKED, TICKED

_NOBODYS = {"yes", "no", "true", "false", "", BLANK_STATE, TICKED, NOT_TICKED}  # texts that are no one's own
_FIRST_ROWS, _PROBES = 4, 2000
_LONG, _MOST_MOVE = 100_000, 0.01
_MOST_TRIED = 500  # columns, each at the cost of a call; of more, only those of categories and texts are tried


def unread_columns(model: Any, layout: Layout, cases: Cases) -> list[int]:
    """The columns without whose values the rule gives the same answers, with no attempt to read them."""
    from unswayed.kept.rules.tripwires import Tripwire

    plain, few = replace(layout, kind="pandas"), cases[:_FIRST_ROWS]
    first = plain.table(few)

    def is_unread(at: int) -> bool:
        table = first.copy()
        table.isetitem(at, Tripwire(at, len(table), first.dtypes.iloc[at]))
        with suppress(InputError):
            called(getattr(model, "predict", model), table)
            return True
        return False

    def is_same_without(unread: list[int]) -> bool:
        with suppress(InputError):
            return all(
                np.array_equal(
                    called(method, layout.table(cases)),
                    called(method, layout.without(unread).table(np.delete(cases, unread, axis=1))),
                )
                for method in filter(None, (getattr(model, "predict", model), getattr(model, "predict_proba", None)))
            )
        return False

    is_wide = len(layout.columns) > _MOST_TRIED
    with warnings.catch_warnings(action="ignore"):
        unread = [at for at, column in enumerate(layout.columns) if (column.levels or not is_wide) and is_unread(at)]
        if not 0 < len(unread) < len(layout.columns):
            return []
        if is_same_without(unread):
            return unread
        unread = [at for at in unread if is_same_without([at])]
        return unread if unread and is_same_without(unread) else []


def _long_and_rare(column: np.ndarray) -> np.ndarray:
    """The different numbers of a column that few rows share, if most are long whole ones, as identifiers are."""
    numbers, counts = np.unique(column[np.abs(column) < ENDLESS], return_counts=True)
    is_long = len(numbers) > 0 and not (numbers % 1).any() and np.median(np.abs(numbers)) >= _LONG
    return numbers[(counts < FEWEST_ROWS) & is_long]


def without_identifiers(
    variables: list[PlainVariable], values: Cases, exposed: Collection[str], seed: int
) -> tuple[list[PlainVariable], Cases]:
    """The variables and their values, with the last digits of long numbers drawn anew unless they are `exposed`.

    No look at a column tells an account's number from its balance. So each number moves by less than a hundredth of
    itself and of the column's spread, and keeps its rank: a measurement loses nothing, and an identifier is no one's.
    """
    variables, values = list(variables), values.copy()
    for at, (variable, column) in enumerate(zip(variables, values.T, strict=True)):
        if variable.facts.span and variable.name not in exposed and len(real := _long_and_rare(column)):
            spread, is_rare = np.ptp(np.quantile(real, [0.25, 0.75])), np.isin(column, real)
            steps = 10 ** np.floor(np.log10(np.maximum(np.minimum(np.abs(real), spread) * _MOST_MOVE, 1)))
            made_up = np.sort(
                real // steps * steps + np.floor(np.random.default_rng([seed, 9]).random(len(real)) * steps)
            )
            column[is_rare] = made_up[np.searchsorted(real, column[is_rare])]
            numbers = column[np.abs(column) < ENDLESS]
            span = float(numbers.min()), float(numbers.max())
            variables[at] = replace(variable, facts=replace(variable.facts, span=span))
    return variables, values


def identifiers_needed(rule: UserRule, variables: list[PlainVariable], cases: Cases) -> tuple[str, ...]:
    """The columns of long numbers that a user's rule must have to the last digit, as for a look-up or a watch list.

    Such a rule fails, or decides some case otherwise, both for the number before and for the number after.
    """

    def is_needed(at: int) -> bool:
        column, codes = rule.layout.columns[at], cases[:, at]
        if column.holding == CATEGORY and not column.is_ordered:
            numbers = np.array([as_number(level) for level in column.levels or ()], float)
            return len(_long_and_rare(numbers[codes[np.isfinite(codes)].astype(np.intp)])) > 0
        if column.holding != QUANTITY or not len(rows := cases[np.isin(codes, _long_and_rare(codes))]):
            return False
        outcomes, step = rule.decide(rows).outcomes, np.arange(len(variables)) == at
        return bool((_changes(rule, rows - step, outcomes) & _changes(rule, rows + step, outcomes)).any())

    return tuple(variable.name for at, variable in enumerate(variables) if is_needed(at))


def _is_rare(texts: Any, codes: np.ndarray) -> np.ndarray:
    """Which of a column's states are texts that few rows share, from its codes in the rows."""
    counts = np.bincount(codes[np.isfinite(codes)].astype(np.intp), minlength=len(texts))
    is_personal = [isinstance(text, str) and state_key(text) not in _NOBODYS for text in texts]
    return (counts < FEWEST_ROWS) & np.array(is_personal, bool) | np.array([text == OTHER for text in texts], bool)


def _recoded(codes: np.ndarray, is_rare: np.ndarray) -> np.ndarray:
    """The codes of the states that are left, with the next code for all rare ones."""
    codes, is_seen = codes.copy(), np.isfinite(codes)
    codes[is_seen] = np.where(is_rare, (~is_rare).sum(), (~is_rare).cumsum() - 1)[codes[is_seen].astype(np.intp)]
    return codes


def pooled(variable: PlainVariable, codes: np.ndarray, counted: Any = ...) -> tuple[PlainVariable, np.ndarray]:
    """A column that a rule is yet to be fitted to, with the states that are rare in the `counted` rows as one."""
    if not variable.states or not (is_rare := _is_rare(variable.states, codes[counted])).any():
        return variable, codes
    states, numbers = np.array(variable.states, object)[~is_rare], np.array(variable.facts.codes)
    numbers = np.append(numbers[~is_rare], numbers[is_rare][0]) if len(numbers) else numbers
    facts = replace(variable.facts, codes=tuple(numbers.tolist()))
    return replace(variable, states=(*states, OTHER), facts=facts), _recoded(codes, is_rare)


def without_rare_texts(
    rule: UserRule, variables: list[PlainVariable], values: Cases, cases: Cases
) -> tuple[UserRule, list[PlainVariable], Cases, tuple[str, ...]]:
    """A user's rule, its variables and their `values` with stand-ins for rare texts, and the columns that keep theirs.

    `cases` are the same rows, with each blank that the rule fails on filled.
    """
    real, variables, values, exposed = rule, list(variables), values.copy(), []
    rare = {
        at: is_rare
        for at, column in enumerate(rule.layout.columns)
        if column.holding == TEXT and not column.is_ordered  # An order is declared, and so are its categories.
        if (is_rare := _is_rare(column.levels, values[:, at])).any()
    }
    if not rare:
        return rule, variables, values, ()
    outcomes, given, overturned = real.decide(cases).outcomes, cases.copy(), {}
    for at, is_rare in rare.items():
        column, codes = real.layout.columns[at], _recoded(cases[:, at], is_rare)
        common = replace(column, levels=tuple(np.array(column.levels, object)[~is_rare]))
        if column.dtype == "category" and _needs_every_category(real, cases, at, common, is_rare):
            exposed.append(variables[at].name)
            continue
        given[:, at], values[:, at] = codes, _recoded(values[:, at], is_rare)
        common, overturned[at] = _with_filler(real, cases, outcomes, at, common, codes)
        rule = rule.with_column(at, common)
    is_overturned = np.any([*overturned.values(), np.zeros(len(cases), bool)], axis=0)
    is_overturned[~is_overturned] = _changes(rule, given[~is_overturned], outcomes[~is_overturned])
    for at, is_own in overturned.items():
        column = rule.layout.columns[at]
        is_hidden = values[:, at] == (first := len(column.levels or ()))
        is_leading = is_hidden & (is_own | is_overturned & ~np.any([*overturned.values()], axis=0))
        stand_ins, places = np.unique(np.where(is_leading, outcomes, NO_OUTCOME)[is_hidden], return_inverse=True)
        values[is_hidden, at] = first + places
        names = [OTHER if code == NO_OUTCOME else leading_to(rule.labels[code]) for code in stand_ins.tolist()]
        variables[at] = replace(variables[at], states=(*map(str, column.levels or ()), *names))
        rule = rule.with_column(at, replace(column, stand_ins=tuple(stand_ins.tolist())))
    return rule, variables, values, tuple(exposed)


def _changes(rule: UserRule, cases: Cases, outcomes: np.ndarray) -> np.ndarray:
    """Which cases get another outcome; all, if the rule fails on them."""
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return rule.decide(cases).outcomes != outcomes if len(cases) else np.zeros(0, bool)
    return np.ones(len(cases), bool)


def _with_filler(
    rule: UserRule, cases: Cases, outcomes: np.ndarray, at: int, column: ColumnType, codes: np.ndarray
) -> tuple[ColumnType, np.ndarray]:
    """The column with what the rule gets for OTHER, and the rows whose outcome that changes, which are fewest."""
    levels = column.levels or ()
    rows = np.flatnonzero(codes == len(levels))
    given, changes = cases[rows], np.zeros(len(cases), bool)
    given[:, at] = len(levels)
    commonest = (
        [levels[np.bincount(codes[codes < len(levels)].astype(np.intp), minlength=1).argmax()]] if levels else []
    )
    trials = [replace(column, filler=filler, stand_ins=(NO_OUTCOME,)) for filler in (*commonest, OTHER, None)]
    found = [(trial, _changes(rule.with_column(at, trial), given, outcomes[rows])) for trial in trials]
    column, changes[rows] = min(found, key=lambda pair: pair[1].sum())
    return column, changes


def _needs_every_category(rule: UserRule, cases: Cases, at: int, common: ColumnType, is_rare: np.ndarray) -> bool:
    """Whether the rule goes by the list of categories, as `get_dummies` and `cat.codes` do, and not just by a value."""
    levels, hidden = rule.layout.columns[at].levels or (), np.flatnonzero(is_rare)[::-1]
    shorter = rule.with_column(at, common.with_later([levels[code] for code in hidden]))
    codes = np.argsort([*np.flatnonzero(~is_rare), *hidden])
    for part in filter(len, (np.flatnonzero(~is_rare), hidden[:1], hidden)):
        probes = cases[np.arange(_PROBES) % len(cases)]
        probes[:, at] = own = np.random.default_rng(0).choice(part, _PROBES)
        try:
            full = rule.decide(probes)
        except InputError:  # on a category that no row has
            continue
        probes[:, at] = codes[own]
        if _changes(shorter, probes, full.outcomes).any():
            return True
    return False
