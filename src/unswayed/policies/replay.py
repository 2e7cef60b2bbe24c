"""Following any policy through rows whose results are all known, and the simplest policy: a fixed set."""

from typing import NamedTuple

import numpy as np

from unswayed.core.clock import Late, never, pieces
from unswayed.core.costs import Costs
from unswayed.core.objective import Objective
from unswayed.policies.policy import Policy
from unswayed.core.progress import progress
from unswayed.core.protocols import IMPOSSIBLE, STOP, Problem, Steps
from unswayed.core.schema import Cases, Subset

MOST_ROWS = 2**14  # at a time
_UNHURRIED_ROWS = 256  # to begin with, where no clock is watched: each call of a user's rule has a fixed price


class FixedSet(Policy):
    """Every case has the same tests, and then stops. A decision can be far quicker without its probability."""

    problem: Problem
    batch = MOST_ROWS

    def __init__(self, problem: Problem, tests: Subset, has_probability: bool = True) -> None:
        self.problem, self.upfront, self._has_probability = problem, tests, has_probability
        count = len(problem.features)
        free = Costs(np.zeros(count), np.zeros(count, int), np.zeros(1))
        self.objective = Objective(free, np.zeros(count, bool), np.isin(range(count), problem.forcing), 0.0, None)

    def moves(self, cases: Cases, available: np.ndarray, reported: bool) -> Steps:
        steps = Steps.blank(len(cases), len(self.problem.outcomes))
        if self._has_probability:
            steps.outcome[:], steps.probability[:] = self.problem.decide_with_probability(cases)
        else:
            steps.outcome[:] = self.problem.decide(cases)
        steps.reached[:] = ~np.isnan(cases[:, self.columns]).any(axis=1) & (steps.outcome != IMPOSSIBLE)
        steps.sdp[steps.reached] = 1.0
        return steps


class Replayed(NamedTuple):
    """Each row's `last` step, and the turn at which it had each test, from 1; 0 for a test that it did not have."""

    last: Steps
    turns: np.ndarray


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each kind of row, and each row's kind. Rows are compared bit by bit."""
    if not rows.size:
        return np.arange(min(len(rows), 1)), np.zeros(len(rows), np.intp)
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def replay(policy: Policy, values: np.ndarray, late: Late = never) -> Replayed:
    """`values` has a column for each feature, with NaN for an unavailable test. Once `late`, rows are left off."""
    last, turns, done = Steps.blank(len(values), len(policy.problem.outcomes)), np.zeros(values.shape, np.int16), 0
    values = policy.problem.as_results(values)
    first = max(policy.batch, _UNHURRIED_ROWS) if late is never and policy.batch > 1 else policy.batch
    with progress("Following the plan") as update:
        for rows in pieces(len(values), first, MOST_ROWS, late):
            last.put(rows, _follow(policy, values[rows], turns[rows]))
            update((done := rows.stop) / len(values))
    return Replayed(last.take(np.arange(done)), (turns * np.isfinite(values))[:done])


def _follow(policy: Policy, values: np.ndarray, turns: np.ndarray) -> Steps:
    """Fills in `turns`. Rows that have shown the same so far share their steps."""
    last, rows, upfront = (
        Steps.blank(len(values), len(policy.problem.outcomes)),
        np.arange(len(values)),
        list(policy.upfront),
    )
    turns[:, upfront] = ~np.isnan(values[:, upfront])
    firsts, kinds = (rows, rows) if upfront else distinct(np.isnan(values))
    everything, turn = tuple(range(values.shape[1])), int(bool(upfront))
    while rows.size:
        known, is_run = values[rows[firsts]], turns[rows[firsts]] > 0
        cases = policy.problem.cases(everything, np.where(is_run, known, np.nan))
        steps = policy.steps(cases, np.isnan(known), reported=False).take(kinds)
        last.put(rows, steps)
        going, turn = steps.test != STOP, turn + 1
        rows, tests = rows[going], steps.test[going]
        turns[rows, tests] = turn
        firsts, kinds = distinct(np.column_stack([kinds[going], values[rows, tests]]))
    return last


def advise(policy: Policy, cases: Cases) -> Steps:
    """The steps of open cases, in a table of any length. Equal rows are worked out once."""
    steps = Steps.blank(len(cases), len(policy.problem.outcomes))
    with progress("Planning") as update:
        for rows in pieces(len(cases), policy.batch, MOST_ROWS):
            firsts, kinds = distinct(cases[rows])
            steps.put(rows, policy.steps(cases[rows][firsts]).take(kinds))
            update(rows.stop / len(cases))
    return steps
