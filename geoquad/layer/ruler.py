"""Choose how to measure."""

import numpy as np
from pyproj import CRS

from geoquad import crs as crs_
from geoquad._arrays import Floats
from geoquad.errors import CRSError
from geoquad.geometry.measure import LonLatRuler, PlaneRuler, Ruler
from geoquad.geometry.unproject import ProjectionRuler


def choose_ruler(crs: CRS | None, extent: Floats, measure: str, name: str) -> Ruler:
    """The ruler for data within `extent`. `name` is the source's, for messages."""
    shape, unit = crs_.ellipsoid(crs), crs_.unit(crs)
    if crs is None or shape is None:
        if measure == "ellipsoid":
            raise CRSError(
                f"{name} has no CRS on the globe, so it cannot be measured on the ellipsoid. "
                "Say what its coordinates are with --crs (crs= in Python), or measure in the plane."
            )
        return PlaneRuler(unit)
    if crs.is_geographic:
        if measure == "planar":
            raise CRSError(
                f"{name} is in longitude and latitude, which have no planar measure. "
                "Leave the measure as auto, or reproject the source."
            )
        return LonLatRuler(*shape, unit)
    if measure == "planar":
        return PlaneRuler(unit)
    shares = crs_.ground_shares(crs, np.where(np.isfinite(extent), extent, 0))
    if measure == "auto" and (np.abs(np.abs(shares) - 1) <= crs_.MOST_DISTORTION).all():
        return PlaneRuler(unit)
    return ProjectionRuler(*shape, unit, crs_.to_radians(crs), bool(np.sign(shares).sum() < 0))
