"""A protocol's graph in onnxruntime, and its stages in the page's script, beside the protocol itself."""

import json
import math
import sys
import warnings
from functools import cache

import batteries
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from frozen import KINDS, answers, decision_and_rows, measured, protocol_of, with_blanks
from manuals import GATES, Manual
from missing_files import applicants, plan_and_protocol
from smooth import Classifier
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.api import freezing
from unswayed.api.described import setting_of
from unswayed.api.protocol import frozen_of
from unswayed.core.diagrams import Ask
from unswayed.evaluation.past_cases import PastCases
from unswayed.policies.freezing import freeze

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
NO_RESULT = "(no result)"
STAGED = {
    "tail": {"stop_at": 0.9},
    "rounds": {"stop_at": 0.9, "rounds": 3},
    "rounds with forecasts": {"stop_at": 0.9, "rounds": 3},
    "rounds within a budget": {"budget": 3, "rounds": 2, "require": ["age"]},
    "rounds without a test": {"stop_at": 0.9, "rounds": 2, "exclude": ["change"]},
}
FOLLOW = """rows => rows.map(row => {
  const end = follow(protocol, new Map(row));
  return "test" in end ? [end.test, null, null] : [null, end.outcome, end.reached];
})"""


def applications(count, seed):
    """Measurements, a category, and a bureau that often finds no file."""
    rng, rows = np.random.default_rng(seed), measured(count, seed)[0]
    return rows.assign(
        marker=rows.marker.mask(rng.random(count) < 0.1), town=rng.choice(["east", "north", "west"], count)
    )


def risk_of(rows):
    marker = rows.marker.fillna(4.5) * (1 + 0.2 * (rows.town == "west"))
    return (marker + 0.03 * (rows.age - 55) + 0.1 * rows.change * rows.stays).to_numpy(float)


def lending(rows):
    return np.array(["approve", "review", "decline"])[np.digitize(risk_of(rows), [3, 4.2])]


@cache
def lender(has_margins):
    rule, options = (Classifier(lambda rows: risk_of(rows) - 3), {"threshold": [0.5, 0.77]})
    past = applications(600, 0)
    return uncalibrated(us.keep(rule, past, **options) if has_margins else us.keep(lending, past))


@cache
def staged(kind):
    with warnings.catch_warnings(action="ignore", category=us.InputWarning):
        return lender("forecasts" in kind).plan(**STAGED[kind]).protocol(max_nodes=30)


def on_split_points(protocol, rows):
    """1,000 of the rows with blanks, and with many numbers on a split point or next to one."""
    diagram, rng = frozen_of(protocol).diagram, np.random.default_rng(0)
    rows = rows[list(protocol.features)].sample(1000, replace=True, random_state=0, ignore_index=True)
    for test, question in enumerate(diagram.questions.nodes):
        edges = [*(question.cutoffs or ())]
        if not question.states:
            edges += [cut for node in diagram.nodes if isinstance(node, Ask) and node.test == test for cut in node.cuts]
            edges += diagram.total.terms[test].cuts if diagram.total else ()
            boosters = [own for stage in diagram.stages for own in (*stage.scorer, stage.route.losses)]
            edges += [cut for own in boosters for cut in own.cutoffs[own.tests == test] if abs(cut) < 1e9]
        if edges and not question.is_scale and not (question.choices and diagram.stages):
            edges += [math.nextafter(edge, side) for edge in edges for side in (-math.inf, math.inf)]
            rows[question.name] = np.where(rng.random(1000) < 0.3, rng.choice(edges, 1000), rows[question.name])
    return with_blanks(rows, 0.05)


class Runtime:
    """What a program in another language does with the file alone."""

    def __init__(self, protocol, path):
        protocol.to_onnx(path)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        notes = self.session.get_modelmeta().custom_metadata_map
        self.tests, self.outcomes = json.loads(notes["tests"]), json.loads(notes["outcomes"])
        self.names = np.array([test["name"] for test in self.tests])
        assert notes["fingerprint"] == protocol.fingerprint

    def coded(self, rows):
        def code(value, answers):
            text = value if isinstance(value, str) else f"{value:g}"
            return np.nan if pd.isna(value) else answers.index(text) if answers else value

        return np.array(
            [[code(value, test["answers"]) for value in rows[test["name"]]] for test in self.tests], float
        ).T

    def __call__(self, values, no_result):
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, {"values": values, "no_result": no_result}), strict=True))

    def check(self, found, expected):
        """The graph's decisions are those of a table from `apply` or `predict`."""
        outputs = self.outcomes if isinstance(self.outcomes, dict) else {"decision": self.outcomes}
        for (name, labels), codes in zip(outputs.items(), found["decision"].T, strict=True):
            labels = [False, True] if pd.api.types.is_bool_dtype(expected[name]) else labels
            assert [None if code < 0 else labels[code] for code in codes] == [
                None if pd.isna(one) else one for one in expected[name]
            ]
        assert (found["reached"][:, 0] == expected.reached).all()
        np.testing.assert_allclose(found["sdp"][:, 0], expected.sdp.astype(float), atol=1e-12)


