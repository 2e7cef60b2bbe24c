"""What an engine for fixed sets offers, and the choice among those of one problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from unswayed.core.clock import Clock, Deadline, no_deadline
from unswayed.core.costs import Menu
from unswayed.core.decider import POSITIVE, Sampling, Steps
from unswayed.core.errors import InputError, TooLarge
from unswayed.core.results import Bounded
from unswayed.core.schema import Subset
from unswayed.engines.goals import Searcher
from unswayed.engines.problem import Problem
from unswayed.engines.shares import Agreement

Value = TypeVar("Value")
METHODS = ("auto", "paper", "sampling")
CRITERION_NAMES = ("robustness", "information", "utility")


class SetEngine(ABC):
    """Scores and searches the fixed sets of one problem. It may raise `TooLarge`, to leave the work to the next one."""

    is_sampled: bool
    has_paper_method = False

    @abstractmethod
    def standing(self) -> Steps:
        """The decision and the probability on the evidence alone."""

    @abstractmethod
    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        """How often a set gives the full decision. The bounds are wider once it is `is_late`."""

    @abstractmethod
    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        """A set's value by one of the `CRITERION_NAMES`."""

    @abstractmethod
    def searcher(
        self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any
    ) -> AbstractContextManager[Searcher]:
        """The search for the best sets by a criterion."""

    def chances(self) -> list[Bounded]:
        """Each outcome's chance of being the full decision. With two, the SDP says as much."""
        sdp = self.agreement(()).overall
        other = Bounded(1 - sdp.value, 1 - sdp.upper, 1 - sdp.lower, sdp.guarantee)
        return [other, sdp] if self.standing().outcome[0] == POSITIVE else [sdp, other]

    def retuned(self, subset: Subset) -> tuple[float, Bounded]:
        """The threshold at which a set agrees most with the full decision, and that agreement."""
        raise InputError("Only a single threshold on a network can be retuned. A kept rule decides as best it can.")


class EngineCascade:
    """The engines of one problem, each made when first needed."""

    def __init__(self, problem: Problem, sampling: Sampling) -> None:
        self.problem, self._sampling, self._makers = problem, sampling, problem.set_engines()
        self._made: dict[int, SetEngine | None] = {}

    def _engine(self, place: int) -> SetEngine | None:
        """The engine at a place. One that is too large raises `TooLarge` the first time, and is None from then on."""
        if place not in self._made:
            self._made[place] = None
            self._made[place] = self._makers[place](self._sampling)
        return self._made[place]

    def run(self, job: Callable[[SetEngine], Value], method: str = "auto") -> Value:
        """The answer of `job` on the first engine that can do it. The method "sampling" goes straight to the last."""
        last = len(self._makers) - 1
        for place in range(0 if method == "sampling" else last):
            try:
                if (engine := self._engine(place)) is not None and (method != "paper" or engine.has_paper_method):
                    return job(engine)
            except TooLarge:
                continue
        if method == "paper":
            raise InputError("The method 'paper' needs a discrete naive Bayes model with a two-state target.")
        self._made[last] = engine = self._made.get(last) or self._makers[last](self._sampling)
        return job(engine)

    def outcome_shares(self) -> list[float]:
        """Each full decision's share of all cases: by an exact engine where one serves, and otherwise an estimate."""
        estimate = partial(self.problem.outcome_shares, self._sampling.seed)
        return [*map(float, self.run(lambda engine: [*estimate()] if engine.is_sampled else engine.chances()))]
