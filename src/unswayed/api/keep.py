"""`keep`: the decision that the user already makes, with a population learned from their rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from unswayed.api.decision import Decision, decision_of
from unswayed.api.keepers.kinds import keeper_of
from unswayed.core.progress import progress
from unswayed.core.spelling import options_spelled
from unswayed.engines.setting import checked_sampling


@options_spelled("reading")
def keep(
    rule: Any,
    cases: Any,
    *,
    features: Iterable[Any] | None = None,
    costs: Any = None,
    threshold: float | Sequence[float] | None = None,
    labels: Iterable[Any] | None = None,
    positive: Any = None,
    model: str = "auto",
    ignore: Iterable[Any] = (),
    categorical: Iterable[Any] = (),
    missing: Any = None,
    reading: Mapping[str, Any] | None = None,
    seed: int = 0,
    precision: float = 0.005,
    n_jobs: int | None = None,
) -> Decision:
    """The decision that `rule` makes, to be reached with fewer tests. What these may show is learned from `cases`.

    Args:
        rule: A `Score` or a `Battery`; a fitted classifier or regressor; a `Booster` of LightGBM or XGBoost; a
            function from a table to outcomes or numbers; or a column of `cases`, to which a rule is then fitted.
        cases: Past cases, as a table or a path. They need no outcome. A classifier or a function gets tables with their
            columns, order and dtypes.
        features: The tests. By default the columns that the rule reads. For a `Score`, further columns that are known
            beforehand, such as age or an earlier total. These are free unless there are `costs`, and add no points.
        threshold, positive: Decide for `positive` from this probability on, and not for the likeliest class. A rising
            list of thresholds gives bands. For a regressor or a function, they are on the number that it gives.
        labels: The names of the bands, lowest first. By default their ranges, or the classes around one threshold.
        model: For a column's name: "logistic", "boosted", or "auto" for the better by cross-validation.
        ignore, categorical, missing, reading: As in `fit`.
        costs, seed, precision, n_jobs: As in `Decision`.

    >>> from unswayed import Score
    >>> answers = {"sleep": [0, 1, 3, 3, 0, 2] * 10, "mood": [0, 0, 3, 2, 1, 2] * 10}
    >>> plan = keep(Score(["sleep", "mood"], cutoffs=[4]), answers).plan(stop_at=1)
    >>> plan.next({"sleep": 0}), plan.next({"sleep": 2})
    (None, 'mood')
    """
    sampling = checked_sampling(precision, seed, n_jobs)
    read = {"ignore": ignore, "categorical": categorical, "missing": missing, "reading": reading}
    with progress("Learning from the cases"):
        keeper = keeper_of(rule, cases, features, threshold, labels, positive, model, **read)
        return decision_of(keeper.kept(slice(None), keeper.table.priced(costs), sampling))
