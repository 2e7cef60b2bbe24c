import gzip
import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from enumeration import random_table
from hypothesis import given
from hypothesis import strategies as st

import unswayed as us
from unswayed.networks.formats import is_model_path
from unswayed.networks.inference import marginal

EXTENSIONS = ["bif", "bifxml", "net", "xdsl", "dne"]
ROWS = "  (no, current) 0.4, 0.6;"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize(
    "resave",
    [
        lambda content: content,
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: content.replace(b"\n", b"\r"),
        lambda content: b"\xef\xbb\xbf" + content.rstrip(),
    ],
    ids=["plain", "crlf", "cr", "bom"],
)
def test_one_model_in_every_format(tmp_path, samples, clinic, assert_same, extension, resave):
    path = tmp_path / f"Model.{extension.upper()}.gz"
    path.write_bytes(gzip.compress(resave((samples / f"clinic.{extension}").read_bytes())))
    network = us.load(path)
    assert_same(network, clinic)
    assert list(network.variables) == ["flu", "smoker", "cough", "season"]
    assert is_model_path(path)
    assert not network.has_counts


@pytest.mark.parametrize("name", ["cases.csv", "cases.csv.gz", "cases.xlsx", "bif", "cases.gz"])
def test_a_table_is_no_model(name):
    assert not is_model_path(name)
    with pytest.raises(us.InputError, match=r"Cannot tell the format.*'\.bif'"):
        us.load(name)


def test_sample_size(edited):
    network = edited("bif", sample_size=100)
    np.testing.assert_allclose(network.nodes[2].counts, [[5, 3, 2], [45, 27, 18]])
    assert network.nodes[0].counts == pytest.approx(100)
    with pytest.raises(us.InputError, match="sample_size"):
        edited("bif", sample_size=0)


def test_loading_imports_nothing_heavy(samples):
    script = "import sys, unswayed; unswayed.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, samples / "clinic.bif"], text=True).split()
    assert "numpy" in modules
    assert not {"pandas", "scipy", "sklearn", "numba", "pgmpy", "pyagrum"} & set(modules)


@pytest.mark.parametrize("extension", ["bif", "net", "dne", "bifxml"])
def test_other_encodings(tmp_path, samples, extension):
    path = tmp_path / f"model.{extension}"
    path.write_bytes((samples / f"clinic.{extension}").read_text().replace("summer", "été").encode("cp1252"))
    with pytest.raises(us.InputError, match="`encoding`"):
        us.load(path)
    assert us.load(path, encoding="cp1252").variables["season"] == ("winter", "été")
    with pytest.raises(us.InputError, match="Unknown encoding"):
        us.load(path, encoding="klingon")


def test_xml_declares_its_own_encoding(tmp_path, samples):
    path = tmp_path / "model.xdsl"
    path.write_bytes((samples / "clinic.xdsl").read_text().replace("summer", "été").encode("latin-1"))
    assert us.load(path).variables["season"] == ("winter", "été")


def test_javabayes_tables_have_the_variable_slowest(tmp_path, clinic, assert_same):
    path = tmp_path / "model.bif"
    path.write_text(
        """network "clinic" { }
        probability ( "cough" "flu" "smoker" ) { table .7 .8 .9 .05 .15 .4 .3 .2 .1 .95 .85 .6 ; }
        variable "flu" { type discrete[2] { "yes" "no" }; }
        variable "smoker" { type discrete[3] { "never" "former" "current" }; }
        variable "cough" { type discrete[2] { "present" "absent" }; }
        variable "season" { type discrete[2] { "winter" "summer" }; }
        probability ("flu") { default 1e-1 9E-1; }
        probability ("smoker") { table 0.5 0.3 0.2; }
        probability ("season") { table 0.25 0.75; }"""
    )
    assert_same(us.load(path), clinic)


def test_a_default_fills_only_the_rows_left_out(edited, clinic, assert_same):
    assert_same(edited("bif", ROWS, "default 0.4, 0.6;"), clinic)


def test_bare_names_with_spaces_and_signs(edited):
    changes = ("variable season", "variable time of year", "( season )", "( time of year )")
    network = edited("bif", *changes, "winter, summer", "very cold, >=7.5/day")
    assert network.variables["time of year"] == ("very cold", ">=7.5/day")


def test_a_rounded_row_is_rescaled(edited):
    np.testing.assert_allclose(edited("bif", "0.5, 0.3, 0.2", "0.3333, 0.3333, 0.3333").nodes[1].table, 1 / 3)


