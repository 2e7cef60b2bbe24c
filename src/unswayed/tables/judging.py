"""What to make of each column: categories, numbers, or nothing. Whatever learns from a table asks here."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed, warn
from unswayed.core.schema import OTHER, ColumnFacts, PlainVariable
from unswayed.core.spelling import option
from unswayed.core.values import as_limit, is_missing, state_key, state_name
from unswayed.tables import patterns
from unswayed.tables.categories import categories, personal_texts
from unswayed.tables.columns import warn_of_error_cells
from unswayed.tables.people import HeldRows, People
from unswayed.tables.profiles import ColumnProfile, profile_columns
from unswayed.tables.remarks import Remarks, list_option, warn_of_codes, warn_of_tick_boxes
from unswayed.tables.roles import Roles
from unswayed.tables.rows import Rows
from unswayed.tables.sources import add_each
from unswayed.tables.ticks import TICKED, choice_of

LEFT_OUT = " is left out: "
_NO_VALUES, _NONE_WITH_TARGET = "it has no values", "it has no values in the rows with a target"
_LISTS, _IS_SPLIT = "it lists several choices in a cell", "it is split into tick boxes"


@dataclass(frozen=True)
class JudgedColumn:
    """A column that is used. `made` says as what."""

    variable: PlainVariable
    profile: ColumnProfile
    made: str
    is_target: bool

    def note(self, made: str | None = None) -> str:
        """The sentence on this column, for a model that has `made` something further of it."""
        gaps = self.profile.rows - self.profile.observed
        missing = f"; missing in {gaps:,} of {self.profile.rows:,} rows" if gaps else ""
        verb = "is the target, with" if self.is_target else "is read as"
        return f"{self.variable.name!r} {verb} {made or self.made}{missing}."


def judge(
    rows: Rows, roles: Roles, weights: str | np.ndarray | None = None
) -> tuple[list[JudgedColumn], dict[str, str]]:
    """The columns that are used, in the table's order, and a note on every column. It takes one pass."""
    names = [name for name in rows.names if name not in roles.unused]
    summarise = partial(_summaries, names=names, roles=roles, is_weighted=weights is not None)
    held, *both = rows.reduce(summarise, add_each, weights)
    found, by_row = both[: len(names)], both[-len(names) :]
    if not (count := max((profile.rows for profile in found), default=0)):
        lacking = "columns" if not found else "rows" if weights is None else "rows with a weight above 0"
        raise InputError(f"There are no {lacking} in {rows.title}.")
    profiles = {name: _with_limits(name, profile, roles) for name, profile in zip(names, found, strict=True)}
    boxes = {
        name: box for name in names if TICKED in (profiles[name].words or ()) and (box := choice_of(name, rows.names))
    }
    split = {source for source, _ in boxes.values()}
    reasons = {name: why for name in names if (why := _why_left_out(name, profiles[name], roles, name in split))}
    people = People(
        by_weight=dict(zip(names, found, strict=True)),
        by_row=dict(zip(names, by_row, strict=True)),
        held=held,
        used=[name for name in names if name not in reasons],
        ignored=[name for name in roles.unused if not (isinstance(weights, str) and name == weights)],
        roles=roles,
    )
    hidden = _personal_boxes(boxes, people) - roles.needed - {roles.target}
    names, remarks = [name for name in names if name not in hidden], Remarks()
    reasons = {name: why for name, why in reasons.items() if name not in hidden}
    made = {  # the target first: its errors matter most
        name: _judged(name, profiles[name], people, rows.head, remarks)
        for name in sorted(names, key=lambda name: name != roles.target)
        if name not in reasons
    }
    _warn_of_left_out(reasons, profiles)
    remarks.issue()
    _warn_of_repairs([made[name] for name in names if name in made], roles)
    reasons |= roles.unused
    notes = {
        name: made[name].note() if name in made else f"{name!r}{LEFT_OUT}{reasons[name]}."
        for name in rows.names
        if name not in hidden
    }
    if len(made) <= (roles.target is not None) and not (roles.keeps_numbers and roles.needed):
        others = " ".join([note for name, note in notes.items() if name != roles.target][:5])
        raise InputError(f"No column of {rows.title} is left to serve as a feature. {others}".strip())
    if roles.target is not None and (gaps := count - profiles[roles.target].observed):
        fate = "are left out" if roles.needs_target else "count only for tables that do not involve it"
        warn(f"The target {roles.target!r} is missing in {gaps:,} of {count:,} rows, which {fate}.")
    return [made[name] for name in names if name in made], notes


