"""Whole commands, each in a process of its own: `python benchmarks/commands.py`.

A first run starts with an empty cache of compiled code.
"""

import os
import shutil
import subprocess
import sys
import tempfile

from measure import NETWORKS, SHARED, TABLES, as_installed, print_table, timed

PIMA = [TABLES / "pima.csv", "--target", "diabetes=1", "--costs", SHARED / "data/costs/pima.csv", "--budget", "22"]
HEART = [TABLES / "heart.csv", "--target", "disease=present", "--budget", "4"]
CTG = [TABLES / "ctg.csv", "--keep", "state", "--stop-at", "0.99"]
ALARM = [NETWORKS / "repository/alarm.bif.gz", "--target", "HYPOVOLEMIA=TRUE", "--budget", "3"]


def rows(folder):
    cache = os.path.join(folder, "cache")

    def unswayed(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-m", "unswayed", *arguments]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)

    def row(work, arguments, repeats=1):
        if work.endswith("first run"):
            shutil.rmtree(cache, ignore_errors=True)
        seconds, done = timed(lambda: unswayed(*arguments), repeats)
        notes = ["says that it is compiling"] * ("Compiling" in done.stderr)
        notes += ["left parts out"] * ("Left out" in done.stdout)
        return work, seconds, "; ".join(notes)

    yield row("`--help`", ["--help"], repeats=5)
    yield row("`select` on pima with costs, first run", ["select", *PIMA])
    yield row("`select` on pima with costs", ["select", *PIMA], repeats=3)
    yield row("`demo`, first run", ["demo"])
    yield row("`demo`", ["demo"], repeats=3)
    yield row("`report` on heart, first run", ["report", *HEART])
    for name, arguments in (("heart", HEART), ("pima with costs", PIMA), ("alarm", ALARM), ("ctg, kept", CTG)):
        yield row(f"`report` on {name}", ["report", *arguments], repeats=2)


if __name__ == "__main__":
    as_installed()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["command", "seconds", "note"], rows(scratch))
