"""A plan's tree, grown by asking the plan at each node, the likeliest nodes first.

Under a sum, a measurement is split into ranges, for each of which the plan is asked about one value. From there on a
node is rough, and the made-up cases that come to it say whether that answer holds for the whole range.

Under any other rule a measurement is left to the stages, unless it is the only test that a case lacks. Then it is
split just where the rule's own decision turns.
"""

import heapq
from dataclasses import dataclass, field

import numpy as np

from unswayed.core.decider import BLANK, IMPOSSIBLE, STOP, UNSCORED, Steps
from unswayed.core.objective import Objective
from unswayed.policies.freezing.pool import Pool, cuts_of, outcomes_of
from unswayed.policies.freezing.turns import turns_of
from unswayed.policies.planner import Planner

_CUTS = 5  # of a measurement, at one node
_DRAWS, _ENOUGH_CASES = 256, 200  # a node with fewer cases of the pool draws its own
_UNSEEN_SHARE = 0.2  # of one case: what a result counts for where no case has it
_UNAVAILABLE = 0.01  # the share of cases in which a test is taken to be, in choosing what to grow
_AT_ONCE = 64  # nodes


@dataclass(eq=False)
class Branch:
    """A node of the tree. Once grown, it has a child for each range of its `cuts`, and then one for a blank.

    `values` are those of one case that comes here, and `rows` the pool's. `closed` marks the unavailable tests.
    One that `is_probed` is a range in which the rule itself gave one decision wherever it was asked.
    """

    values: np.ndarray
    closed: np.ndarray
    rows: np.ndarray
    share: float
    is_rough: bool = False
    is_probed: bool = False
    outcome: int = IMPOSSIBLE
    sdp: float = np.nan
    is_certain: bool = False
    reached: bool = False
    test: int = STOP
    cuts: tuple[float, ...] = ()
    children: list["Branch"] = field(default_factory=list)

    @property
    def asked(self) -> np.ndarray:
        """A mask of the tests on its path."""
        return ~np.isnan(self.values) | self.closed


def is_sure_enough(objective: Objective, shares: np.ndarray, outcome: int) -> bool:
    """Whether cases whose full decisions have these `shares` may stop with `outcome`."""
    return bool(shares[outcome] >= objective.goal_for(np.array(outcome)) and objective.keeps_floors(shares, outcome))


