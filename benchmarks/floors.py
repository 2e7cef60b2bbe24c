"""How often a floor that passed on held-out rows is truly missed. The target is at most 5%.

    python benchmarks/floors.py [REPEATS] [TABLE ...]

Each repeat splits a table anew. A rule is kept on one part. The other is the population, on which every rung's true
share is known, and the held-out rows are drawn from it with replacement, many times. "Unchecked" is the loosest rung
whose observed share alone reaches the floor. For a sensitivity, the tests are those of the truly positive cases.
"""

import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
from measure import TABLES, print_table

import unswayed as us
from unswayed.api.decision import decision_of
from unswayed.api.described import setting_of
from unswayed.evaluation.checked_plans import STOPS, ladder
from unswayed.evaluation.checking import checked, share_check
from unswayed.evaluation.floors import checked_floors
from unswayed.evaluation.held_out import moved_settings
from unswayed.evaluation.past_cases import PastCases

DRAWS = 400
# The target, its positive values, the floor on agreement among positive decisions, and that on the sensitivity.
CASES = {
    "phq9": (None, None, 0.98, None),
    "spam": ("spam", None, 0.97, 0.95),
    "ctg": ("state", ["suspect", "pathologic"], 0.95, 0.9),
    "thyroid": ("diagnosis", ["compensated", "primary"], 0.95, 0.95),
}
OTHERS = 150  # rows with the other decision, which only give the mean number of tests


def trials(rungs, play, size, floor, rng):
    """`play` gives a rung's hits on the population. For each draw: passed, missed, missed unchecked, and the rung."""
    for rows in rng.integers(len(play(0)), size=(DRAWS, size)):
        rung, check = checked(range(rungs), lambda rung, rows=rows: share_check(play(rung)[rows], floor))
        lucky = rung
        while lucky + 1 < rungs and play(lucky + 1)[rows].mean() >= floor:
            lucky += 1
        yield check.passed, check.passed and play(rung).mean() < floor, play(lucky).mean() < floor, rung


def by_agreement(decision, population, floor, rng):
    setting, label = setting_of(decision), decision.outcomes[1]
    floors = checked_floors({label: floor}, None, decision.outcomes)
    levels = list(dict.fromkeys(ladder(setting, floors, (STOPS[-1],) * 2, is_free=True, from_margin=False)))
    is_positive = PastCases.read(setting.problem, population).reference == 1
    positives, others = population[is_positive], population[~is_positive]
    others = others if decision.target is None else others.sample(OTHERS, random_state=0)

    @cache
    def played(rung, of_positives):
        return decision.plan(stop_at=setting.by_outcome(levels[rung])).apply(positives if of_positives else others)

    def play(rung):
        return (played(rung, True).decision == label).to_numpy() if rung else np.ones(len(positives), bool)

    for *flags, rung in trials(len(levels), play, len(positives), floor, rng):
        means = [played(rung, side).cost.mean() if rung else len(decision.features) for side in (False, True)]
        yield *flags, play(rung).mean(), np.average(means, weights=np.bincount(is_positive)), len(positives)


def by_sensitivity(decision, ill, floor, rng):
    settings = [*moved_settings(setting_of(decision), 1), setting_of(decision)]

    @cache
    def played(rung):
        return decision_of(settings[rung]).plan(stop_at=0.99).apply(ill)

    def play(rung):
        return (played(rung).decision == decision.outcomes[1]).to_numpy()

    for *flags, rung in trials(len(settings), play, len(ill), floor, rng):
        yield *flags, play(rung).mean(), played(rung).cost.mean(), len(ill)


def study(name, repeats):
    (target, positive, agreement, sensitivity), frame = CASES[name], pd.read_csv(TABLES / f"{name}.csv")
    results = {}
    for seed in range(repeats):
        training, population = us.hold_out(frame, 0.5, by=target, seed=seed)
        rng = np.random.default_rng(seed)
        if target is None:
            decision = us.keep(us.Score(list(frame), cutoffs=[10], labels=["clear", "refer"]), training, seed=seed)
        else:
            decision = us.keep(target, training, positive=positive, threshold=0.5, seed=seed)
        results.setdefault(f"agreement {agreement}", []).extend(by_agreement(decision, population, agreement, rng))
        if sensitivity is not None:
            ill = population[population[target].isin(positive or decision.positive)]
            results.setdefault(f"sensitivity {sensitivity}", []).extend(by_sensitivity(decision, ill, sensitivity, rng))
    for floor, rows in results.items():
        passed, missed, unchecked, share, tests, size = np.mean(rows, axis=0)
        shares = (f"{value:.1%}" for value in (passed, missed, unchecked, share))
        yield name, floor, round(size), *shares, f"{tests:.2f} of {len(decision.features)}"


def slopes(repeats):
    """On the Cleveland table, cross-validated, with all tests. The target for a kept rule is 0.75 to 1.25."""
    for name, rule in (("naive Bayes", {}), ('keep("disease")', {"rule": "disease"})):
        options = {"positive": "yes", "budget": 0, **rule}
        parts = [
            us.evaluate(TABLES / "cleveland.csv", "disease", **options, seed=seed).all_features
            for seed in range(repeats)
        ]
        found = [part.calibration_slope for part in parts]
        yield name, min(found), float(np.mean(found)), max(found), float(np.mean([part.auc for part in parts]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    repeats = int(sys.argv[1]) if sys.argv[1:] else 5
    print(f"{repeats} splits, with {DRAWS} draws of held-out rows each.\n")
    names = sys.argv[2:] or ["cleveland", *CASES]
    if "cleveland" in names:
        print_table(["rule", "least calibration slope", "mean", "greatest", "AUC"], slopes(repeats))
    print_table(
        ["table", "floor", "positive rows", "passed", "missed", "missed unchecked", "true share", "mean tests"],
        (row for name in names if name != "cleveland" for row in study(name, repeats)),
    )
