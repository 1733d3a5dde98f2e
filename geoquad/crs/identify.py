"""Which CRS this is, and what its numbers mean."""

import math
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Literal, NamedTuple, TypeAlias

import pyproj
from pyproj import CRS

from geoquad.errors import CRSError

EARTH_RADIUS = 6_378_137.0  # WGS 84

GivenCrs: TypeAlias = CRS | Literal[False] | None  # False for plain numbers
CrsLike: TypeAlias = GivenCrs | str | int | Mapping[str, object]  # as a user may write one


class Ellipsoid(NamedTuple):
    radius: float  # at the equator, in metres
    e2: float  # the eccentricity, squared


class _Facts(NamedTuple):
    is_map: bool
    is_lonlat: bool
    unit: float
    ellipsoid: Ellipsoid | None


@lru_cache(maxsize=32)
def defined_by(definition: str) -> CRS:
    """For a function that is cached by a CRS's `srs`, since a `CRS` itself is slow to hash."""
    return CRS(definition)


@lru_cache(maxsize=32)
def _facts(definition: str) -> _Facts:
    """Kept by definition, since pyproj builds a `CRS` anew in each thread that asks about it."""
    crs, shape = defined_by(definition), None
    if crs.ellipsoid is not None:
        radius = crs.ellipsoid.semi_major_metre
        shape = Ellipsoid(radius, 1 - (crs.ellipsoid.semi_minor_metre / radius) ** 2)
    unit = crs.axis_info[0].unit_conversion_factor if crs.axis_info else 1.0
    return _Facts(not crs.is_geocentric and len(crs.axis_info) >= 2, crs.is_geographic, unit, shape)


@cache
def wgs84() -> CRS:
    return CRS.from_epsg(4326)


def parse_crs(value: object) -> CRS:
    """A CRS from anything that names one. Here x always comes first, so CRS84 is EPSG:4326."""
    try:
        parsed = CRS.from_user_input(value)
    except pyproj.exceptions.CRSError:
        raise CRSError(
            f"{str(value)[:60]!r} is not a known CRS. Give a code such as EPSG:32633, or WKT."
        ) from None
    return wgs84() if parsed.equals(wgs84(), ignore_axis_order=True) else parsed


def given_crs(value: CrsLike) -> GivenCrs:
    """The `crs` option: a CRS, None if it is not given, or False for plain numbers."""
    if value is False or (isinstance(value, str) and value.lower() == "none"):
        return False
    return None if value is None else parse_crs(value)


@lru_cache(maxsize=32)
def _code(definition: str) -> str | None:
    code = CRS(definition).to_authority()
    return ":".join(code) if code else None


def crs_name(crs: CRS | None) -> str:
    return "no CRS" if crs is None else _code(crs.srs) or crs.name


def same_crs(a: CRS | None, b: CRS | None) -> bool:
    """Whether coordinates mean the same in both, as they do in a .prj and its EPSG code."""
    if a is None or b is None:
        return a is b
    return a.srs == b.srs or _mean_the_same(a.srs, b.srs)


@lru_cache(maxsize=32)
def _mean_the_same(a: str, b: str) -> bool:
    if defined_by(a).equals(defined_by(b), ignore_axis_order=True):
        return True
    return _code(a) is not None and _code(a) == _code(b)


def is_map(crs: CRS) -> bool:
    """Whether x and y are a place on a surface, and not a height or a vector from the centre."""
    return _facts(crs.srs).is_map


@lru_cache(maxsize=32)
def odd_angles(definition: str) -> str | None:
    """What a CRS's angles are, if they are not longitude and latitude on its own ellipsoid."""
    crs, shape = CRS(definition), _facts(definition).ellipsoid
    crs = crs.source_crs if crs.is_bound and crs.source_crs else crs.to_2d()
    if crs.is_geographic:
        return "a rotated pole" if crs.is_derived and shape and shape.e2 else None
    spherical = crs.coordinate_system and crs.coordinate_system.name.lower() == "spherical"
    return "planetocentric latitudes" if spherical else None


def is_lonlat(crs: CRS | None) -> bool:
    return crs is not None and _facts(crs.srs).is_lonlat


def is_wgs84(crs: CRS) -> bool:
    return is_lonlat(crs) and crs.to_2d().equals(wgs84(), ignore_axis_order=True)


def unit_size(crs: CRS | None) -> float:
    """One unit of the coordinates: in radians for lon/lat, else in metres."""
    return 1.0 if crs is None else _facts(crs.srs).unit


def half_turn(crs: CRS | None) -> float:
    """180°, in the units of a lon/lat CRS."""
    return round(math.pi / unit_size(crs), 6)


def full_turn(crs: CRS | None) -> float:
    """360°, in the units of a lon/lat CRS; 0 for any other."""
    return 2 * half_turn(crs) if is_lonlat(crs) else 0.0


def ground_unit(crs: CRS | None) -> float:
    """About how many metres one unit is, at most."""
    return unit_size(crs) * (EARTH_RADIUS if is_lonlat(crs) else 1)


def ellipsoid_of(crs: CRS | None) -> Ellipsoid | None:
    """None unless the CRS is tied to the globe."""
    return None if crs is None else _facts(crs.srs).ellipsoid
