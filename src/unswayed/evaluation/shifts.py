"""Telling, test by test, that a table is not like the one that was learned from."""

from collections.abc import Iterator, Sequence

import numpy as np

from unswayed.core.percentages import percent
from unswayed.engines.problem import Coverage

MORE_BLANK = 0.2  # of the rows
MOVED = 0.2  # the share of the rows that would have to change their result for the two tables to be alike
_MOVED_MEAN = 0.5  # in standard deviations
_CHANCE = 1e-3  # of such a difference between two samples of one population; it is small since the tests are many
_FEWEST = 10  # results


def blank_note(name: str, is_blank: np.ndarray, usual: Coverage) -> Iterator[str]:
    if (share := float(is_blank.mean())) - (usual.blank or 0.0) >= MORE_BLANK:
        before = "" if usual.blank is None else f", against {percent(usual.blank, 0)} in training"
        yield f"{name!r} is {'mostly' if share > 0.5 else 'often'} blank: in {percent(share, 0)} of the rows{before}."


def _worth(count: int, usual: Coverage) -> float:
    """The size of one sample that strays from its population as far as these two do from each other."""
    return count if usual.rows is None else count * usual.rows / (count + usual.rows)


def shares_note(
    name: str, results: Sequence[str], counts: np.ndarray, shares: np.ndarray, usual: Coverage
) -> Iterator[str]:
    """`counts` of each result here, and their `shares` in training. The test is Pearson's."""
    from scipy.stats import chi2

    if (count := int(counts.sum())) < _FEWEST or np.abs(gaps := counts / count - shares).sum() / 2 < MOVED:
        return
    statistic = _worth(count, usual) * (gaps**2 / np.maximum(shares, 1 / count)).sum()
    if chi2.sf(statistic, len(shares) - 1) < _CHANCE:
        most = int(gaps.argmax())
        yield _shifted(name, f"it is {results[most]}", counts[most] / count, shares[most])


def numbers_note(name: str, values: np.ndarray, typical: np.ndarray, usual: Coverage) -> Iterator[str]:
    """`values` here, and `typical` ones of training. The test is Kolmogorov and Smirnov's."""
    from scipy.stats import ks_2samp, kstwobign

    if min(len(values), len(typical)) < _FEWEST:
        return
    gap = ks_2samp(values, typical, method="asymp")
    if gap.statistic >= MOVED and kstwobign.sf(gap.statistic * np.sqrt(_worth(len(values), usual))) < _CHANCE:
        edge = gap.statistic_location
        yield _shifted(name, f"it is {edge:.4g} or less", (values <= edge).mean(), (typical <= edge).mean())


def quantiles_note(name: str, values: np.ndarray, quantiles: Sequence[float], levels: Sequence[float]) -> Iterator[str]:
    """As `numbers_note`, where only some quantiles of training are known.

    There, at least its level lay at or below a quantile, and at most its level below it.
    """
    from scipy.stats import kstwobign

    if len(values) < _FEWEST or not quantiles:
        return
    gaps = [
        gap
        for edge, level in zip(quantiles, levels, strict=True)
        for gap in (
            ((values < edge).mean() - level, f"below {edge:.4g}", level),
            ((values > edge).mean() - (1 - level), f"above {edge:.4g}", 1 - level),
        )
    ]
    gap, side, most = max(gaps)
    if gap >= MOVED and kstwobign.sf(gap * np.sqrt(len(values))) < _CHANCE:
        yield _shifted(name, f"it is {side}", most + gap, most, "at most")


def mean_note(name: str, values: np.ndarray, typical: np.ndarray, usual: Coverage) -> Iterator[str]:
    """For a model that has kept a measurement's mean and spread, and not its shape."""
    from scipy.stats import norm

    if len(values) < _FEWEST or (gap := abs(values.mean() - typical.mean()) / typical.std()) < _MOVED_MEAN:
        return
    if 2 * norm.sf(gap * np.sqrt(_worth(len(values), usual))) < _CHANCE:
        yield (
            f"{name!r} is distributed otherwise than in training: its mean is {values.mean():.3g} here, against "
            f"about {typical.mean():.3g}."
        )


def _shifted(name: str, event: str, here: float, there: float, bound: str = "about") -> str:
    return (
        f"{name!r} is distributed otherwise than in training: {event} in {percent(here, 0)} of the results here, "
        f"against {bound} {percent(there, 0)}."
    )
