"""The words with which a command's answer begins: what it changed on real rows."""

from typing import TYPE_CHECKING

from unswayed.cli.terminal import say, say_table
from unswayed.core.percentages import span
from unswayed.core.words import amount, counted, joined
from unswayed.report import wording

if TYPE_CHECKING:
    from unswayed.core.costs import Costs
    from unswayed.core.observed import Observed


def changes(observed: "Observed | None") -> str:
    """The cases changed out of those tried, as in "2 of 768"; a dash where there were none."""
    return "-" if observed is None else f"{observed.changed:,} of {observed.cases:,}"


def say_observed(noun: str, observed: "Observed", costs: "Costs") -> None:
    """Print what a policy, called `noun`, changed and spent.

    As in `validate`, a test that a case has no result for, or that a gate skips, is neither paid for nor saved.
    """
    cost, whole = wording.mean(observed.cost or 0), costs.total(range(tests := len(costs.own)))
    spent = f"cost {cost} of {amount(whole)}" if costs.is_priced else f"took {cost} of {counted(tests, 'test')}"
    if observed.full_cost is not None and (full := wording.mean(observed.full_cost)) != wording.mean(whole):
        spent = f"cost {cost} of {full}" if costs.is_priced else f"took {cost} of {full} tests"
    noun = "plan that it was frozen from" if observed.is_of_plan else noun
    on_average = "" if noun == "set" else " on average"
    say(
        f"On {counted(observed.cases, 'past case')}, the {noun} {spent}{on_average}, and changed "
        f"{counted(observed.changed, 'decision')}. No case had a part in the model that decided it.",
        "",
    )
    among = reversed([*(observed.among or {}).items()])
    parts = {"all cases": observed} | {f"that all tests decide {label}": part for label, part in among if part}
    rows = [(changes(part), span(part.share.lower, part.share.upper), name) for name, part in parts.items()]
    say_table([("changed", "95% interval", ""), *rows], ">><")
    if unseen := [str(label) for label, part in (observed.among or {}).items() if part is None]:
        say(f"All tests decide none of these cases {joined(unseen, 'or')}, so they show nothing of that.")
    if observed.far is not None:
        say(f"In {observed.far:,} of them the estimated total was further off than --within allows.")
    if observed.handed_over:
        say(f"It handed over {counted(observed.handed_over, 'case')} for the rule to decide, which count as unchanged.")
    if observed.unsettled:
        say(f"Blanks left {observed.unsettled:,} of them unsettled, which count with their likeliest outcome.")
    if observed.is_of_plan:
        say("The protocol itself was not tried, and can differ much. To try it, give it and a table to `validate`.")
    say("")