class Tree:
    """The tree as it grows. Unless it `takes_ranges`, it splits no measurement but a case's last test."""

    def __init__(self, planner: Planner, pool: Pool, takes_ranges: bool) -> None:
        self._planner, self._pool, self._takes_ranges = planner, pool, takes_ranges
        self._questions = planner.problem.questions.nodes
        self._rng, count = np.random.default_rng([planner.sampling.seed, 9]), len(self._questions)
        self.root = Branch(np.full(count, np.nan), np.zeros(count, bool), np.arange(len(pool.values)), 1.0)
        self.size, self.is_rough = 0, False
        self._pending: list[tuple[float, int, Branch]] = []
        self._visit([self.root])

    @property
    def share_left(self) -> float:
        """The share of the pool's cases whose path is not grown to its end."""
        return sum(len(branch.rows) for _, _, branch in self._pending) / len(self.root.rows)

    def grow(self, most_nodes: int, least_share: float = 0.0) -> None:
        is_full = False
        while not is_full and self._pending and -self._pending[0][0] >= least_share:
            new: list[Branch] = []
            floor = max(least_share, -self._pending[0][0] / 2)  # what is far less likely waits for the new nodes
            while len(new) < _AT_ONCE and self._pending and -self._pending[0][0] >= floor:
                branch = self._pending[0][2]
                cuts, children = self._split(branch)
                if is_full := self.size + len(new) + len(children) > most_nodes:
                    break
                heapq.heappop(self._pending)
                branch.cuts, branch.children = cuts, children
                new += children
            if new:
                self._visit(new)

    def _steps(self, values: np.ndarray, closed: np.ndarray) -> Steps:
        cases = self._planner.problem.cases_from(values)
        return self._planner.steps(cases, closed, reported=False)

    def _visit(self, branches: list[Branch]) -> None:
        steps = self._steps(np.array([one.values for one in branches]), np.array([one.closed for one in branches]))
        for row, branch in enumerate(branches):
            branch.outcome, branch.test = int(steps.outcome[row]), int(steps.test[row])
            if branch.closed.any() and (due := self._planner.objective.due(branch.asked)).any():
                branch.test = int(due.argmax())  # A bundle was ordered whole, though a field came back blank.
            if branch.outcome in (UNSCORED, IMPOSSIBLE):  # Neither needs a node: a protocol's total settles the first.
                branch.outcome, branch.test = IMPOSSIBLE, STOP
            branch.reached = bool(steps.reached[row])
            branch.sdp, branch.is_certain = float(steps.sdp[row, 0]), bool(steps.sdp[row, 1] >= 1)
            self.size, self.is_rough = self.size + 1, self.is_rough or branch.is_rough
            if branch.test != STOP and self._may_split(branch):
                heapq.heappush(self._pending, (-branch.share, self.size, branch))

    def _may_split(self, branch: Branch) -> bool:
        is_last = np.count_nonzero(np.isnan(branch.values)) == 1
        return self._takes_ranges or bool(self._questions[branch.test].codes) or is_last

    def _split(self, branch: Branch) -> tuple[tuple[float, ...], list[Branch]]:
        problem, test, question = self._planner.problem, branch.test, self._questions[branch.test]
        codes, own = np.array(question.codes), self._pool.values[branch.rows, test]
        if codes.size:
            drawn, weights = self._results(branch)
            cuts = codes[1:] if question.states else codes[:-1] / 2 + codes[1:] / 2
        elif not self._takes_ranges:
            if (turns := turns_of(problem, branch.values, test, self._pool.values[:, test])) is None:
                return (), []
            (cuts, codes), drawn, weights = turns, own, np.full(len(own), 1 / max(len(own), 1))
        else:
            cases = self._cases(branch)
            outcomes = self._pool.outcomes[branch.rows] if len(own) >= _ENOUGH_CASES else outcomes_of(problem, cases)
            drawn, weights = cases[:, test], np.full(len(cases), 1 / len(cases))
            is_had = np.isfinite(drawn)
            cuts, values = cuts_of(drawn[is_had], outcomes[is_had], _CUTS), np.sort(drawn[is_had])
            ends = np.concatenate([[0], np.searchsorted(values, cuts), [len(values)]])
            codes = values[(ends[:-1] + ends[1:]) // 2] if values.size else np.zeros(1)

        def places(values: np.ndarray) -> np.ndarray:
            return np.where(np.isfinite(values), np.searchsorted(cuts, values, side="right"), len(codes))

        shares, own, children = np.bincount(places(drawn), weights, len(codes) + 1), places(own), []
        shares = np.maximum(shares, [_UNSEEN_SHARE / _DRAWS] * len(codes) + [_UNAVAILABLE])
        for place, code in enumerate([*codes.tolist(), np.nan]):
            values, closed, is_blank = branch.values.copy(), branch.closed.copy(), place == len(codes)
            values[test], closed[test] = code, is_blank
            if is_blank and problem.as_results(values[None])[0, test] == BLANK:
                values[test] = BLANK
            child = Branch(values, closed, branch.rows[own == place], branch.share * shares[place], branch.is_rough)
            if not (question.codes or is_blank):
                child.is_rough, child.is_probed = self._takes_ranges, not self._takes_ranges
            children.append(child)
        return tuple(cuts.tolist()), children

    def _cases(self, branch: Branch) -> np.ndarray:
        """The values of cases that come here: the pool's if it has enough, or else new ones."""
        if len(branch.rows) >= _ENOUGH_CASES:
            return self._pool.values[branch.rows]
        problem, columns, seen = self._planner.problem, self._planner.columns, ~np.isnan(branch.values)
        evidence = dict(zip(columns[seen].tolist(), branch.values[seen].tolist(), strict=True))
        return problem.given(evidence).draw(_DRAWS, self._rng)[:, columns]

    def _results(self, branch: Branch) -> tuple[np.ndarray, np.ndarray]:
        """Results of a test that has few, and their probabilities."""
        problem, columns = self._planner.problem, self._planner.columns
        case = problem.cases_from(branch.values[None])
        if not branch.is_rough and (listed := problem.results(case, int(columns[branch.test]))) is not None:
            return listed[0], listed[1][0]
        drawn = self._cases(branch)[:, branch.test]
        return drawn, np.full(len(drawn), 1 / len(drawn))
