"""A battery's population, learned from rows: latent classes for each group of scales, and the link between them."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from unswayed.core.batteries import Member
from unswayed.core.schema import Cases, Columns
from unswayed.kept.batteries.binding import BoundBattery, BoundScale
from unswayed.kept.batteries.link import fit_link, places_of
from unswayed.kept.batteries.outlook import groups_of
from unswayed.kept.batteries.problem import BatteryProblem
from unswayed.kept.populations.mixture import MOST_ROWS, Mixture, learn
from unswayed.kept.populations.weighing import weighed
from unswayed.kept.scores.convolution import convolution_size
from unswayed.kept.scores.problem import ScoreProblem, as_learned, declared_answers


def as_learned_by_all(battery: BoundBattery, rows: Cases) -> Cases:
    """Past rows as the scales learn from them. A blank is a result if any scale prorates for it."""
    values = np.full(rows.shape, np.nan)
    for _, own, rule in battery.scales:
        values[:, own] = np.fmax(values[:, own], as_learned(rule, rows[:, own]))
    return values


def battery_problem(
    battery: BoundBattery, columns: Columns, values: Cases, parts: np.ndarray, amounts: np.ndarray | None, seed: int
) -> BatteryProblem:
    """The battery with the population of rows that have these `values`, outcomes on each scale and weights."""
    scales, members = battery.scales, dict[int, Member[ScoreProblem]]()
    groups, weights, places, expected = groups_of([scale.columns for scale in scales]), [], [], []
    some = values[np.random.default_rng([seed, 3]).permutation(len(values))[:MOST_ROWS]]
    for group in range(max(groups) + 1):
        own = np.flatnonzero(np.equal(groups, group)).tolist()
        longest = max(own, key=lambda at: len(scales[at].columns))
        items = reduce(np.union1d, (np.sort(scales[at].columns) for at in own))
        declared = _declared([scales[at] for at in own], items, values)
        rows = ~np.isnan(values[:, items]).all(axis=1)
        is_nominal, count = [bool(columns.nodes[item].states) for item in items], len(scales[longest].rule.labels)
        whole = learn(values[rows][:, items], parts[rows, longest], count, is_nominal, seed, declared, True)
        whole = weighed(whole, values[rows][:, items], None if amounts is None else amounts[rows])
        whole = whole if len(own) == 1 else _unsorted(whole)
        for at in own:
            name, mine, rule = scales[at]
            population = _part_of(
                whole, items.searchsorted(mine), takes_blank := bool(rule.scoring.min_answered), len(rule.labels)
            )
            problem = ScoreProblem(
                Columns(tuple(columns.nodes[item] for item in mine)),
                rule,
                population,
                np.full(len(mine), takes_blank),
                seed,
                tuple(range(len(mine))),
                {},
                is_too_fine=math.isinf(convolution_size(rule, list(population.support.tables))),
            )
            members[at] = Member(name, mine, problem)
        weights.append(whole.classes.weights)
        places.append(places_of(weights[-1], _mean_totals(members[longest].rule)))
        expected.append(whole.classes.posterior(whole.support.known(some[:, items])) @ places[-1])
    link = fit_link(weights, places, np.column_stack(expected))
    in_order, features = tuple(members[at] for at in range(len(scales))), tuple(range(len(columns.nodes)))
    return BatteryProblem(columns, in_order, battery.combine, battery.labels, link, features, {})


def _declared(scales: list[BoundScale], items: np.ndarray, values: Cases) -> dict[int, np.ndarray]:
    """The `declared_answers` of a group of scales, by the places among its `items`."""
    declared: dict[int, np.ndarray] = {}
    for _, columns, rule in scales:
        for item, answers in declared_answers(rule, values[:, columns]).items():
            place = int(items.searchsorted(columns[item]))
            declared[place] = np.union1d(declared.get(place, ()), answers)
    return declared


def _mean_totals(scale: ScoreProblem) -> np.ndarray:
    """The mean of a scale's points in each latent class."""
    tables, classes = scale.population.support.tables, scale.population.classes
    return np.sum([scale.rule.points_of(at, table)[0] @ classes.chances(at) for at, table in enumerate(tables)], axis=0)


def _unsorted(whole: Mixture) -> Mixture:
    """The population with all its classes under one outcome, since those of one scale say nothing of another's."""
    classes = whole.classes
    within = np.bincount(classes.outcomes, classes.weights, len(classes.within)) @ classes.within
    return replace(whole, classes=replace(classes, outcomes=np.zeros_like(classes.outcomes), within=within[None]))


def _part_of(whole: Mixture, items: np.ndarray, takes_blank: bool, count: int) -> Mixture:
    """The same classes for a scale of these items and `count` outcomes. Unless it `takes_blank`, each is answered."""
    support, classes = whole.support, whole.classes
    is_kept = [np.isfinite(support.tables[item]) | takes_blank for item in items]
    atoms = np.concatenate(
        [support.starts[item] + np.flatnonzero(own) for item, own in zip(items, is_kept, strict=True)]
    )
    owners, is_first = (
        np.repeat(np.arange(len(items)), [*map(sum, is_kept)]),
        np.diff(classes.bins[atoms], prepend=-1) != 0,
    )
    support = replace(
        support,
        factors=np.arange(len(items)),
        tables=tuple(support.tables[item][own] for item, own in zip(items, is_kept, strict=True)),
        masses=_in_shares(support.masses[atoms], owners),
        is_nominal=tuple(support.is_nominal[item] for item in items),
    )
    bins, shares = is_first.cumsum() - 1, _in_shares(classes.shares[classes.bins[atoms][is_first]], owners[is_first])
    within = np.resize(_in_shares(classes.within[:, atoms].T, bins).T, (count, len(atoms)))
    return Mixture(support, replace(classes, support=support, bins=bins, shares=shares, within=within), None)


def _in_shares(masses: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The masses as shares of the sum of their owner's, whose rows stand together."""
    return masses / np.add.reduceat(masses, np.flatnonzero(np.diff(owners, prepend=-1)))[owners]
