"""Following a frozen diagram. The page's script, io/pages/templates/follow.js, does the same for one case."""

from typing import NamedTuple

import numpy as np

from unswayed.core.diagrams import UNFORCED, Ask, Diagram, Ladder, Stop, Total
from unswayed.core.errors import InputError
from unswayed.core.protocols import STOP

UNDECIDED = -1


class Ends(NamedTuple):
    """Where each case got to: the `test` that it waits for, or else STOP and its `outcome`. An unknown `sdp` is NaN.

    `turns` has the turn at which each test was asked for, from 1, and `node` the last node of the way.
    """

    outcome: np.ndarray
    sdp: np.ndarray
    reached: np.ndarray
    test: np.ndarray
    turns: np.ndarray
    node: np.ndarray


def follow(diagram: Diagram, values: np.ndarray, waiting: np.ndarray | None = None) -> Ends:
    """`values` has a column for each test, and is not finite where that cannot be had or is still `waiting`.

    Without `waiting` they are past cases, which reveal only what is asked. With it, all that they hold has been given,
    so an answer that forces an outcome does so even if it is not asked for.
    """
    walk = _Walk(diagram, values, waiting)
    arrivals: dict[int, list[np.ndarray]] = {len(diagram.nodes) - 1: [np.arange(len(values))]}
    for place in range(len(diagram.nodes) - 1, -1, -1):
        if not arrivals:
            break
        if place not in arrivals:
            continue
        rows, node = np.concatenate(arrivals.pop(place)), diagram.nodes[place]
        walk.ends.node[rows] = place
        if isinstance(node, Stop):
            walk.stop(rows, node)
        elif isinstance(node, Ladder):
            walk.climb(rows, node)
        else:
            rows, places = walk.branch(rows, node)
            for then in np.unique(places).tolist():
                arrivals.setdefault(then, []).append(rows[places == then])
    walk.force()
    return walk.ends


def full_outcomes(total: Total, values: np.ndarray) -> np.ndarray:
    """The rule's own decision on all that each row holds; UNDECIDED where its blanks leave that open."""
    low, high = np.full((2, len(values)), total.intercept + total.slack)
    forced, could_force = np.full((2, len(values)), UNFORCED)
    for term, column in zip(total.terms, values.T, strict=True):
        is_had = np.isfinite(column)
        points, forces = term.of(np.where(is_had, column, 0.0))
        low, high = low + np.where(is_had, points, term.least), high + np.where(is_had, points, term.most)
        forced = np.maximum(forced, np.where(is_had, forces, UNFORCED))
        could_force = np.maximum(could_force, np.where(is_had, UNFORCED, max(term.forces)))
    first, last = (np.searchsorted(total.cutoffs, end, side="right") for end in (low, high))
    by_total = np.where((first == last) & ~np.isnan(low), first, UNDECIDED)
    return np.where(forced == UNFORCED, by_total, np.where(forced >= could_force, forced, UNDECIDED))


