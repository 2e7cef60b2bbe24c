"""A table as a user's own rule knows it: what pandas or pyreadstat gives for the file, with nothing recoded.

Only the layout is ours: the delimiter, the decimal mark, the sheet, the header, and which rows are cases.
"""

import io
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed
from unswayed.core.names import clean_name, matching
from unswayed.core.schema import CATEGORY, ENDLESS, OTHER, QUANTITY, TEXT, Schema, Variable
from unswayed.core.values import TRUTH_VALUES, as_number, is_error, state_key
from unswayed.tables.columns import SharedMapping, clean_names, place, split_column, warn_of_error_cells
from unswayed.tables.frames import as_frame, typed_column
from unswayed.tables.remarks import Remarks
from unswayed.tables.roles import Header, several
from unswayed.tables.rows import Rows, checked_reading
from unswayed.tables.sources import PARQUET, WORKBOOKS, TableFile, Written, is_path
from unswayed.tables.statistical import STATISTICAL, package_frame

_EXACT_WHOLE = 2**53  # from which a float skips whole numbers


def read_plain(
    source: Any, reading: Mapping[str, Any], missing: Any = None, categorical: Any = (), recoded: Any = ()
) -> Any:
    """Past cases, under the labels that the library gives them, and indexed by line.

    A column in which the words in `missing` stand among numbers is one of numbers, and a `categorical` one has that
    dtype. Those that are `recoded` are not for the rule, and are read as any other table's are.
    """
    written = _written(source, reading)
    header = Header(list(written.values.columns), str(source))
    frame = _library_frame(source, written, reading, header.markers(missing), (), with_blank_rows=True)
    labels = dict(zip(clean_names(frame.columns), frame.columns, strict=True))
    recoded = header.columns([*several(recoded), *several(reading.get("blank_is_answer"))], "ignore")
    for at, name in enumerate(header.names):
        if name not in labels:  # a tick box that was split off
            frame.insert(at, name, written.values[name])
        elif name in recoded:
            frame[labels[name]] = written.values[name]
    frame.attrs = {"origin": written.values.attrs.get("origin"), "is_plain": True}
    return frame.astype({labels.get(name, name): "category" for name in header.columns(categorical, "categorical")})


def _written(source: Any, reading: Mapping[str, Any]) -> Written:
    """A file's layout and cases. A workbook stores numbers as numbers, so it needs no decimal mark."""
    mark = reading.get("decimal") or ("." if _suffix(source) in WORKBOOKS else None)
    return TableFile(source, **{**reading, "decimal": mark}).whole()


def _suffix(source: Any) -> str:
    return Path(source).suffix.lower()


def rows_to_split(source: Any, reading: Mapping[str, Any] | None) -> Any:
    """All rows of a table. Those of a file are typed so that they serve both `fit` and a user's own model."""
    import pandas as pd

    frame = Rows(source, reading).whole()
    if not is_path(source):
        return frame
    has_types, unknown = _suffix(source) in (*PARQUET, *STATISTICAL), SharedMapping()
    for name, cells in frame.select_dtypes([object, "string"]).items():
        if not has_types or pd.api.types.infer_dtype(cells) == "integer":  # whole numbers beside blanks are objects
            column, markers = typed_column(cells)
            frame[name] = _as_pandas_reads(cells, column.isna()) if column.dtype.kind == "O" else column
            unknown[name] = cells[cells.isin(markers) & frame[name].isna()].to_dict()
    warn_of_error_cells([name for name, texts in unknown.items() if any(map(is_error, {*texts.values()}))])
    frame.attrs["unknown"] = unknown
    return frame


def _as_pandas_reads(cells: Any, is_unanswered: Any) -> Any:
    """Truth values, dates or texts, as pandas reads them in a later file. But 007 and the answer "None" stay text."""
    import pandas as pd
    from pandas.io.parsers import TextParser

    parsed = TextParser([[cell] for cell in cells], header=None, skip_blank_lines=False).read()[0].set_axis(cells.index)
    is_blank = parsed.isna() & is_unanswered
    if pd.api.types.infer_dtype(parsed) in ("boolean", "datetime64") and is_blank.equals(parsed.isna()):
        return parsed
    return cells.mask(is_blank)


def _spellings(cells: Any, markers: Collection[str]) -> list[Any]:
    """The cells that spell one of the markers that are words."""
    words = {state_key(marker) for marker in markers if as_number(marker) is None}
    return [cell for cell in cells.unique() if state_key(cell) in words] if words else []


def _own_columns(schema: Schema, names: Iterable[str]) -> dict[str, Variable]:
    """The variable of each of these columns that a user's own rule reads."""
    known = {*names}
    return {name: node for node in schema.nodes if node.facts.holds and (name := matching(node.name, known))}


def later_values(schema: Schema, source: Any, written: Written, reading: Mapping[str, Any]) -> Any:
    """The values of a file that has been read, with those of an own rule's columns as the library gives them."""
    if not (nodes := _own_columns(schema, written.values.columns)):
        return written.values
    texts = [name for name, node in nodes.items() if node.facts.holds == TEXT]
    frame = _library_frame(source, written, reading, {name: node.missing for name, node in nodes.items()}, texts)
    values = written.values.copy()
    for name, (_, column) in zip(clean_names(frame.columns), frame.items(), strict=True):
        if name in nodes and matching(name, several(reading.get("blank_is_answer"))) is None:
            # Words among numbers may say "no value", and a rule that was kept with texts takes the labels of codes.
            is_misfit = nodes[name].facts.holds == (QUANTITY if column.dtype.kind == "O" else TEXT)
            if is_misfit and _suffix(source) not in WORKBOOKS:
                continue
            # pandas takes "None" or "NA" for a blank, but the past cases may have had it as a text.
            is_text = column.isna() & values[name].isin({*nodes[name].states} - {""}) & (name in texts)
            values[name] = column.astype(object).mask(is_text, values[name]) if is_text.any() else column
    values.attrs["is_plain"] = True
    return values


