"""`evaluate`: its arguments checked against the whole table, and its folds added up."""

import inspect
import math
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from unswayed.api.cross_validation import CrossValidation, Fold, Folding, Goal
from unswayed.api.decision import Decision, Level
from unswayed.api.described import setting_of
from unswayed.api.fitted import with_cases
from unswayed.api.kept_folds import kept_folding
from unswayed.core.copies import originals
from unswayed.core.decider import POSITIVE, TruthColumn
from unswayed.core.errors import InputError, checked_flag, checked_number, checked_whole, unknown, warn
from unswayed.core.floors import MOST_LOSS
from unswayed.core.folds import dealt
from unswayed.core.parallel import worker_count
from unswayed.core.percentages import percent
from unswayed.core.spelling import options_spelled
from unswayed.evaluation.folds import fold_column, folds_in
from unswayed.evaluation.performance import LABELS, Evaluation, Performance, broken_promise, performance
from unswayed.evaluation.truth import TrueOutcomes
from unswayed.networks.arguments import threshold_of
from unswayed.networks.inference import MEMORY_LIMIT
from unswayed.networks.learning import fit
from unswayed.networks.learning.folds import cells_of, fold_model, labelled_cases
from unswayed.networks.learning.misfit import POOR_MODEL
from unswayed.networks.learning.options import Options, checked_options
from unswayed.networks.learning.prevalence import of_positive
from unswayed.tables.roles import several
from unswayed.tables.rows import Rows

_FIT_DEFAULTS = {name: part.default for name, part in list(inspect.signature(fit).parameters.items())[2:]}


@options_spelled("reading")
def evaluate(
    frame: Any,
    target: Any = None,
    *,
    positive: Any = None,
    rule: Any = None,
    budget: float | None = None,
    agreement: Level = None,
    stop_at: Level = None,
    threshold: Any = None,
    stakes: Any = None,
    utilities: Any = None,
    features: Iterable[Any] | None = None,
    costs: Any = None,
    require: Iterable[Any] | None = (),
    exclude: Iterable[Any] | None = (),
    tune: bool = False,
    folds: int | str = 5,
    seed: int = 0,
    precision: float = 0.005,
    memory_limit: float = MEMORY_LIMIT,
    time_limit: float | None = 10,
    n_jobs: int | None = None,
    **fitting: Any,
) -> Evaluation:
    """Cross-validate a fixed set and a plan, beside all features and the most informative set for the same money.

    It warns where the agreement on held-out rows falls short of what the model promises, and where the full
    decision is itself poor. A blank cell is a test that was unavailable.
    The arguments not listed here are those of `Decision`, `Decision.select` and `fit`.

    Args:
        rule: As in `keep`, with its options. A `target` is then needed only for accuracy.
        threshold: Without one or `stakes`, a rule decides in its own way, and a network at 0.5.
        budget: For the fixed set and, without `stop_at`, for the plan.
        agreement: Instead of a budget, for the fixed set. Without `stop_at`, the plan stops at this SDP.
        stop_at: For the plan. Without a budget or an agreement, the fixed set must reach this agreement.
        tune: Under a budget, tune the fixed set on each fold's training rows, as `select` does with `tune_on`.
        folds: How many, each with its share of every class; or a column, such as a site, whose values are the folds.
        time_limit: Seconds for each search for a fixed set. A fold's plan gets six times that, and is then scored on
            the rows that it has got through.
        n_jobs: Folds at a time; -1 is one a core. Where no search meets its time limit, it changes no answer.

    >>> from sklearn.datasets import load_wine
    >>> result = evaluate(load_wine(as_frame=True).frame.query("target < 2"), "target", positive=1, budget=2)
    >>> result.rows, result.fixed_set.mean_tests, result.all_features.observed
    (130, 2.0, 1.0)
    """
    tune = checked_flag("tune", tune)
    goal = _goal(budget, agreement, stop_at, tune, time_limit, several(require), several(exclude))
    workers = worker_count(n_jobs)
    options = {"positive": positive, "rule": rule, "threshold": threshold, "stakes": stakes, "features": features}
    options |= {"costs": costs, "folds": folds, "seed": seed, "precision": precision, "memory_limit": memory_limit}
    validation = cross_validation(frame, target, goal, **options, utilities=utilities, **fitting)
    return _summary(validation.run(workers), validation.folding)


