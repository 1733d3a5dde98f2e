"""Share out the narrow gaps of polygons that share their borders exactly.

Matching edges tell who is beside a gap, which is much faster than the overlay that `check` needs.
"""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask, concat_columns, marked, offsets, owners, ranges
from geoquad._threads import weighted_spans
from geoquad.engine.clean.pieces import Change, Edges, dissolve_pieces
from geoquad.engine.clean.shares import GapBorders, divide_gaps
from geoquad.engine.clean.snap import snap
from geoquad.engine.faces.gaps import counts_as_gap
from geoquad.geometry import parts
from geoquad.geometry.coordinates import (
    Coordinates,
    concat_coordinates,
    coordinates_of,
    of_paths,
    vertex_features,
)
from geoquad.geometry.overlay.noding import faces_of, linework
from geoquad.geometry.overlay.outlines import twins
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

TASK_EDGES = 1000


def filled(
    layers: LayerPair, layer: IndexedLayer, edges: Edges, gap_width: float, changed: Mask
) -> tuple[Change, int]:
    """The change to `layer`, which is the left one as fixed so far; and how many gaps stay."""
    faces = faces_of(linework(edges.coordinates, outlines_only=True))
    rings = coordinates_of(faces)
    across, face = _across(edges, rings), vertex_features(rings)
    every = np.arange(len(faces))
    widths = 2 * layers.ruler.areas(rings, every) / layers.ruler.lengths(rings, every)

    on_shell = (across >= 0) & ~rings.is_hole.repeat(np.diff(rings.paths))
    keys = np.unique(face[on_shell] * len(layer) + across[on_shell])
    sides, narrow = np.bincount(keys // len(layer), minlength=len(faces)), widths < gap_width
    is_gap = (sides > 0) & counts_as_gap(faces, sides == 1, narrow)
    hole, host = np.divmod(keys, len(layer))
    new = (sides == 1)[hole] & narrow[hole] & changed[host]
    is_gap[hole[new]] |= ~_were_holes(faces[hole[new]], layers.left.main_parts.shapely(host[new]))

    gaps, wide = np.flatnonzero(is_gap & narrow), int((is_gap & ~narrow).sum())
    if not len(gaps):
        return Change(gaps, faces[:0], 0), wide
    boxes, starts = shapely.bounds(faces[gaps]), rings.paths[rings.features]
    order = np.lexsort(boxes.T)  # so that the same gaps share a task, whatever the order of rows
    gaps, boxes, counts = gaps[order], boxes[order], np.diff(starts)[gaps[order]]
    scales = CartesianFrame.of(layers).scales((boxes[:, :2] + boxes[:, 2:]) / 2)

    def share(rows: slice) -> tuple[Geometries, Ints]:
        own, gap = ranges(starts[gaps[rows]], counts[rows]), owners(offsets(counts[rows]))
        own, gap = own[across[own] >= 0], gap[across[own] >= 0]
        ends = rings.xy[np.c_[own, own + 1]]
        return divide_gaps(GapBorders(faces[gaps[rows]], scales[rows], ends, gap, across[own]))

    done = layer.pool.map(share, weighted_spans(counts, TASK_EDGES), "sharing gaps")
    pieces, owner = concat_columns(done)
    features = np.unique(across[np.isin(face, gaps) & (across >= 0)])
    shapes = np.concatenate([layer.main_parts.shapely(features), pieces])
    # The cuts may end between a border's vertices.
    no_reach = np.zeros(len(shapes))
    noded, _ = snap(Edges.of(coordinates_of(shapes)), no_reach, no_reach > 0, layer.pool)
    shapes[noded.features] = noded.polygons
    polygons = dissolve_pieces(shapes, np.r_[features, owner], features)
    return Change(features, polygons, len(gaps)), wide


def _across(edges: Edges, faces: Coordinates) -> Ints:
    """For each of the faces' edges, the feature on its other side, or -1."""
    outer = np.flatnonzero(edges.is_outer)
    ends = edges.coordinates.xy[np.c_[outer, outer + 1]].reshape(-1, 2)
    steps = np.arange(len(outer) + 1)
    first, _ = twins(concat_coordinates([of_paths(ends, 2 * steps, steps, 1), faces]))
    first, across = first[len(ends) :], np.full(len(faces.xy), -1)
    known = np.flatnonzero(first < len(ends))
    known = known[(faces.xy[known] != ends[first[known]]).any(axis=1)]
    across[known] = edges.feature[outer[first[known] // 2]]
    return across


def _were_holes(faces: Geometries, originals: Geometries) -> Mask:
    """Whether each face was enclosed by that feature alone, before it gained any ground."""
    singles, owner = parts.polygonized(shapely.boundary(originals))
    inside = shapely.intersects(singles, shapely.point_on_surface(faces)[owner])
    return marked(owner[inside], len(faces))
