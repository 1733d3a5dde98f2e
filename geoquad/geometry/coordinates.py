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
from numpy.typing import NDArray

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask, marked, offsets, owners, ranges
from geoquad._jit import helper, kernel, prefetch
from geoquad.geometry.parts import DIMENSION_OF_TYPE, NOTHING, POLYGON
from geoquad.index.build import spread_bits

MOST_PIECES = 100_000  # of one edge; only coordinates far off any map ask for more
MANY_PATHS = 64  # a feature with more has them in the order of their places
AHEAD = 2  # turns of a kernel's loop, in which a load from memory arrives

_TYPES = [
    [shapely.GeometryType[prefix + name] for name in ("POINT", "LINESTRING", "POLYGON")]
    for prefix in ("", "MULTI")
]


class Coordinates(NamedTuple):
    xy: Floats
    paths: Ints
    features: Ints
    dimensions: Codes
    is_hole: Mask  # for each path


def vertex_counts(coordinates: Coordinates, which: Ints | None = None) -> Ints:
    paths, features = coordinates.paths, coordinates.features
    if which is None:
        return np.diff(paths[features])
    return paths[features[which + 1]] - paths[features[which]]


def vertex_features(coordinates: Coordinates) -> Ints:
    return owners(coordinates.paths[coordinates.features])


def part_counts(coordinates: Coordinates) -> Ints:
    return np.diff(offsets(~coordinates.is_hole)[coordinates.features])


@helper
def prefetch_vertices(xy: Floats, paths: Ints, features: Ints, which: Ints, k: int) -> None:
    """At turn `k` of a loop over some features, start to load the first vertices of the next few.

    A small feature takes longer to fetch than to test. Each array leads to the next, so each is
    asked for some turns before that one.
    """
    if k + 3 * AHEAD < len(which):
        prefetch(features, which[k + 3 * AHEAD])
        prefetch(paths, features[which[k + 2 * AHEAD]])
        first = paths[features[which[k + AHEAD]]]
        for vertex in range(0, 24, 4):  # four to a cache line
            prefetch(xy, first + vertex)


def coordinates_of(geometries: Geometries, types: Codes | Ints | None = None) -> Coordinates:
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
    return tidied(Coordinates(xy, paths, features, dimensions, is_hole))[0]


def tidied(raw: Coordinates) -> tuple[Coordinates, Mask]:
    """Coordinates as they were read, made to keep the rules above; and the features that did.

    Their arrays are changed.
    """
    owner = owners(raw.features)
    changed = _tidy(raw.xy, raw.paths, np.where(raw.is_hole, -1.0, raw.dimensions[owner] == 2))
    untouched = np.diff(raw.features) <= MANY_PATHS
    untouched[owner[changed]] = False
    return in_spatial_order(raw._replace(xy=raw.xy[: raw.paths[-1]])), untouched


def _paths_of(geometries: Geometries) -> tuple[Ints, Ints, Mask]:
    """Each path's geometry, its vertex count, and whether it is a hole."""
    parts, owner = shapely.get_parts(geometries, return_index=True)
    holes = shapely.get_num_interior_rings(parts)
    part = np.repeat(np.arange(len(parts)), holes + 1)
    sizes = shapely.get_num_coordinates(parts).astype(np.int64)[part]
    sizes[holes[part] > 0] = shapely.get_num_coordinates(shapely.get_rings(parts[holes > 0]))
    return owner[part], sizes, np.diff(part, prepend=-1) == 0


