import dataclasses
import errno
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from enumeration import networks
from hypothesis import given
from hypothesis import strategies as st

import unswayed as us
from unswayed.core.schema import ColumnFacts
from unswayed.networks import Discrete, Gaussian, Network


def every_field():
    """The model in samples/version-2.json."""
    return dataclasses.replace(fields_of_version_1(), faults={"flu": ("yes",)})


def fields_of_version_1():
    """The model in samples/version-1.json."""
    spread = [[[0.1, 0.01], [0.01, 0.2]], [[0, 0], [0, 0]]]
    nodes = (
        Discrete("flu", ("yes", "no"), (), [0.1, 0.9], np.array(40.0)),
        Discrete(
            "âge",
            ("< 18", "18 to 65", "≥ 65"),
            ("flu",),
            [[1 / 3] * 3, [0, 0.7, 0.3]],
            [4.5, np.inf],
            (18.0, 65.0),
            ("0",),
        ),
        Gaussian("heat", (), (), [37.0], [[0.025]], np.array(0.3), np.array(39.0), ("-1",)),
        Gaussian("pulse", ("flu",), ("heat",), [[-20, 3], [70, 0]], spread, [90, 64], [3, np.inf]),
    )
    return Network(nodes, "flu", ("âge", "pulse"), {"âge": 0.0, "pulse": 2.5}, ("âge: 3 bins",))


def with_facts():
    """The model in samples/version-2.json."""
    flu, age, heat, pulse = (network := every_field()).nodes
    nodes = (
        dataclasses.replace(flu, facts=ColumnFacts("Has the flu?", codes=(1.0, 2.0))),
        dataclasses.replace(age, facts=ColumnFacts(span=(3.0, 91.0))),
        dataclasses.replace(heat, facts=ColumnFacts(span=(35.5, 41.0))),
        pulse,
        Discrete("visits", ("0", "1", "2"), (), [0.5, 0.25, 0.25], facts=ColumnFacts(is_count=True)),
    )
    return dataclasses.replace(network, nodes=nodes)


def assert_identical(found, expected):
    assert type(found) is type(expected)
    if dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_identical(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def test_version_1_opens_for_ever(samples):
    assert_identical(us.load(samples / "version-1.json"), fields_of_version_1())


def test_version_2_opens_for_ever_and_is_written_only_where_needed(samples, tmp_path):
    assert_identical(us.load(samples / "version-2.json"), with_facts())
    for version, network in enumerate([fields_of_version_1(), with_facts()], 1):
        us.save(network, tmp_path / "model.json")
        assert json.loads((tmp_path / "model.json").read_bytes())["version"] == version
        assert_identical(us.load(tmp_path / "model.json"), network)


def test_the_sample_sets_every_field():
    network = with_facts()
    for record in (network, *network.nodes[1:3]):
        for field in dataclasses.fields(record):
            assert field.default is dataclasses.MISSING or getattr(record, field.name) is not field.default


@pytest.mark.parametrize("name", ["model.json", "MODEL.JSON.GZ"])
def test_round_trip(tmp_path, name):
    us.save(every_field(), tmp_path / name)
    assert_identical(us.load(tmp_path / name), every_field())


def test_the_file_is_strict_json(tmp_path):
    us.save(every_field(), tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_bytes(), parse_constant=pytest.fail)
    assert document["variables"][1]["counts"] == [4.5, None]


@given(network=networks(), note=st.text(st.characters()))
def test_any_network_and_text_keep_their_bits(tmp_path, network, note):
    network = dataclasses.replace(network, notes=(note, "\udc80"), features=(), costs={})
    us.save(network, tmp_path / "model.json")
    assert_identical(us.load(tmp_path / "model.json"), network)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3, "more": 1', "version 3 .* up to version 2. Upgrade"),
        ('"version": 1', '"version": 2, "faults": ["flu"]', "faults`: Expected `object"),
        ('"version": 1', '"version": 2, "faults": {"flu": "yes"}', "faults.*Expected `array`"),
        ('"version": 1', '"version": 2, "faults": {"flu": []}', "one or more of its states"),
        ('"version": 1', '"version": 2, "faults": {"flu": ["yess"]}', "Did you mean 'yes'"),
        ('"version": 1', '"version": 2, "faults": {"flue": ["yes"]}', "Did you mean 'flu'"),
        ('"version": 1', '"version": true', 'needs a "version"'),
        ('"version": 1,', "", 'the model needs a "version", which is a whole number'),
        ("unswayed-network", "other", "not a model"),
        ('"counts"', '"count"', r"variables\[0\]`: .* unknown field `count`"),
        ("[40.0]", "[Infinity]", "Infinity is not JSON"),
        ("[40.0]", "[-1]", "not negative"),
        ("[0.1, 0.9]", "[0.1, null]", r"variables\[0\].table\[1\]`: Expected `float`, got `null`"),
        ("[0.1, 0.9]", "[true, false]", "Expected `float`, got `bool`"),
        ("[0.1, 0.9]", "[1]", "has 1 numbers, but needs 2"),
        ("[0.1, 0.9]", "[0.5, 0.9]", "sums to 1.4"),
        ("[0.1, 0.9]", "[1e308, 1e308]", "sums to inf"),
        ("[0.1, 0.9]", "[0.1 0.9]", "line 14: The JSON is broken"),
        ('"name": "heat"', '"name": "flu"', "Variable 3: Two variables"),
        ('"name": "heat"', '"name": "heat", "name": "x"', "'name' is given twice"),
        ('"kind": "gaussian"', '"kind": []', "kind`: Expected `str`"),
        ('"parents": ["flu"]', '"parents": ["flue"]', "Did you mean 'flu'"),
        ('"regressors": ["heat"]', '"regressors": ["pulse"]', "cycle"),
        ('"target": "flu"', '"target": "cold"', "Unknown variable 'cold'"),
        ("2.5", '"dear"', "cost of 'pulse'"),
        ('"flu"', "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_json(edited, old, new, message):
    with pytest.raises(us.InputError, match=f"model.json.*{message}"):
        edited("json", old, new)


@pytest.fixture
def earlier(tmp_path, clinic):
    """A saved model, which must be whole when the test ends."""
    path = tmp_path / "model.json"
    us.save(clinic, path)
    content = path.read_bytes()
    yield path
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), us.InputError)]
)
def test_a_failed_write_leaves_the_earlier_file(earlier, monkeypatch, fault, raised):
    def fail(_):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        us.save(every_field(), earlier)
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs a limit on the size of files")
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_write_that_the_system_stops_midway_leaves_the_earlier_file(earlier, samples, is_killed):
    script = f"""
import resource, signal, sys, unswayed as us
network = us.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
us.save(network, sys.argv[2])
"""
    run = subprocess.run([sys.executable, "-Bc", script, samples / "version-1.json", earlier], capture_output=True)
    assert run.returncode == -signal.SIGXFSZ if is_killed else b"InputError: Cannot write" in run.stderr
