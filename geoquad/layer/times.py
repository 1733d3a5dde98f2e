"""A column of times as seconds, and back."""

import datetime
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from geoquad._arrays import Floats
from geoquad.errors import OptionError
from geoquad.layer.layer import Layer
from geoquad.options import amount

_DAY_AND_MONTH = re.compile(
    r"\d{1,2}([./-])\d{1,2}\1\d{4}([ T,]+)?(\d+:\d+)?(:\d+)?(\.\d+)?( ?[AP]M)?$", re.I
)
Duration = float | str | datetime.timedelta | np.timedelta64  # seconds, or such as "10min"
MIDNIGHT = r"[ T]00:00(:00(\.0+)?)?$"
COUNTS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "excel": 86_400.0}  # seconds in each
EXCEL_1970 = 25_569  # days
MOST_SECONDS = 1e11  # since 1970, it is the year 5138
# Whole numbers that all read as one of these, in a year of these two centuries, are no seconds.
DATE_DIGITS = {
    8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
    10: ("%Y%m%d%H",),
    12: ("%Y%m%d%H%M",),
    14: ("%Y%m%d%H%M%S",),
}
CLOCK_DIGITS = {4: "%H%M", 6: "%H%M%S"}  # nor is text of these, if some of it starts with a zero
# An offset says all. A name beside it, as Go, Java and JavaScript write one, adds nothing.
_OFFSET_AND_NAME = (
    r"(:\d\d(?:[.,]\d+)?) ?(?:UTC|GMT)?(Z|[+-]\d\d(?::?\d\d)?)"
    r"(?: [A-Za-z]{2,5}| [+-]\d{2,4}| ?\[.+\]| \(.+\))?$"
)
_ZONED = r":\d\d(?:[.,]\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$|T\d+(?:Z|[+-]\d+)$"


@dataclass(frozen=True)
class Clock:
    seconds: Floats  # since `origin`, for each row; NaN where the time is missing
    origin: float | pd.Timestamp | pd.Timedelta

    def times(self, seconds: Floats) -> Floats | ExtensionArray:
        """Seconds as the kind of time that was given, in its zone."""
        if isinstance(self.origin, Real):
            return seconds + float(self.origin)
        return (self.origin + pd.TimedeltaIndex(np.round(seconds * 1e6).astype("m8[us]"))).array

    def since(self, time: float | pd.Timestamp | pd.Timedelta) -> float:
        """One time as seconds; NaN if it is of another kind."""
        try:
            passed = time - self.origin
        except TypeError:
            return np.nan
        return float(passed.total_seconds() if isinstance(passed, pd.Timedelta) else passed)


def duration(name: str, value: Duration) -> float:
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


def time_columns(time: object, there: Collection[Hashable] = ()) -> list[Hashable]:
    """One column, or a date's and a time's: as a list, or as "Date,Time" if that is not `there`."""
    if isinstance(time, Hashable) and time in there:
        return [time]
    names = time.split(",") if isinstance(time, str) else time
    if isinstance(names, list | tuple) and len(names) in (1, 2):
        return list(names)
    if isinstance(time, list):
        raise OptionError(f"time must be one column, or a date's and a time's, not {time!r}.")
    return [time]


def read_clock(source: Layer, time: object, layout: str | None) -> Clock:
    names = time_columns(time, [*source.attribute_names, *source.index.names])
    name = f"{source.name}: column {' with '.join(map(repr, names))}"
    values, *hours = (source.column(each).reset_index(drop=True) for each in names)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    if hours:
        day, hour = (x.astype("string").str.strip().replace("", pd.NA) for x in (values, *hours))
        day = day.str.replace(MIDNIGHT, "", regex=True)
        if layout and layout.count(" ") == 1:
            day, hour = map(_padded, (day, hour), layout.split(" "))
        values = day + " " + hour.str.removeprefix("0 days ")
    if layout in COUNTS:
        values = _counted(values, str(layout), name, source)
    elif values.dtype.kind not in "iufmM" or (layout and values.dtype.kind in "iuf"):
        if values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
            values = values.astype("Int64")  # digits, which a missing value made into floats
        values = _parse(values, layout, name, source)
    if values.dtype.kind in "mM":
        values = pd.Series(
            pd.Index(values.tolist()) if isinstance(values.dtype, pd.ArrowDtype) else values
        )
        origin = values.min() if values.notna().any() else pd.Series([0]).astype(values.dtype)[0]
        return Clock((values - origin).dt.total_seconds().to_numpy(float, na_value=np.nan), origin)
    numbers = values.to_numpy(float, na_value=np.nan, copy=True)
    numbers[np.isinf(numbers)] = np.nan
    origin = np.floor(np.nanmin(numbers)) if not np.isnan(numbers).all() else 0.0
    _check_seconds(numbers[~np.isnan(numbers)], name)
    return Clock(numbers - origin, float(origin))


