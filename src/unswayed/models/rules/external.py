"""A user's own classifier or function as a rule. It is only ever called, with tables like the one that it came with."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed
from unswayed.core.odds import least_reaching
from unswayed.core.protocols import Verdicts
from unswayed.core.schema import Cases

_NUMBER_TYPES = {f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)}
_TEXT_TYPES = ("string[python]", "string[pyarrow]", "utf8[pyarrow]")  # which all print as another of them
OBJECT_NUMBERS: dict[str, Callable[[float], Any]] = {  # by pandas' word for what a column of objects holds
    "floating": float,
    "mixed-integer-float": float,
    "integer": lambda number: int(number) if number.is_integer() else number,
    "decimal": lambda number: Decimal(repr(number)),
}


@dataclass(frozen=True)
class ColumnType:
    """A column's `label` and `dtype` as the rule knows them. The `levels` of categories are the values of its codes.

    A column of objects also has the kind of number that it `holds`, if any, and the name of its `blank`. These matter:
    to scikit-learn, None is a category and NaN is missing.
    """

    label: Any
    dtype: str
    levels: tuple[Any, ...] | None = None
    is_ordered: bool = False
    holds: str = ""
    blank: str = "nan"

    @classmethod
    def of(cls, label: Any, series: Any, levels: tuple[Any, ...] | None) -> "ColumnType":
        """The dtype is held by a name from which pandas makes it again. One without such a name becomes object."""
        import pandas as pd

        if (dtype := series.dtype).name == "category":
            return cls(label, dtype.name, levels, bool(dtype.ordered))
        if dtype == "O":
            blank = next(iter(series[series.isna()]), np.nan)
            return cls(label, "object", levels, holds=pd.api.types.infer_dtype(series.dropna()), blank=str(blank))
        for name in (str(dtype), *_TEXT_TYPES):
            with suppress(TypeError, NotImplementedError, ImportError):
                if pd.api.types.pandas_dtype(name) == dtype:
                    return cls(label, name, levels)
        return cls(label, "float64" if levels is None else "object", levels)

    def _objects(self, cells: Iterable[Any]) -> Any:
        """With the column's own blank for each NaN."""
        import pandas as pd

        blank = {"None": None, "<NA>": pd.NA}.get(self.blank, np.nan)
        return pd.Series([cell if cell == cell else blank for cell in cells], dtype=object)

    @cached_property
    def _levels(self) -> Any:
        """Without and with a blank at the end."""
        import pandas as pd

        levels = list(self.levels or ())
        if self.dtype == "category":
            return (pd.Categorical.from_codes([*range(len(levels)), -1], levels, self.is_ordered),) * 2
        if self.dtype == "object":
            return (self._objects([*levels, np.nan]).array,) * 2
        plain = pd.Series(levels, dtype=self.dtype)
        return plain.array, plain.reindex(range(len(levels) + 1)).array

    def cells(self, values: np.ndarray) -> Any:
        """Where a blank or a fraction does not fit the dtype, the column takes the one that pandas would give it."""
        import pandas as pd

        has_blanks = not np.isfinite(values).all()
        if self.levels is not None:
            codes = np.where(np.isfinite(values), values, -1) if has_blanks else values
            cells = self._levels[has_blanks][codes.astype(np.intp)]
            return pd.Series(cells, dtype=cells.dtype, copy=False)
        values = np.where(np.isfinite(values), values, np.nan) if has_blanks else values
        if self.dtype == "float64":
            return values
        if self.dtype == "object":
            return self._objects(map(OBJECT_NUMBERS.get(self.holds, float), values.tolist()))
        try:
            with np.errstate(invalid="ignore"):
                cells = values.astype(self.dtype) if self.dtype in _NUMBER_TYPES else pd.array(values, self.dtype)
        except (TypeError, ValueError):
            return values
        is_cut = isinstance(cells, np.ndarray) and cells.dtype.kind in "iu" and (cells != values).any()
        return values if is_cut else cells


@dataclass(frozen=True)
class Layout:
    """How cases are handed to the rule. `kind` is "pandas", "numpy" or "polars"."""

    columns: tuple[ColumnType, ...]
    kind: str = "pandas"

    @cached_property
    def _labels(self) -> Any:
        import pandas as pd

        labels = [column.label for column in self.columns]
        if all(isinstance(label, tuple | list) for label in labels):  # which are lists in a saved plan
            return pd.MultiIndex.from_tuples(list(map(tuple, labels)))
        return pd.Index(labels, object if isinstance(labels[0], str) else None)

    @cached_property
    def _blocks(self) -> list[list[int]]:
        """The columns of each of NumPy's number types, which are converted together, and each other column alone."""
        blocks: dict[Any, list[int]] = {}
        for at, column in enumerate(self.columns):
            blocks.setdefault(
                column.dtype if column.levels is None and column.dtype in _NUMBER_TYPES else at, []
            ).append(at)
        return list(blocks.values())

    def table(self, cases: Cases) -> Any:
        import pandas as pd

        parts = []
        for block in self._blocks:
            first, values = self.columns[block[0]], cases.T[block].T
            cells = first.cells(values if len(block) > 1 else values[:, 0])
            if len(block) > 1 and str(cells.dtype) != first.dtype:  # only the columns that must change their type do
                cells = {at: first.cells(column) for at, column in enumerate(values.T)}
            parts.append(pd.DataFrame(cells, copy=False))
        frame, order = (
            pd.concat(parts, axis=1, ignore_index=True) if len(parts) > 1 else parts[0],
            np.concatenate(self._blocks),
        )
        frame = frame if (np.diff(order) > 0).all() else frame.take(np.argsort(order), axis=1)
        frame.columns = self._labels
        if self.kind == "polars":
            import narwhals as nw

            return nw.from_dict({name: _for_polars(cells) for name, cells in frame.items()}).to_native()
        return np.array(frame) if self.kind == "numpy" else frame


