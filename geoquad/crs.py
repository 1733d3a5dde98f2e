"""Choices that follow from a coordinate reference system."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
from pyproj import CRS

from geoquad._arrays import Floats
from geoquad.errors import CRSError

EARTH_RADIUS = 6_378_137.0  # WGS 84
EARTH_E2 = 0.0066943799901413165  # its eccentricity, squared
EASE_SCALE = 0.8667510025721987  # EPSG:6933 is true to scale at 30°, and this at the equator

Mapping = Callable[[Floats], Floats]


def parse(value: Any) -> CRS:
    try:
        return CRS.from_user_input(value)
    except pyproj.exceptions.CRSError as error:
        raise CRSError(
            f"{value!r} is not a known CRS. Give a code such as EPSG:32633, or WKT."
        ) from error


def short_name(crs: CRS) -> str:
    identity = crs.to_json_dict().get("id")
    return f"{identity['authority']}:{identity['code']}" if identity else crs.name


def same(a: CRS | None, b: CRS | None) -> bool:
    """Whether coordinates mean the same in both. GeoPandas always keeps x first."""
    if a is None or b is None:
        return a is b
    return a is b or a.srs == b.srs or a.equals(b, ignore_axis_order=True)


def is_map(crs: CRS) -> bool:
    """Whether x and y are a place on a surface, and not a height or a vector from the centre."""
    return not crs.is_geocentric and len(crs.axis_info) >= 2


def is_lonlat(crs: CRS | None) -> bool:
    return crs is not None and crs.is_geographic


def unit(crs: CRS | None) -> float:
    """One unit of the coordinates: in radians for lon/lat, else in metres."""
    return 1.0 if crs is None else crs.axis_info[0].unit_conversion_factor


def half_turn(crs: CRS) -> float:
    """180°, in the units of a lon/lat CRS."""
    return round(np.pi / unit(crs), 6)


def ground_unit(crs: CRS | None) -> float:
    """About how many metres one unit is, at most."""
    return unit(crs) * (EARTH_RADIUS if is_lonlat(crs) else 1)


def ellipsoid(crs: CRS | None) -> tuple[float, float] | None:
    """The equator's radius and the squared eccentricity, if the CRS is tied to the globe."""
    if crs is None or crs.ellipsoid is None:
        return None
    radius = crs.ellipsoid.semi_major_metre
    return radius, 1 - (crs.ellipsoid.semi_minor_metre / radius) ** 2


@lru_cache(maxsize=16)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def mapping(source: CRS, target: CRS) -> Mapping:
    """A function from `(n, 2)` coordinates in one CRS to the other; NaN where there is no image."""
    try:
        transformer = _transformer(source.srs, target.srs)
    except pyproj.exceptions.ProjError as error:
        raise CRSError(
            f"there is no way to transform {short_name(source)} to {short_name(target)}. "
            "Bring the sources to one CRS first."
        ) from error

    def apply(xy: Floats) -> Floats:
        # As lists when there is one point, which pyproj would otherwise take for a scalar.
        image = np.stack(transformer.transform(*(xy.T.tolist() if len(xy) < 2 else xy.T)), axis=1)
        image[~np.isfinite(image)] = np.nan
        return image

    return apply


def to_radians(crs: CRS) -> Mapping:
    """A function from coordinates to longitude and latitude on the CRS's own ellipsoid."""
    geodetic = crs.geodetic_crs
    assert geodetic is not None
    inverse, radians = mapping(crs, geodetic), unit(geodetic)
    return lambda xy: inverse(xy) * radians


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
    shape = ellipsoid(crs)
    assert shape is not None
    x0, y0, x1, y1 = np.where(np.isfinite(extent), extent, 0)
    places = np.stack(np.meshgrid(np.linspace(x0, x1, 11), np.linspace(y0, y1, 11)), axis=-1)
    steps = np.array([[0, 0], [10, 0], [0, 10]]) / unit(crs)
    probes = on_globe(to_radians(crs)((places[:, :, None] + steps).reshape(-1, 2)), *shape)
    probes = probes.reshape(-1, 3, 3)
    probes = probes[np.isfinite(probes).all(axis=(1, 2))]
    axes = (probes[:, 1:] - probes[:, :1]) / 10
    normal = np.cross(axes[:, 0], axes[:, 1])
    area = np.copysign(np.linalg.norm(normal, axis=1), (normal * probes[:, 0]).sum(axis=1))
    return area, np.linalg.svd(axes, compute_uv=False).astype(float)


def project_boxes(boxes: Floats, radians: float) -> Floats:
    """Lon/lat boxes, in a unit of `radians`, as the quadtree holds them: in EPSG:6933.

    That projection is cylindrical, so a box maps to a box. Its series is written out here: unlike
    PROJ it does not fold longitudes past 180°, and it takes any datum's latitudes as they are.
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
