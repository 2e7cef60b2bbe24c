"""Classifiers, functions and fitted rules: what they are given, and what is refused."""

import json
import pickle
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from uncalibrated import no_folds, uncalibrated

import unswayed as us


def applicants(rows, seed=0):
    rng = np.random.default_rng(seed)
    means = rng.normal(size=rows)
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=rows),
            "income": np.exp(means + 0.3 * rng.normal(size=rows)),
            "debts": rng.poisson(np.exp(-0.5 * means)),
            "job": pd.Categorical(rng.choice(["none", "part", "full"], rows), ["none", "part", "full", "unused"], True),
            "town": rng.choice(["Ely", "ely", "?"], rows),
            "owner": means + rng.normal(size=rows) > 0,
            "savings": (np.exp(means) * (rng.random(rows) < 0.4)).astype("float32"),
        }
    )
    return frame, np.where(
        2 * means - 0.7 * frame.debts + (frame.job == "full") + rng.logistic(size=rows) > 0, "lend", "refuse"
    )


X, Y = applicants(1500)
LATER, LATER_Y = applicants(300, seed=1)
NUMBERS = ["noise", "income", "debts", "savings"]


def lender(frame):
    return np.where((frame.income > 1) & (frame.debts < 2) | (frame.job == "full") & frame.owner, "lend", "refuse")


@pytest.fixture(scope="module")
def pipeline():
    columns = make_column_transformer((OneHotEncoder(), ["job", "town"]), remainder=StandardScaler())
    return make_pipeline(columns, LogisticRegression()).fit(X, Y)


def test_a_function_gets_few_large_frames_like_the_cases():
    sizes = []

    def rule(frame):
        pd.testing.assert_series_equal(frame.dtypes, X.dtypes, check_index_type=False)
        assert set(frame.town) <= set(X.town) and "unused" not in set(frame.job)
        sizes.append(len(frame))
        return lender(frame)

    plan = us.keep(rule, X).plan(stop_at=0.99)
    played = plan.apply(LATER)
    assert len(sizes) < len(LATER) / 2 and np.mean(sizes) > 1000
    assert (played.decision == lender(LATER)).mean() >= 0.99 and played.cost.mean() < 3.1
    assert (played.sdp[played.sdp_guarantee == "sampled"] < 1).all() and played.probability.isna().all()
    assert plan.expected_cost == pytest.approx(played.cost.mean(), rel=0.12)


def test_a_pipeline_is_kept_and_a_whole_case_has_its_own_decision(pipeline):
    decision = us.keep(pipeline, X.assign(outcome=Y))
    assert (decision.outcomes, decision.features, decision.network) == (("lend", "refuse"), tuple(X), None)
    whole = decision.plan(stop_at=1).apply(LATER[:40])
    assert (whole.decision == pipeline.predict(LATER[:40])).all() and (whole.sdp_guarantee == "exact").all()
    assert whole.probability.tolist() == pytest.approx(pipeline.predict_proba(LATER[:40])[:, 1], abs=1e-6)
    found = uncalibrated(decision).assess({"income": 2.0})
    assert (
        found.decision == "lend"
        and found.sdp.upper - found.sdp.lower <= 0.0101
        and sum(found.chances.values()) == pytest.approx(1, abs=1e-3)
    )
    ranks = decision.rank()
    assert list(ranks) == ["feature", "cost", "value", "value_per_cost"] and ranks.feature[0] == "income"
    assert {"noise", "town"} == set(ranks.feature[-2:])


@no_folds()
def test_costs_and_groups_steer_a_plan_and_a_budget_holds(pipeline):
    costs = pd.DataFrame({"feature": list(X), "cost": 1.0}).assign(
        group=[None, "bank", None, None, None, None, "bank"], group_cost=[None, 30, *[None] * 4, 30]
    )
    decision = us.keep(pipeline, X, costs=costs)
    assert decision.plan(stop_at=0.9).first_test in ("debts", "owner")
    assert decision.plan(budget=3).apply(LATER).cost.max() <= 3
    played = decision.plan(stop_at=0.9, require="noise", exclude="debts").apply(LATER[:50])
    assert all(tests[0] == "noise" and "debts" not in tests for tests in played.tests)


