"""Tables, rules and keys of less usual kinds."""

import numpy as np
import pandas as pd
import pytest
from commands import run
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import unswayed as us
from unswayed.engines.linear import Linear
from unswayed.kept.engines.sets import KeptEngine
from unswayed.kept.rules.fitted import FittedRule
from unswayed.sklearn import AdaptiveClassifier

pytestmark = [pytest.mark.filterwarnings("ignore::unswayed.InputWarning"), pytest.mark.usefixtures("without_folds")]
_RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": _RNG.normal(size=100), "b": _RNG.integers(4, size=100), "c": _RNG.normal(size=100)})
WORDS = np.where(X.c > 0, "up", "down")


def high(frame):
    return (frame.a + frame.b > 1.5).to_numpy(bool)


def decided(rule, cases, folder=None, **options):
    """By a plan that runs every test, after saving it if there is a `folder`."""
    decision = us.keep(rule, cases, **options)
    plan = decision.plan(stop_at=0.9, require=decision.features)
    if folder:
        plan.save(folder / "plan.json")
        plan = us.load_plan(folder / "plan.json", rule=rule)
    return plan.apply(cases[:8]).decision.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        lambda: pd.array(WORDS, "string[python]"),
        lambda: pd.array(np.where(X.c > 1, None, WORDS), "string"),
        lambda: pd.Series(WORDS).convert_dtypes(dtype_backend=pytest.importorskip("pyarrow").__name__),
        lambda: pd.Series(WORDS, dtype=object).mask(X.c > 1),
        lambda: pd.array(np.where(X.c > 1, None, X.c > 0), "boolean"),
        lambda: pd.array(np.where(X.c > 1, None, X.b), "Int8"),
        lambda: pd.Series([*X.b.to_numpy()], dtype=object),
        lambda: X.b.astype("uint8"),
        lambda: 1,
    ],
)
@pytest.mark.parametrize("categorical", [(), ["d"]])
def test_a_column_reaches_the_rule_in_its_own_dtype(cells, categorical, tmp_path):
    cases = X.assign(d=cells())

    def rule(frame):
        assert frame.d.dtype == cases.d.dtype and {*frame.d.dropna()} <= {*cases.d.dropna()}
        return high(frame)

    assert decided(rule, cases, tmp_path, categorical=categorical) == high(X)[:8].tolist()


def test_codes_with_a_marker_stay_whole_numbers_where_no_blank_is_among_them():
    def rule(frame):
        return frame.b.to_numpy() & 1

    cases = X.assign(b=X.b.mask((X.c > 1) & (X.index >= 8), -9))
    assert decided(rule, cases, categorical=["b"], missing={"b": -9}) == (X.b[:8] % 2).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cases",
    [
        X.set_axis([5, 1, 2], axis=1),
        X.set_axis(pd.MultiIndex.from_tuples([("p", "a"), ("p", "b"), ("q", "c")]), axis=1),
        X.to_numpy().tolist(),
        X[["a"]],
    ],
)
def test_columns_without_plain_names(cases, tmp_path):
    model = LogisticRegression().fit(cases, high(X))
    assert decided(model, cases, tmp_path) == model.predict(cases[:8]).tolist()


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(min_samples_split=999),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        CalibratedClassifierCV(LinearSVC(), cv=2),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.1),
    ],
)
def test_wrapped_and_trivial_classifiers_keep_their_own_decisions(model):
    assert decided(model.fit(X, high(X)), X) == model.predict(X[:8]).tolist()


def test_outcomes_come_back_as_they_are_given(tmp_path):
    truths = high(X)[:8].tolist()
    assert decided(lambda frame: high(frame)[:, None], X) == truths
    assert decided(lambda frame: pd.Series([(1, side) for side in high(frame).tolist()]), X) == [(1, t) for t in truths]
    assert decided(lambda frame: np.fromiter(high(frame) * 1, object), X, tmp_path) == truths
    assert us.keep("y", X.assign(y=high(X) + 0.5)).outcomes == (0.5, 1.5)
    assert us.keep(3, X.assign(y=high(X)).set_axis(range(4), axis=1)).outcomes == (False, True)


def test_a_rule_may_write_in_its_array():
    cases = X.to_numpy(copy=True)
    assert decided(lambda rows: np.multiply(rows, 2, out=rows)[:, 0] > 1, cases) == (X.a[:8] > 0.5).tolist()
    assert (cases == X.to_numpy()).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: us.keep(high, X.assign(d=[[1]] * 100)), "'d' holds lists"),
        (lambda: us.keep(high, X.assign(d=None)), "'d' has no values. If the rule does without it"),
        (lambda: us.keep(high, X.set_axis(["a", "b", "b "], axis=1)), "a name of its own, which 'b' is not"),
        (lambda: us.keep(lambda frame: pd.Series([[1]] * len(frame)), X), "not a list"),
        (lambda: us.keep(high, "cases.csv", reading={"decimals": ","}), "Did you mean 'decimal'"),
        (lambda: us.keep("y", X.assign(y=X.a)), "100 different values, so it holds no outcomes"),
        (lambda: us.keep(us.Score(["A", "a"], cutoffs=1), X), "names the column 'a' twice"),
        (lambda: us.keep(us.Score(["a"], cutoffs=1), X, threshold=0.3), "takes no threshold"),
        (lambda: us.Score({"a": None}, cutoffs=1), "must be a number, not a blank"),
        (lambda: us.Score([{"feature": "a", "answer": 1, "points": 1, "forces": "x"}], cutoffs=1), "'a' forces in"),
        (lambda: us.Score({"a": 1e308}, cutoffs=1), "Change the unit"),
        (lambda: us.Score({"a": {0: 0, 1: 1e15}}, cutoffs=1), "use forces"),
        (lambda: us.Score(["a"], cutoffs=1, labels=[True, 1]), "a label of its own"),
        (lambda: AdaptiveClassifier(estimator="forest").fit(X, high(X)), "estimator takes a classifier"),
        (lambda: AdaptiveClassifier(estimator=LinearSVC(), missing={"b": 3}).fit(X, high(X)), "missing says how"),
        (lambda: AdaptiveClassifier(estimator=LinearSVC(), bins=5).fit(X, high(X)), "bins says how"),
    ],
)
def test_what_cannot_be_kept_is_named(call, message):
    with pytest.raises(us.InputError, match=message):
        call()


