"""The sentences that sum up a study, for the page and the terminal alike."""

from collections.abc import Iterator, Mapping
from typing import Any

from unswayed.core.floors import MOST_LOSS
from unswayed.core.percentages import percent
from unswayed.core.words import counted, joined
from unswayed.report.comparison import Comparison, Way
from unswayed.report.study import Study
from unswayed.report.wording import mean, share, span

_WEAK, _WELL_BELOW = 0.9, 0.05  # an outcome gets a caution if kept less often than this, and so far below the whole


def ways(comparison: Comparison) -> list[tuple[str, str, Way]]:
    """Each way's key and heading, in the order of a table."""
    headings = {
        "plan": "Plan",
        "fixed_set": "Fixed set",
        "top": f"Top {comparison.top}",
        "information_gain": "Set by infor\u00admation",
        "all_features": "All tests",
    }
    return [(key, heading, comparison.ways[key]) for key, heading in headings.items() if key in comparison.ways]


def plan_result(study: Study) -> str:
    """A sentence on what the plan takes, and how often it keeps the decision."""
    assert study.leading is not None
    plan, rows, total = study.leading.ways["plan"], study.leading.rows, len(study.decision.features)
    takes = f"runs {mean(plan.cost)} of the {counted(total, 'test')} on average"
    if study.is_priced:
        takes = (
            f"costs {mean(plan.cost)} a case on average, against {mean(study.decision.cost())} for all {total:,} tests"
        )
    cases = counted(rows, "held-out case") if rows else "cases, according to the model"
    often = f"{share(plan.agreement)} of {cases}"
    return f"A step-by-step plan {takes}, and gives the same decision as all of them in {often}."


def against_top(study: Study, comparison: Comparison | None) -> str:
    """Sentences on what the top tests do for the plan's money, and how many it takes to do as well."""
    if comparison is None or not comparison.top or comparison.top == len(study.decision.features):
        return ""
    plan, top = comparison.ways["plan"], comparison.ways["top"]
    price = f", at a cost of {mean(top.cost)}," if study.is_priced else ""
    words = (
        f"The plan changes {percent(1 - plan.agreement)} of decisions. Giving every case the top "
        f"{counted(comparison.top, 'test')}{price} changes {percent(1 - top.agreement)}"
    )
    most = max(comparison.tops)
    if most > comparison.top and top.agreement < plan.agreement:
        return f"{words}, and the top {most} change {percent(1 - comparison.tops[most].agreement)}."
    return f"{words}."


def promise(noun: str, way: Way) -> str:
    """Sentences on whether a set or a plan that was tried on rows keeps its promise."""
    assert way.observed is not None
    part = way.observed
    verdict = "That fits the promise." if part.promise_kept else "The model promises too much: go by this figure."
    if part.unchecked:
        verdict += f" It counts as changed the {part.unchecked:,} rows that hold too few results to show a change."
    return (
        f"On rows that the model had not seen, {noun} kept the decision in {percent(part.observed)} of cases "
        f"(95% interval {span(*part.interval)}), against a promised {percent(part.promised)}. {verdict}"
    )


def weak_outcomes(among: Mapping[Any, Any], overall: float, noun: str) -> list[str]:
    """A sentence for each outcome that a set or a plan gives up, or keeps far less often than it does `overall`."""
    least = max(1 - MOST_LOSS, min(_WEAK, overall - _WELL_BELOW))
    return [
        f"Of the cases that all tests decide {name}, the {noun} keeps {f'only {share(part)}' if part else 'not one'}."
        for name, part in among.items()
        if part is not None and part < least
    ]


def cautions(study: Study) -> Iterator[str]:
    """Sentences on what the leading agreement hides: a poor full decision, or an outcome that is often lost."""
    weak, best = [], study.best
    if study.leading is not None:
        if (way := study.leading.ways[study.leading_way]).observed is not None:
            yield from way.observed.weaknesses
        yield from (weak := weak_outcomes(way.among, way.agreement, "plan" if study.plan_leads else "set"))
    if not (weak or study.plan_leads):  # The sets of the folds need not be the one that is recommended.
        yield from weak_outcomes(best.among or {}, best.expected_sdp, "set")


def assumptions(study: Study) -> Iterator[str]:
    """Sentences on what the figures rest on."""
    yield from study.setting.problem.assumptions()
    if not study.is_priced:
        yield "Every test counts as costing 1."
    if study.require:
        yield f"Every set and plan had to include {joined(study.require)}."
    if study.exclude:
        yield f"No set or plan could use {joined(study.exclude, 'or')}, though the yardstick does."
