"""Buffers in the plane: GEOS's, checked, and made again from shorter stretches where wrong.

GEOS can lose the middle of a closed line that crosses itself, erase the core of a blunt triangle,
and leave pinholes beside a jittery line. The buffer of a single edge is convex, and always right.
"""

from functools import partial

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked, firsts, offsets
from geoquad.engine.buffers.accuracy import are_accurate
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, edges
from geoquad.geometry.edge_index import index_edges
from geoquad.geometry.overlay.boolean import difference
from geoquad.geometry.overlay.outlines import chains
from geoquad.geometry.overlay.robust import attempt
from geoquad.geometry.overlay.union import union_by_group
from geoquad.geometry.validity import is_invalid, plainly_valid

STRETCHES = 4  # that an outline is cut into when its buffer is wrong, and each of those in turn


def flat_buffers(shapes: Geometries, distances: Floats, resolution: int) -> Geometries:
    """The buffers of valid geometries, as polygons; None where there is nothing."""
    types, result = shapely.get_type_id(shapes), np.full(len(shapes), None)
    dimensions = shapely.get_dimensions(shapes)
    used = (shapely.get_num_coordinates(shapes) > 0) & ((distances > 0) | (dimensions == 2))
    if (loose := used & np.isin(types, (parts.MULTIPOINT, parts.COLLECTION))).any():
        singles, owner = parts.explode(shapes[loose])
        pieces = flat_buffers(singles, distances[loose][owner], resolution)
        result[loose] = union_by_group(pieces, owner, loose.sum())
    same = used & ~loose & (distances == 0)
    result[same] = shapes[same]

    rows = np.flatnonzero(used & ~loose & ~same)
    grow = partial(shapely.buffer, quad_segs=resolution)
    result[rows] = attempt(grow, shapes[rows], distances[rows])
    # A point's buffer is only a circle, and an edge's two halves of one.
    rows = rows[shapely.get_num_coordinates(shapes[rows]) > 2]
    rows = rows[shapely.length(shapes[rows]) > 0]
    if len(rows):
        wrong = rows[~_are_right(shapes[rows], result[rows], distances[rows], resolution)]
        if len(wrong):
            result[wrong] = _by_stretches(shapes[wrong], distances[wrong], resolution)
    return parts.of_dimension(result, 2)


def with_bands(shapes: Geometries, bands: Geometries, owner: Ints, distances: Floats) -> Geometries:
    """Shapes grown or shrunk by the `bands` that are the buffers of their outlines."""
    polygons = blanked(shapes, shapely.get_dimensions(shapes) < 2)
    grown = np.flatnonzero(distances > 0)
    united = union_by_group(np.r_[bands, polygons[grown]], np.r_[owner, grown], len(shapes))
    return np.where(distances > 0, united, difference(blanked(polygons, distances > 0), united))


def _are_right(shapes: Geometries, buffers: Geometries, distances: Floats, resolution: int) -> Mask:
    own, buffered = (index_edges(coordinates_of(each)) for each in (shapes, buffers))
    right = are_accurate(own, buffered, distances, resolution) & shapely.is_geometry(buffers)
    return right & ~is_invalid(buffers, plainly_valid(buffered.coordinates))


def _by_stretches(shapes: Geometries, distances: Floats, resolution: int) -> Geometries:
    outlines = coordinates_of(shapes)
    edge, owner = edges(outlines)
    counts = np.bincount(owner, minlength=len(shapes))
    place = np.arange(len(edge)) - offsets(counts)[owner]
    lines, first = chains(outlines.xy, edge, firsts(place * STRETCHES // counts[owner]))
    bands = flat_buffers(lines, np.abs(distances[owner[first]]), resolution)
    return with_bands(shapes, bands, owner[first], distances)
