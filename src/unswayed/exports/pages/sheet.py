"""A ladder on paper: ask in order, add the points, and stop once the total is in a range."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from markupsafe import Markup

from unswayed.core.batteries import DECISIVE
from unswayed.core.diagrams import UNFORCED, Band, Diagram, Frozen, Ladder, Stop
from unswayed.core.errors import InputError, listed
from unswayed.core.percentages import percent
from unswayed.core.scoring import Scoring
from unswayed.core.times import TIMES
from unswayed.core.values import state_name
from unswayed.exports.pages.phrases import ON_A_BATTERY_SHEET, ON_A_SCORED_SHEET, ON_BOTH, ON_SHEET
from unswayed.exports.pages.rendering import figure, rendered, said
from unswayed.exports.pages.wording import Wording, wording_of

_MOST_RANGES = 16  # of one test's points, that a sheet has room for
_DIGITS = 4  # significant ones, of the total's usual size
_SLOPE_DIGITS = 6


class SheetEntry(NamedTuple):
    """An answer or a range of them, its points, and the outcome that it forces."""

    answer: str
    points: str
    forces: str


class SheetLine(NamedTuple):
    """One test on a sheet. `stops` has the ranges of totals for each outcome.

    `blank` is what counts without an answer, and `may_be_forced` says that a forcing answer can come before a range.
    `skips` says which other lines some answers skip.
    """

    text: str
    is_required: bool
    entries: list[SheetEntry]
    blank: SheetEntry
    stops: list[list[str]]
    may_be_forced: bool
    skips: list[Markup]


class SheetPart(NamedTuple):
    """One ladder on a sheet, under the `name` of its scale if it has one. `rules` are the phrases that explain it.

    At its `foot` are further lines without a test, each a text with its ranges of totals.
    """

    name: str
    lines: list[SheetLine]
    outcomes: list[str]
    start: str | None
    rules: list[list[str]]
    usual_blank: SheetEntry | None
    foot: list[tuple[Markup, list[list[str]]]]


def _part(name: str, diagram: Diagram, wording: Wording, marks_first: bool = False) -> SheetPart:
    """The part of a sheet for one ladder. It `marks_first` as always asked where a battery may end before it."""
    ladder = cast(Ladder, diagram.nodes[-1])
    questions = [diagram.questions.nodes[test] for test in ladder.tests]
    if dates := [question.name for question in questions if question.facts.holds in TIMES]:
        raise InputError(f"A sheet cannot add up a date or a time span, which {listed(dates)} holds. Make a page.")
    writer = _Writer(diagram, ladder, wording)
    lines = writer.lines(marks_first)
    forced = {entry.forces for line in lines for entry in line.entries} - {""}
    [(blank, sharing)] = Counter(line.blank for line in lines).most_common(1)
    usual_blank = blank if 2 * sharing > len(lines) > 1 and not blank.forces else None  # which is then said once
    rules: list[dict[str, object]] = [
        {"required": any(line.is_required for line in lines)},
        {"forces": forced, "forces_first": forced, "forces_several": len(forced) > 1},
        {"prorate": True} if writer.is_prorated else {"two_totals": True, "usual_blank": usual_blank},
        {"short": writer.has_unsettled, "outside": not diagram.holds_rule},
    ]
    applying = [phrases for rule in rules if (phrases := [phrase for phrase, applies in rule.items() if applies])]
    return SheetPart(name, lines, wording.outcomes, writer.start, applying, usual_blank, [*writer.foot()])


def _parts_of_battery(diagram: Diagram, wording: Wording) -> Iterator[SheetPart]:
    for scale, words in zip(diagram.scales, wording.scales, strict=True):
        own = replace(wording, questions=[wording.questions[test] for test in scale.tests], outcomes=words.outcomes)
        yield _part(words.text, scale.diagram, own, bool(diagram.combine and scale.diagram.limits.required))


def _rules_of_battery(diagram: Diagram, wording: Wording) -> Iterator[Markup]:
    """How the parts of a battery go together."""
    yield said(wording, "parts")
    if sum(len(scale.tests) for scale in diagram.scales) > len(diagram.questions.nodes):
        yield said(wording, "shared")
    if diagram.combine:
        decisive = DECISIVE[diagram.combine]
        bands = "; ".join(f"{words.text}: {words.outcomes[decisive]}" for words in wording.scales)
        outcome, other = wording.outcomes[decisive], wording.outcomes[1 - decisive]
        yield said(wording, "combined", bands=bands, outcome=outcome, other=other)


def sheet(frozen: Frozen, table: Any, title: Any) -> bytes:
    """The sheet of a ladder, or of a battery's ladders, in the words of a `table`."""
    diagram, wording = frozen.diagram, wording_of(frozen, table, title)
    if not diagram.is_ladder:
        raise InputError('Only a ladder fits on a sheet, and this is a diagram. Freeze the plan as a "ladder".')
    if diagram.limits.within is not None:
        raise InputError("A sheet cannot estimate a total, on which a plan with within stops. Make a page.")
    is_plain = all(own.scoring == Scoring() for own in (diagram, *(scale.diagram for scale in diagram.scales)))
    further = (ON_A_BATTERY_SHEET if diagram.scales else {}) | ({} if is_plain else ON_A_SCORED_SHEET)
    wording.warn_of_english(ON_BOTH | ON_SHEET | further)
    parts = [*_parts_of_battery(diagram, wording)] or [_part("", diagram, wording)]
    shared = [rule for rule in parts[0].rules if all(_has_alike(part, parts[0], rule) for part in parts)]
    everything = frozen.costs.total(range(len(diagram.questions.nodes)))
    figures = {"cost": f"{frozen.expected_cost:.3g}", "all": f"{everything:g}", "share": percent(frozen.expected_sdp)}
    promises = [said(wording, "promise", **{slot: figure(text) for slot, text in figures.items()})]
    for name, share in zip(wording.outcomes, frozen.among, strict=True):
        if share is not None:
            promises.append(said(wording, "promise_among", outcome=name, share=figure(percent(share))))
    return rendered(
        "sheet",
        (),
        frozen,
        wording,
        parts=parts,
        shared=shared,
        together=[*_rules_of_battery(diagram, wording)] if diagram.scales else [],
        combined=wording.outcomes if diagram.combine else [],
        promises=promises,
    )


