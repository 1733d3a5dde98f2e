"""Simplify a whole layer, since a feature's neighbours may be in any batch."""

from collections.abc import Iterable, Iterator

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints
from geoquad._memory import check_fit
from geoquad._units import Metres
from geoquad.crs.ellipsoid import ground_scales
from geoquad.crs.identify import ellipsoid_of, half_turn, is_lonlat, unit_size
from geoquad.crs.range import extent_of
from geoquad.errors import CRSError
from geoquad.geometry.parts import not_finite
from geoquad.io.dataset import Dataset

VERTEX_BYTES = 300  # at the peak, nearly all in GEOS
BANDS = 32  # from south to north, that may each have a scale of their own


def simplify_all(batches: Iterable[Dataset], distance: float) -> Iterator[Dataset]:
    held, size = [], 0
    for data in batches:
        held.append(data)
        size += data.nbytes
        if data.geometry is not None:
            size += VERTEX_BYTES * int(shapely.get_num_coordinates(data.geometry).sum())
        check_fit(f"simplifying {data.name}", size, "Take a part of it, with --where or --bbox.")
    if spatial := [data for data in held if data.geometry is not None]:
        crs = spatial[0].crs
        if crs is None and isinstance(distance, Metres):
            raise CRSError(
                f"{spatial[0].name} has no CRS, so simplify cannot have a unit. Say what the "
                "coordinates are with --crs (crs= in Python), or give a plain number."
            )
        shapes = _on_the_ground(np.concatenate([x.geometry for x in spatial]), crs, distance)
        for data in spatial:
            data.redraw(shapes[: data.length])
            shapes = shapes[data.length :]
    yield from held


def _on_the_ground(shapes: Geometries, crs: CRS | None, distance: float) -> Geometries:
    """In the layer's own plane, where alone GEOS can keep its edges from crossing."""
    from geoquad.geometry.simplify import simplified

    boxes = shapely.bounds(shapes)
    usable = np.flatnonzero(np.isfinite(boxes).all(axis=1) & ~not_finite(shapes))
    for rows in _bands(boxes, usable) if len(usable) else ():
        of_areas, of_lines = _greatest_scales(crs, extent_of(boxes[rows]))
        shapes[rows] = simplified(shapes[rows], distance / of_areas, distance / of_lines)
    return shapes


def _bands(boxes: Floats, rows: Ints) -> list[Ints]:
    """Features in groups that no feature reaches between."""
    rows = rows[np.argsort(boxes[rows, 1], kind="stable")]
    south, north = boxes[rows, 1], np.maximum.accumulate(boxes[rows, 3])
    breaks = np.flatnonzero(south[1:] > north[:-1]) + 1
    band = (south[breaks] - south[0]) * BANDS // (north[-1] - south[0])
    return [np.sort(x) for x in np.split(rows, breaks[np.diff(band, prepend=0) > 0])]


def _greatest_scales(crs: CRS | None, extent: Floats) -> tuple[float, float]:
    """The most metres in one unit: as the side of a square, and in any direction."""
    shape, unit = ellipsoid_of(crs), unit_size(crs)
    if crs is None or shape is None:
        return unit, unit
    if is_lonlat(crs):
        latitude = min(abs(np.clip(0, extent[1], extent[3])), 0.499 * half_turn(crs)) * unit
        return shape.radius * unit * np.cos(latitude) ** 0.5, shape.radius * unit
    areas, lengths = ground_scales(crs, extent)
    if not len(areas):  # it is off the map
        return unit, unit
    return unit * np.abs(areas).max() ** 0.5, unit * lengths.max()
