"""The tables and rules that the benchmarks of `keep` share, and the rivals that learn from a rule's own decisions."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from measure import SHARED, TABLES
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unswayed as us

ROWS = [
    ("breast cancer", "logistic"),
    ("breast cancer", "boosted"),
    ("heart", "logistic"),
    ("chess", "boosted"),
    ("ctg", "boosted"),
    ("credit", "boosted"),
    ("spam", "boosted"),
    ("phq9", "score"),
    ("anxiety", "score"),
]
BUNDLED = {"breast cancer": load_breast_cancer, "wine": load_wine, "iris": load_iris}
SURE = (0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9999, 1.0)  # a cascade's levels


def booster(**options):
    settings = {"n_estimators": 60, "num_leaves": 15, "learning_rate": 0.15, "min_child_samples": 10}
    return LGBMClassifier(**settings, **options, verbose=-1, n_jobs=1)


class Split(NamedTuple):
    rule: object
    train: pd.DataFrame
    test: pd.DataFrame


def parts_of(rows, seed=0):
    """Test on 1,000 rows and train on up to 8,000; or, under 1,000 rows, five folds."""
    order = np.random.default_rng(seed).permutation(rows)
    if rows >= 1000:
        return [(order[1000:9000], order[:1000])]
    return [(np.setdiff1d(order, order[fold::5]), order[fold::5]) for fold in range(5)]


def splits(name, kind, seed=0, most_rows=None):
    frame = (
        BUNDLED[name](as_frame=True).frame if name in BUNDLED else pd.read_csv(TABLES / f"{name}.csv", na_values="?")
    )
    if most_rows is not None:
        frame = frame.sample(min(most_rows, len(frame)), random_state=seed)
        frame = frame.fillna(frame.mode().iloc[0])
    if kind == "score":
        key = list(frame) if name == "phq9" else SHARED / "data/scores/anxiety.csv"
        score = us.Score(key, cutoffs=[10 if name == "phq9" else 30], labels=["clear", "refer"])
        return [Split(score, frame.iloc[train], frame.iloc[test]) for train, test in parts_of(len(frame), seed)]
    coded = frame.apply(lambda column: column if column.dtype.kind in "if" else pd.factorize(column, sort=True)[0])
    cases, classes = coded.iloc[:, :-1].rename(columns=lambda name: name.replace(" ", "_")), coded.iloc[:, -1]

    def rule(train):
        model = booster() if kind == "boosted" else make_pipeline(StandardScaler(), LogisticRegression())
        return model.fit(cases.iloc[train], classes.iloc[train])

    return [Split(rule(train), cases.iloc[train], cases.iloc[test]) for train, test in parts_of(len(frame), seed)]


def item_points(score, frame):
    """Each item's points, as a column."""
    key = pd.DataFrame(score.to_dict()["points"])
    items = [us.Score(key[key.feature == name], cutoffs=[0]) for name in score.features]
    return np.column_stack([item.total(frame) for item in items])


def top_models(split):
    """For each k, on the test rows: the decisions of the top k, the cascade's, and how sure the cascade is."""
    taught = split.rule.predict(split.train)
    if not isinstance(split.rule, us.Score):
        order = np.argsort(
            -booster(importance_type="gain").fit(split.train, taught).feature_importances_, kind="stable"
        )
        for count in range(1, len(order) + 1):
            model = booster().fit(split.train.iloc[:, order[:count]], taught)
            shares = model.predict_proba(split.test.iloc[:, order[:count]])
            yield (decided := model.classes_[shares.argmax(axis=1)]), decided, shares.max(axis=1).clip(0, 1 - 1e-12)
        return
    train, test, labels = (
        item_points(split.rule, split.train),
        item_points(split.rule, split.test),
        np.array(split.rule.labels),
    )
    order = np.argsort([-np.corrcoef(item, train.sum(axis=1))[0, 1] for item in train.T])
    for count in range(1, len(order) + 1):
        known, totals = train[:, order[:count]].sum(axis=1), test[:, order[:count]].sum(axis=1)
        cut = max(np.unique(known), key=lambda cut: (labels[1 * (known >= cut)] == taught).mean())
        high = LogisticRegression(C=1e4).fit(known[:, None], taught == labels[1]).predict_proba(totals[:, None])[:, 1]
        high, most = high.clip(1e-12, 1 - 1e-12), train[:, order[count:]].max(axis=0).sum()
        high = np.where(
            totals >= split.rule.cutoffs[0], 1.0, np.where(totals + most < split.rule.cutoffs[0], 0.0, high)
        )
        yield labels[1 * (totals >= cut)], labels[1 * (high >= 0.5)], np.maximum(high, 1 - high)


def cascade(split, models, level):
    """Each test row's number of tests and its decision. With every test, that is the rule's own."""
    decided, sure = (np.array([model[part] for model in models]) for part in (1, 2))
    decided[-1], sure[-1] = split.rule.predict(split.test), 1.0
    last = (sure >= level).argmax(axis=0)
    return last + 1, decided[last, np.arange(len(last))]


def cegb(split, penalty):
    """LightGBM's cost-efficient boosting, charged for the features on each row's paths."""
    model = booster(cegb_penalty_feature_lazy=[penalty] * split.train.shape[1])
    model.fit(split.train, split.rule.predict(split.train))
    leaves, used = model.predict(split.test, pred_leaf=True), np.zeros(split.test.shape, bool)

    def walk(node, tree, path):
        if "split_feature" not in node:
            used[np.ix_(leaves[:, tree] == node.get("leaf_index", 0), path)] = True
            return
        for side in ("left_child", "right_child"):
            walk(node[side], tree, [*path, node["split_feature"]])

    for tree, grown in enumerate(model.booster_.dump_model()["tree_info"]):
        walk(grown["tree_structure"], tree, [])
    return used.sum(axis=1), model.predict(split.test)


def tests_at(curve, changed, all_tests):
    """Along a curve of (mean tests, share changed), which ends with all tests: where it first falls to `changed`."""
    before = None
    for tests, share in [*sorted(curve), (all_tests, 0.0)]:
        if share <= changed:
            return tests if before is None else float(np.interp(changed, [share, before[1]], [tests, before[0]]))
        before = tests, share
    raise AssertionError
