"""A score's key laid over the columns of a table, which makes it a rule."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.answers import binary_number
from unswayed.core.copies import originals
from unswayed.core.diagrams import UNFORCED
from unswayed.core.errors import InputError, TooLarge, listed
from unswayed.core.schema import ColumnFacts, PlainVariable
from unswayed.core.scoring import Scoring
from unswayed.core.values import as_number, state_key, state_name
from unswayed.kept.rules.points import PointsRule, Span, single
from unswayed.kept.scores.checks import check_answers, check_sample, declare_scale
from unswayed.kept.scores.gates import gates_of, refuse_gates, warn_of_answers_behind_gates
from unswayed.kept.scores.items import Item, item_in, scale_of_sum
from unswayed.kept.scores.keys import Key, example_in, interval_of, is_listed, number_of, of_state, spans_of
from unswayed.kept.scores.problem import summary_of
from unswayed.tables.answers import encode_answers, found_in
from unswayed.tables.people import comparable
from unswayed.tables.roles import MAX_STATES
from unswayed.tables.ticks import BLANK_STATE

_LOG = logging.getLogger("unswayed")  # which the command line prints
_DASHED = re.compile(r"\d\s*([-–+]|to\b)")  # as people write a range: 45-64, 45 to 64, 65+


class _BoundItem(NamedTuple):
    """An item's variable, the points of its codes, and the codes that it can have; None if it is open-ended."""

    variable: PlainVariable
    spans: tuple[Span, ...]
    answers: tuple[float, ...] | None


def bound(
    key: Key, frame: Any, markers: Mapping[str, Sequence[str]], others: Callable[[], Any] | None = None, title: str = ""
) -> tuple[list[PlainVariable], PointsRule, np.ndarray]:
    """The variables and the rule for a frame of the key's features in order, and that frame as the rule reads it.

    A table of past cases comes with a function for its `others` columns. Only that is a sample of the cases to come,
    which shows the scale of a plain sum and is checked as a whole. In a battery, the score has a `title`.
    """
    is_sample = others is not None
    if twice := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"The score names the column {twice[0]!r} twice, in different spellings.")
    pairs = list(zip(key.features, frame.columns, strict=True))
    without_copies = cache(lambda: np.unique(originals(comparable([frame], frame.columns), only_rich=True)))
    items = [item_in(key, feature, frame[name], markers.get(name, ()), without_copies) for feature, name in pairs]
    check_answers(key, items, frame, is_sample)
    scale = key.scale
    if not scale and key.is_plain_sum and (is_sample or any(item.words for item in items)):
        scale = scale_of_sum([item for item in items if item.has_coefficient])
    bound_items = []
    for feature, item in zip(key.features, items, strict=True):
        spans, own = spans_of(item.lines), scale * item.has_coefficient
        if feature in key.reverse:
            spans = [span._replace(points=span.slope * (own[0] + own[-1]), slope=-span.slope) for span in spans]
        if item.words or is_listed(item.lines) or (own and key.is_worded):
            bound_items.append(_as_states(key, item, spans, own, frame))
        else:
            bound_items.append(_as_numbers(item, spans, own * bool(is_sample or key.scale), frame))
    variables, points, answers = zip(*bound_items, strict=True)
    counted = [at for at, feature in enumerate(key.features) if feature in key.counted]
    is_counted = key.is_mean or key.min_answered is not None
    scoring = Scoring(tuple(counted) * is_counted, key.is_mean, key.min_answered, gates_of(key, variables))
    intercept, *cutoffs = (scoring.divisor * number for number in (key.intercept, *key.cutoffs))
    rule = PointsRule(tuple(frame.columns), points, answers, intercept, tuple(cutoffs), key.labels, scoring)
    values = np.column_stack(
        [encode_answers(*pair, frame) for pair in zip(variables, (item.found for item in items), strict=True)]
    )
    if others is not None:
        _LOG.info(summary_of(variables, rule, title))
        check_sample(key, rule, items, values)
        warn_of_answers_behind_gates(rule, values)
        refuse_gates(rule, variables, values, others)
    return list(variables), rule, values


def _as_numbers(item: Item, spans: list[Span], scale: tuple[float, ...], frame: Any) -> _BoundItem:
    """An item whose answers are numbers. It is open-ended unless on a `scale`, which a forcing answer may widen."""
    is_covered = np.any([(span.low <= item.numbers) & (item.numbers < span.high) for span in spans], axis=0)
    for number in item.numbers[~is_covered][:1]:
        raise _lacking(item, state_name(number), frame)
    forcing = [span for span in spans[:-1] if scale and not any(span.low <= at < span.high for at in scale)]
    scale = tuple(sorted({*scale, *(example_in(span.low, span.high) for span in forcing)}))
    known = scale or item.numbers.tolist()
    facts = ColumnFacts(item.label, (known[0], known[-1]) if known else None, scored_by="code", scale=scale)
    return _BoundItem(PlainVariable(item.name, (), item.missing, facts), tuple(spans), scale or None)


