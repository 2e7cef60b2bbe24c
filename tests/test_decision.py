import json
import pickle

import numpy as np
import pytest
from enumeration import like_features, naive_network

import unswayed as us
from unswayed.networks import arguments

TESTS = {"test": ["swab", "scan", "fever"], "sensitivity": [0.8, 0.95, 0.7], "specificity": [0.9, 0.8, 0.6]}


def decide(study_size=None, **options):
    sizes = {} if study_size is None else {"n_present": [study_size] * 3, "n_absent": [study_size] * 3}
    network = us.from_accuracies(TESTS | sizes, prevalence=0.3)
    return us.Decision(network, options.pop("target", "condition"), **{"positive": "present"} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "conditon"}, "Did you mean 'condition'"),
        ({"positive": "presnt"}, "Did you mean 'present'"),
        ({"positive": [None]}, "Unknown state"),
        ({"positive": ["present", "absent"]}, "some not"),
        *(({"threshold": bad}, "above 0 and below 1") for bad in (0, 1, -0.1, 50, float("nan"), "0.3", True)),
        ({"threshold": 0.3, "stakes": (1, 4)}, "not both"),
        ({"threshold": 0.5, "stakes": (1, 4)}, "set it to 0.2"),
        ({"stakes": (1, 0)}, "false negative must be a number above 0"),
        ({"stakes": 3}, "two costs"),
        ({"stakes": {"fp": 1, "fn": 2}}, "false_positive"),
        ({"features": ["swab", "condition"]}, "cannot be one of the features"),
        ({"costs": {"swab": -1, "scan": 1, "fever": 1}}, "at least 0"),
        ({"costs": {"swab": 1, "scan": 1}}, "leave out 'fever'"),
        ({"costs": {"swab": 1, "scan": 1, "fevr": 1}}, "Did you mean 'fever'"),
        ({"seed": -1}, "seed"),
        ({"precision": 0}, "precision"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_wrong_setting_is_named(options, message):
    with pytest.raises(us.InputError, match=message):
        decide(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a budget or an agreement"),
        ({"budget": 1, "agreement": 0.9}, "either a budget or an agreement"),
        ({"budget": -1}, "budget must be a number at least 0"),
        ({"agreement": 95}, "at most 1"),
        ({"budget": 1, "criterion": "robust"}, "Did you mean 'robustness'"),
        ({"budget": 1, "method": "papers"}, "Did you mean 'paper'"),
        ({"budget": 1, "method": "paper", "criterion": "utility"}, "robustness' only"),
        ({"budget": 1, "require": ["swab", "scan"]}, "cost 2, which is over the budget of 1"),
        ({"budget": 1, "require": "swab", "exclude": "swab"}, "both required and excluded"),
        ({"budget": 1, "exclude": ["swap"]}, "Did you mean 'swab'"),
        ({"budget": 1, "evidence": {"swab": "positiv"}}, "Did you mean 'positive'"),
        ({"budget": 1, "evidence": {"condition": "present"}}, "cannot be part of the evidence"),
        ({"budget": 1, "evidence": ["swab"]}, "maps variables to values"),
    ],
)
def test_a_wrong_request_is_named(options, message):
    with pytest.raises(us.InputError, match=message):
        decide().select(**options)


def test_impossible_evidence_is_refused():
    decision = us.Decision(naive_network(0.5, [[[1, 0], [0, 1]]] * 3), "v0", positive="s0")
    for ask in (decision.assess, lambda evidence: decision.select(budget=1, evidence=evidence)):
        with pytest.raises(us.InputError, match=r"(?i)impossible"):
            ask({"v1": "s0", "v2": "s1"})


def test_too_many_features_are_refused(monkeypatch):
    monkeypatch.setattr(arguments, "MAX_FEATURES", 2)
    with pytest.raises(us.TooLarge, match="up to 2 features"):
        decide()


def test_the_stakes_set_the_threshold():
    assert decide(stakes=(1, 4)).threshold == decide(stakes={"false_negative": 4, "false_positive": 1}).threshold == 0.2


def test_one_half_may_be_given_where_it_contradicts_nothing():
    assert decide().threshold == decide(threshold=0.5, stakes=(3, 3)).threshold == 0.5
    likeliest = decide(positive=None, threshold=0.5)
    assert likeliest.threshold is None and likeliest.outcomes == decide(positive=None).outcomes


def test_a_budget_is_met_with_a_tolerance():
    best = decide(costs={"swab": 0.1, "scan": 0.2, "fever": 5}).select(budget=0.3)
    assert (best.features, best.cost) == (("swab", "scan"), 0.3)


def test_evidence_pays_for_its_group():
    costs = {"feature": TESTS["test"], "cost": [1, 2, 4], "group": ["lab", "lab", None], "group_cost": [10, 10, None]}
    decision = decide(costs=costs)
    assert (decision.cost(), decision.cost(["scan"]), decision.cost(["scan"], evidence={"swab": "positive"})) == (
        17,
        12,
        2,
    )


def test_assess_weighs_the_two_risks():
    assert decide().assess({"swab": "positive"}).parameter_risk is None
    doubtful = decide(study_size=6).assess({"swab": "negative", "scan": "positive", "fever": "positive"})
    assert doubtful.test_risk == 0 and 0.2 < doubtful.parameter_risk < 0.6
    assert doubtful.interval[0] < doubtful.probability < doubtful.interval[1]
    assert doubtful.advice.startswith("More training cases")
    untested = decide(study_size=5000).assess({"scan": "positive"})
    assert untested.parameter_risk < 0.01 < untested.test_risk and untested.advice.startswith("More tests")


def test_the_interval_of_a_selection_narrows_with_the_study():
    small, large = (decide(study_size=size).select(budget=1, coverage=0.9) for size in (30, 30_000))
    assert small.interval[0] < large.interval[0] < large.expected_sdp < large.interval[1] < small.interval[1]
    with pytest.warns(us.InputWarning, match="no counts"):
        assert decide().select(budget=1, coverage=0.9).interval is None


def test_two_thousand_observed_features_give_a_finite_answer():
    decision = us.Decision(like_features(2003), "v0", positive="s0")
    for states in (["s0"], ["s0", "s1"]):
        assessment = decision.assess({f"v{index}": states[index % len(states)] for index in range(1, 2001)})
        assert np.isfinite(assessment.probability) and 0.4 < assessment.sdp <= 1


def test_results_survive_json_and_pickle():
    decision = decide(study_size=50)
    frontier = decision.frontier()
    assert [selection.cost for selection in frontier] == [0, 1, 2]
    for result in (frontier, frontier[1], decision.assess(), decision.best_threshold(["scan"])):
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == pickle.loads(pickle.dumps(result)).to_dict()
    assert pickle.loads(pickle.dumps(decision)).select(budget=1) == frontier[1]


def test_without_time_for_the_interval_the_set_still_comes_back():
    with pytest.warns(us.InputWarning, match="interval is left out"):
        best = decide(study_size=30).select(budget=1, coverage=0.9, time_limit=0)
    assert (len(best.features), best.interval, best.stopped) == (1, None, "time_limit")
