"""Round cut-offs, and the names of the bins between them."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

from unswayed.core.errors import InputError, listed
from unswayed.core.values import plain_value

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


def is_rising(numbers: Iterable[float]) -> bool:
    """Whether each number is above the one before."""
    return all(low < high for low, high in pairwise(numbers))


def bin_names(cutoffs: Sequence[float]) -> tuple[str, ...]:
    """A name for each bin, which holds its lower cut-off and not its upper one.

    >>> bin_names([40, 62.5])
    ('<40', '40..62.5', '>=62.5')
    """
    texts = [repr(float(cutoff)).removesuffix(".0") for cutoff in cutoffs]
    if not texts:
        return ("any",)
    return (f"<{texts[0]}", *(f"{low}..{high}" for low, high in pairwise(texts)), f">={texts[-1]}")


def checked_labels(labels: Sequence[Any], bands: int) -> tuple[Any, ...]:
    """The names of so many bands, which must differ both as values, as True and 1 do not, and as texts."""
    names = tuple(map(plain_value, labels))
    is_plain = all(isinstance(name, str | Real) and name == name for name in names)
    if not (is_plain and len(names) == len({*names}) == len({*map(str, names)}) == bands):
        raise InputError(f"There are {bands} bands, and each needs a label of its own; not [{listed(names)}].")
    return names
