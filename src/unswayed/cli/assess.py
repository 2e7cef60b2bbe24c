"""`unswayed assess`."""

import math
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import TYPE_CHECKING, Annotated

from unswayed.cli.groups import option
from unswayed.cli.options import Deciding, Evidence, Json, evidence_of
from unswayed.cli.terminal import say, say_json, say_table
from unswayed.core.percentages import percent
from unswayed.core.words import chance, counted
from unswayed.report import wording
from unswayed.report.wording import share, span

if TYPE_CHECKING:
    from unswayed.api.assessment import Assessment
    from unswayed.engines.influences import Influence


def run(
    *,
    evidence: Evidence = None,
    influences: Annotated[
        int, option(metavar="N", help="List the N table rows that sway it most, and the least change that turns it.")
    ] = 0,
    deciding: Deciding,
    as_json: Json = False,
) -> None:
    """Decide one case, and say what could overturn that.

    Two things could: the results of the tests not yet run, and a model learned from more cases.
    """
    decision = deciding.decision()
    case = evidence_of(evidence, decision)
    found = decision.assess(case, influences=influences)
    if as_json:
        say_json(found)
        return
    left = len(wording.remaining(decision, case))
    about = "about " if found.probability_guarantee == "sampled" else ""
    if not wording.tags_of(decision).has_log_odds:
        say(wording.rule(decision))
        if isinstance(found.threshold, tuple):
            nearest = min(found.threshold, key=lambda threshold: abs(threshold - found.probability))
            say(f"The probability is {about}{wording.beside(found.probability, nearest)}.")
        if not left:
            say(f"It is {found.decision}, and no test is left.")
            return
        say(f"So far it is {found.decision}. After the {counted(left, 'remaining test')} it would be:")
        say_table([(label, share(value)) for label, value in (found.chances or {}).items()], "<>")
        say("", f"{found.advice} {wording.guarantee(found.sdp)}")
        return
    bars = "" if found.interval is None else f" (95% interval {span(*found.interval)})"
    say(
        f"The decision is {'positive' if found.is_positive else 'negative'}: the probability of "
        f"{wording.event(decision)} is {about}{wording.beside(found.probability, found.threshold)}{bars}, "
        f"and the threshold is {chance(found.threshold)}.",
        "",
        "The chance that it would change:",
    )
    by_tests = ("about " if share(found.sdp).startswith("about") else "") + percent(found.test_risk)
    by_cases = "unknown" if found.parameter_risk is None else percent(found.parameter_risk)
    tests = f"after the {counted(left, 'remaining test')}" if left else "by tests (none is left)"
    say_table([(tests, by_tests), ("with unlimited training cases", by_cases)], "<>")
    say("", found.advice)
    if left:
        say(f"The chance that it stays after all tests (the SDP) is {share(found.sdp)}. {wording.guarantee(found.sdp)}")
    if influences:
        _say_influences(found)


def _say_influences(found: "Assessment") -> None:
    if found.influences:
        has_shares = found.influences[0].share is not None
        rows = [("number", "value", "slope", "turns at", "share of the doubt" * has_shares)]
        for one in found.influences:
            doubt = "" if one.share is None else percent(one.share)
            rows.append((_name(one), f"{one.value:.4g}", f"{one.slope:+.3g}", _turning_value(one), doubt))
        say("", "Where more training cases would help most:" if has_shares else "The numbers that sway it most:")
        say_table(rows, "<>>>>")
    if (least := found.least_change) is None:
        say("", "No single number of the tables could turn the decision, with every 0 and 1 left as it is.")
    else:
        change = f"{_name(least)} from {least.value:.4g} to {_turning_value(least)}"
        say("", f"The least change to one number that would turn the decision: {change}.")


def _name(influence: "Influence") -> str:
    given = ", ".join(f"{parent} = {state}" for parent, state in influence.given.items())
    return f"Pr({influence.variable} = {influence.state}{' | ' * bool(given)}{given})"


def _turning_value(influence: "Influence") -> str:
    """Rounded away from the present value, so that the printed number turns the decision too."""
    if (value := influence.turns_at) is None:
        return "-"
    places = 3 - math.floor(math.log10(min(value, 1 - value) or 1))
    rounding = ROUND_CEILING if value > influence.value else ROUND_FLOOR
    return f"{Context(MAX_PREC, rounding).quantize(Decimal(value), Decimal(10) ** -places).normalize():g}"
