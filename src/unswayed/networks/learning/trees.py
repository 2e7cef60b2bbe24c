"""Tree-augmented naive Bayes: each feature may depend on one other, besides the target."""

from collections.abc import Sequence
from functools import partial
from operator import add
from typing import Any

import numpy as np

from unswayed.core.entropy import x_log_x
from unswayed.core.errors import TooLarge
from unswayed.networks.learning.families import PRIOR_DOF, coded
from unswayed.networks.learning.variables import FittedColumn
from unswayed.tables.rows import Rows

MAX_PAIR_CELLS = 25_000_000
_BATCH_CELLS = 2**21
_TIED_DIGITS = 10  # gains that agree to so many decimals are tied, whatever the rounding in their sums
_MOST_EXPLAINED = 1 - 1e-15  # of one column's variance by another, so that a copy has a finite gain


def tree_parents(
    rows: Rows, weights: str | np.ndarray | None, variables: Sequence[FittedColumn], target: int
) -> list[list[int]]:
    """The parents in the tree that gains the most likelihood (Friedman, Geiger and Goldszmidt, 1997).

    Prim's algorithm takes all the discrete features before any Gaussian one, so none gets a continuous parent; under
    that restriction the tree is still the best. Ties go to the earlier column.
    """
    others = [position for position in range(len(variables)) if position != target]
    features = sorted(others, key=lambda position: not variables[position].size)
    sizes = np.array([variables[position].size for position in features if variables[position].size], dtype=np.intp)
    width = int(sizes.sum()) + 3 * (len(features) - len(sizes))
    if variables[target].size * width**2 > MAX_PAIR_CELLS:
        raise TooLarge(
            f"A tree needs counts for all pairs of {width:,} states in {variables[target].size} classes, which is past "
            f"the limit of {MAX_PAIR_CELLS:,}. Use naive Bayes, or fewer columns or states."
        )
    summarise = partial(_products, variables=[variables[position] for position in (target, *features)], width=width)
    products = rows.reduce(summarise, add, weights)
    total = sum(_gains(product, sizes, len(features)) for product in products)
    gains = np.round(total / (np.einsum("cii->i", products).max() or 1), _TIED_DIGITS)

    parents = [[] if position == target else [target] for position in range(len(variables))]
    best, partner, waiting = gains[0].copy(), np.zeros(len(features), dtype=int), np.arange(len(features)) > 0
    for taken in range(1, len(features)):
        allowed = len(sizes) if taken < len(sizes) else len(features)
        joining = int(np.where(waiting, best, -np.inf)[:allowed].argmax())
        parents[features[joining]].append(features[partner[joining]])
        waiting[joining] = False
        partner[gains[joining] > best] = joining
        best = np.maximum(best, gains[joining])
    return parents


def _products(frame: Any, weights: np.ndarray, variables: Sequence[FittedColumn], width: int) -> np.ndarray:
    """The sums of w z z' in each class, where z has an indicator for each state, then (1, y, y²) for each Gaussian.

    The target is the first variable. A missing cell gives zeros, so each pair sees the rows that hold both.
    """
    classes, *columns = coded(frame, variables)
    products, step = np.zeros((variables[0].size, width, width)), max(256, _BATCH_CELLS // width)
    for state, product in enumerate(products):
        members = np.flatnonzero(classes == state)
        for start in range(0, len(members), step):
            batch = members[start : start + step]
            terms = np.concatenate(
                [
                    column[batch] == np.arange(variable.size)[:, None]
                    if variable.size
                    else np.nan_to_num([~np.isnan(column[batch]), column[batch], column[batch] ** 2])
                    for variable, column in zip(variables[1:], columns, strict=True)
                ]
            ) * np.sqrt(weights[batch])
            product += terms @ terms.T
    return products


def _gains(product: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """In one class, the log-likelihood that feature j gains from having feature i as a parent: n I(i; j)."""
    gains, discrete, states = np.zeros((count, count)), len(sizes), int(sizes.sum())
    starts = np.cumsum(sizes) - sizes
    one, linear, square = (slice(states + power, None, 3) for power in range(3))
    if discrete:
        by_feature = partial(np.add.reduceat, indices=starts)
        joint = product[:states, :states]
        margin = by_feature(joint, axis=1)
        single = by_feature(x_log_x(margin))
        gains[:discrete, :discrete] = (
            by_feature(by_feature(x_log_x(joint)), axis=1) - single - single.T + x_log_x(by_feature(margin))
        )
        split = [product[:states, power] for power in (one, linear, square)]
        gains[:discrete, discrete:] = _misfit(*map(by_feature, split)) - by_feature(_misfit(*split))
    weight, sums = product[one, one], product[one, linear]
    scatter = _scatter(weight, sums, product[one, square])
    shared = product[linear, linear] - sums * sums.T / np.where(weight > 0, weight, 1)
    explained = np.minimum(shared**2 / (scatter * scatter.T), _MOST_EXPLAINED)
    gains[discrete:, discrete:] = -weight / 2 * np.log1p(-explained)
    return gains


def _scatter(weight: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The sum of squares about the mean, with the prior's share, which keeps it above zero."""
    return PRIOR_DOF + np.maximum(squares - sums**2 / np.where(weight > 0, weight, 1), 0)


def _misfit(weight: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Minus the log-likelihood of a normal, up to a constant for each row."""
    return weight / 2 * np.log(_scatter(weight, sums, squares) / (PRIOR_DOF + weight))
