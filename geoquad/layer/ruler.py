"""Choose how to measure."""

from functools import lru_cache, partial

import numpy as np
from pyproj import CRS

from geoquad._arrays import Floats
from geoquad.crs.ellipsoid import ground_scales, on_globe, to_radians
from geoquad.crs.identify import ellipsoid_of, is_lonlat, odd_angles, unit_size
from geoquad.errors import CRSError
from geoquad.geometry.measure.projected import ProjectionRuler
from geoquad.geometry.measure.rulers import LonLatRuler, PlaneRuler, Ruler
from geoquad.geometry.measure.sampled import fit_square

# Past these, "auto" measures on the ellipsoid.
MOST_DISTORTION = 0.005  # of area, and of length where there are lines
MOST_STRETCH = 0.001  # of distance
MOST_SPAN = np.pi / 2  # radians; across more, the shortest way may lead over the map's edge


def choose_ruler(
    crs: CRS | None,
    extent: Floats,
    measure: str,
    name: str,
    distances: bool = False,
    lines: bool = False,
) -> Ruler:
    """The ruler for data within `extent`, for sizes or else `distances`. `name` is the source's."""
    shape, unit = ellipsoid_of(crs), unit_size(crs)
    if crs is None or shape is None:
        if measure == "ellipsoid":
            raise CRSError(
                f"{name} has no CRS on the globe, so it cannot be measured on the ellipsoid. "
                "Say what its coordinates are with --crs (crs= in Python), or measure in the plane."
            )
        return PlaneRuler(unit)
    if angles := odd_angles(crs.srs):
        raise CRSError(
            f"{name} is in a CRS with {angles}, in which geoquad cannot measure. Reproject it "
            "first, as with geoquad convert --to-crs."
        )
    if is_lonlat(crs):
        if measure == "planar":
            raise CRSError(
                f"{name} is in longitude and latitude, which have no planar measure. "
                "Leave the measure as auto, or reproject the source."
            )
        return LonLatRuler(*shape, unit)
    if measure == "planar":
        return PlaneRuler(unit)
    try:
        areas, lengths = ground_scales(crs, extent)
    except CRSError:  # PROJ lacks a few old national projections, which are all but true to scale
        if measure == "auto":
            return PlaneRuler(unit)
        raise
    if distances:
        vast = np.hypot(*(extent[2:] - extent[:2])) * unit > MOST_SPAN * shape.radius
        true = not vast and (np.abs(lengths - 1) <= MOST_STRETCH).all()
    else:
        scales = np.append(np.abs(areas), lengths if lines else [])
        true = (np.abs(scales - 1) <= MOST_DISTORTION).all()
    if measure == "auto" and true:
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
