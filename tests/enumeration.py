"""Random small networks, and their full joint table: what every fast path is checked against."""

from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from unswayed.networks import Discrete, Network


def joint_table(network):
    """Pr of every full case of a discrete network, with one axis for each node."""
    operands = []
    for position, node in enumerate(network.nodes):
        operands += [node.table, [*network.parents[position], position]]
    return np.einsum(*operands, list(range(len(network.nodes))))


def random_table(rng, shape, style):
    """Rows that are "smooth", "coarse" (small fractions, so zeros and ties) or "deterministic"."""
    if style == "deterministic":
        return np.eye(shape[-1])[rng.integers(shape[-1], size=shape[:-1])]
    table = rng.integers(0, 4, size=shape).astype(float) if style == "coarse" else rng.uniform(0.02, 1, size=shape)
    table[table.sum(axis=-1) == 0] = 1
    return table / table.sum(axis=-1, keepdims=True)


@st.composite
def networks(draw, max_nodes=6, max_states=3, naive=False):
    """A network of variables v0, v1, ... with states s0, s1, ...; when `naive`, v0 is binary and the only parent."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    styles = draw(st.sampled_from([["smooth"], ["coarse"], ["smooth", "smooth", "coarse", "deterministic"]]))
    sizes = rng.integers(2, max_states + 1, size=rng.integers(2, max_nodes + 1))
    if naive:
        sizes[0] = 2
    nodes = []
    for position, size in enumerate(sizes):
        parents = [0][:position] if naive else rng.permutation(position)[: rng.integers(0, 4)].tolist()
        table = random_table(rng, (*sizes[parents], size), rng.choice(styles) if position else "smooth")
        states = tuple(f"s{state}" for state in range(size))
        nodes.append(Discrete(f"v{position}", states, tuple(f"v{parent}" for parent in parents), table))
    return Network(tuple(nodes))


def _decides_positive(positive, negative, threshold):
    return positive * (1 - threshold) >= negative * threshold * np.exp(-1e-9)


class Truth:
    """A decision worked out on the full joint table. Variables are positions, and evidence maps them to codes."""

    def __init__(self, network, target, positive, threshold, features, evidence=None):
        table = joint_table(network)
        for variable, code in (evidence or {}).items():
            table = table * np.expand_dims(
                np.arange(table.shape[variable]) == code, [axis for axis in range(table.ndim) if axis != variable]
            )
        self.is_possible = table.sum() > 0
        self.features, self.threshold = sorted(features), threshold
        table = np.einsum(table / (table.sum() or 1), range(table.ndim), [target, *self.features])
        is_positive = np.isin(range(len(table)), positive)
        self.table = np.stack([table[is_positive].sum(axis=0), table[~is_positive].sum(axis=0)])
        self.probability = self.table[0].sum()
        self.full_decision = _decides_positive(*self.table, threshold)

    def seen(self, subset):
        hidden = tuple(1 + axis for axis, feature in enumerate(self.features) if feature not in subset)
        return self.table.sum(axis=hidden, keepdims=True)

    def agreement(self, subset, among=None, threshold=None):
        """Expected SDP; `among` True or False limits it to the cases with that full decision."""
        same = _decides_positive(*self.seen(subset), threshold or self.threshold) == self.full_decision
        mass = self.table.sum(axis=0) * (True if among is None else self.full_decision == among)
        return (mass * same).sum() / mass.sum() if mass.sum() else None

    def score(self, criterion, subset):
        if criterion == "robustness":
            return self.agreement(subset)
        seen = self.seen(subset).reshape(2, -1)
        if criterion == "utility":
            return np.maximum(seen[0], seen[1] * self.threshold / (1 - self.threshold)).sum()
        independent = np.outer(seen.sum(axis=1), seen.sum(axis=0))
        return (seen[seen > 0] * np.log2(seen[seen > 0] / independent[seen > 0])).sum()

    def subsets(self):
        return [subset for size in range(len(self.features) + 1) for subset in combinations(self.features, size)]


thresholds = st.sampled_from([0.5, 0.5, 0.5, 0.25, 0.1, 0.8, 2 / 3, 0.97, 1e-3, 1e-12, 1 - 1e-6])


def naive_network(prior, tables):
    """A target v0 with states s0 (positive) and s1, and a feature for each table of two rows."""
    nodes = [Discrete("v0", ("s0", "s1"), (), np.array([prior, 1 - prior]))]
    for position, table in enumerate(tables, start=1):
        states = tuple(f"s{state}" for state in range(len(table[0])))
        nodes.append(Discrete(f"v{position}", states, ("v0",), np.array(table)))
    return Network(tuple(nodes))


@st.composite
def naive_networks(draw, max_features=8):
    """Naive Bayes with strong, weak, many-valued, symmetric and repeated features, and zeros."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    kinds = draw(
        st.sampled_from([["smooth"], ["like"], ["symmetric", "copy"], ["coarse"], ["smooth", "coarse", "copy"]])
    )
    tables = []
    for _ in range(rng.integers(1, max_features + 1)):
        kind, hit = rng.choice(kinds), rng.choice([0.6, 0.75, 0.9, 0.999])
        if kind == "copy" and tables:
            tables.append(tables[rng.integers(len(tables))])
        elif kind in ("smooth", "coarse"):
            tables.append(random_table(rng, (2, rng.choice([2, 2, 3, 4])), kind))
        else:
            hit, alarm = (rng.uniform(0.6, 0.75), rng.uniform(0.25, 0.4)) if kind == "like" else (hit, 1 - hit)
            tables.append([[hit, 1 - hit], [alarm, 1 - alarm]])
    return naive_network(rng.choice([0.5, 0.5, 0.3, 0.02, 0.81]), tables)


def like_features(count, seed=0):
    """Naive Bayes on binary features of like strength, which is the hardest kind to choose among."""
    rng = np.random.default_rng(seed)
    rates = zip(rng.uniform(0.6, 0.75, count), rng.uniform(0.25, 0.4, count), strict=True)
    return naive_network(0.5, [[[hit, 1 - hit], [alarm, 1 - alarm]] for hit, alarm in rates])


def names(positions):
    return tuple(f"v{position}" for position in positions)
