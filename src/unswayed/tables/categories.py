"""The states of a column of categories, and the slips that they may show."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from unswayed.core.answers import binary_number
from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.errors import InputError, TooLarge, listed, unknown
from unswayed.core.schema import OTHER
from unswayed.core.values import as_number, state_key, state_name
from unswayed.tables.columns import look_alikes
from unswayed.tables.people import People
from unswayed.tables.profiles import ColumnProfile
from unswayed.tables.remarks import Remarks
from unswayed.tables.roles import MAX_STATES, Roles
from unswayed.tables.ticks import BLANK_STATE, NOT_TICKED

MANY_CLASSES = 20
_ONE_CASE = 1.001  # with room for the rounding of weights
_FEW_WORDS = 0.05  # of the cases; so few words among numbers are probably slips
_TINY_TABLE = 25  # rows, as in a textbook, among which even a usual word has few cases
_FEW_CATEGORIES, _LONGEST_CODE, _MOST_DIGITS = 12, 16, 4
_WORD = re.compile(r"[^\W\d_]+(?:[-_/][^\W\d_]+)*")
_FEWEST_CASES = 4  # to a category on average; with fewer, many categories fit any target by chance


def personal_texts(cases: Mapping[str, float], rows: float, declared: Collection[str] = ()) -> set[str]:
    """The categories of a column that may identify someone, given the cases that have each, in a table of `rows`.

    These are the values of fewer than five cases, but for short or round numbers. Among a few categories, one that is
    `declared` is nobody's own. Nor is a short code whose word is a yes, a no or a letter, or is shared by enough cases.

    >>> sorted(personal_texts({"stage 1": 90, "stage 4": 1, "3": 1, "c": 1, "Smith": 2, "5550134": 1}, 96))
    ['5550134', 'Smith']
    """
    words = {text: " ".join(_WORD.findall(text.casefold())) for text in cases}
    sharing = dict.fromkeys(words.values(), 0.0)
    for text, count in cases.items():
        sharing[words[text]] += count
    enough = FEWEST_ROWS if rows > _TINY_TABLE else 2

    def is_code(text: str) -> bool:
        if (number := as_number(text)) is not None:
            return abs(number) < 10**_MOST_DIGITS or number == float(f"{number:.{_MOST_DIGITS}g}")
        word = words[text]
        is_short = len(text) <= _LONGEST_CODE and sum(map(str.isdigit, text)) <= _MOST_DIGITS and " " not in word
        is_plain = (len(word) <= 1 and word.isascii()) or binary_number(word) is not None
        return len(cases) <= _FEW_CATEGORIES and is_short and (is_plain or round(sharing[word], 6) >= enough)

    rare = {text for text, count in cases.items() if round(count, 6) < FEWEST_ROWS and not is_code(text)}
    return rare - {BLANK_STATE, NOT_TICKED, *(declared if len(cases) <= _FEW_CATEGORIES else ())}


def categories(
    name: str, profile: ColumnProfile, people: People, levels: Sequence[str], is_declared: bool, remarks: Remarks
) -> tuple[tuple[str, ...], str]:
    """A column's states, and a phrase for its note. The `levels` that its source lists come first, in order.

    A feature's personal texts are the one state OTHER. `is_declared` says that the levels are a scale or labels.
    """
    roles = people.roles
    is_target, histogram = name == roles.target, profile.histogram
    spellings: dict[str, Counter[str]] = {}
    for word, weight in (profile.words or {}).items():
        spellings.setdefault(state_key(word), Counter())[state_name(word)] += weight
    if profile.words is None or len(histogram.keys) + len(spellings) > MAX_STATES:
        advice = "Is it the right target? If so, give it bins." if is_target else "Group them, or leave it out."
        raise TooLarge(f"Column {name!r} has more than {MAX_STATES:,} different values, the limit on states. {advice}")
    weights = dict(zip(map(state_name, histogram.values.tolist()), histogram.weights.tolist(), strict=True))
    merged: dict[str, str] = {}
    for key in sorted(spellings, key=natural_order):
        usual, *others = sorted(spellings[key], key=lambda text: (-round(spellings[key][text], 6), text.swapcase()))
        weights[usual] = spellings[key].total()
        merged |= dict.fromkeys(others, usual)
    if is_target and len(weights) < 2:
        found = f"only one class, {listed(weights)}" if weights else "no values"
        raise InputError(f"The target {name!r} has {found}. A decision needs cases of at least two.")

    if name in roles.states:
        states, merged = roles.states[name], {}
        keys = Counter(map(state_key, states))
        for value in (*map(state_name, histogram.values.tolist()), *sorted(map(state_name, profile.words))):
            if OTHER not in states and value not in states and keys[state_key(value)] != 1:
                raise unknown("state", value, states, where=f"in column {name!r}, whose states are declared")
    else:
        seen = {state_key(state): state for state in weights}
        ordered = {state_key(level): level for level in levels} | seen
        states = tuple(state for key, state in ordered.items() if key in seen or len(ordered) <= MAX_STATES)
        _remark_on_slips(name, weights, profile, roles, remarks)
        if not is_target and (personal := _personal_states(name, states, people, states if is_declared else ())):
            states = tuple(dict.fromkeys([*(state for state in states if state not in personal), OTHER]))
    kind = ("classes" if is_target else "categories") if len(states) > 1 else "category, which tells nothing"
    asides = [f"{other!r} counts as {usual!r}" for other, usual in merged.items() if usual in states][:3]
    asides += [f"{OTHER!r} stands for the texts of fewer than {FEWEST_ROWS} cases"] * (OTHER in states)
    return states, f"{len(states)} {kind}: {listed(states)}" + (f" ({', '.join(asides)})" if asides else "")


def _personal_states(name: str, states: Sequence[str], people: People, declared: Collection[str]) -> set[str]:
    """A column's personal texts. People are counted only if some state would be one, were it rare."""
    if not personal_texts(dict.fromkeys(states, 0), 0, declared):
        return set()
    sharing = people.sharing(name)
    return personal_texts({state: sharing[state_key(state)] for state in states}, people.profiles[name].rows, declared)


