"""Bring the right layer to the left one's CRS, as far as it lies near the left layer."""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Ints, Mask, blanked
from geoquad._threads import Pool, spans
from geoquad.crs.datum import rough_shift
from geoquad.crs.densify import Course, densified
from geoquad.crs.identify import ground_unit, half_turn, is_lonlat
from geoquad.crs.range import extent_of
from geoquad.crs.reproject import VAST, reproject, span_of
from geoquad.crs.transform import transformer
from geoquad.crs.window import Window
from geoquad.errors import CRSError
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.overlay.boolean import intersection
from geoquad.geometry.overlay.lower import lines_in
from geoquad.geometry.repair import Repaired, RepairMethod, repair_column, rows_not_finite
from geoquad.layer.report import Note
from geoquad.layer.ruler import choose_ruler

SIGHT = 2e6  # metres; how far `near` sees features that the left CRS can map only in part
POLAR = 89 / 180  # of half a turn
LONG_EDGE = 50_000.0  # metres; following one takes dozens of vertices
MOST_ROWS = 100_000  # in a task


class ReprojectedLayer(NamedTuple):
    geometry: GeometryColumn
    far: Mask  # left out
    invalid: Mask  # of those that were cut; the others are yet to be checked
    retained: Floats  # the share of each that was not cut off


def reproject_layer(
    given: GeometryColumn,
    own: CRS,
    crs: CRS,
    window: Window | None,
    repair: RepairMethod,
    note: Note,
    pool: Pool,
) -> ReprojectedLayer:
    """`window` is in the layer's `own` CRS."""
    boxes, (far, invalid, unwieldy) = given.boxes, np.zeros((3, len(given)), bool)
    finite, retained = np.isfinite(boxes).all(axis=1), np.ones(len(given))
    if window and not window.keeps_far:
        far = window.misses(boxes) & finite
        unwieldy = _is_unwieldy(given, own, window, ~far)
    if remark := rough_shift_in(window, boxes[~far], own, crs):
        note("rough datum", ~far, remark)

    try:
        result, faults = _reprojected(given, np.flatnonzero(~far & ~unwieldy), own, crs, pool)
    except CRSError as error:
        note("no transform", ~far, str(error).removesuffix("."))
        return ReprojectedLayer(GeometryColumn.missing(len(given)), far, invalid, retained)
    if window:
        for rows in faults.values():
            unwieldy[rows] = ~window.holds(boxes[rows]) & ~rows_not_finite(given.take(rows))
    if window and len(cut := np.flatnonzero(unwieldy)):
        # Edges get their vertices before the cut, so that they match those of whole neighbours.
        course = Course(own, crs, transformer(own, crs), matters=lambda x: ~window.misses(x))
        whole = repair_column(densified(given.take(cut), course), repair, pool)
        pieces, retained[cut] = cut_to(whole, own, window.area(), pool)
        far[cut] = (whole.dimensions >= 0) & (pieces.types < 0)
        invalid[cut] = whole.invalid & ~far[cut]
        projected, still, _ = reproject(pieces, own, crs, follow=True)
        result = result.replaced(cut, projected)
        faults = {why: rows[~unwieldy[rows]] for why, rows in faults.items()}
        for why, rows in still.items():
            faults[why] = np.union1d(faults.get(why, rows[:0]), cut[rows])

    off_map = np.zeros(len(given), bool)
    for why, rows in faults.items():
        these = np.bincount(rows, minlength=len(given)) > 0
        note("not finite", these & rows_not_finite(given))
        if not off_map.any():
            note("off the map", these, why)
        off_map |= these
    return ReprojectedLayer(result.without(off_map), far, invalid, retained)


def rough_shift_in(window: Window | None, boxes: Floats, own: CRS, crs: CRS) -> str | None:
    """Words on the datum shift of some features, if it is rough where the left layer is."""
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    places = (boxes[:, :2] + boxes[:, 2:]) / 2
    return rough_shift(window.clamp(places) if window else places, own, crs)


def _reprojected(
    given: GeometryColumn, rows: Ints, own: CRS, crs: CRS, pool: Pool
) -> tuple[GeometryColumn, dict[str, Ints]]:
    """These rows in the new CRS, with no geometry in the others; and the faults."""
    size = min(max(len(rows) // (4 * pool.threads), 512), MOST_ROWS)
    tasks = [rows[share] for share in spans(len(rows), size)]
    pool = pool.for_work(len(rows))  # a new thread takes PROJ longer to set up in than a lone task
    done = pool.map(lambda x: reproject(given.take(x), own, crs, follow=True), tasks, "projecting")
    faults: dict[str, Ints] = {}
    for task, each in zip(tasks, done, strict=True):
        for why, which in each.faults.items():
            faults[why] = np.append(faults.get(why, which[:0]), task[which])
    projected = GeometryColumn.concat([each.geometry for each in done])
    if len(rows) < len(given):
        projected = GeometryColumn.missing(len(given)).replaced(rows, projected)
    return projected, faults


def _is_unwieldy(given: GeometryColumn, own: CRS, window: Window, near: Mask) -> Mask:
    """Which vast features reach past the window with edges that are not worth following there."""
    boxes = given.boxes
    rows = np.flatnonzero(near & (span_of(boxes) * ground_unit(own) > VAST))
    rows = rows[~window.holds(boxes[rows]) & ~rows_not_finite(given.take(rows))]
    xy, edge, owner = parts.shapely_edges(given.shapely(rows))
    long = np.hypot(*(xy[edge + 1] - xy[edge]).T) * ground_unit(own) > LONG_EDGE
    unwieldy = np.bincount(rows[owner[long]], minlength=len(given)) > 0
    if is_lonlat(own):  # a conic map draws a pole as an arc, so an edge along one leaves the map
        unwieldy[rows] |= np.abs(boxes[rows, 1::2]).max(axis=1) > POLAR * half_turn(own)
    return unwieldy


def cut_to(
    whole: Repaired, crs: CRS, area: shapely.Geometry, pool: Pool
) -> tuple[GeometryColumn, Floats]:
    """What lies in the area, and its share."""
    shapes = whole.geometries.shapely()
    plain = whole.geometries.types != parts.COLLECTION
    lines = plain & (whole.dimensions == 1)
    polygons = plain & (whole.dimensions == 2)
    pieces = shapely.intersection(blanked(shapes, lines | polygons), area)
    pieces[lines] = lines_in(shapes[lines], area)
    pieces[polygons] = intersection(shapes[polygons], np.full(polygons.sum(), area))
    column = GeometryColumn.from_shapely(blanked(pieces, shapely.is_empty(pieces)))
    part, every = repair_column(column, None, pool), np.arange(len(pieces))
    ruler = choose_ruler(crs, extent_of(whole.geometries.boxes), "auto", "")
    sizes = [ruler.sizes(each.main_parts.parse().coordinates, every) for each in (part, whole)]
    alike = (part.dimensions == whole.dimensions) & (sizes[1] > 0)
    share = np.divide(sizes[0], sizes[1], where=alike, out=np.zeros(len(pieces)))
    share = np.where(shapely.covers(area, shapes), 1, np.minimum(share, np.nextafter(1, 0)))
    return part.geometries, share
