"""`Form`: the fields of a protocol in order, with their words and their logic, in no format yet."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from unswayed.core.decider import UNSCORED
from unswayed.core.diagrams import Diagram, Frozen
from unswayed.core.errors import InputError, TooLarge, listed
from unswayed.core.spelling import as_typed
from unswayed.core.times import TIMES
from unswayed.core.values import as_number
from unswayed.exports.forms.expressions import (
    Expression,
    Formula,
    Reference,
    all_of,
    any_of,
    below,
    by_range,
    choose,
    equals,
    first_of,
    formula,
    negated,
    none_of,
    worth_naming,
)
from unswayed.exports.forms.logic import Interview
from unswayed.exports.forms.names import FINISHED, NO_ANSWER, Names, codes_of
from unswayed.exports.forms.tallies import Answer
from unswayed.exports.pages.wording import Wording, wording_of
from unswayed.exports.protocols import record_of
from unswayed.policies.battery_following import follower_of
from unswayed.tables.logs import PREFIX

DRAW = PREFIX + "draw"  # the field in which a format keeps what it drew for the audit
JOINER = "\u2060"  # shows as nothing, but breaks up what a system would take for its own syntax
MOST_FIELDS, MOST_ENTRIES = 5000, 50_000  # of a form and of its tables: a limit of our own, for a phone's sake
_PHRASES = ("title", "name", "unavailable", "result", "no_result", "too_few", "unsettled", "no_points", "fingerprint")


class Field(NamedTuple):
    """One line of a form, which `is_shown` on a condition.

    A "choice" has `choices`, as codes with their texts, and must be answered. A "number" is typed. A "note" only says
    its text, and an "objection" says what is wrong with an answer. A "variable" and a "column" are hidden, and hold a
    `value`: the first for the logic, and the second as a text for the record.
    """

    kind: Literal["choice", "number", "note", "objection", "variable", "column"]
    name: str
    text: str = ""
    is_shown: Expression = True
    choices: tuple[tuple[str, str], ...] = ()
    value: Any = None


@dataclass(frozen=True)
class Form:
    """The `fields`, each after all that it reads. Each of the `variables` is among them, under its name."""

    fields: list[Field]
    variables: dict[Formula, str]
    wording: Wording
    names: Names
    fingerprint: str
    is_audited: bool


def ladder_advice() -> str:
    """How to get the shape that every format holds."""
    return "Freeze it as a ladder, with " + as_typed("Plan.protocol(shape='ladder')", "--shape", "ladder")


def _too_large(diagram: Diagram) -> TooLarge:
    if not diagram.is_ladder:
        return TooLarge(f"This diagram is too large for a form. {ladder_advice()}, which asks in one order.")
    if sum(len(scale.tests) for scale in diagram.scales) > len(diagram.questions.nodes):
        return TooLarge("The scales share too many items for a form. Require those items, so that they come first.")
    return TooLarge(f"A form holds {MOST_FIELDS:,} fields, and this ladder needs more. Make a page of it.")


def check_rule(diagram: Diagram) -> None:
    """Refuse what no form can follow."""
    if not diagram.holds_rule:
        raise InputError(
            "A form adds up points, and this rule is no exact sum. It takes a score or a battery. Make a page (.html)."
        )
    if diagram.stages or any(scale.diagram.stages for scale in diagram.scales):
        raise InputError(f"A form cannot follow a plan in rounds. Plan without rounds. {ladder_advice()}.")
    if diagram.limits.within is not None:
        raise InputError("A form cannot estimate a total. Plan without within, or make a page (.html).")
    if dates := [question.name for question in diagram.questions.nodes if question.facts.holds in TIMES]:
        raise InputError(f"A form cannot add up a date or a time span, which {listed(dates)} holds. Make a page.")


class _Questions:
    """The fields that ask. Each waits for those before it, and the form `is_finished` when none is left."""

    def __init__(self, diagram: Diagram, wording: Wording, names: Names) -> None:
        self._diagram, self._wording, self._names = diagram, wording, names
        self.fields: list[Field] = []
        self.is_finished: Expression = True
        self.cells: list[list[Expression]] = [[] for _ in names.tests]  # the texts of a test's fields

    def pose(self, test: int, is_due: Expression) -> Answer:
        if len(self.fields) > MOST_FIELDS // 3:  # Each brings variables with it.
            raise _too_large(self._diagram)
        words = self._wording.questions[test]
        text, is_shown = words.text + f" ({words.unit})" * bool(words.unit), all_of(self.is_finished, is_due)
        ask = self._choice if words.is_closed else self._number
        is_done, cell, answer = ask(test, Field("choice", self._name("ask", test), text, is_shown))
        self.cells[test].append(choose(is_shown, cell, ""))
        self.is_finished = all_of(self.is_finished, any_of(negated(is_due), is_done))
        return answer

    def _name(self, role: str, test: int) -> str:
        """The name of a test's next field, as unswayed_ask_sleep and then unswayed_ask2_sleep."""
        earlier = len(self.cells[test])
        return f"{PREFIX}{role}{earlier + 1 if earlier else ''}_{self._names.tests[test]}"

    def _choice(self, test: int, field: Field) -> tuple[Expression, Expression, Answer]:
        """Add a field with choices. Gives whether it is done, the text to store, and its answer."""
        question, texts = self._diagram.questions.nodes[test], self._wording.questions[test].answers
        codes = dict(zip(question.codes if question.states else texts, codes_of(question.states or texts), strict=True))
        choices = [(codes[code], text) for code, text in texts.items()]
        self.fields.append(field._replace(choices=(*choices, (NO_ANSWER, self._wording.say("unavailable")))))
        own, (*others, last) = Reference(field.name), texts
        code = first_of(((formula("is", own, codes[code]), code) for code in others), last)
        return formula("given", own), formula("text", own), Answer(True, negated(formula("is", own, NO_ANSWER)), code)

    def _number(self, test: int, field: Field) -> tuple[Expression, Expression, Answer]:
        """Likewise a number to type. While there is none, a further field asks to confirm that it is not available."""
        own, lack = Reference(field.name), Reference(self._name("none", test))
        is_typed, number = formula("given", own), formula("number", own)
        markers = [at for at in map(as_number, self._diagram.questions.nodes[test].missing) if at is not None]
        is_known = all_of(is_typed, none_of(*(equals(number, marker) for marker in markers)))
        is_refused = all_of(is_known, any_of(*self._refusals(test, number)))
        choices, objection = ((NO_ANSWER, self._wording.say("unavailable")),), self._wording.say("no_points")
        query = f"{field.text}: {self._wording.say('unavailable')}?"
        self.fields += [
            field._replace(kind="number"),
            Field("choice", lack.name, query, all_of(field.is_shown, negated(is_typed)), choices),
            Field("objection", self._name("range", test), objection, all_of(field.is_shown, is_refused)),
        ]
        is_done = all_of(any_of(is_typed, formula("given", lack)), negated(is_refused))
        cell = first_of([(is_known, formula("digits", own)), (is_done, NO_ANSWER)], "")
        return is_done, cell, Answer(True, is_known, number)

    def _refusals(self, test: int, number: Expression) -> Iterator[Expression]:
        """For each score with this test, whether it has no points for the number."""
        scales = [scale for scale in self._diagram.scales if test in scale.tests]
        for term in [own.diagram.terms[own.tests.index(test)] for own in scales] or [self._diagram.terms[test]]:
            yield by_range(number, term.cuts, [*map(math.isnan, term.points)])


