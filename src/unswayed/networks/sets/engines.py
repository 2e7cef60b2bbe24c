"""The engines for fixed sets on a network: independent blocks, one joint table, and sampled cases."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from unswayed.core.clock import Clock, Deadline, no_deadline
from unswayed.core.costs import Menu
from unswayed.core.decider import NEGATIVE, POSITIVE, Sampling, Steps
from unswayed.core.odds import cut_of, weights_of
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Subset
from unswayed.engines.goals import Searcher
from unswayed.engines.sampled import SampledSearch, ScoredLosses
from unswayed.engines.set_engines import SetEngine
from unswayed.engines.shares import Agreement, cases_for, sampled_share
from unswayed.networks.agreement.blocks import MAX_CELLS, decompose
from unswayed.networks.agreement.joint import agreement_of, joint_of, split, table_score
from unswayed.networks.agreement.outcomes import SubsetResults, joint_of_blocks, outcomes
from unswayed.networks.agreement.sampled import Sample
from unswayed.networks.agreement.summed import FULL_WORK, agreement, best_threshold
from unswayed.networks.choices import Zones
from unswayed.networks.posterior import NetworkProblem
from unswayed.networks.sets.criteria import CRITERIA, score
from unswayed.networks.sets.general import LargeBlockExplorer, TableExplorer
from unswayed.networks.sets.naive import NaiveExplorer
from unswayed.networks.sets.offers import has_small_blocks
from unswayed.networks.sets.paper import PaperExplorer
from unswayed.networks.sets.search import Search
from unswayed.networks.sets.tree import EFFORTS, Explorer
from unswayed.networks.sets.workers import workers_for

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem

_FEW_CELLS = 2**12  # a joint table this small is searched in less time than the walk takes to load
_COMPARED_MASSES, _FEWEST_COMPARED = 2**17, 2048  # cases times states, and cases, on which a choice's sets are compared


class _Engine(SetEngine):
    """What all engines on a network share."""

    def __init__(self, problem: NetworkProblem, sampling: Sampling) -> None:
        self._problem, self._sampling = problem, sampling

    def standing(self) -> Steps:
        return self._problem.standing(self._problem.prior[None])[0]


class _ProvingEngine(_Engine):
    """An engine whose search is by branch and bound, and so proves its set the best."""

    is_sampled = False

    @abstractmethod
    def _explorer(self, criterion: str, method: str, menu: Menu) -> Explorer:
        """The way to walk the tree of sets."""

    def _by_information(self, menu: Menu) -> list[int]:
        """The optional tests, from the one that tells most by itself."""
        return sorted(menu.optional, key=lambda test: -self.score("information", (test,)))

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        explorer = self._explorer(criterion, method, menu)
        with workers_for(explorer, clock, self._sampling.n_jobs, client) as workers:
            yield Search(explorer, workers, clock)


class BlockEngine(_ProvingEngine):
    """Exact or certified figures for a threshold, from blocks of tests that are independent given the class."""

    def __init__(self, problem: "ThresholdProblem", sampling: Sampling) -> None:
        super().__init__(problem, sampling)
        self.blocks = decompose(problem)
        self.has_paper_method = self.blocks.is_naive

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        return agreement(self.blocks, subset, EFFORTS[-1] if is_late() else None)

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        return score(self.blocks, CRITERIA[criterion], subset, EFFORTS[-1] if is_late() else FULL_WORK)

    def retuned(self, subset: Subset) -> tuple[float, Bounded]:
        threshold = best_threshold(outcomes(self.blocks, subset, FULL_WORK), self.blocks.threshold)
        return threshold, agreement(self.blocks, subset, None, cut_of(threshold)).overall

    def _explorer(self, criterion: str, method: str, menu: Menu) -> Explorer:
        blocks, menu = self.blocks, menu.limited_to(self.blocks.block_of)
        if menu.optional and (blocks.is_naive or (blocks.cells > _FEW_CELLS and has_small_blocks(blocks))):
            return (PaperExplorer if method == "paper" else NaiveExplorer)(blocks, criterion, menu)
        if menu.optional and blocks.cells <= MAX_CELLS:
            return TableExplorer(joint_of_blocks(blocks), criterion, menu, self._by_information(menu))
        return LargeBlockExplorer(blocks, criterion, menu, self._by_information(menu))


class JointEngine(_ProvingEngine):
    """Exact figures for any choice, from the joint table of all the tests that bear on it."""

    def __init__(self, problem: NetworkProblem, sampling: Sampling) -> None:
        super().__init__(problem, sampling)
        self._joint = joint_of(problem)

    def chances(self) -> list[Bounded]:
        """Each outcome's chance of being the full decision. Each is summed by itself, so that a 0 stays 0."""
        classes = split(self._joint.seen(self._joint.features), self._joint.choice)[0]
        ends = self._joint.choice.decide(classes).clip(0)  # what is impossible has no mass
        return [exact(min(chance, 1)) for chance in np.bincount(ends, classes.sum(axis=0), len(self._problem.outcomes))]

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        return agreement_of(self._joint.seen(subset), self._joint.choice)

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        return table_score(criterion, self._joint.seen(subset), self._joint.choice)

    def _explorer(self, criterion: str, method: str, menu: Menu) -> Explorer:
        menu = menu.limited_to(self._joint.features)
        return TableExplorer(self._joint, criterion, menu, self._by_information(menu))


