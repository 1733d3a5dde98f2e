"""Ground that features enclose between them, and that none covers."""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts, marked
from geoquad.engine.faces.decompose import (
    polygonize,
    snapped_coordinates,
    tiles,
    with_rounding_margins,
)
from geoquad.engine.faces.unions import naming, without_piles
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry import parts
from geoquad.geometry.overlay.area import BORDERS, classify_pairs
from geoquad.geometry.overlay.boolean import difference
from geoquad.geometry.overlay.borders import borders
from geoquad.geometry.overlay.union import union_by_group
from geoquad.index.build import build, build_some
from geoquad.index.join import all_pairs
from geoquad.layer.pairing import LayerPair


class Gaps(NamedTuple):
    polygons: Geometries
    left: Ints  # the feature with the longest stretch of its border
    right: Ints  # the one with the next longest, or -1
    areas: Floats
    perimeters: Floats


def counts_as_gap(faces: Geometries, one_sided: Mask, narrow: Mask) -> Mask:
    """Which uncovered faces are gaps.

    A hole that one feature draws is none, with or without islands. But a `narrow` one round an
    island is an enclave that fits badly.
    """
    return ~one_sided | (narrow & (shapely.get_num_interior_rings(faces) > 0))


def find_gaps(layers: LayerPair, sliver_width: float) -> Gaps:
    """The gaps of the left layer."""
    pool = layers.pool
    layer, _ = without_piles(layers.left, np.zeros(len(layers.left), np.int64))
    ground = layers.between(layer).in_the_plane()
    coordinates, meeting = snapped_coordinates(layer, layer.dimensions == 2, pool)

    def uncovered(features: Ints) -> Geometries:
        faces = polygonize(layer, coordinates, features)
        return faces.polygons[~faces.thin & ~marked(faces.face, len(faces.thin))]

    tasks = list(tiles(layer, meeting, np.inf))
    polygons = np.concatenate([np.empty(0, object), *pool.map(uncovered, tasks, "finding gaps")])
    polygons = np.concatenate([_without_islands(ground, polygons), _filled_holes(ground, tasks)])
    left, right, one_sided = _neighbours(layers, polygons)
    pieces, every = layer.derived(polygons), np.arange(len(polygons))
    areas, perimeters = layers.sizes(pieces, every), layers.perimeters(pieces, every)
    is_gap = counts_as_gap(polygons, one_sided, 2 * areas < sliver_width * perimeters)
    order = np.lexsort((-areas, right, left))
    order = order[is_gap[order]]
    return Gaps(polygons[order], left[order], right[order], areas[order], perimeters[order])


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


def _neighbours(layers: LayerPair, polygons: Geometries) -> tuple[Ints, Ints, Mask]:
    """The two features with most of each outer ring, and whether the first has all of it."""
    layer, pool = layers.left, layers.pool
    rings = with_rounding_margins(
        layer.derived(shapely.polygons(shapely.get_exterior_ring(polygons))).edge_index
    )
    tree = build_some(layer.boxes, layer.dimensions == 2)
    gap, feature = all_pairs(build(rings.boxes), tree, pool)

    def shared_length(i: Ints, j: Ints) -> Floats:
        found = classify_pairs(rings, layer.edge_index, i, j, BORDERS)
        lines, _ = borders(rings, layer.edge_index, found)
        return np.nan_to_num(shapely.length(lines))

    length = pool.rowwise(shared_length, gap, feature, label="finding borders")
    order = np.lexsort((feature, -length, gap))
    order = order[length[order] > 0]
    best = order[firsts(gap[order])]
    rest = order[~firsts(gap[order])]
    second = rest[firsts(gap[rest])]
    left, right = np.full((2, len(polygons)), -1)
    left[gap[best]], right[gap[second]] = feature[best], feature[second]
    one_sided = np.zeros(len(polygons), bool)
    one_sided[gap[best]] = length[best] >= rings.lengths[gap[best]] * (1 - 1e-9)
    return left, right, one_sided
