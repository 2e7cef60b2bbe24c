"""A decision, and the probability behind it, against what is really so. Every interval is a two-sided 95% one."""

import math
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.odds import least_reaching
from unswayed.core.protocols import Codes
from unswayed.core.results import Bounded
from unswayed.validation.checking import RISK, lower_bound
from unswayed.validation.truth import Truths

THRESHOLDS = (0.01, 0.02, *(step / 20 for step in range(1, 20)))  # at which net benefit is given
_Z = 1.959963984540054  # the normal quantile of a 95% interval
_MOST_BINS, _ROWS_A_BIN = 10, 20
_SUREST = 1e-12  # a probability nearer to 0 or 1 counts as this near, so that its log-odds are finite
_TIED_DIGITS = 12  # values that agree to so many digits are tied, so that the order of a sum ranks no row
_UNPENALISED = 1e12  # scikit-learn's C

Curve = dict[str, tuple[float, ...]]


class Accuracy(NamedTuple):
    """Of the rows whose truth is known. A measure that they do not define is None."""

    counts: dict[Any, dict[Any, int]] | None = None
    accuracy: Bounded | None = None
    sensitivity: Bounded | None = None
    specificity: Bounded | None = None
    ppv: Bounded | None = None
    npv: Bounded | None = None
    auc: Bounded | None = None
    brier: float | None = None
    calibration_slope: Bounded | None = None
    calibration: Curve | None = None
    net_benefit: Curve | None = None


def observed_share(hits: np.ndarray, weights: np.ndarray | None = None) -> Bounded | None:
    """With Clopper and Pearson's interval; under unequal weights, that of Kish's effective number of rows."""
    weights = np.ones(len(hits)) if weights is None else weights
    if not weights.any():
        return None
    share, count = float(np.average(hits, weights=weights)), _effective(weights)
    ends = lower_bound(share * count, count, RISK / 2), 1 - lower_bound((1 - share) * count, count, RISK / 2)
    return Bounded(share, *ends, "sampled")