def _summaries(frame: Any, weights: np.ndarray, names: list[str], roles: Roles, is_weighted: bool) -> list[Any]:
    """A piece's rows, its columns' profiles and, if it is weighted, those in which each row counts once."""
    is_part = roles.keeps_numbers and roles.needed  # a few chosen columns cannot show copies; `keep` sees whole rows
    by_row = profile_columns(frame, np.ones(len(frame)), names, roles) if is_weighted else []
    held = HeldRows(0, []) if is_part else HeldRows.of(frame, weights)
    return [held, *profile_columns(frame, weights, names, roles), *by_row]


def _personal_boxes(boxes: dict[str, tuple[str, str]], people: People) -> set[str]:
    """The tick boxes, each given with its column and choice, that are named for a text which may identify someone."""
    ticks: dict[str, dict[str, float]] = {}
    for name, (source, choice) in boxes.items():
        ticks.setdefault(source, {})[choice] = people.sharing(name)[TICKED]
    rows = max((people.profiles[name].rows for name in boxes), default=0)
    personal = {source: personal_texts(cases, rows) for source, cases in ticks.items()}
    return {name for name, (source, choice) in boxes.items() if choice in personal[source]}


def _is_categorical(name: str, roles: Roles) -> bool:
    """Whether the user has said that a column holds categories."""
    return name in roles.categorical or name in roles.states or (name == roles.target and name not in roles.binned)


def _with_limits(name: str, profile: ColumnProfile, roles: Roles) -> ColumnProfile:
    """The profile with limits such as `<0.01` as numbers, unless they are among a few categories, as bands are."""
    if _is_categorical(name, roles) or (numeric := profile.with_numbers(as_limit)) is profile:
        return profile
    values = profile.histogram.values
    is_graded = len(values) > 2 and not profile.moments.whole and numeric.first_word is None
    return numeric if name in roles.binned or is_graded or (len(values) and patterns.is_measured(numeric)) else profile


def _why_left_out(name: str, profile: ColumnProfile, roles: Roles, is_split: bool) -> str | None:
    """The reason why a column is no feature, if there is one."""
    is_needed = name == roles.target or name in roles.needed
    if not profile.observed and name not in roles.states and not isinstance(roles.binned.get(name), tuple):
        reason = _NONE_WITH_TARGET if profile.everywhere and profile.everywhere.observed else _NO_VALUES
        if is_needed:
            raise InputError(f"Column {name!r}{reason.removeprefix('it')}.")
        return reason
    if is_needed or _is_categorical(name, roles) or name in roles.binned:
        return None
    if is_split:
        return _IS_SPLIT
    return _LISTS if patterns.lists_choices(profile) else patterns.why_no_feature(name, profile)


def _judged(name: str, profile: ColumnProfile, people: People, head: Any, remarks: Remarks) -> JudgedColumn:
    """A column that is used, as a number or as categories."""
    roles = people.roles
    markers, moments = roles.missing[name], profile.moments
    codes = {state_key(label): code for label, code in head.attrs.get("codes", {}).get(name, {}).items()}
    marked = set(map(state_key, markers))
    levels = [
        state_name(level)
        for level in getattr(head[name].dtype, "categories", ())
        if not is_missing(level) and not marked & {state_key(level), state_key(codes.get(state_key(level), level))}
    ]
    label = head.attrs.get("labels", {}).get(name, "")
    is_free = not _is_categorical(name, roles) and name not in roles.binned
    is_plain = is_free and not levels and not profile.first_word
    if name in roles.binned or (is_free and patterns.is_measured(profile)) or (is_plain and roles.keeps_numbers):
        if profile.first_word:
            raise _stray_word(name, *profile.first_word)
        span = (moments.low, moments.high) if moments.weight else None
        states: tuple[str, ...] = ()
        facts = ColumnFacts(label, span)
        made = f"a number from {moments.low:g} to {moments.high:g}"
    else:
        is_declared = bool(codes) or getattr(head[name].dtype, "ordered", False)
        states, made = categories(name, profile, people, levels, is_declared, remarks)
        if pooled := [word for word in levels if state_key(word) in codes.keys() - map(state_key, states)]:
            codes[OTHER] = codes[state_key(pooled[0])]
        is_coded = all(state_key(state) in codes for state in states)
        numbers = tuple(float(codes[state_key(state)]) for state in states) if is_coded else ()
        is_count = is_plain and OTHER not in states and patterns.is_count(name, profile)
        facts = ColumnFacts(label, codes=numbers, is_count=is_count)
    return JudgedColumn(PlainVariable(name, states, markers, facts), profile, made, name == roles.target)


