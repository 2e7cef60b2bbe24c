"""A protocol beside its cuts, and with results that it did not ask for: none goes against what is known."""

import json
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from missing_files import plan_and_protocol
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.exports.protocols import fingerprint_of

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
NO_RESULT = "(no result)"


def patients(count=400):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"sex": rng.choice(["f", "m"], count), "level": rng.normal(size=count).round(3)})


def anaemia(rows):
    return np.where((rows.level < np.where(rows.sex == "f", -0.3, 0)) | (rows.level > 1.25), "refer", "clear")


@cache
def anaemia_plan():
    return uncalibrated(us.keep(anaemia, patients(), costs={"sex": 0, "level": 1})).plan(stop_at=0.99)


def test_a_last_measurement_is_cut_just_where_the_rule_turns():
    levels = [
        near
        for cut in (-0.3, 0, 1.25)
        for near in (cut, math.nextafter(cut, -9), math.nextafter(cut, 9), cut - 1e-4, cut + 1e-4, cut + 0.01)
    ]
    rows = pd.DataFrame([(sex, level) for sex in "fm" for level in levels], columns=["sex", "level"])
    found = anaemia_plan().protocol().apply(rows)
    assert found.decision.tolist() == anaemia(rows).tolist() and found.reached.all() and (found.sdp < 1).all()


@pytest.mark.parametrize("kind", ["slanted", "striped"])
def test_a_complete_case_that_ranges_cannot_decide_is_handed_over(kind):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    rule, rows = (lambda t: t.a > t.b, rows) if kind == "slanted" else (lambda t: t.a % 0.2 > 0.1, rows[["a"]])
    protocol = uncalibrated(us.keep(rule, rows)).plan(stop_at=0.9, require=[*rows]).protocol()
    assert protocol.apply(rows).decision.isna().all()


def test_a_released_stop_on_the_last_range_hands_over(tmp_path):
    anaemia_plan().protocol().save(path := tmp_path / "old.json")
    record = {key: value for key, value in json.loads(path.read_text()).items() if key not in ("limits", "among")}
    record["nodes"] = [["stop", 0, 0.995, True], ["stop", 1, 0.995, True], ["ask", 1, [0.1], [1, 0], 0]]
    record["nodes"] += [["ask", 0, [1], [0, 2], 2]]
    path.write_text(json.dumps(record | {"version": 1, "fingerprint": fingerprint_of(record)}))
    rows = {"sex": ["f", "m"], "level": [0.05, 0.05]}
    assert us.load_protocol(path).apply(rows).decision.fillna("none").tolist() == ["clear", "none"]


@pytest.mark.parametrize("file", [NO_RESULT, 2.9])
def test_an_unasked_result_counts_in_a_sum_that_has_points_for_a_blank(file):
    protocol = plan_and_protocol(is_sum=True)[1]
    assert protocol.step({"debt": -0.28}).decision == "approve"
    assert protocol.run({"arrears": 1}.get, {"debt": -0.28, "file": file}).decision == "decline"


def test_with_its_rule_a_complete_case_is_not_left_to_the_sum(tmp_path):
    plan, protocol = plan_and_protocol(is_sum=True)
    protocol.save(path := tmp_path / "lender.json")
    step = us.load_protocol(path, rule=plan).step({"debt": -1.2345, "file": 0, "arrears": 0})
    assert (step.decision, step.sdp, step.reached) == ("decline", 1, True)


def test_an_unasked_blank_voids_a_stop_of_a_rule_that_is_no_sum():
    protocol = plan_and_protocol(is_sum=False)[1]
    assert protocol.step({"arrears": 0}).decision == "approve"
    assert protocol.step({"arrears": 0, "file": NO_RESULT}).decision is None
