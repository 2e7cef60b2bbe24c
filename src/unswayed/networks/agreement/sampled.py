"""Expected SDP from sampled cases, for any problem.

Each case gets its own decision, so the only error is that of a binomial share. All work is done a piece at a time, and
covers only the first cases once the caller is `is_late`: the answer then has a wider interval.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from unswayed.core.clock import Deadline, no_deadline, pieces
from unswayed.core.errors import TooLarge
from unswayed.core.odds import decided, weights_of
from unswayed.core.parallel import mapped
from unswayed.core.progress import progress
from unswayed.core.protocols import NEGATIVE, POSITIVE, Codes, Sampling
from unswayed.core.results import exact
from unswayed.core.schema import Cases, Subset
from unswayed.engines.problem import Problem
from unswayed.engines.shares import ENOUGH_OF_AN_OUTCOME, Agreement, sampled_share, with_rare
from unswayed.networks import Gaussian, Network, inference
from unswayed.networks.agreement.outcomes import Outcomes

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem

_CHUNK_CELLS, _CHUNK_CASES = 2**20, 2**13
_SLOW_PIECE = 128  # cases, where each may take a millisecond
_HASTY_PIECE = 1024
_RARE_CASES = 4096
_MAX_BYTES = 2**30
_KEPT_CELLS = 2**24
_TABLE_CELLS = 2**14  # a subset with no more outcomes gets one table, in which the cases are looked up


class Sample:
    """Up to `count` cases of a problem, with the decision that all features give in each.

    Samples of one seed and different `stream` are independent. Each chunk has a seed of its own, so neither threads
    nor pauses change the cases.
    """

    def __init__(self, problem: Problem, count: int, sampling: Sampling, stream: int = 0) -> None:
        self.problem, self.count, self._sampling, self._stream = problem, count, sampling, stream
        self._sizes = [problem.schema.sizes[feature] for feature in problem.features]
        kind = np.dtype(np.min_scalar_type(max(self._sizes, default=1)) if all(self._sizes) else float)
        if count * (len(self._sizes) * kind.itemsize + 64) > _MAX_BYTES:
            raise TooLarge(f"{count:,} sampled cases would take over 1 GB. Ask for a coarser precision.")
        self._values, self.full = np.empty((len(self._sizes), count), kind), np.empty(0, np.intp)
        self._chunk = min(max(_CHUNK_CELLS // len(problem.schema.nodes), 1), _CHUNK_CASES)

    def draw(self, is_late: Deadline = no_deadline) -> None:
        """The cases that are still lacking, or at least one chunk in all."""

        def chunk(start: int) -> Codes:
            rng = np.random.default_rng([self._sampling.seed, self._stream, start])
            cases = self.problem.draw(min(self._chunk, self.count - start), rng)
            self._values[:, start : start + len(cases)] = cases[:, list(self.problem.features)].T
            return self.problem.decide(cases)

        if len(self.full) == self.count or (len(self.full) and is_late()):
            return
        with progress("Sampling cases") as update:
            for full in mapped(chunk, range(len(self.full), self.count, self._chunk), self._sampling.n_jobs):
                self.full = np.concatenate([self.full, full])
                update(len(self.full) / self.count)
                if len(self.full) < self.count and is_late():
                    return

    def each(
        self, work: Callable[[Cases], np.ndarray], subset: Subset, is_late: Deadline, start: int = 0
    ) -> np.ndarray:
        """`work` on the cases from `start` on, as they are after `subset`."""
        values = self._values[list(subset), start : len(self.full)]
        first = _SLOW_PIECE if not self.is_quick(subset) else _HASTY_PIECE if is_late() else self._chunk
        parts = pieces(values.shape[1], first, self._chunk, is_late)
        return np.concatenate([work(self.problem.cases(subset, values[:, rows].T)) for rows in parts])

    def is_quick(self, subset: Subset) -> bool:
        return False

    def is_complete(self, subset: Subset) -> bool:
        """Whether the other features have no bearing on the decision."""
        return len(subset) == len(self.problem.features)

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        self.draw(is_late)
        if self.is_complete(subset):
            return Agreement(exact(1.0), (exact(1.0),) * len(self.problem.outcomes))
        shares = self.shares(self.decisions(subset, is_late))
        columns = [self.problem.features[index] for index in subset]

        def decide(cases: Cases) -> Codes:
            parts = (cases[rows][:, columns] for rows in pieces(len(cases), _SLOW_PIECE, self._chunk, is_late))
            return np.concatenate([self.problem.decide(self.problem.cases(subset, part)) for part in parts])

        rare = np.flatnonzero(np.bincount(self.full, minlength=len(shares.among)) < ENOUGH_OF_AN_OUTCOME).tolist()
        return with_rare(shares, rare, self.problem, decide, min(_RARE_CASES, self._chunk), self._sampling.seed)

    def decisions(self, subset: Subset, is_late: Deadline = no_deadline) -> Codes:
        self.draw(is_late)
        return self.each(self.problem.decide, subset, is_late)

    def shares(self, decisions: Codes) -> Agreement:
        """The agreement of these decisions on the first cases, with no further sample for a rare outcome."""
        full, size = self.full[: len(decisions)], len(self.problem.outcomes)
        hits, counts = np.bincount(full[decisions == full], minlength=size), np.bincount(full, minlength=size)
        among = (sampled_share(hit, count) if count else None for hit, count in zip(hits, counts, strict=True))
        return Agreement(sampled_share(hits.sum(), len(full)), tuple(among))


class OddsSample(Sample):
    """The fast path for a threshold on a network: independent blocks of features add their weights of evidence.

    A sample that only guides a search `is_rough`: it integrates out a hidden Gaussian at the mean parameters, which is
    hundreds of times quicker than averaging over their posterior.
    """

    problem: "ThresholdProblem"

    def __init__(
        self, problem: "ThresholdProblem", count: int, sampling: Sampling, stream: int = 0, is_rough: bool = False
    ) -> None:
        super().__init__(problem, count, sampling, stream)
        self._with_hidden = replace(problem, network=_at_mean_parameters(problem.network)) if is_rough else problem
        self._is_rough = is_rough
        self._weights: dict[Subset, np.ndarray] = {}  # the latest used come last

    def _has_closed_form(self, subset: Subset) -> bool:
        observed = {*self.problem.evidence, *(self.problem.features[index] for index in subset)}
        return inference.has_closed_form(self.problem.network, observed)

    def is_quick(self, subset: Subset) -> bool:
        return self._is_rough or self._has_closed_form(subset)

    def is_small(self, subset: Subset) -> bool:
        """Whether the subset's exact joint table is cheap."""
        return 0 < math.prod(self._sizes[index] for index in subset) <= _TABLE_CELLS and self._has_closed_form(subset)

    def is_complete(self, subset: Subset) -> bool:
        return all({*block} <= {*subset} for block in self.problem.partition)

    def _weights_of(self, part: Subset, start: int, is_late: Deadline) -> np.ndarray:
        if self.is_small(part):
            values = self._values[list(part), start : len(self.full)].astype(np.intp)
            return weights_of(*self.problem.joint(part))[tuple(values)] - self.problem.log_odds
        asked = self.problem if self._has_closed_form(part) else self._with_hidden
        return self.each(asked.log_odds_of, part, is_late, start) - self.problem.log_odds

    def log_odds(self, subset: Subset, is_late: Deadline = no_deadline) -> np.ndarray:
        """Each case's log-odds after `subset`."""
        self.draw(is_late)
        total, members = np.full(len(self.full), self.problem.log_odds), set(subset)
        for block in self.problem.partition if math.isfinite(self.problem.log_odds) else ():
            if part := tuple(index for index in block if index in members):
                known = self._weights.pop(part, np.empty(0))
                if len(known) < len(total) and not (len(known) and is_late()):
                    known = np.concatenate([known, self._weights_of(part, len(known), is_late)])
                self._weights[part], total = known, total[: len(known)] + known[: len(total)]
                if len(self._weights) * len(self.full) > _KEPT_CELLS:
                    del self._weights[next(iter(self._weights))]
        return total

    def decisions(self, subset: Subset, is_late: Deadline = no_deadline) -> Codes:
        return decided(self.log_odds(subset, is_late), self.problem.cut)

    def outcomes(self, subset: Subset) -> Outcomes:
        """The cases as equally likely outcomes."""
        log_odds = self.log_odds(subset)
        ends = np.array([self.full == POSITIVE, self.full == NEGATIVE]) / self.count
        return Outcomes(log_odds, ends, ends)


def _at_mean_parameters(network: Network) -> Network:
    nodes = (
        replace(node, spread=0 * node.spread, dof=math.inf * node.dof) if isinstance(node, Gaussian) else node
        for node in network.nodes
    )
    return replace(network, nodes=tuple(nodes))
