"""What users ask of a search: the best set for a budget, the cheapest for an agreement, or the whole frontier."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from heapq import heappop, heappush
from typing import NamedTuple, Protocol

from unswayed.core.clock import Clock
from unswayed.core.costs import Menu
from unswayed.core.schema import Subset
from unswayed.engines.candidates import SCORE_ROUNDING, TIED, Candidate, Found
from unswayed.engines.local import affordable_sets, within

MET = SCORE_ROUNDING  # an agreement this near the one asked for meets it
_MOST_LISTED = 4096  # cheaper sets; up to so many, each is held to the floors, which proves the cheapest
_MOST_TRIED = 1024  # sets near the cheapest known, where there are more
_WORK_A_TRY = 4e5


class Searcher(Protocol):
    """A search for the best set of a `menu` under a budget. With `has_proof`, it bounds the score of all others."""

    menu: Menu
    clock: Clock
    upper_bound: float
    has_proof: bool

    def greedy_order(self, budget: float) -> list[int]: ...

    def best(self, budget: float, goal: float = ..., tolerance: float = ...) -> Found: ...

    def candidate_for(self, subset: Subset, floor: float = ...) -> Candidate: ...


class FloorStatus(NamedTuple):
    """Whether a set keeps some floors: `surely`, by the low ends of its figures, and `possibly`, by their high ends.

    The `shortfall` is by how much the low ends miss the floors, in all.
    """

    shortfall: float
    possibly: bool

    @property
    def surely(self) -> bool:
        return not self.shortfall


class Pick(NamedTuple):
    """A set, and what is proven of the others: a `ceiling` on their score, or the `least_cost` to reach the goal."""

    candidate: Candidate
    ceiling: float | None = None
    least_cost: float | None = None
    reached: bool = True

    def gap(self, least_score: float = -math.inf) -> float | None:
        """How far the set may be from the best, in cost or in score; None without proof.

        `least_score` is a further lower bound on the set's own score.
        """
        if self.least_cost is not None:
            return max(self.candidate.cost - self.least_cost, 0.0)
        if self.ceiling is None:
            return None
        gap = self.ceiling - max(self.candidate.score.lower, least_score)
        return gap if gap > MET else 0.0


def best_within(searcher: Searcher, budget: float, tolerance: float) -> Pick:
    """The best set within a budget."""
    found = searcher.best(min(budget, searcher.menu.most_cost), tolerance=tolerance)
    assert found.best is not None
    return Pick(found.best, found.ceiling)


class _BudgetSweep:
    """Searches under ever larger budgets until the clock stops. Small budgets come first because they are quick.

    All budgets up to `done` have been searched, and no set under the cost `proven` reaches the current `goal`.
    """

    def __init__(self, searcher: Searcher, limit: float, goal: float) -> None:
        self.searcher, self.limit, self.goal = searcher, min(limit, searcher.menu.most_cost), goal
        self.done, self.proven, self._is_proven = -math.inf, searcher.menu.least_cost, True

    def _budgets(self) -> Iterator[float]:
        """The budgets to search, about one feature apart, from the cost of what is required to the limit."""
        menu, budget, count = self.searcher.menu, self.searcher.menu.least_cost, 0
        while budget < self.limit:
            yield budget
            spent = budget
            while budget <= spent:
                count += 1
                budget = menu.costs.total(menu.with_required(self.searcher.greedy_order(spent)[:count]))
        yield self.limit

    def _descent(self, budget: float, tolerance: float) -> Iterator[Pick]:
        """The winners from `budget` down to the last budget done, each just cheaper than the one before."""
        menu = self.searcher.menu
        while budget > self.done and budget >= menu.least_cost:
            best, ceiling = self.searcher.best(budget, self.goal, tolerance)
            if best is None:
                self._is_proven &= ceiling is not None and ceiling < self.goal
                self.proven = budget + menu.costs.unit if self._is_proven else self.proven
                return
            yield Pick(best, ceiling)
            if best.cost <= menu.least_cost:
                return
            budget = menu.costs.below(best.cost)
            if budget > self.done and self.searcher.clock.stopped():
                self._is_proven = False
                return

    def improvements(self, tolerance: float) -> Iterator[Pick]:
        """The frontier from `goal` up, cheapest first. Each set yielded raises `goal` to just above its score."""
        for budget in self._budgets():
            for pick in reversed([*self._descent(budget, tolerance)]):
                if pick.candidate.score.lower >= self.goal:
                    self.proven = pick.candidate.cost if self._is_proven else self.proven
                    yield pick
                    self.goal = pick.candidate.score + TIED
                    self._is_proven &= (gap := pick.gap()) is not None and gap <= TIED
            self.done = self.limit if self.goal > self.searcher.upper_bound else budget
            if self.done == self.limit or self.searcher.clock.stopped():
                return

    def greedy_sets_left(self) -> list[Subset]:
        """Prefixes of the greedy order for the budgets not searched."""
        if self.done == self.limit:
            return []
        menu, order = self.searcher.menu, self.searcher.greedy_order(self.limit)
        first, last = len(within(order, menu, self.done)) + 1, len(within(order, menu, self.limit))
        return [menu.with_required(order[:count]) for count in range(first, last + 1)]


def frontier(searcher: Searcher, budget: float, tolerance: float) -> Iterator[Pick]:
    """The best set at each cost where the best score rises, cheapest first."""
    sweep = _BudgetSweep(searcher, budget, -math.inf)
    yield from sweep.improvements(tolerance)
    steps = sweep.greedy_sets_left()
    # A sampled score takes about as long as a search, so where none of those ended, only the whole set is scored.
    eighths = (1, 2, 4, 8) if searcher.has_proof or sweep.done > searcher.menu.least_cost else (8,)
    for index in sorted({len(steps) * eighth // 8 for eighth in eighths} - {0}):
        if (candidate := searcher.candidate_for(steps[index - 1])).score.lower >= sweep.goal:
            yield Pick(candidate, searcher.upper_bound if searcher.has_proof else None)
            sweep.goal = candidate.score + TIED


def cheapest_reaching(
    searcher: Searcher, least_score: float, verdict_on: Callable[[Subset], FloorStatus], tolerance: float
) -> Pick:
    """The cheapest set that has the `least_score` and keeps the floors, with the gap in cost; or else the best set.

    The search goes by the score alone, so the cheapest set with that score bounds the cost from below. If it breaks a
    floor, the first set further up the frontier that keeps them bounds the cost from above.
    """
    goal, menu = least_score - MET, searcher.menu

    @cache
    def verdict(subset: Subset) -> FloorStatus:
        searcher.clock.spend(_WORK_A_TRY)
        if goal == -math.inf:
            return verdict_on(subset)
        score = searcher.candidate_for(subset, -math.inf if searcher.has_proof else goal).score
        if score.upper < goal and not searcher.has_proof:  # which spares a further sample
            return FloorStatus(goal - score.lower, False)
        floors = verdict_on(subset)
        return FloorStatus(floors.shortfall + max(goal - score.lower, 0), floors.possibly and score.upper >= goal)

    def reaches(subset: Subset) -> bool:
        return verdict(subset).surely

    if not searcher.has_proof:
        if (greedy := _first_greedy(searcher, reaches)) is not None:
            return Pick(_cheapened(searcher, greedy, goal, reaches))
        return first_on_frontier(searcher, reaches, tolerance, goal)
    sweep, least, found = _BudgetSweep(searcher, math.inf, goal), None, None
    for pick in sweep.improvements(TIED):
        if verdict_on(pick.candidate.subset).surely:
            if least is None:
                return Pick(pick.candidate, least_cost=sweep.proven)
            found = pick.candidate.subset
            break
        least = sweep.proven if least is None else least
    if found is None:
        found = _first_reaching(sweep.greedy_sets_left() or [menu.with_required(menu.optional)], reaches)
    found = None if found is None else _trimmed(searcher, found, reaches)
    found, least = _tried_in_turn(searcher, found, sweep.proven if least is None else least, verdict)
    if found is not None and least < menu.costs.total(found):
        found = _cheaper_nearby(searcher, found, verdict)
    if found is None:
        return best_within(searcher, math.inf, tolerance)._replace(reached=False)
    return Pick(searcher.candidate_for(found), least_cost=least)


def first_on_frontier(
    searcher: Searcher, reaches: Callable[[Subset], bool], tolerance: float, goal: float = -math.inf
) -> Pick:
    """The first set from the score `goal` up that `reaches`, with the gap in cost; or else the best set there is."""
    menu, sweep = searcher.menu, _BudgetSweep(searcher, math.inf, goal)
    greedy = None if searcher.has_proof else _first_greedy(searcher, reaches)

    def proven() -> float | None:
        return sweep.proven if searcher.has_proof else None

    for pick in sweep.improvements(TIED):
        if reaches(pick.candidate.subset):
            return Pick(pick.candidate, least_cost=proven())
    if greedy is None:
        greedy = _first_reaching(sweep.greedy_sets_left() or [menu.with_required(menu.optional)], reaches)
    if greedy is not None:
        return Pick(searcher.candidate_for(greedy), least_cost=proven())
    return best_within(searcher, math.inf, tolerance)._replace(reached=False)


def _tried_in_turn(
    searcher: Searcher, found: Subset | None, least: float, verdict: Callable[[Subset], FloorStatus]
) -> tuple[Subset | None, float]:
    """Try the sets from the cost `least` to below that of `found`, cheapest first, where they are few.

    It gives the cheapest known that passes, and the cost below which none does.
    """
    menu, total = searcher.menu, searcher.menu.costs.total
    most = math.inf if found is None else total(found)
    if least >= most or searcher.clock.stopped():
        return found, least
    if (sets := affordable_sets(menu, math.inf if found is None else menu.costs.below(most), _MOST_LISTED)) is None:
        return found, least
    in_doubt = math.inf  # the cost of the first set whose bounds are too wide to tell
    for subset in sorted((subset for subset in sets if total(subset) >= least), key=total):
        if searcher.clock.stopped():
            return found, min(in_doubt, total(subset))
        if verdict(subset).surely:
            return subset, min(in_doubt, total(subset))
        in_doubt = min(in_doubt, total(subset)) if verdict(subset).possibly else in_doubt
    return found, min(in_doubt, most)


def _cheaper_nearby(searcher: Searcher, found: Subset, verdict: Callable[[Subset], FloorStatus]) -> Subset:
    """Search the sets that are cheaper than `found` by adding or dropping a test, always from the least shortfall."""
    menu, total = searcher.menu, searcher.menu.costs.total
    queue, tried = [(0.0, total(found), found)], {found}
    while queue:
        _, _, subset = heappop(queue)
        for test in menu.optional:
            if len(tried) > _MOST_TRIED or searcher.clock.stopped():
                return found
            if (other := tuple(sorted({*subset} ^ {test}))) not in tried and total(other) < total(found):
                tried.add(other)
                heappush(queue, (verdict(other).shortfall, total(other), other))
                found = other if verdict(other).surely else found
    return found


def _first_reaching(sets: list[Subset], reaches: Callable[[Subset], bool]) -> Subset | None:
    """The first of some ever larger sets that `reaches`, found by bisection."""
    return sets[bisect_left(sets[:-1], True, key=reaches)] if reaches(sets[-1]) else None


def _first_greedy(searcher: Searcher, reaches: Callable[[Subset], bool]) -> Subset | None:
    """The shortest start of the greedy order that `reaches`.

    Where nothing can be proven, a search under each small budget would use up the time before any set is found.
    """
    menu, subset = searcher.menu, searcher.menu.required
    for count in range(1, len(menu.optional) + 1):
        if reaches(subset):
            return subset
        if searcher.clock.stopped():
            order = searcher.greedy_order(menu.most_cost)
            return _first_reaching([menu.with_required(order[:end]) for end in range(count, len(order) + 1)], reaches)
        subset = menu.with_required(searcher.greedy_order(menu.costs.total(subset))[:count])
    return subset if reaches(subset) else None


def _trimmed(searcher: Searcher, subset: Subset, reaches: Callable[[Subset], bool]) -> Subset:
    """The set less the tests that the goal can do without, which are dropped dearest first."""
    menu = searcher.menu
    for test in menu.picks_of(subset):
        fewer = menu.without(subset, test)
        subset = fewer if not searcher.clock.stopped() and reaches(fewer) else subset
    return subset


def _cheapened(searcher: Searcher, subset: Subset, goal: float, reaches: Callable[[Subset], bool]) -> Candidate:
    """Drop the tests that the `goal` can do without. Then search under the cost, and at it."""
    menu, stopped = searcher.menu, searcher.clock.stopped

    def best_reaching(budget: float) -> Candidate | None:
        found = None if stopped() else searcher.best(budget, goal).best
        return found if found is not None and reaches(found.subset) else None

    best = searcher.candidate_for(_trimmed(searcher, subset, reaches))
    while best.cost > menu.least_cost and (cheaper := best_reaching(max(menu.costs.below(best.cost), menu.least_cost))):
        best = cheaper
    return min(best, best_reaching(best.cost) or best, key=lambda candidate: (candidate.cost, -candidate.score))
