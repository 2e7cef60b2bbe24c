"""The SDP of many partial cases of one discrete naive Bayes model, each with its own tests to come."""

from dataclasses import replace

import numpy as np

from unswayed.core.batches import distinct
from unswayed.core.decider import CERTIFIED, EXACT, Steps
from unswayed.core.errors import TooLarge
from unswayed.core.kernels import kernel
from unswayed.core.odds import logistic, weights_of
from unswayed.networks.agreement.atoms import NOTHING, AtomLists, added_atoms, atoms_of, tails
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.agreement.grid import Grid
from unswayed.networks.agreement.summed import FULL_WORK, agreement
from unswayed.networks.plans.request import Request, steps_at

_FEW_ATOMS, _MANY_ATOMS = 2**12, 2**15  # in both halves of an exact sum: to decide a stop, and to report
_GRID_WORK = (1e6, 1.6e7)
_NARROW, _WIDE = 1e-3, 1e-2  # reported bounds: past these, a finer grid is tried, and then a case's own sum
compiled_logistic = kernel(logistic)


class DiscreteWeights:
    """The weights of discrete tests. An SDP is exact with few tests to come, and else certified on a grid."""

    def __init__(self, problem: BlockModel, count: int) -> None:
        self._problem, self.cut = problem, problem.cut
        self._tables = {block.features[0]: block.table for block in problem.blocks}
        self.bears = np.isin(np.arange(count), list(self._tables))
        self.factors = AtomLists(
            [atoms_of(self._tables[test]) if self.bears[test] else NOTHING for test in range(count)]
        )
        self.ranges = self.factors.ranges
        self._grids: dict[float, Grid] = {}

    @classmethod
    def of(cls, request: Request) -> "DiscreteWeights":
        if request.blocks is None or not request.blocks.is_naive:
            raise TooLarge
        return cls(request.blocks, len(request.problem.features))

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        total = np.full(len(values), self._problem.log_odds)
        for test, table in self._tables.items():
            weights = np.append(np.where(table.any(axis=0), weights_of(*table), np.nan), 0.0)
            with np.errstate(invalid="ignore"):
                total += weights[np.fmin(values[:, test], len(weights) - 1).astype(np.intp)]
        return total

    def sdp(self, log_odds: np.ndarray, unseen: np.ndarray, goals: np.ndarray | None, reported: bool) -> Steps:
        steps = steps_at(log_odds, self.cut)
        steps.sdp[np.isinf(log_odds)], steps.sdp[np.isfinite(log_odds)] = 1.0, (0.5, 0.0, 1.0)
        lower, upper = steps.sdp[:, 1], steps.sdp[:, 2]
        goal = np.inf if goals is None else goals[steps.outcome]

        def in_doubt() -> np.ndarray:
            return (lower < goal) & (upper >= goal)

        def shown() -> np.ndarray:
            return (upper > lower) & (reported | (lower >= goal))

        self._exactly(steps, log_odds, unseen, in_doubt() | shown(), _FEW_ATOMS)
        if not reported:
            self._on_grid(steps, log_odds, unseen, in_doubt(), _GRID_WORK[0])
        self._exactly(steps, log_odds, unseen, in_doubt() | shown(), _MANY_ATOMS)
        for work in _GRID_WORK:
            self._on_grid(steps, log_odds, unseen, in_doubt() | (shown() & (upper - lower > _NARROW)), work)
        for row in np.flatnonzero(in_doubt() | (shown() & (upper - lower > _WIDE))).tolist():
            blocks = tuple(block for block in self._problem.blocks if unseen[row, block.features[0]])
            sdp = agreement(replace(self._problem, log_odds=log_odds[row], blocks=blocks), (), FULL_WORK).overall
            steps.set_sdp(row, sdp)
        return steps

    def _exactly(
        self, steps: Steps, log_odds: np.ndarray, unseen: np.ndarray, wanted: np.ndarray, most_atoms: int
    ) -> None:
        rows, factors = np.flatnonzero(wanted), self.factors
        sdp = exact_sdps(factors.atoms, factors.starts, log_odds[rows], unseen[rows], self.cut, most_atoms)
        done = ~np.isnan(sdp)
        steps.sdp[rows[done]], steps.guarantee[rows[done]] = sdp[done, None], EXACT

    def _on_grid(self, steps: Steps, log_odds: np.ndarray, unseen: np.ndarray, wanted: np.ndarray, work: float) -> None:
        """Bound the `wanted` SDPs on a grid. Cases with the same tests to come share one pass back through them."""
        if not (rows := np.flatnonzero(wanted)).size:
            return
        if work not in self._grids:
            self._grids[work] = Grid.for_work(self.factors, self._problem.log_odds, self.cut, work)
        grid, (firsts, kinds) = self._grids[work], distinct(unseen[rows])
        log_odds, mistaken = log_odds[rows], np.zeros((2, 2, len(rows)))
        members = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
        for first, same in zip(firsts, members, strict=True):
            mistaken[:, :, same] = grid.mistakes_after(np.flatnonzero(unseen[rows[first]]).tolist(), log_odds[same])
        low, high = logistic(log_odds) * (1 - mistaken[0]) + logistic(-log_odds) * mistaken[1]
        lower, upper = np.where(log_odds >= self.cut, (low, high), (1 - high, 1 - low))
        lower, upper = np.clip([lower - grid.truncation, upper + grid.truncation], 0, 1)
        steps.sdp[rows], steps.guarantee[rows] = np.column_stack([(lower + upper) / 2, lower, upper]), CERTIFIED


@kernel
def exact_sdps(
    atoms: np.ndarray, starts: np.ndarray, log_odds: np.ndarray, unseen: np.ndarray, cut: float, most_atoms: int
) -> np.ndarray:
    """The SDP of each case, by meeting in the middle; NaN where that takes over `most_atoms`."""
    sdps, nothing = np.full(len(log_odds), np.nan), np.ones((1, 3))
    nothing[0, 0] = 0.0
    members, start = np.empty(unseen.shape[1], np.int64), np.empty((1, 3))
    for case, level in enumerate(log_odds):
        left, right, left_size, right_size = 0, len(members), 1.0, 1.0
        for test in range(len(members)):
            if unseen[case, test] and left_size <= right_size:
                members[left], left_size = test, left_size * (starts[test + 1] - starts[test])
                left += 1
            elif unseen[case, test]:
                right -= 1
                members[right], right_size = test, right_size * (starts[test + 1] - starts[test])
        if left_size + right_size <= most_atoms:
            start[0, 0], start[0, 1], start[0, 2] = level, compiled_logistic(level), compiled_logistic(-level)
            own = added_atoms(start, atoms, starts, members[:left])
            above, below = tails(own, added_atoms(nothing, atoms, starts, members[right:]), cut)
            sdps[case] = (above if level >= cut else below) / (above + below)
    return sdps
