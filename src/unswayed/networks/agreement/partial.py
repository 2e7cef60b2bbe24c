"""Agreement on a grid, for a set that sees some blocks only in part.

The hidden members of such a block depend on the seen ones. So each result of the seen members gets a factor of its own,
the block's table cut down to that result, and each combination of results has its own chance of a mistaken decision.
"""

import math
from typing import Any

import numpy as np

from unswayed.core.kernels import kernel
from unswayed.core.odds import weights_of
from unswayed.core.schema import Subset
from unswayed.networks.agreement.atoms import FEW_ATOMS
from unswayed.networks.agreement.blocks import Block, BlockModel
from unswayed.networks.agreement.grid import BACK, Grid, Stencils, convolve, through

_FEWEST_CELLS = 1400  # about those of the coarsest grid
_SUMMING_PASSES = 4  # summing over the outcomes of the whole blocks takes as long as this many passes over the grid


def _passes(blocks: list[Block], chosen: Subset) -> int:
    """The passes over the grid that `confusion` makes for each class."""
    passes, results = 0, 1
    for block in blocks:
        passes += results * block.table[0].size
        results *= block.table[0].size // math.prod(block.table.shape[axis] for axis in block.hidden(chosen))
    return passes + _SUMMING_PASSES * results


def least_work(blocks: list[Block], chosen: Subset) -> int:
    """What `confusion` takes on the coarsest grid, where `blocks` are those seen in part."""
    return 2 * _FEWEST_CELLS * _passes(blocks, chosen)


def with_class_revealed(problem: BlockModel, chosen: Subset) -> BlockModel:
    """The marginals of `chosen` as whole blocks, and one more test that tells the class, which is then the decision."""
    whole, partly, _ = problem.split(chosen)
    touched = (problem.blocks[index] for index in (*whole, *partly))
    seen = (
        Block(tuple(member for member in block.features if member in chosen), block.seen(chosen)) for block in touched
    )
    return BlockModel(problem.log_odds, problem.threshold, (*seen, Block((-1,), np.eye(2))))


def _by_result(block: Block, chosen: Subset) -> np.ndarray:
    """The block's atoms as [possible result of the seen members, result of the hidden ones]. A grid needs no order."""
    hidden = block.hidden(chosen)
    seen = [axis for axis in range(1, block.table.ndim) if axis not in hidden]
    atoms = np.concatenate([weights_of(*block.table)[None], block.table]).transpose(*seen, *hidden, 0)
    atoms = atoms.reshape(-1, math.prod(block.table.shape[axis] for axis in hidden), 3)
    return atoms[atoms[:, :, 1:].any(axis=(1, 2))]


def confusion(problem: BlockModel, chosen: Subset, work: float, own_cut: float) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper bounds on the mass by (decision after `chosen`, full decision), each with positive first."""
    whole, partly, unseen = problem.split(chosen)
    blocks = [problem.blocks[index] for index in partly]
    tables = [_by_result(block, chosen) for block in blocks]
    factors = problem.factors.extended([result for table in tables for result in table])
    share = len(factors.atoms) / (len(factors.atoms) + _passes(blocks, chosen))
    grid = Grid.for_work(factors, problem.log_odds, problem.cut, work * share)
    if problem.factors.size(whole) <= max(len(grid.log_odds), FEW_ATOMS):
        atoms, own_error = problem.factors.added(problem.start, whole), np.zeros(2)
    else:
        atoms = np.column_stack([grid.log_odds, *grid.forward(problem.start[0, 1:], whole)])
        own_error = np.array(grid.error_range(whole))
    settled = np.diag(np.maximum(problem.start[0, 1:] - atoms[:, 1:].sum(axis=0), 0))

    masses = np.concatenate([table[:, :, 1:].sum(axis=1) for table in tables])
    starts = np.cumsum([0, *map(len, tables)])
    results, first = np.column_stack([weights_of(*masses.T), masses]), len(problem.blocks)
    lows, highs = grid.error_ranges[:, first:]
    error = np.array([np.minimum.reduceat(lows, starts[:-1]).sum(), np.maximum.reduceat(highs, starts[:-1]).sum()])
    cells = grid.cells_of(atoms[:, 0], own_error + error + grid.error_range(unseen))
    mistakes = np.zeros((len(blocks) + 1, 2, len(grid.log_odds) + 1))  # the last cell stands for all outside the grid
    mistakes[0, :, :-1] = through(grid.mistakes, grid.stencils, unseen, BACK)
    sums = _summed(mistakes, grid.stencils, first, results, starts, atoms, cells, own_cut - own_error, BACK)

    ends_positive = sums[:, :1] - sums[:, 2:4] + sums[:, 4:]  # [zone, at the low or the high end of the error]
    ends_negative = sums[:, 1:2] + sums[:, 2:4] - sums[:, 4:]
    least, most = (np.column_stack([ends_positive[:, end], ends_negative[:, 1 - end]]) for end in range(2))
    return least[:2] + settled - grid.truncation, most[:2] + most[2] + settled + grid.truncation


@kernel
def _summed(
    mistakes: np.ndarray,
    stencils: Stencils,
    first: int,
    results: np.ndarray,
    starts: np.ndarray,
    atoms: np.ndarray,
    cells: np.ndarray,
    cuts: np.ndarray,
    back: Any,
) -> np.ndarray:
    """Sums over the `atoms` of the whole blocks and each combination of `results`, which turn like an odometer.

    Block b has the results from `starts[b]` on, each an atom, with its stencil at `first` places later. The rows are
    the zones where the set's own decision is positive, negative and in doubt. The columns are the positive and the
    negative mass, then the full decision's misses and its false alarms, each from the low and the high `cells`.
    """
    count, sums = len(starts) - 1, np.zeros((3, 6))
    current, changed = starts[:-1].copy(), 0
    while changed >= 0:
        weight, positive, negative = 0.0, 1.0, 1.0
        for block in range(count):
            result = current[block]
            weight, positive = weight + results[result, 0], positive * results[result, 1]
            negative *= results[result, 2]
            for row in range(2 if block >= changed else 0):
                convolve(mistakes[block, row, :-1], mistakes[block + 1, row, :-1], stencils, first + result, row, back)
        misses, alarms, subtotals = mistakes[count, 0], mistakes[count, 1], np.zeros((3, 6))
        for atom in range(len(atoms)):
            log_odds = atoms[atom, 0] + weight  # +inf meets -inf only where there is no mass
            zone = 0 if log_odds >= cuts[0] else 1 if log_odds < cuts[1] else 2
            subtotals[zone, 0] += atoms[atom, 1] * positive
            subtotals[zone, 1] += atoms[atom, 2] * negative
            for end in range(2):
                subtotals[zone, 2 + end] += atoms[atom, 1] * misses[cells[end, atom]]
                subtotals[zone, 4 + end] += atoms[atom, 2] * alarms[cells[end, atom]]
        sums += subtotals  # summed apart, so that rounding does not pile up over millions of terms
        changed = count - 1
        while changed >= 0 and current[changed] + 1 == starts[changed + 1]:
            current[changed], changed = starts[changed], changed - 1
        if changed >= 0:
            current[changed] += 1
    return sums
