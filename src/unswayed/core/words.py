"""Numbers and lists of names, as a sentence has them."""

from collections.abc import Iterable

from unswayed.core.percentages import percent


def amount(cost: float) -> str:
    """A cost, without the noise of a floating-point sum.

    >>> amount(0.1 + 0.2), amount(1250000.0)
    ('0.3', '1,250,000')
    """
    return f"{cost:,.10g}"


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 test" and "2 tests"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Iterable[str], word: str = "and") -> str:
    """A list of names, as in "a, b and c"."""
    *first, last = [*names] or ["no test"]
    return f"{', '.join(first)} {word} {last}" if first else last


def chance(probability: float) -> str:
    """A threshold or a level, as the user would write it."""
    text = f"{100 * probability:.6g}%"
    return percent(probability) if text == "100%" else text
