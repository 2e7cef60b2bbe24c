"""A plan's tree in words, and as Mermaid or DOT."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from unswayed.core.bins import bin_names
from unswayed.core.percentages import percent
from unswayed.core.protocols import BLANK
from unswayed.core.schema import Variable
from unswayed.engines.setting import Setting
from unswayed.policies.flow import TreeNode

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# Each ends in the character to encode. An underscore inside a word, or a colon before a space, begins nothing.
_MARKUP = re.compile(r"""["#$&*<>\[\\\]`{|}~]|%(?=%)|:(?! )|(?<![^\W_])_|_(?![^\W_])|^[-+=\s]|^\d+[.)](?!\S)""")


def results_words(test: Variable, codes: Sequence[float]) -> str:
    """Adjacent bins of a number are joined into one range."""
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


def boxes_of(node: TreeNode, setting: Setting) -> Box:
    outcomes, share = setting.problem.outcomes, f"{percent(node.share)} of cases"
    if node.test is None:
        assert node.sdp is not None and node.outcome is not None
        about = "about " if node.sdp.guarantee == "sampled" else ""
        lines = (
            f"Stop: {setting.problem.words_for(outcomes[node.outcome])}",
            *([] if math.isnan(node.probability) else [f"Pr({setting.problem.event}) {percent(node.probability)}"]),
            f"SDP {about}{percent(node.sdp)}{'' if node.reached else ', short of the goal'}",
            share,
        )
        return Box(node, lines, ())
    test = setting.problem.schema.nodes[setting.problem.features[node.test]]
    if node.kind == "cut":
        return Box(
            node,
            (
                f"Go on with {test.name}",
                "(not shown)" if test.states or setting.problem.tags.is_learned else "(depends on its value)",
                share,
            ),
            (),
        )
    branches = tuple((results_words(test, states), boxes_of(child, setting)) for states, child in node.branches)
    return Box(node, (test.name,), branches)


def _numbered(root: Box) -> Iterator[tuple[int, Box, int | None, str]]:
    """Each box with its number, that of its parent, and the label between them."""
    numbers = count()

    def walk(box: Box, parent: int | None, label: str) -> Iterator[tuple[int, Box, int | None, str]]:
        yield (number := next(numbers)), box, parent, label
        for states, child in box.branches:
            yield from walk(child, number, states)

    return walk(root, None, "")


def _mermaid_text(*lines: str) -> str:
    """Mermaid reads HTML, Markdown, KaTeX and icon names in a label, so all that could begin one is an entity code."""
    texts = (_CONTROL.sub(" ", line) or " " for line in lines)
    coded = (_MARKUP.sub(lambda match: f"{match[0][:-1]}#{ord(match[0][-1])};", text) for text in texts)
    return '"' + "<br>".join(coded) + '"'


def mermaid(root: Box) -> str:
    shapes = {"test": "[{}]", "stop": "([{}])", "cut": "[/{}/]:::cut"}
    lines = []
    for number, box, parent, label in _numbered(root):
        lines.append(f"n{number}{shapes[box.node.kind].format(_mermaid_text(*box.lines))}")
        if parent is not None:
            lines.append(f"n{parent} -->|{_mermaid_text(label)}| n{number}")
    return "\n    ".join(["flowchart TD", *lines, "classDef cut stroke-dasharray: 5 5"]) + "\n"


def _dot_text(*lines: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a quoted label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(_CONTROL.sub(" ", line).translate(escapes) for line in lines) + '"'


def dot(root: Box) -> str:
    styles = {"test": "", "stop": ", style=rounded", "cut": ", style=dashed"}
    lines = []
    for number, box, parent, label in _numbered(root):
        lines.append(f"n{number} [label={_dot_text(*box.lines)}{styles[box.node.kind]}];")
        if parent is not None:
            lines.append(f"n{parent} -> n{number} [label={_dot_text(label)}];")
    return "\n    ".join(["digraph plan {", "node [shape=box];", *lines]) + "\n}\n"
