"""The figures show the right numbers, and their labels stay apart at any width."""

import math
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from commands import ODD_NAMES, clinic
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import unswayed as us
from unswayed import plots
from unswayed.api.described import setting_of
from unswayed.api.plan import flowchart_of
from unswayed.report import figures, measures
from unswayed.report.flowchart import flowchart_height

LONG = "How often in the last two weeks have you had trouble falling asleep"


def decide(frame, threshold=0.5, **options):
    return us.Decision(us.fit(frame, "outcome", **options), "outcome", positive="ill", threshold=threshold)


def axes(width=520, height=300):
    return Figure(figsize=(width / 72, height / 72), layout="constrained").add_subplot()


def labels(ax):
    ax.figure.draw_without_rendering()
    ticks = [
        tick.label1
        for axis, limits in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim()))
        for tick in axis.get_major_ticks()
        if min(limits) <= tick.get_loc() <= max(limits)
    ]
    frame = [*ticks, ax.xaxis.label, ax.yaxis.label] if ax.axison else []
    legend = ax.get_legend().get_texts() if ax.get_legend() else []
    return [text for text in (*ax.texts, *frame, *legend) if text.get_text()]


@pytest.mark.parametrize("structure", ["naive", "tan"])
def test_weights_are_log_likelihood_ratios(structure):
    decision = decide(clinic(), structure=structure)
    for name, results in measures.weights_of_evidence(setting_of(decision)).items():
        assert tuple(results) == decision.network.variables[name]
        for state, weight in results.items():
            ill, well = (us.query(decision.network, {name: state}, evidence={"outcome": o}) for o in ("ill", "well"))
            assert weight == pytest.approx(math.log(ill.probability / well.probability))


def test_results_that_settle_the_matter_or_cannot_happen():
    frame = {"outcome": ["ill", "ill", "well", "well"], "t": ["a", "b", "b", "c"]}
    decision = decide(frame, prior=0, states={"t": [*"abcd"]})
    assert measures.weights_of_evidence(setting_of(decision)) == {"t": {"a": math.inf, "b": 0.0, "c": -math.inf}}
    assert {"if a: rules in", "if c: rules out"} <= {
        text.get_text() for text in labels(plots.weights(decision, ax=axes()))
    }


def test_the_threshold_curve_is_that_of_separate_decisions():
    (line, _) = plots.thresholds(decide(clinic(), 0.01), {"_two": ["swab", "age"]}, ax=(ax := axes())).lines
    assert min(line.get_xdata()) < 0.01 and "_two" in ax.get_legend().get_texts()[0].get_text()
    for threshold, value in line.get_xydata()[::4]:
        assert value == pytest.approx(decide(clinic(), threshold).expected_sdp(["swab", "age"]))


def test_the_bars_are_those_of_query():
    decision = decide(clinic())
    bars = measures.typical_bars(setting_of(decision), ["swab"], 50)
    found = [us.query(decision.network, {"outcome": "ill"}, evidence={"swab": state}) for state in ("no", "yes")]
    assert len(bars.probability) == 50
    assert np.unique(np.column_stack(bars[:3]), axis=0) == pytest.approx(
        np.array([(e.probability, *e.interval) for e in found])
    )


def test_the_curve_is_the_frontier_and_marks_what_is_not_proven():
    decision = decide(clinic())
    frontier, plan = decision.frontier(), decision.plan(stop_at=0.9)
    fixed, planned = plots.agreement(frontier, [plan], ax=axes()).lines
    assert fixed.get_xydata().tolist() == [[best.cost, best.expected_sdp] for best in frontier]
    assert planned.get_xydata().tolist() == [[plan.expected_cost, plan.expected_sdp]]
    sampled = plots.agreement(decision.frontier(method="sampling", budget=2), ax=axes())
    assert any("not proven" in text.get_text() for text in labels(sampled))


def test_the_flowchart_can_be_followed():
    plan = decide(clinic()).plan(stop_at=0.9)
    texts = [text.get_text() for text in plots.flowchart(plan, ax=axes(height=600)).texts]
    boxes = [text for text in texts if text.startswith(("Test", "Stop", "Go on"))]
    first = plan.next()
    after = plan.next({first: plan.network.variables[first][0]})
    assert boxes[:2] == [f"Test {first}", "Stop: outcome = well" if after is None else f"Test {after}"]


@pytest.mark.parametrize("width", [275, 520])
@pytest.mark.parametrize("names", [ODD_NAMES, [LONG, "max_heart_rate_at_rest", "WWW MMM", "c"]])
def test_no_label_meets_another_or_leaves_the_figure(width, names):
    frame = clinic(names=names).replace({"yes": "$a$ nearly every day", "no": "<b>"})
    decision = decide(frame)
    plan, weights = decision.plan(stop_at=0.9), measures.weights_of_evidence(setting_of(decision))
    frontiers = [decision.frontier(criterion=name) for name in ("robustness", "information", "utility")]
    evaluation = us.evaluate(frame, "outcome", positive="ill", budget=2, folds=2)
    for ax in (
        plots.agreement(frontiers, [plan], chosen=frontiers[0][1], ax=axes(width)),
        plots.weights(decision, names[:2], ax=axes(width, figures.weights_height(weights, width))),
        plots.thresholds(decision, {"$x$": names[:1], LONG: ()}, ax=axes(width)),
        plots.error_bars(decision, names[:2], ax=axes(width)),
        plots.flowchart(plan, ax=axes(width, flowchart_height(flowchart_of(plan, 28), width))),
        plots.promises(evaluation, ax=axes(width, 190)),
    ):
        texts = labels(ax)
        assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())
        boxes = [(text.get_text(), Text.get_window_extent(text)) for text in texts]
        assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
        assert [text for text, box in boxes if box.x0 < 0 or box.x1 > ax.figure.bbox.x1] == []


def test_without_axes_a_figure_is_made():
    matplotlib.use("agg")
    ax = plots.weights(decide(clinic()), ["cough"], count=2)
    assert ax.figure is pyplot.gcf()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["age", "cough"]
    pyplot.close(ax.figure)
