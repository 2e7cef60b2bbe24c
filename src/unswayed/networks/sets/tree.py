"""The tree of subsets, and one worker's share of the search through it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.costs import Menu
from unswayed.core.results import Bounded
from unswayed.core.schema import Subset
from unswayed.engines.candidates import SCORE_ROUNDING, TIED, Candidate
from unswayed.engines.local import within
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.agreement.summed import FULL_WORK
from unswayed.networks.sets.criteria import CRITERIA, Criterion, score

EFFORTS = (1e6, 8e6, 6.4e7)  # the work of ever sharper scores
CALL_WORK = 2e5  # what a step in Python costs, in multiplications
FOUND_AT_ONCE = 32  # sets, after which a compiled walk returns so that they can raise the cutoff


class Subtree(NamedTuple):
    """The sets that add to `picks` one or more of the features from rank `depth` on. None scores above `ceiling`."""

    picks: tuple[int, ...]
    depth: int
    ceiling: float


def subtrees(picks: np.ndarray, depths: np.ndarray, ceilings: np.ndarray, base: int, last: int) -> list[Subtree]:
    """The levels from `base` to `last` that a compiled walk left on its stack."""
    return [Subtree(tuple(picks[:at].tolist()), int(depths[at]), ceilings[at]) for at in range(base, last + 1)]


@dataclass(frozen=True)
class Cutoff:
    """What a set must do to matter to the search.

    A set matters if it fits the `budget`, reaches the `goal`, and beats the `incumbent` by the `tolerance`.
    """

    budget: float
    goal: float
    tolerance: float
    upper_bound: float = math.inf  # no set scores more
    incumbent: Candidate | None = None  # the winner so far
    best: float = -math.inf  # the highest score that is proven
    fineness: int = 0  # how often the search's grid has been halved

    @property
    def floor(self) -> float:
        return max(self.goal, self.best + (self.tolerance if self.tolerance > TIED else -TIED))

    @property
    def is_unbeatable(self) -> bool:
        """Whether the incumbent ties with any set there could be."""
        return self.incumbent is not None and self.incumbent.score.lower >= self.upper_bound - TIED

    def is_matched(self, ceiling: float) -> bool:
        """Whether the incumbent ties with the best wherever a set under this ceiling does."""
        lower = -math.inf if self.incumbent is None else self.incumbent.score.lower
        return self.is_unbeatable or ceiling <= lower + SCORE_ROUNDING * max(lower, 1)

    def dismisses(self, ceiling: float, preference: tuple[float, int, Subset]) -> bool:
        """Whether sets can be passed over that score `ceiling` at most and are no more preferred than this."""
        return ceiling < self.floor or (
            self.incumbent is not None and self.is_matched(ceiling) and preference >= self.incumbent.preference
        )

    def raised(self, candidate: Candidate) -> "Cutoff":
        """The cutoff once `candidate` is known."""
        lower, incumbent = candidate.score.lower, self.incumbent
        best = max(self.best, lower)
        if lower < max(self.goal, best - TIED):
            return self
        leads = incumbent is None or incumbent.score.lower < best - TIED or candidate.preference <= incumbent.preference
        return replace(self, best=best, incumbent=candidate if leads else incumbent)


@dataclass
class Explored:
    """What some work on the tree gave. `passed` is the highest ceiling of all that was passed over."""

    candidates: list[Candidate] = field(default_factory=list)
    nodes: list[Subtree] = field(default_factory=list)
    passed: float = -math.inf
    work: float = 0.0
    scoring_work: float = 0.0


class Explorer(ABC):
    """A way to walk the tree. `order` ranks the optional features, and the tree decides on them in that order."""

    order: list[int]

    def __init__(self, criterion: str, menu: Menu) -> None:
        self.menu, self._criterion = menu, criterion

    @property
    def criterion(self) -> Criterion:
        return CRITERIA[self._criterion]

    @abstractmethod
    def explore(self, node: Subtree, cutoff: Cutoff, quota: float) -> Explored:
        """Walk from `node` for about `quota` work. Scores may be loose; the nodes left come with the next one last."""

    def seeds(self, budget: float, clock: Clock) -> list[Subset]:
        """Sets within the budget to start from."""
        return [self.menu.with_required(within(self.greedy_order(budget), self.menu, budget))]

    def greedy_order(self, budget: float) -> list[int]:
        """The optional features in an order whose prefixes are good sets, at least as far as `budget` reaches."""
        return self.order

    @abstractmethod
    def score(self, subset: Subset, work: float) -> Bounded:
        """A set's score, as sharp as `work` allows."""

    @cached_property
    def upper_bound(self) -> float:
        """No set scores more."""
        everything = self.menu.with_required(self.order)
        return self.score(everything, FULL_WORK / 32).upper if self.criterion.is_monotone else 1.0

    def subset(self, picks: tuple[int, ...]) -> Subset:
        return self.menu.with_required(self.order[rank] for rank in picks)

    def candidate(self, subset: Subset, bounds: Bounded) -> Candidate:
        return Candidate(subset, self.menu.costs.total(subset), bounds)

    def candidates(self, found: np.ndarray, scores: list[Bounded]) -> list[Candidate]:
        """The candidates in a compiled walk's rows of ranks, which are padded with -1."""
        subsets = (self.subset(tuple(rank for rank in row if rank >= 0)) for row in found.tolist())
        return [self.candidate(subset, bounds) for subset, bounds in zip(subsets, scores, strict=True)]

    def passes_over(self, node: Subtree, cutoff: Cutoff) -> bool:
        if not cutoff.is_matched(node.ceiling):
            return node.ceiling < cutoff.floor
        subset = self.subset(node.picks)
        return cutoff.dismisses(node.ceiling, (self.menu.costs.total(subset), len(subset) + 1, ()))

    def sharpened(self, candidate: Candidate, cutoff: Cutoff, efforts: tuple[float, ...]) -> tuple[Candidate, float]:
        """The candidate, scored until that is exact or it is dismissed, and the work that took."""
        spent = 0.0
        for work in efforts:
            is_incumbent = cutoff.incumbent is not None and cutoff.incumbent.subset == candidate.subset
            is_dismissed = not is_incumbent and cutoff.dismisses(candidate.score.upper, candidate.preference)
            if is_dismissed or candidate.score.guarantee == "exact":
                break
            bounds = self.score(candidate.subset, work)
            spent += CALL_WORK + (work / 4 if bounds.guarantee == "exact" else work)
            candidate = candidate._replace(score=bounds)
        return candidate, spent


