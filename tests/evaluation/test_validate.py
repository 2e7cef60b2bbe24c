"""`validate` against figures worked out in other ways, and its page."""

import json
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from past_cases import TESTS, by_hand, decision_on, patients
from scipy.optimize import minimize
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

import unswayed as us

YES = {"yes": 1, "no": 0}


@pytest.fixture(scope="module")
def decision():
    return decision_on(patients(1000), costs=dict(zip(TESTS, [1, 2, 3, 1, 1, 0.5], strict=True)))


@pytest.fixture(scope="module")
def plan(decision):
    return decision.plan(stop_at=0.9)


@pytest.fixture(scope="module")
def rows():
    return patients(300, seed=1, gaps=0.03).assign(site=np.arange(300) % 2)


def exactly(hits):
    return pytest.approx((hits.mean(), *binomtest(int(hits.sum()), len(hits)).proportion_ci()))


def ends(figure):
    return figure.value, figure.lower, figure.upper


def test_counts_and_intervals_are_those_of_the_rows(decision, plan):
    rows = patients(300, seed=1, gaps=0.1).assign(site=np.arange(300) % 2)  # more blanks than are usual
    whole = us.validate(plan, rows, by="site")
    assert [*whole.groups] == [0, 1]
    for result, part in [(whole, rows), *((group, rows[rows.site == site]) for site, group in whole.groups.items())]:
        played, full, is_ill = plan.apply(part), by_hand(decision, part, TESTS), (part.outcome == "ill").to_numpy()
        says = played.decision.to_numpy()
        assert result.counts == pd.crosstab(part.outcome, np.where(says, "ill", "well")).to_dict("index")
        assert (result.rows, result.left_out, result.target, result.positive) == (len(part), 0, "outcome", ("ill",))
        assert (result.mean_cost, result.mean_tests) == pytest.approx(
            (played.cost.mean(), played.tests.map(len).mean())
        )
        assert result.tests["b"] == pytest.approx(np.mean(["b" in tests for tests in played.tests]))
        right = says == is_ill
        shares = {"accuracy": right, "sensitivity": right[is_ill], "ppv": right[says]}
        shares |= {"specificity": right[~is_ill], "npv": right[~says], "full_sensitivity": full[is_ill]}
        for name, hits in shares.items():
            assert ends(getattr(result, name)) == exactly(hits), name
        is_sparse = 2 * part[list(TESTS)].isna().sum(axis=1) > len(TESTS) - played.tests.map(len)
        unchecked = (is_sparse & (played.sdp_lower < 1)).to_numpy()
        assert result.unchecked == unchecked.sum()
        for figure, among in ((result.agreement, np.ones(len(part), bool)), (result.among["ill"], full)):
            is_shown = (says == full) & ~unchecked
            assert figure == pytest.approx(is_shown[among].mean())
            assert figure.lower == pytest.approx(exactly(is_shown[among | unchecked]).expected[1])
            assert figure.upper == pytest.approx(exactly((is_shown | unchecked)[among]).expected[2])
    assert pickle.loads(pickle.dumps(whole)) == whole
    assert json.loads(json.dumps(whole.to_dict(), allow_nan=False))["groups"]["1"]["rows"] == 150


def test_the_measures_of_probabilities_match_their_definitions(plan, rows):
    result, played, y = us.validate(plan, rows), plan.apply(rows), (rows.outcome == "ill").to_numpy()
    p = played.probability.to_numpy()
    wins = np.where(np.abs(p[y, None] - p[~y]) < 1e-12, 0.5, p[y, None] > p[~y])
    half = 1.959964 * np.sqrt(wins.mean(axis=1).var(ddof=1) / y.sum() + wins.mean(axis=0).var(ddof=1) / (~y).sum())
    assert result.auc == pytest.approx(wins.mean()) and half < result.auc - result.auc.lower < 2 * half
    design = np.column_stack([np.ones(len(p)), np.log(p / (1 - p))])
    fitted = minimize(lambda b: np.logaddexp(0, design @ b).sum() - y @ design @ b, np.zeros(2)).x
    q = 1 / (1 + np.exp(-design @ fitted))
    half = 1.959964 * np.sqrt(np.linalg.inv(design.T * q * (1 - q) @ design)[1, 1])
    assert ends(result.calibration_slope) == pytest.approx((fitted[1], fitted[1] - half, fitted[1] + half), rel=1e-4)
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    assert result.calibration["observed"] == pytest.approx(observed)
    assert result.calibration["predicted"] == pytest.approx(predicted)
    assert result.brier == pytest.approx(((p - y) ** 2).mean())
    at = result.net_benefit["threshold"].index(0.2)
    for way, acts in {"probability": p >= 0.2, "decision": played.decision, "treat_all": p >= 0}.items():
        assert result.net_benefit[way][at] == pytest.approx(((acts & y).sum() - (acts & ~y).sum() / 4) / len(y))


