"""Fitting a ladder: tests in a fixed order, and after each the running totals at which a case stops.

A total stops a case where no answers can change its outcome, or where the made-up cases with such a total end in one
outcome often enough. The next test is the one after which the running total tells most about the full one.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unswayed.core.bins import round_between
from unswayed.core.costs import per_price
from unswayed.core.decider import BLANK
from unswayed.core.diagrams import ALMOST_CERTAIN, HAND_OVER, UNFORCED, Band, Ladder, Questionnaire, Stop, Term, Total
from unswayed.core.gates import gates_first, skipped_by
from unswayed.core.objective import Objective
from unswayed.core.odds import logistic
from unswayed.engines.problem import Problem
from unswayed.policies.freezing.pool import Pool

_ENOUGH_CASES = 1000  # with fewer left on the ladder, a step is fitted to those of an earlier one
_COUNTED_CASES = 8000  # from so many on, shares are counted and need no curve
_ORDERING_CASES = 10_000
_PRIOR_CASES = 20  # that a band's fitted SDP counts for, beside the cases that stop in it
_NEWTON_STEPS, _CONVERGED, _RIDGE = 25, 1e-3, 1e-3
_WIDEST = 12.0  # of a total, in half the distance between its 10% and 90% points; beyond, it would rule the fit
_BLANK_CASES = 10_000  # that a blank's points are estimated from
_NARROWING = 0.02  # of the totals in a band that misses its goal: the least sure, which it then loses
_RARE = 0.002  # of a measurement's points, at each end: what a blank is not expected to hold


def total_with_blanks(problem: Problem, pool: Pool, is_strict: bool) -> Total | None:
    """The problem's total, if any, with what a blank adds: any value if `is_strict`, and otherwise a likely one."""
    if (total := problem.total(*pool)) is None or not total.terms:
        return None
    points, terms = total.points(pool.values[:_BLANK_CASES])[0], []
    sums, last = total.intercept + points.sum(axis=1), len(total.cutoffs)
    takes_blank = problem.blanks == BLANK
    scoring, reach = total.scoring, _with_skips([*map(Term.reach, total.terms, problem.questions.nodes)], total)
    for test, term in enumerate(total.terms):
        if takes_blank[test] and not scoring.min_answered and test not in problem.gating:
            terms.append(term._replace(least=term.guess, most=term.guess))
            continue
        (least, most), own = reach[test].tolist(), points[:, test]
        if not (is_strict or math.isfinite(most - least)):
            least, most = np.quantile(own, [_RARE, 1 - _RARE]).tolist()
        forces = {*term.forces} - {UNFORCED}  # an outcome that it may have forced is as good as any total in its band
        least, most = -math.inf if forces - {last} else least, math.inf if forces - {0} else most
        if test in scoring.telling_blanks:
            least, most = -math.inf, math.inf
        guess = pull = 0.0  # on a network, a blank is no evidence
        if problem.tags.is_learned:
            others = sums - own
            pull = float(np.cov(own, others, bias=True)[0, 1] / others.var()) if others.var() > total.slack**2 else 0.0
            guess = float(own.mean() - pull * others.mean())
        terms.append(term._replace(least=least, most=most, guess=guess, pull=pull))
    return total._replace(terms=tuple(terms))


def _with_skips(reach: Any, total: Total) -> np.ndarray:
    """The least and the most that each test can add, if a gate may also make that nothing."""
    reach, gated = np.array(reach), total.scoring.gated
    reach[gated] = reach[gated].clip([-math.inf, 0], [0, math.inf])
    return reach


def sampled_sdp(share: float) -> float:
    """A share as the SDP of a stop, with few digits, so that like stops are one node."""
    return min(round(float(share), 3 if share < 0.999 else 4), ALMOST_CERTAIN)


