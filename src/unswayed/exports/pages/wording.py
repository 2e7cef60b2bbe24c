"""The words of a page or a sheet: a protocol's own names, or those in a table of feature, answer, text and unit."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from unswayed.core.decider import UNDECIDED
from unswayed.core.diagrams import Frozen, Profile, Question
from unswayed.core.errors import InputError, located, unknown, warn
from unswayed.core.names import loose, matching
from unswayed.core.schema import OTHER
from unswayed.core.spelling import as_typed
from unswayed.core.values import as_number, is_missing, state_key, state_name, unguarded
from unswayed.exports.pages.phrases import PHRASES, RETIRED
from unswayed.tables.records import read_records

OUTCOME, SCALE, PAGE, EVERY = "(outcome)", "(scale)", "(page)", "(all)"
_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")
_SLOT = re.compile(r"\{(\w+)\}")
_NEEDLESS_SLOTS = {"changed", "example"}  # released tables lack these, and their phrases are right without them


def filled(text: str, values: Mapping[str, object]) -> str:
    """A phrase with these `values` in its slots."""
    return _SLOT.sub(lambda slot: str(values.get(slot[1], slot[0])), text)


@dataclass
class QuestionText:
    """The words of one question. `answers` has a text for each value with a button; a table gave the `named` ones.

    One that `is_closed` takes those answers only.
    """

    text: str
    answers: dict[float, str]
    unit: str = ""
    named: set[float] = field(default_factory=set)
    is_closed: bool = False


@dataclass
class ScaleText:
    """The words of one scale of a battery: its name, and its own outcomes."""

    text: str
    outcomes: list[str]


@dataclass
class Wording:
    """All the words of a page or a sheet. The phrases that are not `given` are the English ones."""

    questions: list[QuestionText]
    outcomes: list[str]
    phrases: dict[str, str]
    given: set[str] = field(default_factory=set)
    scales: list[ScaleText] = field(default_factory=list)

    def say(self, phrase: str, **values: object) -> str:
        return filled(self.phrases[phrase], values)

    def warn_of_english(self, shown: Iterable[str]) -> None:
        """Name those of the `shown` phrases that stay English, where the language is another."""
        missing = [phrase for phrase in shown if PHRASES[phrase] and phrase not in self.given]
        if missing and (language := self.phrases["language"]).casefold().partition("-")[0] != "en":
            template = as_typed("Protocol.to_wording", "--wording-template", "FILE")
            warn(
                f"The language is {language!r}, but the wording lacks {len(missing)} phrase(s), which stay English: "
                f"{', '.join(missing)}. For a table of all phrases to translate, use {template}."
            )

    @property
    def direction(self) -> str:
        """The direction in which most of the questions' letters are written."""
        kinds = [unicodedata.bidirectional(letter) for words in self.questions for letter in words.text]
        return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def wording_of(frozen: Frozen, table: Any, title: Any) -> Wording:
    """The protocol's own names, with the words of a `table` in their place. One that suits no page is refused."""
    questions, target = frozen.diagram.questions.nodes, frozen.truth and frozen.truth.name
    if len(ends := frozen.diagram.ends) == 1 and UNDECIDED not in ends:
        raise InputError(
            f"This protocol gives {str(frozen.outcomes[min(ends)])!r} whatever the answers, so it makes no page or "
            "sheet. Freeze a plan that tells the outcomes apart."
        )
    wording = Wording(
        [QuestionText(one.facts.label or one.name, _answers(one)) for one in questions],
        [f"{target}: {label}" if target else str(label) for label in frozen.outcomes],
        dict(PHRASES),
        scales=[ScaleText(scale.name, [*map(str, scale.labels)]) for scale in frozen.diagram.scales],
    )
    columns = ("feature", "text"), ("answer", "unit")
    rows = [] if table is None else read_records(table, "wording", *columns, prose=["text", "answer"])
    names, strangers = [one.name for one in questions], {}
    for where, row in sorted(rows, key=lambda record: record[1]["feature"].casefold() != EVERY):
        feature, answer, text = row["feature"], row["answer"], None if row["text"] is None else _text(row["text"])
        with located(f"The wording in {where}"):
            if (name := matching(feature, names)) is not None:
                test = names.index(name)
                _set_question(questions[test], wording.questions[test], answer, text, row["unit"])
            elif feature.casefold() not in (OUTCOME, SCALE, PAGE, EVERY):
                strangers[feature] = unknown("feature", feature, [*names, OUTCOME, SCALE, PAGE, EVERY])
            elif text is not None:
                _set_shared(frozen, wording, feature.casefold(), answer, text)
    for question, profile, words in zip(questions, frozen.profiles, wording.questions, strict=True):
        words.is_closed = _is_closed(question, profile, words.named)
    if wording.scales and not frozen.diagram.combine:
        wording.outcomes = [f"{scale.text}: {text}" for scale in wording.scales for text in scale.outcomes]
    if strangers:
        warn(f"The wording of {len(strangers)} name(s) is not used. {next(iter(strangers.values()))}")
    if title is not None:
        _set_phrase(wording, "title", str(title))
    if not _LANGUAGE.fullmatch(language := wording.phrases["language"]):
        raise InputError(f"The language of a page is a tag such as 'de' or 'pt-BR', not {language!r}.")
    return wording


