"""No saved plan, protocol, page or pickle identifies a person, and the decisions stay right without."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.core.copies import FEWEST_ROWS
from unswayed.kept.populations.crowds import crowded

pytestmark = [pytest.mark.filterwarnings("ignore::unswayed.InputWarning"), pytest.mark.usefixtures("without_folds")]


def people(rows, seed):
    """Each name and each rare town holds the letters "Zq~", and nothing else does."""
    rng = np.random.default_rng(seed)
    towns = rng.choice(["Ely", "Ayr", "Rye"], rows).astype(object)
    towns[: rows // 10] = [f"Zq~-town {at // 3}" for at in range(rows // 10)]
    frame = {
        "name": [f"{rng.choice(list('ABCDEFGHIJ'))}. Zq~{seed}-{at}" for at in range(rows)],
        "number": 7_000_000 + np.arange(rows),
        "faith": rng.choice(["Quaker", "Jain"], rows),
        "town": towns.tolist(),
        "age": rng.integers(18, 90, rows),
        "debt": rng.normal(size=rows).round(2),
    }
    return pd.DataFrame(frame)


PAST, LATER = people(300, 0), people(100, 1)
Y = (PAST.debt + (PAST.town == "Ely") - (PAST.age > 60) > 0).to_numpy()


def files_of(plan, folder):
    """All that the plan can be written as, in one text."""
    plan.save(folder / "plan.json")
    protocol = plan.protocol(max_nodes=30)
    protocol.save(folder / "protocol.json")
    protocol.to_html(folder / "page.html")
    return "".join(path.read_text() for path in folder.iterdir()) + plan.to_mermaid(max_nodes=10)


def dropping(first=None):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]), ("passthrough", ["age", "debt"])
    )
    return make_pipeline(*[first] * bool(first), columns, LogisticRegression(max_iter=500)).fit(PAST, Y)


@pytest.mark.parametrize(
    "rule",
    [
        dropping(),
        dropping(FunctionTransformer(lambda table: table.drop(columns=["name", "faith"]))),
        lambda table: table.debt + (table.town == "Ely") - (table.age > 60) > 0,
    ],
)
def test_a_column_that_the_rule_never_reads_is_no_test(rule, tmp_path):
    plan = us.keep(rule, PAST, costs=dict.fromkeys(PAST, 1)).plan(stop_at=0.95, exclude="number")
    text = files_of(plan, tmp_path)
    assert plan.features == ("town", "age", "debt") and "Zq~" not in text and "Quaker" not in text
    plan, right = us.load_plan(tmp_path / "plan.json", rule=rule), getattr(rule, "predict", rule)(LATER)
    assert plan.predict(LATER).decision.tolist() == list(right)
    assert plan.run(lambda name: None, LATER.iloc[0].to_dict()).decision == right[0]
    with pytest.raises(us.InputError, match="never reads 'faith'"):
        us.keep(rule, PAST).plan(stop_at=0.9, require="faith")
    assert us.keep(rule, PAST, features=list(PAST)).features == tuple(PAST)


def test_a_pipeline_drops_columns_of_polars_frames_and_arrays_too():
    import polars as pl

    assert us.keep(dropping(), pl.DataFrame(PAST.to_dict("list"))).features == ("town", "age", "debt")
    values = PAST[["number", "age", "debt"]].to_numpy()
    model = make_pipeline(make_column_transformer(("passthrough", [1, 2])), LogisticRegression()).fit(values, Y)
    plan = us.keep(model, values).plan(stop_at=1)
    assert plan.features == ("x1", "x2") and plan.apply(values).decision.tolist() == model.predict(values).tolist()


def swallowing(table):
    try:
        return table.number > 9e6
    except Exception:
        return False


@pytest.mark.parametrize(
    "reads",
    [
        lambda table: table.number > 9e6,
        lambda table: table.number.isna(),
        lambda table: table.number.isin([1]),
        lambda table: table.get("number", 0) > 9e6,
        lambda table: pd.to_numeric(table.number, errors="coerce") < 0,
        lambda table: (table.select_dtypes("number") > 9e6).any(axis=1),
        lambda table: (table.select_dtypes("int") > 9e6).any(axis=1),
        lambda table: table.max(axis=1, numeric_only=True) > 9e6,
        lambda table: table.apply(lambda row: row.age > 200 and row.number > 5, axis=1),
        lambda table: (table.loc[table.age > 200, "number"] > 5).reindex(table.index, fill_value=False),
        lambda table: table.eval("number > 9e6"),
        swallowing,
    ],
)
def test_a_column_that_matters_in_no_past_case_stays_a_test_if_the_rule_reads_it(reads):
    assert "number" in us.keep(lambda table: (table.debt > 0) | reads(table), PAST[:60]).features


def test_a_rule_that_reads_a_dropped_column_after_all_is_not_answered():
    def rule(table):
        return table.number > 5 if (table.age > 200).any() else table.age > 50

    with pytest.raises(us.InputError, match=r"reads the column 'number' now.*features"):
        us.keep(rule, PAST).plan(stop_at=1).run({"age": 300}.get)


def listed(table):
    return np.where(
        table.name.str.startswith("A") | table.town.str.endswith(" 1"),
        "refer",
        np.where(table.debt > 1, "refer", "lend"),
    )


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_rare_texts_that_decide_are_in_no_file_and_still_decide(dtype, tmp_path):
    past = PAST.astype({"name": dtype, "town": dtype})
    decision = us.keep(listed, past)
    plan = decision.plan(stop_at=0.99)
    assert plan.apply(LATER).decision.tolist() == listed(LATER).tolist()
    assert "Zq~" not in files_of(plan, tmp_path) and b"Zq~" not in pickle.dumps(plan)
    plan = us.load_plan(tmp_path / "plan.json", rule=listed)
    assert plan.apply(past).decision.tolist() == listed(past).tolist()
    assert plan.run({"name": "A. Other", "town": "Ely", "debt": -2}.get).decision == "refer"
    frozen = us.load_protocol(tmp_path / "protocol.json").apply(LATER)
    assert not (frozen.reached & (frozen.decision == "lend"))[LATER.name.str.startswith("A")].any()
    assert decision.select(budget=3, held_out=LATER.assign(y=listed(LATER)), target="y").held_out.accuracy == 1
    with pytest.raises(us.InputError, match="cannot check it"):
        decision.select(budget=2, held_out=past)


def test_a_rule_that_takes_no_made_up_text_gets_none(tmp_path):
    cases = PAST[["debt"]].assign(seen=pd.date_range("2024-01-01", periods=300).astype(str))

    def rule(table):
        return (table.seen.map(pd.Timestamp.fromisoformat) > "2024-06-01") & (table.debt > 0)

    plan = us.keep(rule, cases).plan(stop_at=0.99)
    assert plan.apply(cases).decision.tolist() == rule(cases).tolist() and "2024-0" not in files_of(plan, tmp_path)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_does_without_its_rare_categories(library, tmp_path):
    module, cases = pytest.importorskip(library), PAST[["town", "age", "debt"]].astype({"town": "category"})
    options = {"n_estimators": 10, "n_jobs": 1}
    model = (
        module.LGBMClassifier(verbose=-1, **options)
        if library == "lightgbm"
        else module.XGBClassifier(enable_categorical=True, **options)
    ).fit(cases, Y)
    plan = us.keep(model, cases).plan(stop_at=1)
    plan.save(tmp_path / "plan.json")
    assert "Zq~" not in (tmp_path / "plan.json").read_text()
    assert plan.apply(cases).decision.tolist() == model.predict(cases).tolist()


def test_a_rule_that_goes_by_the_list_of_categories_is_right_but_makes_no_file(tmp_path):
    def rule(table):
        return table.town.cat.codes % 2 == 0

    cases = PAST.astype({"town": "category"})
    plan = us.keep(rule, cases).plan(stop_at=1)
    assert plan.apply(cases).decision.tolist() == rule(cases).tolist()
    with pytest.raises(us.InputError, match=r"would list categories or identifiers of 'town'.*ordered"):
        plan.save(tmp_path / "plan.json")
    us.keep(rule, cases.assign(town=cases.town.cat.as_ordered())).plan(stop_at=1).save(tmp_path / "plan.json")


@pytest.mark.parametrize("model", ["logistic", "boosted"])
def test_a_rule_fitted_to_a_column_knows_rare_texts_as_one(model, tmp_path):
    past = PAST.assign(y=np.where(PAST.town.str.startswith("Zq~"), True, Y))
    plan = us.keep("y", past, model=model, categorical=["name"], ignore=["number"]).plan(stop_at=0.95)
    assert "Zq~" not in files_of(plan, tmp_path)
    assert plan.predict(past)[:30].decision.mean() > 0.8
    assert us.load_protocol(tmp_path / "protocol.json").next({"town": "Zq~-town 1"}) != "town"


def test_a_score_holds_the_answers_of_its_key_and_no_other_column(tmp_path):
    score = us.Score({"faith": {"Quaker": 0, "Jain": 1, "Druid": 5}, "age": {"<60": 0, ">=60": 1}}, cutoffs=[2])
    plan = us.keep(score, PAST.assign(faith=["Druid", *PAST.faith[1:]])).plan(stop_at=1)
    text = files_of(plan, tmp_path)
    assert "Druid" in text and "Zq~" not in text and plan.run({"faith": "Druid", "age": 20}.get).decision == ">=2"


ACCOUNTS = PAST[["age", "debt"]].assign(account=np.random.default_rng(2).integers(10**7, 10**9, len(PAST)))


@pytest.mark.parametrize("rule", ["y", lambda table: table.apply(lambda row: row.debt > 0, axis=1)])
def test_no_long_number_of_a_row_is_in_a_plan(rule, tmp_path):
    cases = ACCOUNTS.assign(y=Y) if rule == "y" else ACCOUNTS
    us.keep(rule, cases, features=list(ACCOUNTS)).plan(stop_at=0.9).save(path := tmp_path / "plan.json")
    atoms = us.load_plan(path, rule=None if rule == "y" else rule)._setting.problem.population.support.tables[2]
    assert len(atoms) > 200 and not np.isin(ACCOUNTS.account, atoms).any()
    assert not any(str(account) in path.read_text() for account in ACCOUNTS.account)


def test_a_rule_fitted_to_a_column_leaves_out_long_codes():
    cases = ACCOUNTS.assign(code=np.random.default_rng(3).integers(10**8, 10**9, len(PAST)), y=Y)
    with pytest.warns(us.InputWarning, match="'code' is left out.*identifier"):
        assert us.keep("y", cases, model="logistic").features == tuple(ACCOUNTS)


@pytest.mark.parametrize("reads", [lambda number: number > 4 * 10**8, lambda number: number % 100 < 40])
def test_a_long_number_that_is_a_measurement_keeps_its_worth(reads, tmp_path):
    decision = us.keep(lambda table: reads(table.account), ACCOUNTS)
    decision.plan(stop_at=0.99).save(tmp_path / "plan.json")
    share = reads(ACCOUNTS.account).mean()
    assert float(uncalibrated(decision).assess().sdp) == pytest.approx(max(share, 1 - share), abs=0.08)


@pytest.mark.parametrize("dtype", [int, "category"])
def test_a_watch_list_of_numbers_decides_but_makes_no_file(dtype, tmp_path):
    cases = ACCOUNTS.astype({"account": dtype})
    plan = us.keep(lambda table: table.account.isin(ACCOUNTS.account[:30]), cases).plan(stop_at=0.99)
    assert plan.apply(cases[:60]).decision.tolist() == [True] * 30 + [False] * 30
    with pytest.raises(us.InputError, match=r"identifiers of 'account'.*as text"):
        plan.save(tmp_path / "plan.json")


def test_a_network_leaves_out_a_column_of_names(tmp_path):
    network = us.fit(PAST.drop(columns="town").assign(y=Y), "y")
    assert "Zq~" not in files_of(us.Decision(network, "y", positive="True").plan(stop_at=0.9), tmp_path)


@pytest.mark.parametrize("kind", ["score", "function"])
def test_the_only_row_of_an_outcome_cannot_be_read_from_the_population(kind, tmp_path):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(4, size=(400, 24))).add_prefix("q").assign(alarm=[1] + [0] * 399)
    score = us.Score(dict.fromkeys(cases, 1) | {"alarm": 100}, cutoffs=[100])
    us.keep(score if kind == "score" else score.predict, cases).plan(stop_at=0.9).save(path := tmp_path / "plan.json")
    problem = us.load_plan(path, rule=None if kind == "score" else score.predict)._setting.problem
    classes, support = problem.population.classes, problem.population.support
    likeliest = np.array([support.tables[at][classes.chances(support.factors[at]).argmax(axis=0)] for at in range(24)])
    assert (cases.to_numpy()[0, :24] == likeliest.T).mean(axis=1).max() < 0.9
    outcomes = problem.rule.decide(problem.draw(20_000, rng)).outcomes
    assert 0.5 / 400 < outcomes.mean() < 3 / 400


def test_no_component_is_fitted_to_a_few_outliers():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(3, size=(300, 30))).add_prefix("q")
    cases[:2] = rng.integers(5, 9, size=(2, 30))
    population = us.keep(lambda table: table.sum(axis=1) > -1, cases)._setting.problem.population
    for mixture, starts in ((population.classes, 6), (population.copulas, 4)):
        assert mixture.weights.min() * starts * len(cases) > 0.9 * FEWEST_ROWS
        assert mixture.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("sizes", [(100, 1), (6, 1, 2), (7, 3), (2, 2, 2), (4, 4, 4, 50), (5, 0, 5)])
def test_every_outcome_is_fitted_among_enough_rows_or_not_at_all(sizes):
    outcomes = np.repeat(np.arange(len(sizes)), sizes)
    values = np.random.default_rng(0).normal(size=(len(outcomes), 2))
    counts = np.bincount(crowded(values, outcomes, np.zeros(2, bool)))
    assert counts[counts > 0].min() >= FEWEST_ROWS


def test_a_few_rows_make_no_file(tmp_path):
    with pytest.raises(us.InputError, match="would give the 4 past cases away"):
        us.keep(lambda table: table.debt > 0, PAST[:4]).plan(stop_at=1).save(tmp_path / "plan.json")


def test_a_saved_plan_with_stand_ins_and_unread_columns_opens_for_ever():
    plan = us.load_plan(Path(__file__).with_name("samples") / "own-stand-ins-version-1.json", rule=listed)
    assert plan.features == ("name", "town", "debt")
    assert plan.predict(LATER).decision.tolist() == listed(LATER).tolist()
