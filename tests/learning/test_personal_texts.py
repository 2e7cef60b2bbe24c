"""A fitted network holds no text that may identify someone."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyreadstat
import pytest

import unswayed as us
from unswayed.tables import packed, people

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
RARE = ["Ann Smith", "ann@home.org", "5550134", "555-0134", "Ann  SMITH", "Kowalczyk", "王", "07700900123"]


def cases(rare):
    rng = np.random.default_rng(0)
    kinds = [*rng.choice(["home", "ward"], 200), *rare]
    return pd.DataFrame({"ill": (np.array(kinds) == "ward") ^ (rng.random(len(kinds)) < 0.2), "kind": kinds})


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("structure", ["naive", "tan"])
def test_rare_texts_are_one_state_in_every_file(dtype, structure, tmp_path):
    rows = cases(RARE).astype({"kind": dtype})
    network = us.fit(rows, "ill", structure=structure)
    assert {*network.variables["kind"]} == {"home", "ward", "(other)"}
    plan = us.Decision(network, "ill", positive=True).plan(stop_at=0.99)
    us.save(network, tmp_path / "model.json")
    plan.save(tmp_path / "plan.json")
    plan.protocol().save(tmp_path / "protocol.json")
    for path in tmp_path.iterdir():
        assert not any(text in path.read_text().lower() for text in ("smith", "@home", "555-", "5550134", "kowal"))
    by_hand = us.fit(rows.assign(kind=[*rows.kind[:200], *"x" * len(RARE)]), "ill")
    for text, same in [("Ann Smith", "x"), ("Bob Jones", "x"), (7700900123, "x"), ("ward", "ward")]:
        found = us.query(us.load(tmp_path / "model.json"), {"ill": True}, evidence={"kind": text})
        assert found.mean == pytest.approx(us.query(by_hand, {"ill": True}, evidence={"kind": same}).mean)
    assert us.evaluate(rows, "ill", positive=True, budget=1, n_jobs=1).rows == len(rows)


def test_a_short_code_is_kept_only_among_a_few_categories():
    codes = {"c", "T4", "ward 4", "yes", "12", "250000"}
    assert codes < {*us.fit(cases(sorted(codes)), "ill").variables["kind"]}
    assert us.fit(cases([*"abcdefghijk"]), "ill").variables["kind"] == ("home", "ward", "(other)")


def test_a_tiny_table_keeps_its_words_but_not_a_lone_name():
    rows = {"play": ["no"] * 11 + ["maybe"], "sky": ["sun"] * 6 + ["rain"] * 3 + ["fog"] * 2 + ["Kowalczyk"]}
    assert us.fit(rows, "play").variables == {"play": ("maybe", "no"), "sky": ("fog", "rain", "sun", "(other)")}


def test_a_long_number_among_counts_is_pooled():
    rows = cases([]).assign(visits=[*[0, 1, 2] * 66, 3, 7700900123])
    network = us.fit(rows, "ill")
    assert network.variables["visits"] == ("0", "1", "2", "3", "(other)")
    assert network.nodes[2].code(7700900123) == 4


def test_declared_categories_are_kept(tmp_path):
    rows, levels = cases(["care home"]), ["home", "care home", "ward"]
    assert us.fit(rows, "ill", states={"kind": levels}).variables["kind"] == tuple(levels)
    ordered = rows.assign(kind=pd.Categorical(rows.kind, levels, ordered=True))
    assert us.fit(ordered, "ill").variables["kind"] == tuple(levels)


def test_many_labels_are_pooled_and_the_others_keep_their_codes(tmp_path):
    rows = cases([f"Dr {letter}" for letter in "abcdefghijk"])
    codes, labels = pd.factorize(rows.kind)
    table = pd.DataFrame({"ill": rows.ill * 1.0, "kind": codes * 1.0})
    pyreadstat.write_sav(table, str(tmp_path / "a.sav"), variable_value_labels={"kind": dict(enumerate(labels))})
    network = us.fit(tmp_path / "a.sav", "ill")
    assert network.variables["kind"] == (*labels[:2], "(other)")
    assert [network.nodes[1].code(value) for value in (1, labels[1], 7, "Dr c")] == [1, 1, 2, 2]


def test_a_write_in_among_choices_names_no_variable_and_is_in_no_note():
    rows = cases(["home;Ann Smith", "home;ward", "ward;car"])
    network = us.fit(rows, "ill", reading={"split": "kind"})
    assert network.features == ("kind: home", "kind: ward") and "Smith" not in str(network.notes)
    assert us.keep("ill", rows, reading={"split": "kind"}, model="logistic").features == network.features


def survey():
    """Two people have a diagnosis of their own, and five share one. The first has also written in a choice."""
    rng = np.random.default_rng(1)
    rows = cases(["Kowalczyk syndrome", "Smith", *["care home"] * 5])[::-1].reset_index(drop=True)
    rows["phone"] = np.where(rows.kind == "Smith", 7700900123, rng.integers(3, size=len(rows)))
    rows["aids"] = np.where(rows.kind == "Smith", "cane;Smith's dog", rng.choice(["cane", "chair"], len(rows)))
    return rows.assign(pressure=rng.normal(120, 15, len(rows)).round(2), age=rng.integers(20, 90, len(rows)))


def oversampled(rows):
    return rows.iloc[[*range(len(rows)), *[5, 6] * 9]]


def assert_names_nobody(network, path):
    us.save(network, path)
    assert network.variables["kind"] == ("care home", "home", "ward", "(other)")
    assert not any(text in path.read_text() for text in ("Kowalczyk", "Smith", "7700900123"))


@pytest.mark.parametrize("most_cells", [people.MOST_CELLS, 100])
@pytest.mark.parametrize("weight", [200, 187.5, 0.01])
def test_a_weight_makes_no_crowd(weight, most_cells, tmp_path, monkeypatch):
    monkeypatch.setattr(people, "MOST_CELLS", most_cells)
    rows = survey().assign(n=lambda rows: np.where(rows.index < 7, weight, 3))
    assert_names_nobody(us.fit(rows, "ill", weights="n", reading={"split": "aids"}), tmp_path / "model.json")


def test_a_survey_of_few_columns_is_no_table_of_counts():
    network = us.fit(cases(["Ann Smith"]).assign(n=200), "ill", weights="n")
    assert network.variables["kind"] == ("home", "ward", "(other)")
    assert network.nodes[1].counts.sum() == pytest.approx(201 * 200 + 6)


@pytest.mark.parametrize("weights", [None, "n"])
def test_copies_make_no_crowd_however_the_table_is_cut(weights, tmp_path, monkeypatch):
    rows = oversampled(survey()).assign(n=7).reset_index(drop=True)
    rows.to_csv(tmp_path / "rows.csv")  # with a running number, in which copies differ
    options = {"weights": weights, "reading": {"split": "aids"}}
    whole = us.fit(rows, "ill", **options)
    monkeypatch.setattr(packed, "PIECE_CELLS", 200)
    for source in (rows, tmp_path / "rows.csv", dd.from_pandas(rows, npartitions=3)):
        assert_names_nobody(network := us.fit(source, "ill", **options), tmp_path / "model.json")
        assert network.variables == whole.variables
        assert all(np.allclose(mine.table, its.table) for mine, its in zip(network.nodes, whole.nodes, strict=True))


def test_a_table_of_counts_keeps_its_categories(tmp_path, monkeypatch):
    kinds = ("care home", "day clinic", "own home")
    counts = pd.MultiIndex.from_product([[False, True], kinds, [*"fm"]], names=["ill", "kind", "sex"]).to_frame(False)
    counts = counts.assign(n=range(20, 32))
    counts.loc[12] = [True, "Ann Smith", "f", 4]
    counts.to_csv(tmp_path / "counts.csv")
    monkeypatch.setattr(packed, "PIECE_CELLS", 20)
    for source in (counts, tmp_path / "counts.csv"):
        for ignore in ([], ["sex"]):
            assert us.fit(source, "ill", weights="n", ignore=ignore).variables["kind"] == (*kinds, "(other)")


def test_people_who_answer_alike_keep_their_categories():
    rows = {"flu": ["yes", "no"] * 50, "fever": ["very high", "not any"] * 50, "cough": ["all day", "at night"] * 50}
    assert us.fit(rows, "flu").variables["fever"] == ("not any", "very high")


@pytest.mark.usefixtures("without_folds")
@pytest.mark.parametrize("role", ["known", "forcing", "choices"])
def test_copies_bring_no_text_into_a_kept_rule(role, tmp_path):
    items = pd.DataFrame(np.random.default_rng(0).integers(4, size=(207, 12))).add_prefix("q")
    rows = survey().join(items)
    rows = rows.iloc[[*range(207), *[5, 6] * 9, *range(7, 60)]]
    if role == "known":
        decision = us.keep(us.Score([*items], cutoffs=[18], answers=range(4)), rows, features=["kind"])
    elif role == "forcing":
        forces = {"kind": {"ward": "high"}}
        score = us.Score([*items], cutoffs=[18], labels=["low", "high"], answers=range(4), forces=forces)
        decision = us.keep(score, rows)
    else:
        decision = us.keep("ill", rows[["ill", "aids", "pressure", "age"]], reading={"split": "aids"}, model="logistic")
    decision.plan(stop_at=1).save(tmp_path / "plan.json")
    text = (tmp_path / "plan.json").read_text()
    assert "Kowalczyk" not in text and "Smith" not in text
    assert ("chair" if role == "choices" else "care home") in text
