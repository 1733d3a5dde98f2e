"""Collections that hold lines or points beside polygons, against other polygons.

The polygons have been compared like any others. The lower parts can still spoil a containment,
or overlap where the polygons do not.
"""

import numpy as np
import shapely

from geoquad._arrays import Ints
from geoquad.engine.overlaps.rows import (
    CONTAINS,
    PARTIAL,
    TOUCHES,
    WITHIN,
    OverlapOptions,
    OverlapRows,
    concat_rows,
    measured_rows,
)
from geoquad.engine.overlaps.undecided import INTERIORS_MEET
from geoquad.geometry import parts
from geoquad.geometry.overlay.area import BORDERS, classify_pairs
from geoquad.geometry.overlay.borders import borders
from geoquad.layer.prepare import Layers


def add_lower_parts(
    layers: Layers, left: Ints, right: Ints, rows: OverlapRows, options: OverlapOptions
) -> OverlapRows:
    """`rows`, the overlaps of these pairs so far, with the lower parts taken into account."""
    a, b = layers.left, layers.right
    if not (a.has_extra_parts.any() or b.has_extra_parts.any()):
        return rows

    def is_mixed(i: Ints, j: Ints) -> np.ndarray:
        return (
            (a.has_extra_parts[i] | b.has_extra_parts[j])
            & (a.dimensions[i] == 2)
            & (b.dimensions[j] == 2)
        )

    held = is_mixed(rows.left, rows.right) & (rows.relation != PARTIAL)
    new = is_mixed(left, right)
    new[new] = ~np.isin(left[new] * len(b) + right[new], rows.left * len(b) + rows.right)
    return concat_rows(
        [
            rows.take(~held),
            _recheck(layers, rows.take(held), options),
            _without_area(layers, left[new], right[new], options),
        ]
    )


def _recheck(layers: Layers, rows: OverlapRows, options: OverlapOptions) -> OverlapRows:
    """Rows where one body holds the other: does the feature hold the other's lower parts too?"""
    a, b = layers.left.geometries[rows.left], layers.right.geometries[rows.right]
    relation = rows.relation.copy()
    for claim, outer, inner in (CONTAINS, a, b), (WITHIN, b, a):
        rest = parts.below_polygons(inner)
        spoilt = shapely.is_geometry(rest) & ~shapely.covers(parts.unprepared(outer), rest)
        relation[spoilt] &= ~claim
    inner = np.where(
        rows.relation == CONTAINS,
        layers.right.main_parts[rows.right],
        layers.left.main_parts[rows.left],
    )
    return measured_rows(rows.left, rows.right, relation, inner, layers.ruler, options)


def _without_area(layers: Layers, left: Ints, right: Ints, options: OverlapOptions) -> OverlapRows:
    """Rows for pairs whose lower parts meet the other feature."""
    a, b = layers.left.geometries[left], layers.right.geometries[right]
    lower_a, lower_b = parts.below_polygons(a), parts.below_polygons(b)
    meet = shapely.relate_pattern(lower_a, b, INTERIORS_MEET)
    meet |= shapely.relate_pattern(lower_b, a, INTERIORS_MEET)
    shapes = layers.left.edge_index, layers.right.edge_index
    border, _ = borders(*shapes, classify_pairs(*shapes, left, right, BORDERS))
    shared = [shapely.intersection(lower_a, b), shapely.intersection(lower_b, a)]
    touch = (shapely.get_num_coordinates(shared) > 0).any(axis=0)
    kept = touch & (meet | options.touching)
    pieces = parts.highest(shapely.union_all(np.stack([*shared, border], axis=1)[kept], axis=1))
    relation = np.where(meet[kept], PARTIAL, TOUCHES)
    return measured_rows(left[kept], right[kept], relation, pieces, layers.ruler, options)
