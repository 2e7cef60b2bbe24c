"""A stage's forecast of the rule's own margins, and of how far it will miss them.

Every example has a margin to teach, while its decision teaches little unless it lies near the boundary. So trees that
are fitted to margins learn much more from the same rows.
"""

from typing import NamedTuple

import numpy as np

from unswayed.core.stages import Booster
from unswayed.policies.rounds.binning import Binned
from unswayed.policies.rounds.boosting import Growth, booster_of
from unswayed.policies.rounds.efforts import Effort
from unswayed.policies.rounds.examples import Examples
from unswayed.policies.rounds.losses import SharpnessLoss, SquareLoss

_LEAST_MISS = 0.01  # that is reckoned with, in the unit by which the margins vary
_FLAT = 1e-6  # Margins do not vary along an axis with less than this share of the greatest spread.
_LESSON_RATE = 0.25
_LESSON_PENALTY, _MARGIN_PENALTY, _SHARPNESS_PENALTY = 5.0, 40.0, 100.0  # in rows


class Margins(NamedTuple):
    """The margins of the examples and then of the lessons, as ``places @ axes + centre``, with those rows `binned`.

    They are in the unit by which they vary, and the first outcome's is 0. Those of any bands vary along one axis.
    """

    places: np.ndarray
    axes: np.ndarray
    centre: np.ndarray
    binned: Binned

    @classmethod
    def of(cls, examples: Examples, binned: Binned) -> "Margins | None":
        if examples.margins is None:
            return None
        margins, count = examples.margins - examples.margins.mean(axis=1, keepdims=True), len(examples.weights)
        shares = examples.weights / examples.weights.sum()
        centre = shares @ margins[:count]
        _, spreads, axes = np.linalg.svd((margins[:count] - centre) * np.sqrt(shares)[:, None], full_matrices=False)
        axes = axes[spreads > _FLAT * spreads[0]]
        places = (margins - centre) @ axes.T / spreads[0]
        return cls(places, axes - axes[:, :1], (centre - centre[0]) / spreads[0], binned.with_rows(examples.lessons))


class MarginForecast:
    """A forecast by trees that are `like` a stage's own. Its `places` and its log-odds, the `scores`, are out of fold.

    The first trees learn from the lessons alone, and later ones mend what those miss in the examples. The scores count
    only for the `share` of the margins' variance that is explained, since a poor forecast's misses have long tails.
    """

    def __init__(self, margins: Margins, like: Growth, weights: np.ndarray, folds: np.ndarray, effort: Effort) -> None:
        (places, axes, centre, binned), count = margins, len(weights)
        self._margins, self._weights = margins, weights
        lessons = like._replace(binned=binned, loss=SquareLoss(places, effort.lessons), start=np.zeros(places.shape))
        lessons = lessons._replace(rate=_LESSON_RATE, penalty=_LESSON_PENALTY, column_share=1.0)
        self._learned, foreseen = lessons.checked(weights, effort.lesson_trees)
        self._placing = like._replace(loss=SquareLoss(places[:count]), start=foreseen[:count], penalty=_MARGIN_PENALTY)
        self._placing_trees, self.places = self._placing.cross_fitted(weights, folds, effort.margin_trees)
        expected = self.places @ axes + centre
        ends = np.take_along_axis((places[:count] - self.places) @ axes, np.argsort(expected, axis=1)[:, -2:], axis=1)
        misses = np.abs(ends[:, 1] - ends[:, 0]) + _LEAST_MISS  # of the gap between the two likeliest outcomes
        start = np.full((count, 1), -np.log(np.average(misses, weights=weights)))
        self._sharpening = like._replace(loss=SharpnessLoss(misses), start=start, penalty=_SHARPNESS_PENALTY)
        self._sharpening_trees, sharpness = self._sharpening.cross_fitted(weights, folds, effort.sharpness_trees)
        left = self._placing.loss.mean(self.places, weights) / self._placing.loss.mean(0 * self.places, weights)
        self.share = max(1 - left, 0.0)
        self.scores = self.share * expected * np.exp(sharpness)

    def boosters(self, slope: float) -> tuple[Booster, Booster]:
        """The margins and the sharpness of a `Scorer`, from all examples, for so many times the log-odds."""
        _, axes, centre, binned = self._margins
        placing = self._learned + self._placing.grown(self._weights, self._placing_trees)[0]
        sharpening = self._sharpening.grown(self._weights, self._sharpening_trees)[0]
        scale = slope * self.share * np.exp(self._sharpening.start[0, 0])
        return (
            booster_of(placing, binned, scale * axes, scale * centre),
            booster_of(sharpening, binned, np.eye(1), np.zeros(1)),
        )
