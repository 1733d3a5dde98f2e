"""Bring geometries to another CRS, and fix or name what that breaks."""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Ints, Mask, marked, ranges
from geoquad.crs.datum import shifting
from geoquad.crs.densify import SHORT_EDGE, WILD, Course, densified, has_wild_edge, long_steps
from geoquad.crs.identify import crs_name, ground_unit, half_turn, is_lonlat
from geoquad.crs.transform import Transformer
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.vertices import Drawing

VAST = 1e6  # metres; only something this large can have been turned inside out
STEPS = 200  # across a polygon, to tell its inside from its outside


class Reprojected(NamedTuple):
    geometry: GeometryColumn
    faults: dict[str, Ints]  # why some have no outline in the new CRS, and which
    crossing: Ints  # those that now run on past the antimeridian


class _Image(NamedTuple):
    geometry: GeometryColumn
    lost: Mask  # a vertex has no coordinates in the new CRS
    has_long_step: Mask
    xy: Floats | None  # of each vertex, unless heights had a part in it
    features: Ints  # where each one's vertices start

    def of(self, rows: Ints) -> Floats | None:
        if self.xy is None:
            return None
        return self.xy.take(ranges(self.features[rows], np.diff(self.features)[rows]), axis=0)


def reproject(given: GeometryColumn, source: CRS, target: CRS, follow: bool = False) -> Reprojected:
    """Heights are transformed too, and M values stay.

    With `follow`, every edge keeps its course. Without, only vertices are transformed, as by
    `to_crs`, unless that would make nonsense of a feature.
    """
    course, name = Course(source, target, shifting(source, target)), crs_name(target)
    plain = _image(given, course, SHORT_EDGE if follow else WILD)
    result, lost = plain.geometry, plain.lost
    rows, torn = np.flatnonzero(plain.has_long_step & ~lost), np.zeros(len(given), bool)
    if not follow:
        rows = rows[has_wild_edge(given.take(rows), course)]
    if len(rows):
        some = given.take(rows)
        if follow:  # the kernels come next, and need no Shapely objects of the new rows
            some = some.as_wkb()
            result.parse()
        dense, torn[rows], xy = densified(some, course, plain.of(rows))
        followed = _image(dense, course, np.inf, xy)
        result, lost[rows] = result.replaced(rows, followed.geometry), followed.lost
    result = result.without(lost)

    faults, crossing = {f"lies where {name} has no coordinates": lost}, rows[:0]
    if not is_lonlat(target):
        faults[f"crosses the edge of the map of {name}"] = torn & ~lost
        inside_out = _is_inside_out(given, result, course)
        faults[f"reaches too far round the globe for {name}"] = inside_out & ~torn
    elif len(rows):
        half, boxes = half_turn(target), result.take(rows).boxes
        wide = rows[boxes[:, 2] - boxes[:, 0] > half]
        crossing = wide[antimeridian.has_jump(result.shapely(wide), half)]
        carried = antimeridian.carried_on(result.shapely(crossing), half)
        result = result.replaced(crossing, GeometryColumn.from_shapely(carried))
    found = {why: np.flatnonzero(which) for why, which in faults.items() if which.any()}
    return Reprojected(result, found, crossing)


def _image(given: GeometryColumn, course: Course, long: float, xy: Floats | None = None) -> _Image:
    """Vertex by vertex. Their new `xy` may be known already, and serves if they have no heights."""
    drawing = Drawing(given)
    vertices, ends = drawing.vertices, drawing.features
    is_flat = vertices.shape[1] == 2
    image = xy if is_flat and xy is not None else course.forward(vertices[:, :3])
    has_long_step = np.zeros(len(given), bool)
    if len(vertices) > 1 and np.diff(ends).max() > 1 and long < np.inf:
        steps = long_steps(vertices, course.source, long) | long_steps(image, course.target, long)
        steps[ends[(ends > 0) & (ends < len(vertices))] - 1] = False  # from one feature to the next
        has_long_step = drawing.holding(np.flatnonzero(steps)) & (given.types != parts.MULTIPOINT)
    image[unprojected := np.flatnonzero(np.isnan(image[:, 0] + image[:, 1]))] = 0
    if vertices.shape[1] > 3:
        image = np.column_stack([image, vertices[:, 3]])
    lost = drawing.holding(unprojected)
    return _Image(drawing.redrawn(image), lost, has_long_step, image if is_flat else None, ends)


def span_of(boxes: Floats) -> Floats:
    return np.asarray(np.hypot(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]))


def _is_inside_out(given: GeometryColumn, images: GeometryColumn, course: Course) -> Mask:
    """A polygon around a place that the map cannot show gets the outline of all the rest."""

    def is_vast(old: Floats, new: Floats) -> Mask:
        spans = span_of(old) * ground_unit(course.source), span_of(new) * ground_unit(course.target)
        return np.asarray(np.maximum(*spans) > VAST)

    types = parts.POLYGON, parts.MULTIPOLYGON, parts.COLLECTION
    rows = np.flatnonzero(np.isin(given.types, types))
    if len(rows):
        rows = rows[is_vast(given.boxes[rows], images.boxes[rows])]
    singles, owner = parts.explode(given.shapely(rows))
    boxes = shapely.bounds(singles)
    solid = shapely.area(singles) > 1e-4 * span_of(boxes) ** 2
    solid &= is_vast(boxes, shapely.bounds(parts.explode(images.shapely(rows))[0]))
    wrong = [not _keeps_its_inside(single, course.forward) for single in singles[solid]]
    return marked(rows[owner[solid][wrong]], len(given))


def _keeps_its_inside(polygon: shapely.Polygon, forward: Transformer) -> bool:
    probe = polygon.point_on_surface()
    if not polygon.contains(probe):
        return True
    outline = shapely.segmentize(polygon, span_of(np.array([polygon.bounds]))[0] / STEPS)
    image, probe = shapely.transform([outline, probe], forward)
    return bool(np.isfinite(image.area) and image.contains(probe))
