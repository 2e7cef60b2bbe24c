"""A score's estimated total against enumeration, and `within` on rows that had no part."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from commands import run
from manuals import ANSWERS, BLANK, GATES, NAMES, UNSEEN, Manual
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.core.estimates import Within


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
@pytest.mark.parametrize("seed", range(5))
def test_estimates_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    manual = Manual.drawn(rng, gates=GATES[seed])
    estimator = setting_of(us.keep(manual.score, manual.past_cases(rng))).problem.estimators[""]
    chances = [np.array(item.chances) / np.sum(item.chances, axis=0) for item in estimator.classes.items]
    cases, distance = np.array(manual.cases), 0.25 if manual.mean else 1
    parts = [
        np.vstack([own, np.ones(own.shape[1])])[np.minimum(cases[:, at], 4).astype(int) - 1]
        for at, own in enumerate(chances)
    ]
    masses, totals = (
        np.prod(parts, axis=0) @ estimator.classes.weights,
        np.array([*map(manual.total, manual.cases)], float),
    )
    partial = np.array([*itertools.product([UNSEEN, *ANSWERS, *[BLANK] * bool(manual.min_answered)], repeat=4)])
    is_waiting = [[manual.is_skipped(name, case) for name in NAMES] for case in partial]
    for gate, answers in manual.gates.items():
        is_waiting |= np.isnan(partial[:, [NAMES.index(gate)]]) & np.isin(NAMES, [*itertools.chain(*answers.values())])
    partial = partial[(np.isnan(partial) | ~np.array(is_waiting)).all(axis=1)]
    plain, likely, certain = (
        estimator.of(partial, goal) for goal in (None, Within(distance, 0.8), Within(distance, 1))
    )
    for row, fits in enumerate(manual.fits(partial)):
        answered = fits & ((cases != BLANK) | (partial[row] == BLANK)).all(axis=1)
        own, weights = totals[answered], masses[answered] / masses[answered].sum()
        if np.isnan(own).all():
            assert np.isnan(plain.total[row])
            continue
        below = np.array([weights[own <= total].sum() for total in own])
        right = [own[below >= share - 1e-9].min() for share in (0.5, 0.025, 0.975)]
        assert [field[row] for field in plain[:3]] == pytest.approx(right)
        best = max(weights[(low <= own) & (own <= low + 2 * distance + 1e-9)].sum() for low in own)
        assert likely.is_close[row] == (best >= 0.8)
        assert not likely.is_close[row] or weights[np.abs(own - likely.total[row]) <= distance + 1e-8].sum() >= 0.8
        assert not certain.is_close[row] or np.abs(totals[fits] - certain.total[row]).max() <= distance + 1e-8


def questionnaire(count, seed=0):
    rng = np.random.default_rng(seed)
    levels = rng.normal(size=(count, 1)) * np.linspace(1.5, 0.2, 8) + rng.normal(size=(count, 8))
    return pd.DataFrame(np.digitize(levels * np.linspace(2, 0.4, 8), [0.3, 1.2, 2]), columns=[*"abcdefgh"])


def test_within_keeps_its_promise_with_few_items_and_is_saved(tmp_path, capsys, monkeypatch):
    rows, later, score = (
        questionnaire(300),
        questionnaire(1500, 1),
        us.Score([*"abcdefgh"], cutoffs=[12], answers=range(4)),
    )
    rows.to_csv(tmp_path / "past.csv", index=False)
    options = "--sum a..h --answers 0..3 --score-cutoffs 12 --stop-at 0.9 --within 2"
    said = run(capsys, "plan", tmp_path / "past.csv", *options.split(), "-o", tmp_path / "plan.json").out
    plan = us.load_plan(tmp_path / "plan.json")
    result = plan.apply(later)
    assert 0.9 <= (np.abs(result.total - score.total(later)) <= 2).mean() < 0.98 and result.cost.mean() < 4.5
    assert (result.total_upper - result.total_lower).max() <= 4 and plan.within == 2 and plan.observed.far <= 30
    assert f"In {plan.observed.far} of them the estimated total" in said and "within 2" in " ".join(said.split())
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(plan)).apply(later), result)
    one = plan.run(later.iloc[0].to_dict().get)
    assert (one.total, one.total_lower, one.total_upper) == tuple(result.filter(like="total").iloc[0])
    far = (np.abs(result.total - score.total(later)) > 2).sum()
    assert any(f"In {far} of 1,500 rows the estimated" in note for note in us.validate(plan, later).notes)
    saved = json.loads((tmp_path / "plan.json").read_text())
    assert saved["within"] == [2, 0.925]
    saved["within"] = [2, 0.97]  # as if the rows had asked for more than their number does
    (tmp_path / "plan.json").write_text(json.dumps(saved))
    goals, made, planned = [], [], us.Decision.plan
    monkeypatch.setattr(us.Decision, "plan", lambda *own, **goal: made.append(planned(*own, **goal)) or made[-1])
    for anew in ("--require a", "--stop-at 0.95", "--budget 3"):
        run(capsys, "predict", tmp_path / "plan.json", tmp_path / "past.csv", *anew.split(), "-o", tmp_path / "out.csv")
        goals.append(made[-1]._within)
    assert goals == [(2, 0.97), (2, 0.985), None] and made[-1].budget == 3
    with pytest.raises(us.InputError, match="A sheet cannot estimate"):
        plan.protocol(shape="ladder").to_sheet(tmp_path / "sheet.html")


def test_a_battery_stops_on_the_totals_of_all_its_scales():
    scores = {"x": us.Score([*"aceg"], cutoffs=[6]), "y": us.Score([*"bdfh"], cutoffs=[2], mean=True)}
    later = questionnaire(400, 1)
    plan = uncalibrated(us.keep(us.Battery(scores), questionnaire(300))).plan(stop_at=0.9, within=1)
    for policy in (plan, plan.protocol(shape="ladder")):
        result = policy.apply(later)
        is_close = [np.abs(result[f"{name}_total"] - score.total(later)) <= 1 for name, score in scores.items()]
        assert np.all(is_close, axis=0).mean() >= 0.9 and result.cost.mean() < 7
        assert policy.run(later.iloc[0].to_dict().get).total == {name: result[f"{name}_total"][0] for name in scores}


def test_within_is_refused_where_it_means_nothing():
    rows = questionnaire(60)
    decision = us.keep(us.Score([*rows], cutoffs=[12]), rows)
    for options in (
        {"budget": 3, "within": 2},
        {"stop_at": 0.9, "within": -1},
        {"stop_at": 0.9, "within": 2, "rounds": 2},
    ):
        with pytest.raises(us.InputError, match="within"):
            decision.plan(**options)
    with pytest.raises(us.InputError, match="within is for the total of a score"):
        us.keep(lambda cases: cases.a > cases.b, rows).plan(stop_at=0.9, within=2)
