"""The states of a column of categories, and the slips that they may show."""

import re
from collections import Counter
from collections.abc import Sequence

from unswayed.core.errors import InputError, TooLarge, listed, unknown
from unswayed.core.values import state_key, state_name
from unswayed.tables.columns import look_alikes
from unswayed.tables.profiles import ColumnProfile
from unswayed.tables.remarks import Remarks
from unswayed.tables.roles import MAX_STATES, Roles
from unswayed.tables.ticks import BLANK_STATE

MANY_CLASSES = 20
_ONE_CASE = 1.001  # with room for the rounding of weights
_FEW_WORDS = 0.05  # of the cases; so few words among numbers are probably slips
_FEWEST_CASES = 4  # to a category on average; with fewer, many categories fit any target by chance


def categories(
    name: str, profile: ColumnProfile, roles: Roles, levels: Sequence[str], remarks: Remarks
) -> tuple[tuple[str, ...], str]:
    """A column's states, and a phrase for its note. The `levels` that its source declares come first, in order."""
    is_target, histogram = name == roles.target, profile.histogram
    spellings: dict[str, Counter[str]] = {}
    for word, weight in (profile.words or {}).items():
        spellings.setdefault(state_key(word), Counter())[state_name(word)] += weight
    if profile.words is None or len(histogram.keys) + len(spellings) > MAX_STATES:
        advice = "Is it the right target? If so, give it bins." if is_target else "Group them, or leave it out."
        raise TooLarge(f"Column {name!r} has more than {MAX_STATES:,} different values, the limit on states. {advice}")
    weights = dict(zip(map(state_name, histogram.values.tolist()), histogram.weights.tolist(), strict=True))
    merged = []
    for key in sorted(spellings, key=_natural):
        usual, *others = sorted(spellings[key], key=lambda text: (-round(spellings[key][text], 6), text.swapcase()))
        weights[usual] = spellings[key].total()
        merged += [f"{other!r} counts as {usual!r}" for other in others]
    if is_target and len(weights) < 2:
        found = f"only one class, {listed(weights)}" if weights else "no values"
        raise InputError(f"The target {name!r} has {found}. A decision needs cases of at least two.")

    if name in roles.states:
        states, merged = roles.states[name], []
        keys = Counter(map(state_key, states))
        for value in (*map(state_name, histogram.values.tolist()), *sorted(map(state_name, profile.words))):
            if value not in states and keys[state_key(value)] != 1:
                raise unknown("state", value, states, where=f"in column {name!r}, whose states are declared")
    else:
        seen = {state_key(state): state for state in weights}
        ordered = {state_key(level): level for level in levels} | seen
        states = tuple(state for key, state in ordered.items() if key in seen or len(ordered) <= MAX_STATES)
        _remark_on_slips(name, weights, profile, roles, remarks)
    kind = ("classes" if is_target else "categories") if len(states) > 1 else "category, which tells nothing"
    return states, f"{len(states)} {kind}: {listed(states)}" + (f" ({', '.join(merged[:3])})" if merged else "")


def _natural(text: str) -> tuple[list[tuple[str, int, str]], str]:
    """Sorts `grade 2` before `grade 10`."""
    return [(word, len(digits.lstrip("0")), digits) for word, digits in re.findall(r"(\D*)(\d*)", text)], text


def _remark_on_slips(
    name: str, weights: dict[str, float], profile: ColumnProfile, roles: Roles, remarks: Remarks
) -> None:
    """At most one remark, for categories that are probably not what was meant."""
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