@no_folds()
def test_budgeted_plans_and_sets_take_the_telling_tests(pipeline):
    decision, full = us.keep(pipeline, X), pipeline.predict(LATER)
    assert (decision.plan(budget=1).apply(LATER).tests == ("income",)).all()
    assert (decision.plan(budget=3).apply(LATER).decision == full).mean() > 0.93
    best = decision.select(budget=2, held_out=LATER)
    assert best.features == ("income", "debts") and best.held_out.observed == pytest.approx(best.expected_sdp, abs=0.04)
    assert decision.select(agreement=0.8).features == ("income",) and set(best.among) == {"lend", "refuse"}
    with pytest.raises(us.InputError, match="cannot check it"):
        decision.select(budget=2, held_out=X[::-1])


def test_a_threshold_and_a_positive_class(pipeline):
    decision = us.keep(pipeline, X, threshold=0.8, positive="lend")
    assert (decision.outcomes, decision.threshold, decision.positive) == (("refuse", "lend"), 0.8, ("lend",))
    decided = decision.plan(stop_at=1).apply(LATER[:30]).decision == "lend"
    assert (decided == (pipeline.predict_proba(LATER[:30])[:, 0] >= 0.8)).all()


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosters_with_categories_and_three_classes(library):
    module = import_module(library)
    frame, classes = (
        X.drop(columns="town").rename(columns={"income": "net income"}),
        np.digitize(X.income - X.debts, [-0.5, 1]),
    )
    options = {"n_estimators": 10, "n_jobs": 1}
    model = (
        module.LGBMClassifier(verbose=-1, **options)
        if library == "lightgbm"
        else module.XGBClassifier(enable_categorical=True, **options)
    )
    decision = us.keep(model.fit(frame[:1000], classes[:1000]), frame[:1000])
    played, found = decision.plan(stop_at=0.95).apply(frame[1000:1100]), decision.assess()
    assert (played.decision == model.predict(frame[1000:1100])).mean() >= 0.95 and played.decision.dtype.kind == "i"
    assert (found.is_positive, found.probability, decision.positive, list(found.chances)) == (
        None,
        None,
        None,
        [0, 1, 2],
    )


@no_folds()
def test_arrays_and_polars_frames_stay_what_they_are():
    import polars as pl

    values = X[NUMBERS].to_numpy()
    model = SVC().fit(values[:300], Y[:300])
    assert (
        us.keep(model, values[:300]).plan(stop_at=1).apply(values[:10]).decision == model.predict(values[:10])
    ).all()
    decision = us.keep(
        lambda frame: frame.select(pl.col("income") > 1).to_series(), pl.DataFrame(X[NUMBERS].to_dict("list"))
    )
    assert decision.outcomes == (False, True) and decision.plan(stop_at=0.9).first_test == "income"


def with_blanks(frame):
    return frame[NUMBERS].assign(income=frame.income.mask(frame.noise > 1))


def test_a_blank_is_a_result_to_a_rule_that_takes_one():
    model = HistGradientBoostingClassifier(max_iter=10).fit(with_blanks(X), np.where(X.noise > 1, "refuse", Y))
    plan, rows = us.keep(model, with_blanks(X)).plan(stop_at=1), with_blanks(LATER)[:30]
    played = plan.apply(rows)
    assert (played.decision == model.predict(rows)).all() and (played.sdp == 1).all()
    assert (played.cost == rows.shape[1]).all()  # A test that finds nothing is paid for too.


@no_folds()
def test_a_blank_is_averaged_over_for_a_rule_that_takes_none():
    model = LogisticRegression().fit(X[NUMBERS], Y)
    plan, rows = us.keep(model, with_blanks(X)).plan(stop_at=1), with_blanks(LATER)[:30]
    played = plan.apply(rows)
    assert (played.reached == rows.income.notna()).all() and played.decision.notna().all()


