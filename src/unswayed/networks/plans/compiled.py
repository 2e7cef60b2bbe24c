"""The steps of `general`, on a discrete network that is compiled once for all cases.

Every case is completed from the same random numbers, so its move depends on the case and the seed alone.
"""

from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from unswayed.core.decider import STOP, Steps
from unswayed.core.errors import TooLarge
from unswayed.core.odds import cut_of
from unswayed.core.results import Bounded
from unswayed.core.schema import Evidence
from unswayed.engines.shares import cases_for, sampled_share
from unswayed.networks.agreement.joint import Joint
from unswayed.networks.inference.buckets import buckets_of, conditioned, drawn, full_logs, full_posteriors
from unswayed.networks.plans.general import LOOK, has_small_tables, sampled_chances
from unswayed.networks.plans.informative import Draws, best_test
from unswayed.networks.plans.lattice import Lattice
from unswayed.networks.plans.pieces import Pieces
from unswayed.networks.plans.request import Request

_LAST_MASSES = 3 * 2**15  # of a case's own lattice, which takes over from sampling once it is this small
_KEPT_LEVELS, _REMEMBERED_CELLS = 2**23, 2**22
_HELD_CELLS = 2**17  # of the buckets of all the cases in hand
_FIRST_ROWS = 8

Move = tuple[Bounded, np.ndarray, int]  # the SDP, the chance of each outcome, and the next test


class _Case(NamedTuple):
    """A case in hand. `states` are as the buckets take them, and `bears` and `available` are masks over the tests."""

    states: np.ndarray
    bears: np.ndarray
    available: np.ndarray
    posterior: np.ndarray
    cumulative: np.ndarray


