"""From a problem to its stages. Many sets of tests are fitted roughly, and the few that are used are fitted well."""

import math
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.decider import UNDECIDED
from unswayed.core.diagrams import ALMOST_CERTAIN
from unswayed.core.objective import Objective
from unswayed.core.parallel import mapped
from unswayed.core.progress import progress
from unswayed.core.schema import Subset
from unswayed.core.stages import SKIPPED, Route, Stage, chances_of
from unswayed.engines.setting import Setting
from unswayed.policies.rounds.candidates import bought, candidates
from unswayed.policies.rounds.efforts import DEEP, FINE, ROUGH, Effort
from unswayed.policies.rounds.examples import examples_of
from unswayed.policies.rounds.learning import Learner
from unswayed.policies.rounds.routing import Judged, Place, Router
from unswayed.policies.walking import verdicts

MOST_STAGES = 12
_LEAST_SHARE = 0.01  # of the cases, that a stage must get
_LEAST_DOUBT = 0.25  # of one row among all: so few rows cannot bear out a level that leaves less
_HAND_OVER = 1.0  # what a protocol's tail loses by a case that needs the rule, beside the price of all tests
_EXAMPLES, _FINE_EXAMPLES = 4000, 16_000  # for choosing the stages, and for fitting those that are chosen
_MOST_EASING = 8.0  # what an outcome's ceiling may be multiplied by: a power of 2
_FLOOR_USED = 0.5  # the part of what an outcome may lose that it may be expected to, under an eased ceiling
# The learners that a setting's plans share, by whether they are a tail's and by the number of their examples.
_LEARNERS: WeakKeyDictionary[Setting, dict[tuple[bool, int], Learner]] = WeakKeyDictionary()


def stages_of(setting: Setting, objective: Objective, rounds: int) -> tuple[Stage, ...]:
    """The stages of a plan in so many `rounds`."""
    return _stages(setting, objective, Place((), math.inf if rounds > MOST_STAGES else rounds), FINE, False, True)


def tail_of(setting: Setting, objective: Objective, effort: Effort, is_alone: bool) -> tuple[Stage, ...]:
    """The stages of a protocol's tail, which takes any number of rounds. If it `is_alone`, no node stops a case."""
    return _stages(setting, objective, Place((), math.inf), effort, True, is_alone)


def _stages(
    setting: Setting, objective: Objective, root: Place, effort: Effort, is_tail: bool, is_alone: bool
) -> tuple[Stage, ...]:
    with progress("Fitting stages"):
        stager = _Stager(setting, objective, is_tail, _EXAMPLES)
        grown = [*stager.needed, *candidates(stager.learner, objective, stager.base, is_tail)]
        sets = [tests for tests in dict.fromkeys(grown) if len(tests) < len(setting.features)]
        last = [max(sets, key=len)] * is_tail
        efforts = dict.fromkeys(stager.chosen(sets, [*stager.needed, *last], root), effort)
        if effort == FINE:
            stager, efforts = _Stager(setting, objective, is_tail, _FINE_EXAMPLES), efforts | dict.fromkeys(last, DEEP)
        router = stager.router(stager.eased(efforts, root) if is_alone else stager.judged(efforts), effort)
        places = [*router.flows(root)]
        return tuple(stager.stage(place, places, router, efforts[place.tests]) for place in places)


