"""The time limit of a report. It buys a count of work, so that the page is the same on a slow machine and a fast one.

The clock steps in only where one part takes the whole limit by itself.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from numba.core import event

from unswayed.api.decision import Decision
from unswayed.api.described import setting_of
from unswayed.api.selection import Chooser, Frontier, Selection
from unswayed.core.clock import OUT_OF_WORK
from unswayed.core.errors import TooLarge
from unswayed.engines.candidates import TIED
from unswayed.engines.set_engines import EngineCascade

Answer = TypeVar("Answer")
_WORK_A_SECOND = 4e8  # well under what a core does, so that the count is reached before the clock is


class Timetable:
    """Time spent compiling does not count, so a first run gives the same report as a later one.

    Once a part has met the limit, the report `is_late`, and the remaining parts get that much time together.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, math.inf
        self.left_out: list[str] = []
        self.is_late = self.is_interrupted = False

    def left(self) -> float:
        return min(max(self._end - time.monotonic(), 0.0), self._seconds)

    def work(self, share: float) -> float:
        """The count for a search that has this share of the limit."""
        return share * self._seconds * _WORK_A_SECOND

    def _meet_limit(self) -> None:
        self._end, self.is_late = min(self._end, time.monotonic() + self._seconds), True

    def run(self, part: Callable[[float], Answer]) -> Answer:
        """`part(seconds)`. If compiling cut it short, it gets another turn."""
        seconds = self.left()
        while True:
            compiling = event.TimingListener()
            try:
                with event.install_listener("numba:compile", compiling):
                    answer = part(seconds)
            except TimeoutError:
                if compiling.done:
                    continue
                self._meet_limit()
                raise
            finally:
                self._end += compiling.duration if compiling.done else 0.0
            reasons = {getattr(one, "stopped", None) for one in getattr(answer, "selections", [answer])}
            if "interrupt" in reasons:
                self._end, self.is_interrupted = -math.inf, True
            elif "time_limit" in reasons:
                if compiling.done:
                    continue
                self._meet_limit()
            return answer

    def attempt(self, what: str, part: Callable[[float], Answer]) -> Answer | None:
        """As `run`, for a part that the report can do without. If it must, `what` joins `left_out`."""
        try:
            if self.left():
                return self.run(part)
        except (TimeoutError, TooLarge):
            pass
        if what not in self.left_out:
            self.left_out.append(what)
        return None


class Searches:
    """Those for fixed sets of one decision. Each method takes its count of `work` first, and its `seconds` last."""

    def __init__(self, decision: Decision, require: list[str], exclude: list[str]) -> None:
        self._setting, self._require, self._exclude = setting_of(decision), require, exclude
        self._engines = EngineCascade(self._setting.problem, self._setting.sampling)

    def _chooser(self, work: float, seconds: float, criterion: str, without: Iterable[str] = ()) -> Chooser:
        menu = self._require, [*self._exclude, *without]
        return Chooser(self._setting, self._engines, *menu, criterion, "auto", TIED, seconds, None, work)

    def promises(self, best: Selection, agreement: float) -> bool:
        chooser = self._chooser(0, 0, "robustness")
        return chooser.promises(best, chooser.floors(agreement))

    def select(
        self, work: float, budget: Any, agreement: Any, seconds: float, criterion: str = "robustness", without: Any = ()
    ) -> Selection:
        chooser = self._chooser(work, seconds, criterion, without)
        return chooser.reaching(agreement) if budget is None else chooser.within(budget)

    def frontier(self, work: float, budget: float | None, criterion: str, seconds: float) -> Frontier:
        return self._chooser(work, seconds, criterion).frontier(budget)


def for_caller(best: Selection) -> Selection:
    """To the caller, a search that has done the work that its time limit buys has met that limit."""
    return replace(best, stopped="time_limit") if best.stopped == OUT_OF_WORK else best
