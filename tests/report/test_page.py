import re
import time
from pathlib import Path

import pytest
from commands import ODD_NAMES, clinic, run
from reports import Page, page
from uncalibrated import unobserved_protocols

import unswayed as us
from unswayed.cli import demo
from unswayed.core.clock import Clock
from unswayed.report import study, timetable
from unswayed.report.page import write_page
from unswayed.report.timetable import for_caller


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decide(frame=None, **options):
    return us.Decision(us.fit(clinic() if frame is None else frame, "outcome"), "outcome", positive="ill", **options)


def test_the_command_writes_every_section_with_the_librarys_numbers(capsys):
    clinic().to_csv("my cases.csv", index=False)
    flags = ("report", "my cases.csv", "--target", "outcome=ill", "--budget", 2, "--time-limit", "inf")
    decision = decide()
    best = decision.select(budget=2)
    assert run(capsys, *flags, "--json").json == run(capsys, "select", *flags[1:], "--json").json
    report, (first, second) = page(), best.features
    assert f"Run {first} and {second}, and leave out the other 3 tests." in report.text
    assert "60% saved 2 of 5 tests a case" in report.text
    numbers = [best.expected_sdp, best.among_positives, decision.select(budget=2, exclude=[first]).expected_sdp]
    assert all(f"{number:.1%}" in report.text for number in numbers)
    assert "“ill” decisions lost" in report.text and "decide positive" not in report.text
    assert len(report.figures) == 12 and "Left out" not in report.text
    assert report.text.endswith(
        "unswayed report 'my cases.csv' --target outcome=ill --budget 2 --time-limit inf --json"
    )
    assert all(address.startswith(("data:", "#")) for address in report.addresses)
    assert not re.search(r"url\(|@import", report.text)


def test_names_appear_as_typed():
    frame = clinic(names=[*ODD_NAMES, "体温\x1b"]).replace({"yes": "{{ 1 }}", "no": "</td>&amp;"})
    us.write_report(decide(frame), "report.html", budget=7, require=ODD_NAMES, title="<i>$t$", time_limit=None)
    report = page()
    assert not {"script", "red"} & report.tags
    weights, chart = report.figures[3], report.figures[7]
    for name in ODD_NAMES:
        assert name in report.text and name in weights
    assert "Test <script>" in chart and "Test $x$" in chart and "体温\\x1b" in weights
    assert "<i>$t$" in report.text and "if {{ 1 }}" in report.text and "if </td>&amp;" in report.text


@pytest.mark.parametrize(
    ("options", "goal", "words"),
    [
        ({"threshold": 0.9999}, {"budget": 2}, "Run no test"),
        ({"features": []}, {"budget": 2}, "Run no test"),
        ({}, {"agreement": 1, "exclude": "swab"}, "This one comes nearest"),
        ({"features": ["swab", "scan"], "threshold": 0.8}, {"agreement": 1}, "Run every test"),
    ],
)
@pytest.mark.usefixtures("blank_figures")
def test_unusual_answers_are_said_plainly(options, goal, words):
    us.write_report(decide(**options), "report.html", **goal)
    assert words in page().text


@pytest.mark.usefixtures("blank_figures")
def test_a_network_with_three_zones(capsys):
    clinic().to_csv("cases.csv", index=False)
    assert run(capsys, "report", "cases.csv", "--target", "outcome=ill", "--threshold", "0.2,0.8").status == 0
    assert page().text.count("” decisions lost") == 3 and "of 240 decisions changed" in page().text
    assert "“Pr(outcome = ill) >=0.8” lost" in page().text and "Truly “ill”, and decided so" in page().text
    assert int(re.search(r"not put off in a middle zone \d+ of (\d+)", page().text)[1]) < 240
    decision = decide(threshold=[0.2, 0.8])
    assert us.write_report(decision, "report.html", budget=2) == decision.select(budget=2)
    assert f"until 95% sure {decision.plan(stop_at=0.95).expected_cost:.2g}" in page().text
    assert "Left out" not in page().text


@pytest.mark.usefixtures("blank_figures")
def test_a_model_without_counts():
    tests = {"test": ["swab", "scan"], "sensitivity": [1.0, 0.9], "specificity": [0.7, 1.0]}
    decision = us.Decision(us.from_accuracies(tests, prevalence=0.3), "condition", positive="present")
    assert us.write_report(decision, "report.html", budget=1) == decision.select(budget=1)
    assert all(words in page().text for words in ("no error bars", "not been checked on real cases", "rules out"))


@pytest.mark.usefixtures("blank_figures")
def test_gaussian_tests_are_marked_as_sampled():
    network = us.fit(
        clinic()[["outcome", "age"]].assign(pulse=clinic()["age"][::-1].to_numpy()), "outcome", numeric="gaussian"
    )
    us.write_report(
        us.Decision(network, "outcome", positive="ill", precision=0.03), "report.html", budget=1, time_limit=4
    )
    assert "agreement is sampled" in page().text and "not proven best" in page().text


def test_what_time_does_not_allow_is_named():
    us.write_report(decide(), "report.html", budget=2, time_limit=0)
    assert "reached its time limit" in page().text and "depends on the speed of the machine" in page().text
    assert re.search("Left out for lack of time or memory: other ways of choosing;[^.]*step-by-step plan", page().text)


