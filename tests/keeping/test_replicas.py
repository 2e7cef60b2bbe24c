"""Our kernels give what each library gives, and a model that they do not match is simply called."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from uncalibrated import uncalibrated
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.api.keepers.kinds import keeper_of
from unswayed.core.decider import BLANK
from unswayed.core.trees import LEAF, Trees
from unswayed.kept.replicas import dumps
from unswayed.kept.replicas.matching import replicated
from unswayed.kept.rules.boosters import as_estimator

NUMBERS = ["level", "count", "single"]
LIGHT = {"n_estimators": 6, "min_child_samples": 2, "min_data_per_group": 5, "verbose": -1, "n_jobs": 1}
EXTREME = {"n_estimators": 6, "enable_categorical": True, "n_jobs": 1}


def rows_of(seed, classes=2, blanks=0.1, count=300):
    """Doubles, whole numbers, singles and two columns of categories, with classes that hang on all and on blanks."""
    rng = np.random.default_rng(seed)
    level, single, kind = (
        rng.normal(size=count),
        rng.normal(size=count).round(1),
        rng.integers(40, size=count) ** 2 // 40,
    )
    rows = pd.DataFrame(
        {
            "level": level,
            "kind": pd.Categorical([f"kind {code}" for code in kind]),
            "count": rng.integers(-2, 4, count),
            "single": single.astype("float32"),
            "grade": pd.Categorical(rng.choice([30, 7, 12], count)),
        }
    )
    is_blank = rng.random(rows.shape) < blanks * np.array([1, 1, 0, 1, 0])
    scores = level + single + kind % 3 + rows["count"] / 2 + (rows.grade == 12) + 2 * is_blank.any(axis=1)
    return rows.mask(is_blank), pd.qcut(scores + rng.normal(size=count), classes, labels=False)


def rule_of(model, rows, features=None, threshold=None):
    """The rule that `keep` makes of a model, and its coded rows, with no population."""
    read = {"ignore": (), "categorical": (), "missing": None, "reading": None}
    keeper = keeper_of(model, rows, features, threshold, None, None, "auto", **read)
    values = keeper.table.values
    rule, takes_blank, _ = keeper.decided(slice(None), np.nan_to_num(values), 0)
    cases = np.where(np.isnan(values), BLANK, values)
    return replicated(rule, takes_blank, cases), cases


def on_split_points(rule, cases, rng):
    """Mixed cases with numbers at the trees' cutoffs, and next to them in double and in single precision."""
    cases = np.column_stack([rng.choice(column, 1500) for column in cases.T])
    if not isinstance(trees := rule.replica.model, Trees):
        return cases
    for at, column in enumerate(rule.layout.columns):
        cutoffs = trees.cutoffs[np.setdiff1d(trees.splits[trees.columns[trees.splits] == at], list(trees.categories))]
        if column.levels is None and len(cutoffs := cutoffs[abs(cutoffs) < 1e30]):
            near = [
                np.nextafter(point, point + step)
                for point in (cutoffs, cutoffs.astype("float32"))
                for step in (-1, 0, 1)
            ]
            near = np.concatenate(near).astype("float32" if column.dtype == "float32" else float)
            cases[:, at] = np.where(rng.random(len(cases)) < 0.5, rng.choice(near, len(cases)), cases[:, at])
    return cases


def check(rule, cases, *, is_folded=True):
    assert rule.replica is not None and (rule.replica.inputs is None) == is_folded
    method = "predict" if rule.order is None else "predict_proba"
    found, right = getattr(rule.replica, method)(cases), getattr(rule.model, method)(rule.layout.table(cases))
    np.testing.assert_allclose(found, right, atol=2e-6)


