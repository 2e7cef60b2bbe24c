from dataclasses import replace

import numpy as np
import pytest
from hybrid import GRID, chain, chain_joint, student
from scipy import stats

import unswayed as us
from unswayed.networks import Gaussian, Network
from unswayed.networks.errorbars import METHODS, draw_networks, error_bars, error_bars_of_cases
from unswayed.networks.errorbars.cumulants import density_cumulants
from unswayed.networks.inference import marginal, sample_cases
from unswayed.networks.inference.densities import Predictive

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::unswayed.InputWarning")

EVENT = {"A": "yes"}
ALL_SEEN = {"B": "yes", "X": 1.4, "Y": 0.2, "Z": -0.5}


def density_draws(node, row, value, *regressors, count=400_000):
    """The normal density at `value` under posterior draws made by NumPy alone."""
    rng = np.random.default_rng([row, ord(node.name)])
    deviation = np.sqrt(node.variance[row] * node.dof[row] / rng.chisquare(node.dof[row], count))
    noise = rng.multivariate_normal(np.zeros(len(regressors) + 1), node.spread[row], count)
    return stats.norm.pdf(value, (node.coefficients[row] + deviation[:, None] * noise) @ [1, *regressors], deviation)


def true_joint(network):
    """Pr(A, B = yes, X = 1.4, Y = 0.2) for each posterior draw."""
    rng, (a, b, x, y, _) = np.random.default_rng(0), network.nodes
    joint = rng.dirichlet(a.counts * a.table, 400_000)
    for row in range(2):
        joint[:, row] *= rng.beta(*b.counts[row] * b.table[row], len(joint))
        joint[:, row] *= density_draws(x, row, 1.4) * density_draws(y, row, 0.2, 1.4)
    return joint


def test_raw_doubling_gives_the_moments_after_seeing_the_case_twice():
    joint = true_joint(chain())
    answers, weights = joint[:, 0] / joint.sum(axis=1), joint.sum(axis=1) ** 2
    found = us.query(chain(), EVENT, evidence={"B": "yes", "X": 1.4, "Y": 0.2}, method="doubling-raw")
    assert found.mean == pytest.approx(np.average(answers, weights=weights), abs=2e-3)
    assert found.variance == pytest.approx(np.average((answers - found.mean) ** 2, weights=weights), rel=0.015)


def test_every_method_comes_near_the_posterior():
    joint = true_joint(chain(100.0))
    answers = joint[:, 0] / joint.sum(axis=1)
    for method in ("auto", *METHODS):
        found = us.query(chain(100.0), EVENT, evidence=ALL_SEEN, method=method)
        slack = {"delta": 0.02, "doubling-raw": 0.04}.get(method, 0)  # their means are not adjusted
        assert found.mean == pytest.approx(answers.mean(), abs=slack + 1e-3)
        assert found.variance == pytest.approx(answers.var(), rel=0.15 if slack else 0.06)
        assert found.interval == pytest.approx(np.quantile(answers, [0.025, 0.975]), abs=slack + 0.015)
        assert found.guarantee == "exact"


def test_the_cumulants_of_a_log_density():
    node = chain(9.0).nodes[2]
    logs = np.log(density_draws(node, 1, 2.5, count=1_000_000) * np.sqrt(2 * np.pi))
    scale = node.variance[1] ** 0.5
    value = Predictive(*map(np.atleast_1d, (2.5 / scale, node.spread[1, 0, 0], np.log(scale), 9.0, True)))
    assert density_cumulants(value)[:, 0] == pytest.approx(
        [stats.kstat(logs, order) for order in range(1, 5)], rel=0.05
    )


def in_other_units(network, scale, shift):
    """Every Gaussian as scale * value + shift."""
    nodes = []
    for node in network.nodes:
        if isinstance(node, Gaussian):
            change = np.eye(len(node.regressors) + 1)
            change[0, 0], change[0, 1:] = scale, -shift
            coefficients, spread = node.coefficients @ change.T, change @ node.spread @ change.T / scale**2
            coefficients[..., 0] += shift
            node = replace(node, coefficients=coefficients, spread=spread, variance=node.variance * scale**2)
        nodes.append(node)
    return Network(tuple(nodes))


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1.8, 32)])
def test_no_result_depends_on_the_units(method, scale, shift):
    def ask(network, unit):
        closed, hidden = {"X": unit(1.4), "Y": unit(0.2)}, {"Z": unit(1)}
        for event, evidence in [(EVENT, closed), (EVENT, hidden), ({"Y": (unit(0), unit(1))}, hidden)]:
            found = us.query(network, event, evidence=evidence, method=method, draws=200)
            yield from (found.probability, found.mean, found.variance, *found.interval)

    converted = ask(in_other_units(chain(), scale, shift), lambda value: scale * value + shift)
    assert list(converted) == pytest.approx(list(ask(chain(), float)), rel=1e-8)


