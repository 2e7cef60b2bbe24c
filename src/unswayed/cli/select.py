"""`unswayed select`."""

import time
import warnings
from typing import Annotated, Any

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.cli import short_forms
from unswayed.cli.groups import option
from unswayed.cli.observed import say_observed
from unswayed.cli.options import Budget, Deciding, Json, Searching
from unswayed.cli.parsing import check_output
from unswayed.cli.past_cases import Checking, closing, shown
from unswayed.cli.policies import say_agreements
from unswayed.cli.terminal import say, say_json, say_table, untold
from unswayed.core.errors import InputError, InputWarning
from unswayed.core.words import amount, chance, joined
from unswayed.report import wording
from unswayed.report.wording import points, share

_LEAST_SECONDS = 2.0  # for the comparison, which otherwise gets as long as the search itself took


def run(
    *,
    budget: Budget = None,
    agreement: Annotated[
        float | None,
        option(
            metavar="[OUTCOME=]SHARE",
            help="Instead: the cheapest set that agrees this often, as in 0.95; or for one outcome: refer=0.98.",
        ),
    ] = None,
    coverage: Annotated[
        float | None, option(metavar="SHARE", help="Also give error bars on the agreement, as in 0.95.")
    ] = None,
    retune: Annotated[
        bool, option("--retune", help="Also find the threshold that suits the chosen tests best.")
    ] = False,
    checking: Checking,
    tune_on: Annotated[
        str | None, option(metavar="FILE", help="Under a budget, exchange tests while more of these past cases agree.")
    ] = None,
    short_form: Annotated[
        str | None, option(metavar="FILE", help="Save whole-number points for the chosen tests, as a key (.csv).")
    ] = None,
    deciding: Deciding,
    searching: Searching,
    as_json: Json = False,
) -> None:
    """Choose the tests that keep the decision, within a budget.

    The answer is the set of tests that most often gives the same decision as running them all.
    """
    from unswayed.api.decision import decision_of

    if (budget is None) == (agreement is None) and (checking.sensitivity is None or budget is not None):
        raise InputError("Give either --budget (such as 4) or --agreement (such as 0.95).")
    short_form = check_output(short_form, *deciding.inputs, checking.held_out, tune_on)
    if short_form is not None and searching.evidence:
        raise InputError("A short form is for every case, so --short-form does not go with --evidence.")
    past = checking.past_cases(deciding, tune_on)
    decision = past.deciding.decision(past.training)
    options = searching.options(decision)
    rows = past.options() | {"tune_on": past.tuning_rows(tune_on)}
    start = time.monotonic()
    best = decision.select(budget=budget, agreement=agreement, coverage=coverage, **rows, **options)
    seconds, setting, evidence = time.monotonic() - start, setting_of(decision), options["evidence"]
    if best.held_out is not None and best.held_out.threshold is not None:
        decision = decision_of(setting := setting.at_threshold(best.held_out.threshold))
    learned = None if evidence else past.check_on_training(decision, best.features)
    retuning = decision.best_threshold(best.features, evidence=evidence) if retune else None
    form = None if evidence else short_forms.made(setting, best.features, short_form, past.held_out, agreement)
    if as_json:
        extras = {"retuning": retuning, "short_form": form}
        say_json(best.to_dict() | {name: extra for name, extra in extras.items() if extra is not None})
        return
    _describe(decision, best, evidence, agreement, is_tuned=tune_on is not None)
    if coverage is not None and best.interval is not None:
        say(wording.allowing_for_few_cases("the agreement", best.interval, coverage) + ".")
    if retuning is not None:
        say(wording.retuned(retuning, decision.threshold))
    if form is not None:
        short_forms.describe(form, agreement)
    allowed = min(searching.time_limit - seconds, max(seconds * 2, _LEAST_SECONDS))
    if best.criterion == "robustness" and best.stopped != "interrupt" and not setting.problem.tags.is_learned:
        say("", _compared(decision, best, budget, options | {"time_limit": allowed}))
    say("", *closing((best.held_out or best.observed) is not None, learned, deciding.model))


def _describe(decision: "us.Decision", best: "us.Selection", evidence: Any, agreement: Any, is_tuned: bool) -> None:
    """Print which tests, what they cost, and how often the decision stays."""
    setting = setting_of(decision)
    if best.held_out is not None:
        say(shown(best.held_out), "")
    elif best.observed is not None:
        say_observed("set", best.observed, setting.costs)
    if not best.reached and best.held_out is None:
        goal = "these agreements" if isinstance(agreement, dict) else f"an agreement of {chance(agreement or 0)}"
        say(f"No set was found that reaches {goal}. This is the nearest.")
    headline = wording.headline(
        best, len(setting.question(evidence).features), "remaining test" if evidence else "test"
    )
    say(f"By the model: {headline}" if best.held_out or best.observed else headline, "")
    if best.features:
        total = f"(all tests: {amount(decision.cost(evidence=evidence))})"
        rows = [(name, amount(cost), "") for name, cost in wording.bill(decision, best.features, evidence)]
        say_table([("test", "cost", ""), *rows, ("together", amount(best.cost), total)], "<><")
        say("")
    say(untold(setting.problem.description()))
    if best.observed is None:
        say_agreements(best.expected_sdp, best.among or {})
    if best.criterion != "robustness":
        value = f"{best.score:.4g}{' bits' * (best.criterion == 'information')} ({best.score.guarantee})"
        say(f"It was chosen by {wording.CRITERIA[best.criterion]}, which is {value}.")
    proof = wording.proof(best, agreement is not None and best.held_out is None)
    if is_tuned and not best.optimal:
        proof = "The set was tuned on past cases, so it need not be the best for the model."
    say(wording.guarantee(best.expected_sdp, "model's figure" if best.observed else "figure") + f" {proof}")


def _compared(decision: "us.Decision", best: "us.Selection", budget: float | None, options: dict[str, Any]) -> str:
    """A sentence on what choosing by information gain would give for the same money."""
    from unswayed.engines.candidates import TIED

    if options["time_limit"] <= 0:
        return "No time was left to compare this with choosing by information gain."
    options = options | {"criterion": "information", "method": options["method"].replace("paper", "auto")}
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # of a set that nobody chose
        rival = decision.select(budget=best.cost if budget is None else budget, **options)
    lead = "Choosing by information gain, the usual way," + (" for the same cost" if budget is None else "")
    unproven = "" if rival.optimal else " (That choice is the best found, and not proven.)"
    if rival.features == best.features:
        return f"{lead} gives the same set.{unproven}"
    ours, theirs = best.expected_sdp, rival.expected_sdp
    if abs(ours - theirs) <= TIED:
        verdict = "just as often"
    elif theirs.upper >= ours.lower and ours.upper >= theirs.lower:
        verdict = "too close to tell apart"
    else:
        verdict = f"{points(ours - theirs)} {'less' if theirs < ours else 'more'}"
    picks = f"{joined(rival.features)} (cost {amount(rival.cost)})"
    return f"{lead} picks {picks}, with the same decision in {share(theirs)} of cases: {verdict}.{unproven}"
