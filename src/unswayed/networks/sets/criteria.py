"""The criteria. Each scores a set as the best conceivable score less an expected loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unswayed.core.entropy import binary_entropy
from unswayed.core.odds import cut_of, logistic, shares_of, weights_of
from unswayed.core.results import Bounded, certified, exact
from unswayed.core.schema import Subset
from unswayed.networks.agreement.atoms import MAX_ATOMS, AtomLists, atoms_of
from unswayed.networks.agreement.blocks import BlockModel
from unswayed.networks.agreement.grid import Grid, Stencils
from unswayed.networks.agreement.outcomes import ATOM_WORK
from unswayed.networks.agreement.summed import agreement

_MOST_WORK_AN_ATOM = 2e5  # caps the grid of a monotone criterion, whose bounds narrow faster than an agreement's


def _misclassification(log_odds: np.ndarray, threshold: float) -> np.ndarray:
    positive, negative = logistic(log_odds), logistic(-log_odds)
    return np.where(log_odds >= cut_of(threshold), negative, positive)


def _lost_reward(log_odds: np.ndarray, threshold: float) -> np.ndarray:
    positive, negative = logistic(log_odds), logistic(-log_odds)
    return np.minimum(positive, negative * threshold / (1 - threshold))


def _full_reward(log_odds: float, threshold: float) -> float:
    positive, negative = shares_of(log_odds)
    return positive + negative * threshold / (1 - threshold)


@dataclass(frozen=True)
class Criterion:
    """A way to score sets under a threshold.

    `loss` is that of stopping at some log-odds, and `top` the score without any, from the starting log-odds.

    A monotone criterion's loss is concave in the probability. Robustness is not monotone, and compares the decision
    with another decision, not with the class; its `loss` is only a guide, which the search corrects.
    """

    loss: Callable[[np.ndarray, float], np.ndarray]
    top: Callable[[float, float], float]
    is_monotone: bool
    sees_only_decisions: bool

    def of_table(self, positive: np.ndarray, negative: np.ndarray, log_odds: float, threshold: float) -> float:
        """The score of outcomes with these masses under the two classes."""
        loss = np.vdot(positive + negative, self.loss(weights_of(positive, negative), threshold))
        return max(self.top(log_odds, threshold) - float(loss), 0.0)


ROBUSTNESS = Criterion(_misclassification, lambda log_odds, threshold: 1.0, False, True)
INFORMATION = Criterion(
    lambda log_odds, threshold: binary_entropy(log_odds),
    lambda log_odds, threshold: float(binary_entropy(np.array(log_odds))),
    True,
    False,
)
UTILITY = Criterion(_lost_reward, _full_reward, True, True)
CRITERIA = {"robustness": ROBUSTNESS, "information": INFORMATION, "utility": UTILITY}


def score(problem: BlockModel, criterion: Criterion, chosen: Subset, work: float) -> Bounded:
    """A set's score: exact where that takes no more than `work`, and certified otherwise."""
    if not criterion.is_monotone:
        return agreement(problem, chosen, work).overall
    factors, (members, partly, _) = problem.factors, problem.split(chosen)
    if partly:
        marginals = [atoms_of(problem.blocks[index].seen(chosen)) for index in partly]
        factors = AtomLists([*(factors[index] for index in members), *marginals])
        members = list(range(len(factors.sizes)))
    if factors.size(members) <= min(work / ATOM_WORK / 2, MAX_ATOMS):
        _, positive, negative = factors.added(problem.start, members).T
        return exact(criterion.of_table(positive, negative, problem.log_odds, problem.threshold))
    # Joining the atoms of a cell loses information, and splitting each between two cells adds some.
    grid = Grid.for_work(factors, problem.log_odds, problem.cut, min(work, _MOST_WORK_AN_ATOM * len(factors.atoms)))
    positive, negative = grid.forward(problem.start[0, 1:], members)
    lower = criterion.of_table(positive, negative, problem.log_odds, problem.threshold)
    overlap = overlap_after(grid, problem, members, split_stencils(grid))
    top = criterion.top(problem.log_odds, problem.threshold)
    upper = top - overlap @ loss_per_overlap(grid, criterion, problem.threshold)
    return certified(max(min(lower, upper) - 10 * grid.truncation * max(top, 1), 0.0), upper)


def overlap_after(grid: Grid, problem: BlockModel, members: list[int], stencils: Stencils) -> np.ndarray:
    """The overlap (see `AtomLists.overlaps`) of the outcomes of `members` in each cell."""
    return grid.forward([math.sqrt(problem.start[0, 1] * problem.start[0, 2])], members, stencils)[0]


def loss_per_overlap(grid: Grid, criterion: Criterion, threshold: float) -> np.ndarray:
    """The loss of stopping in each cell, for each unit of overlap there."""
    return criterion.loss(grid.log_odds, threshold) * 2 * np.cosh(grid.log_odds / 2)


def split_stencils(grid: Grid) -> Stencils:
    """Overlap stencils of sharper tests, whose weights lie on the grid: each atom is split between its two cells.

    The real test is the sharper one with the halves joined again, so no concave loss is higher under these.
    """
    below = np.floor(grid.weights / grid.step)
    past = np.clip(grid.weights - below * grid.step, 0, grid.step)
    upper_share = np.expm1(past) / math.expm1(grid.step)
    parts = np.stack([(1 - upper_share) * np.exp(-past / 2), upper_share * np.exp((grid.step - past) / 2)], axis=1)
    return grid.stencils_of(below.astype(np.int64)[:, None] + [0, 1], (grid.factors.overlaps[:, None] * parts)[None])
