"""A plan over a table of cases: the frames that `Plan.apply` and `Plan.predict` return."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from unswayed.api.serving import labelled
from unswayed.api.setting import Setting
from unswayed.core.costs import tidy
from unswayed.core.errors import InputError, listed, warn
from unswayed.core.protocols import GUARANTEES, IMPOSSIBLE, POSITIVE, Steps
from unswayed.core.schema import Cases
from unswayed.engines.planner import Planner
from unswayed.engines.replay import advise, distinct, replay
from unswayed.tables import encode_cases
from unswayed.tables.cases import match_columns
from unswayed.tables.columns import place


def _cases(setting: Setting, planner: Planner, frame: Any, variables: Sequence[int], absent_are: str) -> Cases:
    """A table with no column for any test, nor for other evidence, is the wrong table."""
    schema, names = setting.problem.schema, setting.features
    columns = match_columns(schema, frame.columns)
    if names and not columns.keys() - {setting.target}:
        raise InputError(f"The table has no column for any test ({listed(names)}). It has {listed(frame.columns)}.")
    if absent := [name for name in compress(names, planner.rules.allowed) if name not in columns]:
        warn(f"The table has no column for {listed(absent)}. These tests count as {absent_are}.")
    cases = encode_cases(schema, frame, variables)
    _warn_of_wider_scales(setting, cases)
    return cases


def _warn_of_wider_scales(setting: Setting, cases: Cases) -> None:
    """A score's stops are certain only for the answers that it knows of."""
    scales = getattr(getattr(setting.problem, "rule", None), "answers", ())
    items = zip(setting.features, scales, cases.T, strict=False)
    if wider := [name for name, known, cells in items if known and ((cells < known[0]) | (cells > known[-1])).any()]:
        warn(
            f"The answers to {listed(wider)} go beyond those of the past cases. A case may stop as if there were none "
            "such, so even an SDP of 1 can be wrong. If they are real, give the score points for each answer."
        )


def replayed(setting: Setting, planner: Planner, frame: Any) -> Any:
    names = setting.features
    cases = _cases(setting, planner, frame, setting.problem.features, "unavailable")
    last, turns = replay(planner, cases[:, planner.columns])
    firsts, kinds = distinct(turns)
    paths = np.empty(len(firsts), object)
    for kind, row in enumerate(turns[firsts]):
        paths[kind] = tuple(names[test] for test in np.argsort(row)[np.count_nonzero(row == 0) :])
    return _frame(setting, planner, frame, last, turns > 0, {}, {"tests": paths[kinds]})


def advice(setting: Setting, planner: Planner, frame: Any) -> Any:
    names, stop = setting.features, "stop"
    context = [at for at, node in enumerate(setting.problem.schema.nodes) if node.name != setting.target]
    cases = _cases(setting, planner, frame, context, "not yet run")
    steps, bars = advise(planner, cases), setting.error_bars(cases)
    while stop in names:
        stop = f"({stop})"
    tests = np.where(steps.outcome == IMPOSSIBLE, None, np.array([*names, stop], object)[steps.test])
    interval = {f"probability_{end}": getattr(bars, end, np.nan) for end in ("lower", "upper")}
    return _frame(setting, planner, frame, steps, ~np.isnan(cases[:, planner.columns]), interval, {"next_test": tests})


def _frame(
    setting: Setting,
    planner: Planner,
    frame: Any,
    steps: Steps,
    seen: np.ndarray,
    interval: dict[str, Any],
    tests: dict[str, Any],
) -> Any:
    import pandas as pd

    rules, is_impossible = planner.rules, steps.outcome == IMPOSSIBLE
    decisions, guarantees = steps.outcome == POSITIVE, np.array(GUARANTEES, object)[steps.guarantee]
    if is_impossible.any():
        warn(
            f"The model holds {is_impossible.sum():,} of {len(frame):,} rows to be impossible (first "
            f"{place(frame, int(is_impossible.argmax()))}). They get no decision."
        )
        decisions, guarantees[is_impossible] = pd.arrays.BooleanArray(decisions, is_impossible), None
    if not setting.is_threshold:
        decisions = labelled(setting.outcomes, steps.outcome)
    amounts, kinds = np.unique(rules.costs.spent(seen), return_inverse=True)
    columns = {
        "decision": decisions,
        "probability": steps.probability,
        **interval,
        **dict(zip(("sdp", "sdp_lower", "sdp_upper"), steps.sdp.T, strict=True)),
        "sdp_guarantee": guarantees,
        **tests,
        "cost": np.array([tidy(amount) for amount in amounts])[kinds],
        **({} if rules.stop_at is None else {"reached": rules.is_met(steps)}),
    }
    return pd.DataFrame(columns, index=frame.index)
