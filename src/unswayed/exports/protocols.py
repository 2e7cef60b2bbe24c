"""A protocol as versioned plain data, for its file, its pickle and its page. docs/protocols.md is the reference."""

import hashlib
import json
import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from unswayed.core.costs import Costs
from unswayed.core.diagrams import (
    UNFORCED,
    Ask,
    Band,
    Diagram,
    Frozen,
    Ladder,
    Limits,
    Node,
    Profile,
    Question,
    Questionnaire,
    Stop,
    Term,
    Total,
)
from unswayed.core.documents import PROTOCOL_FORMAT, check_head
from unswayed.core.errors import InputError, located
from unswayed.core.fields import NUMBER, check_kinds
from unswayed.core.protocols import GUARANTEES, UNDECIDED
from unswayed.core.results import Bounded, plain
from unswayed.core.schema import PlainVariable
from unswayed.exports.first_protocols import upgraded

FORMAT, VERSION = PROTOCOL_FORMAT, 2
_SHARES = ("observed", "asked", "accuracy", "specificity", "full_accuracy", "full_sensitivity", "threshold")
_CHECK = {"lower": NUMBER, "rows": int, "rows_needed": int, "among": list, "sensitivity": dict, "positive": str}
_CHECK |= dict.fromkeys(_SHARES, NUMBER)
_CONTENT = {"outcomes": list, "tests": list, "total": dict, "common_ladder": int, "limits": dict, "nodes": list}
_ABOUT = {"costs": dict, "truth": dict, "right": list, "positive": list, "says_true": bool, "profiles": list}
_PROMISES = ("expected_cost", "expected_sdp", "share_reached")
_KINDS = {"format": str, "version": int, "fingerprint": str, **_ABOUT, **dict.fromkeys(_PROMISES, dict)}
_KINDS |= {"among": list, "held_out": dict, **_CONTENT}
_FINGERPRINT_DIGITS = 10
_WHOLE = 2**53  # below, a float that is whole is written without its ".0"


def _short(value: Any) -> Any:
    """Plain data, in which what is not finite is null."""
    if isinstance(value, tuple | list):
        return [_short(item) for item in value]
    value = plain(value)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < _WHOLE else value


def _question_record(question: Question) -> dict[str, Any]:
    record = PlainVariable(question.name, question.states, question.missing, question.facts).to_record()
    return record | {
        "cutoffs": _short(question.cutoffs),
        "choices": _short(question.choices),
        "scale": question.is_scale,
    }


def _node_record(node: Node) -> list[Any]:
    if isinstance(node, Stop) and node.outcome == UNDECIDED:
        return ["hand over"]
    return [type(node).__name__.lower(), *_short(node)]


def content_of(frozen: Frozen) -> dict[str, Any]:
    """All that bears on what is asked and decided."""
    diagram, total = frozen.diagram, frozen.diagram.total
    terms = total and [{key: _short(value) for key, value in term._asdict().items()} for term in total.terms]
    return {
        "outcomes": plain(frozen.outcomes),
        "tests": [_question_record(question) for question in diagram.questions.nodes],
        "total": total and {key: _short(value) for key, value in total._asdict().items()} | {"terms": terms},
        "common_ladder": diagram.common_ladder,
        "limits": {key: _short(value) for key, value in diagram.limits._asdict().items()},
        "nodes": [_node_record(node) for node in diagram.nodes],
    }


def fingerprint_of(content: dict[str, Any]) -> str:
    """The start of a hash of all that bears on what is asked and decided. A file of version 1 has no limits."""
    keys = _CONTENT.keys() - ({"limits"} - content.keys())
    text = json.dumps({key: content.get(key) for key in keys}, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:_FINGERPRINT_DIGITS]


def record_of(frozen: Frozen) -> dict[str, Any]:
    if frozen.original is not None:
        return frozen.original
    content = content_of(frozen)
    return {
        "format": FORMAT,
        "version": VERSION,
        "fingerprint": fingerprint_of(content),
        "costs": {name: _short(getattr(frozen.costs, name).tolist()) for name in ("own", "groups", "shared")},
        "truth": frozen.truth and _question_record(frozen.truth),
        "right": list(frozen.right),
        "positive": plain(frozen.positive),
        "says_true": frozen.as_booleans,
        "profiles": [plain(profile._asdict()) for profile in frozen.profiles],
        **{name: getattr(frozen, name).to_dict() for name in _PROMISES},
        "among": plain(frozen.among),
        "held_out": frozen.held_out,
        **content,
    }


