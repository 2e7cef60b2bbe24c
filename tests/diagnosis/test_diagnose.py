import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import clinic, run
from enumeration import naive_network, networks
from hybrid import GRID, chain, chain_joint
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from uncertain import random_findings

import unswayed as us
from unswayed.networks import Discrete, Network
from unswayed.networks.diagnosis import Target, information, joints
from unswayed.networks.inference import marginal

ROLES = Path(__file__).parents[1] / "formats" / "samples" / "roles.xdsl"


def bits(table):
    """The mutual information of a table's two axes."""
    return entropy(table.sum(axis=0), base=2) + entropy(table.sum(axis=1), base=2) - entropy(table.ravel(), base=2)


def pair(joint, first, second):
    if first == second:
        return np.diag(np.einsum(joint, range(joint.ndim), [first]))
    return np.einsum(joint, range(joint.ndim), [first, second])


@given(network=networks(max_states=4), seed=st.integers(0, 10**6), halves=st.booleans())
def test_against_enumeration(monkeypatch, network, seed, halves):
    monkeypatch.setattr(joints, "_WORTH_HALVING", 0 if halves else math.inf)
    rng = np.random.default_rng(seed)
    evidence, joint = random_findings(network, rng)
    faults = {
        position: rng.permutation(network.sizes[position])[: rng.integers(1, 4)].tolist()
        for position in rng.permutation(len(network.nodes))[: rng.integers(1, 4)].tolist()
    }
    named = {f"v{position}": [f"s{state}" for state in states] for position, states in faults.items()}
    costs = {name: int(rng.integers(3)) for name in network.variables}
    if not joint.any():
        with pytest.raises(us.InputError, match="impossible"):
            us.diagnose(network, evidence, faults=named)
        return
    found, joint = us.diagnose(network, evidence, faults=named, features=costs, costs=costs), joint / joint.sum()
    expected = {(f"v{v}", f"s{s}"): pair(joint, v, v)[s, s] for v, states in faults.items() for s in states}
    assert {(row.variable, row.state): row.probability for row in found.faults.itertuples()} == pytest.approx(expected)
    for row in found.tests.itertuples():
        tables = [(pair(joint, v, network.index(row.feature)), states) for v, states in faults.items()]
        value = sum(
            bits(np.vstack([table[states], np.delete(table, states, 0).sum(axis=0)])) for table, states in tables
        )
        assert (row.value, row.cost, row.guarantee) == (pytest.approx(value, abs=1e-10), costs[row.feature], "exact")
        assert row.value_per_cost == pytest.approx(value / row.cost if row.cost else math.inf if value > 1e-12 else 0)
    assert {*network.variables} - {*evidence} <= {*found.tests.feature}
    assert not any(isinstance(evidence.get(name), str) for name in found.tests.feature)
    assert found.faults.probability.round(9).is_monotonic_decreasing
    assert found.tests.value_per_cost.round(9).is_monotonic_decreasing


def test_classes_pool_states():
    tables = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
    network = Network(
        (Discrete("a", ("x", "y", "z"), (), [0.25, 0.25, 0.5]), Discrete("b", ("p", "q"), ("a",), tables))
    )
    assert information(network, {}, [Target(0, [0, 0, 1])], [1]) == [0]
    assert information(network, {}, [Target(0, [1, 0, 0])], [1, 1]) == pytest.approx(
        [bits(np.array([[9, 1], [11, 19]]))] * 2
    )
    assert information(network, {1: 0}, [Target(0, [0, 1, 2])], [1]) == [0]


def test_evidence_too_unlikely_for_plain_arithmetic():
    network = naive_network(0.5, [[[0.9, 0.1], [0.2, 0.8]], *[[[1e-9, 1 - 1e-9]] * 2] * 50])
    (found,) = information(network, dict.fromkeys(range(2, 52), 0), [Target(0, [0, 1])], [1])
    assert found == pytest.approx(bits(np.array([[0.9, 0.1], [0.2, 0.8]])))


def test_tests_that_together_tie_all_the_faults_are_taken_apart():
    rng, names = np.random.default_rng(0), [f"f{number}" for number in range(40)]
    nodes = [Discrete(name, ("yes", "no"), (), [0.1, 0.9]) for name in names]
    for number in range(30):
        parents = ("f0", *rng.permutation(names[1:])[:6].tolist())
        nodes.append(Discrete(f"t{number}", ("yes", "no"), parents, rng.dirichlet([1, 1], (2,) * 7)))
    network = Network(tuple(nodes))
    found = information(network, {}, [Target(0, [0, 1])], range(40, 70), memory_limit=2**20)
    assert found == pytest.approx([bits(marginal(network, [0, t])) for t in range(40, 70)])


@pytest.mark.parametrize("evidence", [{}, {1: 0}, {4: 1.5}])
def test_a_measurement_is_sampled_and_says_so(evidence):
    (found,) = information(chain(), evidence, [Target(0, [0, 1])], [2])
    expected = bits(chain_joint(chain(), evidence).sum(axis=(1, 3)).reshape(2, len(GRID)))
    assert found.guarantee == "sampled" and found.lower < expected < found.upper < found.lower + (
        0.06 if 4 in evidence else 0.02
    )


