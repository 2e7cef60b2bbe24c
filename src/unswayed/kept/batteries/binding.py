"""A battery laid over the columns of a table. Each scale is bound by itself, and they must then read an item alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from unswayed.core.batteries import Combine, decision_from, gates_at
from unswayed.core.decider import Codes
from unswayed.core.errors import InputError, located
from unswayed.core.gates import Gate
from unswayed.core.schema import Cases, ColumnFacts, PlainVariable
from unswayed.core.values import state_name
from unswayed.kept.rules.points import PointsRule, single
from unswayed.kept.scores.background import with_background
from unswayed.kept.scores.problem import fitting_outcomes

BoundScore = tuple[list[PlainVariable], PointsRule, Cases]


class BoundScale(NamedTuple):
    """A scale's rule, over these `columns` of the battery's."""

    name: str
    columns: np.ndarray
    rule: PointsRule


@dataclass(frozen=True, eq=False)
class BoundBattery:
    """The scales of a battery as rules on one table. `labels` are the battery's outcomes."""

    scales: tuple[BoundScale, ...]
    combine: Combine
    labels: tuple[Any, ...]

    def parts(self, rows: Cases, filled: Cases) -> np.ndarray:
        """For each scale, the `fitting_outcomes` of past rows."""
        return np.column_stack([fitting_outcomes(rule, rows[:, own], filled[:, own]) for _, own, rule in self.scales])

    def decisions(self, parts: np.ndarray) -> Codes:
        """The decisions of rows whose scales have these outcomes."""
        return decision_from(parts, {scale.name: scale.rule.labels for scale in self.scales}, self.combine)

    def takes_blank(self, count: int) -> np.ndarray:
        """A mask over its `count` items, of those that some scale prorates for."""
        return np.isin(range(count), [at for _, own, rule in self.scales if rule.scoring.min_answered for at in own])

    def with_background(
        self, rows: Cases, variables: Sequence[PlainVariable], values: Cases
    ) -> tuple[list[PlainVariable], "BoundBattery", Cases]:
        """As a score's `with_background`, for past `rows` with these further columns.

        Each joins the scale whose total it tells most about, and informs the others through that.
        """
        scales, grouped, codes = [*self.scales], list[PlainVariable](), list[np.ndarray]()
        totals = [rule.running(rows[:, own])[0] for _, own, rule in scales]
        hosts = [at for at, scale in enumerate(scales) if len(scale.columns) > 1] or [0]  # An alert stays one item.
        for variable, column in zip(variables, values.T, strict=True):
            (coded,), _, cells = with_background(self.scales[0].rule, [variable], column[:, None])
            host = max(hosts, key=lambda at: _explained(totals[at], cells[:, 0]))
            name, own, rule = scales[host]
            rule = with_background(rule, [variable], column[:, None])[1]
            scales[host] = BoundScale(name, np.append(own, rows.shape[1] + len(grouped)), rule)
            grouped.append(coded)
            codes.append(cells)
        return grouped, replace(self, scales=tuple(scales)), np.hstack(codes)


def _explained(totals: np.ndarray, codes: np.ndarray) -> float:
    """The share of the variance of the totals that lies between the rows of different codes."""
    groups = np.unique(codes, return_inverse=True)[1]
    return float((np.bincount(groups, totals) / np.bincount(groups))[groups].var() / (totals.var() or 1.0))


def on_one_table(
    scores: Mapping[str, BoundScore], order: list[str]
) -> tuple[list[PlainVariable], list[BoundScale], Cases]:
    """The variables in this `order`, the scales over them, and the table, from each score as it was bound alone.

    An item of several scales is read as by the one that declares most about its answers.
    """
    readings: dict[str, list[tuple[PlainVariable, Any, np.ndarray]]] = {name: [] for name in order}
    for variables, rule, values in scores.values():
        for reading in zip(variables, rule.answers, values.T, strict=True):
            readings[reading[0].name].append(reading)
    chosen = {
        name: max(own, key=lambda reading: (len(reading[1] or ()), bool(reading[0].states)))
        for name, own in readings.items()
    }
    scales = []
    for name, (variables, rule, values) in scores.items():
        for item, variable in enumerate(variables):
            common, answers, cells = chosen[variable.name]
            with located(f"The scale {name!r} shares {variable.name!r} with another"):
                if (np.isnan(cells) != np.isnan(values[:, item])).any():
                    raise InputError("One has points for an answer that the other takes for none. Score it in both.")
                rule = _recoded(rule, item, variable, common, answers)
        scales.append(BoundScale(name, np.array([order.index(variable.name) for variable in variables]), rule))
    _check_gates(scales, order)
    variables, _, columns = zip(*chosen.values(), strict=True)
    return list(variables), scales, np.column_stack(columns)


def _check_gates(scales: list[BoundScale], names: list[str]) -> None:
    """Refuse an item that one scale skips where another needs it."""
    skips = [
        {(gate.item, answer, item) for gate in gates for answer in gate.answers for item in gate.skips}
        for gates in (gates_at(scale.columns, scale.rule.scoring.gates) for scale in scales)
    ]
    for scale, own in zip(scales, skips, strict=True):
        for gate, _, item in sorted(set().union(*skips) - own):
            if item in scale.columns:
                raise InputError(
                    f"The scale {scale.name!r} needs {names[item]!r}, which another scale skips at an answer to "
                    f"{names[gate]!r}. Give both the same gate."
                )


def _recoded(rule: PointsRule, item: int, own: PlainVariable, common: PlainVariable, answers: Any) -> PointsRule:
    """The rule with one item in the codes of the `common` variable, which has these `answers`."""
    if own is common or answers is None:
        return rule
    spans, texts = rule.items[item], common.states or [*map(state_name, answers)]
    if own.states:
        codes = np.array([own.exact_code(text) for text in texts])
    else:  # A number has the points of its spans, even beyond the scale that its own few rows have shown.
        codes = np.array(common.facts.codes or [replace(own, facts=ColumnFacts()).exact_code(text) for text in texts])
    points, forces = rule.points_of(item, codes)
    if own.states or common.states:
        spans = tuple(map(single, answers, points.tolist(), forces.tolist()))
    gates = tuple(
        Gate(item, tuple(np.compress(np.isin(codes, gate.answers), answers).tolist()), gate.skips)
        if gate.item == item
        else gate
        for gate in rule.scoring.gates
    )
    return replace(
        rule,
        scoring=structs.replace(rule.scoring, gates=gates),
        items=(*rule.items[:item], spans, *rule.items[item + 1 :]),
        answers=(*rule.answers[:item], answers, *rule.answers[item + 1 :]),
    )