def frame_for(schema: Schema, table: Any, reading: Mapping[str, Any] | None = None) -> Any:
    """All rows of a table of later cases, for `encode_cases` with this schema. Those of a file are indexed by line."""
    if not _is_for_own_rule(schema):
        return Rows(table, reading).whole()
    if is_path(table):
        frame = later_values(schema, table, _written(table, reading := checked_reading(reading)), reading)
    else:
        frame = Rows(table, reading).whole().copy(deep=False)
    if isinstance(table, list | tuple | Mapping):  # which hold what forms give, such as "7"
        frame.attrs["is_plain"] = True
    for name, node in _own_columns(schema, frame.columns).items():
        _check_type(node, frame[name])
    return frame


def later_frame(schema: Schema, table: Any) -> Any:
    """A table of later cases as `as_frame` gives it, but with an own rule's columns as the library gives them."""
    if not _is_for_own_rule(schema):
        return as_frame(table)
    frame = frame_for(schema, table)
    if is_path(table):
        frame = frame.reset_index(drop=True)
        frame.attrs.pop("origin", None)
    return frame


def _is_for_own_rule(schema: Schema) -> bool:
    return any(node.facts.holds for node in schema.nodes)


def _check_type(node: Variable, cells: Any) -> None:
    """Refuse a column that would reach the rule as something else: numbers as text, text as numbers, or rounded."""
    holds, kind, labels = node.facts.holds, cells.dtype.kind, cells.attrs.get("codes", {}).get(cells.name, {})
    if holds == TEXT and kind in "iufb" and cells.notna().any():
        raise InputError(
            f"Column {node.name!r} held text in the past cases, but is {cells.dtype} here, and to the rule 7 is not "
            "'7'. Give it as text, as read_csv does with dtype=str."
        )
    if holds not in (QUANTITY, CATEGORY) or kind not in "iuO":
        return
    if labels and (labelled := cells[cells.isin([*labels])].tolist()):
        raise InputError(
            f"Column {node.name!r} holds labels such as {labelled[0]!r}, but held their codes in the past "
            "cases. Give the file itself, or keep the rule with cases that have the labels."
        )
    if holds == QUANTITY:
        check_exact(node.name, split_column(cells).numbers)
    values = cells.dropna().tolist() if kind == "O" and not cells.attrs.get("is_plain") else []
    if values and all(isinstance(value, str) and _is_spelled_out(node, value) for value in values):
        raise InputError(
            f"Column {node.name!r} holds text such as {values[0]!r}, but held none in the past cases, and to the rule "
            "'7' is not 7. Convert it, as pandas.to_numeric does."
        )


def _is_spelled_out(node: Variable, text: str) -> bool:
    """Whether a text spells a number or a truth value that is no marker for a blank."""
    return text not in node.missing and (as_number(text) is not None or state_key(text) in TRUTH_VALUES)


def check_exact(name: str, whole_numbers: np.ndarray) -> None:
    """Refuse whole numbers that are too long to reach the rule unrounded."""
    if ((np.abs(whole_numbers) >= _EXACT_WHOLE) & (np.abs(whole_numbers) < ENDLESS)).any():
        raise InputError(
            f"{name!r} has a whole number of 16 digits or more, which the rule would get rounded. If its last digits "
            "matter, keep the rule with this column as text or in categorical; if not, as floats or in ignore."
        )


def _library_frame(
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

    path, cells, suffix = Path(source).expanduser(), written.cells, _suffix(source)
    if suffix == ".arff":
        return written.values.copy()
    if written.reader is None:
        frame = pd.read_parquet(path) if suffix in PARQUET else package_frame(path, reading.get("encoding"))
        return frame.set_axis(np.arange(len(frame)) + 1).loc[cells.index]
    layout, rows = written.reader.grid.layout, cells.index
    if with_blank_rows and written.blank_lines:
        rows = rows.union(written.blank_lines if suffix in WORKBOOKS else _with_delimiters(path, written.blank_lines))
    cells, names = cells.set_axis(layout.positions, axis=1), dict(zip(layout.positions, layout.names, strict=True))
    options = {
        "dtype": {at: str for at, name in names.items() if name in texts},
        "na_values": {at: _spellings(cells[at], markers.get(name, ())) for at, name in names.items()},
    }
    if suffix in WORKBOOKS:
        sheet = written.reader.sheet
        frame = pd.read_excel(path, sheet, header=None, skiprows=lambda at: at + 1 not in rows, **options)
    else:
        text = cells.astype(object).reindex(rows, columns=range(len(layout.header)), fill_value="").to_csv(index=False)
        frame = pd.read_csv(io.StringIO(text), decimal=written.decimal, skip_blank_lines=False, **options)
    labels = [
        label if clean_name(label) == names.get(at) else names.get(at, f"Unnamed: {at}")
        for at, label in enumerate(layout.header)
    ]
    frame = frame.set_axis(rows[: len(frame)]).set_axis(range(frame.shape[1]), axis=1)
    return frame.reindex(rows, columns=range(len(labels))).set_axis(labels, axis=1)


def _with_delimiters(path: Path, blank_lines: Collection[int]) -> list[int]:
    """The blank lines that are rows of empty cells, and so cases without results."""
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
