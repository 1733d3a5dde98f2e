"""Bring geometries to another CRS, and fix or name what that breaks."""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Ints, Mask, marked
from geoquad.crs.datum import shifting
from geoquad.crs.densify import Course, has_wild_edge, long_edges, new_vertices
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


def reproject(given: GeometryColumn, source: CRS, target: CRS, follow: bool = False) -> Reprojected:
    """Heights are transformed too, and M values stay.

    With `follow`, every edge keeps its course. Without, only vertices are transformed, as by
    `to_crs`, unless that would make nonsense of a feature.
    """
    course, name = Course(source, target, shifting(source, target)), crs_name(target)
    drawing = Drawing(given)
    image = _image(drawing.vertices, course)
    lost, torn = drawing.holding(_unprojected(image)), np.zeros(len(given), bool)
    flat = image if image.shape[1] == 2 else course.forward(drawing.vertices[:, :2])
    followed = ~lost if follow else has_wild_edge(drawing, flat, course, ~lost)
    if len(edges := long_edges(drawing, flat, course, followed)):
        new = new_vertices(drawing.vertices, flat, edges, course)
        added = new.image if flat is image else _image(new.vertices, course)
        lost |= drawing.holding(new.edges[_unprojected(added)])
        torn = drawing.holding(new.torn)
        result = new.redraw(drawing, _placed(image), _placed(added))
    else:
        result = drawing.redrawn(_placed(image))
    if follow:  # the kernels come next, and this is in a thread
        result.parse()
    result = result.without(lost)

    faults, crossing = {f"lies where {name} has no coordinates": lost}, edges[:0]
    if not is_lonlat(target):
        faults[f"crosses the edge of the map of {name}"] = torn & ~lost
        inside_out = _is_inside_out(given, result, course)
        faults[f"reaches too far round the globe for {name}"] = inside_out & ~torn
    elif len(edges):
        half, boxes = half_turn(target), result.boxes
        wide = np.flatnonzero((boxes[:, 2] - boxes[:, 0] > half) & drawing.holding(edges))
        crossing = wide[antimeridian.has_jump(result.shapely(wide), half)]
        carried = antimeridian.carried_on(result.shapely(crossing), half)
        result = result.replaced(crossing, GeometryColumn.from_shapely(carried))
    found = {why: np.flatnonzero(which) for why, which in faults.items() if which.any()}
    return Reprojected(result, found, crossing)


def _image(vertices: Floats, course: Course) -> Floats:
    image = course.forward(vertices[:, :3])
    return image if vertices.shape[1] == 2 else np.column_stack([image, vertices[:, 3]])


def _unprojected(image: Floats) -> Ints:
    return np.flatnonzero(np.isnan(image[:, 0] + image[:, 1]))


def _placed(image: Floats) -> Floats:
    """With those at the origin that have no coordinates, so that every ring still closes."""
    image[_unprojected(image)] = 0
    return image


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
