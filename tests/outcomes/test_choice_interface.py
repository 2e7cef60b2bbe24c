"""Decisions with more outcomes, as a user gives them: in Python, in files and as flags."""

import io
import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run

import unswayed as us
from unswayed.networks import Discrete, Network

UTILITIES = {"wait": {"none": 0, "seal": -4, "bearing": -20}, "repair": {"none": -3, "seal": -1, "bearing": -2}}
KINDS = {
    "likeliest": {},
    "zones": {"positive": "bearing", "threshold": [0.05, 0.6]},
    "action": {"utilities": UTILITIES},
}


def pump():
    rates = {"leak": [0.05, 0.9, 0.2], "noise": [0.1, 0.2, 0.9], "heat": [0.2, 0.3, 0.8]}
    tests = (Discrete(name, ("yes", "no"), ("fault",), np.c_[rate, 1 - np.array(rate)]) for name, rate in rates.items())
    return Network((Discrete("fault", ("none", "seal", "bearing"), (), np.array([0.6, 0.25, 0.15])), *tests))


@pytest.fixture(scope="module")
def cases():
    network, rng = pump(), np.random.default_rng(0)
    faults = rng.choice(3, 300, p=network.nodes[0].table)
    tests = {node.name: np.where(rng.random(300) < node.table[faults, 0], "yes", "no") for node in network.nodes[1:]}
    return pd.DataFrame({"fault": np.array(network.nodes[0].states)[faults], **tests})


@pytest.mark.parametrize("weight", [0.1, 0.2, 0.3, 0.7])
def test_an_outcome_that_is_ruled_out_has_no_chance(weight):
    case = {"fault": {"seal", "bearing"}, "leak": {"yes": weight, "no": 0.8}}
    assert us.Decision(pump(), "fault").assess(case).chances["none"] == 0


@pytest.mark.parametrize(
    ("kind", "outcomes", "loud"),
    [
        ("likeliest", ("none", "seal", "bearing"), "bearing"),
        ("zones", ("<0.05", "0.05..0.6", ">=0.6"), ">=0.6"),
        ("action", ("wait", "repair"), "repair"),
    ],
)
def test_labels_survive_frames_pickles_and_files(kind, outcomes, loud, tmp_path):
    decision, case = us.Decision(pump(), "fault", **KINDS[kind]), {"leak": "no", "noise": "yes", "heat": "yes"}
    plan, frame = decision.plan(stop_at=0.9), pd.DataFrame([case])
    plan.save(tmp_path / "plan.json")
    assert pickle.loads(pickle.dumps(decision)).assess(case).decision == loud and len(decision.rank()) == 3
    saved = us.load_plan(Path(__file__).with_name(f"{kind}-version-1.json"))
    for same in (plan, pickle.loads(pickle.dumps(plan)), us.load_plan(tmp_path / "plan.json"), saved):
        assert same.outcomes == outcomes and same.to_dict() == plan.to_dict()
        assert same.apply(frame).decision[0] == same.predict(frame).decision[0] == loud
    assert json.loads((tmp_path / "plan.json").read_text())["format"] == "unswayed-choice-plan"
    assert plan.next({"leak": {"yes": 0.5, "no": 0.5}, "noise": "yes"}) in (None, "leak", "heat")


def test_a_tie_goes_to_the_later_outcome():
    network = Network((Discrete("fault", ("a", "b", "c"), (), np.array([0.1 + 0.3, 0.4, 0.2])),))
    assert us.Decision(network, "fault").assess().decision == "b"
    assert us.Decision(network, "fault", positive="c", threshold=[0.1, 0.2]).assess().decision == ">=0.2"


def test_a_ruinous_action_widens_no_tie():
    ruin = {"flee": dict.fromkeys(UTILITIES["wait"], -1e15), "dither": {"none": -3, "seal": -1, "bearing": -3}}
    assert us.Decision(pump(), "fault", utilities=UTILITIES | ruin).assess().decision == "repair"


