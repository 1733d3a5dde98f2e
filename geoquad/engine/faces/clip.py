"""Each left feature's part in the union of the right ones, made only where it is needed."""

from functools import partial

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, firsts
from geoquad.engine.faces.unions import naming, united
from geoquad.engine.overlaps import set_operations
from geoquad.engine.overlaps.kernels import candidate_pairs
from geoquad.engine.overlaps.predicates import pairs_where, relations
from geoquad.geometry import parts
from geoquad.geometry.ordinates import has_ordinates
from geoquad.geometry.overlay.lower import retraces
from geoquad.geometry.overlay.predicates import NO
from geoquad.geometry.overlay.union import collected, union_by_group
from geoquad.layer.prepare import Layer, Layers


def clipped(layers: Layers, shapes: Geometries) -> tuple[Ints, Geometries]:
    """The left features that meet the mask, and their parts in it. `shapes` have their heights."""
    result, left, mask = np.full(len(shapes), None), layers.left, layers.right
    points = shapely.get_type_id(shapes) == parts.POINT
    if points.any():
        inside = pairs_where(layers.between(left.only(np.flatnonzero(points)), mask), "intersects")[
            0
        ]
        result[inside] = shapes[inside]
    if (points | (left.dimensions < 0)).all():
        return _present(result)
    rest, partners = _take_inside(
        layers.between(left.only(np.flatnonzero(~points)), mask), shapes, result
    )
    if len(rest):
        union = _union(mask, partners)
        if union is not mask:
            rest, _ = _take_inside(layers.between(left.only(rest), union), shapes, result)
        _cut(layers.between(left.only(rest), union), shapes, result)
    return _present(result)


def _present(result: Geometries) -> tuple[Ints, Geometries]:
    rows = np.flatnonzero(shapely.is_geometry(result))
    return rows, result[rows]


def _take_inside(layers: Layers, shapes: Geometries, result: Geometries) -> tuple[Ints, Ints]:
    """Keep the features that lie well inside one of the mask's.

    Returns the others that may meet the mask, and those of its features that they may meet.
    """
    inside, several = np.zeros(len(shapes), bool), []
    for pairs in candidate_pairs(layers):
        found, usual = relations(layers, pairs)
        clear = usual & (found.contact == NO)
        inside[pairs[0, clear & found.all_inside[:, 0]]] = True
        several.append(pairs[:, ~clear | found.some_inside])
    left, right = np.concatenate(several, axis=1)
    lines = np.flatnonzero(inside & (layers.left.dimensions == 1))
    # As in GeoPandas, a stretch that a line retraces comes back once.
    inside[lines] = ~layers.pool.rowwise(partial(retraces, layers.left.edge_index), lines)
    result[inside] = shapes[inside]
    return np.unique(left[~inside[left]]), np.unique(right[~inside[left]])


def _union(mask: Layer, features: Ints) -> Layer:
    """Some of the mask's features as one feature, or as its single polygons."""
    if len(features) == 1:
        return mask
    group = np.zeros(len(features), np.int64)
    if (mask.dimensions[features] == 2).all() and not mask.has_extra_parts[features].any():
        return mask.derived(united(mask, features, group)[0])
    with naming(mask):
        return mask.derived(union_by_group(mask.geometries[features], group, 1, mask.pool))


def _cut(layers: Layers, shapes: Geometries, result: Geometries) -> None:
    deep = has_ordinates(shapes[layers.left.dimensions >= 0]).any()
    pairs = set_operations.meeting_pairs(layers, build=not deep)
    pieces, ask = pairs.polygons.copy(), ~pairs.plain | pairs.touch_elsewhere | deep
    own = (shapes, layers.right.geometries) if deep else None
    pieces[ask] = set_operations.intersections(layers, pairs.take(ask), own)
    met = shapely.is_geometry(pieces) & ~shapely.is_empty(pieces)
    pieces, left = pieces[met], pairs.left[met]
    result[left] = pieces

    # A feature's pieces in different polygons of a union meet at most in points, until rounded.
    several = ~(firsts(left) & firsts(left[::-1])[::-1])
    singles, owner = parts.explode(pieces[several])
    features, group = np.unique(left[several][owner], return_inverse=True)
    with naming(layers.left):
        result[features] = collected(singles, group, len(features))
