"""The report's figures, one by one. Each draws on `ax`, or on new pyplot axes, and returns the axes."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes

from unswayed.api.decision import Decision
from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, flowchart_of
from unswayed.core.errors import InputError, checked_number
from unswayed.engines.setting import Setting
from unswayed.evaluation.performance import Evaluation
from unswayed.evaluation.selection import Frontier, Selection
from unswayed.report import figures, measures
from unswayed.report.flowchart import FLOWCHART_NODES, draw_flowchart, flowchart_height
from unswayed.tables.roles import several

__all__ = ["agreement", "error_bars", "flowchart", "promises", "thresholds", "weights"]

_WIDTH, _HEIGHT = 520.0, 290.0  # of a new figure, in points


def _expect(argument: str, kind: type, *values: object) -> None:
    for value in values:
        if not isinstance(value, kind):
            raise InputError(f"{argument} must be of the class {kind.__name__}, not {type(value).__name__}.")


def _with_threshold(figure: str, decision: Decision, instead: str) -> Setting:
    """The setting of a decision by one threshold. Any other gets an error that says what to do `instead`."""
    _expect("decision", Decision, decision)
    if not (setting := setting_of(decision)).problem.tags.has_log_odds:
        raise InputError(f"`plots.{figure}` is for one threshold on a network, which this decision is not. {instead}")
    return setting


def _axes(ax: Axes | None, height: float = _HEIGHT) -> Axes:
    if ax is not None:
        _expect("ax", Axes, ax)
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(_WIDTH / 72, height / 72), layout="constrained")[1]


def agreement(
    frontiers: Frontier | Iterable[Frontier],
    plans: Iterable[Plan] = (),
    *,
    chosen: Selection | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw agreement against cost: a line for each frontier, one through the `plans`, and a ring at `chosen`."""
    lines, plans = [frontiers] if isinstance(frontiers, Frontier) else several(frontiers), several(plans)
    _expect("Each of frontiers", Frontier, *lines)
    _expect("Each of plans", Plan, *plans)
    if chosen is not None:
        _expect("chosen", Selection, chosen)
    ax = _axes(ax)
    figures.draw_agreement(ax, lines, plans, chosen)
    return ax


def weights(decision: Decision, features: Iterable[Any] = (), *, count: int = 15, ax: Axes | None = None) -> Axes:
    """Draw what tests' extreme results do to the odds: `features`, in bold, and the strongest others to `count`."""
    setting = _with_threshold("weights", decision, "`Decision.rank` tells what each test says about any decision.")
    chosen = setting.spelled(features)
    shown = figures.strongest(measures.weights_of_evidence(setting), chosen, int(checked_number("count", count, 1)))
    ax = _axes(ax, figures.weights_height(shown, _WIDTH))
    figures.draw_weights(ax, shown, chosen)
    return ax


def thresholds(decision: Decision, sets: Mapping[str, Iterable[Any]], *, ax: Axes | None = None) -> Axes:
    """Draw agreement against the threshold. `sets` maps each line's label to its tests."""
    setting = _with_threshold("thresholds", decision, "Make a decision for each threshold, and compare them.")
    if not isinstance(sets, Mapping):
        raise InputError(f"sets maps labels to tests, as in {{'chosen': ['age', 'bmi']}}; {sets!r} does not.")
    sweep, ax = measures.across_thresholds(setting, sets), _axes(ax)
    figures.draw_thresholds(ax, sweep, decision.threshold)
    return ax


def error_bars(decision: Decision, features: Iterable[Any], *, count: int = 200, ax: Axes | None = None) -> Axes:
    """Draw the probability after these tests, with its 95% interval, in `count` cases drawn from the model."""
    setting = _with_threshold("error_bars", decision, "`evaluate` gives intervals, and `promises` draws them.")
    if not setting.problem.tags.has_error_bars:
        raise InputError("Error bars need a model with counts: fit one, or load it with a sample_size.")
    bars, ax = measures.typical_bars(setting, features, int(checked_number("count", count, 1, 10**6))), _axes(ax)
    figures.draw_bars(ax, bars, setting.problem)
    return ax


def flowchart(plan: Plan, *, max_nodes: int = FLOWCHART_NODES, ax: Axes | None = None) -> Axes:
    """Draw a plan's likeliest branches, a box a row. Axes of your own need about a third of an inch for each."""
    _expect("plan", Plan, plan)
    chart = flowchart_of(plan, max_nodes)
    ax = _axes(ax, flowchart_height(chart, _WIDTH))
    draw_flowchart(ax, chart)
    return ax


def promises(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the agreement that the model promises, beside that on held-out rows."""
    _expect("evaluation", Evaluation, evaluation)
    ax = _axes(ax, 200)
    figures.draw_promises(ax, evaluation)
    return ax