def _has_alike(part: SheetPart, other: SheetPart, rule: list[str]) -> bool:
    """Whether a part has this rule of another, with the same numbers, so that it is said once for both."""
    return rule in part.rules and ("usual_blank" not in rule or part.usual_blank == other.usual_blank)


class _Writer:
    """Writes the lines of a sheet. Where all points are whole, a range names its last total. Others are rounded."""

    def __init__(self, diagram: Diagram, ladder: Ladder, wording: Wording) -> None:
        assert diagram.total is not None
        self._diagram, self._total, self._ladder, self._wording = diagram, diagram.total, ladder, wording
        self._say = partial(said, wording)
        amounts = [self._amounts(test) for test in ladder.tests]
        self._is_whole = not (np.concatenate([[self._total.intercept], *amounts]) % 1).any()
        usual = float(np.median([np.abs(one[np.isfinite(one)]).max(initial=0) or 1 for one in amounts]))
        has_slopes = any(np.isnan(one).any() for one in amounts)  # whose digits a coarser start would waste
        self._decimals = max((_SLOPE_DIGITS if has_slopes else _DIGITS) - 1 - math.floor(math.log10(usual)), 0)
        self.start = self._number(self._total.intercept) if round(self._total.intercept, self._decimals) else None
        self.has_unsettled, self._scoring = False, diagram.scoring
        self._is_complete = {*np.flatnonzero(diagram.reach.any(axis=1)).tolist()} <= {*ladder.tests}
        self.is_prorated = bool(self._scoring.min_answered) and {*self._scoring.counted} <= {*ladder.tests}

    def _amounts(self, test: int) -> np.ndarray:
        """The points that a test can add; NaN stands for those of a measurement with a slope."""
        term, question = self._total.terms[test], self._diagram.questions.nodes[test]
        if question.states or question.is_scale:
            return term.points_and_forces(np.array(question.codes))[0]
        return np.where(term.slopes, np.nan, term.points)[~np.isnan(term.points)]

    def _number(self, value: float) -> str:
        return _figure(np.format_float_positional(round(float(value), self._decimals) + 0.0, trim="-"))

    def lines(self, marks_first: bool) -> list[SheetLine]:
        ladder, lines = self._ladder, []
        least = most = self._total.intercept
        can_force = [self._total.terms[test].can_force for test in ladder.tests]
        has_required = marks_first or ladder.least > 1 or any(can_force)
        for step, (test, bands) in enumerate(zip(ladder.tests, ladder.bands, strict=True)):
            words, amounts = self._wording.questions[test], self._amounts(test)
            amounts = np.append(amounts, [0.0] * (test in self._scoring.gated))
            least, most = least + amounts.min(), most + amounts.max()
            bands = bands if step + 1 >= ladder.least else ()
            stops = [self._stops(bands, outcome, least, most) for outcome in range(len(self._wording.outcomes))]
            text = f"{words.text} ({words.unit})" if words.unit else words.text
            is_required = step < ladder.least
            may_be_forced = is_required and any(can_force[: step + 1])
            entries, blank = self._entries(test), self._blank(test)
            is_marked, skips = has_required and is_required, [*self._skips(test)]
            lines.append(SheetLine(text, is_marked, entries, blank, stops, may_be_forced, skips))
        return lines

    def _skips(self, test: int) -> Iterator[Markup]:
        """What each answer to a gate skips."""
        for gate in self._scoring.gates:
            lines = [figure(str(line)) for line, other in enumerate(self._ladder.tests, 1) if other in gate.skips]
            for code in gate.answers if gate.item == test and lines else ():
                answer = self._wording.questions[test].answers.get(code, state_name(code))
                yield self._say("skips", answer=answer, lines=Markup(", ").join(lines))

    def foot(self) -> Iterator[tuple[Markup, list[list[str]]]]:
        """The cut-offs for each number of missing answers, so that nobody has to prorate, and how to take a mean."""
        total, count = self._total, len(self._scoring.counted)
        for blanks in range(1, self._scoring.most_blanks + 1) if self.is_prorated else ():
            cutoffs = total.intercept + (np.array(total.cutoffs) - total.intercept) * (count - blanks) / count
            cutoffs = np.ceil(cutoffs - total.slack) if self._is_whole else cutoffs
            stops = [[self._totals(low, high)] * int(low < high) for low, high in pairwise([-np.inf, *cutoffs, np.inf])]
            yield self._say("missing", count=figure(str(blanks))), stops
        if self._scoring.is_mean and not total.intercept:
            yield self._say("how_mean", count=figure(str(count))), []

    def _blank(self, test: int) -> SheetEntry:
        """The points that a test counts for without an answer, and which result is then still possible."""
        term, answer = self._total.terms[test], self._say("unavailable")
        forced = [self._wording.outcomes[code] for code in {*term.forces} - {UNFORCED}]
        then = "" if not forced else self._say("none_after") if forced[1:] else self._say("only", outcome=forced[0])
        if self.is_prorated:
            aside = [] if test in self._scoring.counted else [self._say("not_missing")]
            return SheetEntry(answer, "", Markup("; ").join(filter(None, [*aside, then])))
        least, most = term.least, term.most
        if any(gate.item == test for gate in self._scoring.gates) and self._is_complete:
            least, most = self._diagram.reach[test].tolist()
            then = Markup("; ").join(filter(None, [self._say("blank_gate"), then]))
            if least == most:
                return SheetEntry(answer, self._number(least), then)
        if least == most:
            return SheetEntry(answer, self._number(least), "")
        ends = {"low": self._number(least), "high": self._number(most)}
        is_open = math.isinf(least), math.isinf(most)
        if all(is_open) and not term.can_force:
            return SheetEntry(answer, "", self._say("none_after"))
        phrase = "any" if all(is_open) else "at_most" if is_open[0] else "at_least" if is_open[1] else "between"
        return SheetEntry(answer, self._say(phrase, **ends), then)

    def _forced(self, code: int) -> str:
        return "" if code == UNFORCED else self._wording.outcomes[code]

    def _entries(self, test: int) -> list[SheetEntry]:
        """The points of each known answer, and of any other number that the test takes."""
        question, words = self._diagram.questions.nodes[test], self._wording.questions[test]
        points, forces = self._total.terms[test].points_and_forces(np.array([*words.answers]))
        is_text = bool(question.states) and question.cutoffs is None
        answers = [text if is_text or code in words.named else figure(text) for code, text in words.answers.items()]
        entries = list(map(SheetEntry, answers, map(self._number, points), map(self._forced, forces)))
        if not entries:
            return self._ranges(test)
        if words.is_closed or (question.choices and not self._diagram.holds_rule):
            return entries
        return entries + [one._replace(answer=one.answer or self._say("other")) for one in self._ranges(test)]

    def _ranges(self, test: int) -> list[SheetEntry]:
        term, question = self._total.terms[test], self._diagram.questions.nodes[test]
        if len(term.points) > _MOST_RANGES:
            raise InputError(f"The points of {question.name!r} follow a curve, which no sheet holds. Fit it with bins.")
        least, greatest = self._diagram.domains[test].tolist()
        edges, entries = [least, *term.cuts, math.nextafter(greatest, math.inf)], []
        for place, (points, slope, force) in enumerate(zip(term.points, term.slopes, term.forces, strict=True)):
            if not math.isnan(points):
                product = _figure(f"{slope:.{_SLOPE_DIGITS}g}") + " × " + self._say("value")
                added = (" + " if points > 0 else " − ") + self._number(abs(points)) if points else ""
                amount = product + added if slope else self._number(points)
                ends = [*map(_figure, _ends(*edges[place : place + 2]))] or [Markup()]
                values = self._say("both", low=ends[0], high=ends[1]) if ends[1:] else ends[0]
                entries.append(SheetEntry(values, amount, self._forced(force)))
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
            return self._say("any" if high == math.inf else "at_most" if self._is_whole else "below", **ends)
        if high == math.inf:
            return self._say("at_least", **ends)
        if self._is_whole and high - low == 1:
            return ends["low"]
        return self._say("between" if self._is_whole else "from_below", **ends)


def _figure(text: str) -> Markup:
    return figure(text.replace("-", "−"))


def _ends(low: float, high: float) -> list[str]:
    """The ends of a measurement's range. One that is just above a round number stands for that number's own side.

    >>> _ends(45, 65), _ends(math.nextafter(65, 99), math.inf), _ends(1, math.nextafter(1, 2))
    (['≥ 45', '< 65'], ['> 65'], ['1'])
    """
    if high == math.nextafter(low, math.inf):
        return [f"{low:.12g}"]
    parts = []
    for end, signs in ((low, "≥>"), (high, "<≤")):
        if math.isfinite(end):
            before = math.nextafter(end, -math.inf)
            is_after = len(repr(before)) < len(repr(float(end)))
            parts.append(f"{signs[is_after]} {before if is_after else end:.12g}")
    return parts
