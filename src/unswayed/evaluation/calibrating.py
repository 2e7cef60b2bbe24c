"""Calibrating a decision on the rows that it was learned from, by cross-fitting.

Some rows are dealt into folds, and the problem is learned anew without each. A strict plan is followed through each
fold's rows under that problem, and all its steps go into one `Calibration`. The decision itself keeps all the rows.
"""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unswayed.core.decider import IMPOSSIBLE, Steps
from unswayed.core.errors import InputWarning
from unswayed.core.floors import least_share
from unswayed.core.objective import Objective
from unswayed.core.odds import logistic
from unswayed.core.outputs import marks
from unswayed.core.progress import progress
from unswayed.engines.calibration import KNOTS, SLOPE, Calibration, Forecasts, Line, held_to_stops
from unswayed.engines.past import PastRows
from unswayed.engines.problem import QUICK_CELLS, Problem
from unswayed.engines.setting import Setting
from unswayed.evaluation.past_cases import PastCases
from unswayed.policies.planner import Planner
from unswayed.policies.policy import Policy
from unswayed.policies.replay import replay

_MOST_FOLDS = 5  # and so no fold has more than a fifth of the rows
_FEWEST_HELD, _MOST_HELD = 500, 4000  # rows of all folds together
_HELD_WORK = 2_300_000  # those rows times the square of the tests: a wide row takes more steps, and longer ones
_FEW = 30  # rows of a fold
_FEWEST_ROWS = 2 * _MOST_FOLDS  # with fewer there are no folds, and the curves are those before any row
_STRICT, _STRICT_FLOORS = 0.997, 0.995  # the level of the plan that is followed, and that of its floors
_STRICT_IF_KNOWN = 1 - 1e-6  # the same on a network, which can be too sure by far more, and whose SDP is not drawn
_LOOSEST = -3.0  # the log-odds of the most doubt at which stops are counted
_NETWORK_SLOPE = 0.7  # before any row, since a fitted network counts much of its evidence twice
_UNDRAWN = 0.02  # of the width of a sampled SDP's interval: the chance of an outcome that no draw has
_MOST_RIVALS = 8  # of a step's outcome, whose chances are noted: the likeliest, and the true one


class Paths(NamedTuple):
    """The `doubts` at the steps of some rows, and there the chances of the other outcomes, which would be `losses`."""

    doubts: Forecasts
    losses: Forecasts


