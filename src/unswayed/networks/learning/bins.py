"""The cut-offs of bins that hold like shares of the rows."""

from collections.abc import Sequence

import numpy as np

from unswayed.core.bins import round_between
from unswayed.tables.profiles import Histogram

_TIED_SHARE = 1e-10  # so that a tie between two gaps goes to the lower, whatever the rounding in the sums


def quantile_cutoffs(histogram: Histogram, bins: int) -> tuple[float, ...]:
    """For each k, a round number in the gap between values whose share of the weight below is nearest to k / bins.

    Equal values are never parted, so ties can leave fewer bins; no bin is empty.
    """
    values = histogram.values.tolist()
    if len(values) <= bins:
        gaps: Sequence[int] = range(len(values) - 1)
    else:
        below = np.cumsum(histogram.weights)[:-1] / histogram.weights.sum()
        wanted = np.arange(1, bins) / bins - _TIED_SHARE
        gaps = np.unique(np.searchsorted((below[:-1] + below[1:]) / 2, wanted)).tolist()
    return tuple(round_between(values[gap], values[gap + 1]) for gap in gaps)
