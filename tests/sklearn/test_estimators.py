import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from past_cases import TESTS, decision_on, patients
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks
from uncalibrated import no_folds, uncalibrated

import unswayed as us
from unswayed.sklearn import AdaptiveClassifier, RobustSelector

FRAME = patients(240, gaps=0.05)
X, Y = FRAME.drop(columns="outcome"), FRAME.outcome
COSTS = dict(zip(TESTS, [3, 1, 1, 2, 0.5, 0.1], strict=True))
ESTIMATORS = [RobustSelector(), RobustSelector(2), AdaptiveClassifier(), AdaptiveClassifier(budget=2)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_estimator_checks_pass(estimator):
    results = estimator_checks.check_estimator(estimator)
    assert {result["check_name"] for result in results if result["status"] != "passed"} <= {"check_array_api_input"}
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_the_checks_of_a_transformers_output_pass(check):
    getattr(estimator_checks, check)("RobustSelector", RobustSelector(2, require=0, positive=1))


def test_the_selector_is_select():
    selector = RobustSelector(3, positive="ill", threshold=0.3, costs=COSTS, exclude="b").fit(X, Y)
    best = decision_on(FRAME, threshold=0.3, costs=COSTS).select(budget=3, exclude="b")
    assert tuple(selector.get_feature_names_out()) == best.features
    assert selector.selection_.expected_sdp == pytest.approx(best.expected_sdp)
    pd.testing.assert_frame_equal(selector.set_output(transform="pandas").transform(X), X[list(best.features)])
    tuned = decision_on(FRAME).select(budget=1, tune_on=FRAME)
    assert RobustSelector(1, positive="ill", tune=True).fit(X, Y).selection_.features == tuned.features


@pytest.mark.parametrize("positive", ["ill", "well"])
def test_the_classifier_is_the_plan(positive):
    classifier = AdaptiveClassifier(0.9, positive=positive, threshold=0.3, costs=COSTS).fit(X, Y)
    decision = us.Decision(us.fit(FRAME, "outcome"), "outcome", positive=positive, threshold=0.3, costs=COSTS)
    played = classifier.decision_.plan(stop_at=0.9).apply(X)
    assert uncalibrated(classifier.decision_).plan(stop_at=0.9).expected_cost == pytest.approx(
        decision.plan(stop_at=0.9).expected_cost
    )
    assert ((classifier.predict(X) == positive) == played.decision).all()
    assert classifier.predict_proba(X)[:, ["ill", "well"].index(positive)] == pytest.approx(played.probability)
    assert classifier.apply(X).cost.mean() == pytest.approx(played.cost.mean())


@no_folds()
def test_pandas_polars_arrays_and_pickles_give_one_answer():
    options = {"costs": list(COSTS.values()), "require": [5], "bins": {5: 4}}
    tables = [
        X,
        X.astype({"a": "category"}),
        X.convert_dtypes(),
        pl.from_pandas(X),
        X.to_numpy(),
        X.set_axis(range(6), axis=1),
    ]
    masks, probabilities = [], []
    for table in tables:
        labels = pl.Series(Y) if isinstance(table, pl.DataFrame) else Y
        selector = pickle.loads(pickle.dumps(RobustSelector(3, **options).fit(table, labels)))
        assert selector.transform(table).shape == (240, selector.get_support().sum())
        masks.append(selector.get_support().tolist())
        classifier = pickle.loads(pickle.dumps(AdaptiveClassifier(**options).fit(table, labels)))
        probabilities.append(classifier.predict_proba(table).tolist())
    assert masks == masks[:1] * 6
    assert probabilities == probabilities[:1] * 6


@no_folds()
def test_both_work_in_a_pipeline_and_a_grid_search():
    steps = RobustSelector(exclude="age").set_output(transform="pandas"), OneHotEncoder(), LogisticRegression()
    search = GridSearchCV(make_pipeline(*steps), {"robustselector__budget": [1, 4]}, cv=3, error_score="raise")
    assert search.fit(X, Y).best_score_ > 0.8
    pipeline = make_pipeline(RobustSelector(4).set_output(transform="polars"), AdaptiveClassifier())
    grid = {"adaptiveclassifier__stop_at": [0.5, 0.99]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="roc_auc", error_score="raise").fit(pl.from_pandas(X), Y)
    assert search.best_params_ == {"adaptiveclassifier__stop_at": 0.99}


def test_several_classes_can_be_positive_and_a_column_can_share_the_targets_name():
    grades = Y.where((Y == "well") | (X.index % 2 == 0), "very ill").rename("a")
    expected = RobustSelector(2, positive="ill").fit(X, Y).selection_
    assert RobustSelector(2, positive=["ill", "very ill"]).fit(X, grades).selection_ == expected
    with pytest.raises(us.InputError, match="Say in positive"):
        RobustSelector(2).fit(X, grades)


def test_an_unseen_category_is_an_unavailable_test():
    classifier = AdaptiveClassifier().fit(X, Y)
    with pytest.warns(us.InputWarning, match="'unclear'"):
        assert (classifier.predict_proba(X.assign(a="unclear")) == classifier.predict_proba(X.assign(a=None))).all()


def test_a_row_that_the_model_rules_out_is_refused():
    table, labels = pd.DataFrame({"a": list("xxyy"), "b": list("xxyy")}), [0, 0, 1, 1]
    classifier = AdaptiveClassifier(prior=0, require=["a", "b"]).fit(table, labels)
    with pytest.warns(us.InputWarning), pytest.raises(us.InputError, match="prior above 0"):
        classifier.predict(table.assign(b="x"))


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    with pytest.warns(us.InputWarning, match="not proven best"):
        RobustSelector(3, time_limit=0).fit(X, Y)
    with pytest.warns(us.InputWarning, match="No set was found"):
        RobustSelector(agreement=0.99, exclude=["a", "b"]).fit(X, Y)
    select = us.Decision.select
    monkeypatch.setattr(us.Decision, "select", lambda *a, **k: replace(select(*a, **k), stopped="interrupt"))
    with pytest.raises(KeyboardInterrupt):
        RobustSelector(3).fit(X, Y)


@pytest.mark.parametrize("estimator", ESTIMATORS[::2], ids=repr)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "sick"}, "Unknown class 'sick'"),
        ({"positive": ["ill", "well"]}, "some not"),
        ({"costs": [1, 2]}, "costs has 2 numbers"),
        ({"require": [6]}, "no column 6"),
        ({"exclude": "z"}, "Unknown feature 'z'"),
        ({"threshold": 2}, "threshold"),
    ],
)
def test_bad_parameters_are_named(estimator, options, message):
    with pytest.raises(us.InputError, match=message):
        clone(estimator).set_params(**options).fit(X, Y)


