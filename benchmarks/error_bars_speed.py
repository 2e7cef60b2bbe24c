"""What queries and their error bars cost."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from measure import NETWORKS, peak_megabytes, print_table, timed

import unswayed as us
from unswayed.networks.inference import posteriors, sample_cases


def repository(name, sample_size=None):
    return us.load(NETWORKS / "repository" / f"{name}.bif.gz", sample_size=sample_size)


def questions(network, observed, count, seed=0):
    """The first root's first state, given `count` sampled settings of the same `observed` leaves."""
    rng, target = np.random.default_rng(seed), network.nodes[network.order[0]]
    leaves = rng.permutation(network.leaves)[:observed]
    return {target.name: target.states[0]}, [
        {network.nodes[leaf].name: network.nodes[leaf].states[int(case[leaf])] for leaf in leaves}
        for case in sample_cases(network, count, {}, rng)
    ]


def repeated_query(plain, learned, theirs, event, cases):
    """Seconds a query for pyAgrum, for a plain query and for delta.

    pyAgrum keeps one engine with its target set and updates the evidence, so it reuses what has not changed.
    """
    import pyagrum

    (target,), engine = event, pyagrum.LazyPropagation(theirs)
    engine.setNumberOfThreads(1)
    engine.addTarget(target)

    def reference(case):
        engine.updateEvidence(case)
        engine.makeInference()
        return engine.posterior(target)

    assert abs(reference(cases[0]).toarray()[0] - us.query(plain, event, evidence=cases[0]).probability) < 1e-6
    runs = [
        lambda: [reference(case) for case in cases],
        lambda: [us.query(plain, event, evidence=case) for case in cases],
        lambda: [us.query(learned, event, evidence=case, method="delta") for case in cases],
    ]
    return np.min([[timed(run)[0] for run in runs] for _ in range(3)], axis=0) / len(cases)


def plain_and_delta(name, sizes, patterns=10):
    """Means over random choices of the observed leaves."""
    plain, learned = repository(name), repository(name, 1000)
    theirs = us.to_pyagrum(plain)
    for observed in sizes:
        seconds = [
            repeated_query(plain, learned, theirs, *questions(plain, observed, 60, seed)) for seed in range(patterns)
        ]
        (reference, ours, delta), work = np.mean(seconds, axis=0), f"`{name}`, {observed} leaves observed"
        yield f"plain query, {work}", f"{ours * 1e6:.0f} µs, {reference / ours:.2f} times pyAgrum's speed"
        yield f"delta, {work}", f"{delta / ours:.2f} plain queries"


def doubling_against_sampling(count=5, draws=200_000):
    """Sampling needs variance / error² draws to match an error. Doubling's error is taken against a long run, and
    two standard errors of that run are added to it, so the ratio errs in sampling's favour."""
    network, ratios = repository("alarm", 1000), []
    for seed in range(count):
        event, (case,) = questions(network, 5, 1, seed)
        ask = partial(us.query, network, event, evidence=case)
        quick, doubled = timed(partial(ask, method="doubling"), repeats=5)
        slow, sampled = timed(partial(ask, method="sampling", draws=draws))
        error = abs(doubled.mean - sampled.mean) + 2 * (sampled.variance / draws) ** 0.5
        ratios.append(slow / draws * sampled.variance / error**2 / quick)
    return "doubling on `alarm`, against sampling to the same error", f"{np.median(ratios):.0f} times faster"


def naive_table(rows=100_000):
    network, rng = us.load(NETWORKS / "paper" / "hepatitis.bif", sample_size=155), np.random.default_rng(0)
    cases, target = sample_cases(network, rows, {}, rng), network.nodes[network.order[0]]
    codes = np.where(rng.random(cases.shape) < 0.3, -1, cases).astype(int)
    columns = {leaf: pd.Categorical.from_codes(codes[:, leaf], network.nodes[leaf].states) for leaf in network.leaves}
    frame = pd.DataFrame({network.nodes[leaf].name: column for leaf, column in columns.items()})
    for method in ("auto", "delta", "doubling"):
        ask = partial(us.query, network, {target.name: target.states[0]}, evidence=frame, method=method)
        work = f"{rows:,} naive Bayes rows of {frame.shape[1]} features with gaps, `{method}`"
        yield work, f"{timed(ask, repeats=2)[0]:.2f} s"


def many_cases(name, count=70_000):
    network = repository(name)
    drawing, cases = timed(lambda: sample_cases(network, count, {}, np.random.default_rng(0), variables=network.leaves))
    yield f"{count:,} cases drawn from `{name}`", f"{drawing:.2f} s"
    yield "their exact posteriors", f"{timed(lambda: posteriors(network, network.order[0], cases))[0]:.2f} s"


def large_network(name):
    """In a process of its own, so that the peak is this query's."""
    network = repository(name, 1000)
    event, (case,) = questions(network, len(network.leaves), 1)
    seconds, estimate = timed(lambda: us.query(network, event, evidence=case))
    print(f"{peak_megabytes():.0f} MB, {seconds:.2f} s, by {estimate.method}", end="")


def figures():
    for name in ("andes", "pathfinder"):
        figure = subprocess.run([sys.executable, __file__, name], capture_output=True, text=True, check=True).stdout
        yield f"`auto` on `{name}`, every leaf observed", figure
    yield from plain_and_delta("alarm", [2, 5, 11])
    yield from plain_and_delta("hepar2", [2, 5, 41])
    yield doubling_against_sampling()
    yield from naive_table()
    for name in ("hepar2", "pathfinder"):
        yield from many_cases(name)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        large_network(sys.argv[1])
    else:
        print_table(["work", "measured"], figures())
