"""How much of the posterior lies in each tail of a 90% interval. It should be 5%.

The posterior is drawn here with NumPy alone, and shares no code with the library's sampler. Each cell is the median
over queries of the miss in points, for the lower and the upper tail. The draws' own noise adds about 0.1.
"""

import numpy as np
import opt_einsum
import pandas as pd
from measure import NETWORKS, print_table

import unswayed as us
from unswayed.networks.inference import marginal, sample_cases

DRAWS = 20_000
METHODS = ["auto", "log-odds", "delta", "doubling"]


def posterior_tables(network, rng):
    """Each table with a first axis of draws. Tiny counts need G(a) = G(a + 1) U^(1/a), in logarithms."""
    tables = []
    for node in network.nodes:
        shapes = np.maximum(node.counts[..., None] * node.table, 1e-100)
        size = (DRAWS, *shapes.shape)
        logs = np.log(rng.gamma(shapes + 1, size=size)) + np.log1p(-rng.random(size)) / shapes
        weights = np.maximum(np.exp(logs - logs.max(axis=-1, keepdims=True)), 1e-60) * (node.table > 0)
        tables.append(weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-60))
    return tables


def true_answers(network, tables, target, evidence):
    operands = []
    for variable in network.ancestors([target, *evidence]):
        family = (*network.parents[variable], variable)
        cells = tables[variable][(slice(None), *(evidence.get(member, slice(None)) for member in family))]
        operands += [cells, [-1, *(member for member in family if member not in evidence)]]
    joint = opt_einsum.contract(*operands, [-1, target], optimize="greedy")
    return joint[:, 0] / joint.sum(axis=1)


def misses(network, questions, rng):
    """For each query and method, how far each tail is from 5%, in points."""
    tables = posterior_tables(network, rng)
    for target, evidence in questions:
        truth, nodes = true_answers(network, tables, target, evidence), network.nodes
        event = {nodes[target].name: nodes[target].states[0]}
        named = {nodes[variable].name: nodes[variable].states[state] for variable, state in evidence.items()}
        ends = [us.query(network, event, evidence=named, method=name, coverage=0.9).interval for name in METHODS]
        yield [[abs(100 * (truth < low).mean() - 5), abs(100 * (truth > high).mean() - 5)] for low, high in ends]


def cells(found):
    return [f"{low:.2f}, {high:.2f}" for low, high in np.median(found, axis=0)]


def fitted(features, rows, rng, classes=2, structure="naive"):
    """Models learned from cases of random naive Bayes models, with queries on fresh cases."""
    found = []
    for _ in range(3):
        labels = rng.integers(classes, size=rows + 6)
        values = rng.random((rows + 6, features)) < rng.uniform(0.2, 0.8, (classes, features))[labels]
        frame = pd.DataFrame(np.column_stack([labels, values])).add_prefix("v").map("s{}".format)
        network = us.fit(frame[:rows], "v0", structure=structure)
        cases = [network.encode(case) for case in frame[rows:].drop(columns="v0").to_dict("records")]
        if structure == "tan":
            cases = [{variable: state for variable, state in case.items() if rng.random() < 0.7} for case in cases]
        found += misses(network, [(network.index("v0"), case) for case in cases], rng)
    return found


def repository(name, rng, count=24):
    """A random variable given 1 to 8 others. Queries that the evidence settles have no tails, and are passed over."""
    network, questions = us.load(NETWORKS / "repository" / f"{name}.bif.gz", sample_size=1000), []
    while len(questions) < count:
        target, *observed = rng.permutation(len(network.nodes))[: rng.integers(2, 10)].tolist()
        case = sample_cases(network, 1, {}, rng)[0]
        evidence = {variable: int(case[variable]) for variable in observed}
        if 1e-9 < marginal(network, [target], evidence)[0] < 1 - 1e-9:
            questions.append((target, evidence))
    return list(misses(network, questions, rng))


def figures():
    rng = np.random.default_rng(0)
    for features in (4, 19, 36):
        for rows in (50, 155, 1000):
            yield f"naive Bayes, {features} features, {rows:,} rows", *cells(fitted(features, rows, rng))
    for features, rows in [(4, 50), (19, 155), (36, 50)]:
        yield f"4 classes, {features} features, {rows} rows", *cells(fitted(features, rows, rng, classes=4))
    for rows in (50, 155):
        yield f"tree-augmented, 19 features with gaps, {rows} rows", *cells(fitted(19, rows, rng, structure="tan"))
    for name in ("alarm", "insurance"):
        yield f"`{name}`, sample size 1,000", *cells(repository(name, rng))


if __name__ == "__main__":
    print_table(["model", *(f"`{method}`" for method in METHODS)], figures())
