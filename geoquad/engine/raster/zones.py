"""Zones in the coordinates of a raster's grid."""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Mask, owners, ranges
from geoquad._threads import Pool
from geoquad.crs.ellipsoid import geodetic_of
from geoquad.crs.identify import crs_name, half_turn, is_lonlat, same_crs, unit_size
from geoquad.crs.transform import transformer
from geoquad.crs.window import Window, window_around
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian
from geoquad.geometry.cells import STRETCH, Rings
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import Coordinates, boxes_of, with_paths
from geoquad.geometry.repair import repair, repair_column
from geoquad.geometry.tolerance import AREA_TOLERANCE, width_tolerance
from geoquad.io.raster.file import Raster
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.report import Fault, Report
from geoquad.layer.reproject import cut_to, reproject_layer

SAMPLES = (
    200  # along each side of a raster; they are under a degree apart on a map of half the globe
)
CENTRAL_MERIDIAN = "8802", "8812", "8822", "8833"  # EPSG's codes for it, in one method or another


class GridZones(NamedTuple):
    rings: Rings  # or the paths of lines
    is_within: Mask  # for each zone, whether all of it lies on the raster


def on_grid(zones: IndexedLayer, raster: Raster, report: Report) -> GridZones:
    """On a grid of longitudes, a ring comes once for each turn in which it meets the raster."""
    grid, extent = raster.grid, raster.grid.extent
    coordinates, is_within = _in_crs(zones, raster, report)
    owner = owners(coordinates.features)
    boxes, slack = _path_boxes(coordinates), width_tolerance(extent[None])[0]

    first, turns, turn = np.zeros(len(boxes)), np.ones(len(boxes), np.int64), 0.0
    if is_lonlat(raster.crs):
        turn = 2 * half_turn(raster.crs)
        first = np.ceil((extent[0] - slack - boxes[:, 2]) / turn)
        turns = (np.floor((extent[2] + slack - boxes[:, 0]) / turn) + 1 - first).astype(np.int64)
    turns[zones.dimensions[owner] < 0] = 0
    is_within[owner[turns == 0]] = False
    if (turns != 1).any() or first.any():
        paths, shifts = np.repeat(np.arange(len(turns)), turns), ranges(first.astype(int), turns)
        coordinates, owner = with_paths(coordinates, paths), owner[paths]
        coordinates.xy[:, 0] += np.repeat(shifts * turn, np.diff(coordinates.paths))

    coordinates = coordinates._replace(xy=grid.from_map(coordinates.xy))
    boxes, tolerance = _path_boxes(coordinates), slack / grid.cell_sides.min()
    beyond = (boxes[:, :2] < -tolerance) | (
        boxes[:, 2:] > np.add([grid.width, grid.height], tolerance)
    )
    x_step, _, _, y_step, _, _ = grid.transform
    if turn and not y_step and abs(x_step * grid.width) >= turn - slack:  # it goes right round
        beyond[:, 0] = False
    is_within[owner[beyond.any(axis=1)]] = False
    xy, winding = coordinates.xy, float(np.sign(grid.cell_area))
    rings = Rings(
        xy, coordinates.paths, owner, boxes, _stretches(xy), winding, tolerance, AREA_TOLERANCE
    )
    return GridZones(rings, is_within)


def _path_boxes(coordinates: Coordinates) -> Floats:
    return boxes_of(coordinates._replace(features=np.arange(len(coordinates.paths))))


def _stretches(xy: Floats) -> Floats:
    paths = np.append(np.arange(0, len(xy), STRETCH), len(xy))
    boxes = _path_boxes(Coordinates(xy, paths, paths, np.empty(0, np.int8), np.empty(0, bool)))
    last = xy[np.minimum(paths[1:], len(xy) - 1), 1]  # where each one's last edge ends
    return np.stack([np.minimum(boxes[:, 1], last), np.maximum(boxes[:, 3], last)], axis=1)


