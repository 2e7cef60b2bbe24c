import json
from dataclasses import replace

import numpy as np
import pytest
from enumeration import joint_table, networks
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import unswayed as us
from unswayed.networks import Discrete, Network
from unswayed.networks.errorbars import METHODS, draw_networks, error_bars, error_bars_of_cases
from unswayed.networks.inference import contraction, marginal, with_sample_size

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::unswayed.InputWarning")

POSTER = {"delta": 1, "doubling-raw": 2, "doubling-simple": 3, "doubling": 4}
FIRST = np.array([True, False])
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(params=["plain", "logs"])
def arithmetic(request, monkeypatch):
    if request.param == "logs":
        monkeypatch.setattr(contraction, "SAFE_TOTAL", 2.0)


def random_question(network, seed):
    """Counts with some fixed rows, an event over up to three variables, and a few cases."""
    rng = np.random.default_rng(seed)
    nodes = [replace(node, counts=rng.choice([3, 10, 40, np.inf], node.table.shape[:-1])) for node in network.nodes]
    nodes[0] = replace(nodes[0], counts=np.array(9.0))
    variables = [0] if rng.random() < 0.4 else rng.permutation(len(nodes))[: rng.integers(1, 4)].tolist()
    event = {variable: rng.permutation(network.sizes[variable]) <= rng.integers(2) for variable in variables}
    cases = rng.integers(network.sizes, size=(6, len(nodes))).astype(float)
    cases[rng.random(cases.shape) < rng.choice([0, 0.5, 1], len(nodes))] = np.nan
    cases[:, variables[: rng.integers(4)]] = np.nan
    return Network(tuple(nodes)), event, cases


def evidence_of(case):
    return {variable: value for variable, value in enumerate(case) if not np.isnan(value)}


def enumerated(network, event, evidence):
    """q1, v1, q2 and v2 from every full case and every pair of them; None for impossible evidence."""
    cases = np.indices(network.sizes).reshape(len(network.sizes), -1).T
    weights = joint_table(network).ravel() * (cases[:, list(evidence)] == list(evidence.values())).all(axis=1)
    cases, weights = cases[weights > 0], weights[weights > 0]
    if not len(cases):
        return None
    inside = np.all([mask[cases[:, variable]] for variable, mask in event.items()], axis=0).astype(float)
    q1 = weights @ inside / weights.sum()
    pull, pairs, v1 = weights * (inside - q1) / weights.sum(), np.outer(weights, weights), 0.0
    for position, node in enumerate(network.nodes):
        rows, states = cases[:, network.parents[position]], cases[:, position]
        counts = np.inf if node.counts is None else node.counts[tuple(rows.T)]
        same_row = (rows[:, None] == rows).all(axis=-1)
        covariance = same_row * ((states[:, None] == states) / node.table[(*rows.T, states)] - 1) / (counts + 1)
        v1 += pull @ covariance @ pull
        pairs *= 1 + covariance
    q2 = inside @ pairs.sum(axis=1) / pairs.sum()
    return q1, min(v1, q1 * (1 - q1)), q2, inside @ pairs @ inside / pairs.sum() - q2**2


def test_the_posters_estimates_match_the_reference(shared):
    for line in json.loads((shared / "expected" / "error-bars.json").read_text()):
        network = us.load(shared / "data" / "networks" / line["network"], sample_size=line["sample_size"])
        asked = {"network": network, "event": {line["target"]: line["state"]}, "evidence": line["evidence"]}
        for method, number in POSTER.items():
            found = us.query(**asked, method=method)
            assert (found.probability, found.mean, found.variance) == pytest.approx(
                (line["q1"], line[f"q{number}"], line[f"v{number}"]), rel=1e-7
            )
            assert found.method == method
        deviation = line["sampled_variance"] ** 0.5
        for method in ("sampling", "auto"):
            found = us.query(**asked, method=method, coverage=0.9)
            assert found.mean == pytest.approx(line["sampled_mean"], abs=0.03 * deviation)
            assert found.variance == pytest.approx(line["sampled_variance"], rel=0.08)
            assert found.interval == pytest.approx(line["sampled_5_95"], abs=0.1 * deviation)


