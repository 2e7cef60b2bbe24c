import contextlib
import gzip
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unswayed as us
from unswayed.core.limits import LIMITS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::unswayed.InputWarning")

FILES = ["clinic.bif", "clinic.bifxml", "clinic.net", "clinic.xdsl", "clinic.dne", "version-1.json"]
COSTS = '</nodes><observationcost><node id="{}"><cost>{}</cost></node></observationcost>'
GATE = """<noisymax id="g"><state id="a"/><state id="b"/><parents>flu</parents><strengths>{}</strengths>\
<parameters>{}</parameters></noisymax></nodes>"""

FAULTS = {
    "bif": [
        ("  (no, never) 0.05, 0.95;\n", "", 24, "row of 'cough' for 'flu' = 'no', 'smoker' = 'never' is missing"),
        ("(no, never)", "(yes, never)", 27, "given twice"),
        ("(no, never)", "(no, nevr)", 27, "Did you mean 'never'"),
        ("(no, never)", "(no)", 27, "2 parent(s), but a row names 1"),
        ("0.05, 0.95", "-0.05, 1.05", 27, "cannot be negative"),
        ("0.05, 0.95", "0.05, 0.5", 27, "sums to 0.55"),
        ("0.05, 0.95", "0,05 0,95", 27, "needs 2 numbers, but this one has 4"),
        ("0.05, 0.95", "NaN, NaN", 27, "found 'NaN'"),
        ("0.05, 0.95", "1e999, -1e999", 27, "cannot be negative"),
        ("0.1, 0.9", "0.1, 0.8, 0.1", 19, "has 3 numbers, but needs 2"),
        ("0.1, 0.9;", "0.1, 0.9; table 0.5, 0.5;", 19, "second 'table'"),
        ("variable season", "variable flu", 15, "Two variables are called 'flu'"),
        ("winter, summer", "winter, winter", 15, "two states called 'winter'"),
        ("[ 3 ]", "[ 4 ]", 9, "declared with 4 states, but lists 3"),
        ("winter, summer", "(a), (b)", 16, "Expected '}', but found '('"),
        ("( season )", "( flu )", 33, "'flu' has a second table"),
        ("| flu,", "| flue,", 24, "Unknown parent 'flue'"),
        ("| flu, smoker", "| flu, flu", 24, "lists a parent twice"),
        ("( flu ) {\n  table", "( flu | cough ) {\n  default", 19, "cycle: 'flu' -> 'cough' -> 'flu'"),
        ("discrete [ 2 ] { winter, summer }", "continuous", 15, "'season' is a continuous node"),
        ("variable season", 'variable "season', 15, "quotation mark is not closed"),
    ],
    "bifxml": [
        ('"nature"', '"decision"', 5, "'flu' is a decision node"),
        ('"nature"', '"utility"', 5, "'flu' is a utility node"),
        ("0.3", "0.2", 2, "version '0.2'"),
        ("0.1 0.9", "0.1", 9, "has 1 numbers, but needs 2"),
        ("0.1 0.9", "0,1 0,9", 9, "found '0,1'"),
        ("0.1 0.9", "nan nan", 9, "is missing"),
        ("<TABLE>0.1 0.9</TABLE>", "", 9, "needs one <table>"),
        ("<GIVEN>flu</GIVEN>", "<PARENT>flu</PARENT>", 12, "no <parent>"),
        ("<NAME>season", "<NAME>flu", 8, "Two variables"),
        ("<BIF ", '<!DOCTYPE BIF [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><BIF ', 2, "entities such as 'a'"),
        ("<BIF ", '<!DOCTYPE BIF [<!ENTITY a SYSTEM "clinic.bif">]><BIF ', 2, "entities such as 'a'"),
        ("winter", "cold & wet", 8, "bare &"),
    ],
    "net": [
        ("node season", "decision season", 9, "'season' is a decision node"),
        ("node season", "utility season", 9, "'season' is a utility node"),
        ("node season", "continuous node season", 9, "'season' is a continuous node"),
        ("node season", "instance season", 9, "'season' is an instance node"),
        ("node season", "node flu", 9, "Two variables"),
        ("data = (0.1 0.9);", "", 10, "no data"),
        ("data = (0.1 0.9);", "model_data = (if (a == 1, 2, 3));", 10, "only an expression"),
        ("(0.1 0.9);", "(0.1 0.9); experience = (1 2);", 10, "2 counts for 1 row"),
        ("(0.1 0.9);", "(0.1 0.9); data = (1 0);", 10, "given twice"),
        ("(0.1 0.9);", "(0.1 0.9); fading = 1 experience = 5;", 10, "Expected ';'"),
        ("(0.1 0.9);", "(0 0);", 10, "sums to 0, not to 1"),
        ("(0.1 0.9);", "(-1 9);", 10, "cannot be negative"),
        ("potential (flu)", "potential (flu season)", 10, "about one variable"),
        ("(0.15 0.85) ", "", 12, "has 10 numbers, but needs 12"),
        ('"summer");', '"summer"); subtype = interval; state_values = (1 2);', 9, "need 3 ends"),
    ],
    "xdsl": [
        ("</nodes>", '<mau id="u"/></nodes>', 15, "'u' is a utility node"),
        ("</nodes>", '<equation id="e"/></nodes>', 15, "'e' is an equation node"),
        ("</nodes>", '<noisyadder id="n"/></nodes>', 15, "'n' is a noisy-adder node"),
        ("</nodes>", '</nodes><dynamic numslices="3"/>', 15, "Dynamic networks"),
        ('<state id="yes" />', "<state />", 4, "has no id"),
        ("</nodes>", COSTS.format("cough", "1 2"), 15, "costs that depend on other nodes"),
        ("</nodes>", COSTS.format("cough", "-1"), 15, "at least 0"),
        ("</nodes>", COSTS.format("couhg", "1"), 15, "Did you mean 'cough'"),
        ("</nodes>", GATE.format("0 0", "1 0 0 1 0 1"), 15, "each state of each parent once"),
        ("</nodes>", GATE.format("0 1", "1 0 0 1"), 15, "4 parameters, but needs 6"),
        ("</nodes>", GATE.format("0 1", "1 1 0 1 0 1"), 15, "sum to 1"),
        ("</nodes>", GATE.format("0 1", "inf -inf 0 1 0 1"), 15, "sum to 1"),
    ],
    "dne": [
        ("NATURE", "UTILITY", 5, "'flu' is a utility node"),
        ("NATURE", "CONSTANT", 7, "'flu' is a constant node"),
        ("discrete = TRUE", "discrete = FALSE", 5, "'flu' is a continuous node"),
        ("parents = ();", "delays = ((1));", 5, "time-delayed"),
        ("node flu", "node flu (disease)", 5, "inherits"),
        ("probs = (0.1, 0.9);", 'equation = "p (flu) = 0.5";', 5, "equation but no table"),
        ("probs = (0.1, 0.9);", "functable = (@undef);", 5, "undefined rows"),
        ("probs = (0.1, 0.9);", "probs = (1.5);", 5, "sums to 1.5"),
        ("(flu, smoker)", "(, smoker)", 7, "'cough' has a disconnected parent, so the file is a fragment"),
        ("NATURE", "DISCONNECTED", 7, "'cough' has a disconnected parent, 'flu', so"),
        ("probs = (0.1, 0.9);", "functable = (#2);", 5, "Unknown state '#2'"),
        ("probs = (0.1, 0.9);", "functable = (yes, no);", 5, "2 resulting states for 1 row"),
        ("(0.8, 0.2)", "(@undef, @undef)", 7, "'smoker' = 'former' is missing"),
        ("parents = ();", 'title = "Flu" numcases = 5;', 5, "Expected ';'"),
        ("\n};", "\n}; bnet other {};", 22, "only one"),
    ],
}


