"""Make borders that all but coincide the same, vertex for vertex; and find those that cross.

Edges that two polygons already share are ignored, so a sound layer has little to look at.
"""

import numpy as np

from geoquad._arrays import Floats, Geometries, Ints, Mask, marked, offsets
from geoquad._threads import Pool
from geoquad.engine.clean.pieces import Change, Edges, crosses
from geoquad.geometry.coordinates import (
    Coordinates,
    edge_boxes,
    geometries_of,
    select,
    vertex_counts,
    vertex_features,
)
from geoquad.geometry.overlay.borders import near_ends
from geoquad.geometry.overlay.noding import snap_edges
from geoquad.geometry.tolerance import width_tolerance
from geoquad.index.build import build
from geoquad.index.join import pair_batches

LEAST = 4  # times the allowance for rounding, so that what is left apart is no noise


def snap(edges: Edges, reach: Floats, recut: Mask, pool: Pool) -> tuple[Change, Ints]:
    """Join vertices to the edges within their feature's `reach`. Also returns features that cross.

    A `recut` feature is snapped to itself too, and along shared edges, which drops its hairlines.
    """
    xy, feature = edges.coordinates.xy, edges.feature
    doubted = marked(edges.first[recut[feature] & edges.is_edge], len(xy))[edges.first]
    some = np.flatnonzero(edges.is_outer | doubted)
    boxes = edge_boxes(xy, some)
    margins = np.maximum(reach[feature[some]], LEAST * width_tolerance(boxes))
    boxes += margins[:, None] * np.array([-0.5, -0.5, 0.5, 0.5])
    misses, crossings, whose, doubted = [], [], feature[some], doubted[some]
    for a, b in pair_batches(build(boxes), None, pool):
        asked = np.flatnonzero((whose[a] != whose[b]) | doubted[a] | doubted[b])
        a, b = a[asked], b[asked]
        i, j = some[a], some[b]
        misses.append(near_ends(xy, np.stack([i, j], axis=1), np.maximum(margins[a], margins[b])))
        crossing = crosses(xy, i, j)
        crossing = feature[np.stack([i[crossing], j[crossing]])]
        crossings.append(crossing[:, crossing[0] != crossing[1]])
    return _snapped(edges, np.concatenate(misses)), np.concatenate(crossings, axis=1)


def _snapped(edges: Edges, misses: Ints) -> Change:
    if not len(misses):
        return Change(misses[:, 0], np.full(0, None), 0)
    coordinates, (vertex, edge, twin) = edges.coordinates, misses.T
    places = coordinates.xy.view(complex)[:, 0]
    moving = np.unique(places[np.r_[vertex[twin >= 0], twin[twin >= 0]]])
    near = np.flatnonzero(np.isin(places.real, moving.real))
    near = near[np.isin(places[near], moving)]
    features = np.unique(edges.feature[np.r_[near, edge[twin < 0]]])
    before, after = (select(x, features) for x in (coordinates, snap_edges(coordinates, misses)))
    changed = vertex_counts(before) != vertex_counts(after)
    same = np.flatnonzero(~changed)
    a, b = select(before, same), select(after, same)
    changed[same[vertex_features(a)[(a.xy != b.xy).any(axis=1)]]] = True
    polygons = _without_repeats(select(after, np.flatnonzero(changed)))
    return Change(features[changed], polygons, int(changed.sum()))


def _without_repeats(polygons: Coordinates) -> Geometries:
    """A ring that has collapsed keeps its vertices, for the repair to drop."""
    keep = (polygons.xy != np.roll(polygons.xy, 1, axis=0)).any(axis=1)
    keep[polygons.paths[:-1]] = True
    keep |= (np.add.reduceat(keep, polygons.paths[:-1]) < 4).repeat(np.diff(polygons.paths))
    paths = offsets(keep)[polygons.paths]
    return geometries_of(polygons._replace(xy=polygons.xy[keep], paths=paths))
