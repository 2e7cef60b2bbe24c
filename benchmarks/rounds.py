"""Plans in rounds on held-out rows, beside the best chain of small boosters.

python benchmarks/rounds.py [chains] [speed] [credit] [spam] [the seed of the split]
"""

import sys
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from kept_rules import tests_at
from lightgbm import LGBMClassifier
from measure import SHARED, TABLES, print_table, timed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import unswayed as us
from unswayed.api.described import setting_of

CHANGED = 0.005
LEVELS = (0.85, 0.9, 0.93, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995)
THRESHOLDS = {"credit": [0.25, 0.5], "spam": [0.5]}


def situation(name, seed=0):
    """The model, its training rows, the held-out rows and the prices."""
    frame = pd.read_csv(TABLES / f"{name}.csv").sample(frac=1, random_state=seed)
    cases, classes = frame.iloc[:, :-1], frame.iloc[:, -1]
    train, end, rate = (12_000, 18_000, 0.03) if name == "credit" else (2 * len(frame) // 3, len(frame), 0.05)
    model = LGBMClassifier(n_estimators=300, num_leaves=15, learning_rate=rate, verbose=-1, n_jobs=1)
    tens = pd.DataFrame(
        {"feature": cases.columns, "cost": 0, "group": np.arange(cases.shape[1]) // 10, "group_cost": 1}
    )
    costs = SHARED / "data/costs/credit.csv" if name == "credit" else tens.astype({"group": str})
    return model.fit(cases[:train], classes[:train]), cases[:train], cases[train:end], costs


def stages(costs, train, test, taught):
    """For each set of bundles: its share of the full price, and its chances in the training and the held-out rows."""
    free, found = np.flatnonzero(costs.is_free).tolist(), {}
    for some in (some for size in range(1, len(costs.bundles)) for some in combinations(costs.bundles, size)):
        columns = [*free, *sum(some, ())]
        model = LGBMClassifier(n_estimators=50, num_leaves=15, learning_rate=0.15, verbose=-1, n_jobs=1)
        unseen = np.log(cross_val_predict(model, train[:, columns], taught, cv=3, method="predict_proba"))
        later = np.log(model.fit(train[:, columns], taught).predict_proba(test[:, columns]))
        curve = LogisticRegression(C=100).fit(unseen, taught)
        chances = [(own.max(axis=1), own.argmax(axis=1)) for own in map(curve.predict_proba, (unseen, later))]
        found[frozenset(some)] = costs.total(columns) / costs.total(range(train.shape[1])), *chances
    return found


def chain_price(chain, part, full):
    """A chain's share of the full price at `CHANGED`, in the training rows (`part` 1) or the held-out ones (2)."""
    curve = []
    for level in LEVELS:
        prices, decided = np.ones(len(full)), full.copy()
        for stage in reversed(chain):
            stops = stage[part][0] >= level
            prices[stops], decided[stops] = stage[0], stage[part][1][stops]
        curve.append((prices.mean(), (decided != full).mean()))
    return tests_at(curve, CHANGED, 1.0)


def chains(names):
    for name in names:
        model, train, test, costs = situation(name, next((int(word) for word in sys.argv if word.isdigit()), 0))
        decision = us.keep(model, train, threshold=THRESHOLDS[name], costs=costs)
        taught, full = (np.digitize(model.predict_proba(rows)[:, 1], THRESHOLDS[name]) for rows in (train, test))
        curves = {}
        for rounds in (2, 3):
            results = [decision.plan(stop_at=level, rounds=rounds).apply(test) for level in LEVELS]
            assert max(result.rounds.max() for result in results) <= rounds
            curves[rounds] = [
                (result.cost.mean() / decision.cost(), result.decision.map(decision.outcomes.index).to_numpy() != full)
                for result in results
            ]
        rival = stages(setting_of(decision).costs, train.to_numpy(float), test.to_numpy(float), taught)
        pairs = [[rival[first], rival[second]] for first in rival for second in rival if first < second]
        for rounds, options in ((2, [[stage] for stage in rival.values()]), (3, pairs)):
            chain = chain_price(min(options, key=lambda chain: chain_price(chain, 1, taught)), 2, full)
            own = tests_at([(price, wrong.mean()) for price, wrong in curves[rounds]], CHANGED, 1.0)
            price, wrong = curves[rounds][LEVELS.index(0.99)]
            lost = max(wrong[full == outcome].mean() for outcome in np.unique(full))
            figures = (f"{figure:.3f}" for figure in (chain, own, own / chain, price))
            yield name, rounds, *figures, f"{wrong.mean():.2%}", f"{lost:.2%}"


def speed(names):
    sys.path.append(str(SHARED / "cases"))
    import made

    credit, spam, wide = situation("credit"), situation("spam"), made.wide()
    us.keep(spam[0], spam[1][:300], costs=spam[3]).plan(stop_at=0.9, rounds=2).apply(spam[2][:5])  # compiles
    decisions = {
        "57 single tests": us.keep(spam[0], spam[1]),
        "made.wide": us.keep(wide[0], wide[1], costs=wide[3]),
        "six bundles": us.keep(credit[0], credit[1], threshold=THRESHOLDS["credit"], costs=credit[3]),
    }
    for name, decision in decisions.items():
        plan = decision.plan(stop_at=0.99, rounds=3)
        yield f"a plan in three rounds: {name}", f"{timed(plan.step)[0]:.1f} s"
    rows = credit[2].sample(100_000, replace=True, random_state=0)
    rows += np.outer(
        np.random.default_rng(0).random(len(rows)), rows.columns == "LIMIT_BAL"
    )  # so that no two are equal
    yield "its apply on 100,000 rows", f"{timed(lambda: plan.apply(rows))[0]:.2f} s"
    yield "the model's own predict", f"{timed(lambda: credit[0].predict(rows))[0]:.2f} s"
    seconds = []
    for case in credit[2][:500].to_dict("records"):
        known = {}
        while (tests := plan.step(known).tests) and len(known := known | {test: case[test] for test in tests}) < len(
            case
        ):
            seconds.append(timed(lambda known=known: plan.step(known))[0])
    yield "one step before the last round", f"{1000 * np.median(seconds):.2f} ms"


HEADERS = {
    chains: ["table", "rounds", "best chain", "plan", "ratio", "price at 0.99", "changed", "most lost of an outcome"],
    speed: ["work", "time"],
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", us.InputWarning)
    chosen = [part for part in HEADERS if part.__name__ in sys.argv] or HEADERS
    for part in chosen:
        print_table(HEADERS[part], part([name for name in THRESHOLDS if name in sys.argv] or [*THRESHOLDS]))
