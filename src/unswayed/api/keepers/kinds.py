"""Which keeper a rule gets."""

from numbers import Integral
from typing import Any

from unswayed.api.battery import Battery
from unswayed.api.keepers.columns import ColumnKeeper
from unswayed.api.keepers.keeper import Keeper
from unswayed.api.keepers.own import OwnKeeper
from unswayed.api.keepers.scores import BatteryKeeper, ScoreKeeper, with_known_columns
from unswayed.api.score import Score
from unswayed.core.errors import InputError, TooLarge, checked_choice, warn
from unswayed.engines.setting import MAX_FEATURES
from unswayed.kept.rules.bands import Bands
from unswayed.kept.rules.boosters import as_estimator
from unswayed.kept.rules.fitted import FITTERS

_ROUGH_ROWS = 30  # with fewer, the user is warned


def keeper_of(
    rule: Any, cases: Any, features: Any, threshold: Any, labels: Any, positive: Any, model: Any, **read: Any
) -> Keeper:
    """The keeper for this kind of rule. `read` has `keep`'s ignore, categorical, missing and reading."""
    bands = Bands.of(threshold, labels)
    checked_choice("model", model, ("auto", *FITTERS))
    keeper: Keeper
    if is_column_name(rule):
        keeper = ColumnKeeper.reading(str(rule), cases, features, bands, positive, model, read)
    elif model != "auto":
        raise InputError("model says what to fit to a column. This rule is fitted already.")
    elif isinstance(rule, Score | Battery):
        if bands is not None or positive is not None:
            raise InputError("A score has its own cut-offs, so it takes no threshold, labels or positive.")
        scored = (ScoreKeeper if isinstance(rule, Score) else BatteryKeeper).reading(rule, cases, read)
        keeper = scored if features is None else with_known_columns(scored, cases, features, read)
    else:
        keeper = OwnKeeper.reading(as_estimator(rule), cases, features, bands, positive, read)
    if len(keeper.table.variables) > MAX_FEATURES:
        raise TooLarge(f"A decision takes up to {MAX_FEATURES:,} features, not {len(keeper.table.variables):,}.")
    if len(keeper.table.values) < _ROUGH_ROWS:
        warn(f"There are only {len(keeper.table.values)} cases to learn from, so the figures are rough guesses.")
    return keeper


def is_column_name(rule: Any) -> bool:
    return isinstance(rule, str | Integral) and not isinstance(rule, bool)


def gives_probabilities(rule: Any) -> bool:
    """Whether it is a user's classifier that a threshold on a probability can be put on."""
    return hasattr(as_estimator(rule), "predict_proba")


def is_own_rule(rule: Any) -> bool:
    """Whether it is a user's classifier or function."""
    return not (is_column_name(rule) or isinstance(rule, Score | Battery))
