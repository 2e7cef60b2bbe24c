"""Expected SDP from sampled cases, for any decision on a network.

Each case gets its own decision, so the only error is that of a binomial share. All work is done a piece at a time, and
covers only the first cases once the caller is `is_late`: the answer then has a wider interval.
"""

from dataclasses import replace

import numpy as np

from unswayed.core.clock import Deadline, no_deadline, pieces
from unswayed.core.decider import Codes, Sampling
from unswayed.core.entropy import entropy
from unswayed.core.errors import TooLarge
from unswayed.core.odds import cut_of, decided, weights_of
from unswayed.core.parallel import mapped
from unswayed.core.progress import progress
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Cases, Subset
from unswayed.engines.shares import ENOUGH_OF_AN_OUTCOME, Agreement, sampled_mean, sampled_share, with_rare
from unswayed.networks.agreement.joint import best_payoffs, table_score
from unswayed.networks.inference.contraction import log
from unswayed.networks.nodes import without_counts
from unswayed.networks.posterior import NetworkProblem

_CHUNK_CELLS, _CHUNK_CASES = 2**20, 2**13
_SLOW_PIECE = 128  # cases, where each may take a millisecond
_HASTY_PIECE = 1024
_RARE_CASES = 4096
_MAX_BYTES = 2**30
_KEPT_MASSES = 2**24  # of the likelihoods that are kept for later subsets
_TABLE_CELLS, _TABLE_MASSES = 2**14, 2**16  # a subset with no more gets one table, in which the cases are looked up
_MOST_UNFOLDED = 2**19  # cases times states; past this, keeping the states apart costs more than it saves


