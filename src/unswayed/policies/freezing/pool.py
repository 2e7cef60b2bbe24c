"""Made-up cases from the population, with their full decisions: what ladders and short forms are fitted to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unswayed.core.bins import round_between
from unswayed.core.decider import UNDECIDED, Codes
from unswayed.core.diagrams import QUANTILES, Profile, Question, Questionnaire
from unswayed.core.doubt import doubt
from unswayed.core.outputs import marks
from unswayed.core.times import TIMES
from unswayed.engines.problem import Problem
from unswayed.engines.shares import Agreement, sampled_share

_MOST_CELLS, _FEWEST_CASES = 6_000_000, 2000
_AT_ONCE, _SPAN_CASES = 2**14, 20_000
_PRIOR_CASES = 0.5  # of each outcome in a range, so that a few like cases do not earn a cut


class Pool(NamedTuple):
    """Made-up cases: their `values`, with a column for each feature, and their full decisions."""

    values: np.ndarray
    outcomes: Codes

    def counts(self, rows: np.ndarray | slice, size: int) -> np.ndarray:
        """The number of these rows that have each of the first `size` outcomes."""
        return marks(self.outcomes[rows], size).sum(axis=0)


def pool_of(problem: Problem, count: int, seed: tuple[int, ...]) -> Pool:
    """A pool of `count` cases, or of fewer where there are many variables."""
    count = min(count, max(_MOST_CELLS // len(problem.schema.nodes), _FEWEST_CASES))
    rng, parts = np.random.default_rng(seed), []
    for start in range(0, count, _AT_ONCE):
        values = problem.draw(min(_AT_ONCE, count - start), rng)[:, list(problem.features)]
        parts.append((values.T, outcomes_of(problem, values)))
    columns, outcomes = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    order = rng.permutation(len(outcomes))
    return Pool(columns.take(order, axis=1).T, outcomes[order])


def questions_of(problem: Problem, seed: int) -> Questionnaire:
    """A problem's questions. No past range of a time is kept, so a time gets that of made-up cases."""
    questions = list(problem.questions.nodes)
    if times := [test for test, question in enumerate(questions) if question.facts.holds in TIMES]:
        values = pool_of(problem, _SPAN_CASES, (seed, 7)).values
        for test in times:
            if (own := values[np.isfinite(values[:, test]), test]).size:
                facts = replace(questions[test].facts, span=(float(own.min()), float(own.max())))
                questions[test] = replace(questions[test], facts=facts)
    return Questionnaire(tuple(questions))


def outcomes_of(problem: Problem, values: np.ndarray) -> Codes:
    """The full decisions of made-up cases, from a column for each feature."""
    return problem.decide_drawn(problem.cases_from(values))


def counted_agreement(agrees: np.ndarray, outcomes: Codes, count: int, decided: Codes | None = None) -> Agreement:
    """The share of made-up cases that `agrees` marks: of all, and of those with each of the `count` full decisions.

    An outcome is also kept where the case is `decided` with it, though another output has changed.
    """
    is_kept = agrees[:, None] | marks(np.full(len(agrees), UNDECIDED) if decided is None else decided, count)
    parts = (agrees, *(kept[has] for kept, has in zip(is_kept.T, marks(outcomes, count).T, strict=True)))
    overall, *among = (sampled_share(int(part.sum()), len(part)) if len(part) else None for part in parts)
    assert overall is not None
    return Agreement(overall, tuple(among))


def profile_of(question: Question, values: np.ndarray, blanks: float | None) -> Profile:
    """The profile of a test that has these `values`."""
    values = values[np.isfinite(values)]
    if not values.size:
        return Profile(blanks, (), ())
    if question.states:
        shares = np.bincount(values.astype(np.intp), minlength=len(question.states)) / len(values)
        return Profile(blanks, tuple(shares.round(4).tolist()), ())
    quantiles = np.quantile(values, QUANTILES, method="inverted_cdf")
    return Profile(blanks, (), tuple(float(f"{value:.6g}") for value in quantiles))


def cuts_of(values: np.ndarray, outcomes: Codes, count: int) -> np.ndarray:
    """Up to `count` round numbers that part finite `values`. No range is empty.

    Each in turn is put where it removes most doubt about the outcome, which finds the steps of a rule that has any.
    """
    distinct, places = np.unique(values, return_inverse=True)
    below = np.zeros((len(distinct) + 1, outcomes.max(initial=0) + 1))
    np.add.at(below, (places + 1, outcomes), 1.0)
    below, ends, inner = below.cumsum(axis=0), np.array([0, len(distinct)]), np.arange(1, len(distinct))

    def left(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        cases = below[last] - below[first]
        return doubt(cases + _PRIOR_CASES) * cases.sum(axis=1) / (cases + _PRIOR_CASES).sum(axis=1)

    for _ in range(min(count, len(inner))):
        ranges = np.searchsorted(ends, inner, side="right")
        first, last = ends[ranges - 1], ends[ranges]
        gains = left(first, last) - left(first, inner) - left(inner, last)
        if gains.max() <= 0:
            break
        ends = np.union1d(ends, inner[gains.argmax()])
    return np.array([round_between(distinct[place - 1], distinct[place]) for place in ends[1:-1]])
