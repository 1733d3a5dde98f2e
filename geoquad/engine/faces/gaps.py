"""Ground that features enclose between them, and that none covers."""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts, marked, sums_by_pair
from geoquad.engine.faces.decompose import polygonize, snapped_coordinates, tiles
from geoquad.engine.faces.unions import naming, without_piles
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry import parts
from geoquad.geometry.coordinates import Coordinates, coordinates_of, edges
from geoquad.geometry.overlay.boolean import difference
from geoquad.geometry.overlay.points import locate_each, locate_points
from geoquad.geometry.overlay.predicates import NO
from geoquad.geometry.overlay.union import union_by_group
from geoquad.geometry.tolerance import margins
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair


class Holes(NamedTuple):
    """The holes in the ground that a layer covers. Most are gaps."""

    polygons: Geometries
    left: Ints  # the feature with the longest stretch of its border, be it an island
    right: Ints  # the one with the next longest, or -1
    areas: Floats
    perimeters: Floats
    is_narrow: Mask
    is_gap: Mask


def find_holes(layers: LayerPair, narrow_width: float, is_coverage: bool = False) -> Holes:
    """Of the left layer. If it is known to be a valid coverage, it has no piles and no cracks.

    A hole that one feature draws is no gap, with or without islands. But a narrow one round an
    island is an enclave that fits badly.
    """
    layer, pool = layers.left, layers.pool
    if is_coverage:
        coordinates, meeting = layer.coordinates, np.hstack([*candidate_pairs(layers)])
    else:
        layer, _ = without_piles(layer, np.zeros(len(layer), np.int64))
        coordinates, meeting = snapped_coordinates(layer, layer.dimensions == 2, pool)
    ground = layers.between(layer).in_the_plane()

    def uncovered(features: Ints) -> Geometries:
        faces = polygonize(layer, coordinates, features)
        return faces.polygons[~faces.thin & ~marked(faces.face, len(faces.thin))]

    tasks = list(tiles(layer, meeting, np.inf))
    polygons = np.concatenate([np.empty(0, object), *pool.map(uncovered, tasks, "finding gaps")])
    polygons = np.concatenate([_without_islands(ground, polygons), _filled_holes(ground, tasks)])
    rings, every = coordinates_of(polygons), np.arange(len(polygons))
    left, right, one_sided = _neighbours(layers, rings)
    areas, perimeters = layers.ruler.areas(rings, every), layers.ruler.lengths(rings, every)
    is_narrow = 2 * areas < narrow_width * perimeters
    is_gap = ~one_sided | (is_narrow & (np.diff(rings.features) > 1))
    return Holes(polygons, left, right, areas, perimeters, is_narrow, is_gap)


def find_gaps(layers: LayerPair, narrow_width: float) -> Holes:
    """Those that are gaps, in the order of their neighbours."""
    holes = find_holes(layers, narrow_width)
    order = np.lexsort((-holes.areas, holes.right, holes.left))
    return Holes._make(column[order[holes.is_gap[order]]] for column in holes)


def features_beside(layer: IndexedLayer, xy: Floats, edge: Ints) -> Ints:
    """`(2, n)`: some edges of holes, and each feature across them. None has only part of one."""
    middles, index = (xy[edge] + xy[edge + 1]) / 2, layer.edge_index
    pairs = locate_points(np.tile(middles, 2), index, layer.of_dimension(2).unprojected_tree).unsure
    # In a hairline both sides are within rounding. A step outwards leaves the far one behind.
    contested = np.flatnonzero(np.bincount(pairs[0])[pairs[0]] > 1)
    row, feature = pairs[:, contested]
    dx, dy = (xy[edge[row] + 1] - xy[edge[row]]).T
    steps = np.c_[dy, -dx] * (2 * margins(layer.boxes[feature]) / np.hypot(dx, dy))[:, None]
    is_far = locate_each(middles[row] + steps, index, feature) == NO
    return np.delete(pairs, contested[is_far], axis=1)


def _filled_holes(layers: LayerPair, tasks: list[Ints]) -> Geometries:
    """What is left open of the holes of features whose borders meet no other's."""
    alone = ~marked(np.concatenate([np.empty(0, np.int64), *tasks]), len(layers.left))
    alone &= np.diff(layers.left.edge_index.features) > 1
    singles, _ = parts.explode(layers.left.main_parts.shapely(alone))
    rings, polygon = shapely.get_rings(singles, return_index=True)
    return _without_islands(layers, shapely.polygons(rings[~firsts(polygon)]))


def _without_islands(layers: LayerPair, polygons: Geometries) -> Geometries:
    """Take out features that lie in a face without meeting its border, and what they enclose."""
    layer = layers.left
    found, _ = exact_overlaps(layers.between(layer.derived(polygons), layer), OverlapOptions())
    if not len(found.left):
        return polygons
    holding, group = np.unique(found.left, return_inverse=True)
    with naming(layer):
        islands = union_by_group(found.geometry.shapely(), group, len(holding), layer.pool)
        pieces, owner = parts.explode(difference(polygons[holding], islands))
    outermost = (shapely.bounds(pieces) == shapely.bounds(polygons[holding])[owner]).all(axis=1)
    return np.concatenate([np.delete(polygons, holding), pieces[outermost]])


def _neighbours(layers: LayerPair, rings: Coordinates) -> tuple[Ints, Ints, Mask]:
    """The two features with most of each border, and whether one has all of the outer ring."""
    edge, hole = edges(rings)
    lengths = np.hypot(*(rings.xy[edge + 1] - rings.xy[edge]).T)
    on_shell = np.where(rings.is_hole.repeat(np.diff(rings.paths) - 1), 0, lengths)
    count = len(rings.dimensions)
    around = np.bincount(hole, on_shell, count)

    row, feature = features_beside(layers.left, rings.xy, edge)
    whose, _, of_shell = sums_by_pair(hole[row], feature, on_shell[row])
    one_sided = marked(whose[of_shell >= around[whose] * (1 - 1e-9)], count)
    hole, feature, shared = sums_by_pair(hole[row], feature, lengths[row])
    order = np.lexsort((feature, -shared, hole))
    best, rest = order[firsts(hole[order])], order[~firsts(hole[order])]
    second = rest[firsts(hole[rest])]
    left, right = np.full((2, count), -1)
    left[hole[best]], right[hole[second]] = feature[best], feature[second]
    return left, right, one_sided
