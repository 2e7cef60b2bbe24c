"""Timing and printing, for all the benchmarks."""

import compileall
import resource
import sys
import time
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
NETWORKS = SHARED / "data" / "networks"
TABLES = SHARED / "data" / "tables"
SOURCE = Path(__file__).resolve().parents[1] / "src"


def as_installed(source=SOURCE):
    """The folder, with the bytecode that pip would give it. Without that, each command would parse all its source."""
    compileall.compile_dir(source, quiet=1)
    return str(Path(source).resolve())


def timed(work, repeats=1):
    """The least wall-clock seconds that `work()` took over `repeats` calls, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def peak_megabytes():
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def print_table(header, rows):
    """A Markdown table, printed a row at a time as `rows` yields them."""
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
    print()
