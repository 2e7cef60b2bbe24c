"""This code beside an earlier release: `python benchmarks/against.py SOURCE_FOLDER [WORD ...]`.

Each runs in a process of its own, and they take turns at the same work, so that a change in the machine's speed meets
both. The words choose rows by their names.
"""

import os
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from measure import NETWORKS, SHARED, SOURCE, TABLES, as_installed, print_table, timed

import unswayed as us

SECONDS_A_ROW, FEWEST_TURNS = 6, 4


def repository(name, **options):
    return us.load(NETWORKS / "repository" / f"{name}.bif.gz", **options)


def independent(count, low=0.05, high=0.95):
    rates = np.random.default_rng(0).uniform(low, high, (2, count))
    tests = {"test": [f"t{at}" for at in range(count)], "sensitivity": rates[0], "specificity": rates[1]}
    return us.Decision(us.from_accuracies(tests, prevalence=0.5), "condition", positive="present")


def works():
    """By name. Only what the first release had is called, and no decision is used twice."""
    alarm, learned, hepar2 = repository("alarm"), repository("alarm", sample_size=1000), repository("hepar2")
    andes, rng = repository("andes", sample_size=1000), np.random.default_rng(0)
    chess, heart, hepatitis = (
        us.fit(TABLES / f"{name}.csv", target)
        for name, target in (("chess", "result"), ("heart", "disease"), ("hepatitis", "outcome"))
    )
    table = us.read_table(TABLES / "hepatitis.csv").drop(columns="outcome")
    rows = pd.DataFrame({name: rng.choice(column.dropna(), 100_000) for name, column in table.items()})
    rows, event, signs = rows.mask(rng.random(rows.shape) < 0.3), {"HYPOVOLEMIA": "TRUE"}, {"BP": "LOW", "CVP": "HIGH"}
    root, last = andes.nodes[andes.order[0]], andes.nodes[andes.order[-1]]
    pima = [TABLES / "pima.csv", "--target", "diabetes=1", "--costs", SHARED / "data/costs/pima.csv", "--budget", "22"]

    def dies():
        return us.Decision(hepatitis, "outcome", positive="die")

    def pbc():
        return us.Decision(hepar2, "PBC", positive="present")

    def command(*arguments):
        subprocess.run([sys.executable, "-m", "unswayed", *arguments], capture_output=True, check=True)

    return {
        "select 6 on hepatitis": lambda: dies().select(budget=6),
        "select 12 on chess": lambda: us.Decision(chess, "result", positive="won").select(budget=12),
        "select 16 of 50 random": lambda: independent(50).select(budget=16),
        "select 4 on alarm": lambda: us.Decision(alarm, "HYPOVOLEMIA", positive="TRUE").select(budget=4),
        "select 5 on hepar2, sampled": lambda: pbc().select(budget=5),
        "SDP of 40 random": lambda: independent(40).expected_sdp([]),
        "SDP of 200 weak": lambda: independent(200, 0.45, 0.55).expected_sdp([]),
        "SDP on hepar2, sampled": lambda: pbc().assess(),
        "plan on heart": lambda: us.Decision(heart, "disease", positive="present").plan(budget=4).expected_sdp,
        "plan step on hepar2": lambda: pbc().plan(stop_at=0.99).next(),
        "predict 3,000 rows": lambda: dies().plan(stop_at=0.95).predict(rows[:3000]),
        "100 plain queries": lambda: [us.query(alarm, event, evidence=signs) for _ in range(100)],
        "100 delta queries": lambda: [us.query(learned, event, evidence=signs, method="delta") for _ in range(100)],
        "query 100,000 rows": lambda: us.query(hepatitis, {"outcome": "die"}, evidence=rows),
        "query on andes, sampled": lambda: us.query(
            andes, {root.name: root.states[0]}, evidence={last.name: last.states[0]}, method="sampling"
        ),
        "load pathfinder": lambda: repository("pathfinder"),
        "fit credit": lambda: us.fit(TABLES / "credit.csv", "default"),
        "command: --help": lambda: command("--help"),
        "command: select on pima": lambda: command("select", *pima),
    }


def serve():
    warnings.simplefilter("ignore")
    print(*(by_name := works()), sep="\t", flush=True)
    for name in sys.stdin:
        print(timed(by_name[name.strip()])[0], flush=True)


def compared(folder, words):
    def server(source):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = os.environ | {"PYTHONPATH": as_installed(source)}
        return subprocess.Popen([sys.executable, __file__], env=environment, **pipes)

    def seconds(process, name):
        print(name, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    with server(folder) as earlier, server(SOURCE) as now:
        names, _ = (process.stdout.readline().strip().split("\t") for process in (earlier, now))
        for name in (name for name in names if not words or any(word in name for word in words)):
            turns, start = [], time.monotonic()
            while len(turns) <= FEWEST_TURNS or time.monotonic() - start < SECONDS_A_ROW:
                turns.append([seconds(process, name) for process in (earlier, now)])
            before, after = np.array(turns[1:]).T  # the first turn may compile
            yield name, float(np.median(before)), float(np.median(after)), f"{np.median(after / before):.2f}"


if __name__ == "__main__":
    if sys.argv[1:]:
        print_table(["work", "earlier, s", "now, s", "ratio"], compared(sys.argv[1], sys.argv[2:]))
    else:
        serve()
