"""The options of a conversion, checked once."""

from dataclasses import dataclass
from numbers import Integral

from pyproj import CRS

from geoquad.crs.identify import crs_name, is_wgs84
from geoquad.errors import OptionError

MOST_DECIMALS = 15
CROSSINGS = (None, "as_drawn", "cross")


@dataclass(frozen=True)
class ConversionPlan:
    to_crs: CRS | None
    precision: int | None
    invalid: str
    rfc7946: bool
    antimeridian: str | None
    geometry: bool
    simplify: float = 0.0
    lonlat: bool = False  # the output is GeoJSON, and so in lon/lat unless `to_crs` is given

    def __post_init__(self) -> None:
        decimals = self.precision
        is_whole = isinstance(decimals, Integral) and not isinstance(decimals, bool)
        if decimals is not None and not (is_whole and 0 <= decimals <= MOST_DECIMALS):
            raise OptionError(
                f"precision is a number of decimals, from 0 to {MOST_DECIMALS}, not {decimals!r}."
            )
        if self.antimeridian not in CROSSINGS:
            raise OptionError(f"antimeridian must be as_drawn or cross, not {self.antimeridian!r}.")
        if self.rfc7946 and self.to_crs is not None and not is_wgs84(self.to_crs):
            raise OptionError(
                f"rfc7946 means lon/lat, not {crs_name(self.to_crs)}. Leave out it or to_crs."
            )
