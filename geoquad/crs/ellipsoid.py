"""From a map back to the globe."""

from functools import lru_cache

import numpy as np
from pyproj import CRS
from pyproj.crs import GeographicCRS

from geoquad._arrays import Box, Floats
from geoquad.crs.identify import EARTH_RADIUS, defined_by, ellipsoid_of, unit_size
from geoquad.crs.transform import transformer

EARTH_E2 = 0.0066943799901413165  # WGS 84's eccentricity, squared
EASE_SCALE = 0.8667510025721987  # EPSG:6933 is true to scale at 30°, and this at the equator


def to_radians(crs: CRS, xy: Floats) -> Floats:
    """Coordinates as longitude and latitude on the CRS's own ellipsoid; NaN off the map."""
    geodetic = geodetic_of(crs.srs)
    return transformer(crs, geodetic)(xy) * unit_size(geodetic)


@lru_cache(maxsize=16)
def geodetic_of(definition: str) -> CRS:
    """The lon/lat CRS beneath a projection, but never one of planetocentric latitudes."""
    geodetic = CRS(definition).geodetic_crs
    assert geodetic is not None
    return geodetic if geodetic.is_geographic else GeographicCRS(datum=geodetic.datum)


def on_globe(lonlat: Floats, radius: float, e2: float) -> Floats:
    """Longitudes and latitudes, in radians, as vectors from the ellipsoid's centre."""
    lon, lat = lonlat.T
    normal = radius / np.sqrt(1 - e2 * np.sin(lat) ** 2)
    across, up = normal * np.cos(lat), normal * (1 - e2) * np.sin(lat)
    return np.stack([across * np.cos(lon), across * np.sin(lon), up], axis=1)


def ground_scales(crs: CRS, extent: Floats) -> tuple[Floats, Floats]:
    """Ground over map, at a grid of places in `extent` that are on the map.

    Returns the scale of area, negative in a mirrored map, and the least and greatest scales of
    length. PROJ's own factors won't do: for Web Mercator they refer to a sphere.
    """
    return _ground_scales(crs.srs, tuple(extent))


@lru_cache(maxsize=32)  # a prepared layer's extent comes again with each question
def _ground_scales(definition: str, extent: Box) -> tuple[Floats, Floats]:
    crs = defined_by(definition)
    shape = ellipsoid_of(crs)
    assert shape is not None
    x0, y0, x1, y1 = np.where(np.isfinite(extent), extent, 0)
    places = np.stack(np.meshgrid(np.linspace(x0, x1, 11), np.linspace(y0, y1, 11)), axis=-1)
    steps = np.array([[0, 0], [10, 0], [0, 10]]) / unit_size(crs)
    probes = on_globe(to_radians(crs, (places[:, :, None] + steps).reshape(-1, 2)), *shape)
    probes = probes.reshape(-1, 3, 3)
    probes = probes[np.isfinite(probes).all(axis=(1, 2))]
    axes = (probes[:, 1:] - probes[:, :1]) / 10
    normal = np.cross(axes[:, 0], axes[:, 1])
    area = np.copysign(np.linalg.norm(normal, axis=1), (normal * probes[:, 0]).sum(axis=1))
    # The axes of Tissot's indicatrix, from their product and the sum of their squares.
    squares = (axes * axes).sum(axis=(1, 2))
    total, difference = (np.sqrt(np.abs(squares + k * np.abs(area))) for k in (2, -2))
    return area, np.stack([total - difference, total + difference], axis=1) / 2


def project_boxes(boxes: Floats, radians: float) -> Floats:
    """Lon/lat boxes, in a unit of `radians`, as the quadtree holds them: in EPSG:6933.

    That projection is cylindrical, so a box maps to a box. Its series is written out here: unlike
    PROJ it does not wrap longitudes past 180°, and it takes any datum's latitudes as they are.
    """
    projected = boxes * (radians * EARTH_RADIUS * EASE_SCALE)
    level = not (boxes[:, 1] < boxes[:, 3]).any()
    for column, outwards in (1, -1e-6), (3, 1e-6):  # a micrometre, lest rounding part two boxes
        if column == 1 or not level:
            sine = np.sin((boxes[:, column] * radians).clip(-np.pi / 2, np.pi / 2))
            k = EARTH_E2 * sine * sine
            series = 1 + k * (2 / 3 + k * (3 / 5 + k * (4 / 7 + k * 5 / 9)))
            y = EARTH_RADIUS * (1 - EARTH_E2) / EASE_SCALE * sine * series
        projected[:, column] = y + outwards
    return projected
