"""Bring geometries to another CRS, and mend or name what that breaks."""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked
from geoquad.crs.datum import shifting
from geoquad.crs.densify import SHORT_EDGE, WILD, Course, densified, has_wild_edge, long_steps
from geoquad.crs.identify import crs_name, ground_unit, half_turn, is_lonlat
from geoquad.crs.transform import Transformer
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.vertices import vertices_of, with_vertices

VAST = 1e6  # metres; only something this large can have been turned inside out
STEPS = 200  # across a polygon, to tell its inside from its outside


class Reprojected(NamedTuple):
    geometries: Geometries
    faults: dict[str, Ints]  # why some have no outline in the new CRS, and which
    crossing: Ints  # those that now run on past the antimeridian


class _Image(NamedTuple):
    geometries: Geometries  # None for one that is lost
    lost: Mask  # a vertex has no coordinates in the new CRS
    has_long_step: Mask


def reproject(given: Geometries, source: CRS, target: CRS, follow: bool = False) -> Reprojected:
    """Heights are transformed too, and M values stay.

    With `follow`, every edge keeps its course. Without, only vertices are transformed, as by
    `to_crs`, unless that would make nonsense of a feature.
    """
    course, name = Course(source, target, shifting(source, target)), crs_name(target)
    result, lost, has_long_step = _image(given, course, SHORT_EDGE if follow else WILD)
    rows, torn = np.flatnonzero(has_long_step & ~lost), np.zeros(len(given), bool)
    if not follow:
        rows = rows[has_wild_edge(given[rows], course)]
    if len(rows):
        dense, torn[rows] = densified(given[rows], course)
        result[rows], lost[rows], _ = _image(dense, course, np.inf)

    faults, crossing = {f"lies where {name} has no coordinates": lost}, rows[:0]
    if is_lonlat(target):
        crossing = rows[antimeridian.has_jump(result[rows], half_turn(target))]
        result[crossing] = antimeridian.carried_on(result[crossing], half_turn(target))
    else:
        faults[f"crosses the edge of the map of {name}"] = torn & ~lost
        faults[f"reaches too far round the globe for {name}"] = _is_inside_out(
            given, blanked(result, torn), course
        )
    return Reprojected(
        result, {k: np.flatnonzero(x) for k, x in faults.items() if x.any()}, crossing
    )


def _image(given: Geometries, course: Course, long: float) -> _Image:
    """Vertex by vertex."""
    flat = shapely.get_coordinate_dimension(given).max(initial=2) <= 2
    vertices = shapely.get_coordinates(given) if flat else vertices_of(given)
    image = course.forward(vertices[:, :3])
    ends = np.cumsum(shapely.get_num_coordinates(given))

    def holding(which: Mask) -> Mask:
        owner = np.searchsorted(ends, np.flatnonzero(which), side="right")
        return np.bincount(owner, minlength=len(given)) > 0

    steps = long_steps(vertices, course.source, long) | long_steps(image, course.target, long)
    steps[ends[(ends > 0) & (ends < len(vertices))] - 1] = False  # from one feature to the next
    has_long_step = holding(steps)
    has_long_step[has_long_step] = shapely.get_dimensions(given[has_long_step]) > 0
    image = image if flat else np.column_stack([image, vertices[:, 3]])
    if (lost := holding(np.isnan(image[:, 0] + image[:, 1]))).any():
        given, image = blanked(given, lost), image[np.repeat(~lost, np.diff(ends, prepend=0))]
    return _Image(with_vertices(given, image), lost, has_long_step)


def span_of(geometries: Geometries) -> Floats:
    x0, y0, x1, y1 = shapely.bounds(geometries).T
    return np.asarray(np.hypot(x1 - x0, y1 - y0))


def _is_inside_out(given: Geometries, images: Geometries, course: Course) -> Mask:
    """A polygon around a place that the map cannot show gets the outline of all the rest."""

    def is_vast(old: Geometries, new: Geometries) -> Mask:
        spans = span_of(old) * ground_unit(course.source), span_of(new) * ground_unit(course.target)
        return np.asarray(np.maximum(*spans) > VAST)

    rows = np.flatnonzero(is_vast(given, images))
    singles, owner = parts.explode(given[rows])
    solid = shapely.area(singles) > 1e-4 * span_of(singles) ** 2
    solid &= is_vast(singles, parts.explode(images[rows])[0])
    wrong = [not _keeps_its_inside(single, course.forward) for single in singles[solid]]
    return np.bincount(rows[owner[solid][wrong]], minlength=len(given)) > 0


def _keeps_its_inside(polygon: shapely.Polygon, forward: Transformer) -> bool:
    probe = polygon.point_on_surface()
    if not polygon.contains(probe):
        return True
    outline = shapely.segmentize(polygon, span_of(np.array([polygon]))[0] / STEPS)
    image, probe = shapely.transform([outline, probe], forward)
    return bool(np.isfinite(image.area) and image.contains(probe))
