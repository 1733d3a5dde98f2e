"""Amounts and distances, as users give them."""

import math
import re
from numbers import Real

from geoquad.errors import OptionError

UNITS = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344, "nmi": 1852.0}
WITH_UNIT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]+)")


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
