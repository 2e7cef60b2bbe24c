"""Floors by outcome and on the sensitivity, and rows that are set aside for them."""

import json
import pickle
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from enumeration import Truth, naive_networks, names, networks, thresholds
from hypothesis import given, settings
from hypothesis import strategies as st
from past_cases import TESTS, by_hand, decision_on, patients
from scipy.stats import beta, binom
from sklearn.linear_model import LogisticRegression

import unswayed as us
from unswayed.evaluation.checking import Floors, check_of, checked
from unswayed.evaluation.metrics import Metrics, Trial


@pytest.fixture(scope="module")
def decision():
    return decision_on(patients(1000))


@pytest.fixture(scope="module")
def rows():
    return patients(800, seed=1)


def answers(count, seed):
    """Six items from 0 to 3, and a diagnosis that their total follows loosely."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=count)
    items = {f"q{item}": (1 + trait + rng.normal(0, 0.7, count)).round().clip(0, 3) for item in range(6)}
    return pd.DataFrame(items).assign(ill=np.where(trait + rng.normal(0, 0.4, count) > 0.7, "yes", "no"))


ITEMS = [f"q{item}" for item in range(6)]


def bound(hits):
    return beta.ppf(0.05, hits.sum(), len(hits) - hits.sum() + 1)


@settings(max_examples=30)
@given(st.one_of(naive_networks(max_features=4), networks(max_nodes=5)), thresholds, st.sampled_from([0.6, 0.9, 1.0]))
def test_the_set_is_the_cheapest_that_keeps_the_floors(network, threshold, floor):
    features = range(1, len(network.nodes))
    costs = {f"v{test}": 1 + test % 3 for test in features}
    decision = us.Decision(network, "v0", positive="s0", threshold=threshold, features=names(features), costs=costs)
    truth = Truth(network, 0, [0], threshold, features)
    mass, full = truth.table[0] + truth.table[1], truth.full_decision

    def keeps(subset):
        others = tuple(axis for axis, test in enumerate(features) if test not in subset)
        positive, negative = (side.sum(axis=others, keepdims=True) for side in truth.table)
        same = (positive * (1 - threshold) >= negative * threshold * np.exp(-1e-9)) == full
        return all(
            (mass * same)[full == side].sum() >= (least - 1e-9) * mass[full == side].sum()
            for side, least in ((True, floor), (False, 0.5))
        )

    subsets = [subset for size in range(len(features) + 1) for subset in combinations(features, size) if keeps(subset)]
    best = decision.select(agreement={"positive": floor, "negative": 0.5})
    assert (best.reached, best.optimal) == (True, True)
    assert best.cost == min(sum(costs[name] for name in names(subset)) for subset in subsets)


def test_a_kept_rule_gets_a_set_with_no_test_to_spare():
    decision = us.keep(us.Score(ITEMS, cutoffs=[9], labels=["clear", "refer"]), answers(1500, 0))
    best = decision.select(agreement={"refer": 0.8})
    assert best.among["refer"] >= 0.8 and best.reached and not best.optimal and len(best.features) < 6
    for rest in combinations(best.features, len(best.features) - 1):
        assert decision.select(budget=len(rest), require=rest).among["refer"] < 0.8
    assert not decision.select(agreement={"refer": 1}, exclude="q0").reached


@pytest.mark.parametrize("method", ["select", "plan"])
def test_each_floor_is_shown_on_its_own_rows(decision, rows, method):
    found = getattr(decision, method)(agreement={"positive": 0.9, "well": 0.8}, held_out=rows)
    decided = by_hand(decision, rows, found.features) if method == "select" else found.apply(rows).decision.to_numpy()
    full, is_ill, check = by_hand(decision, rows, TESTS), (rows.outcome == "ill").to_numpy(), found.held_out
    assert found.reached and (decided != full).any()
    for label, side, floor in (("ill", full, 0.9), ("well", ~full, 0.8)):
        hits, part = (decided == full)[side], check.among[label]
        assert (part.rows, part.observed, part.asked) == (len(hits), hits.mean(), floor)
        assert part.lower == pytest.approx(bound(hits)) and part.lower >= floor
    assert (check.accuracy, check.full_accuracy) == ((decided == is_ill).mean(), (full == is_ill).mean())
    assert (check.sensitivity.observed, check.full_sensitivity) == (decided[is_ill].mean(), full[is_ill].mean())
    assert check.specificity == (~decided[~is_ill]).mean()
    assert json.loads(json.dumps(found.to_dict()))["held_out"]["among"]["ill"]["asked"] == 0.9
    assert pickle.loads(pickle.dumps(found)).held_out == check


def test_a_floor_tightens_only_the_other_outcomes_stops(decision, rows):
    plan = decision.plan(agreement={"ill": 0.98}, held_out=rows)
    assert plan.stop_at["ill"] == 0.9 < plan.stop_at["well"] < 1
    assert decision.plan(agreement={"ill": 0.98}, stop_at=0.7, held_out=rows).stop_at["ill"] == 0.7
    assert decision.plan(agreement={"well": 0.98}, held_out=rows).stop_at["well"] == 0.9
    measured = decision.plan(stop_at={"ill": 0.7, "well": 0.95}, held_out=rows)
    assert (measured.stop_at, measured.held_out.asked) == ({"well": 0.95, "ill": 0.7}, None)


@pytest.mark.filterwarnings("ignore:The held-out rows cannot show")
def test_several_floors_on_a_long_ladder_are_missed_no_more_often_than_one():
    rng, reference, floors = np.random.default_rng(0), np.arange(400) % 2, Floors(None, (0.9, 0.9))
    ladder = [(1.0, 1.0), *[(0.899, 1.0), (1.0, 0.899)] * 10]

    def check(shares):
        decided = reference ^ (rng.random(400) >= np.take(shares, reference))
        return check_of(
            Metrics(Trial.of_decisions(np.arange(400), decided, reference, np.ones((400, 1))), "ab"), floors
        )

    assert 0.01 < np.mean([min(checked(ladder, check)[0]) < 0.9 for _ in range(1000)]) <= 0.05


@pytest.mark.parametrize("method", ["select", "plan"])
def test_too_few_rows_of_an_outcome_say_how_many_it_takes(decision, rows, method):
    with pytest.warns(us.InputWarning, match="it takes 149 rows that all tests decide 'ill'"):
        short = getattr(decision, method)(agreement={"ill": 0.98}, held_out=rows[:200])
    assert (short.reached, short.held_out.among["ill"].rows_needed) == (False, 149)
    with pytest.warns(us.InputWarning, match="They have no such case, and it takes at least 59"):
        none = getattr(decision, method)(budget=2, sensitivity=0.95, held_out=rows[rows.outcome == "well"])
    assert none.to_dict()["held_out"]["sensitivity"]["observed"] is None


@pytest.mark.parametrize("goal", [{"budget": 3}, {"agreement": 0.9}, {"agreement": {"ill": 0.9}}, {}])
@pytest.mark.parametrize("method", ["select", "plan"])
def test_a_sensitivity_lowers_a_networks_threshold(decision, rows, method, goal):
    found, is_ill = getattr(decision, method)(**goal, sensitivity=0.88, held_out=rows), rows.outcome == "ill"
    moved = decision_on(patients(1000), threshold=found.held_out.threshold)
    decided = by_hand(moved, rows, found.features) if method == "select" else found.apply(rows).decision.to_numpy()
    assert found.reached and moved.threshold < 0.5 == decision.threshold
    assert found.held_out.sensitivity.lower == pytest.approx(bound(decided[is_ill])) and bound(decided[is_ill]) >= 0.88
    assert found.held_out.observed == (decided == by_hand(moved, rows, TESTS)).mean()
    assert found.held_out.specificity > 0.5


def test_a_threshold_that_finds_enough_stays(decision, rows):
    assert decision.plan(stop_at=0.99, sensitivity=0.6, held_out=rows).threshold == 0.5


def test_a_sensitivity_moves_a_cut_off_and_the_protocol_is_held_to_it(tmp_path):
    decision, later = us.keep(us.Score(ITEMS, cutoffs=[12]), answers(1500, 0)), answers(1000, 1)
    plan = decision.plan(stop_at=1, sensitivity=0.9, held_out=later, target="ill")
    totals = later[ITEMS].sum(axis=1)[later.ill == "yes"]
    cutoff = max(cutoff for cutoff in range(13) if bound(totals >= cutoff) >= 0.9)
    assert (plan.held_out.threshold, plan.outcomes) == (cutoff, (f"<{cutoff}", f">={cutoff}"))
    plan.protocol(held_out=answers(1000, 2), target="ill").save(tmp_path / "protocol.json")
    check = us.load_protocol(tmp_path / "protocol.json").held_out
    other = answers(1000, 2).query("ill == 'yes'")[ITEMS].sum(axis=1)
    assert (check.sensitivity.asked, check.sensitivity.observed) == (0.9, (other >= cutoff).mean())
    assert [*check.among] == [*plan.outcomes]


@pytest.mark.parametrize("labels", [("no", "yes"), ("well", "ill")])
def test_a_sensitivity_moves_a_classifiers_threshold_toward_the_positive_class(labels):
    training, later = (
        frame.assign(ill=np.take(labels, frame.ill == "yes")) for frame in (answers(600, 0), answers(400, 1))
    )
    model = LogisticRegression().fit(training[ITEMS], training.ill)
    plan = us.keep(model, training[ITEMS]).plan(
        budget=2, sensitivity=0.85, held_out=later, target="ill", positive=labels[1]
    )
    found = plan.apply(later).decision[later.ill == labels[1]] == labels[1]
    assert plan.held_out.sensitivity.observed == found.mean() and bound(found) >= 0.85
    assert (plan.threshold < 0.5) == (labels[1] == model.classes_[1]) and plan.threshold != 0.5


def test_the_checked_sensitivity_holds_on_the_population(decision):
    population = patients(5000, seed=2)
    ill = population[population.outcome == "ill"]
    known = {}

    def truth(plan):
        if plan.threshold not in known:
            known[plan.threshold] = plan.apply(ill).decision.mean()
        return known[plan.threshold]

    asked = truth(decision.plan(stop_at=0.95)) + 1e-3  # the hardest place for it: the own threshold falls just short
    samples = (population.sample(200, replace=True, random_state=seed) for seed in range(25))
    plans = [decision.plan(stop_at=0.95, sensitivity=asked, held_out=sample) for sample in samples]
    assert sum(plan.reached and truth(plan) < asked for plan in plans) <= binom.ppf(0.99, 25, 0.05)


def test_bad_floors_are_named(decision, rows):
    table = answers(100, 0)
    function, bands = us.keep(lambda frame: frame.q0 > 1, table[ITEMS]), us.keep(us.Score(ITEMS, cutoffs=[4, 9]), table)
    later = answers(100, 1)
    for call, message in [
        (lambda: decision.plan(stop_at=0.9, sensitivity=0.9), "Give those in held_out"),
        (lambda: decision.select(budget=1, sensitivity=1, held_out=rows), "below 1"),
        (lambda: decision.select(agreement={"ill": 1}, held_out=rows), "below 1"),
        (lambda: decision.plan(agreement={"sick": 0.9}, held_out=rows), "Unknown outcome 'sick'"),
        (lambda: decision.plan(sensitivity=0.9, held_out=rows.drop(columns="outcome")), "need a column"),
        (lambda: function.plan(sensitivity=0.9, held_out=later, target="ill"), "no probability"),
        (lambda: bands.plan(sensitivity=0.9, held_out=later.assign(band="<4"), target="band"), "two outcomes"),
    ]:
        with pytest.raises(us.InputError, match=message):
            call()


@given(
    st.lists(st.sampled_from(["a", "b", "B", None]), min_size=10, max_size=60), st.floats(0.1, 0.9), st.integers(0, 9)
)
def test_rows_are_set_aside_in_proportion(values, share, seed):
    frame = pd.DataFrame({"kind": values})
    training, later = us.hold_out(frame, share, by="kind", seed=seed)
    assert sorted([*training.index, *later.index]) == [*frame.index] and later.index.is_monotonic_increasing
    kinds = pd.Series([str(value).lower() for value in values])
    for kind, count in kinds.value_counts().items():
        assert abs((kinds[later.index] == kind).sum() - share * count) <= 1 + 1e-9
    assert later.equals(us.hold_out(frame, share, by=values, seed=seed)[1])


def test_another_seed_sets_other_rows_aside(rows):
    assert not us.hold_out(rows)[1].equals(us.hold_out(rows, seed=1)[1])
    for arguments, message in [((rows, 30), "write 0.3"), ((rows[:1], 0.3), "too few")]:
        with pytest.raises(us.InputError, match=message):
            us.hold_out(*arguments)


def test_a_poor_full_decision_is_warned_of(decision, rows):
    timid = decision_on(patients(1000), threshold=0.9995)
    with pytest.warns(us.InputWarning, match="itself poor: it finds only .* 'outcome' is 'ill'"):
        timid.select(budget=2, held_out=rows)
    shuffled = rows.assign(outcome=rows.outcome.sample(frac=1, random_state=0).to_numpy())
    with pytest.warns(us.InputWarning) as caught:
        decision.plan(budget=2, held_out=shuffled)
    assert any("always saying 'well' would be right" in str(warning.message) for warning in caught)
    with warnings.catch_warnings(action="error"):
        assert decision.plan(budget=2, held_out=rows).held_out.full_accuracy > 0.75