class SampleEngine(_Engine):
    """Sampled figures for any decision on a network.

    Sets are held to a goal on one sample and reported from another, so that the winner's luck is not counted. Under a
    threshold they are compared on the first. Any other choice, whose cases may have many classes, has a smaller third.
    """

    is_sampled = True

    def __init__(self, problem: NetworkProblem, sampling: Sampling) -> None:
        super().__init__(problem, sampling)
        count = cases_for(sampling.precision)
        self._for_reports = Sample(problem, count, sampling, 0)
        self._for_goals = self._for_comparing = Sample(problem, count, sampling, 1, is_rough=True)
        if not problem.tags.has_log_odds:
            fewer = min(max(_COMPARED_MASSES // len(problem.prior), _FEWEST_COMPARED), count)
            self._for_comparing = Sample(problem, fewer, sampling, 2, is_rough=True)

    def chances(self) -> list[Bounded]:
        self._for_reports.draw()
        counts = np.bincount(self._for_reports.full, minlength=len(self._problem.outcomes))
        if self._for_reports.is_complete(()):
            return [exact(count > 0) for count in counts]
        return [sampled_share(count, counts.sum()) for count in counts]

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        return self._for_reports.agreement(subset, is_late)

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        return self._for_reports.score(criterion, subset, is_late)

    def retuned(self, subset: Subset) -> tuple[float, Bounded]:
        if not self._problem.tags.has_log_odds:
            return super().retuned(subset)
        tuning, reports = self._for_goals, self._for_reports
        log_odds = weights_of(*tuning.classes(subset))
        ends = np.array([tuning.full == POSITIVE, tuning.full == NEGATIVE]) / tuning.count
        threshold = best_threshold(SubsetResults(log_odds, ends, ends), self._problem.cut_off)
        return threshold, reports.share_agreeing(Zones((threshold,)).decide(reports.classes(subset)))

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        problem, sample = self._problem, self._for_comparing
        self._for_reports.draw(lambda: clock.stopped(0.25))
        self._for_goals.draw(lambda: clock.stopped(0.5))
        is_small = sample is not self._for_goals  # an exact score would then lack the luck that the other sets share
        known = np.diag(problem.by_class(problem.prior))  # the table of a test that tells the class
        top = {name: float(table_score(name, known, problem.choice)) for name in ("information", "utility")}
        top["robustness"] = 1.0
        compared = partial(sample.score, is_late=clock.stopped, may_be_exact=not is_small)
        losses = {name: ScoredLosses(partial(compared, name), top[name], clock) for name in top}
        own, useful = losses[criterion], menu.limited_to(problem.bearing)
        held = cache(partial(self._for_goals.score, criterion, is_late=clock.stopped)) if is_small else own.score
        yield SampledSearch(losses["information"], own, held, top[criterion], useful, clock)
