"""Variables with names and states, and how a user's values become their codes.

Below `api` a variable is its position in `Schema.nodes`, and a value is a state's index or a measurement itself. One
case is an `Evidence`. Many are `Cases`: a float array with a column for each variable, and NaN where it is not known.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, field, structs

from unswayed.core.answers import ANY_OTHER, binary_number, is_no_answer, scale_name
from unswayed.core.bins import is_rising
from unswayed.core.documents import Finite, Record, Share, declared, require
from unswayed.core.errors import InputError, unknown, warn
from unswayed.core.names import matching
from unswayed.core.spelling import as_typed
from unswayed.core.times import TIMES, seconds_of
from unswayed.core.values import (
    TRUTH_VALUES,
    as_limit,
    as_number,
    is_missing,
    is_no_result,
    is_unknown_code,
    state_key,
    state_name,
)

Evidence = Mapping[int, float]
Cases = np.ndarray
Subset = tuple[int, ...]  # ascending indices into a problem's features

TEXT, CATEGORY, QUANTITY = "text", "category", "number"  # what a column of a user's own rule holds, or one of TIMES
ENDLESS = 1e100  # an infinity that such a column holds. In a case, a real one would be a blank.
OTHER = "(other)"  # the state that stands in for the texts that few rows share
_LONG = 1e15  # a whole number below this is held exactly
_CLEAR_OF_ZERO = 0.02  # of a span's greatest number; where its least is smaller, any down to 0 is to be expected
_LEADING = "(other, leading to "


def leading_to(outcome: Any) -> str:
    """The state that stands in for those rare texts which lead a user's own rule to this outcome."""
    return f"{_LEADING}{outcome})"


@dataclass(frozen=True)
class ColumnFacts:
    """What a variable remembers of the column that it was learned from.

    `label` is its wording in a statistics package, and `codes` the number that stood for each state there. `span` is
    the range of a measurement. The states of one that `is_count` are whole numbers, and others may turn up. `copies`
    names the earlier columns that it nearly repeats, where the model takes them to be independent. A target has
    `errors` if its model misjudges the rows: the shares of them in which it expects to be wrong, and is.

    An item of a score is `scored_by` "code" or by "label", whichever gave it its points. It takes no answer but its
    states or, if it is a number on a `scale`, the numbers of that.

    Only a column of a user's own rule says what it `holds`. Its values are taken as they are: "Yes" is not "yes".

    A protocol's question says whether the rule `takes_blank`, so that finding nothing is a result.
    """

    label: str = ""
    span: tuple[float, float] | None = None
    codes: tuple[float, ...] = ()
    is_count: bool = False
    copies: tuple[str, ...] = ()
    errors: tuple[float, ...] = ()
    scored_by: str = ""
    scale: tuple[float, ...] = ()
    holds: str = ""
    takes_blank: bool = False

    def is_far(self, numbers: Any) -> Any:
        """Whether each number is outside the span by more than its width, or is negative where none was.

        Where the span stays clear of 0, so is one below half of its least: 18.46 may be a slip for 184.6.
        """
        least, most = self.near
        return (numbers < least) | (numbers > most)

    @property
    def near(self) -> tuple[float, float]:
        """The ends of the numbers that are not far."""
        low, high = self.span if self.span and self.span[0] < self.span[1] else (-math.inf, math.inf)
        least, floor = low - (high - low), low / 2 if low > _CLEAR_OF_ZERO * high else 0
        return max(least, floor) if low >= 0 else least, high + (high - low)

    @property
    def far_note(self) -> str:
        """The end of a sentence about a number that `is_far`."""
        low, high = self.span or (-math.inf, math.inf)
        return f"far outside the {low:g} to {high:g} of the past cases. It is used as it is: check it and its unit."

    def to_record(self) -> dict[str, Any]:
        """The facts as plain data, without what is empty."""
        record = {"label": self.label, "span": list(self.span or ()), "codes": list(self.codes), "count": self.is_count}
        record |= {"copies": list(self.copies), "errors": list(self.errors)}
        record |= {"scored_by": self.scored_by, "scale": list(self.scale), "holds": self.holds}
        record["takes_blank"] = self.takes_blank
        return {key: value for key, value in record.items() if value}

    @classmethod
    def from_record(cls, record: Any, states: tuple[str, ...]) -> "ColumnFacts":
        """The facts that `to_record` gave, checked against the variable's `states`."""
        return declared({"name": "?", "states": states, "column": record}, SavedVariable).variable().facts


