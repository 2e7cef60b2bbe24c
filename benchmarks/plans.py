"""Plans: the optimum against reference values, lookahead against the optimum, and the time of a step and a table."""

import json
import math

import numpy as np
import pandas as pd
from measure import NETWORKS, SHARED, TABLES, print_table, timed
from models import fitted

import unswayed as us
from unswayed.networks.inference import sample_cases
from unswayed.policies.expectations import over_tree
from unswayed.policies.planner import Planner


def decision_of(case):
    network = us.load(NETWORKS / case["network"])
    options = {"positive": case["positive"], "threshold": case["threshold"], "features": case.get("features")}
    return us.Decision(network, case["target"], **options)


def looking_ahead(plan):
    planner = plan._planner
    return over_tree(Planner(planner.problem, planner.objective, planner.sampling, most_cases=0), math.inf)


def optimum(case):
    decision, errors, seconds, ratios, losses = decision_of(case), [], [], [], []
    goals = [("stop_at", "expected_cost", *item) for item in case["least_expected_cost_by_stop_at"].items()]
    goals += [("budget", "expected_sdp", *item) for item in case["best_expected_sdp_by_budget"].items()]
    for kind, figure, level, right in goals:
        plan = decision.plan(**{kind: float(level)})
        took, value = timed(lambda plan=plan, figure=figure: getattr(plan, figure))
        errors.append(abs(value - right))
        seconds.append(took)
        if kind == "stop_at":
            ratios.append(looking_ahead(plan).cost / right)
        else:
            losses.append(right - looking_ahead(plan).agreement.overall)
    return case["network"], max(errors), max(seconds), max(ratios), max(*losses, 0.0)


def next_tests(name, decision):
    """Each step of ten cases that are drawn from the model, on a new plan each."""
    network, seconds = decision.network, []
    for case in sample_cases(network, 10, {}, np.random.default_rng(0)):
        plan, evidence, test = decision.plan(stop_at=0.99), {}, ""
        while test is not None:
            took, test = timed(lambda plan=plan, evidence=evidence: plan.next(evidence))
            seconds.append(took)
            if test is not None:
                evidence[test] = network.variables[test][int(case[network.index(test)])]
    return name, len(seconds), float(np.median(seconds)), max(seconds)


def open_cases(count):
    """Cells drawn from the hepatitis table, column by column. Each row has its own share of gaps, from none to all."""
    rng, table = np.random.default_rng(0), us.read_table(TABLES / "hepatitis.csv").drop(columns="outcome")
    frame = pd.DataFrame({name: rng.choice(column.dropna(), count) for name, column in table.items()})
    return frame.mask(rng.random(frame.shape) < rng.random((count, 1)))


def predictions():
    decision = us.Decision(us.fit(TABLES / "hepatitis.csv", "outcome"), "outcome", positive="die")
    decision.plan(stop_at=0.95).predict(open_cases(100))
    frames = open_cases(10_000), open_cases(100_000)
    few, many = (timed(lambda frame=frame: decision.plan(stop_at=0.95).predict(frame))[0] for frame in frames)
    return [("10,000 rows, s", few), ("100,000 rows, s", many), ("ratio", many / few)]


if __name__ == "__main__":
    cases = json.loads((SHARED / "expected/plans.json").read_text())
    optimum(cases[0])  # compiles
    header = ["network", "worst error", "slowest plan, s", "lookahead cost / optimum"]
    print_table([*header, "agreement lost by lookahead"], map(optimum, cases))
    hepar2 = decision_of(json.loads((SHARED / "expected/sampled-decisions.json").read_text())[0])
    models = [("chess", fitted("chess")), ("hepar2", hepar2)]
    for _, decision in models:
        decision.plan(stop_at=0.99).next()  # compiles
    print_table(["next test", "steps", "median, s", "slowest, s"], (next_tests(*one) for one in models))
    print_table(["predict on hepatitis", "measured"], predictions())
