"""Plans that buy bundles, or must find the test that says which others matter, on held-out rows.

Give any of: credit, weak_fields, triage.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from kept_rules import tests_at
from lightgbm import LGBMClassifier
from measure import SHARED, TABLES, print_table

import unswayed as us

sys.path.append(str(SHARED / "cases"))
import made as invented

BANDS, CHANGED = [0.25, 0.5], 0.003
LEARNING_RATES = 0.03, 0.01  # the slower booster leans on fewer fields, and so is cheaper to agree with


def cost_and_changed(plan, rows, full):
    played = plan.apply(rows)
    return played.cost.mean(), (played.decision != full).mean()


def credit():
    for rate in LEARNING_RATES:
        yield from ((rate, *row) for row in credit_curve(rate))


def credit_curve(rate):
    frame = pd.read_csv(TABLES / "credit.csv").sample(frac=1, random_state=0)
    cases, defaults = frame.iloc[:, :-1], frame.iloc[:, -1]
    past, later = cases[:12_000], cases[12_000:18_000]
    model = LGBMClassifier(n_estimators=300, num_leaves=15, learning_rate=rate, verbose=-1, n_jobs=1)
    model.fit(past, defaults[:12_000])
    decision = us.keep(model, past, threshold=BANDS, labels=[0, 1, 2], costs=SHARED / "data/costs/credit.csv")
    full, curve = np.digitize(model.predict_proba(later)[:, 1], BANDS), []
    for stop in (0.95, 0.97, 0.98, 0.99):
        cost, changed = cost_and_changed(decision.plan(stop_at=stop), later, full)
        curve.append((cost / decision.cost(), changed))
        yield stop, curve[-1][0], f"{changed:.2%}"
    yield "between them", tests_at(curve, CHANGED, 1.0), f"{CHANGED:.2%}"


def beside_a_told_plan(rule, past, later, costs):
    """A plan's cost and changed decisions, and those of one that is told to begin with `x0`."""
    decision, full = us.keep(rule, past, costs=costs), getattr(rule, "predict", rule)(later)
    for require in ((), "x0"):
        cost, changed = cost_and_changed(decision.plan(stop_at=0.99, require=require), later, full)
        yield from (cost, f"{changed:.1%}")


def weak_fields():
    for seed in range(5):
        yield seed, *beside_a_told_plan(*invented.weak_fields(seed))


def triage():
    yield 0, *beside_a_told_plan(*invented.triage())


HEADERS = {
    credit: ["learning rate", "stop at", "share of the full price", "changed"],
    weak_fields: ["seed", "cost", "changed", "told to begin with the bundle", "changed"],
    triage: ["seed", "tests", "changed", "told to begin with x0", "changed"],
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", us.InputWarning)
    for part, header in HEADERS.items():
        if part.__name__ in sys.argv[1:] or len(sys.argv) < 2:
            print_table(header, part())