class Variable:
    """A variable with named `states`, or a measurement, which has none.

    `cutoffs` are those of a binned number: state i holds ``cutoffs[i-1] <= x < cutoffs[i]``. `missing` lists further
    markers that stand for "not observed" in this variable's column.
    """

    name: str
    states: tuple[str, ...]
    cutoffs: tuple[float, ...] | None = None
    missing: tuple[str, ...] = ()
    facts: ColumnFacts = ColumnFacts()

    @property
    def is_numeric(self) -> bool:
        """Whether any number is a value: of a measurement, binned or not."""
        return not self.states or self.cutoffs is not None

    @cached_property
    def _codes(self) -> dict[str, list[int]]:
        codes: dict[str, list[int]] = {}
        for code, state in enumerate(self.states):
            codes.setdefault(state_key(state), []).append(code)
        return codes

    @cached_property
    def stand_ins(self) -> tuple[str, ...]:
        """The states that stand in for rare texts."""
        return tuple(state for state in self.states if state == OTHER or state.startswith(_LEADING))

    @property
    def other(self) -> float | None:
        """The code of a text that is no state, if it is not refused. It is NaN where the text itself would matter."""
        if not self.stand_ins or self.facts.scored_by:
            return None
        return self.states.index(OTHER) if self.stand_ins == (OTHER,) else math.nan

    @cached_property
    def _usual_numbers(self) -> tuple[float, float]:
        """The range in which a number is its own code, with nothing to check. It is empty unless all in it are."""
        if self.states or self.missing or self.facts.scale or self.facts.holds in TIMES:
            return math.inf, -math.inf
        low, high = self.facts.near
        return max(low, -_LONG), min(high, _LONG)

    @cached_property
    def _usual_states(self) -> dict[Any, float]:
        """The codes of the states and of the numbers that they or a scale stand for, each looked up once."""
        codes, numbers = {}, (*self.facts.scale, *(as_number(state) for state in self.states))
        for value in (*self.states, *(number for number in numbers if number is not None and abs(number) < _LONG)):
            with suppress(InputError):
                codes[value] = self.exact_code(value)
        return {} if self.facts.span and self.states else codes

    def admit(self, values: Iterable[Any]) -> None:
        """Take note of values before they are coded. Only a variable of a user's own rule has any use for that."""

    def code(self, value: object) -> float:
        """The index of the state that `value` names or falls in, or a measurement's number; NaN for "not observed".

        A new value of a count is taken as the nearest known one. That, and a number far from all past ones, warns.
        """
        low, high = self._usual_numbers
        if (isinstance(value, float) or type(value) is int) and low <= value <= high:
            return float(value)
        if type(value) in (str, int, float) and (known := self._usual_states.get(value)) is not None:
            return known
        number = as_number(value)
        self.admit([value])
        try:
            code = self.exact_code(value)
        except InputError:
            if self.other is not None:
                fate = "unobserved" if math.isnan(self.other) else repr(OTHER)
                warn(f"Few past cases, if any, had {str(value)!r} for {self.name!r}. It counts as {fate}.")
                return self.other
            if number is None or (nearest := self.nearest(number)) is None:
                raise
            warn(f"No past case had {number:g} for {self.name!r}. It counts as the nearest, {self.states[nearest]}.")
            return nearest
        if number is None and not self.states and self.facts.holds not in TIMES:
            number = code  # as of False, of an infinity, or of "<5"
        if number is not None and not math.isnan(code) and self.facts.is_far(number):
            shown = value if as_number(value) is None else f"{number:g}"
            warn(f"{self.name!r} is {shown}, {self.facts.far_note}")
        return code

    def nearest(self, number: float) -> int | None:
        """The state of a count that is nearest to `number`, unless that is no count or is a code for "unknown"."""
        if not (self.facts.is_count and number.is_integer()):
            return None
        known = [float(state) for state in self.states]
        low, high = min(known), max(known)
        if number < 0 <= low or (is_unknown_code(number) and not 2 * low - high <= number <= 2 * high - low):
            return None
        return min(range(len(known)), key=lambda code: abs(known[code] - number))

    def exact_code(self, value: object) -> float:
        """The `code` of a value, with no allowance for one that is new, and no warning."""
        if isinstance(value, str) and value in self.states and not (self.facts.scored_by and value in self.missing):
            return self.states.index(value)
        if type(value) is float and math.isfinite(value) and not (self.states or self.missing or self.facts.scale):
            return value
        if (
            value is None
            or is_no_result(value)
            or any(state_key(value) == state_key(marker) for marker in self.missing)
        ):
            return math.nan
        if self.facts.holds == TEXT and isinstance(value, str):
            raise unknown("state", value, self.states, where=f"of {self.name!r}")
        if self.facts.holds in TIMES and not is_missing(value):
            if (seconds := seconds_of(value, self.facts.holds)) is None:
                raise InputError(f"{self.name!r} takes a {self.facts.holds}, not {str(value)!r}.")
            return seconds
        if self.facts.holds == QUANTITY and str(value) in ("inf", "-inf"):
            return math.copysign(ENDLESS, float(str(value)))
        if len(matches := self._codes.get(state_key(value), [])) == 1:
            return matches[0]
        if is_missing(value):
            return math.nan
        if isinstance(value, Mapping | Set):
            raise InputError(f"{self.name!r} takes one value here. Uncertain findings go in the evidence of a network.")
        if self.facts.scored_by:
            return self._answer_code(value)
        if state_key(value) in TRUTH_VALUES and {*self.states} <= {"0", "1"}:  # as NumPy and scikit-learn take them
            return self.exact_code(TRUTH_VALUES[state_key(value)])
        number = as_number(value)
        if number in self.facts.codes:
            return self.facts.codes.index(number)
        if number is None:
            number = as_limit(value)
        if not self.states:
            if number is None:
                raise InputError(f"{self.name!r} takes a number, not {str(value)!r}.")
            return number
        if self.cutoffs is not None and number is not None:
            return bisect_right(self.cutoffs, number)
        takes = "" if self.cutoffs is None else ", which also takes a number"
        raise unknown("state", value, self.states, where=f"of {self.name!r}{takes}")

    def _answer_code(self, value: object) -> float:
        """The code of an answer to a score's item, where it is not spelled as a state is."""
        number, numbers = as_number(value), self.facts.scale or self.facts.codes or [*map(as_number, self.states)]
        if number is None and is_no_answer(value):
            return math.nan
        if number is None and {*numbers} <= {0, 1}:
            number = binary_number(value)
        if number is None and not numbers:
            number = as_limit(value)
        if number is not None and (number in numbers or not numbers):
            return numbers.index(number) if self.states else number
        if number is None and ANY_OTHER in self.states:
            return self.states.index(ANY_OTHER)
        if self.states:
            raise unknown("state", state_name(value), self.states, where=f"of {self.name!r}")
        if not self.facts.scale:
            raise InputError(f"{self.name!r} takes a number, not {str(value)!r}.")
        scale, blank = scale_name(self.facts.scale), "If that stands for no answer, leave it blank."
        raise InputError(
            f"{self.name!r} is answered with {scale}, not {state_name(value)!r}. {blank} If it is a real answer, make "
            f"the plan again with the whole scale in {as_typed('Score(answers=...)', '--answers', 'LOW..HIGH')}."
        )


