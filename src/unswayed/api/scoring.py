"""A score's key laid over the columns of a table, which makes it a rule."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.api.keys import ANY, Key, Line, example_in, interval_of, number_of, of_state, spans_of
from unswayed.core.errors import InputError, listed
from unswayed.core.schema import PlainVariable
from unswayed.core.values import TRUTH_VALUES, state_key, state_name
from unswayed.models.rules.points import PointsRule, Span, single
from unswayed.tables.columns import place

_DASHED = re.compile(r"\d\s*([-–+]|to\b)")  # as people write a range: 45-64, 45 to 64, 65+
FEW_ANSWERS = 12  # an item with more different numbers is a measurement, which could have any value


def bound(
    key: Key, variables: Sequence[PlainVariable], values: np.ndarray, frame: Any = None
) -> tuple[list[PlainVariable], PointsRule, np.ndarray]:
    """The rule on a table whose columns are the key's features in order, and that table as the rule reads it."""
    if twice := [name for name, count in Counter(variable.name for variable in variables).items() if count > 1]:
        raise InputError(f"The score names the column {twice[0]!r} twice, in different spellings.")
    made, items, answers, values = [], [], [], values.copy()
    for feature, variable, column in zip(key.features, variables, values.T, strict=True):
        lines = key.of(feature)
        bind = _as_states if variable.states or _lists_answers(lines) else _as_numbers
        variable, spans, known = bind(lines, variable, column, frame)
        made.append(variable)
        items.append(spans)
        answers.append(known)
    names, answers = tuple(variable.name for variable in made), _on_one_scale(made, items, answers)
    return made, PointsRule(names, tuple(items), tuple(answers), key.intercept, key.cutoffs, key.labels), values


Bound = tuple[PlainVariable, tuple[Span, ...], tuple[float, ...] | None]


def _lists_answers(lines: list[Line]) -> bool:
    """Whether the key names each answer, with no range and no coefficient."""
    named = [line.answer for line in lines if line.points is not None]
    return bool(named) and all(number_of(answer) is not None or not interval_of(answer) for answer in named)


def _as_numbers(lines: list[Line], variable: PlainVariable, column: np.ndarray, frame: Any) -> Bound:
    spans, distinct = spans_of(lines), np.unique(column[~np.isnan(column)])
    is_covered = np.any([(span.low <= distinct) & (distinct < span.high) for span in spans], axis=0)
    for number in distinct[~is_covered][:1]:
        raise _lacking(variable.name, f"{number:g}", column == number, lines, frame)
    if distinct.tolist() == [0]:  # a finding that none of these rows has
        distinct = np.array([0.0, 1.0])
    is_scale = 1 < len(distinct) <= FEW_ANSWERS and (distinct == np.rint(distinct)).all() and spans[-1][:2] == ANY
    forced = [example_in(*span[:2]) for span in spans[:-1] if is_scale]
    return variable, tuple(spans), tuple(np.union1d(distinct, forced).tolist()) if is_scale else None


def _as_states(lines: list[Line], variable: PlainVariable, column: np.ndarray, frame: Any) -> Bound:
    """The states are the answers that have points, in the key's order, so any other is refused. Recodes `column`."""
    seen, spans = ~np.isnan(column), spans_of(lines)
    distinct = np.unique(column[seen])
    states = list(variable.states or map(state_name, distinct.tolist()))
    codes = (column[seen] if variable.states else np.searchsorted(distinct, column[seen])).astype(np.intp)
    numbers: list[Any] = [*variable.facts.codes] or [*map(number_of, states)]
    named = [str(line.answer) for line in lines if line.points is not None] if _lists_answers(lines) else []
    _add_unseen(lines, states, numbers)
    scored = {
        code: found for code, state in enumerate(states) if (found := of_state(lines, spans, state, numbers[code]))
    }
    for code in sorted({*codes.tolist()} - {*scored})[:1]:
        seen[seen] = codes == code
        raise _lacking(variable.name, states[code], seen, lines, frame)
    places = {state_key(answer): place for place, answer in enumerate(named)}
    order = sorted(scored, key=lambda code: places.get(state_key(states[code]), 0))
    column[seen] = np.argsort([*order, *({*range(len(states))} - {*order})])[codes]
    has_codes = bool(variable.facts.codes) and None not in numbers
    facts = replace(variable.facts, span=None, codes=tuple(numbers[code] for code in order if has_codes))
    made = replace(variable, states=tuple(states[code] for code in order), facts=facts)
    return made, tuple(single(at, *scored[code]) for at, code in enumerate(order)), tuple(map(float, range(len(order))))


def _add_unseen(lines: list[Line], states: list[str], numbers: list[Any]) -> None:
    """Whatever the key names is possible, though the rows may lack it, and so are both truth values."""
    truths = ["False", "True"] * any(state_key(state) in TRUTH_VALUES for state in states)
    for answer in [*truths, *(line.answer for line in lines if line.answer is not None)]:
        low, high = interval_of(answer) or (0.0, 0.0)
        if state_key(answer) in map(state_key, states) or any(low <= at < high for at in numbers if at is not None):
            continue
        if low < high and not truths and None not in numbers:  # among numbers it is one too
            answer = state_name(example_in(low, high))
        states.append(answer)
        numbers.append(number_of(answer))


def _on_one_scale(variables: list[PlainVariable], items: list[tuple[Span, ...]], answers: list[Any]) -> list[Any]:
    """Items that are simply added up are taken to share one scale, where most of them span it.

    So an answer that these rows happen to lack for one item is still possible, and no stop hangs on its absence.
    """
    summed = [
        at for at, known in enumerate(answers) if known and not variables[at].states and abs(items[at][-1].slope) == 1
    ]
    scale = sorted({answer for at in summed for answer in answers[at]})
    if len(scale) <= FEW_ANSWERS and 2 * sum(len(answers[at]) > len(scale) / 2 for at in summed) >= len(summed):
        return [tuple(scale) if at in summed else known for at, known in enumerate(answers)]
    return answers


def _lacking(name: str, answer: str, rows: np.ndarray, key: list[Line], frame: Any) -> InputError:
    where = "" if frame is None else f" (first in {place(frame, int(rows.argmax()))})"
    known = [line.answer for line in key if line.points is not None]
    remedy = (
        "It is added as a number. Give points for each answer"
        if known == [None]
        else f"The key has {listed(known)}. Add it"
    )
    has_ranges = number_of(answer) is not None and any(_DASHED.search(str(text)) for text in known)
    return InputError(
        f"The score has no points for the answer {answer!r} of {name!r}, which {rows.sum():,} row(s) have{where}. "
        f"{remedy} or, if it stands for no answer, name it in missing."
        + " A range is written 45..64 or >=65."
        * has_ranges
    )
