"""Situations in which a plan or a protocol could give a wrong or unsafe result, each with the right one."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from frozen import answers, decision_and_rows
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import unswayed as us
from unswayed.core.floors import allowed_loss
from unswayed.exports.protocols import fingerprint_of

pytestmark = pytest.mark.usefixtures("frozen_once")
RELEASED = Path(__file__).with_name("ladder-tail-protocol.json")
ITEMS = [f"q{n}" for n in range(1, 10)]


@cache
def table(shared, name):
    return pd.read_csv(shared / f"data/tables/{name}.csv", na_values="?").sample(frac=1, random_state=0)


def phq9(cutoff, forces=None):
    return us.Score(ITEMS, cutoffs=[cutoff], labels=["clear", "refer"], forces=forces)


def test_nobody_with_a_forcing_answer_is_cleared(shared):
    rows = table(shared, "phq9")
    decision, later = us.keep(phq9(10, {"q9": {">=2": "refer"}}), rows[:3000]), rows[3000:]
    plan, at_risk = decision.plan(stop_at=0.99), later[later.q9 >= 2]
    for policy in (plan, plan.protocol(max_nodes=200), plan.protocol(shape="ladder"), decision.plan(budget=2)):
        assert {*policy.apply(at_risk).decision} == {"refer"}
        skipped = policy.run(lambda item: None if item == "q9" else 0)
        assert (skipped.decision, skipped.reached) == ("clear", False)
    assert plan.first_test != "q9" and {*decision.short_form(["q1", "q2"]).predict(at_risk)} == {"refer"}
    with pytest.raises(us.InputError, match="'q9' cannot be excluded"):
        decision.plan(stop_at=0.99, exclude="q9")


def test_a_released_ladder_counts_every_answer():
    run = us.load_protocol(RELEASED).run(dict(zip(ITEMS, [0, 1, 2, 1, 0, 3, 0, 3, 0], strict=True)).get)
    assert (run.decision, run.sdp) == ("refer", 1)


def test_a_protocol_gives_complete_rows_the_rules_decision(shared):
    rows = table(shared, "phq9")
    right = np.where((rows.sum(axis=1) >= 10) | (rows.q9 >= 1), "refer", "clear")
    assert (us.load_protocol(RELEASED).predict(rows).decision == right).all()


def test_a_result_that_was_not_asked_for_keeps_a_protocol_from_stopping():
    protocol = us.load_protocol(RELEASED)
    asked = protocol.run(lambda item: 0).evidence
    other = next(item for item in ITEMS if item not in asked)
    assert protocol.next(asked | {other: 0}) is None and protocol.next(asked | {other: 3}) is not None


@pytest.mark.parametrize("cutoff", [10, 15, 20])
@pytest.mark.parametrize(("size", "level"), [(300, 0.95), (300, 0.99), (3000, 0.95)])
def test_no_outcome_of_a_questionnaire_is_given_up(shared, cutoff, size, level):
    rows = table(shared, "phq9")
    referred = rows[3000:][rows[3000:].sum(axis=1) >= cutoff]
    plan = us.keep(phq9(cutoff), rows[:size]).plan(stop_at=level)
    assert (plan.apply(referred).decision == "clear").mean() <= allowed_loss(level)


def test_an_outcome_that_no_row_has_is_still_looked_for():
    rows = answers(300, items=9)
    plan = us.keep(phq9(26), rows[rows.sum(axis=1) < 20]).plan(stop_at=0.95)
    assert plan.run(lambda item: 3).decision == "refer" and len(plan.run(lambda item: 0).tests) == 1
    plan = us.keep(phq9(26), rows[rows.sum(axis=1) < 20]).plan(stop_at={"clear": 0.95, "refer": 0.95})
    assert plan.first_test is None


def test_a_classifier_finds_its_estimators_rare_positives():
    X, y = make_classification(2500, 8, n_informative=4, weights=[0.97], flip_y=0, class_sep=1.5, random_state=1)
    classifier = us.sklearn.AdaptiveClassifier(estimator=LogisticRegression()).fit(X[:1500], y[:1500])
    positives = X[1500:][classifier.estimator_.predict(X[1500:]) == 1]
    assert len(positives) >= 10 and classifier.predict(positives).mean() >= 1 - allowed_loss(0.95)


def test_a_budget_warns_of_an_outcome_that_it_gives_up():
    rows = answers(items=9)
    with pytest.warns(us.InputWarning, match="The plan misses .* decide 'refer'"):
        plan = us.keep(phq9(22), rows).plan(budget=1)
    with pytest.warns(us.InputWarning, match="The protocol misses .* decide 'refer'"):
        protocol = plan.protocol()
    assert plan.among["refer"] < 0.5 and protocol.among["refer"] < 0.5 and "'refer': " in repr(protocol)


def test_frozen_boosted_trees_hand_over_what_they_cannot_decide(shared, monkeypatch):
    monkeypatch.setattr("unswayed.evaluation.calibrating._MOST_HELD", 400)
    rows = table(shared, "credit")[:4000]
    cases = rows.iloc[:, :-1]
    model = LGBMClassifier(n_estimators=40, num_leaves=8, verbose=-1, n_jobs=1).fit(cases[:3000], rows.default[:3000])

    def band(table):
        return np.digitize(model.predict_proba(table)[:, 1], [0.25, 0.5])

    with pytest.warns(us.InputWarning, match="hands over"):
        protocol = us.keep(band, cases[:3000]).plan(stop_at=0.99).protocol(max_nodes=150)
    result = protocol.apply(cases[3000:])
    assert ((result.decision != band(cases[3000:])) & result.decision.notna()).mean() <= 0.01
    assert {*result.cost[result.decision.isna()]} == {len(protocol.features)}


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_a_frozen_counting_rule_leaves_no_item_unasked():
    def counting(rows):
        return ((rows >= 2).sum(axis=1) >= 5) & (rows[["q1", "q2"]] >= 2).any(axis=1)

    later = answers(1000, items=9, seed=1)
    result = us.keep(counting, answers(items=9)).plan(stop_at=0.99).protocol(max_nodes=60).apply(later)
    is_handed_over = result.decision.isna()
    assert (result.cost[is_handed_over] == 9).all() and result.reached[~is_handed_over].all()
    assert (result.decision[counting(later) & ~is_handed_over] == False).sum() <= 0.05 * counting(later).sum()  # noqa: E712


def test_a_released_protocol_takes_a_count_to_be_open_ended(tmp_path):
    """Version 1 took the counts that it had seen for a scale."""
    rows = answers(600, items=2).set_axis(["frail", "falls"], axis=1)
    score = us.Score({"frail": 3, "falls": 2}, cutoffs=[10], labels=["low", "high"], answers=[0, 1, 2, 3])
    us.keep(score, rows).plan(stop_at=1).protocol().save(path := tmp_path / "falls.json")
    record = {key: value for key, value in json.loads(path.read_text()).items() if key not in ("limits", "among")}
    for test in record["tests"]:
        test["column"] = {}
    path.write_text(json.dumps(record | {"version": 1, "fingerprint": fingerprint_of(record)}))
    assert us.load_protocol(path).run({"frail": 0, "falls": 9}.get).decision == "high"


def test_rows_without_any_result_are_learned_from():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.normal(size=(2400, 3))).add_prefix("x").mask(rng.random((2400, 3)) < 0.05)
    cases[rng.random(2400) < 0.15] = np.nan

    def rule(rows):
        return rows.isna().all(axis=1) | (rows["x0"] > 1)

    result = us.keep(rule, cases[:2000]).plan(stop_at=0.99).apply(cases[2000:])
    assert (result.decision != rule(cases[2000:])).mean() <= 0.01


@pytest.mark.parametrize("frozen", [False, True])
def test_logs_of_what_was_asked_give_no_agreement(frozen):
    decision, rows = decision_and_rows("points")
    policy = plan = decision.plan(stop_at=0.9)
    policy = plan.protocol(max_nodes=100) if frozen else plan
    logs = rows.where(np.array([[name in tests for name in rows] for tests in policy.apply(rows).tests]))
    result = us.validate(policy, logs)
    assert (result.agreement, result.among, result.rows) == (None, None, 200) and "cannot be measured" in repr(result)
    mixed, truth = us.validate(policy, pd.concat([logs[:50], rows[50:]])), us.validate(policy, rows).agreement
    assert mixed.agreement <= truth <= mixed.agreement.upper and 30 < mixed.unchecked <= 50
    with pytest.raises(us.InputError, match="only what was asked"):
        decision.plan(agreement=0.9, held_out=logs)


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_rows_with_blanks_are_not_left_out_of_an_agreement(shared):
    plan = us.keep("disease", table(shared, "cleveland"), model="logistic").plan(stop_at=0.99)
    rows = table(shared, "hungarian")
    protocol, full = plan.protocol(max_nodes=200), plan.predict(rows).decision
    result = us.validate(protocol, rows)
    assert result.rows == 294 and result.unchecked > 0
    assert result.agreement is None or result.agreement <= (protocol.apply(rows).decision == full).mean()
