"""A classifier whose log-odds are any function of the rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Classifier:
    log_odds: Callable
    classes_ = np.array([False, True])

    def predict_proba(self, rows):
        chances = expit(np.asarray(self.log_odds(rows), float))
        return np.column_stack([1 - chances, chances])

    def predict(self, rows):
        return self.predict_proba(rows)[:, 1] > 0.5
