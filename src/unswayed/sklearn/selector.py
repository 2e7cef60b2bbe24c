"""`Decision.select` as a feature selector."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from unswayed.core.errors import InputError, warn
from unswayed.core.spelling import options_spelled
from unswayed.sklearn.base import DEFAULT_GOAL, DecisionEstimator


@dataclass(eq=False, repr=False)
class RobustSelector(SelectorMixin, DecisionEstimator):
    """Keep the columns that most often give the same decision as all of them.

    The parameters are those of `fit`, `Decision` and `Decision.select`. Without a `budget` or an `agreement`, the
    agreement is 0.95. `positive` is a class of y, or several; by default the second of two. `tune` tunes the set on
    the training rows. A column is given by its name or its position, and `costs` may be one number a column.

    Given an `estimator`, a clone of it is fitted and kept, with any number of classes; see `keep`. To keep one that is
    fitted already, wrap it in scikit-learn's `FrozenEstimator`.

    Attributes:
        estimator_: The fitted estimator, if one was given.
        decision_: The fitted `Decision`. Without an estimator, its target has the states "negative" and "positive".
        selection_: The `Selection`, with its cost, expected SDP and gap.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> RobustSelector(budget=1, positive=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)']
    """

    budget: float | None = None
    _: KW_ONLY
    agreement: float | None = None
    criterion: str = "robustness"
    tune: bool = False
    time_limit: float | None = 60

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=self.positive is not None or self.estimator is not None)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model and search for the set. A row's weight is the number of cases that it stands for."""
        if self.tune and sample_weight is not None:
            raise InputError("Tuning counts each row once, so it takes no sample_weight.")
        frame, _ = self._fit_decision(X, y, sample_weight)
        best = options_spelled("estimator")(self.decision_.select)(
            budget=self.budget,
            agreement=DEFAULT_GOAL if self.budget is None and self.agreement is None else self.agreement,
            criterion=self.criterion,
            time_limit=self.time_limit,
            tune_on=frame if self.tune else None,
            **self._menu(),
        )
        if best.stopped == "interrupt":  # a grid search must not carry on with the next fit
            raise KeyboardInterrupt
        if best.stopped:
            warn(f"The search met its time limit of {self.time_limit:g} s, so the set is not proven best.")
        if not best.reached:
            kept = best.expected_sdp if best.observed is None else 1 - best.observed.share
            warn(f"No set was found to reach the agreement. The best keeps the decision in {kept:.1%} of cases.")
        self.selection_ = best
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "selection_")
        return np.array([name in self.selection_.features for name in self._names])
