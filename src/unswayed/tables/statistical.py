"""The files of SPSS, Stata, SAS and Weka, each through its optional library. They are read whole."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from unswayed.core.errors import InputError
from unswayed.core.names import clean_name
from unswayed.core.values import state_key, state_name
from unswayed.tables.columns import SharedMapping, clean_names, split_column
from unswayed.tables.packed import library, reading

_PACKAGES = {
    ".sav": ("read_sav", "an SPSS file"),
    ".zsav": ("read_sav", "an SPSS file"),
    ".dta": ("read_dta", "a Stata file"),
    ".xpt": ("read_xport", "a SAS transport file"),
    ".sas7bdat": ("read_sas7bdat", "a SAS file"),
}
STATISTICAL = (*_PACKAGES, ".arff")
_ARFF_DATE = re.compile(r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|[^\s'"]+))\s+date\b.*""", re.IGNORECASE)
_ARFF_WEIGHT = re.compile(r",\s*\{\s*([\d.]+(?:[eE][+-]?\d+)?)\s*\}\s*(%[^'\"]*)?$")
_CARD = 80  # bytes; a transport file is a whole number of them, the last padded with spaces
_MEMBER = rb"HEADER RECORD\*{7}MEMB"  # begins each data set of a transport file


class Statistical:
    """A file of a statistics package, as one frame.

    A column whose values all have labels is a Categorical of those, in the order of their codes. The frame's `attrs`
    keep each column's "codes" by label, the codes that are declared "missing" in it, and the "labels" of the columns
    themselves.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        frame = _arff(path, encoding) if path.suffix.lower() == ".arff" else _package(path, encoding)
        frame.index += 1
        frame.attrs.update(origin=f"{path}, row", share=1.0)
        self._frame, self.head = frame, frame.iloc[:0]

    def frames(self, *, as_written: bool) -> Iterator[Any]:
        yield self._frame


def package_frame(path: Path, encoding: str | None) -> Any:
    """The frame that pyreadstat gives by default."""
    read = getattr(library("pyreadstat", path), _PACKAGES[path.suffix.lower()][0])
    return read(str(path), encoding=None if encoding == "utf-8" else encoding)[0]


def _package(path: Path, encoding: str | None) -> Any:
    """The table in a file that pyreadstat reads, which blanks the values that the file declares to be missing."""
    import pandas as pd

    function, kind = _PACKAGES[path.suffix.lower()]
    read = getattr(library("pyreadstat", path), function)
    with reading(path, kind):
        stored, meta = read(str(path), encoding=encoding)
        if function == "read_sav":  # which says what is declared missing only where it is asked to leave that in
            meta = read(str(path), encoding=encoding, metadataonly=True, user_missing=True)[1]
        if function == "read_xport":
            _check_transport(path, sum(meta.variable_storage_width.values()))
    if not len(stored.columns):
        raise InputError(f"Cannot read {path} as {kind}: it holds no columns.")
    columns, codes, labels, missing = {}, SharedMapping(), SharedMapping(), SharedMapping()
    for name, given in zip(clean_names(stored.columns, str(path)), stored.columns, strict=True):
        series, declared = stored[given], meta.variable_value_labels.get(given, {})
        if meta.readstat_variable_types[given] == "float":  # single precision, in which 6.1 is 6.0999999
            series = pd.Series(split_column(series.astype("float32")).numbers)
        if unanswered := _declared_missing(meta.missing_ranges.get(given, ()), declared):
            missing[name] = unanswered
        columns[name], by_label = _labelled(series, {c: text for c, text in declared.items() if c not in unanswered})
        if by_label:
            codes[name] = by_label
        if label := clean_name(meta.column_names_to_labels.get(given) or ""):
            labels[name] = label
    frame = pd.DataFrame(columns)
    frame.attrs.update(codes=codes, labels=labels, missing=missing)
    return frame


def _declared_missing(ranges: Sequence[Mapping[str, Any]], declared: Mapping[Any, str]) -> list[Any]:
    """The codes that SPSS's ranges of missing values name: their finite ends, and the labelled codes between."""
    ends = {end for span in ranges for end in span.values() if end not in (-math.inf, math.inf)}
    return sorted(ends | {code for span in ranges for code in declared if span["lo"] <= code <= span["hi"]})


def _labelled(series: Any, declared: Mapping[Any, str]) -> tuple[Any, dict[str, float]]:
    """The column, as labels if every value has one, and the code of each label.

    A label beyond the values that the rows have may be that of a missing value, so it is no category.
    """
    import pandas as pd

    used = sorted(code for code in series.dropna().unique().tolist() if code != "")
    is_text = bool(used) and isinstance(used[0], str)
    codes = sorted(code for code, text in declared.items() if isinstance(code, str) == is_text and str(text).strip())
    keys = Counter(state_key(declared[code]) for code in codes)
    names = {
        code: state_name(declared[code]) + (f" ({state_name(code)})" if keys[state_key(declared[code])] > 1 else "")
        for code in codes
    }
    if used and {*used} <= {*names}:
        levels = used if is_text else [code for code in codes if used[0] <= code <= used[-1]]
        series = pd.Series(pd.Categorical(series.map(names), [names[code] for code in levels]))
    return series, {} if is_text else {name: float(code) for code, name in names.items()}


def _check_transport(path: Path, row_bytes: int) -> None:
    """Refuse several tables in one file, and a broken last row, which alone shows that a file was cut short."""
    content = path.read_bytes()
    if (members := sum(found.start() % _CARD == 0 for found in re.finditer(_MEMBER, content))) > 1:
        raise InputError(f"Cannot read {path}: it holds {members} data sets. Save the one with the cases by itself.")
    start = content.find(b"HEADER RECORD*******OBS") + _CARD
    spare = (len(content) - start) % max(row_bytes, 1)
    if len(content) % _CARD or content[len(content) - spare :].strip(b" \0"):
        raise ValueError("its last row is incomplete")


def _plain_arff(lines: Iterable[str], path: Path) -> Iterator[str]:
    """The lines without what liac-arff cannot read: a date is declared as text, and a row's weight of 1 is dropped."""
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith(("@", "%")) and (weight := _ARFF_WEIGHT.search(line)):
            if float(weight[1]) != 1:
                raise InputError(
                    f"{path}, line {number} gives its row the weight {weight[1]}, in braces, which cannot be read. "
                    "Make the weights an attribute of their own, and name that in weights."
                )
            line = line[: weight.start()]
        yield _ARFF_DATE.sub(r"\1 string", line)


def _arff(path: Path, encoding: str | None) -> Any:
    import pandas as pd

    arff = library("arff", path)
    with reading(path, "ARFF"), path.open(encoding=encoding or "utf-8-sig") as stream:
        document = arff.load(_plain_arff(stream, path))
    names = clean_names([name for name, _ in document["attributes"]], str(path))
    frame = pd.DataFrame(document["data"], columns=names)
    for name, (_, kind) in zip(names, document["attributes"], strict=True):
        if isinstance(kind, list):
            frame[name] = pd.Categorical(frame[name], list(dict.fromkeys(filter(None, kind))))
    return frame
