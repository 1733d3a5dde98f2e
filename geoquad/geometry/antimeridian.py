"""Longitudes past ±180°. `half` is 180° in the coordinates' units.

The kernels are imported only when something has to be cut, as in most conversions nothing has.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Mask, marked
from geoquad.geometry import parts
from geoquad.geometry.vertices import vertices_of, with_extras, with_vertices

ROUNDING = 1e-9  # degrees; published world maps pass 180° by a rounding error


def is_one_sheet(west: float, east: float, half: float) -> bool:
    """Whether no place has two longitudes in this range, so that it can stay as it is drawn."""
    return not east - west > 2 * half + 2 * ROUNDING


def reaches_past(boxes: Floats, half: float) -> Mask:
    return (boxes[:, 0] < -half - ROUNDING) | (boxes[:, 2] > half + ROUNDING)


def wrap(geometries: Geometries, boxes: Floats, half: float) -> Geometries:
    """Valid geometries, with whatever lies past ±180° cut off and moved a full turn."""
    beyond = reaches_past(boxes, half)
    if not beyond.any():
        return geometries
    result = geometries.copy()
    sheets = _sheet(boxes[:, 0] + ROUNDING, half), _sheet(boxes[:, 2] - ROUNDING, half)
    whole = beyond & (sheets[0] == sheets[1])
    result[whole] = _shifted(geometries[whole], -2 * half * sheets[0][whole])
    for row in np.flatnonzero(beyond & ~whole):
        singles, _ = parts.explode(geometries[[row]])
        pieces = [piece for single in singles for piece in _wrapped_pieces(single, half)]
        result[row] = _with_z_and_m(_joined(pieces), geometries[row], half)
    return result


def _sheet(longitudes: Floats, half: float) -> Floats:
    """How many turns east of the usual map each lies."""
    return np.round(longitudes / (2 * half))


def _shifted(geometries: Geometries, eastward: Floats) -> Geometries:
    vertices = vertices_of(geometries)
    vertices[:, 0] += np.repeat(eastward, shapely.get_num_coordinates(geometries))
    return with_vertices(geometries, vertices)


def _line(vertices: Floats, like: shapely.Geometry) -> shapely.Geometry:
    """With the Z and M that another geometry has."""
    flat = np.array([shapely.LineString(vertices[:, :2])])
    return with_extras(flat, vertices, np.array([like]))[0]


def _wrapped_pieces(single: shapely.Geometry, half: float) -> Iterator[shapely.Geometry]:
    """The pieces of a point, line or polygon, each on the usual map."""
    from geoquad.geometry.overlay.boolean import intersection

    west, _, east, _ = single.bounds
    first, last = _sheet(np.array([west + ROUNDING, east - ROUNDING]), half).astype(int)
    if first >= last:
        yield _shifted(np.array([single]), np.array([-2 * half * min(first, last, key=abs)]))[0]
    elif single.area:
        for centre in 2 * half * np.arange(first, last + 1):
            sheet = shapely.box([centre - half], -half, centre + half, half)
            polygons, _ = parts.explode(intersection(np.array([single]), sheet))
            yield from _shifted(polygons, np.full(len(polygons), -centre))
    else:
        for vertices in _stretches(vertices_of(np.array([single])), half):
            yield _line(vertices, single)


def _stretches(vertices: Floats, half: float) -> Iterator[Floats]:
    """A line's vertices between its crossings, in order. GEOS would drop what the line retraces."""
    sheets = _sheet(vertices[:, 0], half)
    for sheet in np.arange(sheets.min(), sheets.max()):
        past = vertices[:, 0] - (seam := half * (2 * sheet + 1))
        edge = np.flatnonzero(past[:-1] * past[1:] < 0)
        share = past[edge] / (past[edge] - past[edge + 1])
        new = vertices[edge] + share[:, None] * (vertices[edge + 1] - vertices[edge])
        new[:, 0] = seam
        vertices = np.insert(vertices, edge + 1, new, axis=0)
    sheets = _sheet((vertices[:-1, 0] + vertices[1:, 0]) / 2, half)
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(sheets)) + 1, len(sheets)]):
        stretch = vertices[start : stop + 1] - np.array([2 * half * sheets[start], 0, 0, 0])
        if np.ptp(stretch[:, :2], axis=0).any():
            yield stretch


def _joined(pieces: list[shapely.Geometry]) -> shapely.Geometry:
    """One geometry. Polygons that now meet are united, and lines stay as they are drawn."""
    from geoquad.geometry.overlay.union import union_of_parts

    singles, _ = parts.explode(np.array(pieces, object))
    dimensions, members = shapely.get_dimensions(singles), []
    for dimension in np.unique(dimensions)[::-1]:
        some = singles[dimensions == dimension]
        member = some[0] if len(some) == 1 else parts.MULTI[dimension](some)
        may_meet = dimension == 2 and len(some) > 1
        members.append(union_of_parts(np.array([member]))[0] if may_meet else member)
    return members[0] if len(members) == 1 else shapely.GeometryCollection(members)


