"""`unswayed assess`."""

import math
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Annotated

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.cli.groups import option
from unswayed.cli.options import Deciding, Evidence, Json, evidence_of
from unswayed.cli.terminal import say, say_json, say_table, untold
from unswayed.cli.totals import said_totals
from unswayed.core.percentages import percent
from unswayed.core.words import counted
from unswayed.report import wording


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
    from unswayed.core.outputs import spoken

    decision = deciding.decision()
    case = evidence_of(evidence, decision.network, decision.features)
    found = decision.assess(case, influences=influences)
    if as_json:
        say_json(found)
        return
    setting = setting_of(decision)
    say(untold(setting.problem.description()))
    if found.probability is not None:
        about = "about " if found.probability_guarantee == "sampled" else ""
        probability = wording.probability(found.probability, found.interval, found.threshold)
        say(f"The probability of {setting.problem.event} is {about}{probability}.")
    if left := len(setting.question(case).features):
        say("", f"So far it is {spoken(found.decision)}. After the {counted(left, 'remaining test')} it would be:")
        say_table([(label, wording.share(value)) for label, value in (found.chances or {}).items()], "<>")
        say("", f"The chance that it stays (the SDP) is {wording.share(found.sdp)}. {wording.guarantee(found.sdp)}")
    else:
        say("", f"It is {spoken(found.decision)}, and no test is left.")
    for sentence in said_totals(found):
        say(sentence)
    if found.parameter_risk is not None:
        say(f"The chance that unlimited training cases would change it is {percent(found.parameter_risk)}.")
    if left or found.parameter_risk is not None:
        say(found.advice)
    if influences:
        _say_influences(found)


def _say_influences(found: "us.Assessment") -> None:
    """Print the numbers that sway the case most, and the least change that would turn it."""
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


def _name(influence: "us.Influence") -> str:
    given = ", ".join(f"{parent} = {state}" for parent, state in influence.given.items())
    return f"Pr({influence.variable} = {influence.state}{' | ' * bool(given)}{given})"


def _turning_value(influence: "us.Influence") -> str:
    """The value that turns the decision, rounded away from the present one so that the printed number does too."""
    if (value := influence.turns_at) is None:
        return "-"
    places = 3 - math.floor(math.log10(min(value, 1 - value) or 1))
    rounding = ROUND_CEILING if value > influence.value else ROUND_FLOOR
    return f"{Context(MAX_PREC, rounding).quantize(Decimal(value), Decimal(10) ** -places).normalize():g}"
