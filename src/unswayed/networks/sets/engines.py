"""The engines for the fixed sets of a threshold on a network: exact blocks, and sampled cases."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from unswayed.core.clock import Clock, Deadline, no_deadline
from unswayed.core.costs import Menu
from unswayed.core.odds import cut_of
from unswayed.core.protocols import Sampling, Steps
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Subset
from unswayed.engines.goals import Searcher
from unswayed.engines.sampled import SampledSearch, ScoredLosses
from unswayed.engines.set_engines import SetEngine
from unswayed.engines.shares import Agreement, cases_for, sampled_mean
from unswayed.networks.agreement.blocks import decompose
from unswayed.networks.agreement.outcomes import outcomes
from unswayed.networks.agreement.sampled import OddsSample
from unswayed.networks.agreement.summed import FULL_WORK, agreement, best_threshold
from unswayed.networks.plans.request import steps_at
from unswayed.networks.sets.choices import has_small_blocks
from unswayed.networks.sets.criteria import CRITERIA, Criterion, score
from unswayed.networks.sets.general import GeneralExplorer
from unswayed.networks.sets.naive import NaiveExplorer
from unswayed.networks.sets.paper import PaperExplorer
from unswayed.networks.sets.search import Search
from unswayed.networks.sets.tree import EFFORTS, Explorer
from unswayed.networks.sets.workers import workers_for

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem

_FEW_CELLS = 2**12  # a joint table this small is searched in less time than the walk takes to load


class _ThresholdEngine(SetEngine):
    """What the engines for a threshold share."""

    _problem: "ThresholdProblem"

    def standing(self) -> Steps:
        return steps_at(np.array([self._problem.log_odds]), self._problem.cut)


class BlockEngine(_ThresholdEngine):
    """Exact or certified figures, from blocks of tests that are independent given the class."""

    is_sampled = False

    def __init__(self, problem: "ThresholdProblem", sampling: Sampling) -> None:
        self._problem, self.blocks, self._n_jobs = problem, decompose(problem), sampling.n_jobs
        self.has_paper_method = self.blocks.is_naive

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        return agreement(self.blocks, subset, EFFORTS[-1] if is_late() else None)

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        return score(self.blocks, CRITERIA[criterion], subset, EFFORTS[-1] if is_late() else FULL_WORK)

    def retuned(self, subset: Subset) -> tuple[float, Bounded]:
        threshold = best_threshold(outcomes(self.blocks, subset, FULL_WORK), self.blocks.threshold)
        return threshold, agreement(self.blocks, subset, None, cut_of(threshold)).overall

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        blocks = self.blocks
        explorer: Explorer
        is_walkable = blocks.is_naive or (blocks.cells > _FEW_CELLS and has_small_blocks(blocks))
        if is_walkable and {*menu.optional} & {*blocks.block_of}:
            explorer = (PaperExplorer if method == "paper" else NaiveExplorer)(blocks, criterion, menu)
        else:
            explorer = GeneralExplorer(blocks, criterion, menu)
        with workers_for(explorer, clock, self._n_jobs, client) as workers:
            yield Search(explorer, workers, clock)


class OddsSampleEngine(_ThresholdEngine):
    """Choices are made on one sample and reported from another, so that the winner's luck is not counted."""

    is_sampled = True

    def __init__(self, problem: "ThresholdProblem", sampling: Sampling) -> None:
        self._problem, count = problem, cases_for(sampling.precision)
        self._for_reports = OddsSample(problem, count, sampling, 0)
        self._for_choices = OddsSample(problem, count, sampling, 1, is_rough=True)

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        return self._for_reports.agreement(subset, is_late)

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        return sampled_score(self._for_reports, CRITERIA[criterion], subset, is_late)

    def retuned(self, subset: Subset) -> tuple[float, Bounded]:
        threshold = best_threshold(self._for_choices.outcomes(subset), self._problem.threshold)
        return threshold, self._for_reports.shares(self._for_reports.log_odds(subset) >= cut_of(threshold)).overall

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        problem, sample = self._problem, self._for_choices
        self._for_reports.draw(lambda: clock.stopped(0.25))
        sample.draw(lambda: clock.stopped(0.5))
        top = {name: CRITERIA[name].top(problem.log_odds, problem.threshold) for name in ("information", criterion)}
        scores = {name: partial(sampled_score, sample, CRITERIA[name], is_late=clock.stopped) for name in top}
        losses = {name: ScoredLosses(scores[name], top[name], clock) for name in top}
        useful, own = menu.limited_to(index for part in problem.partition for index in part), losses[criterion]
        yield SampledSearch(losses["information"], own, own.score, top[criterion], useful, clock)


def sampled_score(sample: OddsSample, criterion: Criterion, subset: Subset, is_late: Deadline) -> Bounded:
    """A monotone criterion needs only the subset's own table, and is exact where that is small."""
    problem = sample.problem
    if not criterion.is_monotone:
        return exact(1.0) if sample.is_complete(subset) else sample.shares(sample.decisions(subset, is_late)).overall
    if sample.is_small(subset):
        positive, negative = problem.joint(subset)
        return exact(criterion.of_table(positive, negative, problem.log_odds, problem.threshold))
    losses = criterion.loss(sample.log_odds(subset, is_late), problem.threshold)
    return sampled_mean(criterion.top(problem.log_odds, problem.threshold) - losses)
