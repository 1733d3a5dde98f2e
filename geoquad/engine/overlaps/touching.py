"""Rows for polygons that meet with no area in common."""

import shapely

from geoquad._arrays import Ints
from geoquad.engine.overlaps.rows import TOUCHES, OverlapOptions, OverlapRows, measured_rows
from geoquad.engine.overlaps.undecided import common_parts
from geoquad.geometry import parts
from geoquad.geometry.overlay.area import BORDERS, classify_pairs
from geoquad.geometry.overlay.borders import borders
from geoquad.geometry.overlay.predicates import APART
from geoquad.layer.pairing import LayerPair


def touching_polygons(
    layers: LayerPair, left: Ints, right: Ints, options: OverlapOptions
) -> list[OverlapRows]:
    a, b = layers.left, layers.right

    def work(rows: slice) -> OverlapRows:
        i, j = left[rows], right[rows]
        classified = classify_pairs(a.edge_index, b.edge_index, i, j, BORDERS)
        pieces, touch = borders(a.edge_index, b.edge_index, classified)
        touch |= shapely.length(pieces) > 0  # be it across a crack that only rounding leaves
        ask = (classified.verdicts != APART) & ~touch
        shapes = a.main_parts.shapely(i[ask]), b.main_parts.shapely(j[ask])
        touch[ask] = shapely.intersects(*map(parts.unprepared, shapes))
        # A tiny overlap can be too small to count, and yet too wide for a vertex to be near.
        tiny = touch & shapely.is_missing(pieces)
        shapes = a.main_parts.shapely(i[tiny]), b.main_parts.shapely(j[tiny])
        pieces[tiny] = common_parts(*map(shapely.boundary, shapes))
        return measured_rows(i[touch], j[touch], TOUCHES, pieces[touch], layers.ruler, options)

    return layers.pool.map(work, layers.pool.shares(len(left), most=4096), "finding borders")
