"""A plan's flowchart with a row for each box, so that it fits a page or a phone however bushy the plan is."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from unswayed.core.percentages import percent
from unswayed.exports.flowcharts import Box
from unswayed.report.figures import BLUE, GREEN, GREY, INK, ORANGE, PALE, RED, SIZE, points_across, width_of, wrapped
from unswayed.report.wording import printable

FLOWCHART_NODES = 28  # fills a printed page
_LINE, _GAP, _MARGIN = 1.25 * SIZE, 10.0, 8.0  # points
_SHARE_COLUMN, _STEM, _INDENT = 42.0, 5.0, 19.0
_STYLES: dict[Any, dict[str, Any]] = {
    "test": {"boxstyle": "square,pad=0.28", "facecolor": "white", "edgecolor": INK},
    "cut": {"boxstyle": "square,pad=0.28", "facecolor": "white", "edgecolor": GREY, "linestyle": "--"},
    "stop": {"boxstyle": "round,pad=0.28,rounding_size=0.7"},
}
_OUTCOME_COLOURS = [("#d9eaf5", BLUE), ("#fbe3d0", RED), ("#d6f0e8", GREEN), ("#fbeecb", ORANGE)]


class _Row(NamedTuple):
    """The place of a box, in points from the top left. A `result` that ends in a line break stands above its box."""

    box: Box
    result: str
    text: str
    left: float
    middle: float
    top: float
    bottom: float
    parent: "_Row | None"


def has_cut(box: Box) -> bool:
    """Whether the plan goes on unseen at this box, or at one below it."""
    return box.node.kind == "cut" or any(has_cut(child) for _, child in box.branches)


def _words(box: Box) -> str:
    node = box.node
    if node.kind == "stop":
        return f"{box.lines[0]}{'' if node.reached else ', but unsure'}"
    return f"Test {box.lines[0]}" if node.kind == "test" else box.lines[0]


def _depth(box: Box) -> int:
    return max((1 + _depth(child) for _, child in box.branches), default=0)


def _rows(root: Box, points: float) -> list[_Row]:
    """The layout at this width. A test's boxes stand after their results if there is room, and otherwise below."""
    room, top = points - _SHARE_COLUMN, _LINE + 4
    step = min(0.6 * room / max(_depth(root), 1), 70)

    def walk(box: Box, result: str, left: float, parent: _Row | None) -> Iterator[_Row]:
        nonlocal top
        top += _LINE * result.count("\n")
        text = wrapped(_words(box), room - left - 6)
        height = _LINE * (text.count("\n") + 1) + _GAP
        row = _Row(box, result, text, left, top + height / 2, top, top + height, parent)
        top, stem = row.bottom, left + _STEM
        yield row
        results = [printable(states) for states, _ in box.branches]
        after = stem + max(max(map(width_of, results), default=0) + 26, step)
        needs = (min(width_of(printable(_words(child))), 85) + _INDENT * _depth(child) for _, child in box.branches)
        has_room = after + max(needs, default=0) + 8 <= room
        for states, (_, child) in zip(results, box.branches, strict=True):
            if has_room:
                yield from walk(child, states, after, row)
            else:
                yield from walk(child, wrapped(states, room - left - _INDENT) + "\n", left + _INDENT, row)

    return list(walk(root, "", 0.0, None))


def flowchart_height(root: Box, points: float) -> float:
    """The height that the chart needs in a figure of this width, both in points."""
    return _rows(root, points - _MARGIN)[-1].bottom + _MARGIN


def draw_flowchart(ax: Axes, root: Box) -> None:
    """Draw the chart. Tests are square, stops are round, and a dashed box is where the plan goes on unseen."""
    points = points_across(ax) - _MARGIN
    rows = _rows(root, points)
    font: dict[str, Any] = {"fontsize": SIZE, "color": INK, "parse_math": False}
    ax.text(points, _LINE, "cases", ha="right", fontsize=SIZE, color=GREY)
    for row in rows:
        node = row.box.node
        style = _STYLES[node.kind] | {"linewidth": 0.9}
        if node.outcome is not None:
            style["facecolor"], style["edgecolor"] = _OUTCOME_COLOURS[node.outcome % len(_OUTCOME_COLOURS)]
        ax.text(row.left + 3, row.middle, row.text, va="center", bbox=style, in_layout=False, **font)
        ax.text(points, row.middle, percent(node.share), ha="right", va="center", fontsize=SIZE, color=GREY)
        ax.plot([row.left, points - _SHARE_COLUMN], [row.middle] * 2, color=PALE, linewidth=0.8, zorder=0)
        if row.parent is None:
            continue
        stem = row.parent.left + _STEM
        corner = [stem, stem, row.left - 3], [row.parent.middle, row.middle, row.middle]
        ax.plot(*corner, color=GREY, linewidth=0.9, marker=">", markersize=4, markevery=[2])
        if row.result.endswith("\n"):
            ax.text(row.left, row.top + 1, row.result[:-1], va="bottom", in_layout=False, **font)
        else:
            mask = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
            ax.text(stem + 9, row.middle, row.result, va="center", bbox=mask, in_layout=False, **font)
    ax.set(xlim=(0, points), ylim=(rows[-1].bottom, 0))
    ax.set_axis_off()
