"""Decisions and plans where tests depend on each other.

python benchmarks/general_networks.py [decisions] [trees] [faults]
"""

import argparse
import json
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from measure import NETWORKS, SHARED, TABLES, peak_megabytes, print_table, timed

import unswayed as us


def cases(name):
    return json.loads((SHARED / "expected" / f"{name}.json").read_text())


def decide(case, **options):
    settings = {key: case[key] for key in ("positive", "threshold", "features")}
    return us.Decision(us.load(NETWORKS / case["network"]), case["target"], **settings, **options)


def label(case):
    return f"`{case['network'].split('/')[1].split('.')[0]}`, {case['target']}"


def exact():
    for case in cases("general-decisions"):
        decision, evidence = decide(case), case["evidence"]
        seconds, (assessment, best) = timed(
            lambda d=decision, e=evidence, budget=case["budget"]: (d.assess(e), d.select(budget=budget, evidence=e))
        )
        error = max(abs(assessment.sdp - case["sdp"]), abs(best.expected_sdp - case["best_expected_sdp"]))
        yield label(case), len(case["features"]), seconds, f"{error:.0e}"


def greedy_by_information(decision, evidence, count):
    chosen = ()
    for size in range(1, count + 1):
        chosen = decision.select(budget=size, require=chosen, criterion="information", evidence=evidence).features
    return chosen


def sampled():
    for case in cases("sampled-decisions"):
        evidence = case["evidence"]
        seconds, assessment = timed(partial(decide(case).assess, evidence))
        sdp, decision = assessment.sdp, decide(case)
        errors = abs(sdp - case["sdp"]) / (case["standard_error"] ** 2 + ((sdp.upper - sdp.lower) / 5.152) ** 2) ** 0.5
        choosing, best = timed(partial(decision.select, budget=5, evidence=evidence))
        greedy, fresh = greedy_by_information(decision, evidence, 5), decide(case, seed=1)
        scores = (f"{fresh.expected_sdp(chosen, evidence=evidence):.4f}" for chosen in (best.features, greedy))
        yield label(case), seconds, f"{errors:.1f}", choosing, *scores


def weak_columns(rows, seed=0):
    """30 columns that each say little about y, and share a common factor."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, size=rows)
    values = 0.3 * classes[:, None] + 0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, 30))
    return pd.DataFrame(values).add_prefix("x").assign(y=classes)


def tree_figures():
    """CPU milliseconds a row, mean tests and mean SDP of `apply` on held-out rows."""
    credit = pd.read_csv(TABLES / "credit.csv")
    credit = credit.iloc[np.random.default_rng(0).permutation(len(credit))]
    splits = {
        "`credit.csv`, 1,000 rows": (credit[1000:9000], "default", credit[:1000]),
        "30 weak columns, 300 rows": (weak_columns(500), "y", weak_columns(300, seed=1)),
    }
    for name, (training, target, held_out) in splits.items():
        decision = us.Decision(us.fit(training, target, structure="tan", bins=3), target, positive=1)
        decision.plan(stop_at=0.95).apply(training[: len(held_out)])  # compiles the kernels, on a plan of its own
        start, rows = time.process_time(), decision.plan(stop_at=0.95).apply(held_out)
        yield name, 1000 * (time.process_time() - start) / len(rows), rows.cost.mean(), rows.sdp.mean()


def trees():
    print_table(("`apply`, tree-augmented", "ms a row", "tests", "SDP"), tree_figures())
    with warnings.catch_warnings(action="ignore"):
        result = us.evaluate(weak_columns(500), "y", positive=1, structure="tan", stop_at=0.95, time_limit=0.2)
    print(f"`evaluate` with time_limit=0.2 scored the plan on {result.plan.rows} of 500 rows of the weak columns.\n")


def greedy_until(problem, agreement):
    """The size and the `agreement` of the first set to reach 95%, when each pick adds the most information."""
    from unswayed.core.decider import Sampling
    from unswayed.networks.agreement.sampled import Sample

    sample, picks = Sample(problem, 1024, Sampling(), 0), ()
    while agreement(picks) < 0.95:
        sets = (tuple(sorted((*picks, test))) for test in problem.bearing if test not in picks)
        picks = max(sets, key=lambda subset: sample.score("information", subset, bool, may_be_exact=False))
    return len(picks), agreement(picks)


def faults(count=200):
    """A plan and two fixed sets, on cases that none of them has seen."""
    from unswayed.api.described import setting_of

    network = us.load(NETWORKS / "repository" / "pathfinder.bif.gz")
    decision = us.Decision(network, "Fault")
    problem = setting_of(decision).problem
    codes = problem.draw(count, np.random.default_rng(2024))[:, list(problem.features)].astype(int)
    fresh = pd.DataFrame(
        {name: np.array(network.variables[name])[codes[:, at]] for at, name in enumerate(decision.features)}
    )

    def decided(features):
        subset = tuple(map(decision.features.index, features))
        return np.array(decision.outcomes)[problem.decide(problem.cases(subset, codes[:, subset]))]

    plan, rows = decision.plan(stop_at=0.95), decision.plan(stop_at=0.95).apply(fresh)
    asked = [
        {name: fresh[name][row] for name in rows.tests[row][:turn]}
        for row in range(10)
        for turn in range(len(rows.tests[row]) + 1)
    ]
    distinct = {frozenset(case.items()): case for case in asked}.values()
    seconds = [timed(partial(plan.next, case))[0] for case in distinct]
    full = decided(decision.features)
    yield "plan, `stop_at=0.95`", rows.cost.mean(), (rows.decision == full).mean(), np.mean(seconds), max(seconds)
    greedy = greedy_until(problem, lambda picks: (decided([decision.features[at] for at in picks]) == full).mean())
    yield "shortest greedy set with 95% on these very cases", *greedy, "", ""
    best = decision.select(agreement=0.95, time_limit=120)
    yield "fixed set, `agreement=0.95`", best.cost, (decided(best.features) == full).mean(), "", ""


def decisions():
    decide(cases("general-decisions")[0]).select(budget=1)
    print_table(("exact", "features", "seconds", "error"), exact())
    header = ("sampled", "SDP seconds", "standard errors off", "5 tests, seconds")
    print_table((*header, "their agreement on fresh cases", "greedy by information"), sampled())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["decisions", "trees", "faults"])
    arguments = parser.parse_args()
    if "decisions" in arguments.parts:
        decisions()
    if "trees" in arguments.parts:
        trees()
    if "faults" in arguments.parts:
        header = ("`pathfinder`, likeliest fault", "tests", "agreement on fresh cases", "seconds a step")
        print_table((*header, "slowest step"), faults())
    print(f"Peak memory: {peak_megabytes():.0f} MB")