def _check_seconds(numbers: Floats, name: str) -> None:
    """Refuse numbers that are plainly something else."""
    most = np.abs(numbers).max(initial=0)
    layouts = DATE_DIGITS.get(max(len(f"{most:.0f}"), 8), ()) if most >= 1e6 else ()
    if dates := [layout for layout in layouts if _are_dates(numbers, layout)]:
        raise _not_seconds(name, f"{most:.0f}", f"dates, {' or '.join(map(repr, dates))}")
    if most >= MOST_SECONDS:
        unit = "ms" if most < 1e14 else "us" if most < 1e17 else "ns"
        raise OptionError(
            f"{name} has numbers such as {most:.0f}, which are too large for seconds. Give their "
            f"unit with --time-format (time_format= in Python), as in {unit!r}."
        )


def _are_dates(numbers: Floats, layout: str) -> bool:
    for some in numbers[:100], numbers:  # seconds fail on the first few
        if (some % 1).any() or (some < 0).any():
            return False
        digits = _padded(pd.Series(np.unique(some).astype(np.int64)).astype("string"), layout)
        dates = pd.to_datetime(digits, format=layout, errors="coerce")
        if not dates.dt.year.between(1900, 2099).all():
            return False
    return True


def _check_digits(text: pd.Series, name: str) -> None:
    """Refuse digits that are plainly times of day, such as 083000."""
    padded = text[text.str.fullmatch(r"0\d+")]
    layout = CLOCK_DIGITS.get(len(padded.iloc[0])) if len(padded) else None
    if layout and pd.to_datetime(text, format=layout, errors="coerce").notna().all():
        raise _not_seconds(name, padded.iloc[0], f"times of day, {layout!r}")


def _not_seconds(name: str, example: str, meaning: str) -> OptionError:
    return OptionError(
        f"{name} has numbers such as {example}, which look like {meaning}. Say so with "
        "--time-format (time_format= in Python), or give 's' if they are seconds."
    )


def _padded(text: pd.Series, layout: str) -> pd.Series:
    """Digits with the zeros in front that a column of numbers has lost: 5500 is 00:55:00."""
    if not re.fullmatch(r"(%[YymdHMS])+", layout):
        return text
    return text.str.removesuffix(".0").str.zfill(len(layout) + 2 * layout.count("Y"))


def _counted(values: pd.Series, unit: str, name: str, source: Layer) -> pd.Series:
    """Times from numbers of `unit`. Excel's days know no zone, and the others are in UTC."""
    if values.dtype.kind in "mM":
        return values
    if values.dtype.kind not in "iuf":
        values = values.astype("string").str.strip().replace("", pd.NA)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    seconds = (numbers - EXCEL_1970 * (unit == "excel")) * COUNTS[unit]
    if len(wrong := np.flatnonzero(values.notna() & ~(np.abs(seconds) < MOST_SECONDS))):
        raise OptionError(
            f"{name} has {values[wrong[0]]} in feature {source.named(wrong[:1])}, which is no time "
            f"in {unit!r}. Check --time-format (time_format= in Python)."
        )
    # A float's days are good to under a millisecond, and its seconds to under a microsecond.
    micros = np.round(seconds * 1e6, -3 if unit == "excel" else 0)
    times = pd.Series(np.where(np.isnan(micros), 0, micros).astype("M8[us]")).mask(np.isnan(micros))
    return times if unit == "excel" else times.dt.tz_localize("UTC")


def _parse(values: pd.Series, layout: str | None, name: str, source: Layer) -> pd.Series:
    """Times from text or objects. Day and month are never guessed."""
    text = values.astype("string").str.strip().replace("", pd.NA)
    text, given = _padded(text, layout or ""), text.notna()
    if layout is None:
        numbers = pd.to_numeric(text.head(100), errors="coerce")
        if numbers.notna().sum() == given.head(100).sum():
            numbers = pd.to_numeric(text, errors="coerce")
            if numbers.notna().equals(given):
                _check_digits(text[given], name)
                return numbers.astype(float)
        text = text.str.replace(_OFFSET_AND_NAME, r"\1\2", regex=True)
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
    rest += (":%S" if second else "") + (".%f" if fraction else "")
    rest += f"{half[:-2]}%p" if half else ""
    return [f"%d{dash}%m{dash}%Y{rest}", f"%m{dash}%d{dash}%Y{rest}"]
