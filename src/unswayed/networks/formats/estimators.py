"""Networks from scikit-learn's fitted naive Bayes classifiers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, warn
from unswayed.networks import Discrete, Gaussian, Network, Node


def from_sklearn(estimator: Any, target: str = "class") -> Network:
    """The network of a fitted `CategoricalNB`, `BernoulliNB` or `GaussianNB`, with the same `predict_proba`.

    `target` names the class variable. The features keep the names of the frame that was fitted, or are x0, x1, ...

    >>> from sklearn.naive_bayes import BernoulliNB
    >>> from_sklearn(BernoulliNB().fit([[0, 1], [1, 1], [0, 0]], ["ill", "ill", "well"]), "health").variables
    {'health': ('ill', 'well'), 'x0': ('0', '1'), 'x1': ('0', '1')}
    """
    from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB

    builders = {CategoricalNB: _categorical, BernoulliNB: _bernoulli, GaussianNB: _gaussian}
    build = next((builder for kind, builder in builders.items() if isinstance(estimator, kind)), None)
    if build is None:
        raise InputError(
            f"from_sklearn takes a CategoricalNB, BernoulliNB or GaussianNB, not a {type(estimator).__name__}."
        )
    if not hasattr(estimator, "classes_"):
        raise InputError(f"The {type(estimator).__name__} is not fitted yet. Call its `fit` first.")
    numbered = [f"x{column}" for column in range(estimator.n_features_in_)]
    target, features = str(target), tuple(map(str, getattr(estimator, "feature_names_in_", numbered)))
    if target in features:
        raise InputError(f"A feature is called {target!r} already. Give the class another name with `target`.")
    return Network(tuple(build(estimator, target, features)), target, features)


def _classes(estimator: Any, target: str, shares: np.ndarray, count: float) -> Discrete:
    return Discrete(target, tuple(map(str, estimator.classes_)), (), shares / shares.sum(), np.array(count))


def _counted_classes(estimator: Any, target: str) -> Discrete:
    is_learned = estimator.fit_prior and estimator.class_prior is None
    if not is_learned:
        warn(f"The shares of {target!r} were set, not learned, so error bars take them as fixed.")
    count = estimator.class_count_.sum() if is_learned else math.inf
    return _classes(estimator, target, np.exp(estimator.class_log_prior_), count)


def _categorical(estimator: Any, target: str, features: tuple[str, ...]) -> Iterator[Node]:
    yield _counted_classes(estimator, target)
    for name, logs, counts in zip(features, estimator.feature_log_prob_, estimator.category_count_, strict=True):
        states = tuple(map(str, range(logs.shape[1])))
        yield Discrete(name, states, (target,), np.exp(logs), (counts + estimator.alpha).sum(axis=1))


def _bernoulli(estimator: Any, target: str, features: tuple[str, ...]) -> Iterator[Node]:
    """The nodes of a `BernoulliNB`. A value counts as 1 above `binarize`, so the cut-off is the next float up."""
    yield _counted_classes(estimator, target)
    limit = estimator.binarize
    cutoffs = None if limit is None else (math.nextafter(limit, math.inf),)
    # Evidence of 1 would name the state "1", so those names serve only where they agree with the cut-off.
    states = ("0", "1") if limit is None or 0 <= limit < 1 else (f"<= {limit}", f"> {limit}")
    counts = estimator.class_count_ + 2 * np.asarray(estimator.alpha)
    for name, logs in zip(features, estimator.feature_log_prob_.T, strict=True):
        yield Discrete(name, states, (target,), np.stack([-np.expm1(logs), np.exp(logs)], axis=1), counts, cutoffs)


def _gaussian(estimator: Any, target: str, features: tuple[str, ...]) -> Iterator[Node]:
    """The nodes of a `GaussianNB`, with every row fixed: counts would give t densities, and so other probabilities."""
    yield _classes(estimator, target, np.asarray(estimator.class_prior_, dtype=float), math.inf)
    size = len(estimator.classes_)
    for name, means, variances in zip(features, estimator.theta_.T, estimator.var_.T, strict=True):
        yield Gaussian(name, (target,), (), means[:, None], np.zeros((size, 1, 1)), variances, np.full(size, np.inf))
