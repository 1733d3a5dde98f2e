"""The ground that each feature gained and lost, from its shapes before and after.

Edges that a feature kept cancel, so the work is in proportion to what changed.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, concat_columns
from geoquad._threads import weighted_spans
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry import parts
from geoquad.geometry.coordinates import (
    concat_coordinates,
    coordinates_of,
    reversed_paths,
    select,
    vertex_counts,
    vertex_features,
)
from geoquad.geometry.edge_index import index_edges
from geoquad.geometry.overlay.area import classify_pairs
from geoquad.geometry.overlay.boolean import difference
from geoquad.geometry.overlay.outlines import outlines, uncancelled
from geoquad.geometry.overlay.union import TASK_VERTICES, union_by_group
from geoquad.geometry.tolerance import too_thin
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair


class Differences(NamedTuple):
    polygons: Geometries
    feature: Ints
    gained: Mask  # else it was lost


class Transfers(NamedTuple):
    polygons: Geometries
    giver: Ints  # -1 for a gap
    taker: Ints
    was_shared: Mask  # the taker held it too
    areas: Floats


def transfers(layers: LayerPair, changed: Ints) -> Transfers:
    """The ground that changed hands between the left layer and its cleaned form, the right."""
    before, after = layers.left, layers.right
    found = gains_and_losses(before, after, changed)
    lost, gained = (before.derived(found.polygons[x]) for x in (~found.gained, found.gained))
    moved, _ = exact_overlaps(layers.between(lost, after), OverlapOptions())
    giver = found.feature[~found.gained][moved.left]
    inner = shapely.point_on_surface(moved.geometry.shapely())
    was_shared = shapely.intersects(before.main_parts.shapely(moved.right), inner)

    # A gain is a gap, but for what some feature held.
    held, _ = exact_overlaps(layers.between(gained, before), OverlapOptions())
    taken = union_by_group(held.geometry.shapely(), held.left, len(gained))
    gaps, whose = parts.explode(difference(gained.main_parts.shapely(), taken))
    real = ~too_thin(shapely.area(gaps), shapely.length(gaps), shapely.bounds(gaps))
    gaps, taker = gaps[real], found.feature[found.gained][whose[real]]
    areas = layers.ruler.areas(coordinates_of(gaps), np.arange(len(gaps)))
    return Transfers(
        np.concatenate([moved.geometry.shapely(), gaps]),
        np.r_[giver, np.full(len(gaps), -1)],
        np.r_[moved.right, taker],
        np.r_[was_shared, np.zeros(len(gaps), bool)],
        np.r_[moved.size, areas],
    )


def area_change(layers: LayerPair, after: IndexedLayer, changed: Ints) -> tuple[Floats, Floats]:
    """For each feature of the left layer, the area added and the area removed."""
    found, (added, removed) = (
        gains_and_losses(layers.left, after, changed),
        np.zeros((2, len(after))),
    )
    areas = layers.ruler.areas(coordinates_of(found.polygons), np.arange(len(found.feature)))
    np.add.at(added, found.feature, areas * found.gained)
    np.add.at(removed, found.feature, areas * ~found.gained)
    # The larger of the two takes up what rounding has left over, so that they add up.
    moved = np.flatnonzero(added + removed)
    new, old = (layers.ruler.areas(x.coordinates, moved) for x in (after, layers.left))
    least = np.minimum(added, removed)[moved]
    added[moved], removed[moved] = least + (new - old).clip(0), least + (old - new).clip(0)
    return added, removed


def gains_and_losses(before: IndexedLayer, after: IndexedLayer, changed: Ints) -> Differences:
    def work(rows: slice) -> tuple[Geometries, Ints, Mask]:
        features = changed[rows]
        old, new = (select(x.coordinates, features) for x in (before, after))
        both = concat_coordinates([old, reversed_paths(new)])
        group = vertex_features(both) % max(len(features), 1)
        edge, is_first = uncancelled(both, group)
        lines = outlines(both.xy, edge[is_first], group, len(features))
        faces, whose = parts.polygonized(parts.unite_parts(lines))
        pieces, owner = index_edges(coordinates_of(faces)), features[whose]
        real = np.flatnonzero(~pieces.is_sliver)
        # By area, since a point of a face may fall in a hairline that rounding has added to it.
        had, has = np.zeros((2, len(faces)), bool)
        for layer, holds in (before, had), (after, has):
            some = real[layer.dimensions[owner[real]] == 2]
            inside = classify_pairs(pieces, layer.edge_index, some, owner[some]).areas
            holds[some] = inside > pieces.areas[some] / 2
        return faces[had != has], owner[had != has], has[had != has]

    tasks = weighted_spans(vertex_counts(before.coordinates)[changed], TASK_VERTICES)
    done = before.pool.map(work, tasks, "accounting")
    return Differences(*concat_columns(done))