def _with_z_and_m(cut: shapely.Geometry, whole: shapely.Geometry, half: float) -> shapely.Geometry:
    """GEOS drops M where it cuts a polygon."""
    if not (cut.area and (whole.has_z or whole.has_m)):
        return cut
    from geoquad.geometry.ordinates import with_ordinates

    return with_ordinates(np.array([cut]), np.array([whole]), 2 * half)[0]


def carried_on(geometries: Geometries, half: float) -> Geometries:
    """Features with short edges that jump the antimeridian, made to run on past it.

    One that crosses the prime meridian too, as a cap round a pole does, is cut instead.
    """
    vertices = vertices_of(geometries)
    vertices[vertices[:, 0] < 0, 0] += 2 * half
    result = with_vertices(geometries, vertices)
    for row in np.flatnonzero(has_jump(result, half)):
        result[row] = split_at_antimeridian(geometries[row], half)
    return result


def split_at_antimeridian(geometry: shapely.Geometry, half: float) -> shapely.Geometry:
    """A geometry with short edges, some of which jump the antimeridian, cut along it.

    A ring that goes round a pole is closed by way of that pole.
    """

    from geoquad.geometry.overlay.boolean import difference
    from geoquad.geometry.repair import repair

    first = shapely.get_coordinates(geometry)[0, 0]

    def unwrapped(path: shapely.Geometry) -> Floats:
        vertices = vertices_of(np.array([path]))
        turns = np.cumsum(_sheet(np.diff(vertices[:, 0]), half))
        vertices[1:, 0] -= 2 * half * turns
        vertices[:, 0] -= 2 * half * _sheet(vertices[:1, 0] - first, half)
        return vertices

    def inside(ring: shapely.Geometry) -> shapely.Geometry:
        vertices = unwrapped(ring)
        if abs(winding := vertices[-1, 0] - vertices[0, 0]) > half:
            # Its two ends must be a turn apart bit for bit, or a crack would be left between them.
            start = np.round(vertices[0, 0] * 2**40) / 2**40
            vertices[[0, -1], 0] = start, start + np.copysign(2 * half, winding)
            pole = vertices[[-1, 0]]
            pole[:, 1] = np.copysign(half / 2, vertices[:, 1].mean())
            vertices = np.concatenate([vertices, pole, vertices[:1]])
        singles, _ = parts.explode(repair(np.array([shapely.Polygon(vertices[:, :2])])))
        return _joined([piece for single in singles for piece in _wrapped_pieces(single, half)])

    pieces, outlines = [], []
    for single in parts.explode(np.array([geometry]))[0]:
        if rings := [*shapely.get_rings(single)]:
            shell, *holes = map(inside, rings)
            rest = difference(np.array([shell]), np.array([_joined(holes)])) if holes else [shell]
            pieces.append(rest[0])
            outlines += [_line(unwrapped(ring), ring) for ring in rings]
        elif single.length:
            pieces += _wrapped_pieces(_line(unwrapped(single), single), half)
        else:
            pieces.append(single)
    lower = [piece for piece in pieces if piece is not None and not piece.area]
    return _with_z_and_m(_joined(pieces), shapely.GeometryCollection(outlines + lower), half)


def split_edges_at_antimeridian(
    geometries: Geometries, half: float, every_edge: bool = False
) -> Geometries:
    """With each edge over 180° wide taken across the antimeridian, and cut there.

    A feature whose only such edges are borders of the map stays, unless `every_edge` is to cross.
    """
    boxes, result = shapely.bounds(geometries), geometries.copy()
    wide = np.flatnonzero((boxes[:, 2] - boxes[:, 0] > half) & (abs(boxes) < 3 * half).all(axis=1))
    wide = wide[~parts.not_finite(geometries[wide])]
    for row in wide[(has_jump if every_edge else has_long_edge)(geometries[wide], half)]:
        result[row] = split_at_antimeridian(geometries[row], half)
    return result


def has_jump(geometries: Geometries, half: float) -> Mask:
    """Which features have an edge over 180° wide."""
    xy, edge, owner = parts.shapely_edges(geometries)
    jumps = np.abs(xy[edge + 1, 0] - xy[edge, 0]) > half
    return marked(owner[jumps], len(geometries))


def has_long_edge(geometries: Geometries, half: float) -> Mask:
    """Which features have an edge over 180° wide that is not a border of the map."""
    xy, edge, owner = parts.shapely_edges(geometries)
    start, end = xy[edge], xy[edge + 1]
    width = np.abs(end[:, 0] - start[:, 0])
    at_pole = (np.abs(start[:, 1]) >= half / 2 - 0.01) & (np.abs(end[:, 1] - start[:, 1]) <= 0.01)
    # A band round the world may stop a little short of both sides. A small shape that does so
    # is a parcel astride the antimeridian.
    _, south, _, north = shapely.bounds(geometries).T
    slack = np.where(north - south > 0.1, 1e-3, 2 * ROUNDING)[owner]
    long = (width > half) & (np.abs(width - 2 * half) > slack) & ~at_pole
    return marked(owner[long], len(geometries))
