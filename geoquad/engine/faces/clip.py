"""Each left feature's part in the union of the right ones, made only where it is needed."""

from functools import partial

import numpy as np

from geoquad._arrays import Ints, Mask, firsts
from geoquad.engine.faces.unions import naming, united
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps import set_operations
from geoquad.engine.overlaps.predicates import pairs_where, relations
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.overlay.lower import retraces
from geoquad.geometry.overlay.predicates import NO
from geoquad.geometry.overlay.union import collected, union_by_group
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair


def clipped(layers: LayerPair, shapes: GeometryColumn) -> tuple[Ints, GeometryColumn]:
    """The left features that meet the mask, and their parts in it. `shapes` have their heights."""
    left, mask, points = layers.left, layers.right, shapes.types == parts.POINT
    keep = np.zeros(len(shapes), bool)
    if points.any():
        pairs = pairs_where(layers.between(left.only(np.flatnonzero(points)), mask), "intersects")
        keep[pairs[0]] = True
    rest = np.flatnonzero(~points & (left.dimensions >= 0))
    if len(rest):
        others = left.only(np.flatnonzero(~points))
        rest, partners = _keep_inside(layers.between(others, mask), keep)
    result = shapes.take(slice(None))
    if len(rest):
        union = _union(mask, partners)
        if union is not mask:
            rest, _ = _keep_inside(layers.between(left.only(rest), union), keep)
        features, pieces = _intersections(layers.between(left.only(rest), union), shapes)
        keep[features], result = True, result.replaced(features, pieces)
    return np.flatnonzero(keep), result.take(keep)


def _keep_inside(layers: LayerPair, keep: Mask) -> tuple[Ints, Ints]:
    """Mark in `keep` the features that lie well inside one of the mask's.

    Returns the others that may meet the mask, and those of its features that they may meet.
    """
    inside, several = np.zeros(len(keep), bool), []
    for pairs in candidate_pairs(layers):
        found, usual = relations(layers, pairs)
        clear = usual & (found.contact == NO)
        inside[pairs[0, clear & found.all_inside[:, 0]]] = True
        several.append(pairs[:, ~clear | found.some_inside])
    left, right = np.concatenate(several, axis=1)
    lines = np.flatnonzero(inside & (layers.left.dimensions == 1))
    # As in GeoPandas, a stretch that a line retraces comes back once.
    inside[lines] = ~layers.pool.rowwise(partial(retraces, layers.left.edge_index), lines)
    keep |= inside
    return np.unique(left[~inside[left]]), np.unique(right[~inside[left]])


def _union(mask: IndexedLayer, features: Ints) -> IndexedLayer:
    """Some of the mask's features as one feature, or as its single polygons."""
    if len(features) == 1:
        return mask
    group = np.zeros(len(features), np.int64)
    if (mask.dimensions[features] == 2).all() and not mask.has_extra_parts[features].any():
        return mask.derived(united(mask, features, group)[0])
    with naming(mask):
        return mask.derived(union_by_group(mask.geometries.shapely(features), group, 1, mask.pool))


def _intersections(layers: LayerPair, shapes: GeometryColumn) -> tuple[Ints, GeometryColumn]:
    """The left features that meet a mask whose features do not overlap, and their parts in it."""
    pairs = set_operations.meeting_pairs(layers, build=True)
    deep = shapes.has_z_or_m[pairs.left]
    ask = np.flatnonzero(~pairs.plain | pairs.touch_elsewhere | deep)
    own = (shapes, layers.right.geometries) if deep.any() else None
    by_geos = set_operations.intersections(layers, pairs.take(ask), own)
    met = ~pairs.only_touch
    met[ask] = parts.has_vertices(by_geos)
    pieces = pairs.polygons.replaced(ask, GeometryColumn.from_shapely(by_geos)).take(met)
    left = pairs.left[met]
    # A feature's pieces in different polygons of a union meet at most in points, until rounded.
    alone = firsts(left) & firsts(left[::-1])[::-1]
    singles, owner = parts.explode(pieces.shapely(~alone))
    features, group = np.unique(left[~alone][owner], return_inverse=True)
    with naming(layers.left):
        joined = GeometryColumn.from_shapely(collected(singles, group, len(features)))
    return np.append(left[alone], features), GeometryColumn.concat([pieces.take(alone), joined])
