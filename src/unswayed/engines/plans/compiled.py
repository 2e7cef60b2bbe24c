"""The steps of `general`, on a discrete network that is compiled once for all cases.

Every case is completed from the same random numbers, so its move depends on the case and the seed alone.
"""

from functools import lru_cache, partial
from itertools import count

import numpy as np

from unswayed.core.errors import TooLarge
from unswayed.core.protocols import STOP, Steps
from unswayed.core.schema import Evidence
from unswayed.engines.agreement.joint import Joint
from unswayed.engines.agreement.shares import cases_for, sampled_share
from unswayed.engines.plans.general import LOOK, has_small_tables, sampled_chances
from unswayed.engines.plans.informative import Draws, best_test
from unswayed.engines.plans.lattice import Lattice
from unswayed.engines.plans.objective import Request
from unswayed.engines.plans.pieces import Pieces
from unswayed.models.networks.inference.buckets import buckets_of, conditioned, drawn, full_posteriors

_LAST_MASSES = 3 * 2**15  # of a case's own lattice, which takes over from sampling once it is this small
_KEPT_LEVELS, _REMEMBERED_CELLS = 2**23, 2**22
_FIRST_ROWS = 8


class Compiled:
    """A network `is_whole` if every variable that matters is the target, a test or evidence. Nothing is then summed out
    of a full case, and the whole step is compiled. Otherwise the completions go through ordinary inference."""

    is_optimal = False

    def __init__(self, request: Request) -> None:
        problem, rules, most = request.problem, request.rules, cases_for(request.sampling.precision)
        self._goals = rules.goal_for(np.arange(len(problem.outcomes))).tolist()
        is_past_sampling = max(self._goals) > sampled_share(most, most).lower
        if has_small_tables(problem) or (rules.stop_at is not None and is_past_sampling):
            raise TooLarge("An engine for each case gives exact answers where it can.")
        network, observed = problem.network, [*problem.features, *problem.evidence]
        self._request, self._problem, self._rules = request, problem, rules
        self._buckets = buckets_of(network, problem.target, observed, problem.memory_limit)
        ranks = {variable: rank for rank, variable in enumerate(self._buckets.variables.tolist())}
        self._features = np.array(problem.features)
        self._rows = np.array([ranks[feature] for feature in problem.features])
        self._sizes = self._buckets.sizes[self._rows]
        self._most_states = int(self._sizes.max())
        self._start = np.array([problem.evidence.get(variable, -1) for variable in ranks], np.int64)
        self._is_whole = ranks.keys() == {*observed, problem.target}
        self.batch = _FIRST_ROWS if self._is_whole else 1
        self._moral = np.zeros((len(ranks), len(ranks)), np.float32)
        for variable in ranks:
            family = [ranks[member] for member in (variable, *network.parents[variable])]
            self._moral[np.ix_(family, family)] = 1
        near = ({*self._buckets.variables[row > 0].tolist()} for row in self._moral)
        self._pieces = Pieces(problem, dict(zip(ranks, near, strict=True)))
        self._last_cases = max(min(request.most_cases, _LAST_MASSES // (sum(problem.choice.payoffs.shape) - 1)), 1)
        levels = partial(_levels, request.sampling.seed, len(ranks))
        self._levels = lru_cache(max(_KEPT_LEVELS // (len(ranks) * LOOK), 1))(levels)
        self._remembered = lru_cache(_REMEMBERED_CELLS // (len(ranks) + len(problem.outcomes) + 100))(self._step)

    def _cases(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cases as the buckets take them, and the tests that no evidence cuts off from the target."""
        cases = np.tile(self._start, (len(values), 1))
        cases[:, self._rows] = np.fmax(values, -1)
        joined = (cases < 0) & (self._moral[-1] > 0)
        while ((further := (cases < 0) & (joined @ self._moral > 0)) != joined).any():
            joined = further
        return cases, joined[:, self._rows]

    def _is_last(self, bears: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.where(bears, self._sizes + 1.0, 1.0).prod(axis=-1) <= self._last_cases

    def covers(self, values: np.ndarray, available: np.ndarray) -> np.ndarray:
        return np.ones(len(values), bool) if self._is_whole else ~self._is_last(self._cases(values)[1])

    def steps(self, values: np.ndarray, available: np.ndarray, reported: bool) -> Steps:
        cases, bears = self._cases(values)
        as_bytes = (map(np.ndarray.tobytes, rows) for rows in (cases, bears, available & bears))
        keys = zip(*as_bytes, (self._is_whole & self._is_last(bears)).tolist(), strict=True)
        return Steps._make(map(np.concatenate, zip(*(self._remembered(*key, reported) for key in keys), strict=True)))

    def _step(
        self, case_bytes: bytes, bears_bytes: bytes, available_bytes: bytes, is_last: bool, reported: bool
    ) -> Steps:
        problem, rules, case = self._problem, self._rules, np.frombuffer(case_bytes, np.int64)
        bears, available = np.frombuffer(bears_bytes, bool), np.frombuffer(available_bytes, bool)
        posterior, cumulative = conditioned(self._buckets, case)
        step, is_settled = problem.standing(posterior)
        if is_settled:
            return step
        if is_last:
            return self._best_step(case, posterior, bears, available)
        now, draws = int(step.outcome[0]), self._draws(case, cumulative, 0)
        may_stop = sampled_share(np.count_nonzero(draws.ends == now), LOOK).upper >= self._goals[now]
        summed = None
        if self._is_whole and (reported or may_stop):
            tests = self._features[bears].tolist()
            summed = self._pieces.chances(tests, self._evidence(case), posterior, now)
        if summed is not None:
            sdp, step.chances[0] = summed
        else:
            more = (self._draws(case, cumulative, look).ends for look in count(1))
            sdp, step.chances[0] = sampled_chances(self._request, now, self._goals[now], draws.ends, more, reported)
        step.set_sdp(0, sdp)
        if not (may_stop and rules.is_met(step)[0]):  # so the move is the same, whether or not the SDP is reported
            step.test[0] = best_test(draws, problem.choice, rules, now, case[self._rows] >= 0, available)
        return step

    def _evidence(self, case: np.ndarray) -> Evidence:
        return dict(zip(self._buckets.variables[case >= 0].tolist(), case[case >= 0].tolist(), strict=True))

    def _best_step(self, case: np.ndarray, posterior: np.ndarray, bears: np.ndarray, available: np.ndarray) -> Steps:
        """By dynamic programming over the few tests that still bear on the decision."""
        seen, tests = case[self._rows] >= 0, tuple(self._features[bears].tolist())
        table, rest = self._pieces.joint(tests, self._evidence(case), posterior), np.flatnonzero(~seen)
        joint = Joint.of(tuple(np.flatnonzero(bears[rest]).tolist()), table, self._problem.choice)
        lattice = Lattice(joint, self._rules.after(seen, available))
        step = lattice.steps(np.full((1, len(rest)), np.nan), available[None, rest], True)
        return step._replace(test=np.append(rest, STOP)[step.test])

    def _draws(self, case: np.ndarray, cumulative: np.ndarray, look: int) -> Draws:
        problem, buckets, rows = self._problem, self._buckets, self._rows
        states = drawn(buckets, case, cumulative, self._levels(look))
        if self._is_whole:
            posteriors = full_posteriors(buckets, case, states)
        else:
            results = np.where(case[rows, None] < 0, states[rows], case[rows, None])
            posteriors = problem.posteriors(problem.cases(tuple(range(len(rows))), results.T)).T
        classes = np.ascontiguousarray(problem.by_class(posteriors))
        return Draws(states, rows, self._most_states, classes, problem.choice.decide(classes))


def _levels(seed: int, variables: int, look: int) -> np.ndarray:
    return 1 - np.random.default_rng([seed, 0, look]).random((variables, LOOK), np.float32)
