"""Geometries as flat arrays, for kernels, and back.

    xy        [ . . . . . | . . . . | . . | . ]   every vertex
    paths     where each ring, line or point starts in `xy`
    features  where each feature's paths start in `paths`

A ring repeats its first vertex at its end, and runs with its polygon's inside on the left. Holes
follow their shell. No vertex follows an equal one. An edge is known by its first vertex.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask, offsets, owners, ranges
from geoquad._jit import kernel
from geoquad.geometry.parts import DIMENSION_OF_TYPE, MULTI, NOTHING, POLYGON
from geoquad.index.build import build

MOST_PIECES = 100_000  # of one edge; only coordinates far off any map ask for more
MANY_PATHS = 64  # a feature with more has them in the order of their places


class Coordinates(NamedTuple):
    xy: Floats
    paths: Ints
    features: Ints
    dimensions: Codes
    is_hole: Mask  # for each path


def vertex_counts(coordinates: Coordinates) -> Ints:
    return np.diff(coordinates.paths[coordinates.features])


def coordinates_of(geometries: Geometries, types: Ints | None = None) -> Coordinates:
    """`geometries`, none of which is a collection, as arrays. `types` are their type ids."""
    types = shapely.get_type_id(geometries) if types is None else types
    counts = shapely.get_num_coordinates(geometries).astype(np.int64)
    dimensions = np.where(counts > 0, DIMENSION_OF_TYPE[types], np.int8(NOTHING))
    several = (types > POLYGON) | (shapely.get_num_interior_rings(geometries) > 0)

    owner = np.flatnonzero(~several)
    sizes, is_hole = counts[owner], np.zeros(len(owner), bool)
    if several.any():
        more_owner, more_sizes, more_holes = _paths_of(geometries[several])
        owner = np.concatenate([owner, np.flatnonzero(several)[more_owner]])
        order = np.argsort(owner, kind="stable")
        owner = owner[order]
        sizes = np.concatenate([sizes, more_sizes])[order]
        is_hole = np.concatenate([is_hole, more_holes])[order]

    used = sizes > 0
    owner, is_hole = owner[used], is_hole[used]
    xy, paths = shapely.get_coordinates(geometries), offsets(sizes[used])
    features = offsets(np.bincount(owner, minlength=len(geometries)))
    return tidied(Coordinates(xy, paths, features, dimensions, is_hole))


def tidied(raw: Coordinates) -> Coordinates:
    """Coordinates as they were read, made to keep the rules above. Their arrays are changed."""
    _tidy(raw.xy, raw.paths, np.where(raw.is_hole, -1.0, raw.dimensions[owners(raw.features)] == 2))
    return in_spatial_order(raw._replace(xy=raw.xy[: raw.paths[-1]]))


def _paths_of(geometries: Geometries) -> tuple[Ints, Ints, Mask]:
    """Each path's geometry, its vertex count, and whether it is a hole."""
    parts, owner = shapely.get_parts(geometries, return_index=True)
    holes = shapely.get_num_interior_rings(parts)
    part = np.repeat(np.arange(len(parts)), holes + 1)
    sizes = shapely.get_num_coordinates(parts).astype(np.int64)[part]
    sizes[holes[part] > 0] = shapely.get_num_coordinates(shapely.get_rings(parts[holes > 0]))
    return owner[part], sizes, np.diff(part, prepend=-1) == 0


@kernel
def _tidy(xy: Floats, paths: Ints, turns: Floats) -> None:
    """Drop repeated vertices and wind the rings, in place. A shell turns by 1, a hole by -1."""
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


def in_spatial_order(coordinates: Coordinates) -> Coordinates:
    """With the parts of each large feature, and the holes of each part, in Morton order."""
    xy, paths, features, _, is_hole = coordinates
    counts = np.diff(features)
    if counts.max(initial=0) <= MANY_PATHS:
        return coordinates
    large = np.flatnonzero(counts > MANY_PATHS)
    some, order = ranges(features[large], counts[large]), np.arange(len(is_hole))
    rank = np.empty(len(some), np.int64)
    starts = np.nan_to_num(xy[paths[some]], posinf=0, neginf=0)
    rank[build(np.hstack([starts, starts])).ids] = np.arange(len(some))
    shell = np.flatnonzero(~is_hole[some])[np.cumsum(~is_hole[some]) - 1]
    keys = rank * is_hole[some] + is_hole[some], rank[shell], large.repeat(counts[large])
    order[some] = some[np.lexsort(keys)]
    return with_paths(coordinates, order)