@dataclass(frozen=True)
class PlainVariable(Variable):
    """A column of a table, with no distribution: categories, bands of a number, or a number if it has no `states`."""

    name: str
    states: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    facts: ColumnFacts = ColumnFacts()
    cutoffs: tuple[float, ...] | None = None

    def to_record(self) -> dict[str, Any]:
        """The variable as plain data."""
        lists: dict[str, Any] = {"states": list(self.states), "missing": list(self.missing)}
        lists |= {} if self.cutoffs is None else {"cutoffs": list(self.cutoffs)}
        return {"name": self.name, **lists, "column": self.facts.to_record()}


class SavedColumn(Record):
    """What `ColumnFacts.to_record` gave."""

    label: str = ""
    span: tuple[Finite, ...] = ()
    codes: tuple[Finite, ...] = ()
    count: bool = False
    copies: tuple[str, ...] = ()
    errors: tuple[Share, ...] = ()
    scored_by: Literal["", "code", "label"] = ""
    scale: tuple[Finite, ...] = ()
    holds: str = ""
    takes_blank: bool = False

    def __post_init__(self) -> None:
        require({len(self.span), len(self.errors)} <= {0, 2}, '"span" and "errors" must each be two numbers')
        require(self.span[:1] <= self.span[1:], '"span" must be the least and the greatest number')


