"""The numbers that matter, against changing each one in turn and summing the full joint table again."""

from dataclasses import replace

import numpy as np
import pytest
from enumeration import joint_table, naive_network, networks, thresholds
from hybrid import chain
from hypothesis import given
from hypothesis import strategies as st

import unswayed as us
from unswayed.core.odds import least_reaching
from unswayed.networks.errorbars import error_bars
from unswayed.networks.errorbars.sensitivity import sensitivity

FIRST = {0: np.array([True, False])}


def changed(network, variable, row, state, value):
    node = network.nodes[variable]
    table = node.table.copy()
    table[row] *= (1 - value) / (1 - table[row][state])
    table[row][state] = value
    nodes = tuple(replace(node, table=table) if other is node else other for other in network.nodes)
    return replace(network, nodes=nodes)


def sides(network, event, evidence):
    """Pr(event, evidence) and Pr(no event, evidence)."""
    ((target, inside),) = event.items()
    cells = tuple(evidence.get(variable, slice(None)) for variable in range(len(network.nodes)))
    table = np.moveaxis(joint_table(network)[cells], target - sum(other < target for other in evidence), 0)
    return np.array([table[inside].sum(), table[~inside].sum()])


def probability(network, event, evidence):
    yes, no = sides(network, event, evidence)
    return yes / (yes + no)


@st.composite
def questions(draw):
    network, rng = draw(networks(max_nodes=4)), np.random.default_rng(draw(st.integers(0, 10**6)))
    target, *others = rng.permutation(len(network.nodes)).tolist()
    joint = joint_table(network)
    case = np.unravel_index(rng.choice(joint.size, p=joint.ravel()), joint.shape)
    event = {target: np.arange(network.sizes[target]) == rng.integers(network.sizes[target])}
    return network, event, {variable: int(case[variable]) for variable in others if rng.random() < 0.6}


@given(question=questions(), threshold=thresholds)
def test_no_smaller_change_turns_the_decision(question, threshold):
    network, event, evidence = question
    found, cut = sensitivity(*question, threshold, count=1000), least_reaching(threshold)
    was_positive = probability(*question) >= cut
    for entry in found.rows:
        step = 1e-6
        up, down = (probability(changed(network, *entry[:3], entry.value + s), event, evidence) for s in (step, -step))
        assert entry.slope == pytest.approx((up - down) / (2 * step), rel=1e-4, abs=1e-8)
        if not np.isnan(entry.turns_at):
            assert (probability(changed(network, *entry[:3], entry.turns_at), event, evidence) >= cut) != was_positive
    least = np.inf if found.least_change is None else abs(found.least_change.turns_at - found.least_change.value)
    assert found.least_change is None or found.least_change[:3] in [entry[:3] for entry in found.rows]
    grid = np.linspace(0, 1, 2001)
    for variable, node in enumerate(network.nodes):
        for *row, state in np.argwhere((node.table > 0) & (node.table < 1)):
            low, high = (sides(changed(network, variable, tuple(row), state, end), event, evidence) for end in (0, 1))
            yes, no = np.outer(low, 1 - grid) + np.outer(high, grid)
            turned = grid[((yes >= cut * (yes + no)) != was_positive) & (yes + no > 0)]
            assert np.abs(turned - node.table[(*row, state)]).min(initial=np.inf) >= least - 1e-5


@given(question=questions(), seed=st.integers(0, 10**6))
def test_a_share_is_the_variance_that_knowing_the_row_would_remove(question, seed):
    network, event, evidence = question
    rng = np.random.default_rng(seed)
    nodes = [replace(node, counts=rng.uniform(500, 9000, node.table.shape[:-1])) for node in network.nodes]
    found = sensitivity(replace(network, nodes=tuple(nodes)), event, evidence, 0.5, count=1000).rows
    shares = [entry.share for entry in found]
    assert not found or (sum(shares) == pytest.approx(1) and shares == sorted(shares, reverse=True))
    for entry in found[:2]:
        known, counts = [*nodes], nodes[entry.variable].counts.copy()
        counts[entry.row] = np.inf
        known[entry.variable] = replace(nodes[entry.variable], counts=counts)
        before, after = (
            error_bars(replace(network, nodes=tuple(n)), event, evidence, method="delta") for n in (nodes, known)
        )
        assert entry.share == pytest.approx(1 - after.variance / before.variance)


def test_without_counts_the_steepest_comes_first():
    network = naive_network(0.5, [[[0.6, 0.4], [0.1, 0.9]]])
    found = sensitivity(network, FIRST, {1: 0}, 0.5, count=2)
    assert [(entry.variable, entry.row) for entry in found.rows] == [(1, (1,)), (0, ())]
    assert np.isnan(found.rows[0].share) and abs(found.least_change.turns_at - 0.5) == pytest.approx(0.5 - 1 / 7)
    assert [entry.variable for entry in sensitivity(network, FIRST, {1: 0}, 0.5, count=9, fixed=[1]).rows] == [0]


def test_evidence_too_unlikely_for_plain_arithmetic():
    network = naive_network(0.3, [[[1e-9, 1 - 1e-9]] * 2] * 50)
    found = sensitivity(network, FIRST, dict.fromkeys(range(1, 51), 0), 0.5, count=1).least_change
    assert (found.row, found.state, found.turns_at) == ((1,), 0, pytest.approx(3e-9 / 7, rel=1e-6))


def test_gaussians_keep_their_part_of_the_variance():
    found = sensitivity(chain(), FIRST, {1: 0, 2: 1.2}, 0.5, count=9)
    assert 0.3 < sum(entry.share for entry in found.rows) < 0.95
    turned = changed(chain(), *found.least_change[:3], found.least_change.turns_at)
    assert error_bars(turned, FIRST, {1: 0, 2: 1.2}, method="delta").probability == pytest.approx(0.5)
    assert np.isnan(sensitivity(chain(), FIRST, {3: 1.2}, 0.5, count=1).rows[0].share)


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.9])
def test_the_least_change_turns_the_decision_on_hepar2(shared, threshold):
    network = us.load(shared / "data/networks/repository/hepar2.bif.gz")
    event, evidence = {network.index("PBC"): FIRST[0]}, network.encode({"jaundice": "present", "ama": "absent"})
    entry = sensitivity(network, event, evidence, threshold, count=0).least_change
    before, short, after = (
        error_bars(changed(network, *entry[:3], value), event, evidence).probability >= least_reaching(threshold)
        for value in (entry.value, 0.999 * entry.turns_at + 0.001 * entry.value, entry.turns_at)
    )
    assert before == short != after