@pytest.mark.parametrize(
    ("extension", "old", "new", "line", "message"),
    [pytest.param(key, *fault, id=f"{key}-{fault[-1]}") for key, faults in FAULTS.items() for fault in faults],
)
def test_a_fault_is_named_with_its_line(edited, extension, old, new, line, message):
    with pytest.raises(us.InputError, match=rf"model\.{extension}, line {line}: .*{re.escape(message)}"):
        edited(extension, old, new)


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_anywhere_is_refused(tmp_path, samples, name):
    content = (samples / name).read_bytes().rstrip(b";\n")
    for length in range(len(content)):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(us.InputError, match=name):
            us.load(tmp_path / name)


def test_files_that_cannot_be_read(tmp_path, samples):
    packed = gzip.compress((samples / "clinic.bif").read_bytes())
    for content in (packed[:-9], b"network", packed[:20] + bytes(20) + packed[40:]):
        (tmp_path / "model.bif.gz").write_bytes(content)
        with pytest.raises(us.InputError, match="not a whole gzip file"):
            us.load(tmp_path / "model.bif.gz")
    with pytest.raises(us.InputError, match=r"Cannot read .*absent\.bif"):
        us.load(tmp_path / "absent.bif")
    with pytest.raises(us.InputError, match="Expected the path"):
        us.load(3)
    (tmp_path / "genie.xml").write_bytes((samples / "clinic.xdsl").read_bytes())
    with pytest.raises(us.InputError, match=r"GeNIe files in \.xdsl"):
        us.load(tmp_path / "genie.xml")


