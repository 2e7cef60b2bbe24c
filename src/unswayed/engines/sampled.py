"""Selection on sampled cases, with every set compared on the same cases. Nothing is proven."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.costs import Menu
from unswayed.core.results import Bounded
from unswayed.core.schema import Subset
from unswayed.engines import local
from unswayed.engines.candidates import TIED, Candidate, Found
from unswayed.engines.local import Losses

_WORK_A_SET = 2e6  # what comparing one set on the sample counts for
_MOST_TRIED = 256  # affordable sets; up to so many, every one is compared
_FINALISTS = 4
_CLOSE, _CLOSER = 0.02, 0.005  # in loss; a simpler model, and then the judge, can put sets this near in the wrong order


class ScoredLosses:
    """The losses of sets, as the `top` score less their own."""

    def __init__(self, score: Callable[[Subset], Bounded], top: float, clock: Clock) -> None:
        self.score, self._top, self._clock = cache(score), top, clock
        self._gains: dict[int, float] = {}

    def of(self, subset: Subset) -> float:
        return self._top - self.score(subset)

    def after_adding(self, subset: Subset, options: list[int]) -> np.ndarray:
        """The loss of `subset` with each one of `options`.

        Once the clock has stopped, each option gains what it did when last compared, or else what it does alone.
        """
        self._clock.show(f"comparing sets of {len(subset) + 1} on sampled cases")
        loss, losses = self.of(subset), []
        for option in options:
            if not self._clock.stopped():
                losses.append(self.of(tuple(sorted((*subset, option)))))
                self._gains[option] = loss - losses[-1]
            else:
                losses.append(
                    loss - (self._gains[option] if option in self._gains else self.of(()) - self.of((option,)))
                )
        self._clock.spend(_WORK_A_SET * len(options))
        return np.array(losses)


def _near_best(sets: list[Subset], loss: Callable[[Subset], float], margin: float) -> list[Subset]:
    """The sets within the `margin` of the least loss, best first."""
    losses = {subset: loss(subset) for subset in sets}
    return [
        subset for subset in sorted(sets, key=losses.__getitem__) if losses[subset] <= min(losses.values()) + margin
    ]


class SampledSearch:
    """A search without proof, by greedy choice and exchanges.

    A bundle is chosen as a whole. Greedy choice goes by `information`, and exchanges by the criterion's `own` losses.
    No `score` is above `top`.

    Where those losses come from a simpler model, a `judge` gives the real score of a set roughly, from a few
    cases. A further test then never does harm, so a set that has room for one is no finalist.
    """

    has_proof = False

    def __init__(
        self,
        information: Losses,
        own: Losses,
        score: Callable[[Subset], Bounded],
        top: float,
        menu: Menu,
        clock: Clock,
        judge: Callable[[Subset], Bounded] | None = None,
    ) -> None:
        self._information, self._own, self._score, self._judge = information, own, score, judge
        self.menu, self.clock, self.upper_bound = menu.in_bundles(), clock, top
        self._greedy_order: list[int] = []

    def greedy_order(self, budget: float) -> list[int]:
        return local.extended(self._greedy_order, self._information, self.menu, budget, self.clock.stopped)

    def best(self, budget: float, goal: float = -math.inf, tolerance: float = TIED) -> Found:
        """The best set found, if the low end of its interval reaches the goal."""
        finalists = sorted(self._candidates(budget), key=self._own.of)[:_FINALISTS]
        is_judged = self._judge is not None and not self.clock.stopped()
        candidate = self._winner(finalists, goal) if is_judged else self.candidate_for(self._without_idle(finalists[0]))
        return Found(candidate if candidate.score.lower >= goal else None, None)

    def _winner(self, finalists: list[Subset], goal: float) -> Candidate:
        """The best of the finalists.

        Each comparison leaves the sets that it cannot tell from its best to the next, and the score is the last.
        """
        judge = self._judge
        assert judge is not None
        close = [*dict.fromkeys(map(self._without_idle, _near_best(finalists, self._own.of, _CLOSE)))]
        close = _near_best(close, lambda subset: -judge(subset), _CLOSER) if len(close) > 1 else close
        rivals = [
            self.candidate_for(subset, goal) for turn, subset in enumerate(close) if not (turn and self.clock.stopped())
        ]
        return max(rivals, key=lambda candidate: (candidate.score, -candidate.cost))

    def _candidates(self, budget: float) -> list[Subset]:
        """The greedy set, and then every affordable set where those are few, or else what exchanges lead to."""
        menu, own, stopped = self.menu, self._own, self.clock.stopped
        start = local.within(self.greedy_order(budget), menu, budget)
        greedy = local.filled(self._information, menu, start, budget, stopped)
        found = [[], greedy, local.exchanged(own, menu, greedy, budget, stopped)]
        if every := local.affordable_sets(menu, budget, _MOST_TRIED):
            if self._judge:
                with_room = {
                    fewer
                    for subset in every
                    for test in menu.picks_of(subset)
                    if (fewer := menu.without(subset, test)) != subset
                }
                every = [subset for subset in every if subset not in with_room]
            return [*dict.fromkeys([*map(menu.with_required, found), *self._compared(every)])]
        is_uneven = len({*menu.costs.alone()[list(menu.optional)]}) > 1 or menu.costs.shared.any()
        if len(greedy) < len(menu.optional):
            for per_cost in (True, False) if is_uneven else (True,):
                picks = local.filled(own, menu, [], budget, stopped, per_cost)
                found.append(local.exchanged(own, menu, picks, budget, stopped))
            if is_uneven:
                best = min(found, key=lambda picks: own.of(menu.with_required(picks)))
                found += local.rebuilt(own, menu, best, budget, stopped)
        return [*dict.fromkeys(map(menu.with_required, found))]

    def _compared(self, sets: list[Subset]) -> Iterator[Subset]:
        """Each of the sets once its loss is known, until the clock stops."""
        for subset in sets:
            if self.clock.stopped():
                return
            self._own.of(subset)
            yield subset

    def _without_idle(self, subset: Subset) -> Subset:
        """The set less the tests that add nothing, and so are not worth their cost. The dearest go first."""
        for test in sorted(self.menu.picks_of(subset), key=lambda test: (-self.menu.costs.own[test], -test)):
            fewer = self.menu.without(subset, test)
            if not self.clock.stopped() and self._own.of(fewer) <= self._own.of(subset) + TIED:
                subset = fewer
        return subset

    def candidate_for(self, subset: Subset, floor: float = -math.inf) -> Candidate:
        """The set with its score. That stays rough where the judge already shows it to be below the `floor`."""
        cost = self.menu.costs.total(subset)
        if self._judge is not None and floor > -math.inf and (rough := self._judge(subset)).upper < floor:
            return Candidate(subset, cost, rough)
        return Candidate(subset, cost, self._score(subset))
