"""The sets of tests that may become stages: all where there are few purchases, and otherwise a greedy growth."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from unswayed.core.costs import per_price
from unswayed.core.objective import Objective
from unswayed.core.schema import Subset
from unswayed.policies.rounds.efforts import ROUGH
from unswayed.policies.rounds.learning import Learner

_FEW_PURCHASES = 6
_TRIES = 3  # of ways to grow a set
_GROWTH = 0.2  # the share of its purchases that a set grows by


def bought(objective: Objective, tests: Subset) -> Subset:
    """These tests, with all that comes free with them."""
    costs = objective.costs
    is_had = (costs.bought_with(np.array(tests, np.intp)).any(axis=0) | costs.is_free) & objective.allowed
    return tuple(np.flatnonzero(is_had).tolist())


def candidates(learner: Learner, objective: Objective, base: Subset, is_chain: bool) -> Iterator[Subset]:
    """Sets within the budget that hold the `base`. Some may come twice. If it `is_chain`, each holds the one before."""
    parts = (tuple(test for test in part if objective.allowed[test]) for part in objective.costs.purchases)
    purchases = [part for part in parts if not {*part} <= {*base}]
    if len(purchases) > _FEW_PURCHASES or is_chain:
        yield from _grown(learner, objective, base, purchases, 1 if is_chain else _TRIES)
        return
    for size in range(len(purchases) + 1):
        sets = (bought(objective, sum(some, base)) for some in combinations(purchases, size))
        yield from (tests for tests in sets if objective.costs.total(tests) <= objective.budget)


def _grown(
    learner: Learner, objective: Objective, tests: Subset, purchases: list[Subset], count: int
) -> Iterator[Subset]:
    """Each set is tried with `count` purchases that promise most, and keeps what lowers its loss most for the price."""
    total, most = objective.costs.total, len(purchases)
    yield tests
    while purchases := [
        part for part in purchases if part[0] not in tests and total({*tests, *part}) <= objective.budget
    ]:
        prices, favour = (
            np.array([total({*tests, *part}) - total(tests) for part in purchases]),
            np.zeros(len(objective.allowed)),
        )
        for part, worth in zip(purchases, per_price(np.ones(len(prices)), prices), strict=True):
            favour[list(part)] = worth
        favour[list(tests)] = favour.max() / 2  # A test may tell only together with those that are known.
        gains = learner.gains(tests, favour)
        best = [purchases[at] for at in np.argsort([-gains[list(part)].sum() for part in purchases], kind="stable")]
        sure = tests
        for part in best[: max(min(int(_GROWTH * (most - len(purchases))), len(best) - 1) - 1, 0)]:
            sure = larger if total(larger := bought(objective, sure + part)) <= objective.budget else sure
        tries = (bought(objective, sure + part) for part in best if part[0] not in sure)
        tried = [larger for larger in tries if total(larger) <= objective.budget][:count] or [sure]
        yield from tried
        losses, prices = np.array(
            [(learner.fit(larger, ROUGH).loss, total(larger) - total(tests)) for larger in tried]
        ).T
        tests = tried[per_price(learner.fit(tests, ROUGH).loss - losses, prices).argmax()]
