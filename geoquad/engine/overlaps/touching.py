"""Rows for polygons that meet with no area in common."""

import shapely

from geoquad._arrays import Ints
from geoquad.engine.overlaps.rows import TOUCHES, Found, Wanted, measured_rows
from geoquad.engine.overlaps.undecided import common_parts
from geoquad.geometry import parts
from geoquad.geometry.overlay.area import APART, BORDERS, classify_pairs
from geoquad.geometry.overlay.borders import borders
from geoquad.layer.prepare import Layers


def touching_polygons(layers: Layers, left: Ints, right: Ints, wanted: Wanted) -> list[Found]:
    a, b = layers.left, layers.right

    def work(rows: slice) -> Found:
        i, j = left[rows], right[rows]
        scanned = classify_pairs(a.shapes, b.shapes, i, j, BORDERS)
        pieces, touch = borders(a.shapes, b.shapes, scanned)
        ask = (scanned.verdicts != APART) & ~touch
        touch[ask] = shapely.intersects(
            parts.unprepared(a.bodies[i[ask]]), parts.unprepared(b.bodies[j[ask]])
        )
        # A speck of overlap can be too small to count, and yet too wide for a vertex to be near.
        speck = touch & shapely.is_missing(pieces)
        pieces[speck] = common_parts(
            shapely.boundary(a.bodies[i[speck]]), shapely.boundary(b.bodies[j[speck]])
        )
        return measured_rows(i[touch], j[touch], TOUCHES, pieces[touch], layers.ruler, wanted)

    return layers.pool.map(work, layers.pool.shares(len(left), most=4096), "finding borders")
