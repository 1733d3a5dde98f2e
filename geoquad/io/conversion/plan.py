"""The options of a conversion, checked once."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from geoquad.crs.identify import crs_name, is_wgs84
from geoquad.errors import OptionError
from geoquad.io.conversion.where import Condition

MOST_DECIMALS = 15
CROSSINGS = (None, "as_drawn", "cross")

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Plan:
    layer: str | None
    crs: Any
    to_crs: Any
    reading: dict[str, Any]  # more fields of a `Request`
    columns: list[str] | None
    where: Condition | None
    bbox: Box | None
    precision: int | None
    invalid: str
    rfc7946: bool
    antimeridian: str | None
    geometry: bool
    lonlat: bool = False  # the output is GeoJSON, and so in lon/lat unless `to_crs` is given

    def __post_init__(self) -> None:
        decimals = self.precision
        if decimals is not None and (
            isinstance(decimals, bool)
            or not isinstance(decimals, Integral)
            or not 0 <= decimals <= MOST_DECIMALS
        ):
            raise OptionError(
                f"precision is a number of decimals, from 0 to {MOST_DECIMALS}, not {decimals!r}."
            )
        if self.antimeridian not in CROSSINGS:
            raise OptionError(f"antimeridian must be as_drawn or cross, not {self.antimeridian!r}.")
        if self.rfc7946 and self.to_crs is not None and not is_wgs84(self.to_crs):
            raise OptionError(
                f"rfc7946 means lon/lat, not {crs_name(self.to_crs)}. Leave out it or to_crs."
            )

    @property
    def needs_geometry(self) -> bool:
        return self.geometry or self.bbox is not None or self.invalid != "keep"


def checked_box(given: Any) -> Box | None:
    if given is None:
        return None
    try:
        west, south, east, north = np.asarray(given, float).tolist()
        is_box = bool(np.isfinite([west, south, east, north]).all()) and np.ndim(given) == 1
    except (TypeError, ValueError):
        is_box = False
    if not is_box:
        raise OptionError(f"bbox must be four numbers, xmin, ymin, xmax, ymax, not {given!r}.")
    for axis, low, high in ("x", west, east), ("y", south, north):
        if low > high:
            across = " Across the antimeridian, go on past 180, as in 170,-20,190,-10."
            raise OptionError(
                f"bbox is inverted: {axis}min, {low:g}, is over {axis}max, {high:g}. Give xmin, "
                f"ymin, xmax, ymax.{across * (axis == 'x')}"
            )
    return west, south, east, north
