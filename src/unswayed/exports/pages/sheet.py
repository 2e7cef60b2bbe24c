"""A ladder on paper: ask in order, add the points, and stop once the total is in a range."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.diagrams import UNFORCED, Band, Frozen, Ladder, Stop
from unswayed.core.errors import InputError
from unswayed.core.percentages import percent
from unswayed.exports.pages.screener import rendered
from unswayed.exports.pages.wording import Wording, wording_of
from unswayed.exports.protocols import record_of

_MOST_RANGES = 16  # of one test's points, that a sheet has room for
_DIGITS = 4  # significant ones, of the total's usual size
_SLOPE_DIGITS = 6


class SheetEntry(NamedTuple):
    """An answer or a range of them, its points, and the outcome that it forces."""

    answer: str
    points: str
    forces: str


class SheetLine(NamedTuple):
    """One test on a sheet. `stops` has the ranges of totals for each outcome."""

    text: str
    is_required: bool
    entries: list[SheetEntry]
    stops: list[list[str]]


def sheet(frozen: Frozen, table: Any, title: Any) -> bytes:
    """The sheet of a ladder, in the words of a `table`."""
    diagram, wording = frozen.diagram, wording_of(frozen, table, title)
    if not isinstance(ladder := diagram.nodes[-1], Ladder):
        raise InputError('Only a ladder fits on a sheet, and this is a diagram. Freeze the plan as a "ladder".')
    writer = _Writer(frozen, ladder, wording)
    lines, check = writer.lines(), frozen.held_out
    notes = [
        *["forces", "forces_several"][: len({entry.forces for line in lines for entry in line.entries} - {""})],
        *(["required"] if any(line.is_required for line in lines) else []),
        *(["short"] if writer.has_unsettled else []),
        *([] if diagram.holds_rule else ["outside"]),
        "blank",
    ]
    everything = frozen.costs.total(range(len(diagram.questions.nodes)))
    figures = {"cost": f"{frozen.expected_cost:.3g}", "all": f"{everything:g}", "share": percent(frozen.expected_sdp)}
    shares = zip(wording.outcomes, frozen.among, strict=True)
    among = [
        wording.say("promise_among", outcome=name, share=percent(share)) for name, share in shares if share is not None
    ]
    return rendered(
        "sheet",
        wording,
        lines=lines,
        outcomes=wording.outcomes,
        start=writer.start,
        notes=notes,
        promise=" ".join([wording.say("promise", **figures), *among]),
        check=check and wording.say("checked", rows=check["rows"], share=percent(check["observed"])),
        fingerprint=record_of(frozen)["fingerprint"],
    )


class _Writer:
    """Writes the lines of a sheet. Where all points are whole, a range names its last total. Others are rounded."""

    def __init__(self, frozen: Frozen, ladder: Ladder, wording: Wording) -> None:
        assert frozen.diagram.total is not None
        self._diagram, self._total, self._ladder, self._wording = frozen.diagram, frozen.diagram.total, ladder, wording
        amounts = [self._amounts(test) for test in ladder.tests]
        self._is_whole = not (np.concatenate([[self._total.intercept], *amounts]) % 1).any()
        usual = float(np.median([np.abs(one[np.isfinite(one)]).max(initial=0) or 1 for one in amounts]))
        self._decimals = max(_DIGITS - 1 - math.floor(math.log10(usual)), 0)
        self.start = self._number(self._total.intercept) if self._total.intercept else None
        self.has_unsettled = False

    def _amounts(self, test: int) -> np.ndarray:
        """The points that a test can add; NaN stands for those of a measurement with a slope."""
        term, question = self._total.terms[test], self._diagram.questions.nodes[test]
        if question.states or question.is_scale:
            return term.points_and_forces(np.array(question.codes))[0]
        return np.where(term.slopes, np.nan, term.points)[~np.isnan(term.points)]

    def _number(self, value: float) -> str:
        return np.format_float_positional(round(float(value), self._decimals) + 0.0, trim="-").replace("-", "−")

    def lines(self) -> list[SheetLine]:
        ladder, lines = self._ladder, []
        least = most = self._total.intercept
        for step, (test, bands) in enumerate(zip(ladder.tests, ladder.bands, strict=True)):
            words, amounts = self._wording.questions[test], self._amounts(test)
            least, most = least + amounts.min(), most + amounts.max()
            bands = bands if step + 1 >= ladder.least else ()
            stops = [self._stops(bands, outcome, least, most) for outcome in range(len(self._wording.outcomes))]
            text = f"{words.text} ({words.unit})" if words.unit else words.text
            lines.append(SheetLine(text, ladder.least > 1 and step < ladder.least, self._entries(test), stops))
        return lines

    def _entries(self, test: int) -> list[SheetEntry]:
        term, question = self._total.terms[test], self._diagram.questions.nodes[test]
        words = self._wording.questions[test]

        def forces(code: int) -> str:
            return "" if code == UNFORCED else self._wording.outcomes[code]

        if question.states or question.is_scale or words.named:
            rows = zip(words.answers.values(), *term.points_and_forces(np.array([*words.answers])), strict=True)
            return [SheetEntry(answer, self._number(points), forces(force)) for answer, points, force in rows]
        if len(term.points) > _MOST_RANGES:
            raise InputError(f"The points of {question.name!r} follow a curve, which no sheet holds. Fit it with bins.")
        least, greatest = self._diagram.domains[test].tolist()
        edges, entries = [least, *term.cuts, math.nextafter(greatest, math.inf)], []
        for place, (points, slope, force) in enumerate(zip(term.points, term.slopes, term.forces, strict=True)):
            if not math.isnan(points):
                product = f"{slope:.{_SLOPE_DIGITS}g} × {self._wording.say('value')}".replace("-", "−")
                added = f" {'+' if points > 0 else '−'} {self._number(abs(points))}" if points else ""
                amount = product + added if slope else self._number(points)
                entries.append(SheetEntry(_values(*edges[place : place + 2]), amount, forces(force)))
        return entries

    def _stops(self, bands: tuple[Band, ...], outcome: int, least: float, most: float) -> list[str]:
        """The ranges that end in `outcome`, of the totals from `least` to `most`. An earlier band comes first."""
        edges = sorted({-math.inf, math.inf, *(end for band in bands for end in band[:2])})
        runs: list[tuple[float, float, bool]] = []
        for low, high in pairwise(edges):
            stop = next((self._diagram.nodes[band.stop] for band in bands if band.low <= low < band.high), None)
            if isinstance(stop, Stop) and stop.outcome == outcome:
                is_joined = bool(runs) and runs[-1][1:] == (low, stop.reached)
                runs.append((runs.pop()[0] if is_joined else low, high, stop.reached))
        texts, slack = [], self._total.slack
        for low, high, reached in runs:
            if self._is_whole:
                low, high = np.ceil(low - slack), np.ceil(high - slack)
            if low < high and not (most + slack < low or least + slack >= high):
                self.has_unsettled |= not reached
                texts.append(self._totals(low, high) + ("" if reached else " ?"))
        return texts

    def _totals(self, low: float, high: float) -> str:
        ends = {"low": self._number(low), "high": self._number(high - self._is_whole)}
        if low == -math.inf:
            return self._wording.say("any" if high == math.inf else "at_most" if self._is_whole else "below", **ends)
        if high == math.inf:
            return self._wording.say("at_least", **ends)
        if self._is_whole and high - low == 1:
            return ends["low"]
        return self._wording.say("between" if self._is_whole else "from_below", **ends)


def _values(low: float, high: float) -> str:
    """A range of a measurement. An end that is just above a round number stands for that number's own side.

    >>> _values(45, 65), _values(math.nextafter(65, 99), math.inf), _values(1, math.nextafter(1, 2))
    ('≥ 45, < 65', '> 65', '1')
    """
    if high == math.nextafter(low, math.inf):
        return f"{low:.12g}"
    parts = []
    for end, signs in ((low, "≥>"), (high, "<≤")):
        if math.isfinite(end):
            before = math.nextafter(end, -math.inf)
            is_after = len(repr(before)) < len(repr(float(end)))
            parts.append(f"{signs[is_after]} {before if is_after else end:.12g}")
    return ", ".join(parts)
