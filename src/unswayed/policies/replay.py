"""Following any policy through rows whose results are all known, and the simplest policy: a fixed set."""

import math
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from unswayed.core.batches import MOST_AT_ONCE, distinct
from unswayed.core.clock import Deadline, no_deadline, pieces
from unswayed.core.costs import Costs
from unswayed.core.decider import IMPOSSIBLE, STOP, UNDECIDED, Steps
from unswayed.core.objective import Objective
from unswayed.core.progress import progress
from unswayed.core.schema import Cases, Subset
from unswayed.engines.problem import Problem
from unswayed.policies.policy import Policy

_UNHURRIED_ROWS = 256  # to begin with, where no clock is watched: each call of a user's rule has a fixed price

Watch = Callable[[np.ndarray, Steps], None]  # takes some rows' places, and their steps


class FixedSet(Policy):
    """The policy that gives every case the same tests at once. It can be far quicker without the probability.

    The tests are free, unless they have `costs`.
    """

    problem: Problem
    batch = MOST_AT_ONCE

    def __init__(
        self, problem: Problem, tests: Subset, has_probability: bool = True, costs: Costs | None = None
    ) -> None:
        self.problem, self._has_probability, size = problem, has_probability, len(problem.features)
        costs = Costs(np.zeros(size), np.zeros(size, int), np.zeros(1)) if costs is None else costs
        allowed = np.isin(range(size), [*tests, *problem.gating]) | problem.forces.any(axis=1)
        self.objective = Objective(costs, np.zeros(size, bool), allowed, math.inf, None)

    def orders(self, steps: Steps, available: np.ndarray) -> np.ndarray:
        return available & (steps.test != STOP)[:, None]

    def moves(self, cases: Cases, available: np.ndarray, reported: bool) -> Steps:
        steps, is_done = Steps.impossible(len(cases), len(self.problem.outcomes)), ~available.any(axis=1)
        if not is_done.all():
            steps.outcome[~is_done], steps.test[~is_done] = UNDECIDED, available[~is_done].argmax(axis=1)
        if is_done.any() and self._has_probability:
            steps.outcome[is_done], steps.probability[is_done] = self.problem.decide_with_probability(cases[is_done])
        elif is_done.any():
            steps.outcome[is_done] = self.problem.decide(cases[is_done])
        steps.reached[:] = ~np.isnan(cases[:, self.columns]).any(axis=1) & (steps.outcome != IMPOSSIBLE)
        if self.problem.gates:  # A blank gate is a result, though its points may be unknown.
            steps.reached[self.problem.settled(cases) == UNDECIDED] = False
        steps.sdp[steps.reached] = 1.0
        return steps


class Replayed(NamedTuple):
    """Each row's `last` step, and the turn at which it had each test, from 1; 0 for a test that it did not have."""

    last: Steps
    turns: np.ndarray


def replay(policy: Policy, values: np.ndarray, is_late: Deadline = no_deadline, watch: Watch | None = None) -> Replayed:
    """Take rows of the features' `values` to their stops. NaN is unavailable. Once `is_late`, rows are left off.

    `watch` is told every step on the way, with its SDP.
    """
    last, turns, done = Steps.impossible(len(values), len(policy.problem.outcomes)), np.zeros(values.shape, np.int16), 0
    values = policy.problem.as_results(values)
    first = max(policy.batch, _UNHURRIED_ROWS) if is_late is no_deadline and policy.batch > 1 else policy.batch
    with progress("Following the plan") as update:
        for rows in pieces(len(values), first, MOST_AT_ONCE, is_late):
            last.put(rows, _follow(policy, values[rows], turns[rows], watch, rows.start))
            update((done := rows.stop) / len(values))
    return Replayed(last.take(np.arange(done)), turns[:done])


def _follow(policy: Policy, values: np.ndarray, turns: np.ndarray, watch: Watch | None, start: int) -> Steps:
    """The last step of each row, whose `turns` it fills in. Rows that have shown the same so far share their steps.

    To `watch`, the rows are numbered from `start`.
    """
    last, rows = Steps.impossible(len(values), len(policy.problem.outcomes)), np.arange(len(values))
    (firsts, kinds), everything = distinct(np.isnan(values)), tuple(range(values.shape[1]))
    for turn in count(1):
        known, is_run = values[rows[firsts]], turns[rows[firsts]] > 0
        cases, closed = policy.problem.cases(everything, np.where(is_run, known, np.nan)), np.isnan(known)
        steps = policy.steps(cases, closed, reported=watch is not None)
        if watch is not None:
            watch(start + rows, steps.take(kinds))
        last.put(rows, policy.without_guesses(steps, cases, steps.test == STOP).take(kinds))
        if not (going := (steps.test != STOP)[kinds]).any():
            break
        assert turn <= len(everything), "The policy asks again for a test that the case has had."
        rows, kinds, orders = rows[going], kinds[going], policy.orders(steps, policy.available(cases, closed))
        places = np.argsort(~orders, axis=1, kind="stable")[:, : orders.sum(axis=1).max()]  # each kind's own come first
        is_ordered, cells = np.take_along_axis(orders, places, 1)[kinds], (rows[:, None], places[kinds])
        turns[cells] = np.where(is_ordered, turn, turns[cells])
        if np.bincount(kinds).max() == 1:  # No two rows are alike, so none will be.
            firsts = kinds = np.arange(len(rows))
        else:
            firsts, kinds = distinct(np.column_stack([kinds, np.where(is_ordered, values[cells], 0.0)]))
    return last


def advise(policy: Policy, cases: Cases, closed: np.ndarray) -> Steps:
    """The steps of open cases, which cannot have their `closed` tests. Equal rows are worked out once."""
    steps = Steps.impossible(len(cases), len(policy.problem.outcomes))
    with progress("Planning") as update:
        for rows in pieces(len(cases), policy.batch, MOST_AT_ONCE):
            firsts, kinds = distinct(np.column_stack([cases[rows], closed[rows]]))
            steps.put(rows, policy.steps(cases[rows][firsts], closed[rows][firsts]).take(kinds))
            update(rows.stop / len(cases))
    return policy.without_guesses(steps, cases)
