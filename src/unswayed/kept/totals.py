"""A classifier as a sum, where its log-odds are one.

It is never looked into. Each test's points are read off cases that differ in that test alone, and their sum must then
give the log-odds of other cases. It is exact only if it does so far outside the past cases too.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from unswayed.core.decider import BLANK, Codes
from unswayed.core.diagrams import UNFORCED, Question, Questionnaire, Term, Total
from unswayed.core.errors import InputError
from unswayed.core.odds import TIE, cut_of, weights_of

if TYPE_CHECKING:
    from unswayed.kept.problem import KeptProblem

_PROBES = 2000
_READABLE = 15.0  # log-odds beyond which a probability has too few digits left
_ADDITIVE = 1e-3  # log-odds by which a sum may miss, as in single precision
_SAME = 1e-7  # and by which one that is called exact may
_FARTHEST = 100.0  # widths of a number's past range, up to which it is probed beyond that


def probed_total(problem: "KeptProblem", drawn: np.ndarray, outcomes: Codes) -> Total | None:
    """The sum, if it holds in made-up cases with these `drawn` values and these `outcomes`, within the past range."""
    questions = problem.questions
    lows, highs = np.array([question.facts.span or (-np.inf, np.inf) for question in questions.nodes]).T
    drawn, outcomes = drawn[:_PROBES], outcomes[:_PROBES].copy()
    probes = np.where(np.isfinite(drawn), drawn.clip(lows, highs), drawn)
    if (is_moved := (probes != drawn).any(axis=1)).any():
        outcomes[is_moved] = problem.rule.decide(probes[is_moved]).outcomes
    if problem.rule.decide(probes[:1]).probabilities is None:
        return None

    def log_odds(cases: np.ndarray) -> np.ndarray:
        probabilities = problem.rule.decide(cases, is_real=True).probabilities  # by the rule itself, and no replica
        assert probabilities is not None
        return weights_of(*probabilities.T[::-1])

    wanted = log_odds(probes)
    base = probes[np.abs(wanted).argmin()]
    if not abs(level := float(wanted[np.abs(wanted).argmin()])) < _READABLE:
        return None
    terms = []
    for test, question in enumerate(questions.nodes):

        def points(values: np.ndarray, test: int = test) -> np.ndarray:
            cases = np.tile(base, (len(values), 1))
            cases[:, test] = values
            return log_odds(cases) - level

        if (term := _probed(question, probes[:, test], points)) is None:
            return None
        blank = float(points(np.array([BLANK]))[0]) if problem.takes_blank[test] else 0.0
        terms.append(term._replace(guess=blank))
    cutoff = cut_of(problem.cut_off) + TIE
    total = Total(tuple(terms), level, (cutoff,), TIE, True)
    sums = level + total.points(probes)[0].sum(axis=1)
    miss = np.abs(sums - wanted)[np.abs(wanted) < _READABLE].max()
    is_same = (sums + TIE >= cutoff) == outcomes
    if not (np.isfinite(sums).all() and miss < _ADDITIVE and is_same[np.abs(sums - cutoff) > _ADDITIVE].all()):
        return None
    is_straight = all(question.states or not term.cuts for question, term in zip(questions.nodes, terms, strict=True))
    is_exact = miss < _SAME and is_same.all() and is_straight and _holds_outside(total, questions, probes, log_odds)
    return total._replace(is_exact=bool(is_exact), miss=0.0 if is_exact else float(miss))


def _holds_outside(
    total: Total, questions: Questionnaire, probes: np.ndarray, log_odds: Callable[[np.ndarray], np.ndarray]
) -> bool:
    """Whether the sum still gives the log-odds once a few or many of each probe's numbers leave their past range."""
    rng, far = np.random.default_rng(0), probes.copy()
    shares = len(questions.nodes) ** -rng.random(len(far))
    for test, question in enumerate(questions.nodes):
        if not question.states and (seen := probes[np.isfinite(probes[:, test]), test]).size:
            low, high, rows = seen.min(), seen.max(), np.flatnonzero(rng.random(len(far)) < shares)
            steps = (high - low or 1.0) * _FARTHEST ** rng.uniform(-1, 1, len(rows))
            steps = steps if (seen % 1).any() else np.ceil(steps)
            far[rows, test] = np.where(rng.random(len(rows)) < 0.5, low - steps, high + steps)
    sums = total.intercept + total.points(far)[0].sum(axis=1)
    with suppress(InputError, OverflowError, ValueError), warnings.catch_warnings(action="ignore"):
        return bool(np.ptp(np.clip([sums, log_odds(far)], -_READABLE, _READABLE), axis=0).max() < _ADDITIVE)
    return False  # The rule fails there.


def _probed(question: Question, seen: np.ndarray, points: Callable[[np.ndarray], np.ndarray]) -> Term | None:
    """The points of each state, or a straight line, or else those of a few choices. A curve is no term."""
    values = np.array(question.codes) if question.codes else np.unique(seen[np.isfinite(seen)])
    if not values.size:
        return Term.of_codes((0.0,), np.zeros(1))
    found = points(values)
    if not question.states and (is_read := np.abs(found) < _READABLE).any():
        (first, last), (low, high) = values[is_read][[0, -1]], found[is_read][[0, -1]]
        slope = float((high - low) / (last - first)) if last > first else 0.0
        if np.abs(low + slope * (values - first) - found)[is_read].max() < _ADDITIVE:
            return Term((), (float(low - slope * first),), (slope,), (UNFORCED,))
    return Term.of_codes(question.codes, found) if question.codes and np.isfinite(found).all() else None
