"""How much a model file may ask for. Each limit is checked before the memory is taken."""

from unswayed.core.errors import TooLarge

LIMITS = {
    "bytes": 100_000_000,  # after decompression
    "probabilities": 20_000_000,  # in all tables, once default rows and noisy gates are spelled out
    "variables": 100_000,
    "states": 1_000_000,  # of all variables
    "parents of a variable": 30,
    "labelled rows": 1_000_000,
    "words": 10_000_000,
    "XML tags and attributes": 1_000_000,
    "JSON lists, objects and texts": 2_000_000,
    "levels of nesting": 64,
}


def check_limit(place: str, what: str, amount: int) -> None:
    """Refuse an `amount` that is past the limit on `what`."""
    if amount > LIMITS[what]:
        raise TooLarge(f"{place}: The model is past the limit of {LIMITS[what]:,} {what}.")
