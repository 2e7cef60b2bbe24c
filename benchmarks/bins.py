"""The ways to bin a measurement: what naive Bayes finds on held-out rows, and whether its error bars still hold."""

import warnings

import numpy as np
import pandas as pd
from measure import TABLES, print_table
from real_tables import table
from scipy.special import expit, logit
from scipy.stats import norm

import unswayed as us

BINS = ("auto", 3, "outcome")
REAL = ("thyroid", "ctg", "spam", "credit", "breast cancer", "pima", "heart", "hepatitis", "bupa")
TARGETS = {"thyroid": "diagnosis", "ctg": "state", "spam": "spam", "credit": "default"}
FOLDS, MODELS, CASES, COLUMNS = 5, 60, 40, 10


def labelled(name):
    """A table's tests, and whether each row is positive. In `TARGETS`, all but the commonest class are."""
    if name in TARGETS:
        frame = us.read_table(TABLES / f"{name}.csv")
        classes = frame.pop(TARGETS[name])
        return frame, (classes != classes.mode()[0]).to_numpy(bool)
    frame, target, positive = table(name)
    return frame.drop(columns=target), (frame[target].astype(str) == str(positive)).to_numpy(bool)


def held_out(name):
    frame, truth = labelled(name)
    folds = np.random.default_rng(0).permutation(len(frame)) % FOLDS
    for bins in BINS:
        found = np.zeros(len(frame), bool)
        for is_held in (folds == fold for fold in range(FOLDS)):
            network = us.fit(frame.assign(positive=truth)[~is_held], "positive", bins=bins)
            estimate = us.query(network, {"positive": True}, evidence=frame[is_held], method="delta")
            found[is_held] = estimate.probability >= 0.5
        yield f"{(found == truth).mean():.1%}, {found[truth].mean():.1%}"


def coverage(rows, share, shift, bins):
    """Of a 90% interval on new cases. Columns are normal, and the truth is the probability given the fitted bins."""
    rng, hits = np.random.default_rng(0), []
    for _ in range(MODELS):
        shifts, truth = rng.uniform(0, shift, COLUMNS), rng.random(rows + CASES) < share
        frame = pd.DataFrame(rng.normal(size=(rows + CASES, COLUMNS)) + truth[:, None] * shifts).add_prefix("x")
        network, odds = us.fit(frame.assign(positive=truth)[:rows], "positive", bins=bins), logit(share)
        for node, own in zip(network.nodes, shifts, strict=False):
            ends = np.array([-np.inf, *node.cutoffs, np.inf])
            weights = np.log(np.diff(norm.cdf(ends - own)) / np.diff(norm.cdf(ends)))
            odds = odds + weights[np.digitize(frame[node.name][rows:], node.cutoffs)]
        low, high = us.query(network, {"positive": True}, evidence=frame[rows:], coverage=0.9).interval
        hits.append((low <= expit(odds)) & (expit(odds) <= high))
    return f"{np.mean(hits):.1%}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = [f"`{bins!r}`".replace("'", '"') for bins in BINS]
    print_table(["right, positives found", *names], ((f"`{name}`", *held_out(name)) for name in REAL))
    print_table(
        ["90% interval holds", *names[:2]],  # bins that follow the outcome give no interval
        (
            (f"{rows:,} rows, {share:.0%} positive", *(coverage(rows, share, shift, bins) for bins in BINS[:2]))
            for rows, share, shift in [(100, 0.5, 1.5), (300, 0.3, 1.5), (1000, 0.05, 2.25)]
        ),
    )
