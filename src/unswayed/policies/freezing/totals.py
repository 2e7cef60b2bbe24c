"""The running total of a rule that has one: a score's points, or log-odds that are a sum over the tests.

Log-odds are found by probing, so a user's classifier is never looked into. Each test's points are read off cases that
differ in that test alone, and their sum must then give the log-odds of other cases.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unswayed.core.diagrams import UNFORCED, Question, Questions, Term, Total
from unswayed.core.odds import TIE, cut_of, weights_of
from unswayed.core.protocols import BLANK
from unswayed.policies.freezing.pool import Pool
from unswayed.kept.problem import KeptProblem
from unswayed.networks.problem import ThresholdProblem
from unswayed.kept.rules.points import PointsRule
from unswayed.kept.scores.problem import ScoreProblem

DECISIVE = 1e6  # the points of a result that rules a class out
_PROBES = 2000
_READABLE = 15.0  # log-odds beyond which a probability has too few digits left
_ADDITIVE = 1e-3  # log-odds by which a sum may miss, as in single precision
_SAME = 1e-7  # and by which one that is called exact may
_KNOTS, _FAR = 48, np.array([0.1, 0.3, 1, 3])  # of a curve: among its values, and so many of their spans beyond
_RARE = 0.002  # of a measurement's points, at each end: what a blank is not expected to hold


def total_of(problem: Any, questions: Questions, pool: Pool, is_strict: bool) -> Total | None:
    """If `is_strict`, a blank may hold any value at all, and not only one that the population makes likely."""
    total = None
    if isinstance(problem, ScoreProblem):
        total = _of_score(problem.rule, questions)
    elif len(problem.outcomes) == 2 and isinstance(problem, KeptProblem):
        total = _of_classifier(problem, questions, pool)
    elif isinstance(problem, ThresholdProblem) and all(len(part) == 1 for part in problem.partition):
        total = _of_network(problem, questions, pool)
    if total is None or not total.terms:
        return None
    return total._replace(terms=tuple(_with_blanks(problem, total, questions, pool, is_strict)))


def points_of(total: Total, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each case's points for each test, and the outcome that each answer forces. A BLANK has the rule's own points."""
    points, forces = np.empty(values.shape, order="F"), np.empty(values.shape, np.int16, order="F")
    for test, term in enumerate(total.terms):
        is_had = np.isfinite(values[:, test])
        own, forced = term.of(np.where(is_had, values[:, test], 0.0))
        points[:, test], forces[:, test] = np.where(is_had, own, term.guess), np.where(is_had, forced, UNFORCED)
    return points, forces


def _steps(codes: Any, points: np.ndarray, forces: Any = UNFORCED) -> Term:
    """Each code has its own points."""
    forces = np.broadcast_to(forces, len(points)).tolist()
    return Term(tuple(codes[1:]), tuple(points.tolist()), (0.0,) * len(points), tuple(forces))


def _of_score(rule: PointsRule, questions: Questions) -> Total:
    terms = []
    for item, (spans, question) in enumerate(zip(rule.items, questions.nodes, strict=True)):
        if question.states:
            terms.append(_steps(question.codes, *rule.points_of(item, np.array(question.codes))))
            continue
        cuts = sorted({float(end) for span in spans for end in span[:2] if math.isfinite(end)})
        parts = [
            next((span[2:] for span in spans if span.low <= start < span.high), (math.nan, 0.0, UNFORCED))
            for start in (-math.inf, *cuts)
        ]
        terms.append(Term(tuple(cuts), *zip(*parts, strict=True)))
    return Total(tuple(terms), rule.intercept, rule.cutoffs, rule.slack, True)


def _of_network(problem: ThresholdProblem, questions: Questions, pool: Pool) -> Total | None:
    if not math.isfinite(prior := problem.log_odds):
        return None
    terms = []
    for test, question in enumerate(questions.nodes):
        knots = np.array(question.codes) if question.states else _knots(pool.values[:, test])
        weights = problem.log_odds_of(problem.cases((test,), knots[:, None])) - prior
        weights = np.nan_to_num(weights, posinf=DECISIVE, neginf=-DECISIVE)
        terms.append(_steps(question.codes, weights) if question.states else _curve(knots, weights))
    is_exact = all(question.states for question in questions.nodes)
    return Total(tuple(terms), prior, (problem.cut + TIE,), TIE, is_exact)


