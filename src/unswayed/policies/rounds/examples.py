"""The cases that stages are fitted to: past rows where there are some, filled up with drawn cases."""

from typing import NamedTuple, cast

import numpy as np

from unswayed.core.outputs import marks
from unswayed.core.stages import SKIPPED
from unswayed.engines.past import PastRows
from unswayed.engines.problem import Problem
from unswayed.policies.freezing.pool import outcomes_of, pool_of

_MOST_CASES, _MOST_CELLS = 16_000, 1_500_000
_CASES_A_TEST, _FEWEST_CASES, _FEWEST_DRAWN = 700, 2000, 500
_DRAWN_WEIGHT = 0.3  # of a drawn case beside a past row. In fitting a tail it is 1.
_PRIOR_ROWS = 50  # that all drawn cases together count for, in judging a stage on past rows
_FINE_MARGINS = 20  # With fewer, as from one small tree, a small margin does not say that the boundary is near.
_LESSONS = 3  # for each example
_TAIL_DRAWS = 4  # for each lesson of a tail, whose last stage must tell apart the cases that the rule only just does
_NEAR = 0.1  # the share of all cases that count as near the rule's boundary
_RARE_CASES, _RARE_DRAWS = 200, 2000  # An outcome with fewer drawn cases has its own drawn.


class Examples(NamedTuple):
    """Cases with a column of `values` for each test, and their full decisions as ``truth[case, outcome]``.

    A case counts for its `weights` in fitting, and for its `trust` in calibrating. A past row that lacks a result has
    no known decision, so it has neither, and counts only toward costs. `shares` say how common each case is.

    Where the rule has scores of its own, those are the ``margins[case, outcome]``: first of these cases, and then of
    the `lessons`, which are the values of many further drawn ones.
    """

    values: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    trust: np.ndarray
    shares: np.ndarray
    lessons: np.ndarray
    margins: np.ndarray | None


def examples_of(problem: Problem, past: PastRows | None, seed: int, enough: int, is_tail: bool) -> Examples:
    """The examples for a problem. Its `past` rows are filled up to `enough`, or to fewer where it has few tests."""
    rng, size = np.random.default_rng([seed, 21]), len(problem.features)
    most = max(min(_MOST_CASES, _MOST_CELLS // size), _FEWEST_CASES)
    enough = min(enough, max(_CASES_A_TEST * size, _FEWEST_CASES), most)
    if past is None:
        values, truth, weights = _drawn(problem, min(2 * enough, most), seed)
        trust = counts = weights
    else:
        rows = np.sort(rng.permutation(len(past.values))[:most])
        own, outcomes = past.values[rows], marks(past.outcomes[rows], len(problem.outcomes))
        is_whole = ~np.isnan(_marked(problem, own)).any(axis=1) & outcomes.any(axis=1)
        counts = np.ones(len(rows)) if past.weights is None else past.weights[rows] / past.weights[rows].mean()
        values, truth, drawn = _drawn(problem, max(enough - is_whole.sum(), _FEWEST_DRAWN), seed)
        values, truth = np.concatenate([own, values]), np.concatenate([outcomes, truth])
        weights = np.append(is_whole * counts, (1.0 if is_tail else _DRAWN_WEIGHT) * drawn)
        trust = np.append(is_whole * counts, _PRIOR_ROWS * drawn / drawn.sum())
        counts = np.append(counts, _DRAWN_WEIGHT * drawn)
    taught = _taught(problem, values, weights > 0, _LESSONS * enough, _TAIL_DRAWS if is_tail else 1, seed)
    return Examples(_marked(problem, values), truth, weights, trust, counts / counts.sum(), *taught)


def _taught(
    problem: Problem, values: np.ndarray, is_whole: np.ndarray, count: int, draws: int, seed: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """So many lessons, and the margins of the examples and of those. There are none unless the margins are fine.

    Each lesson is one of so many `draws`, and likelier one that is near the rule's boundary.
    """
    own = problem.margins(problem.cases(tuple(range(values.shape[1])), values[is_whole]))
    if own is None or len(np.unique(own[:, -1])) < _FINE_MARGINS:
        return values[:0], None
    rng, lessons, margins = np.random.default_rng([seed, 25]), [], [np.zeros((len(values), own.shape[1]))]
    margins[0][is_whole] = own
    for _ in range(draws):
        cases = problem.draw(count, rng)
        gaps = np.diff(np.sort(own := cast(np.ndarray, problem.margins(cases)), axis=1)[:, -2:])[:, 0]
        lots = rng.exponential(size=count) * (gaps**2 + np.quantile(gaps, _NEAR) ** 2)
        rows = np.sort(np.argsort(lots, kind="stable")[: count // draws])
        lessons.append(cases[rows][:, list(problem.features)])
        margins.append(own[rows])
    return np.concatenate(lessons), np.concatenate(margins)


def _marked(problem: Problem, values: np.ndarray) -> np.ndarray:
    """The features' values, with those that a gate skips marked as that."""
    return np.where(problem.skipped(problem.cases(tuple(range(values.shape[1])), values)), SKIPPED, values)


def _drawn(problem: Problem, count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, the truth and the weights of `count` drawn cases, and of further ones for each rare outcome."""
    pool, size = pool_of(problem, count, (seed, 22)), len(problem.outcomes)
    values, truth, weights = pool.values, marks(pool.outcomes, size), np.ones(len(pool.values))
    rare = np.flatnonzero(truth.sum(axis=0) < _RARE_CASES).tolist()
    masses = len(values) * problem.outcome_shares(seed) if rare else np.zeros(size)
    for outcome in rare:
        cases, own = problem.draw_ending_in(outcome, _RARE_DRAWS, np.random.default_rng([seed, 23, outcome]))
        cases, own = cases[:_RARE_CASES, list(problem.features)], own[:_RARE_CASES]
        if masses[outcome] * own.sum() > 0 and len(cases) > truth[:, outcome].sum():
            is_kept = ~truth[:, outcome]
            values = np.concatenate([values[is_kept], cases])
            truth = np.concatenate([truth[is_kept], marks(outcomes_of(problem, cases), size)])
            weights = np.append(weights[is_kept], masses[outcome] * own / own.sum())
    has_label = truth.any(axis=1)
    return values[has_label], truth[has_label], weights[has_label]
