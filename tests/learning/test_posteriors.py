"""Fitted parameters against counting and updating one row at a time."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from unswayed import InputError, fit
from unswayed.networks.learning.families import PRIOR_DOF, PRIOR_PRECISION

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
SEEDS = st.integers(0, 2**32 - 1)
SMALL = {"y": list("aaabb"), "x": [0, 0, 1, 1, None]}


def discrete_cases(rng, rows=40, gaps=0.15):
    columns = [np.resize([0, 1, rng.integers(3)], rows)]
    for _ in range(4):
        noise = rng.integers(rng.integers(1, 5), size=rows)
        columns.append(np.where(rng.random(rows) < 0.6, noise, columns[rng.integers(len(columns))]))
    frame = pd.DataFrame(dict(zip("yabcd", columns, strict=True)), dtype=float)
    return frame.mask((rng.random(frame.shape) < gaps) & (np.arange(rows) > 2)[:, None])


def hybrid_cases(rng, rows=60):
    y, d = rng.integers(2, size=(2, rows))
    u = rng.normal(y + 3 * d)
    return pd.DataFrame({"u": u, "v": rng.normal(2 * u - y), "y": y, "e": d ^ (rng.random(rows) < 0.1), "d": d})


@given(SEEDS, st.sampled_from([{}, {"prior": 0}, {"prior": 0.5}, {"prior_size": 4}]))
def test_tables_are_the_counts_of_rows_with_the_whole_family(seed, prior):
    rng = np.random.default_rng(seed)
    frame = discrete_cases(rng)
    weights = np.concatenate([np.ones(3), rng.choice([0, 0.5, 1, 3], len(frame) - 3)])
    edges = [edge for edge in itertools.combinations(rng.permutation(list(frame)), 2) if rng.random() < 0.4]
    network = fit(frame, structure=edges, weights=weights, **prior)
    assert set(network.edges) == set(edges)
    for node in network.nodes:
        family = [*node.parents, node.name]
        cells = np.full(
            node.table.shape, 4 / node.table.size if "prior_size" in prior else prior.get("prior", 1.0), float
        )
        for values, weight in zip(frame[family].to_numpy(), weights, strict=True):
            if weight and not np.isnan(values).any():
                at = [network.variables[name].index(f"{value:g}") for name, value in zip(family, values, strict=True)]
                cells[tuple(at)] += weight
        np.testing.assert_allclose(node.table * node.counts[..., None], cells, atol=1e-12)


def test_naive_bayes_by_hand():
    network = fit(SMALL, "y")
    assert (network.target, network.features, network.edges) == ("y", ("x",), (("y", "x"),))
    np.testing.assert_allclose(network.nodes[0].table, [4 / 7, 3 / 7])
    np.testing.assert_allclose(network.nodes[1].table, [[3 / 5, 2 / 5], [1 / 3, 2 / 3]])
    assert network.notes[1] == "'x' is read as 2 categories: '0', '1'; missing in 1 of 5 rows."


def information(frame, first, second):
    """The rows that hold both, times the information that the two share given the class."""
    rows = list(frame[["y", first, second]].dropna().itertuples(index=False))
    classes, left, right = (
        Counter(key(row) for row in rows) for key in (lambda r: r[0], lambda r: r[:2], lambda r: r[::2])
    )
    return sum(n * np.log(n * classes[y] / left[y, a] / right[y, b]) for (y, a, b), n in Counter(rows).items())


@given(SEEDS, st.sampled_from([0, 0.2]))
def test_the_tree_is_the_best_of_all_trees(seed, gaps):
    frame = discrete_cases(np.random.default_rng(seed), gaps=gaps)
    network = fit(frame, "y", structure="tan")
    gains = {pair: information(frame, *pair) for pair in itertools.combinations("abcd", 2)}
    trees = [tree for tree in itertools.combinations(gains, 3) if len(set().union(*tree)) == 4]
    found = sorted(tuple(sorted(edge)) for edge in network.edges if edge[0] != "y")
    assert tuple(found) in trees
    assert all(node.parents[0] == "y" and len(node.parents) <= 2 for node in network.nodes[1:])
    assert sum(map(gains.get, found)) == pytest.approx(max(sum(map(gains.get, tree)) for tree in trees), abs=1e-7)


def test_a_hybrid_tree_keeps_discrete_features_on_top():
    network = fit(hybrid_cases(np.random.default_rng(0), 2000), "y", structure="tan", numeric="gaussian")
    assert {edge for edge in network.edges if edge[0] != "y"} == {("e", "d"), ("d", "u"), ("u", "v")}


def predictive(node, row, regressors):
    x = np.array([1, *regressors])
    scale = np.sqrt(node.variance[row] * (1 + x @ node.spread[row] @ x))
    return node.dof[row], x @ node.coefficients[row], scale


def test_the_gaussian_posterior_predicts_as_the_joint_t_does():
    frame = hybrid_cases(np.random.default_rng(1), 30)
    frame.loc[:3, "u"] = np.nan
    node = fit(frame, structure=[("y", "v"), ("u", "v")], numeric="gaussian").nodes[1]
    mean, deviation = frame.mean(), frame.std(ddof=0)
    rows = pd.concat([frame[frame.y == 1].dropna(), pd.DataFrame({"u": [0.3], "v": [1.7]})])
    scaled = (rows - mean) / deviation

    def evidence(part):
        design = np.column_stack([np.ones(len(part)), part.u])
        shape = np.eye(len(part)) + design @ design.T / PRIOR_PRECISION
        return stats.multivariate_t(shape=shape, df=PRIOR_DOF).logpdf(part.v.to_numpy())

    expected = evidence(scaled) - evidence(scaled.iloc[:-1]) - np.log(deviation.v)
    assert stats.t(*predictive(node, 1, [0.3])).logpdf(1.7) == pytest.approx(expected, rel=1e-9)


@given(SEEDS, st.sampled_from([1e-9, -2.5, 1e9]), st.sampled_from([0, 300]))
def test_units_and_offsets_change_nothing(seed, factor, offset):
    frame = hybrid_cases(np.random.default_rng(seed))
    moved = frame.assign(u=(frame.u + offset) * factor, v=(frame.v - offset) / factor)
    plain, other = (fit(cases, "y", structure="tan", numeric="gaussian") for cases in (frame, moved))
    assert plain.edges == other.edges
    for position, (scale, shift) in enumerate([(factor, offset), (1 / factor, -offset)]):
        first, second = plain.nodes[position], other.nodes[position]
        names, row = list(first.regressors), (0,) * len(first.parents)
        dof, centre, width = predictive(first, row, frame.loc[0, names])
        expected = dof, (centre + shift) * scale, width * abs(scale)
        np.testing.assert_allclose(predictive(second, row, moved.loc[0, names]), expected, rtol=1e-7)


@pytest.mark.parametrize("numeric", ["bins", "gaussian"])
def test_whole_weights_are_repeated_rows(numeric):
    rng = np.random.default_rng(2)
    frame, counts = hybrid_cases(rng), rng.integers(0, 4, 60)
    weighted = fit(frame.assign(n=counts), "y", weights="n", numeric=numeric, structure="tan")
    repeated = fit(frame.loc[frame.index.repeat(counts)], "y", numeric=numeric, structure="tan")
    assert (weighted.variables, weighted.edges) == (repeated.variables, repeated.edges)
    for first, second in zip(weighted.nodes, repeated.nodes, strict=True):
        for field in ("table", "counts") if first.states else ("coefficients", "spread", "variance", "dof"):
            np.testing.assert_allclose(getattr(first, field), getattr(second, field))


def test_a_discrete_child_of_a_continuous_parent():
    frame = hybrid_cases(np.random.default_rng(0))
    with pytest.raises(InputError, match="'d' cannot depend on the continuous 'u'"):
        fit(frame, structure=[("u", "d")], numeric="gaussian")
    assert fit(frame, structure=[("u", "d")], numeric="gaussian", bins={"u": 2}).sizes == (2, 0, 2, 2, 2)


def test_prevalence():
    network = fit(SMALL, "y", prevalence={"B": 0.01})
    assert network.nodes[0].counts is None
    np.testing.assert_allclose(network.nodes[0].table, [0.99, 0.01])
    np.testing.assert_array_equal(network.nodes[1].table, fit(SMALL, "y").nodes[1].table)
    np.testing.assert_allclose(fit(SMALL, "x", prevalence=0.2).nodes[1].table, [0.8, 0.2])
    three = fit({"y": list("aaabc"), "x": [0, 1, 0, 1, 0]}, "y", prevalence={"c": 0.4})
    np.testing.assert_allclose(three.nodes[0].table, [0.4, 0.2, 0.4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"target": None}, "Name the target"),
        ({"structure": "tree"}, "Unknown structure"),
        ({"structure": [("x", "y"), ("y", "x")]}, "cycle"),
        ({"structure": [("x", "x")]}, "cycle"),
        ({"structure": ["xy"]}, "pair"),
        ({"structure": [("x", "q")]}, "'q' in the table, given in structure"),
        ({"numeric": "normal"}, "'gaussian'"),
        ({"bins": 1}, "at least 2"),
        ({"bins": [1, 2]}, "maps columns"),
        ({"bins": {"x": [2, 1]}}, "rising"),
        ({"bins": {"x": [0, np.inf]}}, "finite"),
        ({"bins": {"x": 2}, "categorical": ["x"]}, "both bins and categories"),
        ({"prior": -1}, "at least 0"),
        ({"prior": 2, "prior_size": 2}, "not both"),
        ({"prevalence": 0.1}, "which class"),
        ({"prevalence": {"a": 10}}, "below 1"),
        ({"prevalence": {"a": 0.2, "b": 0.2}}, "sum to 1"),
        ({"prevalence": {"q": 0.2}}, "Unknown state"),
        ({"prevalence": {"a": 0.2}, "structure": [("x", "y")]}, "without parents"),
        ({"ignore": ["y"]}, "cannot be ignored"),
        ({"ignore": ["x"]}, "No column"),
        ({"missing": {"q": 0}}, "given in missing"),
        ({"states": {"x": [0, 0.0]}}, "different names"),
        ({"states": ["a"]}, "maps columns"),
        ({"weights": [1, 1]}, "each of the 5 rows"),
        ({"weights": [1, 1, -1, 1, 1]}, "row 2"),
        ({"weights": "x"}, "row 4"),
        ({"weights": [0] * 5}, "weight above 0"),
        ({"reading": {"sep": ";"}}, "'delimiter'"),
    ],
)
def test_mistaken_options(options, message):
    with pytest.raises(InputError, match=message):
        fit(SMALL, **{"target": "y"} | options)