def _for_polars(cells: Any) -> Any:
    """The pandas column as one of the like type, which holds even where it is all blank."""
    import narwhals as nw

    if (name := cells.dtype.name.title().replace("Uint", "UInt")) == "Category":
        dtype: Any = nw.Enum(cells.dtype.categories) if cells.dtype.ordered else nw.Categorical
    else:
        dtype = None if name == "Object" else nw.String if name == "Str" else getattr(nw, name, None)
    is_plain = cells.dtype.kind in "iufb" and not cells.hasnans
    values = cells.to_numpy() if is_plain else cells.astype(object).where(cells.notna(), None).tolist()
    return nw.new_series("", values, dtype, backend="polars")


def called(function: Any, table: Any) -> np.ndarray:
    """What the rule gives, as an array with a row for each case and no gap."""
    import pandas as pd

    try:
        answer = np.asarray(function(table))
    except Exception as error:
        raise InputError(f"The rule fails on {len(table):,} cases: {type(error).__name__}: {error}") from error
    if answer.shape[:1] != (len(table),):
        found = f"{len(answer):,}" if answer.ndim else f"a single {type(answer.item()).__name__}"
        raise InputError(f"The rule must give one answer for each case. For {len(table):,} cases it gave {found}.")
    if answer.dtype == object and not all(issubclass(kind, Hashable) for kind in {*map(type, answer.flat)}):
        raise InputError("The rule must give one outcome for each case, not a list or the like.")
    if (is_gap := pd.isna(answer)).any():
        gaps = is_gap.reshape(len(table), -1).any(axis=1).sum()
        raise InputError(f"The rule gives NaN or None for {gaps:,} of {len(table):,} cases. Each needs an outcome.")
    return answer


def labels_from(model: Any, table: Any) -> np.ndarray:
    answer = called(getattr(model, "predict", model), table)
    if answer.size != len(table):
        raise InputError(f"The rule must give one outcome for each case, not an array of the shape {answer.shape}.")
    return answer.ravel()


@dataclass(frozen=True, eq=False)
class UserRule:
    """With a `threshold`, it decides positive from that probability of the `positive` classes on.

    Without, its outcomes are its own `labels`. Where it `follows_probabilities`, taking the likeliest class, one call
    of `predict_proba` gives both. `order` has each label's column there.
    """

    model: Any
    layout: Layout
    labels: tuple[Any, ...]
    order: tuple[tuple[int, ...], ...] | None = None
    threshold: float | None = None
    follows_probabilities: bool = False

    def description(self, target: str | None) -> str:
        level = "" if self.threshold is None else f": {self.labels[1]} from a probability of {self.threshold:.4g} on"
        kind = f"classifier ({type(self.model).__name__})" if hasattr(self.model, "predict") else "function"
        return f"The decision is that of your {kind}{level}."

    def decide(self, complete: Cases, *, is_real: bool = False) -> Verdicts:
        probabilities = None
        if self.order is not None:
            answer = called(self.model.predict_proba, self.layout.table(complete)).astype(float)
            if answer.shape[1:] != (sum(map(len, self.order)),):
                raise InputError(f"predict_proba must give a column for each class, not the shape {answer.shape}.")
            probabilities = np.array([sum(answer[:, column] for column in columns) for columns in self.order]).T
            if self.threshold is not None:
                return Verdicts((probabilities[:, 1] >= least_reaching(self.threshold)).astype(np.intp), probabilities)
            if self.follows_probabilities and not is_real:
                return Verdicts(probabilities.argmax(axis=1), probabilities)
        labels = labels_from(self.model, self.layout.table(complete))
        codes = codes_of(labels, self.labels)
        if is_real and (codes == len(self.labels)).any():
            raise InputError(
                f"The rule gives {listed(labels[codes == len(self.labels)][:1])}, but on the cases that it was kept "
                f"with it gave only {listed(self.labels)}. Keep it with cases that show every outcome."
            )
        return Verdicts(codes, probabilities)


def codes_of(answers: np.ndarray, labels: Sequence[Any]) -> np.ndarray:
    """An answer that is none of the labels gets the code after the last."""
    import pandas as pd

    places, distinct = pd.factorize(answers)
    return np.array([labels.index(answer) if answer in labels else len(labels) for answer in distinct.tolist()])[places]
