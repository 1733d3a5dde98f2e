"""Add vertices where a straight edge on the map would stray from an edge's true course.

An edge is halved until each piece keeps within `MOST_STRAY`. Halving gives the same vertices
from either end, so neighbours that share an edge still do.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS, Geod

from geoquad._arrays import Floats, Geometries, Ints, Mask, concat_columns
from geoquad.crs.identify import ellipsoid_of, ground_unit, half_turn, is_lonlat, unit_size
from geoquad.crs.range import impossible_sides
from geoquad.crs.transform import Transformer
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.vertices import Drawing

MOST_STRAY = 0.1  # metres on the map
SHORT_EDGE = 1000.0  # metres on both maps; a shorter edge strays by a centimetre or two
LEAST_PIECE = 10.0  # metres; a piece that still strays lies across a tear, or a change of shift
WILD = 10_000.0  # metres; an edge that strays so far, and by a quarter of its length, is torn


class Course(NamedTuple):
    """How edges run, and how they are drawn."""

    source: CRS
    target: CRS
    forward: Transformer
    middle: Callable[[Floats, Floats], Floats] = lambda start, end: (start + end) / 2
    matters: Callable[[Floats], Mask] | None = None  # which pieces to follow, by their boxes


class NewVertices(NamedTuple):
    edges: Ints  # that each is on, in order
    vertices: Floats  # in the source's CRS
    image: Floats  # x and y in the target's
    torn: Ints  # edges that leap across the new map, however short their pieces

    def redraw(self, drawing: Drawing, old: Floats, new: Floats) -> GeometryColumn:
        """With some values for the `old` vertices, and for the `new` ones between them."""
        paths = drawing.paths + np.searchsorted(self.edges, drawing.paths)
        return drawing.redrawn(np.insert(old, self.edges + 1, new, axis=0), paths)


def long_edges(
    drawing: Drawing, image: Floats, course: Course, among: Mask, metres: float = SHORT_EDGE
) -> Ints:
    """Those of some features that are long on either map. Longitudes count in full near a pole."""
    long, counts = np.zeros(len(image), bool), np.diff(drawing.features)
    if (counts[among] > 1).any():
        for xy, crs in (drawing.vertices, course.source), (image, course.target):
            with np.errstate(invalid="ignore"):
                steps = np.abs(np.diff(xy[:, 0])) + np.abs(np.diff(xy[:, 1]))
            long[:-1] |= steps > metres / ground_unit(crs)
        long &= among.repeat(counts)
        long[drawing.features - 1] = False
    if long.any():  # only now are the paths worth finding
        long[drawing.paths - 1] = False
    return np.flatnonzero(long)


def _is_wild(start: Floats, middle: Floats, end: Floats, crs: CRS) -> Mask:
    off = np.hypot(*(middle - (start + end) / 2).T)
    return ~(off <= np.maximum(np.hypot(*(end - start).T) / 4, WILD / ground_unit(crs)))


def has_wild_edge(drawing: Drawing, image: Floats, course: Course, among: Mask) -> Mask:
    """Which have an edge whose ends say nothing of its course, such as a parallel round a pole."""
    edge, xy = long_edges(drawing, image, course, among, WILD), drawing.vertices[:, :2]
    middle = course.forward(course.middle(xy[edge], xy[edge + 1]))
    return drawing.holding(edge[_is_wild(image[edge], middle, image[edge + 1], course.target)])


def densified(column: GeometryColumn, course: Course) -> GeometryColumn:
    """In the source's CRS. All coordinates must be finite."""
    drawing = Drawing(column, as_wkb=True)
    image = course.forward(drawing.vertices[:, :2])
    edges = long_edges(drawing, image, course, np.ones(len(column), bool))
    new = new_vertices(drawing.vertices, image, edges, course)
    return new.redraw(drawing, drawing.vertices, new.vertices)