def test_weights_give_the_network_of_repeats_but_no_row_checks_itself():
    weights = np.arange(240) % 3
    repeated = AdaptiveClassifier().fit(X.loc[X.index.repeat(weights)], Y.repeat(weights))
    weighted = AdaptiveClassifier().fit(X, Y, weights)
    for own, other in zip(weighted.decision_.network.nodes, repeated.decision_.network.nodes, strict=True):
        assert own.table == pytest.approx(other.table)
    assert weighted.plan_.observed.cases <= np.count_nonzero(weights)


@pytest.mark.filterwarnings("ignore")
def test_an_excluded_column_may_be_blank_and_edges_take_positions():
    X = pd.DataFrame({"a": ["x", "y", "x", "y"] * 10, "b": ["x", "x", "y", "y"] * 10, "blank": np.nan})
    selector = RobustSelector(1, exclude=["blank"], structure=[("target", 0), (0, 1)], prevalence=0.4)
    assert list(selector.fit(X, [0, 1, 0, 1] * 10).get_feature_names_out()) == ["a"]
    assert selector.decision_.assess().probability == pytest.approx(0.4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [RobustSelector(2), AdaptiveClassifier()], ids=repr)
@no_folds()
def test_the_checks_of_weights_pass_with_an_estimator(kind):
    """The selector has a budget, since an agreement on the checks' 30 columns of noise takes nearly all of them."""
    checks = estimator_checks.estimator_checks_generator(clone(kind).set_params(estimator=LogisticRegression()))
    checks = [(estimator, check) for estimator, check in checks if "sample_weight" in check.func.__name__]
    assert len(checks) >= 5
    for estimator, check in checks:
        check(estimator)


@pytest.mark.parametrize("scale", [1, 0.001])
def test_weights_reach_the_estimator_and_its_population(scale):
    values = np.repeat([[0.0], [1.0]], 50, axis=0)
    labels, weights = values[:, 0] > 0, scale * np.where(values[:, 0] > 0, 9, 1)
    classifier = AdaptiveClassifier(estimator=LogisticRegression(C=1e4)).fit(values, labels, weights)
    assert classifier.estimator_.coef_ == LogisticRegression(C=1e4).fit(values, labels, weights).coef_
    assert uncalibrated(classifier.decision_).assess().chances[True] == pytest.approx(0.9, abs=0.02)
    with pytest.raises(us.InputError, match="none of them negative"):
        clone(classifier).fit(values, labels, -weights)


def test_an_estimator_gets_an_arrays_blanks_and_the_categories_of_unnamed_columns():
    ages = X[["age"]].mask(X.a == X.a[0]).to_numpy()
    classifier = AdaptiveClassifier(estimator=make_pipeline(SimpleImputer(), LogisticRegression())).fit(ages, Y)
    assert (classifier.predict(ages[:20]) == classifier.estimator_.predict(ages[:20])).all()
    table, trees = X[["a", "b"]].astype("category").set_axis([0, 1], axis=1), HistGradientBoostingClassifier(max_iter=3)
    assert RobustSelector(1, estimator=trees).fit(table, Y).estimator_.is_categorical_.all()