def _as_states(key: Key, item: Item, spans: list[Span], scale: tuple[float, ...], frame: Any) -> _BoundItem:
    """An item whose states are the answers that have points, in the key's order or that of their numbers."""
    has_words = bool(scale) and key.is_worded
    numbers: dict[str, Any]
    numbers = dict(zip(key.answers, scale, strict=True)) if has_words else _numbers_of_states(key, item, scale)
    earned = {state: found for state, at in numbers.items() if (found := of_state(item.lines, spans, state, at))}
    if item.has_coefficient and BLANK_STATE in item.words:  # a skipped item, or a box that is not ticked
        earned.setdefault(BLANK_STATE, (0.0, UNFORCED))
        numbers[BLANK_STATE] = None
    named = [state_key(line.answer) for line in item.lines if line.points is not None and is_listed(item.lines)]
    places = {answer: place for place, answer in enumerate(named)}
    states = sorted(earned, key=lambda state: (places.get(state_key(state), 0), numbers[state] or 0))
    codes: list[Any] = [numbers[state] for state in states]
    if has_words and item.found.labels:
        labels = {state_key(label): code for label, code in item.found.labels.items()}
        codes = [labels.get(state_key(state)) for state in states]
    elif has_words and any(as_number(state) is not None for state in states):  # Beside 0 and 1-2, a 2 is no code.
        codes = []
    if None in codes or len({*codes}) < len(codes) or None not in map(as_number, states):
        codes = []
    is_by_code = bool(item.found.labels) and not has_words and not {*named} & {*map(state_key, item.words)}
    is_by_code |= not (item.words or has_words)
    facts = ColumnFacts(item.label, codes=tuple(codes), scored_by="code" if is_by_code else "label")
    variable = PlainVariable(item.name, tuple(states), item.missing, facts)
    for answer in (*item.words, *map(state_name, item.numbers.tolist())):
        try:
            variable.exact_code(answer)
        except InputError:
            if item.rows_with(answer).any():
                raise _lacking(item, answer, frame, key.answers * bool(scale)) from None
    points = tuple(single(code, *earned[state]) for code, state in enumerate(states))
    return _BoundItem(variable, points, tuple(map(float, range(len(states)))))


def _numbers_of_states(key: Key, item: Item, scale: tuple[float, ...]) -> dict[str, float | None]:
    """The number of every possible answer: those of the table, the scale and the key, by word where there is one."""
    if len(item.words) + len(item.numbers) > MAX_STATES and not is_listed(item.lines):
        raise TooLarge(f"{item.name!r} has the word {next(iter(item.words))!r} among more than {MAX_STATES:,} answers.")
    is_declared = bool(scale and key.scale)
    numbers = {word: at for word, at in item.words.items() if not is_declared or at in (*scale, None)}
    bare = scale if is_declared else np.union1d(item.numbers, scale * bool(item.numbers.size)).tolist()
    is_open = item.has_coefficient and not (scale or (item.found.labels and item.found.is_worded) or {*bare} <= {0, 1})
    named = {BLANK_STATE, *(state_key(line.answer) for line in item.lines)}
    if is_open and all(at is not None or state_key(word) in named for word, at in numbers.items()):
        raise InputError(f"{item.name!r} holds {listed(item.words)} among numbers, so {declare_scale()}")
    worded = {*numbers.values()}
    numbers |= {state_name(at): at for at in bare if at not in worded}
    for answer in (line.answer for line in item.lines if line.answer is not None):
        low, high = interval_of(answer) or (0.0, 0.0)
        if state_key(answer) in map(state_key, numbers) or any(
            at is not None and low <= at < high for at in numbers.values()
        ):
            continue
        if low < high and None not in numbers.values() and binary_number(answer) is None:  # a number among numbers
            answer = state_name(example_in(low, high))
        numbers[answer] = number_of(answer)
    return numbers


def _lacking(item: Item, answer: str, frame: Any, scale: Sequence[str] = ()) -> InputError:
    """The error for an answer that has no points."""
    known = [line.answer for line in item.lines if line.points is not None]
    if scale:
        remedy = f"The answers are {listed(scale)}. Add it"
    elif item.has_coefficient:
        remedy = "It is added as a number. Give points for each answer, or the words in order as the score's answers,"
    else:
        remedy = f"The key has {listed(known)}. Add it"
    where = found_in(frame, item.rows_with(answer))
    has_ranges = number_of(answer) is not None and any(_DASHED.search(str(text)) for text in known)
    hint = " A range is written 45..64 or >=65." * has_ranges
    return InputError(
        f"The score has no points for the answer {answer!r} of {item.name!r} ({where}). "
        f"{remedy} or, if it stands for no answer, name it in missing.{hint}"
    )