def open_cases(rows):
    """Masks of the cells that are known, and of those that were asked for in vain. Some rows have had every test."""
    rng = np.random.default_rng(1)
    is_asked = rng.random(rows.shape) < rng.choice([0.2, 0.5, 0.8, 1], (len(rows), 1))
    return is_asked & rows.notna().to_numpy(), is_asked & rows.isna().to_numpy()


def check_graph(protocol, rows, path):
    graph, rows = Runtime(protocol, path / "protocol.onnx"), on_split_points(protocol, rows)
    values, turns = graph.coded(rows), np.zeros(rows.shape, int)
    for turn in range(1, rows.shape[1] + 2):
        found = graph(np.where(turns > 0, values, np.nan), (turns > 0) & np.isnan(values))
        turns[found["order"]] = turn
    past = protocol.apply(rows)
    graph.check(found, past)
    is_had = (turns > 0) & ~np.isnan(values)
    asked = [
        [*graph.names[[test for test in own.argsort(kind="stable") if had[test]]]]
        for own, had in zip(turns, is_had, strict=True)
    ]
    assert asked == [
        [name for name in tests if pd.notna(row[name])]
        for tests, row in zip(past.tests, rows.to_dict("records"), strict=True)
    ]
    assert not found["handed_over"][found["decision"].max(axis=1) >= 0].any()

    is_known, in_vain = open_cases(rows)
    found, advice = (
        graph(np.where(is_known, values, np.nan), in_vain),
        protocol.predict(rows.astype(object).where(is_known).mask(in_vain, NO_RESULT)),
    )
    assert [(*graph.names[own],) for own in found["order"]] == [*advice.next_tests]
    graph.check(found, advice)
    return found, advice


@pytest.fixture
def small_pools(monkeypatch):
    for module, name in ((freeze, "_POOL"), (freeze, "_SMALL_POOL"), (freezing, "_CASES")):
        monkeypatch.setattr(module, name, 3000)


@pytest.mark.parametrize("kind", KINDS)
def test_the_graph_orders_and_decides_as_the_protocol_does(kind, tmp_path):
    check_graph(protocol_of(kind), decision_and_rows(kind)[1], tmp_path)


@pytest.mark.parametrize("kind", STAGED)
def test_the_graph_follows_stages(kind, tmp_path):
    assert frozen_of(staged(kind)).diagram.stages
    found, advice = check_graph(staged(kind), applications(400, 1), tmp_path)
    is_handed_over = advice.decision.isna() & (advice.next_test == "stop")
    assert (found["handed_over"][:, 0] == is_handed_over).all() and is_handed_over.any()


@pytest.mark.parametrize(
    ("seed", "goal"), [*enumerate([{"stop_at": 0.9}, {"stop_at": 0.9, "rounds": 3}, {"budget": 3}] * 2)]
)
def test_the_graph_scores_as_a_manual_says(seed, goal, tmp_path, small_pools):
    manual = Manual.drawn(rng := np.random.default_rng(seed), gates=GATES[seed % len(GATES)])
    decision = uncalibrated(us.keep(manual.score, rows := manual.past_cases(rng)))
    check_graph(decision.plan(**goal).protocol(max_nodes=20), rows, tmp_path)


@pytest.mark.parametrize(("seed", "combine"), [*enumerate([None, None, "any", "all"])])
def test_the_graph_follows_a_battery(seed, combine, tmp_path, small_pools):
    rng = np.random.default_rng(seed)
    scales = batteries.manuals(rng, [*batteries.LAYOUTS][seed % len(batteries.LAYOUTS)], combine)
    decision = uncalibrated(us.keep(batteries.battery_of(scales, combine), rows := batteries.past_cases(rng)))
    check_graph(decision.plan(stop_at=0.9).protocol(max_nodes=20), rows, tmp_path)


@pytest.mark.parametrize("kind", STAGED)
def test_the_page_follows_stages(opened, kind, tmp_path):
    check_page(staged(kind), applications(400, 1), opened, tmp_path)


@pytest.mark.parametrize("is_sum", [True, False])
def test_the_graph_and_the_page_count_a_blank_that_was_not_asked_for(opened, is_sum, tmp_path):
    check_graph(protocol := plan_and_protocol(is_sum)[1], rows := with_blanks(applicants(), 0.2), tmp_path)
    check_page(protocol, rows, opened, tmp_path)


