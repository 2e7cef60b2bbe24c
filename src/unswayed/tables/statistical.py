"""The files of SPSS, Stata, SAS and Weka, each through its optional library. They are read whole."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from unswayed.core.errors import InputError
from unswayed.core.names import clean_name
from unswayed.core.values import state_key, state_name
from unswayed.tables.columns import Shared, clean_names
from unswayed.tables.packed import library, reading

_PACKAGES = {
    ".sav": ("read_sav", "an SPSS file"),
    ".zsav": ("read_sav", "an SPSS file"),
    ".dta": ("read_dta", "a Stata file"),
    ".xpt": ("read_xport", "a SAS transport file"),
    ".sas7bdat": ("read_sas7bdat", "a SAS file"),
}
STATISTICAL = (*_PACKAGES, ".arff")
_CARD = 80  # bytes; a transport file is a whole number of them, the last padded with spaces


class Statistical:
    """A column whose values all have labels is a Categorical of those, in the order of their codes.

    The frame's `attrs` keep the "codes" of each such column by label, and the "labels" of the columns themselves.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        frame = _arff(path, encoding) if path.suffix.lower() == ".arff" else _package(path, encoding)
        frame.index += 1
        frame.attrs.update(origin=f"{path}, row", share=1.0)
        self._frame, self.head = frame, frame.iloc[:0]

    def frames(self, *, as_written: bool) -> Iterator[Any]:
        yield self._frame


def _package(path: Path, encoding: str | None) -> Any:
    """pyreadstat blanks the values that the file declares to be missing."""
    import pandas as pd

    function, kind = _PACKAGES[path.suffix.lower()]
    read = getattr(library("pyreadstat", path), function)
    with reading(path, kind):
        stored, meta = read(str(path), encoding=encoding)
        if function == "read_xport":
            _check_transport(path, sum(meta.variable_storage_width.values()))
    if not len(stored.columns):
        raise InputError(f"Cannot read {path} as {kind}: it holds no columns.")
    columns, codes, labels = {}, Shared(), Shared()
    for name, given in zip(clean_names(stored.columns, str(path)), stored.columns, strict=True):
        declared = meta.variable_value_labels.get(given, {})
        columns[name], by_label = _labelled(stored[given], declared)
        if by_label:
            codes[name] = by_label
        if label := clean_name(meta.column_names_to_labels.get(given) or ""):
            labels[name] = label
    frame = pd.DataFrame(columns)
    frame.attrs.update(codes=codes, labels=labels)
    return frame


def _labelled(series: Any, declared: Mapping[Any, str]) -> tuple[Any, dict[str, float]]:
    """A scale with labels at its ends only stays a number. A label that no row has may be that of a missing value."""
    import pandas as pd

    used = sorted(code for code in series.dropna().unique().tolist() if code != "")
    if not used or not all(str(declared.get(code, "")).strip() for code in used):
        return series, {}
    is_text = isinstance(used[0], str)
    codes = used if is_text else sorted(c for c in declared if not isinstance(c, str) and used[0] <= c <= used[-1])
    keys = [state_key(declared[code]) for code in codes]
    names = {
        code: state_name(declared[code]) + (f" ({state_name(code)})" if keys.count(key) > 1 else "")
        for code, key in zip(codes, keys, strict=True)
    }
    labelled = pd.Series(pd.Categorical(series.map(names), list(names.values())))
    return labelled, {} if is_text else {name: float(code) for code, name in names.items()}


def _check_transport(path: Path, row_bytes: int) -> None:
    """The format does not count its rows, so only a broken last row shows that a file was cut short."""
    content = path.read_bytes()
    start = content.find(b"HEADER RECORD*******OBS") + _CARD
    spare = (len(content) - start) % max(row_bytes, 1)
    if len(content) % _CARD or content[len(content) - spare :].strip(b" \0"):
        raise ValueError("its last row is incomplete")


def _arff(path: Path, encoding: str | None) -> Any:
    import pandas as pd

    arff = library("arff", path)
    with reading(path, "ARFF"), path.open(encoding=encoding or "utf-8-sig") as stream:
        document = arff.load(stream)
    names = clean_names([name for name, _ in document["attributes"]], str(path))
    frame = pd.DataFrame(document["data"], columns=names)
    for name, (_, kind) in zip(names, document["attributes"], strict=True):
        if isinstance(kind, list):
            frame[name] = pd.Categorical(frame[name], list(dict.fromkeys(filter(None, kind))))
    return frame
