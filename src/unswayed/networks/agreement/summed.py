"""Expected SDP: how often the decision after a subset equals the decision after all features."""

import math

import numpy as np

from unswayed.core.odds import TIE, cut_of, shares_of
from unswayed.core.results import Bounded, certified, exact
from unswayed.core.schema import Subset
from unswayed.engines.candidates import SCORE_ROUNDING
from unswayed.engines.shares import Agreement
from unswayed.networks.agreement import partial
from unswayed.networks.agreement.atoms import FEW_ATOMS, MAX_ATOMS, NOTHING, tails
from unswayed.networks.agreement.blocks import MAX_CELLS, BlockModel
from unswayed.networks.agreement.outcomes import ATOM_WORK, SubsetResults, atoms_by_decision, outcomes, size_of

# Work is counted in multiplications on the grid; a core does some 3e9 a second.
FULL_WORK = 2 * ATOM_WORK * MAX_ATOMS  # enough for the largest sum that can be exact
MOST_WORK = 2e9
_NARROW = 1e-4  # bounds this close give a percentage to two decimals
_RARE = _NARROW / 10  # where the full decision misses the class no more often, the class can stand for it
_APART = 10 * TIE  # log-odds between two outcomes, so that a threshold midway ties with neither


def agreement(
    problem: BlockModel, chosen: Subset, work: float | None = None, own_cut: float | None = None
) -> Agreement:
    """The agreement of a set: exact where that takes no more than `work`, and certified otherwise.

    By default it works until the bounds are narrow. `own_cut` gives the decision after the set a threshold of its own.
    """
    if work is None:
        result = agreement(problem, chosen, FULL_WORK, own_cut)
        is_wide = result.overall.upper - result.overall.lower > _NARROW
        return agreement(problem, chosen, MOST_WORK, own_cut) if is_wide else result
    whole, partly, unseen = problem.split(chosen)
    cut = problem.cut if own_cut is None else own_cut
    factors, own_size = problem.factors, size_of(problem, whole, partly)
    left, right = factors.halves(unseen, own_size)
    sizes = own_size * factors.size(left), factors.size(right)
    # Where blocks are seen in part and nothing joins their half, `outcomes` below is exact without sorting them.
    if max(sizes) <= MAX_ATOMS and ATOM_WORK * sum(sizes) <= work and (left or not partly):
        parts, other = atoms_by_decision(problem, chosen, cut), factors.added(NOTHING, right)
        table = np.array([tails(factors.added(part, left), other, problem.cut) for part in parts])
        return _summary(table, table, is_exact=True)
    if not partly and not unseen and own_cut is None:
        lowest, highest = factors.ranges[:, whole].sum(axis=1) + problem.log_odds
        table = np.diag([float(highest >= cut), float(lowest < cut)])
        return _summary(table, table, is_exact=True)
    if partly and own_size > FEW_ATOMS:
        on_grid, in_table = _partial_work(problem, chosen)
        if min(on_grid, in_table) > work and problem.most_mistakes <= _RARE:
            least, most = _confusion(outcomes(partial.with_class_revealed(problem, chosen), chosen, work), cut)
            return _summary(least - problem.most_mistakes, most + problem.most_mistakes, is_exact=False)
        if in_table > max(work, on_grid):
            return _summary(*partial.confusion(problem, chosen, work, cut), is_exact=False)
    return agreement_of(outcomes(problem, chosen, work), cut)


def _partial_work(problem: BlockModel, chosen: Subset) -> tuple[float, float]:
    """The least work for a set that sees blocks in part, on a grid and in a table. It is infinite beyond reach."""
    whole, partly, _ = problem.split(chosen)
    on_grid = partial.least_work([problem.blocks[index] for index in partly], chosen)
    size = size_of(problem, whole, partly)
    return on_grid if on_grid <= MOST_WORK else math.inf, ATOM_WORK * size if size <= MAX_CELLS else math.inf


def least_work(problem: BlockModel, chosen: Subset) -> float:
    """The work that `agreement` takes, however little it is given. Where that is infinite it raises `TooLarge`."""
    return 0.0 if problem.is_naive or problem.most_mistakes <= _RARE else min(_partial_work(problem, chosen))


def agreement_of(seen: SubsetResults, cut: float) -> Agreement:
    """The agreement of deciding positive at log-odds of `cut` or more."""
    return _summary(*_confusion(seen, cut), is_exact=not seen.truncation)


def _confusion(seen: SubsetResults, cut: float) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on the mass by (decision after the subset, decision after all), each with positive first."""
    is_positive, is_negative = seen.log_odds + seen.error[0] >= cut, seen.log_odds + seen.error[1] < cut
    settled = np.diag(seen.settled)
    least = np.array([is_positive, is_negative], dtype=float) @ seen.least.T
    most = np.array([~is_negative, ~is_positive], dtype=float) @ seen.most.T
    return least + settled - seen.truncation, most + settled + seen.truncation


def _summary(least: np.ndarray, most: np.ndarray, is_exact: bool) -> Agreement:
    """The agreement within the bounds of a `_confusion`."""
    (low_hit, low_alarm), (low_miss, low_clear) = np.maximum(least, 0).tolist()
    (high_hit, high_alarm), (high_miss, high_clear) = np.maximum(most, 0).tolist()

    def share(low_same: float, high_same: float, low_other: float, high_other: float) -> Bounded | None:
        if high_same + high_other == 0:
            return None
        if is_exact:
            return exact(low_same / (low_same + low_other))
        lower = low_same / (low_same + high_other) if low_same else 0.0
        return certified(lower, high_same / (high_same + low_other) if high_same else 0.0)

    lower, upper = max(1 - high_alarm - high_miss, 0.0), max(1 - low_alarm - low_miss, 0.0)
    return Agreement(
        exact(upper) if is_exact else certified(lower, upper),
        (share(low_clear, high_clear, low_alarm, high_alarm), share(low_hit, high_hit, low_miss, high_miss)),
    )


def best_threshold(seen: SubsetResults, threshold: float) -> float:
    """The threshold at which these outcomes agree most with all features (Choi and Van den Broeck's trimming).

    It lies midway between the probabilities of two outcomes. `threshold` stays where nothing does better.
    """
    possible = np.flatnonzero(seen.most.any(axis=0))
    order = possible[np.argsort(seen.log_odds[possible], kind="stable")]
    log_odds = seen.log_odds[order]
    gains = (seen.least[1] - seen.least[0])[order]  # of deciding negative, not positive
    totals = np.concatenate([[0.0], gains.cumsum()])
    with np.errstate(invalid="ignore"):
        can_part = np.concatenate([[True], np.diff(log_odds) > _APART, [True]])[: len(totals)]
    best = int(np.where(can_part, totals, -np.inf).argmax())
    if totals[best] <= totals[np.searchsorted(log_odds, cut_of(threshold))] + SCORE_ROUNDING:
        return threshold
    below = shares_of(log_odds[best - 1])[0] if best else 0.0
    above = shares_of(log_odds[best])[0] if best < len(log_odds) else 1.0
    return min(max((below + above) / 2, math.ulp(0.0)), math.nextafter(1.0, 0.0))