def test_ctrl_c_ends_all_the_searches(capsys, monkeypatch):
    def interrupted(clock, share=1):
        clock.cut_short = "interrupt"
        return True

    monkeypatch.setattr(Clock, "stopped", interrupted)
    clinic().to_csv("cases.csv", index=False)
    done = run(capsys, "report", "cases.csv", "--target", "outcome=ill", "--budget", 2)
    assert done.status == 0 and "was interrupted" in page().text and "held-out" not in page().text


def test_a_part_that_overruns_is_given_up_unless_it_was_compiling():
    from numba.core import event

    times, turns = timetable.Timetable(100), []
    assert times.attempt("the plan", lambda _: study._figures_of(decide().plan(stop_at=0.95), 0.95, 0.0)) is None

    def compiling(seconds):
        turns.append(seconds)
        if len(turns) == 1:
            with event.trigger_event("numba:compile"):
                sum(range(10_000))
            raise TimeoutError
        return "done"

    assert times.attempt("the curve", compiling) == "done"
    assert times.left_out == ["the plan"] and turns[0] == turns[1] and times.is_late


@pytest.mark.usefixtures("blank_figures")
def test_too_few_rows_for_a_check_leave_a_report_and_a_warning(capsys):
    Path("cases.csv").write_text("outcome,swab\nill,yes\nwell,no\nwell,no\n")
    done = run(capsys, "report", "cases.csv", "--target", "outcome=ill", "--budget", 1)
    assert done.status == 0 and "no check on the table's rows" in done.err and "not been checked" in page().text


@pytest.mark.parametrize("output", ["cases.csv", "other.csv", "new/report.html"])
def test_only_a_page_is_written(capsys, output):
    clinic().to_csv("cases.csv", index=False)
    assert run(capsys, "report", "cases.csv", "--target", "outcome=ill", "--budget", 1, "-o", output).status == 2
    assert [path.name for path in Path().iterdir()] == ["cases.csv"]


def test_the_demo(capsys, monkeypatch):
    studies, studied = [], demo.studied
    monkeypatch.setattr(demo, "studied", lambda *example: studies.append(studied(*example)) or studies[0])
    with unobserved_protocols():
        done = run(capsys, "demo", "--json")
    ways, report = studies[0].comparison.ways, page("unswayed-demo.html")
    assert done.json == studies[0].best.to_dict() and {"features", "expected_sdp", "optimal", "gap"} <= {*done.json}
    plan, top = ways["plan"], studies[0].comparison.tops[studies[0].comparison.top]
    assert plan.changed.cases == 569 and plan.changed.share <= 0.01 and plan.cost <= 6
    assert plan.changed.share < min(top.changed.share, ways["fixed_set"].changed.share)
    assert f"{plan.changed.count} of 569 decisions changed" in report.text
    assert "Wolberg" in report.text and "Left out" not in report.text
    assert "worst radius" in Path("unswayed-demo-screener.html").read_text(encoding="utf-8")
    demo.describe(studies[0])
    assert re.search(rf"step by step +{plan.cost:.2g} +{plan.changed.count} of 569", capsys.readouterr().out)


def test_a_slower_clock_gives_the_same_page(monkeypatch):
    """The search for 8 of these 24 tests uses up the work that its limit buys, long before the seconds are over."""
    monkeypatch.setattr(timetable, "_WORK_A_SECOND", 1e3)
    monkeypatch.setattr("unswayed.report.comparison.LEVELS", (0.7,))  # stricter plans on so many tests take long
    monkeypatch.setattr("unswayed.report.thresholds.MODELS", 40)
    decision = decide(clinic(names=[f"test {number}" for number in range(23)]))
    pages, now = [], time.monotonic
    for pace in (1e-3, 30):
        monkeypatch.setattr(time, "monotonic", lambda pace=pace: pace * now())
        found = study.Study(decision, budget=8, agreement=None, stop_at=0.6, require=(), exclude=(), time_limit=1e4)
        write_page(found, "report.html", None, "")
        pages.append(Path("report.html").read_bytes())
        assert for_caller(found.best).stopped == "time_limit" and not (
            found.best.optimal or found.times.is_late or found.times.left_out
        )
    assert pages[0] == pages[1] and "used up the work" in page().text


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_results_in_a_notebook():
    frame = clinic(names=ODD_NAMES)
    decision = decide(frame)
    best = decision.select(budget=7, require=ODD_NAMES)
    evaluation = us.evaluate(frame, "outcome", positive="ill", budget=7, require=ODD_NAMES, folds=2)
    for result in (best, decision.frontier(require=ODD_NAMES), evaluation, decision.plan(budget=7, require=ODD_NAMES)):
        shown = Page(result._repr_html_())
        assert all(name in shown.text for name in ODD_NAMES)
        assert "script" not in shown.tags and "$x$" not in result._repr_html_()
    assert f"{best.expected_sdp:.6g} exact" in Page(best._repr_html_()).text
    estimate = us.query(decision.network, {"outcome": "ill"}, evidence=frame.drop(columns="outcome"))
    assert len(estimate._repr_html_()) < 2000
