"""A threshold on naive Bayes as a sum: the log-odds, to which each test adds its weight of evidence."""

import math
from typing import TYPE_CHECKING

import numpy as np

from unswayed.core.diagrams import UNFORCED, Term, Total
from unswayed.core.odds import TIE

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem

DECISIVE = 1e6  # the points of a result that rules a class out
_NEAR = 3.0  # log-odds from the threshold, within which cases show how far the sum can miss there
_KNOTS, _FAR = 48, np.array([0.1, 0.3, 1, 3])  # of a curve: among its values, and so many of their spans beyond


def total_of(problem: "ThresholdProblem", values: np.ndarray) -> Total | None:
    """The sum, whose curves pass through the `values` of made-up cases. None where the evidence settles the class."""
    questions = problem.questions
    if not math.isfinite(prior := problem.log_odds):
        return None
    terms = []
    for test, question in enumerate(questions.nodes):
        knots = np.array(question.codes) if question.states else _knots(values[:, test])
        weights = problem.log_odds_of(problem.cases((test,), knots[:, None])) - prior
        weights = np.nan_to_num(weights, posinf=DECISIVE, neginf=-DECISIVE)
        terms.append(Term.of_codes(question.codes, weights) if question.states else _curve(knots, weights))
    total = Total(tuple(terms), prior, (problem.cut + TIE,), TIE, all(question.states for question in questions.nodes))
    if total.is_exact:
        return total
    wanted = problem.log_odds_of(problem.cases_from(values))
    is_near = np.abs(wanted - problem.cut) < _NEAR
    misses = prior + total.points(values[is_near])[0].sum(axis=1) - wanted[is_near]
    return total._replace(miss=float(np.abs(misses).max(initial=0.0)))


def _knots(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    ranks = (1 - np.cos(np.linspace(0, np.pi, _KNOTS))) / 2  # closer together in the tails, where values are sparse
    return np.unique([*(low - (high - low) * _FAR), *np.quantile(values, ranks), *(high + (high - low) * _FAR)])


def _curve(knots: np.ndarray, points: np.ndarray) -> Term:
    """A term of straight pieces through the knots, of which the outer ones go on for ever."""
    slopes = np.diff(points) / np.diff(knots)
    starts = points[:-1] - slopes * knots[:-1]
    return Term(tuple(knots[1:-1].tolist()), tuple(starts.tolist()), tuple(slopes.tolist()), (UNFORCED,) * len(slopes))
