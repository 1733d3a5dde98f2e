"""Numbers and other values in words. `report/script/formatting.js` writes numbers alike."""

import math
import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

# By the last word of a name.
UNITS = {
    **dict.fromkeys(["length", "distance", "width", "tolerance"], "m"),
    **dict.fromkeys(["duration", "gap"], "s"),
    **dict.fromkeys(["share", "iou"], "%"),
    "area": "m²",
}
# For each unit: from what value on, a number is written in multiples of what, and their name.
MULTIPLES = {
    "m": ((1e3, 1e3, " km"), (0.1, 1, " m"), (0, 1e-3, " mm")),
    "m²": ((1e6, 1e6, " km²"), (0.01, 1, " m²"), (0, 1e-4, " cm²")),
    "s": ((172_800, 86_400, " days"), (3600, 3600, " h"), (60, 60, " min"), (0, 1, " s")),
    "%": ((0, 0.01, "%"),),
    "units": ((0, 1, " units"),),
    "units²": ((0, 1, " units²"),),
}
NEARLY_ALL = 0.9999  # a share under 1 is never rounded to more
LONGEST_LABEL = 300  # characters
# Controls, line breaks and halves of surrogate pairs. Other spaces and joiners are part of a name.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def unit_of(name: Hashable, on_ground: bool) -> str:
    """The unit of a column or an option of geoquad's own; nothing if it has none."""
    unit = UNITS.get(str(name).rpartition("_")[2], "")
    return unit if on_ground else unit.replace("m", "units")


def with_unit(value: float, unit: str) -> str:
    """A value, in the multiple of its unit that suits it."""
    if not unit or (not value and unit != "%") or math.isnan(value):
        return f"{value:.6g}" if abs(value) < 10_000 else number(value)  # a year has no comma
    if unit == "%" and value < 1:
        value = min(value, NEARLY_ALL)
    size, name = next((size, name) for least, size, name in MULTIPLES[unit] if abs(value) >= least)
    return number(value / size) + name


def total_text(value: float, unit: str) -> str:
    """In a headline even 0 has its unit, or it would read as a count."""
    return with_unit(value, unit) if unit and value else f"{number(value)} {unit}".strip()


def number(value: float) -> str:
    """Four significant figures, or the whole number."""
    if math.isfinite(value) and 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def time_text(value: pd.Timestamp | pd.Timedelta | float) -> str:
    """A time, to the second, with its zone."""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M:%S %Z}".strip()
    return with_unit(value.total_seconds() if isinstance(value, pd.Timedelta) else value, "s")


def text(value: object, most: int = LONGEST_LABEL) -> str:
    """Any value on one line; nothing for a missing one."""
    if not isinstance(value, str):
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if isinstance(value, tuple | list | np.ndarray):
            value = ", ".join(map(str, value))
        value = str(value)
    value = _UNPRINTABLE.sub(" ", value)
    return value if len(value) <= most else value[: most - 1] + "…"