@contextlib.contextmanager
def refused_within(megabytes, what):
    tracemalloc.start()
    try:
        with pytest.raises(us.TooLarge, match=what):
            yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def test_decompression_stops_at_the_limit(tmp_path):
    (tmp_path / "model.bif.gz").write_bytes(gzip.compress(b" " * 10**7) * 300)
    with refused_within(250, "100,000,000 bytes"):
        us.load(tmp_path / "model.bif.gz")


def test_a_small_file_cannot_ask_for_a_vast_table(tmp_path, edited):
    names = [f"v{number}" for number in range(30)]
    text = "".join(f"variable {name} {{ type discrete[2] {{a, b}}; }}" for name in names)
    (tmp_path / "model.bif").write_text(f"{text} probability ({' '.join(names)}) {{ default 0.5 0.5; }}")
    with refused_within(5, "probabilities"):
        us.load(tmp_path / "model.bif")
    causes = "".join(f'<cpt id="{name}"><state id="a"/><state id="b"/></cpt>' for name in names)
    gate = GATE.format("", "0 1 " * 61).replace("flu", " ".join(names)).replace("</nodes>", causes)
    with refused_within(5, "probabilities"):
        edited("xdsl", "<nodes>", f"<nodes>{gate}")
    with refused_within(5, "states"):
        edited("dne", "states = (yes, no)", "numstates = 1e12")


@pytest.mark.parametrize(("extension", "old", "new"), [("xdsl", "<genie", "<a>" * 99), ("dne", "nodefont", "a {" * 99)])
def test_nesting_is_limited(edited, extension, old, new):
    with pytest.raises(us.TooLarge, match="64 levels of nesting"):
        edited(extension, old, new)


@pytest.mark.parametrize(
    ("extension", "what"),
    [
        *(("bif", what) for what in ("variables", "states", "parents of a variable", "labelled rows", "words")),
        *((extension, "probabilities") for extension in ("bif", "bifxml", "net", "xdsl", "dne", "json")),
        ("xdsl", "XML tags and attributes"),
        ("json", "JSON lists, objects and texts"),
    ],
)
def test_each_limit_is_held(edited, monkeypatch, extension, what):
    monkeypatch.setitem(LIMITS, what, 1)
    with pytest.raises(us.TooLarge, match=f"limit of 1 {what}"):
        edited(extension)


def test_a_long_run_of_brackets_is_read_in_one_pass(edited, clinic, assert_same):
    assert_same(edited("net", "(0.1 0.9)", "(" * 10**6 + "0.1 0.9" + ")" * 10**6), clinic)


@settings(max_examples=300)
@given(name=st.sampled_from(FILES), random=st.randoms(use_true_random=True))
def test_a_damaged_file_opens_or_gets_a_message(tmp_path, samples, name, random):
    tokens = re.findall(rb"[\w.]+|\W", (samples / name).read_bytes())
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(tokens))
        tokens[start : start + random.randint(0, 3)] = random.choices(
            [*tokens, b"1e999", b"\xff"], k=random.randint(0, 2)
        )
    (tmp_path / name).write_bytes(b"".join(tokens))
    try:
        assert us.load(tmp_path / name).nodes
    except us.InputError as error:
        assert name in str(error)
