"""One HTML file that runs a protocol. Its policy lets it load nothing, and run no script but its own."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from unswayed.core.diagrams import ALMOST_CERTAIN, Frozen, Question
from unswayed.core.percentages import percent
from unswayed.core.results import plain
from unswayed.exports.pages.wording import QuestionText, Wording, wording_of
from unswayed.exports.protocols import content_of, record_of


def _source(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def rendered(name: str, wording: Wording, **values: Any) -> bytes:
    """The template `name` with its style sheet."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    template = environment.from_string(_source(f"{name}.html"))
    page = template.render(style=Markup(_source(f"{name}.css")), say=wording.say, direction=wording.direction, **values)
    return page.encode(errors="xmlcharrefreplace")


def _shown(question: Question, words: QuestionText) -> dict[str, Any]:
    """How the page shows a question.

    A binned number is typed, unless its bins have words. A number with choices may also be typed, unless those are its
    whole scale or all have words.
    """
    is_binned = question.cutoffs is not None and not words.named
    is_closed = bool(question.states) or question.is_scale or (bool(words.named) and words.named == {*words.answers})
    return {
        "text": words.text,
        "unit": words.unit,
        "answers": [] if is_binned else [list(pair) for pair in words.answers.items()],
        "is_typed": is_binned or not is_closed,
        "span": question.facts.span,
    }


def screener(frozen: Frozen, table: Any, title: Any) -> bytes:
    """The page of a protocol, in the words of a `table`."""
    wording, content = wording_of(frozen, table, title), content_of(frozen)
    script = _source("follow.js") + _source("screener.js")
    shares = {node[2] for node in content["nodes"] if node[0] == "stop"} - {None} | {ALMOST_CERTAIN}
    words = {
        "questions": list(map(_shown, frozen.diagram.questions.nodes, wording.questions)),
        "outcomes": wording.outcomes,
        "phrases": wording.phrases,
        "shares": [[share, percent(share, 0 if share < 0.95 else 1)] for share in sorted(shares)],
    }
    return rendered(
        "screener",
        wording,
        data={
            "protocol": content | plain({"reach": frozen.diagram.reach, "domains": frozen.diagram.domains}),
            "words": words,
        },
        fingerprint=record_of(frozen)["fingerprint"],
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
