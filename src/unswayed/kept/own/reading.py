"""The table that a user's classifier or function is kept with, read just as that rule knows it."""

from collections import Counter
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, TooLarge, listed
from unswayed.core.names import clean_name, matching
from unswayed.core.schema import ENDLESS, Cases, ColumnFacts, PlainVariable
from unswayed.core.times import TIMES, seconds_of
from unswayed.core.values import plain_value, state_key
from unswayed.kept.rules.layout import OBJECT_NUMBERS, OBJECT_TIMES, SPARSE_KINDS, ColumnType
from unswayed.tables import as_frame
from unswayed.tables.columns import clean_names, split_column
from unswayed.tables.frames import is_bare
from unswayed.tables.plain import read_plain
from unswayed.tables.roles import several
from unswayed.tables.rows import checked_reading
from unswayed.tables.sources import is_path

MOST_LEVELS = 1000  # of a column of categories


def _kind_of(cases: Any) -> str:
    """The `Layout.kind` of tables like this one."""
    if is_bare(cases):
        return type(cases).__name__ if type(cases).__name__ in SPARSE_KINDS else "numpy"
    return "polars" if type(cases).__module__.startswith("polars") else "pandas"


def _typed_as(frame: Any, polars: Any) -> Any:
    """The frame with dtypes from which the Polars frame's can be made again. An Enum is an ordered category."""
    import narwhals as nw
    import pandas as pd

    def like(dtype: Any) -> Any:
        if isinstance(dtype, nw.Enum):
            return pd.CategoricalDtype(dtype.categories, ordered=True)
        return str(dtype) if dtype.is_integer() else {"Boolean": "boolean", "Categorical": "category"}.get(str(dtype))

    dtypes = zip(frame.columns, map(like, nw.from_native(polars).collect_schema().values()), strict=True)
    return frame.astype({name: dtype for name, dtype in dtypes if dtype is not None})


def own_names(model: Any) -> list[str]:
    """The columns that a model was fitted with, as scikit-learn or CatBoost lists them. An array's have no names."""
    lists = (getattr(model, attribute, None) for attribute in ("feature_names_in_", "feature_names_"))
    names = [str(name) for name in next((found for found in lists if found is not None), ())]
    return [] if all(name.removeprefix("Column_") == str(at) for at, name in enumerate(names)) else names


def own_table(model: Any, cases: Any, features: Any, read: dict[str, Any]) -> tuple[Any, str, list[str]]:
    """The columns that the rule takes, under their own labels; the kind of table that it takes; and all names."""
    import pandas as pd

    kind, is_array = _kind_of(cases), is_bare(cases)
    if isinstance(cases, np.ndarray) and cases.dtype == object and cases.ndim == 2:
        cases = pd.DataFrame(cases, dtype=object)  # or pandas would turn None into NaN
    if is_path(cases):
        frame = read_plain(cases, checked_reading(read["reading"]), read["missing"], read["categorical"])
    else:
        frame = cases if isinstance(cases, pd.DataFrame) else as_frame(cases)
    if kind == "polars":
        frame = _typed_as(frame, cases)
    if is_array:
        frame = frame.set_axis([f"x{at}" for at in range(frame.shape[1])], axis=1)
    places = {name: place for place, name in enumerate(clean_names(frame.columns))}

    def place(name: Any, role: str) -> int:
        name = f"x{name}" if is_array and isinstance(name, Integral) else name
        if (match := matching(name, places)) is None:
            raise InputError(f"The cases lack the column {str(name)!r}, which {role}. They have {listed(places)}.")
        return places[match]

    left_out = {place(name, "is named in ignore") for name in several(read["ignore"])}
    wanted = [place(name, "is named in features") for name in several(features)]
    if (own := own_names(model)) and not is_array:
        columns = [place(name, "the rule was fitted with") for name in own]
    else:
        columns = list(places.values())
        if hasattr(model, "n_features_in_") and not own and wanted != sorted(wanted):
            raise InputError(
                "The rule takes its columns by position, and features has them in another order than the cases. Put "
                "both in the order that it was fitted with."
            )
    columns = [at for at in columns if at not in left_out and (features is None or at in wanted)]
    if not columns or not len(frame):
        raise InputError(f"The cases have no {'rows' if columns else 'columns'} for the rule.")
    names = Counter(clean_name(frame.columns[at]) for at in columns)
    if unclear := [name for name, count in names.items() if count > 1 or not name]:
        raise InputError(f"Each column for the rule needs a name of its own, which {listed(unclear)} is not.")
    return frame.iloc[:, columns], kind, list(places)


