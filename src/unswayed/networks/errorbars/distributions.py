"""From moments to intervals: a Beta on the probability, or a skewed normal on its log-odds."""

import numpy as np

from unswayed.core.odds import cut_of, least_reaching, logistic
from unswayed.networks.errorbars.query import Query, Spread

NO_VARIANCE = 1e-24  # of log-odds: less is the square of a rounding error
_NO_SPREAD = 1e-15  # a variance below this share of the most possible is rounding, and no Beta can be fitted to it
_LEAST_VARIATION = 1e-8  # stands in for 0, where the log-normal is a normal and its formula is 0 / 0
_LOGISTIC_NODES = np.linspace(-20, 20, 41)[:, None]


def normal_quadrature(reach: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A column of evenly spaced nodes, and the weights that make a sum over them a mean under the standard normal."""
    nodes = np.linspace(-reach, reach, count)
    densities = np.exp(-(nodes**2) / 2)
    return nodes[:, None], densities / densities.sum()


_NORMAL_NODES, _NORMAL_WEIGHTS = normal_quadrature(7, 41)


def beta_spread(query: Query, mean: np.ndarray, complement: np.ndarray, variance: np.ndarray) -> Spread:
    """The Beta distribution with these moments. `complement` is 1 - `mean`, without the rounding.

    No probability has a variance above mean * complement. A larger one is cut to that, with the interval 0 to 1.
    """
    from scipy.special import betainc, betaincinv

    most, tail = mean * complement, (1 - query.coverage) / 2
    is_regular = (variance < most) & (variance > _NO_SPREAD * most)
    if is_regular.all():
        size = most / variance - 1
        a, b = mean * size, complement * size
        lower, upper = betaincinv(a, b, [[tail], [1 - tail]])
        return Spread(mean, variance, lower, upper, betainc(a, b, least_reaching(query.threshold)))
    is_wide = (variance >= most) & (most > 0)
    spread = Spread(
        mean.copy(),
        np.minimum(variance, most),
        np.where(is_wide, 0.0, mean),
        np.where(is_wide, 1.0, mean),
        np.where(is_wide, complement, mean < least_reaching(query.threshold)),
    )
    regular = beta_spread(query, mean[is_regular], complement[is_regular], variance[is_regular])
    for whole, values in zip(spread, regular, strict=True):
        whole[is_regular] = values
    return spread


def log_odds_spread(query: Query, centre: np.ndarray, variance: np.ndarray, third: np.ndarray) -> Spread:
    """The probability whose log-odds have these three cumulants and a shifted log-normal distribution.

    That is offset + scale * expm1(shape * z) / shape for a standard normal z: a normal as the skewness goes to 0.
    """
    from scipy.special import ndtr, ndtri

    is_certain = ~np.isfinite(centre) | (variance < NO_VARIANCE)
    deviation = np.sqrt(np.where(is_certain, 1.0, variance))
    skewness = np.clip(np.where(is_certain, 0.0, third) / deviation**3, -3, 3)
    variation = 2 * np.sinh(np.arcsinh(skewness / 2) / 3)  # solves v³ + 3v = skewness
    variation = np.where(np.abs(variation) < _LEAST_VARIATION, _LEAST_VARIATION, variation)
    shape = np.sign(variation) * np.sqrt(np.log1p(variation**2))
    stretch = deviation / variation * np.exp(-(shape**2) / 2)
    offset = np.where(is_certain, 0.0, centre) - stretch * np.expm1(shape**2 / 2)

    def at(z: np.ndarray) -> np.ndarray:
        return logistic(offset + stretch * np.expm1(shape * z))

    def below(log_odds: np.ndarray | float, cases: np.ndarray | slice) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return ndtr(np.log1p(np.maximum((log_odds - offset[cases]) / stretch[cases], -1)) / shape[cases])

    values = at(_NORMAL_NODES)
    mean = _NORMAL_WEIGHTS @ values
    spread = _NORMAL_WEIGHTS @ (values - mean) ** 2
    if (steep := np.flatnonzero((deviation > 4) & (np.abs(offset) < 5 * deviation))).size:
        # The logistic is a step on this scale, so integrate its slope against the distribution function instead.
        levels, above = logistic(_LOGISTIC_NODES[:, 0]), 1 - below(_LOGISTIC_NODES, steep)
        mean[steep] = np.minimum((levels * (1 - levels)) @ above, 1)
        spread[steep] = np.maximum((2 * levels**2 * (1 - levels)) @ above - mean[steep] ** 2, 0)
    lower, upper = at(ndtri((1 - query.coverage) / 2) * np.array([[1.0], [-1.0]]))
    doubtful = (np.minimum(mean, 1), spread, lower, upper, below(cut_of(query.threshold), slice(None)))
    point = logistic(centre)
    certain = (point, np.zeros(1), point, point, centre < cut_of(query.threshold))
    return Spread(*(np.where(is_certain, one, other) for one, other in zip(certain, doubtful, strict=True)))
