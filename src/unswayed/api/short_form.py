"""`Decision.short_form`: a fixed set of tests as a score that can be printed in an article."""

import math
from functools import partial
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.score import Score
from unswayed.core.bins import bin_names
from unswayed.core.diagrams import UNFORCED, Question, Term
from unswayed.core.errors import InputError
from unswayed.core.floors import allowed_loss, warn_of_outcomes_given_up
from unswayed.core.results import Bounded
from unswayed.core.values import state_name
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting
from unswayed.engines.shares import sampled_share
from unswayed.evaluation.past_cases import rows_given
from unswayed.policies.freezing.pool import Pool, cuts_of, pool_of
from unswayed.policies.freezing.short_forms import short_form
from unswayed.policies.runner import labelled

_CASES, _CHECKED_CASES = 40_000, 20_000
_CUTS = 4  # of a measurement


class ShortForm(NamedTuple):
    """A short form, and its `agreement` with the full decision in made-up cases: all, and `among` each outcome's."""

    score: Score
    agreement: Bounded
    among: dict[Any, Bounded | None]


class _Item(NamedTuple):
    """A test's groups of answers begin at the `starts`. They are listed `answers`, or else ranges of a number.

    A score has its `own` points for each group, or for a value in it.
    """

    name: str
    starts: np.ndarray
    answers: tuple[str, ...] | None
    forces: np.ndarray
    own: np.ndarray

    def groups(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts[1:], values, side="right")

    def rows(self, points: np.ndarray, labels: tuple[Any, ...]) -> list[dict[str, Any]]:
        """Neighbouring ranges with the same points are one."""
        entries, answers = list(zip(points.tolist(), self.forces.tolist(), strict=True)), self.answers
        if answers is None:
            firsts = [next(places) for _, places in groupby(range(len(entries)), entries.__getitem__)]
            entries = [entries[place] for place in firsts]
            if len(firsts) == 1:
                entries, firsts = entries * 2, [0, len(self.starts) // 2]  # a key has no word for every number
            answers = _range_names(np.nan_to_num(self.starts[firsts[1:]], neginf=0.0).tolist())
        return [
            {"feature": self.name, "answer": answer, "points": amount, "forces": [*labels, None][force]}
            for answer, (amount, force) in zip(answers, entries, strict=True)
        ]


def short_form_of(setting: Setting, features: Any, level: float | None = None) -> ShortForm:
    """The short form of these tests and of every one with a forcing answer.

    Where it can, it keeps each outcome's floor for this `level` of agreement. It warns of one that it gives up.
    """
    setting.problem.check_private()
    problem, labels, seed = setting.problem, setting.outcomes, setting.sampling.seed
    if not (tests := sorted({*setting.subset(problem, features), *problem.forcing})):
        raise InputError("A short form needs at least one feature.")
    if len(labels) < 2:
        raise InputError("This rule has a single outcome, so there is nothing for a short form to tell apart.")
    questions, pool = problem.questions.nodes, _answered(problem, tests, _CASES, (seed, 10))
    columns = (Pool(values, pool.outcomes) for values in pool.values.T)
    items = [_item(problem, test, questions[test], cases) for test, cases in zip(tests, columns, strict=True)]
    groups, forced = _grouped(items, pool)
    is_free = forced == UNFORCED if (forced == UNFORCED).any() else forced != UNFORCED
    own = [item.own for item in items] if problem.points else None
    sizes = [len(item.starts) for item in items]
    most_loss, limits = allowed_loss(level or 0.0), partial(_limits, problem, tests, items)
    form = short_form(groups[is_free], sizes, pool.outcomes[is_free], len(labels), most_loss, own, limits)
    rows = [row for item, points in zip(items, form.points, strict=True) for row in item.rows(points, labels)]

    pool = _answered(problem, tests, _CHECKED_CASES, (seed, 11))
    groups, forced = _grouped(items, pool)
    totals = sum(points[column] for points, column in zip(form.points, groups.T, strict=True))
    decided = np.where(forced == UNFORCED, np.searchsorted(form.cutoffs, totals, side="right"), forced)
    agreement = sampled_share(int((decided == pool.outcomes).sum()), len(decided))
    parts = (decided[pool.outcomes == code] == code for code in range(len(labels)))
    among = setting.by_outcome(sampled_share(int(part.sum()), len(part)) if len(part) else None for part in parts)
    warn_of_outcomes_given_up(among, "short form")
    return ShortForm(Score(rows, cutoffs=form.cutoffs, labels=labels), agreement, among)


def _limits(problem: Problem, tests: list[int], items: list[_Item], points: list[np.ndarray]) -> np.ndarray:
    """The least and the greatest value of each cut-off at which answers that settle a score get the band that they do.

    Other rules, and the ranges of a measurement, set no limits.
    """
    limits = np.repeat([[-math.inf], [math.inf]], len(problem.outcomes) - 1, axis=1)
    if (own_total := problem.points) is None or any(item.answers is None for item in items):
        return limits
    ends = {0: (own_total.start,) * 2}  # for each total of the form, the least and the most of the score's own
    for item, amounts in zip(items, points, strict=True):
        is_free, later = item.forces == UNFORCED, dict[int, tuple[float, float]]()
        for (total, (low, high)), (amount, own) in product(
            ends.items(), zip(amounts[is_free], item.own[is_free], strict=True)
        ):
            least, most = later.get(total + amount, (math.inf, -math.inf))
            later[total + amount] = min(least, low + own), max(most, high + own)
        ends = later
    least, most = np.delete(own_total.reach(problem.questions), tests, axis=0).sum(axis=0)
    for cut, edge in enumerate(own_total.cutoffs):
        limits[0, cut] = max((total + 1 for total, (low, _) in ends.items() if low + most < edge), default=-math.inf)
        limits[1, cut] = min((total for total, (_, high) in ends.items() if high + least >= edge), default=math.inf)
    return limits


def observed_agreement(setting: Setting, score: Score, table: Any) -> float:
    """The share of real rows in which a short form gives the full decision. One that a blank leaves open differs."""
    rows = rows_given(setting, table, "held_out")
    return float(np.mean(score.predict(rows.frame) == labelled(setting.outcomes, rows.reference)))


def _answered(problem: Problem, tests: list[int], count: int, seed: tuple[int, int]) -> Pool:
    """Made-up cases with a result of each of these tests, since a score has no points for a blank."""
    values, outcomes = pool_of(problem, count, seed)
    if not (is_kept := np.isfinite(values[:, tests]).all(axis=1) & (outcomes < len(problem.outcomes))).any():
        raise InputError("These features are never all there in one case, so no score can be made of them.")
    return Pool(values[is_kept][:, tests], outcomes[is_kept])


def _grouped(items: list[_Item], pool: Pool) -> tuple[np.ndarray, np.ndarray]:
    """Each case's group in each item, and the outcome that those force."""
    groups = [item.groups(values) for item, values in zip(items, pool.values.T, strict=True)]
    return np.column_stack(groups), np.max([item.forces[own] for item, own in zip(items, groups, strict=True)], axis=0)


def _item(problem: Problem, test: int, question: Question, cases: Pool) -> _Item:
    """One test's groups of answers. A score's own ranges are kept, but for those that it has no points for."""
    term = problem.points.terms[test] if problem.points else Term((), (0.0,), (0.0,), (UNFORCED,))
    starts, answers = np.array(question.codes), None
    if question.cutoffs:
        answers = bin_names(question.cutoffs)
    elif question.states or question.is_scale:
        answers = question.states or tuple(map(state_name, question.choices))
    elif not question.choices:
        is_sloped = problem.points is None or any(term.slopes)
        starts = np.array([-math.inf, *sorted({*term.cuts, *(cuts_of(*cases, _CUTS).tolist() if is_sloped else ())})])
        starts = starts[~np.isnan(np.take(term.points, np.searchsorted(term.cuts, starts, side="right")))]
    places, values = (
        np.searchsorted(term.cuts, starts, side="right"),
        np.where(np.isinf(starts), cases.values.min(), starts),
    )
    own = np.nan_to_num(np.take(term.points, places)) + np.take(term.slopes, places) * values
    return _Item(question.name, starts, answers, np.take(term.forces, places), own)


def _range_names(cuts: list[float]) -> tuple[str, ...]:
    """As a key writes them, where the last range may begin just above a round number.

    >>> _range_names([45, math.nextafter(65, 99)]), _range_names([math.nextafter(65, 99)])
    (('<45', '45..65', '>65'), ('<=65', '>65'))
    """
    before = math.nextafter(cuts[-1], -math.inf)
    if len(repr(before)) >= len(repr(float(cuts[-1]))) or before in cuts:
        return bin_names(cuts)
    *others, last, above = bin_names([*cuts[:-1], before])
    return (*others, last.replace("<", "<="), above.replace(">=", ">"))
