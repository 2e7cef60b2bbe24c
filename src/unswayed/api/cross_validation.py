"""One fold's work: bin, fit and choose on the other rows, then decide its own in four ways."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.decision import Decision
from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, planner_of
from unswayed.api.selection import Selection
from unswayed.core.clock import Clock, Deadline, no_deadline, running_clock
from unswayed.core.errors import InputError, InputWarning
from unswayed.core.parallel import mapped
from unswayed.core.progress import progress
from unswayed.core.results import Bounded, exact
from unswayed.evaluation.measures import Trial
from unswayed.evaluation.past_cases import PastCases
from unswayed.evaluation.truth import TrueOutcomes
from unswayed.policies.expectations import expectations
from unswayed.policies.policy import Policy
from unswayed.policies.replay import FixedSet, Replayed, replay

_PLAN_SEARCHES, _LEAST_PLAN_SECONDS = 6, 2.5  # a fold's plan gets the time of so many searches
_LATE_PLAN = "the time limit left the plan fewer cases, so its figures are less precise"


class Goal(NamedTuple):
    """The fixed set has a `budget` or else an `agreement`; the plan has `stop_at` or else the `budget`."""

    budget: float | None
    agreement: Any
    stop_at: Any
    tune: bool
    time_limit: float | None
    require: list[Any]
    exclude: list[Any]


class Fold(NamedTuple):
    """Each way's trial, and what the user should know."""

    trials: dict[str, Trial]
    caveats: list[str]


class Folding(NamedTuple):
    """The rows, with each one's class, its right outcome if the table has one, and what it counts for in the scores.

    `whole` is the decision on all of them, and `decision` gives that on some.
    """

    frame: Any
    classes: np.ndarray
    truths: TrueOutcomes | None
    shares: np.ndarray
    whole: Decision
    decision: Callable[[np.ndarray], Decision]


class FoldRows:
    """Some rows, and the `decision` that was made without them.

    They are in a random order, so that those left off, past `most_rows` or for lack of time, are no particular ones.
    """

    def __init__(self, decision: Decision, frame: Any, is_held: np.ndarray, most_rows: int | None = None) -> None:
        self.decision, self._setting, self._frame = decision, setting_of(decision), frame
        rng = np.random.default_rng(self._setting.sampling.seed)
        rows, self._others = rng.permutation(np.flatnonzero(is_held))[:most_rows], np.flatnonzero(~is_held)
        self.past = PastCases(self._setting, frame.iloc[rows])
        self.rows = rows[self.past.usable]

    def training(self, most_rows: int) -> PastCases:
        """Some of the rows that the decision was made from."""
        rows = np.random.default_rng(self._setting.sampling.seed).permutation(self._others)[:most_rows]
        return PastCases(self._setting, self._frame.iloc[rows])

    def present(self, names: Iterable[str]) -> list[str]:
        """A column that is blank in the other folds is no feature here."""
        return [name for name in names if name in self.decision.features]

    def follow(self, policy: Policy, is_late: Deadline = no_deadline) -> Replayed:
        return replay(policy, self.past.values, is_late)

    def trial(
        self, replayed: Replayed, promised: Bounded, optimal: bool, features: tuple[str, ...] | None = None
    ) -> Trial:
        last, turns = replayed
        done, cost = slice(len(turns)), self._setting.costs.spent(turns > 0)
        played = self.rows[done], self.past.reference[done], last.outcome, (turns > 0).sum(axis=1), cost
        return Trial(*played, last.probability, promised, optimal, features)

    def of_set(self, features: Iterable[str], promised: Bounded, optimal: bool, has_probability: bool = True) -> Trial:
        subset = self.past.subset(names := tuple(features))
        policy = FixedSet(self._setting.problem, subset, has_probability=has_probability)
        return self.trial(self.follow(policy), promised, optimal, names)


@dataclass(frozen=True)
class CrossValidation:
    folding: Folding
    fold_of: np.ndarray
    goal: Goal

    def run(self, workers: int) -> list[Fold]:
        """The folds stay silent: the whole table has given its warnings once.

        Ctrl-C cannot reach a search in another thread. There it stops a clock, which the folds read after each step.
        """
        count, done = int(self.fold_of.max()) + 1, []
        watch = running_clock(math.inf) if workers > 1 else nullcontext(Clock())
        with progress("Cross-validating") as update, watch as clock, warnings.catch_warnings():
            warnings.simplefilter("ignore", InputWarning)
            for fold in mapped(partial(self._fold, clock=clock), range(count), workers):
                _end_if_interrupted(clock.cut_short)
                done.append(fold)
                update(len(done) / count, f"fold {len(done)} of {count}")
        return done

    def held_out(self, fold: int, most_rows: int | None = None) -> FoldRows:
        try:
            decision = self.folding.decision(np.flatnonzero(self.fold_of != fold))
        except InputError as error:
            raise InputError(f"Without the rows of fold {fold + 1}, no model can be fitted. {error}") from None
        return FoldRows(decision, self.folding.frame, self.fold_of == fold, most_rows)

    def _fold(self, fold: int, clock: Clock) -> Fold:
        _end_if_interrupted(clock.cut_short)
        held, goal, frame = self.held_out(fold), self.goal, self.folding.frame
        decision, of_set = held.decision, held.of_set
        menu: dict[str, Any] = {"require": held.present(goal.require), "exclude": held.present(goal.exclude)}

        def select(**options: Any) -> Selection:
            best = decision.select(**options, **menu, time_limit=goal.time_limit)
            _end_if_interrupted(clock.cut_short or best.stopped)
            return best

        training = frame.iloc[self.fold_of != fold] if goal.tune else None
        fixed = select(budget=goal.budget, agreement=goal.agreement, tune_on=training)
        rival = select(budget=fixed.cost if goal.budget is None else goal.budget, criterion="information")
        plan = decision.plan(budget=goal.budget if goal.stop_at is None else None, stop_at=goal.stop_at, **menu)
        planner = planner_of(plan)
        watch = Clock(
            math.inf if goal.time_limit is None else max(_PLAN_SEARCHES * goal.time_limit, _LEAST_PLAN_SECONDS)
        )
        promised = expectations(planner, lambda: clock.stopped() or watch.stopped(1 / 3)).agreement.overall
        trials = {
            "all_features": of_set(decision.features, exact(1), True),
            "fixed_set": of_set(fixed.features, fixed.expected_sdp, fixed.optimal),
            "information_gain": of_set(rival.features, rival.expected_sdp, rival.optimal),
            "plan": held.trial(
                held.follow(planner, lambda: clock.stopped() or watch.stopped()), promised, plan.optimal
            ),
        }
        return Fold(trials, [*_caveats(fixed, rival, plan), *[_LATE_PLAN] * bool(watch.cut_short)])


def _end_if_interrupted(stopped: str | None) -> None:
    """A search keeps its best set on Ctrl-C, but half a cross-validation is no answer."""
    if stopped == "interrupt":
        raise KeyboardInterrupt


def _caveats(fixed: Selection, rival: Selection, plan: Plan) -> Iterator[str]:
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