def new_vertices(vertices: Floats, image: Floats, edge: Ints, course: Course) -> NewVertices:
    """Those that some edges need. Each takes its Z and M from its edge."""
    ends, images = (np.stack([x[edge], x[edge + 1]]) for x in (vertices, image))
    along, step = np.zeros(len(edge)), 0.5  # where each piece starts on its edge, and its half
    added, torn = [(edge[:0], along[:0], vertices[:0], image[:0])], [edge[:0]]
    while len(edge):
        middle = course.middle(*ends)
        projected = course.forward(middle[:, :2])
        halve = _strays(ends, middle, images, projected, course)
        if course.matters:
            halve &= course.matters(np.hstack([ends.min(axis=0)[:, :2], ends.max(axis=0)[:, :2]]))
        least = np.hypot(*(ends[1] - ends[0]).T[:2]) < LEAST_PIECE / ground_unit(course.source)
        torn.append(edge[halve & least & _is_wild(images[0], projected, images[1], course.target)])
        halve &= ~least
        edge, along, middle, projected = edge[halve], along[halve], middle[halve], projected[halve]
        added.append((edge, along + step, middle, projected))
        ends, images = _halves(ends[:, halve], middle), _halves(images[:, halve], projected)
        edge, along, step = np.tile(edge, 2), np.concatenate([along, along + step]), step / 2

    edge, along, new, new_image = concat_columns(added)
    order = np.lexsort((along, edge))
    return NewVertices(edge[order], new[order], new_image[order], np.concatenate(torn))


def _halves(ends: Floats, middle: Floats) -> Floats:
    return np.stack([np.concatenate([ends[0], middle]), np.concatenate([middle, ends[1]])])


def _strays(
    ends: Floats, middle: Floats, images: Floats, projected: Floats, course: Course
) -> Mask:
    """The quarters are tried too, since an edge that is bent like an S keeps its middle."""
    quarters = [course.forward(course.middle(end, middle)[:, :2]) for end in ends]
    places = np.stack([*images, projected, *quarters])
    if is_lonlat(course.target):  # no piece may be so wide as to pass for a jump over 180°
        half = half_turn(course.target)
        places[:, :, 0] -= 2 * half * np.round((places[:, :, 0] - projected[:, 0]) / (2 * half))
        leaps = np.abs(places[1, :, 0] - places[0, :, 0]) > 0.9 * half
    else:  # as a meridian does towards the pole of a Mercator map
        leaps = _is_wild(images[0], projected, images[1], course.target)
        leaps &= ~np.isnan(projected[:, 0])
    arm, off = (places[1] - places[0]) / 2, places[2:] - (places[0] + places[1]) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        along = np.nan_to_num((off * arm).sum(axis=2) / (arm * arm).sum(axis=1)).clip(-1, 1)
    stray = np.linalg.norm(off - along[:, :, None] * arm, axis=2).max(axis=0)
    leaves_the_map = np.isnan(stray) & np.isfinite(places[:, :, 0]).any(axis=0)
    return np.asarray((stray > MOST_STRAY / ground_unit(course.target)) | leaps | leaves_the_map)


def along_geodesics(geometries: Geometries, crs: CRS, spherical: bool) -> Geometries:
    """Lon/lat geometries whose edges are geodesics, as ones whose edges are straight."""
    shape, degrees, half = ellipsoid_of(crs), np.degrees(unit_size(crs)), half_turn(crs)
    assert shape is not None
    globe = Geod(a=shape.radius, es=0 if spherical else shape.e2)

    def middle(start: Floats, end: Floats) -> Floats:
        swap = (start[:, :1] > end[:, :1]) | (start[:, :1] == end[:, :1]) & (start > end)[:, 1:2]
        first, last = (np.where(swap, *x)[:, :2] * degrees for x in ((end, start), (start, end)))
        azimuth, _, metres = globe.inv(*first.T.tolist(), *last.T.tolist())
        halves = [each / 2 for each in metres]
        lon, lat, _ = globe.fwd(first[:, 0].tolist(), first[:, 1].tolist(), azimuth, halves)
        return np.column_stack([np.array([lon, lat]).T / degrees, (start + end)[:, 2:] / 2])

    possible = ~impossible_sides(shapely.bounds(geometries), half).any(axis=1)
    rows = np.flatnonzero(possible & (shapely.get_dimensions(geometries) > 0))
    rows, result = rows[~parts.not_finite(geometries[rows])], geometries.copy()
    column = GeometryColumn.from_shapely(geometries[rows])
    result[rows] = densified(column, Course(crs, crs, np.copy, middle)).shapely()
    return antimeridian.split_edges_at_antimeridian(result, half, every_edge=True)
