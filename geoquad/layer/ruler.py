"""Choose how to measure."""

from functools import lru_cache, partial

import numpy as np
from pyproj import CRS

from geoquad._arrays import Floats
from geoquad.crs.ellipsoid import ground_scales, on_globe, to_radians
from geoquad.crs.identify import ellipsoid_of, is_lonlat, unit_size
from geoquad.errors import CRSError
from geoquad.geometry.measure.projected import ProjectionRuler
from geoquad.geometry.measure.rulers import LonLatRuler, PlaneRuler, Ruler
from geoquad.geometry.measure.sampled import fit_square

# Past these, "auto" measures on the ellipsoid.
MOST_DISTORTION = 0.005  # of area
MOST_STRETCH = 0.001  # of length


def choose_ruler(
    crs: CRS | None, extent: Floats, measure: str, name: str, distances: bool = False
) -> Ruler:
    """The ruler for data within `extent`, for areas or else `distances`. `name` is the source's."""
    shape, unit = ellipsoid_of(crs), unit_size(crs)
    if crs is None or shape is None:
        if measure == "ellipsoid":
            raise CRSError(
                f"{name} has no CRS on the globe, so it cannot be measured on the ellipsoid. "
                "Say what its coordinates are with --crs (crs= in Python), or measure in the plane."
            )
        return PlaneRuler(unit)
    if is_lonlat(crs):
        if measure == "planar":
            raise CRSError(
                f"{name} is in longitude and latitude, which have no planar measure. "
                "Leave the measure as auto, or reproject the source."
            )
        return LonLatRuler(*shape, unit)
    if measure == "planar":
        return PlaneRuler(unit)
    areas, lengths = ground_scales(crs, extent)
    scales, most = (lengths, MOST_STRETCH) if distances else (np.abs(areas), MOST_DISTORTION)
    if measure == "auto" and (np.abs(scales - 1) <= most).all():
        return PlaneRuler(unit)
    return ProjectionRuler(
        *shape,
        unit,
        partial(to_radians, crs),
        partial(_fit, crs.srs),
        bool(np.sign(areas).sum() < 0),
    )


@lru_cache(maxsize=4096)  # of 3 kB each
def _fit(definition: str, side: float, column: int, row: int) -> Floats:
    crs = CRS(definition)
    shape = ellipsoid_of(crs)
    assert shape is not None
    radius = shape.radius / unit_size(crs)
    return fit_square(lambda xy: on_globe(to_radians(crs, xy), *shape), radius, side, column, row)
