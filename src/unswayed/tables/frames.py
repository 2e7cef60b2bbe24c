"""Any table as a pandas frame."""

import math
import os
import re
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, TooLarge
from unswayed.core.values import is_error, is_missing
from unswayed.tables.columns import SharedMapping, clean_names, split_column, warn_of_error_cells
from unswayed.tables.sources import MAX_CELLS, TableFile, is_path

_CODE = re.compile(r"\s*[+-]?(0\d+|\d{16,})\s*")  # digits that would not survive as a number: 007


def read_table(
    path: str | os.PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header_row: int | None = None,
    skip_rows: int | Collection[int] = (),
    blank_is_answer: str | Collection[str] = (),
    split: str | Collection[str] = (),
) -> Any:
    """Read a CSV, TSV, xlsx, Parquet, SPSS, Stata, SAS or ARFF file into a pandas frame.

    Titles, blank rows and stray spaces are dropped; empty cells, ``?`` and ``NA`` are missing. The `delimiter`, the
    `decimal` mark, the `sheet` (a name, or a number from 1) and the `header_row` (a line, from 1; 0 for none) are found
    from the file; where it is ambiguous, an `InputError` names the one to give.

    Args:
        skip_rows: Lines to leave out, counted from 1, such as a row of units.
        blank_is_answer: Columns, such as tick boxes, in which an empty cell is the answer "(blank)".
        split: Columns that list choices, as in "A;C". Each choice gets a column of its own, such as "apps: A".
    """
    if not is_path(path):
        raise InputError(f"read_table takes the path of a file, not a {type(path).__name__}.")
    dialect: dict[str, Any] = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding, "sheet": sheet}
    file = TableFile(
        path, **dialect, header_row=header_row, skip_rows=skip_rows, blank_is_answer=blank_is_answer, split=split
    )
    return _typed_frame(file.whole().values)[0]


def _typed_frame(values: Any) -> tuple[Any, SharedMapping]:
    """The frame with NaN for missing, and for each column the text in each row that said so in words."""
    import pandas as pd

    values, columns, unknown, broken = values.reset_index(drop=True), {}, SharedMapping(), []
    for name, series in values.items():
        columns[name], markers = typed_column(series)
        if markers:
            unknown[name] = series[series.isin(markers)].to_dict()
        broken += [name] * any(map(is_error, markers))
    warn_of_error_cells(broken)
    frame = pd.DataFrame(columns)
    frame.attrs = {key: values.attrs[key] for key in ("labels", "codes", "missing") if values.attrs.get(key)}
    return frame, unknown


def typed_column(series: Any) -> tuple[Any, list[str]]:
    """A column as numbers if that loses nothing, and otherwise as trimmed text; and its markers for missing."""
    import pandas as pd

    if series.dtype.kind != "O" or isinstance(series.dtype, pd.CategoricalDtype):
        return series, []
    column = split_column(series)
    assert column.texts is not None
    words, texts = column.words, np.array([text.strip() for text in column.texts], dtype=object)
    missing = [entry for entry in words if is_missing(texts[entry])]
    markers = [column.texts[entry] for entry in missing if texts[entry]]
    if len(missing) == len(words) and not any(map(_CODE.fullmatch, texts)):
        numbers = column.numbers[column.rows]
        is_whole = not np.isnan(numbers).any() and all(text.lstrip("+-").isdigit() for text in texts if text)
        return pd.Series(numbers.astype(np.int64) if is_whole else numbers, series.index), markers
    texts[missing] = texts[texts == ""] = np.nan
    return pd.Series(texts[column.rows], series.index), markers


def is_bare(table: Any) -> bool:
    """Whether these are rows without names: an array, a sparse one, or a list of lists."""
    if isinstance(table, list | tuple):
        return all(isinstance(row, list | tuple | np.ndarray) for row in table)
    return (isinstance(table, np.ndarray) and table.dtype.names is None) or _is_sparse(table)


def _is_sparse(table: object) -> bool:
    """Whether this is a sparse array. SciPy is not imported for that, since whoever has one has done so."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(table))


def as_frame(source: Any) -> Any:
    """A pandas frame with clean names, from a path, any frame, a dict of columns, a list of dicts or a 2-D array."""
    import pandas as pd

    if is_path(source):
        frame, unknown = _typed_frame(TableFile(source).whole().values)
        frame.attrs.update({"unknown": unknown} if unknown else {})  # in a tick box, a ? is no blank
        return frame
    source = source.compute() if is_dask(source) else source
    frame = source if isinstance(source, pd.DataFrame) else _converted(source)
    names = clean_names(frame.columns)
    return frame if names == list(frame.columns) else frame.set_axis(names, axis=1)


def is_dask(source: object) -> bool:
    """Whether this is a Dask frame. Dask is not imported for that, since whoever has one has done so."""
    return "dask.dataframe" in sys.modules and isinstance(source, sys.modules["dask.dataframe"].DataFrame)


def _converted(source: Any) -> Any:
    """The pandas frame of any other table in memory."""
    import pandas as pd

    kinds = "a path, a data frame, a dict of columns, a list of dicts or a 2-D array"
    if _is_sparse(source):
        if math.prod(source.shape) > MAX_CELLS:
            raise TooLarge(
                f"A sparse table has up to {MAX_CELLS:,} cells, its zeros included. Give fewer rows at once."
            )
        source = source.toarray()
    if isinstance(source, Mapping | list | tuple | np.ndarray):
        if isinstance(source, np.ndarray) and source.ndim != 2 and source.dtype.names is None:
            raise InputError(f"A table is {kinds}; this array has the shape {source.shape}.")
        try:
            return pd.DataFrame(dict(source) if isinstance(source, Mapping) else source)
        except (ValueError, TypeError) as error:
            raise InputError(f"A table is {kinds}. This one is not: {str(error).rstrip('.')}.") from None
    import narwhals as nw

    frame: Any = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise InputError(f"A table is {kinds}, not a {type(source).__name__}.")
    if frame.implementation.is_pandas():
        return frame.to_native()
    # A column at a time, because converting the whole frame would need pyarrow.
    columns = {}
    for name, dtype in frame.schema.items():
        cells = frame[name].to_numpy() if dtype.is_float() or dtype.is_integer() else frame[name].to_list()
        columns[name] = pd.Categorical(cells, dtype.categories, ordered=True) if isinstance(dtype, nw.Enum) else cells
    return pd.DataFrame(columns)
