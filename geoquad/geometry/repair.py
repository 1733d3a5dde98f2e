"""Make geometries fit for exact tests: flat, valid, and of one dimension where they can be."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import (
    Codes,
    Geometries,
    Mask,
    are_finite,
    blanked,
    concat_columns,
    firsts,
    marked,
    owners,
)
from geoquad._threads import Pool, weighted_spans
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import coordinates_of, vertex_features
from geoquad.geometry.nesting import boxes_within, renested, share_area
from geoquad.geometry.ordinates import with_ordinates
from geoquad.geometry.overlay.boolean import difference
from geoquad.geometry.overlay.union import collected, union_by_group, union_of_parts
from geoquad.geometry.overlay.winding import enclosed
from geoquad.geometry.parsed import FEATURE_COST, SOUND
from geoquad.geometry.parts import COLLECTION, DIMENSION_OF_TYPE, MULTIPOINT, RING
from geoquad.geometry.tolerance import margins
from geoquad.geometry.validity import is_invalid, is_valid, plainly_valid

MANY_HOLES = 16
GEOS_TASK = 20_000  # vertices to check

RepairMethod = Callable[[Geometries], Geometries] | None


class Repaired(NamedTuple):
    geometries: GeometryColumn  # valid and two-dimensional; missing where there is nothing to use
    main_parts: GeometryColumn  # what is measured of each: its parts of highest dimension
    invalid: Mask
    not_finite: Mask
    has_extra_parts: Mask  # a mixed collection: not all of it is main parts

    @property
    def dimensions(self) -> Codes:
        return self.main_parts.parse().coordinates.dimensions


def repair_column(given: GeometryColumn, method: RepairMethod, pool: Pool) -> Repaired:
    """Invalid geometries are repaired by a `method`, or dropped if there is none.

    GEOS sees only the rows that are not known to be sound.
    """
    parsed = given.parse(pool, prove=True)
    flat = given.flat() if parsed.has_z_or_m.any() else given
    invalid, infinite, has_extra_parts = np.zeros((3, len(given)), bool)
    has_no_box = (parsed.types >= 0) & np.isnan(parsed.boxes[:, 0])
    empty = np.flatnonzero((parsed.status == SOUND) & has_no_box)
    rows = np.flatnonzero(parsed.status != SOUND)
    if not len(rows) + len(empty):
        return Repaired(flat, flat, invalid, infinite, has_extra_parts)

    shapes = flat.shapely(rows)
    costs = FEATURE_COST + shapely.get_num_coordinates(shapes)
    tasks = weighted_spans(costs, GEOS_TASK)
    pool = pool.for_one_pass(costs.sum())
    done = pool.map(lambda x: _checked(shapes[x], method), tasks, "checking")
    shapes, invalid[rows], infinite[rows], changed = concat_columns(done)
    parsed.status[rows[~changed]] = SOUND
    new = GeometryColumn.from_shapely(np.append(shapes[changed], np.full(len(empty), None)))
    main_parts = geometries = flat.replaced(np.append(rows[changed], empty), new)
    if (mixed := shapely.get_type_id(shapes) == COLLECTION).any():
        has_extra_parts[rows[mixed]] = True
        highest = GeometryColumn.from_shapely(parts.highest(shapes[mixed]))
        main_parts = geometries.replaced(rows[mixed], highest)
    return Repaired(geometries, main_parts, invalid, infinite, has_extra_parts)


def _checked(given: Geometries, method: RepairMethod) -> tuple[Geometries, Mask, Mask, Mask]:
    """The geometries made fit; and which were invalid, were not finite, and were changed."""
    changed = shapely.is_empty(given)
    geometries = blanked(given, changed)
    invalid, infinite = ~is_valid(given) & ~changed, np.zeros(len(given), bool)
    if invalid.any():
        infinite[invalid] = parts.not_finite(geometries[invalid])
        geometries[infinite] = None
        geometries[invalid] = method(geometries[invalid]) if method else None
    for kind, simplify in _SIMPLER:
        if (these := shapely.get_type_id(geometries) == kind).any():
            geometries[these] = simplify(geometries[these])
            changed |= these
    return geometries, invalid, infinite, changed | invalid


def as_drawn(given: GeometryColumn, pool: Pool) -> Repaired:
    """With no check of validity. What arrays cannot stand for is marked as having extra parts."""
    parsed, none = given.parse(pool), np.zeros(len(given), bool)
    geometries = given.flat() if parsed.has_z_or_m.any() else given
    if not parsed.types.any() and np.isfinite(parsed.boxes).all():
        return Repaired(geometries, geometries, none, none, none)
    placed = np.isfinite(parsed.boxes).all(axis=1)
    geometries = geometries.without(~placed & (parsed.types >= 0))
    unusual = (parsed.types == COLLECTION) & placed
    envelopes = GeometryColumn.from_shapely(shapely.envelope(geometries.shapely(unusual)))
    main_parts = geometries.replaced(np.flatnonzero(unusual), envelopes)
    coordinates = main_parts.parse().coordinates
    owner = owners(coordinates.features)
    unusual[owner[(np.diff(coordinates.paths) < 2) & (coordinates.dimensions[owner] > 0)]] = True
    return Repaired(geometries, main_parts, none, none, unusual | rows_not_finite(geometries))


def rows_not_finite(column: GeometryColumn) -> Mask:
    """Which have a NaN or infinite x or y."""
    coordinates, result = column.parse().coordinates, column.types == COLLECTION
    result[result] = parts.not_finite(column.shapely(result))
    if not np.isfinite(coordinates.xy).all():
        result[vertex_features(coordinates)[~are_finite(coordinates.xy)]] = True
    return result


def repair(geometries: Geometries) -> Geometries:
    """Valid geometries that keep all the area that any ring claims, and Z and M; or None.

    A polygon that has collapsed to a line is nothing, but a line of no length is still a place.
    """
    result = geometries.copy()
    collections = shapely.get_type_id(geometries) == COLLECTION
    if collections.any():
        members, owner = parts.explode(geometries[collections])
        out = np.full(collections.sum(), None)
        result[collections] = shapely.geometrycollections(repair(members), indices=owner, out=out)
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
    """What each shell encloses, less what its holes do. A hole that lies outside is an island."""
    rings, owner = shapely.get_rings(singles, return_index=True)
    areas, is_shell = enclosed(rings), firsts(owner)
    shells, holes, owner = areas[is_shell], areas[~is_shell], owner[~is_shell]
    if not len(holes):
        return shells
    inner = share_area(shells[owner], holes)
    rest = difference(shells, union_by_group(holes[inner], owner[inner], len(shells)))
    pieces, whose = parts.explode(np.concatenate([rest, holes[~inner]]))
    return collected(pieces, np.r_[np.arange(len(shells)), owner[~inner]][whose], len(shells))


def _with_rings_nested(geometries: Geometries) -> Geometries:
    """The rings of one polygon nest by containment, whatever their order."""
    singles, owner = parts.explode(geometries)
    holed = np.flatnonzero(shapely.get_num_interior_rings(singles))
    rings, polygon = shapely.get_rings(singles[holed], return_index=True)
    holes = np.flatnonzero(np.diff(polygon, prepend=-1) == 0)
    outer, inner = boxes_within(rings[holes], rings)
    may_hold = (holes[outer] != inner) & (polygon[holes[outer]] == polygon[inner])
    holding, which = np.unique(holes[outer][may_hold], return_inverse=True)
    filled = shapely.polygons(rings[holding])
    shapely.prepare(filled)
    outer, suspects = filled[which], inner[may_hold]
    for vertex in range(3):  # a cheap sign first, since most holes hold nothing
        points = shapely.get_point(rings[suspects], vertex)
        held = shapely.dwithin(outer, points, margins(shapely.bounds(outer)))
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


def _around_sound_holes(polygon: shapely.Polygon) -> shapely.Geometry:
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
    sound_holes = rings[1:][sound & ~shapely.is_empty(holes)]
    part, hole = shapely.STRtree(shapely.get_point(sound_holes, 0)).query(singles, "contains")
    if not len(sound_holes) or len(hole) != len(sound_holes):
        return None
    own, owner = shapely.get_rings(singles, return_index=True)
    order = np.argsort(owner := np.concatenate([owner, part]), kind="stable")
    singles = shapely.polygons(
        np.concatenate([own, sound_holes[hole]])[order], indices=owner[order]
    )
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
    united = marked(owner[~lines], len(collections))
    as_they_are = ~united[owner]
    result = parts.collect(singles[as_they_are], owner[as_they_are], len(collections))
    result[united] = union_of_parts(collections[united])
    return result


_SIMPLER = (COLLECTION, _united), (MULTIPOINT, shapely.extract_unique_points), (RING, _as_lines)
