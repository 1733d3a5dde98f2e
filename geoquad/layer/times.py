"""A column of times as seconds, and back."""

import datetime
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from geoquad._arrays import Floats
from geoquad.errors import OptionError
from geoquad.layer.source import Source
from geoquad.options import amount

_DAY_AND_MONTH = re.compile(
    r"\d{1,2}([./-])\d{1,2}\1\d{4}([ T,]+)?(\d+:\d+)?(:\d+)?(\.\d+)?( ?[AP]M)?$", re.I
)
_ZONED = r":\d\d(?:[.,]\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$|T\d+(?:Z|[+-]\d+)$"


@dataclass(frozen=True)
class Clock:
    seconds: Floats  # since `origin`, for each row; NaN where the time is missing
    origin: Any  # a number, a Timestamp or a Timedelta

    def times(self, seconds: Floats) -> Any:
        """Seconds as the kind of time that was given, in its zone."""
        if isinstance(self.origin, Real):
            return seconds + float(self.origin)
        return (self.origin + pd.TimedeltaIndex(np.round(seconds * 1e6).astype("m8[us]"))).array


def duration(name: str, value: Any) -> float:
    """Seconds, from a number of them, a timedelta, or text such as "10min"."""
    if isinstance(value, str) and re.fullmatch(r"[\d.]+", value):
        value += "s"
    if isinstance(value, str | datetime.timedelta | np.timedelta64):
        try:
            value = pd.Timedelta(value).total_seconds()
        except ValueError as error:
            raise OptionError(
                f"{name} must be seconds or such as '10min', not {value!r}."
            ) from error
    return amount(name, value)


def read_clock(source: Source, column: Any, layout: str | None) -> Clock:
    values = source.column(column).reset_index(drop=True)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    if values.dtype.kind not in "iufmM" or (layout and values.dtype.kind in "iu"):
        values = _parse(values, layout, f"{source.name}: column {column!r}", source)
    if values.dtype.kind in "mM":
        values = pd.Series(
            pd.Index(values.tolist()) if isinstance(values.dtype, pd.ArrowDtype) else values
        )
        origin = values.min() if values.notna().any() else pd.Series([0]).astype(values.dtype)[0]
        return Clock((values - origin).dt.total_seconds().to_numpy(float, na_value=np.nan), origin)
    numbers = values.to_numpy(float, na_value=np.nan, copy=True)
    numbers[np.isinf(numbers)] = np.nan
    origin = np.floor(np.nanmin(numbers)) if not np.isnan(numbers).all() else 0.0
    return Clock(numbers - origin, float(origin))


def _parse(values: pd.Series, layout: str | None, name: str, source: Source) -> pd.Series:
    """Times from text or objects. Day and month are never guessed."""
    text = values.astype("string").str.strip().replace("", pd.NA)
    given = text.notna()
    if layout is None:
        numbers = pd.to_numeric(text.head(100), errors="coerce")
        if numbers.notna().sum() == given.head(100).sum():
            numbers = pd.to_numeric(text, errors="coerce")
            if numbers.notna().equals(given):
                return numbers.astype(float)
        text = text.str.replace(r" ?(UTC|GMT)$", "Z", regex=True)
    zoned = text[given].str.contains(_ZONED, regex=True).astype(bool)
    if zoned.any() and not zoned.all():
        raise OptionError(
            f"{name} has times with a zone and, as in feature "
            f"{source.named(zoned.index[~zoned].to_numpy()[:1])}, without. Give all of them one."
        )

    layouts = [layout] if layout else _layouts(text[given].iloc[0] if given.any() else "")
    try:
        readings = [
            pd.to_datetime(text, format=one, errors="coerce", utc=bool(zoned.any()))
            for one in layouts
        ]
    except ValueError as error:
        raise OptionError(f"{name} cannot be read as {layouts[0]!r}: {error}") from error
    whole = [reading for reading in readings if reading.notna().sum() == given.sum()]
    cure = "Say how times are written with --time-format (time_format= in Python), as in"
    if not whole:
        row = np.flatnonzero(given & max(readings, key=pd.Series.count).isna())[:1]
        raise OptionError(
            f"{name} has {text[row[0]]!r} in feature {source.named(row)}, which is not a time "
            f"like the rest. {cure} '%Y-%m-%d %H:%M:%S'."
        )
    if not whole[0].equals(whole[-1]):
        raise OptionError(
            f"{name} could have the day first or the month first, as in "
            f"{text[given].iloc[0]!r}. {cure} {layouts[0]!r}."
        )
    return whole[0]


def _layouts(sample: str) -> list[str]:
    match = _DAY_AND_MONTH.match(sample)
    if match is None:
        return ["ISO8601"]
    dash, space, hour, second, fraction, half = match.groups()
    rest = (space or "") + (("%I:%M" if half else "%H:%M") if hour else "")
    rest += (
        (":%S" if second else "") + (".%f" if fraction else "") + (f"{half[:-2]}%p" if half else "")
    )
    return [f"%d{dash}%m{dash}%Y{rest}", f"%m{dash}%d{dash}%Y{rest}"]
