"""Tracks as they are drawn on the map: straight edges, with a time at each vertex."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts, offsets, owners, ranges
from geoquad.crs.identify import full_turn
from geoquad.geometry.antimeridian import ROUNDING
from geoquad.geometry.coordinates import geometries_of, of_paths
from geoquad.layer.pairing import LayerPair
from geoquad.layer.samples import Samples

STRAY = 0.05  # metres; an edge that keeps this close to the true way is never halved
LEEWAY = 0.01  # for drawing; only legs of hundreds of kilometres get vertices between their samples


class Paths(NamedTuple):
    """An edge is known by its first vertex."""

    xy: Floats
    seconds: Floats
    sample: Ints  # the last one up to here
    onward: Mask  # as in `Samples`
    torn: Mask  # the way on leaves the map at one side, and comes in at the other

    def between(self, values: Floats, edge: Ints, share: Floats) -> Floats:
        """`xy` or `seconds` at a share of some edges; exact at their ends."""
        start, end = values[edge], values[edge + self.onward[edge]]
        share = share.reshape(-1, *[1] * (values.ndim - 1))
        return np.where(share < 1, start + share * (end - start), end)

    def with_vertices(self, edges: Ints, xy: Floats, seconds: Floats, torn: bool) -> "Paths":
        new: tuple[ArrayLike, ...] = xy, seconds, self.sample[edges], True, torn
        return Paths(*(np.insert(a, edges + 1, b, axis=0) for a, b in zip(self, new, strict=True)))


class Stretches(NamedTuple):
    """Parts of paths, each from a share of one edge to a share of another."""

    first: Ints
    enters: Floats
    last: Ints
    leaves: Floats

    def take(self, rows: Ints) -> "Stretches":
        return Stretches(self.first[rows], self.enters[rows], self.last[rows], self.leaves[rows])


def unbroken(onward: Mask) -> Stretches:
    """Each run of vertices that are joined."""
    first, last = np.flatnonzero(~np.roll(onward, 1)), np.flatnonzero(~onward)
    return Stretches(first, np.zeros(len(first)), last, np.ones(len(last)))


def paths_of(layers: LayerPair, samples: Samples, leeway: float) -> Paths:
    """With enough vertices that no edge strays from the geodesic by over `leeway` of its length."""
    count, cartesian = len(samples.rows), samples.cartesian
    torn = np.zeros(count, bool)
    paths = Paths(samples.xy, samples.seconds, np.arange(count), samples.onward, torn)
    if cartesian.globe is None or not count:
        return paths
    turn = full_turn(cartesian.crs)
    points, edges = samples.points, np.flatnonzero(paths.onward)
    while len(edges):
        start, end = points[edges], points[edges + 1]
        lengths = np.linalg.norm(end - start, axis=1)
        middle_on_map = cartesian.points((paths.xy[edges] + _ends(paths, edges, turn)) / 2)
        middle = cartesian.from_degrees(cartesian.degrees(start + end))
        strays = np.linalg.norm(middle_on_map - middle, axis=1)
        astray = ~(strays <= np.maximum(leeway * lengths, STRAY))
        paths.torn[edges[astray & (lengths <= STRAY)]] = True
        edges = edges[astray & (lengths > STRAY)]
        middles = cartesian.between(points[edges], points[edges + 1], 0.5)
        seconds = (paths.seconds[edges] + paths.seconds[edges + 1]) / 2
        paths = paths.with_vertices(edges, cartesian.coordinates(middles), seconds, False)
        points = np.insert(points, edges + 1, middles, axis=0)
        edges = ranges(edges + np.arange(len(edges)), np.full(len(edges), 2))
    return _cut_at_the_seam(paths, _west_of(layers, turn), turn) if turn else paths


def _ends(paths: Paths, edges: Ints, turn: float) -> Floats:
    """Where edges end, if on lon/lat they go the short way."""
    ends = paths.xy[edges + 1]
    if turn:
        ends[:, 0] -= turn * np.round((ends[:, 0] - paths.xy[edges, 0]) / turn)
    return ends


def _west_of(layers: LayerPair, turn: float) -> float:
    """Where a map begins that holds the layers as they are drawn."""
    boxes = np.concatenate([x.boxes[x.dimensions >= 0] for x in layers.distinct])
    west, east = boxes[:, 0].min() + ROUNDING, boxes[:, 2].max() - ROUNDING
    return next((x for x in (-turn / 2, 0.0) if x <= west and east <= x + turn), west - ROUNDING)


def _cut_at_the_seam(paths: Paths, west: float, turn: float) -> Paths:
    xy = paths.xy.copy()
    xy[:, 0] += turn * (xy[:, 0] < west - ROUNDING) - turn * (xy[:, 0] > west + turn + ROUNDING)
    paths = paths._replace(xy=xy)
    edges = np.flatnonzero(paths.onward[:-1] & (np.abs(np.diff(xy[:, 0])) > turn / 2))
    start, end = xy[edges], _ends(paths, edges, turn)
    eastward, width = start[:, 0] > west + turn / 2, end[:, 0] - start[:, 0]
    share = ((west + turn * eastward - start[:, 0]) / np.where(width, width, 1)).clip(0, 1)
    y, seconds = paths.between(xy, edges, share)[:, 1], paths.between(paths.seconds, edges, share)
    paths = paths.with_vertices(edges, np.c_[west + turn * ~eastward, y], seconds, False)
    edges = edges + np.arange(len(edges))
    return paths.with_vertices(edges, np.c_[west + turn * eastward, y], seconds, True)


def lines_of(paths: Paths, stretches: Stretches) -> Geometries:
    """A line for each, in parts if it is torn; or a point, if it goes nowhere."""
    first, enters, last, leaves = stretches
    counts = last - first + 1 + paths.onward[last]
    vertex, starts = ranges(first, counts), offsets(counts)
    xy, owner = paths.xy[vertex], owners(starts)
    xy[starts[:-1]] = paths.between(paths.xy, first, enters)
    xy[starts[1:] - 1] = paths.between(paths.xy, last, leaves)
    places, begins = xy[starts[:-1]], firsts(owner) | paths.torn[vertex - 1]
    part = np.cumsum(begins) - 1
    keep = begins | (xy != np.roll(xy, 1, axis=0)).any(axis=1)
    sizes = np.bincount(part[keep])
    parts = offsets(np.bincount(owner[begins][sizes > 1], minlength=len(first)))
    vertices = xy[keep & (sizes > 1)[part]]
    lines = geometries_of(of_paths(vertices, offsets(sizes[sizes > 1]), parts, 1))
    still = np.diff(parts) == 0
    lines[still] = shapely.points(places[still])
    return lines
