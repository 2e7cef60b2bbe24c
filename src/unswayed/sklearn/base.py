"""What the two estimators share: scikit-learn's X and y as a table, and a `Decision` fitted on it."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Number
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, validate_data

from unswayed.api.decision import decision_of
from unswayed.api.fitted import fitted_decision
from unswayed.api.keepers.kinds import keeper_of
from unswayed.core.copies import are_counts
from unswayed.core.decider import Sampling
from unswayed.core.errors import InputError, checked_number, listed, unknown
from unswayed.core.progress import progress
from unswayed.core.spelling import options_spelled
from unswayed.engines.setting import as_list, checked_sampling
from unswayed.networks.learning import fit, left_out
from unswayed.networks.learning.folds import cells_of
from unswayed.networks.learning.options import USUAL_BINS
from unswayed.tables import as_frame
from unswayed.tables.roles import several

DEFAULT_GOAL = 0.95
_MOST_REPEATS = 100_000  # rows that counts are spelled out into, unless the table has more
_VERSION_KEY = "_unswayed_version"  # in a pickle
_SIDES = ("negative", "positive")
_FOR_A_NETWORK = ("structure", "numeric", "bins", "prior", "prevalence", "missing")


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    """The weights as an array. `fit` checks their number and their signs."""
    weights = np.full(rows, sample_weight) if isinstance(sample_weight, Number) else sample_weight
    weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    return weights


def _weighted_rows(frame: Any, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The position and the weight of each case. Only in a table of counts is a row several cases."""
    if weights is None:
        return np.arange(len(y)), np.ones(len(y))
    if weights.shape != y.shape or (weights < 0).any():
        raise InputError(f"sample_weight must be {len(y):,} numbers, one for each row, and none of them negative.")
    rows = np.flatnonzero(weights)
    if not are_counts(cells_of(frame, pd.factorize(y)[0])[rows], weights[rows]):
        return rows, weights[rows]
    running = weights[rows].cumsum(dtype=float)
    count = max(min(running[-1], _MOST_REPEATS), len(rows))
    rows = rows.repeat(np.diff(np.rint(running * (count / running[-1])), prepend=0).astype(np.intp))
    return rows, np.ones(len(rows))