class Compiled:
    """The engine that samples completions of many cases from one compiled network.

    A network `is_whole` if every variable that matters is the target, a test or evidence. Nothing is then summed out of
    a full case, and the whole step is compiled. Otherwise the completions go through ordinary inference.
    """

    is_optimal = False

    def __init__(self, request: Request) -> None:
        problem, objective, most = request.problem, request.objective, cases_for(request.sampling.precision)
        self._goals = objective.goal_for(np.arange(len(problem.outcomes))).tolist()
        is_past_sampling = max(self._goals) > sampled_share(most, most).lower
        if has_small_tables(problem) or (objective.stop_at is not None and is_past_sampling):
            raise TooLarge("An engine for each case gives exact answers where it can.")
        network, observed = problem.network, [*problem.features, *problem.evidence]
        self._request, self._problem, self._objective = request, problem, objective
        self._buckets = buckets_of(network, problem.target, observed, problem.memory_limit)
        ranks = {variable: rank for rank, variable in enumerate(self._buckets.variables.tolist())}
        self._features = np.array(problem.features)
        self._rows = np.array([ranks[feature] for feature in problem.features])
        self._sizes = self._buckets.sizes[self._rows]
        self._most_states = int(self._sizes.max())
        self._start = np.array([problem.evidence.get(variable, -1) for variable in ranks], np.int64)
        self._is_whole = ranks.keys() == {*observed, problem.target}
        self.batch = _FIRST_ROWS if self._is_whole else 1
        neighbours = network.moral_graph(ranks)
        self._moral = np.array([np.isin(self._buckets.variables, [*neighbours[one]]) for one in ranks], np.float32)
        self._pieces = Pieces(problem, neighbours)
        self._last_cases = max(min(request.most_cases, _LAST_MASSES // (sum(problem.choice.payoffs.shape) - 1)), 1)
        levels = partial(_levels, request.sampling.seed, len(ranks))
        self._levels = lru_cache(max(_KEPT_LEVELS // (len(ranks) * LOOK), 1))(levels)
        self._moves: dict[tuple[bytes, bytes, bool], Move] = {}
        self._most_moves = _REMEMBERED_CELLS // (len(ranks) + len(problem.outcomes) + 100)
        self._most_rows = max(_HELD_CELLS // len(self._buckets.tables.logs), 1)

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
        steps = Steps.impossible(len(values), len(self._problem.outcomes))
        for start in range(0, len(values), self._most_rows):
            rows = slice(start, start + self._most_rows)
            steps.put(rows, self._steps(values[rows], available[rows], reported))
        return steps

    def _steps(self, values: np.ndarray, available: np.ndarray, reported: bool) -> Steps:
        cases, bears = self._cases(values)
        available, is_last = available & bears, self._is_whole & self._is_last(bears)
        posteriors, cumulatives = zip(*(conditioned(self._buckets, case) for case in cases), strict=True)
        steps, is_settled = self._problem.standing(np.array(posteriors))
        for row in np.flatnonzero(~is_settled).tolist():
            if (move := self._moves.get(key := (cases[row].tobytes(), available[row].tobytes(), reported))) is None:
                if len(self._moves) >= self._most_moves:
                    self._moves.clear()
                case = _Case(cases[row], bears[row], available[row], posteriors[row], cumulatives[row])
                move = self._best_move(case) if is_last[row] else self._move(case, int(steps.outcome[row]), reported)
                self._moves[key] = move
            sdp, steps.chances[row], steps.test[row] = move
            steps.set_sdp(row, sdp)
        return steps

    def _move(self, case: _Case, now: int, reported: bool) -> Move:
        draws, goal, found = self._draws(case, 0), self._goals[now], None
        may_stop = sampled_share(np.count_nonzero(draws.ends == now), LOOK).upper >= goal
        if self._is_whole and (reported or may_stop):
            found = self._pieces.chances(self._features[case.bears].tolist(), self._evidence(case), case.posterior, now)
        more = (self._draws(case, look).ends for look in count(1))
        sdp, chances = found or sampled_chances(self._request, now, goal, draws.ends, more, reported)
        if may_stop and sdp.lower >= goal and self._objective.keeps_floors(chances, now):  # whether reported or not
            return sdp, chances, STOP
        seen = case.states[self._rows] >= 0
        return sdp, chances, best_test(draws, self._problem.choice, self._objective, now, seen, case.available)

    def _evidence(self, case: _Case) -> Evidence:
        known = case.states >= 0
        return dict(zip(self._buckets.variables[known].tolist(), case.states[known].tolist(), strict=True))

    def _best_move(self, case: _Case) -> Move:
        """The optimal move, by dynamic programming over the few tests that still bear on the decision."""
        seen, tests = case.states[self._rows] >= 0, tuple(self._features[case.bears].tolist())
        table, rest = self._pieces.joint(tests, self._evidence(case), case.posterior), np.flatnonzero(~seen)
        joint = Joint.of(tuple(np.flatnonzero(case.bears[rest]).tolist()), table, self._problem.choice)
        lattice = Lattice(joint, self._objective.after(seen, case.available))
        step = lattice.steps(np.full((1, len(rest)), np.nan), case.available[None, rest], True)
        return step.bounded(0), step.chances[0], np.append(rest, STOP)[step.test[0]]

    def _draws(self, case: _Case, look: int) -> Draws:
        problem, rows, known = self._problem, self._rows, case.states
        states = drawn(self._buckets, known, case.cumulative, self._levels(look))
        if self._is_whole:
            logs = full_logs(self._buckets, known, states)
            if len(logs) == 2 and problem.tags.has_log_odds:
                cut = cut_of(problem.cut_off)
                ends = (logs[0] <= -cut if problem.positive[0] else logs[0] >= cut).astype(np.intp)
                return Draws(states, rows, self._most_states, lambda: problem.by_class(full_posteriors(logs)), ends)
            posteriors = full_posteriors(logs)
        else:
            results = np.where(known[rows, None] < 0, states[rows], known[rows, None])
            posteriors = problem.posteriors(problem.cases_from(results.T)).T
        classes = np.ascontiguousarray(problem.by_class(posteriors))
        return Draws(states, rows, self._most_states, lambda: classes, problem.choice.decide(classes))


def _levels(seed: int, variables: int, look: int) -> np.ndarray:
    return 1 - np.random.default_rng([seed, 0, look]).random((variables, LOOK), np.float32)