def natural_order(text: str) -> tuple[list[tuple[str, int, str]], str]:
    """A key that sorts `grade 2` before `grade 10`."""
    return [(word, len(digits.lstrip("0")), digits) for word, digits in re.findall(r"(\D*)(\d*)", text)], text


def _remark_on_slips(
    name: str, weights: dict[str, float], profile: ColumnProfile, roles: Roles, remarks: Remarks
) -> None:
    """Add at most one remark on categories that are probably not what was meant."""
    cases, total, is_target = profile.cases, sum(weights.values()), name == roles.target
    rare = [state for state, weight in weights.items() if weight * cases <= _ONE_CASE * total]
    if is_target and (len(weights) > MANY_CLASSES or (len(weights) > 5 and cases < 3 * len(weights))):
        remarks.add(
            "target",
            name,
            f"The target {name!r} has {len(weights):,} classes in {profile.observed:,} rows. "
            "Is it the right column? A number can be split into classes with bins.",
        )
    elif alike := look_alikes(weights):
        both = f"{alike[0]!r} and {alike[1]!r}"
        remarks.add("alike", name, f"Column {name!r} has both {both}, which count as different categories.")
    elif name in roles.categorical:
        return
    elif profile.first_word and BLANK_STATE not in weights and total - profile.moments.weight <= _FEW_WORDS * total:
        word, place = profile.first_word
        remarks.add(
            "word",
            name,
            f"Column {name!r} holds numbers, but {place} has {word!r}, which counts as a category of its own. "
            "If it stands for no value, add it to the column's markers in missing.",
        )
    elif is_target and rare and len(weights) > 2 and cases >= 20 and total == profile.observed:
        slip = f"The target {name!r} has just one row of {listed(rare)}. Is that a class, or a slip?"
        remarks.add("target", name, slip)
    elif len(weights) > MANY_CLASSES and cases < _FEWEST_CASES * len(weights):
        remarks.add(
            "sparse",
            name,
            f"Column {name!r} has {len(weights):,} categories in {profile.observed:,} rows, so it will look useful "
            "even if it is noise. Group them, or name it in ignore; to silence this, in categorical.",
        )