class BlockExplorer(Explorer):
    """An explorer that scores a set from the independent blocks of a threshold."""

    def __init__(self, problem: BlockModel, criterion: str, menu: Menu) -> None:
        super().__init__(criterion, menu.limited_to(problem.block_of))
        self.problem = problem

    def score(self, subset: Subset, work: float) -> Bounded:
        return score(self.problem, self.criterion, subset, work)


def explore_batch(nodes: list[Subtree], explorer: Explorer, cutoff: Cutoff, quota: float) -> Explored:
    """One task: depth first through `nodes`, the last first, until the quota is spent. It depends on nothing else."""
    total = Explored(nodes=list(nodes))
    while total.nodes and total.work + total.scoring_work < quota:
        node = total.nodes.pop()
        if explorer.passes_over(node, cutoff):
            total.passed = max(total.passed, node.ceiling)
            continue
        step = explorer.explore(node, cutoff, quota - total.work - total.scoring_work)
        total.nodes += step.nodes
        total.passed, total.work = max(total.passed, step.passed), total.work + step.work + CALL_WORK
        for candidate in sorted(step.candidates, key=lambda candidate: -candidate.score.upper):
            if cutoff.incumbent is not None and candidate.subset == cutoff.incumbent.subset:
                continue
            candidate, spent = explorer.sharpened(candidate, cutoff, EFFORTS)
            if cutoff.dismisses(candidate.score.upper, candidate.preference):
                total.passed = max(total.passed, candidate.score.upper)
            else:
                total.candidates.append(candidate)
                cutoff = cutoff.raised(candidate)
            total.scoring_work += spent
    return total
