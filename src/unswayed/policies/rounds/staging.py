"""From a problem to its stages. Many sets of tests are fitted roughly, and the few that are used are fitted well."""

import math
from collections.abc import Iterable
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
from unswayed.policies.rounds.examples import examples_of, softened
from unswayed.policies.rounds.learning import FINE, ROUGH, Effort, Learner
from unswayed.policies.rounds.routing import Judged, Place, Router
from unswayed.policies.walking import verdicts

MOST_STAGES = 12
_LEAST_SHARE = 0.01  # of the cases, that a stage must get
_LEAST_DOUBT = 0.25  # of one row among all: so few rows cannot bear out a level that leaves less
_HAND_OVER = 1.0  # what a protocol's tail loses by a case that needs the rule, beside the price of all tests
_WORTHWHILE = 0.5  # of the price of all tests. A stop in rounds that saves less must be the surer for that.
_EXAMPLES, _FINE_EXAMPLES = 4000, 16_000  # for choosing the stages, and for fitting those that are chosen
_SOFTNESS = 0.5  # of the aims in rounds. A tail's are wholly soft, since its last stages stand in for the rule.
_MOST_EASING = 8.0  # what an outcome's ceiling may be multiplied by: a power of 2
_FLOOR_USED = 0.5  # the part of what an outcome may lose that it may be expected to, under an eased ceiling
_LEARNERS: WeakKeyDictionary[Setting, dict[tuple[bool, int], Learner]] = (
    WeakKeyDictionary()
)  # that a setting's plans share


def stages_of(setting: Setting, objective: Objective, rounds: int | None, effort: Effort = FINE) -> tuple[Stage, ...]:
    """The stages of a plan in so many `rounds`, or with None those of a protocol's tail, which takes any number."""
    root = Place((), math.inf if rounds is None or rounds > MOST_STAGES else rounds)
    with progress("Fitting stages"):
        stager = _Stager(setting, objective, rounds is None, _EXAMPLES)
        sets = dict.fromkeys([*stager.needed, *candidates(stager.learner, objective, stager.base, rounds is None)])
        chosen = stager.chosen([tests for tests in sets if len(tests) < len(setting.features)], root)
        if effort == FINE:
            stager = _Stager(setting, objective, rounds is None, _FINE_EXAMPLES)
        router = stager.router(stager.judged(chosen, effort)) if rounds is None else stager.eased(chosen, root, effort)
        places = [*router.flows(root)]
        return tuple(stager.stage(place, places, router, effort) for place in places)


class _Stager:
    """Makes stages for an objective. Every case has the `base`, and the `needed` sets may be stages in any event."""

    def __init__(self, setting: Setting, objective: Objective, is_tail: bool, enough: int) -> None:
        problem, seed = setting.problem, setting.sampling.seed
        learners = _LEARNERS.setdefault(setting, {})
        if (key := (is_tail, enough)) not in learners:
            examples = examples_of(problem, setting.past, seed, enough, is_tail)
            examples = softened(examples, problem, 1.0 if is_tail else _SOFTNESS)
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
        objective, count, total = self._objective, len(self._setting.outcomes), self._objective.costs.total
        saving = 1 - total(tests) / (total(range(len(objective.allowed))) or math.inf)
        may_wait = not self._is_tail and objective.allowed.all()
        levels = 1 - (1 - objective.goal_for(np.arange(count))) * (min(saving / _WORTHWHILE, 1) if may_wait else 1)
        surest = min(1 - _LEAST_DOUBT / self.learner.examples.trust.sum(), ALMOST_CERTAIN)
        may_stop = (levels <= surest) & ({*self.base} <= {*tests})
        return np.array([np.where(may_stop, levels, 1.0), self._ceilings]).clip(0, 1)

    def eased(self, sets: list[Subset], root: Place, effort: Effort) -> Router:
        """The router of these `sets`, with each ceiling raised as far as its outcome's floor still has room to spare.

        A floor needs an outcome's chance to be within its ceiling only in the mean over all stops, and most stops are
        far below it. What the examples lose is counted both by their chances and by their truth.
        """
        learner, strict = self.learner, self._ceilings
        (_, truth, _, trust, *_), starts = learner.examples, learner.starts
        easings = np.full(len(strict), _MOST_EASING if self._objective.ceilings else 1.0)
        while True:
            self._ceilings, lost = easings * strict, np.zeros((2, len(strict)))
            router = self.router(judged := self.judged(sets, effort))
            for (tests, _), (_, stops) in router.flows(root).items():
                chances = chances_of(learner.fit(tests, effort).scores, starts)
                is_other = chances < np.maximum.reduceat(chances, starts[:-1]).repeat(np.diff(starts), axis=0)
                lost += (np.array([chances, truth.T]) * is_other) @ (trust * (stops & (judged[tests].sdp < 1)))
            if not (is_over := (easings > 1) & (lost.max(axis=0) > _FLOOR_USED * strict * trust.sum())).any():
                return router
            easings[is_over] /= 2

    def judged(self, sets: Iterable[Subset], effort: Effort) -> dict[Subset, Judged]:
        """What a stage of each of these sets makes of the examples."""
        problem, learner = self._setting.problem, self.learner

        def judge(tests: Subset) -> tuple[Subset, Judged]:
            leaning, sdp, stops = verdicts(learner.fit(tests, effort).scores, learner.starts, self._limits(tests))
            stops &= ~(is_void := self._is_void[:, list(tests)].any(axis=1))
            if {*self.base} <= {*tests}:
                values = learner.examples.values[:, list(tests)]
                cases = problem.cases(tests, np.where(values == SKIPPED, np.nan, values))
                sdp[is_settled := problem.settled(cases) != UNDECIDED] = 1.0
                stops |= is_settled
            return tests, Judged(leaning, sdp, stops, is_void)

        return dict(mapped(judge, sets, self._setting.sampling.n_jobs))

    def router(self, judged: dict[Subset, Judged]) -> Router:
        shares, gates = self.learner.examples.shares, self._setting.problem.gates
        return Router(judged, shares, self._objective, self.base, _HAND_OVER * self._is_tail, gates)

    def chosen(self, sets: list[Subset], root: Place) -> list[Subset]:
        """The sets that are worth a stage. The least used one is left out, until few are left and all are well used."""
        judged = self.judged(sets, ROUGH)
        while True:
            shares = dict.fromkeys(self.needed, math.inf)
            for place, flow in self.router(judged).flows(root).items():
                shares[place.tests] = shares.get(place.tests, 0.0) + self.learner.examples.shares @ flow.comes
            judged = {tests: own for tests, own in judged.items() if tests in shares}
            least = min(judged, key=shares.__getitem__)
            if len(judged) <= MOST_STAGES and shares[least] >= _LEAST_SHARE:
                return [*judged]
            del judged[least]

    def stage(self, place: Place, places: list[Place], router: Router, effort: Effort) -> Stage:
        """The stage at one of the `places`."""
        (cuts, ways, _), tests = router.routed(place), place.tests
        routes = [
            Route(own, tuple(places.index(way) if isinstance(way, Place) else way for way in then))
            for own, then in zip(cuts, ways, strict=True)
        ]
        routes += routes[-1:] * (len(self._setting.outcomes) - len(routes))  # for those that were never the likeliest
        blanks = tuple(test for test in tests if self._knows_blank[test])
        levels, ceilings = map(tuple, self._limits(tests).tolist())
        return Stage(tests, blanks, self.learner.booster(tests, effort), levels, ceilings, tuple(routes))
