"""Kinds of column that a profile gives away: identifiers, dates, lists of choices, counts and codes for "unknown"."""

import re
from collections.abc import Collection

import numpy as np

from unswayed.core.names import loose
from unswayed.core.values import is_unknown_code, state_key, state_name
from unswayed.tables.profiles import ColumnProfile
from unswayed.tables.roles import MAX_STATES

FEW_NUMBERS = 10  # up to so many distinct numbers are codes or a scale, and stay as they are
_REPEATS_EXPECTED = 20  # a measurement that should show so many repeats shows none once in e^20 tables
_MOST_CODES = 4  # for "refused", "don't know" and the like, at one end of a column
_MEAN_ROUNDING = 1e-3  # the most that floating point moves the mean of a run of whole numbers
_LONG_CODE = 10**7  # from which whole numbers of one length are hardly ever a measurement
_FAR = 3  # times the range of the other values: so far off, any repeated number is taken for a code

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|mrn|seqn)$|^id[\W_]|^(index|no\.?|nr\.?|#)$)|[a-z](Id|ID)$")
_COUNT_NAME = re.compile(r"\b(n|num|number|count|times|children|visits|days|weeks|months|years)\b")
_CODE_NAME = re.compile(
    r"\b(code|type|kind|category|class|group|status|region|site|ward|race|ethnicity|sex|gender|marital|marriage)\b"
)
_MONTH = (
    r"(jan(uary?)?|feb(ruary?)?|m[aä]r(ch|z)?|apr(il)?|ma[iy]|jun[ei]?|jul[iy]?|aug(ust)?|sep(t|tember)?|o[ck]t(ober)?"
    r"|nov(ember)?|de[cz](ember)?)\.?"
)
_DAY, _TIME = r"\d\d?(st|nd|rd|th)?", r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?"
_DATE = (  # slow to compile, and a table of numbers never needs it
    r"([a-z]{3,9},? )?("  # the day of the week
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"
    rf"|(19|20)\d\d[-/](0[1-9]|1[0-2])|{_DAY}[-/. ]*{_MONTH}([-/, ]*\d\d(\d\d)?)?"
    rf"|{_MONTH}[-/ ]*{_DAY}([-/, ]+\d\d(\d\d)?)?|{_MONTH}[-/ ]*\d{{4}}|\d{{4}}[-/ ]?{_MONTH}([-/ ]?\d\d?)?"
    r")([ t:,].*)?"
)
_MEASURE = re.compile(r"[-+$€£¥₹<>~ ]*\d[\d.,' ]*\s*(%|[^\d\s]{1,8})?")


def is_measured(profile: ColumnProfile) -> bool:
    """Whether most cells are numbers, of more than a few values or of values that hardly repeat."""
    distinct, words = len(profile.histogram.keys), sum((profile.words or {}).values())
    if profile.moments.weight <= words and distinct <= 2 * FEW_NUMBERS:
        return False
    return distinct > FEW_NUMBERS or (distinct > 2 and not words and profile.cases < 2 * distinct)


def has_identifier_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def why_no_feature(name: str, profile: ColumnProfile) -> str | None:
    """The reason to leave out a column that says which row it is, or whose text would make senseless categories."""
    if re.fullmatch(r"Unnamed: \d+", name):
        return "it has no name"
    words = {state_key(word) for word in profile.words or ()}
    cases, moments, distinct = profile.cases, profile.moments, len(profile.histogram.keys) + len(words)
    if profile.words is None or len(words) > MAX_STATES:
        is_date = profile.first_word is not None and re.fullmatch(_DATE, state_key(profile.first_word[0]))
        return "it holds dates" if is_date else f"it has more than {MAX_STATES:,} different texts, like an identifier"
    if has_identifier_name(name) and moments.whole and (distinct > FEW_NUMBERS or 2 < distinct == cases):
        return "its name and values are those of an identifier"
    if not words:
        if _are_packed_dates(profile):
            return "it holds dates"
        if _are_long_codes(profile):
            return "it holds long numbers of one length, like an identifier"
        is_running = _is_running(profile) or (profile.everywhere is not None and _is_running(profile.everywhere))
        return "it holds running numbers, like an identifier" if is_running else None
    if moments.weight > sum(profile.words.values()):
        return None
    if 2 * sum(bool(re.fullmatch(_DATE, word)) for word in words) > len(words) and distinct > 2:
        return "it holds dates"
    if all(re.fullmatch(_TIME, word) for word in words) and len({word.split(":")[0] for word in words}) > 4:
        return "it holds times of day"  # and not titres, such as 1:40
    measures = sorted(word for word in words if _MEASURE.fullmatch(word))
    if distinct > FEW_NUMBERS and 2 * len(measures) > len(words):
        return f"it holds text such as {measures[0]!r}, which must be written as a plain number to be binned"
    if 5 <= distinct == cases or (distinct > 2 * FEW_NUMBERS and 2 * distinct > cases):
        return "most of its texts occur only once, like an identifier"
    return None


def _is_running(profile: ColumnProfile) -> bool:
    """Whether whole numbers never repeat, though they lie so close that measurements would."""
    moments, cases = profile.moments, profile.cases
    span = moments.high - moments.low + 1
    if not moments.whole or profile.first_word:
        return False
    if profile.histogram.shift:  # repeats cannot be seen, but an unbroken run has its mean in the middle
        return span == cases and abs(moments.mean - (moments.low + moments.high) / 2) < _MEAN_ROUNDING
    is_close = span == cases >= 10 or (cases >= 20 and span <= max(2 * cases, cases**2 / 2 / _REPEATS_EXPECTED))
    return len(profile.histogram.keys) == cases and is_close


def _are_long_codes(profile: ColumnProfile) -> bool:
    """Whether long whole numbers all have the same number of digits, and are not seen to repeat."""
    moments, histogram = profile.moments, profile.histogram
    is_long = moments.whole and moments.low >= _LONG_CODE and len(f"{moments.low:.0f}") == len(f"{moments.high:.0f}")
    return bool(
        is_long and profile.cases >= 2 * FEW_NUMBERS and (histogram.shift or len(histogram.keys) == profile.cases)
    )


def _are_packed_dates(profile: ColumnProfile) -> bool:
    """Whether every number reads as a date, as 20240312 does."""
    values = profile.histogram.values
    if not (profile.moments.whole and len(values) > 2 and 1900_00_00 < values[0] <= values[-1] < 2100_00_00):
        return False
    months, days = values // 100 % 100, values % 100
    return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())


