"""A population for rows that count for more or less than one case.

Its components are fitted to each row once, so no heavy row gets one to itself, or shows through one, in a file. The
weights only say how common each component is.
"""

from dataclasses import replace

import numpy as np

from unswayed.kept.populations.mixture import MOST_ROWS, Mixture

_AT_ONCE = 500  # rows, whose causes in each copula are held together
_EM_STEPS = 6  # with fewer, components of mixed outcomes keep too much; with many, a few would take all the weight


def weighed(population: Mixture, values: np.ndarray, weights: np.ndarray | None) -> Mixture:
    """The population of these rows, with each component as much more common as its own rows are heavier."""
    if weights is None:
        return population
    # Evenly spaced in the running weight, a sample has every heavy row. Each pick stands for the same weight.
    count, running = min(len(values), MOST_ROWS), weights.cumsum()
    if count < len(values):
        picks = running.searchsorted((np.arange(count) + 0.5) * running[-1] / count)
        rows, heavy = np.unique(picks, return_counts=True)
        values, amounts = values[rows], np.array([heavy, heavy / weights[rows]])
    else:
        amounts = np.array([weights, np.ones(count)])
    parts = [population.support.known(values[start : start + _AT_ONCE]) for start in range(0, len(values), _AT_ONCE)]

    def shares(usual: np.ndarray, belonging: list[np.ndarray]) -> np.ndarray:
        weighted, plain = (_refitted(np.vstack(belonging), usual, own / own.sum()) for own in amounts)
        return (scaled := usual * weighted / plain) / scaled.sum()

    classes, copulas = population.classes, population.copulas
    classes = replace(classes, weights=shares(classes.weights, [*map(classes.posterior, parts)]))
    if copulas is not None:
        copulas = replace(copulas, weights=shares(copulas.weights, [copulas.posterior(known)[0] for known in parts]))
    return replace(population, classes=classes, copulas=copulas)


def _refitted(belonging: np.ndarray, usual: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The components' weights by EM, for rows of these `shares` with this `belonging` under the `usual` weights."""
    factors = np.ones(len(usual))
    for _ in range(_EM_STEPS):
        factors = (factors * ((shares / (belonging @ factors)) @ belonging) + np.finfo(float).eps) / usual
    return usual * factors
