"""With every test seen, a plan gives the rule's own decision, whatever the columns hold."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import unswayed as us

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
_RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": _RNG.normal(size=150), "town": _RNG.choice(["Ely", "Rye", "Hove"], 150)})
Y = X.a + 2 * (X.town == "Ely") - 2 * (X.town == "Rye") > 0
LATER = X[:12].assign(town=["Bath", "Ely", "York"] * 4)


def pipeline(cases, unknown="ignore", columns=("town", "a")):
    steps = (OneHotEncoder(handle_unknown=unknown), [columns[0]]), ("passthrough", [columns[1]])
    return make_pipeline(make_column_transformer(*steps), LogisticRegression()).fit(cases, Y)


def assert_faithful(model, cases, later, **options):
    played = us.keep(model, cases, **options).plan(stop_at=1).apply(later)
    assert played.reached.all() and (played.decision == model.predict(later)).all()
    assert played.probability.tolist() == pytest.approx(model.predict_proba(later)[:, 1])


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
def test_a_column_of_objects_keeps_its_own_blank(blank, tmp_path):
    def rule(frame):
        return [cell is blank or (blank is np.nan and isinstance(cell, float)) for cell in frame.town]

    cases = X.assign(town=pd.Series([blank if town == "Ely" else town for town in X.town], dtype=object))
    us.keep(rule, cases).plan(stop_at=1).save(tmp_path / "plan.json")
    assert (us.load_plan(tmp_path / "plan.json", rule=rule).apply(cases[:9]).decision == (X.town[:9] == "Ely")).all()


@pytest.mark.parametrize("kind", [float, int, Decimal])
def test_objects_that_are_numbers_are_a_measurement_of_their_own_type(kind):
    def rule(frame):
        assert frame.a.dtype == object and {*map(type, frame.a)} == {kind}
        return frame.a > 0

    cases = X.assign(a=pd.Series([kind(f"{1000 * a:.0f}") for a in X.a], dtype=object))
    played = us.keep(rule, cases[:100]).plan(stop_at=1).apply(cases[100:110])
    assert (played.decision == (X.a[100:110] > 0)).all() and played.reached.all()


def test_a_rule_that_takes_blanks_only_together_gets_them():
    def rule(frame):
        assert (frame.a.isna() == frame.twice.isna()).all()
        return frame.a.isna()

    cases = X[["a"]].mask(X.town == "Ely").assign(twice=lambda frame: 2 * frame.a, other=X.a**2)
    assert (us.keep(rule, cases).plan(stop_at=1).apply(cases[:9]).decision == (X.town[:9] == "Ely")).all()


def test_an_array_of_numbers_and_text():
    rows = X.to_numpy()
    rows[X.town == "Ely", 1] = None
    assert_faithful(pipeline(rows, columns=(1, 0)), rows[:100], rows[100:110])


def test_a_polars_frame_keeps_its_dtypes():
    cases = pl.DataFrame(X.to_dict("list")).with_columns(
        enum=pl.col("town").cast(pl.Enum(["Rye", "Ely", "Hove"])),
        category=pl.col("town").cast(pl.Categorical),
        whole=pl.when(pl.col("a") > -1).then(pl.col("a").abs().cast(pl.UInt8)),
        truth=pl.when(pl.col("a") < 1).then(pl.col("a") > 0),
    )

    def rule(frame):
        assert frame.schema == cases.schema
        return frame["whole"].is_null() | (frame["enum"] == "Ely")

    assert us.keep(rule, cases).plan(stop_at=1).apply(cases[:9]).decision.tolist() == rule(cases[:9]).to_list()


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_a_new_category_reaches_a_rule_that_takes_it(dtype):
    cases = X.assign(town=X.town.mask(X.town == "Rye")).astype({"town": dtype})  # so it must not pass for a blank
    with pytest.warns(us.InputWarning, match="No past case had 'Bath', 'York' for 'town'"):
        assert_faithful(pipeline(cases), cases, LATER.astype({"town": dtype}))


def test_a_new_category_tells_nothing_and_has_one_result_however_it_is_served():
    model = pipeline(X)
    plan = us.keep(model, X).plan(stop_at=0.95, require="town")
    played = plan.apply(LATER)
    for row, expected in zip(LATER.to_dict("records"), played.itertuples(), strict=True):
        done = plan.run(row.get)
        assert (done.decision, done.tests, done.sdp) == (expected.decision, expected.tests, expected.sdp)
    parts = dd.from_pandas(LATER.assign(row=range(12)), npartitions=3)
    pd.testing.assert_frame_equal(plan.apply(parts[parts.row > 4]), played[5:])  # one partition is empty
    assert us.validate(plan, LATER).agreement == (played.decision == model.predict(LATER)).mean()
    assert plan.run(LATER.iloc[0].get, LATER.iloc[0][["town"]]).tests == ("a",)

    tied = X.assign(town=np.where(X.a > 0, "Ely", "Rye"))
    plan = us.keep(lambda frame: frame.a > 0, tied, features=["a", "town"]).plan(stop_at=0.9)
    assert [plan.next({"town": town}) for town in ("Ely", "Rye", "Bath")] == [None, None, "a"]


def test_a_new_category_that_the_rule_fails_on_is_a_blank():
    plan = us.keep(pipeline(X, unknown="error"), X).plan(stop_at=1)
    with pytest.warns(us.InputWarning, match="count as unobserved"):
        assert (plan.apply(LATER).reached == (LATER.town == "Ely")).all()
    with pytest.raises(us.InputError, match="Unknown state 'Bath'"):
        plan.run(LATER.iloc[0].get)

    def rule(frame):
        return frame.town.map({"Ely": 1, "Rye": 0, "Hove": 0, "Bath": 1})

    assert (us.keep(rule, X).plan(stop_at=1).apply(LATER).reached == (LATER.town != "York")).all()


def test_columns_that_a_pipeline_drops_can_be_ignored():
    cases = X.assign(name=[f"n{row}" for row in X.index], seen=pd.date_range("2020", periods=len(X)))
    assert_faithful(pipeline(cases), cases, cases[:9], ignore=["name", "seen"])
    assert_faithful(pipeline(cases), cases, cases[:9])


def test_what_could_reach_the_rule_wrongly_is_named():
    numbers = X.assign(b=X.a**2)
    with pytest.raises(us.InputError, match="by position"):
        us.keep(LogisticRegression().fit(numbers[["b", "a"]].to_numpy(), Y), numbers, features=["b", "a"])


def test_evaluate_takes_an_array_with_its_target_and_an_outcome_that_a_fold_lacks():
    goal = {"stop_at": 0.99, "folds": 2, "precision": 0.05}
    found = us.evaluate(np.column_stack([X.a, X.a > 0]), 1, rule=lambda rows: 1 * (rows[:, 0] > 0), **goal).plan
    assert (found.mean_tests, found.accuracy) == (1, 1)
    found = us.evaluate(X[["a"]], rule=lambda frame: np.where(frame.a == X.a[0], -1, frame.a > 0), **goal).plan
    assert found.observed == 1
