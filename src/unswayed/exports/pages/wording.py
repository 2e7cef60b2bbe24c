"""The words of a page or a sheet: a protocol's own names, or those in a table of feature, answer, text and unit."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from unswayed.core.decider import UNDECIDED
from unswayed.core.diagrams import Frozen, Question
from unswayed.core.errors import InputError, listed, located, unknown, warn
from unswayed.core.names import loose, matching
from unswayed.core.schema import OTHER
from unswayed.core.times import TIMES
from unswayed.core.values import as_number, state_key, state_name
from unswayed.tables.records import read_records

OUTCOME, PAGE, EVERY = "(outcome)", "(page)", "(all)"
PHRASES = {
    "language": "en",
    "title": "Protocol",
    "introduction": "",
    "question": "Question {n}",
    "next": "Next",
    "back": "Back",
    "unavailable": "Not available",
    "again": "Start again",
    "other": "Another number",
    "usual": "usually {low} to {high}",
    "not_a_number": "Enter a number, such as 12 or 4.5.",
    "ambiguous": "That can be read in two ways. Enter {whole} for the whole number, or {decimal} for the decimal one.",
    "no_points": "This value is outside the ranges that are scored.",
    "far": "Past cases ran from {low} to {high}. Check the value and its unit, then press Next again to use it.",
    "result": "Result",
    "certain": "No other answer could change this result.",
    "sure": "With all questions answered, about {share} of such cases would have this outcome.",
    "no_result": "No result",
    "unsettled": "These answers do not settle the result. The case needs a closer look.",
    "likeliest": "These answers do not settle the result. The likeliest outcome is: {outcome}",
    "handed_over": "This page cannot decide this case. Hand the answers on, to be decided by the full rule.",
    "answers": "Answers",
    "print": "Print",
    "copy": "Copy",
    "copied": "Copied.",
    "not_copied": "The result is selected. Copy it with your browser's own command.",
    "private": "Nothing that you enter is sent or stored.",
    "fingerprint": "Protocol {fingerprint}",
    "no_script": "This page needs JavaScript.",
    "how": "Ask in this order. After each answer, add its points to the total. Stop as soon as the total is in a "
    "range on that line: the result is at the head of its column.",
    "start": "Start from a total of {total}.",
    "step": "Question, and the points for each answer",
    "points": "Points",
    "total": "Total",
    "stop": "Stop: {outcome}",
    "at_most": "{high} or less",
    "below": "below {high}",
    "at_least": "{low} or more",
    "between": "{low} to {high}",
    "from_below": "{low} to below {high}",
    "any": "any total",
    "value": "value",
    "blank": "If an answer cannot be had, the ranges after it do not hold: use the full set of questions.",
    "outside": "This sheet cannot decide a case with a number outside the ranges shown: use the full rule.",
    "forces": "An answer marked ▸ gives that result whatever the total: stop there.",
    "forces_several": "But go on while a later answer could give a result further to the right, which then counts.",
    "required": "Always ask the lines marked * before you stop.",
    "short": "A range marked ? gives no result, but only the likeliest outcome.",
    "promise": "In the model a case costs {cost} on average, of {all} in all, and {share} get the full result.",
    "promise_among": "For {outcome}, {share} do.",
    "checked": "On {rows} held-out cases, {share} did.",
}
_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")
_SLOT = re.compile(r"\{(\w+)\}")


@dataclass
class QuestionText:
    """The words of one question. `answers` has a text for each value with a button; a table gave the `named` ones."""

    text: str
    answers: dict[float, str]
    unit: str = ""
    named: set[float] = field(default_factory=set)


@dataclass
class Wording:
    """All the words of a page or a sheet."""

    questions: list[QuestionText]
    outcomes: list[str]
    phrases: dict[str, str]

    def say(self, phrase: str, **values: object) -> str:
        return _SLOT.sub(lambda slot: str(values.get(slot[1], slot[0])), self.phrases[phrase])

    @property
    def direction(self) -> str:
        """The direction in which most of the questions' letters are written."""
        kinds = [unicodedata.bidirectional(letter) for words in self.questions for letter in words.text]
        return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def wording_of(frozen: Frozen, table: Any, title: Any) -> Wording:
    """The protocol's own names, with the words of a `table` in their place. One that suits no page is refused."""
    questions, target = frozen.diagram.questions.nodes, frozen.truth and frozen.truth.name
    if dates := [question.name for question in questions if question.facts.holds in TIMES]:
        raise InputError(f"A page or a sheet cannot ask for a date or a time span, which {listed(dates)} holds.")
    if len(ends := frozen.diagram.ends) == 1 and UNDECIDED not in ends:
        raise InputError(
            f"This protocol gives {str(frozen.outcomes[min(ends)])!r} whatever the answers, so it makes no page or "
            "sheet. Freeze a plan that tells the outcomes apart."
        )
    wording = Wording(
        [QuestionText(one.facts.label or one.name, _answers(one)) for one in questions],
        [f"{target}: {label}" if target else str(label) for label in frozen.outcomes],
        dict(PHRASES),
    )
    rows = (
        [] if table is None else read_records(table, "wording", ("feature", "text"), ("answer", "unit"), prose=["text"])
    )
    names, strangers = [one.name for one in questions], {}
    for where, row in sorted(rows, key=lambda record: record[1]["feature"].casefold() != EVERY):
        feature, answer, text = row["feature"], row["answer"], None if row["text"] is None else _text(row["text"])
        with located(f"The wording in {where}"):
            if (name := matching(feature, names)) is not None:
                test = names.index(name)
                _set_question(questions[test], wording.questions[test], answer, text, row["unit"])
            elif feature.casefold() not in (OUTCOME, PAGE, EVERY):
                strangers[feature] = unknown("feature", feature, [*names, OUTCOME, PAGE, EVERY])
            elif text is not None:
                _set_shared(frozen, wording, feature.casefold(), answer, text)
    if strangers:
        warn(f"The wording of {len(strangers)} name(s) is not used. {next(iter(strangers.values()))}")
    if title is not None:
        wording.phrases["title"] = str(title)
    if not _LANGUAGE.fullmatch(language := wording.phrases["language"]):
        raise InputError(f"The language of a page is a tag such as 'de' or 'pt-BR', not {language!r}.")
    return wording


