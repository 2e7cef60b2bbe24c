"""A column split into its numbers and its words, so that each distinct cell is looked at once."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unswayed.core.errors import listed, warn
from unswayed.core.names import clean_name
from unswayed.core.values import state_key


class SharedMapping(dict[str, Any]):
    """A mapping for a frame's `attrs`, which pandas would otherwise copy for each column that is looked at."""

    def __deepcopy__(self, memo: Any) -> "SharedMapping":
        return self


@dataclass(frozen=True)
class SplitColumn:
    """A column as its different entries, and the entry in each row.

    Row i holds entry ``rows[i]``. An entry is one of `numbers` or, where that is NaN, one of `words` or empty.
    `texts` has each entry as it was spelt, and is None for a column that was stored as numbers. `codes` has the number
    behind each value label.
    """

    rows: np.ndarray
    numbers: np.ndarray
    texts: np.ndarray | None
    codes: Mapping[str, float] = field(default_factory=dict)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each entry as a value for each row."""
        return values if self.texts is None else values[self.rows]

    @property
    def words(self) -> np.ndarray:
        """The entries that hold something other than a finite number."""
        if self.texts is None:
            return np.empty(0, dtype=np.intp)
        return np.flatnonzero(np.isnan(self.numbers) & (self.texts != ""))

    def distinct(self, rows: np.ndarray) -> list[str]:
        """The different cells of some rows, as they are spelt."""
        cells = np.unique(self.numbers[rows]) if self.texts is None else self.texts[np.unique(self.rows[rows])]
        return [str(cell).removesuffix(".0") for cell in cells]

    def text(self, entry: int) -> str:
        """How an entry is spelt."""
        return str(self.numbers[entry] if self.texts is None else self.texts[entry])


def split_column(series: Any) -> SplitColumn:
    """The entries of a pandas Series. What counts as a number agrees with `values.as_number`."""
    import pandas as pd

    if series.dtype.kind in "iuf":
        numbers = series.to_numpy(dtype=float, na_value=np.nan) + 0.0  # adding zero turns -0.0 into 0.0
        if not np.isinf(numbers).any():
            is_single = series.dtype.kind == "f" and getattr(series.dtype, "itemsize", 8) == 4
            return SplitColumn(np.arange(len(numbers)), _as_printed(numbers) if is_single else numbers, None)
    if isinstance(series.dtype, pd.CategoricalDtype):
        rows, distinct = series.array.codes.astype(np.intp), series.array.categories
    else:
        if series.dtype == object and pd.api.types.infer_dtype(series) != "string":
            series = series.map(str, na_action="ignore")  # True and 1 are equal in Python, and a list has no hash
        rows, distinct = series.array.factorize()
    texts = [*map(str, distinct.tolist()), ""]
    numbers = np.fromiter(map(_number, texts), float, len(texts))
    if rows.min(initial=0) < 0:
        rows = np.where(rows < 0, len(distinct), rows)
    codes = series.attrs.get("codes", {}).get(series.name, {})
    return SplitColumn(rows, numbers, np.array(texts, dtype=object), codes)


def markers_behind(series: Any) -> Mapping[Any, str]:
    """The marker, such as N/A, that a file had in each row that is now NaN.

    There are none once such a row has a value, for then the rows have been filled in or numbered anew.
    """
    texts = series.attrs.get("unknown", {}).get(series.name, {})
    return texts if texts and series[series.index.isin(texts)].isna().all() else {}


def warn_of_error_cells(names: Sequence[str]) -> None:
    """Say which columns hold a spreadsheet's errors, if any do."""
    if names:
        warn(f"Cells of {listed(names)} hold a spreadsheet's error, such as #VALUE! or #DIV/0!. They count as missing.")


def _number(text: str) -> float:
    """The finite number that a text spells, or NaN: `values.as_number` at a speed for millions of cells."""
    text = text.strip()
    try:
        number = float(text)
    except ValueError:
        return math.nan
    return number + 0.0 if text.isascii() and "_" not in text and math.isfinite(number) else math.nan


def _as_printed(singles: np.ndarray) -> np.ndarray:
    """Each single-precision number as its shortest decimal: 0.1 and not 0.10000000149."""
    result = singles.copy()
    pending = np.flatnonzero(np.abs(singles) > 0)
    for digits in range(6, 10):
        values = singles[pending]
        places = digits - 1 - np.floor(np.log10(np.abs(values)))
        up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
        rounded = np.rint(values * up / down) * down / up
        with np.errstate(over="ignore"):
            fits = rounded.astype(np.float32) == values
        result[pending[fits]] = rounded[fits]
        pending = pending[~fits]
    return result


def place(frame: Any, position: int) -> str:
    """Where a row is, for a message: its line or row in the file that it came from, or its label in the frame."""
    label = frame.index[position]
    origin = frame.attrs.get("origin")
    return f"{origin} {label}" if origin else f"row {label}"


def clean_names(names: Any, where: str = "The table") -> list[str]:
    """The names of a table's columns, all different. Those that are blank or repeat are called as pandas would."""
    given = [clean_name(name) or f"Unnamed: {position}" for position, name in enumerate(names)]
    taken, counts, cleaned = set(given), dict.fromkeys(given, 0), []
    for name in given:
        while counts[name] and f"{name}.{counts[name]}" in taken:
            counts[name] += 1
        cleaned.append(f"{name}.{counts[name]}" if counts[name] else name)
        counts[name] += 1
    if numbered := [new for new, old in zip(cleaned, given, strict=True) if new != old]:
        warn(f"{where} has columns of the same name. The repeats are numbered: {listed(numbered)}.")
    return cleaned


def look_alikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """Two texts that differ only in closing punctuation, invisible characters or the width of their letters."""
    first: dict[str, str] = {}
    for text in texts:
        plain = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", text))).rstrip(".,;:").strip(" '\"")
        if plain and (other := first.setdefault(state_key(plain), text)) != text:
            return other, text
    return None
