"""Items that are skipped on purpose: the gates that a score declares, and those that only a table's blanks show."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.answers import MOST_ANSWERS, binary_number
from unswayed.core.diagrams import UNFORCED
from unswayed.core.entropy import x_log_x
from unswayed.core.errors import InputError, listed, located, warn
from unswayed.core.gates import Gate, outer_first, skipped_by
from unswayed.core.schema import Cases, Variable
from unswayed.core.spelling import as_typed
from unswayed.core.values import as_number, is_missing, state_name
from unswayed.kept.rules.points import PointsRule
from unswayed.kept.scores.keys import Key, interval_of, number_of
from unswayed.tables.columns import split_column
from unswayed.tables.remarks import list_option, with_commas

_CHANCE = 1e-7  # that blanks at random would follow a gate so closely
_BLANK_SHARE = 0.75  # of the rows that a gate stops; some people answer what they were told to skip
_CONTRAST = 0.5  # the least difference between that share and the one in the other rows
_NEAR = 4  # places: two items so close together are tried as one gate
_MOST_FIRST = 20  # items at the start, whose running totals are tried as gates
_MOST_CELLS = 1_000_000  # that are looked at, in evenly spaced rows


class _Gate(NamedTuple):
    """What may decide who skips: a number for each row, the `states` that these stand for, and a `subject` with a
    place for them. `column` names it if it is no part of the score, and `item` if it is one item."""

    numbers: np.ndarray
    states: tuple[str, ...]
    subject: str
    column: str | None = None
    item: str | None = None


class _Skip(NamedTuple):
    """The rows that a gate stops and the items that they skip. The `evidence` is a log-likelihood ratio."""

    gate: _Gate
    is_stopped: np.ndarray
    items: np.ndarray
    evidence: float


def gates_of(key: Key, variables: Sequence[Variable]) -> tuple[Gate, ...]:
    """A key's gates over the codes of these variables, one for each of its features. The outer ones come first."""

    def with_followers(names: Iterable[str]) -> set[str]:
        return {*names}.union(*(with_followers(own) for name in names for own in key.gates.get(name, {}).values()))

    codes: dict[tuple[int, tuple[int, ...]], set[float]] = {}
    for name, answers in key.gates.items():
        for answer, names in answers.items():
            item, skips = key.features.index(name), tuple(sorted(map(key.features.index, with_followers(names))))
            with located(f"The gate {name!r}"):
                codes.setdefault((item, skips), set()).update(_codes_of(answer, variables[item]))
    return outer_first([Gate(item, tuple(sorted(own)), skips) for (item, skips), own in codes.items()])


def _codes_of(answer: str, variable: Variable) -> list[float]:
    """The codes that a gate's answer stands for: its own, or those of the item's answers in its range."""
    numbers = variable.facts.scale or variable.facts.codes or [*map(as_number, variable.states)]
    if number_of(answer) is None and answer not in variable.states and (ends := interval_of(answer)):
        codes = range(len(numbers)) if variable.states else variable.facts.scale
        found = [code for code, at in zip(codes, numbers, strict=True) if at is not None and ends[0] <= at < ends[1]]
        if not found:
            raise InputError(f"None of its declared answers is {answer}. List the answers that skip.")
        return [*map(float, found)]
    number = None if numbers else binary_number(answer)
    if math.isnan(code := variable.exact_code(answer if number is None else number)):
        raise InputError(f"{answer!r} stands for no answer, which skips nothing. To let it, give it points in a key.")
    return [float(code)]


def refuse_unmet_gates(rule: PointsRule, values: Cases) -> None:
    """Refuse a gate whose item has no declared answers, at a number beyond all that the table's items hold."""
    numbers = values[:, [known is None for known in rule.answers]]
    low, high = (
        end(numbers, where=np.isfinite(numbers), initial=at) for end, at in ((np.min, np.inf), (np.max, -np.inf))
    )
    for gate in (gate for gate in rule.scoring.gates if rule.answers[gate.item] is None):
        for answer in (answer for answer in gate.answers if answer < low <= high or low <= high < answer):
            how = as_typed("answers=[0, 1, 2, 3]", "--answers", "0..3")
            raise InputError(
                f"The gate {rule.names[gate.item]!r} skips at {answer:g}, but all answers lie from {low:g} to "
                f"{high:g}. If that one can occur, declare the scale, as in {how}."
            )


def warn_of_answers_behind_gates(rule: PointsRule, values: Cases) -> None:
    """Warn of answers that would count, had a gate not skipped them. The gate may have the wrong answer."""
    if not rule.scoring.gates:
        return
    points, forces = np.stack([rule.points_of(item, column) for item, column in enumerate(values.T)], axis=2)
    if (is_lost := ((points != 0) | (forces != UNFORCED)) & skipped_by(rule.scoring.gates, values)).any():
        rows, names = is_lost.any(axis=1).sum(), listed(compress(rule.names, is_lost.any(axis=0)))
        warn(
            f"{rows:,} of {len(values):,} rows answer {names} though a gate skips that. Such an answer counts 0 and "
            "forces nothing. Check the answers of the gates."
        )


