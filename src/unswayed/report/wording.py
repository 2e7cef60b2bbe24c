"""Numbers and results in plain words, for the terminal and the page alike."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import TYPE_CHECKING, Any

from unswayed.core.clock import OUT_OF_WORK
from unswayed.core.percentages import ROUNDING, percent
from unswayed.core.words import amount, chance, counted, joined

if TYPE_CHECKING:
    from unswayed.api.decision import Decision
    from unswayed.api.described import Described
    from unswayed.api.selection import Retuning, Selection
    from unswayed.core.results import Bounded
    from unswayed.engines.problem import Tags

CRITERIA = {"robustness": "agreement", "information": "information gain", "utility": "expected utility"}
BLIND = 0.5 - ROUNDING  # an outcome that is kept less often than this is mostly missed
_SLIGHT_GAIN = 5e-4  # which would print as no gain
NO_COUNTS = "There are no error bars: the model does not say how many cases it rests on. --sample-size tells it."
# Control codes, what is no character, and the marks that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    r"""`text` with each control character spelled out.

    >>> print(printable("a\x1b[31m [red] Größe"))
    a\x1b[31m [red] Größe
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def beside(probability: float, threshold: float) -> str:
    """A probability with the decimals that it takes to show its side of the threshold.

    >>> beside(0.49996, 0.5), beside(0.62, 0.5)
    ('49.996%', '62.0%')
    """
    sides = (places for places in range(1, 5) if f"{probability:.{places}%}" != f"{threshold:.{places}%}")
    return percent(probability, next(sides, 1))


def span(lower: float, upper: float) -> str:
    """Bounds on a share, rounded outwards, with the decimals that it takes to show their distance.

    >>> span(0.89341, 0.89372), span(0.62, 0.8)
    ('89.34% to 89.38%', '62.0% to 80.0%')
    """
    places = next((places for places in (1, 2, 3) if upper - lower >= 10.0 ** -(places + 2)), 4)
    ends = [
        Decimal(f"{100 * end:.10f}").quantize(Decimal(10) ** -places, rounding)
        for end, rounding in ((lower, ROUND_FLOOR), (upper, ROUND_CEILING))
    ]
    return " to ".join(f"{end:.0f}%" if end in (0, 100) else f"{end}%" for end in ends)


def no_cases(side: str, overall: "Bounded") -> str:
    """Why there is no agreement among the cases with this full decision."""
    cases = f"cases that all tests decide {side}"
    return f"no {cases} could be drawn" if overall.guarantee == "sampled" else f"there are no {cases}"


def share(value: "Bounded | None") -> str:
    """A share for a table or a sentence: "about" marks one whose digits are not all certain."""
    if value is None:
        return "no such case"
    is_certain = value.guarantee != "sampled" and percent(value.lower) == percent(value.upper)
    return percent(value) if is_certain else f"about {percent(value)}"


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


def event(decision: "Described") -> str:
    """What counts as positive, as in "outcome = die"."""
    names = joined(map(str, decision.positive or decision.outcomes), "or")
    return f"{decision.target} = {names}" if decision.target else names


def positive_means(outcomes: Iterable[Any]) -> str:
    """What a sensitivity is about."""
    return f"Positive means {joined(map(str, outcomes), 'or')}."


def rule(decision: "Described") -> str:
    """The decision, in a sentence."""
    from unswayed.api.described import setting_of

    return setting_of(decision).problem.description()


def tags_of(decision: "Described") -> "Tags":
    """What the problem of a decision or a plan declares of itself."""
    from unswayed.api.described import setting_of

    return setting_of(decision).problem.tags


def headline(best: "Selection", total: int, kind: str = "test") -> str:
    """What a selection among `total` tests comes to."""
    chosen, often = len(best.features), share(best.expected_sdp)
    if not total:
        return "No test is left to run."
    if not chosen:
        return (
            f"The best choice is no test at all: without any, the decision is the same as with "
            f"{'the one' if total == 1 else f'all {total:,}'} in {often} of cases."
        )
    if chosen == total:
        return f"The best choice is {'the one ' + kind if total == 1 else 'all ' + counted(total, kind)}."
    verb = "gives" if chosen == 1 else "give"
    return f"{chosen:,} of {counted(total, kind)} {verb} the same decision as all {total:,} in {often} of cases."


def guarantee(value: "Bounded", noun: str = "figure") -> str:
    """How a share was computed."""
    if value.guarantee == "exact":
        return f"The {noun} is exact for this model."
    if value.guarantee == "certified":
        return f"The {noun} is certified: it is proven to lie in {span(value.lower, value.upper)}."
    if value.lower == value.upper:
        return f"The {noun} is sampled, and was the same in every case drawn."
    return f"The {noun} is sampled: with 99% confidence it lies in {span(value.lower, value.upper)}."


def legend(values: Iterable["Bounded"]) -> list[str]:
    """What the guarantees mean for those of these shares that are not exact."""
    errors: dict[str, float] = {}
    for value in values:
        errors[value.guarantee] = max(errors.get(value.guarantee, 0.0), value.upper - value, value - value.lower)
    meanings = {
        "certified": "A certified figure is proven to be off by no more than {}.",
        "sampled": "A sampled figure is, with 99% confidence, off by no more than {}.",
    }
    return [meaning.format(at_most(errors[kind])) for kind, meaning in meanings.items() if kind in errors]


def proof(best: "Selection", by_agreement: bool = False) -> str:
    """Whether a better set could exist."""
    by_cost = by_agreement and best.reached
    if best.optimal:
        return f"The set is proven {'cheapest' if by_cost else 'best'}."
    cause = {
        "time_limit": "the search reached its time limit",
        OUT_OF_WORK: "the search used up the work that the time limit buys",
        "interrupt": "the search was interrupted",
        None: "sets were compared on sampled cases"
        if best.gap is None
        else "the search could not tell the last sets apart",
    }[best.stopped]
    verdict = f"The set is not proven {'cheapest' if by_cost else 'best'}: {cause}."
    if best.gap is None:
        return verdict
    if by_cost:
        return f"{verdict} Another could cost at most {best.gap:.3g} less."
    gap = f"{best.gap:.2g} bits" if best.criterion == "information" else at_most(best.gap)
    return f"{verdict} No other can beat its {CRITERIA[best.criterion]} by more than {gap}."


def score(best: "Selection") -> str:
    """The value of a criterion other than agreement."""
    value = f"{best.score:.4g} bits" if best.criterion == "information" else f"{best.score:.4g}"
    return f"It was chosen by {CRITERIA[best.criterion]}, which is {value} ({best.score.guarantee})."


def retuned(retuning: "Retuning", threshold: float) -> str:
    """What a new threshold for the chosen tests would gain."""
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
        else "To check it, give `select` or `plan` past cases that the model has not seen, in --held-out."
    )
    return f"This is the model's promise, and real cases can fall short. {check}"


