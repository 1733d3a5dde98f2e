"""Make geometries fit for exact tests: flat, valid, and of one dimension where they can be."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Mask, blanked, firsts, offsets, owners
from geoquad.geometry import parts
from geoquad.geometry.coordinates import (
    Coordinates,
    concat_coordinates,
    coordinates_of,
    point_coordinates,
)
from geoquad.geometry.nesting import renested
from geoquad.geometry.ordinates import with_ordinates
from geoquad.geometry.overlay.boolean import difference
from geoquad.geometry.overlay.union import collected, union_by_group, union_of_parts
from geoquad.geometry.overlay.winding import enclosed
from geoquad.geometry.parts import (
    COLLECTION,
    DIMENSION_OF_TYPE,
    MULTIPOINT,
    RING,
)
from geoquad.geometry.validity import is_invalid, is_valid, plainly_valid

MANY_HOLES = 16

RepairMethod = Callable[[Geometries], Geometries] | None


class Repaired(NamedTuple):
    geometries: Geometries  # valid and two-dimensional; None where there is nothing to use
    main_parts: Geometries  # what is measured of each: its parts of highest dimension
    boxes: Floats
    invalid: Mask
    not_finite: Mask
    has_extra_parts: Mask  # a mixed collection: not all of it is main parts
    arrays: Coordinates | None  # of the main parts; None if all are single points, as in `boxes`

    @property
    def coordinates(self) -> Coordinates:
        return point_coordinates(self.boxes[:, :2]) if self.arrays is None else self.arrays

    @property
    def dimensions(self) -> Codes:
        return np.zeros(len(self.boxes), np.int8) if self.arrays is None else self.arrays.dimensions


def repair_layer(given: Geometries, *, repair_method: RepairMethod, drawn: bool = True) -> Repaired:
    """Invalid geometries are repaired by `repair_method`, or dropped if there is none.

    Points keep their heights unless they may be `drawn` in the result.
    """
    geometries, types, boxes = given, shapely.get_type_id(given), shapely.bounds(given)
    invalid, not_finite, has_extra_parts = np.zeros((3, len(given)), bool)
    points = not types.any() and np.isfinite(boxes.sum())
    if (drawn or not points) and (deep := shapely.get_coordinate_dimension(given) > 2).any():
        geometries = given.copy()
        geometries[deep] = shapely.force_2d(given[deep])
    if points:
        return Repaired(geometries, geometries, boxes, invalid, not_finite, has_extra_parts, None)

    unusual = np.isnan(boxes[:, 0]) | _IS_UNUSUAL[types]
    if unusual.any():
        geometries = blanked(geometries, shapely.is_empty(geometries))
        arrays = coordinates_of(blanked(geometries, types == COLLECTION))
    else:
        arrays = coordinates_of(geometries, types)
    invalid = is_invalid(geometries, plainly_valid(arrays))
    if not (invalid | _IS_UNUSUAL[types]).any():
        return Repaired(geometries, geometries, boxes, invalid, not_finite, has_extra_parts, arrays)
    geometries = geometries.copy()
    if invalid.any():
        not_finite[invalid] = parts.not_finite(geometries[invalid])
        geometries[not_finite] = None
        geometries[invalid] = repair_method(geometries[invalid]) if repair_method else None
    for kind, simplify in _SIMPLER:
        these = shapely.get_type_id(geometries) == kind
        if these.any():
            geometries[these] = simplify(geometries[these])
    boxes, types = shapely.bounds(geometries), shapely.get_type_id(geometries)

    main_parts, has_extra_parts = geometries.copy(), types == COLLECTION
    main_parts[has_extra_parts] = parts.highest(main_parts[has_extra_parts])
    return Repaired(
        geometries,
        main_parts,
        boxes,
        invalid,
        not_finite,
        has_extra_parts,
        coordinates_of(main_parts),
    )


def as_drawn(given: Geometries) -> Repaired:
    """With no check of validity. What arrays cannot stand for is marked as having extra parts."""
    types, boxes = shapely.get_type_id(given), shapely.bounds(given)
    none, placed = np.zeros(len(given), bool), np.isfinite(boxes.sum(axis=1))
    if not types.any() and placed.all():
        return Repaired(given, given, boxes, none, none, none, None)
    geometries, unusual = given if placed.all() else blanked(given, ~placed), types == COLLECTION
    main_parts, boxes[~placed] = geometries, np.nan
    if unusual.any():
        main_parts = np.where(unusual, shapely.envelope(blanked(geometries, ~unusual)), geometries)
    arrays = coordinates_of(main_parts, None if unusual.any() else types)
    owner = owners(arrays.features)
    unusual[owner[(np.diff(arrays.paths) < 2) & (arrays.dimensions[owner] > 0)]] = True
    if not np.isfinite(arrays.xy.sum()):
        unusual |= parts.not_finite(geometries)
    return Repaired(geometries, main_parts, boxes, none, none, unusual, arrays)


def sound_as_encoded(given: Any, rows: slice) -> Repaired | None:
    """Some rows of an `Encoded` layer, with no geometries, if they need no change."""
    from geoquad.geometry.encoded import parsed

    if (found := parsed(given.wkb[rows])) is None:
        return None
    (arrays, boxes), flags = found, np.zeros((3, rows.stop - rows.start), bool)
    paths, dimensions = np.diff(arrays.features), arrays.dimensions
    unsure = np.flatnonzero(~plainly_valid(arrays) & ((dimensions > 0) | (paths > 1)))
    if (dimensions[unsure] == 0).any() or not is_valid(given[rows.start + unsure]).all():
        return None
    nothing = np.empty(0, object)
    return Repaired(nothing, nothing, boxes, flags[0], flags[1], flags[2], arrays)


def concat_repaired(pieces: Sequence[Repaired], given: Geometries) -> Repaired:
    """The pieces into which `given` was cut. If none needed a change, it is not copied."""
    geometries, main_parts, *columns, several = zip(*pieces, strict=True)
    boxes, invalid, not_finite, has_extra_parts = map(np.concatenate, columns)
    if isinstance(given, np.ndarray):
        same = all(np.may_share_memory(piece, given) for piece in geometries)
        every = given if same else np.concatenate(geometries)
        main = np.concatenate(main_parts) if has_extra_parts.any() else every
    else:  # `Encoded`, in which only the pieces that were decoded are replaced
        every, main = type(given)(given.wkb), type(given)(given.wkb)
        for start, piece in zip(
            offsets(np.array([len(x.boxes) for x in pieces])), pieces, strict=False
        ):
            rows = slice(start, start + len(piece.geometries))
            every[rows], main[rows] = piece.geometries, piece.main_parts
    arrays = None
    if any(each is not None for each in several):
        arrays = concat_coordinates([piece.coordinates for piece in pieces])
    return Repaired(every, main, boxes, invalid, not_finite, has_extra_parts, arrays)


def repair(geometries: Geometries) -> Geometries:
    """Valid geometries that keep all the area that any ring claims, and Z and M; or None.

    A polygon that has collapsed to a line is nothing, but a line of no length is still a place.
    """
    result = geometries.copy()
    collections = shapely.get_type_id(geometries) == COLLECTION
    if collections.any():
        members, owner = parts.explode(geometries[collections])
        room = np.full(collections.sum(), None)
        result[collections] = shapely.geometrycollections(repair(members), indices=owner, out=room)
    dimensions = DIMENSION_OF_TYPE[shapely.get_type_id(geometries)]
    lines, polygons = dimensions == 1, dimensions == 2
    result[lines] = shapely.make_valid(result[lines], method="structure", keep_collapsed=True)
    if polygons.any():
        result[polygons] = _repaired_polygons(shapely.force_2d(result[polygons]))
    result[dimensions > 0] = with_ordinates(result[dimensions > 0], geometries[dimensions > 0])
    return blanked(result, shapely.is_empty(result))


def _repaired_polygons(polygons: Geometries) -> Geometries:
    singles, owner = parts.explode(_with_rings_nested(polygons))
    broken = ~is_valid(singles)
    for row in np.flatnonzero(broken & (shapely.get_num_interior_rings(singles) > MANY_HOLES)):
        if (repaired := _around_sound_holes(singles[row])) is not None:
            singles[row], broken[row] = repaired, False
    singles[broken] = _from_rings(singles[broken])
    singles, part = parts.explode(singles)
    return collected(singles, owner[part], len(polygons))


def _from_rings(singles: Geometries) -> Geometries:
    """What each shell encloses, less what its holes do. A hole that lies apart is an island."""
    rings, owner = shapely.get_rings(singles, return_index=True)
    areas, is_shell = enclosed(rings), firsts(owner)
    shells, holes, owner = areas[is_shell], areas[~is_shell], owner[~is_shell]
    if not len(holes):
        return shells
    inner = shapely.intersects(shells[owner], holes)
    rest = difference(shells, union_by_group(holes[inner], owner[inner], len(shells)))
    pieces, whose = parts.explode(np.concatenate([rest, holes[~inner]]))
    return collected(pieces, np.r_[np.arange(len(shells)), owner[~inner]][whose], len(shells))


def _with_rings_nested(geometries: Geometries) -> Geometries:
    """The rings of one polygon nest by containment, whatever their order."""
    singles, owner = parts.explode(geometries)
    holed = np.flatnonzero(shapely.get_num_interior_rings(singles))
    rings, polygon = shapely.get_rings(singles[holed], return_index=True)
    boxes = shapely.envelope(rings)
    holes = np.flatnonzero(np.diff(polygon, prepend=-1) == 0)
    outer, inner = shapely.STRtree(boxes).query(boxes[holes], "covers")
    may_hold = (holes[outer] != inner) & (polygon[holes[outer]] == polygon[inner])
    outer, suspects = shapely.polygons(rings[holes[outer][may_hold]]), inner[may_hold]
    for vertex in range(3):  # a cheap sign first, since most holes hold nothing
        held = shapely.intersects(outer, shapely.get_point(rings[suspects], vertex))
        outer, suspects = outer[held], suspects[held]
    changed = set()
    for row in holed[np.unique(polygon[suspects])]:
        if (new := renested(singles[row])) is not singles[row]:
            singles[row] = new
            changed.add(owner[row])
    for row in changed:
        own = shapely.get_parts(singles[owner == row])
        geometries[row] = own[0] if len(own) == 1 else shapely.multipolygons(own)
    return geometries


def _around_sound_holes(polygon: Any) -> Any:
    """Repair a polygon without the holes that meet no other ring, then put those back.

    That saves uniting and subtracting them all. None if a hole turns out to lie outside.
    """
    rings = shapely.get_rings(polygon)
    holes, shell = shapely.polygons(rings[1:]), rings[0]
    sound, fixed = ~is_invalid(holes, plainly_valid(coordinates_of(holes))), holes.copy()
    fixed[~sound] = enclosed(rings[1:][~sound])
    tree = shapely.STRtree(fixed)
    i, j = tree.query(fixed)
    i, j = i[i < j], j[i < j]
    shapely.prepare(fixed)
    meet = shapely.intersects(fixed[i], fixed[j])
    sound[i[meet]] = sound[j[meet]] = sound[tree.query(shell, "intersects")] = False
    rest = shapely.Polygon(shell, list(rings[1:][~sound]))
    singles, _ = parts.explode(_from_rings(np.array([rest])))
    kept = rings[1:][sound & ~shapely.is_empty(holes)]
    part, hole = shapely.STRtree(shapely.get_point(kept, 0)).query(singles, "contains")
    if not len(kept) or len(hole) != len(kept):
        return None
    own, owner = shapely.get_rings(singles, return_index=True)
    order = np.argsort(owner := np.concatenate([owner, part]), kind="stable")
    singles = shapely.polygons(np.concatenate([own, kept[hole]])[order], indices=owner[order])
    return singles[0] if len(singles) == 1 else shapely.multipolygons(singles)


def repair_as_geopandas(geometries: Geometries) -> Geometries:
    """By GeoPandas's method, under which ground that is drawn twice is a hole."""
    repaired = shapely.make_valid(geometries)
    polygons = shapely.get_dimensions(geometries) == 2
    repaired[polygons] = parts.of_dimension(repaired[polygons], 2)
    still = is_invalid(repaired, ~polygons)  # as where a ring all but runs along itself
    repaired[still] = repair(geometries[still])
    return repaired


def _as_lines(rings: Geometries) -> Geometries:
    xy, owner = shapely.get_coordinates(rings, return_index=True)
    return shapely.linestrings(xy, indices=owner)


def _united(collections: Geometries) -> Geometries:
    """The union of each one's parts. Lines alone stay as they are drawn, with every pass."""
    singles, owner = parts.explode(collections)
    lines = np.isin(shapely.get_type_id(singles), (parts.LINE, RING))
    united = np.bincount(owner[~lines], minlength=len(collections)) > 0
    as_they_are = ~united[owner]
    result = parts.collect(singles[as_they_are], owner[as_they_are], len(collections))
    result[united] = union_of_parts(collections[united])
    return result


_SIMPLER = (
    (COLLECTION, _united),
    (MULTIPOINT, shapely.extract_unique_points),
    (RING, _as_lines),
)
_IS_UNUSUAL = np.isin(np.arange(len(DIMENSION_OF_TYPE)), [kind for kind, _ in _SIMPLER])