@pytest.mark.parametrize("blanks", [False, True])
@no_folds()
def test_run_fetches_each_test_once_and_agrees_with_apply(blanks):
    rule = (lambda frame: frame.income.fillna(0) > frame.debts) if blanks else LogisticRegression().fit(X[NUMBERS], Y)
    plan, rows = us.keep(rule, with_blanks(X)).plan(stop_at=0.95), with_blanks(LATER)[:25]
    for case, row in zip(rows.to_dict("records"), plan.apply(rows).itertuples(), strict=True):
        asked = []
        done = plan.run(
            lambda name, case=case, asked=asked: asked.append(name) or (None if np.isnan(case[name]) else case[name])
        )
        assert (done.decision, done.tests, done.cost, done.sdp) == (
            row.decision,
            row.tests,
            row.cost,
            pytest.approx(row.sdp),
        )
        assert len(asked) == len({*asked}) and {*done.evidence} == {*done.tests}
    assert "debts" not in plan.run(rows.iloc[0].get, {"debts": 1}).tests
    error = KeyError("the bureau is down")

    def failing(name):
        raise error

    with pytest.raises(KeyError) as caught:
        plan.run(failing)
    assert caught.value is error


def test_a_case_has_one_result_in_any_batch_on_any_threads_and_on_dask():
    import dask.dataframe as dd

    def plan(**options):
        return us.keep(lender, X[:300], **options).plan(stop_at=0.97)

    rows = LATER[:60]
    played = (first := plan()).apply(rows)
    pd.testing.assert_frame_equal(plan(n_jobs=2).apply(rows[::-1])[::-1], played)
    pd.testing.assert_frame_equal(first.apply(dd.from_pandas(rows, npartitions=3)), played)
    opened = rows[["income", "debts"]].reindex(columns=rows.columns).astype({"job": object})
    assert (
        first.predict(dd.from_pandas(opened, npartitions=2)).next_test.tolist()
        == first.predict(opened).next_test.tolist()
    )
    assert not plan(seed=1).apply(rows).sdp.equals(played.sdp)


def test_no_impossible_mix_is_drawn():
    rng = np.random.default_rng(0)
    kind, level = rng.choice(5, 800, p=[0.5, 0.3, 0.15, 0.045, 0.005]), rng.normal(size=800)
    frame = pd.get_dummies(pd.DataFrame({"all": kind, "rest": rng.choice(3, 800)}), columns=["all", "rest"]).drop(
        columns="rest_0"
    )
    frame = frame.assign(
        celsius=level, copy=level, fahrenheit=1.8 * level + 32, warm=1 * (level > 0), other=rng.normal(size=800)
    )

    def rule(cases):
        assert (cases.filter(like="all_").sum(axis=1) == 1).all() and not (cases.rest_1 & cases.rest_2).any()
        assert (cases.celsius == cases["copy"]).all() and np.allclose(cases.fahrenheit, 1.8 * cases.celsius + 32)
        assert (cases.warm == (cases.celsius > 0))[cases.celsius.abs() > 0.05].all()
        return cases.celsius + cases.all_1 + cases.rest_2 + 0.3 * cases.other > 0.5

    decision = us.keep(rule, frame[:600])
    played = decision.plan(stop_at=0.99).apply(frame[600:700])
    assert (played.decision == rule(frame[600:700])).mean() >= 0.97
    assert len({"celsius", "copy", "fahrenheit"} & {*decision.select(budget=4).features}) == 1
    decision.assess({"all_0": False, "all_2": False, "fahrenheit": 40.0})


def test_a_rare_outcome_is_learned_from_many_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60_000, 3)), columns=list("abc"))
    plan = us.keep(lambda cases: cases.b > 3.1, frame[:40_000]).plan(stop_at=0.9999, exclude=["a", "c"])
    rare = frame[40_000:].query("b > 3.1")
    assert plan.apply(rare).decision.all() and plan.among[True] > 0.9


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        (LogisticRegression(), {}, "not fitted"),
        (make_pipeline(StandardScaler(), LogisticRegression()), {}, "not fitted"),
        (lambda frame: frame.wealth > 1, {}, "fails on .* AttributeError"),
        (lambda frame: [1, 0], {}, "one answer for each case"),
        (lambda frame: True, {}, "a single bool"),
        (lambda frame: frame[["income", "debts"]] > 1, {}, "shape"),
        (lambda frame: np.where(frame.income > 1, 1, np.nan), {}, "NaN"),
        (lambda frame: RNG.random(len(frame)) < 0.5, {}, "answers differently"),
        (lambda frame: frame.income > frame.income.median(), {}, "answers differently"),
        (lambda frame: frame.income, {}, "give a threshold, or several for bands"),
        (lender, {"threshold": 0.3}, "needs a classifier with predict_proba"),
        (lender, {"model": "boosted"}, "fitted already"),
        (lender, {"features": ["wealth"]}, "lack the column 'wealth'"),
        (LogisticRegression().fit(X[["income"]].assign(age=1), Y), {}, "lack the column 'age'"),
        (LogisticRegression().fit(X[NUMBERS], Y), {"ignore": ["noise"]}, "use exclude"),
        (7.5, {}, "The rule is a Score"),
        ("outcome", {}, "Unknown column 'outcome'"),
        ("owner", {"model": "forest"}, "Unknown model"),
    ],
)
def test_a_wrong_rule_is_named(rule, options, message):
    with pytest.raises(us.InputError, match=message):
        us.keep(rule, X, **options)


