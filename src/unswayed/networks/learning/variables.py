"""The node for a column: its categories, or its numbers in bins or as a Gaussian."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np

from unswayed.core.bins import bin_names
from unswayed.core.errors import InputError, listed
from unswayed.networks import Discrete, Gaussian, Node
from unswayed.networks.learning.bins import quantile_cutoffs
from unswayed.networks.learning.options import BY_OUTCOME, GUIDED, USUAL_BINS, Options
from unswayed.tables.judging import JudgedColumn
from unswayed.tables.profiles import EXACT_NUMBERS, ColumnProfile


@dataclass(frozen=True)
class FittedColumn:
    """A column that is used. `reader` is a node without parents that turns its cells into codes.

    One that `is_overfitted` has all its cuts from the outcome of the rows that are counted, so no error bar would hold.
    """

    reader: Node
    mean: float
    deviation: float
    is_overfitted: bool

    @property
    def size(self) -> int:
        """The number of states; 0 for a Gaussian."""
        return len(self.reader.states)


def make_variable(
    column: JudgedColumn, options: Options, by_outcome: tuple[float, ...] = ()
) -> tuple[FittedColumn, str]:
    """The variable for a column, and a sentence that says what it is. `by_outcome` are cut-offs found for it."""
    plain, moments = column.variable, column.profile.moments
    name, states, cutoffs, made = plain.name, plain.states, None, column.made
    bins = options.bins_of(name)
    if not states and bins is None:
        made = f"a Gaussian number with mean {moments.mean:.4g} and deviation {moments.deviation:.4g}"
    elif not states:
        cutoffs, made = _binned(column.profile, bins, by_outcome)
        states = bin_names(cutoffs)
        if column.is_target and bisect_right(cutoffs, moments.low) >= bisect_right(cutoffs, moments.high):
            raise InputError(f"The target {name!r} has only one class: all its values fall in the same bin.")
    reader: Node
    if states:
        table = np.full(len(states), 1 / len(states))
        reader = Discrete(name, states, (), table, None, cutoffs, plain.missing, plain.facts)
    else:
        standard = np.zeros(1), np.zeros((1, 1)), np.array(1.0), np.array(np.inf)
        reader = Gaussian(name, (), (), *standard, plain.missing, plain.facts)
    return FittedColumn(reader, moments.mean, moments.deviation, bins == BY_OUTCOME and bool(by_outcome)), column.note(
        made
    )


def _binned(profile: ColumnProfile, bins: Any, by_outcome: tuple[float, ...]) -> tuple[tuple[float, ...], str]:
    """A measurement's cut-offs, and the words for them in its note."""
    if isinstance(bins, tuple):
        cutoffs, how = bins, "at the given cut-offs"
    elif by_outcome and bins == BY_OUTCOME:
        cutoffs, how = by_outcome, "that follow the outcome, which leaves the model without error bars"
    else:
        count = USUAL_BINS if bins in GUIDED else bins
        cutoffs = quantile_cutoffs(profile.histogram, count)
        if profile.histogram.shift:
            how = f"at approximate quantiles (it has over {EXACT_NUMBERS:,} different values)"
        else:
            how = "at its quantiles" + (f" (ties leave no room for {count})" if len(cutoffs) + 1 < count else "")
        how += ", since no cut follows the outcome" if bins == BY_OUTCOME else ""
        how += f" and at {'cuts that follow' if by_outcome[1:] else 'a cut that follows'} the outcome" * bool(
            by_outcome
        )
        cutoffs = tuple(sorted((*cutoffs, *by_outcome)))
    return cutoffs, f"a number in {len(cutoffs) + 1} bins {how}: {listed(bin_names(cutoffs))}"
