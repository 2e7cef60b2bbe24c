"""Fitting: time against pandas, time and memory against the number of rows, and the work that others repeat."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from measure import TABLES, peak_megabytes, print_table, timed

import unswayed as us
from unswayed.tables import encode_cases, read_cases

BLOCK = 100_000


def cases(rows, seed=0):
    """A target, 10 measurements and 19 columns of categories, each with 2% of its cells missing."""
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.3
    columns = {"outcome": np.where(ill, "ill", "well")}
    for number in range(29):
        signal = rng.normal(ill * rng.random())
        values = np.round(50 + 10 * signal, 3) if number < 10 else np.array(list("abc"))[np.digitize(signal, [0, 1])]
        columns[f"x{number}"] = pd.Series(values).mask(rng.random(rows) < 0.02)
    return pd.DataFrame(columns)


def write(path, rows):
    """A file of one block of cases, repeated."""
    block = cases(BLOCK)
    if path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pa.Table.from_pandas(block)
        with pq.ParquetWriter(path, table.schema) as writer:
            for _ in range(rows // BLOCK):
                writer.write_table(table)
    else:
        header, body = block.to_csv(index=False).split("\n", 1)
        with path.open("w") as stream:
            stream.writelines([header + "\n", *[body] * (rows // BLOCK)])


def measured_fit(path, with_dask):
    source = path
    if with_dask:
        import dask.dataframe as dd

        source = dd.read_parquet(path, split_row_groups=True)
    start = time.process_time()
    seconds, _ = timed(lambda: us.fit(source, "outcome"))
    return seconds, time.process_time() - start, peak_megabytes()


def apart(work, *arguments):
    """Runs `work` in a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _listed(rows):
    return list(rows())


def large_fits():
    for kind, rows in [("CSV", 10**6), ("CSV", 10**7), ("Parquet", 10**6), ("Dask frame", 10**6)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / ("cases.csv" if kind == "CSV" else "cases.parquet")
            apart(write, path, rows)
            seconds, processor, megabytes = apart(measured_fit, path, kind == "Dask frame")
        yield kind, f"{rows:,}", seconds, processor * 1e6 / rows, round(megabytes)


def against_pandas():
    """Both take turns, and each counts with its best time."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / "cases.csv", 10**6)
        works = (lambda: pd.read_csv(path), lambda: us.fit(path, "outcome"))
        reading, fitting = np.min([[timed(work)[0] for work in works] for _ in range(5)], axis=0).tolist()
    yield "a million rows of 30 columns", reading, fitting, fitting / reading


def small_work():
    for name, target in [("heart", "disease"), ("chess", "result")]:
        frame = us.read_table(TABLES / f"{name}.csv")
        for structure in ("naive", "tan"):
            seconds, _ = timed(lambda: us.fit(frame, target, structure=structure), 5)  # noqa: B023
            yield f"fit {name}, {structure}", seconds
    frame = cases(BLOCK)
    network = us.fit(frame, "outcome")
    yield "encode 100,000 rows of 30 columns", timed(lambda: encode_cases(network, frame), 3)[0]
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(10**6, 50)))
    yield "read a frame of a million rows of 50 numbers", timed(lambda: read_cases(numbers), 3)[0]


if __name__ == "__main__":
    print_table(["CSV", "pandas.read_csv, s", "fit, s", "ratio"], apart(_listed, against_pandas))
    print_table(["fit, 30 columns", "rows", "seconds", "CPU s a million rows", "peak MB"], large_fits())
    print_table(["work", "seconds"], small_work())