@given(networks(max_nodes=5), seeds)
def test_delta_and_doubling_match_enumeration(arithmetic, network, seed):
    network, event, cases = random_question(network, seed)
    evidence = evidence_of(cases[0])
    if (expected := enumerated(network, event, evidence)) is None:
        for method in ("auto", *METHODS):
            with pytest.raises(us.InputError, match="impossible"):
                error_bars(network, event, evidence, method=method)
        return
    delta, raw = (error_bars(network, event, evidence, method=method) for method in ("delta", "doubling-raw"))
    assert (delta.mean, delta.variance, raw.mean, raw.variance) == pytest.approx(expected, rel=1e-8, abs=1e-12)


@given(st.one_of(networks(max_nodes=5), networks(naive=True)), seeds)
def test_a_table_gives_what_each_case_gives(arithmetic, network, seed):
    network, event, cases = random_question(network, seed)
    for method in POSTER:
        table = error_bars_of_cases(network, event, cases, method=method, threshold=0.3137)
        for row, case in enumerate(cases[:3]):
            if np.isnan(table.probability[row]):
                assert enumerated(network, event, evidence_of(case)) is None
                continue
            single = error_bars(network, event, evidence_of(case), method=method, threshold=0.3137)
            assert [values[row] for values in table[:6]] == pytest.approx(single[:6], rel=1e-6, abs=1e-7)
            assert table.method[row] == single.method


@given(st.one_of(networks(max_nodes=5), networks(naive=True)), seeds, st.sampled_from([1e-4, 1, 1e3]))
def test_every_method_gives_a_distribution_at_any_count(network, seed, sample_size):
    _, event, cases = random_question(network, seed)
    network = with_sample_size(network, sample_size)
    for method in ("auto", *METHODS):
        bars = error_bars_of_cases(network, event, cases[:3], method=method, draws=50)
        numbers = np.array(bars[:6])[:, ~np.isnan(bars.probability)]
        assert ((numbers >= 0) & (numbers <= 1 + 1e-12)).all(), method
        assert (numbers[3] <= numbers[4]).all(), method


@given(networks(max_nodes=5), seeds)
def test_sampling_agrees_with_doubling_at_large_counts(network, seed):
    _, event, cases = random_question(network, seed)
    nodes = [replace(node, counts=np.full(node.table.shape[:-1], 5e3)) for node in network.nodes]
    network = Network(tuple(nodes))
    expected = error_bars_of_cases(network, event, cases, method="doubling")
    for method, rows in [("sampling", slice(None)), ("sampling", slice(1)), ("log-odds", slice(None))]:
        found = error_bars_of_cases(network, event, cases[rows], method=method, draws=3000)
        np.testing.assert_allclose(found.variance, expected.variance[rows], rtol=0.15, atol=1e-14)
        np.testing.assert_allclose(found.mean, expected.mean[rows], atol=1e-3)


def naive(tables, prior, sample_size):
    root = Discrete("c", tuple("abcd"[: len(prior)]), (), prior)
    features = (Discrete(f"f{i}", ("a", "b"), ("c",), table) for i, table in enumerate(tables))
    return with_sample_size(Network((root, *features)), sample_size)


def true_draws(network, evidence, count=40_000):
    """Pr(first class | evidence) in naive Bayes under draws made by NumPy alone."""
    rng, root = np.random.default_rng(1), network.nodes[0]
    joint = rng.dirichlet(root.counts * root.table, count)
    for variable, state in evidence.items():
        node = network.nodes[variable]
        joint *= rng.beta(node.counts * node.table[:, state], node.counts * node.table[:, 1 - state], joint.shape)
    return joint[:, 0] / joint.sum(axis=1)


@pytest.mark.parametrize("features", [4, 19, 36])
@pytest.mark.parametrize("rows", [50, 1000])
@pytest.mark.parametrize("prior", [[0.3, 0.7], [0.3, 0.5, 0.2]])
@pytest.mark.parametrize("method", ["auto", "log-odds"])
def test_each_tail_holds_its_share(features, rows, prior, method):
    rng = np.random.default_rng(features)
    likelihoods = rng.uniform(0.1, 0.9, (features, len(prior)))
    network = naive(np.stack([likelihoods, 1 - likelihoods], axis=-1), prior, rows)
    evidence = dict(enumerate(rng.integers(2, size=features).tolist(), 1))
    draws = true_draws(network, evidence)
    threshold = np.quantile(draws, 0.2)
    event = {0: np.arange(len(prior)) == 0}
    bars = error_bars(network, event, evidence, method=method, coverage=0.9, threshold=threshold)
    assert ((draws < bars.lower).mean(), (draws > bars.upper).mean()) == pytest.approx((0.05, 0.05), abs=0.01)
    assert bars.below == pytest.approx(0.2, abs=0.02)
    assert bars.mean == pytest.approx(draws.mean(), abs=0.01)


