"""A plan in service: what a small audit catches, and how long a step takes.

    python benchmarks/serving.py [WEEKS]
    python benchmarks/serving.py --speed

The rule is 300 boosted trees on `credit`, in three bands, and the plan has three rounds at `stop_at=0.99`. A week is
20,000 cases, drawn anew from rows that the plan has not seen, of which 5% are audited. Under a shift, one vendor's
amounts are in another unit in a share of the cases. The rival is the same log without audits, on its notes of drift.
"""

import sys
import time
import timeit
import warnings
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
from measure import SHARED, TABLES, print_table

import unswayed as us
from unswayed.api.decision import decision_of
from unswayed.api.described import setting_of
from unswayed.policies.running import is_drawn

LEVELS, LABELS = [0.25, 0.5], np.array(["approve", "review", "decline"])
CASES, AUDIT, LEARNED = 20_000, 0.05, 12_000
STEPPED, TARGET = 100, 0.3  # cases whose steps are timed, and the milliseconds that one may take
RECENT_BILLS = ["BILL_AMT1", "BILL_AMT2", "BILL_AMT3"]


def lender():
    """The model, its decision, and the rows that neither has seen."""
    rows = pd.read_csv(TABLES / "credit.csv").sample(frac=1, random_state=0, ignore_index=True)
    past, later = rows[:LEARNED], rows[LEARNED:].drop(columns="default").reset_index(drop=True)
    options = {"objective": "binary", "num_leaves": 15, "learning_rate": 0.03, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(past[later.columns], past["default"]), 300)
    decision = us.keep(booster, past, threshold=LEVELS, labels=LABELS, costs=SHARED / "data" / "costs" / "credit.csv")
    return booster, decision, later


def shifted(rows, share):
    """The rows, in a share of which the recent bills come ten times too high."""
    rows = rows.copy()
    rows.loc[np.random.default_rng(0).random(len(rows)) < share, RECENT_BILLS] *= 10
    return rows


def weeks(booster, plan, rows, count):
    """The true share of changed decisions, and each week's validation with audits and without."""
    batch, full = plan.apply(rows), LABELS[np.digitize(booster.predict(rows), LEVELS)]
    asked = np.array([[name in tests for name in plan.features] for tests in batch["tests"]])
    found = []
    for week in range(count):
        picks = np.random.default_rng(week).integers(len(rows), size=CASES)
        audited = np.array([is_drawn(AUDIT, f"{week}-{case}") for case in range(CASES)])
        logs = (
            rows.iloc[picks]
            .where(asked[picks] | is_audited[:, None])
            .assign(decision=np.where(is_audited, full[picks], batch["decision"].iloc[picks]), audited=is_audited)
            for is_audited in (audited, np.zeros(CASES, bool))
        )
        found.append([us.validate(plan, log) for log in logs])
    return (batch["decision"] != full).mean(), found


def audits(count):
    booster, decision, later = lender()
    plan = decision.plan(stop_at=0.99, rounds=3)
    for share in (0, 0.1, 0.25, 0.5):
        changed, found = weeks(booster, plan, shifted(later, share), count)
        verdicts = [sum(week.verdict == verdict for week, _ in found) for verdict in ("holds", "open", "broken")]
        noted = (sum(bool(pair[side].notes) for pair in found) for side in (0, 1))
        yield f"{share:.0%}", f"{changed:.2%}", *verdicts, *noted


def milliseconds(call, inputs):
    """The CPU time of one call, in the quickest of some passes over the inputs."""
    call(inputs[0])
    passes = timeit.repeat(lambda: [*map(call, inputs)], timer=time.process_time, number=1, repeat=5)
    return 1000 * min(passes) / len(inputs)


def speed():
    """The steps of a plan that has not seen the past rows, whose folds take minutes and make no step slower."""
    booster, decision, later = lender()
    plan = decision_of(replace(setting_of(decision), past=None)).plan(stop_at=0.99, rounds=3)
    states, rows = [], later[:STEPPED]
    for row in rows.to_dict("records"):
        known = {}
        while tests := plan.step(known).tests:
            states.append(known := known | {test: row[test] for test in tests})
    for name, policy in (("Plan.step", plan), ("Protocol.step", plan.protocol())):
        for what, whole in (("before all is known", False), ("with every test", True)):
            own = [state for state in states if (len(state) == len(plan.features)) == whole]
            yield name, what, milliseconds(policy.step, own), TARGET
    frames = [rows[at : at + 1] for at in range(len(rows))]
    yield "the model's predict", "a frame of one row", milliseconds(booster.predict, frames), ""
    yield "the model's predict", "an array", milliseconds(booster.predict, [one.to_numpy(float) for one in frames]), ""


if __name__ == "__main__":
    warnings.simplefilter("ignore", us.InputWarning)
    if sys.argv[1:] == ["--speed"]:
        print_table(["call", "case", "ms of CPU", "target"], speed())
    else:
        header = ["shifted", "truly changed", "holds", "open", "broken", "drift noted", "noted without audits"]
        print_table(header, audits(int(sys.argv[1]) if sys.argv[1:] else 40))
