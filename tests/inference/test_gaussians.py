from itertools import product

import numpy as np
import pytest
from hybrid import GRID, chain, chain_joint, student
from scipy import stats

from unswayed.networks.inference import has_closed_form, marginal, posteriors, sample_cases

CASES = np.array(list(product([np.nan], [np.nan, 1], [np.nan, 0.7], [np.nan, -0.6], [np.nan, 1.5])))


def evidence_of(case):
    return {variable: value for variable, value in enumerate(case) if not np.isnan(value)}


@pytest.mark.parametrize("rows", [12.0, np.inf])
def test_every_pattern_of_gaps_matches_integration(rows):
    network = chain(rows)
    for case, found in zip(CASES, posteriors(network, 0, CASES), strict=True):
        evidence = evidence_of(case)
        expected = chain_joint(network, evidence).sum(axis=(2, 3))
        tolerance = 1e-5 if has_closed_form(network, set(evidence)) or rows == np.inf else 5e-3
        np.testing.assert_allclose(marginal(network, [0, 1], evidence), expected, atol=tolerance)
        np.testing.assert_allclose(found, marginal(network, [0], evidence))


def test_only_a_hidden_gaussian_above_an_observed_one_lacks_a_closed_form():
    observed = [set(), {0, 1}, {2}, {2, 3}, {2, 3, 4}, {3}, {2, 4}, {3, 4}]
    assert [has_closed_form(chain(), variables) for variables in observed] == [True] * 5 + [False] * 3


@pytest.mark.parametrize("evidence", [{2: 1e300}, {2: -1e300, 3: 1e300}, {4: 1e200}, {2: 60.0}])
@pytest.mark.parametrize("rows", [12.0, np.inf])
def test_a_wild_value_gives_a_probability(evidence, rows):
    assert marginal(chain(rows), [0], evidence).sum() == pytest.approx(1)


def test_draws_follow_the_t_predictive():
    network = chain(4.0)
    cases = sample_cases(network, 20_000, {0: 1, 2: 2.5}, np.random.default_rng(0))
    assert stats.kstest(cases[:, 3], student(network.nodes[3], 1, 2.5).cdf).pvalue > 0.001


def test_hidden_gaussians_are_drawn_given_their_descendants():
    network, evidence = chain(), {4: 3.0}
    cases, joint = sample_cases(network, 40_000, evidence, np.random.default_rng(0)), chain_joint(network, evidence)
    a, b, x, y = np.meshgrid([0, 1], [0, 1], GRID, GRID, indexing="ij")
    expected = [(joint * value).sum() for value in (a, b, x, y, x * y, a * y)]
    a, b, x, y, _ = cases.T
    np.testing.assert_allclose([value.mean() for value in (a, b, x, y, x * y, a * y)], expected, atol=0.02, rtol=0.05)
