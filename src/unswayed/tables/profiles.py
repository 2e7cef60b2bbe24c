"""What one pass finds in a column. Profiles of pieces merge to the same whole, however the rows were split."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unswayed.core.values import as_limit, as_number, is_error, is_missing, state_key
from unswayed.tables.columns import place, split_column
from unswayed.tables.roles import Roles

EXACT_NUMBERS = 20_000  # distinct numbers that a column's histogram tells apart
MAX_SPELLINGS = 5_000


def _flip(bits: np.ndarray) -> np.ndarray:
    """A float's bits as an integer that sorts as the float does. It is its own inverse."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


@dataclass(frozen=True)
class Histogram:
    """The weight of each distinct number, after dropping the last `shift` bits of them all.

    `shift` is the least that leaves at most EXACT_NUMBERS keys. Fewer rows never need more, so the result depends
    only on the set of rows.
    """

    keys: np.ndarray
    weights: np.ndarray
    shift: int

    @classmethod
    def of(cls, numbers: np.ndarray, weights: np.ndarray | None) -> "Histogram":
        """The histogram of finite numbers."""
        keys = _flip(numbers.view(np.int64))
        if weights is None:
            keys.sort()
            return cls._of_sorted(keys, None, 0)
        order = np.argsort(keys)
        return cls._of_sorted(keys[order], weights[order], 0)

    @classmethod
    def _of_sorted(cls, keys: np.ndarray, weights: np.ndarray | None, shift: int) -> "Histogram":
        if not len(keys):
            return cls(keys, np.empty(0), shift)
        # Neighbours stay apart for as long as the highest bit in which they differ is kept.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        if np.count_nonzero(differences) >= EXACT_NUMBERS:
            more = int(np.partition(differences, -EXACT_NUMBERS)[-EXACT_NUMBERS]).bit_length()
            keys, shift = keys >> more, shift + more
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        sums = np.diff(starts, append=len(keys)).astype(float) if weights is None else np.add.reduceat(weights, starts)
        return cls(keys[starts], sums, shift)

    def __add__(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([part.keys >> (shift - part.shift) for part in (self, other)])
        order = np.argsort(keys, kind="stable")
        return self._of_sorted(keys[order], np.concatenate([self.weights, other.weights])[order], shift)

    @property
    def values(self) -> np.ndarray:
        """The distinct numbers, rising; with a shift, the lower edges of their cells."""
        return _flip(self.keys << self.shift).view(float)


@dataclass(frozen=True)
class Moments:
    """The total weight, mean, standard deviation and range of some numbers, and whether all are whole."""

    weight: float = 0.0
    mean: float = 0.0
    deviation: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True

    @classmethod
    def of(cls, numbers: np.ndarray, weights: np.ndarray | None) -> "Moments":
        """The moments of finite numbers. They are scaled first, so that no square overflows."""
        if not len(numbers):
            return cls()
        low, high = float(numbers.min()), float(numbers.max())
        middle, scale = low / 2 + high / 2, (high / 2 - low / 2) or 1.0
        scaled = numbers - middle
        scaled /= scale
        mean = float(np.average(scaled, weights=weights))
        scaled -= mean
        deviation = math.sqrt(np.average(np.square(scaled, out=scaled), weights=weights))
        is_whole = low.is_integer() and high.is_integer() and bool((np.rint(numbers) == numbers).all())
        weight = float(len(numbers) if weights is None else weights.sum())
        return cls(weight, middle + scale * mean, scale * deviation, low, high, is_whole)

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, step = self.weight + other.weight, other.mean - self.mean
        mine, theirs = math.sqrt(self.weight / weight), math.sqrt(other.weight / weight)
        return Moments(
            weight,
            self.mean + step * other.weight / weight,
            math.hypot(mine * self.deviation, theirs * other.deviation, mine * theirs * step),
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
        )


@dataclass(frozen=True)
class ColumnProfile:
    """A column's numbers and words. `words` is None once there are too many spellings to keep.

    `rows` counts all rows, `observed` those with a value, `blanks` the empty cells and `errors` a spreadsheet's.
    `first_word` is the earliest word and its place; a limit such as `<5` serves only where there is no other. Where
    rows without a target were left out, `everywhere` is the profile with them.
    """

    rows: int
    observed: int
    histogram: Histogram
    moments: Moments
    words: Counter[str] | None
    first_word: tuple[str, str] | None
    blanks: int = 0
    errors: int = 0
    everywhere: "ColumnProfile | None" = None

    def __add__(self, other: "ColumnProfile") -> "ColumnProfile":
        words = None if self.words is None or other.words is None else self.words + other.words
        firsts = [first for first in (self.first_word, other.first_word) if first]
        is_partial = self.everywhere is not None or other.everywhere is not None
        return ColumnProfile(
            self.rows + other.rows,
            self.observed + other.observed,
            self.histogram + other.histogram,
            self.moments + other.moments,
            words if words is not None and len(words) <= MAX_SPELLINGS else None,
            min(firsts, key=lambda first: as_limit(first[0]) is not None, default=None),
            self.blanks + other.blanks,
            self.errors + other.errors,
            (self.everywhere or self) + (other.everywhere or other) if is_partial else None,
        )

    @property
    def cases(self) -> float:
        """The rows with a value; in a table of counts, the cases that they stand for."""
        return max(self.observed, self.moments.weight + sum((self.words or {}).values()))

    @property
    def distinct(self) -> int:
        """The number of different values, as far as they are told apart."""
        return len(self.histogram.keys) + (MAX_SPELLINGS if self.words is None else len({*map(state_key, self.words)}))

    def with_numbers(self, number_of: Callable[[str], float | None]) -> "ColumnProfile":
        """The profile in which the words that stand for numbers, as `<0.01` does, are those numbers."""
        known = {word: number for word in self.words or () if (number := number_of(word)) is not None}
        if self.words is None or not known:
            return self
        numbers, weights = np.array(list(known.values())), np.array([self.words[word] for word in known], float)
        words = Counter({word: weight for word, weight in self.words.items() if word not in known})
        return replace(
            self,
            histogram=self.histogram + Histogram.of(numbers, weights),
            moments=self.moments + Moments.of(numbers, weights),
            words=words,
            first_word=self.first_word if words else None,
        )


def profile_columns(frame: Any, weights: np.ndarray, names: Sequence[str], roles: Roles) -> list[ColumnProfile]:
    """The profile of each named column. Where every column depends on the target, rows without it are left out."""
    amounts = None if (weights == 1).all() else weights  # counting is quicker than weighing
    found = {name: _profile(frame, name, amounts, roles) for name in names}
    if not roles.needs_target or roles.target is None or found[roles.target][0].observed == len(frame):
        return [profile for profile, _ in found.values()]
    has_target = split_column(frame[roles.target]).spread(found[roles.target][1])
    frame, amounts = frame[has_target], None if amounts is None else amounts[has_target]
    return [
        whole if name == roles.target else replace(_profile(frame, name, amounts, roles)[0], everywhere=whole)
        for name, (whole, _) in found.items()
    ]


def _profile(frame: Any, name: str, weights: np.ndarray | None, roles: Roles) -> tuple[ColumnProfile, np.ndarray]:
    """A column's profile, and which of its entries are values."""
    markers, states = roles.missing[name], roles.states.get(name, ())
    column = split_column(frame[name])
    counted = ~np.isnan(column.numbers)
    if column.texts is None:
        uses, amounts, blanks = None, weights, len(counted) - np.count_nonzero(counted)
    else:
        uses = np.bincount(column.rows, minlength=len(counted))
        amounts = uses.astype(float) if weights is None else np.bincount(column.rows, weights, len(counted))
        counted, blanks = counted & (uses > 0), uses[column.texts == ""].sum()
    for marker in markers:
        if (number := as_number(marker)) is not None:
            counted &= column.numbers != number
    numbers = column.numbers if counted.all() else column.numbers[counted]
    number_weights = None if amounts is None else amounts[counted]
    histogram, moments = Histogram.of(numbers, number_weights), Moments.of(numbers, number_weights)
    if uses is None:
        return ColumnProfile(len(frame), len(numbers), histogram, moments, Counter(), None, int(blanks)), counted

    entries = column.words[uses[column.words] > 0].tolist()
    words, first_word, errors, strays = None, None, 0, entries
    if len(entries) <= 2 * MAX_SPELLINGS:
        marked, declared = set(map(state_key, markers)), set(map(state_key, states))
        keys = {entry: state_key(column.text(entry)) for entry in entries}
        marked |= {state_key(label) for label, code in column.codes.items() if state_key(code) in marked}
        entries = [entry for entry in entries if keys[entry] not in marked]
        blanks += sum(uses[entry] for entry in entries if not keys[entry])
        errors = sum(uses[entry] for entry in entries if is_error(keys[entry]) and keys[entry] not in declared)
        entries = [entry for entry in entries if keys[entry] in declared or not is_missing(keys[entry])]
        strays = [entry for entry in entries if as_limit(keys[entry]) is None] or entries
        if len(entries) <= MAX_SPELLINGS and amounts is not None:
            words = Counter({column.text(entry): amounts[entry] for entry in entries})
    counted[entries] = True
    if strays:
        is_stray = np.zeros(len(counted), bool)
        is_stray[strays] = True
        row = 0 if is_stray[column.rows[0]] else int(is_stray[column.rows].argmax())
        first_word = (column.text(column.rows[row]).strip(), place(frame, row))
    observed = int(uses[counted].sum())
    profile = ColumnProfile(len(frame), observed, histogram, moments, words, first_word, int(blanks), int(errors))
    return profile, counted
