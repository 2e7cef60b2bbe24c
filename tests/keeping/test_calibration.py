"""A decision that was learned from rows is calibrated on them, and shows what it changed on unseen ones."""

import json
import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.api.cross_validation import Goal
from unswayed.api.decision import decision_of
from unswayed.api.described import setting_of
from unswayed.api.evaluate import cross_validation
from unswayed.api.fitted import with_table
from unswayed.core.copies import originals
from unswayed.core.costs import Costs
from unswayed.core.decider import Steps
from unswayed.core.objective import Objective
from unswayed.core.odds import logistic
from unswayed.engines.calibration import KNOTS, Calibration, Forecasts, Line
from unswayed.evaluation.observing import folds_of
from unswayed.kept.populations.tails import beyond
from unswayed.report.wording import proof
from unswayed.sklearn import AdaptiveClassifier

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
SAMPLE = Path(__file__).with_name("samples") / "calibrated-version-2.json"
ITEMS = [f"q{item}" for item in range(6)]
SCORE = us.Score(ITEMS, cutoffs=[10], labels=["clear", "refer"])


def forecasts(rows, slope, seed=0, count=2):
    """Independent forecasts whose true log-odds are `slope` times their own."""
    rng = np.random.default_rng(seed)
    log_odds = rng.uniform(-7, 0, rows)
    came = rng.random(rows) < logistic(slope * log_odds)
    return Forecasts(logistic(log_odds), came, rng.integers(count, size=rows), np.arange(rows), np.ones(rows))


def answers(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        (rng.normal(1.2, 0.8, (rows, 1)) + rng.normal(0, 0.7, (rows, 6))).round().clip(0, 3), columns=ITEMS
    )


def echoes(rows, seed=0):
    """Two signs of an illness, measured twice and seven times, which naive Bayes counts again and again."""
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.4
    signs = (ill[:, None] ^ (rng.random((rows, 2)) < [0.06, 0.24])).repeat([2, 7], axis=1) ^ (
        rng.random((rows, 9)) < 0.02
    )
    return pd.DataFrame(signs.astype(int)).add_prefix("sign").assign(ill=ill.astype(int))


def test_a_known_slope_is_found():
    curves = Line.fitted(forecasts(40_000, 0.6), 2).curves()
    within = (KNOTS >= -7) & (KNOTS < 0)
    assert curves[:, within] == pytest.approx(np.tile(0.6 * KNOTS[within], (3, 1)), abs=0.25)


def test_fewer_rows_are_more_careful():
    def doubt(rows):
        return np.mean([Line.fitted(forecasts(rows, 0.95, seed), 2).curves()[0, KNOTS == -5.5] for seed in range(20)])

    assert doubt(0) > doubt(100) > doubt(1000) > doubt(10_000) >= -5.5


@given(st.integers(0, 300), st.floats(0.1, 2), st.integers(2, 4), st.floats(0.55, 0.9999), st.integers(0, 99))
def test_a_case_stops_just_when_its_calibrated_sdp_meets_the_goal(rows, slope, count, level, seed):
    calibration, rng = (
        Calibration(Line.fitted(forecasts(rows, slope, seed, count), count).curves()),
        np.random.default_rng(seed),
    )
    steps, doubts = Steps.impossible(200, count), logistic(rng.uniform(-14, 0, 200))
    steps.outcome[:], steps.sdp[:] = rng.integers(count, size=200), np.append(1, 1 - doubts[1:])[:, None]
    is_own = steps.outcome[:, None] == np.arange(count)
    steps.chances[:] = np.where(is_own, steps.sdp[:, :1], (1 - steps.sdp[:, :1]) / (count - 1))
    goal = Objective(
        Costs(np.ones(1), np.zeros(1, int), np.zeros(1)), np.zeros(1), np.ones(1), math.inf, (level,) * count
    )
    shown = calibration.applied(steps)
    assert (calibration.tightened(goal).is_met(steps) == goal.is_met(shown)).all()
    assert (shown.sdp[:, 0] <= steps.sdp[:, 0]).all() and (shown.chances.argmax(axis=1) == steps.outcome).all()
    assert shown.chances.sum(axis=1) == pytest.approx(1)
    assert shown.bounded(0) == 1 and [shown.bounded(row).guarantee for row in (0, 1)] == ["exact", "sampled"]


