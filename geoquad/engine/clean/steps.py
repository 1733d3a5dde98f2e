"""Take the first step that finds a fault, again and again, until none does.

Each step counts on those before it having nothing left to do. The result is one that they all pass,
so cleaning it again changes nothing.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Ints, Mask
from geoquad.crs.identify import ground_unit
from geoquad.engine.clean.bends import fragile, pinned
from geoquad.engine.clean.gaps import filled
from geoquad.engine.clean.overlaps import shared_out
from geoquad.engine.clean.pieces import Edges
from geoquad.engine.clean.small_parts import eliminate_small_parts
from geoquad.engine.clean.snap import snap
from geoquad.engine.faces.trim import NO_GEOMETRY, trim
from geoquad.engine.faces.unions import piled_features
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps.exact import overlaps_among
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

SNAP = 0.001  # metres; reprojection bends an edge of 200 m by about this much
PLAIN_SNAP = 1e-8  # of the layer's extent, where coordinates are plain numbers
MOST_STEPS = 60


class CleanOptions(NamedTuple):
    gap_width: float
    min_area: float
    rank: Ints
    smallest_first: Ints | None  # a second rank, if the longest border decides overlaps


class CleanedLayer(NamedTuple):
    layer: IndexedLayer
    changed: Mask
    counts: Counter[str]
    unsettled: Ints  # features that were still changing when the steps ran out


def clean_coverage(layers: LayerPair, rules: CleanOptions) -> CleanedLayer:
    layer, counts = layers.left, Counter[str]()
    changed, recut = np.zeros(len(layer), bool), layer.invalid.copy()
    layer = _polygons_only(layer)
    if len(pile := piled_features(layer)):  # it has too many faces, and their borders are no one's
        rank = rules.rank if rules.smallest_first is None else rules.smallest_first
        trimmed, _, changed = trim(layers.between(layer.only(np.sort(pile))), rank)
        layer = layer.replaced(np.flatnonzero(changed), trimmed.main_parts.shapely(changed))
        counts["overlaps"] = int(changed.sum())
    reach, snaps, sharings = _reach(layer), 0, np.zeros(len(layer), int)
    recut, unseen = recut | changed | fragile(layer), np.zeros(len(layer), bool)
    pairs = _overlapping(layers, layer, ~unseen)
    counts["overlaps"] += pairs.shape[1]
    for _ in range(MOST_STEPS):
        edges = Edges.of(layer.coordinates)
        # Snapping can pass a vertex to and fro, so each turn in a row asks for less. It can also
        # bring back an overlap that was just shared out; a wider reach then swallows that.
        reaches = reach * (snaps < 6) * 2.0 ** (sharings - 3).clip(0, 2)
        change, crossing = snap(edges, reaches, recut & (snaps < 2), layer.pool)
        step, snaps = "snapped", snaps + 1 if change.faults else 0
        if not change.faults:
            pairs = np.hstack([pairs, crossing, _overlapping(layers, layer, unseen)])
            pairs = pairs[:, (layer.dimensions[pairs] == 2).all(axis=0)]
            pairs = np.unique(np.sort(pairs, axis=0), axis=1)
            if pairs.size:
                change = shared_out(layers.between(layer), pairs, rules.rank, rules.smallest_first)
                step = "shared"
            pairs, unseen[:] = pairs[:, :0], False
        if not change.faults:
            step = "gaps"
            change, counts["gaps_left"] = filled(layers, layer, rules.gap_width, changed)
        if not change.faults and rules.min_area:
            change, left = eliminate_small_parts(layers, layer, edges, rules.min_area, rules.rank)
            step, counts["parts_left"] = "parts", left
        if not change.faults:
            step, change = "pinned", pinned(layer, edges, recut | changed, reach)
        if not change.faults:
            break
        counts[step] += change.faults
        changed[change.features] = unseen[change.features] = True
        sharings[change.features] += step == "shared"
        recut[change.features] |= step not in ("snapped", "pinned")
        layer = _polygons_only(layer.replaced(change.features, change.polygons))
    return CleanedLayer(layer, changed, counts, change.features)


def _reach(layer: IndexedLayer) -> float:
    """How near a vertex must be to an edge, to be joined to it."""
    if layer.crs is not None:
        return SNAP / ground_unit(layer.crs)
    boxes = layer.boxes[layer.dimensions == 2].reshape(-1, 2)
    return min(SNAP, PLAIN_SNAP * np.ptp(boxes, axis=0).max()) if len(boxes) else 0.0


def _polygons_only(layer: IndexedLayer) -> IndexedLayer:
    others = np.flatnonzero((layer.dimensions == 0) | (layer.dimensions == 1))
    return layer.replaced(others, np.full(len(others), None)) if len(others) else layer


def _overlapping(layers: LayerPair, layer: IndexedLayer, unseen: Mask) -> Ints:
    """The pairs that overlap, of those with an `unseen` feature."""
    plane, found = layers.in_the_plane().between(layer), []
    for i, j in candidate_pairs(plane):
        asked = unseen[i] | unseen[j]
        rows = overlaps_among(plane, i[asked], j[asked], NO_GEOMETRY)
        found.append(np.stack([rows.left, rows.right]))
    return np.hstack(found)
