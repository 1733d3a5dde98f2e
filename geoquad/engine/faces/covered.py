"""How much of each left feature the right polygons cover, with no ground counted twice."""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad.crs.range import extent_of
from geoquad.engine.faces.unions import united, without_piles
from geoquad.engine.overlaps.exact import exact_overlaps, overlaps_among
from geoquad.engine.overlaps.lines import lines_covered
from geoquad.engine.overlaps.rows import OverlapOptions, OverlapRows
from geoquad.geometry.groups import components, grouped_tree, pairs_in_groups
from geoquad.geometry.tolerance import with_margins
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair


class Covered(NamedTuple):
    """Rows of a zone and a class that meet."""

    zone: Ints
    kind: Ints
    size: Floats  # an area, or for a line a length


def covered(layers: LayerPair, kinds: Ints, found: OverlapRows | None = None) -> Covered:
    """One row for each zone and class, in that order. `kinds` numbers each right feature's class.

    `found` is `pieces(layers)`, if that is at hand.
    """
    zones, count = layers.left, int(kinds.max(initial=0)) + 1
    # Cover that overlaps itself gives way to its union: first the piles, then what is left.
    cover, own = without_piles(near_part := _near(layers.right, zones), kinds)
    rows = []
    if len(lines := np.flatnonzero(zones.dimensions == 1)):
        along = lines_covered(layers.between(zones.only(lines), cover), own)
        rows.append(Covered(along.line, along.zone, along.length))
        zones = zones.only(np.flatnonzero(zones.dimensions == 2))
    if found is None or cover is not near_part:
        found = pieces(layers.between(zones, cover))
    _, group, members = np.unique(
        found.left * count + own[found.right], return_inverse=True, return_counts=True
    )
    linked, group = _overlapping(layers, cover, own, found.right[members[group] > 1])
    found = found.take(~np.isin(found.right, linked))
    rows.append(Covered(found.left, own[found.right], found.size))
    if len(linked):
        singles, first = united(cover, linked, group, overlapping=True)
        more = pieces(layers.between(zones, cover.derived(singles)))
        rows.append(Covered(more.left, own[first][more.right], more.size))
    zone, kind, size = map(np.concatenate, zip(*rows, strict=True))
    keys, group = np.unique(zone * count + kind, return_inverse=True)
    return Covered(keys // count, keys % count, np.bincount(group, size, len(keys)).astype(float))


def pieces(layers: LayerPair) -> OverlapRows:
    """The overlaps that take some of a left polygon's area."""
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=False))
    return found.take(found.dimension == layers.left.dimensions[found.left])


def _near(layer: IndexedLayer, other: IndexedLayer) -> IndexedLayer:
    """Only the features whose boxes meet the other layer's extent."""
    boxes, extent = with_margins(layer.boxes), extent_of(other.boxes)
    near = ((boxes[:, :2] <= extent[2:]) & (boxes[:, 2:] >= extent[:2])).all(axis=1)
    return layer if near.all() else layer.only(np.flatnonzero(near))


def _overlapping(
    layers: LayerPair, cover: IndexedLayer, kinds: Ints, features: Ints
) -> tuple[Ints, Ints]:
    """Those of some features that overlap another of their class, and each one's linked group."""
    if not len(features):
        return features, features
    plane, group = layers.between(cover).in_the_plane(), np.full(len(cover), -1)
    group[features] = kinds[features]
    links = [
        np.stack(overlaps_among(plane, i, j, OverlapOptions(geometry=False))[:2])
        for i, j in pairs_in_groups(grouped_tree(cover.boxes, group), group, cover.pool)
    ]
    first, second = np.concatenate(links, axis=1)
    linked = np.union1d(first, second)
    return linked, components(len(cover), first, second)[linked]
