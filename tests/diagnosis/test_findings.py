"""Uncertain findings, and the states of a bare variable, in `query`."""

import numpy as np
import pandas as pd
import pytest
from commands import run
from enumeration import networks
from hybrid import chain, chain_joint
from hypothesis import given
from hypothesis import strategies as st
from uncertain import random_findings

import unswayed as us
from unswayed.networks.findings import with_findings

TABLES = {
    "flu": {"yes": 0.2, "no": 0.8},
    "fever | flu": {"yes": {"high": 0.6, "mild": 0.4, "none": 0}, "no": {"high": 0, "mild": 0.2, "none": 0.8}},
    "cough | flu": {"yes": {"present": 0.7, "absent": 0.3}, "no": {"present": 0.1, "absent": 0.9}},
}
CLINIC, FLU = us.from_tables(TABLES), {"flu": "yes"}


@given(network=networks(), seed=st.integers(0, 10**6))
def test_against_enumeration(network, seed):
    evidence, joint = random_findings(network, np.random.default_rng(seed))
    if not joint.any():
        with pytest.raises(us.InputError, match="impossible"):
            us.query(network, "v0", evidence=evidence)
        return
    for position, node in enumerate(network.nodes):
        found = us.query(network, node.name, evidence=evidence)
        assert tuple(found) == node.states
        expected = np.einsum(joint, range(joint.ndim), [position]) / joint.sum()
        np.testing.assert_allclose([estimate.probability for estimate in found.values()], expected, atol=1e-12)


def test_hepar2_agrees_with_pyagrum(shared):
    network = us.load(shared / "data/networks/repository/hepar2.bif.gz")
    found = us.query(network, {"PBC": "present"}, evidence={"jaundice": {"present": 0.8, "absent": 0.2}})
    assert found.probability == pytest.approx(0.4261, abs=5e-5)


def test_a_virtual_child_is_no_test_and_has_no_counts():
    network = us.from_tables(TABLES | {"cough (uncertain)": {"a": 1}}, sample_size=50)
    extended, codes = with_findings(network, {"cough": {"present": 8, "absent": 2}, "fever": {"high", "mild"}})
    assert extended.nodes[:4] == network.nodes and codes == {4: 0, 5: 0}
    assert [(node.parents, node.counts) for node in extended.nodes[4:]] == [(("fever",), None), (("cough",), None)]
    assert extended.default_features == network.default_features


def test_a_certain_finding_is_plain_and_an_empty_one_is_none():
    evidence = {"cough": {"present": 0, "absent": 0.3}, "fever": {"mild"}, "flu": {"yes": 2, "no": 2}}
    assert with_findings(CLINIC, evidence) == (CLINIC, {2: 1, 1: 1})


@pytest.mark.parametrize("method", ["auto", "delta", "doubling", "log-odds"])
def test_error_bars_of_a_finding_that_is_all_but_certain(method):
    network = us.from_tables(TABLES, sample_size=300)
    plain, near = (
        us.query(network, FLU, evidence={"cough": value}, method=method)
        for value in ("present", {"present": 1, "absent": 1e-9})
    )
    assert near.interval == pytest.approx(plain.interval, abs=0.01)


def test_beside_a_gaussian():
    found = us.query(chain(), {"A": "yes"}, evidence={"X": 0.3, "B": {"yes": 0.9, "no": 0.3}})
    joint = chain_joint(chain(), {2: 0.3}).sum(axis=(2, 3)) * [0.9, 0.3]
    assert found.probability == pytest.approx(joint[0].sum() / joint.sum(), abs=1e-5)
    with pytest.raises(us.InputError, match="'X' is continuous, so it takes a number"):
        us.query(chain(), {"A": "yes"}, evidence={"X": {1, 2}})
    with pytest.raises(us.InputError, match="no states to list"):
        us.query(chain(), "X")


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"cough": [0.8, 0.2]}, r"looks like likelihoods.*\{'cough': \{'present': 0.8, 'absent': 0.2\}\}"),
        ({"fever": "mild", "cough": (1, 0)}, "looks like likelihoods"),
        ({"cough": np.array([0.8, 0.2])}, "looks like likelihoods"),
        ({"cough": pd.Series({"absent": 0.2, "present": 0.8})}, "'absent': 0.2, 'present': 0.8"),
        ({"cough": {"present": 0.8}}, "leave out 'absent'"),
        ({"cough": {"presnt": 0.8, "absent": 0.2}}, "Did you mean 'present'"),
        ({"cough": {"yes": 0.8, "no": 0.2}}, "Unknown state 'yes'"),
        ({"couhg": {"present": 0.8, "absent": 0.2}}, "Did you mean 'cough'"),
        ({"cough": {"present": 1, "Present": 2, "absent": 1}}, "'present' twice"),
        *(({"cough": {"present": weight, "absent": 1}}, "at least 0") for weight in (-1, np.inf, np.nan, "high")),
        ({"cough": {"present": 0, "absent": 0}}, "rules out all"),
        ({"cough": set()}, "rules out all"),
        ({"cough": {"present", None}}, "Unknown state 'None'"),
        ({"cough": ["present", "absent"], "fever": {"high", "mild"}}, "'cough' has several values"),
        ({"flu": "no", "fever": {"high": 1, "mild": 0, "none": 0}}, "impossible"),
    ],
)
def test_a_wrong_finding(evidence, message):
    with pytest.raises(us.InputError, match=message):
        us.query(CLINIC, FLU, evidence=evidence)