def _effective(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def accuracy_of(
    truths: Truths,
    decided: Codes,
    labels: tuple[Any, ...],
    probability: np.ndarray | None = None,
    ranking: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Accuracy:
    """`probability` is each row's, of the second of two outcomes, or NaN. Without one, a `ranking` that rises with the
    outcome, such as a total, still gives an AUC."""
    known = truths.is_known
    weight, codes, decided = (
        (np.ones(len(known)) if weights is None else weights)[known],
        truths.codes[known],
        decided[known],
    )
    table = np.bincount(codes * len(labels) + decided, minlength=len(labels) ** 2).reshape(len(labels), -1)
    counts = {name: dict(zip(labels, row, strict=True)) for name, row in zip(truths.names, table.tolist(), strict=True)}
    found = Accuracy(counts, observed_share(decided == codes, weight))
    if not truths.positive:
        return found
    has_it, says_so = truths.is_positive(codes), truths.is_positive(decided)
    sensitivity, specificity, ppv, npv = (
        observed_share((has_it == says_so)[among], weight[among]) for among in (has_it, ~has_it, says_so, ~says_so)
    )
    found = found._replace(sensitivity=sensitivity, specificity=specificity, ppv=ppv, npv=npv)
    if (ranking := ranking if probability is None else probability) is None:
        return found
    if truths.positive == tuple(range(len(truths.positive))):
        probability, ranking = None if probability is None else 1 - probability, -ranking
    elif truths.positive[0] + len(truths.positive) < len(labels):  # no order puts the positive outcomes at one end
        return found
    is_ranked = ~np.isnan(ranking[known])
    found = found._replace(auc=_auc(has_it[is_ranked], ranking[known][is_ranked], weight[is_ranked]))
    if probability is None or not (known.any() and is_ranked.all()):
        return found
    from sklearn.metrics import brier_score_loss

    probability = probability[known].clip(0, 1)
    return found._replace(
        brier=float(brier_score_loss(has_it, probability, sample_weight=weight, pos_label=True, labels=[False, True])),
        calibration_slope=_slope(has_it, probability, weight),
        calibration=_calibration(has_it, probability, weight),
        net_benefit=_net_benefit(has_it, says_so, probability, weight),
    )


def _auc(has_it: np.ndarray, ranking: np.ndarray, weights: np.ndarray) -> Bounded | None:
    """With DeLong's interval, from the spread of the share of the other class that each row outranks."""
    from scipy.stats import rankdata
    from sklearn.metrics import roc_auc_score

    if has_it.all() or not has_it.any():
        return None
    digits, exponents = np.frexp(ranking)
    ranking = np.ldexp(digits.round(_TIED_DIGITS), exponents)
    auc, ranks, variance = float(roc_auc_score(has_it, ranking, sample_weight=weights)), rankdata(ranking), 0.0
    for side in (has_it, ~has_it):
        outranked = (ranks[side] - rankdata(ranking[side])) / (~side).sum()
        variance += outranked.var(ddof=1) / _effective(weights[side]) if side.sum() > 1 else math.inf
    half = _Z * math.sqrt(variance)
    return Bounded(auc, max(auc - half, 0.0), min(auc + half, 1.0), "sampled")


def _slope(has_it: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> Bounded | None:
    """Of the truth's logistic regression on the log-odds, with Wald's interval. It exists if the classes overlap."""
    from scipy.special import logit
    from sklearn.linear_model import LogisticRegression

    log_odds = logit(probability.clip(_SUREST, 1 - _SUREST))
    if any(log_odds[side].max(initial=-np.inf) <= log_odds[~side].min(initial=np.inf) for side in (has_it, ~has_it)):
        return None
    weights, column = (
        weights * _effective(weights) / weights.sum(),
        (log_odds[:, None] - log_odds.mean()) / log_odds.std(),
    )
    model = LogisticRegression(C=_UNPENALISED, tol=1e-10, max_iter=1000).fit(column, has_it, sample_weight=weights)
    information = weights * model.predict_proba(column).prod(axis=1)
    spread = information @ (log_odds - np.average(log_odds, weights=information)) ** 2
    slope, half = float(model.coef_.item() / log_odds.std()), _Z / math.sqrt(spread) if spread else math.inf
    return Bounded(slope, slope - half, slope + half, "sampled")


def _calibration(has_it: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> Curve:
    """The quantile bins of scikit-learn's `calibration_curve`, which takes no weights and gives no intervals."""
    count = min(max(len(has_it) // _ROWS_A_BIN, 2), _MOST_BINS)
    bins = np.searchsorted(np.percentile(probability, np.linspace(0, 1, count + 1) * 100)[1:-1], probability)
    points = []
    for rows in (bins == place for place in np.unique(bins)):
        if (share := observed_share(has_it[rows], weights[rows])) is not None:
            predicted = float(np.average(probability[rows], weights=weights[rows]))
            points.append((predicted, share.value, share.lower, share.upper, int(rows.sum())))
    return dict(zip(("predicted", "observed", "lower", "upper", "rows"), zip(*points, strict=True), strict=True))


def _net_benefit(has_it: np.ndarray, says_so: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> Curve:
    """Vickers and Elkin's: true positives a case, less false ones at the odds of the threshold."""

    def benefit(acts: Any, threshold: float) -> float:
        return float(np.average(acts * np.where(has_it, 1, -threshold / (1 - threshold)), weights=weights))

    return {
        "threshold": THRESHOLDS,
        "probability": tuple(benefit(probability >= least_reaching(threshold), threshold) for threshold in THRESHOLDS),
        "decision": tuple(benefit(says_so, threshold) for threshold in THRESHOLDS),
        "treat_all": tuple(benefit(True, threshold) for threshold in THRESHOLDS),
    }