def lists_choices(profile: ColumnProfile) -> bool:
    """Whether the cells are lists of different lengths, drawn from fewer choices than there are lists."""
    if not profile.words or len(profile.histogram.keys) > MAX_STATES:
        return False
    cells = {*map(state_key, profile.words), *map(state_name, profile.histogram.values.tolist())}
    lists = [[part.strip() for part in re.split("[;|,]", cell) if part.strip()] for cell in cells]
    choices = {choice for parts in lists for choice in parts}
    # In "Leeds, UK" each part keeps its place. A choice comes first in one list and later in another.
    movers = {parts[0] for parts in lists if parts} & {choice for parts in lists for choice in parts[1:]}
    is_varied = len(set(map(len, lists))) > 1 and sum(len(parts) > 1 for parts in lists) > 2
    is_numbers = all(choice.isdecimal() for choice in choices) and max(map(len, lists)) < 3  # 1,5 may be 1.5
    return is_varied and len(movers) > 1 and len(choices) < len(cells) and not is_numbers


def is_count(name: str, profile: ColumnProfile) -> bool:
    """Whether a few whole numbers count something: they lie close, and start by 0 or thin out toward the top.

    A name that says which they are settles it.
    """
    values, weights = profile.histogram.values, profile.histogram.weights
    if profile.first_word or not profile.moments.whole or len(values) < 3 or np.ptp(values) >= 1.5 * len(values):
        return False
    words = loose(name).replace("_", " ")
    if _COUNT_NAME.search(words) or _CODE_NAME.search(words):
        return not _CODE_NAME.search(words)
    thins_out = weights[-3] >= weights[-2] >= weights[-1] and 2 * weights[-1] < weights.mean()
    starts_by_zero = values[0] <= 0
    return bool((starts_by_zero and thins_out) if len(values) == 3 else (starts_by_zero or thins_out))


def unknown_codes(profile: ColumnProfile) -> list[float]:
    """The numbers at either end of a column that stand apart as codes for "unknown" do."""
    values, weights = profile.histogram.values.copy(), profile.histogram.weights
    if len(values) < 3:
        return []
    values[[0, -1]] = profile.moments.low, profile.moments.high  # exact, even where the histogram is not
    found: list[float] = []
    for side in (-1, 1, -1):  # a code at one end can hide one at the other
        ordered, amounts = values[::side].tolist(), weights[::side]
        for count in range(min(_MOST_CODES, len(values) - 2), 0, -1):
            if _stand_apart(ordered[:count], amounts[:count], ordered[count], ordered[-1], len(values) - count):
                found += ordered[:count]
                values, weights = np.array(ordered[count:])[::side], amounts[count:][::side]
                break
    return sorted(found)


def _stand_apart(codes: Collection[float], weights: np.ndarray, near: float, far: float, others: int) -> bool:
    """Whether `codes` lie far beyond a number of `others`, which run from `near` to `far`."""
    gap, width, is_repeated = min(abs(code - near) for code in codes), abs(far - near), weights.sum() > 1
    if not all(map(is_unknown_code, codes)):
        return len(codes) == 1 and weights[0] > 2 and others > FEW_NUMBERS and gap > _FAR * width
    if max(codes) < 0 <= near:
        return bool(is_repeated and (gap >= 2 or others > FEW_NUMBERS)) or gap > width
    if 0 < min(codes) < near:  # such codes lie above the values
        return False
    if max(map(abs, codes)) < 10:  # the 7 and 9 of a short scale
        return gap >= 3 and (gap >= width or weights.sum() > 2) and float(near).is_integer()
    return gap >= (width / 2 if weights.sum() > 2 else width) and (is_repeated or gap > _FAR * width)
