"""What `evaluate` returns, and how the folds' decisions add up to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from unswayed.core.errors import public
from unswayed.core.percentages import percent
from unswayed.core.protocols import NEGATIVE, POSITIVE
from unswayed.core.results import Bounded, Result
from unswayed.evaluation.accuracy import Accuracy, Curve, accuracy_of, observed_share
from unswayed.evaluation.truth import TrueOutcomes, weaknesses

BROKEN = "does not keep its promise"
LABELS = {
    "all_features": "all features",
    "fixed_set": "fixed set",
    "information_gain": "information gain",
    "plan": "plan",
}


@public
@dataclass(frozen=True)
class Performance(Result):
    """One way of choosing tests, on held-out rows. `mean_cost` and `mean_tests` are for a case.

    `promised` is the agreement with all features that the folds' models expect, and `observed` is what the rows gave,
    with its 95% confidence `interval`. `promise_kept` is False when that interval lies wholly below the promise.
    `among`, and with two outcomes `among_positives` and `among_negatives`, split the observed agreement by what all
    features decide. `accuracy`, `sensitivity` and `specificity` are against the target itself. A share of no rows is
    None. `optimal` says whether every fold's choice was proven best, and `features` has each fold's set, or None for a
    plan.

    The fields from `counts` on are as in `Validation`, but plain numbers: `intervals` has the 95% interval of each
    measure against the target, by its name. `weaknesses` say where the decision with all features is itself poor.
    """

    mean_cost: float
    mean_tests: float
    promised: float
    observed: float
    interval: tuple[float, float]
    promise_kept: bool
    among_positives: float | None
    among_negatives: float | None
    accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    optimal: bool
    features: tuple[tuple[str, ...], ...] | None
    among: dict[Any, float | None] | None = field(default=None, compare=False)  # equal figures, whatever the labels
    counts: dict[Any, dict[Any, int]] | None = field(default=None, compare=False)
    ppv: float | None = None
    npv: float | None = None
    auc: float | None = None
    brier: float | None = None
    calibration_intercept: float | None = field(default=None, kw_only=True)
    calibration_slope: float | None = None
    calibration: Curve | None = field(default=None, hash=False, repr=False)
    net_benefit: Curve | None = field(default=None, hash=False, repr=False)
    intervals: dict[str, tuple[float, float]] | None = field(default=None, hash=False, repr=False)
    positive: tuple[Any, ...] | None = field(default=None, compare=False)
    weaknesses: tuple[str, ...] = field(default=(), compare=False, repr=False)


@public
@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """Four ways of choosing tests, each scored on the same `rows` over so many `folds`. It prints as a table.

    `notes` say in plain words where a promise was not kept, a choice was not proven best, or the full decision
    is itself poor.
    """

    all_features: Performance
    fixed_set: Performance
    information_gain: Performance
    plan: Performance
    rows: int
    folds: int
    notes: tuple[str, ...] = field(compare=False)

    def __repr__(self) -> str:
        lines = aligned(table_of(self))
        return "\n".join([f"{self.rows:,} held-out rows in {self.folds} folds", *lines, *self.notes])


def aligned(cells: Sequence[Sequence[str]]) -> list[str]:
    """A table's lines, with names on the left and figures on the right."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in cells]


def table_of(evaluation: Evaluation) -> list[list[str]]:
    """An evaluation as cells of text: a header, a line for each figure, and a column for each way of choosing."""

    def column(label: str, part: Performance) -> list[str]:
        shares = (part.accuracy, part.sensitivity, part.specificity, part.ppv, part.npv)
        others = (part.auc, part.calibration_intercept, part.calibration_slope)
        return [
            label,
            f"{part.mean_cost:,.2f}",
            f"{part.mean_tests:.1f}",
            percent(part.promised),
            percent(part.observed),
            f"{percent(part.interval[0])[:-1]}-{percent(part.interval[1])}",
            *("-" if share is None else percent(share) for share in shares),
            *("-" if figure is None else f"{figure:.2f}" for figure in others),
        ]

    names = ["", "mean cost", "mean tests", "promised agreement", "observed agreement", "  95% interval"]
    columns = [column(label, getattr(evaluation, name)) for name, label in LABELS.items()]
    names += [
        "accuracy",
        "sensitivity",
        "specificity",
        "PPV",
        "NPV",
        "AUC",
        "calibration intercept",
        "calibration slope",
    ]
    return [list(line) for line in zip(names, *columns, strict=True) if {*line[1:]} != {"-"}]


class Trial(NamedTuple):
    """One way of choosing, in one fold. The arrays have an entry for each of the `rows` that it decided."""

    rows: np.ndarray
    reference: np.ndarray
    decided: np.ndarray
    tests: np.ndarray
    cost: np.ndarray
    probability: np.ndarray
    promised: Bounded
    optimal: bool
    features: tuple[str, ...] | None


def performance(
    trials: Sequence[Trial], truths: TrueOutcomes | None, weights: np.ndarray, outcomes: tuple[Any, ...]
) -> Performance:
    """How one way of choosing did, on the pooled rows of all folds."""
    rows, reference, decided, tests, cost, probability = (
        np.concatenate([trial[part] for trial in trials]) for part in range(6)
    )
    weights, sizes, agrees = weights[rows], [len(trial.rows) for trial in trials], decided == reference

    def mean(values: np.ndarray) -> float:
        return float(np.average(values, weights=weights))

    def plain(figure: Any) -> Any:
        return figure.value if isinstance(figure, Bounded) else figure

    observed = cast(Bounded, observed_share(agrees, weights))
    sides = (reference == code for code in range(len(outcomes)))
    among = [plain(observed_share(agrees[side], weights[side])) for side in sides]
    found = (
        Accuracy() if truths is None else accuracy_of(truths.take(rows), decided, outcomes, probability, None, weights)
    )
    figures = found._asdict().items()
    sets = tuple(trial.features for trial in trials if trial.features is not None)
    return Performance(
        mean_cost=mean(cost),
        mean_tests=mean(tests),
        promised=mean(np.repeat([trial.promised.value for trial in trials], sizes)),
        observed=observed.value,
        interval=(observed.lower, observed.upper),
        promise_kept=observed.upper >= min(mean(np.repeat([trial.promised.lower for trial in trials], sizes)), 1.0),
        among_positives=among[POSITIVE] if len(among) == 2 else None,
        among_negatives=among[NEGATIVE] if len(among) == 2 else None,
        optimal=all(trial.optimal for trial in trials),
        features=sets or None,
        among=dict(zip(outcomes, among, strict=True)),
        **{name: plain(figure) for name, figure in figures},
        intervals={name: (figure.lower, figure.upper) for name, figure in figures if isinstance(figure, Bounded)},
        positive=None if truths is None else truths.positive_among(outcomes),
        weaknesses=() if truths is None else tuple(weaknesses(truths.take(rows), reference, weights)),
    )


def broken_promise(label: str, part: Performance) -> str:
    return (
        f"The {label} {BROKEN}. The model expects the same decision as all features in "
        f"{percent(part.promised)} of cases, but held-out rows gave {percent(part.observed)} (95% interval "
        f"{percent(part.interval[0])} to {percent(part.interval[1])}). Go by the observed figure."
    )
