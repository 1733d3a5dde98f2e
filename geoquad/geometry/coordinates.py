"""Geometries as flat arrays, for kernels.

    xy        [ . . . . . | . . . . | . . | . ]   every vertex
    paths     where each ring, line or point starts in `xy`
    features  where each feature's paths start in `paths`

A ring repeats its first vertex at its end, and runs with its polygon's inside on the left. No
vertex follows an equal one. An edge is known by the position of its first vertex.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, offsets, owners, ranges
from geoquad._jit import kernel
from geoquad.geometry.parts import DIMENSION_OF_TYPE, NOTHING, POLYGON

MOST_PIECES = 100_000  # of one edge; only coordinates far off any map ask for more


class Coordinates(NamedTuple):
    xy: Floats
    paths: Ints
    features: Ints
    dimensions: Codes


def vertex_counts(coordinates: Coordinates) -> Ints:
    return np.diff(coordinates.paths[coordinates.features])


def coordinates_of(geometries: Geometries) -> Coordinates:
    """`geometries`, none of which is a collection, as arrays."""
    types = shapely.get_type_id(geometries)
    counts = shapely.get_num_coordinates(geometries).astype(np.int64)
    dimensions = np.where(counts > 0, DIMENSION_OF_TYPE[types], NOTHING).astype(np.int8)
    several = (types > POLYGON) | (shapely.get_num_interior_rings(geometries) > 0)

    owner = np.flatnonzero(~several)
    sizes, turns = counts[owner], (types[owner] == POLYGON).astype(np.int8)
    if several.any():
        more_owner, more_sizes, more_turns = _paths_of(geometries[several])
        owner = np.concatenate([owner, np.flatnonzero(several)[more_owner]])
        order = np.argsort(owner, kind="stable")
        owner = owner[order]
        sizes = np.concatenate([sizes, more_sizes])[order]
        turns = np.concatenate([turns, more_turns])[order]

    used = sizes > 0
    xy, paths = shapely.get_coordinates(geometries), offsets(sizes[used])
    _tidy(xy, paths, turns[used])
    features = offsets(np.bincount(owner[used], minlength=len(geometries)))
    return Coordinates(xy[: paths[-1]], paths, features, dimensions)


def _paths_of(geometries: Geometries) -> tuple[Ints, Ints, Codes]:
    """Each path's geometry, its vertex count, and how it must turn: 1 shell, -1 hole, 0 neither."""
    parts, owner = shapely.get_parts(geometries, return_index=True)
    polygons = shapely.get_type_id(parts) == POLYGON
    rings, part = shapely.get_rings(parts[polygons], return_index=True)
    turns = np.where(np.diff(part, prepend=-1) > 0, 1, -1)
    return (
        np.concatenate([owner[polygons][part], owner[~polygons]]),
        shapely.get_num_coordinates(np.concatenate([rings, parts[~polygons]])).astype(np.int64),
        np.concatenate([turns, np.zeros((~polygons).sum())]).astype(np.int8),
    )


@kernel
def _tidy(xy: Floats, paths: Ints, turns: Codes) -> None:
    """Drop repeated vertices and wind the rings, in place."""
    kept = 0
    for path in range(len(turns)):
        start, twice_area = kept, 0.0
        for i in range(paths[path], paths[path + 1]):
            x, y = xy[i, 0], xy[i, 1]
            if kept > start:
                if x == xy[kept - 1, 0] and y == xy[kept - 1, 1]:
                    continue
                x0, y0 = xy[start, 0], xy[start, 1]
                twice_area += (xy[kept - 1, 0] - x0) * (y - y0) - (x - x0) * (xy[kept - 1, 1] - y0)
            xy[kept, 0], xy[kept, 1] = x, y
            kept += 1
        paths[path] = start
        if twice_area * turns[path] < 0:
            for i in range(start, (start + kept) // 2):
                j = start + kept - 1 - i
                xy[i, 0], xy[j, 0] = xy[j, 0], xy[i, 0]
                xy[i, 1], xy[j, 1] = xy[j, 1], xy[i, 1]
    paths[len(turns)] = kept


def point_coordinates(xy: Floats) -> Coordinates:
    """Single points, without a visit to Shapely."""
    steps = np.arange(len(xy) + 1)
    return Coordinates(np.ascontiguousarray(xy), steps, steps, np.zeros(len(xy), np.int8))


def concat_coordinates(several: Sequence[Coordinates]) -> Coordinates:
    if len(several) == 1:
        return several[0]
    return Coordinates(
        np.concatenate([coordinates.xy for coordinates in several]),
        offsets(np.concatenate([np.diff(coordinates.paths) for coordinates in several])),
        offsets(np.concatenate([np.diff(coordinates.features) for coordinates in several])),
        np.concatenate([coordinates.dimensions for coordinates in several]),
    )


def select(coordinates: Coordinates, which: Ints) -> Coordinates:
    """A copy of some features."""
    path_counts = coordinates.features[which + 1] - coordinates.features[which]
    paths = ranges(coordinates.features[which], path_counts)
    sizes = coordinates.paths[paths + 1] - coordinates.paths[paths]
    xy = coordinates.xy.take(ranges(coordinates.paths[paths], sizes), axis=0)
    return Coordinates(xy, offsets(sizes), offsets(path_counts), coordinates.dimensions[which])


def edges(coordinates: Coordinates) -> tuple[Ints, Ints]:
    """Every edge, and its feature."""
    is_edge = np.ones(len(coordinates.xy), bool)
    is_edge[coordinates.paths[1:] - 1] = False
    return np.flatnonzero(is_edge), owners(coordinates.paths[coordinates.features])[is_edge]


def subdivide(coordinates: Coordinates, longest: float, multiple: int = 1) -> Coordinates:
    """Each edge in equal pieces no longer than `longest`, and each of those in `multiple`."""
    steps = np.diff(coordinates.xy, axis=0, append=coordinates.xy[-1:])
    counts = multiple * np.ceil(np.hypot(*steps.T) / longest).clip(1, MOST_PIECES).astype(np.int64)
    counts[coordinates.paths[1:] - 1] = 1
    starts = offsets(counts)
    edge = owners(starts)
    share = (np.arange(len(edge)) - starts[edge]) / counts[edge]
    return coordinates._replace(
        xy=coordinates.xy[edge] + steps[edge] * share[:, None], paths=starts[coordinates.paths]
    )
