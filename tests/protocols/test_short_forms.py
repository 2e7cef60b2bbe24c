"""Short forms: whole points, and as much agreement as a plain search finds."""

import itertools

import numpy as np
import pytest
from frozen import answers, decision_and_rows, measured
from hypothesis import given, settings
from hypothesis import strategies as st

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.api.short_form import observed_agreement, short_form_of
from unswayed.cli.short_forms import made
from unswayed.policies.freezing.short_forms import _Tally


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=20))
def test_cutoffs_match_enumeration(cases):
    totals, outcomes = np.array(cases).T
    kinds = _Tally(totals[:, None], [5], outcomes, 3)
    agreement, cutoffs = kinds.best_cutoffs(kinds.places[:, 0])

    def share(cuts):
        return np.mean(np.searchsorted(cuts, totals, side="right") == outcomes)

    best = max(map(share, itertools.combinations(range(-2, 8), 2)))
    assert cutoffs[0] < cutoffs[1] and [agreement, share(cutoffs)] == pytest.approx([best, best])


@pytest.mark.parametrize("kind", ["score", "points", "logistic", "tree", "bins", "gaussian"])
def test_a_short_form_agrees_as_it_promises(kind):
    decision, rows = decision_and_rows(kind)
    features = decision.select(budget=2).features
    score, agreement, _ = short_form_of(setting_of(decision), features)
    points = np.array([row["points"] for row in score.to_dict()["points"]])
    assert (score.features, score.labels) == (features, decision.outcomes)
    if kind == "points":  # Its items are open-ended, so they keep their coefficients.
        assert points.tolist() == [1.5, 1]
    else:
        assert not (points % 1).any() and points.max() <= 20 and not np.any(np.array(score.cutoffs) % 1)
    assert observed_agreement(setting_of(decision), score, rows)[0] == pytest.approx(agreement, abs=0.06)
    assert agreement >= decision.expected_sdp(features) - 0.05


def test_all_items_give_the_score_back_with_what_forces():
    decision, rows = decision_and_rows("score")
    form = decision.short_form(decision.features)
    assert form.cutoffs == (5, 11) and form.total(rows).tolist() == rows.sum(axis=1).tolist()
    assert form.predict({name: [3 * (name == "q6")] for name in rows}).tolist() == ["high"]
    assert decision.short_form(["q1"]).features == ("q1", "q6")
    with pytest.raises(us.InputError, match="at least one"):
        decision_and_rows("tree")[0].short_form([])


def test_a_key_of_ranges_comes_back_as_it_was_written():
    rows, ages = measured()[0], {"<45": 0, "45..65": 2, ">65": 3}
    score = us.Score({"age": ages, "stays": {"0..1": 0, "2..3": 2}}, cutoffs=[3, 5])
    form = us.keep(score, rows).short_form(["age", "stays"])
    assert [(row["answer"], row["points"]) for row in form.to_dict()["points"]] == [
        *ages.items(),
        ("<2", 0),
        (">=2", 2),
    ]
    assert form.predict(rows).tolist() == score.predict(rows).tolist()


def test_weights_beat_a_plain_sum_where_items_differ():
    rows, fresh = answers(), answers(4000, seed=2)
    score = us.Score(list(rows), cutoffs=[7])
    full, plain = score.predict(fresh) == ">=7", fresh.q1 + fresh.q6
    form = us.keep(score, rows).short_form(["q1", "q6"])
    assert np.mean((form.predict(fresh) == ">=7") == full) > max(np.mean((plain >= cut) == full) for cut in range(7))


def test_points_come_near_the_best_table_of_answers():
    rows, fresh, items = answers(), answers(20_000, seed=2), ["q1", "q2", "q6"]
    score = us.Score(list(rows), cutoffs=[7])
    full = score.predict(fresh) == ">=7"
    found = np.mean((us.keep(score, rows).short_form(items).predict(fresh) == ">=7") == full)
    best = np.mean((fresh.assign(full=full).groupby(items).full.transform("mean") >= 0.5) == full)
    assert found >= best - 0.007


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_a_prorated_score_has_a_prorated_form(tmp_path):
    rows, items = answers(300), ["q1", "q2", "q3"]
    decision = us.keep(us.Score([*rows], cutoffs=[8], labels=["low", "high"], min_answered=4), rows)
    form = made(setting_of(decision), items, path := str(tmp_path / "key.csv"), None, None)
    cases = {"q1": [3, 3, 0], "q2": [3, None, 0], "q3": [None] * 3}
    for score in (decision.short_form(items), us.Score(path, cutoffs=form["cutoffs"], labels=["low", "high"])):
        assert score.to_dict()["min_answered"] == 2 and score.predict(cases).tolist() == ["high", None, "low"]
