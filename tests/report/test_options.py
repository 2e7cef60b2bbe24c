"""The first screen and the options: each figure is that of what stands beside it, and each command makes its option."""

import re
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import clinic, run
from matplotlib.figure import Figure
from matplotlib.text import Text
from reports import Page, page

import unswayed as us
from unswayed.core.results import exact
from unswayed.report import figures, timetable, wording
from unswayed.report.comparison import Comparison, Way

SICK, HEALTHY = "diabetes within five years", "no diabetes"
SCORE = ("--sum", "q1..q4", "--score-cutoffs", "7", "--labels", "clear,refer")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answers(rows=150):
    rng = np.random.default_rng(1)
    values = (rng.normal(1.3, 0.8, (rows, 1)) + rng.normal(0, 0.6, (rows, 4))).round().clip(0, 3).astype(int)
    is_sick = values.sum(axis=1) + rng.normal(0, 2, rows) > 5
    return pd.DataFrame(values, columns=["q1", "q2", "q3", "q4"]).assign(state=np.where(is_sick, SICK, HEALTHY))


def source():
    return Path("report.html").read_text(encoding="utf-8")


def options():
    """Each option that has a command: its name, the text of its cells, and that command."""
    table = source().partition('<table class="options">')[2].partition("</table>")[0]
    for body in re.findall(r"<tbody.*?</tbody>", table, re.DOTALL)[1:]:
        cells = [Page(cell).text for cell in re.findall(r'<td class="number">.*?</td>', body)]
        name, command = (re.search(pattern, body)[1] for pattern in ("(<th .*?</th>)", "<code>(.*?)</code>"))
        yield Page(name).text, cells, Page(command).text


def assert_is_option(name, cells, made):
    """`made` is a plan or a set, as its JSON has it."""
    seen = made["observed"]
    assert cells[0].split()[0] == wording.mean(seen["cost"])
    assert cells[1].startswith(f"{seen['changed']} of {seen['cases']} ")
    lost = {f"{part['changed']} of {part['cases']}" for part in seen["among"].values()}
    assert {" ".join(cell.split()[:3]) for cell in cells[2:]} == lost
    assert name.endswith(", ".join(made["features"])) if "features" in made else f"{made['stop_at']:.0%} sure" in name


@pytest.mark.parametrize(
    "flags",
    [
        (*SCORE, "--target", f"state={SICK}", "--require=q4", "--json"),
        (
            "--keep",
            "outcome",
            "--model",
            "logistic",
            "--features",
            "swab,scan,fever",
            "--seed",
            "3",
            "--agreement",
            "90%",
        ),
        ("--target", "outcome=ill", "--costs", "my costs.csv", "--exclude", "cough", "--budget", "3", "--title", "-o"),
    ],
    ids=["score", "column", "network"],
)
@pytest.mark.usefixtures("blank_figures")
def test_each_command_makes_its_option(capsys, flags):
    (answers() if "--sum" in flags else clinic(150)).to_csv("past cases.csv", index=False)
    Path("my costs.csv").write_text("feature,cost\nswab,2\nscan,1\nfever,0.5\ncough,1\nage,1.5\n")
    assert run(capsys, "report", "past cases.csv", *flags).status == 0
    rows = [*options()]
    assert [name.split()[4] for name, _, _ in rows if name.startswith("Step")] == ["99%", "95%", "90%", "80%"]
    assert sum("this report" in name for name, _, _ in rows) == 1 and len(rows) >= 5 + ("--budget" in flags)
    for name, cells, command in rows:
        assert_is_option(name, cells, made := run(capsys, *shlex.split(command)[1:], "--json").json)
        if "this report" in name:  # and so the first screen has its figures
            top = Page(source().partition("<main>")[0]).text
            assert f"{made['observed']['changed']} of 150 decisions changed" in top
            assert all(test in top for test in made.get("features") or [f"Start with {made['first_test']},"])