def test_the_first_outcome_can_be_the_positive_one(plan, rows):
    usual, turned = us.validate(plan, rows), us.validate(plan, rows, positive="well")
    assert (turned.sensitivity, turned.ppv, turned.positive) == (usual.specificity, usual.npv, ("well",))
    assert (turned.auc, turned.calibration_slope) == pytest.approx((usual.auc, usual.calibration_slope))


def test_a_group_without_positives_or_without_truth_gives_none(plan, rows, tmp_path):
    table = rows.assign(ward=np.where(rows.outcome == "well", "A", "B"), outcome=rows.outcome.mask(rows.index < 9))
    table.loc[:8, "ward"] = None
    result = us.validate(plan, table, by="ward")
    healthy, unknown = result.groups["A"], result.groups["(blank)"]
    assert (healthy.sensitivity, healthy.auc, healthy.calibration_slope) == (None, None, None)
    assert healthy.specificity == result.specificity
    assert (unknown.rows, unknown.accuracy, unknown.calibration) == (9, None, None)
    assert "9 rows have no true outcome" in " ".join(result.notes) and "ward=(blank)" in repr(result)
    bare = us.validate(plan, rows.drop(columns="outcome"))
    assert (bare.counts, bare.accuracy, bare.agreement) == (None, None, us.validate(plan, rows).agreement)
    us.write_validation(bare, tmp_path / "bare.html")
    assert "No true outcome was given" in (tmp_path / "bare.html").read_text()


def test_a_score_leaves_out_the_rows_that_its_blanks_leave_open(rows):
    score = us.Score(dict.fromkeys("abc", YES), cutoffs=[2], labels=["clear", "refer"])
    result, says = us.validate(score, rows, "outcome", positive="ill"), pd.Series(score.predict(rows))
    assert result.counts == pd.crosstab(rows.outcome, says).to_dict("index")
    assert (result.left_out, result.agreement, result.calibration) == (says.isna().sum(), None, None)
    assert result.left_out and 0.85 < result.auc < 0.95
    for truth in (
        rows.outcome == "ill",
        1.0 * (rows.outcome == "ill"),
        rows.outcome.map({"ill": " Yes", "well": "no"}),
    ):
        assert us.validate(score, rows.assign(outcome=truth), "Outcome").sensitivity == result.sensitivity


def test_three_outcomes_have_counts_and_on_request_a_sensitivity():
    table, score = {"x": [0, 1, 2, 2, 1], "truth": [*"abcba"]}, us.Score(["x"], cutoffs=[1, 2], labels=[*"abc"])
    result = us.validate(score, table, "truth")
    assert (result.counts["b"], result.accuracy, result.sensitivity) == ({"a": 0, "b": 1, "c": 1}, 0.6, None)
    result = us.validate(score, table, "truth", positive=["b", "c"])
    assert (result.sensitivity, result.specificity, result.auc) == (1, 0.5, pytest.approx(5.5 / 6))


def test_a_protocol_is_measured_by_its_own_decisions(decision, plan, rows):
    protocol, complete = plan.protocol(), rows.dropna()
    result, says = us.validate(protocol, complete), protocol.apply(complete).decision.to_numpy()
    assert ends(result.sensitivity) == exactly(says[complete.outcome == "ill"])
    assert ends(result.agreement) == exactly(says == by_hand(decision, complete, TESTS))
    assert protocol.fingerprint in result.policy and result.mean_cost == pytest.approx(
        protocol.apply(complete).cost.mean()
    )


@pytest.mark.parametrize("kind", ["bins", "gaussian", "kept", "protocol"])
def test_notes_name_the_tests_that_differ_from_training_and_no_others(kind):
    training, rng = patients(500), np.random.default_rng(7)
    training["e"] = training.e.mask(rng.random(500) < 0.5)
    if kind in ("kept", "protocol"):
        policy = us.keep("outcome", training, model="logistic", positive="ill").plan(budget=1)
        policy = policy.protocol() if kind == "protocol" else policy
    else:
        policy = us.Decision(us.fit(training, "outcome", numeric=kind), "outcome", positive="ill").plan(budget=1)
    later = patients(200, seed=1).assign(e=lambda frame: frame.e.mask(rng.random(200) < 0.55))

    def named(table):
        notes = us.validate(policy, table).notes
        return [found.groups() for note in notes if (found := re.match(r"'(\w+)' is (mostly blank|\w+)", note))]

    assert named(later) == []
    shifted = later.drop(columns="d").assign(age=later.age + 12, c=later.c.mask(rng.random(200) < 0.7, "yes"))
    assert named(shifted) == [("d", "mostly blank"), ("c", "distributed"), ("age", "distributed")]
    assert kind == "protocol" or "learned from" in us.validate(policy, training).notes[0]


def test_a_cleveland_protocol_names_what_hungary_lacks(shared):
    tables = shared / "data" / "tables"
    protocol = (
        us.Decision(us.fit(tables / "cleveland.csv", "disease"), "disease", positive="yes").plan(budget=3).protocol()
    )
    notes = " ".join(us.validate(protocol, tables / "hungarian.csv").notes)
    assert "'ca' is mostly blank: in 99%" in notes and "'thal' is mostly blank: in 90%" in notes


