"""The search through a joint table, and through blocks that are too large for the compiled walk.

A node's ceiling is that of seeing all the features that it has not skipped.
"""

import math
import threading
from abc import abstractmethod
from typing import Any

import numpy as np

from unswayed.core.costs import Menu, allowance
from unswayed.core.errors import TooLarge
from unswayed.core.results import Bounded, certified
from unswayed.core.schema import Subset
from unswayed.engines.candidates import SCORE_ROUNDING
from unswayed.networks.agreement.blocks import MAX_CELLS, BlockModel
from unswayed.networks.agreement.joint import Joint, split, table_score
from unswayed.networks.agreement.outcomes import outcomes
from unswayed.networks.sets.tree import CALL_WORK, EFFORTS, BlockExplorer, Cutoff, Explored, Explorer, Subtree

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


class _BranchingExplorer(Explorer):
    """An explorer that branches in Python, one feature at a time."""

    @abstractmethod
    def _cells(self, subset: Subset) -> int:
        """The size of the table that a set's ceiling is summed from."""

    @abstractmethod
    def _most_agreement(self, subset: Subset) -> float:
        """The agreement of the likeliest full decision after a set, which neither it nor a subset exceeds."""

    def _ceiling(self, subset: Subset) -> float:
        return self.score(subset, EFFORTS[1]).upper if self.criterion.is_monotone else self._most_agreement(subset)

    def explore(self, node: Subtree, cutoff: Cutoff, quota: float) -> Explored:
        """One branching: the next affordable feature is picked or skipped."""
        subset, costs = self.subset(node.picks), self.menu.costs
        fits = costs.after(subset).alone()[self.order] <= allowance(cutoff.budget) - costs.total(subset)
        options = [rank for rank in range(node.depth, len(self.order)) if fits[rank]]
        if not options:
            return Explored()
        picks = (*node.picks, options[0])
        picked = self.subset(picks)
        findings = Explored([self.candidate(picked, certified(0, node.ceiling))])
        if len(options) > 1:
            unskipped = self.subset((*node.picks, *options[1:]))
            ceiling = min(node.ceiling, self._ceiling(unskipped) + _CEILING_MARGIN)
            findings.nodes = [Subtree(node.picks, options[1], ceiling), Subtree(picks, options[1], node.ceiling)]
            findings.work = CALL_WORK + _CELL_WORK * min(self._cells(unskipped), MAX_CELLS)
        return findings


class TableExplorer(_BranchingExplorer):
    """The explorer for any choice whose joint table fits in memory."""

    def __init__(self, joint: Joint, criterion: str, menu: Menu, order: list[int]) -> None:
        super().__init__(criterion, menu)
        self.order, self._choice, self._marginals = order, joint.choice, Marginals(joint.features, joint.table, order)
        self._sizes = dict(zip(joint.features, joint.table.shape[1:], strict=True))

    def score(self, subset: Subset, work: float) -> Bounded:
        return table_score(self._criterion, self._marginals.of(subset), self._choice)

    def _cells(self, subset: Subset) -> int:
        return math.prod(self._sizes.get(feature, 1) for feature in subset)

    def _most_agreement(self, subset: Subset) -> float:
        return float(split(self._marginals.of(subset), self._choice)[1].max(axis=0).sum())


class LargeBlockExplorer(_BranchingExplorer, BlockExplorer):
    """The explorer for a threshold whose blocks are too large for the walk, and too many for one table."""

    def __init__(self, problem: BlockModel, criterion: str, menu: Menu, order: list[int]) -> None:
        super().__init__(problem, criterion, menu)
        self.order = order

    def score(self, subset: Subset, work: float) -> Bounded:
        return super().score(subset, max(work, EFFORTS[-1]))

    def _cells(self, subset: Subset) -> int:
        return self.problem.cells

    def _most_agreement(self, subset: Subset) -> float:
        try:
            return outcomes(self.problem, subset, EFFORTS[1]).ceiling()
        except TooLarge:  # seeing more only raises the ceiling, and whole blocks need no joint table
            whole, partly, _ = self.problem.split(subset)
            features = (feature for index in (*whole, *partly) for feature in self.problem.blocks[index].features)
            return outcomes(self.problem, tuple(sorted(features)), EFFORTS[1]).ceiling()
