"""Cut a large polygon once for each cluster of its small neighbours.

GEOS walks the whole of the larger shape in every call. With m neighbours in about √m clusters,
the cuts and the calls each cost √m walks, and not m.
"""

import math

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, ranges
from geoquad.geometry import parts
from geoquad.geometry.edge_index import EdgeIndex
from geoquad.geometry.overlay import robust
from geoquad.geometry.overlay.area import enclose_edges
from geoquad.geometry.validity import is_valid
from geoquad.index.build import CHILDREN, START, STOP, build
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

LARGE = 32  # runs of edges: about 500 vertices
CROWD = 8  # neighbours; with fewer, a cut does not pay
PADDING = math.pi / 1000  # of a cut's size, so that it falls on no round coordinate


def local_geometries(
    layers: LayerPair, left: Ints, right: Ints, all_parts: bool = False
) -> tuple[Geometries, Geometries]:
    """For each pair, geometries that are the features' own, bit for bit, where their boxes meet.

    A mixed collection is given as its main parts, unless `all_parts`.
    """
    a, b = layers.left, layers.right
    both = []
    for layer, own, other, theirs in (a, left, b, right), (b, right, a, left):
        geometries = (layer.geometries if all_parts else layer.main_parts).shapely(own)
        runs, their_runs = layer.edge_index.run_count[own], other.edge_index.run_count[theirs]
        plain = (layer.dimensions[own] == 2) & ~layer.has_extra_parts[own]
        large = plain & (runs > LARGE + 4 * their_runs)
        large[large] = np.bincount(own[large])[own[large]] >= CROWD
        if large.any():
            windows = other.boxes[theirs[large]]
            geometries[large] = _within_windows(layers, layer, own[large], windows)
        both.append(parts.unprepared(geometries))
    return both[0], both[1]


def frames_around(index: EdgeIndex, features: Ints, boxes: Floats) -> Geometries:
    """Rectangles to cut features to. A cut edge shifts a little, so none in `boxes` may be cut."""
    boxes = boxes.copy()
    enclose_edges(index, features, boxes)
    padding = PADDING * (boxes[:, 2:] - boxes[:, :2]).max(axis=1) + 1e-9 * np.abs(boxes).max(axis=1)
    return shapely.box(*(boxes + padding[:, None] * np.array([-1, -1, 1, 1])).T)


def _within_windows(
    layers: LayerPair, layer: IndexedLayer, features: Ints, windows: Floats
) -> Geometries:
    tile_of, tiles, owners = np.empty(len(features), np.int64), [], []
    order = np.argsort(features, kind="stable")
    count = 0
    for rows in np.split(order, np.flatnonzero(np.diff(features[order])) + 1):
        tree = build(windows[rows], capacity=CROWD + 4 * math.isqrt(len(rows)))
        leaves = tree.links[:, CHILDREN] == 0
        start, stop = tree.links[leaves, START], tree.links[leaves, STOP]
        members = rows[tree.ids[ranges(start, stop - start)]]
        tile_of[members] = np.repeat(count + np.arange(len(start)), stop - start)
        tiles.append(tree.bounds[leaves])
        owners.append(np.full(len(start), features[rows[0]]))
        count += len(start)

    owner = np.concatenate(owners)
    frames = frames_around(layer.edge_index, owner, np.concatenate(tiles))
    uncut = layer.main_parts.shapely(owner)

    def clip_batch(rows: slice) -> Geometries:
        clipped = robust.attempt(shapely.intersection, uncut[rows], frames[rows])
        pieces = parts.of_dimension(clipped, 2)
        return np.where(is_valid(pieces), pieces, uncut[rows])

    tasks = layers.pool.shares(count, least=1)
    return np.concatenate(layers.pool.map(clip_batch, tasks, "cutting"))[tile_of]