TAKING_CATEGORIES = {
    "LightGBM": lambda leaves: LGBMClassifier(num_leaves=leaves, **LIGHT),
    "LightGBM's forest": lambda leaves: LGBMClassifier(
        boosting_type="rf", num_leaves=leaves, subsample=0.7, subsample_freq=1, **LIGHT
    ),
    "XGBoost": lambda leaves: XGBClassifier(max_depth=0, max_leaves=leaves, min_child_weight=0, **EXTREME),
    "XGBoost's dart": lambda leaves: XGBClassifier(booster="dart", rate_drop=0.5, max_leaves=leaves, **EXTREME),
    "XGBoost's forest": lambda leaves: XGBRFClassifier(max_leaves=leaves, **EXTREME),
    "hist": lambda leaves: ensemble.HistGradientBoostingClassifier(
        max_iter=4, max_leaf_nodes=leaves, min_samples_leaf=2
    ),
}
TAKING_NUMBERS = {
    "tree": lambda leaves: DecisionTreeClassifier(max_leaf_nodes=leaves),
    "forest": lambda leaves: ensemble.RandomForestClassifier(4, max_leaf_nodes=leaves),
    "extra": lambda leaves: ensemble.ExtraTreesClassifier(4, max_leaf_nodes=leaves),
    "gradient": lambda leaves: ensemble.GradientBoostingClassifier(n_estimators=4, max_leaf_nodes=leaves),
}


@pytest.mark.parametrize("name", [*TAKING_CATEGORIES, *TAKING_NUMBERS])
@settings(max_examples=5)
@given(st.integers(0, 999), st.sampled_from([2, 3]), st.sampled_from([0.1, 0]), st.sampled_from([600, 7, 2]))
def test_trees_give_what_their_library_does(name, seed, classes, blanks, leaves):
    rows, truth = rows_of(seed, classes, blanks * (name != "gradient"), 1500 if leaves > 255 else 300)
    rows = rows[NUMBERS] if name in TAKING_NUMBERS else rows
    model = (TAKING_CATEGORIES | TAKING_NUMBERS)[name](leaves).set_params(random_state=seed).fit(rows, truth)
    rule, cases = rule_of(model, rows)
    check(rule, on_split_points(rule, cases, np.random.default_rng(seed)))


def encoder(numbers, categories, **options):
    return make_column_transformer((numbers, NUMBERS), (categories, ["kind", "grade"]), **options)


def filled():
    return make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())


def one_hot():
    return preprocessing.OneHotEncoder(handle_unknown="ignore")


def logistic():
    return linear_model.LogisticRegression()


FOLDED = {
    "one-hot, logistic": lambda: make_pipeline(encoder(filled(), one_hot()), logistic()),
    "components": lambda: make_pipeline(encoder(make_pipeline(filled(), PCA(2)), one_hot()), logistic()),
    "discriminant": lambda: make_pipeline(encoder(filled(), "drop"), LinearDiscriminantAnalysis()),
    "no probabilities": lambda: make_pipeline(encoder(filled(), one_hot()), LinearSVC()),
    "descent": lambda: make_pipeline(encoder(filled(), one_hot()), linear_model.SGDClassifier("log_loss", alpha=0.1)),
    "one-hot, forest": lambda: make_pipeline(encoder(filled(), one_hot()), ensemble.RandomForestClassifier(4)),
    "ordinal": lambda: make_pipeline(encoder("passthrough", preprocessing.OrdinalEncoder()), LGBMClassifier(**LIGHT)),
    "search": lambda: GridSearchCV(LGBMClassifier(**LIGHT), {"num_leaves": [3, 5]}, cv=2),
    "one against all": lambda: LGBMClassifier(objective="multiclassova", sigmoid=0.7, num_class=3, **LIGHT),
}
CALLED_FIRST = {
    "a curve": lambda: make_pipeline(
        encoder(preprocessing.FunctionTransformer(np.arctan), one_hot()), LGBMClassifier(**LIGHT)
    ),
    "a mix": lambda: make_pipeline(encoder(make_pipeline(filled(), PCA(2)), "drop"), DecisionTreeClassifier()),
    "sparse zeros": lambda: make_pipeline(
        encoder("passthrough", one_hot(), sparse_threshold=1), XGBClassifier(**EXTREME)
    ),
}


