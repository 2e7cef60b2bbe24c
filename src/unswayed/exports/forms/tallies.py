"""What a score makes of the answers so far, as expressions. It is core/scoring.py for a case that is not known yet."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unswayed.core.decider import UNSCORED
from unswayed.core.diagrams import UNFORCED, Diagram, Question, Term
from unswayed.core.gates import Gate
from unswayed.exports.forms.expressions import (
    ENDLESS,
    Expression,
    all_of,
    any_of,
    at_least,
    below,
    by_range,
    choose,
    equals,
    first_of,
    negated,
    none_of,
    times,
    total_of,
)
from unswayed.policies.following import counts_blank

OPEN = -9  # in place of an outcome, while a case goes on
UNSETTLED = -8  # and in place of one that is only the likeliest, which no form shows
LOW, HIGH = 0, 1


class Answer(NamedTuple):
    """Whether a test `was_asked`, and whether it `is_known` then. Only if so does its `code` mean anything."""

    was_asked: Expression = False
    is_known: Expression = False
    code: Expression = 0


def is_skipped(test: int, gates: tuple[Gate, ...], answers: Mapping[int, Answer]) -> Expression:
    """Whether the answer to one of its gates skips a test."""
    own = [(answers[gate.item], gate.answers) for gate in gates if test in gate.skips]
    return any_of(*(all_of(gate.is_known, any_of(*(equals(gate.code, at) for at in codes))) for gate, codes in own))


def _finite(points: float) -> float:
    return min(max(float(points), -ENDLESS), ENDLESS)


def _points(term: Term, question: Question, code: Expression) -> Expression:
    """The points of an answer. Where those of a closed scale lie on a line, as is usual, that is their formula."""
    if (question.states or question.is_scale) and len(codes := np.array(question.codes)) > 1:
        points = term.points_and_forces(codes)[0]
        slope = float((points[1] - points[0]) / (codes[1] - codes[0]))
        if (points == (start := float(points[0] - slope * codes[0])) + slope * codes).all():
            return total_of([times(code, slope), start])
    pieces = zip(np.nan_to_num(term.points).tolist(), term.slopes, strict=True)
    return by_range(code, term.cuts, [total_of([times(code, slope), points]) for points, slope in pieces])


class Item:
    """A test of a score at one point of a form. `would_be_open` says that, if it is not known, it may yet be."""

    is_pending: Expression = False  # whether a gate may yet skip it

    def __init__(self, diagram: Diagram, test: int, answers: Mapping[int, Answer]) -> None:
        self.term, self._reach, answer = diagram.terms[test], diagram.reach[test], answers[test]
        self.is_known, self.code, self._usual_ends = answer.is_known, answer.code, diagram.usual_ends[:, test]
        self.points = _points(self.term, diagram.questions.nodes[test], answer.code)
        self.is_skipped = is_skipped(test, diagram.scoring.gates, answers)
        self._has_guess = all_of(answer.was_asked, self.term.takes_blank)
        self._blank_counts = all_of(answer.was_asked, counts_blank(diagram)[test])
        is_prorated = all_of(answer.was_asked, bool(diagram.scoring.min_answered))
        self.would_be_open = none_of(self.is_skipped, self._has_guess, is_prorated)
        self.is_unseen = none_of(self.is_known, self.is_skipped, self._has_guess)
        self.is_blank = all_of(self.is_unseen, is_prorated)
        self.is_open = all_of(negated(self.is_known), self.would_be_open)
        is_gate = any(gate.item == test for gate in diagram.scoring.gates)  # which, if it is blank, skips nothing
        self.is_awaited = all_of(self.is_open, negated(all_of(is_gate, answer.was_asked)))

    def forces(self, outcome: int) -> Expression:
        is_forcing = [force == outcome for force in self.term.forces]
        return all_of(self.is_known, by_range(self.code, self.term.cuts, is_forcing))

    def utmost(self, side: int) -> Expression:
        """The least or the most that it can add in the end."""
        guess = choose(self._has_guess, self.term.guess, 0)
        own = choose(self.is_known, self.points, choose(self.would_be_open, _finite(self._reach[side]), guess))
        return _or_nothing(own, self.is_pending, side)

    def on_rung(self, side: int) -> Expression:
        """The least or the most that it counts for on a ladder, from its own rung on."""
        lacking = _finite((self.term.least, self.term.most)[side])
        return choose(self.is_known, self.points, choose(self.is_skipped, 0, lacking))

    def beyond(self, side: int) -> Expression:
        """How far its answer, or a blank that counts, goes to one side of the usual end on the other."""
        start = _finite(self._usual_ends[HIGH - side])
        answered, blank = (_or_nothing(total_of([own, -start]), True, side) for own in (self.points, self.term.guess))
        return choose(self.is_known, answered, choose(all_of(self._blank_counts, negated(self.is_skipped)), blank, 0))


def _or_nothing(amount: Expression, may_vanish: Expression, side: int) -> Expression:
    """The amount, or 0 if it `may_vanish` and that lies further to this side."""
    return choose(all_of(may_vanish, below(amount, 0) if side == HIGH else below(0, amount)), 0, amount)


class Tally:
    """A score at one point of a form. Its sums run in the order of the `answers`."""

    def __init__(self, diagram: Diagram, answers: Mapping[int, Answer]) -> None:
        assert diagram.total is not None
        self._total, self._scoring = diagram.total, diagram.scoring
        self.items = {test: Item(diagram, test, answers) for test in answers}
        for test, item in self.items.items():
            gates = [self.items[gate.item].is_awaited for gate in self._scoring.gates if test in gate.skips]
            item.is_pending = all_of(negated(item.is_skipped), any_of(*gates))
        self._forcing = [item for item in self.items.values() if item.term.can_force]
        self._counted = [item for test, item in self.items.items() if test in self._scoring.counted]
        self.forcible = sorted({force for item in self._forcing for force in item.term.forces} - {UNFORCED})

    @cached_property
    def is_forced(self) -> Expression:
        return any_of(*(item.forces(outcome) for item in self._forcing for outcome in self.forcible))

    def threatens(self, outcome: int) -> Expression:
        """Whether an answer that the case lacks could force this outcome."""
        return any_of(*(item.is_unseen for item in self._forcing if outcome in item.term.forces))

    def may_lean(self, outcome: int) -> Expression:
        """Whether, of two outcomes, this one may be the likelier: by a forcing answer, or else by the total."""
        forced = [(any_of(*(item.forces(at) for item in self._forcing)), at == outcome) for at in (HIGH, LOW)]
        is_high = self._reaches(self._total.cutoffs[0], outcome)
        return first_of(forced, is_high if outcome == HIGH else negated(is_high))

    def range(self, is_climbed: Mapping[int, Expression]) -> tuple[Expression, Expression]:
        """The lowest and the highest points on a ladder, allowing for blanks and for answers further up."""
        low, high = (
            total_of(choose(is_climbed[at], item.on_rung(side), item.beyond(side)) for at, item in self.items.items())
            for side in (LOW, HIGH)
        )
        return low, high

    @cached_property
    def settled(self) -> Expression:
        """The decision that nothing to come can change, or OPEN."""
        forcing, outcomes = self._forcing, self.forcible
        pending = {at: any_of(*(all_of(item.is_pending, item.forces(at)) for item in forcing)) for at in outcomes}
        threats = {at: any_of(self.threatens(at), pending[at]) for at in outcomes}
        cases = [
            (
                any_of(*(all_of(negated(item.is_pending), item.forces(at)) for item in forcing)),
                choose(any_of(*(threats[other] for other in outcomes if other > at)), OPEN, at),
            )
            for at in reversed(outcomes)
        ]
        if self._scoring.min_answered:
            has_failed = self._are_too_many([all_of(one.is_blank, negated(one.is_pending)) for one in self._counted])
            may_be_forced = any_of(*pending.values(), *(item.is_open for item in forcing))
            cases.append((has_failed, choose(may_be_forced, OPEN, UNSCORED)))
            cases.append((self._are_too_many([item.is_unseen for item in self._counted]), OPEN))
        floors = [True, *(self._reaches(cutoff, LOW) for cutoff in self._total.cutoffs)]
        ceilings = [*(negated(self._reaches(cutoff, HIGH)) for cutoff in self._total.cutoffs), True]
        for band, ends in enumerate(zip(floors, ceilings, strict=True)):
            cases.append((all_of(*ends, none_of(*(threats[at] for at in outcomes if at != band))), band))
        return first_of(cases, OPEN)

    def _are_too_many(self, blanks: list[Expression]) -> Expression:
        return below(self._scoring.most_blanks, total_of(choose(is_blank, 1, 0) for is_blank in blanks))

    def _reaches(self, cutoff: float, side: int) -> Expression:
        """Whether the lowest or the highest total that the case can end with reaches a cut-off.

        A prorated total does if its answers' points, each taken n times, exceed the cut-off by 0 or more in all. So an
        item that may turn out blank adds its excess or nothing, and no sorting is needed.
        """
        if not self._scoring.min_answered:
            return at_least(total_of(item.utmost(side) for item in self.items.values()), cutoff - self._total.start)
        count, needed, excesses = len(self._counted), cutoff - self._total.intercept, []
        for item in self._counted:
            excess = total_of([times(item.utmost(side), count), -needed])
            is_gone = all_of(item.is_blank, negated(item.is_pending))
            excesses.append(choose(is_gone, 0, _or_nothing(excess, item.is_unseen, side)))
        return at_least(total_of(excesses), -self._total.slack * count)
