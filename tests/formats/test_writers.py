import dataclasses

import numpy as np
import pytest
from enumeration import networks
from hypothesis import example, given
from hypothesis import strategies as st

import unswayed as us
from unswayed.core.limits import LIMITS
from unswayed.networks import Discrete, Network
from unswayed.networks.inference import marginal

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
every_format = pytest.mark.parametrize("extension", ["bif", "bifxml", "net"])


def pair(parent, child, *states):
    uniform = np.full((len(states), len(states)), 1 / len(states))
    return Network((Discrete(parent, states, (), uniform[0]), Discrete(child, states, (parent,), uniform)))


@every_format
@given(network=networks())
def test_every_bit_survives(tmp_path, assert_same, extension, network):
    us.save(network, tmp_path / f"model.{extension}.gz")
    assert_same(us.load(tmp_path / f"model.{extension}.gz"), network)


@every_format
@pytest.mark.parametrize(
    "names",
    [
        ("mean radius", "mean_radius", "(1,999, 20]", "<5"),
        ("node", "2nd", "50%", "a//b", "/*", "{x|y};", "R&D"),
        ("âge", "table", "très  élevé"),
        ("|", ",", ")", "}"),
    ],
)
def test_odd_names_survive(tmp_path, assert_same, extension, names):
    us.save(pair(*names), tmp_path / f"model.{extension}")
    assert_same(us.load(tmp_path / f"model.{extension}"), pair(*names))


@every_format
@given(names=st.lists(st.text(' "\\%/*(){}[],;|=<&\n\r\xa0\u2028aé1', max_size=3), min_size=3, max_size=4, unique=True))
@example(names=["a", "b", ""])
def test_any_name_survives_or_is_refused(tmp_path, assert_same, extension, names):
    path = tmp_path / f"model.{extension}"
    path.unlink(missing_ok=True)
    try:
        us.save(pair(*names), path)
    except us.InputError as error:
        assert "cannot hold" in str(error)
        assert not path.exists()
    else:
        assert_same(us.load(path), pair(*names))


def test_net_keeps_counts(tmp_path, clinic):
    counts = np.array([[1 / 3, 2, 3], [4, 5, np.inf]])
    nodes = [dataclasses.replace(node, counts=counts if node.parents else np.array(7.5)) for node in clinic.nodes]
    us.save(Network(tuple(nodes)), tmp_path / "model.net")
    assert [node.counts.tolist() for node in us.load(tmp_path / "model.net").nodes] == [7.5, 7.5, counts.tolist(), 7.5]


@every_format
def test_losses_are_named(tmp_path, samples, recwarn, clinic, extension):
    us.save(clinic, tmp_path / f"model.{extension}")
    assert not recwarn
    full = us.load(samples / "version-1.json")
    with pytest.raises(us.InputError, match="Gaussian variables 'heat', 'pulse'"):
        us.save(full, tmp_path / f"model.{extension}")
    us.save(Network(full.nodes[:2], "flu", ("âge",), {"âge": 1}), tmp_path / f"model.{extension}")
    message = str(recwarn[-1].message)
    assert all(part in message for part in ("cut-offs", "missing values", "costs", "target", "features"))
    assert ("counts" in message) == (extension != "net")


def test_what_cannot_be_written(tmp_path, clinic, monkeypatch):
    with pytest.raises(us.InputError, match=r"must end in one of '\.json'"):
        us.save(clinic, tmp_path / "model.xdsl")
    with pytest.raises(us.InputError, match="Cannot write"):
        us.save(clinic, tmp_path / "absent" / "model.json")
    with pytest.raises(us.InputError, match="Expected a Network"):
        us.save({}, tmp_path / "model.json")
    monkeypatch.setitem(LIMITS, "variables", 3)
    with pytest.raises(us.TooLarge):
        us.save(clinic, tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def lopsided(clinic):
    """The clinic with long digits and exponents, and with a child declared before its parents."""
    table = np.random.default_rng(0).dirichlet([0.1] * 3, (2, 2, 3))
    return Network((Discrete("xray", ("0", "1", "x"), ("season", "cough", "smoker"), table), *clinic.nodes))


@every_format
def test_pgmpy_reads_what_we_write(tmp_path, lopsided, assert_same, extension):
    readers = pytest.importorskip("pgmpy.readwrite")
    from pgmpy.inference import VariableElimination

    us.save(lopsided, path := str(tmp_path / f"model.{extension}"))
    reader = {"bif": readers.BIFReader, "bifxml": readers.XMLBIFReader, "net": readers.NETReader}[extension]
    model = reader(path).get_model()
    assert_same(us.from_pgmpy(model), lopsided)
    answer = VariableElimination(model).query(["flu"], {"xray": "1"}, show_progress=False).values
    np.testing.assert_allclose(answer, marginal(lopsided, [1], {0: 1}), atol=1e-12)


@every_format
def test_pyagrum_reads_what_we_write(tmp_path, lopsided, assert_same, extension):
    pyagrum = pytest.importorskip("pyagrum")
    nodes = tuple(dataclasses.replace(node, counts=np.ones(node.table.shape[:-1])) for node in lopsided.nodes)
    us.save(Network(nodes), path := str(tmp_path / f"model.{extension}"))
    model = pyagrum.loadBN(path)  # It reads BIF and NET in single precision.
    assert_same(us.from_pyagrum(model), lopsided, 1e-7)
    answer = pyagrum.getPosterior(model, evs={"xray": "1"}, target="flu").toarray()
    np.testing.assert_allclose(answer, marginal(lopsided, [1], {0: 1}), atol=1e-6)


@every_format
def test_we_read_what_pgmpy_writes(tmp_path, lopsided, assert_same, extension):
    writers = pytest.importorskip("pgmpy.readwrite")
    writer = {"bif": writers.BIFWriter, "bifxml": writers.XMLBIFWriter, "net": writers.NETWriter}[extension]
    writer(us.to_pgmpy(lopsided)).write(path := str(tmp_path / f"model.{extension}"))
    assert_same(us.load(path), lopsided, 2e-4)  # It rounds NET to four places.


@pytest.mark.parametrize("extension", ["bif", "bifxml", "net", "xdsl"])
def test_we_read_what_pyagrum_writes(tmp_path, lopsided, assert_same, extension):
    pytest.importorskip("pyagrum").saveBN(us.to_pyagrum(lopsided), path := str(tmp_path / f"model.{extension}"))
    assert_same(us.load(path), lopsided, 2e-6)