def cross_validation(
    frame: Any,
    target: Any,
    goal: Goal,
    /,
    *,
    positive: Any = None,
    rule: Any = None,
    threshold: Any = None,
    stakes: Any = None,
    utilities: Any = None,
    features: Iterable[Any] | None = None,
    costs: Any = None,
    folds: int | str = 5,
    seed: int = 0,
    precision: float = 0.005,
    memory_limit: float = MEMORY_LIMIT,
    **fitting: Any,
) -> CrossValidation:
    """The table dealt into folds, with nothing run yet. The arguments are those of `evaluate`."""
    if threshold is not None and stakes is not None:
        raise InputError("Give a threshold or the stakes, not both: the stakes set the threshold.")
    deciding = {"threshold": threshold, "costs": costs, "seed": seed, "precision": precision}
    if rule is None:
        deciding |= {"stakes": stakes, "utilities": utilities, "memory_limit": memory_limit}
        folding, column = _network_folding(frame, target, positive, features, folds, deciding, fitting)
    elif utilities is not None:
        raise InputError("Give a rule or utilities, not both: each says what is decided.")
    else:
        deciding["threshold"] = threshold if stakes is None else threshold_of(None, stakes)
        options = {"model": "auto", "labels": None, **fitting, **deciding, "features": features, "positive": positive}
        folding, column = kept_folding(rule, frame, target, folds, options)
    setting = setting_of(folding.whole)
    goal = goal._replace(require=setting.spelled(goal.require), exclude=setting.spelled(goal.exclude))
    if column:
        return CrossValidation(folding, folds_in(folding.frame, column), goal)
    return CrossValidation(*_dealt(folding, int(folds), checked_whole("seed", seed)), goal)


def _dealt(folding: Folding, folds: int, seed: int) -> tuple[Folding, np.ndarray]:
    """The table with each row's fold. Copies of a row share its fold, and there it has the weight of them all."""
    firsts = originals(folding.cells)
    single, places = np.unique(firsts, return_inverse=True)
    if folds > len(single):
        aside = ", copies aside" * (len(single) < len(firsts))
        raise InputError(f"There are {len(single):,} rows with a target{aside}, too few for {folds:,} folds.")
    outcomes = folding.classes if folding.truths is None else folding.truths.codes
    fold_of = dealt(folding.classes[single], outcomes[single], folds, seed)[places]
    return folding._replace(shares=np.bincount(firsts, folding.shares, len(firsts))), fold_of


def _network_folding(
    table: Any, target: Any, positive: Any, features: Any, folds: Any, deciding: dict[str, Any], fitting: dict[str, Any]
) -> tuple[Folding, str | None]:
    """How to fit a network without each fold, and the column of folds, if any."""
    if strangers := [name for name in fitting if name not in _FIT_DEFAULTS]:
        raise unknown("option", strangers[0], [*list(inspect.signature(evaluate).parameters)[2:-1], *_FIT_DEFAULTS])
    frame = Rows(table, fitting.pop("reading", None)).whole()
    fitting["prevalence"] = of_positive(fitting.get("prevalence"), several(positive))
    column = fold_column(frame, folds)
    options = _fit_options(frame, target, column, fitting)
    fitting |= {name: getattr(options, name) for name in ("structure", "categorical", "ignore", "weights")}
    network = fit(frame, target, **fitting)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", POOR_MODEL)  # the folds will show whether its promises hold
        whole = Decision(network, network.target, positive=positive, features=features, **deciding)
    cases = labelled_cases(frame, network, options.weights, fitting["prevalence"] is not None)

    states = None if positive is None else whole.positive
    deciding = deciding | {"utilities": getattr(setting_of(whole).problem, "utilities", None)}

    def decision(rows: np.ndarray) -> Decision:
        model = fold_model(cases, rows, network, options, fitting)
        tests = [name for name in whole.features if name in model.variables]
        made = Decision(model, whole.target, positive=states, features=tests, **deciding)
        return with_cases(made, cases.take(rows), fitting)

    truth = np.array(cast(TruthColumn, setting_of(whole).problem.truth).outcomes)[cases.classes]
    truths = TrueOutcomes(whole.target, truth, whole.outcomes, (POSITIVE,) * (len(whole.outcomes) == 2))
    whole, cells = with_cases(whole, cases, fitting), cells_of(cases.frame.filter(whole.features), cases.classes)
    return Folding(cases.frame, cases.classes, truths, cases.shares, whole, decision, cells), column


