"""How often an agreement that was checked on held-out rows fails to hold. It may be 5% at most.

    python benchmarks/checked_agreement.py [TABLE ...]

Each split fits a model on half of a table. The other half is the population: its agreement is known exactly, and the
held-out rows are drawn from it with replacement, many times. A miss is a choice that passed the check and agrees less
often than asked on the population. "Unchecked" is the model's own choice, and "rows' best" is the cheapest choice
whose observed share alone reaches the goal.
"""

import sys
import warnings
from functools import partial

import numpy as np
from measure import print_table
from real_tables import DECISIONS, table

import unswayed as us
from unswayed.evaluation.checked_plans import STOPS
from unswayed.evaluation.checked_sets import ladder
from unswayed.evaluation.checking import Floors, checked, share_check
from unswayed.evaluation.past_cases import PastCases
from unswayed.evaluation.selection import Chooser

SPLITS, DRAWS, ROWS = 10, 200, 300
GOALS = (0.9, 0.95)
SECONDS = 0.5  # for a frontier; the check is as sound on sets that are not proven best


def ladders(decision, population):
    """For each kind and goal, the steps that `held_out=` goes through, as (tests, agrees) on the population's rows.

    They are worked out once, since they do not depend on the rows drawn. Last comes the model's unchecked choice.
    """
    replay = PastCases.read(decision._setting.problem, population)
    subset = partial(decision._setting.subset, replay.problem)
    chooser = Chooser(decision._setting, decision._engines(None), [], [], "robustness", "auto", 1e-9, SECONDS, None)
    sets = {
        step: (step.cost, replay.trial_of_set(subset(step.features)).decided == replay.reference)
        for step in ladder(chooser, Floors(min(GOALS), (None, None)))
    }
    plays = {stop: decision.plan(stop_at=stop).apply(population) for stop in STOPS}
    plans = {
        stop: (play["cost"].mean(), play["decision"].to_numpy() == replay.reference) for stop, play in plays.items()
    }
    for goal in GOALS:
        steps = [rung for step, rung in sets.items() if step.expected_sdp.lower >= goal]
        yield ("select", goal), steps, steps[-1]
        yield ("plan", goal), list(plans.values()), plans[goal]


def trials(steps, unchecked, goal, rng):
    """For each draw: whether the check, the model and the rows' best miss; and the checked and unchecked tests."""
    for rows in rng.integers(len(unchecked[1]), size=(DRAWS, ROWS)):
        (tests, agrees), check = checked(steps, lambda step, rows=rows: share_check(step[1][rows], goal))
        luckiest = [step for step in steps if step[1][rows].mean() >= goal][-1]
        misses = check.passed and agrees.mean() < goal, unchecked[1].mean() < goal, luckiest[1].mean() < goal
        yield *misses, agrees.mean() < check.lower, tests, unchecked[0]


def study(name):
    frame, target, positive = table(name)
    rng, results = np.random.default_rng(0), {}
    for _ in range(SPLITS):
        training, population = (frame.iloc[rows] for rows in np.array_split(rng.permutation(len(frame)), 2))
        decision = us.Decision(us.fit(training, target, bins=3), target, positive=positive)
        for key, steps, unchecked in ladders(decision, population):
            results.setdefault(key, []).extend(trials(steps, unchecked, key[1], rng))
    for (kind, goal), rows in sorted(results.items()):
        missed, model, luck, below, tests, unchecked = np.mean(rows, axis=0)
        shares = (f"{share:.1%}" for share in (model, luck, below))
        yield name, kind, goal, f"{missed:.1%}", "yes" if missed <= 0.05 else "NO", *shares, tests, unchecked


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"{SPLITS} splits, with {DRAWS} draws of {ROWS} rows each.\n")
    misses = ["missed", "at most 5%", "missed unchecked", "missed by rows' best", "truth below `lower`"]
    print_table(
        ["table", "choice", "asked", *misses, "tests", "tests unchecked"],
        (row for name in sys.argv[1:] or DECISIONS for row in study(name)),
    )
