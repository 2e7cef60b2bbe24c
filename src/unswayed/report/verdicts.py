"""The sentences that sum up a study, for the page and the terminal alike."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from unswayed.api.described import setting_of
from unswayed.core.percentages import percent
from unswayed.core.results import Bounded
from unswayed.core.words import amount, counted, joined
from unswayed.report import wording
from unswayed.report.wording import has_costs, span

if TYPE_CHECKING:
    from unswayed.api.decision import Decision
    from unswayed.report.comparison import Comparison, Way
    from unswayed.report.study import Study

_ORDER = ("plan", "fixed_set", "top", "information_gain", "all_features")
_WEAK, _WELL_BELOW = 0.9, 0.05  # an outcome gets a caution if kept less often than this, and so far below the whole


def title(decision: "Decision") -> str:
    return f"Which tests to run {setting_of(decision).problem.topic}"


def figure(share: Any) -> str:
    """An observed share, or one of the model's."""
    return "-" if share is None else wording.share(share) if isinstance(share, Bounded) else percent(share)


def mean(value: float) -> str:
    """A mean cost or number of tests.

    >>> mean(3.3596), mean(25.14), mean(1234.5678), mean(4.0), mean(0.04321)
    ('3.4', '25.1', '1,235', '4', '0.043')
    """
    return amount(float(f"{value:.2g}") if value < 1 else round(float(value), 1 if value < 100 else 0))


def ways(comparison: "Comparison") -> list[tuple[str, str, "Way"]]:
    """Each way's key and heading, in the order of a table."""
    headings = {
        "plan": "Plan",
        "fixed_set": "Fixed set",
        "top": f"Top {comparison.top}",
        "information_gain": "Set by infor\u00admation",
        "all_features": "All tests",
    }
    return [(key, headings[key], comparison.ways[key]) for key in _ORDER if key in comparison.ways]


def sides(decision: "Decision") -> list[tuple[Any, str]]:
    """Each outcome, and what the report calls it."""
    names = ("negative", "positive") if setting_of(decision).problem.tags.has_log_odds else map(str, decision.outcomes)
    return list(zip(decision.outcomes, names, strict=True))[::-1]


def plan_result(decision: "Decision", comparison: "Comparison") -> str:
    """What the plan takes, and how often it keeps the decision."""
    plan, total = comparison.ways["plan"], len(decision.features)
    takes = f"runs {mean(plan.cost)} of the {counted(total, 'test')} on average"
    if has_costs(decision):
        takes = f"costs {mean(plan.cost)} a case on average, against {mean(decision.cost())} for all {total:,} tests"
    cases = counted(comparison.rows, "held-out case") if comparison.rows else "cases, according to the model"
    often = f"{figure(plan.agreement)} of {cases}"
    return f"A step-by-step plan {takes}, and gives the same decision as all of them in {often}."


def against_top(decision: "Decision", comparison: "Comparison") -> str:
    """What the top tests do for the plan's money, and how many it takes to do as well."""
    if not comparison.top or comparison.top == len(decision.features):
        return ""
    plan, top = comparison.ways["plan"], comparison.ways["top"]
    price = f", at a cost of {mean(top.cost)}," if has_costs(decision) else ""
    words = (
        f"The plan changes {percent(1 - plan.agreement)} of decisions. Giving every case the top "
        f"{counted(comparison.top, 'test')}{price} changes {percent(1 - top.agreement)}"
    )
    most = max(comparison.tops)
    if most > comparison.top and top.agreement < plan.agreement:
        return f"{words}, and the top {most} change {percent(1 - comparison.tops[most].agreement)}."
    return f"{words}."


def promise(noun: str, way: "Way") -> str:
    """Whether a set or a plan that was tried on rows keeps its promise."""
    assert way.observed is not None
    part = way.observed
    verdict = "That fits the promise." if part.promise_kept else "The model promises too much: go by this figure."
    return (
        f"On rows that the model had not seen, {noun} kept the decision in {percent(part.observed)} of cases "
        f"(95% interval {span(*part.interval)}), against a promised {percent(part.promised)}. {verdict}"
    )


def weak_outcomes(decision: "Decision", way: "Way", noun: str, least: float = 0.0) -> Iterator[str]:
    """A high agreement can hide that a rare outcome is often missed. Shares below `least` are passed over."""
    for label, name in sides(decision):
        if (share := way.among.get(label)) is not None and least <= share < min(_WEAK, way.agreement - _WELL_BELOW):
            kept = f"only {figure(share)}" if share else "not one"
            yield f"Of the cases that all tests decide {name}, the {noun} keeps {kept}."


def cautions(study: "Study") -> Iterator[str]:
    """What the agreement of the leading way hides: a poor full decision, or an outcome that is often lost."""
    if study.leading is None:
        return
    key, noun = ("plan", "plan") if study.plan_leads else ("fixed_set", "set")
    if (way := study.leading.ways[key]).observed is not None:
        yield from way.observed.weaknesses
    yield from weak_outcomes(study.decision, way, noun, 0.0 if study.observed else wording.BLIND)


def assumptions(study: "Study") -> Iterator[str]:
    """What the figures rest on."""
    yield from setting_of(study.decision).problem.assumptions()
    if not has_costs(study.decision):
        yield "Every test counts as costing 1."
    if study.require:
        yield f"Every set and plan had to include {joined(study.require)}."
    if study.exclude:
        yield f"No set or plan could use {joined(study.exclude, 'or')}, though the yardstick does."