def sides(result: Any, decision: "Described | None" = None) -> list[tuple[str, "Bounded | None"]]:
    """Each full decision's name, and the agreement among its cases."""
    return [(str(label), share) for label, share in reversed(result.among.items())]


def blind_spots(result: Any, noun: str, decision: "Described | None" = None) -> Iterator[str]:
    """A sentence for each full decision that a set or a plan, called `noun`, mostly gets otherwise."""
    for side, among in (shares := sides(result, decision)):
        other = joined((name for name, _ in shares if name != side), "or") if len(shares) == 2 else "otherwise"
        if among is not None and among < BLIND:
            about = "" if among.guarantee == "exact" else "about "
            missed = "every one" if among.upper <= ROUNDING else f"{about}{percent(1 - among)}"
            yield (
                f"The {noun} misses {missed} of the cases that all tests decide {side}: it decides them {other}. "
                f"Its agreement of {share(result.expected_sdp)} in all cases hides that. "
                "To catch them, ask for more certainty or allow a larger budget."
            )


def remaining(decision: "Decision", evidence: Mapping[str, Any]) -> list[str]:
    """The tests that the evidence has no result for."""
    from unswayed.api.described import setting_of

    setting = setting_of(decision)
    return list(setting.names(setting.question(evidence).features))


def bill(decision: "Decision", names: Sequence[str], evidence: Mapping[str, Any] | None) -> list[tuple[str, float]]:
    """What leaving out each test would save, and then the rest of the total: costs that several of them share."""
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


def mean_cost(cost: "Bounded") -> str:
    """A plan's mean cost."""
    text = amount(float(f"{cost:.3g}") if cost < 100 else round(cost))
    return text if cost.guarantee == "exact" else f"about {text}"


def has_costs(decision: "Decision") -> bool:
    """Whether any test costs other than 1."""
    from unswayed.api.described import setting_of

    costs = setting_of(decision).costs
    return bool((costs.own != 1).any() or costs.shared.any())


def has_bins(decision: "Decision") -> bool:
    """Whether any test is a number that was cut into ranges."""
    from unswayed.api.described import setting_of

    return any(question.cutoffs for question in setting_of(decision).problem.questions.nodes)
