import gc
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from enumeration import joint_table, networks
from hypothesis import given
from hypothesis import strategies as st

from unswayed.core.errors import InputError, TooLarge
from unswayed.networks import Discrete, Network
from unswayed.networks.inference import contraction, exact, marginal, posteriors, sample_cases, with_sample_size

STATES = ("a", "b")


def enumerated(network, variables, evidence):
    joint = joint_table(network)
    for variable, state in evidence.items():
        joint = joint * (np.indices(joint.shape)[variable] == state)
    return np.einsum(joint, range(joint.ndim), list(variables))


def random_cases(network, rng, count):
    cases = rng.integers(network.sizes, size=(count, len(network.sizes))).astype(float)
    cases[rng.random(cases.shape) < rng.choice([0, 0.5, 1], len(network.sizes))] = np.nan
    return cases


def evidence_of(case):
    return {variable: value for variable, value in enumerate(case) if not np.isnan(value)}


def naive(tables):
    root = Discrete("c", STATES, (), [0.3, 0.7])
    return Network((root, *(Discrete(f"f{i}", STATES, ("c",), table) for i, table in enumerate(tables))))


@pytest.fixture(params=["einsum", "matrices", "sparse", "logs"])
def arithmetic(request, monkeypatch):
    if request.param == "matrices":
        monkeypatch.setattr(contraction, "_SMALL_STEP", 0)
    if request.param == "sparse":
        monkeypatch.setattr(exact, "_SPARSE", 1.0)
    if request.param == "logs":
        monkeypatch.setattr(contraction, "SAFE_TOTAL", 2.0)
        monkeypatch.setattr(contraction, "_LOG_BLOCK", 8)


@given(networks(max_nodes=7), st.integers(0, 2**32 - 1))
def test_marginal_matches_enumeration(arithmetic, network, seed):
    rng = np.random.default_rng(seed)
    variables = rng.permutation(len(network.nodes))[: rng.integers(0, 5)].tolist()
    evidence = evidence_of(random_cases(network, rng, 1)[0])
    expected = enumerated(network, variables, evidence)
    if expected.sum() == 0:
        with pytest.raises(InputError, match="impossible"):
            marginal(network, variables, evidence)
    else:
        np.testing.assert_allclose(marginal(network, variables, evidence), expected / expected.sum(), strict=True)


@given(st.one_of(networks(max_nodes=7), networks(naive=True)), st.integers(0, 2**32 - 1))
def test_posteriors_match_enumeration(arithmetic, network, seed):
    rng = np.random.default_rng(seed)
    target, cases = rng.choice([0, rng.integers(len(network.nodes))]), random_cases(network, rng, 12)
    expected = np.array([enumerated(network, [target], evidence_of(case)) for case in cases])
    with np.errstate(invalid="ignore"):
        expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(posteriors(network, target, cases, memory_limit=rng.choice([2e4, 1e9])), expected)


def test_no_cases_give_no_rows():
    assert posteriors(naive([np.eye(2)]), 0, np.empty((0, 2))).shape == (0, 2)


def test_overwhelming_evidence_on_both_sides_cancels():
    network = naive([[[0.99, 0.01], [0.01, 0.99]]] * 2000)
    case = np.array([np.nan] + [0] * 1000 + [1] * 1000)
    np.testing.assert_allclose(marginal(network, [0], evidence_of(case)), [0.3, 0.7])
    np.testing.assert_allclose(posteriors(network, 0, np.array([case, case * np.nan])), [[0.3, 0.7]] * 2)
    np.testing.assert_allclose(
        posteriors(network, 1, np.array([[np.nan] * 3 + [*case[3:-2], np.nan, np.nan]]))[0, 0], 0.304
    )


def test_a_wide_table_stays_within_the_memory_it_was_priced_at():
    network = naive([[[0.8, 0.2], [0.4, 0.6]]] * 20)
    with pytest.raises(TooLarge, match="memory_limit"):
        marginal(network, range(1, 21), memory_limit=15e6)
    tracemalloc.start()
    table = marginal(network, range(1, 21), memory_limit=18e6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 18e6
    assert table[(0,) * 20] == pytest.approx(0.3 * 0.8**20 + 0.7 * 0.4**20)


def test_a_hopeless_query_is_refused():
    with pytest.raises(TooLarge):
        marginal(naive([np.eye(2)] * 1200), range(1200))


def test_threads_share_the_cache_and_it_lets_the_network_go():
    network = naive(np.random.default_rng(0).dirichlet([1, 1], (10, 2)))
    sets = list(combinations(range(11), 3)) * 2
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(marginal, [network] * len(sets), sets))
    for variables, table in zip(sets, tables, strict=True):
        np.testing.assert_allclose(table, enumerated(network, variables, {}))
    reference = weakref.ref(network)
    del network
    gc.collect()
    assert reference() is None


@given(networks())
def test_sample_size_gives_each_row_its_expected_count(network):
    for node, parents in zip(with_sample_size(network, 50).nodes, network.parents, strict=True):
        np.testing.assert_allclose(node.counts, 50 * enumerated(network, parents, {}))


@pytest.mark.parametrize("size", [0, -1, np.inf, np.nan, "10", True])
def test_a_bad_sample_size_is_refused(size):
    with pytest.raises(InputError, match="sample_size"):
        with_sample_size(naive([np.eye(2)]), size)


@given(networks(max_nodes=5), st.integers(0, 2**32 - 1))
def test_sampled_cases_follow_the_posterior(arithmetic, network, seed):
    rng = np.random.default_rng(seed)
    evidence = evidence_of(random_cases(network, rng, 1)[0])
    expected = enumerated(network, range(len(network.nodes)), evidence)
    if expected.sum() == 0:
        with pytest.raises(InputError, match="impossible"):
            sample_cases(network, 5, evidence, rng)
        return
    counts = np.zeros(network.sizes)
    np.add.at(counts, tuple(sample_cases(network, 5000, evidence, rng).astype(int).T), 1)
    expected *= 5000 / expected.sum()
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 3 * (expected > 0)).all()


def test_unlikely_evidence_is_sampled_and_only_the_wanted_columns_are_filled():
    network = naive([[[0.99, 0.01], [0.01, 0.99]]] * 1002)
    evidence = {variable: variable % 2 for variable in range(3, 1003)}
    cases = sample_cases(network, 4000, evidence, np.random.default_rng(0), variables=[1])
    assert cases[:, 1].mean() == pytest.approx(0.696, abs=0.03)
    assert np.isnan(cases[:, [0, 2]]).all()
    assert (cases[:, 3] == 1).all()
