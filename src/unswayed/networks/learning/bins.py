"""Cut-offs and the names of the bins between them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from unswayed.tables.profiles import Histogram

_TIED_SHARE = 1e-10  # so that a tie between two gaps goes to the lower, whatever the rounding in the sums
_JUST_UNDER = 1e-9  # of a logarithm, so that a gap of 0.0999... from rounding has the decimals of 0.1
_WIDEST_GAP = 1e300  # stands in for one that overflows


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


def round_between(low: float, high: float) -> float:
    """A number with few digits near the middle, above `low` and at most `high`.

    >>> round_between(50, 51), round_between(3, 100), round_between(0.31234, 0.31871)
    (51.0, 50.0, 0.316)
    """
    places = -math.floor(math.log10(min(high - low, _WIDEST_GAP)) + _JUST_UNDER)
    cutoff = round(low / 2 + high / 2, places) + 0.0
    return cutoff if low < cutoff <= high else float(high)


def bin_names(cutoffs: Sequence[float]) -> tuple[str, ...]:
    """A name for each bin, which holds its lower cut-off and not its upper one.

    >>> bin_names([40, 62.5])
    ('<40', '40..62.5', '>=62.5')
    """
    texts = [repr(float(cutoff)).removesuffix(".0") for cutoff in cutoffs]
    if not texts:
        return ("any",)
    return (f"<{texts[0]}", *(f"{low}..{high}" for low, high in pairwise(texts)), f">={texts[-1]}")