@pytest.mark.usefixtures("blank_figures")
def test_the_calls_in_python_make_their_options():
    decision = us.keep(us.Score(["q1", "q2", "q3", "q4"], cutoffs=[7]), answers())
    us.write_report(decision, "report.html", stop_at=0.9, exclude="q2")
    for name, cells, call in options():
        assert_is_option(name, cells, eval(call).to_dict())


@pytest.mark.usefixtures("blank_figures")
def test_a_set_whose_search_was_cut_short_is_given_by_name(capsys, monkeypatch):
    monkeypatch.setattr(timetable, "_WORK_A_SECOND", 1e-3)
    clinic(100, names=["BP, sitting", "b", "c", "d", "e", "f"]).to_csv("cases.csv", index=False)
    best = run(capsys, "report", "cases.csv", "--target", "outcome=ill", "--budget", 3, "--json").json
    name, cells, command = next(option for option in options() if "this report" in option[0])
    assert best["stopped"] and "--require" in command
    assert_is_option(name, cells, run(capsys, *shlex.split(command)[1:], "--json").json)


@pytest.mark.usefixtures("blank_figures")
def test_a_set_is_not_credited_with_what_the_sets_of_other_folds_did():
    frame = clinic(90, names=[*"abcdefg"])
    decision = us.Decision(us.fit(frame, "outcome"), "outcome", positive="ill")
    evaluation = us.evaluate(frame, "outcome", positive="ill", budget=3)
    best = us.write_report(decision, "report.html", budget=3, evaluation=evaluation)
    assert {*evaluation.fixed_set.features} != {best.features}
    top = Page(source().partition("<main>")[0]).text
    assert f"{1 - best.expected_sdp:.1%} of decisions change according to the model" in top
    assert f"{round(90 * (1 - evaluation.fixed_set.observed))} of 90" in page().text.partition("chosen by agreement")[2]


@pytest.mark.usefixtures("blank_figures")
def test_the_top_tests_have_their_own_price(shared, capsys):
    table, costs = shared / "data/tables/pima.csv", shared / "data/costs/pima.csv"
    done = run(capsys, "report", table, "--keep", "diabetes", "--model", "logistic", "--costs", costs, "--stop-at", 0.9)
    decision = us.keep("diabetes", table, model="logistic", costs=costs)
    count, cost = re.search(r"the top (\d) tests costs ([\d.]+)", page().text).groups()
    assert cost == wording.mean(decision.cost(decision.rank()["feature"][: int(count)]))
    missed = int(re.search(r"the rule misses (\d+) of 268 cases that are truly “diabetes = 1”", done.out)[1])
    assert 0.4 < missed / 268 < 0.5 and f"Truly “diabetes = 1”, and decided so {268 - missed} of 268" in page().text


@pytest.mark.usefixtures("blank_figures")
def test_the_truth_is_counted_by_name_and_a_blank_is_not_saved(capsys):
    frame = answers()
    frame.assign(q4=frame.q4.where(frame.index % 10 > 0)).to_csv("gaps.csv", index=False)
    assert run(capsys, "report", "gaps.csv", *SCORE).status == 0
    assert "of 3.9 tests a case" in page().text and "Right decisions" not in page().text
    frame.to_csv("answers.csv", index=False)
    assert run(capsys, "report", "answers.csv", *SCORE, "--target", f"state={SICK}").status == 0
    is_sick, is_referred = frame.state == SICK, frame.iloc[:, :4].sum(axis=1) >= 7
    found, sick = (is_sick & is_referred).sum(), is_sick.sum()
    assert f"Truly “{SICK}”, and decided so {found} of {sick} {found / sick:.1%} (" in page().text
    assert f"Decided “{SICK}”, and truly so {found} of {is_referred.sum()}" in page().text
    assert f"misses {sick - found} of {sick} cases that are truly “{SICK}”" in page().text.partition("Your options")[0]