def _knots(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    ranks = (1 - np.cos(np.linspace(0, np.pi, _KNOTS))) / 2  # closer together in the tails, where values are sparse
    return np.unique([*(low - (high - low) * _FAR), *np.quantile(values, ranks), *(high + (high - low) * _FAR)])


def _curve(knots: np.ndarray, points: np.ndarray) -> Term:
    """Straight pieces through the knots, of which the outer ones go on for ever."""
    slopes = np.diff(points) / np.diff(knots)
    starts = points[:-1] - slopes * knots[:-1]
    return Term(tuple(knots[1:-1].tolist()), tuple(starts.tolist()), tuple(slopes.tolist()), (UNFORCED,) * len(slopes))


def _of_classifier(problem: KeptProblem, questions: Questions, pool: Pool) -> Total | None:
    probes = pool.values[:_PROBES]
    if problem.rule.decide(probes[:1]).probabilities is None:
        return None

    def log_odds(cases: np.ndarray) -> np.ndarray:
        return weights_of(*problem.rule.decide(cases).probabilities.T[::-1])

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
    cutoff = cut_of(problem.rule.threshold or 0.5) + TIE
    total = Total(tuple(terms), level, (cutoff,), TIE, True)
    sums = level + points_of(total, probes)[0].sum(axis=1)
    miss = np.abs(sums - wanted)[np.abs(wanted) < _READABLE].max()
    is_same = (sums + TIE >= cutoff) == pool.outcomes[:_PROBES]
    if not (np.isfinite(sums).all() and miss < _ADDITIVE and is_same[np.abs(sums - cutoff) > _ADDITIVE].all()):
        return None
    is_straight = all(question.states or not term.cuts for question, term in zip(questions.nodes, terms, strict=True))
    return total._replace(is_exact=bool(miss < _SAME and is_same.all() and is_straight))


def _probed(question: Question, seen: np.ndarray, points: Callable[[np.ndarray], np.ndarray]) -> Term | None:
    """The points of each state, or a straight line, or else those of a few choices. A curve is no term."""
    values = np.array(question.codes) if question.codes else np.unique(seen[np.isfinite(seen)])
    if not values.size:
        return _steps((0.0,), np.zeros(1))
    found = points(values)
    if not question.states and (is_read := np.abs(found) < _READABLE).any():
        (first, last), (low, high) = values[is_read][[0, -1]], found[is_read][[0, -1]]
        slope = float((high - low) / (last - first)) if last > first else 0.0
        if np.abs(low + slope * (values - first) - found)[is_read].max() < _ADDITIVE:
            return Term((), (float(low - slope * first),), (slope,), (UNFORCED,))
    return _steps(question.codes, found) if question.codes and np.isfinite(found).all() else None


def _with_blanks(problem: Any, total: Total, questions: Questions, pool: Pool, is_strict: bool) -> list[Term]:
    """The terms with what each adds where its test cannot be had."""
    points, terms = points_of(total, pool.values[: 5 * _PROBES])[0], []
    sums, last = total.intercept + points.sum(axis=1), len(total.cutoffs)
    for test, (term, question) in enumerate(zip(total.terms, questions.nodes, strict=True)):
        if isinstance(problem, KeptProblem) and problem.takes_blank[test]:
            terms.append(term._replace(least=term.guess, most=term.guess))
            continue
        (least, most), own = term.reach(question), points[:, test]
        if not (is_strict or math.isfinite(most - least)):
            least, most = np.quantile(own, [_RARE, 1 - _RARE]).tolist()
        forces = {*term.forces} - {UNFORCED}  # an outcome that it may have forced is as good as any total in its band
        least, most = -math.inf if forces - {last} else least, math.inf if forces - {0} else most
        guess = pull = 0.0  # on a network, a blank is no evidence
        if isinstance(problem, KeptProblem):
            others = sums - own
            pull = float(np.cov(own, others, bias=True)[0, 1] / others.var()) if others.var() > total.slack**2 else 0.0
            guess = float(own.mean() - pull * others.mean())
        terms.append(term._replace(least=least, most=most, guess=guess, pull=pull))
    return terms
