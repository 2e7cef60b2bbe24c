"""The search over naive Bayes, whose features may be small blocks: the first sets, and the grid for the walk."""

import math
import threading
from functools import cached_property
from itertools import chain

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.costs import Menu, allowance
from unswayed.core.results import certified
from unswayed.core.schema import Subset
from unswayed.engines import local
from unswayed.engines.candidates import SCORE_ROUNDING, Candidate
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.agreement.grid import BACK, Grid, through
from unswayed.networks.agreement.summed import least_work
from unswayed.networks.sets.criteria import INFORMATION, Criterion, overlap_after
from unswayed.networks.sets.naive_bounds import full_decision_tables, most_picks, risk_of, stakes_for, stopping_loss
from unswayed.networks.sets.naive_losses import WalkTables
from unswayed.networks.sets.naive_walk import Stack, walk
from unswayed.networks.sets.offers import Offers
from unswayed.networks.sets.tree import BlockExplorer, Cutoff, Explored, Subtree, subtrees

_STEP = 0.02  # of the coarsest grid
_MAX_FINENESS = 5
_CELL_WORK = 0.3  # the walk's small grid stays in the processor's cache, so its multiplications are quick
_GREEDY_STEP, _GREEDY_TRUNCATION = 0.025, 1e-12  # of the grid that ranks the first sets, whose losses can be tiny
_LEAST_LOSS, _MOST_LOSS = 1e-10, 0.1  # for which a grid is made: less is a tie, and more would make it too narrow
_MOST_OVERRUN = 4  # a score may take this many times the work that it is given
_building = threading.Lock()


class _GridLosses:
    """Close estimates of the loss against the class, for all additions to a set in one product."""

    def __init__(self, problem: BlockModel, choices: Offers, criterion: Criterion, grid: Grid) -> None:
        self._problem, self._choices, self._grid = problem, choices, grid
        self._stencils, self._stop = stopping_loss(grid, problem, criterion)
        self._row_of = {feature: row for row, feature in enumerate(problem.block_of)}
        alone = ([choices.factor_with((feature,))] for feature in problem.block_of)
        self._after = np.concatenate([through(self._stop[None], self._stencils, factor, BACK) for factor in alone])

    def _overlap(self, subset: Subset) -> np.ndarray:
        return overlap_after(self._grid, self._problem, self._choices.factors_of(subset), self._stencils)

    def of(self, subset: Subset) -> float:
        return float(self._overlap(subset) @ self._stop)

    def after_adding(self, subset: Subset, options: list[int]) -> np.ndarray:
        losses, problem = np.einsum("fc,c->f", self._after, self._overlap(subset)), self._problem
        for block in () if problem.is_naive else problem.split(subset)[1]:  # the product takes a feature as independent
            for feature in {*problem.blocks[block].features} - {*subset}:
                losses[self._row_of[feature]] = self.of((*subset, feature))
        return losses[[self._row_of[option] for option in options]]


