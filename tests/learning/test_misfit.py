"""The warnings that naive Bayes is the wrong model of a table, and the tables that get none."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from commands import run
from sklearn.datasets import load_breast_cancer

import unswayed as us
from unswayed.networks.learning.misfit import RowSample
from unswayed.sklearn import RobustSelector

pytestmark = pytest.mark.filterwarnings("error")
ITEMS = [f"q{number}" for number in range(1, 10)]


def questionnaire(rows):
    rng = np.random.default_rng(0)
    answers = (rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 9)) + 0.5).round().clip(0, 3).astype(int)
    return pd.DataFrame(answers, columns=ITEMS).assign(refer=answers.sum(axis=1) >= 10)


def naive(rows, tests, strength, seed=0, states=None):
    """Each test is the class times `strength` plus its own noise."""
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.3
    values = strength * ill[:, None] + rng.normal(size=(rows, tests))
    values = values if states is None else np.digitize(values, np.linspace(-1, 1, states + 1)[1:-1] + strength / 2)
    return pd.DataFrame(values).add_prefix("t").assign(ill=ill)


def repeated(rows):
    table = naive(rows, 1, 1.0)
    return table.assign(**(naive(rows, 8, 0.0, seed=1).iloc[:, :8].add(table.t0 * 1.5, axis=0).add_prefix("r")))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.assign(age=np.arange(len(table)) * 7 % 60 + 18, sex=["f", "m"] * (len(table) // 2)),
        lambda table: table.assign(q2=table.q2.mask(table.index % 5 == 0)),
        lambda table: pd.concat([table] * 40).sort_values("refer"),
    ],
)
def test_a_cut_on_a_sum_is_named_with_a_call_that_keeps_it(change):
    table = change(questionnaire(1000))
    with pytest.warns(us.InputWarning, match="looks like a cut on the sum") as caught:
        us.fit(table, "refer")
    assert str(caught[0].message).endswith(f"use keep(Score({ITEMS}, cutoffs=[10]), cases).") and len(caught) == 1


def test_the_flags_for_a_sum_with_several_bands(tmp_path, capsys):
    table = questionnaire(1000)
    table.assign(refer=np.digitize(table[ITEMS].sum(axis=1), [5, 10])).to_csv(path := tmp_path / "a.csv", index=False)
    assert "use --sum q1..q9 --score-cutoffs 5,10." in said(capsys, "show", path, "--target", "refer")


def said(capsys, *arguments):
    return " ".join(run(capsys, *arguments).err.split())


@pytest.mark.parametrize("numeric", ["bins", "gaussian"])
def test_a_model_that_is_far_surer_than_right_is_named(numeric):
    network = pickle.loads(pickle.dumps(us.fit(table := repeated(1500), "ill", numeric=numeric)))
    with pytest.warns(us.InputWarning, match=r"poor model.* may not hold.* use keep\('ill', cases\)") as caught:
        decision = us.Decision(network, "ill", positive=True)
    assert us.Decision(network, "ill", positive=True, features=["t0"]).features == ("t0",)
    expected, made = (float(share) / 100 for share in re.findall(r"([\d.]+)%", str(caught[0].message)))
    if numeric == "bins":
        with pytest.warns(us.InputWarning, match="misses every one"):
            chances = decision.plan(budget=0).predict(table).probability
        assert expected == pytest.approx(np.minimum(chances, 1 - chances).mean(), abs=6e-4)
        assert made == pytest.approx(((chances > 0.5) != table.ill).mean(), abs=6e-4)


def test_a_model_that_is_far_less_sure_than_right_is_named():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(3000, 7))).add_prefix("t")
    with pytest.warns(us.InputWarning, match="poor model.* is wrong in 0.0%"):
        us.Decision(us.fit(table.assign(y=table @ [1, 1, 1, 1, -1, -1, -1] > 0), "y"), "y", positive=True)


def test_the_advice_fits_the_command_and_the_estimator(tmp_path, capsys):
    (table := repeated(1500)).to_csv(path := tmp_path / "cases.csv", index=False)
    words = said(capsys, "assess", path, "--target", "ill=True")
    assert "use --keep ill." in words and "Calibration on the rows" in words and "may not hold" not in words
    with pytest.warns(us.InputWarning, match="Calibration on the rows.* use the parameter estimator"):
        RobustSelector(3).fit(table.drop(columns="ill"), table.ill)


@pytest.mark.parametrize("rows", [40, 300, 7000])
@pytest.mark.parametrize("states", [None, 2, 5])
def test_tables_that_are_naive_get_no_warning(rows, states):
    for seed, (tests, strength) in enumerate([(3, 1.0), (9, 0.0), (9, 0.7), (6, 3.0), (4, 4.5), (60, 0.3)]):
        table = naive(rows, tests, strength, seed, states)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("unswayed.tables.giveaways.Suspects.report", lambda *_: None)
            network = us.fit(table, "ill", numeric=("bins", "gaussian")[seed % 2])
        assert not any(node.facts.copies or node.facts.errors for node in network.nodes)


def test_weights_and_a_given_prevalence_raise_no_false_alarm():
    table = naive(300, 6, 1.0)
    weights = np.random.default_rng(1).integers(1000, 50_000, 300)
    assert not us.fit(table, "ill", weights=weights, prevalence={True: 0.001}).nodes[-1].facts.errors


def test_rare_answers_that_meet_by_chance_are_no_copies():
    table = naive(500, 2, 1.0).assign(a=np.arange(500) == 7, b=np.arange(500) == 7)
    assert not any(node.facts.copies for node in us.fit(table, "ill").nodes)


def test_a_set_with_near_copies_is_named_even_after_saving(tmp_path):
    table = load_breast_cancer(as_frame=True).frame
    us.save(network := us.fit(table, "target", bins=3), tmp_path / "model.json")
    for model in (network, us.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(network))):
        with pytest.warns(us.InputWarning, match="poor model"):
            decision = us.Decision(model, "target", positive=0)
        with pytest.warns(us.InputWarning, match=r"radius' and '\w+ perimeter', .* keep\('target', cases\)"):
            decision.select(budget=3)
    assert decision.select(budget=2, require=["mean radius", "mean texture"]).cost == 2
    assert not any(node.facts.copies for node in us.fit(table, "target", structure="tan").nodes)


def test_the_sample_stays_small_and_spans_the_table():
    pieces = [np.arange(start, start + 5000.0)[:, None] for start in range(0, 500_000, 5000)]
    sample = sum(
        (RowSample(1, piece, piece, piece[:, 0]) for piece in pieces[1:]),
        RowSample(1, *[pieces[0]] * 2, pieces[0][:, 0]),
    )
    assert 2000 <= len(sample.codes) <= 6000
    assert np.histogram(sample.codes, 5, (0, 500_000))[0].min() > 0.19 * len(sample.codes)


@pytest.mark.parametrize(("name", "target"), [("chess", "result"), ("spam", "spam"), ("pima", "diabetes")])
def test_real_tables(name, target, shared, recwarn):
    network = us.fit(shared / f"data/tables/{name}.csv", target)
    us.Decision(network, target, positive=network.variables[target][1])
    assert any("poor model" in str(warning.message) for warning in recwarn) == (name != "pima")
