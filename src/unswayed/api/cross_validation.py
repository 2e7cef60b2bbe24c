"""One fold's work: bin, fit and choose on the other rows, then decide its own in four ways."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.decision import Decision
from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, planner_of
from unswayed.core.clock import Clock, Deadline, no_deadline, running_clock
from unswayed.core.errors import InputError, InputWarning
from unswayed.core.parallel import mapped
from unswayed.core.progress import progress
from unswayed.core.results import Bounded, exact
from unswayed.evaluation.metrics import Metrics, Trial
from unswayed.evaluation.past_cases import PastCases
from unswayed.evaluation.performance import Chosen
from unswayed.evaluation.selection import Selection
from unswayed.evaluation.truth import TrueOutcomes
from unswayed.policies.expectations import expectations

_PLAN_SEARCHES, _LEAST_PLAN_SECONDS = 6, 2.5  # a fold's plan gets the time of so many searches
_LATE_PLAN = "the time limit left the plan fewer cases, so its figures are less precise"


class Goal(NamedTuple):
    """What a fold chooses by: its set by `budget` or else `agreement`, and its plan by `stop_at` or else `budget`."""

    budget: float | None
    agreement: Any
    stop_at: Any
    tune: bool
    time_limit: float | None
    require: list[Any]
    exclude: list[Any]


class Fold(NamedTuple):
    """One fold's choice for each way of choosing, and what the user should know of them."""

    ways: dict[str, Chosen]
    caveats: list[str]


class Folding(NamedTuple):
    """A table to cross-validate on: each row's class, its right outcome if there is one, and its weight in `shares`.

    `whole` is the decision on all of them, and `decision` gives that on some. Rows with the same `cells` are equal.
    """

    frame: Any
    classes: np.ndarray
    truths: TrueOutcomes | None
    shares: np.ndarray
    whole: Decision
    decision: Callable[[np.ndarray], Decision]
    cells: np.ndarray

    def metrics(self, folds: Iterable[Chosen]) -> Metrics:
        """The metrics of one way of choosing, on the pooled rows of its folds."""
        return Metrics(Trial.pooled([fold.trial for fold in folds]), self.whole.outcomes, self.truths, self.shares)


class FoldRows:
    """A fold's `past` cases, and the `decision` that was made without them.

    They are in a random order, so that those left off for lack of time are no particular ones.
    `menu` has the required and excluded tests, less any that is blank in the other folds and so no feature here.
    """

    def __init__(self, validation: "CrossValidation", fold: int) -> None:
        self._folding, is_held, goal = validation.folding, validation.fold_of == fold, validation.goal
        try:
            self.decision = self._folding.decision(np.flatnonzero(~is_held))
        except InputError as error:
            raise InputError(f"Without the rows of fold {fold + 1}, no model can be fitted. {error}") from None
        self.setting = setting_of(self.decision)
        rows = np.random.default_rng(self.setting.sampling.seed).permutation(np.flatnonzero(is_held))
        self.past = PastCases.read(self.setting.problem, self._folding.frame, rows).like_training()
        self.menu: dict[str, Any] = {
            option: [name for name in names if name in self.decision.features]
            for option, names in (("require", goal.require), ("exclude", goal.exclude))
        }

    def _for_pooling(self, trial: Trial) -> Trial:
        """The trial at the decision's costs, with a column for each feature of the whole table."""
        places = {name: place for place, name in enumerate(self.decision.features)}
        ran = np.pad(trial.ran, ((0, 0), (0, 1)))[:, [places.get(name, -1) for name in self._folding.whole.features]]
        return trial._replace(ran=ran, cost=self.setting.costs.spent(trial.ran))

    def of_plan(self, plan: Plan, is_late: Deadline = no_deadline) -> Trial:
        """The trial of a plan on these rows."""
        return self._for_pooling(self.past.trial(planner_of(plan), is_late))

    def of_set(self, features: Iterable[str], promised: Bounded, optimal: bool) -> Chosen:
        """A fixed set, with its trial on these rows. All tests are the reference, so they leave no row unchecked."""
        subset = self.setting.subset(self.setting.problem, names := tuple(features))
        past = replace(self.past, has_usual_blanks=True) if len(subset) == len(self.decision.features) else self.past
        return Chosen(self._for_pooling(past.trial_of_set(subset, has_probability=True)), promised, optimal, names)


