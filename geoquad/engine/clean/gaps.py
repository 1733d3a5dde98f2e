"""Share out the narrow gaps of polygons that share their borders exactly."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask, concat_columns, firsts, marked
from geoquad._threads import weighted_spans
from geoquad.engine.clean.pieces import Change, Edges, dissolve_pieces
from geoquad.engine.clean.shares import GapBorders, divide_gaps
from geoquad.engine.clean.snap import snap
from geoquad.engine.faces.gaps import features_beside, find_holes
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of, edges, vertex_counts
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

TASK_EDGES = 1000


def filled(
    layers: LayerPair, layer: IndexedLayer, gap_width: float, changed: Mask
) -> tuple[Change, int]:
    """The change to `layer`, which is the left one as fixed so far; and how many gaps stay."""
    holes = find_holes(layers.between(layer), gap_width, is_coverage=True)
    is_gap = holes.is_gap.copy()
    new = ~is_gap & holes.is_narrow & changed[holes.left]
    is_gap[new] = ~_were_holes(holes.polygons[new], layers.left.main_parts.shapely(holes.left[new]))
    gaps, wide = holes.polygons[is_gap & holes.is_narrow], int((is_gap & ~holes.is_narrow).sum())
    if not len(gaps):
        return Change(np.empty(0, np.int64), gaps, 0), wide

    boxes = shapely.bounds(gaps)
    order = np.lexsort(boxes.T)  # so that the same gaps share a task, whatever the order of rows
    gaps, rings = gaps[order], coordinates_of(gaps[order])
    scales = CartesianFrame.of(layers).scales((boxes[order, :2] + boxes[order, 2:]) / 2)
    edge, gap = edges(rings)
    beside = features_beside(layer, rings.xy, edge)
    row, across = beside[:, firsts(beside[0])]
    ends, gap = rings.xy[np.c_[edge[row], edge[row] + 1]], gap[row]

    def share(rows: slice) -> tuple[Geometries, Ints]:
        own = slice(*gap.searchsorted([rows.start, rows.stop]))
        borders = ends[own], gap[own] - rows.start, across[own]
        return divide_gaps(GapBorders(gaps[rows], scales[rows], *borders))

    done = layer.pool.map(share, weighted_spans(vertex_counts(rings), TASK_EDGES), "sharing gaps")
    pieces, owner = concat_columns(done)
    features = np.unique(across)
    shapes = np.concatenate([layer.main_parts.shapely(features), pieces])
    # The cuts may end between a border's vertices.
    no_reach = np.zeros(len(shapes))
    noded, _ = snap(Edges.of(coordinates_of(shapes)), no_reach, no_reach > 0, layer.pool)
    shapes[noded.features] = noded.polygons
    polygons = dissolve_pieces(shapes, np.r_[features, owner], features)
    return Change(features, polygons, len(gaps)), wide


def _were_holes(faces: Geometries, originals: Geometries) -> Mask:
    """Whether each face was enclosed by that feature alone, before it gained any ground."""
    singles, owner = parts.polygonized(shapely.boundary(originals))
    inside = shapely.intersects(singles, shapely.point_on_surface(faces)[owner])
    return marked(owner[inside], len(faces))