class LadderFitter:
    """Fits ladders to the cases of a pool. `place_of` gives a stop its place in the diagram."""

    def __init__(
        self, total: Total, questions: Questionnaire, objective: Objective, pool: Pool, place_of: Callable[[Stop], int]
    ) -> None:
        self._total, self._objective, self._outcomes, self._place_of = total, objective, pool.outcomes, place_of
        self._points, self._forces = total.points(pool.values)
        self._reach, self._gates = _with_skips(total.reach(questions), total), total.scoring.gates
        self._is_prorated = np.zeros(pool.values.shape, bool, order="F")  # at such a blank, a case leaves the bands
        if total.scoring.min_answered:
            self._is_prorated |= np.isinf(pool.values) & ~skipped_by(self._gates, pool.values)
        is_item = np.array([bool(question.facts.scored_by) for question in questions.nodes])
        # A column that is known beforehand adds no points, so on a ladder it could only help to estimate the total.
        self._is_idle = is_item.any() & ~is_item & ~objective.required & (objective.within is None)
        self._count = len(total.cutoffs) + 1
        self._goals = objective.goal_for(np.arange(self._count))
        widest = _WIDEST * _spread(self._points[:_ORDERING_CASES].sum(axis=1))
        middles = np.median(self._points[:_ORDERING_CASES], axis=0)
        self._limits = middles - widest, middles + widest

    def fitted(self, rows: np.ndarray, known: Sequence[int] = ()) -> Ladder | None:
        """The ladder for the pool's `rows`, which have had the `known` tests. None if it would have no test."""
        objective, order = self._objective, list(known)
        seen = np.isin(range(len(self._total.terms)), order) | self._is_idle
        is_forcing = [term.can_force for term in self._total.terms]  # so on paper none is passed over
        for wanted in np.flatnonzero(objective.required | is_forcing).tolist():
            while not seen[wanted]:
                order.append(test := self._gate_before(wanted, seen))
                seen[test] = True
        points, outcomes = self._points[rows], self._outcomes[rows]
        is_prorated = self._is_prorated[rows]
        is_going = (self._forces[rows][:, order] == UNFORCED).all(axis=1) & ~is_prorated[:, order].any(axis=1)
        totals = self._total.intercept + points[:, order].sum(axis=1)
        least, basis = max(len(order), 1), np.flatnonzero(is_going if is_going.any() else ~is_going)
        steps: list[tuple[Band, ...]] = [()] * max(len(order) - 1, 0)
        while True:
            usable = objective.allowed & ~seen & objective.affordable(seen[None])[0]
            due = objective.due(seen) if order else usable & objective.costs.is_free
            if order and due.any():  # No case stops within a bundle.
                steps.append(())
            elif order:
                bands, stopped = self._bands(totals, outcomes, basis, is_going, seen, not usable.any())
                steps.append(bands)
                is_going &= ~stopped
            if not usable.any():
                return Ladder(tuple(order), tuple(steps), least) if order else None
            basis = np.flatnonzero(is_going) if is_going.sum() >= _ENOUGH_CASES else basis
            test = int(due.argmax()) if due.any() else self._next(points[basis[:_ORDERING_CASES]], seen, usable)
            order.append(test := self._gate_before(test, seen))
            seen[test], totals = True, totals + points[:, test]
            if is_prorated[:, test].any():
                is_going &= ~is_prorated[:, test]
                basis = kept if (kept := basis[~is_prorated[basis, test]]).size else basis

    def _gate_before(self, test: int, seen: np.ndarray) -> int:
        return int(gates_first(self._gates, np.array([test]), ~seen[None])[0])

    def _next(self, points: np.ndarray, seen: np.ndarray, usable: np.ndarray) -> int:
        """The purchase that, for its price, best lowers the full total's spread about its line on the running one."""
        points = points.clip(*self._limits)
        points -= points.mean(axis=0)
        running, full = points @ seen, points.sum(axis=1)
        for fields in map(list, self._objective.costs.bundles):
            points[:, fields] = (points[:, fields] @ usable[fields])[:, None]
        tiny = np.finfo(float).tiny + np.finfo(float).eps * (full @ full)
        joint = running @ full + full @ points
        spread = running @ running + 2 * running @ points + np.einsum("ij,ij->j", points, points)
        before = max(running @ full, 0) ** 2 / (running @ running + tiny)
        gains = (np.maximum(joint, 0) ** 2 / (spread + tiny) - before) / (full @ full + tiny)
        worth = per_price(gains, self._objective.costs.prices(seen[None])[0])
        return int(np.where(usable, worth, -1.0).argmax())

    def _bands(
        self,
        totals: np.ndarray,
        outcomes: np.ndarray,
        basis: np.ndarray,
        is_going: np.ndarray,
        seen: np.ndarray,
        is_last: bool,
    ) -> tuple[tuple[Band, ...], np.ndarray]:
        """One step's bands, fitted to the cases in `basis`, and the cases that they stop."""
        slack, stopped, bands = self._total.slack, np.zeros(len(totals), bool), []
        sdp = 1.0 if self._total.is_exact else ALMOST_CERTAIN
        for outcome, low, high in self._certain(~seen):
            bands.append(Band(low, high, self._place_of(Stop(outcome, sdp, True))))
            stopped |= (low <= totals + slack) & (totals + slack < high)
        if seen.all() and (miss := self._total.miss):  # So close to a cut-off, only the rule can tell.
            bands += [Band(at - miss, at + miss, self._place_of(HAND_OVER)) for at in self._total.cutoffs]
        if seen.all() or not (is_last or self._goals.min() <= ALMOST_CERTAIN):
            return tuple(bands), stopped
        scored = basis[outcomes[basis] < self._count]  # The others will have too few answers.
        basis, share = (scored, len(scored) / len(basis)) if scored.size else (basis, 0.0)
        levels, chances = _chances(totals[basis], outcomes[basis], self._count, slack)
        chances *= share
        is_met = (chances >= self._goals) & (self._goals <= ALMOST_CERTAIN)
        is_met &= self._objective.keeps_floors(chances[:, None], np.arange(self._count))
        ranges = [(outcome, np.flatnonzero(is_met[:, outcome]), True) for outcome in range(self._count)]
        if is_last:
            best = np.maximum.accumulate(chances.argmax(axis=1))
            ranges += [(outcome, np.flatnonzero(best == outcome), False) for outcome in range(self._count)]
        for number, (outcome, places, reached) in enumerate(ranges):
            while places.size:  # A band is narrowed until the cases that really stop in it meet the goal.
                first, last, is_rest = places[0], places[-1], number >= self._count
                low, high = _edge(levels, first, slack), _edge(levels, last + 1, slack)
                low = -math.inf if first == 0 and (is_rest or outcome == 0) else low
                high = math.inf if last == len(levels) - 1 and (is_rest or outcome == self._count - 1) else high
                if any(band.low <= low and high <= band.high for band in bands):
                    break
                is_in, own = (low <= totals + slack) & (totals + slack < high), chances[places, outcome]
                agrees, prior = outcomes[is_in & is_going & ~stopped] == outcome, own.mean() if is_rest else own.min()
                share = (agrees.sum() + _PRIOR_CASES * prior) / (len(agrees) + _PRIOR_CASES)
                if is_rest or share >= self._goals[outcome]:
                    bands.append(Band(low, high, self._place_of(Stop(outcome, sampled_sdp(share), reached))))
                    stopped |= is_in
                    break
                places = places[own > np.quantile(own, _NARROWING)]
        return tuple(bands), stopped

    def _certain(self, unseen: np.ndarray) -> list[tuple[int, float, float]]:
        """Each outcome that some totals have whatever the `unseen` tests show, with the range of those totals."""
        total, scoring = self._total, self._total.scoring
        count, left = (
            max(len(scoring.counted), 1),
            int(unseen[list(scoring.counted)].sum()) * bool(scoring.min_answered),
        )
        if left > scoring.most_blanks:
            return []
        least, most = self._reach[np.intersect1d(np.flatnonzero(unseen), scoring.counted) if left else unseen].T
        least, most, blanks = np.sort(least), -np.sort(-most), range(left + 1)  # of which the last may turn out blank
        needs = np.array(
            [[cutoff - (cutoff - total.intercept) * lost / count for cutoff in total.cutoffs] for lost in blanks]
        )
        lows = [-math.inf, *(needs - [[least[: len(least) - lost].sum()] for lost in blanks]).max(axis=0).tolist()]
        highs = [*(needs - [[most[: len(most) - lost].sum()] for lost in blanks]).min(axis=0).tolist(), math.inf]
        bands = zip(
            range(self._count), np.add(lows, total.miss).tolist(), np.subtract(highs, total.miss).tolist(), strict=True
        )
        return [(outcome, low, high) for outcome, low, high in bands if low < high]


