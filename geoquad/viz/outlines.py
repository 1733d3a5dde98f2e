"""Geometries of any type as runs of vertices, which is how every canvas wants them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints

POINT, LINE, RING = 0, 1, 2


@dataclass(frozen=True)
class DrawnOutlines:
    """Runs are in the order of their owners. Holes wind against their shells."""

    xy: Floats
    counts: Ints  # the vertices of each run
    kinds: Ints
    owners: Ints


def singles(shapes: Geometries) -> tuple[Geometries, Ints]:
    """Points, lines and polygons, in the order of their coordinates, and whose each is."""
    owners = np.arange(len(shapes))
    while (multiple := shapely.get_type_id(shapes) > shapely.GeometryType.POLYGON).any():
        shapes, owners = _opened(shapes, owners, multiple, shapely.get_parts)
    drawn = shapely.get_num_coordinates(shapes) > 0
    return shapes[drawn], owners[drawn]


def outlines(shapes: Geometries) -> DrawnOutlines:
    parts, owners = singles(shapes)
    kinds, holed = shapely.get_dimensions(parts), shapely.get_num_interior_rings(parts) > 0
    runs, part = _opened(parts, np.arange(len(parts)), holed, shapely.get_rings)
    xy, counts = shapely.get_coordinates(runs), shapely.get_num_coordinates(runs).astype(np.int64)
    kinds, starts = kinds[part], np.cumsum(counts) - counts
    run = np.repeat(np.arange(len(runs)), counts)
    x, y = (xy - xy[starts[run]]).T
    turning = np.bincount(run[1:], x[:-1] * y[1:] - x[1:] * y[:-1], len(runs))
    is_shell = np.diff(part, prepend=-1) > 0
    backwards = ((kinds == RING) & ((turning < 0) == is_shell))[run]
    at = np.arange(len(xy))
    xy = xy[np.where(backwards, (2 * starts + counts - 1)[run] - at, at)]
    return DrawnOutlines(xy, counts, kinds, owners[part])


def spots(shapes: Geometries) -> tuple[Floats, Floats]:
    """The centre of each shape's largest part, and that part's longer side; NaN if it has none."""
    parts, owners = singles(shapes)
    boxes = shapely.bounds(parts)
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    order = np.lexsort((-sides, owners))
    largest = order[np.diff(owners[order], prepend=-1) > 0]
    centres, sizes = np.full((len(shapes), 2), np.nan), np.full(len(shapes), np.nan)
    centres[owners[largest]] = (boxes[largest, :2] + boxes[largest, 2:]) / 2
    sizes[owners[largest]] = sides[largest]
    return centres, sizes


def distinct(shapes: Geometries) -> tuple[Ints, Ints]:
    """The first of each set of identical shapes, and for each shape the number of its set."""
    keys = np.ascontiguousarray(np.c_[shapely.bounds(shapes), shapely.length(shapes)])
    _, firsts, sets = np.unique(keys.view("V40").ravel(), return_index=True, return_inverse=True)
    like = firsts[sets]
    doubted = np.flatnonzero(like != np.arange(len(shapes)))
    other = doubted[~shapely.equals_identical(shapes[doubted], shapes[like[doubted]])]
    like[other] = other
    return np.unique(like, return_inverse=True)


def _opened(
    shapes: Geometries, owners: Ints, which: np.ndarray, pieces_of: Callable[..., Any]
) -> tuple[Geometries, Ints]:
    """Replace some shapes by their pieces. Shapely would copy the others, too."""
    pieces, of = pieces_of(shapes[which], return_index=True)
    places = np.concatenate([np.flatnonzero(~which), np.flatnonzero(which)[of]])
    order = np.argsort(places, kind="stable")
    return np.concatenate([shapes[~which], pieces])[order], owners[places[order]]
