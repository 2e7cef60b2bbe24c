"""A score that was saved before its items knew their answers, as it would be kept today."""

from dataclasses import replace

import numpy as np

from unswayed.core.answers import codes_beside, shared_scale, unanswered_labels
from unswayed.core.diagrams import UNFORCED
from unswayed.core.schema import Columns, PlainVariable
from unswayed.core.values import as_number, state_name
from unswayed.kept.rules.points import PointsRule


def with_items(columns: Columns, rule: PointsRule) -> tuple[Columns, PointsRule]:
    """The variables and the rule of a saved score, with each item's answers as they are known today.

    An early file took the numbers that its rows had for all that are possible. Only a plain sum's scale stays so.
    """
    if any(node.facts.scored_by for node in columns.nodes):
        return columns, rule
    numeric = [at for at, node in enumerate(columns.nodes) if not node.states]
    summed = [at for at in numeric if rule.items[at][-1][:4] == (-np.inf, np.inf, 0.0, 1.0)]
    only_forcing = [at for at, spans in enumerate(rule.items) if not any(span.points or span.slope for span in spans)]
    seen = [
        np.array([number for number in rule.answers[at] or () if _is_in_span(columns.nodes[at], number)])
        for at in summed
    ]
    is_plain = len(summed) + len(only_forcing) == len(rule.items) and all(rule.answers[at] for at in summed)
    has_scale = is_plain and shared_scale(seen) and not codes_beside(np.unique(np.concatenate(seen)))
    answers = [
        known if at not in numeric or (has_scale and at in summed) else None for at, known in enumerate(rule.answers)
    ]
    nodes = [
        _with_states(node, rule, at)
        if node.states
        else replace(node, facts=replace(node.facts, scored_by="code", scale=answers[at] or ()))
        for at, node in enumerate(columns.nodes)
    ]
    return Columns(tuple(nodes)), replace(rule, answers=tuple(answers))


def _is_in_span(node: PlainVariable, number: float) -> bool:
    return node.facts.span is not None and node.facts.span[0] <= number <= node.facts.span[1]


def _with_states(node: PlainVariable, rule: PointsRule, item: int) -> PlainVariable:
    """An item with states, as it is kept today.

    A label that is a numeral gives way to its code, and a code that was added up for "Don't know" is no answer.
    """
    codes, states, missing = node.facts.codes, node.states, node.missing
    points, forces = rule.points_of(item, np.arange(len(states)))
    is_by_code = points.tolist() == [*codes]
    if codes:
        states = tuple(
            state if as_number(state) is None else state_name(code) for state, code in zip(states, codes, strict=True)
        )
    unanswered = unanswered_labels(dict(zip(states, codes, strict=False)))[0]
    for state, code, force in zip(states, codes, forces, strict=False):
        if is_by_code and force == UNFORCED and state in unanswered:
            missing += (state, state_name(code))
    return replace(
        node, states=states, missing=missing, facts=replace(node.facts, scored_by="code" if is_by_code else "label")
    )