class _Walk:
    def __init__(self, diagram: Diagram, values: np.ndarray, waiting: np.ndarray | None) -> None:
        count = len(values)
        self._diagram, self._values, self._waiting = diagram, values, waiting
        self._terms = diagram.total.terms if diagram.total else ()
        self._forcing = [test for test, term in enumerate(self._terms) if max(term.forces) != UNFORCED]
        self._asked = np.zeros(count, np.int16)
        self.ends = Ends(
            outcome=np.full(count, UNDECIDED),
            sdp=np.full(count, np.nan),
            reached=np.zeros(count, bool),
            test=np.full(count, STOP),
            turns=np.zeros(values.shape, np.int16),
            node=np.zeros(count, np.intp),
        )

    def _ask(self, rows: np.ndarray, test: int) -> np.ndarray:
        """Which of the rows go on: all but those that wait for this test."""
        goes_on = np.ones(len(rows), bool) if self._waiting is None else ~self._waiting[rows, test]
        self.ends.test[rows[~goes_on]] = test
        new = rows[goes_on & (self.ends.turns[rows, test] == 0)]
        self._asked[new] += 1
        self.ends.turns[new, test] = self._asked[new]
        return goes_on

    def stop(self, rows: np.ndarray, stop: Stop) -> None:
        self.ends.outcome[rows], self.ends.reached[rows] = stop.outcome, stop.reached
        self.ends.sdp[rows] = np.nan if stop.sdp is None else stop.sdp

    def branch(self, rows: np.ndarray, ask: Ask) -> tuple[np.ndarray, np.ndarray]:
        """The rows that go on, and the node that each goes to."""
        rows = rows[self._ask(rows, ask.test)]
        values, choices = self._values[rows, ask.test], self._diagram.questions.nodes[ask.test].choices
        places = np.take(ask.then, np.searchsorted(ask.cuts, values, side="right"))
        if choices and self._diagram.common_ladder is not None:
            places[~np.isin(values, choices)] = self._diagram.common_ladder
        return rows, np.where(np.isfinite(values), places, ask.blank)

    def _points(self, test: int, values: np.ndarray) -> np.ndarray:
        points = self._terms[test].of(values)[0]
        if np.isnan(points).any():
            name = self._diagram.questions.nodes[test].name
            raise InputError(f"The score has no points for {values[np.isnan(points)][0]:g} in {name!r}.")
        return points

    def climb(self, rows: np.ndarray, ladder: Ladder) -> None:
        """A case with blanks stops only where it would whatever they held."""
        assert self._diagram.total is not None
        totals = np.full(len(rows), self._diagram.total.intercept + self._diagram.total.slack, float)
        blanks = np.zeros((4, len(rows)))  # the sums of their terms' least, most, guess and pull
        for count, (test, bands) in enumerate(zip(ladder.tests, ladder.bands, strict=True), start=1):
            if not (goes_on := self._ask(rows, test)).all():
                rows, totals, blanks = rows[goes_on], totals[goes_on], blanks[:, goes_on]
            values, term = self._values[rows, test], self._terms[test]
            is_had = np.isfinite(values)
            totals[is_had] += self._points(test, values[is_had])
            blanks[:, ~is_had] += np.array([[term.least], [term.most], [term.guess], [term.pull]])
            if count < ladder.least:
                continue
            forced, is_over = self._forced(rows)
            lowest, highest = totals + blanks[:2]
            for band in bands:
                is_in = (band.low <= lowest) & ((highest < band.high) | (band.high == np.inf))
                is_in &= ~is_over & (forced == UNFORCED)
                self.stop(rows[is_in], self._stop_at(band.stop))
                is_over |= is_in
            rows, totals, blanks = rows[~is_over], totals[~is_over], blanks[:, ~is_over]
            if not rows.size:
                return
        least, most, guess, pull = blanks
        guessed = totals + np.clip(guess + pull * totals, least, most)
        for band in reversed(ladder.bands[-1]):
            is_in = (band.low <= guessed) & (guessed < band.high)
            self.stop(rows[is_in], Stop(self._stop_at(band.stop).outcome, None, False))

    def _stop_at(self, place: int) -> Stop:
        stop = self._diagram.nodes[place]
        assert isinstance(stop, Stop)
        return stop

    def _forced(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcome that each row's answers force, and whether no other answer could force a later one."""
        forced, could_force = np.full((2, len(rows)), UNFORCED)
        for test in self._forcing:
            values, term = self._values[rows, test], self._terms[test]
            is_known = np.isfinite(values) & ((self.ends.turns[rows, test] > 0) | (self._waiting is not None))
            forced[is_known] = np.maximum(forced[is_known], term.of(values[is_known])[1])
            could_force[~is_known] = np.maximum(could_force[~is_known], max(term.forces))
        return forced, (forced != UNFORCED) & (forced >= could_force)

    def force(self) -> None:
        rows = np.flatnonzero(self.ends.test == STOP)
        forced, is_final = self._forced(rows)
        for outcome in np.unique(forced[forced != UNFORCED]).tolist():
            self.stop(rows[(forced == outcome) & (self.ends.outcome[rows] != outcome)], Stop(outcome, None, False))
            self.stop(rows[(forced == outcome) & is_final], Stop(outcome, 1.0, True))