def test_an_estimator_keeps_a_promise_that_its_network_breaks():
    past, later = echoes(1000), echoes(6000, 1).drop(columns="ill")
    given_network = us.Decision(us.fit(past, "ill"), "ill", positive=1)
    full = given_network.plan(stop_at=1).apply(later).decision
    model = AdaptiveClassifier(stop_at=0.99).fit(past.drop(columns="ill"), past.ill)
    own, calibrated = given_network.plan(stop_at=0.99), model.apply(later)
    assert own.observed is None and own.expected_sdp.guarantee == "exact"
    assert (own.apply(later).decision != full).mean() > 0.02
    assert (changed := (calibrated.decision != full).mean()) <= 0.01 and calibrated.cost.mean() < 8
    assert model.plan_.observed.share.lower <= changed <= model.plan_.observed.share.upper


def test_a_set_keeps_a_promise_that_its_network_breaks():
    past, later = echoes(1000), echoes(4000, 1)
    decision = us.Decision(us.fit(past, "ill"), "ill", positive=1)

    def kept(best):
        others = [name for name in decision.features if name not in best.features]
        return decision.select(
            budget=best.cost, require=best.features, exclude=others, held_out=later
        ).held_out.observed

    best = with_table(decision, past, {}).select(agreement=0.95)
    assert kept(decision.select(agreement=0.95)) < 0.95 <= kept(best)
    assert best.reached and best.observed.share <= 0.05


@pytest.mark.parametrize("rows", [40, 400, 30_000])
def test_no_row_has_a_part_in_what_decides_it(rows):
    setting = setting_of(us.keep(SCORE, answers(rows)))
    held = [(set(setting.past.places[cases.rows]), set(fold.past.places), fold) for fold, cases in folds_of(setting)]
    assert all(not own & learned and fold.problem.training_rows == len(learned) for own, learned, fold in held)
    assert sum(len(own) for own, _, _ in held) == len(set().union(*(own for own, _, _ in held))) == min(rows, 4000)


def test_what_is_observed_is_what_each_fold_does():
    decision, frames = us.keep(SCORE, table := answers(400)), []
    for fold, cases in folds_of(setting_of(decision)):
        frames.append(decision_of(fold).plan(stop_at=0.9).apply(table.iloc[cases.rows]))
    found, seen = pd.concat(frames).sort_index(), decision.plan(stop_at=0.9).observed
    is_changed, is_referred = found.decision != SCORE.predict(table), SCORE.predict(table) == "refer"
    assert (seen.changed, seen.cases, seen.cost) == (is_changed.sum(), 400, pytest.approx(found.cost.mean()))
    assert (seen.among["refer"].changed, seen.among["refer"].cases) == (
        is_changed[is_referred].sum(),
        is_referred.sum(),
    )
    assert seen.changed > 0 and repr(seen).startswith(f"Observed({seen.changed} of 400 changed")


def test_every_sdp_that_is_shown_is_calibrated_and_certainty_stays():
    decision, case = us.keep(SCORE, answers(60)), {"q0": 0, "q1": 0}
    own, shown = uncalibrated(decision).assess(case).sdp, decision.assess(case)
    assert (own.guarantee, shown.sdp.guarantee) == ("exact", "sampled") and shown.sdp < own
    assert sum(shown.chances.values()) == pytest.approx(1)
    for plan in (decision.plan(stop_at=0.9), decision.plan(stop_at=1), decision.plan(budget=3)):
        assert plan.predict(pd.DataFrame([dict.fromkeys(ITEMS) | case])).sdp[0] == pytest.approx(shown.sdp)
    assert decision.assess(dict.fromkeys(ITEMS[:3], 0)).sdp.guarantee == "exact"
    plan, later = decision.plan(stop_at=0.9), answers(200, 1)
    frozen, planned = plan.protocol().apply(later), plan.apply(later)
    assert frozen.sdp.to_numpy() == pytest.approx(planned.sdp.to_numpy(), abs=3e-3)


