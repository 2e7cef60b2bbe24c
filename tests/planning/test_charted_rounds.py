"""The flowchart of a plan in rounds."""

from collections import Counter
from functools import cache

import lending
import pytest
from frozen import answers, with_blanks
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.api.plan import flowchart_of


@cache
def in_rounds():
    return uncalibrated(lending.decision()).plan(stop_at=0.9, rounds=2)


def ends(box, plan, before=()):
    """The tests on the way to each stop, its decision, and its share of cases."""
    if box.node.kind == "stop":
        yield before, plan.outcomes[box.node.outcome], box.node.share
    for _, child in box.branches:
        yield from ends(child, plan, (*before, *(plan.features[test] for test in box.node.order)))


def test_the_boxes_are_the_orders_that_real_cases_get():
    plan = in_rounds()
    batch, charted = plan.apply(lending.applicants(2000, 1)), Counter()
    for tests, decision, share in ends(flowchart_of(plan, 300), plan):
        charted[tests, decision] += share
    found = Counter(zip(batch.tests, batch.decision, strict=True))
    assert sum(charted.values()) == pytest.approx(1)
    assert all(way in charted for way, count in found.items() if count > 10)
    cost = sum(share * lending.decision().cost(tests) for (tests, _), share in charted.items())
    assert cost == pytest.approx(plan.expected_cost.value, rel=0.05)
    chart = plan.to_mermaid()
    assert "amount (known at the start)" in chart and "(round 1)" in chart and f"(round {plan.rounds + 1})" not in chart


def test_a_chart_of_rounds_keeps_to_its_size():
    chart = in_rounds().to_dot(max_nodes=4)
    assert chart.count("[label") - chart.count("->") <= 4 and "Go on with" in chart


def test_a_stop_for_too_few_answers_says_so():
    rows = with_blanks(answers(300, items=3), 0.3)
    plan = uncalibrated(us.keep(us.Score([*rows], cutoffs=[4], min_answered=3), rows)).plan(stop_at=0.9)
    assert "Stop: no result<br>too few answers" in plan.to_mermaid()