def with_paths(coordinates: Coordinates, paths: Ints) -> Coordinates:
    """A copy that has these paths, in this order. The caller says whose they are."""
    sizes = coordinates.paths[paths + 1] - coordinates.paths[paths]
    xy = coordinates.xy.take(ranges(coordinates.paths[paths], sizes), axis=0)
    return coordinates._replace(xy=xy, paths=offsets(sizes), is_hole=coordinates.is_hole[paths])


def select(coordinates: Coordinates, which: Ints) -> Coordinates:
    """A copy of some features."""
    counts = coordinates.features[which + 1] - coordinates.features[which]
    chosen = with_paths(coordinates, ranges(coordinates.features[which], counts))
    return chosen._replace(features=offsets(counts), dimensions=coordinates.dimensions[which])


def of_paths(xy: Floats, paths: Ints, features: Ints, dimension: int) -> Coordinates:
    """Features of one dimension, with no holes. Those with no paths are nothing."""
    dimensions = np.where(np.diff(features) > 0, np.int8(dimension), np.int8(NOTHING))
    return Coordinates(xy, paths, features, dimensions, np.zeros(len(paths) - 1, bool))


def point_coordinates(xy: Floats) -> Coordinates:
    """Single points, without a visit to Shapely."""
    steps, zeros = np.arange(len(xy) + 1), np.zeros(len(xy), np.int8)
    return Coordinates(np.ascontiguousarray(xy), steps, steps, zeros, zeros.view(bool))


def exploded(coordinates: Coordinates) -> tuple[Coordinates, Ints]:
    """Each single part as a feature, and whose each is."""
    starts = np.flatnonzero(~coordinates.is_hole)
    owner, features = (
        owners(coordinates.features)[starts],
        np.append(starts, len(coordinates.is_hole)),
    )
    return coordinates._replace(features=features, dimensions=coordinates.dimensions[owner]), owner


def concat_coordinates(several: Sequence[Coordinates]) -> Coordinates:
    if len(several) == 1:
        return several[0]
    return Coordinates(
        np.concatenate([each.xy for each in several]),
        offsets(np.concatenate([np.diff(each.paths) for each in several])),
        offsets(np.concatenate([np.diff(each.features) for each in several])),
        np.concatenate([each.dimensions for each in several]),
        np.concatenate([each.is_hole for each in several]),
    )


def geometries_of(coordinates: Coordinates) -> Geometries:
    """Features of one dimension as Shapely's geometries; None for one with no paths."""
    xy, paths, features, dimensions, is_hole = coordinates
    result, dimension = np.full(len(dimensions), None), dimensions.max(initial=NOTHING)
    if not len(xy):
        return result
    starts = np.flatnonzero(~is_hole)
    owner = owners(features)[starts]
    if dimension == 2:
        layout = paths, np.append(starts, len(is_hole))
        singles = shapely.from_ragged_array(shapely.GeometryType.POLYGON, xy, layout)
    else:
        singles = (
            shapely.linestrings(xy, indices=owners(paths)) if dimension else shapely.points(xy)
        )
    several = np.bincount(owner)[owner] > 1
    result[owner[~several]] = singles[~several]
    if several.any():
        MULTI[dimension](singles[several], indices=owner[several], out=result)
    return result


def edges(coordinates: Coordinates) -> tuple[Ints, Ints]:
    """Every edge, and its feature."""
    is_edge = np.ones(len(coordinates.xy), bool)
    is_edge[coordinates.paths[1:] - 1] = False
    return np.flatnonzero(is_edge), owners(coordinates.paths[coordinates.features])[is_edge]


def subdivide(coordinates: Coordinates, longest: float, multiple: int = 1) -> Coordinates:
    """Each edge in equal pieces no longer than `longest`, and each of those in `multiple`."""
    xy, paths = coordinates.xy, coordinates.paths
    steps = np.diff(xy, axis=0, append=xy[-1:])
    counts = multiple * np.ceil(np.hypot(*steps.T) / longest).clip(1, MOST_PIECES).astype(np.int64)
    counts[paths[1:] - 1] = 1
    starts = offsets(counts)
    if starts[-1] == len(xy):
        return coordinates
    edge = owners(starts)
    share = (np.arange(len(edge)) - starts[edge]) / counts[edge]
    return coordinates._replace(xy=xy[edge] + steps[edge] * share[:, None], paths=starts[paths])


# Built with other files' code, as of 5c3766bc. See `_jit`.
