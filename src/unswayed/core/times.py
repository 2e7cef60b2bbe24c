"""Dates, times of day and time spans as measurements: their seconds, to the microsecond."""

import datetime
from typing import Any

import numpy as np

DATE, ZONED_DATE, SPAN = "date", "date with a time zone", "time span"
TIMES = (DATE, ZONED_DATE, SPAN)
_MICRO = 1e6


def seconds_of(value: Any, kind: str) -> float | None:
    """A value's seconds: since 1970 for a date, since midnight for a time of day. None if it is not of this `kind`."""
    import pandas as pd

    if not isinstance(value, str | datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64):
        return None
    try:
        if kind == SPAN:
            return pd.Timedelta(str(value) if isinstance(value, datetime.time) else value) / pd.Timedelta(seconds=1)
        moment = pd.Timestamp(value)
        return moment.timestamp() if (moment.tz is not None) == (kind == ZONED_DATE) else None
    except (TypeError, ValueError, OverflowError):
        return None


def times_of(seconds: np.ndarray, kind: str) -> Any:
    """A pandas Series with the values that have these `seconds`. NaN becomes NaT."""
    import pandas as pd

    is_blank = np.isnan(seconds)
    ticks = np.rint(np.where(is_blank, 0, seconds) * _MICRO).astype(np.int64)
    times = pd.Series(ticks.view("m8[us]" if kind == SPAN else "M8[us]")).mask(is_blank)
    return times.dt.tz_localize("UTC") if kind == ZONED_DATE else times