def _edge(levels: np.ndarray, place: int, slack: float) -> float:
    """Where the totals from ``levels[place]`` on begin."""
    if 0 < place < len(levels):
        return round_between(float(levels[place - 1]), float(levels[place]))
    return float(levels[0] if place == 0 else levels[-1] + 2 * slack)


def _spread(totals: np.ndarray) -> float:
    """Half the distance between the 10% and 90% points, but never 0."""
    low, high = np.quantile(totals, [0.1, 0.9])
    return float(high - low) / 2 or float(totals.std()) or 1.0


def _chances(totals: np.ndarray, outcomes: np.ndarray, count: int, slack: float) -> tuple[np.ndarray, np.ndarray]:
    """The different totals, and at each the chance of each outcome. A higher total never makes a lower one likelier."""
    from scipy.optimize import isotonic_regression

    order = np.argsort(totals)
    totals, outcomes = totals[order], outcomes[order]
    firsts = np.flatnonzero(np.diff(totals, prepend=-np.inf) > 4 * slack)
    levels, cases = totals[firsts], np.diff(firsts, append=len(totals)).astype(float)
    scaled = ((levels - totals[len(totals) // 2]) / _spread(totals)).clip(-_WIDEST, _WIDEST)
    above = [np.ones(len(levels))]
    for outcome in range(1, count):
        hits = np.add.reduceat((outcomes >= outcome).astype(float), firsts)
        is_counted = len(totals) >= _COUNTED_CASES
        shares = isotonic_regression(hits / cases, weights=cases).x if is_counted else _curve(scaled, hits, cases)
        above.append(np.minimum(shares, above[-1]))
    return levels, -np.diff([*above, np.zeros(len(levels))], axis=0).T


def _curve(levels: np.ndarray, hits: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """A rising logistic curve, by Newton's method: thousands are fitted, and a library's call would take too long."""
    terms, weights = np.stack([np.ones(len(levels)), levels]), np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        shares = logistic(weights @ terms)
        slope = terms @ (hits - cases * shares) - _RIDGE * weights
        step = np.linalg.solve((terms * (cases * shares * (1 - shares))) @ terms.T + _RIDGE * np.eye(2), slope)
        weights += step / max(1.0, np.abs(step).max() / (2 + np.abs(weights).max()))  # damped, or it may overshoot
        if np.abs(step).max() < _CONVERGED * (1 + np.abs(weights).max()):
            break
    return logistic(weights @ terms) if weights[1] > 0 else np.full(len(levels), hits.sum() / cases.sum())