def _may_take_blanks(estimator: Any) -> bool:
    """Whether the estimator says that it takes blanks, or has a pipeline, whose tags do not tell of its imputer."""
    parts = estimator, *estimator.get_params().values()
    return get_tags(estimator).input_tags.allow_nan or any(isinstance(part, Pipeline) for part in parts)


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionEstimator(BaseEstimator):
    """An estimator that fits a `Decision`. Its fields are parameters, as scikit-learn knows them."""

    positive: Any = None
    threshold: Any = None
    costs: Any = None
    require: Any = ()
    exclude: Any = ()
    structure: Any = "naive"
    numeric: str = "bins"
    bins: Any = "auto"
    prior: float = 1.0
    prevalence: float | None = None
    categorical: Any = ()
    missing: Any = None
    seed: int = 0
    n_jobs: int | None = None
    estimator: Any = None
    labels: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), _VERSION_KEY: 1}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop(_VERSION_KEY, None) is None and state["threshold"] == 0.5:  # the default before versions
            state["threshold"] = None
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.estimator is None or _may_take_blanks(self.estimator)
        tags.input_tags.sparse = self.estimator is not None and get_tags(self.estimator).input_tags.sparse
        tags.target_tags.required = True
        return tags

    def _table(self, X: Any, *, reset: bool) -> Any:
        """X as a pandas frame. Each column keeps its type, and those of an array are called x0, x1 and so on."""
        is_frame = nw.dependencies.is_into_dataframe(X)
        X = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame,
            dtype=None,
            accept_sparse="csr" if get_tags(self).input_tags.sparse else False,
            ensure_all_finite="allow-nan" if get_tags(self).input_tags.allow_nan else True,
        )
        frame = as_frame(X)
        for name, column in frame.select_dtypes(object, exclude="string").items():
            for kind in set(map(type, column.dropna())):
                if issubclass(kind, Iterable) and not issubclass(kind, str | bytes | Number):
                    raise TypeError(
                        f"Column {name} of X holds a {kind.__name__}, but an argument must be a string or a number."
                    )
        if reset:
            has_names = hasattr(self, "feature_names_in_")
            self._names = list(frame.columns) if has_names else [f"x{index}" for index in range(frame.shape[1])]
        return frame.set_axis(self._names, axis=1)

    def _name(self, column: Any) -> Any:
        """The name of a column that is given by its name or by its position."""
        if not isinstance(column, Integral):
            return column
        if not 0 <= int(column) < len(self._names):
            raise InputError(f"There is no column {column}: X has {len(self._names):,}, counted from 0.")
        return self._names[int(column)]

    def _named(self, columns: Any) -> list[Any]:
        return [self._name(column) for column in several(columns)]

    def _by_name(self, option: Any) -> Any:
        return {self._name(key): value for key, value in option.items()} if isinstance(option, Mapping) else option

    def _costs(self) -> Any:
        """The costs by name. Besides all that a `Decision` takes, they may be one number for each column."""
        costs = self.costs
        if isinstance(costs, list | tuple | np.ndarray) and all(isinstance(cost, Number) for cost in costs):
            if len(costs) != len(self._names):
                raise InputError(f"costs has {len(costs):,} numbers, but X has {len(self._names):,} columns.")
            return dict(zip(self._names, costs, strict=True))
        return self._by_name(costs)

    def _structure(self) -> Any:
        is_edges = isinstance(self.structure, list | tuple)
        return [self._named(edge) for edge in self.structure] if is_edges else self.structure

    def _prevalence(self) -> Any:
        if self.prevalence is None:
            return None
        return {_SIDES[1]: checked_number("prevalence, the positive class's share,", self.prevalence, 0, 1, ends="()")}

    def _positive_classes(self, classes: np.ndarray) -> np.ndarray:
        """Which of the classes are positive: by default the second of two, as elsewhere in scikit-learn."""
        if len(classes) < 2:
            raise InputError(f"y has only one class, {listed(classes)}. A decision needs two.")
        if self.positive is None:
            if len(classes) > 2:
                raise InputError(f"y has the classes {listed(classes)}. Say in positive which of them are positive.")
            return np.array([False, True])
        for label in (labels := as_list(self.positive)):
            if label not in classes.tolist():
                raise unknown("class", label, classes, where="of y, given as positive")
        is_positive = np.array([label in labels for label in classes.tolist()])
        if is_positive.all() or not is_positive.any():
            raise InputError(f"Some classes of y must be positive and some not. It has {listed(classes)}.")
        return is_positive

    @options_spelled("estimator")
    def _fit_decision(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray]:
        """Set `decision_`, and return X as a table and the classes of y."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if self.estimator is not None:
            self._check_estimator()
        elif self.labels is not None:
            raise InputError("labels name the bands of an estimator, so give one.")
        frame, target = self._table(X, reset=True), str(getattr(y, "name", None) or "target")
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_consistent_length(frame, y)
        if self.estimator is None or not is_regressor(self.estimator):
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        weights = None if sample_weight is None else _weights(sample_weight, len(frame))
        if self.estimator is not None:
            self._keep(X, frame, y, weights)
            return frame, np.asarray(getattr(self.estimator_, "classes_", classes))
        sides = np.array(_SIDES)[self._positive_classes(classes)[codes].astype(int)]
        while (target := " ".join(target.split())) in self._names:
            target += "_"
        table = pd.concat([frame.reset_index(drop=True), pd.Series(sides, name=target)], axis=1)
        fitting: dict[str, Any] = {
            "structure": self._structure(),
            "numeric": self.numeric,
            "bins": self._by_name(self.bins),
            "prior": self.prior,
            "prevalence": self._prevalence(),
            "categorical": self._named(self.categorical),
            "missing": self._by_name(self.missing),
            "weights": weights,
        }
        self.decision_ = fitted_decision(
            fit(table, target, **fitting),
            target,
            table,
            fitting,
            positive=_SIDES[1],
            threshold=0.5 if self.threshold is None else self.threshold,
            costs=self._costs(),
            seed=self.seed,
            n_jobs=self.n_jobs,
        )
        return frame, classes

    def _check_estimator(self) -> None:
        needed = "fit", "predict", "get_params", "__sklearn_tags__"
        if isinstance(self.estimator, type) or not all(hasattr(self.estimator, name) for name in needed):
            raise InputError(f"estimator takes a classifier, such as LogisticRegression(); not {self.estimator!r}.")
        for name in _FOR_A_NETWORK:
            value, default = getattr(self, name), inspect.signature(fit).parameters[name].default
            usual = (default, USUAL_BINS) if name == "bins" else (default,)  # which stored estimators hold
            if not (np.isscalar(value) or value is None) or value not in usual:
                raise InputError(f"{name} says how to fit a network, so it does not go with an estimator.")

    def _keep(self, X: Any, frame: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
        """Fit a clone of the estimator, and keep it with tables of the kind that it was fitted to."""
        if issparse(X):
            cases = X.tocsr()
        elif hasattr(self, "feature_names_in_"):
            cases = X
        else:  # An array would lose a column's categories.
            cases = frame if (frame.dtypes == "category").any() else np.asarray(frame)
        self.estimator_ = clone(self.estimator).fit(cases, y, **{} if weights is None else {"sample_weight": weights})
        rows, amounts = _weighted_rows(frame, y, weights)
        keys = pd.util.hash_pandas_object(frame, index=False).to_numpy()
        order = np.lexsort((amounts, keys[rows]))  # so that the order of the rows changes nothing
        rows, amounts = rows[order], amounts[order]
        cases = cases.iloc[rows] if isinstance(cases, pd.DataFrame) else cases[rows]
        is_pooled = self.positive is not None and len(np.unique(y)) > 2  # the estimator has no way to decide that
        threshold = 0.5 if self.threshold is None and is_pooled else self.threshold
        sampling = checked_sampling(Sampling().precision, self.seed, self.n_jobs)
        read = {"ignore": (), "categorical": self._named(self.categorical), "missing": None, "reading": None}
        with progress("Learning from the cases"):
            keeper = keeper_of(self.estimator_, cases, None, threshold, self.labels, self.positive, "auto", **read)
            self.decision_ = decision_of(
                keeper.kept(slice(None), keeper.table.priced(self._costs()), sampling, amounts)
            )

    def _menu(self) -> dict[str, Any]:
        """`require` and `exclude` by name. A column that fitting left out, as a blank one, is excluded already."""
        unused = left_out(self.decision_.network) if self.estimator is None else []
        excluded = [name for name in self._named(self.exclude) if name not in unused]
        return {"require": self._named(self.require), "exclude": excluded}
