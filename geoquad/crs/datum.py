"""What a user should know of the shift between two datums. PROJ says nothing of a rough one."""

from functools import lru_cache

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from pyproj.transformer import AreaOfInterest, TransformerGroup

from geoquad._arrays import Floats
from geoquad._warnings import library_warnings
from geoquad.crs.ellipsoid import geodetic_of, on_globe, to_radians
from geoquad.crs.identify import EARTH_RADIUS, ellipsoid_of, wgs84
from geoquad.crs.transform import route, transformer

ROUGH = 2.0  # metres
SAMPLES = 16  # places; PROJ chooses a shift for each


def _is_modern(crs: CRS) -> bool:
    """On the ellipsoid of satellites, where datums agree to a metre or two; or on a mere sphere."""
    shape = ellipsoid_of(crs)
    return shape is None or not shape.e2 or abs(shape.radius - EARTH_RADIUS) < 1


def _sample(places: Floats) -> Floats:
    """Some from all over, and the outermost, which are the first to leave a shift's area."""
    places = places[np.isfinite(places).all(axis=1)]
    outermost = [*places.argmin(axis=0), *places.argmax(axis=0)] if len(places) else []
    return np.concatenate([places[:: len(places) // SAMPLES + 1], places[outermost]])


def _name(crs: CRS) -> str:
    """Not that of a code which is nearly the same: the datum is what differs."""
    return ":".join(crs.to_authority(min_confidence=90) or ()) or repr(crs.name)


def rough_shift(places: Floats, source: CRS, target: CRS) -> str | None:
    """Words on the shift at these places, if it is a ballpark one or lacks its grid."""
    if _is_modern(source) and _is_modern(target):
        return None
    if None in (ellipsoid_of(source), ellipsoid_of(target)):
        return None
    if geodetic_of(source.srs).equals(geodetic_of(target.srs), ignore_axis_order=True):
        return None
    way, worst, where = route(source.srs, target.srs), ROUGH, None
    for place in _sample(places):
        if not np.isfinite(way.transform(*place.tolist())).all():
            continue
        used = _last_used(way)
        accuracy = np.inf if "ballpark geo" in used.description.lower() else used.accuracy
        if accuracy > worst:
            worst, where = accuracy, place
    if where is None:
        return None
    lon, lat = np.degrees(to_radians(source, where[None]))[0].round(1).tolist()
    grid = _missing_grid(source.srs, target.srs, lon, lat, worst)
    pair = f"from {_name(source)} to {_name(target)}"
    install = f"Install the grid {grid}: pyproj sync --file {grid}"
    if worst < np.inf:
        return grid and f"the datum shift {pair} is good only to {worst:g} m here. {install}"
    return (
        f"PROJ has only a ballpark transform {pair} here, which shifts no datum and can be "
        "hundreds of metres off. "
        + (
            install
            if grid
            else "Check both CRSs, or reproject by way of one that has a known shift"
        )
    )


def _last_used(way: Transformer) -> Transformer:
    try:
        return way.get_last_used_operation()
    except ProjError:  # there is only one
        return way


@lru_cache(maxsize=64)
def _missing_grid(source: str, target: str, lon: float, lat: float, accuracy: float) -> str | None:
    """The grid of a shift at that place that would be more than twice as good."""
    lon, lat = (lon + 180) % 360 - 180, min(max(lat, -90), 90)
    with library_warnings():
        group = TransformerGroup(
            source, target, area_of_interest=AreaOfInterest(lon, lat, lon, lat)
        )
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