def _stray_word(name: str, word: str, place: str) -> InputError:
    """The error for a word among measurements."""
    mark = f" If it is a number, give the decimal mark: {option('decimal', ',')}." if re.search(r"\d,\d", word) else ""
    line = re.search(r", (?:line|row) (\d+)$", place)
    skip = f" If the row is no case, give {list_option('skip_rows', [int(line[1])])}." if line else ""
    return InputError(
        f"Column {name!r} holds numbers, but {place} has {word!r}.{mark} Correct the cell; or, if it stands for no "
        f"value, add it to the column's markers in missing; or name the column in categorical or ignore.{skip}"
    )


def _warn_of_left_out(reasons: dict[str, str], profiles: dict[str, ColumnProfile]) -> None:
    """Warn once of all the columns that are left out, with a sentence for each reason."""
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        if reason != _IS_SPLIT:
            groups.setdefault(re.sub(r"'.*'", "", reason), []).append(name)
    sentences = []
    for reason, names in groups.items():
        likewise = f" So {'is' if len(names) == 2 else 'are'} {listed(names[1:])}." if names[1:] else ""
        sentences.append(f"Column {names[0]!r} is left out: {reasons[names[0]]}.{likewise}")
        if reason == _LISTS:
            sentences.append(f"To make a tick box of each choice, give {list_option('split', names)}.")
        if reason == _NONE_WITH_TARGET and (key := _repeated_identifier(profiles)):
            sentences.append(f"{key!r} repeats, so one case seems to be spread over several rows. Join them into one.")
    if kept := [name for name, why in reasons.items() if why not in (_NO_VALUES, _NONE_WITH_TARGET, _LISTS, _IS_SPLIT)]:
        where = "categorical" if all(profiles[name].first_word for name in kept) else "bins or categorical"
        which = "it" if len(reasons) == 1 else "one"
        sentences.append(f"To keep {which}, name it in {where}; to silence this, in ignore.")
    if sentences:
        warn(" ".join(sentences))


def _repeated_identifier(profiles: dict[str, ColumnProfile]) -> str | None:
    """A column that tells the rows with a target apart, but not all the rows."""
    for position, (name, profile) in enumerate(profiles.items()):
        whole = profile.everywhere or profile
        is_key = patterns.has_identifier_name(name) or (position == 0 and profile.distinct == profile.observed > 2)
        if is_key and 2 < whole.distinct < whole.observed:
            return name
    return None


def _warn_of_repairs(columns: list[JudgedColumn], roles: Roles) -> None:
    """Warn of cells that do not mean what they say: errors, the blanks of tick boxes, and codes for "unknown"."""
    profiles = {column.variable.name: column.profile for column in columns}
    warn_of_error_cells([name for name, profile in profiles.items() if profile.errors])
    boxes = [name for name, profile in profiles.items() if profile.distinct == 1 < profile.observed and profile.blanks]
    warn_of_tick_boxes([name for name in boxes if name not in roles.states and not choice_of(name, roles.missing)])
    numbered = {column.variable.name: _with_codes(column) for column in columns}
    codes = {
        name: [state_name(code) for code in found]
        for name, profile in numbered.items()
        if name not in roles.categorical and name not in roles.states and (found := patterns.unknown_codes(profile))
    }
    numbers = [float(code) for found in codes.values() for code in found]
    blanks_no_more = all(
        np.isin(profile.histogram.values, numbers).sum() <= len(codes.get(name, ()))
        for name, profile in numbered.items()
    )
    warn_of_codes(codes, is_for_all=len(codes) > 1 and blanks_no_more and not any(roles.missing.values()))


def _with_codes(column: JudgedColumn) -> ColumnProfile:
    """The profile of the numbers behind a column's value labels, if it has any."""
    codes = dict(zip(map(state_key, column.variable.states), column.variable.facts.codes, strict=False))
    return column.profile.with_numbers(lambda word: codes.get(state_key(word))) if codes else column.profile
