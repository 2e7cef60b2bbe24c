"""Fixed sets for a battery. They are compared by how well they predict each total, and the finalists under the rule."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from unswayed.core.clock import Clock, Deadline, no_deadline
from unswayed.core.costs import Menu
from unswayed.core.decider import EXACT, GUARANTEES, Codes, Sampling, Steps
from unswayed.core.entropy import entropy
from unswayed.core.errors import InputError
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Cases, Subset
from unswayed.engines.goals import Searcher
from unswayed.engines.sampled import SampledSearch, ScoredLosses
from unswayed.engines.set_engines import SetEngine
from unswayed.engines.shares import Agreement, cases_for, sampled_mean, with_rare
from unswayed.engines.stops import estimated_agreement, sides_of, summed_agreement

if TYPE_CHECKING:
    from unswayed.kept.batteries.problem import BatteryProblem

_ROUND, _MOST_CASES = 512, 8192  # cases that are added at a time, and in all
_RARE_CASES, _POOL = 4096, 8192
_RIDGE = 1e-6


class BatterySetEngine(SetEngine):
    """The sets of a battery, on sampled cases."""

    is_sampled = True

    def __init__(self, problem: "BatteryProblem", sampling: Sampling) -> None:
        self._problem, self._sampling = problem, sampling
        self._rounds: dict[Subset, list[Steps]] = {}

    def _stops(self, subset: Subset, is_late: Deadline) -> Steps:
        """Where sampled cases stand after the set. A late call leaves what it has for the next."""
        problem, precision, rounds = self._problem, self._sampling.precision, self._rounds.setdefault(subset, [])
        while True:
            if rounds:
                stops = Steps._make(np.concatenate(fields) for fields in zip(*rounds, strict=True))
                mean, most = sampled_mean(stops.sdp[:, 0]), min(cases_for(precision), _MOST_CASES)
                if mean.upper - mean <= precision or len(stops.sdp) >= most or is_late():
                    return stops
            cases = problem.draw(_ROUND, np.random.default_rng([self._sampling.seed, 0, len(rounds)]))
            rounds.append(problem.outlooks.steps(problem.only(subset, cases)))

    def standing(self) -> Steps:
        return self._problem.outlooks.steps(self._problem.untested())

    def chances(self) -> list[Bounded]:
        steps = self.standing()
        below, above = steps.sdp[0, 0] - steps.sdp[0, 1], steps.sdp[0, 2] - steps.sdp[0, 0]
        if steps.guarantee[0] == EXACT or (self._problem.outputs and not self._problem.tags.is_sampled):
            return [*map(exact, steps.chances[0])]
        width, guarantee = max(below, above), GUARANTEES[steps.guarantee[0]]
        return [Bounded(own, max(own - width, 0), min(own + width, 1), guarantee) for own in steps.chances[0].tolist()]

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        problem = self._problem
        if len(subset) == len(problem.features) > 0:
            return Agreement(exact(1.0), (exact(1.0),) * len(problem.outcomes))
        if not subset:
            stop = self.standing()
            return Agreement(stop.bounded(0), summed_agreement(sides_of(stop, np.ones(1)), True).among)

        def decide(cases: Cases) -> Codes:
            return problem.decide(problem.only(subset, cases))

        agreement, rare = estimated_agreement(self._stops(subset, is_late), has_own_noise=True)
        return with_rare(agreement, () if is_late() else rare, problem, decide, _RARE_CASES, self._sampling.seed)

    def score(self, criterion: str, subset: Subset, is_late: Deadline = no_deadline) -> Bounded:
        """A set's agreement, or the sum of its information about each output in bits."""
        if criterion == "robustness":
            return self.agreement(subset, is_late).overall
        problem, before = self._problem, entropy(self.standing().chances.T)
        if len(subset) != 1:
            return sampled_mean(before - entropy(self._stops(subset, is_late).chances.T))
        results, (masses,) = problem.results(problem.untested(), problem.features[subset[0]])
        stops = problem.outlooks.steps(problem.cases(subset, results[:, None]))
        bits, is_exact = max(masses @ (before - entropy(stops.chances.T)), 0.0), (stops.guarantee == EXACT).all()
        return Bounded(bits, bits, bits, "exact" if is_exact else "sampled")

    @cached_property
    def _regressions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The covariances of the points of drawn cases, with each feature's and then each scale's total, the latter
        standardised; and the doubt of each scale."""
        problem = self._problem
        cases = problem.draw(_POOL, np.random.default_rng([self._sampling.seed, 1]))
        points, totals = np.zeros(cases.shape), list[np.ndarray]()
        for member in reversed(problem.members):
            points[:, member.columns] = own = member.rule.points.points(member.cases(cases))[0]
            totals.insert(0, own.sum(axis=1))
        both = np.column_stack([points[:, list(problem.features)], *totals])
        both = (both - both.mean(axis=0)) / (both.std(axis=0) + _RIDGE)
        table, count = both.T @ both / len(both), len(problem.features)
        doubts = 1 - np.maximum.reduceat(problem.outlooks.of(problem.untested()).chances[0], problem.outlooks.starts)
        return table[:count, :count] + _RIDGE * np.eye(count), table[:count, count:], doubts

    def _rough_score(self, subset: Subset) -> Bounded:
        """Less the sum of the scales' doubts, were each to shrink as the spread of its total about a line does."""
        (items, totals, doubts), rows = self._regressions, list(subset)
        explained = (totals[rows] * np.linalg.solve(items[np.ix_(rows, rows)], totals[rows])).sum(axis=0)
        return exact(-doubts @ np.sqrt((1 - explained).clip(0)))

    @contextmanager
    def searcher(self, criterion: str, method: str, menu: Menu, clock: Clock, client: Any) -> Iterator[Searcher]:
        if criterion == "utility":
            raise InputError("The criterion 'utility' needs a network. Choose 'robustness' or 'information'.")
        losses = ScoredLosses(self._rough_score, 0.0, clock)
        score = cache(lambda subset: self.score(criterion, subset, clock.stopped))
        sizes = [*map(len, self._problem.outputs.values())] or [2]
        top = 1.0 if criterion == "robustness" else sum(map(math.log2, sizes))
        yield SampledSearch(
            losses, losses, score, top, menu, clock, lambda own: self.score(criterion, own, lambda: True)
        )