@pytest.mark.usefixtures("blank_figures")
def test_a_rule_is_not_right_by_having_seen_the_cases():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(200, 4)), columns=[*"abcd"]).assign(coin=rng.integers(2, size=200))
    decision = us.keep("coin", noise, model="boosted", precision=0.05)
    us.write_report(decision, "report.html", stop_at=0.8)
    on_its_own_rows = (decision.plan(stop_at=1).apply(noise).decision == noise.coin).sum()
    assert int(re.search(r"Right decisions (\d+) of 200", page().text)[1]) < min(120, on_its_own_rows)


@pytest.mark.parametrize("width", [275, 520])
def test_each_point_has_its_own_label_and_none_meet(width):
    def way(cost, changed):
        return Way.expected(cost, exact(1 - changed), {})

    plans = {0.999: way(22.7, 0), 0.99: way(19.9, 0), 0.95: way(19.9, 0), 0.9: way(12.1, 0.044)}
    comparison = Comparison({}, plans, {("a", "b"): way(19.6, 0.065)}, {2: way(2, 0.2), 5: way(21.6, 0.038)})
    ax = Figure(figsize=(width / 72, 310 / 72), layout="constrained").add_subplot()
    figures.draw_tradeoff(ax, comparison, plans[0.99], "Cost")
    ax.figure.draw_without_rendering()
    points = {text.get_text(): text.xy for text in ax.texts}
    assert points["95%"] == (19.9, 0) and points["90%"] == pytest.approx((12.1, 0.044)) and len(points) == 7
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_first_screen_has_the_answer_and_nothing_runs_off_a_phone(opened):
    frame = clinic(150).replace({"ill": SICK, "well": HEALTHY})
    shown = opened(partial(us.write_report, us.keep("outcome", frame.drop(columns="age"), model="logistic")))
    for width, height in ((360, 640), (1366, 700)):
        shown.set_viewport_size({"width": width, "height": height})
        assert shown.evaluate("document.querySelector('.tiles').getBoundingClientRect().bottom") <= height
        assert shown.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.usefixtures("blank_figures")
def test_the_first_screen_counts_the_cases_that_blanks_left_unsettled():
    frame = answers().drop(columns="state")
    frame = frame.assign(q4=frame.q4.where(frame.index % 5 > 0))
    us.write_report(decision := us.keep(us.Score([*frame], cutoffs=[7]), frame), "report.html", stop_at=1)
    decision.plan(stop_at=1).save("plan.json")
    count = (frame.q4.isna() & frame.sum(axis=1).between(4, 6)).sum()
    top = Page(source().partition("<main>")[0]).text
    assert count and f"Blanks left {count} of the 150 cases unsettled" in top and "did better" not in top
    assert us.load_plan("plan.json").observed.unsettled == count


@pytest.mark.usefixtures("blank_figures")
def test_a_choice_that_did_clearly_better_leads_with_its_command(shared, capsys):
    columns = ["cp", "chol", "exang", "oldpeak", "slope", "thal", "disease"]
    pd.read_csv(shared / "data/tables/hungarian.csv", na_values="?")[columns].to_csv("cases.csv", index=False)
    done = run(capsys, "report", "cases.csv", "--target", "disease=yes", "--threshold", 0.3, "--budget", 2)
    top, out = Page(source().partition("<main>")[0]).text, " ".join(done.out.split())
    better = "Running just exang did better on the held-out cases. It takes 1 test a case, against 2, and changed 17 of"
    assert "Run cp and exang" in top and better in top and better in out and "until 80% sure, did better" in top
    assert "proven best for the model" in out and "proven best for the model" in page().text
    name, cells, command = next(option for option in options() if option[0].endswith("all exang"))
    assert command in top and "But it lost 13 of 99 “disease = yes” decisions, against 5 of 99." in top
    assert_is_option(name, cells, run(capsys, *shlex.split(command)[1:], "--json").json)