def test_a_rule_with_one_outcome_is_warned_of():
    with pytest.warns(us.InputWarning, match="every one of the cases"):
        decision = us.keep(lambda frame: frame.income > -1, X)
    assert decision.plan(stop_at=0.99).first_test == "income"  # nothing says that the other outcome is safe to lose


def interacting(rows, seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=1 * (frame.a * frame.b > 0), c=frame.c.mask(frame.c > 1))


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
@no_folds()
def test_a_column_gets_the_better_model_and_is_calibrated():
    assert us.keep("y", X.assign(y=Y))._setting.problem.rule.kind == "logistic"
    decision, later = us.keep("y", interacting(1500, 0)), interacting(200, 1)
    check = decision.plan(budget=3, held_out=later).held_out
    assert decision._setting.problem.rule.kind == "boosted" and check.accuracy > 0.95 and decision.outcomes == (0, 1)
    for model in ("logistic", "boosted"):
        rows, truth = applicants(4000, seed=2)
        shares = us.keep("y", X.assign(y=Y), model=model).plan(stop_at=1).predict(rows).probability.clip(1e-6, 1 - 1e-6)
        slope = LogisticRegression(C=1e6).fit(np.log(shares / (1 - shares)).to_frame(), truth).coef_[0, 0]
        assert 0.8 < slope < 1.25


def test_the_trees_score_as_a_plain_walk_does():
    from unswayed.engines.boosting import LEAVES

    rows = interacting(400, 0)
    trees, cases = us.keep("y", rows, model="boosted")._setting.problem.rule.model, rows[list("abc")].to_numpy()[:140]
    cases = np.where(np.random.default_rng(0).random(cases.shape) < 0.1, np.nan, cases)
    cases[-1, trees.columns[0, 1]] = trees.cutoffs[0, 1]

    def leaf(tree, case, node=1):
        value = case[trees.columns[tree, node]] if node < LEAVES else None
        if value is None:
            return trees.leaves[tree, node - LEAVES]
        return leaf(
            tree,
            case,
            2 * node + (trees.blanks_rise[tree, node] if np.isnan(value) else value > trees.cutoffs[tree, node]),
        )

    plain = [trees.intercepts[1] + sum(leaf(tree, case) for tree in range(len(trees.leaves))) for case in cases]
    assert trees.scores(cases)[:, 1].tolist() == pytest.approx(plain)


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
@pytest.mark.parametrize("kind", ["score", "logistic", "boosted", "own"])
def test_a_plan_survives_saving_and_pickling(kind, tmp_path):
    rule = {"score": us.Score({"debts": 1, "owner": {True: -1, False: 0}}, cutoffs=[1]), "own": lender}.get(kind, "y")
    options = {"model": kind} if rule == "y" else {}
    plan = us.keep(rule, X.assign(y=Y)[:300] if options else X[:300], **options).plan(stop_at=0.9)
    plan.save(path := tmp_path / "plan.json")
    for copy in (us.load_plan(path, rule=lender if kind == "own" else None), pickle.loads(pickle.dumps(plan))):
        pd.testing.assert_frame_equal(copy.apply(LATER[:30]), plan.apply(LATER[:30]))
    assert b"unswayed." not in pickle.dumps(plan)
    with pytest.raises(us.InputError, match="Give it" if kind == "own" else "takes none"):
        us.load_plan(path, rule=None if kind == "own" else lender)
    if kind == "own":
        with pytest.raises(us.InputError, match="not the rule that the plan was saved with"):
            us.load_plan(path, rule=lambda frame: np.where(frame.income > 1, "lend", "refuse"))


SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("kind", ["score", "logistic", "boosted", "own"])
def test_a_kept_plan_of_version_1_opens_for_ever(kind):
    plan = us.load_plan(
        SAMPLES / f"{kind}-version-1.json", rule=(lambda frame: frame.a + frame.b >= 3) if kind == "own" else None
    )
    assert (plan.features, plan.stop_at, plan.require) == (("a", "b"), 0.9, ("a",))
    assert [plan.run({"a": value, "b": value}.get).decision for value in (0, 3)] == list(plan.outcomes)


@pytest.mark.parametrize("kind", ["score", "logistic", "boosted"])
def test_any_damaged_part_is_named(kind, tmp_path):
    document, path = json.loads((SAMPLES / f"{kind}-version-1.json").read_text()), tmp_path / "plan.json"

    def places(part):
        for key, value in part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ():
            yield part, key
            yield from places(value)

    refused = 0
    for part, key in list(places(document)):
        for damage in (None, -7, [], "x"):
            whole, part[key] = part[key], damage
            path.write_text(json.dumps(document))
            part[key] = whole
            try:
                us.load_plan(path)
            except us.InputError:
                refused += 1
    assert refused > 300


@no_folds()
def test_evaluate_and_the_estimators_keep_a_rule(pipeline):
    result = us.evaluate(X.assign(y=Y)[:200], "y", rule=pipeline, budget=2, stop_at=0.9, folds=2, precision=0.03)
    assert result.plan.observed > 0.9 and result.plan.mean_tests < 3 and 0.7 < result.plan.accuracy < 0.95
    assert (
        us.evaluate(
            X[["debts", "owner"]], rule=us.Score(["debts", "owner"], cutoffs=[2]), stop_at=1, folds=2
        ).plan.accuracy
        is None
    )
    values, classes = X[NUMBERS], np.digitize(X.income, [0.7, 1.5])
    classifier = us.sklearn.AdaptiveClassifier(0.95, estimator=LogisticRegression()).fit(values, classes)
    predicted = classifier.predict(LATER[NUMBERS][:50])
    assert (predicted == classifier.estimator_.predict(LATER[NUMBERS][:50])).mean() > 0.95
    assert (classifier.predict_proba(LATER[NUMBERS][:50]).argmax(axis=1) == predicted).all()
    assert us.sklearn.RobustSelector(1, estimator=LogisticRegression()).fit(
        values.to_numpy(), classes
    ).get_support().tolist() == [False, True, False, False]


def test_the_commands_keep_a_rule_and_only_the_flag_runs_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    X[NUMBERS][:300].to_csv("cases.csv", index=False)
    Path("bank_rule.py").write_text("open('ran', 'w').close()\ndef decide(frame):\n    return frame.income > 1\n")
    done = run(capsys, "plan", "cases.csv", "--rule", "bank_rule:decide", "--stop-at", 0.9, "-o", "plan.json", "--json")
    assert done.json["first_test"] == "income"
    Path("ran").unlink()
    assert "--rule" in run(capsys, "predict", "plan.json", "cases.csv").err and not Path("ran").exists()
    assert run(capsys, "predict", "plan.json", "cases.csv", "--rule", "bank_rule:decide", "--json").json["rows"][0][
        "decision"
    ] == (X.income[0] > 1)
    score = "cases.csv", "--sum", "debts..savings", "--score-cutoffs", 2, "--labels", "low,high"
    assert run(capsys, "assess", *score, "-e", "debts=1", "-e", "savings=1", "--json").json["decision"] == "high"
    assert "decide high" in run(capsys, "select", *score, "--budget", 1).out
    for flags, message in [
        (["--sum", "debts"], "needs --score-cutoffs"),
        (["--sum", "savings..debts", "--score-cutoffs", 1], "comes after"),
        (["--keep", "debts", "--sum", "debts"], "not both"),
        (["--keep", "debts", "--bins", 3], "for a network"),
        (["--rule", "no_such_module:rule"], "ModuleNotFoundError"),
    ]:
        assert message in run(capsys, "assess", "cases.csv", *flags).err