@dataclass(frozen=True)
class CrossValidation:
    """A table whose rows are dealt into folds, and the goal of each fold."""

    folding: Folding
    fold_of: np.ndarray
    goal: Goal

    def run(self, workers: int) -> list[Fold]:
        """Work through the folds.

        Ctrl-C cannot reach a search in another thread. There it stops a clock, which the folds read after each step.
        """
        with running_clock(math.inf) if workers > 1 else nullcontext(Clock()) as clock:
            folds = range(int(self.fold_of.max()) + 1)
            done = _on_each_fold("Cross-validating", partial(self._fold, clock=clock), folds, workers)
        _end_if_interrupted(clock.cut_short)
        return done

    def _fold(self, fold: int, clock: Clock) -> Fold:
        _end_if_interrupted(clock.cut_short)
        held, goal, frame = FoldRows(self, fold), self.goal, self.folding.frame
        decision, of_set, menu = held.decision, held.of_set, held.menu

        def select(**options: Any) -> Selection:
            best = decision.select(**options, **menu, time_limit=goal.time_limit)
            _end_if_interrupted(clock.cut_short or best.stopped)
            return best

        training = frame.iloc[self.fold_of != fold] if goal.tune else None
        fixed = select(budget=goal.budget, agreement=goal.agreement, tune_on=training)
        rival = select(budget=fixed.cost if goal.budget is None else goal.budget, criterion="information")
        plan = decision.plan(budget=goal.budget if goal.stop_at is None else None, stop_at=goal.stop_at, **menu)
        seconds = math.inf if goal.time_limit is None else goal.time_limit
        watch = Clock(max(_PLAN_SEARCHES * seconds, _LEAST_PLAN_SECONDS))
        promised = expectations(planner_of(plan), lambda: clock.stopped() or watch.stopped(1 / 3)).agreement.overall
        ways = {
            "all_features": of_set(decision.features, exact(1), True),
            "fixed_set": of_set(fixed.features, fixed.expected_sdp, fixed.optimal),
            "information_gain": of_set(rival.features, rival.expected_sdp, rival.optimal),
            "plan": Chosen(held.of_plan(plan, lambda: clock.stopped() or watch.stopped()), promised, plan.optimal),
        }
        return Fold(ways, [*_caveats(fixed, rival, plan), *[_LATE_PLAN] * bool(watch.cut_short)])


def _on_each_fold(stage: str, job: Callable[[Any], Any], folds: Sequence[Any], n_jobs: int | None) -> list[Any]:
    """The answers of a job on each fold. It stays silent: the whole table has given its warnings once."""
    done = []
    with progress(stage) as update, warnings.catch_warnings(action="ignore", category=InputWarning):
        for answer in mapped(job, folds, n_jobs):
            done.append(answer)
            update(len(done) / len(folds), f"fold {len(done)} of {len(folds)}")
    return done


def _end_if_interrupted(stopped: str | None) -> None:
    """Pass Ctrl-C on. A search keeps its best set, but half a cross-validation is no answer."""
    if stopped == "interrupt":
        raise KeyboardInterrupt


def _caveats(fixed: Selection, rival: Selection, plan: Plan) -> Iterator[str]:
    """Where a fold's choices fall short of the goal, or are not proven best."""
    is_provable = not setting_of(plan).problem.tags.is_learned
    if not fixed.reached:
        yield "no fixed set was found to reach the agreement, and the nearest stands in"
    for label, best in (("the fixed set", fixed), ("the set chosen by information gain", rival)):
        if best.stopped and not best.optimal:
            yield f"{label} is not proven best: the search met its time limit"
        elif best.gap is None and is_provable:
            yield f"{label} is not proven best: sets were compared on sampled cases"
    if not plan.optimal and is_provable:
        yield "the plan is not proven best: it looks ahead from each case"