@pytest.mark.parametrize(
    ("extension", "old", "new"),
    [
        ("net", "(0.4 0.6)));", "(0.4 0.6))); experience = ((1 2 3) (4 0 -1));"),
        ("dne", "\tcomment =", "numcases = ((1, 2, 3), (4, *, 0)); comment ="),
    ],
)
def test_counts_in_a_file(edited, extension, old, new):
    with pytest.warns(us.InputWarning, match="Rows of 'flu', 'smoker', 'cough', 'season' have no counts"):
        network = edited(extension, old, new)
    assert network.nodes[2].counts.tolist() == [[1, 2, 3], [4, np.inf, np.inf]]
    assert edited(extension, old, new, sample_size=10).nodes[0].counts == pytest.approx(10)


def test_one_numcases_serves_every_row(edited):
    with pytest.warns(us.InputWarning, match="Rows of 'flu', 'smoker', 'season' have"):
        assert (edited("dne", "\tcomment =", "numcases = 7; comment =").nodes[2].counts == 7).all()


@pytest.mark.parametrize(
    ("extension", "old", "new", "states"),
    [
        (
            "net",
            '"winter" "summer");',
            '"" ""); subtype = interval; state_values = (-infinity 9.5 20);',
            ("-inf to 9.5", "9.5 to 20"),
        ),
        ("dne", "TRUE; states = (winter, summer);", "FALSE; levels = (0, 9.5, INFINITY);", ("0 to 9.5", "9.5 to inf")),
        (
            "bifxml",
            "winter</OUTCOME><OUTCOME>summer</OUTCOME><PROPERTY>a = b",
            "[0;9.5[</OUTCOME><OUTCOME>[9.5;20]</OUTCOME><PROPERTY>fast = season[0,9.5,20]",
            ("[0;9.5[", "[9.5;20]"),
        ),
    ],
)
def test_levels_become_cutoffs(edited, extension, old, new, states):
    season = edited(extension, old, new).nodes[3]
    assert (season.states, season.cutoffs, season.code(9.5), season.code(9)) == (states, (9.5,), 1, 0)


def test_falling_levels_give_no_cutoffs(edited):
    with pytest.warns(us.InputWarning, match="intervals of 'season' do not rise"):
        season = edited("dne", "TRUE; states = (winter", "FALSE; levels = (9, 5, 0); states = (winter").nodes[3]
    assert season.cutoffs is None


@pytest.mark.parametrize(
    ("extension", "old", "new", "states"),
    [
        ("net", '"winter" "summer");', '"" ""); subtype = number; state_values = (3 5);', ("3", "5")),
        ("net", '"winter" "summer");', '"" ""); subtype = boolean;', ("false", "true")),
        ("net", '"winter" "summer"', "[0;1.5[ [1.5;3] ", ("[0;1.5[", "[1.5;3]")),
        ("dne", "states = (winter, summer)", "numstates = 2", ("state0", "state1")),
        ("dne", "states = (winter, summer)", 'statetitles = ("a, b", ";")', ("a, b", ";")),
        ("dne", "states = (winter, summer)", "levels = (3, 5)", ("3", "5")),
    ],
)
def test_states_without_plain_names(edited, extension, old, new, states):
    assert edited(extension, old, new).variables["season"] == states


def test_a_hugin_class(edited, clinic, assert_same):
    changes = ("net\n{", "class clinic\n{ inputs = ();", "40);\n}", "40);", "0.75); }", "0.75); } } % clinic")
    assert_same(edited("net", *changes), clinic)


@pytest.mark.parametrize(
    ("label", "rows"),
    [
        ("smoker=never flu=yes", "(.8 .2) (.9 .1) (.05 .95) (.15 .85) (.4 .6)"),
        ("flu=yes smoker=never", "(.05 .95) (.8 .2) (.15 .85) (.9 .1) (.4 .6)"),
    ],
)
def test_agrum_net_files_follow_their_row_labels(edited, clinic, assert_same, label, rows):
    changes = ("node_size", 'software = "aGrUM"; node_size', "% yes never", f"% {label}\n{rows}));\n other = ((")
    assert_same(edited("net", *changes, "% yes former;", ""), clinic)


def test_agrum_xdsl_files_have_the_first_parent_fastest(edited, clinic, assert_same):
    changes = ("0.8 0.2 0.9 0.1 0.05 0.95 0.15 0.85", "0.05 0.95 0.8 0.2 0.15 0.85 0.9 0.1", '"GeNIe"', '"aGrUM 3.3.1"')
    with pytest.warns(us.InputWarning, match="written by aGrUM"):
        assert_same(edited("xdsl", *changes), clinic)


