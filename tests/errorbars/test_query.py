import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hybrid import chain

import unswayed as us
from unswayed.networks import Discrete, Network
from unswayed.networks.errorbars import METHODS, methods
from unswayed.networks.inference import sample_cases, with_sample_size

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::unswayed.InputWarning")

FIXED = Network(
    (
        Discrete("illness", ("none", "cold", "flu"), (), [0.6, 0.3, 0.1]),
        Discrete("fever", ("yes", "no"), ("illness",), [[0, 1], [0.2, 0.8], [0.9, 0.1]]),
        Discrete("chills", ("yes", "no"), ("fever",), [[0.6, 0.4], [0, 1]]),
        Discrete("age", ("low", "middle", "high"), (), [0.3, 0.5, 0.2], cutoffs=(30, 60)),
    )
)
LEARNED = with_sample_size(FIXED, 200)
FLU = {"illness": "flu"}
COLUMNS = {"fever": ["yes", "no", None], "age": [20, 70, 45]}


def test_without_counts_there_is_only_the_probability():
    found = us.query(FIXED, FLU, evidence={"fever": "yes"}, method="doubling")
    assert found.to_dict() == {
        "probability": pytest.approx(0.6),
        "mean": None,
        "variance": None,
        "interval": None,
        "method": "plug-in",
        "coverage": 0.95,
        "guarantee": "exact",
    }
    assert repr(found) == "Estimate(0.6, no error bars: the model has no counts)"


def test_an_event_takes_lists_of_states_over_several_variables():
    assert us.query(FIXED, {"illness": ["cold", "FLU"], "fever": "no", "age": 45}).probability == pytest.approx(0.125)


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, "records", "path"])
def test_a_table_gives_an_entry_a_row(kind, tmp_path):
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "cases.csv", index=False)
    others = {"records": pd.DataFrame(COLUMNS).to_dict("records"), "path": tmp_path / "cases.csv"}
    found = us.query(LEARNED, FLU, evidence=others[kind] if kind in others else kind(COLUMNS), method="doubling")
    for row, case in pd.DataFrame(COLUMNS).iterrows():
        single = us.query(LEARNED, FLU, evidence=case, method="doubling")
        assert (found.mean[row], found.interval[1][row]) == pytest.approx((single.mean, single.interval[1]))
    assert json.loads(json.dumps(found.to_dict()))["probability"] == pytest.approx([0.6, 0.01 / 0.85, 0.1])
    assert repr(found) == "Estimate(3 cases, 95% intervals by doubling)"


def test_a_table_without_rows_gives_empty_arrays():
    assert us.query(LEARNED, FLU, evidence=pd.DataFrame(COLUMNS)[:0]).mean.shape == (0,)


def test_a_tables_own_outcome_is_not_evidence():
    with pytest.warns(us.InputWarning, match="'illness' are left out"):
        found = us.query(FIXED, FLU, evidence={"illness": ["cold"], "fever": ["yes"]})
    assert found.probability == pytest.approx([0.6])


def test_a_table_without_evidence_is_pointed_out():
    with pytest.warns(us.InputWarning, match="no evidence"):
        assert us.query(LEARNED, FLU, evidence={"colour": ["red", "blue"]}).mean == pytest.approx([0.1, 0.1], abs=2e-3)


def test_rows_answered_in_different_ways_are_counted():
    table = {"X": [1.0, 0.0, None], "Y": [0.5, 0.5, 0.5]}
    found = us.query(chain(), {"A": "yes"}, evidence=table, method="delta")
    assert (found.method, found.guarantee) == ("delta for 2, sampling (no closed form) for 1", "sampled")


