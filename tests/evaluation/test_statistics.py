"""The AUC's interval, calibration's intercept and slope, and a threshold of 0.5."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import unswayed as us
from unswayed.evaluation.accuracy import _auc, accuracy_of
from unswayed.evaluation.truth import TrueOutcomes
from unswayed.sklearn import AdaptiveClassifier


def measured(has_it, probability, weights=None):
    truths = TrueOutcomes("ill", has_it.astype(int), (False, True), (1,))
    return accuracy_of(truths, (probability >= 0.5).astype(int), (False, True), probability, weights=weights)


def calibrated(count=1000):
    rng = np.random.default_rng(0)
    probability = expit(rng.normal(-0.5, 1.5, count))
    return rng.random(count) < probability, probability


def coverage(auc, positives, negatives, spread, samples):
    """The share of intervals that hold the true AUC, and their mean width, for scores that are normal in each class."""
    rng, has_it = np.random.default_rng(0), np.arange(positives + negatives) < positives
    means, spreads = has_it * norm.ppf(auc) * np.hypot(1, spread), np.where(has_it, spread, 1)
    found = [_auc(has_it, rng.normal(means, spreads), np.ones(len(has_it))) for _ in range(samples)]
    return np.mean([one.lower <= auc <= one.upper for one in found]), np.mean([one.upper - one.lower for one in found])


@pytest.mark.parametrize(("positives", "widest"), [(10, 0.25), (30, 0.13), (100, 0.08)])
@pytest.mark.parametrize("spread", [1, 2])
def test_the_interval_of_a_high_auc_covers_it(positives, widest, spread):
    covered, width = coverage(0.95, positives, 200, spread, 300)
    assert covered >= 0.93 and width < widest


@pytest.mark.parametrize("auc", [0.6, 0.8])
def test_the_interval_of_a_lower_auc_covers_it_with_few_and_scattered_positives(auc):
    assert coverage(auc, 10, 200, 2, 500)[0] >= 0.93


@pytest.mark.parametrize("positives", [1, 10, 100])
def test_a_perfect_ranking_leaves_doubt(positives):
    has_it = np.arange(200) < positives
    best, worst = (measured(has_it, np.where(side, 0.9, 0.1)).auc for side in (has_it, ~has_it))
    assert best.lower < 1 - 0.5 / positives and best == best.upper == 1
    assert (worst.lower, worst.upper) == pytest.approx((0, 1 - best.lower))


def test_the_intercept_shows_predictions_that_are_all_too_low():
    has_it, probability = calibrated()
    right, low = measured(has_it, probability), measured(has_it, expit(logit(probability) - 1.5))
    assert right.calibration_intercept.lower < 0 < right.calibration_intercept.upper < 0.3
    assert low.calibration_intercept == pytest.approx(right.calibration_intercept + 1.5)
    assert low.calibration_slope == pytest.approx(right.calibration_slope)
    level = measured(np.arange(100) < 52, np.full(100, 0.22)).calibration_intercept
    assert (level, level.upper - level) == pytest.approx((logit(0.52) - logit(0.22), 1.96 / 24.96**0.5), rel=1e-4)


@pytest.mark.parametrize("certain", [0.0, 1.0])
def test_one_certain_prediction_counts_as_one_row(certain):
    has_it, probability = calibrated()
    slope = measured(has_it, probability).calibration_slope

    def with_rows(count, truth):
        return measured(np.r_[has_it, [truth] * count], np.r_[probability, [certain] * count]).calibration_slope

    assert with_rows(1, not certain) == pytest.approx(slope, abs=0.02)
    assert with_rows(100, bool(certain)) == slope
    assert with_rows(100, not certain) < slope - 0.3


def test_nothing_but_certainties_has_no_calibration():
    has_it = np.arange(10) < 4
    found = measured(has_it, has_it[::-1] * 1.0)
    assert (found.calibration_intercept, found.calibration_slope, found.brier) == (None, None, 0.8)


class Keen(LogisticRegression):
    def predict(self, X):
        return self.predict_proba(X)[:, 1] >= 0.1


@pytest.fixture(scope="module")
def table():
    has_it, probability = calibrated(200)
    return pd.DataFrame({"x": logit(probability).round(), "ill": has_it})


def test_evaluate_takes_a_threshold_of_one_half_as_given(table):
    rule = Keen().fit(table[["x"]], table.ill)
    for threshold, level in ((None, 0.1), (0.5, 0.5)):
        found = us.evaluate(table, "ill", rule=rule, threshold=threshold, budget=1, folds=2)
        assert found.all_features.sensitivity == (rule.predict_proba(table[["x"]])[table.ill, 1] >= level).mean()
    assert "calibration intercept" in repr(found)
    with pytest.raises(us.InputError, match="not both"):
        us.evaluate(table, "ill", rule=rule, threshold=0.5, stakes=(1, 4), budget=1)


def test_an_estimator_takes_a_threshold_of_one_half_as_given(table):
    cases = table[["x"]]
    for threshold, level in ((None, 0.1), (0.5, 0.5)):
        fitted = AdaptiveClassifier(estimator=Keen(), threshold=threshold, require="x").fit(cases, table.ill)
        assert (fitted.predict(cases) == (fitted.estimator_.predict_proba(cases)[:, 1] >= level)).all()


def test_a_validation_that_was_pickled_without_an_intercept_opens(table):
    found = us.validate(us.keep("ill", table, model="logistic").plan(budget=1), table)
    assert abs(found.calibration_intercept) < 0.1 and "calibration intercept" in repr(found)
    state, old = found.__getstate__(), object.__new__(us.Validation)
    del state["calibration_intercept"]
    old.__setstate__(state)
    assert pickle.loads(pickle.dumps(old)).to_dict() == found.to_dict() | {"calibration_intercept": None}
