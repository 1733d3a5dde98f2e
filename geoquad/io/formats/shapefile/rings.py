"""Polygons whose writer wound the rings the other way than a shapefile does.

A record is a bare list of rings, and GDAL takes the clockwise ones for shells. Where that leaves a
hole with no shell around it, the rings are nested by which holds which.
"""

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Geometries, Ints, firsts
from geoquad.geometry.nesting import holders, nested
from geoquad.io.wkb import to_wkb


def nested_rightly(wkb: pa.ChunkedArray, rows: Ints) -> pa.ChunkedArray:
    """`rows` are those that have several rings."""
    if not len(rows):
        return wkb
    with np.errstate(invalid="ignore", over="ignore"):
        shapes = shapely.from_wkb(wkb.take(rows).to_numpy(zero_copy_only=False), on_invalid="fix")
        wrong = _with_stray_holes(shapes)
    if not len(wrong):
        return wkb
    for row in wrong:
        rings = shapely.get_rings(shapely.get_parts(shapes[row]))
        shapes[row] = nested(rings, *holders(rings))
    cells = wkb.to_numpy(zero_copy_only=False)
    cells[rows[wrong]] = to_wkb(shapes[wrong]).to_numpy()
    return pa.chunked_array([pa.array(cells, wkb.type)])


def _with_stray_holes(shapes: Geometries) -> Ints:
    """Those with a counter-clockwise ring that is not directly inside a clockwise one."""
    polygons, feature = shapely.get_parts(shapes, return_index=True)
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    filled = shapely.polygons(rings)
    areas = shapely.area(filled)
    is_finite = np.isfinite(areas + shapely.length(rings))
    is_usable = ~np.isin(feature[polygon], feature[polygon[~is_finite]])
    is_shell = firsts(polygon)
    is_stray = is_usable & is_shell
    is_stray[is_stray] = shapely.is_ccw(rings[is_stray])
    holes = np.flatnonzero(is_usable & ~is_shell)
    shells = np.searchsorted(polygon, polygon[holes])
    shapely.prepare(filled[shells])
    is_outside = ~shapely.intersects(filled[shells], rings[holes])
    is_stray[holes] = is_outside | (areas[holes] > areas[shells])
    is_stray[holes[_in_another_hole(filled[holes], polygon[holes])]] = True
    return np.unique(feature[polygon[is_stray]])


def _in_another_hole(holes: Geometries, polygon: Ints) -> Ints:
    boxes = shapely.bounds(holes)
    # Each polygon is moved aside, so that its holes are not paired with those of others.
    boxes[:, ::2] += 2 * np.abs(boxes).max(initial=0) * polygon[:, None]
    envelopes = shapely.box(*boxes.T)
    outer, inner = shapely.STRtree(envelopes).query(envelopes, "covers")
    are_two = (outer != inner) & (polygon[outer] == polygon[inner])
    outer, inner = outer[are_two], inner[are_two]
    return inner[shapely.covers(holes[outer], holes[inner])]
