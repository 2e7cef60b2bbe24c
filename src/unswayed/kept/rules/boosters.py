"""A native `Booster` of LightGBM or XGBoost, behind the methods that scikit-learn's estimators have.

Its objective says what its `predict` gives: one probability, one for each class, a class, or any number.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

PROBABILITY_OBJECTIVES = {  # LightGBM's, then XGBoost's
    *("binary", "cross_entropy", "multiclass", "multiclassova"),
    *("binary:logistic", "reg:logistic", "multi:softprob"),
}


@dataclass(frozen=True, eq=False)
class Booster:
    """A booster whose `output` is taken as it is. Its columns have no names if it was trained on an array."""

    native: Any
    output: Callable[[Any], np.ndarray]
    feature_names_in_: list[str] | None
    n_features_in_: int

    def predict(self, table: Any) -> np.ndarray:
        if table.shape[1] != self.n_features_in_:  # XGBoost would take the missing ones for blanks.
            raise ValueError(f"The booster was trained on {self.n_features_in_} columns, not {table.shape[1]}.")
        return self.output(table)


@dataclass(frozen=True, eq=False)
class ClassifyingBooster(Booster):
    """A booster that gives probabilities. Its classes are numbered from 0, as they were in training."""

    classes_: range = field(kw_only=True)

    def predict_proba(self, table: Any) -> np.ndarray:
        output = super().predict(table).astype(float)
        return output if output.ndim == 2 else np.column_stack([1 - output, output])

    def predict(self, table: Any) -> np.ndarray:
        return self.predict_proba(table).argmax(axis=1)


def _wrapped(objective: str, classes: int, *parts: Any) -> Booster:
    if objective not in PROBABILITY_OBJECTIVES:
        return Booster(*parts)
    return ClassifyingBooster(*parts, classes_=range(max(classes, 2)))


def _lightgbm(native: Any) -> Booster:
    header = native.dump_model(num_iteration=1)
    objective = header.get("objective", "custom").split()[0]
    return _wrapped(objective, header["num_class"], native, native.predict, native.feature_name(), native.num_feature())


def _xgboost(native: Any) -> Booster:
    learner, output = json.loads(native.save_config())["learner"], partial(_xgboost_output, native)
    objective, classes = learner["objective"]["name"], int(learner["learner_model_param"]["num_class"])
    return _wrapped(objective, classes, native, output, native.feature_names, native.num_features())


def _xgboost_output(native: Any, table: Any) -> np.ndarray:
    import xgboost

    return native.predict(xgboost.DMatrix(table, enable_categorical=True), validate_features=False)


_READERS = {"lightgbm.basic.Booster": _lightgbm, "xgboost.core.Booster": _xgboost}


def as_estimator(model: Any) -> Any:
    """A native booster with an estimator's methods, and any other model as it is."""
    for kind in type(model).__mro__:
        if reader := _READERS.get(f"{kind.__module__}.{kind.__name__}"):
            return reader(model)
    return model


def native(model: Any) -> Any:
    """The model as the user gave it."""
    return model.native if isinstance(model, Booster) else model