def described(
    frame: Any, categorical: Any, missing: dict[str, tuple[str, ...]]
) -> tuple[list[PlainVariable], list[ColumnType], Cases]:
    """Each column's variable, type and coded values. No spelling is mended, since the rule knows them as they are."""
    import pandas as pd

    variables, types, values = [], [], np.empty(frame.shape, order="F")
    for at, (label, series) in enumerate(frame.items()):
        name, dtype = clean_name(label), series.dtype
        if dtype.kind == "c" or (dtype == "O" and not all(issubclass(kind, Hashable) for kind in {*map(type, series)})):
            held = "lists or the like" if dtype.kind == "O" else dtype
            raise InputError(
                f"Column {name!r} holds {held}. Give the rule numbers or text there, or name it in ignore."
            )
        levels, markers = None, missing.get(name, ())
        is_blank = series.isna().to_numpy() | _is_marked(series, markers)
        held = pd.api.types.infer_dtype(series[~is_blank]) if dtype == "O" else ""
        is_numbers = dtype.kind in "iuf" or held in OBJECT_NUMBERS
        if dtype.kind in "mM" or held in OBJECT_TIMES:
            values[:, at], facts = _seconds(name, series.mask(is_blank)), ColumnFacts()
        elif is_numbers and name not in categorical:
            numbers = series.mask(is_blank)
            values[:, at], facts = _numbers(numbers.astype(float) if dtype == "O" else numbers)
        else:
            levels, facts = _levels(name, series[~is_blank]), ColumnFacts(codes=(0.0, 1.0) * (dtype.kind == "b"))
            codes = pd.Index(levels, dtype=object, tupleize_cols=False).get_indexer(series.astype(object))
            values[:, at] = np.where(is_blank, np.nan, codes)
        variables.append(PlainVariable(name, tuple(map(str, levels or ())), markers, facts))
        types.append(ColumnType.of(label, series, levels))
    return variables, types, values


def _is_marked(series: Any, markers: tuple[str, ...]) -> Any:
    keys = {*map(state_key, markers)}
    return bool(keys) and series.isin([cell for cell in series.unique() if state_key(cell) in keys]).to_numpy(bool)


def _numbers(series: Any) -> tuple[np.ndarray, ColumnFacts]:
    """The values of a measurement, with ENDLESS for an infinity, and their span."""
    given = series.to_numpy(float, na_value=np.nan)
    numbers = split_column(series.mask(np.isinf(given))).numbers
    span = None if np.isnan(numbers).all() else (float(np.nanmin(numbers)), float(np.nanmax(numbers)))
    return np.where(np.isinf(given), np.copysign(ENDLESS, given), numbers), ColumnFacts(span=span)


def _seconds(name: str, series: Any) -> np.ndarray:
    """The values of a column of dates or time spans."""
    (places, distinct), kind = series.factorize(), ColumnType.of(name, series, None).holding
    seconds = [seconds_of(time, kind) for time in distinct]
    if None in seconds or kind not in TIMES:
        raise InputError(f"Column {name!r} holds times of several kinds. Give it one dtype, or name it in ignore.")
    return np.array([*seconds, np.nan])[places]


def _levels(name: str, cells: Any) -> tuple[Any, ...]:
    """The values that a column of categories can have, from those of its `cells` that are not blank."""
    if cells.dtype.name == "category":
        levels = cells.dtype.categories.tolist()
    elif cells.dtype.kind == "b":
        levels = [False, True]
    else:
        levels = sorted(map(plain_value, cells.unique().tolist()), key=str)
    if len({*map(str, levels)}) < len(levels):
        raise InputError(f"Column {name!r} holds values that are spelled alike but differ in type.")
    if not levels:
        raise InputError(f"Column {name!r} has no values. If the rule does without it, name it in ignore.")
    return tuple(levels)


def check_sizes(variables: list[PlainVariable]) -> None:
    """Refuse a column with more categories than a population can have."""
    for variable in (variable for variable in variables if len(variable.states) > MOST_LEVELS):
        raise TooLarge(
            f"Column {variable.name!r} has {len(variable.states):,} different values, past the limit of "
            f"{MOST_LEVELS:,}. If the rule does without it, name it in ignore."
        )
