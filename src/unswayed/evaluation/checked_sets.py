"""`select` when it is given real rows: the ladder to tighten along, and the tuning of a set."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.clock import running_clock
from unswayed.core.errors import InputError
from unswayed.core.schema import Subset
from unswayed.engines.candidates import TIED
from unswayed.engines.local import exchanged, filled
from unswayed.engines.set_engines import EngineCascade
from unswayed.engines.setting import Setting
from unswayed.evaluation.checking import Floors, losing
from unswayed.evaluation.floors import MARGIN, USUAL_LEVEL
from unswayed.evaluation.held_out import HeldOut, HeldOutArguments
from unswayed.evaluation.metrics import Trial
from unswayed.evaluation.past_cases import PastCases, rows_given
from unswayed.evaluation.selection import Chooser, Selection

_FREE_FLOOR = 0.8  # with a sensitivity, for outcomes that have none; or calling every case positive would do


def select_on_rows(chooser: Chooser, budget: Any, asked: HeldOutArguments, tune_on: Any) -> Selection:
    """The set that `select` gives with held-out rows, rows to tune on, or both."""
    setting = chooser.setting
    if chooser.engines.problem.evidence:
        argument = "held_out" if tune_on is None else "tune_on"
        raise InputError(f"Evidence is about one case and {argument} about many. Give one or the other.")
    if tune_on is not None and budget is None:
        raise InputError("Tuning a set on rows needs a budget.")
    floors = chooser.floors(asked.agreement, asked.sensitivity, on_rows=True)
    held_out = None if asked.held_out is None else HeldOut(setting, asked, floors)
    training = None if tune_on is None else rows_given(setting, tune_on, "tune_on")
    if held_out is not None and training is not None and held_out.rows.frame.equals(training.frame):
        raise InputError("Rows that a set was tuned on cannot check it. Give other rows in held_out.")

    aims = floors._replace(among=tuple(floor or _FREE_FLOOR for floor in floors.among)) if floors.by_outcome else floors

    def choose(chooser: Chooser) -> Selection:
        if budget is None:
            return _with_margin(chooser, aims)
        best = chooser.within(budget)
        if training is None or best.stopped == "interrupt":
            return best
        rows = training if chooser.setting is setting else training.under(chooser.setting.problem)
        return _tuned(chooser, best, budget, rows)

    if held_out is None:
        return choose(chooser)

    def rungs(moved: list[Setting]) -> Iterator[tuple[Setting, Selection]]:
        if budget is None and floors.sensitivity is None:
            yield from ((setting, step) for step in ladder(chooser, floors))
            return
        hurried = replace(chooser, time_limit=chooser.seconds / (len(moved) + 1))
        for other in moved:
            best = choose(replace(hurried, setting=other, engines=EngineCascade(other.problem, other.sampling)))
            yield other, best
            if best.stopped == "interrupt":
                return
        yield setting, (best := choose(hurried))
        if asked.agreement is not None:
            yield from ((setting, step) for step in ladder(chooser, aims) if step.cost < best.cost)

    def trial_of(step: Selection, rows: PastCases) -> Trial:
        return rows.trial_of_set(setting.subset(setting.problem, step.features))

    best, check = held_out.last_passing(rungs([*held_out.moved_settings()]), trial_of)
    return replace(best, held_out=check, reached=check.passed and not losing(check, floors.each))


def ladder(chooser: Chooser, floors: Floors) -> Iterator[Selection]:
    """The sets to try on held-out rows: all tests, then those of the frontier that promise the `floors`."""
    if not chooser.exclude:
        yield chooser.selection_of(chooser.setting.features)
    for turn, step in enumerate(reversed(chooser.frontier())):
        if chooser.promises(step, floors) or (chooser.exclude and not turn):
            yield step


def _with_margin(chooser: Chooser, floors: Floors) -> Selection:
    """The cheapest set that the model expects to lose only a part of what the floors allow."""

    def raised(floor: float | None) -> float | None:
        return None if floor is None else 1 - MARGIN * (1 - floor)

    if floors.by_outcome:
        return chooser.keeping(floors._replace(among=tuple(map(raised, floors.among))))
    return chooser.reaching(raised(floors.overall) or USUAL_LEVEL)


class _Disagreement:
    """The loss of a set on real rows, for a local search. It serves where tests are more alike than the model knows."""

    def __init__(self, rows: PastCases, stopped: Callable[[], object]) -> None:
        self._rows, self._stopped = rows, stopped

    def of(self, subset: Subset) -> float:
        return float((self._rows.trial_of_set(subset).decided != self._rows.reference).mean())

    def after_adding(self, subset: Subset, options: list[int]) -> np.ndarray:
        return np.array([1.0 if self._stopped() else self.of(tuple(sorted((*subset, pick)))) for pick in options])


def _tuned(chooser: Chooser, best: Selection, budget: float, training: PastCases) -> Selection:
    """A set within the budget that agrees on more of the rows than `best`, or else `best`.

    The gap stays a proven bound on the model's score: it grows by what the exchanges gave up.
    """
    setting, menu = chooser.setting, chooser.menu
    start = setting.subset(setting.problem, best.features)
    with running_clock(chooser.seconds) as clock:
        losses = _Disagreement(training, clock.stopped)
        picks = filled(losses, menu, [index for index in start if index not in menu.required], budget, clock.stopped)
        subset = menu.with_required(exchanged(losses, menu, picks, budget, clock.stopped))
    stopped = clock.cut_short or best.stopped
    if losses.of(subset) >= losses.of(start):
        return replace(best, stopped=stopped)
    found = chooser.selection_of([setting.features[index] for index in subset])
    gap = None if best.gap is None else max(best.score.lower + best.gap - found.score.lower, 0.0)
    return replace(found, optimal=gap is not None and gap <= TIED, gap=gap, stopped=stopped)
