"""Fixed sets for any choice on a network: proven on the joint table where that fits, and otherwise on sampled cases.

Information is that about the class, in bits. Utility is the expected payoff of the choice.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from unswayed.core.clock import Clock, Deadline, no_deadline
from unswayed.core.costs import Menu
from unswayed.core.entropy import weighted_entropy
from unswayed.core.protocols import Codes, Sampling, Steps
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Subset
from unswayed.engines.goals import Searcher
from unswayed.engines.sampled import SampledSearch, ScoredLosses
from unswayed.engines.set_engines import SetEngine
from unswayed.engines.shares import Agreement, cases_for, sampled_mean, sampled_share
from unswayed.networks import inference
from unswayed.networks.agreement.joint import Joint, agreement_of, cells_of, joint_of, split
from unswayed.networks.agreement.sampled import Sample
from unswayed.networks.choices import Choice
from unswayed.networks.inference.contraction import log, normalised
from unswayed.networks.sets.general import GeneralExplorer, Marginals
from unswayed.networks.sets.search import Search
from unswayed.networks.sets.workers import workers_for

if TYPE_CHECKING:
    from unswayed.networks.problem import NetworkProblem

_COMPARED_MASSES, _FEWEST_COMPARED = 2**17, 2048  # cases times states, and cases, on which sets are compared
_KEPT_MASSES = 2**25
_TABLE_MASSES = 2**16  # a subset with no more gets one table, in which the cases are looked up


def _worth(criterion: str, classes: np.ndarray, prior: np.ndarray, choice: Choice) -> np.ndarray:
    """What each column of masses adds to a monotone criterion."""
    if criterion == "utility":
        return (choice.payoffs @ classes).max(axis=0)
    return weighted_entropy(prior) * classes.sum(axis=0) - weighted_entropy(classes)


def _monotone_score(criterion: str, classes: np.ndarray, choice: Choice) -> Bounded:
    return exact(max(float(_worth(criterion, classes, classes.sum(axis=1), choice).sum()), 0.0))


def _exact_score(criterion: str, seen: np.ndarray, choice: Choice) -> Bounded:
    if criterion == "robustness":
        return agreement_of(seen, choice).overall
    return _monotone_score(criterion, split(seen, choice)[0], choice)


class _JointExplorer(GeneralExplorer):
    """No decision on a subset agrees more often than the likeliest full decision does, which bounds its subsets too."""

    def __init__(self, joint: Joint, criterion: str, menu: Menu) -> None:
        self.menu, self._criterion, self._choice = menu.limited_to(joint.features), criterion, joint.choice
        alone = {test: _exact_score("information", joint.seen((test,)), joint.choice) for test in self.menu.optional}
        self.order = sorted(alone, key=lambda test: -alone[test])
        self._marginals: Marginals = Marginals(joint.features, joint.table, self.order)
        self._sizes = dict(zip(joint.features, joint.table.shape[1:], strict=True))

    def score(self, subset: Subset, work: float) -> Bounded:
        return _exact_score(self._criterion, self._marginals.of(subset), self._choice)

    def _ceiling(self, subset: Subset) -> float:
        if self.criterion.is_monotone:
            return self.score(subset, 0)
        return float(split(self._marginals.of(subset), self._choice)[1].max(axis=0).sum())


class _Engine(SetEngine):
    """What the engines for more outcomes share."""

    _problem: "NetworkProblem"

    def standing(self) -> Steps:
        """Of the evidence alone."""
        return self._problem.standing(self._problem.posteriors(self._problem.untested()))[0]


class JointEngine(_Engine):
    is_sampled = False

    def __init__(self, problem: "NetworkProblem", sampling: Sampling) -> None:
        self._problem, self._joint, self._n_jobs = problem, joint_of(problem), sampling.n_jobs

    def chances(self) -> list[Bounded]:
        """Of each outcome being the full decision. Each is summed by itself, so that a 0 stays 0."""
        classes = split(self._joint.seen(self._joint.features), self._joint.choice)[0]
        ends = self._joint.choice.decide(classes).clip(0)  # what is impossible has no mass
        return [exact(min(chance, 1)) for chance in np.bincount(ends, classes.sum(axis=0), len(self._problem.outcomes))]

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        return agreement_of(self._joint.seen(subset), self._joint.choice)

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        return _exact_score(criterion, self._joint.seen(subset), self._joint.choice)

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        explorer = _JointExplorer(self._joint, criterion, menu)
        with workers_for(explorer, clock, self._n_jobs, client) as workers:
            yield Search(explorer, workers, clock)


class StateSample(Sample):
    """Features in different components add their log-likelihoods of the target's states, so those are kept."""

    problem: "NetworkProblem"

    def __init__(self, problem: "NetworkProblem", count: int, sampling: Sampling, stream: int) -> None:
        super().__init__(problem, count, sampling, stream)
        self.prior = problem.posteriors(problem.untested())[0]
        self._likelihoods: dict[Subset, np.ndarray] = {}  # the latest used come last

    def is_quick(self, subset: Subset) -> bool:
        observed = {*self.problem.evidence, *(self.problem.features[index] for index in subset)}
        return inference.has_closed_form(self.problem.network, observed)

    def is_small(self, subset: Subset) -> bool:
        """Whether the subset's exact joint table is cheap."""
        return 0 < cells_of(self.problem, subset) * len(self.prior) <= _TABLE_MASSES and self.is_quick(subset)

    def is_complete(self, subset: Subset) -> bool:
        return {*self.problem.bearing} <= {*subset}

    def _likelihoods_of(self, part: Subset, start: int, is_late: Deadline) -> np.ndarray:
        """``[state, case]``, in logarithms and up to a constant for each case."""
        if self.is_small(part):
            values = self._values[list(part), start : len(self.full)].astype(np.intp)
            logs = log(self.problem.marginal(part))[(slice(None), *values)]
        else:
            logs = log(self.each(self.problem.posteriors, part, is_late, start).T)
        return logs - np.log(np.where(self.prior > 0, self.prior, 1))[:, None]

    def classes(self, subset: Subset, is_late: Deadline = no_deadline) -> np.ndarray:
        """``[class, case]``: the posterior after `subset`."""
        self.draw(is_late)
        total, members = log(self.prior)[:, None].repeat(len(self.full), axis=1), set(subset)
        for component in self.problem.components:
            if part := tuple(index for index in component if index in members):
                known = self._likelihoods.pop(part, total[:, :0])
                if known.shape[1] < total.shape[1] and not (known.size and is_late()):
                    known = np.hstack([known, self._likelihoods_of(part, known.shape[1], is_late)])
                self._likelihoods[part], total = known, total[:, : known.shape[1]]
                total += known[:, : total.shape[1]]
                if len(self._likelihoods) * self.count * len(self.prior) > _KEPT_MASSES:
                    del self._likelihoods[next(iter(self._likelihoods))]
        return self.problem.by_class(normalised(total, 0))

    def decisions(self, subset: Subset, is_late: Deadline = no_deadline) -> Codes:
        return self.problem.choice.decide(self.classes(subset, is_late))

    def score(self, criterion: str, subset: Subset, is_late: Deadline) -> Bounded:
        """A monotone criterion needs only the subset's own table, and is exact where that is small."""
        problem = self.problem
        if criterion == "robustness":
            return exact(1.0) if self.is_complete(subset) else self.shares(self.decisions(subset, is_late)).overall
        if self.is_small(subset):
            return _monotone_score(
                criterion, problem.joint(subset).reshape(problem.choice.payoffs.shape[1], -1), problem.choice
            )
        return self.mean_score(criterion, subset, is_late)

    def mean_score(self, criterion: str, subset: Subset, is_late: Deadline) -> Bounded:
        """On the cases alone, so that all sets share their luck."""
        if criterion == "robustness":
            return self.score(criterion, subset, is_late)
        prior = self.problem.by_class(self.prior)
        return sampled_mean(_worth(criterion, self.classes(subset, is_late), prior, self.problem.choice))


