"""A table as a user's own rule knows it: what pandas or pyreadstat gives for the file, with nothing recoded.

Only the layout is ours: the delimiter, the decimal mark, the sheet, the header, and which rows are cases.
"""

import io
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed
from unswayed.core.names import matching
from unswayed.core.schema import OTHER, QUANTITY, TEXT, Schema, Variable
from unswayed.core.values import as_number, state_key
from unswayed.tables.columns import clean_names, place
from unswayed.tables.frames import as_frame
from unswayed.tables.packed import library
from unswayed.tables.remarks import Remarks
from unswayed.tables.roles import Header, several
from unswayed.tables.rows import Rows, checked_reading
from unswayed.tables.sources import PARQUET, WORKBOOKS, TableFile, Written, is_path
from unswayed.tables.statistical import STATISTICAL

_PACKAGES = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".xpt": "xport", ".sas7bdat": "sas7bdat"}


def read_plain(
    source: Any, reading: Mapping[str, Any], missing: Any = None, categorical: Any = (), recoded: Any = ()
) -> Any:
    """Past cases, under the labels that the library gives them, and indexed by line.

    A column in which the words in `missing` stand among numbers is one of numbers, and a `categorical` one has that
    dtype. Those that are `recoded` are not for the rule, and are read as any other table's are.
    """
    written = TableFile(source, **reading).whole()
    header = Header(list(written.values.columns), str(source))
    frame = _plain(source, written, reading, header.markers(missing), (), with_blank_rows=True)
    labels = dict(zip(clean_names(frame.columns), frame.columns, strict=True))
    recoded = header.columns([*several(recoded), *several(reading.get("blank_is_answer"))], "ignore")
    columns = {
        labels.get(name, name): written.values[name] if name in recoded or name not in labels else frame[labels[name]]
        for name in header.names
    }
    frame = type(frame)(columns, frame.index)
    frame.attrs = {"origin": written.values.attrs.get("origin"), "is_plain": True}
    return frame.astype({labels.get(name, name): "category" for name in header.columns(categorical, "categorical")})


def as_plain(frame: Any) -> Any:
    """Rows that `hold_out` took from a file, which are still as written or as labelled, with the library's values."""
    origin, codes = frame.attrs.get("origin"), frame.attrs.get("codes", {})
    if origin is None or frame.attrs.get("is_plain"):
        return frame
    if Path(origin.rpartition(", ")[0]).suffix.lower() not in (*PARQUET, *STATISTICAL):
        return _parsed(frame)
    labelled = [name for name in codes if name in frame and frame[name].dtype == "category"]
    return frame.assign(**{name: frame[name].map(codes[name]).astype(float) for name in labelled})


def _parsed(cells: Any, **options: Any) -> Any:
    """Cells as `read_excel` parses those of a sheet."""
    from pandas.io.parsers import TextParser

    rows = [list(cells.columns), *cells.to_numpy(object).tolist()]
    return TextParser(rows, header=0, skip_blank_lines=False, **options).read().set_axis(cells.index)


def is_for_own_rule(schema: Schema) -> bool:
    """Whether these variables are the columns of a user's own rule."""
    return any(node.facts.holds for node in schema.nodes)


def later_values(schema: Schema, source: Any, written: Written, reading: Mapping[str, Any]) -> Any:
    """The values of a file that has been read, with those of an own rule's columns as the library gives them."""
    if not is_for_own_rule(schema):
        return written.values
    names = list(written.values.columns)
    nodes = {name: node for node in schema.nodes if (name := matching(node.name, names))}
    markers = {name: node.missing for name, node in nodes.items()}
    texts = [name for name, node in nodes.items() if node.facts.holds == TEXT]
    frame, values = _plain(source, written, reading, markers, texts), written.values.copy()
    for name, (_, column) in zip(clean_names(frame.columns), frame.items(), strict=True):
        if name in nodes and matching(name, several(reading.get("blank_is_answer"))) is None:
            # Words among numbers may say "no value", and a rule that was kept with texts takes the labels of codes.
            is_misfit = nodes[name].facts.holds == (QUANTITY if column.dtype.kind == "O" else TEXT)
            values[name] = values[name] if is_misfit else column
    return values


def frame_for(schema: Schema, table: Any, reading: Mapping[str, Any] | None = None) -> Any:
    """All rows of a table of later cases, for `encode_cases` with this schema. Those of a file are indexed by line."""
    if not (is_path(table) and is_for_own_rule(schema)):
        return Rows(table, reading).whole()
    reading = checked_reading(reading)
    return later_values(schema, table, TableFile(table, **reading).whole(), reading)