@pytest.mark.parametrize("name", [*FOLDED, *CALLED_FIRST])
@settings(max_examples=2)
@given(st.integers(0, 999), st.sampled_from([3, 2]))
def test_the_steps_of_a_pipeline_are_folded_in_or_called(name, seed, classes):
    rows, truth = rows_of(seed, 3 if name == "one against all" else classes)
    rows, rng = rows.astype({"single": float}), np.random.default_rng(seed)
    rule, cases = rule_of((FOLDED | CALLED_FIRST)[name]().fit(rows, truth), rows, features=list(rows))
    cases = np.column_stack([rng.choice(column, 500) for column in cases.T])
    cases[:, 0] *= 10 ** rng.uniform(-1, 3, len(cases))
    check(rule, cases, is_folded=name in FOLDED)


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(**LIGHT),
        XGBRegressor(**EXTREME),
        ensemble.RandomForestRegressor(4),
        ensemble.GradientBoostingRegressor(n_estimators=4),
        ensemble.HistGradientBoostingRegressor(max_iter=4),
        linear_model.Ridge(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_regressor_gives_its_number(model):
    rows, truth = rows_of(0, 5, 0)
    rule, cases = rule_of(model.fit(rows[NUMBERS], truth), rows[NUMBERS], threshold=2)
    check(rule, on_split_points(rule, cases, np.random.default_rng(0)))


@pytest.mark.filterwarnings("ignore:The argument .eval_set. is deprecated")
@pytest.mark.parametrize("classes", [2, 3])
def test_native_boosters_and_early_stops(classes):
    (rows, truth), (later, later_truth) = rows_of(0, classes), rows_of(0, classes)
    later_truth = later_truth.sample(frac=1, random_state=0)
    light = LGBMClassifier(**LIGHT).fit(
        rows, truth, eval_set=[(later, later_truth)], callbacks=[lightgbm.early_stopping(2, verbose=False)]
    )
    extreme = XGBClassifier(early_stopping_rounds=2, **EXTREME)
    extreme.fit(rows, truth, eval_set=[(later, later_truth)], verbose=False)
    assert extreme.best_iteration + 1 < extreme.get_booster().num_boosted_rounds()
    for model in (light, light.booster_, extreme, extreme.get_booster()):
        check(*rule_of(model, rows))


def test_whole_numbers_as_categories_and_categories_in_another_order():
    rows, truth = rows_of(1)
    rule, cases = rule_of(
        LGBMClassifier(**LIGHT).fit(rows, truth, categorical_feature=["kind", "count", "grade"]), rows
    )
    assert 2 in rule.replica.model.columns[list(rule.replica.model.categories)]
    cases[:, 2] = np.arange(len(cases)) % 30 / 2 - 3.0 * (np.arange(len(cases)) % 2 == 0)
    check(rule, cases)
    turned = rows.assign(kind=rows.kind.cat.reorder_categories(rows.kind.cat.categories[::-1]))
    for model in (LGBMClassifier(**LIGHT), XGBClassifier(**EXTREME)):
        check(*rule_of(model.fit(rows, truth), turned))


@given(st.integers(0, 999), st.integers(1, 700), st.sampled_from([1, 3, 700]))
@settings(max_examples=15)
def test_the_kernel_scores_as_a_plain_walk_does(seed, splits, count):
    rng, children = np.random.default_rng(seed), [[LEAF, LEAF], [LEAF, LEAF]]
    for _ in range(splits):
        leaves = [node for node, pair in enumerate(children) if pair[0] == LEAF]
        children[leaves[rng.integers(min(len(leaves), 8))]] = [len(children), len(children) + 1]
        children += [[LEAF, LEAF], [LEAF, LEAF]]
    size, points = len(children), np.append(rng.normal(size=400), [0, 1, 2, 3] * 40)
    categories = {node: rng.permutation(4)[:2].tolist() for node in range(0, size, 5)}
    parts = rng.integers(2, size=size), rng.choice(points, size), rng.random(size) < 0.5, rng.normal(size=(size, 2))
    trees = Trees(np.arange(2), np.array(children), *parts, np.arange(2), rng.normal(size=3), categories)
    cases = rng.choice([*points, *[np.nan, BLANK] * 20], (count, 2))
    cases[:520, 0] = cases[0, 0] if seed % 2 else cases[:520, 0]
    right = np.tile(trees.intercepts, (count, 1))
    for row, case in enumerate(cases.tolist()):
        for tree in range(2):
            node = tree
            while children[node][0] != LEAF:
                value = case[trees.columns[node]]
                rises = value // 1 in categories[node] if node in categories else value > trees.cutoffs[node]
                node = children[node][int(rises if value < BLANK else trees.blanks_rise[node])]
            right[row, tree : tree + 2] += trees.values[node]
    np.testing.assert_allclose(trees.scores(cases), right, atol=1e-12)


class Stricter(LGBMClassifier):
    def predict(self, table):
        return super().predict(table) * (table["count"] < 50)


def test_a_model_that_the_kernels_lack_or_do_not_match_is_called(monkeypatch):
    rows, truth = rows_of(0, blanks=0)
    rows = rows[NUMBERS]
    for model in (
        Stricter(**LIGHT),
        LGBMClassifier(linear_tree=True, **LIGHT),
        LGBMClassifier(zero_as_missing=True, **LIGHT),
        XGBClassifier(missing=-999, **EXTREME),
        make_pipeline(preprocessing.MinMaxScaler(clip=True), logistic()),
        make_pipeline(SimpleImputer(missing_values=-999), logistic()),
        make_pipeline(preprocessing.OneHotEncoder(handle_unknown="ignore"), logistic()),
        linear_model.SGDClassifier("modified_huber", random_state=0),
    ):
        assert rule_of(model.fit(rows, truth), rows)[0].replica is None, model
    model = XGBClassifier(**EXTREME).fit(rows, truth)
    assert rule_of(model, rows)[0].replica is not None
    monkeypatch.setattr(dumps, "for_singles", lambda cutoffs: cutoffs + 1e-4)
    assert rule_of(model, rows)[0].replica is None


@pytest.fixture
def calls(monkeypatch):
    """The number of rows in each call of LightGBM's own predict."""
    counts, predict = [], lightgbm.Booster.predict

    def counted(self, data, *arguments, **options):
        counts.append(len(data))
        return predict(self, data, *arguments, **options)

    monkeypatch.setattr(lightgbm.Booster, "predict", counted)
    return counts


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_model_decides_real_cases_and_no_others_also_once_saved(wrapped, calls, tmp_path):
    rows, truth = rows_of(0)
    model = LGBMClassifier(**LIGHT).fit(rows := rows.drop(columns="kind"), truth)
    model = FixedThresholdClassifier(FrozenEstimator(model), threshold=0.4).fit(rows, truth) if wrapped else model
    (plan := us.keep(model, rows).plan(stop_at=0.95)).save(tmp_path / "plan.json")
    results = []
    for one in (plan, us.load_plan(tmp_path / "plan.json", rule=model), pickle.loads(pickle.dumps(plan))):
        calls.clear()
        assert one.next({"level": 0.123}) is not None and calls == []
        one.predict(rows.dropna()[:7])
        assert calls and set(calls) == {7}
        results.append(one.apply(rows[:30]))
    assert results[0].equals(results[1]) and results[0].equals(results[2])


def test_a_category_that_no_row_had_goes_to_the_model():
    rows, truth = rows_of(0)
    rows = rows.assign(kind=np.array(["a", "b", "new"])[truth + (rows["count"] == 3)], grade=rows.grade.astype(str))
    model = make_pipeline(encoder(filled(), one_hot()), logistic()).fit(rows, truth)
    problem = setting_of(us.keep(model, rows[rows.kind != "new"])).problem
    cases = problem.draw(50, np.random.default_rng(0))
    assert problem.rule.replica.covers(cases)
    with pytest.warns(us.InputWarning, match="No past case had 'new'"):
        cases[:, 1] = problem.schema.nodes[1].code("new")
    right = model.predict_proba(problem.rule.layout.table(cases).assign(kind="new"))
    np.testing.assert_allclose(problem.rule.decide(cases).probabilities, right)


def test_a_column_that_the_trees_never_read_is_bought_only_to_stand_in_for_one_that_they_do():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(400, 2)), columns=["first", "second"])
    rows.insert(0, "proxy", rows.sum(axis=1) + rng.normal(0, 0.1, 400))
    truth = rows["first"] + rows["second"] > 0
    model = LGBMClassifier(**LIGHT).fit(rows.assign(proxy=0.0), truth)
    alike, cheaper = (
        uncalibrated(us.keep(model, rows, costs={"proxy": cost, "first": 1, "second": 1})) for cost in (1, 0.5)
    )
    problem = setting_of(alike).problem
    assert problem.is_read.tolist() == [False, True, True]
    assert alike.plan(stop_at=0.9).next() != "proxy"
    assert alike.plan(stop_at=0.9).next(unavailable=["second"]) == cheaper.plan(stop_at=0.9).next() == "proxy"
    cases = np.array([[np.nan, 0.3, np.nan], [1.0, np.nan, np.nan]])
    assert (problem.look(cases).chances == problem.look(cases, tests=np.isnan(cases)).chances).all()


