"""What a subset of the features can show, and how the decision with all features falls after each result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unswayed.core.errors import TooLarge
from unswayed.core.odds import weights_of
from unswayed.core.schema import Subset
from unswayed.networks.agreement.atoms import FEW_ATOMS, MAX_ATOMS, NOTHING
from unswayed.networks.agreement.blocks import MAX_CELLS, Block, BlockModel
from unswayed.networks.agreement.grid import Grid
from unswayed.networks.agreement.joint import Joint
from unswayed.networks.choices import Zones

ATOM_WORK = 40  # an exact atom takes as long as this many multiplications on the grid


@dataclass(frozen=True)
class SubsetResults:
    """What a subset can show, as arrays with an entry for each of its results.

    `least` and `most` bound the mass in which the decision with all features is positive (row 0) and negative (row 1).
    The true log-odds exceed `log_odds` by an amount within `error`. `settled` is the mass, by class, that is in no
    result because it is beyond doubt, and any total may be off by the grid's `truncation`, if any.
    """

    log_odds: np.ndarray
    least: np.ndarray
    most: np.ndarray
    error: tuple[float, float] = (0.0, 0.0)
    settled: tuple[float, float] = (0.0, 0.0)
    truncation: float = 0.0

    def ceiling(self) -> float:
        """The most agreement of any rule that sees this subset or less: that of each result's likelier decision.

        Within a cell of the grid the odds vary by the error at most, and so does the share of either mistake.
        """
        return min(1.0, 1 - math.exp(self.error[0] - self.error[1]) * self.least.min(axis=0).sum() + self.truncation)


def _product(start: np.ndarray, blocks: Sequence[Block]) -> tuple[np.ndarray, np.ndarray]:
    """Log-odds and mass by class, with an axis for the atoms of `start` and then one for each feature of `blocks`."""
    log_odds, masses = start[:, 0], start[:, 1:].T
    for block in blocks:
        with np.errstate(invalid="ignore"):  # +inf meets -inf only where there is no mass
            log_odds = np.add.outer(log_odds, weights_of(*block.table))
        masses = np.stack([np.multiply.outer(masses[row], block.table[row]) for row in range(2)])
    return np.nan_to_num(log_odds, posinf=np.inf, neginf=-np.inf), masses


def joint_of_blocks(problem: BlockModel) -> Joint:
    """The joint table of all blocks, which is their product."""
    log_odds, masses = _product(problem.start, problem.blocks)
    table = np.stack([*masses[:, 0], masses.sum(axis=0)[0] * (log_odds[0] >= problem.cut)])
    return Joint(tuple(problem.block_of), table, Zones((problem.threshold,)))


def size_of(problem: BlockModel, whole: list[int], partly: list[int]) -> int:
    """The most results of these blocks. Those seen in part count in full, since their hidden members are needed."""
    return problem.factors.size(whole) * math.prod(problem.blocks[index].table[0].size for index in partly)


def _touched(problem: BlockModel, chosen: Subset) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """`_product` of the blocks that `chosen` touches, and the axes of the masses that it does not see."""
    whole, partly, _ = problem.split(chosen)
    blocks = [problem.blocks[index] for index in partly]
    features = [feature for block in blocks for feature in block.features]
    hidden = tuple(axis for axis, feature in enumerate(features, start=2) if feature not in chosen)
    return *_product(problem.factors.added(problem.start, whole), blocks), hidden


def atoms_by_decision(problem: BlockModel, chosen: Subset, cut: float) -> tuple[np.ndarray, np.ndarray]:
    """The atoms of the blocks that `chosen` touches: where its own log-odds reach `cut`, and where they do not."""
    whole, partly, _ = problem.split(chosen)
    if not partly:
        atoms = problem.factors.added(problem.start, whole)
        first_positive = np.searchsorted(atoms[:, 0], cut)
        return atoms[first_positive:], atoms[:first_positive]
    log_odds, masses, hidden = _touched(problem, chosen)
    is_positive = np.broadcast_to(weights_of(*masses.sum(axis=hidden, keepdims=True)) >= cut, log_odds.shape)
    order = log_odds.argsort(axis=None)
    atoms, is_positive = np.stack([log_odds, *masses], axis=-1).reshape(-1, 3), is_positive.ravel()[order]
    return atoms[order[is_positive]], atoms[order[~is_positive]]


def outcomes(problem: BlockModel, chosen: Subset, work: float) -> SubsetResults:
    """The results of a subset: exact as far as `work` allows, and on a grid beyond."""
    whole, partly, unseen = problem.split(chosen)
    factors, affordable = problem.factors, max(min(work / ATOM_WORK, MAX_ATOMS), FEW_ATOMS)
    size = size_of(problem, whole, partly)
    if partly and size > MAX_CELLS:
        raise TooLarge(f"The chosen features and those they depend on have over {MAX_CELLS:,} combinations.")
    if not partly and size > affordable:
        return _on_grid(problem, whole, unseen, work)
    log_odds, masses, hidden = _touched(problem, chosen)

    def by_outcome(rows: np.ndarray) -> np.ndarray:
        return rows.sum(axis=hidden).reshape(2, -1)

    own_log_odds = weights_of(*by_outcome(masses)) if partly else log_odds
    if factors.size(unseen) <= affordable:
        ends = by_outcome(_ends_exactly(factors.added(NOTHING, unseen), problem.cut, log_odds, masses))
        return SubsetResults(own_log_odds, ends, ends)
    grid = Grid.for_work(factors, problem.log_odds, problem.cut, work)
    least, most = _ends_on_grid(grid, unseen, log_odds, masses, 0.0)
    return SubsetResults(own_log_odds, by_outcome(least), by_outcome(most), truncation=grid.truncation)


def _on_grid(problem: BlockModel, whole: list[int], unseen: list[int], work: float) -> SubsetResults:
    grid = Grid.for_work(problem.factors, problem.log_odds, problem.cut, work)
    masses, error = grid.forward(problem.start[0, 1:], whole), grid.error_range(whole)
    least, most = _ends_on_grid(grid, unseen, grid.log_odds, masses, error)
    positive, negative = np.maximum(problem.start[0, 1:] - masses.sum(axis=1), 0)
    return SubsetResults(grid.log_odds, least, most, error, (positive, negative), grid.truncation)


def _ends_exactly(rest: np.ndarray, cut: float, log_odds: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """The mass that ends positive, and negative. Each tail is summed by itself, to keep a tiny one's precision."""
    above, below = np.zeros((2, 2, len(rest) + 1))
    above[:, :-1], below[:, 1:] = rest[::-1, 1:].cumsum(axis=0)[::-1].T, rest[:, 1:].cumsum(axis=0).T
    first_above = np.searchsorted(rest[:, 0], cut - log_odds)
    return np.array([(masses * tail[:, first_above]).sum(axis=0) for tail in (above, below)])


def _ends_on_grid(grid: Grid, unseen: list[int], log_odds: np.ndarray, masses: np.ndarray, error: Any) -> np.ndarray:
    """The `least` and `most` of `SubsetResults`. Low log-odds give the fewest positive ends and the most negative."""
    missed, alarms = masses[:, None] * grid.mistakes_after(unseen, log_odds, error)
    return np.stack([masses[0] - missed + alarms, (masses[1] - alarms + missed)[::-1]], axis=1)
