"""Fitting a stage's trees, and calibrating them on the examples that they have not seen."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unswayed.core.decider import Steps
from unswayed.core.folds import dealt
from unswayed.core.outputs import SEVERAL
from unswayed.core.schema import Subset
from unswayed.core.stages import Booster, Scorer, chances_of
from unswayed.engines.calibration import Calibration
from unswayed.policies.rounds.binning import Binned
from unswayed.policies.rounds.boosting import Growth, booster_of
from unswayed.policies.rounds.calibrating import Regression, Scaling
from unswayed.policies.rounds.efforts import ROUGH, Effort
from unswayed.policies.rounds.examples import Examples
from unswayed.policies.rounds.forecasts import MarginForecast, Margins
from unswayed.policies.rounds.losses import LogLoss, SquareLoss, log_loss
from unswayed.policies.walking import verdicts

_PENALTY, _OFFSET_PENALTY = 1.0, 40.0  # on a leaf, in rows. Trees that only correct a forecast have little to learn.
_PROBE_TREES = 10
_NEVER = -60.0  # the log-odds of an outcome that no example has


class Fit(NamedTuple):
    """Any `forecast`, and so many `trees` of a `growth`, whose scores add to the `base`. The `scaling` comes last.

    ``scores[outcome, example]`` are the log-odds from trees that have not seen the example, and have this `loss`.
    """

    forecast: MarginForecast | None
    growth: Growth
    trees: int
    base: np.ndarray
    scaling: Scaling
    scores: np.ndarray
    loss: float


class Learner:
    """Fits stages to `examples`, each just once. `starts` says where the outcomes of each output begin.

    Where all examples are drawn, `shown` is what real rows once showed of the population's SDPs.
    """

    def __init__(self, examples: Examples, starts: np.ndarray, seed: int, shown: Calibration | None) -> None:
        self.examples, self.starts, self._seed, self._shown = examples, starts, seed, shown
        self.binned = Binned.of(examples.values, examples.truth.argmax(axis=1))
        self._truth = examples.truth.astype(float)
        self._margins = Margins.of(examples, self.binned)
        masses = examples.weights @ self._truth
        self._priors = np.log(masses / masses.max(), out=np.full(len(masses), _NEVER), where=masses > 0)
        self.fit, self.scorer = cache(self._fit), cache(self._scorer)

    def _growth(self, favour: np.ndarray, start: np.ndarray, rate: float) -> Growth:
        return Growth(self.binned, favour, LogLoss(self._truth, self.starts), start, rate, _PENALTY, self._seed)

    def _fit(self, tests: Subset, effort: Effort) -> Fit:
        weights, favour = self.examples.weights, np.isin(range(len(self.binned.bins)), tests).astype(float)
        folds = dealt(self._truth.argmax(axis=1), self.examples.trust >= 1, effort.folds, self._seed)
        forecast, base = None, self._priors
        growth = self._growth(favour, np.tile(base, (len(weights), 1)), effort.rate)
        if self._margins is not None and tests:
            forecast = MarginForecast(self._margins, growth, weights, folds, effort)
            base = np.where(base == _NEVER, _NEVER, (1 - forecast.share) * base)
            growth = growth._replace(start=base + forecast.scores, penalty=_OFFSET_PENALTY)
        trees, unseen = growth.cross_fitted(weights, folds, effort.offset_trees)
        unseen, trust = np.ascontiguousarray(unseen.T), self.examples.trust
        regression = Regression(unseen, self._truth.T, weights, self.starts)
        scaling = regression._replace(weights=trust).careful(regression.likeliest(Scaling(1.0, np.zeros(len(base)))))
        if self._shown is not None and tests:
            aims = self._shown.applied(_steps_at(scaling.log_odds(unseen), self.starts)).chances.T
            scaling = Regression(unseen, aims, trust, self.starts).careful(scaling)
        scores = scaling.log_odds(unseen)
        loss = log_loss(chances_of(scores, self.starts), self._truth.T * weights)
        return Fit(forecast, growth, trees, base, scaling, scores, loss)

    def _scorer(self, tests: Subset, effort: Effort) -> Scorer:
        """The trees of a stage, from all examples, with their calibration."""
        fit, size = self.fit(tests, effort), len(self._priors)
        trees = fit.growth.grown(self.examples.weights, fit.trees)[0]
        slope, intercepts = fit.scaling
        margins, sharpness = fit.forecast.boosters(slope) if fit.forecast else (Booster.zero(size), Booster.zero(1))
        offsets = booster_of(trees, self.binned, slope * np.eye(size), intercepts + slope * fit.base)
        return Scorer(margins, sharpness, offsets)

    def gains(self, tests: Subset, favour: np.ndarray) -> np.ndarray:
        """Roughly, what each test would add to these `tests`, of decisions and of margins, times its `favour`."""
        fit, count = self.fit(tests, ROUGH), len(self._truth)
        probes = [self._growth(favour, fit.scores.T, ROUGH.rate)]
        if self._margins is not None:
            places = self._margins.places[:count]
            start = fit.forecast.places if fit.forecast else np.zeros(places.shape)
            probes.append(probes[0]._replace(loss=SquareLoss(places), start=start))
        gains = np.zeros((len(probes), len(favour)))
        for probe, own in zip(probes, gains, strict=True):
            for tree in probe.grown(self.examples.weights, _PROBE_TREES)[0]:
                np.add.at(own, tree.splits[:, 0], tree.gains)
        return (gains / (gains.sum(axis=1, keepdims=True) + np.finfo(float).tiny)).sum(axis=0)


def _steps_at(scores: np.ndarray, starts: np.ndarray) -> Steps:
    """The steps of cases that have these scores."""
    steps, (leaning, sdp, _) = Steps.impossible(*scores.T.shape), verdicts(scores, starts, np.ones((2, len(scores))))
    steps.outcome[:], steps.sdp[:], steps.chances[:] = leaning, sdp[:, None], chances_of(scores, starts).T
    if len(starts) > 2:
        tops = [first + scores[first:end].argmax(axis=0) for first, end in pairwise(starts)]
        steps.outcome[:] = SEVERAL + (1 << np.array(tops)).sum(axis=0)
    return steps