def test_another_pipeline_that_reads_a_dropped_column_is_refused(tmp_path):
    rows, truth = rows_of(0, blanks=0)
    rows = rows[NUMBERS]
    own, other = (
        make_pipeline(make_column_transformer((filled(), names)), logistic()).fit(rows, truth)
        for names in (NUMBERS[:2], NUMBERS)
    )
    uncalibrated(us.keep(own, rows)).plan(stop_at=0.9).save(tmp_path / "plan.json")
    with pytest.raises(us.InputError, match="reads the column 'single' now"):
        us.load_plan(tmp_path / "plan.json", rule=other)


def test_lightgbm_takes_the_whole_part_of_a_category():
    from lightgbm import LGBMClassifier

    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"kind": rng.integers(4, size=200) * 1.0, "size": rng.normal(size=200)})
    model = LGBMClassifier(n_estimators=5, learning_rate=0.5, verbose=-1, n_jobs=1, min_data_per_group=5)
    model.fit(rows, rows.kind == 0, categorical_feature=["kind"])
    rule = us.keep(model, rows, features=[*rows])._setting.problem.rule
    cases = pd.DataFrame({"kind": [-1.5, -1, -0.5, 0, 0.5, 1], "size": 0.0})
    assert rule.decide(cases.to_numpy()).outcomes.tolist() == model.predict(cases).tolist() == [0, 0, 1, 1, 1, 0]