class HeldRows(NamedTuple):
    """Some of the past rows, with their full decisions under a `problem` that was `learned` from other rows."""

    cases: PastCases
    problem: Problem
    learned: np.ndarray


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The folds of the `past` rows of a `setting`, and what they show of its SDPs."""

    setting: Setting
    past: PastRows

    @cached_property
    def folds(self) -> list[HeldRows]:
        """Two or more folds. Of a large table they are a sample, and share one problem that has seen neither."""
        past, count = self.past, len(self.past.values)
        if count < _FEWEST_ROWS:
            return []
        rng = np.random.default_rng([self.setting.sampling.seed, 13])
        order = np.lexsort((rng.random(count), past.outcomes))  # so that each fold has its share of a rare outcome
        size = min(count, int(np.clip(_HELD_WORK // past.values.shape[1] ** 2, _FEWEST_HELD, _MOST_HELD)))
        held = order[((np.arange(size) + rng.random()) * count / size).astype(np.intp)]
        parts, folds = math.ceil(_MOST_FOLDS * size / count), []
        with progress("Learning without each fold") as update:
            for part in range(parts):
                rows = rng.permutation(held[part::parts])
                learned = np.setdiff1d(order, rows)
                with warnings.catch_warnings(action="ignore", category=InputWarning):  # as all the rows have warned
                    problem = past.learn(learned)
                folds += [
                    HeldRows(cases_of(problem, past, own), problem, learned)
                    for own in np.array_split(rows, 1 + (parts == 1))
                ]
                update((part + 1) / parts)
        return folds

    @cached_property
    def _strictest(self) -> float:
        """The level of the strict plan. It is that of a network only if whole batches are still planned at once."""
        if not self.folds or (problem := self.folds[0].problem).tags.is_learned:
            return _STRICT
        return _STRICT_IF_KNOWN if self._plan(problem, _STRICT_IF_KNOWN).batch > 1 else _STRICT

    @cached_property
    def _paths(self) -> list[Paths]:
        """For each fold, what a strict plan said at each step."""
        found = []
        with progress("Calibrating") as update:
            for cases, problem, _ in self.folds:
                plan = self._plan(problem, self._strictest)
                cases = within_reach(cases, plan)
                found.append(_paths(plan, cases, self._weights(cases)))
                update(len(found) / len(self.folds))
        return found

    @cached_property
    def _stops(self) -> dict[int, list[Forecasts]]:
        """For some knots, each fold's stops under a plan that has that doubt for its goal; until few are wrong.

        A kept rule's plans all take one path. A network's plan suits its tests to its goal, so each must be followed.
        """
        stops = {}
        for knot in np.flatnonzero((KNOTS <= _LOOSEST) & (KNOTS[0] < KNOTS))[::-1].tolist():
            doubt = float(logistic(KNOTS[knot]))
            if self.setting.problem.tags.is_learned or (self._strictest == _STRICT and doubt < 1 - _STRICT):
                stops[knot] = [_first_below(paths.doubts, doubt) for paths in self._paths]
            else:
                plans = [self._plan(fold.problem, 1 - doubt, has_floors=False) for fold in self.folds]
                rows = [within_reach(fold.cases, plan) for fold, plan in zip(self.folds, plans, strict=True)]
                stops[knot] = [*map(_stops, plans, rows, map(self._weights, rows))]
            if sum(part.came.sum() for part in stops[knot]) <= 1:
                break
        return stops

    def _weights(self, cases: PastCases) -> np.ndarray:
        weights = self.past.weights
        return np.ones(len(cases.rows)) if weights is None else weights[cases.rows] / weights.mean()

    def _plan(self, problem: Problem, level: float, has_floors: bool = True) -> Planner:
        size, count, rows = len(problem.features), len(problem.outcomes), len(self.past.values)
        goal = np.zeros(size, bool), np.ones(size, bool), math.inf, (level,) * count
        objective = Objective(self.setting.costs, *goal, on_estimate=problem.tags.is_learned, is_rough=True)
        if has_floors:
            shares = np.maximum(marks(self.past.outcomes, count).sum(axis=0), 0.5) / rows
            objective = objective.with_floors(_STRICT_FLOORS, [least_share(share, rows) for share in shares])
        return Planner(problem, objective, self.setting.sampling, QUICK_CELLS)

    def _lines(self, folds: list[int]) -> list[Line]:
        """The regressions of the doubts and, with several outcomes, of the losses, on these folds."""
        count, problem = len(self.setting.outcomes), self.setting.problem
        counts = [0 if problem.outputs else count, *[count] * (count > 2)]
        slope = SLOPE if problem.tags.is_learned else _NETWORK_SLOPE
        parts = [_pooled([self._paths[fold][kind] for fold in folds]) for kind in range(len(counts))]
        return [Line.fitted(part, own, slope) for part, own in zip(parts, counts, strict=True)]

    @cached_property
    def _whole(self) -> list[Line]:
        return self._lines([*range(len(self.folds))])

    def _calibration(self, without: int | None) -> Calibration:
        """The calibration from all folds but one. It has the margin of all, so as to be no more careful than theirs."""
        folds = [fold for fold in range(len(self.folds)) if fold != without]
        lines = self._whole if without is None else self._lines(folds)
        doubts, *losses = (
            Line(own.mean, whole.covariance).curves() for own, whole in zip(lines, self._whole, strict=True)
        )
        stops = {knot: _pooled([parts[fold] for fold in folds]) for knot, parts in self._stops.items()}
        return Calibration(held_to_stops(doubts, stops), *losses)

    @cached_property
    def calibration(self) -> Calibration:
        """The calibration from all folds."""
        return self._calibration(None)

    @cached_property
    def fold_calibrations(self) -> list[Calibration]:
        """For each fold, the calibration from the others."""
        return [*map(self._calibration, range(len(self.folds)))]


def _pooled(parts: list[Forecasts]) -> Forecasts:
    none = Forecasts(np.empty(0), np.empty(0, bool), np.empty(0, int), np.empty(0, int), np.empty(0))
    return Forecasts._make(map(np.concatenate, zip(none, *parts, strict=True)))


def cases_of(problem: Problem, past: PastRows, rows: np.ndarray) -> PastCases:
    """These of the past rows under a problem, less any that it rules out."""
    reference = problem.decide(problem.cases_from(past.values[rows]))
    rows, reference = rows[reference != IMPOSSIBLE], reference[reference != IMPOSSIBLE]
    return PastCases(problem, None, rows, past.values[rows], reference).like_training()


def within_reach(cases: PastCases, policy: Policy) -> PastCases:
    """A fold's rows, or a few of them for a policy that works out one case at a time."""
    if policy.batch > 1:
        return cases
    return replace(cases, **{name: getattr(cases, name)[:_FEW] for name in ("rows", "values", "reference")})