def _notes(
    wording: Wording, title: str, outcomes: Sequence[str], result: Expression
) -> Iterator[tuple[Expression, str]]:
    """What may be said of a result, each with its condition."""
    yield from ((equals(result, code), f"{title}: {text}") for code, text in enumerate(outcomes))
    nothing, is_unscored = f"{title}: {wording.say('no_result')}.", equals(result, UNSCORED)
    yield is_unscored, f"{nothing} {wording.say('too_few')}"
    yield all_of(below(result, 0), negated(is_unscored)), f"{nothing} {wording.say('unsettled')}"


def form_of(frozen: Frozen, table: Any, title: Any, audit: float) -> Form:
    """The form of a protocol, in the words of a `table`. The share `audit` of its cases have every test."""
    check_rule(diagram := frozen.diagram)
    rule = follower_of(diagram, frozen.outcomes, frozen.costs).problem
    wording, fingerprint = wording_of(frozen, table, title), record_of(frozen)["fingerprint"]
    wording.warn_of_english(_PHRASES)
    names = Names(diagram.questions.nodes, outputs := rule.outputs)
    questions = _Questions(diagram, wording, names)
    is_audited = audit == 1 if audit in (0, 1) else below(formula("draw", Reference(DRAW)), audit)
    results, is_finished = Interview(diagram, rule, questions.pose, is_audited).results(), questions.is_finished
    parts = [(names.own["decision"], frozen.outcomes, wording.say("result"), wording.outcomes)]
    if outputs:
        scales = zip(names.scales.values(), outputs.values(), wording.scales, strict=True)
        parts = [(name, labels, words.text, words.outcomes) for name, labels, words in scales]
    notes, columns = [], {}
    for name, cells in zip(names.tests, questions.cells, strict=True):
        columns[name] = formula("join", *cells) if len(cells) > 1 else cells[0] if cells else ""
    for (name, labels, heading, texts), result in zip(parts, results, strict=True):
        notes += [(all_of(is_finished, own), text) for own, text in _notes(wording, heading, texts, result)]
        codes = first_of(((equals(result, at), code) for at, code in enumerate(codes_of(labels))), "")
        columns[name] = choose(is_finished, codes, "")
    columns |= {names.own["audited"]: choose(is_audited, "1", "0"), names.own["fingerprint"]: fingerprint}
    columns[FINISHED] = choose(is_finished, "1", "0")
    notes.append((True, wording.say("fingerprint", fingerprint=fingerprint)))
    fields = [
        Field("note", f"{PREFIX}introduction", introduction := wording.say("introduction"), bool(introduction)),
        *questions.fields,
        *(Field("note", f"{PREFIX}note{at}", text, own) for at, (own, text) in enumerate(notes, 1)),
        *(Field("column", name, value=value) for name, value in columns.items()),
    ]
    fields, variables = _with_variables([field for field in fields if field.is_shown is not False])
    tables = {own.parts[0] for own in variables if own.operation == "lookup"}
    if len(fields) > MOST_FIELDS or sum(len(own.values) for own in tables) > MOST_ENTRIES:
        raise _too_large(diagram)
    return Form(fields, variables, wording, names, fingerprint, isinstance(is_audited, Formula))


def _with_variables(fields: list[Field]) -> tuple[list[Field], dict[Formula, str]]:
    """The fields, each after the variables that it is the first to need; and the names of those."""
    needs = worth_naming([field.value if field.kind == "column" else field.is_shown for field in fields])
    variables = {own: f"{PREFIX}v{at}" for at, own in enumerate((own for group in needs for own in group), 1)}
    groups = (
        [*(Field("variable", variables[own], value=own) for own in group), field]
        for group, field in zip(needs, fields, strict=True)
    )
    return [field for group in groups for field in group], variables
