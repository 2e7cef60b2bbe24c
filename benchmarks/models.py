"""The models that the benchmarks decide on."""

import json

import numpy as np
from measure import NETWORKS, SHARED, TABLES

import unswayed as us
from unswayed.networks import Discrete, Network

PAPER = {
    case["network"][6:-4]: case["target"] for case in json.loads((SHARED / "expected/paper-frontier.json").read_text())
}
TARGETS = {"chess": ("result", "won"), "mushroom": ("edibility", "p")}
RATES = {  # the range of a positive result's chance if the class is positive, and if it is negative
    "random": (0.05, 0.95, 0.05, 0.95),
    "like": (0.6, 0.75, 0.25, 0.4),
    "weak": (0.45, 0.55, 0.45, 0.55),
    "identical": (0.7, 0.7, 0.3, 0.3),
}


def synthetic(kind, count, seed=0, **options):
    """Naive Bayes with an even class and `count` binary features."""
    rng, ranges = np.random.default_rng(seed), RATES[kind]
    hits, alarms = rng.uniform(*ranges[:2], count), rng.uniform(*ranges[2:], count)
    tests = {"test": [f"t{index}" for index in range(count)], "sensitivity": hits, "specificity": 1 - alarms}
    return us.Decision(us.from_accuracies(tests, prevalence=0.5), "condition", positive="present", **options)


def paired(kind, count, pairs, seed=0, **options):
    """Like `synthetic`, but the second test of each pair has rates of its own for each result of the first."""
    rng, ranges = np.random.default_rng(seed), np.reshape(RATES[kind], (2, 2))
    nodes = [Discrete("condition", ("present", "absent"), (), np.array([0.5, 0.5]))]
    for index in range(count):
        partner = (f"t{index - 1}",) if index % 2 and index < 2 * pairs else ()
        rates = np.array([rng.uniform(*of_class, (2,) * len(partner)) for of_class in ranges])
        nodes.append(Discrete(f"t{index}", ("+", "-"), ("condition", *partner), np.stack([rates, 1 - rates], axis=-1)))
    tests = [node.name for node in nodes[1:]]
    return us.Decision(Network(tuple(nodes)), "condition", positive="present", features=tests, **options)


def published(name, **options):
    return us.Decision(us.load(NETWORKS / "paper" / f"{name}.bif"), PAPER[name], positive="pos", **options)


def fitted(name, **options):
    target, positive = TARGETS[name]
    return us.Decision(us.fit(TABLES / f"{name}.csv", target, bins=3), target, positive=positive, **options)
