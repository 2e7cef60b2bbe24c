"""Bands on a probability or on a number, and native boosters."""

import json
import pickle
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from commands import run
from sklearn.linear_model import LinearRegression, LogisticRegression
from uncalibrated import no_folds

import unswayed as us
from unswayed.sklearn import AdaptiveClassifier, RobustSelector

LABELS, LEVELS = np.array(["approve", "review", "decline"]), [0.25, 0.5]
SAMPLES = Path(__file__).parent / "samples"
_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(300, 3)).round(2), columns=["late payments", "debt", "age"])
AMOUNT = 2 * X["late payments"] + X["debt"] + _rng.normal(size=300)
Y, SOME = (AMOUNT > 0.5).astype(int), X[:12]


def _lightgbm(table, outcome, **options):
    options |= {"verbose": -1, "num_threads": 1, "num_leaves": 4}
    booster = lightgbm.train(options, lightgbm.Dataset(table, outcome), 20)
    return lightgbm.Booster(model_str=booster.model_to_string()), booster.predict


def _xgboost(table, outcome, **options):
    def matrix(rows, label=None):
        return xgboost.DMatrix(rows, label, enable_categorical=True)

    booster = xgboost.train(options | {"nthread": 1, "max_depth": 2}, matrix(table, outcome), 10)
    return booster, lambda rows: booster.predict(matrix(rows))


@pytest.mark.parametrize(("train", "objective"), [(_lightgbm, "binary"), (_xgboost, "binary:logistic")])
@no_folds()
def test_a_booster_gives_bands_and_keeps_its_probability(train, objective, tmp_path):
    table = X.assign(kind=pd.Categorical(np.where(X["debt"] > 0, "own", "rent")), debt=X["debt"].mask(X["age"] > 1))
    booster, predict = train(table, Y, objective=objective)
    shuffled = table.assign(outcome=Y).iloc[:, ::-1]
    plan = us.keep(booster, shuffled, threshold=LEVELS, labels=LABELS).plan(stop_at=1)
    assert (plan.features, plan.threshold) == (tuple(table.columns), (0.25, 0.5))
    plan.save(tmp_path / "plan.json")
    for each in (plan, us.load_plan(tmp_path / "plan.json", rule=booster), pickle.loads(pickle.dumps(plan))):
        found = each.apply(table[:12])
        assert found["decision"].tolist() == LABELS[np.digitize(predict(table[:12]), LEVELS)].tolist()
        assert found["probability"].to_numpy() == pytest.approx(predict(table[:12]))
    assert b"boosters" not in pickle.dumps(plan)


@pytest.mark.parametrize(("train", "objective"), [(_lightgbm, "multiclass"), (_xgboost, "multi:softprob")])
def test_a_booster_without_a_threshold_gives_its_likeliest_class(train, objective):
    booster, predict = train(X.to_numpy(), np.digitize(AMOUNT, [-1, 1]), objective=objective, num_class=3)
    found = us.keep(booster, X.to_numpy()).plan(stop_at=1).apply(SOME.to_numpy())
    assert found["decision"].tolist() == predict(SOME.to_numpy()).argmax(axis=1).tolist()
    with pytest.raises(us.InputError, match="trained on 3 columns, not 2"):
        us.keep(booster, X.to_numpy()[:, :2])


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "linear", "function"])
@no_folds()
def test_bands_on_a_number(kind, tmp_path):
    linear = LinearRegression().fit(X, AMOUNT)
    rule, predict = {
        "lightgbm": lambda: _lightgbm(X, AMOUNT, objective="regression"),
        "xgboost": lambda: _xgboost(X, AMOUNT, objective="reg:squarederror"),
        "linear": lambda: (linear, linear.predict),
        "function": lambda: (lambda table: table["debt"].round(),) * 2,  # which is often just on a threshold
    }[kind]()
    us.keep(rule, X, threshold=[-1, 1]).plan(stop_at=1).save(tmp_path / "plan.json")
    found = us.load_plan(tmp_path / "plan.json", rule=rule).apply(SOME)
    assert found["decision"].tolist() == np.array(["<-1", "-1..1", ">=1"])[np.digitize(predict(SOME), [-1, 1])].tolist()
    assert found["probability"].isna().all()


def test_an_open_case_has_the_mean_probability_of_its_completions():
    model = LogisticRegression().fit(X, Y)
    found = us.keep(model, X, threshold=LEVELS).assess({})
    assert found.probability == pytest.approx(model.predict_proba(X)[:, 1].mean(), abs=0.03)


def test_a_fitted_column_has_bands_in_its_file_and_in_folds(tmp_path):
    table, options = X.assign(default=Y), {"threshold": LEVELS, "labels": LABELS, "model": "logistic"}
    us.keep("default", table, **options).plan(stop_at=1).save(tmp_path / "plan.json")
    for path in (tmp_path / "plan.json", SAMPLES / "bands-version-2.json"):
        found = us.load_plan(path).apply(SOME)
        assert found["decision"].tolist() == LABELS[np.digitize(found["probability"], LEVELS)].tolist()
        assert {*found["decision"]} == {*LABELS}
    document = json.loads((tmp_path / "plan.json").read_text())
    document["rule"]["threshold"].reverse()
    (tmp_path / "plan.json").write_text(json.dumps(document))
    with pytest.raises(us.InputError, match="must rise"):
        us.load_plan(tmp_path / "plan.json")
    assert us.evaluate(table[:80], rule="default", budget=2, folds=2, **options).all_features.observed == 1


def test_the_estimators_take_bands():
    classifier = AdaptiveClassifier(1, estimator=LogisticRegression(), threshold=LEVELS, labels=LABELS).fit(X, Y)
    bands = LABELS[np.digitize(classifier.estimator_.predict_proba(SOME)[:, 1], LEVELS)].tolist()
    assert classifier.predict(SOME).tolist() == bands
    assert classifier.classes_[classifier.predict_proba(SOME).argmax(axis=1)].tolist() == bands
    selector = RobustSelector(1, estimator=LinearRegression(), threshold=[-1, 1]).fit(X, AMOUNT)
    assert selector.get_feature_names_out().tolist() == ["late payments"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": [0.5, 0.25]}, "must rise"),
        ({"threshold": []}, "must rise"),
        ({"threshold": [25, 50]}, "For 25%, write 0.25"),
        ({"threshold": LEVELS, "labels": ["no", "yes"]}, "There are 3 bands"),
        ({"labels": ["no", "yes"]}, "give a threshold too"),
    ],
)
def test_wrong_bands_are_refused(options, message):
    with pytest.raises(us.InputError, match=message):
        us.keep(LogisticRegression().fit(X, Y), X, **options)


def test_the_commands_take_bands(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    SOME.to_csv("open.csv", index=False), X.to_csv("past.csv", index=False)
    Path("debt_rules.py").write_text("def debt(table):\n    return table['debt']\n")
    bands = ["--rule", "debt_rules:debt", "--threshold=-0.5,0.5", "--labels", ",".join(LABELS)]
    rows = run(capsys, "predict", "past.csv", "open.csv", *bands, "--stop-at", 1, "--json").json["rows"]
    assert [row["decision"] for row in rows] == LABELS[np.digitize(SOME["debt"], [-0.5, 0.5])].tolist()
