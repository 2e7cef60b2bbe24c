from pathlib import Path

import pytest
from commands import ODD_NAMES, clinic

import unswayed as us
from unswayed.api.fitted import with_table

TABLE = ("cases.csv", "--target", "outcome=ill")


def test_it_mirrors_the_library(cli):
    decision = us.Decision(us.fit("cases.csv", "outcome"), "outcome", positive="ill", costs="costs.csv")
    decision = with_table(decision, "cases.csv", {})
    plan = decision.plan(stop_at=0.95, require=["age"])
    files = ("-o", "plan.json", "-o", "plan.mmd", "-o", "plan.dot")
    run = cli("plan", *TABLE, "--costs", "costs.csv", "--stop-at", 0.95, "--require", "age", *files, "--json")
    assert run.json == plan.to_dict() == cli("plan", "plan.json", "--json").json
    assert (Path("plan.mmd").read_text(), Path("plan.dot").read_text()) == (plan.to_mermaid(), plan.to_dot())
    another = decision.plan(budget=6, require="age").to_dict() | {"observed": None}
    assert cli("plan", "plan.json", "--budget", 6, "--json").json == another


def test_it_says_what_the_plan_does_and_where_it_falls_short(cli):
    text = cli("plan", *TABLE, "--stop-at", 0.99, "--exclude", "swab").out
    assert "Run scan" in text and "Without the excluded tests, only" in text and "short of the goal" in text
    assert "No case costs more than 2." in cli("plan", *TABLE, "--budget", 2).out


def test_costs_that_add_up_to_the_number_of_tests_are_still_costs(cli):
    Path("prices.csv").write_text("feature,cost\nswab,0.5\nscan,1.5\n")
    flags = (*TABLE, "--features", "swab,scan", "--budget", 0.5, "--costs", "prices.csv")
    assert "the plan cost 0.5 of 2 on" in cli("plan", *flags).out and "cost 0.5 of 2," in cli("select", *flags).out


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_appear_as_typed(cli, name):
    clinic(names=[name]).to_csv("odd.csv", index=False)
    assert f"Run {name}\n" in cli("plan", "odd.csv", "--target", "outcome=ill", "--budget", 1).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (TABLE, "Give either --stop-at"),
        ((*TABLE, "--budget", 1, "--stop-at", 0.9), "not both"),
        ((*TABLE, "--budget", 1, "-o", "plan.png"), "'.mmd'"),
        ((*TABLE, "--budget", 1, "--max-nodes", 0), "at least 1"),
        (("plan.json", "--threshold", 0.3), "--threshold does not apply"),
        (("plan.json", "--bins", 4), "--bins does not apply"),
        (("plan.json", "-o", "plan.json"), "would replace the input"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    cli("plan", *TABLE, "--budget", 1, "-o", "plan.json")
    run = cli("plan", *arguments)
    assert (run.status, run.out) == (2, "") and message in run.err