def test_a_list_of_one_threshold_is_a_plain_threshold():
    assert us.Decision(pump(), "fault", positive="seal", threshold=[0.3]).threshold == 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.3}, "need the states that count as positive"),
        ({"positive": "seal", "threshold": [0.6, 0.05]}, "must rise"),
        ({"positive": "seal", "threshold": []}, "must rise"),
        ({"positive": "seal", "threshold": [0.05, 60]}, "write 0.6"),
        ({"positive": "seal", "threshold": [0.1, 0.2], "stakes": (1, 2)}, "not both"),
        ({"positive": "seal", "utilities": UTILITIES}, "not both"),
        ({"utilities": {"wait": UTILITIES["wait"]}}, "from 2 to"),
        ({"utilities": UTILITIES | {"sell": {"none": 1}}}, "'sell' has no utility for"),
        ({"utilities": UTILITIES | {"sell": {}}}, "'sell' has no utilities"),
        ({"utilities": UTILITIES | {"sell": {"nome": 1}}}, "nome"),
        ({"utilities": UTILITIES | {"sell": {"none": "much"}}}, "must be a number"),
        ({"utilities": UTILITIES | {"Wait": {"none": 1}}}, "given twice"),
        ({"utilities": {"wait": [1, 2, 3]}}, "a number for each state"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(us.InputError, match=message):
        us.Decision(pump(), "fault", **options)


@pytest.mark.filterwarnings("ignore:The fixed set does not keep")
@pytest.mark.parametrize("kind", KINDS)
def test_evaluate(cases, kind):
    result = us.evaluate(cases, "fault", **KINDS[kind], stop_at=0.9, folds=3)
    assert result.rows == 300 and result.plan.observed > 0.9 and result.plan.mean_tests < 3
    assert {*result.plan.among} == {*us.Decision(pump(), "fault", **KINDS[kind]).outcomes}
    assert result.all_features.observed == 1 and result.all_features.accuracy > 0.5


@pytest.fixture
def cli(cases, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases.to_csv("cases.csv", index=False)
    rows = [(action, *cell) for action, row in UTILITIES.items() for cell in row.items()]
    pd.DataFrame(rows, columns=["action", "state", "utility"]).to_csv("utilities.csv", index=False)
    return partial(run, capsys)


@pytest.mark.parametrize(
    ("flags", "label", "stop"),
    [
        (["--target", "fault"], "bearing", "Stop: fault = bearing"),
        (["--target", "fault=bearing", "--threshold", "5%,0.6"], ">=0.6", "Stop: Pr(fault = bearing) >=0.6"),
        (["--target", "fault", "--utilities", "utilities.csv"], "repair", "Stop: repair"),
    ],
)
def test_the_commands(cli, flags, label, stop, monkeypatch):
    case = ["-e", "leak=no", "-e", "noise=yes", "-e", "heat=yes"]
    assert cli("assess", "cases.csv", *flags, *case, "--json").json["decision"] == label
    assert f"It is {label}, and no test is left." in cli("assess", "cases.csv", *flags, *case).out
    so_far = cli("assess", "cases.csv", *flags, *case[2:]).out
    assert f"So far it is {label}." in so_far and ("The probability of bearing is" in so_far) == (
        "--threshold" in flags
    )
    assert stop in cli("plan", "cases.csv", *flags, "--stop-at", 0.99, "-o", "plan.json").out
    Path("open.csv").write_text("leak,noise,heat\nno,yes,yes\n")
    assert cli("predict", "plan.json", "open.csv", "--json").json["rows"][0]["decision"] == label
    for command in (["select", "--budget", 2], ["frontier"], ["evaluate", "--budget", 2, "--folds", 2]):
        done = cli(command[0], "cases.csv", *flags, *command[1:])
        assert done.status == 0 and "%" in done.out, done.err
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\nyes\nyes\n\n"))
    assert cli("interview", "plan.json").status == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "leak"], "counts as positive"),
        (["--target", "fault", "--threshold", "0.2"], "counts as positive"),
        (["--target", "fault=seal", "--threshold", "0,5"], "is not a share"),
        (["--target", "fault=seal", "--utilities", "utilities.csv"], "not both"),
        (["--target", "fault", "--utilities", "cases.csv"], "needs the columns"),
    ],
)
def test_bad_flags(cli, flags, message):
    done = cli("assess", "cases.csv", *flags)
    assert done.status == 2 and message in done.err