@pytest.mark.parametrize("method", ["delta", "doubling", "log-odds", "sampling"])
def test_a_table_with_every_pattern_of_gaps_gives_what_each_case_gives(method):
    network, event = chain(60.0), {0: np.array([True, False])}
    cases = np.where(np.indices([2] * 4).reshape(4, -1).T, [0, 1.4, 0.2, -0.5], np.nan)
    cases = np.column_stack([np.full(16, np.nan), cases])
    table = error_bars_of_cases(network, event, cases, method=method, draws=4000)
    for row, case in enumerate(cases):
        evidence = {variable: value for variable, value in enumerate(case) if not np.isnan(value)}
        single = error_bars(network, event, evidence, method=method, draws=4000)
        tolerance = 0.015 if single.method.startswith(("sampling", "log-odds")) else 1e-9
        assert [values[row] for values in table[:5]] == pytest.approx(single[:5], abs=tolerance)
        assert (table.method[row], table.exact[row]) == single[6:]


def test_without_a_closed_form_every_method_samples_and_says_so():
    network = chain(40.0)
    found = us.query(network, EVENT, evidence={"Z": 2.0}, method="doubling")
    truth = [marginal(one, [0], {4: 2.0})[0] for one in draw_networks(network, 500, np.random.default_rng(0))]
    assert (found.method, found.guarantee) == ("sampling (no closed form)", "sampled")
    assert found.probability == pytest.approx(chain_joint(network, {4: 2.0})[0].sum(), abs=2e-3)
    assert found.mean == pytest.approx(np.mean(truth), abs=0.012)
    assert found.variance == pytest.approx(np.var(truth), rel=0.2)


def test_an_interval_with_known_regressors_has_an_exact_probability():
    network = chain()
    found = us.query(network, {"Y": (0.5, None), "B": "no"}, evidence={"A": "yes", "X": 1.0})
    assert found.probability == pytest.approx(0.3 * student(network.nodes[3], 0, 1.0).sf(0.5))
    assert (found.guarantee, found.method) == ("exact", "sampling")
    assert found.mean == pytest.approx(found.probability, abs=3e-3)


@pytest.mark.parametrize("rows", [15.0, np.inf])
@pytest.mark.parametrize("evidence", [{}, {4: 1.5}])
def test_intervals_of_hidden_gaussians_match_integration(rows, evidence):
    network, named = chain(rows), {"Z": evidence.get(4)}
    joint, x, y = chain_joint(network, evidence), GRID > 0.45, np.abs(GRID) < 1.05
    for event, expected in [
        ({"X": (0.45, np.inf)}, joint[:, :, x]),
        ({"Y": (-1.05, 1.05), "A": "no"}, joint[1][..., y]),
        ({"X": (0.45, None), "Y": (-1.05, 1.05), "B": "yes"}, joint[:, 0, x][..., y]),
    ]:
        assert us.query(network, event, evidence=named, draws=20).probability == pytest.approx(expected.sum(), abs=4e-3)


def test_three_intervals_at_once_match_sampled_cases():
    network = chain()
    share = (sample_cases(network, 200_000, {}, np.random.default_rng(0))[:, 2:] > 0).all(axis=1).mean()
    found = us.query(network, dict.fromkeys("XYZ", (0, None)), draws=1000)
    assert found.probability == pytest.approx(share, abs=5e-3)
    assert found.mean == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize(("value", "expected"), [(0.5, 1), (2, 0)])
def test_an_observed_gaussian_settles_its_own_event(value, expected):
    for method in ("auto", *METHODS):
        found = us.query(chain(), {"X": (0, 1)}, evidence={"X": value}, method=method, draws=10)
        assert (found.probability, found.variance, found.interval) == (expected, 0, (expected, expected))


@pytest.mark.parametrize("value", [40.0, 1e6, -1e200])
@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_an_outlier_gives_finite_bars(value, method):
    for evidence in [{"X": value}, {"X": value, "Y": 1}, {"Y": value}]:
        found = us.query(chain(), EVENT, evidence=evidence, method=method, draws=50)
        assert all(0 <= number <= 1 for number in (found.probability, found.mean, found.variance, *found.interval))
