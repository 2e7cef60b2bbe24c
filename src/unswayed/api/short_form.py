"""`Decision.short_form`: a fixed set of tests as a score that can be printed in an article."""

import math
from functools import partial
from itertools import groupby, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.score import Score
from unswayed.core.bins import bin_names
from unswayed.core.decider import Codes
from unswayed.core.diagrams import UNFORCED, Term
from unswayed.core.errors import InputError
from unswayed.core.floors import allowed_loss, warn_of_outcomes_given_up
from unswayed.core.gates import skipped_by
from unswayed.core.results import Bounded
from unswayed.core.values import state_name
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting
from unswayed.evaluation.past_cases import rows_given
from unswayed.policies.freezing.pool import Pool, counted_agreement, cuts_of, pool_of
from unswayed.policies.freezing.short_forms import DECIMALS, Form, cutoffs_on, whole_form
from unswayed.policies.runner import labelled

_CASES, _CHECKED_CASES = 40_000, 20_000
_CUTS = 4  # of a measurement


class ShortForm(NamedTuple):
    """A short form, and its `agreement` with the full decision in made-up cases: all, and `among` each outcome's."""

    score: Score
    agreement: Bounded
    among: dict[Any, Bounded | None]


class _Item(NamedTuple):
    """A test's answers in groups, which begin at the `starts`. They are listed `answers`, or else ranges of a number.

    A score has its `own` points for each group, or else a `slope` for the number itself.
    """

    name: str
    starts: np.ndarray
    answers: tuple[str, ...] | None
    forces: np.ndarray
    own: np.ndarray
    slope: float

    def groups(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts[1:], values, side="right")

    def rows(self, points: np.ndarray, labels: tuple[Any, ...]) -> list[dict[str, Any]]:
        """Its rows of a key, in which neighbouring ranges with the same points are one."""
        entries, answers = list(zip(points.tolist(), self.forces.tolist(), strict=True)), self.answers
        if answers is None:
            firsts = [next(places) for _, places in groupby(range(len(entries)), entries.__getitem__)]
            entries = [entries[place] for place in firsts]
            if len(firsts) == 1:
                entries, firsts = entries * 2, [0, len(self.starts) // 2]  # a key has no word for every number
            answers = _range_names(np.nan_to_num(self.starts[firsts[1:]], neginf=0.0).tolist(), bool(self.slope))
        lines: list[Any] = [(answer, *entry) for answer, entry in zip(answers, entries, strict=True)]
        if self.slope:
            forcing = [(answer, None, force) for answer, _, force in lines if force != UNFORCED]
            lines = [(None, self.slope, UNFORCED), *forcing]
        return [
            {"feature": self.name, "answer": answer, "points": amount, "forces": [*labels, None][force]}
            for answer, amount, force in lines
        ]


def short_form_of(setting: Setting, features: Any, level: float | None = None) -> ShortForm:
    """The short form of these tests and of every one with a forcing answer or a gate.

    Where it can, it keeps each outcome's floor for this `level` of agreement. It warns of one that it gives up.
    """
    setting.problem.check_private()
    problem, labels, seed = setting.problem, setting.outcomes, setting.sampling.seed
    if not (tests := sorted({*setting.subset(problem, features), *problem.forcing, *problem.gating})):
        raise InputError("A short form needs at least one feature.")
    if problem.outputs:
        raise InputError("A short form is one score with one outcome. Make one for each scale, from its score alone.")
    if len(labels) < 2:
        raise InputError("This rule has a single outcome, so there is nothing for a short form to tell apart.")
    pool = _answered(problem, tests, _CASES, (seed, 10))
    items = [_item(problem, test, values, pool.outcomes) for test, values in zip(tests, pool.values.T, strict=True)]
    form = _fitted(problem, tests, items, pool, allowed_loss(level or 0.0))
    rows = [row for item, points in zip(items, form.points, strict=True) for row in item.rows(points, labels)]

    pool = _answered(problem, tests, _CHECKED_CASES, (seed, 11))
    totals, forced = _totals(items, form.points, pool.values), _grouped(items, pool.values)[1]
    agrees = pool.outcomes == np.where(forced == UNFORCED, np.searchsorted(form.cutoffs, totals, side="right"), forced)
    agreement = counted_agreement(agrees, pool.outcomes, len(labels))
    warn_of_outcomes_given_up(among := setting.by_outcome(agreement.among), "short form", level or 0.0)
    scoring: dict[str, Any] = {"gates": _gates(problem, tests), "min_answered": _min_answered(problem, rows)}
    return ShortForm(Score(rows, cutoffs=form.cutoffs, labels=labels, **scoring), agreement.overall, among)


def _min_answered(problem: Problem, rows: list[dict[str, Any]]) -> int | None:
    """Where the score is prorated: the same share of the items that have points in these rows of a key, rounded."""
    scoring, count = problem.points and problem.points.scoring, len({row["feature"] for row in rows if row["points"]})
    if not (scoring and scoring.min_answered and count):
        return None
    return max(math.floor(count * scoring.min_answered / len(scoring.counted) + 0.5), 1)


def _gates(problem: Problem, tests: list[int]) -> dict[str, dict[str, list[str]]]:
    """The gates among these tests, as a score takes them."""
    gates, questions = dict[str, dict[str, list[str]]](), problem.questions.nodes
    for gate in problem.gates:
        question, skipped = questions[gate.item], [questions[test].name for test in tests if test in gate.skips]
        for code in gate.answers if skipped else ():
            answer = question.states[int(code)] if question.states else state_name(code)
            gates.setdefault(question.name, {})[answer] = skipped
    return gates


def _fitted(problem: Problem, tests: list[int], items: list[_Item], pool: Pool, most_loss: float) -> Form:
    """Whole points. A score keeps its own where none can give every answer that settles it the band that it does.

    None can if an item is open-ended, since its last range would have to stand for ever more points. It keeps
    them with gates too, so that a skipped item's 0 means what it did.
    """
    (groups, forced), count, own = _grouped(items, pool.values), len(problem.outcomes), [item.own for item in items]
    is_free = forced == UNFORCED if (forced == UNFORCED).any() else forced != UNFORCED
    outcomes, settling = pool.outcomes[is_free], _settling(problem, tests)
    if not (problem.gates or any(item.slope for item in items)):
        sizes, limits = [len(item.starts) for item in items], partial(_limits, items, settling)
        if form := whole_form(groups[is_free], sizes, outcomes, count, most_loss, problem.points and own, limits):
            return form
    cutoffs = cutoffs_on(_totals(items, own, pool.values[is_free]), outcomes, count, most_loss)
    return Form(own, np.clip(cutoffs, *settling.round(DECIMALS)).tolist())


def _settling(problem: Problem, tests: list[int]) -> np.ndarray:
    """For each cut-off of a score, the total of these tests below which it is not reached, and that from which it is.

    The other tests may give any answer on their scale or, where they are open-ended, in the range of the past cases.
    """
    if (total := problem.points) is None:
        return np.repeat([[-math.inf], [math.inf]], len(problem.outcomes) - 1, axis=1)
    reach = total.reach(problem.questions)
    for test in np.flatnonzero(np.isinf(reach).any(axis=1)).tolist():
        if span := problem.questions.nodes[test].facts.span:
            reach[test] = np.sort(total.terms[test].points_and_forces(np.array(span))[0])
    return np.array(total.cutoffs) - total.intercept - np.delete(reach, tests, axis=0).sum(axis=0)[::-1, None]


def _limits(items: list[_Item], settling: np.ndarray, points: list[np.ndarray]) -> np.ndarray:
    """The least and the greatest value of each cut-off on these `points` that keeps to the `settling` totals."""
    ends = {0: (10.0**-DECIMALS,) * 2}  # for each total of the form, the least and the most of the score's own
    for item, amounts in zip(items, points, strict=True):
        is_free, later = item.forces == UNFORCED, dict[int, tuple[float, float]]()
        for (total, (low, high)), (amount, own) in product(
            ends.items(), zip(amounts[is_free], item.own[is_free], strict=True)
        ):
            least, most = later.get(total + amount, (math.inf, -math.inf))
            later[total + amount] = min(least, low + own), max(most, high + own)
        ends = later
    limits = np.empty(settling.shape)
    for cut, (below, above) in enumerate(settling.T):
        limits[0, cut] = max((total + 1 for total, (low, _) in ends.items() if low < below), default=-math.inf)
        limits[1, cut] = min((total for total, (_, high) in ends.items() if high >= above), default=math.inf)
    return limits


def observed_agreement(setting: Setting, score: Score, table: Any) -> tuple[float, dict[Any, float | None]]:
    """The share of real rows in which a short form gives the full decision: of all, and of those of each outcome.

    One that a blank leaves open differs.
    """
    rows = rows_given(setting, table, "held_out")
    agrees = np.asarray(score.predict(rows.frame) == labelled(setting.outcomes, rows.reference))
    parts = (agrees[rows.reference == code] for code in range(len(setting.outcomes)))
    return float(agrees.mean()), setting.by_outcome([float(part.mean()) if part.size else None for part in parts])


def _answered(problem: Problem, tests: list[int], count: int, seed: tuple[int, int]) -> Pool:
    """Made-up cases with a result of each of these tests, since a score has no points for a blank. NaN is skipped."""
    values, outcomes = pool_of(problem, count, seed)
    values = np.where(skipped_by(problem.gates, values), np.nan, values)
    if not (is_kept := ~np.isinf(values[:, tests]).any(axis=1) & (outcomes < len(problem.outcomes))).any():
        raise InputError("These features are never all there in one case, so no score can be made of them.")
    return Pool(values[is_kept][:, tests], outcomes[is_kept])


def _grouped(items: list[_Item], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each case's group in each item, and the outcome that those force."""
    groups = [item.groups(column) for item, column in zip(items, values.T, strict=True)]
    forces = np.column_stack([item.forces[own] for item, own in zip(items, groups, strict=True)])
    return np.column_stack(groups), np.where(np.isnan(values), UNFORCED, forces).max(axis=1)


def _totals(items: list[_Item], points: list[np.ndarray], values: np.ndarray) -> np.ndarray:
    """Each case's total, with these `points` for the groups."""
    parts = zip(items, points, values.T, strict=True)
    return np.nansum([own[item.groups(column)] + item.slope * column for item, own, column in parts], 0).round(DECIMALS)


def _item(problem: Problem, test: int, values: np.ndarray, outcomes: Codes) -> _Item:
    """One test's groups of answers. A score's own ranges are kept, but for those that it has no points for."""
    term = problem.points.terms[test] if problem.points else Term((), (0.0,), (0.0,), (UNFORCED,))
    question = problem.questions.nodes[test]
    starts = np.array(question.codes)
    if question.states or question.is_scale:
        answers = bin_names(question.cutoffs) if question.cutoffs else question.states
        own, forces = term.points_and_forces(starts)
        return _Item(question.name, starts, answers or tuple(map(state_name, starts)), forces, np.nan_to_num(own), 0.0)
    if not question.choices:
        starts = np.array([-math.inf, *(term.cuts if problem.points else cuts_of(values, outcomes, _CUTS))])
    places = np.searchsorted(term.cuts, starts, side="right")
    points, forces = np.take(term.points, places), np.take(term.forces, places)
    is_scored = ~np.isnan(points)
    return _Item(
        question.name, starts[is_scored], None, forces[is_scored], points[is_scored], max(term.slopes, key=abs)
    )


def _range_names(cuts: list[float], stand_alone: bool = False) -> tuple[str, ...]:
    """The ranges between some cuts, as a key writes them. The last may begin just above a round number.

    In a key, a range holds its upper end unless the next begins there. So those that `stand_alone` end before that.

    >>> _range_names([45, math.nextafter(65, 99)]), _range_names([math.nextafter(65, 99)])
    (('<45', '45..65', '>65'), ('<=65', '>65'))
    """
    before, names = math.nextafter(cuts[-1], -math.inf), [*bin_names(cuts)]
    if len(repr(before)) < len(repr(float(cuts[-1]))) and before not in cuts:
        *others, last, above = bin_names([*cuts[:-1], before])
        names = [*others, last.replace("<", "<="), above.replace(">=", ">")]
    if stand_alone:
        names[1:-1] = (bin_names([low, math.nextafter(high, -math.inf)])[1] for low, high in pairwise(cuts))
    return tuple(names)
