"""One HTML file that runs a protocol, a question at a time."""

from collections.abc import Iterable
from typing import Any

from unswayed.core.answers import MOST_ANSWERS
from unswayed.core.diagrams import ALMOST_CERTAIN, Diagram, Frozen, Profile, Question
from unswayed.core.estimates import TOTALS
from unswayed.core.names import loose
from unswayed.core.percentages import percent
from unswayed.core.results import plain
from unswayed.core.times import DATE, SPAN, TIMES, ZONED_DATE
from unswayed.core.values import NO_RESULT
from unswayed.exports.pages.phrases import ON_BOTH, ON_PAGE
from unswayed.exports.pages.rendering import rendered
from unswayed.exports.pages.wording import QuestionText, wording_of
from unswayed.exports.protocols import content_of, record_of
from unswayed.policies.battery_following import follower_of
from unswayed.tables.logs import PREFIX

_SCRIPTS = ("follow", "estimate", "battery", "words", "fields", "record", "screener")
_COLUMNS = ("name", "date", "decision", "sdp", *TOTALS, "points", "audited", "fingerprint")
# The SDP of a stage or a battery is rounded down to one of these.
_ANY_SHARE = {at / 100 for at in range(95)} | {at / 1000 for at in range(950, 1000)}
_DAY = 86_400  # seconds


def screener(frozen: Frozen, table: Any, title: Any) -> bytes:
    """The page of a protocol, in the words of a `table`."""
    wording, content = wording_of(frozen, table, title), content_of(frozen)
    wording.warn_of_english(phrases := ON_BOTH | ON_PAGE)
    questions = frozen.diagram.questions.nodes
    shares = {node[2] for node in content["nodes"] if node[0] == "stop"} - {None} | {ALMOST_CERTAIN}
    shares |= _ANY_SHARE if frozen.diagram.stages or frozen.diagram.scales else set()
    words = {
        "questions": list(map(_shown, questions, frozen.profiles, wording.questions)),
        "outcomes": wording.outcomes,
        "scales": [vars(scale) for scale in wording.scales],
        "phrases": {phrase: wording.phrases[phrase] for phrase in phrases},
        "shares": [[share, percent(share, 0 if share < 0.95 else 1)] for share in sorted(shares)],
    }
    log = {
        "columns": _columns(frozen),
        "scales": [_columns_of_scale(frozen, scale.name) for scale in frozen.diagram.scales],
        "outcomes": [*map(str, (False, True) if frozen.as_booleans else frozen.outcomes)],
        "fingerprint": record_of(frozen)["fingerprint"],
        "no_result": NO_RESULT,
        "is_score": any(question.facts.scored_by for question in questions),
    }
    protocol = content | _ranges(frozen.diagram)
    if scales := frozen.diagram.scales:
        forces = follower_of(frozen.diagram, frozen.outcomes, frozen.costs).problem.forces
        protocol["scales"] = [
            own | _ranges(scale.diagram) for own, scale in zip(content["scales"], scales, strict=True)
        ]
        protocol["forces"] = [own.nonzero()[0].tolist() for own in forces]
    return rendered("screener", _SCRIPTS, frozen, wording, data={"protocol": protocol, "words": words, "log": log})


def _ranges(diagram: Diagram) -> dict[str, Any]:
    return plain({"reach": diagram.reach, "domains": diagram.domains})


def _shown(question: Question, profile: Profile, words: QuestionText) -> dict[str, Any]:
    """How the page shows a question: its buttons, its kind of field in fields.js, and what a usual value is.

    A binned number is typed, unless its bins have words.
    """
    is_binned = question.cutoffs is not None and not words.named
    has_buttons = not is_binned and question.facts.holds not in TIMES
    span, usual = question.facts.span, profile.quantiles[:1] + profile.quantiles[-1:]
    marks = (*(span or ()), *profile.quantiles)
    return {
        "text": words.text,
        "unit": words.unit,
        "answers": [
            {"code": code, "text": text, "is_number": not question.states and code not in words.named}
            for code, text in words.answers.items()
            if has_buttons
        ],
        "field": _field(question) if is_binned or not words.is_closed else None,
        "span": span,
        "usual": usual if len({*usual}) == 2 else span,
        "is_whole": bool(span and profile.quantiles)
        and max(marks) - min(marks) < MOST_ANSWERS
        and not any(mark % 1 for mark in marks),
    }


def _field(question: Question) -> str:
    holds, span = question.facts.holds, question.facts.span or (0, 0)
    if holds == DATE:
        return "moment" if any(end % _DAY for end in span) else "day"
    if holds == SPAN:
        return "days" if max(map(abs, span)) > 2 * _DAY else "hours"
    return "local moment" if holds == ZONED_DATE else "number"


def _columns(frozen: Frozen) -> dict[str, str]:
    """The names of the downloaded row's own columns. None may be taken for a test or for the true outcome."""
    others = [one.name for one in (*frozen.diagram.questions.nodes, *frozen.diagram.scales, frozen.truth) if one]
    return {column: _unlike(column, others) for column in _COLUMNS}


def _columns_of_scale(frozen: Frozen, name: str) -> dict[str, str]:
    """The names of the columns for one scale of a battery."""
    columns = {"outcome": name} | {part: f"{name}_{part}" for part in (*TOTALS, "points")}
    return {part: _unlike(column, frozen.diagram.questions.variables) for part, column in columns.items()}


def _unlike(column: str, others: Iterable[str]) -> str:
    taken = {*map(loose, others)}
    while loose(column) in taken:
        column = PREFIX + column
    return column
