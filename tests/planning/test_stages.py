"""The parts of a stage: its trees, its forecast, its route and its file."""

import json
import math
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from smooth import Classifier
from uncalibrated import no_folds

import unswayed as us
from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.stages import LEAVES, UNIT
from unswayed.policies.rounds.binning import BLANK_BIN, Binned
from unswayed.policies.rounds.boosting import Growth, booster_of
from unswayed.policies.rounds.calibrating import Regression, Scaling
from unswayed.policies.rounds.losses import SquareLoss
from unswayed.policies.rounds.routing import _level
from unswayed.policies.walking import trees_of

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
SAMPLE = Path(__file__).parent / "protocol-with-forecasts.json"
SEEDS = st.integers(0, 10**6)


def uniform(count, seed, names="abcde"):
    return pd.DataFrame(np.random.default_rng(seed).uniform(-1, 1, (count, len(names))).round(3), columns=[*names])


@given(SEEDS, st.integers(1, 4))
def test_each_split_is_the_best_of_all(seed, size):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((120, 3)) < [0, 0.2, 0.05], np.nan, rng.integers(0, [2, 5, 9], (120, 3)))
    targets, weights, penalty = rng.normal(size=(120, size)), rng.integers(0, 4, 120).astype(float), 2.0
    binned = Binned.of(values, np.zeros(120, int))
    growth = Growth(binned, np.ones(3), SquareLoss(targets), np.zeros(targets.shape), 1.0, penalty, 0)
    [tree], scores = growth.grown(weights, 1)

    def leaf(rows):
        return (weights * rows) @ targets / (weights @ rows + penalty)

    def parted(rows, test, place, rise):
        goes_up = np.where(binned.bins[test] == BLANK_BIN, bool(rise), binned.bins[test] > place)
        return rows & ~goes_up, rows & goes_up

    def gain(rows, *split):
        sides = parted(rows, *split)
        low, high, whole = (leaf(own) @ ((weights * own) @ targets) for own in (*sides, rows))
        return (low + high - whole) * (min(np.count_nonzero(weights * own) for own in sides) >= FEWEST_ROWS)

    members = [np.ones(120, bool)]
    for node, split in enumerate(tree.splits):
        splits = [(test, *rest) for test in range(3) for rest in product(range(binned.widths[test]), (0, 1))]
        gains = [gain(members[node], *own) for own in splits if is_seen(members[node] * weights, binned, own)]
        assert gain(members[node], *split) == pytest.approx(max([0, *gains]), abs=1e-3)
        members += parted(members[node], *split)
    for rows in members[LEAVES - 1 :]:
        assert np.allclose(scores[rows], leaf(rows))
    booster = booster_of([tree], binned, np.eye(size), np.zeros(size))
    assert np.allclose(trees_of(booster).scores(values), scores, atol=UNIT)


def is_seen(weights, binned, split):
    """Whether some row has the bin that the split ends its first way with."""
    return (binned.bins[split[0]][weights > 0] == split[1]).any()


@given(SEEDS)
def test_a_level_gains_most(seed):
    rng = np.random.default_rng(seed)
    sdps, gains = rng.choice([0.9, 0.93, 0.95, 0.99], count := rng.integers(9)), rng.normal(size=count)
    most = max(gains[sdps >= level].sum() for level in (*sdps, 1))
    assert gains[sdps >= _level(sdps, gains)].sum() == pytest.approx(most)


def test_a_careful_slope_leaves_the_boundary_where_it_is():
    """Most examples lie far on one side, so their mean score says nothing of the boundary."""
    rng = np.random.default_rng(0)
    scores = np.array([np.zeros(500), rng.uniform(-60, 6, 500)])
    is_positive = scores[1] + rng.logistic(size=500) > 0
    regression = Regression(scores, np.array([~is_positive, is_positive]), np.ones(500), np.array([0, 2]))
    scaling, likeliest = (fit(Scaling(1.0, np.zeros(2))) for fit in (regression.careful, regression.likeliest))
    assert 0.6 < scaling.slope < likeliest.slope - 0.05 and abs(np.diff(scaling.intercepts)[0]) < 0.5


@no_folds()
def test_a_route_goes_by_the_results_where_the_doubt_is_the_same():
    """The free test says which vendor decides. A route by the SDP alone could do no better than 2."""

    def rule(rows):
        return np.where(rows.a > 0, rows.b, rows.c) + 0.01 * rows.d > 0

    decision = us.keep(rule, uniform(1500, 0, "abcd"), costs={"a": 0, "b": 1, "c": 1, "d": 1})
    result = decision.plan(stop_at=0.95, rounds=2).apply(later := uniform(1000, 1, "abcd"))
    assert result.cost.mean() < 1.3 and (result.decision != rule(later)).mean() < 0.01


def wavy(rows):
    return 3 * rows.a * rows.b + 2 * np.sin(3 * rows.c) + rows.d + 0.05 * rows.e


def coarse(rows):
    """Log-odds with as few values as a forest's have."""
    return np.round(5 * wavy(rows) + 0.5) / 5 - 0.1


@pytest.mark.parametrize(("rule", "threshold"), [(Classifier(coarse), None), (wavy, [0.0])])
@no_folds()
def test_a_rule_with_margins_is_foreseen_better_than_its_decisions_alone(rule, threshold):
    later, handed_over, labels = uniform(2000, 1), [], threshold and [False, True]
    for own, options in (rule, {"threshold": threshold, "labels": labels}), (lambda rows: wavy(rows) >= 0, {}):
        result = us.keep(own, uniform(1000, 0), **options).plan(stop_at=0.99, rounds=2).protocol().apply(later)
        assert (result.decision != (wavy(later) >= 0))[result.decision.notna()].mean() < 0.005
        handed_over.append(result.decision.isna().mean())
    assert handed_over[0] < 0.8 * handed_over[1]


def followed(stages, values):
    """The tests, the outcome and the SDP of a case, from the stages of a file as docs/protocols.md describes them."""

    def scores(booster, columns):
        totals = np.array(booster["intercepts"])
        for tests, cutoffs, _, leaves in booster["trees"]:
            node = 0
            while node < len(tests):
                node = 2 * node + 1 + (columns[tests[node]] > cutoffs[node])
            totals = totals + leaves[node - len(tests)]
        return totals / 1024

    way = 0
    while way >= 0:
        stage = stages[way]
        margins, [sharpness], offsets = (scores(stage[part], values) for part in ("margins", "sharpness", "offsets"))
        odds = np.exp(margins * math.exp(sharpness) + offsets)
        chances = odds / odds.sum()
        if (sdp := min(chances.max(), 0.9999)) >= stage["levels"][chances.argmax()]:
            return len(stage["tests"]), bool(chances.argmax()), pytest.approx(sdp)
        way = stage["ways"][scores(stage["losses"], [*values, *chances, sdp]).argmin()]
    return len(values), None, None


def test_a_file_with_forecasts_and_routes_means_what_the_manual_says():
    stages, rows = json.loads(SAMPLE.read_text())["stages"], 0.99 * uniform(200, 2)
    assert all(any(stage[part]["trees"] for stage in stages) for part in ("margins", "sharpness", "offsets", "losses"))
    result = us.load_protocol(SAMPLE).apply(rows)
    found = [
        (len(row.tests), *((None, None) if pd.isna(row.decision) else (row.decision, row.sdp)))
        for row in result.itertuples()
    ]
    assert found == [followed(stages, values) for values in rows.to_numpy()] and len({own[:2] for own in found}) > 3
