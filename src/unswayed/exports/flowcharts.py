"""A plan's tree in words, and as Mermaid or DOT."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from unswayed.core.bins import bin_names
from unswayed.core.decider import BLANK, UNSCORED
from unswayed.core.outputs import words_of
from unswayed.core.percentages import percent
from unswayed.core.schema import Variable
from unswayed.core.words import joined
from unswayed.engines.setting import Setting
from unswayed.policies.flow import TreeNode

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# Each ends in the character to encode. An underscore inside a word, or a colon before a space, begins nothing.
_MARKUP = re.compile(r"""["#$&*<>\[\\\]`{|}~]|%(?=%)|:(?! )|(?<![^\W_])_|_(?![^\W_])|^[-+=\s]|^\d+[.)](?!\S)""")


def results_words(test: Variable, codes: Sequence[float]) -> str:
    """The words for some results of a test, in which adjacent bins of a number are one range."""
    if BLANK in codes:
        return " or ".join(filter(None, [results_words(test, [code for code in codes if code != BLANK]), "(blank)"]))
    if not test.states:
        return " or ".join(f"{code:g}" for code in sorted(codes))
    if test.cutoffs is None or test.states != bin_names(test.cutoffs):
        return " or ".join(test.states[int(code)] for code in codes)
    firsts, lasts = ([int(code) for code in sorted(codes) if code + step not in codes] for step in (-1, 1))
    ranges = (
        bin_names([*test.cutoffs[max(first - 1, 0) : first], *test.cutoffs[last : last + 1]])[first > 0]
        for first, last in zip(firsts, lasts, strict=True)
    )
    return " or ".join(ranges)


@dataclass(frozen=True)
class Box:
    """A `node` with the `lines` of text that it shows, and a label for each of its branches. All text is unescaped."""

    node: TreeNode
    lines: tuple[str, ...]
    branches: tuple[tuple[str, "Box"], ...]


def boxes_of(node: TreeNode, setting: Setting, asked: tuple[int, ...] = (), rounds: int = 0) -> Box:
    """The tree below a node that follows the tests `asked` or so many `rounds`, in words.

    The first field of a bundle says so.
    """
    problem, share = setting.problem, f"{percent(node.share)} of cases"
    if node.outcome == UNSCORED:
        return Box(replace(node, reached=True), ("Stop: no result", "too few answers", share), ())
    if node.test is None:
        assert node.sdp is not None and node.outcome is not None
        about = "about " if node.sdp.guarantee == "sampled" else ""
        probability = [] if math.isnan(node.probability) else [f"Pr({problem.event}) {percent(node.probability)}"]
        sdp = f"SDP {about}{percent(node.sdp)}{'' if node.reached else ', short of the goal'}"
        decision = problem.words_for(words_of(node.outcome, problem.outcomes))
        return Box(node, (f"Stop: {decision}", *probability, sdp, share), ())
    if node.order:
        is_free = bool(setting.costs.is_free[list(node.order)].all())
        when = "known at the start" if is_free else f"round {rounds + 1}"
        name = f"{joined(setting.features[test] for test in node.order)} ({when})"
        ways = [(_way_to(own), boxes_of(own, setting, rounds=rounds + (not is_free))) for _, own in node.branches]
        return Box(node, (name,) if ways else (f"Go on with {name}", "(not shown)", share), tuple(ways))
    test = problem.schema.nodes[problem.features[node.test]]
    bundle = next((fields for fields in setting.costs.bundles if node.test in fields), ())
    name = f"{test.name}, in a bundle of {len(bundle)}" if bundle and not {*bundle} & {*asked} else test.name
    if node.kind == "cut":
        reason = "(not shown)" if test.states or problem.tags.is_learned else "(depends on its value)"
        return Box(node, (f"Go on with {name}", reason, share), ())
    branches = tuple(
        (results_words(test, states), boxes_of(child, setting, (*asked, node.test))) for states, child in node.branches
    )
    return Box(node, (name,), branches)


def _way_to(node: TreeNode) -> str:
    """Why a case comes to this node after a round, which goes by all its results together."""
    if node.sdp is None:
        return f"not yet sure, {percent(node.share)} of cases"
    return "settled" if node.sdp.lower >= 1 else "stops here"


def _statements(root: Box, boxes: dict[str, str], arrow: str, quoted: Callable[..., str]) -> list[str]:
    """A line for each box and each arrow, from a language's patterns for them and its way to quote text."""
    lines, pending = [], [(root, -1, "")]
    for number in count():
        if not pending:
            break
        box, parent, label = pending.pop()
        lines.append(f"n{number}{boxes[box.node.kind].format(quoted(*box.lines))}")
        if parent >= 0:
            lines.append(arrow.format(parent=parent, child=number, label=quoted(label)))
        pending += [(child, number, results) for results, child in reversed(box.branches)]
    return lines


def _mermaid_text(*lines: str) -> str:
    """A quoted label. All that could begin HTML, Markdown, KaTeX or an icon's name becomes an entity code."""
    texts = (_CONTROL.sub(" ", line) or " " for line in lines)
    coded = (_MARKUP.sub(lambda match: f"{match[0][:-1]}#{ord(match[0][-1])};", text) for text in texts)
    return '"' + "<br>".join(coded) + '"'


def mermaid(root: Box) -> str:
    """The flowchart as Mermaid text."""
    boxes = {"test": "[{}]", "stop": "([{}])", "cut": "[/{}/]:::cut"}
    lines = _statements(root, boxes, "n{parent} -->|{label}| n{child}", _mermaid_text)
    return "\n    ".join(["flowchart TD", *lines, "classDef cut stroke-dasharray: 5 5"]) + "\n"


def _dot_text(*lines: str) -> str:
    """A quoted label, in which Graphviz finds no backslash escape or HTML entity."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(_CONTROL.sub(" ", line).translate(escapes) for line in lines) + '"'


def dot(root: Box) -> str:
    """The flowchart in Graphviz's DOT language."""
    boxes = {"test": " [label={}];", "stop": " [label={}, style=rounded];", "cut": " [label={}, style=dashed];"}
    lines = _statements(root, boxes, "n{parent} -> n{child} [label={label}];", _dot_text)
    return "\n    ".join(["digraph plan {", "node [shape=box];", *lines]) + "\n}\n"
