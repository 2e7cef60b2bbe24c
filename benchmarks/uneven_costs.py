"""How far `select` on a kept rule falls short of the best set, under random uneven costs.

The rival fills the budget in 3,000 random orders, which among eight tests meets every set that has no room for more.
Among those it is the one with the highest expected SDP. Among more tests the population's latent classes first pick 12.
Both sets are scored on another sample than `select` saw, to within half a point, so a shortfall can be below zero.
"""

import warnings
from functools import cache

import numpy as np
from measure import TABLES, print_table

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.kept.engines.comparison import ClassSample

TARGETS = {"pima": "diabetes", "thyroid": "diagnosis", "heart": "disease"}
TRIALS, RESTARTS, FINALISTS, FEW = 12, 3000, 12, 8


def full_sets(costs, budget, rng):
    """Each restart buys what still fits, in a random order."""
    for _ in range(RESTARTS):
        picks, left = [], budget
        for test in rng.permutation(len(costs)).tolist():
            if costs[test] <= left:
                picks, left = [*picks, test], left - costs[test]
        yield tuple(sorted(picks))


def shortfalls(name):
    frame, rng = us.read_table(TABLES / f"{name}.csv"), np.random.default_rng(0)
    judge = us.keep(TARGETS[name], frame, seed=1)
    tests, sample = judge.features, ClassSample(setting_of(judge).problem, rng)
    rough = cache(lambda subset: sample.chances(subset, []).max(axis=0).mean())
    agreement = cache(lambda names: judge.expected_sdp(names))
    for _ in range(TRIALS):
        costs = np.exp(rng.uniform(0, np.log(30), len(tests))).round(1)
        budget = costs.sum() * rng.uniform(0.1, 0.6)
        found = us.keep(TARGETS[name], frame, costs=dict(zip(tests, costs, strict=True))).select(budget=budget)
        rivals = sorted({*full_sets(costs, budget, rng)}, key=rough)[-FINALISTS if len(tests) > FEW else 0 :]
        best = max(agreement(tuple(tests[test] for test in subset)) for subset in rivals)
        yield 100 * (best - agreement(found.features))


def figures():
    for name in TARGETS:
        lost = np.array([*shortfalls(name)])
        yield f"`{name}`", f"{lost.mean():.2f}", f"{lost.max():.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(("table", "mean shortfall", "worst"), figures())
