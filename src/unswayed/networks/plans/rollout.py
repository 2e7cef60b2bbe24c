"""Lookahead for tests that are independent given the class.

Each of a few candidates is followed by the second test that suits its result best, and then by the others in a fixed
order, strongest for its price first, with the best rule for stopping along it. That plan is valued to its end on a
coarse grid of log-odds, and the best candidate is run. The grid only ranks the candidates: no reported figure, and
no stop at `stop_at`, comes from it.
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed.core.costs import LEAST_COST
from unswayed.core.decider import STOP
from unswayed.core.kernels import kernel
from unswayed.core.objective import SLACK, Objective
from unswayed.networks.agreement.atoms import AtomLists
from unswayed.networks.plans.layers import CELLS, LOSS, RISK, PlanInputs, fill_layer, new_layers, stop_after

_CANDIDATES = 10
_FOLLOWERS = 7
_BUDGET_REACH = 14.0  # log-odds past the threshold at which a case counts as settled
_WORTH_OF_BUDGET = 1e-9  # the agreement that spending a whole budget must gain, so that cost only breaks ties
_LEAST_OVERLAP, _LEAST_STRENGTH = 1e-9, 1e-18  # so that perfect and useless tests have a finite rank
_LEAST_COST = LEAST_COST / 1e3  # stands in for 0, so that free tests rank by strength, and a budget can be divided by
_LEAST_WIDTH = 1e-9  # of a grid, so that its step is never 0
_MARGIN = 8  # cells on each side of a case's window


class _CaseArrays(NamedTuple):
    """Arrays with an entry a case. Its `order` has the usable tests, then the other unseen ones, then the rest."""

    log_odds: np.ndarray
    order: np.ndarray
    usable: np.ndarray  # how many tests are
    unseen: np.ndarray
    strongest: np.ndarray  # the place in `order` of the strongest usable test
    unpaid: np.ndarray  # what each group still costs
    left: np.ndarray  # of the budget
    step: np.ndarray  # of its grid
    origin: np.ndarray


def next_tests(
    factors: AtomLists, objective: Objective, cut: float, log_odds: np.ndarray, unseen: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """For each case the `usable` test to run; under a budget, `STOP` if none gains. There is a factor a feature."""
    by_budget, costs, unpaid = objective.stop_at is None, objective.costs, objective.costs.unpaid(~unseen)
    overlaps = np.maximum(np.add.reduceat(factors.overlaps, factors.starts[:-1]), _LEAST_OVERLAP)
    strengths = usable * np.maximum(-np.log(overlaps), _LEAST_STRENGTH)  # the Bhattacharyya distance
    in_group = np.zeros(unpaid.shape)  # a group's cost is shared among its usable tests by their strength
    np.add.at(in_group.T, costs.groups, strengths.T)
    with np.errstate(all="ignore"):
        dearness = (costs.own + _LEAST_COST) / strengths + (unpaid / in_group)[:, costs.groups]
    order = np.lexsort((np.where(usable, dearness, 0), ~usable, ~unseen))
    counts = usable.sum(axis=1), unseen.sum(axis=1), np.take_along_axis(strengths, order, 1).argmax(axis=1)
    below, above = objective.goal_for(np.arange(2)).tolist()
    grids = _grids(factors, cut, _BUDGET_REACH if by_budget else 3 - math.log(1 - max(below, above)), log_odds, unseen)
    weight = _WORTH_OF_BUDGET / max(min(objective.budget, costs.alone().sum()), _LEAST_COST) if by_budget else 0.0
    masses = factors.atoms[:, 1:].T.copy()
    model = PlanInputs(factors.starts, factors.atoms, masses, costs.own, costs.groups, cut, (below, above), weight)
    return _choose(model, _CaseArrays(log_odds, order, *counts, unpaid, objective.left(~unseen), *grids))


def _grids(
    factors: AtomLists, cut: float, reach: float, start: np.ndarray, unseen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's step and own cell, on a grid of the log-odds that it can reach and where it is not yet settled."""
    least, greatest = factors.ranges
    terms = np.minimum(least, 0), np.maximum(greatest, 0), (greatest - least) ** 2
    fall, rise, squares = (np.where(unseen, term, 0).sum(axis=1) for term in terms)
    # By Hoeffding, the sum hardly strays further than this; that keeps the cells fine for many weak tests.
    spread = squares / 8 + 2.5 * np.sqrt(squares)
    bottom = np.max([cut - rise, start + fall, start - spread], axis=0, initial=min(cut, 0) - reach)
    top = np.min([cut - fall, start + rise, start + spread], axis=0, initial=max(cut, 0) + reach)
    bottom, top = np.minimum(bottom, start), np.maximum(top, start)
    step = np.maximum(top - bottom, _LEAST_WIDTH) / (CELLS - 2 * _MARGIN)
    return step, _MARGIN + ((start - bottom) / step).astype(np.int64)


