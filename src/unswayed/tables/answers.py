"""A column as the answers to a score's item, in which a number is a code and a word is a label."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.answers import is_no_answer
from unswayed.core.errors import InputError
from unswayed.core.schema import Variable
from unswayed.core.values import as_number, is_error, is_missing, state_key, state_name
from unswayed.tables.columns import markers_behind, place, split_column, warn_of_error_cells


class AnswerColumn(NamedTuple):
    """The different answers in a column, and which of them each row has.

    Row i holds the answer ``rows[i]``. An answer has one of `numbers`, one of `words`, both, or neither if blank.
    `labels` has the code of each value label that the file declares, whether a row has it or not. Unless the column
    `is_worded`, it was stored as numbers, and its labels are for some of them only.
    """

    rows: np.ndarray
    numbers: np.ndarray
    words: dict[int, str]
    labels: Mapping[str, float]
    is_worded: bool


def answers_in(series: Any, named: Collection[str]) -> AnswerColumn:
    """The different answers of a column. Where those that are `named` include one such as N/A, it is no blank."""
    import pandas as pd

    labels = series.attrs.get("codes", {}).get(series.name, {})
    if any(map(is_missing, named)) and (texts := markers_behind(series)):
        series = series.astype(object).mask(series.index.isin(texts), series.index.to_series().map(texts))
    column = split_column(series)
    if column.texts is None:
        rows, numbers = pd.factorize(column.numbers, use_na_sentinel=False)
        words = {int(at): label for label, code in labels.items() for at in np.flatnonzero(numbers == code)}
    else:
        rows, entries = pd.factorize(column.rows)
        numbers = column.numbers[entries]
        worded = range(len(entries)) if labels else np.flatnonzero(np.isnan(numbers)).tolist()
        words = {at: column.text(entries[at]) for at in worded}
        numbers[worded] = [labels.get(words[at], numbers[at]) for at in worded]
    words = {at: state_name(word) for at, word in words.items() if word.strip() and as_number(word) is None}
    return AnswerColumn(rows, numbers, words, labels, column.texts is not None)


def encode_answers(item: Variable, answers: AnswerColumn, frame: Any) -> np.ndarray:
    """The code of each row of the `frame`. An answer that the item does not take is refused, with its place."""
    codes, markers = (
        answers.numbers.copy(),
        [number for text in item.missing if (number := as_number(text)) is not None],
    )
    is_closed = bool(item.states or item.facts.scale)
    numbered = np.flatnonzero(~np.isnan(codes) if is_closed else np.isin(codes, markers)).tolist()
    for at in sorted({*numbered, *answers.words}):
        try:
            codes[at] = _code(item, answers.words.get(at), float(answers.numbers[at]))
        except InputError as error:
            raise InputError(f"{error} It is {found_in(frame, answers.rows == at)}.") from None
    if any(is_error(word) and math.isnan(codes[at]) for at, word in answers.words.items()):
        warn_of_error_cells([item.name])
    return codes[answers.rows]


def found_in(frame: Any, rows: np.ndarray) -> str:
    """Where an answer is, for a message."""
    return f"in {rows.sum():,} of {len(rows):,} rows, first in {place(frame, int(rows.argmax()))}"


def _code(item: Variable, word: str | None, number: float) -> float:
    """The code of one answer. A label that the item knows counts, and otherwise the number behind it."""
    if word is None or math.isnan(number):
        return item.exact_code(number if word is None else word)
    if state_key(word) not in map(state_key, (*item.states, *item.missing)):
        has_points = item.facts.scored_by == "code" and number in (item.facts.scale or item.facts.codes)
        return math.nan if is_no_answer(word) and not has_points else item.exact_code(number)
    code = item.exact_code(word)
    is_by_code = item.facts.scored_by == "code" and item.facts.codes and not math.isnan(code)
    if is_by_code and item.facts.codes[int(code)] != number:
        raise InputError(
            f"{word!r} of {item.name!r} has the code {number:g} here, but had {item.facts.codes[int(code)]:g} in the "
            "past cases, so its points could be either's. Save this table with only its labels, or only its codes."
        )
    return code