def test_evaluate_has_the_same_measures():
    frame = patients(200).assign(fold=np.arange(200) % 2)
    with warnings.catch_warnings(action="ignore"):
        result = us.evaluate(frame, "outcome", positive="ill", budget=2, folds="fold")
    parts = [
        (decision_on(frame[frame.fold != fold].drop(columns="fold")), frame[frame.fold == fold]) for fold in (0, 1)
    ]
    for way, budget in ((result.plan, {"budget": 2}), (result.all_features, {"budget": 9, "require": TESTS})):
        played = pd.concat([decision.plan(**budget).apply(rows) for decision, rows in parts]).sort_index()
        y, p = (frame.outcome == "ill").to_numpy(), played.probability.to_numpy()
        assert (way.ppv, *way.intervals["ppv"]) == exactly(y[played.decision])
        assert way.counts["ill"]["well"] == (y & ~played.decision).sum()
        assert way.brier == pytest.approx(((p - y) ** 2).mean())
        assert way.auc == pytest.approx(((p[y, None] > p[~y]) + 0.5 * (p[y, None] == p[~y])).mean(), abs=0.002)


def test_bad_requests_are_named(decision, plan, rows):
    score = us.Score(dict.fromkeys("abc", YES), cutoffs=[2])
    for arguments, options, message in [
        ((decision, rows), {}, "not a Decision"),
        ((plan, rows[:0]), {}, "no rows"),
        ((plan, rows[["outcome"]]), {}, "no result of any test"),
        ((plan, rows, "outcom"), {}, "Did you mean 'outcome'"),
        ((plan, rows), {"by": "age"}, "up to 50 groups"),
        ((score, rows, "outcome"), {}, "Say in positive"),
        ((score, rows, "outcome"), {"positive": "il"}, "Did you mean 'ill'"),
        ((score, rows), {"positive": "ill"}, "Name its column"),
    ]:
        with pytest.raises(us.InputError, match=message):
            us.validate(*arguments, **options)


def test_the_page_is_the_same_each_time_and_keeps_names_as_text(plan, rows, tmp_path):
    table = rows.assign(site=rows.site.map({0: "<script>alert(1)</script>", 1: 'a"b'}))
    pages = []
    for name in ("one.html", "two.html"):
        us.write_validation(result := us.validate(plan, table, by="site"), tmp_path / name, title="<b>Site</b>")
        pages.append((tmp_path / name).read_text(encoding="utf-8"))
    page = pages[0]
    assert page == pages[1] and page.count("<picture>") == 2 and f"{result.sensitivity:.1%}" in page
    assert (
        "<script" not in page
        and "&lt;script&gt;" in page
        and "<b>Site" not in page
        and "http" not in page.replace("http-equiv", "")
    )
    with pytest.raises(us.InputError, match=r"ends in '\.html'"):
        us.write_validation(result, tmp_path / "cases.csv")


def test_a_middle_zone_is_no_mistake_and_takes_its_own_level(rows, tmp_path):
    zones = decision_on(patients(1000), threshold=[0.002, 0.998])
    plan = zones.plan(stop_at=dict(zip(zones.outcomes, (0.99, 0.8, 0.95), strict=True)))
    plan.save(tmp_path / "plan.json")
    assert us.load_plan(tmp_path / "plan.json").stop_at == plan.stop_at
    with warnings.catch_warnings(action="error"):
        result = us.validate(plan, rows)
    assert result.decisions[zones.outcomes[1]] > len(rows) / 2 and result.sensitivity is None


def test_by_takes_several_columns_and_bands_of_a_number():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 2, (300, 3)), columns=["a", "b", "ill"])
    rows = rows.assign(sex=rng.choice(["f", "m"], 300), age=rng.integers(18, 90, 300).astype(float))
    rows.loc[:9, "age"], score = np.nan, us.Score(["a", "ill"], cutoffs=[1])
    result = us.validate(score, rows, "ill", by=["sex", {"age": [40, 65]}])
    assert result.by == "sex,age" and [*result.groups][:4] == ["f,<40", "f,40..65", "f,>=65", "f,(blank)"]
    alone = us.validate(score, rows.query("sex == 'm' and 40 <= age < 65"), "ill")
    assert (
        result.groups["m,40..65"].counts == alone.counts and sum(group.rows for group in result.groups.values()) == 300
    )
    assert [*us.validate(score, rows, "ill", by={"age": 40}).groups] == ["<40", ">=40", "(blank)"]
    for by, said in (
        ("age", r"as in by=\{'age': \[4\d"),
        ({"sex": 1}, "'f', which is no number"),
        ({"age": [5, 4]}, "rising"),
    ):
        with pytest.raises(us.InputError, match=said):
            us.validate(score, rows, "ill", by=by)
