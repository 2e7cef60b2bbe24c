"""The exact SDP of a case whose results have cut the other tests into small independent pieces.

It is for a network in which every variable that matters is the target, a test or evidence. A piece's table then needs
no inference, and depends only on the evidence beside it, so it recurs from case to case.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from unswayed.core.odds import weights_of
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Evidence, Subset
from unswayed.engines.agreement.atoms import NOTHING, Factors, atoms_of, tails
from unswayed.engines.agreement.blocks import Block, Blocks
from unswayed.engines.agreement.outcomes import ATOM_WORK
from unswayed.engines.plans.general import QUICK_CELLS, STEP_WORK, summed_chances, two_chances
from unswayed.models.networks.inference.exact import completed
from unswayed.models.networks.problem import NetworkProblem, ThresholdProblem

_REMEMBERED_CELLS, _KEPT_CELLS = 2**21, 2**12  # of all pieces that are kept, and of one

Beside = tuple[tuple[int, float], ...]


class Pieces:
    """A piece is a tuple of variables. `neighbours` are those of the moral graph."""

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
        """As `summed_chances`, where these `tests` bear on a threshold; None if a piece is too large."""
        problem, sizes = self._problem, self._problem.network.sizes
        if not isinstance(problem, ThresholdProblem):
            return None
        pieces = list(self._cut(tests)) if len(posterior) == 2 else [tuple(tests)]
        cells = {piece: math.prod(sizes[variable] for variable in piece) for piece in pieces}
        if max(cells.values(), default=0) > QUICK_CELLS:
            return None
        shares = problem.by_class(posterior)
        log_odds = float(weights_of(*shares))
        halves: tuple[list[Subset], list[Subset]] = ([], [])
        for piece in sorted(pieces, key=cells.__getitem__, reverse=True):
            min(halves, key=lambda half: math.prod(map(cells.__getitem__, half))).append(piece)
        if (
            len(posterior) > 2
            or ATOM_WORK * sum(math.prod(map(cells.__getitem__, half)) for half in halves) > STEP_WORK
        ):
            blocks = (Block(piece, (self.joint(piece, evidence, posterior).T / shares).T) for piece in pieces)
            return summed_chances(Blocks(log_odds, problem.threshold, tuple(blocks)), now)

        def atoms(piece: Subset) -> np.ndarray:
            near = set().union(*(self._neighbours[variable] for variable in piece))
            beside = tuple((variable, evidence[variable]) for variable in sorted(near & evidence.keys()))
            return (self._kept_atoms if cells[piece] <= _KEPT_CELLS else self._atoms)(piece, beside)

        left, right = ([*map(atoms, half)] or [NOTHING] for half in halves)
        right[-1] = right[-1] * (1, *shares)
        above, below = tails(_added(*left), _added(*right), problem.cut - log_odds)
        return two_chances(exact((above if now else below) / (above + below)), now)

    def _cut(self, tests: list[int]) -> Iterable[Subset]:
        left = set(tests)
        while left:
            left.remove((piece := [min(left)])[0])
            for variable in piece:
                piece += (reached := self._neighbours[variable] & left)
                left -= reached
            yield tuple(sorted(piece))

    def _atoms(self, piece: Subset, beside: Beside) -> np.ndarray:
        problem = self._problem
        return atoms_of(problem.by_class(completed(problem.network, problem.target, piece, dict(beside))))


def _added(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """The longest list comes first, since the one to begin with is not sorted again."""
    return Factors(others).added(first, range(len(others))) if others else first
