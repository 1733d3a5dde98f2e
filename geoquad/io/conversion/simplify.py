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
from geoquad.errors import CRSError, warn
from geoquad.geometry.parts import not_finite
from geoquad.io.conversion.plan import ConversionPlan
from geoquad.io.conversion.steps import round_and_orient
from geoquad.io.dataset import Dataset
from geoquad.io.scan import Scan

# At the peak, nearly all in GEOS: for points, lines and polygons.
PART_BYTES, VERTEX_BYTES = np.array([300, 300, 2500]), np.array([150, 150, 300])
DOUBT = 2  # how many times too high a forecast from the first batches may be
BANDS = 32  # from south to north, that may each have a scale of their own


def simplify_all(
    batches: Iterable[Dataset], source: Scan, plan: ConversionPlan
) -> Iterator[Dataset]:
    held, distance = list(_fitting(batches, source)), plan.simplify
    if spatial := [data for data in held if data.geometry is not None]:
        crs = spatial[0].crs
        if crs is None and isinstance(distance, Metres):
            raise CRSError(
                f"{spatial[0].name} has no CRS, so simplify cannot have a unit. Say what the "
                "coordinates are with --crs (crs= in Python), or give a plain number."
            )
        given = np.concatenate([x.geometry for x in spatial])
        shapes, stayed = _on_the_ground(given, crs, distance)
        if stayed > shapely.get_num_coordinates(shapes).sum() / 2:
            warn(
                f"{source.name}: {stayed:,} vertices stay, as neighbours draw their borders with "
                "different ones. To simplify those too, clean the layer first."
            )
        for data in spatial:
            data.redraw(shapes[: data.length])
            shapes = shapes[data.length :]
    request = source.reading.request()
    for data in held:
        round_and_orient(data, plan, request)
        yield data
    request.report()


def _fitting(batches: Iterable[Dataset], source: Scan) -> Iterator[Dataset]:
    """Refuse as soon as the batches so far, and the source's header, show that it will not fit."""
    whole, rows, size, need = source.size(), 0, 0, 0
    for data in batches:
        rows += data.length
        size += data.nbytes
        kinds = shapely.get_dimensions(data.shapes)
        need += int(PART_BYTES[kinds] @ shapely.get_num_geometries(data.shapes))
        need += int(VERTEX_BYTES[kinds] @ shapely.get_num_coordinates(data.shapes))
        times = min((whole.rows or 0) / max(rows, 1), whole.bytes / max(size, 1)) / DOUBT
        cure = "Take a part of it, with --where or --bbox."
        check_fit(f"simplifying {source.name}", (size + need) * max(times, 1), cure)
        yield data


def _on_the_ground(shapes: Geometries, crs: CRS | None, distance: float) -> tuple[Geometries, int]:
    """In the layer's own plane, where alone GEOS can keep its edges from crossing."""
    from geoquad.geometry.simplify import simplified

    boxes = shapely.bounds(shapes)
    usable = np.flatnonzero(np.isfinite(boxes).all(axis=1) & ~not_finite(shapes))
    half = half_turn(crs) if is_lonlat(crs) else np.inf
    stayed = 0
    for rows in _bands(boxes, usable) if len(usable) else ():
        of_areas, of_lines = _greatest_scales(crs, extent_of(boxes[rows]))
        tolerances = distance / of_areas, distance / of_lines
        shapes[rows], count = simplified(shapes[rows], *tolerances, half)
        stayed += count
    return shapes, stayed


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