class _Stager:
    """Makes stages for an objective. Every case has the `base`, and the `needed` sets may be stages in any event."""

    def __init__(self, setting: Setting, objective: Objective, is_tail: bool, enough: int) -> None:
        problem, seed = setting.problem, setting.sampling.seed
        learners = _LEARNERS.setdefault(setting, {})
        if (key := (is_tail, enough)) not in learners:
            examples = examples_of(problem, setting.past, seed, enough, is_tail)
            learners[key] = Learner(examples, problem.starts, seed, None if setting.past else setting.calibration)
        self.learner, self._setting, self._objective, self._is_tail = learners[key], setting, objective, is_tail
        self.base = bought(objective, (*np.flatnonzero(objective.required).tolist(), *problem.forcing, *problem.gating))
        allowed = tuple(np.flatnonzero(objective.allowed).tolist())
        self.needed = [(), self.base, *[allowed] * (objective.stop_at is not None)]
        self._ceilings = objective.ceilings_for(len(setting.outcomes))
        values = self.learner.examples.values
        self._knows_blank = np.isinf(values[self.learner.examples.weights > 0]).sum(axis=0) >= FEWEST_ROWS
        self._is_void = ~np.isfinite(values) & ~(self._knows_blank & np.isinf(values))

    def _limits(self, tests: Subset) -> np.ndarray:
        """A stage's levels and its ceilings. Where it may not stop a case, the level is 1, which no stage gives."""
        levels = self._objective.goal_for(np.arange(len(self._setting.outcomes)))
        surest = min(1 - _LEAST_DOUBT / self.learner.examples.trust.sum(), ALMOST_CERTAIN)
        may_stop = (levels <= surest) & ({*self.base} <= {*tests})
        return np.array([np.where(may_stop, levels, 1.0), self._ceilings]).clip(0, 1)

    def eased(self, efforts: Mapping[Subset, Effort], root: Place) -> dict[Subset, Judged]:
        """The stages as `judged` with each ceiling raised as far as its outcome's floor still has room to spare.

        A floor needs an outcome's chance to be within its ceiling only in the mean over all stops, and most stops are
        far below it. What the examples lose is counted both by their chances and by their truth.
        """
        learner, strict = self.learner, self._ceilings
        (_, truth, _, trust, *_), starts = learner.examples, learner.starts
        easings = np.full(len(strict), _MOST_EASING if self._objective.ceilings else 1.0)
        while True:
            self._ceilings, lost = easings * strict, np.zeros((2, len(strict)))
            router = self.router(judged := self.judged(efforts), ROUGH)
            for (tests, _), (_, stops) in router.flows(root).items():
                chances = chances_of(learner.fit(tests, efforts[tests]).scores, starts)
                is_other = chances < np.maximum.reduceat(chances, starts[:-1]).repeat(np.diff(starts), axis=0)
                lost += (np.array([chances, truth.T]) * is_other) @ (trust * (stops & (judged[tests].sdp < 1)))
            if not (is_over := (easings > 1) & (lost.max(axis=0) > _FLOOR_USED * strict * trust.sum())).any():
                return judged
            easings[is_over] /= 2

    def judged(self, efforts: Mapping[Subset, Effort]) -> dict[Subset, Judged]:
        """What a stage of each of these sets makes of the examples, where it is fitted with its effort."""
        problem, learner = self._setting.problem, self.learner

        def judge(tests: Subset) -> tuple[Subset, Judged]:
            scores = learner.fit(tests, efforts[tests]).scores
            leaning, sdp, stops = verdicts(scores, learner.starts, self._limits(tests))
            binned = learner.binned.with_chances(np.vstack([chances_of(scores, learner.starts), sdp]))
            columns = np.append(np.isin(range(len(learner.binned.bins)), tests), np.ones(len(scores) + 1))
            stops &= ~(is_void := self._is_void[:, list(tests)].any(axis=1))
            if {*self.base} <= {*tests}:
                values = learner.examples.values[:, list(tests)]
                cases = problem.cases(tests, np.where(values == SKIPPED, np.nan, values))
                sdp[is_settled := problem.settled(cases) != UNDECIDED] = 1.0
                stops |= is_settled
            return tests, Judged(leaning, sdp, stops, is_void, binned, columns)

        return dict(mapped(judge, efforts, self._setting.sampling.n_jobs))

    def router(self, judged: dict[Subset, Judged], effort: Effort) -> Router:
        shares, gates = self.learner.examples.shares, self._setting.problem.gates
        return Router(judged, shares, self._objective, self.base, _HAND_OVER * self._is_tail, gates, effort.route_trees)

    def chosen(self, sets: list[Subset], needed: list[Subset], root: Place) -> list[Subset]:
        """The sets that are worth a stage. The least used one is left out, until few are left and all are well used."""
        judged = self.judged(dict.fromkeys(sets, ROUGH))
        while True:
            shares = dict.fromkeys(needed, math.inf)
            for place, flow in self.router(judged, ROUGH).flows(root).items():
                shares[place.tests] = shares.get(place.tests, 0.0) + self.learner.examples.shares[flow.comes].sum()
            judged = {tests: own for tests, own in judged.items() if tests in shares}
            least = sorted(judged, key=shares.__getitem__)
            if len(judged) <= MOST_STAGES and shares[least[0]] >= _LEAST_SHARE:
                return [*judged]
            for tests in least[: max((len(judged) - MOST_STAGES) // 2, 1)]:
                del judged[tests]

    def stage(self, place: Place, places: list[Place], router: Router, effort: Effort) -> Stage:
        """The stage at one of the `places`."""
        routed, tests = router.routed(place), place.tests
        route = Route(
            tuple(places.index(way) if isinstance(way, Place) else way for way in routed.ways), routed.booster
        )
        blanks, (levels, ceilings) = tuple(test for test in tests if self._knows_blank[test]), self._limits(tests)
        levels[: len(routed.levels)] = np.maximum(levels[: len(routed.levels)], routed.levels)
        scorer = self.learner.scorer(tests, effort)
        return Stage(tests, blanks, scorer, tuple(levels.tolist()), tuple(ceilings.tolist()), route)
