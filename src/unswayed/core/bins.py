"""Round cut-offs, and the names of the bins between them."""

import math
from collections.abc import Sequence
from itertools import pairwise

_JUST_UNDER = 1e-9  # of a logarithm, so that a gap of 0.0999... from rounding has the decimals of 0.1
_WIDEST_GAP = 1e300  # stands in for one that overflows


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