def _stops(planner: Planner, cases: PastCases, shares: np.ndarray) -> Forecasts:
    """The doubt at each stop of a plan that could be wrong, and whether it is."""
    last = replay(planner, cases.values).last
    stops = Forecasts(1 - last.sdp[:, 0], cases.reference != last.outcome, last.outcome, cases.rows, shares)
    return stops.take(last.reached & (last.sdp[:, 1] < 1) & (last.outcome >= 0))


def _first_below(steps: Forecasts, doubt: float) -> Forecasts:
    """Each row's first step with no more than this doubt, from its steps in their order."""
    steps = steps.take(steps.chances <= doubt)
    return steps.take(np.unique(steps.rows, return_index=True)[1])


def _paths(planner: Planner, cases: PastCases, shares: np.ndarray) -> Paths:
    """What a plan says at each step that could still be wrong, beside what came of it."""
    doubts, losses = [], []

    def note(rows: np.ndarray, steps: Steps) -> None:
        is_open = (steps.sdp[:, 1] < 1) & (steps.outcome >= 0)
        rows, steps = rows[is_open], steps.take(is_open)
        full = cases.reference[rows]
        doubts.append(
            Forecasts(1 - steps.sdp[:, 0], full != steps.outcome, steps.outcome, cases.rows[rows], shares[rows])
        )
        is_full, is_own = (marks(codes, steps.chances.shape[1]) for codes in (full, steps.outcome))
        places = np.argsort(np.argsort(np.where(is_own, 1, -steps.chances), axis=1, kind="stable"), axis=1)
        at, rival = np.nonzero(((places < _MOST_RIVALS) | is_full) & ~is_own & (steps.chances >= 0))
        chances = np.maximum(steps.chances[at, rival], (steps.sdp[at, 2] - steps.sdp[at, 1]) * _UNDRAWN)
        losses.append(Forecasts(chances, is_full[at, rival], rival, cases.rows[rows[at]], shares[rows[at]]))

    replay(planner, cases.values, watch=note)
    return Paths(_pooled(doubts), _pooled(losses))


def cross_fit(setting: Setting) -> CrossFit | None:
    """The cross-fit of a setting's rows, if they are at hand. All its thresholds share that of the first."""
    if setting.past is None:
        return None
    past = setting.past.origin or setting.past
    return past.memo.setdefault(CrossFit, CrossFit(setting, past))


def calibration_of(setting: Setting) -> Calibration | None:
    """A decision's calibration: the one that it was saved with, or that of its rows. A given network has none."""
    if setting.calibration is not None or (fit := cross_fit(setting)) is None:
        return setting.calibration
    return fit.calibration