class StateSampleEngine(_Engine):
    """Sets are compared on a small sample, held to a goal on a second, and reported from a third."""

    is_sampled = True

    def __init__(self, problem: "NetworkProblem", sampling: Sampling) -> None:
        self._problem, count = problem, cases_for(sampling.precision)
        compared = min(max(_COMPARED_MASSES // problem.network.sizes[problem.target], _FEWEST_COMPARED), count)
        self._for_reports, self._for_goals, self._for_choices = (
            StateSample(problem, size, sampling, stream) for stream, size in enumerate((count, count, compared))
        )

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

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        problem, sample = self._problem, self._for_choices
        self._for_reports.draw(lambda: clock.stopped(0.2))
        self._for_goals.draw(lambda: clock.stopped(0.4))
        prior = problem.by_class(sample.prior)
        top = {"robustness": 1.0, "information": float(weighted_entropy(prior))}
        top["utility"] = float(problem.choice.payoffs.max(axis=0) @ prior)
        losses = {
            name: ScoredLosses(partial(sample.mean_score, name, is_late=clock.stopped), top[name], clock)
            for name in top
        }
        score = cache(partial(self._for_goals.score, criterion, is_late=clock.stopped))
        useful = menu.limited_to(problem.bearing)
        yield SampledSearch(losses["information"], losses[criterion], score, top[criterion], useful, clock)
