"""Calibrating a stage: a logistic regression of the full decisions on the scores of trees that have not seen them."""

from typing import NamedTuple

import numpy as np

from unswayed.core.stages import chances_of
from unswayed.policies.rounds.losses import dot, log_loss

_SLOPE_SPREAD = 0.2  # of the slope about the one expected, as a share of that, before any example
_SHIFT_SPREAD = 1.0  # the same of an intercept, in log-odds
_LEAST_SPREAD = 0.01
_MARGIN = 1.0  # standard errors that a careful slope is lowered by


class Scaling(NamedTuple):
    """Turns ``scores[outcome, example]`` into log-odds."""

    slope: float
    intercepts: np.ndarray

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores + self.intercepts[:, None]


class Regression(NamedTuple):
    """Examples of these `weights`, with their `scores` and their `truth`, both by outcome and example."""

    scores: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    starts: np.ndarray

    def likeliest(self, expected: Scaling, slope: float | None = None) -> Scaling:
        """The likeliest scaling, of this `slope` if one is given. One near that `expected` is likelier beforehand."""
        from scipy.optimize import minimize

        targets, usual = np.ascontiguousarray(self.truth * self.weights), np.append(*expected)
        spreads = np.append(_spread(expected), np.full(len(targets), _SHIFT_SPREAD))

        def loss(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            chances = chances_of(Scaling(numbers[0], numbers[1:]).log_odds(self.scores), self.starts)
            misses, strains = chances * self.weights - targets, (numbers - usual) / spreads
            slopes = np.append(dot(misses, self.scores), misses.sum(axis=1)) + strains / spreads
            return log_loss(chances, targets) + strains @ strains / 2, slopes

        bounds = [(slope or 0.0, slope), *[(None, None)] * len(targets)]
        found = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
        return Scaling(found[0], found[1:])

    def careful(self, expected: Scaling) -> Scaling:
        """The `likeliest` scaling among those with a slope that is the lower, the fewer the examples are."""
        scaling, scores = self.likeliest(expected), self.scores
        chances = chances_of(scaling.log_odds(scores), self.starts)
        means = np.add.reduceat(chances * scores, self.starts[:-1])
        information = dot((chances * scores**2).sum(axis=0) - (means**2).sum(axis=0), self.weights)
        return self.likeliest(
            expected, max(scaling.slope - _MARGIN / np.sqrt(information + _spread(expected) ** -2), 0.0)
        )


def _spread(expected: Scaling) -> float:
    return max(_SLOPE_SPREAD * expected.slope, _LEAST_SPREAD)
