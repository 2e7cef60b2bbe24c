"""The search for blocks that are too large for the compiled walk, and for small joint tables.

A node's ceiling is that of seeing all the features that it has not skipped.
"""

import math
import threading
from typing import Any

import numpy as np

from unswayed.core.costs import Menu, allowance
from unswayed.core.errors import TooLarge
from unswayed.core.results import Bounded, certified, exact
from unswayed.core.schema import Subset
from unswayed.engines.candidates import SCORE_ROUNDING
from unswayed.networks.agreement.blocks import MAX_CELLS, Blocks
from unswayed.networks.agreement.outcomes import joint_table, outcomes, outcomes_of_table
from unswayed.networks.agreement.summed import agreement_of
from unswayed.networks.sets.criteria import INFORMATION, score
from unswayed.networks.sets.tree import CALL_WORK, EFFORTS, Cutoff, Explorer, Findings, Subtree

_CELL_WORK = 30  # a cell of a marginal takes as long as this many multiplications on the grid
_CEILING_MARGIN = SCORE_ROUNDING / 10  # covers a ceiling's rounding, and still lets an equal score match it


class Marginals:
    """Marginals of one joint table. Neighbours in the tree skip the same first features, so those sums are kept."""

    def __init__(self, features: Subset, table: np.ndarray, order: list[int]) -> None:
        self._features = [*(feature for feature in features if feature not in order), *order]
        self._table = np.ascontiguousarray(table.transpose(0, *(1 + features.index(axis) for axis in self._features)))
        self._sizes = self._table.shape[1:]
        self._of_thread = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_of_thread": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _of_thread=threading.local())

    def of(self, subset: Subset) -> np.ndarray:
        sums: list[tuple[int, np.ndarray]] = self._of_thread.__dict__.setdefault("sums", [])
        table, leading, turn = self._table, len(self._table), 0
        for axis, feature in enumerate(self._features):
            if feature in subset:
                leading *= self._sizes[axis]
                continue
            if turn >= len(sums) or sums[turn][0] != axis:
                sums[turn:] = [(axis, np.einsum("lar->lr", table.reshape(leading, self._sizes[axis], -1)))]
            table, turn = sums[turn][1], turn + 1
        return table.reshape(len(self._table), -1)


class GeneralExplorer(Explorer):
    def __init__(self, problem: Blocks, criterion: str, menu: Menu) -> None:
        super().__init__(problem, criterion, menu)
        self.order = sorted(self.menu.optional, key=lambda test: -score(problem, INFORMATION, (test,), EFFORTS[0]))
        fits = problem.cells <= MAX_CELLS and self.order
        self._marginals = Marginals(*joint_table(problem), self.order) if fits else None
        self._sizes = {
            feature: size
            for block in problem.blocks
            for feature, size in zip(block.features, block.table.shape[1:], strict=True)
        }

    def _work(self, subset: Subset) -> float:
        cells = math.prod(self._sizes.get(feature, 1) for feature in subset)
        return CALL_WORK + _CELL_WORK * min(cells if self._marginals else self.problem.cells, MAX_CELLS)

    def score(self, subset: Subset, work: float) -> Bounded:
        if self._marginals is None:
            return super().score(subset, max(work, EFFORTS[-1]))
        table, problem = self._marginals.of(subset), self.problem
        if self.criterion.is_monotone:
            return exact(self.criterion.of_table(table[0], table[1], problem.log_odds, problem.threshold))
        return agreement_of(outcomes_of_table(table), problem.cut).overall

    def _ceiling(self, subset: Subset) -> float:
        if self.criterion.is_monotone:
            return self.score(subset, EFFORTS[1]).upper
        if self._marginals is not None:
            positive, negative, ends_positive = self._marginals.of(subset)
            return 1 - float(np.minimum(ends_positive, positive + negative - ends_positive).sum())
        try:
            return outcomes(self.problem, subset, EFFORTS[1]).ceiling()
        except TooLarge:  # seeing more only raises the ceiling, and whole blocks need no joint table
            whole, partly, _ = self.problem.split(subset)
            features = (feature for index in (*whole, *partly) for feature in self.problem.blocks[index].features)
            return outcomes(self.problem, tuple(sorted(features)), EFFORTS[1]).ceiling()

    def explore(self, node: Subtree, cutoff: Cutoff, quota: float) -> Findings:
        """One branching: the next affordable feature is picked or skipped."""
        subset, costs = self.subset(node.picks), self.menu.costs
        fits = costs.after(subset).alone()[self.order] <= allowance(cutoff.budget) - costs.total(subset)
        options = [rank for rank in range(node.depth, len(self.order)) if fits[rank]]
        if not options:
            return Findings()
        picks = (*node.picks, options[0])
        picked = self.subset(picks)
        findings = Findings([self.candidate(picked, certified(0, node.ceiling))])
        if len(options) > 1:
            unskipped = self.subset((*node.picks, *options[1:]))
            ceiling = min(node.ceiling, self._ceiling(unskipped) + _CEILING_MARGIN)
            findings.nodes = [Subtree(node.picks, options[1], ceiling), Subtree(picks, options[1], node.ceiling)]
            findings.work = self._work(unskipped)
        return findings
