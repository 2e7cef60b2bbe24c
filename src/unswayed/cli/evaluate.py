"""`unswayed evaluate`."""

import warnings
from typing import Annotated

import unswayed as us
from unswayed.cli.groups import option
from unswayed.cli.options import Budget, Choosing, Deciding, Json, TimeLimit
from unswayed.cli.terminal import say, say_json, say_table
from unswayed.core.errors import InputError
from unswayed.core.percentages import percent
from unswayed.core.words import joined
from unswayed.report.wording import positive_means


def run(
    *,
    budget: Budget = None,
    agreement: Annotated[
        float | None, option(metavar="SHARE", help="Instead: the cheapest fixed set that agrees this often.")
    ] = None,
    stop_at: Annotated[
        float | None, option(metavar="SDP", help="The plan stops a case once it is this sure, as in 0.99.")
    ] = None,
    tune: Annotated[bool, option("--tune", help="Tune the fixed set on each fold's training rows.")] = False,
    folds: Annotated[
        str, option(metavar="N|COLUMN", help="How many folds, or the column whose values are the folds.")
    ] = "5",
    choosing: Choosing,
    deciding: Deciding,
    time_limit: TimeLimit = 10,
    as_json: Json = False,
) -> None:
    """Check a fixed set and a plan on rows that the model has not seen.

    MODEL is a table of past cases. Each fold is decided by a model that was binned, fitted and searched without it.
    """
    if (budget, agreement, stop_at) == (None, None, None) or None not in (budget, agreement):
        raise InputError("Give --budget (such as 4) or --agreement (such as 0.95), or --stop-at with either or alone.")
    model = deciding.model
    if not model.has_cases:
        model.refuse_plan()
        raise InputError(
            f"evaluate fits its own models, so it needs a table of past cases, which {model.source} is not. Give it "
            "the table that the model was learned from. With other rows, which the model has never seen, give those to "
            "select or plan in --held-out."
        )
    if model.sample_size is not None:
        raise InputError("evaluate takes no --sample-size: the table's rows give the counts.")
    options = deciding.evaluation_options() | choosing.options(model.columns())
    if not as_json:  # the notes under the table say it
        from unswayed.evaluation.performance import BROKEN
        from unswayed.evaluation.truth import POOR

        warnings.filterwarnings("ignore", f"The [a-z ]+ {BROKEN}|{POOR}")
    result = us.evaluate(
        model.source,
        budget=budget,
        agreement=agreement,
        stop_at=stop_at,
        tune=tune,
        folds=int(folds) if folds.isascii() and folds.isdecimal() else folds,
        time_limit=time_limit,
        **options,
    )
    if as_json:
        say_json(result)
    else:
        _describe(result)


def _describe(result: "us.Evaluation") -> None:
    """Print the table, how to read it, and the notes."""
    from unswayed.evaluation.performance import table_of

    say(f"Each of {result.rows:,} rows was decided by a model that had not seen it ({result.folds} folds).", "")
    say_table(table_of(result), "<>>>>")
    accuracy = "" if result.plan.accuracy is None else " Accuracy is how often it is right."
    positive = "" if result.plan.positive is None else f" {positive_means(result.plan.positive)}"
    say("", f"Agreement is how often the decision is the same as with all tests.{accuracy}{positive}")
    for label, part in (("fixed set", result.fixed_set), ("plan", result.plan)):
        shares = [
            f"{percent(share)} of the cases that all tests decide {name}"
            for name, share in reversed((part.among or {}).items())
            if share is not None
        ]
        say(f"The {label} agrees on {joined(shares)}.")
    say(*result.notes)
