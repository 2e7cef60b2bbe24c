"""The exact SDP of a case whose results have cut the other tests into small independent pieces.

It is for a network in which every variable that matters is the target, a test or evidence. A piece's table then needs
no inference, and depends only on the evidence beside it, so it recurs from case to case.
"""

import math
from functools import lru_cache

import numpy as np

from unswayed.core.kernels import kernel
from unswayed.core.odds import cut_of, weights_of
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Evidence, Subset
from unswayed.engines.problem import QUICK_CELLS
from unswayed.networks.agreement.atoms import NOTHING, AtomLists, atoms_of
from unswayed.networks.agreement.blocks import Block, BlockModel
from unswayed.networks.agreement.outcomes import ATOM_WORK
from unswayed.networks.graph import connected
from unswayed.networks.inference.exact import completed
from unswayed.networks.plans.general import STEP_WORK, summed_sdp, two_chances
from unswayed.networks.posterior import NetworkProblem

_REMEMBERED_CELLS, _KEPT_CELLS = 2**21, 2**12  # of all pieces that are kept, and of one
_THIRD_CELLS = 12  # so few atoms are quicker to go through one by one than to merge into a long list

Beside = tuple[tuple[int, float], ...]


class Pieces:
    """The tables of a problem's pieces. A piece is a tuple of variables, joined by the moral graph's `neighbours`."""

    def __init__(self, problem: NetworkProblem, neighbours: dict[int, set[int]]) -> None:
        self._problem, self._neighbours = problem, neighbours
        self._kept_atoms = lru_cache(_REMEMBERED_CELLS // _KEPT_CELLS)(self._atoms)

    def joint(self, piece: Subset, evidence: Evidence, posterior: np.ndarray) -> np.ndarray:
        """Pr(class, piece | evidence), from the target's `posterior`. Several pieces may be given as one."""
        problem = self._problem
        return problem.by_class((completed(problem.network, problem.target, piece, evidence).T * posterior).T)

    def chances(
        self, tests: list[int], evidence: Evidence, posterior: np.ndarray, now: int
    ) -> tuple[Bounded, np.ndarray] | None:
        """The SDP and the two chances, where these `tests` bear on a threshold; None if a piece is too large."""
        problem, sizes = self._problem, self._problem.network.sizes
        if not problem.tags.has_log_odds:
            return None
        pieces = list(connected(tests, self._neighbours)) if len(posterior) == 2 else [tuple(tests)]
        cells = {piece: math.prod(sizes[variable] for variable in piece) for piece in pieces}
        if max(cells.values(), default=0) > QUICK_CELLS:
            return None
        shares = problem.by_class(posterior)
        log_odds = float(weights_of(*shares))
        parts, lengths = _dealt(cells)
        if len(posterior) > 2 or ATOM_WORK * (lengths[0] + lengths[1]) * math.sqrt(lengths[2]) > STEP_WORK:
            blocks = (Block(piece, (self.joint(piece, evidence, posterior).T / shares).T) for piece in cells)
            return two_chances(summed_sdp(BlockModel(log_odds, problem.cut_off, tuple(blocks))), now)

        def atoms(piece: Subset) -> np.ndarray:
            near = set().union(*(self._neighbours[variable] for variable in piece))
            beside = tuple((variable, evidence[variable]) for variable in sorted(near & evidence.keys()))
            return (self._kept_atoms if cells[piece] <= _KEPT_CELLS else self._atoms)(piece, beside)

        left, right, third = (_added(*[*map(atoms, part)] or [NOTHING]) for part in parts)
        turned = _turned(left, right, third * (1, *shares), cut_of(problem.cut_off) - log_odds, bool(now))
        return two_chances(exact(max(1 - turned, 0.0)), now)

    def _atoms(self, piece: Subset, beside: Beside) -> np.ndarray:
        problem = self._problem
        return atoms_of(problem.by_class(completed(problem.network, problem.target, piece, dict(beside))))


def _dealt(cells: dict[Subset, int]) -> tuple[list[list[Subset]], list[int]]:
    """The pieces in two parts of like size and a small third, each with its largest first, and the parts' sizes."""
    parts: list[list[Subset]] = [[], [], []]
    lengths, pieces = [1, 1, 1], sorted(cells, key=cells.__getitem__, reverse=True)
    while pieces and lengths[2] * cells[pieces[-1]] <= _THIRD_CELLS:
        lengths[2] *= cells[pieces[-1]]
        parts[2].insert(0, pieces.pop())
    for piece in pieces:
        parts[side := int(lengths[1] < lengths[0])].append(piece)
        lengths[side] *= cells[piece]
    return parts, lengths


def _added(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """The sum of lists of atoms. Give the longest first, since the one to begin with is not sorted again."""
    return AtomLists(others).added(first, range(len(others))) if others else first


@kernel
def _turned(left: np.ndarray, right: np.ndarray, third: np.ndarray, cut: float, is_positive: bool) -> float:
    """The mass of the triples of atoms whose weights sum to the other side of `cut`, by two pointers."""
    total, step = 0.0, 1 if is_positive else -1
    left, right = left[::-step], right[::step]
    for weight, if_positive, if_negative in third:
        other, positive, negative = 0, 0.0, 0.0
        for row in range(len(left)):
            while other < len(right) and (right[other, 0] < cut - weight - left[row, 0]) == is_positive:
                positive, negative, other = positive + right[other, 1], negative + right[other, 2], other + 1
            total += left[row, 1] * positive * if_positive + left[row, 2] * negative * if_negative
    return total
