"""A model from each test's published sensitivity and specificity."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, checked_number
from unswayed.core.spelling import options_spelled
from unswayed.core.values import as_number
from unswayed.networks import Discrete, Network
from unswayed.tables.records import Record, read_records

_TARGET = "condition"
_RATES, _SIZES = ("sensitivity", "specificity"), ("n_present", "n_absent")


@options_spelled("reading")
def from_accuracies(frame: Any, *, prevalence: float, reading: Mapping[str, Any] | None = None) -> Network:
    """A naive Bayes model of "condition" (present, absent), with a variable (positive, negative) for each test.

    `frame` is a table or a path with the columns test, sensitivity and specificity. The optional n_present and
    n_absent are the numbers of people with and without the condition in each test's study; they give error bars.
    `reading` holds options of `read_table`.

    >>> from_accuracies({"test": ["swab"], "sensitivity": [0.9], "specificity": [0.8]}, prevalence=0.1).variables
    {'condition': ('present', 'absent'), 'swab': ('positive', 'negative')}
    """
    prevalence = checked_number("prevalence", prevalence, 0, 1, ends="()")
    records = read_records(frame, "accuracies", ("test", *_RATES), _SIZES, reading)
    nodes = {_TARGET: Discrete(_TARGET, ("present", "absent"), (), np.array([prevalence, 1 - prevalence]))}
    notes = [f"{_TARGET!r} is the target, present with the given prevalence {prevalence:g}."]
    for (where, record), rates in zip(records, _rates(records), strict=True):
        name = record["test"]
        if name in nodes:
            raise InputError(
                f"The name {name!r} in {where} is taken by {'the target' if name == _TARGET else 'a test'}."
            )
        sizes = np.array([_size(record[column], f"{column} of {name!r} in {where}") for column in _SIZES])
        # A study that saw no error has not shown that there is none: half a case keeps the rate off 0 and 1.
        kept = np.where((rates == 0) | (rates == 1), np.abs(rates - 0.5 / (sizes + 1)), rates)
        table = np.array([[kept[0], 1 - kept[0]], [1 - kept[1], kept[1]]])
        nodes[name] = Discrete(name, ("positive", "negative"), (_TARGET,), table, sizes + (kept != rates))
        parts = [
            f"{column} {rate:.4g}" + (f" (from {size:g} cases)" if np.isfinite(size) else "")
            for column, rate, size in zip(_RATES, kept, sizes, strict=True)
        ]
        notes.append(f"{name!r} has {parts[0]} and {parts[1]}.")
    return Network(tuple(nodes.values()), _TARGET, tuple(nodes)[1:], notes=tuple(notes))


def _rates(records: list[Record]) -> np.ndarray:
    """Each test's two rates as shares. Numbers without a % sign are percentages only if all of them are above 1."""
    rates, bare, places = [], [], []
    for where, record in records:
        for column in _RATES:
            what, text = f"{column} of {record['test']!r} in {where}", str(record[column]).strip()
            has_sign = text.endswith("%")
            number = as_number(text[:-1].replace(",", ".") if has_sign else text)
            if number is None or not 0 <= number <= 100:
                found = "it is missing" if record[column] is None else f"it is {text!r}"
                raise InputError(f"The {what} must be a share such as 0.85, or a percentage such as 85%; {found}.")
            rates.append(number)
            bare.append(not has_sign)
            places.append(f"the {what} is {text}")
    numbers, is_bare = np.array(rates), np.array(bare)
    large, small = is_bare & (numbers > 1), is_bare & (numbers <= 1)
    if large.any() and (small & (numbers > 0)).any():
        raise InputError(
            f"Shares and percentages are mixed: {places[large.argmax()]}, but "
            f"{places[(small & (numbers > 0)).argmax()]}. Write them all one way, or give percentages a % sign."
        )
    if large.any() and numbers[large].max() < 2:
        raise InputError(f"A share cannot be above 1, but {places[large.argmax()]}. Give percentages a % sign.")
    return np.where(small, numbers, numbers / 100).reshape(-1, 2)


def _size(cell: Any, what: str) -> float:
    """The size of a study; infinite where none is given, which makes the rate fixed."""
    if cell is None:
        return np.inf
    number = as_number(cell)
    return checked_number(what, cell if number is None else number, 1, ends="[)")
