"""Keep a projected coverage sound in GeoJSON, whose edges are straight in lon/lat instead."""

from functools import partial

import numpy as np

from geoquad._arrays import Floats, Mask, marked
from geoquad._threads import spans
from geoquad.crs.ellipsoid import to_radians
from geoquad.engine.clean.pieces import Change, Edges, crosses
from geoquad.geometry.coordinates import edge_boxes, geometries_of, select
from geoquad.geometry.validity import is_valid, plainly_valid
from geoquad.index.build import build
from geoquad.index.join import all_pairs
from geoquad.layer.indexed import IndexedLayer

TASK_VERTICES = 50_000


def _lonlat(layer: IndexedLayer, xy: Floats) -> Floats:
    assert layer.crs is not None
    tasks = [xy[rows] for rows in spans(len(xy), TASK_VERTICES)]
    return np.concatenate(layer.pool.map(partial(to_radians, layer.crs), tasks, "projecting"))


def fragile(layer: IndexedLayer) -> Mask:
    """Which projected polygons have a hairline that would cross itself in lon/lat."""
    coordinates, found = layer.coordinates, np.zeros(len(layer), bool)
    if layer.crs is not None and layer.crs.is_projected:
        lonlat = coordinates._replace(xy=np.nan_to_num(_lonlat(layer, coordinates.xy)))
        unsure = np.flatnonzero(~plainly_valid(lonlat) & (layer.dimensions == 2))
        found[unsure] = ~is_valid(geometries_of(select(lonlat, unsure)))
    return found


def pinned(layer: IndexedLayer, edges: Edges, recut: Mask, reach: float) -> Change:
    """Give a long edge a vertex beside each one that it would swing across in lon/lat.

    Only outer edges can, and those of `recut` features. Snapping passes it on to the neighbour.
    """
    coordinates, nothing = edges.coordinates, Change(np.zeros(0, int), np.full(0, None), 0)
    if layer.crs is None or not layer.crs.is_projected:
        return nothing
    some = np.flatnonzero(edges.is_outer | (recut[edges.feature] & edges.is_edge))
    used = marked(np.r_[some, some + 1], len(coordinates.xy))
    lonlat, at = _lonlat(layer, coordinates.xy[used]), np.cumsum(used)[some] - 1
    short = np.abs(lonlat[at + 1, 0] - lonlat[at, 0]) < np.pi  # and on the map
    some, at = some[short], at[short]
    pairs = all_pairs(build(edge_boxes(lonlat, at)), None, layer.pool)
    i, j = some[pairs[:, crosses(np.ascontiguousarray(lonlat), at[pairs[0]], at[pairs[1]])]]

    places = coordinates.xy.view(complex)[:, 0]
    edge, vertex = np.r_[i, i, j, j], np.r_[j, j + 1, i, i + 1]
    low, high = np.sort(np.stack([places[edge], places[edge + 1]]), axis=0)  # as its twin has it
    share, margin = ((places[vertex] - low) / (high - low)).real, 2 * reach / np.abs(high - low)
    inner = (share > margin) & (share < 1 - margin)
    if not inner.any():
        return nothing
    edge, feet = edge[inner], (low + share * (high - low))[inner]
    along = np.abs(feet - places[edge])
    order = np.unique(edge + 1j * along, return_index=True)[1]
    edge, feet = edge[order], feet[order]
    after = coordinates._replace(
        xy=np.insert(places, edge + 1, feet).view(float).reshape(-1, 2),
        paths=coordinates.paths + edge.searchsorted(coordinates.paths),
    )
    features = np.unique(edges.feature[edge])
    return Change(features, geometries_of(select(after, features)), len(edge))