def test_gaussian_evidence():
    found = us.diagnose(chain(), {"X": 0.4}, faults="A", features=["B", "Z"])
    (_, _, value, _, guarantee), measurement = (found.tests.set_index("feature", drop=False).loc[name] for name in "BZ")
    assert value == pytest.approx(bits(chain_joint(chain(), {2: 0.4}).sum(axis=(2, 3))), abs=1e-5)
    assert (found.guarantee, guarantee, measurement.guarantee) == ("exact", "exact", "sampled")
    assert us.diagnose(chain(), {"Y": 0.4}, faults="A", features="B").guarantee == "sampled"


def test_a_genie_file_needs_no_arguments():
    network = us.load(ROLES)
    found = us.diagnose(network)
    assert found.faults.iloc[:, :3].to_numpy().tolist() == [
        ["Damage", "yes", pytest.approx(0.3824)],
        ["Ill", "yes", pytest.approx(0.38)],
    ]
    assert found.tests[["feature", "cost"]].to_numpy().tolist() == [["History", 1], ["Scan", 50]]
    assert us.diagnose(network, costs={"History": 9, "Scan": 9}).tests.feature.tolist() == ["Scan", "History"]
    assert us.diagnose(network, faults="Ill").faults.state.tolist() == ["yes"]
    assert "fault 'Ill' = 'yes': 38.0%" in repr(found) and "<td>History</td>" in found._repr_html_()
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["faults"][0]["lower"] is None


def test_an_uncertain_test_can_still_be_run_but_a_known_one_is_paid_for():
    costs = {"feature": ["History", "Scan"], "cost": [1, 2], "group": ["visit"] * 2, "group_cost": [10, 10]}
    known, unsure = (us.diagnose(us.load(ROLES), {"History": v}, costs=costs) for v in ("yes", {"yes": 3, "no": 1}))
    assert (known.tests.cost.tolist(), unsure.tests.cost.tolist()) == ([2], [12, 11])


def test_several_unmarked_variables_lose_their_usual_states():
    with pytest.warns(us.InputWarning, match="taken as no fault: 'Ill=no', 'Damage=no'"):
        found = us.diagnose(replace(us.load(ROLES), faults=None), {"Scan": "yes"}, faults=["Ill", "Damage"])
    assert found.faults.state.tolist() == ["yes", "yes"]


def test_error_bars_are_those_of_query():
    network = us.fit(clinic(), "outcome")
    found = us.diagnose(network, {"swab": "yes", "age": 61})
    expected = us.query(network, "outcome", evidence={"swab": "yes", "age": 61})
    assert [(row.lower, row.upper) for row in found.faults.itertuples()] == [
        expected[s].interval for s in ("ill", "well")
    ]
    assert found.method == expected["ill"].method and found.tests.feature.tolist()[0] == "scan"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"faults": None}, "marks no faults"),
        ({"faults": []}, "No fault is named"),
        ({"faults": {"A": []}}, "No state of 'A'"),
        ({"faults": {"A": "yess"}}, "Did you mean 'yes'"),
        ({"faults": "yes"}, "no variable, but a state of 'A'"),
        ({"evidence": pd.DataFrame({"B": ["yes"]})}, "one row"),
        ({"faults": "X"}, "continuous"),
        ({"features": "W"}, "Unknown variable 'W'"),
        ({"evidence": {"B": ["yes", "no"]}}, "give a set"),
        ({"evidence": {"B": [0.8, 0.2]}}, "looks like likelihoods"),
        ({"evidence": "B=yes"}, "Evidence maps"),
        ({"network": "model.bif"}, "needs a Network"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(us.InputError, match=message):
        us.diagnose(**{"network": chain(), "faults": "A", **arguments})


def test_hepar2_agrees_with_pyagrum(shared):
    pyagrum, network = pytest.importorskip("pyagrum"), us.load(shared / "data/networks/repository/hepar2.bif.gz")
    model, found = us.to_pyagrum(network), us.diagnose(network, faults="PBC").tests
    theories = (pyagrum.InformationTheory(pyagrum.LazyPropagation(model), "PBC", name) for name in found.feature)
    np.testing.assert_allclose(found.value, [theory.mutualInformationXY() for theory in theories], atol=1e-12)


def test_the_command(capsys, tmp_path):
    lines = [
        line.split() for line in run(capsys, "diagnose", ROLES, "-e", "History=yes:3|no:1", "--top", 1).out.split("\n")
    ]
    assert lines[0][:4] == ["1", "of", "2", "faults,"] and ["Ill", "=", "yes", "53.8%"] in lines
    assert [line[0] for line in lines if line[:1] in (["History"], ["Scan"])] == ["History"]
    found = run(capsys, "diagnose", ROLES, "--faults", "Ill=no", "--faults", "damage", "--features", "Scan", "--json")
    assert found.json == us.diagnose(us.load(ROLES), faults={"Ill": "no", "Damage": "yes"}, features="Scan").to_dict()
    assert "No test is left" in run(capsys, "diagnose", ROLES, "-e", "History=no", "-e", "Scan=no").out
    clinic().to_csv(tmp_path / "cases.csv", index=False)
    assert "95% interval" in run(capsys, "diagnose", tmp_path / "cases.csv", "--faults", "outcome").out
    assert "Give --faults" in run(capsys, "diagnose", tmp_path / "cases.csv").err
