"""Uncertain findings in every call of a decision, and the influences in `assess`."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from commands import clinic, run
from enumeration import Truth, naive_networks, names, networks, thresholds
from hypothesis import given, settings
from hypothesis import strategies as st
from uncertain import random_findings

import unswayed as us
from unswayed.networks import Discrete, Network

UNSURE = {"swab": {"yes": 0.7, "no": 0.2}}


def as_one_table(network, joint):
    """A network with the same variables whose joint table is in proportion to `joint`, by the chain rule."""
    nodes = []
    for position, node in enumerate(network.nodes):
        table = joint.sum(axis=tuple(range(position + 1, joint.ndim)))
        table = np.where(table.any(axis=-1, keepdims=True), table, 1)
        nodes.append(Discrete(node.name, node.states, names(range(position)), table / table.sum(-1, keepdims=True)))
    return Network(tuple(nodes))


@settings(max_examples=50)
@given(network=networks(max_nodes=5) | naive_networks(4), seed=st.integers(0, 10**6), threshold=thresholds)
def test_against_enumeration(network, seed, threshold):
    evidence, joint = random_findings(network, np.random.default_rng(seed), skip=[0])
    tests = range(1, len(network.nodes))
    decision = us.Decision(network, "v0", positive="s0", threshold=threshold, features=names(tests))
    if not joint.any():
        for call in (decision.assess, decision.plan(stop_at=0.9).next):
            with pytest.raises(us.InputError, match="impossible"):
                call(evidence)
        return
    truth = Truth(folded := as_one_table(network, joint), 0, [0], threshold, tests)
    found = decision.assess(evidence)
    assert (found.probability, found.sdp) == pytest.approx((truth.probability, truth.agreement(())))
    assert decision.expected_sdp("v1", evidence=evidence) == pytest.approx(truth.agreement([1]))
    best = max(truth.agreement(subset) for subset in truth.subsets() if len(subset) <= 1)
    assert decision.select(budget=1, evidence=evidence).expected_sdp == pytest.approx(best)
    assert decision.frontier(budget=1, evidence=evidence)[-1].expected_sdp == pytest.approx(best)
    plain = us.Decision(folded, "v0", positive="s0", threshold=threshold, features=names(tests))
    retuned = decision.best_threshold("v1", evidence=evidence)
    assert retuned.expected_sdp == pytest.approx(plain.best_threshold("v1").expected_sdp)
    assert (decision.plan(stop_at=0.937).next(evidence) is None) == (found.sdp >= 0.937)
    if (test := decision.plan(budget=1 + len(tests) - decision.cost(evidence=evidence)).next(evidence)) is not None:
        assert truth.agreement([network.index(test)]) == pytest.approx(best)


@pytest.fixture(scope="module", params=["bins", "gaussian"])
def decision(request):
    return us.Decision(us.fit(clinic(), "outcome", numeric=request.param), "outcome", positive="ill", precision=0.02)


def test_each_case_gets_its_own_answer(decision):
    for evidence in (UNSURE, {"swab": {"yes": 0.2, "no": 0.7}}, {"scan": {"yes": 0.2, "no": 0.7}}, {}):
        expected, found = us.query(decision.network, {"outcome": "ill"}, evidence=evidence), decision.assess(evidence)
        assert (found.probability, *found.interval) == pytest.approx((expected.probability, *expected.interval))


def test_a_test_with_an_uncertain_finding_can_still_be_run(decision):
    assert decision.cost(evidence=UNSURE) == 5 and decision.cost(evidence={"swab": {"yes"}}) == 4
    assert decision.select(budget=1, evidence=UNSURE, require="swab").features == ("swab",)
    plan = decision.plan(stop_at=0.999)
    before = plan.next()
    assert plan.next(UNSURE, unavailable=["scan", "fever", "cough", "age"]) == "swab"
    assert plan.next() == before


def test_an_uncertain_finding_stands_when_its_test_is_unavailable(decision):
    plan = decision.plan(stop_at=0.999)
    found = plan.run(lambda test: None, UNSURE)
    assert found.evidence == UNSURE and found.sdp == pytest.approx(decision.assess(UNSURE).sdp, abs=0.02)
    with pytest.raises(us.InputError, match="takes one value here"):
        plan.run(lambda test: {"yes", "no"})


def test_a_protocol_takes_a_series_but_no_uncertain_finding(decision):
    protocol, known = decision.plan(stop_at=0.9).protocol(), {"swab": "yes"}
    assert protocol.run(lambda test: None, pd.Series(known)) == protocol.run(lambda test: None, known)
    assert protocol.next(pd.Series(known)) == protocol.next(known)
    with pytest.raises(us.InputError, match="takes one value here"):
        protocol.next(UNSURE)


def test_a_finding_on_the_target_is_as_another_prevalence(decision):
    outcome, *others = decision.network.nodes
    weighed = outcome.table * [3 if state == "ill" else 1 for state in outcome.states]
    network = replace(decision.network, nodes=(replace(outcome, table=weighed / weighed.sum()), *others))
    other, evidence = (
        us.Decision(network, "outcome", positive="ill", precision=0.02),
        {"outcome": {"ill": 3, "well": 1}},
    )
    assert decision.assess(evidence).sdp == pytest.approx(other.assess().sdp, abs=0.03)
    assert decision.plan(stop_at=0.9).next(evidence) == other.plan(stop_at=0.9).next()


def test_influences_are_asked_for(decision):
    assert (decision.assess(UNSURE).influences, decision.assess(UNSURE).least_change) == ((), None)
    found = decision.assess(UNSURE, influences=9)
    rows = {(row.variable, *row.given.values()) for row in found.influences}
    assert rows == {("outcome",), ("swab", "ill"), ("swab", "well")}
    assert sum(row.share for row in found.influences) == pytest.approx(1)
    assert found.to_dict()["least_change"] in found.to_dict()["influences"]
    with pytest.raises(us.InputError, match="influences must be a whole number"):
        decision.assess(influences=True)


@pytest.fixture
def cli(capsys, tmp_path):
    clinic().to_csv(tmp_path / "cases.csv", index=False)
    return lambda command, *flags: run(capsys, command, tmp_path / "cases.csv", "--target", "outcome=ill", *flags)


@pytest.mark.parametrize("command", ["assess", "select --budget 2 --retune --coverage 0.9", "frontier"])
def test_the_commands_take_findings(cli, command):
    flags = [*command.split(), "-e", "swab=yes:0.7|no:0.2"]
    assert cli(*flags).status == 0
    assert cli(*flags, "--json").json != cli(*command.split(), "--json").json


def test_an_interview_asks_for_what_was_uncertain(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("no\n"))
    flags = ["--stop-at", 0.99, "--require", "swab", "-e", "swab=yes:0.7|no:0.2", "-e", "age=10|99", "--json"]
    found = cli("interview", *flags).json
    assert (found["evidence"], found["cost"]) == ({"swab": "no", "age": ["10", "99"]}, 1)
    expected = us.query(us.fit(clinic(), "outcome"), {"outcome": "ill"}, evidence={"swab": "no", "age": {10, 99}})
    assert found["probability"] == pytest.approx(expected.probability)


def test_the_printed_change_turns_the_decision_on_hepar2(shared, capsys):
    path = shared / "data/networks/repository/hepar2.bif.gz"
    flags = ["--target", "PBC=present", "--features", "ama", "-e", "jaundice=present:0.8|absent:0.2", "--influences", 3]
    found, text = run(capsys, "assess", path, *flags, "--json").json, run(capsys, "assess", path, *flags).out
    assert found["probability"] == pytest.approx(0.4261, abs=5e-5) and len(found["influences"]) == 3
    least, network = found["least_change"], us.load(path)
    node, value = network.nodes[network.index(least["variable"])], float(re.search(r"to ([\d.]+)\.$", text)[1])
    table, state = node.table.copy(), node.states.index(least["state"])
    row = table[tuple(network.variables[parent].index(least["given"][parent]) for parent in node.parents)]
    row *= (1 - value) / (1 - row[state])
    row[state] = value
    changed = replace(network, nodes=tuple(replace(n, table=table) if n is node else n for n in network.nodes))
    after = us.query(changed, {"PBC": "present"}, evidence={"jaundice": {"present": 0.8, "absent": 0.2}})
    assert 0.5 <= after.probability < 0.5001
