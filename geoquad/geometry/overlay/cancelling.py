"""Unite neighbours by cancelling the borders between them, and check the result by its area.

The edges that are left cut the plane into faces, each covered to one depth all over. So the faces'
areas, times their depths, must add up to the areas of the polygons. A face that GEOS has lost, run
together with another, or that was given the wrong depth, shows in that sum.
"""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, blanked
from geoquad._threads import ONE_THREAD
from geoquad.geometry import parts
from geoquad.geometry.coordinates import (
    Coordinates,
    coordinates_of,
    edge_boxes,
    select,
    vertex_counts,
    vertex_features,
)
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.groups import grouped_tree, pairs_in_groups, spread_groups
from geoquad.geometry.overlay.area import classify_pairs
from geoquad.geometry.overlay.borders import near_ends
from geoquad.geometry.overlay.noding import snap_edges
from geoquad.geometry.overlay.outlines import outlines, uncancelled
from geoquad.geometry.overlay.points import locate_each
from geoquad.geometry.overlay.predicates import MAYBE, YES
from geoquad.geometry.overlay.robust import attempt, has_area, made_valid
from geoquad.geometry.tolerance import too_thin, width_tolerance
from geoquad.geometry.validity import is_valid
from geoquad.index.build import build
from geoquad.index.join import all_pairs

SNAP_SHARE = 0.5  # of the allowance for rounding: how far a vertex may move to close a crack
LEAST_SHARED = 0.1  # of a group's edges; where fewer cancel, it is faster to unite two at a time


def united_by_cancelling(index: EdgeIndex, features: Ints, group: Ints) -> Geometries:
    """The union of each group 0, 1, 2... of some polygons; None if it is not to be had this way."""
    count, widths = group[-1] + 1, width_tolerance(index.boxes[features])
    polygons = select(index.coordinates, features)
    of_vertex = group.repeat(vertex_counts(polygons))
    edge, is_first = uncancelled(polygons, of_vertex)
    if len(misses := _near_misses(polygons, edge, group, SNAP_SHARE * widths)):
        polygons = snap_edges(polygons, misses)
        of_vertex = group.repeat(vertex_counts(polygons))
        edge, is_first = uncancelled(polygons, of_vertex)
    edges = np.bincount(group, vertex_counts(polygons) - np.diff(polygons.features))
    tried = np.bincount(of_vertex[edge], minlength=count) <= (1 - LEAST_SHARED) * edges
    if not tried.any():
        return np.full(count, None)

    lines = outlines(polygons.xy, edge[is_first & tried[of_vertex[edge]]], of_vertex, count)
    crossing = ~shapely.is_simple(lines) & shapely.is_geometry(lines)
    lines[crossing] = attempt(parts.unite_parts, lines[crossing])
    faces, whose = parts.polygonized(lines)
    areas, depths = shapely.area(faces), _depths(faces, whose, index, features, group)

    expected = np.bincount(group, index.areas[features])
    errors = np.bincount(group, widths * index.lengths[features]).astype(float)
    adds_up = np.abs(np.bincount(whose, areas * depths, count) - expected) <= errors
    is_crack = too_thin(areas, shapely.length(faces), shapely.bounds(faces))
    covered = ((depths > 0) | is_crack) & adds_up[whose]
    result = parts.collect(faces[covered], whose[covered], count)

    # Where polygons overlapped, or had cracks between them, covered faces lie side by side.
    several = np.flatnonzero(shapely.get_num_geometries(result) > 1)
    several = several[~is_valid(result[several])]
    merged = made_valid(without_inner_borders(result[several]))
    right = has_area(merged, shapely.area(result[several]), errors[several])
    result[several] = blanked(merged, ~right)
    return result


def without_inner_borders(faces: Geometries) -> Geometries:
    """Collections of polygons that share their edges exactly, merged; None where that fails.

    A ring of the result may touch itself.
    """
    merged = attempt(lambda some: shapely.coverage_union_all(some[:, None], axis=1), faces)
    errors = width_tolerance(shapely.bounds(faces)) * shapely.length(faces)
    return blanked(merged, ~has_area(merged, shapely.area(faces), errors))


def _near_misses(polygons: Coordinates, edge: Ints, group: Ints, margins: Floats) -> Ints:
    """The ends of some edges that only rounding keeps off another polygon's of their group."""
    feature = vertex_features(polygons)[edge]
    group, margins = group[feature], margins[feature]
    boxes = edge_boxes(polygons.xy, edge) + margins[:, None] * np.array([-1, -1, 1, 1])
    misses = []
    for pairs in pairs_in_groups(grouped_tree(boxes, group), group, ONE_THREAD):
        a, b = pairs[:, feature[pairs[0]] != feature[pairs[1]]]
        ends = np.stack([edge[a], edge[b]], axis=1)
        misses.append(near_ends(polygons.xy, ends, np.maximum(margins[a], margins[b])))
    return np.concatenate(misses)


def _depths(faces: Geometries, whose: Ints, index: EdgeIndex, features: Ints, group: Ints) -> Ints:
    """How many of its group's features cover each face."""

    def candidates(boxes: Floats, own: Ints) -> tuple[Ints, Ints]:
        boxes = spread_groups(np.vstack([boxes, index.boxes[features]]), np.r_[own, group])
        row, k = all_pairs(build(boxes[: len(own)]), build(boxes[len(own) :]), ONE_THREAD)
        same = own[row] == group[k]
        return row[same], features[k[same]]

    probes = np.nan_to_num(shapely.bounds(shapely.point_on_surface(faces)))
    face, feature = candidates(probes, whose)
    places = locate_each(probes[face, :2], index, feature)
    depths = np.bincount(face[places == YES], minlength=len(faces))

    # A probe on a border that has cancelled, or in a crack, tells nothing. There areas decide.
    unsure = np.unique(face[places == MAYBE])
    if not len(unsure):
        return depths
    shapes = index_edges(coordinates_of(faces[unsure]))
    face, feature = candidates(shapes.boxes, whose[unsure])
    shared = np.bincount(face, classify_pairs(shapes, index, face, feature).areas, len(unsure))
    has_size = shapes.areas > 0
    times = shared[has_size] / shapes.areas[has_size]
    depths[unsure[has_size]] = np.round(times).clip(0, len(group))
    return depths