@pytest.mark.parametrize(
    ("extension", "old", "new"),
    [
        (
            "xdsl",
            "</nodes>",
            '<deterministic id="f"><state id="a"/><state id="b"/><parents>flu season</parents>'
            "<resultingstates>a b b b</resultingstates></deterministic></nodes>",
        ),
        ("dne", "\n};", "node f { states = (a, b); parents = (flu, season); functable = ((a, b), (#1, b)); }; };"),
        ("dne", "\n};", "node f { levels = (5, 2); parents = (flu, season); functable = (5, 2, 2.0, 2); }; };"),
        (
            "dne",
            "\n};",
            "node f { discrete = FALSE; levels = (0, 1, 3); parents = (flu, season); functable = (0, 1, 2, 3); }; };",
        ),
    ],
)
def test_deterministic_nodes(edited, extension, old, new):
    assert edited(extension, old, new).nodes[4].table.tolist() == [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]


def test_netica_constants_are_named(edited, clinic, assert_same):
    with pytest.warns(us.InputWarning, match="constant nodes 'TITLE1'"):
        assert_same(edited("dne", "\n};", 'node TITLE1 { kind = CONSTANT; title = "Clinic"; }; };'), clinic)


@given(seed=st.integers(0, 10**6), size=st.integers(2, 4), style=st.sampled_from(["smooth", "coarse"]))
def test_noisy_max_against_enumeration(edited, seed, size, style):
    rng = np.random.default_rng(seed)
    rows, flu, smoker = random_table(rng, (6, size), style), rng.permutation(2), rng.permutation(3)
    expected = np.zeros((2, 3, size))
    for first, second, drawn in itertools.product(range(2), range(3), itertools.product(range(size), repeat=3)):
        expected[flu[first], smoker[second], min(drawn)] += rows[[first, 2 + second, 5], drawn].prod()
    states = "".join(f'<state id="s{state}"/>' for state in range(size))
    gate = f"""<noisymax id="gate">{states}<parents>flu smoker</parents>
        <strengths>{" ".join(map(str, [*flu, *smoker]))}</strengths>
        <parameters>{" ".join(map(str, rows.flat))}</parameters></noisymax></nodes>"""
    table = edited("xdsl", "</nodes>", gate).nodes[4].table
    np.testing.assert_allclose(table, expected, atol=1e-14)
    assert (table[expected == 0] == 0).all()


def test_observation_costs(edited):
    costs = '</nodes><observationcost><node id="cough"><cost>2.5</cost></node></observationcost>'
    with pytest.warns(us.InputWarning, match="no observation cost for 'season', so each costs 0"):
        assert edited("xdsl", "</nodes>", costs).costs == {"flu": 0, "smoker": 0, "cough": 2.5, "season": 0}


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_files_from_other_programs(shared):
    expected = {case["file"]: case["marginals"] for case in json.loads((shared / "expected/formats.json").read_text())}
    # The reference for these two comes from pyAgrum, which reads GeNIe's parents in reverse. By the noisy-OR formula:
    healthy = 0.99 * (1 - 0.79 * 0.61) * (1 - 0.97 * 0.25) * (1 - 0.84 * 0.15) * (1 - 0.55 * 0.04)
    for name in ("CancerOR2.xdsl", "CancerOR2_CPT.xdsl"):
        expected[name]["LungCancer"] = [1 - healthy, healthy]
    for path in (shared / "data/formats").iterdir():
        if path.name in ("Pinball.xdsl", "CostOfTesting.dne"):
            with pytest.raises(us.InputError, match=r"line \d+: '\w+' is a decision node"):
                us.load(path)
            continue
        network = us.load(path)
        for name, shares in expected.pop(path.name, {}).items():
            np.testing.assert_allclose(marginal(network, [network.index(name)]), shares, atol=2e-6, err_msg=path.name)
    assert not expected


def test_a_noisy_or_equals_the_table_that_genie_made_of_it(shared, assert_same):
    gate, table = (us.load(shared / "data/formats" / name) for name in ("CancerOR2.xdsl", "CancerOR2_CPT.xdsl"))
    assert_same(gate, table, 1e-12)


def test_every_repository_network_loads(shared):
    sizes = {path.name: len(us.load(path).nodes) for path in (shared / "data/networks").glob("*/*.bif*")}
    assert (sizes["pathfinder.bif.gz"], sizes["andes.bif.gz"], sizes["four-tests.bif"]) == (109, 223, 5)
