"""Ranking tests by information against pyAgrum, and `diagnose` on two large networks.

Each timing is of a first call on a freshly loaded network, with no contraction path remembered.
"""

import time
import warnings
from functools import partial

import numpy as np
import pyagrum
from measure import NETWORKS, print_table, timed
from scipy.special import rel_entr

import unswayed as us
from unswayed.networks.inference.paths import find_path


def first_call(name, work, repeats=3, **options):
    """The least seconds that `work(network)` took, and its result."""
    seconds = []
    for _ in range(repeats):
        network = us.load(NETWORKS / "repository" / f"{name}.bif.gz", **options)
        find_path.cache_clear()
        start = time.perf_counter()
        result = work(network)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def by_information_theory(model, target, tests):
    """pyAgrum's own routine for mutual information. An engine serves it only once."""
    return [
        pyagrum.InformationTheory(pyagrum.LazyPropagation(model), target, test).mutualInformationXY() for test in tests
    ]


def by_propagations(model, target, tests):
    """Our method on pyAgrum's engine: one propagation for each state of the target."""
    engine = pyagrum.LazyPropagation(model)
    prior, given = engine.posterior(target).toarray(), []
    for state in range(len(prior)):
        engine.setEvidence({target: state})
        given.append([engine.posterior(test).toarray() for test in tests])
    joints = [prior[:, None] * np.array(rows) for rows in zip(*given, strict=True)]
    return [rel_entr(joint, np.outer(prior, joint.sum(axis=0))).sum() / np.log(2) for joint in joints]


def ranking():
    network = us.load(NETWORKS / "repository" / "hepar2.bif.gz")
    model, others = us.to_pyagrum(network), [name for name in network.variables if name != "PBC"]
    for tests in (network.default_features, others):
        ours, found = first_call("hepar2", partial(us.diagnose, faults="PBC", features=tests))
        for rival in (by_information_theory, by_propagations):
            theirs, values = timed(partial(rival, model, "PBC", tests), repeats=3)
            difference = np.abs(found.tests.set_index("feature")["value"][list(tests)] - values).max()
            yield len(tests), ours, rival.__name__.replace("_", " "), theirs, theirs / ours, difference


def roots(network):
    return sorted(network.variables.keys() - {child for _, child in network.edges})


def diagnoses():
    work = {
        "pathfinder": lambda network: us.diagnose(network, faults="Fault"),
        "win95pts": lambda network: us.diagnose(network, {"Problem1": "No_Output"}, faults=roots(network)),
    }
    for name, call in work.items():
        for sample_size in (None, 1000):
            seconds, found = first_call(name, call, sample_size=sample_size)
            yield name, found.method if sample_size else "none", len(found.faults), len(found.tests), seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore", us.InputWarning)
    us.diagnose(us.from_tables({"fault": {"yes": 0.5, "no": 0.5}}, sample_size=9), faults="fault")  # the imports
    print_table(
        ["tests on hepar2, for PBC", "seconds", "pyAgrum", "its seconds", "times faster", "largest difference"],
        ranking(),
    )
    print_table(["diagnose", "error bars", "faults", "tests", "seconds"], diagnoses())