class NaiveExplorer(BlockExplorer):
    """The explorer that runs the compiled walk.

    Its ranks are those of `Offers`. Interchangeable features are only ever picked in their order.
    """

    def __init__(self, problem: BlockModel, criterion: str, menu: Menu) -> None:
        super().__init__(problem, criterion, menu)
        self.choices = Offers(problem, self.menu)
        self.order = list(dict.fromkeys(chain(*self.choices.bought, self.menu.optional)))
        self._top = self.criterion.top(problem.log_odds, problem.threshold)
        self._greedy_order: list[int] = []
        self._built: tuple[object, WalkTables, list[Stack]] | None = None  # with the stacks that no thread is using

    @cached_property
    def _losses(self) -> tuple[_GridLosses, _GridLosses]:
        """The losses by information, and those by the criterion."""
        problem, choices, criterion = self.problem, self.choices, self.criterion
        grid = Grid(choices.factors, problem.log_odds, problem.cut, _GREEDY_STEP, _GREEDY_TRUNCATION)
        information = _GridLosses(problem, choices, INFORMATION, grid)
        return information, information if criterion is INFORMATION else _GridLosses(problem, choices, criterion, grid)

    def subset(self, picks: tuple[int, ...]) -> Subset:
        return self.menu.with_required(feature for rank in picks for feature in self.choices.bought[rank])

    def passes_over(self, node: Subtree, cutoff: Cutoff) -> bool:
        if node.depth < self.choices.ranks.forced:  # the picks to come may buy nothing, so a tie here can be preferred
            return node.ceiling < cutoff.floor
        return super().passes_over(node, cutoff)

    def sharpened(self, candidate: Candidate, cutoff: Cutoff, efforts: tuple[float, ...]) -> tuple[Candidate, float]:
        """Sharpen a score. A set that sees many blocks in part keeps its ceiling until there is work enough."""
        least = 0.0 if self.criterion.is_monotone else least_work(self.problem, candidate.subset)
        return super().sharpened(candidate, cutoff, tuple(work for work in efforts if work * _MOST_OVERRUN >= least))

    def greedy_order(self, budget: float) -> list[int]:
        """The tests in greedy order of information for their cost."""
        return local.extended(self._greedy_order, self._losses[0], self.menu, budget)

    def seeds(self, budget: float, clock: Clock) -> list[Subset]:
        (information, own), menu, stopped = self._losses, self.menu, clock.stopped
        greedy = local.filled(information, menu, local.within(self.greedy_order(budget), menu, budget), budget, stopped)
        improved = local.exchanged(own, menu, greedy, budget, stopped)
        return [menu.with_required(improved), menu.with_required(greedy)]

    @cached_property
    def _mistake_rate(self) -> float:
        """About how often the full decision is not the class."""
        return self._losses[1].of(tuple(self.problem.block_of))

    def _tables(self, cutoff: Cutoff, budget: float) -> tuple[WalkTables, list[Stack]]:
        """The tables of a walk, and the stacks that no thread is using.

        The grid is wide enough that what leaves it is a hundredth of the loss allowed. Equal stakes are best where the
        full decision is as good as the class, and uneven ones where it is not.
        """
        problem, choices, ranks = self.problem, self.choices, self.choices.ranks
        step = _STEP / 2 ** min(cutoff.fineness, _MAX_FINENESS)
        allowed = min(max(self._top - cutoff.floor, _LEAST_LOSS), _MOST_LOSS)
        truncation = 10.0 ** math.floor(math.log10(allowed / 100))
        with _building:
            stakes = stakes_for(problem.threshold, 1 - min(round(8 * self._mistake_rate / allowed), 4) / 20)
            key = step, truncation, budget, stakes
            if self._built is None or self._built[0] != key:
                grid = Grid(choices.factors, problem.log_odds, problem.cut, step, truncation)
                risk = risk_of(grid, problem, self.criterion, ranks, choices.fixed, budget, stakes)
                decisions = full_decision_tables(grid, problem, self.criterion, ranks, choices.fixed_blocks, stakes)
                self._built = key, WalkTables(ranks, risk, decisions, grid.log_odds[0], step, problem.cut), []
            return self._built[1:]

    def explore(self, node: Subtree, cutoff: Cutoff, quota: float) -> Explored:
        budget, top = max(allowance(cutoff.budget) - self.menu.least_cost, 0.0), self._top
        base, count = len(node.picks), most_picks(self.choices.ranks, budget) + 1
        if base + 1 >= count or self.menu.costs.total(self.subset(node.picks)) > allowance(cutoff.budget):
            return Explored()
        tables, idle = self._tables(cutoff, budget)
        with _building:
            stack = idle.pop() if idle else Stack.of(tables.risk, count)
        stack.picks[:base], level = node.picks, stack.levels[base]
        level["depth"], level["loss"], level["slack_turn"] = node.depth, top - node.ceiling, -1
        level["slack"] = 0.0 if self.criterion.is_monotone else math.inf
        allowed = top - cutoff.floor + SCORE_ROUNDING * max(top, 1)
        found, least, last, passed, work = walk(tables, stack, base, budget, allowed, quota / _CELL_WORK)
        nodes = subtrees(stack.picks, stack.levels["depth"], top - stack.levels["loss"], base, last)
        idle.append(stack)
        candidates = self.candidates(found, [certified(0, top - loss) for loss in least.tolist()])
        return Explored(candidates, nodes, top - passed, work * _CELL_WORK)
