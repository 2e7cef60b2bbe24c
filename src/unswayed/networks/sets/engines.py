"""What every engine for sets offers, and the two for a threshold on a network: exact blocks, and sampled cases."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Protocol

from unswayed.core.clock import Clock, Late, never
from unswayed.core.costs import Menu
from unswayed.core.protocols import Sampling
from unswayed.core.results import Bounded
from unswayed.core.schema import Subset
from unswayed.networks.agreement.blocks import decompose
from unswayed.networks.agreement.outcomes import outcomes
from unswayed.networks.agreement.sampled import OddsSample
from unswayed.engines.shares import Agreement, cases_for
from unswayed.networks.agreement.summed import FULL_WORK, agreement, best_threshold
from unswayed.networks.sets.choices import has_small_blocks
from unswayed.networks.sets.criteria import CRITERIA, score
from unswayed.networks.sets.general import GeneralExplorer
from unswayed.engines.goals import Searcher
from unswayed.networks.sets.naive import NaiveExplorer
from unswayed.networks.sets.paper import PaperExplorer
from unswayed.engines.sampled import SampledSearch, ScoredLosses, sampled_score
from unswayed.networks.sets.search import Search
from unswayed.networks.sets.tree import EFFORTS, Explorer
from unswayed.networks.sets.workers import workers_for
from unswayed.networks.problem import ThresholdProblem

_FEW_CELLS = 2**12  # a joint table this small is searched in less time than the walk takes to load


class SetEngine(Protocol):
    """Made from a problem and a `Sampling`. It raises `TooLarge`, then or later, to leave the work to the next one."""

    is_sampled: bool

    def agreement(self, subset: Subset, late: Late = never) -> Agreement:
        """With wider bounds once it is `late`."""

    def score(self, criterion: str, subset: Subset, late: Late = never) -> Bounded: ...

    def searcher(
        self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any
    ) -> AbstractContextManager[Searcher]: ...


class BlockEngine:
    is_sampled = False

    def __init__(self, problem: ThresholdProblem, sampling: Sampling) -> None:
        self.blocks, self._n_jobs = decompose(problem), sampling.n_jobs

    def chances(self) -> list[Bounded]:
        """Each outcome's chance of being the full decision."""
        sdp = self.agreement(()).overall
        other = Bounded(1 - sdp.value, 1 - sdp.upper, 1 - sdp.lower, sdp.guarantee)
        return [other, sdp] if self.blocks.log_odds >= self.blocks.cut else [sdp, other]

    def agreement(self, subset: Subset, late: Late = never) -> Agreement:
        return agreement(self.blocks, subset, EFFORTS[-1] if late() else None)

    def score(self, criterion: str, subset: Subset, late: Late = never) -> Bounded:
        return score(self.blocks, CRITERIA[criterion], subset, EFFORTS[-1] if late() else FULL_WORK)

    def best_threshold(self, subset: Subset) -> float:
        return best_threshold(outcomes(self.blocks, subset, FULL_WORK), self.blocks.threshold)

    def agreement_at(self, subset: Subset, cut: float) -> Bounded:
        return agreement(self.blocks, subset, None, cut).overall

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


class OddsSampleEngine:
    """Choices are made on one sample and reported from another, so that the winner's luck is not counted."""

    is_sampled = True

    def __init__(self, problem: ThresholdProblem, sampling: Sampling) -> None:
        self._problem, count = problem, cases_for(sampling.precision)
        self._for_reports = OddsSample(problem, count, sampling, 0)
        self._for_choices = OddsSample(problem, count, sampling, 1, is_rough=True)

    def agreement(self, subset: Subset, late: Late = never) -> Agreement:
        return self._for_reports.agreement(subset, late)

    def score(self, criterion: str, subset: Subset, late: Late = never) -> Bounded:
        return sampled_score(self._for_reports, CRITERIA[criterion], subset, late)

    def best_threshold(self, subset: Subset) -> float:
        return best_threshold(self._for_choices.outcomes(subset), self._problem.threshold)

    def agreement_at(self, subset: Subset, cut: float) -> Bounded:
        return self._for_reports.shares(self._for_reports.log_odds(subset) >= cut).overall

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        problem, sample = self._problem, self._for_choices
        self._for_reports.draw(lambda: clock.stopped(0.25))
        sample.draw(lambda: clock.stopped(0.5))
        top = {name: CRITERIA[name].top(problem.log_odds, problem.threshold) for name in ("information", criterion)}
        scores = {name: partial(sampled_score, sample, CRITERIA[name], late=clock.stopped) for name in top}
        losses = {name: ScoredLosses(scores[name], top[name], clock) for name in top}
        useful, own = menu.limited_to(index for part in problem.partition for index in part), losses[criterion]
        yield SampledSearch(losses["information"], own, own.score, top[criterion], useful, clock)