@pytest.mark.parametrize("kind", ["light", "three classes", "light bands", "regressor", "native", "extreme"])
def test_one_case_takes_a_shortcut_to_the_models_own_numbers(kind):
    rows, classes = rows_of(0, classes=3 if kind == "three classes" else 2)
    rows, threshold = rows[["level", "count"]], None if kind in ("light", "three classes") else [0.4, 0.6]
    model = XGBClassifier(**EXTREME) if kind == "extreme" else LGBMClassifier(**LIGHT)
    model = (LGBMRegressor(**LIGHT) if kind == "regressor" else model).fit(rows, classes)
    rule, cases = rule_of(as_estimator(model.booster_) if kind == "native" else model, rows, threshold=threshold)
    cases = np.vstack([on_split_points(rule, cases, np.random.default_rng(0))[:20], [[BLANK, 0.5], [-1e6, 7]]])
    wanted, found = rule.decide(cases, is_real=True), [rule.decide(case[None], is_real=True) for case in cases]
    assert rule.shortcut is not None and wanted.outcomes.tolist() == [one.outcomes[0] for one in found]
    np.testing.assert_array_equal(wanted.probability, [one.probability[0] for one in found])


@pytest.mark.parametrize("columns", [["level", "single"], ["level", "grade"], ["level", "count"]])
def test_no_shortcut_is_taken_that_could_differ(columns, monkeypatch):
    rows, classes = rows_of(0)
    model = LGBMClassifier(**LIGHT).fit(rows[columns], classes)
    if "count" in columns:
        own = model.predict_proba
        monkeypatch.setattr(model, "predict_proba", lambda X, **options: own(X, **options) + np.array([-1e-9, 1e-9]))
    rule, _ = rule_of(model, rows[columns])
    assert rule.replica is not None and rule.shortcut is None
