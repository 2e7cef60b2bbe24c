"""The experiments of Chen, Choi and Darwiche (2015), beside their published figures: Table 4 and Figures 6 and 7."""

import warnings

import numpy as np
from measure import print_table, timed
from models import published
from real_tables import table

import unswayed as us
from unswayed.tables import encode_cases

LEVELS = (0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1.0)
FEATURES_NEEDED = {  # Table 4's percentages, as counts
    "bupa": (2, 4, 4, 6, 6, 6, 6, 6),
    "pima": (1, 2, 3, 4, 7, 8, 8, 8),
    "ident": (1, 1, 2, 3, 5, 8, 8, 9),
    "anatomy": (1, 2, 2, 3, 5, 8, 10, 12),
    "heart": (2, 3, 4, 5, 8, 10, 12, 13),
    "voting": (1, 1, 2, 2, 3, 5, 7, 16),
    "hepatitis": (1, 1, 3, 5, 9, 13, 17, 19),
}
ACCURACY_LOST = (0.0518, 0.0191, 0.0162, 0.0109, 0.0064, 0.0048, 0.0042, 0.0)
SECONDS = {  # Figure 7: utility, information, MaxDR
    "bupa": (0.028, 0.021, 0.032),
    "pima": (0.137, 0.124, 0.044),
    "ident": (0.129, 0.119, 0.147),
    "anatomy": (0.431, 0.419, 0.424),
    "heart": (0.704, 0.682, 3.23),
    "voting": (28.146, 22.734, 4.612),
    "hepatitis": (284.873, 276.143, 147.887),
}
WITH_TABLES = ("bupa", "pima", "heart", "voting", "hepatitis")
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
CRITERIA = ("utility", "information", "robustness")


def third(decision, **options):
    return decision.select(budget=len(decision.features) // 3, time_limit=None, **options)


def cheapest(decision):
    """The set for each level, by the paper's criterion: the agreement in all cases, with no floor for an outcome."""
    frontier = decision.frontier(time_limit=None)
    return [next(step.features for step in frontier if step.expected_sdp >= level - 1e-12) for level in LEVELS]


def accuracy_lost(name):
    """On the rows that the model was fitted to, as in the paper."""
    frame, target, positive = table(name)
    decision = us.Decision(us.fit(frame, target, bins=3), target, positive=positive)
    network = decision.network
    truth = encode_cases(network, frame)[:, network.index(target)] == network.encode({target: positive}).popitem()[1]

    def accuracy(features):
        estimate = us.query(network, {target: positive}, evidence=frame[list(features)], method="delta")
        return np.mean((estimate.probability >= 0.5) == truth)

    return [accuracy(decision.features) - accuracy(features) for features in cheapest(decision)]


def table_4():
    sets = [cheapest(published(name)) for name in FEATURES_NEEDED]
    lost = np.mean([accuracy_lost(name) for name in WITH_TABLES], axis=0)
    for row, level in enumerate(LEVELS):
        ours = (len(chosen[row]) for chosen in sets)
        counts = (f"{count} ({theirs[row]})" for count, theirs in zip(ours, FEATURES_NEEDED.values(), strict=True))
        yield f"{level:.2f}", *counts, f"{lost[row]:.4f} ({ACCURACY_LOST[row]:.4f})"


def figure_6():
    scores = np.array(
        [
            [[third(published(name, threshold=at), criterion=by).expected_sdp for at in THRESHOLDS] for by in CRITERIA]
            for name in SECONDS
        ]
    )
    for label, rows in (("`hepatitis`", scores[-1]), ("mean of seven", scores.mean(axis=0))):
        for criterion, row in zip(CRITERIA[::-1], rows[::-1], strict=True):
            yield f"{label}, {criterion}", *(f"{score:.3f}" for score in row)


def seconds(name, repeats, **options):
    decisions = [published(name) for _ in range(repeats)]
    return timed(lambda: third(decisions.pop(), **options), repeats)[0]


def figure_7():
    for name, theirs in SECONDS.items():
        ours, maxdr = [seconds(name, 5, criterion=by) for by in CRITERIA], seconds(name, 1, method="paper")
        yield name, *(f"{mine:.2g} ({other:.3g})" for mine, other in zip(ours, theirs, strict=True)), f"{maxdr:.2g}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    third(published("heart"), method="paper")
    print_table(("agreement", *FEATURES_NEEDED, "accuracy lost"), table_4())
    print_table(("threshold", *map(str, THRESHOLDS)), figure_6())
    print_table(("seconds", *CRITERIA, '`method="paper"`'), figure_7())