class Sample:
    """Up to `count` cases of a problem, with the decision that all features give in each.

    Independent parts of a subset add their log-likelihoods, so those are kept. They are of the target's states or,
    where these are many and fall into two classes, of the classes.

    Samples of one seed and different `stream` are independent. Each chunk has a seed of its own, so neither threads
    nor pauses change the cases. A sample that only guides a search `is_rough`: it integrates out a hidden Gaussian at
    the mean parameters, which is hundreds of times quicker than averaging over their posterior.
    """

    def __init__(
        self, problem: NetworkProblem, count: int, sampling: Sampling, stream: int = 0, is_rough: bool = False
    ) -> None:
        self.problem, self.count, self._sampling, self._stream = problem, count, sampling, stream
        sizes = [problem.network.sizes[feature] for feature in problem.features]
        kind = np.dtype(np.min_scalar_type(max(sizes, default=1)) if all(sizes) else float)
        if count * (len(sizes) * kind.itemsize + 64) > _MAX_BYTES:
            raise TooLarge(f"{count:,} sampled cases would take over 1 GB. Ask for a coarser precision.")
        self._values, self.full = np.empty((len(sizes), count), kind), np.empty(0, np.intp)
        self._chunk = min(max(_CHUNK_CELLS // len(problem.network.nodes), 1), _CHUNK_CASES)
        self._is_rough, self._with_hidden = is_rough, _at_mean_parameters(problem) if is_rough else problem
        states = len(problem.prior)
        self._is_folded = bool(problem.positive) and (states == 2 or count * states > _MOST_UNFOLDED)
        self._rows = 2 if self._is_folded else states
        self._kept: dict[Subset, np.ndarray] = {}  # the latest used come last

    def draw(self, is_late: Deadline = no_deadline) -> None:
        """Draw the cases that are still lacking or, once it is late, at least one chunk in all."""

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

    def is_complete(self, subset: Subset) -> bool:
        """Whether the other features have no bearing on the decision."""
        return {*self.problem.bearing} <= {*subset}

    def _is_small(self, subset: Subset) -> bool:
        """Whether the subset's exact joint table is cheap."""
        most = min(_TABLE_CELLS, _TABLE_MASSES // self._rows)
        return 0 < self.problem.cells(subset) <= most and self.problem.is_exact_after(subset)

    def _logs(self, masses: np.ndarray) -> np.ndarray:
        """The logarithms of masses by state, up to a constant. Two rows become one, of their log-odds."""
        masses = self.problem.by_class(masses) if self._is_folded else masses
        return weights_of(*masses)[None] if self._rows == 2 else log(masses)

    def _part_logs(self, part: Subset, start: int, is_late: Deadline) -> np.ndarray:
        """The `_logs` of the posterior after one part, in the cases from `start` on."""
        problem, values = self.problem, self._values[list(part), start : len(self.full)]
        if self._is_small(part):
            table = self._logs(problem.marginal(part))
            return table.reshape(len(table), -1).take(np.ravel_multi_index(values.astype(np.intp), table.shape[1:]), 1)
        is_exact = problem.is_exact_after(part)
        asked = problem if is_exact else self._with_hidden
        first = _SLOW_PIECE if not (is_exact or self._is_rough) else _HASTY_PIECE if is_late() else self._chunk
        cases = (
            problem.cases(part, values[:, rows].T) for rows in pieces(values.shape[1], first, self._chunk, is_late)
        )
        return np.hstack([self._logs(asked.posteriors(some).T) for some in cases])

    def _posterior_logs(self, subset: Subset, is_late: Deadline) -> np.ndarray:
        """The `_logs` of each case's posterior after `subset`."""
        self.draw(is_late)
        problem, prior = self.problem, self._logs(self.problem.prior[:, None])
        total, members = prior.repeat(len(self.full), axis=1), set(subset)
        for whole in problem.partition if self._is_folded else problem.components:
            if part := tuple(index for index in whole if index in members):
                known = self._kept.pop(part, total[:, :0])
                if known.shape[1] < total.shape[1] and not (known.size and is_late()):
                    more = self._part_logs(part, known.shape[1], is_late) - np.where(np.isfinite(prior), prior, 0)
                    known = np.hstack([known, more])
                self._kept[part], total = known, total[:, : known.shape[1]]
                total += known[:, : total.shape[1]]
                if len(self._kept) * self.count * len(total) > _KEPT_MASSES:
                    del self._kept[next(iter(self._kept))]
        return total

    def classes(self, subset: Subset, is_late: Deadline = no_deadline) -> np.ndarray:
        """``[class, case]``: the posterior after `subset`, in a scale of each case's own."""
        logs = self._posterior_logs(subset, is_late)
        logs = np.minimum(logs * [[1.0], [-1.0]], 0) if self._rows == 2 else logs - logs.max(axis=0)
        masses = np.exp(logs, out=logs)
        return masses if self._is_folded else self.problem.by_class(masses)

    def decisions(self, subset: Subset, is_late: Deadline = no_deadline) -> Codes:
        """Each case's decision after `subset`."""
        if self._is_folded and self.problem.tags.has_log_odds:
            return decided(self._posterior_logs(subset, is_late)[0], cut_of(self.problem.cut_off))
        return self.problem.choice.decide(self.classes(subset, is_late))

    def share_agreeing(self, decisions: Codes) -> Bounded:
        """The share of the first cases in which these decisions are the full ones."""
        return sampled_share(np.count_nonzero(decisions == self.full[: len(decisions)]), len(decisions))

    def score(self, criterion: str, subset: Subset, is_late: Deadline, may_be_exact: bool = True) -> Bounded:
        """A set's score. A monotone criterion needs only the subset's own table, so may be exact if that is small."""
        problem = self.problem
        if criterion == "robustness":
            return exact(1.0) if self.is_complete(subset) else self.share_agreeing(self.decisions(subset, is_late))
        if may_be_exact and self._is_small(subset):
            table = problem.joint(subset)
            return table_score(criterion, table.reshape(len(table), -1), problem.choice)
        masses = self.classes(subset, is_late)
        masses /= masses.sum(axis=0)
        if criterion == "utility":
            return sampled_mean(best_payoffs(masses, problem.choice))
        return sampled_mean(entropy(problem.by_class(problem.prior)) - entropy(masses))

    def agreement(self, subset: Subset, is_late: Deadline = no_deadline) -> Agreement:
        """How often a set gives the full decision. An outcome that is rare here gets a sample of its own."""
        problem, size = self.problem, len(self.problem.outcomes)
        self.draw(is_late)
        if self.is_complete(subset):
            return Agreement(exact(1.0), (exact(1.0),) * size)
        decisions = self.decisions(subset, is_late)
        full, columns = self.full[: len(decisions)], [problem.features[index] for index in subset]
        hits, counts = np.bincount(full[decisions == full], minlength=size), np.bincount(full, minlength=size)
        among = (sampled_share(hit, count) if count else None for hit, count in zip(hits, counts, strict=True))
        shares = Agreement(self.share_agreeing(decisions), tuple(among))

        def decide(cases: Cases) -> Codes:
            parts = (cases[rows][:, columns] for rows in pieces(len(cases), _SLOW_PIECE, self._chunk, is_late))
            return np.concatenate([problem.decide(problem.cases(subset, part)) for part in parts])

        rare = np.flatnonzero(np.bincount(self.full, minlength=size) < ENOUGH_OF_AN_OUTCOME).tolist()
        return with_rare(shares, rare, problem, decide, min(_RARE_CASES, self._chunk), self._sampling.seed)


def _at_mean_parameters(problem: NetworkProblem) -> NetworkProblem:
    """The problem with its parameters fixed at their means."""
    nodes = map(without_counts, problem.network.nodes)
    return problem.on_network(replace(problem.network, nodes=tuple(nodes)))