@pytest.mark.parametrize("network", [FIXED, LEARNED])
@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_impossible_evidence_is_named_even_far_from_the_event(network, method):
    with pytest.raises(us.InputError, match=r"impossible.*'fever=no', 'chills=yes'"):
        us.query(network, {"age": "low"}, evidence={"fever": "no", "chills": "yes"}, method=method)
    with pytest.raises(us.InputError, match=r"1 of the table's 2 cases.*case 2"):
        us.query(network, FLU, evidence={"fever": ["no", "no"], "chills": ["no", "yes"]}, method=method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"network": "model.bif"}, "needs a Network"),
        ({"event": {}}, "one or more variables"),
        ({"event": ["illness"]}, "one or more variables"),
        ({"event": {"ilness": "flu"}}, "Did you mean 'illness'"),
        ({"event": {"illness": "flue"}}, "Did you mean 'flu'"),
        ({"event": {"illness": None}}, "Unknown state"),
        ({"event": {"illness": []}}, "lists no state"),
        ({"event": {"age": (30, 60)}}, "list of its bins"),
        ({"network": chain(), "event": {"X": 1.0}}, "pair of numbers"),
        ({"network": chain(), "event": {"X": (2, 1)}}, "low below high"),
        ({"network": chain(), "event": {"X": (np.nan, "1")}}, "pair of numbers"),
        ({"evidence": {"fever": "hot"}}, "Unknown state 'hot'"),
        ({"evidence": {"fever": ["yes", "no"], "chills": "no"}}, "'fever' has several values"),
        ({"evidence": 3}, "A table is"),
        ({"method": "dubling"}, "Did you mean 'doubling'"),
        ({"method": None}, "Unknown method"),
        ({"coverage": 95}, "coverage"),
        ({"coverage": 1}, "coverage"),
        ({"seed": -1}, "seed"),
        ({"draws": 1}, "draws"),
        ({"draws": 2.5}, "draws"),
        ({"memory_limit": 0}, "memory_limit"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(us.InputError, match=message):
        us.query(**{"network": LEARNED, "event": FLU, **arguments})


@pytest.mark.parametrize("evidence", [{"chills": "no"}, COLUMNS])
def test_a_seed_fixes_the_sample_for_any_number_of_threads(evidence):
    def ask(**options):
        return us.query(LEARNED, FLU, evidence=evidence, method="sampling", draws=7000, **options).to_dict()

    assert ask(seed=3) == ask(seed=3, n_jobs=3) == ask(seed=3, n_jobs=-1) != ask(seed=4)


def lattice(side):
    """Each variable depends on its neighbours to the left and above, so the factors grow with the side."""
    rng, nodes = np.random.default_rng(0), []
    for row, column in np.ndindex(side, side):
        parents = (f"{row - 1},{column}",) * (row > 0) + (f"{row},{column - 1}",) * (column > 0)
        shape = (2,) * len(parents)
        nodes.append(Discrete(f"{row},{column}", ("a", "b"), parents, rng.dirichlet([5, 5], shape), np.full(shape, 50)))
    return Network(tuple(nodes))


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_the_memory_limit_is_kept_or_the_query_refused_beforehand(method):
    def ask(limit):
        return us.query(network, {"0,0": "a"}, evidence={"6,6": "a"}, method=method, draws=40, memory_limit=limit)

    network, limit, refusals = lattice(7), 1e3, 0
    ask(np.inf)
    tracemalloc.start()
    while True:
        try:
            ask(limit)
            break
        except us.TooLarge:
            limit, refusals = limit * 1.5, refusals + 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert refusals > 0
    assert peak < limit + 2e5


def test_auto_turns_to_log_odds_where_sampling_costs_too_much(monkeypatch):
    sampled = us.query(LEARNED, FLU, evidence={"chills": "yes"})
    monkeypatch.setattr(methods, "_WORK_WITHOUT_CUMULANTS", 0)
    quick = us.query(LEARNED, FLU, evidence={"chills": "yes"})
    assert (sampled.method, quick.method) == ("sampling", "log-odds")
    assert quick.interval == pytest.approx(sampled.interval, abs=0.01)


@pytest.mark.parametrize("name", ["alarm", "hepar2", "andes", "pathfinder"])
def test_repository_networks_agree_with_pyagrum(shared, name):
    import pyagrum

    network = us.load(shared / "data" / "networks" / "repository" / f"{name}.bif.gz")
    case, target = sample_cases(network, 1, {}, np.random.default_rng(0))[0], network.nodes[network.order[0]]
    evidence = {network.nodes[leaf].name: network.nodes[leaf].states[int(case[leaf])] for leaf in network.leaves[::3]}
    expected = pyagrum.getPosterior(us.to_pyagrum(network), evs=evidence, target=target.name).toarray()
    event = {target.name: target.states[expected.argmax()]}
    found = us.query(with_sample_size(network, 1000), event, evidence=evidence, draws=200)
    assert found.probability == pytest.approx(expected.max(), rel=1e-6)
    assert found.interval[0] <= found.probability <= found.interval[1]


def test_a_query_imports_nothing_heavy():
    script = """
import sys
import unswayed as us
from unswayed.networks import Discrete
from unswayed.networks import Network
us.query(Network((Discrete("a", ("x", "y"), (), [0.5, 0.5], 9),)), {"a": "x"})
print(sorted({"numba", "pandas", "scipy.stats", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
