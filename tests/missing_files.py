"""Two rules that decline an applicant without a file, though their protocols seldom ask for one."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from uncalibrated import uncalibrated

import unswayed as us

LEVELS = {"approve": 0.9, "decline": 0.9}


class Lender:
    """A logistic model with a heavy weight for a missing file, and an exception that no probe finds."""

    classes_ = np.array(["approve", "decline"])

    def predict_proba(self, rows):
        log_odds = 3 * rows.debt + (0.3 * rows.file).fillna(9) + 0.1 * rows.arrears + 20 * (rows.debt == -1.2345)
        return 1 / (1 + np.exp(np.clip(np.column_stack([log_odds, -log_odds]), -99, 99)))

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def by_arrears(rows):
    return np.where((rows.arrears > 0) | rows.file.isna(), "decline", "approve")


def applicants():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(2000, 2)).round(2), columns=["debt", "file"])
    return rows.assign(file=rows.file.mask(rng.random(2000) < 0.02), arrears=rng.integers(2, size=2000))


@cache
def plan_and_protocol(is_sum):
    rule, rows = (Lender(), applicants()) if is_sum else (by_arrears, applicants()[["arrears", "file"]])
    with warnings.catch_warnings(action="ignore", category=us.InputWarning):
        plan = uncalibrated(us.keep(rule, rows)).plan(stop_at=LEVELS)
        return plan, plan.protocol(max_nodes=30)