def later_frame(schema: Schema, table: Any) -> Any:
    """`as_frame` of a table of later cases, in which an own rule's columns are as the library gives them."""
    if not (is_path(table) and is_for_own_rule(schema)):
        return as_frame(table)
    frame = frame_for(schema, table).reset_index(drop=True)
    frame.attrs.pop("origin", None)
    return frame


def _plain(
    source: Any,
    written: Written,
    reading: Mapping[str, Any],
    markers: Mapping[str, Collection[str]],
    texts: Collection[str],
    *,
    with_blank_rows: bool = False,
) -> Any:
    """The library's frame of the `written` rows. The columns in `texts` stay text, though they spell only numbers."""
    import pandas as pd

    path, cells = Path(os.path.expanduser(source)), written.cells
    if (suffix := path.suffix.lower()) == ".arff":
        return written.values
    if suffix in PARQUET or suffix in _PACKAGES:
        frame = pd.read_parquet(path) if suffix in PARQUET else _package(path, reading.get("encoding"))
        return frame.set_axis(np.arange(len(frame)) + 1).loc[cells.index]
    cells, names = cells.astype(object), clean_names(cells.columns)
    for at, name in enumerate(names):
        if words := {state_key(marker) for marker in markers.get(name, ()) if as_number(marker) is None}:
            cells.isetitem(at, cells.iloc[:, at].mask(cells.iloc[:, at].map(state_key).isin(words), ""))
    if with_blank_rows and written.blank_lines:
        rows = written.blank_lines if suffix in WORKBOOKS else _with_delimiters(path, written.blank_lines)
        cells = cells.reindex(cells.index.union(rows), fill_value="")
    dtype = {at: str for at, name in enumerate(names) if name in texts}
    if suffix in WORKBOOKS:
        return _parsed(cells, dtype=dtype)
    text = io.StringIO(cells.to_csv(index=False))
    return pd.read_csv(text, decimal=written.decimal, dtype=dtype, skip_blank_lines=False).set_axis(cells.index)


def _package(path: Path, encoding: str | None) -> Any:
    read = getattr(library("pyreadstat", path), f"read_{_PACKAGES[path.suffix.lower()]}")
    return read(str(path), encoding=None if encoding == "utf-8" else encoding)[0]


def _with_delimiters(path: Path, blank_lines: Collection[int]) -> list[int]:
    """A row of empty cells is a case without results. An empty line is none."""
    lines = path.read_bytes().replace(b"\0", b"").splitlines()
    return [line for line in blank_lines if lines[line - 1].strip(b" ")]


def is_coded_by_value(node: Variable, cells: Any) -> bool:
    """Whether a column needs `encode_values`, since its spellings or its rare values must not be judged in bulk."""
    if node.facts.holds == QUANTITY:
        return cells.dtype.kind == "f" and bool(np.isinf(cells.to_numpy(float, na_value=np.nan)).any())
    return bool(node.facts.holds) or (OTHER in node.states and not node.facts.scored_by)


def encode_values(node: Variable, frame: Any, cells: Any, remarks: Remarks) -> np.ndarray:
    """The codes of a column, from a look at each different value. One that is refused counts as unobserved."""
    if cells.dtype == object:  # in which True equals 1, and a list has no hash
        places = cells.map(repr).factorize()[0]
        values = cells.iloc[np.unique(places, return_index=True)[1]].tolist()
    else:
        places, distinct = cells.factorize()
        values = distinct.tolist()
    node.admit(values)
    codes, is_refused = np.full(len(values) + 1, np.nan), np.zeros(len(values) + 1, bool)
    for at, value in enumerate(values):
        try:
            codes[at] = node.exact_code(value)
        except InputError:
            codes[at], is_refused[at] = np.nan if node.other is None else node.other, True
    if (rows := np.flatnonzero(is_refused[places])).size:
        found = f"{listed([values[at] for at in np.flatnonzero(is_refused)])} in {len(rows):,} of {len(frame):,} rows"
        known = listed(node.states) if node.states else f"a {node.facts.holds}"
        fate = "unobserved" if np.isnan(codes[places[rows[0]]]) else repr(OTHER)
        remarks.add(
            f"counts as {fate}",
            node.name,
            f"Column {node.name!r} holds {found} (first in {place(frame, rows[0])}), but the model knows only "
            f"{known}. These cells count as {fate}.",
        )
    return codes[places]
