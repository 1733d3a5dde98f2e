"""Pairs with a collection of mixed dimensions.

Each feature is taken apart into members: its points, its lines and its polygons. Those are compared
like any features, and their overlaps are put together again.
"""

from collections.abc import Callable

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask, boxes_meet
from geoquad.engine.overlaps.rows import (
    CONTAINS,
    TOUCHES,
    OverlapOptions,
    OverlapRows,
    measured_rows,
    relation_of,
)
from geoquad.geometry import parts
from geoquad.geometry.tolerance import with_margins
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

Compare = Callable[[LayerPair, Ints], OverlapRows]  # `(2, k)` pairs, with geometry and touches


def overlaps_by_members(
    layers: LayerPair, left: Ints, right: Ints, options: OverlapOptions, compare: Compare
) -> OverlapRows:
    (a, ours), (b, theirs) = _members(layers.left, left), _members(layers.right, right)
    pair, i, j = _meeting(a, b, ours, theirs)
    found = compare(layers.between(a, b), np.stack([i, j]))
    order = np.argsort(keys := i * len(b) + j)
    pair = pair[order[np.searchsorted(keys[order], found.left * len(b) + found.right)]]

    covers = [
        _are_covered(layers, b, theirs, pair, found, compare),
        _are_covered(layers, a, ours, pair, found.swapped(), compare),
    ]
    meet = np.bincount(pair, found.relation != TOUCHES, len(left)) > 0
    relation = np.where(meet, relation_of(np.stack(covers, axis=1)), TOUCHES)
    pieces = _highest(found.geometry.shapely(), pair, len(left))
    rows = np.flatnonzero(shapely.is_geometry(pieces) & (meet | options.touching))
    return measured_rows(
        left[rows], right[rows], relation[rows], pieces[rows], layers.ruler, options
    )


def _members(layer: IndexedLayer, features: Ints) -> tuple[IndexedLayer, Ints]:
    """A layer of members, and `(n, 3)` positions in it, by dimension. Some of those are empty."""
    distinct, places = np.unique(features, return_inverse=True)
    members = [parts.of_dimension(layer.geometries.shapely(distinct), k) for k in range(3)]
    return layer.derived(np.stack(members, axis=1).ravel()), 3 * places[:, None] + np.arange(3)


def _meeting(a: IndexedLayer, b: IndexedLayer, ours: Ints, theirs: Ints) -> tuple[Ints, Ints, Ints]:
    """The pair, and the two members, wherever the boxes of those meet."""
    i, j = ours.repeat(3, axis=1), np.tile(theirs, 3)
    meet = boxes_meet(with_margins(a.boxes)[i], with_margins(b.boxes)[j])
    return np.nonzero(meet)[0], i[meet], j[meet]


def _highest(pieces: Geometries, group: Ints, count: int) -> Geometries:
    """Each group's parts of highest dimension as one geometry, with no point twice; or None."""
    result = parts.highest(parts.bundled(pieces, group, count))
    points = shapely.get_type_id(result) == parts.MULTIPOINT
    result[points] = parts.highest(shapely.extract_unique_points(result[points]))
    return result


def _are_covered(
    layers: LayerPair,
    inner: IndexedLayer,
    members: Ints,
    pair: Ints,
    found: OverlapRows,
    compare: Compare,
) -> Mask:
    """For each pair, whether the overlaps hold all of its right `members`."""
    held = (inner.dimensions[members] < 0).ravel()
    place = 3 * pair + found.right % 3
    held[place[found.relation & CONTAINS > 0]] = True

    # Lines and points may lie on a border, or in several members of the other feature.
    partly = ~held[place] & (found.dimension == found.right % 3) & (found.dimension < 2)
    if partly.any():
        places, group = np.unique(place[partly], return_inverse=True)
        shared = inner.derived(_highest(found.geometry.shapely(partly), group, len(places)))
        pairs = np.stack([np.arange(len(places)), members.ravel()[places]])
        again = compare(layers.between(shared, inner), pairs)
        held[places[again.left[again.relation & CONTAINS > 0]]] = True
    return np.asarray(held.reshape(-1, 3).all(axis=1))