@pytest.mark.parametrize("shape", ["diagram", "ladder"])
def test_a_blank_that_is_prorated_for_voids_a_stop_that_has_not_read_it(opened, shape, tmp_path, small_pools):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.binomial(3, rng.beta(1, 1.3, (600, 1)), (600, 6)), columns=[*"abcdef"]) * 1.0
    score, rows = us.Score([*rows], cutoffs=[9], answers=range(4), min_answered=4), with_blanks(rows, 0.02)
    protocol = (plan := uncalibrated(us.keep(score, rows)).plan(stop_at=0.9)).protocol(shape=shape)
    run = protocol.run(lambda name: 0)
    known, blanks = dict.fromkeys(run.tests, 0), [name for name in rows if name not in run.tests][:2]
    assert run.sdp < 1 and plan.step(known, unavailable=blanks).tests
    assert protocol.step(known, unavailable=blanks).tests
    check_graph(protocol, later := with_blanks(rows[:200], 0.3), tmp_path)
    check_page(protocol, later, opened, tmp_path)


def check_page(protocol, rows, opened, path):
    graph, rows = Runtime(protocol, path / "protocol.onnx"), on_split_points(protocol, rows)[:200]
    values, is_asked, page = graph.coded(rows), np.zeros(rows.shape, bool), opened(protocol.to_html)
    labels = (False, True) if frozen_of(protocol).as_booleans else protocol.outcomes
    is_asked[100:] = np.any(open_cases(rows[100:]), axis=0)
    for _ in range(rows.shape[1] + 1):
        answers = [
            [[int(test), None if np.isnan(row[test]) else row[test]] for test in np.flatnonzero(own)]
            for row, own in zip(values, is_asked, strict=True)
        ]
        advice = protocol.predict(rows.astype(object).where(is_asked).mask(is_asked & rows.isna(), NO_RESULT))
        for row, (end, own) in enumerate(zip(page.evaluate(FOLLOW, answers), advice.itertuples(), strict=True)):
            if own.next_test == "stop":
                assert end == [
                    None,
                    None if pd.isna(own.decision) else labels.index(own.decision),
                    own.reached,
                ]
            else:
                assert protocol.features[end[0]] == own.next_test
                is_asked[row, end[0]] = True


def test_the_graph_orders_a_bundle_and_a_free_test_at_once(tmp_path, small_pools):
    rows, groups = answers(400, items=5), [None, "panel", "panel", None, None]
    costs = {"feature": [*rows], "cost": [1, 0, 0, 1, 0], "group": groups, "group_cost": [None, 1, 1, None, None]}
    decision = uncalibrated(us.keep(us.Score([*rows], cutoffs=[7]), rows, costs=pd.DataFrame(costs)))
    found, _ = check_graph(decision.plan(stop_at=0.95).protocol(max_nodes=50), rows, tmp_path)
    assert found["order"].sum(axis=1).max() > 1


def test_a_value_that_is_no_answer_is_handed_over(tmp_path):
    graph = Runtime(protocol_of("score"), tmp_path / "protocol.onnx")
    values = np.zeros((3, 6))
    values[1:, 0] = 0.5, 7
    found = graph(values, np.zeros(values.shape, bool))
    assert found["decision"].tolist() == [[0], [-1], [-1]] and found["handed_over"].tolist() == [
        [False],
        [True],
        [True],
    ]


def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch):
    with pytest.raises(us.InputError, match=r"\.onnx"):
        protocol_of("score").to_onnx(tmp_path / "protocol.json")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(us.InputError, match=r"unswayed\[onnx\]"):
        protocol_of("score").to_onnx(tmp_path / "protocol.onnx")
    assert not [*tmp_path.iterdir()]


def test_a_case_too_close_to_the_cut_of_a_sum_that_follows_curves_is_handed_over(opened, tmp_path):
    (decision, rows), protocol = decision_and_rows("gaussian"), protocol_of("gaussian")
    problem, rows = setting_of(decision).problem, rows[[*protocol.features]].dropna()
    numbers = [test.name for test in problem.questions.nodes if not test.states]

    def full(table):
        return PastCases.read(problem, table).reference == 1

    near, far = rows.copy(), rows.assign(**{name: rows[name].to_numpy()[::-1] for name in numbers})
    near[numbers], is_across = near[numbers].astype(float), full(near) != full(far)
    for _ in range(20):
        middle = near.assign(**{name: near[name] / 2 + far[name] / 2 for name in numbers})
        is_same = pd.Series(full(middle) == full(near), near.index)
        near, far = middle.where(is_same, near, axis=0), far.where(is_same, middle, axis=0)
    found = protocol.predict(close := pd.concat([near[is_across], far[is_across]], ignore_index=True))
    assert len(close) > 10 and found.decision.isna().all() and protocol.predict(rows).decision.notna().mean() > 0.98
    check_graph(protocol, close, tmp_path)
    check_page(protocol, close, opened, tmp_path)
