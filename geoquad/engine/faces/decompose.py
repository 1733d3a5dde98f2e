"""Cut a layer's polygons into faces, a neighbourhood at a time, and find whose each face is."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask, marked, offsets, ranges
from geoquad._threads import ONE_THREAD, Pool, grouped_spans, weighted_spans
from geoquad.errors import GeometryError
from geoquad.geometry.coordinates import Coordinates, coordinates_of, select, vertex_counts
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.groups import components
from geoquad.geometry.overlay.area import BORDERS, classify_pairs
from geoquad.geometry.overlay.borders import near_misses
from geoquad.geometry.overlay.noding import faces_of, linework, snap_edges
from geoquad.geometry.overlay.points import locate_points
from geoquad.geometry.overlay.predicates import APART
from geoquad.geometry.overlay.robust import first_right
from geoquad.geometry.tolerance import width_tolerance
from geoquad.index.build import build, build_some
from geoquad.index.join import all_pairs, pair_batches
from geoquad.layer.indexed import IndexedLayer

TILE = 4_000  # vertices; small groups of features are packed into tasks of about this size
LARGEST_GROUP = 400_000  # vertices; a larger group of overlapping features is split by place
SPLIT_TILE = 40_000

Result = TypeVar("Result")


class Faces(NamedTuple):
    """The faces of one tile, and a row for each face and feature that holds it."""

    polygons: Geometries
    thin: Mask  # for each face, whether it is noise
    face: Ints  # ascending, and then by feature
    feature: Ints


def with_rounding_margins(shapes: EdgeIndex) -> EdgeIndex:
    """With boxes that meet wherever only rounding parts the features."""
    margin = width_tolerance(np.nan_to_num(shapes.boxes))[:, None]
    return shapes._replace(boxes=shapes.boxes + margin * np.array([-1, -1, 1, 1]))


def snapped_coordinates(layer: IndexedLayer, used: Mask, pool: Pool) -> tuple[Coordinates, Ints]:
    """The layer with no cracks between the `used` features, and the pairs whose borders meet."""
    shapes, misses, meeting = with_rounding_margins(layer.edge_index), [], []
    for pairs in pair_batches(build_some(shapes.boxes, used), None, pool):

        def work(rows: slice, pairs: Ints = pairs) -> tuple[Ints, Ints]:
            found = classify_pairs(shapes, shapes, pairs[0, rows], pairs[1, rows], BORDERS)
            return near_misses(shapes, found), pairs[:, rows][:, found.verdicts != APART]

        for some, met in pool.map(work, pool.shares(pairs.shape[1], most=4096), "finding borders"):
            misses.append(some)
            meeting.append(met)
    return snap_edges(shapes.coordinates, np.concatenate(misses)), np.concatenate(meeting, axis=1)


def tiles(layer: IndexedLayer, pairs: Ints, largest: float) -> Iterator[Ints]:
    """The features in `pairs`, in tasks. Linked ones stay together, up to `largest` vertices."""
    rank = np.empty(len(layer), np.int64)
    rank[layer.tree.ids] = np.arange(len(layer.tree.ids))
    group = components(len(layer), rank[pairs[0]], rank[pairs[1]])
    linked = np.flatnonzero(np.bincount(rank[pairs].ravel()))
    linked = linked[np.argsort(group[linked], kind="stable")]
    features = layer.tree.ids[linked]
    weights = vertex_counts(layer.coordinates)[features]
    for rows in grouped_spans(group[linked], weights, TILE):
        budget = SPLIT_TILE if weights[rows].sum() > largest else np.inf
        pieces = weighted_spans(weights[rows], budget)
        yield from (features[rows][part] for part in pieces if part.stop)


def polygonize(
    layer: IndexedLayer, coordinates: Coordinates, features: Ints, own: Mask | None = None
) -> Faces:
    """The faces of some features' snapped boundaries. Each `own` feature must add up from them.

    `features` then ascend. With no `own`, only the edges with no polygon across them are used.
    """
    lines = linework(select(coordinates, features), outlines_only=own is None)
    shapes = layer.edge_index
    width = float(width_tolerance(shapes.boxes[features]).max())

    def attempt(grid: float | None, factor: float) -> Faces | None:
        polygons = faces_of(lines, grid)
        pieces = index_edges(coordinates_of(polygons))
        if own is None:  # faces span many features, so each has only to be covered by some
            face, k = all_pairs(build(pieces.boxes), tree, ONE_THREAD)
            inside = classify_pairs(pieces, shapes, face, k).areas
            holds = np.bincount(face, inside, len(polygons))[face] > pieces.areas[face] / 2
            face, k = face[holds], k[holds]
        else:
            probes = shapely.bounds(shapely.point_on_surface(polygons))
            (face, k), (near, j), _ = locate_points(probes, shapes, tree)
            holds = classify_pairs(pieces, shapes, near, j).areas > pieces.areas[near] / 2
            face, k = np.concatenate([face, near[holds]]), np.concatenate([k, j[holds]])
            place, areas = np.searchsorted(features, k), shapes.areas[features]
            lost = areas - np.bincount(place, pieces.areas[face], len(features))
            allowed = width * (1 + factor) * shapes.lengths[features] + 1e-9 * areas
            if (np.abs(lost) > allowed)[own].any():
                return None
        face, k = np.divmod(np.sort(face * len(layer) + k), len(layer))
        return Faces(polygons, pieces.is_sliver, face, k)

    tree = build(shapes.boxes[features])
    tree = tree._replace(ids=features[tree.ids])
    if (faces := first_right(attempt, width)) is not None:
        return faces
    raise GeometryError(
        f"{layer.source.name}: GEOS cannot cut features {layer.source.named(features)} along "
        "their borders. Round their coordinates a little, with set_precision()."
    )


def decompose(
    layer: IndexedLayer, pairs: Ints, pool: Pool, use: Callable[[Faces, Ints], Result]
) -> list[Result]:
    """`use(faces, own)` for tiles that between them own each feature of the `pairs` once."""
    if not pairs.size:
        return []
    coordinates, _ = snapped_coordinates(layer, marked(pairs.ravel(), len(layer)), pool)
    source, target = pairs.ravel(), pairs[::-1].ravel()
    neighbours = target[np.argsort(source, kind="stable")]
    degree = np.bincount(source, minlength=len(layer))
    starts = offsets(degree)

    def work(members: Ints) -> Result:
        features = np.union1d(members, neighbours[ranges(starts[members], degree[members])])
        return use(polygonize(layer, coordinates, features, np.isin(features, members)), members)

    return pool.map(work, list(tiles(layer, pairs, LARGEST_GROUP)), "cutting")