@kernel
def _choose(model: PlanInputs, cases: _CaseArrays) -> np.ndarray:
    """The candidate with the least loss. Sequences share their ends, so the layers from turn `known` on are kept."""
    chosen, least = np.full(len(cases.log_odds), STOP), np.empty(CELLS)
    sequence, prices = np.empty(len(model.own), np.int64), np.empty(len(model.own))
    for case, usable in enumerate(cases.usable):
        best, known, origin = np.inf, cases.unseen[case], cases.origin[case]
        layers = new_layers(model, cases.log_odds[case], cases.step[case], origin, known)
        for first in range(usable):
            if first >= _CANDIDATES and first != cases.strongest[case]:
                continue
            least[:] = np.inf
            for second in range(min(_FOLLOWERS, usable)):
                if second == first and usable > 1:
                    continue
                changed = _line_up(model, cases, case, (first, second), sequence, prices)
                for turn in range(max(changed, known) - 1, 0, -1):
                    fill_layer(model, layers, turn, sequence[turn], prices[turn])
                known = 1
                for cell in range(CELLS):  # each result of the first test gets the second that suits it best
                    least[cell] = layers.values[1, LOSS, cell] = min(least[cell], layers.values[1, LOSS, cell])
            if not model.cost_weight:
                stop_after(model, layers, sequence[: cases.unseen[case]])
            fill_layer(model, layers, np.int64(0), sequence[0], prices[0])
            known, loss = min(2, cases.unseen[case]), layers.values[0, LOSS, origin]
            if model.cost_weight and best == np.inf:  # under a budget, a test must beat stopping
                best = layers.values[0, RISK, origin]
            if loss < best * (1 - SLACK):
                best, chosen[case] = loss, sequence[0]
    return chosen


@kernel
def _line_up(
    model: PlanInputs, cases: _CaseArrays, case: int, heads: tuple[int, int], sequence: np.ndarray, prices: np.ndarray
) -> int:
    """Put a case's tests in `sequence`, and return the place from which that is as it was.

    The two `heads` come first, then the others as far as the budget covers them, and then the rest at an infinite
    price.
    """
    usable, left, unpaid = cases.usable[case], cases.left[case], cases.unpaid[case].copy()
    taken, place, changed = np.zeros(cases.unseen[case], np.bool_), 0, 0
    for turn in range(-2, usable + len(taken)):
        is_bought = turn < usable
        rank = heads[turn + 2] if turn < 0 else turn if is_bought else turn - usable
        test = cases.order[case, rank]
        price = model.own[test] + unpaid[model.groups[test]] if is_bought else np.inf
        if taken[rank] or (is_bought and turn > -2 and price > left):
            continue
        if is_bought:
            left, unpaid[model.groups[test]] = left - price, 0.0
        if sequence[place] != test or prices[place] != price:
            changed = place + 1
        sequence[place], prices[place], taken[rank] = test, price, True
        place += 1
    return changed
