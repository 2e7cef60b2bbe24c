"""Fixed sets for a kept rule. They are compared under its latent classes alone, and the finalists under the rule."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from unswayed.core.clock import Clock, Deadline, no_deadline
from unswayed.core.costs import Menu
from unswayed.core.decider import EXACT, Codes, Sampling, Steps
from unswayed.core.entropy import entropy
from unswayed.core.errors import InputError
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Cases, Subset
from unswayed.engines.goals import Searcher
from unswayed.engines.sampled import SampledSearch
from unswayed.engines.set_engines import SetEngine
from unswayed.engines.shares import Agreement, cases_for, sampled_mean, sampled_share, with_rare
from unswayed.engines.stops import estimated_agreement, sides_of, summed_agreement
from unswayed.kept.engines.comparison import ClassSample, ComparedLosses
from unswayed.kept.engines.sdp import refined, steps_of
from unswayed.kept.looks import Look

if TYPE_CHECKING:
    from unswayed.kept.problem import KeptProblem

_ROUND, _DRAWS_A_CASE = 512, 128  # cases that are added at a time, and completions of each
_ROUND_CELLS, _SMALLEST_ROUND = 2**16, 32  # a wide table has smaller rounds, so that a time limit holds
_MOST_LISTED = 2048  # results of a set that are summed over, and not sampled
_RARE_CASES = 256


class KeptEngine(SetEngine):
    """The sets of a kept rule: exact where their results can be listed, and otherwise sampled."""

    is_sampled = True

    def __init__(self, problem: "KeptProblem", sampling: Sampling) -> None:
        self._problem, self._sampling = problem, sampling
        self._known: dict[Subset, tuple[Steps, np.ndarray | None]] = {}
        self._rounds: dict[Subset, list[Steps]] = {}

    def _listed(self, subset: Subset) -> tuple[Cases, np.ndarray] | None:
        """Every result of the set with its probability, where those are known and few."""
        cases, masses = self._problem.untested(), np.ones(1)
        for feature in (self._problem.features[index] for index in subset):
            if (results := self._problem.results(cases, feature)) is None or results[1].size > _MOST_LISTED:
                return None
            cases, masses = cases.repeat(len(results[0]), axis=0), (masses[:, None] * results[1]).ravel()
            cases[:, feature] = np.resize(results[0], len(cases))
        return cases, masses

    def _stops(self, subset: Subset, is_late: Deadline) -> tuple[Steps, np.ndarray | None]:
        """Where the cases stand after the set, with their probabilities unless they are sampled."""
        problem, sampling = self._problem, self._sampling
        if subset in self._known:
            return self._known[subset]
        if not subset:
            return self.standing(), np.ones(1)
        if listed := self._listed(subset):
            return self._known.setdefault(subset, (steps_of(problem.look(listed[0])), listed[1]))
        rounds = self._rounds.setdefault(subset, [])  # which a late call leaves for the next
        size = min(max(_ROUND_CELLS // len(problem.features), _SMALLEST_ROUND), _ROUND)
        while True:
            if not (rounds and is_late()):
                cases = problem.draw(size, np.random.default_rng([sampling.seed, 0, len(rounds)]))
                look = problem.look(problem.only(subset, cases), len(rounds), _DRAWS_A_CASE)
                rounds.append(steps_of(look._replace(draws=np.full(size, np.inf))))
            stops = Steps._make(np.concatenate(fields) for fields in zip(*rounds, strict=True))
            mean = sampled_mean(stops.sdp[:, 0])
            if mean.upper - mean <= sampling.precision or len(stops.sdp) >= cases_for(sampling.precision):
                return self._known.setdefault(subset, (stops, None))
            if is_late():
                return stops, None

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        problem = self._problem
        if len(subset) == len(problem.features):
            return Agreement(exact(1.0), (exact(1.0),) * len(problem.outcomes))
        stops, masses = self._stops(subset, is_late)

        def decide(cases: Cases) -> Codes:
            return problem.decide(problem.only(subset, cases))

        if not subset and stops.guarantee[0] != EXACT:
            shares = enumerate(stops.chances[0])
            untested = Agreement(
                stops.bounded(0), tuple(exact(code == stops.outcome[0]) if share else None for code, share in shares)
            )
            unseen = np.flatnonzero(stops.chances[0] == 0).tolist()
            return with_rare(untested, unseen, problem, decide, _RARE_CASES, self._sampling.seed)
        if masses is not None:
            return summed_agreement(sides_of(stops, masses), True)
        (overall, among), rare = estimated_agreement(stops, has_own_noise=True)
        doubt = 0.5 / (len(stops.sdp) * _DRAWS_A_CASE)  # half a draw, so that nothing sampled is certain
        overall = Bounded(min(overall.value, 1 - doubt), min(overall.lower, 1 - 10 * doubt), overall.upper, "sampled")
        return with_rare(
            Agreement(overall, among), () if is_late() else rare, problem, decide, _RARE_CASES, self._sampling.seed
        )

    def chances(self) -> list[Bounded]:
        """The chance that each outcome is the full decision."""
        stops, look = self.standing(), self._first_look
        shares = [
            exact(share) if np.isinf(look.draws[0]) else sampled_share(share * look.draws[0], look.draws[0])
            for share in look.chances[0]
        ]
        return [stops.bounded(0) if code == stops.outcome[0] else share for code, share in enumerate(shares)]

    def standing(self) -> Steps:
        """Where the case stands on its evidence alone."""
        return steps_of(self._first_look)

    @cached_property
    def _first_look(self) -> Look:
        """A look at the evidence alone, with an interval no wider than twice the precision."""
        problem, case, width = self._problem, self._problem.untested(), 2 * self._sampling.precision
        return refined(problem, case, problem.look(case), lambda steps, _: steps.sdp[:, 2] - steps.sdp[:, 1] > width)[0]

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        """A set's agreement, or its information about the full decision in bits."""
        if criterion == "robustness":
            return self.agreement(subset, is_late).overall
        (before, _), (stops, masses) = self._stops((), is_late), self._stops(subset, is_late)
        gains = entropy(before.chances.T) - entropy(stops.chances.T)
        return sampled_mean(gains) if masses is None else exact(max(masses @ gains, 0))

    @cached_property
    def _comparison(self) -> ClassSample:
        return ClassSample(self._problem, np.random.default_rng([self._sampling.seed, 1]))

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        if criterion == "utility":
            raise InputError(
                "The criterion 'utility' needs a network. For a kept rule, choose 'robustness' or 'information'."
            )
        information, own = (ComparedLosses(self._comparison, loss, clock) for loss in (entropy, _doubt))
        score = cache(lambda subset: self.score(criterion, subset, clock.stopped))
        top = 1.0 if criterion == "robustness" else math.log2(len(self._problem.outcomes))
        if criterion == "robustness":
            yield SampledSearch(information, own, score, top, menu, clock, self._rough_agreement)
        else:
            yield SampledSearch(information, information, score, top, menu, clock)

    def _rough_agreement(self, subset: Subset) -> Bounded:
        """The agreement under the rule itself, on the first round of cases, which is the same for all sets."""
        stops, masses = self._stops(subset, lambda: True)
        if masses is None:
            return sampled_mean(self._rounds[subset][0].sdp[:, 0])
        return exact(np.average(stops.sdp[:, 0], weights=masses))


def _doubt(chances: np.ndarray) -> np.ndarray:
    return 1 - chances.max(axis=0)
