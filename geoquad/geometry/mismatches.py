"""Where neighbouring polygons draw their border with different vertices."""

import numpy as np
import shapely
from numpy.typing import NDArray

from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._threads import spans
from geoquad.geometry import parts

TRIM = 1e-3  # of an edge at each end, where it may meet a neighbour at a common vertex
BATCH = 4096  # edges; in a pile, each has many polygons round it

Places = NDArray[np.complex128]  # x + iy, which sort and compare as one value


def as_places(xy: Floats) -> Places:
    return np.asarray(xy[..., 0] + 1j * xy[..., 1])


def mismatches(shapes: Geometries, among: Places, gap: float, width: float) -> Places:
    """The ends of the edges that lie within `width` of an ill-fitting neighbour's border.

    Two polygons fit ill if an unmatched edge, with an end `among` some places, meets the other or
    leaves only a `gap`. They are no neighbours if the middle of one lies in the other.
    """
    singles, feature = parts.explode(shapely.force_2d(shapes))
    are_areas = (shapely.get_dimensions(singles) == 2) & (len(shapes) > 1)
    polygons, feature = shapely.orient_polygons(singles[are_areas]), feature[are_areas]
    xy, edge, owner = parts.shapely_edges(polygons)
    places, count = as_places(xy), len(polygons)
    loose = _unmatched(places, edge)
    edge, owner = edge[loose], owner[loose]
    tree, middles = shapely.STRtree(polygons), shapely.point_on_surface(polygons)
    outlines = shapely.boundary(polygons)
    shapely.prepare([polygons, outlines])

    is_asked, ill_fitting = np.isin(places, among), np.empty(0, np.int64)
    for rows in _batches(is_asked[edge] | is_asked[edge + 1]):
        probes = _probes(xy, edge[rows], gap)
        probe, other = tree.query(probes)
        pairs, pair = np.unique(owner[rows[probe]] * count + other, return_inverse=True)
        both = np.stack(np.divmod(pairs, count))
        are_stacked = shapely.intersects(polygons[both], middles[both[::-1]]).any(axis=0)
        k = np.flatnonzero((~are_stacked & (feature[both[0]] != feature[both[1]]))[pair])
        a, b = both[:, pair[k[shapely.intersects(polygons[other[k]], probes[probe[k]])]]]
        ill_fitting = np.union1d(ill_fitting, [a * count + b, b * count + a])

    found = [edge[:0]]
    for rows in _batches(np.isin(owner, ill_fitting // count)):
        ends = np.stack([xy[edge[rows]], xy[edge[rows] + 1]], axis=1)
        k, other = tree.query(shapely.box(*(ends.min(1) - width).T, *(ends.max(1) + width).T))
        k, other = (x[np.isin(owner[rows[k]] * count + other, ill_fitting)] for x in (k, other))
        is_near = shapely.dwithin(outlines[other], shapely.linestrings(ends)[k], width)
        found.append(edge[rows[k[is_near]]])
    starts = np.concatenate(found)
    return places[np.concatenate([starts, starts + 1])]


def _batches(wanted: Mask) -> list[Ints]:
    rows = np.flatnonzero(wanted)
    return [rows[batch] for batch in spans(len(rows), BATCH)]


def _unmatched(places: Places, edge: Ints) -> Ints:
    """Which edges have a length, and none that runs the other way between the same places."""
    _, place = np.unique(places, return_inverse=True)
    start, end = place[edge], place[edge + 1]
    return np.flatnonzero(~np.isin(start * len(place) + end, end * len(place) + start))


def _probes(xy: Floats, edge: Ints, reach: float) -> Geometries:
    """Edges without their very ends, and with a spur outwards that is no longer than they are."""
    start, step = xy[edge], xy[edge + 1] - xy[edge]
    middle, lengths = start + step / 2, np.hypot(*step.T)[:, None]
    spur = step[:, ::-1] * [1, -1] * reach / np.maximum(lengths, reach or 1)
    path = start + TRIM * step, middle, middle + spur, middle, start + (1 - TRIM) * step
    return np.asarray(shapely.linestrings(np.stack(path, axis=1)))
