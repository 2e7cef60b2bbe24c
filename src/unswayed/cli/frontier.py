"""`unswayed frontier`."""

from typing import Annotated

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.cli.groups import option
from unswayed.cli.observed import changes
from unswayed.cli.options import Deciding, Json, Searching
from unswayed.cli.past_cases import Checking, closing
from unswayed.cli.terminal import say, say_json, say_table, untold
from unswayed.core.percentages import span
from unswayed.core.words import amount, joined
from unswayed.report import wording
from unswayed.report.wording import share

_CUT_SHORT = {
    "time_limit": "The search reached its --time-limit, so there may be better sets, and dearer ones.",
    "interrupt": "The search was interrupted, so there may be better sets, and dearer ones.",
}


def run(
    *,
    budget: Annotated[float | None, option(metavar="COST", help="Go no further than this cost.")] = None,
    deciding: Deciding,
    searching: Searching,
    as_json: Json = False,
) -> None:
    """List the best set of tests at every cost.

    Each set is better than all cheaper ones, so the list shows what more money buys.
    """
    past = Checking().past_cases(deciding)
    decision = past.deciding.decision()
    options = searching.options(decision)
    frontier = decision.frontier(budget=budget, **options)
    learned = None if options["evidence"] else past.check_on_training(decision, frontier[-1].features)
    if as_json:
        say_json(frontier)
        return
    total = amount(decision.cost(evidence=options["evidence"]))
    names = [str(outcome) for outcome in reversed(decision.outcomes)]
    is_observed = all(best.observed for best in frontier)
    measure = (
        "the decisions that each changed from those of all tests (cost {}), on past cases that had no part in the "
        "model that decided them"
        if is_observed
        else "how often each gives the same decision as all tests (cost {})"
    )
    say(
        untold(setting_of(decision).problem.description()),
        f"The best sets by {wording.CRITERIA[searching.criterion]}, and {measure.format(total)}: in all cases, and in "
        f"those that all tests decide {joined(names)}.",
        "",
    )
    rows = [(amount(best.cost), *_figures(best), "yes" if best.optimal else "no", _tests_of(best)) for best in frontier]
    header = "cost", "all", *names, "95% interval" if is_observed else "figure", "proven best", "tests"
    say_table([header, *rows], ">" * (2 + len(names)) + "<<<")
    say("")
    if stopped := next((best.stopped for best in frontier if best.stopped), None):
        say(_CUT_SHORT[stopped])
    if not is_observed:
        say(*wording.legend(best.expected_sdp for best in frontier))
    say(*closing(is_observed, learned, deciding.model, "the last set's"))


def _figures(best: "us.Selection") -> list[str]:
    """A set's figure in all cases and in those of each outcome, and how sure the first is."""
    if (seen := best.observed) is None:
        return [*map(share, (best.expected_sdp, *reversed((best.among or {}).values()))), best.expected_sdp.guarantee]
    return [*map(changes, (seen, *reversed((seen.among or {}).values()))), span(seen.share.lower, seen.share.upper)]


def _tests_of(best: "us.Selection") -> str:
    """A set's tests, with the outcomes whose cases it mostly decides otherwise."""
    from unswayed.core.floors import MOST_LOSS

    lost = [str(outcome) for outcome, part in (best.among or {}).items() if part is not None and 1 - part > MOST_LOSS]
    return (", ".join(best.features) or "(no test)") + (f": gives up {joined(lost)}" if lost else "")
