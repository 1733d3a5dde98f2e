"""Amounts, distances and speeds, as users give them."""

import math
import re
from numbers import Real

from geoquad.errors import OptionError

UNITS = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344, "nmi": 1852.0}
SPEEDS = {  # in metres a second
    "m/s": 1.0,
    "ft/s": UNITS["ft"],
    **dict.fromkeys(["km/h", "km/hr", "kmh", "kph", "kmph"], UNITS["km"] / 3600),
    **dict.fromkeys(["mph", "mi/h"], UNITS["mi"] / 3600),
    **dict.fromkeys(["kn", "kt", "kts", "knot", "knots"], UNITS["nmi"] / 3600),
}
WITH_UNIT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]+(?:/[a-z]+)?)")


def amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise OptionError(f"{name} must be a finite number of 0 or more, not {value!r}.")
    return float(value)


class Metres(float):
    """A distance that was given with a unit, and so is meant on the ground."""


def length(name: str, value: object, signed: bool = False) -> float:
    """A number, or text with a unit such as "50m", which gives `Metres`."""
    if not isinstance(value, str):
        if not signed:
            return amount(name, value)
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise OptionError(f"{name} must be a finite number, or a column, not {value!r}.")
        return float(value)
    found = WITH_UNIT.fullmatch(value.strip().lower())
    if not found or found[2] not in UNITS:
        raise OptionError(
            f"{name} must be a number, or text with a unit ({', '.join(UNITS)}) such as '50m', "
            f"not {value!r}."
        )
    return Metres(length(name, float(found[1]), signed) * UNITS[found[2]])


def speed(name: str, value: object) -> float:
    """Metres a second, from a number of those or from text such as "120km/h"."""
    found = WITH_UNIT.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    metres = float(found[1]) * SPEEDS[found[2]] if found and found[2] in SPEEDS else value
    if isinstance(metres, bool) or not isinstance(metres, Real) or not 0 < float(metres) < math.inf:
        raise OptionError(
            f"{name} must be over 0: a number of metres a second, or text with a unit (m/s, km/h, "
            f"mph, kn, ft/s) such as '120km/h', not {value!r}."
        )
    return float(metres)