def _text(cell: Any) -> str:
    return cell.strip() if isinstance(cell, str) else state_name(cell)


def _answers(question: Question) -> dict[float, str]:
    """The words on a question's buttons. Of several stand-ins for rare texts, nobody could tell which to press."""
    texts, hidden = question.states or map(state_name, question.choices), {*question.stand_ins} - {OTHER}
    pairs = zip(question.codes, texts, strict=True)
    return {code: text for code, text in pairs if not (hidden and text in question.stand_ins)}


def _set_question(question: Question, words: QuestionText, answer: Any, text: str | None, unit: Any) -> None:
    words.unit = words.unit if unit is None else _text(unit)
    if answer is None:
        words.text = text or words.text
    elif text is not None:
        code = float(question.exact_code(answer))
        if question.is_numeric and not question.states and as_number(answer) is None:
            raise InputError(f"{question.name!r} takes a number, not {str(answer)!r}.")
        if code not in words.answers and question.states:
            raise unknown("state", answer, question.states, where=f"of {question.name!r}")
        words.answers = dict(sorted({**words.answers, code: text}.items()))
        words.named.add(code)


def _set_shared(frozen: Frozen, wording: Wording, feature: str, answer: Any, text: str) -> None:
    if feature == PAGE:
        if loose(answer) not in PHRASES:
            raise unknown("phrase", answer, PHRASES)
        wording.phrases[loose(answer)] = text
    elif feature == OUTCOME:
        keys = [state_key(label) for label in frozen.outcomes]
        if state_key(answer) not in keys:
            raise unknown("outcome", answer, frozen.outcomes)
        wording.outcomes[keys.index(state_key(answer))] = text
    else:
        pairs = zip(frozen.diagram.questions.nodes, wording.questions, strict=True)
        found = [pair for pair in pairs if state_key(answer) in map(state_key, _answers(pair[0]).values())]
        if not found:
            raise InputError(f"No question has the answer {str(answer)!r}.")
        for question, words in found:
            _set_question(question, words, answer, text, None)
