"""The trees or the coefficients of a fitted model, read from its library's public dump or attributes.

A reader is found by the model's very class, since a subclass may decide otherwise in cases that no row shows.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.odds import logistic
from unswayed.core.trees import LEAF, Trees
from unswayed.engines.boosting import softmax
from unswayed.engines.linear import Linear
from unswayed.kept.rules.boosters import PROBABILITY_OBJECTIVES

Link = Callable[[np.ndarray], np.ndarray]  # from scores to the classes' probabilities, or to a regressor's one column
_IS_CATEGORICAL, _BLANKS_LEFT, _ZERO_IS_BLANK, _NAN_IS_BLANK = 1, 2, 4, 8  # the bits of LightGBM's decision_type
_LARGEST_EXPONENT = 700.0
_LIGHTGBM_ZERO = float(np.float32(1e-35))  # it reads a value that is no larger as 0


class Unreadable(Exception):
    """The model has a part that the kernels lack, so it is simply called."""


class Dump(NamedTuple):
    """An estimator's `model` of its own inputs, and the `link` to what it predicts.

    `categories` lists, for each category column of a frame, the values that the model knows as 0, 1 and so on. It is
    None for a library that takes such values as numbers. `steps` are transformers that the estimator has within it. A
    cell that a sparse table leaves out is taken for `absent`.
    """

    model: Trees | Linear
    link: Link
    categories: Sequence[Sequence[Any]] | None = None
    steps: tuple[Any, ...] = ()
    absent: float = 0.0


class _Tree(NamedTuple):
    """One tree of a `Trees`, with its own nodes numbered from its root at 0."""

    children: np.ndarray
    columns: np.ndarray
    cutoffs: np.ndarray
    blanks_rise: np.ndarray
    values: np.ndarray
    categories: dict[int, list[int]]


def class_of(model: Any) -> str:
    """The library and the name of an object's class, as "sklearn.Pipeline"."""
    return f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"


def dump_of(model: Any) -> Dump:
    """What an estimator computes."""
    require_known(class_of(model) in _READERS)
    return _READERS[class_of(model)](model)


def for_singles(cutoffs: np.ndarray) -> np.ndarray:
    """The cutoffs that a value is above just where it is above these after being rounded to single precision."""
    with np.errstate(over="ignore"):
        below = cutoffs.astype(np.float32)
        below = np.where(below > cutoffs, np.nextafter(below, np.float32(-np.inf)), below)
        middle = np.where(
            np.isinf(below), below, below.astype(float) / 2 + np.nextafter(below, np.float32(np.inf)).astype(float) / 2
        )
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def require_known(is_known: Any) -> None:
    if not is_known:
        raise Unreadable


def _joined(trees: Sequence[_Tree], adds_to: Any, intercepts: Any) -> Trees:
    require_known(trees)
    roots = np.cumsum([0, *(len(tree.children) for tree in trees[:-1])])
    pairs = list(zip(roots.tolist(), trees, strict=True))
    children = np.concatenate([np.where(tree.children == LEAF, LEAF, tree.children + root) for root, tree in pairs])
    columns, cutoffs, blanks_rise, values = (np.concatenate(part) for part in [*zip(*trees, strict=True)][1:5])
    categories = {root + node: codes for root, tree in pairs for node, codes in tree.categories.items()}
    sums = values.reshape(len(children), -1), np.resize(adds_to, len(trees)), np.array(intercepts, float)
    return Trees(roots, children, columns.clip(0), cutoffs, blanks_rise, *sums, categories)