def test_a_plan_is_stored_with_its_calibration_and_its_checks(tmp_path):
    decision, later = us.keep(SCORE, answers(100)), answers(300, 1)
    for plan in (decision.plan(stop_at=0.95), decision.plan(agreement=0.9, held_out=later)):
        plan.save(tmp_path / "plan.json")
        for again in (us.load_plan(tmp_path / "plan.json"), pickle.loads(pickle.dumps(plan))):
            assert setting_of(again).past is None and again.observed == plan.observed and plan.observed.cases == 100
            assert again.held_out == plan.held_out and again.reached == plan.reached
            pd.testing.assert_frame_equal(again.apply(later), plan.apply(later))
    (protocol := plan.protocol()).save(tmp_path / "protocol.json")
    assert us.load_protocol(tmp_path / "protocol.json").observed == protocol.observed and protocol.observed.cases == 100
    assert us.load_plan(tmp_path / "plan.json").protocol().observed == replace(plan.observed, is_of_plan=True)
    stored = pickle.loads(pickle.dumps(decision)).plan(stop_at=0.95)
    pd.testing.assert_frame_equal(stored.apply(later), decision.plan(stop_at=0.95).apply(later))


def test_a_stored_plan_of_version_2_opens_whole():
    plan = us.load_plan(SAMPLE)
    assert (plan.observed.changed, plan.observed.cases, plan.held_out.rows) == (3, 40, 300)
    assert plan.step({"q0": 0, "q1": 0}).sdp == pytest.approx(0.987609, abs=1e-6)


@pytest.mark.parametrize("damage", [{"doubts": [[0.0] * 3]}, {"doubts": [[-40.0] * len(KNOTS)]}, {"doubts": []}])
def test_a_damaged_calibration_is_refused(damage, tmp_path):
    record = json.loads(SAMPLE.read_text())
    (tmp_path / "plan.json").write_text(json.dumps(record | {"calibration": record["calibration"] | damage}))
    with pytest.raises(us.InputError, match="damaged"):
        us.load_plan(tmp_path / "plan.json")


