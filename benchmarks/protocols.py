"""Frozen protocols on held-out rows: against the plans that they came from, and against curtailment and top items.

python benchmarks/protocols.py [diagrams] [ladders] [short-forms] [a table's name]
"""

import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from kept_rules import cascade, parts_of, splits, tests_at, top_models
from measure import TABLES, print_table

import unswayed as us

STOP_AT = 0.99
ROWS = [
    ("phq9", "score"),
    ("anxiety", "score"),
    ("heart", "naive Bayes"),
    ("heart", "logistic"),
    ("chess", "boosted"),
    ("breast cancer", "logistic"),
]
LEVELS = (0.9, 0.95, 0.97, 0.98, 0.985, 0.99, 0.995, 0.999)
SPLITS, ITEMS = 5, (3, 5)


def decisions(name, kind):
    """For each split: the decision, its test rows, and the full decision in each."""
    if kind != "naive Bayes":
        return [(us.keep(one.rule, one.train), one.test, one.rule.predict(one.test)) for one in splits(name, kind)]
    frame, found = pd.read_csv(TABLES / f"{name}.csv"), []
    for train, test in parts_of(len(frame)):
        decision = us.Decision(us.fit(frame.iloc[train], "disease", bins=3), "disease", positive="present")
        rows = frame.iloc[test].drop(columns="disease")
        found.append((decision, rows, [decision.assess(row).is_positive for row in rows.to_dict("records")]))
    return found


def replayed(policy, rows, full):
    """Each row's cost, and whether its decision is changed. A row that is handed over gets the rule's own."""
    result = policy.apply(rows)
    return np.column_stack([result.cost, result.decision.notna() & (result.decision != np.asarray(full))])


def diagrams(rows):
    for name, kind in rows:
        by_plan, by_protocol, promised, seconds, sizes = [], [], [], [], []
        for decision, test, full in decisions(name, kind):
            plan = decision.plan(stop_at=STOP_AT)
            assert plan.first_test  # compiles what it needs
            with tempfile.TemporaryDirectory() as folder:
                start, page = time.process_time(), Path(folder, "page.html")
                (protocol := plan.protocol()).to_html(page)
                seconds.append(time.process_time() - start)
                sizes.append(page.stat().st_size)
            promised.append(1 - protocol.expected_sdp)
            by_plan.append(replayed(plan, test, full))
            by_protocol.append(replayed(protocol, test, full))
        (cost, changed), (own_cost, own_changed) = (np.concatenate(one).mean(axis=0) for one in (by_plan, by_protocol))
        shares = (f"{share:.2%}" for share in (changed, own_changed, np.mean(promised)))
        yield f"{name}, {kind}", cost, own_cost, own_cost / cost, *shares, max(seconds), max(sizes) // 1000


def ladders(names):
    """Curves of mean tests and changed decisions, averaged over the splits."""
    for name in names:
        both = []
        for seed in range(SPLITS):
            (split,) = splits(name, "score", seed)
            decision, full = us.keep(split.rule, split.train), split.rule.predict(split.test)
            own = [replayed(decision.plan(stop_at=at).protocol(shape="ladder"), split.test, full) for at in LEVELS]
            models = [*top_models(split)]
            rival = [cascade(split, models, level) for level in LEVELS]
            both.append([[one.mean(axis=0) for one in own], [(n.mean(), (made != full).mean()) for n, made in rival]])
        curves = np.mean(both, axis=0)
        along = [tests_at(curve.tolist(), 0.01, len(models)) for curve in curves]
        yield name, *along, *(f"{tests:.2f}, {changed:.2%}" for tests, changed in curves[:, LEVELS.index(STOP_AT)])


def short_forms(names):
    for name in names:
        shares = np.zeros((SPLITS, len(ITEMS), 2))
        for seed in range(SPLITS):
            (split,) = splits(name, "score", seed)
            decision, full = us.keep(split.rule, split.train), split.rule.predict(split.test)
            models = [*islice(top_models(split), max(ITEMS))]
            for place, count in enumerate(ITEMS):
                form = decision.short_form(decision.select(budget=count).features)
                shares[seed, place] = [
                    (made == full).mean() for made in (form.predict(split.test), models[count - 1][0])
                ]
        for place, count in enumerate(ITEMS):
            yield name, count, *(f"{share:.1%}" for share in shares[:, place].mean(axis=0))


if __name__ == "__main__":
    parts = {*sys.argv} & {"diagrams", "ladders", "short-forms"} or {"diagrams", "ladders", "short-forms"}
    chosen = [row for row in ROWS if row[0] in sys.argv] or ROWS
    scores = [name for name, kind in chosen if kind == "score"]
    if "diagrams" in parts:
        header = ["table, rule", "plan's tests", "protocol's", "ratio", "plan's changed", "protocol's", "promised"]
        print_table([*header, "CPU seconds", "page, kB"], diagrams(chosen))
    if "ladders" in parts:
        header = [
            "table",
            "ladder: tests at 1% changed",
            "curtailment",
            "ladder at 0.99: tests, changed",
            "curtailment",
        ]
        print_table(header, ladders(scores))
    if "short-forms" in parts:
        print_table(["table", "items", "short form agrees", "top items summed"], short_forms(scores))
