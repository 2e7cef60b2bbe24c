"""A real Dask cluster of two worker processes, on loopback."""

import os
import signal

import pytest
from enumeration import like_features

import unswayed as us
from unswayed.core.clock import Clock
from unswayed.networks.sets import search

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def decision(monkeypatch):
    monkeypatch.setattr(search, "_LEAST_QUOTA", 3e6)
    return us.Decision(like_features(26), "v0", positive="s0", threshold=0.2)


def test_workers_give_the_single_process_answer(client, decision):
    alone = decision.select(budget=9).to_dict()
    assert decision.select(budget=9, client=client, time_limit=None).to_dict() == alone
    assert decision.select(budget=9, client=client.scheduler.address, time_limit=None).to_dict() == alone


def test_workers_search_dependent_features_too(client):
    tables = {
        "ill": {"yes": 0.3, "no": 0.7},
        "fever | ill": {"yes": {"high": 0.8, "low": 0.2}, "no": {"high": 0.3, "low": 0.7}},
        "sweat | fever": {"high": {"wet": 0.9, "dry": 0.1}, "low": {"wet": 0.2, "dry": 0.8}},
    }
    decision = us.Decision(us.from_tables(tables), "ill", positive="yes", features=["fever", "sweat"])
    assert decision.frontier(client=client, time_limit=None).to_dict() == decision.frontier().to_dict()


def test_a_worker_killed_midway_changes_nothing(client, decision, monkeypatch):
    alone, victims = decision.select(budget=9).to_dict(), [*client.run(os.getpid).values()][:1]
    monkeypatch.setattr(Clock, "show", lambda *_: victims and os.kill(victims.pop(), signal.SIGKILL))
    assert decision.select(budget=9, client=client, time_limit=None).to_dict() == alone
    assert not victims


def test_fit_reads_a_frame_on_the_cluster(client):
    import dask.dataframe as dd
    import pandas as pd

    cases = pd.DataFrame({"ill": ["yes", "no", "no"] * 20, "level": [(7.1 * row) % 13 for row in range(60)]})
    with client.as_current():
        spread = us.fit(dd.from_pandas(cases, npartitions=3), "ill")
    assert [node.table.tolist() for node in spread.nodes] == [
        node.table.tolist() for node in us.fit(cases, "ill").nodes
    ]


def test_what_is_no_client_is_refused(decision):
    with pytest.raises(us.InputError, match="Dask client"):
        decision.select(budget=2, client=42)