def _in_crs(zones: IndexedLayer, raster: Raster, report: Report) -> tuple[Coordinates, Mask]:
    """In the raster's CRS, as far as they lie near it; and which are whole."""
    own, crs, pool = zones.crs, raster.crs, zones.pool
    if own is None or crs is None or same_crs(own, crs):
        return zones.coordinates, np.ones(len(zones), bool)
    shapes, extent = zones.main_parts, raster.grid.extent
    try:
        reprojected, is_whole, faults = _reproject(
            shapes, own, crs, window_around(extent, crs, own), pool
        )
    except CRSError as error:
        raise CRSError(f"{raster.image.name}: {error}") from None
    if "off the map" in faults and not is_lonlat(crs):
        rows = np.flatnonzero(reprojected.types < 0)
        cut, still = _cut_at_map_edge(shapes.take(rows), own, raster, pool)
        reprojected, is_whole[rows] = reprojected.replaced(rows, cut), False
        del faults["off the map"]
        faults |= {kind: fault._replace(rows=rows[fault.rows]) for kind, fault in still.items()}
    name = zones.source.name
    if fault := faults.get("no transform"):
        raise CRSError(f"{name}: {fault.detail}.")
    if fault := faults.get("off the map"):
        why = fault.detail.replace(crs_name(crs), f"the CRS of {raster.image.name}")
        raise CRSError(
            f"{name}: feature {zones.source.named(fault.rows)} {why}. Clip the zones to the area "
            "of interest, or warp the raster to another CRS, as with gdalwarp."
        )
    if fault := faults.get("rough datum"):
        report.say(f"{name}: {fault.detail}.")
    return reprojected.parse(pool).coordinates, is_whole


def _reproject(
    shapes: GeometryColumn, own: CRS, crs: CRS, window: Window | None, pool: Pool
) -> tuple[GeometryColumn, Mask, dict[str, Fault]]:
    faults: dict[str, Fault] = {}

    def note(kind: str, which: Mask, detail: object = "") -> None:
        if which.any():
            faults[kind] = Fault(np.flatnonzero(which), str(detail))

    reprojected = reproject_layer(shapes, own, crs, window, repair, note, pool)
    return reprojected.geometry, (reprojected.retained == 1) & ~reprojected.far, faults


def _cut_at_map_edge(
    shapes: GeometryColumn, own: CRS, raster: Raster, pool: Pool
) -> tuple[GeometryColumn, dict[str, Fault]]:
    """By way of lon/lat, where they are cut opposite the central meridian, and to the raster."""
    crs, extent = raster.crs, raster.grid.extent
    assert crs is not None
    lonlat, faults = geodetic_of(crs.srs), dict[str, Fault]()
    half, centre = half_turn(lonlat), _central_meridian(crs) / unit_size(lonlat)
    shift = np.array([centre, 0])
    if not same_crs(own, lonlat):
        shapes, _, faults = _reproject(shapes, own, lonlat, window_around(extent, crs, own), pool)
    centred = shapely.transform(shapes.shapely(), lambda xy: xy - shift)
    cut = antimeridian.wrap(centred, shapely.bounds(centred), half)
    shapes = GeometryColumn.from_shapely(shapely.transform(cut, lambda xy: xy + shift))
    near = _surroundings(extent, crs, lonlat, centre)
    shapes, _ = cut_to(repair_column(shapes, repair, pool), lonlat, near, pool)
    reprojected, _, more = _reproject(shapes, lonlat, crs, None, pool)
    return reprojected, faults | more


def _surroundings(extent: Floats, crs: CRS, lonlat: CRS, centre: float) -> shapely.Geometry:
    """What lies within about two degrees of an extent.

    Unlike a window, it is found though the extent's corners lie off the globe.
    """
    degree = half_turn(lonlat) / 180
    x, y = centre + degree * np.arange(-180, 181), degree * np.arange(-90, 91)
    corners = transformer(lonlat, crs)(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
    is_on = ((corners >= extent[:2]) & (corners <= extent[2:])).all(axis=1).reshape(len(y), len(x))
    samples = np.stack(np.meshgrid(*np.linspace(extent[:2], extent[2:], SAMPLES).T), axis=-1)
    places = (transformer(crs, lonlat)(samples.reshape(-1, 2)) - [x[0], y[0]]) / degree
    column, row = places[np.isfinite(places).all(axis=1)].round().astype(int).T
    is_on[row.clip(0, 180), column % 360] = True
    is_on[:, 0] = is_on[:, -1] = is_on[:, 0] | is_on[:, -1]
    row, ends = np.nonzero(np.diff(is_on, prepend=False, append=False))
    west, east = x[(ends[::2] - 2).clip(0)], x[(ends[1::2] + 1).clip(0, 360)]
    south, north = y[(row[::2] - 2).clip(0)], y[(row[::2] + 2).clip(0, 180)]
    return shapely.union_all(shapely.box(west, south, east, north))


def _central_meridian(crs: CRS) -> float:
    """In radians."""
    operation = (crs.source_crs if crs.is_bound and crs.source_crs else crs).coordinate_operation
    for parameter in operation.params if operation else ():
        if parameter.code in CENTRAL_MERIDIAN:
            return float(parameter.value) * parameter.unit_conversion_factor
    return 0.0
