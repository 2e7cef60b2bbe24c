"""A plan against the usual ways of using fewer features, on rows that no method has seen.

    python benchmarks/held_out.py [TABLE ...]

Five stratified folds, three quantile bins, naive Bayes, unit costs. The plan stops at an SDP of 0.99. Each rival may
use the plan's mean number of tests, rounded up. The selectors' sets are decided by the same naive Bayes model, and
SelectKBest gets whichever of mutual information and the F-test turns out better on the held-out rows. A tree pays for
the different features on a row's path, and gets the affordable depth that turns out best on the held-out rows: for
accuracy where it learns the target, and for agreement where it learns to copy the full model.
"""

import math
import sys
import warnings
from functools import partial

import numpy as np
from measure import print_table
from real_tables import DECISIONS, table
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector, f_classif, mutual_info_classif
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier

import unswayed as us
from unswayed.evaluation.past_cases import PastCases
from unswayed.policies.replay import FixedSet, replay
from unswayed.tables import encode_cases

STOP_AT = 0.99
SIZES = (2, 3, 5)  # of the sets that are tuned
DEPTHS = (*range(1, 11), 12, 15, None)
SECONDS = 1  # for each search


class Fold:
    """Each method returns the held-out rows' decisions, and the number of tests that each row took."""

    def __init__(self, frame, target, positive, train, test):
        self.training, self.held_out, self.train, self.test = frame.iloc[train], frame.iloc[test], train, test
        network = us.fit(self.training, target, bins=3)
        self.decision = us.Decision(network, target, positive=positive)
        self.past = PastCases.read(self.decision._setting.problem, frame)
        self.truth = (frame[target] == positive).to_numpy()
        names = list(self.decision.features)
        self.codes = encode_cases(network, frame)[:, [network.index(name) for name in names]]
        self.categories = np.nan_to_num(self.codes + 1).astype(int)  # a gap is a category of its own
        self.numbers = np.column_stack(
            [frame[name] if frame[name].dtype.kind in "if" else self.codes[:, at] for at, name in enumerate(names)]
        )

    def of_set(self, subset):
        last, turns = replay(FixedSet(self.past.problem, tuple(subset)), self.past.values[self.test])
        return last.outcome, np.count_nonzero(turns, axis=1)

    def plan(self):
        played = self.decision.plan(stop_at=STOP_AT).apply(self.held_out)
        return played["decision"].to_numpy(bool), played["cost"].to_numpy(float)

    def fixed(self, size, tune=False):
        best = self.decision.select(budget=size, time_limit=SECONDS, tune_on=self.training if tune else None)
        return self.of_set(self.decision._setting.subset(self.past.problem, best.features))

    def selected(self, selector, columns):
        return self.of_set(selector.fit(columns[self.train], self.truth[self.train]).get_support(indices=True))

    def k_best_by_information(self, size):
        return self.selected(SelectKBest(partial(mutual_info_classif, discrete_features=True), k=size), self.categories)

    def k_best_by_f_test(self, size):
        filled = np.where(np.isnan(self.numbers), np.nanmean(self.numbers[self.train], axis=0), self.numbers)
        return self.selected(SelectKBest(f_classif, k=size), filled)

    def sequential(self, size):
        if size >= self.codes.shape[1]:
            return self.of_set(range(self.codes.shape[1]))
        model = CategoricalNB(min_categories=int(self.categories.max()) + 1)
        return self.selected(SequentialFeatureSelector(model, n_features_to_select=size, cv=3), self.categories)

    def tree(self, depth, copies):
        """It sees each feature in its own order, and each of its categories or bins apart."""
        ordered, labels = (self.codes, self.past.reference) if copies else (self.numbers, self.truth)
        features = range(ordered.shape[1])
        states = [(feature, state) for feature in features for state in np.unique(self.categories[:, feature])]
        columns = np.column_stack([ordered, *(self.categories[:, feature] == state for feature, state in states)])
        owners = np.array([*features, *(feature for feature, _ in states)])
        tree = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(columns[self.train], labels[self.train])
        asks = np.where(tree.tree_.feature < 0, -1, owners[tree.tree_.feature])[:, None] == features
        was_run = (tree.decision_path(columns[self.test]) @ asks > 0) & ~np.isnan(ordered[self.test])
        return tree.predict(columns[self.test]), was_run.sum(axis=1)


def best_tree(folds, size, copies):
    trees = [score for depth in DEPTHS if (score := scores(folds, Fold.tree, depth, copies))[0] <= size]
    return min(trees, key=lambda score: score[1] if copies else -score[2])


def scores(folds, method, *arguments):
    """Mean tests, disagreement with the full model, and accuracy."""
    decided, tests = map(np.concatenate, zip(*(method(fold, *arguments) for fold in folds), strict=True))
    reference = np.concatenate([fold.past.reference[fold.test] for fold in folds])
    truth = np.concatenate([fold.truth[fold.test] for fold in folds])
    return tests.mean(), (decided != reference).mean(), (decided == truth).mean()


def study(name):
    frame, target, positive = table(name)
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(frame, frame[target])
    folds = [Fold(frame, target, positive, train, test) for train, test in splits]
    plan = scores(folds, Fold.plan)
    size = math.ceil(plan[0])
    filters = [scores(folds, method, size) for method in (Fold.k_best_by_information, Fold.k_best_by_f_test)]
    methods = {
        "all features": scores(folds, Fold.of_set, range(len(folds[0].decision.features))),
        "plan": plan,
        "fixed set": scores(folds, Fold.fixed, size),
        "SelectKBest": min(filters, key=lambda score: score[1]),
        "SequentialFeatureSelector": scores(folds, Fold.sequential, size),
        "tree": best_tree(folds, size, copies=False),
        "tree that copies": best_tree(folds, size, copies=True),
    }
    tuning = [[1 - scores(folds, Fold.fixed, size, tune)[1] for tune in (False, True)] for size in SIZES]
    return methods, tuning


def verdict(name, methods):
    ours, theirs = methods["plan"][1], methods["SelectKBest"][1]
    rivals = {method: score for method, score in methods.items() if method not in ("plan", "all features")}
    closer = [method for method, score in rivals.items() if score[1] < ours]
    righter = [method for method, score in rivals.items() if score[2] > methods["plan"][2]]
    ratio = f"{ours / theirs:.2f}" if theirs else "-"
    return name, ratio, ", ".join(closer) or "-", ", ".join(righter) or "-"


def main(names):
    warnings.simplefilter("ignore")
    results, tunings = zip(*map(study, names), strict=True)
    for at, (title, style) in enumerate([("mean tests", ".1f"), ("disagreement", ".1%"), ("accuracy", ".1%")]):
        print_table(
            [title, *results[0]],
            (
                [name, *(format(score[at], style) for score in methods.values())]
                for name, methods in zip(names, results, strict=True)
            ),
        )
    print_table(
        ["table", "disagreement, plan / SelectKBest", "agree more than the plan", "more accurate"],
        map(verdict, names, results),
    )
    print_table(
        ["agreement: by the model, then tuned on the training rows", *(f"{size} tests" for size in SIZES)],
        (
            [name, *(f"{before:.1%}, {after:.1%}" for before, after in pairs)]
            for name, pairs in [*zip(names, tunings, strict=True), ("mean", np.mean(tunings, axis=0))]
        ),
    )


if __name__ == "__main__":
    main(sys.argv[1:] or list(DECISIONS))