def _is_closed(question: Question, profile: Profile, named: set[float]) -> bool:
    """Whether it has states or a scale, or else words for all the numbers that it is known to have had."""
    known = {*question.choices} or {*(question.facts.span or ()), *profile.quantiles}
    return bool(question.states or question.is_scale or (known and known <= named))


def _text(cell: Any) -> str:
    return unguarded(cell.strip()) if isinstance(cell, str) else state_name(cell)


def _answers(question: Question) -> dict[float, str]:
    """The words on a question's buttons. Of several stand-ins for rare texts, nobody could tell which to press."""
    texts, hidden = question.states or map(state_name, question.choices), {*question.stand_ins} - {OTHER}
    pairs = zip(question.codes, texts, strict=True)
    return {code: text for code, text in pairs if not (hidden and text in question.stand_ins)}


def _set_question(question: Question, words: QuestionText, answer: Any, text: str | None, unit: Any) -> None:
    words.unit = words.unit if unit is None else _text(unit)
    if is_missing(answer) and answer not in question.states:  # R writes NA for a blank, but it may be an answer
        words.text = text or words.text
    elif text is not None:
        code = float(question.exact_code(answer))
        if question.is_numeric and not question.states and as_number(answer) is None:
            raise InputError(f"{question.name!r} takes a number, not {str(answer)!r}.")
        if code not in words.answers and question.states:
            raise unknown("state", answer, question.states, where=f"of {question.name!r}")
        words.answers = dict(sorted({**words.answers, code: text}.items()))
        words.named.add(code)


def _set_phrase(wording: Wording, phrase: str, text: str) -> None:
    if lost := sorted({*_SLOT.findall(PHRASES[phrase])} - {*_SLOT.findall(text)} - _NEEDLESS_SLOTS):
        warn(f"The phrase {phrase!r} lacks the slot {{{lost[0]}}}, so that is not shown. In English: {PHRASES[phrase]}")
    wording.phrases[phrase] = text
    wording.given.add(phrase)


def _set_outcome(frozen: Frozen, wording: Wording, answer: Any, text: str) -> None:
    """In a battery, "mood: refer" names the outcome of one scale, and "refer" that of all which have it."""
    places = [(wording.outcomes, code, label) for code, label in enumerate(frozen.outcomes)]
    for scale, words in zip(frozen.diagram.scales, wording.scales, strict=True):
        for code, label in enumerate(scale.labels):
            places += [(words.outcomes, code, name) for name in (label, f"{scale.name}: {label}")]
    if not (found := [place for place in places if state_key(place[2]) == state_key(answer)]):
        raise unknown("outcome", answer, frozen.outcomes)
    for texts, code, _ in found:
        texts[code] = text


def _set_shared(frozen: Frozen, wording: Wording, feature: str, answer: Any, text: str) -> None:
    if feature == PAGE:
        if loose(answer) in PHRASES:
            _set_phrase(wording, loose(answer), text)
        elif loose(answer) not in RETIRED:
            raise unknown("phrase", answer, PHRASES)
    elif feature == OUTCOME:
        _set_outcome(frozen, wording, answer, text)
    elif feature == SCALE:
        names = [scale.name for scale in frozen.diagram.scales]
        if (name := matching(state_name(answer), names)) is None:
            raise unknown("scale", answer, names)
        wording.scales[names.index(name)].text = text
    else:
        pairs = zip(frozen.diagram.questions.nodes, wording.questions, strict=True)
        found = [pair for pair in pairs if state_key(answer) in map(state_key, _answers(pair[0]).values())]
        if not found:
            raise InputError(f"No question has the answer {str(answer)!r}.")
        for question, words in found:
            _set_question(question, words, answer, text, None)