def test_one_answer_with_enormous_points_does_not_blur_the_cut_off():
    score = us.Score({"b": 1, "alarm": {"no": 0, "yes": 9_999_999_999}}, cutoffs=3)
    cases = X.assign(alarm=np.where(X.c > 1, "yes", "no"))
    right = np.where((X.b >= 3) | (X.c > 1), ">=3", "<3").tolist()
    assert (
        score.predict(cases).tolist() == us.keep(score, cases).plan(stop_at=1).apply(cases).decision.tolist() == right
    )


def test_truth_values_are_evaluated_against_ones_and_zeros():
    result = us.evaluate(X.assign(y=high(X) * 1), "y", rule=high, budget=1, folds=2, precision=0.1)
    assert result.all_features.accuracy == 1


def test_a_set_that_was_scored_late_is_not_sampled_again():
    calls = []
    setting = us.keep(lambda frame: calls.append(len(frame)) or high(frame), X, precision=1e-3)._setting
    engine = KeptEngine(setting.problem, setting.sampling)
    first, count = engine.agreement((0,), lambda: True), len(calls)
    assert engine.agreement((0,), lambda: True) == first and len(calls) == count


def test_labelled_answers_are_summed_by_their_codes(tmp_path, capsys):
    answers = pd.DataFrame(np.random.default_rng(1).integers(4, size=(200, 3)), columns=["q1", "q2", "q3"])
    labels = {name: dict(enumerate(["never", "some days", "most days", "always"])) for name in answers}
    pytest.importorskip("pyreadstat").write_sav(answers, str(path := tmp_path / "a.sav"), variable_value_labels=labels)
    flags = "--sum", "q1..q3", "--score-cutoffs", 5, "--stop-at", 1, "-o", tmp_path / "plan.json"
    assert run(capsys, "plan", path, *flags).status == 0
    plan, right = us.load_plan(tmp_path / "plan.json"), np.where(answers.sum(axis=1) >= 5, ">=5", "<5").tolist()
    assert plan.apply(path).decision.tolist() == plan.apply(answers).decision.tolist() == right


def test_ctrl_c_in_a_kernel_reaches_the_caller_as_itself(monkeypatch):
    def interrupted(*_):
        inner = SystemError("returned a result with an exception set")
        inner.__cause__ = KeyboardInterrupt()
        raise SystemError("returned a result with an exception set") from inner

    plan = us.keep(high, X).plan(stop_at=0.9)
    monkeypatch.setattr("unswayed.kept.populations.mixture._decoded", interrupted)
    with pytest.raises(KeyboardInterrupt):
        plan.apply(X)


def test_an_empty_text_is_a_category_to_a_rule_that_has_it():
    cases = pd.DataFrame({"note": ["", "late", "paid"] * 20, "sum": np.arange(60.0)})
    found = us.keep(lambda rows: rows.note == "", cases).plan(stop_at=1).apply(cases)
    assert found.decision.tolist() == [True, False, False] * 20


def test_an_array_with_an_ignored_column_is_read_as_it_was_kept():
    cases = np.random.default_rng(0).normal(size=(60, 3))
    plan = us.keep(lambda rows: rows[:, 0] > 0, cases, ignore=[0]).plan(stop_at=1)
    assert plan.apply(cases).decision.tolist() == plan.apply(cases[:, 1:]).decision.tolist() == [*(cases[:, 1] > 0)]


@pytest.mark.filterwarnings("error::FutureWarning")
def test_a_rule_is_kept_on_a_dask_frame():
    cases = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    spread = pytest.importorskip("dask.dataframe").from_pandas(cases, npartitions=2)
    assert us.keep(lambda rows: rows.a > 0, spread).assess().sdp == us.keep(lambda rows: rows.a > 0, cases).assess().sdp


def test_a_score_is_named_as_the_source_of_an_unknown_column():
    with pytest.raises(us.InputError, match="given in the score"):
        us.keep(us.Score(["a", "c"], cutoffs=[1]), pd.DataFrame({"a": [0, 1], "b": [1, 0]}))


def test_a_fitted_rule_gives_a_tie_to_the_later_outcome():
    even = Linear(np.zeros(1, int), np.full(1, -1), np.zeros(1), np.zeros((1, 3)), np.array([1.0, 1.0, 0.0]))
    assert FittedRule(even, ("a", "b", "c"), None).decide(np.zeros((1, 1))).outcomes.tolist() == [1]