def text_of(frozen: Frozen) -> bytes:
    compact = {key: json.dumps(value, separators=(",", ":")) for key, value in record_of(frozen).items()}
    return ("{\n" + ",\n".join(f'  "{key}": {text}' for key, text in compact.items()) + "\n}\n").encode()


def frozen_in(record: Any) -> Frozen:
    check_head(record, FORMAT, VERSION, "protocol")
    later = ("limits", "among") if record["version"] == 1 else ()
    check_kinds(record, _KINDS, optional=("total", "common_ladder", "truth", "positive", "held_out", *later))
    try:
        frozen = _frozen(record)
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"The protocol is damaged ({type(error).__name__}: {error}).") from None
    if fingerprint_of(record) != record["fingerprint"]:
        raise InputError(
            "The protocol does not match its fingerprint, so it was changed or damaged after it was saved."
        )
    return replace(frozen, diagram=upgraded(frozen.diagram)) if later else frozen


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise InputError(f"The protocol is damaged: {what}.")


def _number(value: Any, null: float | None = None) -> float:
    if value is None and null is not None:
        return null
    _require(type(value) in (int, float) and math.isfinite(value), f"{str(value)[:40]} is no finite number")
    return float(value)


def _rising(values: Any) -> tuple[float, ...]:
    numbers = tuple(map(_number, values))
    _require(all(low < high for low, high in pairwise(numbers)), "cuts must rise")
    return numbers


def _place(value: Any, count: int, noun: str, first: int = 0) -> int:
    _require(type(value) is int and first <= value < count, f"there is no {noun} {str(value)[:40]}")
    return int(value)


def _question(record: dict[str, Any]) -> Question:
    own = {"cutoffs", "choices", "scale"}
    base = PlainVariable.from_record({key: value for key, value in record.items() if key not in own})
    cutoffs = None if record["cutoffs"] is None else _rising(record["cutoffs"])
    _require(cutoffs is None or len(cutoffs) + 1 == len(base.states), f"the cut-offs of {base.name!r} do not fit")
    choices = _rising(record["choices"])
    return Question(base.name, base.states, cutoffs, base.missing, base.facts, choices, bool(record["scale"]))


def _total(record: dict[str, Any], tests: int, outcomes: int) -> Total:
    terms = []
    for term in record["terms"]:
        cuts, points = _rising(term["cuts"]), tuple(_number(value, math.nan) for value in term["points"])
        slopes = tuple(map(_number, term["slopes"]))
        forces = tuple(_place(force, outcomes, "outcome", UNFORCED) for force in term["forces"])
        _require(len(cuts) + 1 == len(points) == len(slopes) == len(forces), "points do not fit their ranges")
        ends = _number(term["least"], -math.inf), _number(term["most"], math.inf)
        terms.append(Term(cuts, points, slopes, forces, *ends, _number(term["guess"]), _number(term["pull"])))
    cutoffs = _rising(record["cutoffs"])
    _require(len(terms) == tests and len(cutoffs) + 1 == outcomes, "the total does not fit the tests and outcomes")
    return Total(
        tuple(terms), _number(record["intercept"]), cutoffs, _number(record["slack"]), record["is_exact"] is True
    )


def _node(record: list[Any], before: list[Node], tests: int, outcomes: int) -> Node:
    def earlier(place: Any) -> int:
        _require(type(place) is int and place < len(before), "it must lead to earlier nodes only, or there is a cycle")
        return _place(place, len(before), "node")

    kind, *parts = record
    if kind == "hand over":
        return Stop(UNDECIDED, None, False)
    if kind == "stop":
        outcome, sdp, reached = parts
        _require(type(reached) is bool and (sdp is None or 0 <= _number(sdp) <= 1), "a stop's figures are wrong")
        return Stop(_place(outcome, outcomes, "outcome"), None if sdp is None else float(sdp), reached)
    if kind == "ask":
        test, cuts, then, blank = parts
        _require(len(cuts) + 1 == len(then), "each range needs a node to go to")
        return Ask(_place(test, tests, "test"), _rising(cuts), tuple(map(earlier, then)), earlier(blank))
    _require(kind == "ladder", f"no node is of the kind {str(kind)[:40]!r}")
    order, steps, least = parts
    steps = tuple(
        tuple(Band(_number(low, -math.inf), _number(high, math.inf), earlier(stop)) for low, high, stop in bands)
        for bands in steps
    )
    _require(len({*order}) == len(order) == len(steps) > 0, "a ladder needs different tests, each with its bands")
    _require(all(isinstance(before[band.stop], Stop) for bands in steps for band in bands), "a band must be a stop")
    covered = -math.inf
    for band in sorted(steps[-1]):
        covered = max(covered, band.high) if band.low <= covered else covered
    _require(covered == math.inf, "a ladder's last step leaves some totals without a decision")
    return Ladder(tuple(_place(test, tests, "test") for test in order), steps, _place(least, len(order) + 1, "step"))


