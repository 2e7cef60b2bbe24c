"""A validation as one offline page, with what STARD and TRIPOD ask such a study to report."""

import math
import os
from collections.abc import Sequence

from unswayed.core.errors import InputError, checked_text
from unswayed.core.files import page_path
from unswayed.report.page import write_filled
from unswayed.validation.replayed import Validation, figures_of

# A chart's plotting area, in the units of its drawing.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 308, 10, 226
_BENEFIT_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25)
_MOST_TICKS = 4


class _Chart:
    """From values to places. The horizontal axis is a probability, and the vertical one runs over its `ticks`."""

    left, right, top, bottom = _LEFT, _RIGHT, _TOP, _BOTTOM

    def __init__(self, ticks: Sequence[float]) -> None:
        self.ticks = ticks

    def x(self, value: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * value:.1f}"

    def y(self, value: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.1f}"

    def line(self, across: Sequence[float], up: Sequence[float]) -> str:
        return " ".join(f"{self.x(first)},{self.y(second)}" for first, second in zip(across, up, strict=True))


def _benefit_chart(result: Validation) -> _Chart | None:
    """Up to the most that can be gained, and one step below nothing."""
    if result.net_benefit is None:
        return None
    most = max(max(result.net_benefit[way]) for way in ("probability", "decision", "treat_all"))
    step = next(step for step in _BENEFIT_STEPS if step * _MOST_TICKS >= most)
    return _Chart([round(step * place, 3) for place in range(-1, max(math.ceil(most / step), 1) + 1)])


def write_validation(result: Validation, path: str | os.PathLike[str], *, title: str | None = None) -> None:
    """Write what `validate` gave as one .html file that needs no network. It holds no row of the table."""
    if not isinstance(result, Validation):
        raise InputError(f"write_validation takes what validate returns, not a {type(result).__name__}.")
    write_filled(
        "validation.html",
        page_path(path),
        result=result,
        title=checked_text("title", title) or "Validation" + (f" against {result.target}" if result.target else ""),
        command=None,
        labelled=sum(sum(row.values()) for row in (result.counts or {}).values()),
        is_agreement_qualified=any(note.startswith("Agreement ") for note in result.notes),
        figures_of=figures_of,
        calibration=_Chart([0, 0.25, 0.5, 0.75, 1]),
        benefit=_benefit_chart(result),
    )