def test_a_limit_that_no_past_row_passes_is_still_looked_for():
    """The rows pass the limit in the first column alone. Without tails, no plan would ask for the others."""
    rng = np.random.default_rng(0)
    past, later = (pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x") for rows in (200, 40))
    past = past.where(past < 2.6, 0.1 * past)
    past.loc[:3, "x0"], later.loc[:19, "x1"], later.loc[20:, "x2"] = [2.8, 2.9, 3.0, 3.3], 3.0, 3.0
    plan = us.keep(lambda cases: (cases > 2.7).any(axis=1), past).plan(stop_at=0.99)
    assert plan.apply(later).decision.mean() >= 0.8


@given(st.sampled_from(["count", "share", "positive", "any"]), st.integers(0, 999))
def test_values_beyond_the_rows_are_of_their_kind(kind, seed):
    rng = np.random.default_rng(seed)
    kinds = {"count": rng.geometric(0.08, 200) - 1.0, "share": rng.random(50), "positive": rng.lognormal(0, 2, 50)}
    far = beyond(column := kinds.get(kind, rng.normal(size=50)))
    assert ((far < column.min()) | (far > column.max())).all() and (len(far) or kind == "count")
    assert kind == "any" or (far >= 0).all()
    assert not (far % 1).any() if kind == "count" else kind != "share" or (far < 1).all()


def test_a_rule_gets_no_value_beyond_the_rows_that_it_fails_on():
    past = pd.DataFrame(np.random.default_rng(0).uniform(18, 90, (100, 2)), columns=["age", "other"])

    def rule(cases):
        if not cases.age.between(past.age.min(), past.age.max()).all():
            raise ValueError("no such age")
        return cases.age + cases.other > 110

    decision = us.keep(rule, past)
    ages, others = setting_of(decision).problem.population.support.tables
    assert ages.max() == past.age.max() and others.max() > past.other.max()
    assert decision.plan(stop_at=0.95).observed.cases == 100


def test_a_common_state_that_is_misjudged_cannot_hide_behind_a_line(shared):
    """Naive Bayes takes a mushroom without a smell for edible, and is wrong in 3% of those."""
    rows = us.read_table(shared / "data/tables/mushroom.csv").sample(frac=1, random_state=0)
    past, later = rows[1000:], rows[:1000]
    decision = us.Decision(us.fit(past, "edibility"), "edibility", positive="p")
    plans = [one.plan(stop_at=0.99) for one in (decision, with_table(decision, past, {}))]
    own, calibrated = (1 - us.validate(plan, later).agreement for plan in plans)
    assert calibrated <= 0.01 < own


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"income": rng.integers(20_000, 90_000, rows), "age": rng.integers(20, 90, rows)}
    return pd.DataFrame(
        columns | {"pressure": rng.normal(120, 15, rows).round(1), "town": rng.choice(["north", "south"], rows)}
    )


def test_copies_of_a_row_are_one_case(tmp_path):
    past = people(60).assign(town=lambda rows: rows.town.mask(rows.index == 0, "Little Snoring"))
    copied = past.iloc[[*range(60), *range(25), *[0] * 5]]
    for rule, rows in (
        (lambda rows: (rows.income > 400 * rows.age + 250 * rows.pressure) | (rows.town == "north"), copied),
        ("old", copied.assign(old=copied.age > 50)),
    ):
        decision = us.keep(rule, rows)
        (plan := decision.plan(stop_at=0.95)).save(tmp_path / "plan.json")
        assert plan.observed.cases == 60 and "Snoring" not in (tmp_path / "plan.json").read_text()
        assert len(setting_of(decision).problem.population.support.members) == 4  # so no atom holds a whole row
    weighted = AdaptiveClassifier().fit(past.drop(columns="town"), past.age > 50, sample_weight=np.full(60, 40))
    assert weighted.plan_.observed.cases == 60


@pytest.mark.parametrize("kinds", [1, 2, 4, 12, 15, 25])
def test_copies_are_found_among_few_kinds_of_row(kinds):
    rows = np.r_[np.arange(kinds), [0] * 9, np.arange(kinds)[::2]]
    for table in (people(kinds).drop(columns="town"), np.random.default_rng(0).integers(4, size=(kinds, 12))):
        assert originals(np.asarray(table, float)[rows]).tolist() == rows.tolist()


def test_copies_of_four_people_make_no_file(tmp_path):
    past = people(4).iloc[[0, 1, 2, 3] * 10]
    with pytest.raises(us.InputError, match="would give the 4 past cases away"):
        us.keep(lambda rows: rows.income > 900 * rows.age, past).plan(stop_at=1).save(tmp_path / "plan.json")


@pytest.mark.parametrize("estimator", [None, LogisticRegression()], ids=repr)
def test_a_weighted_row_is_one_case_but_in_a_table_of_counts(estimator):
    def cases(rows):
        weights = 1 + np.arange(len(rows)) % 4
        fitted = AdaptiveClassifier(estimator=estimator).fit(rows, rows.sum(axis=1) > 2, sample_weight=weights)
        return len(setting_of(fitted.decision_).past.values)

    assert cases(np.random.default_rng(0).integers(2, size=(100, 4))) == 100
    assert cases(np.indices((2,) * 4).reshape(4, -1).T) == 40