def refuse_gates(rule: PointsRule, variables: Sequence[Variable], values: Cases, others: Callable[[], Any]) -> None:
    """Refuse blanks that follow a gate which is not declared. `others` gives the table's other columns."""
    step = math.ceil(values.size / _MOST_CELLS)
    is_open = rule.running(values)[1] == UNFORCED  # a forced outcome needs no other answers
    rows = np.flatnonzero(is_open & ~np.isnan(values).all(axis=1))[::step]  # whoever answered nothing skipped nothing
    if not (blanks := np.isnan(values[rows]) & ~skipped_by(rule.scoring.gates, values[rows])).any():
        return
    places = np.nonzero(blanks)
    gates = chain(_gates_within(rule, variables, values[rows]), _gates_beside(others(), rows))
    found = [skip for gate in gates if (skip := _skip_at(gate, places, len(variables)))]
    if not found:
        return
    gate, is_stopped, skipped, _ = max(found, key=lambda skip: skip.evidence)
    names, codes = [rule.names[item] for item in skipped], np.unique(gate.numbers[is_stopped])
    answers = [gate.states[int(code)] if gate.states else state_name(code) for code in codes.tolist()]
    remedy = f"{list_option('blank_is_answer', names)} or, where a code marks them, give that 0 points in a key"
    if gate.item:
        flag = f"{gate.item}={with_commas(answers)}:{with_commas(names)}"
        remedy = as_typed(f"Score(gates={ {gate.item: dict.fromkeys(answers, names)} })", "--gate", flag)
    otherwise = "If an answer decides by itself, name its outcome under forces."
    if gate.column:
        columns = [skip.gate.column for skip in found if skip.gate.column]
        otherwise = f"If they are just unknown, give {as_typed(f'ignore={columns}', '--ignore', with_commas(columns))}."
    raise InputError(
        f"Whoever {gate.subject.replace('{}', listed(answers), 1)} has no answer to {listed(names)} "
        f"({blanks[is_stopped, skipped[0]].sum():,} of {is_stopped.sum():,} rows), so that is a gate, and what it "
        f"skips must not be guessed. If skipped items count 0, give {remedy}. {otherwise}"
    )


def _gates_within(rule: PointsRule, variables: Sequence[Variable], values: Cases) -> Iterator[_Gate]:
    """Each item, the total of two that stand near each other, and the total of the first few."""
    names, points = rule.names, item_points(rule, values)
    for variable, column in zip(variables, values.T, strict=True):
        yield _Gate(column, variable.states, f"answers {{}} to {variable.name!r}", item=variable.name)
    for last in range(1, len(names)):
        pairs = [(first, last) for first in range(max(last - _NEAR, 0), last)]
        for items in [*pairs, range(last + 1)] if 1 < last < _MOST_FIRST else pairs:
            total = points[:, [*items]].sum(axis=1).round(9)
            yield _Gate(total, (), f"has a total of {{}} on {listed(names[item] for item in items)}")


def _gates_beside(frame: Any, rows: np.ndarray) -> Iterator[_Gate]:
    """Each other column that holds numbers or a few texts. The `frame` may end before the `rows` do."""
    for name, series in frame.items():
        column = split_column(series)
        numbers, states = column.numbers, tuple[str, ...]()
        if words := [entry for entry in column.words.tolist() if not is_missing(column.text(entry))]:
            if len(numbers) > MOST_ANSWERS + 1:
                continue
            states = tuple(map(column.text, range(len(numbers))))
            is_answer = ~np.isnan(numbers) | np.isin(np.arange(len(numbers)), words)
            numbers = np.where(is_answer, np.arange(len(numbers)), np.nan)
        numbers = np.append(column.spread(numbers), np.nan)[np.minimum(rows, len(series))]
        yield _Gate(numbers, states, f"has {{}} in the column {name!r}", name)


def item_points(rule: PointsRule, values: Cases) -> np.ndarray:
    """The points of each row on each item; NaN for a blank."""
    points = np.column_stack([rule.points_of(item, column)[0] for item, column in enumerate(values.T)])
    return np.where(np.isnan(values), np.nan, points)


def _skip_at(gate: _Gate, places: tuple[np.ndarray, ...], width: int) -> _Skip | None:
    """What a gate skips, if anything. `places` has the row and the item of each blank, among `width` items.

    The rows are grouped by the gate's number. A measurement is cut at its quantiles among the blanks.
    """
    is_known = ~np.isnan(gate.numbers)
    rows, items = (part[is_known[places[0]]] for part in places)
    if not len(rows):
        return None
    if len(edges := np.unique(gate.numbers[is_known])) > MOST_ANSWERS:
        edges = np.quantile(gate.numbers[rows], np.linspace(0, 1, MOST_ANSWERS), method="lower")
        is_common = (gate.numbers[:, None] == edges).sum(axis=0) >= MOST_ANSWERS  # and so a group of its own
        edges = np.union1d(edges, np.nextafter([*edges[is_common], edges[-1]], np.inf))
    groups = np.searchsorted(edges, gate.numbers, side="right")
    sizes = np.bincount(groups[is_known], minlength=len(edges) + 1).astype(float)
    counts = np.bincount(groups[rows] * width + items, minlength=len(sizes) * width).reshape(-1, width)
    is_closed = counts >= _BLANK_SHARE * sizes[:, None]
    sides = np.array([is_closed, ~is_closed], float)
    blank, size = (counts * sides).sum(axis=1), sizes @ sides
    stopped, passed = blank / np.maximum(size, 1)
    gains = _log_likelihood(blank, size).sum(axis=0) - _log_likelihood(blank.sum(axis=0), size.sum(axis=0))
    skipped = np.flatnonzero((stopped - passed > _CONTRAST) & (gains > -np.log(_CHANCE)))
    if not skipped.size:
        return None
    return _Skip(gate, is_known & is_closed[groups, skipped[0]], skipped, gains[skipped].sum())


def _log_likelihood(blank: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The log-likelihood of so many blanks in so many rows, at their own share."""
    return x_log_x(blank) + x_log_x(size - blank) - x_log_x(size)