def test_columns_stay_columns():
    frame = pd.DataFrame({"cough": ["present", "absent"], "id": [7, 8]})
    for table in (frame.to_dict("list"), frame.to_dict(), frame.set_axis(["Ann", "Bo"]).to_dict()):
        assert us.query(CLINIC, "flu", evidence=table)["yes"].probability == pytest.approx([14 / 22, 6 / 78])
    binary = us.from_tables({"flu": TABLES["flu"], "x | flu": {"yes": {0: 0.5, 1: 0.5}, "no": {0: 1, 1: 0}}})
    assert us.query(binary, FLU, evidence={"x": [1, 0]}).probability == pytest.approx([1, 1 / 9])
    assert us.query(binary, FLU, evidence={"x": {0: 0.2, 1: 0.8}}).probability == pytest.approx(0.1 / 0.26)
    with pytest.warns(us.InputWarning, match="taken as a column"):
        assert us.query(binary, FLU, evidence={"x": {0: 1, 1: 0}}).probability == pytest.approx([1, 1 / 9])
    assert us.query(binary, "x", evidence={"x": {0: 0, 1: 1}, "flu": "yes"})["1"].probability == 1


@pytest.fixture
def query(tmp_path, capsys):
    us.save(us.from_tables(TABLES | {"odd": {"a|b": 0.1, "a": 0.2, "b": 0.3, "1:2": 0.4}}), tmp_path / "model.json")
    return lambda *flags: run(capsys, "query", tmp_path / "model.json", *flags)


@pytest.mark.parametrize(
    ("event", "finding", "expected"),
    [
        ("flu=yes", "fever=high|mild", 0.2 / 0.36),
        ("flu=yes", "cough=present:0.8 | Absent: 20%", 0.124 / 0.332),
        ("odd=a|b", "odd=a|b", 1),
        ("fever=high|mild", "flu=no", 0.2),
        ("odd=a", "odd=a|1:2", 1 / 3),
        ("odd=1:2", "odd=1:2", 1),
    ],
)
def test_on_the_command_line(query, event, finding, expected):
    assert query("--event", event, "-e", finding, "--json").json["probability"] == pytest.approx(expected)
    assert f"given {finding.replace('=', ' = ')}," in query("--event", event, "-e", finding).out


@pytest.mark.parametrize(
    ("finding", "message"),
    [
        ("cough=present:0.8", "leave out 'absent'"),
        ("cough=present:0.8|absent", "each state one weight"),
        ("cough=present:0.8|present:0.2", "each state one weight"),
        ("cough=present:0,8|absent:0,2", "needs a number"),
        ("fever=high,mild", "as in 'high|mild'"),
        ("cough=present:0.8,absent:0.2", "Put | between"),
        ("fever=high|mil", "Did you mean 'mild'"),
    ],
)
def test_a_wrong_finding_on_the_command_line(query, finding, message):
    found = query("--event", "flu=yes", "-e", finding)
    assert found.status == 2 and message in found.err


def test_the_command_lists_the_states_of_a_bare_variable(query):
    found = query("--event", "Fever", "-e", "flu=yes", "--json").json
    assert {state: one["probability"] for state, one in found.items()} == pytest.approx(TABLES["fever | flu"]["yes"])
    lines = [line.split() for line in query("--event", "fever", "--sample-size", "100").out.split("\n")]
    assert [line[:2] for line in lines if "to" in line] == [["high", "12.0%"], ["mild", "24.0%"], ["none", "64.0%"]]
