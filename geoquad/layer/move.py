"""Bring the right source to the left one's CRS, as far as it lies near the left source."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Mask, blanked
from geoquad.crs.datum import rough_shift
from geoquad.crs.densify import Course, densified
from geoquad.crs.identify import ground_unit, half_turn, is_lonlat, same_crs
from geoquad.crs.range import extent_of
from geoquad.crs.reproject import VAST, reproject, span_of
from geoquad.crs.transform import transformer
from geoquad.crs.window import Window, window_around
from geoquad.errors import CRSError
from geoquad.geometry import parts
from geoquad.geometry.overlay.lower import lines_in
from geoquad.geometry.repair import Repaired, RepairMethod, repair_layer
from geoquad.layer.findings import Note
from geoquad.layer.ruler import choose_ruler
from geoquad.options import Options

SIGHT = 2e6  # metres; how far `near` sees features that the left CRS can draw only in part
POLAR = 89 / 180  # of half a turn
LONG_EDGE = 50_000.0  # metres; following one takes dozens of vertices


class Target(NamedTuple):
    """Where a source's features are wanted."""

    crs: CRS | None
    moves: bool  # whether that is not their own
    window: Window | None = None  # in their own; what lies outside may be cut off
    sees_far: bool = False  # but it matters, and is kept if it can be drawn


class Moved(NamedTuple):
    geometries: Geometries
    far: Mask  # left out
    invalid: Mask  # of those that were cut; the others are yet to be checked
    kept: Floats  # the share of each that was not cut off


def target_of(
    own: CRS | None, crs: CRS | None, left_extent: Callable[[], Floats], options: Options
) -> Target:
    if own is None or crs is None or same_crs(own, crs):
        return Target(crs, False)
    if options.question.whole_right:
        return Target(crs, True)
    reach = options.settings["distance"] if options.question.distances else 0
    window = window_around(left_extent(), crs, own)
    return Target(crs, True, window and window.grown(min(reach, SIGHT)), reach > SIGHT)


def move(given: Geometries, own: CRS, target: Target, repair: RepairMethod, note: Note) -> Moved:
    crs, _, window, sees_far = target
    assert crs is not None
    boxes, (far, invalid, undrawable) = shapely.bounds(given), np.zeros((3, len(given)), bool)
    finite, kept = np.isfinite(boxes).all(axis=1), np.ones(len(given))
    if window and not sees_far:
        far = window.misses(boxes) & finite
    given = blanked(given, far)
    if far.all():
        return Moved(given, far, invalid, kept)
    places = (boxes[finite & ~far, :2] + boxes[finite & ~far, 2:]) / 2
    if remark := rough_shift(window.drawn_in(places) if window else places, own, crs):
        note("rough datum", ~far, lambda _: remark)

    unwieldy = np.zeros(len(given), bool)
    if window and not sees_far:
        unwieldy = _is_unwieldy(given, boxes, own, window)
    try:
        geometries, faults, _ = reproject(blanked(given, unwieldy), own, crs, follow=True)
    except CRSError as error:
        note("no transform", ~far, lambda _, error=error: str(error).removesuffix("."))
        return Moved(blanked(given, ~far), far, invalid, kept)
    if window:
        for rows in faults.values():
            unwieldy[rows] = ~window.holds(boxes[rows]) & ~parts.not_finite(given[rows])
    if window and len(cut := np.flatnonzero(unwieldy)):
        # Edges get their vertices before the cut, so that they match those of whole neighbours.
        course = Course(own, crs, transformer(own, crs), matters=lambda x: ~window.misses(x))
        whole = repair_layer(densified(given[cut], course).geometries, repair_method=repair)
        pieces, kept[cut] = _cut(whole, own, window)
        far[cut] = (whole.dimensions >= 0) & shapely.is_missing(pieces)
        invalid[cut] = whole.invalid & ~far[cut]
        geometries[cut], still, _ = reproject(pieces, own, crs, follow=True)
        faults = {why: rows[~unwieldy[rows]] for why, rows in faults.items()}
        for why, rows in still.items():
            faults[why] = np.union1d(faults.get(why, rows[:0]), cut[rows])
    for fault, rows in faults.items():
        every = np.arange(len(given))
        note("not finite", np.isin(every, rows[parts.not_finite(given[rows])]))
        if not undrawable.any():
            note("undrawable", np.isin(every, rows), lambda _, fault=fault: fault)
        undrawable[rows] = True
    return Moved(blanked(geometries, undrawable), far, invalid, kept)


def _is_unwieldy(given: Geometries, boxes: Floats, own: CRS, window: Window) -> Mask:
    """Which vast features reach past the window with edges that are not worth following there."""
    rows = np.flatnonzero(span_of(given) * ground_unit(own) > VAST)
    rows = rows[~window.holds(boxes[rows]) & ~parts.not_finite(given[rows])]
    xy, edge, owner = parts.edges(given[rows])
    long = np.hypot(*(xy[edge + 1] - xy[edge]).T) * ground_unit(own) > LONG_EDGE
    unwieldy = np.bincount(rows[owner[long]], minlength=len(given)) > 0
    if is_lonlat(own):  # a conic map draws a pole as an arc, so an edge along one leaves the map
        unwieldy[rows] |= np.abs(boxes[rows, 1::2]).max(axis=1) > POLAR * half_turn(own)
    return unwieldy


def _cut(whole: Repaired, crs: CRS, window: Window) -> tuple[Geometries, Floats]:
    """What lies in the window, and its share."""
    area = window.area()
    plain = shapely.get_type_id(whole.geometries) != parts.COLLECTION
    lines = plain & (whole.dimensions == 1)
    pieces = shapely.intersection(blanked(whole.geometries, lines), area)
    pieces[lines] = lines_in(whole.geometries[lines], area)
    for dimension in 0, 2:  # not where it only touches the window
        these = plain & (whole.dimensions == dimension)
        pieces[these] = parts.of_dimension(pieces[these], dimension)
    part = repair_layer(blanked(pieces, shapely.is_empty(pieces)), repair_method=None)
    ruler, every = choose_ruler(crs, extent_of(whole.boxes), "auto", ""), np.arange(len(pieces))
    sizes = [
        np.where(
            x.dimensions > 0, ruler.sizes(x.coordinates, every), np.diff(x.coordinates.features)
        )
        for x in (part, whole)
    ]
    alike = (part.dimensions == whole.dimensions) & (sizes[1] > 0)
    kept = np.divide(sizes[0], sizes[1], where=alike, out=np.zeros(len(pieces)))
    kept = np.where(shapely.covers(area, whole.geometries), 1, np.minimum(kept, np.nextafter(1, 0)))
    return part.geometries, kept
