"""One item of a score as a table has it: which of its cells are answers, and the number that each stands for."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.answers import (
    ANY_OTHER,
    NO_AND_YES,
    binary_number,
    codes_beside,
    is_no_answer,
    is_two_sided,
    shared_scale,
    unanswered_labels,
)
from unswayed.core.values import as_limit, as_number, is_missing, state_key, state_name
from unswayed.kept.scores.keys import Key, Line, is_listed, number_of
from unswayed.tables.answers import AnswerColumn, answers_in
from unswayed.tables.categories import personal_texts
from unswayed.tables.ticks import BLANK_STATE

_LEAST_BEYOND = 3  # answers that counts would have had past the highest; where there are none, that is a scale's top
_RARE_SHARE, _BEYOND_A_RARE_TOP = 0.02, 12  # a highest answer that is so rare looks like a tail, and needs more


class Item(NamedTuple):
    """An item of a score, with the `lines` of its key and what was `found` in its column.

    The answers of an item are its bare `numbers`, in rising order, and its `words`, each with its number if any. Among
    the words are those that no row has, but that the file declares. `unanswered` are the words that rows have and that
    were taken for no answer, though nobody named them in `missing`. The `doubtful` labels could stand for no answer or
    for a point of the scale.
    """

    name: str
    label: str
    lines: list[Line]
    found: AnswerColumn
    numbers: np.ndarray
    words: dict[str, float | None]
    missing: tuple[str, ...]
    unanswered: list[str]
    doubtful: list[str]

    @property
    def has_coefficient(self) -> bool:
        """Whether the answer itself is added, perhaps with a weight."""
        return any(line.answer is None for line in self.lines)

    @property
    def every_number(self) -> np.ndarray:
        """The bare numbers, and those of the words."""
        return np.union1d(self.numbers, [number for number in self.words.values() if number is not None])

    def rows_with(self, answer: str | float) -> np.ndarray:
        """Whether each row has this word or number."""
        has_it = self.found.numbers == as_number(answer)
        has_it[[at for at, word in self.found.words.items() if state_key(word) == state_key(answer)]] = True
        return has_it[self.found.rows]


def item_in(key: Key, feature: str, series: Any, markers: Sequence[str], counted: Callable[[], np.ndarray]) -> Item:
    """A feature of the key in its column, where the `markers` stand for no answer.

    `counted` gives the rows that are no copies.
    """
    lines = key.of(feature)
    scale = key.answers * any(line.answer is None for line in lines)
    named = {state_key(answer) for answer in (*scale, *(line.answer for line in lines)) if answer is not None}
    found = answers_in(series, named)
    if found.words and all(line.points is None for line in lines):
        found = _without_personal_texts(found, {*named, *map(state_key, markers)}, counted())
    labels = {word: code for word, code in found.labels.items() if as_number(word) is None}

    def is_named(word: str) -> bool:
        return bool(named & {state_key(word), state_key(labels.get(word, word))})

    declared = [code for code in series.attrs.get("missing", {}).get(series.name, ()) if state_key(code) not in named]
    given = {*map(state_key, (*markers, *declared))}

    def is_open(word: str) -> bool:
        """Whether the user has said neither that this word has points, nor that it is no answer."""
        return not (named | given) & {state_key(word), state_key(labels.get(word, word))}

    plain, doubtful = unanswered_labels(labels, found.numbers[~np.isnan(found.numbers)].tolist())
    if scale or is_listed(lines):  # which names all that has points
        plain, doubtful = [*plain, *doubtful], []
    plain += [word for word in found.words.values() if word not in labels and is_no_answer(word)]
    refusals = [word for word in dict.fromkeys([*plain, *doubtful]) if not is_named(word)]
    marked = {*map(state_key, (*markers, *declared, *refusals))}
    pairs = [pair for pair in labels.items() if marked & {*map(state_key, pair)}]
    missing = tuple(dict.fromkeys(map(state_name, (*markers, *declared, *(part for pair in pairs for part in pair)))))
    marked |= {*map(state_key, missing)}

    numbers, words = found.numbers.copy(), {}
    numbers[np.isin(numbers, [number for text in missing if (number := as_number(text)) is not None])] = np.nan
    has_numbers = not np.isnan(np.delete(numbers, [*found.words])).all()
    for at, word in found.words.items():
        is_limit = word not in labels and as_limit(word) is not None and not (scale or is_listed(lines))
        if is_limit and (has_numbers or not is_named(word)) and state_key(word) not in marked:
            numbers[at] = as_limit(word)
        elif found.is_worded or state_key(word) in named or word in refusals:
            numbers[at] = np.nan
            if state_key(word) not in marked:
                words[word] = labels.get(word, _plain_number(word, lines))
    if words:
        words = _with_unseen(words, {word: code for word, code in labels.items() if state_key(word) not in marked})
    seen = {*found.words.values()}
    unanswered = [word for word in filter(is_open, refusals) if word in seen and not is_missing(word)]
    doubtful = [word for word in filter(is_open, doubtful) if word in seen or is_two_sided(word)]
    label, numbers = series.attrs.get("labels", {}).get(series.name, ""), np.unique(numbers[~np.isnan(numbers)])
    item = Item(series.name, label, lines, found, numbers, words, missing, unanswered, doubtful)
    return item._replace(lines=[_forcing_by_number(line, item) for line in lines])


def _without_personal_texts(found: AnswerColumn, named: set[str], counted: np.ndarray) -> AnswerColumn:
    """The answers of an item that only forces, with one state for the rare texts that are not `named` or a number."""
    counts, cases = np.bincount(found.rows[counted], minlength=len(found.numbers)), Counter[str]()
    for at, word in found.words.items():
        if np.isnan(found.numbers[at]) and as_limit(word) is None and binary_number(word) is None:
            cases[state_key(word)] += 0 if is_no_answer(word) else counts[at]
    personal = personal_texts(+cases, len(counted)) - named
    return found._replace(
        words={at: ANY_OTHER if state_key(word) in personal else word for at, word in found.words.items()}
    )


def scale_of_sum(items: Sequence[Item], codes: Sequence[float] = ()) -> tuple[float, ...]:
    """The scale that these items share but for the `codes`, if their answers show one.

    A scale breaks off at its top. Counts thin out, so that their highest says nothing of what is possible.
    """
    scale = shared_scale([np.setdiff1d(item.every_number, codes) for item in items]) or ()
    if len(scale) <= 2 or any(item.words.keys() - {BLANK_STATE} for item in items):
        return scale
    below, top = (sum(item.rows_with(number).sum() for item in items) for number in scale[-2:])
    is_rare = top < _RARE_SHARE * sum(len(item.found.rows) for item in items)
    return scale if top * top / max(below, top) >= (_BEYOND_A_RARE_TOP if is_rare else _LEAST_BEYOND) else ()


def _plain_number(word: str, lines: list[Line]) -> float | None:
    """The number of a word without a code: yes is 1 and no is 0, unless the key gives it points itself."""
    if any(line.points is not None and state_key(line.answer) == state_key(word) for line in lines):
        return number_of(word)
    return binary_number(word)


def _with_unseen(words: dict[str, float | None], labels: dict[str, float]) -> dict[str, float | None]:
    """One spelling of each word, with the other labels of the file, or else with the no to a yes."""
    apart = codes_beside(np.unique([*labels.values()]))
    every = {word: code for word, code in labels.items() if code not in apart} | words
    for pair in () if labels else NO_AND_YES:
        if any(state_key(word) in map(state_key, pair) and number is not None for word, number in words.items()):
            every |= {word: float(number) for number, word in enumerate(pair) if number not in every.values()}
    spellings = {state_key(word): word for word in sorted(every, key=str.swapcase, reverse=True)}
    return {word: every[word] for word in sorted(spellings.values(), key=state_key)}


def _forcing_by_number(line: Line, item: Item) -> Line:
    """The line with a forcing yes or no as 1 or 0, if its item has only those, in another spelling."""
    number = None if line.points is not None else binary_number(line.answer)
    is_spelled = state_key(line.answer) in map(state_key, item.words)
    has_others = any(at is None and word != BLANK_STATE for word, at in item.words.items())
    if number is None or is_spelled or not {*item.every_number.tolist()} <= {0, 1} or has_others:
        return line
    return line._replace(answer=state_name(number))