class SavedVariable(Record):
    """What `PlainVariable.to_record` gave."""

    name: Annotated[str, Meta(min_length=1)]
    states: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    column: SavedColumn = field(default_factory=SavedColumn)
    cutoffs: tuple[Finite, ...] | None = None

    def __post_init__(self) -> None:
        states, column = self.states, self.column
        require(len({*states}) == len(states), "the states must all be different")
        if self.cutoffs is not None:
            require(len(self.cutoffs) + 1 == len(states), "the cut-offs do not fit the states")
            require(is_rising(self.cutoffs), "cuts must rise")
        has_codes = len(column.codes) == len({*column.codes}) == len(states)
        require(has_codes or not column.codes, '"codes" must hold a different number for each state')
        require(not column.count or (states and None not in map(as_number, states)), "a count's states must be numbers")
        require(not column.scale or (column.scored_by and not states), 'only a scored number has a "scale"')

    def variable(self) -> PlainVariable:
        """The variable that was saved."""
        facts: dict[str, Any] = structs.asdict(self.column) | {"span": self.column.span or None}
        column = ColumnFacts(is_count=facts.pop("count"), **facts)
        return PlainVariable(self.name, self.states, self.missing, column, self.cutoffs)


class Schema:
    """The variables of a model, in the order of a case's columns.

    Those that are `exposed` have states that few past cases share, which a user's own rule cannot do without.
    """

    nodes: tuple[Variable, ...]
    exposed: tuple[str, ...] = ()

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """Each variable's states, in declared order. A measurement has none."""
        return {node.name: node.states for node in self.nodes}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {node.name: position for position, node in enumerate(self.nodes)}

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of states of each variable; 0 for a measurement."""
        return tuple(len(node.states) for node in self.nodes)

    def index(self, name: object) -> int:
        """The position of the variable called `name`, give or take capitals and spaces."""
        if (match := matching(name, self._positions)) is None:
            raise unknown("variable", name, self._positions)
        return self._positions[match]

    def is_unread(self, name: object) -> bool:
        """Whether this is a column of the past cases that is no variable, since the rule never reads it."""
        return False

    def by_position(self, values: Mapping[Any, Any]) -> dict[int, Any]:
        """Values by name as values by position. No variable may be named twice, in different spellings."""
        found: dict[int, Any] = {}
        for name, value in values.items():
            if (position := self.index(name)) in found:
                raise InputError(f"{self.nodes[position].name!r} is given twice, the second time as {str(name)!r}.")
            found[position] = value
        return found

    def encode(self, evidence: Mapping[Any, Any] | None) -> dict[int, float]:
        """One case, by position and code. Values that say "not observed" are left out."""
        if evidence is None:
            return {}
        if not hasattr(evidence, "items"):
            raise InputError(f"Evidence maps variables to values, as in {{'age': 54}}; {evidence!r} does not.")
        codes = {position: self.nodes[position].code(value) for position, value in self.by_position(evidence).items()}
        return {position: code for position, code in codes.items() if not math.isnan(code)}


@dataclass(frozen=True, eq=False)
class Columns(Schema):
    """Variables with no model of their own, such as the features of a kept rule."""

    nodes: tuple[Any, ...]
