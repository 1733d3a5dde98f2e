"""How much of each left feature the right polygons cover, with no ground counted twice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask, boxes_meet, concat_columns, sums_by_pair
from geoquad.engine.faces.unions import united, without_piles
from geoquad.engine.overlaps import tolerant
from geoquad.engine.overlaps.exact import exact_overlaps, overlaps_among
from geoquad.engine.overlaps.lines import lines_covered
from geoquad.engine.overlaps.rows import OverlapOptions, OverlapRows
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.groups import components, grouped_tree, pairs_in_groups
from geoquad.geometry.overlay.substrings import concat_substrings
from geoquad.geometry.tolerance import AREA_TOLERANCE, too_thin, with_margins
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

NEARLY = 1e-6  # of a zone; no ruler's measures of its pieces add up to further than this from it


class Covered(NamedTuple):
    """Rows of a zone and a class that meet."""

    zone: Ints
    kind: Ints
    size: Floats  # an area, or for a line a length


def covered(
    layers: LayerPair, kinds: Ints, found: OverlapRows | None = None, tolerance: float = 0.0
) -> Covered:
    """One row for each zone and class, in that order. `kinds` numbers each right feature's class.

    A zone that is wholly covered has exactly its own size. `found` is `pieces(layers)`, if that is
    at hand. Right lines cover the left lines that run within a `tolerance` of them.
    """
    rows = _summed(layers, kinds, found, tolerance)
    whole = layers.sizes(layers.left, rows.zone)
    size = np.minimum(rows.size, whole)
    nearly = np.flatnonzero((size < whole) & (size > whole * (1 - NEARLY)))
    is_whole = _is_all(layers, rows.zone[nearly], size[nearly] / whole[nearly])
    if layers.ruler.name != "planar" and not is_whole.all():
        # On the ellipsoid, a gap of a hectare in a country is within the error of the measures.
        unsure = nearly[~is_whole]
        is_whole[~is_whole] = _is_all_in_the_plane(
            layers, kinds, rows.zone[unsure], rows.kind[unsure]
        )
    size[nearly[is_whole]] = whole[nearly[is_whole]]
    return rows._replace(size=size)


def covered_by_any(
    layers: LayerPair, covers: Sequence[IndexedLayer], each: Covered, tolerance: float = 0.0
) -> Floats:
    """For every zone, how much of it some layers cover together, given what `each` class does."""
    zones, sizes = layers.left, np.zeros(len(layers.left))
    np.maximum.at(sizes, each.zone, each.size)
    shared = np.flatnonzero(np.bincount(each.zone, minlength=len(zones)) > 1)
    shared = shared[sizes[shared] < layers.sizes(zones, shared)]
    if not len(shared):
        return sizes
    zones = zones.only(shared)
    cover = covers[0]
    if len(covers) > 1:
        near = [_candidates(layers.between(zones, layer), tolerance) for layer in covers]
        cover = cover.derived(GeometryColumn.concat(near))
    alike = np.zeros(len(cover), np.int64)
    together = covered(layers.between(zones, cover), alike, tolerance=tolerance)
    sizes[together.zone] = np.maximum(sizes[together.zone], together.size)
    return sizes


def _candidates(layers: LayerPair, tolerance: float) -> GeometryColumn:
    """The right features whose boxes meet a left one's, or for lines come that close."""
    is_near = np.zeros(len(layers.right), bool)
    for pairs in tolerant.candidates(layers, tolerance):
        is_near[pairs[1]] = True
    return layers.right.main_parts.take(np.flatnonzero(is_near))


def _is_all(layers: LayerPair, zone: Ints, share: Floats) -> Mask:
    """Whether the rest of each of some left features is no more than rounding leaves."""
    plane, zones = layers.in_the_plane(), layers.left
    rest = (1 - share) * plane.sizes(zones, zone)
    # A line's border is its two ends.
    outline = np.where(zones.dimensions[zone] == 2, plane.perimeters(zones, zone), 2)
    return (1 - share <= AREA_TOLERANCE) | too_thin(rest, outline, zones.boxes[zone])


def _is_all_in_the_plane(layers: LayerPair, kinds: Ints, zone: Ints, kind: Ints) -> Mask:
    plane = layers.in_the_plane().between(layers.left.only(np.unique(zone)), layers.right)
    rows, count = _summed(plane, kinds, None), int(kinds.max()) + 1
    is_all = _is_all(plane, rows.zone, rows.size / plane.sizes(plane.left, rows.zone))
    return np.isin(zone * count + kind, (rows.zone * count + rows.kind)[is_all])


def _summed(
    layers: LayerPair, kinds: Ints, found: OverlapRows | None, tolerance: float = 0.0
) -> Covered:
    zones, count = layers.left, int(kinds.max(initial=0)) + 1
    # Cover that overlaps itself gives way to its union: first the piles, then what is left.
    cover, own = without_piles(near_part := _near(layers.right, zones), kinds)
    rows = []
    if 1 in zones.kinds:
        beside = tolerant.stretches_along(layers, tolerance) if tolerance else concat_substrings([])
        beside = beside._replace(owner=kinds[beside.owner])
        along = lines_covered(layers.between(zones.of_dimension(1), cover), own, beside)
        rows.append(Covered(along.line, along.zone, along.length))
        zones = zones.of_dimension(2)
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
    zone, kind, size = concat_columns(rows)
    return Covered(*sums_by_pair(zone, kind, size))


def pieces(layers: LayerPair) -> OverlapRows:
    """The overlaps that take some of a left polygon's area."""
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=False))
    return found.take(found.dimension == layers.left.dimensions[found.left])


def _near(layer: IndexedLayer, other: IndexedLayer) -> IndexedLayer:
    """Only the polygons whose boxes meet the other layer's extent."""
    near = boxes_meet(with_margins(layer.boxes), other.extent) & (layer.dimensions != 1)
    return layer.only(np.flatnonzero(near))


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
