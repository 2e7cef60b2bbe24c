"""A `stop_at` for each outcome, in every planner and in a file."""

import json
import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from enumeration import naive_networks, networks, thresholds
from hypothesis import given, settings
from hypothesis import strategies as st
from past_cases import decision_on, patients
from plan_truth import PlanTruth

import unswayed as us
from unswayed.api.plan import planner_of
from unswayed.policies.planner import Planner

levels = st.tuples(*[st.sampled_from([0.0, 0.7, 0.9, 0.99, 1.0])] * 2)
FIXTURE = Path(__file__).with_name("plan-by-outcome-version-1.json")


def planned(network, threshold, stops, exclude=()):
    features = range(1, len(network.nodes))
    prices = {test: 1 + test % 3 for test in features}
    costs = {f"v{test}": price for test, price in prices.items()}
    decision = us.Decision(network, "v0", positive="s0", threshold=threshold, features=list(costs), costs=costs)
    stop_at = dict(zip(("negative", "positive"), stops, strict=True))
    plan = decision.plan(stop_at=stop_at, exclude=[f"v{test}" for test in exclude])

    def choose(case):
        test = plan.next({f"v{test}": f"s{code}" for test, code in case.items()})
        return None if test is None else int(test[1:])

    priced = {test: (price, (None, 0.0)) for test, price in prices.items()}
    return plan, choose, PlanTruth(network, [0], threshold, features, priced)


@given(
    st.one_of(naive_networks(max_features=5), networks(max_nodes=6)), thresholds, levels, st.sampled_from([(), (1,)])
)
def test_the_lattice_is_the_optimum(network, threshold, stops, exclude):
    plan, choose, truth = planned(network, threshold, stops, exclude)
    assert plan.optimal
    assert plan.expected_cost == pytest.approx(truth.best(stop_at=stops, exclude=exclude)[0], abs=1e-9)
    assert (plan.expected_cost, plan.expected_sdp) == pytest.approx(truth.worth_of(truth.leaves(choose)), abs=1e-9)


@settings(max_examples=40)
@given(st.one_of(naive_networks(max_features=5), networks(max_nodes=5)), thresholds, levels)
def test_the_other_planners_stop_at_each_outcomes_own_level(network, threshold, stops):
    plan, choose, truth = planned(network, threshold, stops)
    planner = planner_of(plan)
    vars(plan)["_planner"] = Planner(planner.problem, planner.objective, planner.sampling, most_cases=0)

    def checked(case):
        _, _, decision, sdp = truth.state(case)
        test = choose(case)
        assert (test is None) == (sdp >= stops[decision] - 1e-12)
        return test

    assert truth.leaves(checked)


def test_the_lookahead_aims_at_each_outcomes_own_level():
    """It is nearer the optimum than with the levels swapped inside it, which stops alike but chooses otherwise."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(8):
        tests = {
            "test": [*"abcdefgh"],
            "sensitivity": rng.uniform(0.5, 0.99, 8),
            "specificity": rng.uniform(0.5, 0.99, 8),
        }
        decision = us.Decision(us.from_accuracies(tests, prevalence=0.4), "condition", positive="present")
        best, plan = (decision.plan(stop_at={"negative": 0.999, "positive": 0.7}) for _ in range(2))
        planner = planner_of(best)
        vars(plan)["_planner"] = Planner(planner.problem, planner.objective, planner.sampling, most_cases=0)
        ratios.append(plan.expected_cost / best.expected_cost)
    assert 1 - 1e-9 <= np.mean(ratios) < 1.01


@pytest.mark.parametrize("kind", ["gaussian", "score"])
def test_sampled_and_kept_plans_stop_at_each_outcomes_own_level(kind):
    if kind == "gaussian":
        rows = patients(300)
        decision = us.Decision(us.fit(rows, "outcome", numeric="gaussian"), "outcome", positive="ill", precision=0.02)
    else:
        rows = pd.DataFrame(product(range(4), repeat=4), columns=[*"abcd"])
        decision = us.keep(us.Score([*"abcd"], cutoffs=[6], labels=[False, True]), rows)
    for strict in (False, True):
        played = decision.plan(
            stop_at={"positive": 0.99 if strict else 0.75, "negative": 0.75 if strict else 0.99}
        ).apply(rows)
        assert played.reached.all()
        assert played.sdp[played.decision == strict].min() >= 0.99
        assert 0.75 <= played.sdp[played.decision != strict].min() < 0.95


def test_levels_outlive_a_file_and_a_pickle(tmp_path):
    rows = patients(200)
    kept = us.keep(us.Score({"a": {"yes": 1, "no": 0}, "b": {"yes": 1, "no": 0}}, cutoffs=[1], labels=[0, 1]), rows)
    for decision, name in ((decision_on(rows), "unswayed-plan-by-outcome"), (kept, "unswayed-kept-plan")):
        plan = decision.plan(stop_at={"positive": 0.8, "negative": 0.99})
        assert plan.stop_at == dict(zip(decision.outcomes, (0.99, 0.8), strict=True))
        plan.save(path := tmp_path / "plan.json")
        assert json.loads(path.read_text())["format"] == name
        for copy in (us.load_plan(path), pickle.loads(pickle.dumps(plan))):
            assert (copy.stop_at, copy.to_dict(), repr(copy)) == (plan.stop_at, plan.to_dict(), repr(plan))


def test_the_first_version_opens_and_the_released_format_takes_no_levels(tmp_path):
    plan = us.load_plan(FIXTURE)
    assert plan.stop_at == {"absent": 0.99, "present": 0.7}
    assert (plan.next({"swab": "positive"}), plan.next({"fever": "negative"})) == (None, "swab")
    (path := tmp_path / "plan.json").write_text(FIXTURE.read_text().replace("-by-outcome", ""))
    with pytest.raises(us.InputError, match='"stop_at" must be a number'):
        us.load_plan(path)


@pytest.mark.parametrize(
    ("stop_at", "message"),
    [
        ({"ill": 0.9}, "none for 'well'"),
        ({}, "names no outcome"),
        ({"il": 0.9, "well": 0.9}, "Did you mean 'ill'"),
        ({"ill": 0.9, "positive": 0.8}, "twice"),
        ({"ill": 90, "well": 0.9}, "write 0.9"),
    ],
)
def test_bad_levels_are_named(stop_at, message):
    with pytest.raises(us.InputError, match=message):
        decision_on(patients(60)).plan(stop_at=stop_at)
