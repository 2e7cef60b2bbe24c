import numpy as np
import pandas as pd
import pytest
from enumeration import networks
from hypothesis import given, settings
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import unswayed as us
from unswayed.networks.inference import marginal

FLU = {"flu": {"yes": 0.1, "no": 0.9}}
ROW = {"high": 0.8, "normal": 0.2}


def test_from_tables(clinic, assert_same):
    coughs = {("no", "never"): 0.05, ("no", "former"): 0.15, ("no", "current"): 0.4}
    coughs |= {("yes", "current"): 0.9, ("yes", "former"): 0.8, ("yes", "never"): 0.7}
    tables = {
        "cough|flu, smoker": {key: {"present": share, "absent": 1 - share} for key, share in coughs.items()},
        "smoker": {"never": 0.5, "former": 0.3, "current": 0.2},
        "season": {"winter": 0.25, "summer": 0.75},
    }
    network = us.from_tables(tables | FLU, sample_size=100)
    assert_same(network, clinic, 1e-15)
    np.testing.assert_allclose(network.nodes[0].counts, [[5, 3, 2], [45, 27, 18]])


def test_from_tables_matches_states_by_name():
    network = us.from_tables({"a": {True: 0.5, False: 0.5}, "b | a": {False: {0: 1, 1: 0}, True: {1: 0.7, 0: 0.3}}})
    assert network.variables == {"a": ("True", "False"), "b": ("0", "1")}
    assert network.nodes[1].table.tolist() == [[0.3, 0.7], [1, 0]]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"fever | flu": {"yes": ROW}}, "for 'flu' = 'no' is missing"),
        ({"fever | flu": {"yes": ROW, ("yes",): ROW}}, "given twice"),
        ({"fever | flu": {"yes": ROW, "no": {"high": 1}}}, "must name each of 'high', 'normal'"),
        ({"fever | flu": {"yes": ROW, "no": {"high": 0, "norml": 1}}}, "Did you mean 'normal'"),
        ({"fever | flue": {"yes": ROW}}, "Did you mean 'flu'"),
        ({"fever | flu": ROW}, "must be {parent states"),
        ({"fever": [0.8, 0.2]}, "must be {state"),
        ({"fever": {"high": 80, "normal": 20}}, "at most 1, not 80"),
        ({"fever": {"yes": ROW}}, "must be a number"),
        ({"fever | fever": {"high": ROW, "normal": ROW}}, "cycle"),
        ({("fever", "flu"): ROW}, "A heading is a text"),
    ],
)
def test_bad_tables(more, message):
    with pytest.raises(us.InputError, match=message):
        us.from_tables(FLU | more)


@pytest.mark.parametrize("library", ["pgmpy", "pyagrum"])
@settings(max_examples=20)
@given(network=networks())
def test_there_and_back(assert_same, library, network):
    pytest.importorskip(library)
    found = getattr(us, f"from_{library}")(getattr(us, f"to_{library}")(network))
    assert_same(found, network)
    assert found.edges == network.edges


def test_pgmpy_tables_keep_their_own_order_of_states(clinic):
    factors = pytest.importorskip("pgmpy.factors.discrete")
    model = us.to_pgmpy(clinic)
    assert model.get_cpds("cough").get_value(cough="present", flu="no", smoker="former") == 0.15
    model.add_edge("smoker", "season")
    with pytest.raises(us.InputError, match="CPD of 'season' does not have the parents"):
        us.from_pgmpy(model)
    model.remove_cpds("season")
    with pytest.raises(us.InputError, match="no TabularCPD for 'season'"):
        us.from_pgmpy(model)
    names = {"season": [1, 2], "smoker": ["former", "current", "never"]}
    model.add_cpds(factors.TabularCPD("season", 2, [[0.2, 0.3, 0.1], [0.8, 0.7, 0.9]], ["smoker"], [3], names))
    assert us.from_pgmpy(model).nodes[3].table[:, 0].tolist() == [0.1, 0.2, 0.3]


def test_pyagrum_ticks_and_gates(clinic):
    pyagrum = pytest.importorskip("pyagrum")
    model = us.to_pyagrum(clinic)
    assert model.cpt("cough")[{"flu": "no", "smoker": "former", "cough": "present"}] == 0.15
    model = pyagrum.fastBN("age[0.0,18.5,65.0,120.0];a;b")
    model.addOR(pyagrum.LabelizedVariable("either", "", 2))
    model.addArcs([("a", "either"), ("b", "either")])
    network = us.from_pyagrum(model)
    assert network.nodes[0].cutoffs == (18.5, 65)
    assert network.nodes[3].table[..., 1].tolist() == [[0, 1], [1, 1]]
    with pytest.warns(us.InputWarning, match="leaves out the cut-offs"):
        us.to_pyagrum(network)
    with pytest.raises(us.InputError, match="InfluenceDiagram"):
        us.from_pyagrum(pyagrum.InfluenceDiagram())


@pytest.mark.parametrize(
    "convert", ["from_pgmpy", "from_pyagrum", "from_sklearn", "from_tables", "to_pgmpy", "to_pyagrum"]
)
def test_the_wrong_object(convert):
    with pytest.raises(us.InputError, match=r"takes a|Expected a"):
        getattr(us, convert)("model.bif")


@pytest.fixture(scope="module")
def cases():
    rng = np.random.default_rng(1)
    classes = rng.integers(3, size=60)
    return pd.DataFrame(rng.binomial(3, (classes[:, None] + 1) / 4, (60, 3)), columns=["a", "b", "c"]), classes


@pytest.mark.filterwarnings("ignore:The shares of")
@pytest.mark.parametrize(
    "estimator",
    [
        CategoricalNB(),
        CategoricalNB(alpha=0.3, min_categories=6, fit_prior=False),
        BernoulliNB(),
        BernoulliNB(binarize=1, class_prior=[1, 2, 5]),
        BernoulliNB(binarize=2.0, alpha=2),
        GaussianNB(),
        GaussianNB(priors=[0.2, 0.2, 0.6], var_smoothing=0.1),
    ],
    ids=str,
)
def test_the_same_predict_proba(cases, estimator):
    frame, classes = cases
    network = us.from_sklearn(estimator.fit(frame, classes, sample_weight=1 + classes), "kind")
    assert (network.target, network.features) == ("kind", ("a", "b", "c"))
    found = [marginal(network, [0], network.encode(case)) for case in frame.to_dict("records")]
    np.testing.assert_allclose(found, estimator.predict_proba(frame), atol=1e-12)


def test_counts_from_sklearn(cases):
    frame, classes = cases
    for estimator, prior in ((CategoricalNB(alpha=0.5), 2), (BernoulliNB(alpha=3), 6)):
        network = us.from_sklearn(estimator.fit(frame.to_numpy(), classes))
        assert network.nodes[0].counts == 60
        assert network.nodes[network.index("x2")].counts.tolist() == (np.bincount(classes) + prior).tolist()
    with pytest.warns(us.InputWarning, match="set, not learned"):
        assert us.from_sklearn(BernoulliNB(fit_prior=False).fit(frame, classes)).nodes[0].counts is None
    assert not us.from_sklearn(GaussianNB().fit(frame, classes)).has_counts


def test_estimators_that_are_refused(cases):
    with pytest.raises(us.InputError, match="not fitted"):
        us.from_sklearn(GaussianNB())
    with pytest.raises(us.InputError, match="not a MultinomialNB"):
        us.from_sklearn(MultinomialNB().fit(*cases))
    with pytest.raises(us.InputError, match="another name with `target`"):
        us.from_sklearn(GaussianNB().fit(*cases), "a")