@kernel
def _tidy(xy: Floats, paths: Ints, turns: Floats) -> Mask:
    """Drop repeated vertices and wind the rings, in place. A shell turns by 1, a hole by -1.

    Returns which paths were changed.
    """
    end, changed = 0, np.zeros(len(turns), np.bool_)
    for path in range(len(turns)):
        start, twice_area = end, 0.0
        for i in range(paths[path], paths[path + 1]):
            x, y = xy[i, 0], xy[i, 1]
            if end > start:
                if x == xy[end - 1, 0] and y == xy[end - 1, 1]:
                    continue
                x0, y0 = xy[start, 0], xy[start, 1]
                twice_area += (xy[end - 1, 0] - x0) * (y - y0) - (x - x0) * (xy[end - 1, 1] - y0)
            xy[end, 0], xy[end, 1] = x, y
            end += 1
        changed[path] = end - start < paths[path + 1] - paths[path] or twice_area * turns[path] < 0
        paths[path] = start
        if twice_area * turns[path] < 0:
            for i in range(start, (start + end) // 2):
                j = start + end - 1 - i
                xy[i, 0], xy[j, 0] = xy[j, 0], xy[i, 0]
                xy[i, 1], xy[j, 1] = xy[j, 1], xy[i, 1]
    paths[len(turns)] = end
    return changed


def in_spatial_order(coordinates: Coordinates) -> Coordinates:
    """With the parts of each large feature, and the holes of each part, in Morton order."""
    xy, paths, features, _, is_hole = coordinates
    counts = np.diff(features)
    if counts.max(initial=0) <= MANY_PATHS:
        return coordinates
    large = np.flatnonzero(counts > MANY_PATHS)
    some, order = ranges(features[large], counts[large]), np.arange(len(is_hole))
    rank = _morton_codes(np.nan_to_num(xy[paths[some]], posinf=0, neginf=0), counts[large])
    shell = np.flatnonzero(~is_hole[some])[np.cumsum(~is_hole[some]) - 1]
    keys = rank, is_hole[some], shell, rank[shell], large.repeat(counts[large])
    order[some] = some[np.lexsort(keys)]
    return with_paths(coordinates, order)


def _morton_codes(xy: Floats, counts: Ints) -> NDArray[np.uint64]:
    """For runs of points, each within its own box: no feature's order depends on its batch."""
    starts = offsets(counts)[:-1]
    low, high = np.minimum.reduceat(xy / 2, starts), np.maximum.reduceat(xy / 2, starts)
    sides = np.maximum((high - low).max(axis=1), np.finfo(float).tiny).repeat(counts)
    cells = (xy / 2 - low.repeat(counts, axis=0)) / sides[:, None] * (2**32 - 1)
    column, row = cells.astype(np.uint64).T
    return np.asarray(spread_bits(column) << 1 | spread_bits(row))


def with_paths(coordinates: Coordinates, paths: Ints, then: Floats | None = None) -> Coordinates:
    """A copy that has these paths, in this order. The caller says whose they are.

    Vertices past the end of `xy` are in `then`.
    """
    first = coordinates.paths[paths]
    starts = offsets(coordinates.paths[paths + 1] - first)
    xy = _copied(coordinates.xy, coordinates.xy if then is None else then, first, starts)
    return coordinates._replace(xy=xy, paths=starts, is_hole=coordinates.is_hole[paths])


@kernel
def _copied(xy: Floats, then: Floats, first: Ints, starts: Ints) -> Floats:
    result = np.empty((starts[-1], 2))
    for path in range(len(first)):
        prefetch(xy, first[min(path + 4 * AHEAD, len(first) - 1)])
        source, i = (xy, first[path]) if first[path] < len(xy) else (then, first[path] - len(xy))
        for k in range(starts[path], starts[path + 1]):
            result[k, 0], result[k, 1], i = source[i, 0], source[i, 1], i + 1
    return result


def select(coordinates: Coordinates, which: Ints, then: Coordinates | None = None) -> Coordinates:
    """A copy of some features. Those past the last are among the features of `then`."""
    if then is not None:  # joined in all but their vertices, which are copied only once
        no_vertices = [each._replace(xy=each.xy[:0]) for each in (coordinates, then)]
        coordinates = concat_coordinates(no_vertices)._replace(xy=coordinates.xy)
    first = coordinates.features[which]
    counts = coordinates.features[which + 1] - first
    chosen = with_paths(coordinates, ranges(first, counts), then and then.xy)
    return chosen._replace(features=offsets(counts), dimensions=coordinates.dimensions[which])


@kernel
def boxes_of(coordinates: Coordinates) -> Floats:
    """NaN for a feature with no vertices."""
    xy, paths, features, _, _ = coordinates
    boxes = np.empty((len(features) - 1, 4))
    for k in range(len(boxes)):
        start, stop = paths[features[k]], paths[features[k + 1]]
        x0 = y0 = np.inf if stop > start else np.nan
        x1 = y1 = -x0
        for i in range(start, stop):
            x0, y0 = min(x0, xy[i, 0]), min(y0, xy[i, 1])
            x1, y1 = max(x1, xy[i, 0]), max(y1, xy[i, 1])
        boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3] = x0, y0, x1, y1
    return boxes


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
    owner = owners(coordinates.features)[starts]
    features = np.append(starts, len(coordinates.is_hole))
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
    """As Shapely's geometries; None for a feature with no paths."""
    counts, result = part_counts(coordinates), np.full(len(coordinates.dimensions), None)
    kinds = np.where(counts > 0, 2 * coordinates.dimensions + (counts > 1), -1)
    for kind in range(kinds.max(initial=-1) + 1):
        if len(these := np.flatnonzero(kinds == kind)):
            some = coordinates if len(these) == len(kinds) else select(coordinates, these)
            result[these] = _of_one_type(some, *divmod(kind, 2))
    return result


def _of_one_type(coordinates: Coordinates, dimension: int, multi: int) -> Geometries:
    xy, paths, features, _, is_hole = coordinates
    layout = [paths] if dimension else []
    if dimension == 2:
        layout.append(np.append(np.flatnonzero(~is_hole), len(is_hole)))
    if multi:
        layout.append(offsets(~is_hole)[features])
    kind = _TYPES[multi][dimension]
    return shapely.from_ragged_array(kind, np.ascontiguousarray(xy), tuple(layout) or None)


def starts_edge(coordinates: Coordinates) -> Mask:
    """Which vertices are not the last of their path."""
    return ~marked(coordinates.paths[1:] - 1, len(coordinates.xy))


def edges(coordinates: Coordinates) -> tuple[Ints, Ints]:
    """Every edge, and its feature."""
    is_edge = starts_edge(coordinates)
    return np.flatnonzero(is_edge), vertex_features(coordinates)[is_edge]


def edge_boxes(xy: Floats, edge: Ints) -> Floats:
    start, end = xy.take(edge, axis=0), xy.take(edge + 1, axis=0)
    return np.hstack([np.minimum(start, end), np.maximum(start, end)])


def reversed_paths(coordinates: Coordinates) -> Coordinates:
    return coordinates._replace(xy=_reversed(coordinates.xy, coordinates.paths))


@kernel
def _reversed(xy: Floats, paths: Ints) -> Floats:
    result = np.empty((paths[-1], 2))
    for path in range(len(paths) - 1):
        ends = paths[path] + paths[path + 1] - 1
        for i in range(paths[path], paths[path + 1]):
            result[i, 0], result[i, 1] = xy[ends - i, 0], xy[ends - i, 1]
    return result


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
