"""A fitted network holds no text that may identify someone."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import unswayed as us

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