def _goal(budget: Any, agreement: Any, stop_at: Any, tune: bool, time_limit: Any, *menu: list[Any]) -> Goal:
    """The checked goal. Without a budget, one level serves both the fixed set and the plan."""
    if budget is not None and agreement is not None:
        raise InputError("Give a budget or an agreement for the fixed set, not both.")
    if budget is None and agreement is None and stop_at is None:
        raise InputError("Give a budget, an agreement or stop_at to evaluate.")
    if tune and budget is None:
        raise InputError("Tuning the fixed set needs a budget.")
    limits = {"The budget": (budget, math.inf), "The agreement": (agreement, 1), "stop_at": (stop_at, 1)}
    for name, (value, most) in {**limits, "The time limit": (time_limit, math.inf)}.items():
        if value is not None and not (most == 1 and isinstance(value, Mapping)):
            checked_number(name, value, 0, most)
    if budget is None and None in (agreement, stop_at) and isinstance(agreement or stop_at, Mapping):
        raise InputError("Levels by outcome serve the fixed set or the plan alone. Give the other its own goal too.")
    if budget is None:
        agreement, stop_at = stop_at if agreement is None else agreement, agreement if stop_at is None else stop_at
    return Goal(budget, agreement, stop_at, tune, time_limit, *menu)


def _fit_options(frame: Any, target: Any, fold_name: str | None, fitting: Mapping[str, Any]) -> Options:
    """The checked options of `fit`, under which the column of folds is no feature."""
    if target is None:
        raise InputError("Name the target: the column to decide about.")
    given = {**_FIT_DEFAULTS, **fitting, "target": target}
    if fold_name is not None:
        given["ignore"] = [*several(given["ignore"]), fold_name]
    return checked_options(list(frame.columns), "the table", **given)


def _summary(done: Sequence[Fold], folding: Folding) -> Evaluation:
    """The evaluation that the folds add up to. It warns of each figure that falls short."""
    folds = {field: [fold.ways[field] for fold in done] for field in LABELS}
    metrics = {field: folding.metrics(folds[field]) for field in LABELS}
    if not (rows := metrics["all_features"].rows):
        raise InputError("Every row is impossible under the model of the other folds. Give a prior above 0.")
    parts = {field: performance(metrics[field], folds[field]) for field in LABELS}
    notes = [note for field in ("fixed_set", "plan") for note in _shortfalls(LABELS[field], parts[field])]
    notes += [f"{label.capitalize()}: {doubt}" for field, label in LABELS.items() for doubt in metrics[field].doubts()]
    if ruled_out := (count := len(folding.classes)) - rows:
        notes.append(
            f"{ruled_out:,} of {count:,} rows are impossible under the model of the other folds, and are left "
            "out. A prior above 0 keeps them."
        )
    notes += parts["all_features"].weaknesses
    for note in notes:
        warn(note)
    caveats = Counter(caveat for fold in done for caveat in fold.caveats)
    notes += [f"In {times} of {len(done)} folds, {caveat}." for caveat, times in caveats.items()]
    if parts["plan"].rows != rows:
        notes.append(f"The plan's figures are of {parts['plan'].rows:,} of the {rows:,} rows, drawn at random.")
    return Evaluation(**parts, rows=rows, folds=len(done), notes=tuple(notes))


def _shortfalls(label: str, part: Performance) -> Iterator[str]:
    """Sentences on a promise that a way of choosing breaks, and on each outcome that it gives up."""
    if not part.promise_kept:
        yield broken_promise(label, part)
    for outcome, share in (part.among or {}).items():
        if share is not None and 1 - share > MOST_LOSS:
            misses = f"{'may miss' if part.unchecked else 'misses'} {percent(1 - share)}"
            yield f"The {label} {misses} of the held-out rows that all tests decide {str(outcome)!r}."
