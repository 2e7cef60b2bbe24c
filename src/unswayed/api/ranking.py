"""Tests ranked one by one, by what each would tell for its cost: for `Decision.rank` and for `diagnose`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unswayed.core.results import Bounded
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting

TIED_DIGITS = 12  # numbers that agree to so many digits keep the model's order, whatever the order of their sums


def ranked(setting: Setting, problem: Problem) -> Any:
    """The frame of `Decision.rank`, which has one guarantee for all its rows."""
    values = problem.information(setting.sampling)
    frame = ranked_tests(setting.names(problem.features), setting.costs_in(problem).alone(), values)
    frame.attrs["guarantee"] = "exact" if (frame.pop("guarantee") == "exact").all() else "sampled"
    return frame


def ranked_tests(names: Sequence[str], costs: np.ndarray, values: Sequence[Bounded]) -> Any:
    """The best for its cost first. A free test that tells anything is infinitely good, and goes by its value."""
    import pandas as pd

    bits = np.array(values, float)
    with np.errstate(divide="ignore"):
        rates = np.divide(bits, costs, out=np.zeros(len(bits)), where=bits > 0)
    columns = {"feature": names, "cost": costs, "value": bits, "value_per_cost": rates}
    return largest_first(pd.DataFrame({**columns, "guarantee": [value.guarantee for value in values]}), rates, bits)


def largest_first(frame: Any, *keys: Any) -> Any:
    """The rows by the first key, then by the next."""
    rounded = [[-float(f"{value:.{TIED_DIGITS}g}") for value in key] for key in reversed(keys)]
    return frame.take(np.lexsort(rounded)).reset_index(drop=True)
