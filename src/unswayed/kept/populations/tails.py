"""Values beyond those that the rows show. After n rows, the next passes either end of their range once in n + 1."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from unswayed.core.answers import MOST_ANSWERS
from unswayed.core.errors import InputError
from unswayed.core.schema import ENDLESS, Cases, Variable
from unswayed.core.times import TIMES
from unswayed.kept.rules.rule import Rule

_REACHES = np.array([1.0, 4.0])  # past an end, in means of the excess of the outermost rows
ROWS_AN_ATOM = 1.0  # two for an end, since the components of a common outcome pass on about half of that
_OUTERMOST = 10  # rows
_MOST_AT_AN_OPEN_END = 2  # rows; more of one extreme value show a bound, as a count's zero is
_PROBED_CELLS, _PROBES = 2**18, (1024, 16_384)  # many, since a rule may read a column in a rare branch alone
_SHARE = 0.25  # of a probe's measurements that lie beyond the rows

Limits = Mapping[int, tuple[float, float]]


def _above(ordered: np.ndarray) -> np.ndarray:
    """Values above the rising numbers of a column. They stay whole if those are, and pass neither 0 nor a share's 1."""
    top, outermost = ordered[-1], ordered[-min(_OUTERMOST, len(ordered) // 2) - 1 :]
    bound = 0.0 if top <= 0 else 1.0 if top <= 1 and ordered[0] >= -1 else np.inf
    if ordered[-1 - _MOST_AT_AN_OPEN_END] == top or top == bound:
        return np.empty(0)
    excess = (outermost[1:] - outermost[0]).mean()
    values = np.minimum(top + _REACHES * excess, top + (bound - top) * _REACHES / (_REACHES + 1))
    if not (ordered % 1).any():
        return np.ceil(values)
    return values.round(2 - int(np.floor(np.log10(values[0] - top))))


def beyond(column: np.ndarray) -> np.ndarray:
    """Values past the open ends of a measurement; none for a column with few different values.

    >>> beyond(np.array([0, 0, 0, *range(1, 20)])).tolist()
    [25.0, 41.0]
    """
    ordered = np.sort(column[np.abs(column) < ENDLESS])
    if len(np.unique(ordered)) <= MOST_ANSWERS:
        return np.empty(0)
    values = np.concatenate([0.0 - _above(-ordered[::-1]), _above(ordered)])
    return np.unique(values[np.abs(values) < ENDLESS])


def limits_taken(rule: Rule, variables: Sequence[Variable], values: Cases, cases: Cases) -> Limits:
    """For each measurement, how far `beyond` its `values` the rule still decides. `cases` are the rows without gaps."""

    rng, count = np.random.default_rng(0), int(np.clip(_PROBED_CELLS // cases.shape[1], *_PROBES))

    def takes(ends: Mapping[int, np.ndarray], share: float, count: int) -> bool:
        """Whether the rule decides rows in which this share of each column's cells are at its `ends`."""
        probes = cases[rng.integers(len(cases), size=count)]
        for column, own in ends.items():
            rows = np.flatnonzero(rng.random(count) < share)
            probes[rows, column] = rng.choice(own, len(rows))
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                rule.decide(probes)
        except (InputError, SystemExit):
            return False
        return True

    far = {
        column: beyond(values[:, column])
        for column, variable in enumerate(variables)
        if not variable.states and variable.facts.holds not in TIMES
    }
    far = {column: own for column, own in far.items() if own.size}
    if far and not takes(far, _SHARE, count):
        far = {
            column: own
            if takes({column: own}, 1, count // 4)
            else own[[takes({column: one}, 1, count // 16) for one in own[:, None]]]
            for column, own in far.items()
        }
        far = {column: own for column, own in far.items() if own.size}
        far = far if takes(far, _SHARE, count) else {}
    both = {column: np.append(own, values[np.abs(values[:, column]) < ENDLESS, column]) for column, own in far.items()}
    return {column: (own.min(), own.max()) for column, own in both.items()}


def tails_of(values: Cases, limits: Limits) -> dict[int, np.ndarray]:
    """The values `beyond` these rows, within the `limits` of each column that has them."""
    return {column: np.unique(beyond(values[:, column]).clip(*ends)) for column, ends in limits.items()}
