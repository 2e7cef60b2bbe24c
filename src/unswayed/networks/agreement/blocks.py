"""A problem as independent blocks of features. Naive Bayes is the case of blocks of one."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unswayed.core.errors import TooLarge
from unswayed.core.odds import cut_of, shares_of
from unswayed.core.schema import Subset
from unswayed.networks.agreement.atoms import AtomLists, atoms_of

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem

MAX_CELLS = 2**22  # of one joint table


@dataclass(frozen=True, eq=False)
class Block:
    """Features with their joint `table`: given positive, then given negative, with an axis for each."""

    features: Subset
    table: np.ndarray

    def hidden(self, chosen: Subset) -> tuple[int, ...]:
        """The axes of those features that are not in `chosen`."""
        return tuple(axis for axis, feature in enumerate(self.features, start=1) if feature not in chosen)

    def seen(self, chosen: Subset) -> np.ndarray:
        """The table of those features that are in `chosen`."""
        return self.table.sum(axis=self.hidden(chosen))


@dataclass(frozen=True, eq=False)
class BlockModel:
    """A threshold on a network, as its starting log-odds and its independent blocks.

    That is all that exact answers need. A feature that has no bearing on the decision is in no block.
    """

    log_odds: float
    threshold: float
    blocks: tuple[Block, ...]

    @property
    def cut(self) -> float:
        return cut_of(self.threshold)

    @cached_property
    def start(self) -> np.ndarray:
        """The one atom of a case before any test."""
        return np.array([[self.log_odds, *shares_of(self.log_odds)]])

    @cached_property
    def factors(self) -> AtomLists:
        """The atoms of each whole block."""
        return AtomLists([atoms_of(block.table) for block in self.blocks])

    @cached_property
    def is_naive(self) -> bool:
        return all(len(block.features) == 1 for block in self.blocks)

    @cached_property
    def cells(self) -> int:
        """The size of the joint table of all blocks."""
        return math.prod(block.table[0].size for block in self.blocks)

    @cached_property
    def most_mistakes(self) -> float:
        """Bhattacharyya's bound on the chance that the full decision is not the class."""
        overlap = math.prod(float(np.sqrt(block.table.prod(axis=0)).sum()) for block in self.blocks)
        return overlap * math.sqrt(self.start[0, 1] * self.start[0, 2]) * math.exp(abs(self.cut) / 2)

    @cached_property
    def block_of(self) -> dict[int, int]:
        return {feature: index for index, block in enumerate(self.blocks) for feature in block.features}

    def split(self, chosen: Subset) -> tuple[list[int], list[int], list[int]]:
        """The blocks that `chosen` covers wholly, in part, and not at all."""
        seen = [0] * len(self.blocks)
        for feature in chosen:
            if feature in self.block_of:
                seen[self.block_of[feature]] += 1
        parts: tuple[list[int], list[int], list[int]] = ([], [], [])
        for index, (count, block) in enumerate(zip(seen, self.blocks, strict=True)):
            parts[0 if count == len(block.features) else 1 if count else 2].append(index)
        return parts


def decompose(problem: "ThresholdProblem") -> BlockModel:
    """The blocks of a problem. Raises `TooLarge` where one has no table that fits, and sampling must serve."""
    if not problem.has_closed_form():
        raise TooLarge("Continuous features have no exact same-decision probability.")
    parts = problem.partition if math.isfinite(problem.log_odds) else ()
    for part in parts:
        if problem.cells(part) > MAX_CELLS:
            raise TooLarge(f"{len(part)} features depend on each other, with over {MAX_CELLS:,} combinations.")
    with_children = {
        parent
        for variable in problem.network.ancestors([*problem.features, *problem.evidence])
        for parent in problem.network.parents[variable]
    }
    blocks = [Block(part, _table(problem, part, with_children)) for part in parts]
    useful = tuple(block for block in blocks if not np.array_equal(block.table[0], block.table[1]))
    return BlockModel(problem.log_odds, problem.threshold, useful)


def blocks_within(problem: "ThresholdProblem", most_cells: float) -> BlockModel | None:
    """The blocks of a problem; None if it has none, or one of several features has over `most_cells`."""
    if not problem.partition or not math.isfinite(problem.log_odds):
        return BlockModel(problem.log_odds, problem.threshold, ())
    if all(len(part) == 1 or problem.cells(part) <= most_cells for part in problem.partition):
        with suppress(TooLarge):
            return decompose(problem)
    return None


def _table(problem: "ThresholdProblem", part: Subset, with_children: set[int]) -> np.ndarray:
    """The distribution of one block under each class."""
    network, first = problem.network, problem.features[part[0]]
    is_plain_leaf = network.parents[first] == (problem.target,) and first not in with_children
    if len(part) == 1 and is_plain_leaf and network.sizes[problem.target] == 2:
        return problem.by_class(network.nodes[first].table)  # type: ignore[union-attr]
    joint = problem.joint(part)
    return joint / joint.sum(axis=tuple(range(1, joint.ndim)), keepdims=True)