def _limits(record: dict[str, Any] | None, tests: int) -> Limits:
    if record is None:
        return Limits()
    required, excluded = (tuple(_place(test, tests, "test") for test in record[key]) for key in Limits._fields[:2])
    return Limits(required, excluded, record["has_budget"] is True)


def _bounded(record: dict[str, Any]) -> Bounded:
    _require(record["guarantee"] in GUARANTEES, "a figure lacks its guarantee")
    return Bounded(_number(record["value"]), _number(record["lower"]), _number(record["upper"]), record["guarantee"])


def _check_held_out(check: Any, outcomes: int) -> None:
    """Its parts are checks too, which have no parts by outcome."""
    check_kinds(check, _CHECK, optional=_CHECK.keys() - {"lower", "rows"})
    if (among := check.get("among")) is not None and len(among) != outcomes:
        raise InputError('"among" must have a check for each outcome.')
    for part in (*(among or ()), *([] if check.get("sensitivity") is None else [check["sensitivity"]])):
        _check_held_out(part, 0)


def _frozen(record: dict[str, Any]) -> Frozen:
    questions, outcomes = Questionnaire(tuple(map(_question, record["tests"]))), tuple(record["outcomes"])
    sizes, nodes = (len(questions.nodes), len(outcomes)), list[Node]()
    _require(len(questions.variables) == sizes[0], "two tests have one name")
    _require(all(isinstance(label, str | NUMBER) for label in outcomes), "an outcome is no text or number")
    total = None if record.get("total") is None else _total(record["total"], *sizes)
    for place, node in enumerate(record["nodes"]):
        with located(f"Node {place}"):
            nodes.append(_node(node, nodes, *sizes))
    _require(nodes, "it has no nodes")
    _require(total or not any(isinstance(node, Ladder) for node in nodes), "a ladder needs a total")
    if (common := record.get("common_ladder")) is not None:
        is_first = not any(isinstance(node, Ask) for node in nodes[: _place(common, len(nodes), "node")])
        _require(is_first and isinstance(nodes[common], Ladder), "the common ladder must come before every question")
    own, shared = (np.array([*map(_number, record["costs"][name])]) for name in ("own", "shared"))
    groups = np.array([_place(group, len(shared), "group of costs") for group in record["costs"]["groups"]], int)
    profiles = tuple(
        Profile(
            one["blanks"] and _number(one["blanks"]), *(tuple(map(_number, one[key])) for key in Profile._fields[1:])
        )
        for one in record["profiles"]
    )
    _require(len(own) == len(groups) == len(profiles) == sizes[0], "each test needs a cost and a profile")
    truth = None if record.get("truth") is None else _question(record["truth"])
    right = tuple(_place(code, sizes[1], "outcome", -1) for code in record["right"])
    _require(len(right) == (len(truth.states) if truth else 0), "the true outcomes do not fit their column")
    if (check := record.get("held_out")) is not None:
        _check_held_out(check, len(record["outcomes"]))
    among = tuple(share and _bounded(share) for share in record.get("among") or [None] * sizes[1])
    _require(len(among) == sizes[1], "each outcome needs its agreement")
    return Frozen(
        diagram=Diagram(questions, tuple(nodes), total, common, _limits(record.get("limits"), sizes[0])),
        among=among,
        outcomes=outcomes,
        costs=Costs(own, groups, shared),
        truth=truth,
        right=right,
        positive=None if record.get("positive") is None else tuple(record["positive"]),
        as_booleans=record["says_true"],
        profiles=profiles,
        held_out=check,
        original=record if record["version"] == 1 else None,
        **{name: _bounded(record[name]) for name in _PROMISES},
    )
