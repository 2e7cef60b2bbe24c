"""Selection far past 20 features: the worst of five seeds, on one thread; then two threads, and two Dask workers.

python benchmarks/scale.py [independent] [dependent] [many] [parallel]
"""

import heapq
import sys
from contextlib import contextmanager

import distributed
from measure import peak_megabytes, print_table, timed
from models import paired, synthetic

from unswayed.networks.sets import workers

SEEDS, REPEATS = range(5), 3
SEARCHES = [  # kind, features, budget, threshold, tolerance
    *(("random", 40, 13, threshold, 1e-4) for threshold in (0.1, 0.5, 0.9)),
    ("random", 50, 16, 0.5, 1e-4),
    ("like", 24, 8, 0.5, 1e-9),
    ("like", 30, 10, 0.5, 1e-3),
    ("identical", 60, 20, 0.5, 1e-9),
    ("random", 100, 4, 0.5, 1e-4),
]
PAIRED = [  # kind, features, dependent pairs among them, budget, threshold
    *(("random", 40, 10, 13, threshold) for threshold in (0.1, 0.5, 0.9)),
    ("random", 40, 1, 13, 0.5),
    ("like", 30, 1, 10, 0.5),
]


def searches():
    for kind, count, budget, threshold, tolerance in SEARCHES:
        cells = []
        for asked in (tolerance, 1e-9):
            decisions = [synthetic(kind, count, seed, threshold=threshold) for seed in SEEDS]
            runs = [
                timed(lambda d=d, asked=asked, budget=budget: d.select(budget=budget, tolerance=asked))
                for d in decisions
            ]
            cells.append(f"gap {max(best.gap for _, best in runs):.3g}, {max(seconds for seconds, _ in runs):.2g} s")
        yield f"{count} {kind}, choose {budget}, threshold {threshold}", *cells


def dependent():
    for kind, count, pairs, budget, threshold in PAIRED:
        decisions = [paired(kind, count, pairs, seed, threshold=threshold) for seed in SEEDS]
        runs = [timed(lambda d=d, budget=budget: d.select(budget=budget, time_limit=30)) for d in decisions]
        gaps = [best.gap for _, best in runs]
        label = f"{count} {kind}, {2 * pairs} of them in dependent pairs, choose {budget}, threshold {threshold}"
        yield label, "no proof" if None in gaps else max(gaps), max(seconds for seconds, _ in runs)


def greedy_by_information(decision, count):
    chosen = ()
    for size in range(1, count + 1):
        chosen = decision.select(budget=size, require=chosen, criterion="information").features
    return decision.expected_sdp(chosen)


def five_hundred():
    for kind in ("random", "like"):
        for seed in range(2):
            decision = synthetic(kind, 500, seed)
            seconds, best = timed(lambda decision=decision: decision.select(budget=20, time_limit=10))
            greedy = greedy_by_information(decision, 20)
            yield f"{kind}, seed {seed}", seconds, f"{best.gap:.1e}", f"{best.expected_sdp:.8f}", f"{greedy:.8f}"


def long_search(n_jobs=1, client=None):
    return synthetic("like", 48, 1, threshold=0.3, n_jobs=n_jobs).select(budget=16, client=client, time_limit=None)


@contextmanager
def recorded_rounds():
    """The seconds of each task of each round of a search on one thread."""
    rounds, explore, mapped = [], workers.explore_batch, workers.mapped

    def timed_task(*arguments):
        seconds, findings = timed(lambda: explore(*arguments))
        rounds[-1].append(seconds)
        return findings

    workers.explore_batch, workers.mapped = timed_task, lambda *arguments: rounds.append([]) or mapped(*arguments)
    yield rounds
    workers.explore_batch, workers.mapped = explore, mapped


def makespan(tasks, count):
    finishing = [0.0] * count
    for seconds in tasks:
        heapq.heapreplace(finishing, finishing[0] + seconds)
    return max(finishing)


def parallel():
    with recorded_rounds() as rounds:
        recorded, expected = timed(long_search)
    alone, _ = timed(long_search, REPEATS)
    yield "one thread", alone, 1.0, "-"
    seconds, best = timed(lambda: long_search(n_jobs=2), REPEATS)
    yield "two threads", seconds, alone / seconds, best.to_dict() == expected.to_dict()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        synthetic("like", 40, threshold=0.3).select(budget=13, client=client, time_limit=None)
        seconds, best = timed(lambda: long_search(client=client), REPEATS)
    yield "two Dask workers", seconds, alone / seconds, best.to_dict() == expected.to_dict()
    between_rounds = recorded - sum(map(sum, rounds))
    projected = between_rounds + sum(makespan(tasks, 64) for tasks in rounds)
    yield f"one thread, with each of its {sum(map(len, rounds)):,} tasks timed", recorded, 1.0, "-"
    label = "64 workers: a projection from that run, without network delay"
    yield label, projected, recorded / projected, "-"


if __name__ == "__main__":
    parts = sys.argv[1:] or ["independent", "dependent", "many", "parallel"]
    synthetic("random", 12, threshold=0.1).select(budget=4)
    if "independent" in parts:
        print_table(("work", "to a gap", "to optimality"), searches())
    if "dependent" in parts:
        paired("random", 30, 10).select(budget=10)
        print_table(("work", "gap", "seconds"), dependent())
    if "many" in parts:
        header = ("500 features, choose 20, limit 10 s", "seconds", "gap", "expected SDP", "greedy by information")
        print_table(header, five_hundred())
    print(f"Peak memory: {peak_megabytes():.0f} MB\n")
    if "parallel" in parts:
        print_table(("48 like, choose 16, threshold 0.3", "seconds", "speed-up", "same answer"), parallel())
