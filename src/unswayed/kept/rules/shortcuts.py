"""A quicker way to a boosted model's own answer for one case.

LightGBM and XGBoost take many times longer to read a frame of one row than to go through their trees. Both also take
a plain array, and for columns of doubles and whole numbers that is what they make of the frame.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unswayed.core.decider import BLANK
from unswayed.core.schema import ENDLESS, Cases
from unswayed.kept.rules.boosters import native
from unswayed.kept.rules.layout import Layout

_AS_DOUBLES = {"float64", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))}


@dataclass(frozen=True, eq=False)
class _LightRegressor:
    """LightGBM's `estimator` by its booster, since it warns of an array and gathers its parameters at each call."""

    estimator: Any

    def predict(self, array: np.ndarray) -> np.ndarray:
        return self.estimator.booster_.predict(array, num_threads=1)


class _LightClassifier(_LightRegressor):
    def predict_proba(self, array: np.ndarray) -> np.ndarray:
        output = super().predict(array)
        return output if output.ndim == 2 else np.array([1 - output, output]).T

    def predict(self, array: np.ndarray) -> np.ndarray:
        return self.estimator.classes_[self.predict_proba(array).argmax(axis=1)]


_THROUGH_BOOSTER = {
    "lightgbm.sklearn.LGBMClassifier": _LightClassifier,
    "lightgbm.sklearn.LGBMRegressor": _LightRegressor,
}
_AS_THEY_ARE = {
    *("lightgbm.basic.Booster", "xgboost.core.Booster"),
    *("xgboost.sklearn.XGBClassifier", "xgboost.sklearn.XGBRegressor"),
}


def shortcut_of(model: Any, layout: Layout) -> Any:
    """The model as one that is called with `array_of` its cases, or None. It has yet to be checked."""
    if layout.unread or any(own.levels is not None or own.dtype not in _AS_DOUBLES for own in layout.columns):
        return None
    kind = f"{type(native(model)).__module__}.{type(native(model)).__name__}"
    return _THROUGH_BOOSTER[kind](model) if kind in _THROUGH_BOOSTER else model if kind in _AS_THEY_ARE else None


def array_of(cases: Cases) -> np.ndarray:
    """Complete cases as the numbers that a rule's table holds."""
    if (is_plain := np.abs(cases) < ENDLESS).all():
        return cases
    return np.where(is_plain, cases, np.where(cases == BLANK, np.nan, np.copysign(np.inf, cases)))
