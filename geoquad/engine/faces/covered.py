"""How much of each left feature the right polygons cover, with no ground counted twice."""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, firsts, owners
from geoquad.crs.range import extent_of
from geoquad.engine.faces.decompose import welded
from geoquad.engine.faces.unions import united, without_piles
from geoquad.engine.overlaps.exact import exact_overlaps, overlaps_among
from geoquad.engine.overlaps.kernels import Verdicts, candidate_pairs, run_kernels
from geoquad.engine.overlaps.rows import OverlapOptions, OverlapRows
from geoquad.geometry import parts
from geoquad.geometry.coordinates import geometries_of
from geoquad.geometry.groups import components
from geoquad.geometry.overlay.predicates import APART, CROSSING, NESTED
from geoquad.layer.prepare import Layer, Layers


class Covered(NamedTuple):
    """Rows of a zone and a class that meet."""

    zone: Ints
    kind: Ints
    size: Floats  # an area, or for a line a length


def covered(layers: Layers, kinds: Ints, found: OverlapRows | None = None) -> Covered:
    """One row for each zone and class, in that order. `kinds` numbers each right feature's class.

    `found` is `pieces(layers)`, if that is at hand.
    """
    zones, count = layers.left, int(kinds.max(initial=0)) + 1
    # Cover that overlaps itself gives way to its union: first the piles, then what is left.
    cover, origin = without_piles(near_part := _near(layers.right, zones), kinds)
    if found is None or cover is not near_part:
        found = pieces(layers.between(zones, cover))
    own = kinds[origin]
    _, group, members = np.unique(
        found.left * count + own[found.right], return_inverse=True, return_counts=True
    )
    linked, group = _overlapping(layers, cover, own, found.right[members[group] > 1])
    covers = [(cover, own)]
    found = found.take(~np.isin(found.right, linked))
    rows = [Covered(found.left, own[found.right], found.size)]
    if len(linked):
        singles, first = united(cover, linked, group)
        rest = cover.only(np.setdiff1d(cover.tree.ids, linked, assume_unique=True))
        covers = [(rest, own), (cover.derived(geometries_of(singles)), own[first])]
        more = pieces(layers.between(zones, covers[1][0]))
        rows.append(Covered(more.left, covers[1][1][more.right], more.size))

    # The rounded corners of a union take its border off a line that runs along it.
    if len(lines := along_borders(layers, [each for each, _ in covers])):
        rows = [Covered._make(x[~np.isin(each.zone, lines)] for x in each) for each in rows]
        rows.append(_line_by_line(layers.between(zones.only(lines), layers.right), kinds, count))
    zone, kind, size = map(np.concatenate, zip(*rows, strict=True))
    keys, group = np.unique(zone * count + kind, return_inverse=True)
    return Covered(keys // count, keys % count, np.bincount(group, size, len(keys)).astype(float))


def pieces(layers: Layers, touching: bool = False) -> OverlapRows:
    """The overlaps that take some of a left feature's area, or of a line's length."""
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=touching, touching=touching))
    return found.take(found.dimension == layers.left.dimensions[found.left])


def _near(layer: Layer, other: Layer) -> Layer:
    """Only the features whose boxes meet the other layer's extent."""
    boxes, extent = layer.edge_index.boxes, extent_of(other.edge_index.boxes)
    near = ((boxes[:, :2] <= extent[2:]) & (boxes[:, 2:] >= extent[:2])).all(axis=1)
    return layer if near.all() else layer.only(np.flatnonzero(near))


def _overlapping(layers: Layers, cover: Layer, kinds: Ints, features: Ints) -> tuple[Ints, Ints]:
    """Those of some features that overlap another of their class, and each one's linked group."""
    if not len(features):
        return features, features
    some, links = layers.between(cover.only(features)).in_the_plane(), []
    for pairs in candidate_pairs(some):
        i, j = pairs[:, kinds[pairs[0]] == kinds[pairs[1]]]
        links.append(np.stack(overlaps_among(some, i, j, OverlapOptions(geometry=False))[:2]))
    first, second = np.concatenate(links, axis=1)
    ids = some.left.tree.ids
    linked = ids[np.isin(ids, [first, second])]
    return linked, components(len(cover), first, second)[linked]


def along_borders(layers: Layers, covers: list[Layer]) -> Ints:
    """The lines among the zones that run along a border of the cover, or may."""
    lines, found = np.flatnonzero(layers.left.dimensions == 1), [np.empty(0, np.int64)]

    def use(some: Verdicts) -> Ints:
        return some.left[some.touches | ~np.isin(some.verdicts, (APART, NESTED, CROSSING))]

    for cover in covers if len(lines) else ():
        both = layers.between(layers.left.only(lines), cover)
        for left, right in candidate_pairs(both):
            found += run_kernels(both, left, right, use)
    return np.unique(np.concatenate(found))


def _line_by_line(layers: Layers, kinds: Ints, count: int) -> Covered:
    """The cover of lines, from the union of their own pieces."""
    found = pieces(layers, touching=True)
    keys, group = np.unique(found.left * count + kinds[found.right], return_inverse=True)
    sizes = np.bincount(group, found.size, len(keys)).astype(float)
    if len(rows := np.flatnonzero(np.bincount(group)[group] > 1)):
        rows = rows[np.argsort(group[rows], kind="stable")]
        sizes[np.unique(group[rows])] = _united_lengths(layers, found.geometry[rows], group[rows])
    return Covered(keys // count, keys % count, sizes)


def _united_lengths(layers: Layers, lines: Geometries, group: Ints) -> Floats:
    """The length of each ascending group of pieces of one line, with no stretch counted twice.

    The pieces' ends are rounded, so they coincide only once they are welded.
    """
    layer, pool = layers.left.derived(lines), layers.pool
    coordinates, _ = welded(layer, layer.dimensions == 1, pool)
    paths = shapely.linestrings(coordinates.xy, indices=owners(coordinates.paths))
    owner = (np.cumsum(firsts(group)) - 1)[owners(coordinates.features)]
    once = pool.rowwise(parts.unite_parts, shapely.multilinestrings(paths, indices=owner))
    return layers.sizes(layers.left.derived(once), np.arange(len(once)))
