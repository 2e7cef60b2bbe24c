"""A user's rule gets a replica only if that decides as the model does, on the user's rows and on drawn ones."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.decider import BLANK
from unswayed.core.errors import InputError
from unswayed.core.schema import Cases
from unswayed.core.trees import Trees
from unswayed.engines.linear import Linear
from unswayed.kept.replicas.dumps import class_of, dump_of
from unswayed.kept.replicas.pipelines import Inputs, folded, is_plain
from unswayed.kept.rules.boosters import native
from unswayed.kept.rules.external import UserRule
from unswayed.kept.rules.replica import Replica
from unswayed.kept.rules.shortcuts import shortcut_of

_SAME = 1e-5  # in probability, since XGBoost adds its trees up in single precision
_AT_ONCE = 2**14  # cases, which bounds the memory that a wide encoding takes
_DRAWS, _BLANKS = 2048, 0.1
_WRAPPED = {  # the attribute that holds the estimator whose probabilities a wrapper passes on
    "sklearn.FrozenEstimator": "estimator",
    "sklearn.GridSearchCV": "best_estimator_",
    "sklearn.RandomizedSearchCV": "best_estimator_",
    "sklearn.FixedThresholdClassifier": "estimator_",
    "sklearn.TunedThresholdClassifierCV": "estimator_",
}


def replicated(rule: UserRule, takes_blank: np.ndarray, rows: Cases) -> UserRule:
    """The rule, with a replica if one matches its model in these complete cases and in others drawn from them.

    Whatever goes wrong in reading a model, as with a library's new format, leaves it to be called.
    """
    from unswayed.kept.rules.tripwires import Tripped

    with suppress(Exception, Tripped), warnings.catch_warnings(action="ignore"), rule.configured():
        steps, estimator = _unwrapped(native(rule.model))
        dump, drawn = dump_of(estimator), _drawn(rows, takes_blank)
        parts = [drawn, *(rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE))]
        classes = np.array(rule.model.classes_) if hasattr(rule.model, "classes_") else None
        for model, called in _models(Inputs(rule.layout, tuple(steps), dump), drawn):
            trial = replace(rule, replica=Replica(model, dump.link, classes, rule.layout, takes_blank, called))
            if all(_agree(rule, trial, cases) for cases in parts):
                return _with_shortcut(trial, drawn)
    return rule


def _with_shortcut(rule: UserRule, cases: Cases) -> UserRule:
    """The rule with its model's shortcut, if that gives the very same numbers in these cases."""
    if (shortcut := shortcut_of(rule.model, rule.layout)) is None:
        return rule
    trial = replace(rule, shortcut=shortcut)
    with suppress(InputError):  # An array may be refused.
        both: Any = rule.decide(cases, is_real=True), trial.by_shortcut(cases)
        if all(map(np.array_equal, *both)):
            return trial
    return rule


def _drawn(rows: Cases, takes_blank: np.ndarray) -> Cases:
    """Rows with ever more of their results drawn anew, each value as likely as any other, and some made blank."""
    rng, shares = np.random.default_rng(0), np.linspace(0, 1, _DRAWS)[:, None]
    others = np.column_stack([rng.choice(np.unique(column), _DRAWS) for column in rows.T])
    others[takes_blank & (rng.random(others.shape) < _BLANKS)] = BLANK
    return np.where(rng.random(others.shape) < shares, others, rows[rng.integers(len(rows), size=_DRAWS)])


def _agree(rule: UserRule, trial: UserRule, cases: Cases) -> bool:
    wanted, found = rule.decide(cases), trial.decide(cases)
    return np.array_equal(wanted.outcomes, found.outcomes) and (
        wanted.probabilities is None or bool(abs(wanted.probabilities - found.probabilities).max() <= _SAME)
    )


def _models(inputs: Inputs, cases: Cases) -> list[tuple[Trees | Linear, Inputs | None]]:
    """The models to try: one that calls nothing; then, for trees, one that still calls the steps before them."""
    models: list[tuple[Trees | Linear, Inputs | None]] = []
    with suppress(Exception):  # A step may refuse the made-up cases.
        models += [(folded(inputs, cases), None)] if all(map(is_plain, inputs.steps)) else []
    return [*models, (inputs.dump.model, inputs)] if isinstance(inputs.dump.model, Trees) else models


def _unwrapped(model: Any) -> tuple[list[Any], Any]:
    """The transformers that a case goes through, and the estimator at their end."""
    if class_of(model) == "sklearn.Pipeline":
        *first, last = (step for _, step in model.steps if step not in (None, "passthrough"))
        steps, estimator = _unwrapped(last)
        return [*first, *steps], estimator
    if class_of(model) in _WRAPPED and getattr(model, "response_method", "auto") != "decision_function":
        return _unwrapped(getattr(model, _WRAPPED[class_of(model)]))
    return [], model