def test_a_population_has_the_weight_of_copies():
    past = people(200).drop(columns="town")
    past = past.loc[past.index.repeat(np.where(past.age > 70, 8, 1))]
    decision = uncalibrated(us.keep(lambda rows: rows.age > 70, past))
    assert decision.assess().chances[True] == pytest.approx((past.age > 70).mean(), abs=0.02)
    scale = np.random.default_rng(0).binomial(3, np.linspace(0.2, 0.8, 200)[:, None], (200, 16))
    scale = pd.DataFrame(scale.repeat(np.where(scale.sum(axis=1) >= 30, 5, 1), axis=0)).add_prefix("q")
    score = us.Score([*scale], cutoffs=[30], labels=["low", "high"])
    for rule in (score, us.Battery({"one": score, "other": score}, combine="any")):
        chances = uncalibrated(us.keep(rule, scale)).assess().chances
        assert [*chances.values()][1] == pytest.approx((scale.sum(axis=1) >= 30).mean(), abs=0.1)  # 0.36 unweighted


@pytest.mark.parametrize("rule", [None, "old"])
def test_copies_of_a_row_share_its_fold_and_count_once(rule):
    past = people(40).assign(old=lambda rows: rows.age > 50).iloc[[*range(40)] * 3]
    dealt = cross_validation(past, "old", Goal(1, None, None, False, None, [], []), rule=rule, positive=True)
    assert np.ptp(dealt.fold_of.reshape(3, 40), axis=0).max() == 0
    assert dealt.folding.shares.tolist() == [3] * 40 + [0] * 80


def test_people_who_answer_alike_are_no_copies():
    assert len(np.unique(originals(answers(3000).to_numpy()))) == 3000
    counts = np.random.default_rng(0).integers(2, size=(5000, 5)) * 1.0
    assert len(np.unique(originals(counts))) == 5000
    checklist = np.random.default_rng(0).integers(1, 4, (400, 20)) * (np.arange(400) < 50)[:, None] * 1.0
    assert (
        len(np.unique(originals(checklist))) == len(np.unique(originals(np.where(checklist, checklist, np.nan)))) == 400
    )
    few = answers(60).drop_duplicates().to_numpy()
    assert len(np.unique(originals(few.repeat(10, axis=0)))) == len(few)


def test_a_rule_that_reads_a_column_in_a_rare_branch_gets_no_value_there_that_it_fails_on():
    past = people(200)
    known = dict.fromkeys(range(past.age.min(), past.age.max() + 1), True)

    def rule(rows):
        return [known[age] if income > 87_000 else age > 70 for income, age in zip(rows.income, rows.age, strict=True)]

    assert us.keep(rule, past).plan(stop_at=0.99).observed.cases == 200


def test_a_test_without_a_result_is_one_to_assess_too():
    past = people(200).drop(columns="town").astype(float).mask(np.random.default_rng(0).random((200, 3)) < 0.2)
    decision = us.keep(lambda rows: rows.income.isna() | (rows.age + rows.pressure > 200), past)
    case = {"income": "(no result)", "age": 30, "pressure": 100}
    assert (decision.assess(case).decision, decision.assess(case).sdp) == (True, 1) and decision.rank(case).empty


def test_a_set_that_past_rows_made_grow_is_not_called_cheapest(shared):
    rows = us.read_table(shared / "data/tables/voting.csv").dropna().sample(frac=1, random_state=0)[:154]
    decision = us.Decision(us.fit(rows, "party"), "party", positive="republican")
    best = with_table(decision, rows, {}).select(agreement=0.98)
    assert best.reached and best.observed.share <= 0.02
    assert not best.optimal and best.gap == best.cost - decision.select(agreement=0.98).cost > 0
    assert "not proven cheapest: past cases asked for more" in proof(best, by_agreement=True)
