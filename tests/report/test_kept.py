"""Reports and figures for rules that are kept: their numbers are those of plain replays on the same folds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import clinic, run
from matplotlib.figure import Figure
from reports import page
from uncalibrated import uncalibrated

import unswayed as us
from unswayed import plots
from unswayed.api.decision import decision_of
from unswayed.api.described import setting_of
from unswayed.core.odds import likeliest
from unswayed.evaluation.observing import folds_of
from unswayed.report import comparison, observed, wording
from unswayed.report.study import Study

ITEMS = ["a", "b", "<i>c", "d", "e"]
SCORE = us.Score(ITEMS, cutoffs=[4, 8], labels=["low", "<b>mid", "high"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answers(rows=200):
    """The items follow one trait ever less closely."""
    rng = np.random.default_rng(3)
    trait = rng.normal(size=(rows, 1))
    values = trait * [1.2, 1, 0.7, 0.4, 0.1] + rng.normal(1, 0.6, (rows, len(ITEMS)))
    return pd.DataFrame(values.round().clip(0, 3).astype(int), columns=ITEMS)


def test_the_usage_is_that_of_plans_applied_by_hand():
    frame = answers()
    decision = us.keep(SCORE, frame)
    study = Study(decision, budget=None, agreement=None, stop_at=0.95, require=["e"], exclude=(), time_limit=12)
    done = pd.concat(
        decision_of(fold).plan(stop_at=0.95, require=["e"]).apply(frame.iloc[cases.rows])
        for fold, cases in folds_of(setting_of(decision))
    ).sort_index()
    plan, top = study.comparison.ways["plan"], study.comparison.tops[study.comparison.top]
    assert plan.changed.count == (done["decision"].to_numpy() != np.asarray(SCORE.predict(frame))).sum()
    assert study.usage.shares == pytest.approx(done["tests"].explode().value_counts().div(200).to_dict())
    assert top.cost == np.ceil(plan.cost) >= study.best.cost and "e" in study.best.features and top.features[0] == "e"


def test_the_top_tests_are_the_telling_ones():
    decision = us.keep(SCORE, answers())
    order = comparison.ranking(decision, [], [])
    assert decision.expected_sdp(order[:2]) > decision.expected_sdp(order[-2:]) + 0.1
    assert comparison.ranking(decision, ["d"], ["a"])[0] == "d" and "a" not in comparison.ranking(decision, [], ["a"])


def test_a_refitted_regression_finds_a_rule_of_two_tests():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=[*"xyz"])
    kept = us.keep(lambda rows: rows["x"] > rows["z"], frame, features=[*"xyz"])
    fold, held = next(folds_of(setting_of(kept), is_calibrated=False))
    hits = [(observed.regressed(fold, tests, held.values) == held.reference).mean() for tests in ((0, 2), (1,))]
    assert hits[0] > 0.97 and hits[1] < 0.65
    problem, cases = fold.problem, held.values * [1, np.nan, np.nan]
    assert (problem.decide(cases) == likeliest(problem.look(cases).chances)).all()  # a glance changes no decision


@pytest.mark.usefixtures("blank_figures")
def test_a_long_table_is_followed_in_part(monkeypatch):
    monkeypatch.setattr("unswayed.evaluation.calibrating._MOST_HELD", 130)
    us.write_report(us.keep(SCORE, answers()), "report.html")
    assert "130 held-out cases, picked at random from 200" in page().text


def test_a_score_with_three_bands_from_the_command_line(capsys):
    frame = answers()
    frame.assign(truth=SCORE.predict(frame)).to_csv("answers.csv", index=False)
    flags = ("report", "answers.csv", "--sum", "a..e", "--score-cutoffs", "4,8", "--labels", "low,<b>mid,high")
    done, first = run(capsys, *flags, "--target", "truth"), Path("report.html").read_bytes()
    report = page()
    assert done.status == 0 and done.out.startswith("Start with a,") and "of 200 decisions changed" in report.text
    assert "Right decisions 200 of 200" in report.text and "Truly “<b>mid”, and decided so" in report.text
    assert "“<b>mid” decisions lost" in report.text and "Test a" in report.figures[-1]
    assert "Left out" not in report.text and "threshold" not in report.text
    assert run(capsys, *flags, "--target", "truth").status == 0 and Path("report.html").read_bytes() == first


def test_a_forcing_test_is_in_the_set_and_among_the_top_tests():
    score = us.Score(ITEMS, cutoffs=[8], labels=["low", "high"], forces={"e": {3: "high"}})
    goal = {"budget": None, "stop_at": 0.95, "require": (), "exclude": (), "time_limit": 12}
    study = Study(us.keep(score, answers()), agreement=0.6, **goal)
    assert study.require == ["e"] and "e" in study.best.features


@pytest.mark.usefixtures("blank_figures")
def test_a_column_with_costs_needs_no_goal(capsys):
    clinic(120)[["outcome", "swab", "scan", "age"]].to_csv("cases.csv", index=False)
    Path("costs.csv").write_text("feature,cost\nswab,2\nscan,30\nage,0\n")
    done = run(
        capsys, "report", "cases.csv", "--keep", "outcome", "--model", "logistic", "--costs", "costs.csv", "--json"
    )
    assert done.status == 0 and done.json["cost"] <= 32
    assert "against 32 for all 3 tests" in page().text and "Truly “ill”, and decided so" in page().text


@pytest.mark.parametrize(
    ("goal", "reached"), [({}, True), ({"agreement": 0.85}, True), ({"agreement": 1, "exclude": "a"}, False)]
)
@pytest.mark.usefixtures("blank_figures")
def test_without_rows_the_figures_are_the_models(goal, reached):
    decision = uncalibrated(us.keep(SCORE, answers()))
    best, plan = (
        us.write_report(decision, "report.html", **goal),
        decision.plan(stop_at=0.95, exclude=goal.get("exclude")),
    )
    assert best.reached == reached and (not goal or best.cost == decision.select(**goal).cost)
    assert f"keeps the decision in {wording.share(plan.expected_sdp)} of cases" in page().text
    assert "not been checked on real cases" in page().text and "top " in page().text


@pytest.mark.filterwarnings("ignore:The plan does not keep")
def test_figures_take_a_kept_decision_or_say_why_not():
    decision = us.keep(SCORE, answers())
    plan, evaluation = decision.plan(stop_at=0.9), us.evaluate(answers(), rule=SCORE, budget=2, folds=2)
    assert plots.agreement(decision.frontier(budget=2), [plan], ax=Figure().add_subplot()).lines
    texts = {text.get_text() for text in plots.flowchart(plan, ax=Figure().add_subplot()).texts}
    assert f"Test {plan.first_test}" in texts and "Stop: low" in texts
    assert plots.promises(evaluation, ax=Figure().add_subplot()).lines
    us.write_report(decision, "report.html", budget=2, evaluation=evaluation)
    assert f"{round(200 * (1 - evaluation.fixed_set.observed))} of 200" in page().text.partition("by agreement")[2]
    for draw, argument in ((plots.weights, ["a"]), (plots.error_bars, ["a"]), (plots.thresholds, {"one": ["a"]})):
        with pytest.raises(us.InputError, match="is for one threshold on a network"):
            draw(decision, argument)


@pytest.mark.filterwarnings("ignore:The decision with all tests is itself poor")
@pytest.mark.usefixtures("blank_figures")
def test_a_poor_full_decision_is_a_caution_at_the_top(capsys):
    frame = clinic()[["swab"]].assign(outcome=(["ill", "worse"] + ["well"] * 8) * 24)
    frame.to_csv("cases.csv", index=False)
    poor, flags = "the rule misses 24 of 24 cases that are truly “ill” (100%)", ("cases.csv", "--target", "outcome")
    done = run(capsys, "report", *flags)
    assert poor in done.out and "plan was right in 192 of 240 cases, and all tests in 192 of 240" in done.out
    assert poor in page().text.partition("Your options")[0] and "top 0" not in done.out + page().text
    assert poor in run(capsys, "report", *flags, "--json").err
    decision = us.Decision(us.fit(frame, "outcome"), "outcome")
    us.write_report(decision, "report.html", evaluation=us.evaluate(frame, "outcome", budget=1))
    assert poor in page().text


def test_a_sensitivity_says_which_outcome_is_positive(capsys):
    frame = answers(60)
    frame.assign(truth=SCORE.predict(frame)).to_csv("answers.csv", index=False)
    flags = ("answers.csv", "--sum", "a..e", "--score-cutoffs", "4,8", "--labels", "low,<b>mid,high", "--budget", "1")
    assert "Positive means low." in run(capsys, "evaluate", *flags, "--target", "truth=low", "--folds", "2").out
