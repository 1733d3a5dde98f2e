"""Shifts between datums. Where PROJ knows none, or only a rough one, it says nothing."""

from functools import lru_cache

import numpy as np
import pyproj
from pyproj import CRS
from pyproj.exceptions import ProjError
from pyproj.transformer import AreaOfInterest, TransformerGroup

from geoquad._arrays import Floats
from geoquad._warnings import library_warnings
from geoquad.crs.ellipsoid import geodetic_of, on_globe, to_radians
from geoquad.crs.identify import EARTH_RADIUS, ellipsoid_of, wgs84
from geoquad.crs.transform import Transformer, route, transformer
from geoquad.errors import CRSError

ROUGH = 2.0  # metres
SAMPLES = 16  # places; PROJ chooses a shift for each
UNSHIFTED = 1e-9  # radians; 6 mm, which is more than a projection and its inverse lose
RELABEL = (
    "Name its datum: remove its CRS with geoquad convert --crs none, and then give --crs with an "
    "EPSG code, or a PROJ string that has +towgs84. For a frame, use set_crs(..., "
    "allow_override=True)"
)


def shifting(source: CRS, target: CRS) -> Transformer:
    """As `transformer`, but by way of WGS 84 at the places where PROJ would shift no datum.

    The function raises if there is no known shift that way either.
    """
    direct = transformer(source, target)
    if not _needs_shift(source.srs, target.srs):
        return direct

    def apply(points: Floats) -> Floats:
        image = direct(points)
        shift = _from_greenwich(target, image) - _from_greenwich(source, points)
        unshifted = (np.abs(np.sin(shift)) < UNSHIFTED).all(axis=1)
        used = (_shift_at(place, source, target) for place in _sample(points[unshifted, :2]))
        if np.inf in used:
            image[unshifted] = _by_way_of_wgs84(points[unshifted], image[unshifted], source, target)
        return image

    return apply


def _by_way_of_wgs84(points: Floats, unshifted: Floats, source: CRS, target: CRS) -> Floats:
    """Past the edge of a shift's area of use, as at sea, PROJ goes on using that shift."""
    try:
        there = transformer(source, wgs84(), ballpark=_is_modern(source))(points)
        image = transformer(wgs84(), target, ballpark=_is_modern(target))(there)
        if np.isfinite(image[:, :2]).all():
            return image
    except CRSError:
        pass
    shapes = np.array([ellipsoid_of(source), ellipsoid_of(target)])
    lacks_datum = _has_no_datum(source.srs) or _has_no_datum(target.srs)
    if lacks_datum and np.allclose(shapes[0], shapes[1], rtol=1e-7):
        return unshifted
    cure = _grid_to_install(points[0, :2], source, target, np.inf) or RELABEL
    raise CRSError(
        f"PROJ knows no datum shift from {_name(source)} to {_name(target)}, and without one "
        f"places can be hundreds of metres off. {cure}"
    )


@lru_cache(maxsize=32)
def _needs_shift(source: str, target: str) -> bool:
    shapes = [ellipsoid_of(CRS(each)) for each in (source, target)]
    if not all(shape and abs(shape.radius / EARTH_RADIUS - 1) < 0.01 for shape in shapes):
        return False  # not on Earth
    if _is_modern(CRS(source)) and _is_modern(CRS(target)):
        return False
    return not geodetic_of(source).equals(geodetic_of(target), ignore_axis_order=True)


def _is_modern(crs: CRS) -> bool:
    """On the ellipsoid of satellites, where datums agree to a metre or two; or on a mere sphere."""
    shape = ellipsoid_of(crs)
    return shape is None or not shape.e2 or abs(shape.radius - EARTH_RADIUS) < 1


@lru_cache(maxsize=32)
def _has_no_datum(definition: str) -> bool:
    """Whether it names only an ellipsoid."""
    datum = geodetic_of(definition).datum
    name = datum.name.lower().removeprefix("d_") if datum else "unknown"
    return name.startswith(("unknown", "not specified", "not_specified"))


@lru_cache(maxsize=32)
def _prime_meridian(definition: str) -> float:
    meridian = geodetic_of(definition).prime_meridian
    return meridian.longitude * float(meridian.unit_conversion_factor) if meridian else 0.0


def _from_greenwich(crs: CRS, points: Floats) -> Floats:
    return to_radians(crs, points[:, :2]) + np.array([_prime_meridian(crs.srs), 0])


def _sample(places: Floats) -> Floats:
    """Some from all over, and the outermost, which are the first to leave a shift's area."""
    places = places[np.isfinite(places).all(axis=1)]
    outermost = [*places.argmin(axis=0), *places.argmax(axis=0)] if len(places) else []
    return np.concatenate([places[:: len(places) // SAMPLES + 1], places[outermost]])


def _name(crs: CRS) -> str:
    """Not that of a code which is nearly the same: the datum is what differs."""
    return ":".join(crs.to_authority(min_confidence=90) or ()) or repr(crs.name)


def _shift_at(place: Floats, source: CRS, target: CRS) -> float:
    """The accuracy of PROJ's shift there, in metres; infinite for a ballpark one, which is none."""
    way = route(source.srs, target.srs)
    if not np.isfinite(way.transform(*place.tolist())).all():
        return 0.0
    used = _last_used(way)
    return np.inf if "ballpark geo" in used.description.lower() else float(used.accuracy)


def rough_shift(places: Floats, source: CRS, target: CRS) -> str | None:
    """Words on the shift at these places, if a grid that is not installed would better it."""
    if not _needs_shift(source.srs, target.srs):
        return None
    known = [(_shift_at(place, source, target), *place) for place in _sample(places)]
    worst, *where = max((each for each in known if each[0] < np.inf), default=(0.0,))
    if worst <= ROUGH or not (cure := _grid_to_install(np.array(where), source, target, worst)):
        return None
    return (
        f"the datum shift from {_name(source)} to {_name(target)} is good only to {worst:g} m "
        f"here. {cure}"
    )


def _grid_to_install(place: Floats, source: CRS, target: CRS, accuracy: float) -> str | None:
    lon, lat = np.degrees(_from_greenwich(source, place[None]))[0].round(1).tolist()
    grid = _missing_grid(source.srs, target.srs, lon, lat, accuracy)
    return grid and f"Install the grid {grid}: pyproj sync --file {grid}"


def _last_used(way: pyproj.Transformer) -> pyproj.Transformer:
    try:
        return way.get_last_used_operation()
    except ProjError:  # there is only one
        return way


@lru_cache(maxsize=64)
def _missing_grid(source: str, target: str, lon: float, lat: float, accuracy: float) -> str | None:
    """The grid of a shift at that place that would be more than twice as good."""
    lon, lat = (lon + 180) % 360 - 180, min(max(lat, -90), 90)
    with library_warnings():
        place = AreaOfInterest(lon, lat, lon, lat)
        group = TransformerGroup(source, target, area_of_interest=place)
    better = (x for x in group.unavailable_operations if 0 <= x.accuracy < accuracy / 2)
    return next((x.short_name for each in better for x in each.grids if not x.available), None)


def displacement(places: Floats, meant: CRS, read: CRS) -> float:
    """How many metres these places move if they are `read` in another CRS than is `meant`."""
    shape = ellipsoid_of(wgs84())
    if shape is None or ellipsoid_of(meant) is None or meant.equals(read, ignore_axis_order=True):
        return 0.0
    places = _sample(places)
    a, b = (on_globe(np.radians(transformer(x, wgs84())(places)), *shape) for x in (meant, read))
    return float(np.nan_to_num(np.linalg.norm(a - b, axis=1)).max(initial=0))
