"""Selection on sampled cases: greedy choice and exchanges, with every set compared on the same cases. No proof."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from unswayed.core.clock import Clock, Late
from unswayed.core.costs import Menu
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Subset
from unswayed.engines.agreement.sampled import OddsSample
from unswayed.engines.agreement.shares import sampled_mean
from unswayed.engines.sets import local
from unswayed.engines.sets.criteria import Criterion
from unswayed.engines.sets.local import Losses
from unswayed.engines.sets.search import Found
from unswayed.engines.sets.tree import TIED, Candidate

_WORK_A_SET = 2e6  # what comparing one set on the sample counts for


def sampled_score(sample: OddsSample, criterion: Criterion, subset: Subset, late: Late) -> Bounded:
    """A monotone criterion needs only the subset's own table, and is exact where that is small."""
    problem = sample.problem
    if not criterion.is_monotone:
        return exact(1.0) if sample.is_complete(subset) else sample.shares(sample.decisions(subset, late)).overall
    if sample.is_small(subset):
        positive, negative = problem.joint(subset)
        return exact(criterion.of_table(positive, negative, problem.log_odds, problem.threshold))
    losses = criterion.loss(sample.log_odds(subset, late), problem.threshold)
    return sampled_mean(criterion.top(problem.log_odds, problem.threshold) - losses)


class ScoredLosses:
    def __init__(self, score: Callable[[Subset], Bounded], top: float, clock: Clock) -> None:
        self.score, self._top, self._clock = cache(score), top, clock
        self._gains: dict[int, float] = {}

    def of(self, subset: Subset) -> float:
        return self._top - self.score(subset)

    def after_adding(self, subset: Subset, options: list[int]) -> np.ndarray:
        """Once the clock has stopped, each option gains what it did when last compared, or else what it does alone."""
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


class SampledSearch:
    """Greedy choice goes by `information`, and exchanges by the criterion's `own` losses. No `score` is above `top`.

    Where those losses come from a simpler model, a `judge` gives the real loss of each of the few finalists.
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
        judge: Callable[[Subset], float] | None = None,
    ) -> None:
        self._information, self._own, self._score, self._judge = information, own, score, judge
        self.menu, self.clock, self.upper_bound = menu, clock, top
        self._greedy_order: list[int] = []

    def greedy_order(self, budget: float) -> list[int]:
        return local.extended(self._greedy_order, self._information, self.menu, budget, self.clock.stopped)

    def best(self, budget: float, goal: float = -math.inf, tolerance: float = TIED) -> Found:
        """A set reaches the goal when the low end of its interval does."""
        menu, stopped = self.menu, self.clock.stopped
        greedy = local.filled(
            self._information, menu, local.within(self.greedy_order(budget), menu, budget), budget, stopped
        )
        results = [greedy, local.exchanged(self._own, menu, greedy, budget, stopped)]
        if len(greedy) < len(menu.optional) and not stopped():
            own_greedy = local.filled(self._own, menu, [], budget, stopped)
            results.append(local.exchanged(self._own, menu, own_greedy, budget, stopped))
        loss = self._judge if self._judge and len({*map(frozenset, results)}) > 1 and not stopped() else self._own.of
        best = min(results, key=lambda picks: loss(menu.with_required(picks)))
        for pick in reversed(best):  # a test that adds nothing is not worth its cost
            fewer = [other for other in best if other != pick]
            if (
                not stopped()
                and self._own.of(menu.with_required(fewer)) <= self._own.of(menu.with_required(best)) + TIED
            ):
                best = fewer
        subset = min(menu.required, menu.with_required(best), key=self._own.of)
        candidate = self.scored(subset)
        return Found(candidate if candidate.score.lower >= goal else None, None)

    def scored(self, subset: Subset) -> Candidate:
        return Candidate(subset, self.menu.costs.total(subset), self._score(subset))