def test_tiny_counts_send_auto_to_sampling():
    network = naive([[[0.99, 0.01], [0.5, 0.5]]], [0.5, 0.5], 20)
    bars = error_bars_of_cases(network, {0: FIRST}, np.array([[np.nan, 1], [np.nan, 0]]), coverage=0.9)
    assert bars.method.tolist() == ["sampling", "log-odds"]
    assert (true_draws(network, {1: 1}) > bars.upper[0]).mean() == pytest.approx(0.05, abs=0.006)


@pytest.mark.parametrize("method", POSTER)
def test_one_row_has_its_own_beta_posterior(method):
    bars = error_bars(naive([], [0.2, 0.8], 15), {0: FIRST}, {}, method=method, coverage=0.8, threshold=0.3)
    assert (bars.lower, bars.upper, bars.below) == pytest.approx(
        (*stats.beta(3, 12).interval(0.8), stats.beta(3, 12).cdf(0.3))
    )


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_two_thousand_features(method):
    network = naive([[[0.8, 0.2], [0.2, 0.8]]] * 2000, [0.5, 0.5], 1e5)
    evidence = {variable: variable % 2 for variable in range(1, 2001)}
    bars = error_bars(network, {0: FIRST}, evidence, method=method, draws=300)
    deviation = (2000 * (4 + 0.25) / 5e4) ** 0.5
    assert (bars.probability, bars.mean) == pytest.approx((0.5, 0.5), abs=0.02)
    assert bars.upper == pytest.approx(1 / (1 + np.exp(-1.96 * deviation)), abs=0.03)
    lopsided = error_bars(network, {0: FIRST}, dict.fromkeys(evidence, 0), method=method, draws=20)
    assert lopsided[:6] == pytest.approx((1, 1, 0, 1, 1, 0))


def test_wide_log_odds_keep_their_mean_and_variance():
    network = naive([[[0.8, 0.2], [0.2, 0.8]]] * 200, [0.5, 0.5], 40)
    evidence = {variable: int(variable <= 99) for variable in range(1, 201)}
    bars, draws = error_bars(network, {0: FIRST}, evidence, method="log-odds"), true_draws(network, evidence, 20_000)
    assert (bars.mean, bars.variance) == pytest.approx((draws.mean(), draws.var()), abs=0.01)


def test_an_adjustment_that_breaks_down_is_replaced_and_named():
    network, evidence = naive([[[0.9, 0.1], [0.1, 0.9]]] * 3, [0.5, 0.5], 2), {1: 1, 2: 1, 3: 1}
    found, delta = (error_bars(network, {0: FIRST}, evidence, method=method) for method in ("doubling", "delta"))
    assert found.method == "delta (doubling broke down)"
    assert found[:6] == pytest.approx(delta[:6])


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_a_certain_value_on_the_threshold_is_not_below_it(method):
    root = Discrete("c", ("a", "b"), (), [0.3, 0.7])
    network = Network((root, Discrete("other", ("a", "b"), (), [0.5, 0.5], np.array(5.0))))
    assert error_bars(network, {0: FIRST}, {1: 0}, method=method, threshold=0.1 + 0.2).below == 0
    assert error_bars(network, {0: FIRST}, {1: 0}, method=method, threshold=0.31).below == 1


@pytest.mark.parametrize("sample_size", [1e-9, 0.1, 30])
def test_drawn_networks_follow_the_posterior_and_keep_their_zeros(sample_size):
    network = naive([[[1, 0], [0.3, 0.7]]], [0.4, 0.6], sample_size)
    drawn = list(draw_networks(network, 3000, np.random.default_rng(0)))
    tables = np.array([one.nodes[1].table for one in drawn])
    assert not any(one.has_counts for one in drawn)
    assert ((tables > 0) == (network.nodes[1].table > 0)).all()
    assert tables[:, 1, 0].mean() == pytest.approx(0.3, abs=0.03)
    assert tables[:, 1, 0].var() == pytest.approx(0.21 / (0.6 * sample_size + 1), rel=0.15)
    assert all(marginal(one, [0], {1: 1})[1] == 1 for one in drawn[:20])
