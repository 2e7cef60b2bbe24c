"""Plans on any network, where tests depend on each other and are too many for dynamic programming.

A case is completed by sampling. It stops on its SDP, and otherwise runs the most informative test for its price.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from unswayed.core.decider import Codes, Steps
from unswayed.core.results import Bounded, exact
from unswayed.engines.problem import QUICK_CELLS
from unswayed.engines.shares import sampled_sdp
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.agreement.joint import joint_of, split
from unswayed.networks.agreement.summed import FULL_WORK, agreement
from unswayed.networks.plans.informative import Draws, best_test
from unswayed.networks.plans.request import Request
from unswayed.networks.posterior import NetworkProblem

STEP_WORK = FULL_WORK / 16  # for the SDP of a single step
LOOK = 2048  # draws at a time; the first so many choose the test
_BINS = 8


def sampled_chances(
    request: Request, now: int, goal: float, first: Codes, more: Iterator[Codes], reported: bool
) -> tuple[Bounded, np.ndarray]:
    """The SDP, and the chance of each outcome, from the `first` full decisions and as many `more` as it takes."""
    counts = np.bincount(first, minlength=len(request.problem.outcomes))

    def look(wanted: int) -> tuple[int, int]:
        while counts.sum() < wanted:
            counts[:] += np.bincount(next(more), minlength=len(counts))
        return int(counts[now]), int(counts.sum())

    return sampled_sdp(look, LOOK, goal, request.sampling.precision, reported), counts / counts.sum()


def summed_sdp(blocks: BlockModel) -> Bounded:
    """The exact or certified SDP of the case that these blocks are left for."""
    return agreement(blocks, (), STEP_WORK).overall


def two_chances(sdp: Bounded, now: int) -> tuple[Bounded, np.ndarray]:
    """The SDP of a case that has the outcome `now`, with the chances of the two outcomes that follow from it."""
    return sdp, np.array([1 - sdp, sdp] if now else [sdp, 1 - sdp])


class OneCase:
    """The engine of last resort. It answers for the problem's own evidence only, so each case gets a new one."""

    is_optimal, batch = False, 1

    def __init__(self, request: Request) -> None:
        self._request, self._problem, self._objective = request, request.problem, request.objective

    def covers(self, values: np.ndarray, available: np.ndarray) -> np.ndarray:
        return np.zeros(len(values), bool)

    def steps(self, values: np.ndarray, available: np.ndarray, reported: bool) -> Steps:
        request, problem, objective = self._request, self._problem, self._objective
        steps, is_settled = problem.standing(problem.posteriors(problem.untested()))
        if is_settled[0]:
            return steps
        now, rng, bearing = int(steps.outcome[0]), np.random.default_rng([request.sampling.seed, 0]), problem.bearing
        draws = self._draws(rng)
        if request.blocks is not None:
            sdp, steps.chances[0] = two_chances(summed_sdp(request.blocks), now)
            bearing = tuple(request.blocks.block_of)
        elif not bearing:
            sdp, steps.chances[0] = exact(1.0), np.arange(len(problem.outcomes)) == now
        elif has_small_tables(problem):
            steps.chances[0] = np.minimum(split(joint_of(problem).seen(()), problem.choice)[1][:, 0], 1)
            sdp = exact(steps.chances[0, now])
        else:
            more = (problem.decide(problem.draw(4 * LOOK, rng)) for _ in count())
            sdp, steps.chances[0] = sampled_chances(
                request, now, objective.goal_for(steps.outcome)[0], draws.ends, more, reported
            )
        steps.set_sdp(0, sdp)
        if not objective.is_met(steps)[0]:
            usable = available[0] & np.isin(range(values.size), bearing)
            steps.test[0] = best_test(draws, problem.choice, objective, now, np.zeros_like(usable), usable)
        return steps

    def _draws(self, rng: np.random.Generator) -> Draws:
        """Completions of the case. A measurement's results are its quantile bins."""
        problem = self._problem
        cases = problem.draw(LOOK, rng)
        results = np.empty((len(problem.features), LOOK), np.uint32)
        for test, feature in enumerate(problem.features):
            values = cases[:, feature]
            if not problem.network.sizes[feature]:
                values = np.searchsorted(np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]), values)
            results[test] = values
        classes = np.ascontiguousarray(problem.by_class(problem.posteriors(cases).T))
        size = int(results.max(initial=0)) + 1
        return Draws(results, np.arange(len(results)), size, lambda: classes, problem.choice.decide(classes))


def has_small_tables(problem: NetworkProblem) -> bool:
    """Whether a step can afford the exact SDP: from independent blocks at a threshold, or else from one joint table."""
    parts = problem.partition if problem.tags.has_log_odds else (problem.bearing,)
    most = min(QUICK_CELLS, 2**22 // sum(problem.choice.payoffs.shape))
    return problem.has_closed_form() and all(problem.cells(part) <= most for part in parts)
