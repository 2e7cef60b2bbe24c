"""Numbers and results in plain words, for the terminal and the page alike."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, Context
from typing import Any

import unswayed as us
from unswayed.core.clock import OUT_OF_WORK
from unswayed.core.percentages import ROUNDING, percent, span
from unswayed.core.words import amount, chance, counted, joined

CRITERIA = {"robustness": "agreement", "information": "information gain", "utility": "expected utility"}
_SLIGHT_GAIN = 5e-4  # which would print as no gain
NO_COUNTS = "There are no error bars: the model does not say how many cases it rests on. --sample-size tells it."
_BARE_CODE = re.compile(r"-?\d+(\.\d+)?|.|yes|no|true|false|present|absent|positive|negative", re.IGNORECASE)
# Control codes, what is no character, and the marks that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    r"""A text with each control character spelled out.

    >>> print(printable("a\x1b[31m [red] Größe"))
    a\x1b[31m [red] Größe
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def probability(value: float, interval: tuple[float, float] | None, thresholds: Any) -> str:
    """A probability with its error bars, and the decimals that it takes to show its side of the nearest threshold.

    >>> probability(0.49996, None, 0.5), probability(0.62, (0.5, 0.7), (0.2, 0.8))
    ('49.996%', '62.0% (95% interval 50.0% to 70.0%)')
    """
    levels = thresholds if isinstance(thresholds, tuple) else [0.5 if thresholds is None else thresholds]
    sides = (places for places in range(1, 5) if all(f"{value:.{places}%}" != f"{at:.{places}%}" for at in levels))
    return percent(value, next(sides, 1)) + ("" if interval is None else f" (95% interval {span(*interval)})")


def allowing_for_few_cases(subject: str, interval: tuple[float, float], coverage: float) -> str:
    """The start of a sentence that gives error bars."""
    bars = f"{span(*interval)} ({chance(coverage)} interval)"
    return f"Allowing for how few cases the model was learned from, {subject} lies in {bars}"


def share(value: Any) -> str:
    """A share for a table or a sentence, or a dash for None. "About" marks a `Bounded` whose digits are not certain."""
    if value is None:
        return "-"
    is_open = isinstance(value, us.Bounded) and (
        value.guarantee == "sampled" or percent(value.lower) != percent(value.upper)
    )
    return f"about {percent(value)}" if is_open else percent(value)


def agreements(overall: "us.Bounded", among: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """The rows of a table: the agreement in all cases, and in those of each outcome."""
    yield share(overall), "of all cases"
    for outcome, part in reversed([*among.items()]):
        cases = f"cases that all tests decide {outcome}"
        absent = f"(no {cases} could be drawn)" if overall.guarantee == "sampled" else f"(there are no {cases})"
        yield share(part), absent if part is None else f"of the {cases}"


def floor(level: float) -> str:
    """The clause that says what one `stop_at` means for each outcome."""
    from unswayed.core.floors import allowed_loss

    most = chance(allowed_loss(level))
    return "" if level == 1 else f", or surer where an outcome would otherwise lose more than {most} of its cases"


def points(difference: float) -> str:
    """The size of a difference between shares, in percentage points."""
    size = 100 * abs(difference)
    return f"{'less than 0.001' if size < 0.001 else format(size, '.1f' if size >= 0.1 else '.1g')} percentage points"


def at_most(difference: float) -> str:
    """A bound on a difference between shares, rounded up, in percentage points.

    >>> at_most(0.001234), at_most(1e-9)
    ('0.13 percentage points', '0.0001 percentage points')
    """
    size = Context(2, ROUND_CEILING).create_decimal(f"{max(100 * difference, 1e-4):.10g}")
    return f"{size:f} percentage points"


def positive_means(outcomes: Iterable[Any]) -> str:
    """A sentence on which outcomes a sensitivity is about."""
    return f"Positive means {joined(map(str, outcomes), 'or')}."


def named(outcome: Any, column: str | None) -> str:
    """An outcome in quotes. A code that says nothing alone gets the name of its `column`.

    >>> named("no diabetes", "diabetes"), named(1, "diabetes"), named("Yes", "default"), named(1, None)
    ('“no diabetes”', '“diabetes = 1”', '“default = Yes”', '“1”')
    """
    return f"“{column} = {outcome}”" if column and _BARE_CODE.fullmatch(str(outcome)) else f"“{outcome}”"


def is_range(outcome: Any) -> bool:
    """Whether an outcome has no name but its bounds, such as "<0.2" and "0.2..0.8"."""
    return bool(re.fullmatch(r"[<>]=?[-\d.e]+|[-\d.e]+\.\.[-\d.e]+", str(outcome)))


def every(count: int, noun: str = "test") -> str:
    """The words for all tests, as in "all 9 tests" or "the one test"."""
    return f"the one {noun}" if count == 1 else f"all {counted(count, noun)}"


def headline(best: "us.Selection", total: int, kind: str = "test") -> str:
    """A sentence on what a selection among `total` tests comes to."""
    chosen, often = len(best.features), share(best.expected_sdp)
    if not total:
        return "No test is left to run."
    if not chosen:
        return f"The best choice is no test at all: that gives the same decision as {every(total)} in {often} of cases."
    if chosen == total:
        return f"The best choice is {every(total, kind)}."
    verb = "gives" if chosen == 1 else "give"
    return f"{chosen:,} of {counted(total, kind)} {verb} the same decision as all {total:,} in {often} of cases."


def guarantee(value: "us.Bounded", noun: str = "figure") -> str:
    """A sentence on how a share was computed."""
    if value.guarantee == "exact":
        return f"The {noun} is exact for this model."
    if value.guarantee == "certified":
        return f"The {noun} is certified: it is proven to lie in {span(value.lower, value.upper)}."
    if value.lower == value.upper:
        return f"The {noun} is sampled, and was the same in every case drawn."
    return f"The {noun} is sampled: with 99% confidence it lies in {span(value.lower, value.upper)}."


def legend(values: Iterable["us.Bounded"]) -> list[str]:
    """A sentence for each guarantee among these shares that is not exact, with its widest margin."""
    errors: dict[str, float] = {}
    for value in values:
        errors[value.guarantee] = max(errors.get(value.guarantee, 0.0), value.upper - value, value - value.lower)
    meanings = {
        "certified": "A certified figure is proven to be off by no more than {}.",
        "sampled": "A sampled figure is, with 99% confidence, off by no more than {}.",
    }
    return [meaning.format(at_most(errors[kind])) for kind, meaning in meanings.items() if kind in errors]


def proof(best: "us.Selection", by_agreement: bool = False) -> str:
    """A sentence on whether a better set could exist."""
    by_cost = by_agreement and best.reached
    if best.optimal:
        return f"The set is proven {'cheapest' if by_cost else 'best'} for the model."
    cause = {
        "time_limit": "the search reached its time limit",
        OUT_OF_WORK: "the search used up the work that the time limit buys",
        "interrupt": "the search was interrupted",
        None: "sets were compared on sampled cases"
        if best.gap is None
        else "past cases asked for more than the model did"
        if by_cost and best.observed
        else "the search could not tell the last sets apart",
    }[best.stopped]
    verdict = f"The set is not proven {'cheapest' if by_cost else 'best'}: {cause}."
    if best.gap is None:
        return verdict
    if by_cost:
        return f"{verdict} Another could cost at most {best.gap:.3g} less."
    gap = f"{best.gap:.2g} bits" if best.criterion == "information" else at_most(best.gap)
    return f"{verdict} No other can beat its {CRITERIA[best.criterion]} by more than {gap}."


def retuned(retuning: "us.Retuning", threshold: float) -> str:
    """A sentence on what a new threshold for the chosen tests would gain."""
    if retuning.gain <= ROUNDING:
        return f"No threshold suits these tests better than {chance(threshold)}."
    if retuning.gain < _SLIGHT_GAIN:
        return f"A new threshold for these tests alone would gain no more than {at_most(retuning.gain)}."
    return (
        f"With a threshold of {chance(retuning.threshold)} for these tests alone, the agreement rises by "
        f"{points(retuning.gain)}, to {share(retuning.expected_sdp)}."
    )


def promise(has_cases: bool) -> str:
    """The caveat on every agreement that comes from a model."""
    check = (
        "`unswayed evaluate` checks it on rows of your table that the model has not seen."
        if has_cases
        else "To check it, give other past cases to `validate`, or to `select`, `plan` or `export` in --held-out."
    )
    return f"This is the model's promise, and real cases can fall short. {check}"


def bill(decision: "us.Decision", names: Sequence[str], evidence: Mapping[str, Any] | None) -> list[tuple[str, float]]:
    """The rows of a bill: what leaving out each test would save, and then the costs that several of them share."""
    total = decision.cost(names, evidence=evidence)
    rows = [(name, round(total - decision.cost({*names} - {name}, evidence=evidence), 9)) for name in names]
    shared = round(total - sum(cost for _, cost in rows), 7)
    return [*rows, ("(shared by a group)", shared)] if shared > 0 else rows


def factor(weight: float) -> str:
    """What a weight of evidence, a natural logarithm, does to the odds.

    >>> [factor(weight) for weight in (math.log(3.14), -math.log(250), 0.0, math.inf, -math.inf)]
    ['×3.1', '×0.004', '×1', 'rules in', 'rules out']
    """
    if math.isinf(weight):
        return "rules in" if weight > 0 else "rules out"
    size = math.exp(min(weight, 700))
    return f"×{size:,.0f}" if 10 <= size < 1e6 else f"×{size:.2g}"


def mean(value: float) -> str:
    """A mean cost or number of tests, rounded for a reader.

    >>> mean(3.3596), mean(25.14), mean(1234.5678), mean(4.0), mean(0.04321)
    ('3.4', '25.1', '1,235', '4', '0.043')
    """
    return amount(float(f"{value:.2g}") if value < 1 else round(float(value), 1 if value < 100 else 0))


def mean_cost(cost: "us.Bounded") -> str:
    """The mean cost of a plan or a protocol, with its interval where that shows in the digits."""
    lower, upper = mean(cost.lower), mean(cost.upper)
    about = "" if cost.guarantee == "exact" else "about "
    return about + mean(cost) + ("" if lower == upper else f" (99% interval {lower} to {upper})")