def _members(words: np.ndarray) -> list[int]:
    """The numbers in a set that is held as the bits of 32-bit words."""
    return [*np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")).tolist()]


def _from_log_odds(scores: np.ndarray) -> np.ndarray:
    """The usual link. A single score is the log-odds of the second of two classes."""
    if scores.shape[1] > 1:
        return softmax(scores)
    second = 1 / (1 + np.exp(np.minimum(-scores[:, 0], _LARGEST_EXPONENT)))  # as the libraries round it
    return np.array([1 - second, second]).T


def _one_against_the_rest(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:
        return _from_log_odds(scores)
    return (shares := logistic(scores)) / shares.sum(axis=1, keepdims=True)


def _as_it_is(scores: np.ndarray) -> np.ndarray:
    return scores


_LINKS: dict[str, Link] = {  # by LightGBM's and XGBoost's names of objectives
    **dict.fromkeys(PROBABILITY_OBJECTIVES, _from_log_odds),
    **dict.fromkeys(("regression", "regression_l1", "huber", "quantile"), _as_it_is),
    **dict.fromkeys(("reg:squarederror", "reg:absoluteerror", "reg:quantileerror"), _as_it_is),
    "multiclassova": logistic,  # whose classes' probabilities do not add up to 1
}


def _lightgbm(booster: Any) -> Dump:
    text = booster.model_to_string().partition("\nend of trees")[0]
    head, *trees = (dict(line.partition("=")[::2] for line in part.splitlines()) for part in text.split("\nTree="))
    objective, *options = head.get("objective", "custom").split()
    require_known(objective in _LINKS and "sqrt" not in options)
    count, scale = (
        int(head["num_tree_per_iteration"]),
        float(dict(option.split(":") for option in options).get("sigmoid", 1)),
    )
    scale /= max(len(trees) // count, 1) if "average_output" in head else 1
    model = replace(_joined([*map(_lightgbm_tree, trees)], range(count), np.zeros(count)), truncates=True)
    return Dump(model, lambda sums: _LINKS[objective](scale * sums), booster.pandas_categorical or ())


def _lightgbm_tree(fields: dict[str, str]) -> _Tree:
    """A tree whose splits come first, and then its leaves. A split's listed categories go left, so it is mirrored."""

    def numbers(name: str, kind: type = int) -> np.ndarray:
        return np.array(fields.get(name, "").split(), kind)

    kinds, cutoffs, leaves = numbers("decision_type"), numbers("threshold", float), numbers("leaf_value", float)
    require_known(fields.get("is_linear", "0") == "0" and not (kinds & _ZERO_IS_BLANK).any())
    children = np.column_stack([numbers("left_child"), numbers("right_child")])
    children, is_listed = np.where(children < 0, len(kinds) + ~children, children), kinds & _IS_CATEGORICAL > 0
    children[is_listed] = children[is_listed, ::-1]
    rises = np.where(kinds & _NAN_IS_BLANK, kinds & _BLANKS_LEFT == 0, cutoffs < 0) & ~is_listed
    words = numbers("cat_threshold")
    sets = [_members(words[low:high]) for low, high in pairwise(numbers("cat_boundaries"))]
    categories = {node: sets[int(cutoffs[node])] for node in np.flatnonzero(is_listed).tolist()}
    cutoffs[cutoffs == -_LIGHTGBM_ZERO] = np.nextafter(-_LIGHTGBM_ZERO, -1)
    splits = (np.append(part, np.zeros(len(leaves), part.dtype)) for part in (numbers("split_feature"), cutoffs, rises))
    children, values = np.vstack([children, np.full((len(leaves), 2), LEAF)]), np.append(np.zeros(len(kinds)), leaves)
    return _Tree._make([children, *splits, values, categories])


def _xgboost_estimator(model: Any) -> Dump:
    """Unlike its booster, an estimator predicts with the rounds up to the best one of an early stop."""
    require_known(np.isnan(model.missing))
    best = model.get_booster().attr("best_iteration")
    return _xgboost(model.get_booster(), -1 if best is None else int(best) + 1)


def _xgboost(booster: Any, rounds: int = -1) -> Dump:
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, boosting = learner["objective"]["name"], learner["gradient_booster"]
    require_known(objective in _LINKS and boosting["name"] in ("gbtree", "dart"))
    model, settings = boosting.get("gbtree", boosting)["model"], learner["learner_model_param"]
    weights = boosting.get("weight_drop", [1.0] * len(model["trees"]))
    base = np.resize(json.loads(settings["base_score"]), max(int(settings["num_class"]), 1))
    trees = [_xgboost_tree(tree, weight) for tree, weight in zip(model["trees"], weights, strict=True)]
    trees = trees[: model["iteration_indptr"][rounds]]
    categories = [_xgboost_categories(column) for column in model.get("cats", {}).get("enc", ()) if column["values"]]
    intercepts = np.log(base / (1 - base)) if objective.endswith("logistic") else base
    return Dump(_joined(trees, model["tree_info"], intercepts), _LINKS[objective], categories, absent=np.nan)


def _xgboost_tree(fields: dict[str, Any], weight: float) -> _Tree:
    """A value goes right unless, as a single, it is below the condition. A leaf's condition is its value."""
    require_known(int(fields["tree_param"]["size_leaf_vector"]) <= 1)
    conditions = np.array(fields["split_conditions"], np.float32)
    cutoffs = for_singles(np.nextafter(conditions, np.float32(-np.inf)).astype(float))
    listed = zip(*(fields[f"categories_{part}"] for part in ("nodes", "segments", "sizes")), strict=True)
    categories = {node: fields["categories"][start : start + size] for node, start, size in listed}
    children = np.column_stack([fields["left_children"], fields["right_children"]])
    columns, rises = np.where(children[:, 0] == LEAF, 0, fields["split_indices"]), np.equal(fields["default_left"], 0)
    return _Tree(children, columns, cutoffs, rises, weight * conditions.astype(float), categories)


def _xgboost_categories(column: dict[str, Any]) -> list[Any]:
    """A column's numbers, or its texts, which are stored as one run of bytes."""
    if "offsets" not in column:
        return list(column["values"])
    text = bytes(byte % 256 for byte in column["values"])
    return [text[low:high].decode(errors="replace") for low, high in pairwise(column["offsets"])]


def _sklearn_tree(estimator: Any, scale: float = 1.0) -> _Tree:
    tree = estimator.tree_
    require_known(tree.n_outputs == 1)
    children, rises = np.column_stack([tree.children_left, tree.children_right]), tree.missing_go_to_left == 0
    return _Tree(children, tree.feature, for_singles(tree.threshold), rises, scale * tree.value[:, 0], {})


def _forest(trees: Sequence[Any]) -> Dump:
    """The mean is taken last, as scikit-learn does, so that a tie of votes is one here too."""
    model = _joined([*map(_sklearn_tree, trees)], 0, np.zeros(trees[0].tree_.value.shape[2]))
    return Dump(model, lambda sums: sums / len(trees))


def _gradient_boosting(model: Any, link: Link) -> Dump:
    require_known(model.init in (None, "zero"))
    count, scale = model.estimators_.shape[1], model.learning_rate * (2 if model.loss == "exponential" else 1)
    if model.init or link is _as_it_is:
        first = np.zeros(count) if model.init else model.init_.constant_[0]
    else:
        first = np.log(model.init_.class_prior_) if count > 1 else np.diff(np.log(model.init_.class_prior_))
    return Dump(_joined([_sklearn_tree(tree, scale) for tree in model.estimators_.flat], range(count), first), link)


def _hist_boosting(model: Any, link: Link) -> Dump:
    """The one reader of private attributes, for this booster has no public way to its trees.

    If a release of scikit-learn changes them, the reading fails or does not match, and the model is simply called.
    """
    parts, trees = vars(model), []
    for predictor in (predictor for iteration in parts["_predictors"] for predictor in iteration):
        nodes, sets = predictor.nodes, predictor.raw_left_cat_bitsets
        is_listed, children = nodes["is_categorical"] > 0, np.column_stack([nodes["left"], nodes["right"]]).astype(int)
        children[is_listed], children[nodes["is_leaf"] > 0] = children[is_listed, ::-1], LEAF
        categories = {at: _members(sets[nodes["bitset_idx"][at]]) for at in np.flatnonzero(is_listed).tolist()}
        splits = nodes["feature_idx"], nodes["num_threshold"], (nodes["missing_go_to_left"] > 0) == is_listed
        trees.append(_Tree(children, *splits, nodes["value"], categories))
    steps = () if parts["_preprocessor"] is None else (parts["_preprocessor"],)
    return Dump(
        _joined(trees, range(model.n_trees_per_iteration_), parts["_baseline_prediction"][0]), link, None, steps
    )


def _linear(model: Any, link: Link) -> Dump:
    require_known(isinstance(model.coef_, np.ndarray))
    slopes = np.atleast_2d(model.coef_).T.astype(float)
    terms = np.arange(len(slopes)), np.full(len(slopes), -1), np.zeros(len(slopes))
    return Dump(Linear(*terms, slopes, np.resize(model.intercept_, slopes.shape[1]).astype(float)), link)


def _named(library: str, names: str, reader: Callable[[Any], Dump]) -> dict[str, Callable[[Any], Dump]]:
    return {f"{library}.{name}": reader for name in names.split()}


_READERS = {
    **_named("lightgbm", "Booster", _lightgbm),
    **_named("lightgbm", "LGBMClassifier LGBMRegressor", lambda model: _lightgbm(model.booster_)),
    **_named("xgboost", "Booster", _xgboost),
    **_named("xgboost", "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor", _xgboost_estimator),
    **_named(
        "sklearn", "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier", lambda tree: _forest([tree])
    ),
    **_named("sklearn", "RandomForestClassifier RandomForestRegressor", lambda model: _forest(model.estimators_)),
    **_named("sklearn", "ExtraTreesClassifier ExtraTreesRegressor", lambda model: _forest(model.estimators_)),
    **_named("sklearn", "GradientBoostingClassifier", partial(_gradient_boosting, link=_from_log_odds)),
    **_named("sklearn", "GradientBoostingRegressor", partial(_gradient_boosting, link=_as_it_is)),
    **_named("sklearn", "HistGradientBoostingClassifier", partial(_hist_boosting, link=_from_log_odds)),
    **_named("sklearn", "HistGradientBoostingRegressor", partial(_hist_boosting, link=_as_it_is)),
    **_named("sklearn", "LogisticRegression LogisticRegressionCV", partial(_linear, link=_from_log_odds)),
    **_named("sklearn", "LinearDiscriminantAnalysis LinearSVC Perceptron", partial(_linear, link=_from_log_odds)),
    **_named("sklearn", "RidgeClassifier RidgeClassifierCV", partial(_linear, link=_from_log_odds)),
    **_named("sklearn", "SGDClassifier", partial(_linear, link=_one_against_the_rest)),
    **_named("sklearn", "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet", partial(_linear, link=_as_it_is)),
}
