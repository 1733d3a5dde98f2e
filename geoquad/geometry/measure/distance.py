"""The closest places on two outlines in space that do not cross."""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, kernel
from geoquad.geometry.coordinates import Coordinates
from geoquad.geometry.edge_index import RUN


class Outlines(NamedTuple):
    xy: Floats
    points: Floats  # the same vertices, in space
    boxes: Floats  # of features: three minima, three maxima; NaN for one with no vertices
    first_run: Ints
    runs: Ints  # (first vertex, last vertex); a point is a run of one
    run_boxes: Floats
    single_points: bool  # feature k is vertex k, so the gap between boxes is the distance


def outlines(coordinates: Coordinates, points: Floats) -> Outlines:
    features = len(coordinates.features) - 1
    if len(points) == features and (np.diff(coordinates.features) == 1).all():
        boxes, own = np.concatenate([points, points], axis=1), coordinates.features[:-1]
        return Outlines(
            coordinates.xy,
            points,
            boxes,
            coordinates.features,
            np.stack([own, own], 1),
            boxes,
            True,
        )
    runs = int(np.maximum((np.diff(coordinates.paths) + (RUN - 2)) // RUN, 1).sum())
    result = Outlines(
        coordinates.xy,
        points,
        np.empty((features, 6)),
        np.zeros(features + 1, np.int64),
        np.empty((runs, 2), np.int64),
        np.empty((runs, 6)),
        False,
    )
    _fill(coordinates.paths, coordinates.features, RUN, result)
    return result


@kernel
def _fill(paths: Ints, features: Ints, size: int, out: Outlines) -> None:
    run = 0
    for feature in range(len(features) - 1):
        for k in range(6):
            out.boxes[feature, k] = np.nan
        for path in range(features[feature], features[feature + 1]):
            last = paths[path + 1] - 1
            for start in range(paths[path], max(last, paths[path] + 1), size):
                out.runs[run, 0], out.runs[run, 1] = start, min(start + size, last)
                for k in range(3):
                    low = high = out.points[start, k]
                    for i in range(start, out.runs[run, 1] + 1):
                        low, high = min(low, out.points[i, k]), max(high, out.points[i, k])
                    out.run_boxes[run, k], out.run_boxes[run, k + 3] = low, high
                    out.boxes[feature, k] = np.fmin(out.boxes[feature, k], low)
                    out.boxes[feature, k + 3] = np.fmax(out.boxes[feature, k + 3], high)
                run += 1
        out.first_run[feature + 1] = run


@helper
def _gap(a: Floats, i: int, b: Floats, j: int) -> float:
    """The squared distance between two boxes."""
    total = 0.0
    for k in range(3):
        total += max(a[i, k] - b[j, k + 3], b[j, k] - a[i, k + 3], 0.0) ** 2
    return total


@helper
def _to_edge(points: Floats, v: int, other: Floats, start: int, end: int) -> tuple[float, float]:
    """The squared distance from a vertex to an edge, and how far along the edge that is."""
    along = length = total = 0.0
    for k in range(3):
        along += (points[v, k] - other[start, k]) * (other[end, k] - other[start, k])
        length += (other[end, k] - other[start, k]) ** 2
    t = min(max(along / length, 0.0), 1.0) if length else 0.0
    for k in range(3):
        total += (points[v, k] - other[start, k] - t * (other[end, k] - other[start, k])) ** 2
    return total, t


@helper
def _improve(
    a: Outlines, p: int, b: Outlines, q: int, side: int, best: float, at: Ints, shares: Floats
) -> float:
    """Try the vertices of run `p` against the edges of run `q`."""
    first, last = b.runs[q, 0], b.runs[q, 1]
    for v in range(a.runs[p, 0], a.runs[p, 1] + 1):
        gap = 0.0
        for k in range(3):
            gap += (
                max(b.run_boxes[q, k] - a.points[v, k], a.points[v, k] - b.run_boxes[q, k + 3], 0.0)
                ** 2
            )
        for edge in range(first, max(last, first + 1) if gap < best else first):
            end = min(edge + 1, last)
            squared, t = _to_edge(a.points, v, b.points, edge, end)
            if squared < best:
                best = squared
                at[side], at[2 + side], at[1 - side], at[3 - side] = v, v, edge, end
                shares[side], shares[1 - side] = 0.0, t
    return best


@kernel
def closest(
    a: Outlines, b: Outlines, left: Ints, right: Ints, reach: Floats
) -> tuple[Ints, Ints, Floats]:
    """Find the pairs that come within their `reach`.

    Returns their positions, and for each the edges that hold the closest places, as (left start,
    right start, left end, right end), and how far along the two edges those are. One of the two
    is always a single vertex.
    """
    which, at, shares = (
        np.empty(len(left), np.int64),
        np.empty((len(left), 4), np.int64),
        np.empty((len(left), 2)),
    )
    count, points = 0, a.single_points and b.single_points
    for pair in range(len(left)):
        i, j = left[pair], right[pair]
        best = limit = reach[pair] ** 2 + 1e-300
        if not _gap(a.boxes, i, b.boxes, j) < best:
            continue
        if points:
            at[count, 0], at[count, 2], at[count, 1], at[count, 3] = i, i, j, j
            shares[count, 0] = shares[count, 1] = 0.0
            which[count] = pair
            count += 1
            continue
        # First only the runs with the nearest boxes, so that the bound is tight for the rest.
        for thorough in range(2):
            nearest, p0, q0 = best, -1, -1
            for p in range(a.first_run[i], a.first_run[i + 1]):
                if _gap(a.run_boxes, p, b.boxes, j) >= (best if thorough else nearest):
                    continue
                for q in range(b.first_run[j], b.first_run[j + 1]):
                    gap = _gap(a.run_boxes, p, b.run_boxes, q)
                    if thorough and gap < best:
                        best = _improve(a, p, b, q, thorough - 1, best, at[count], shares[count])
                        best = _improve(b, q, a, p, thorough, best, at[count], shares[count])
                    elif gap < nearest:
                        nearest, p0, q0 = gap, p, q
            if not thorough and p0 >= 0:
                best = _improve(a, p0, b, q0, thorough, best, at[count], shares[count])
        if best < limit:
            which[count] = pair
            count += 1
    return which[:count], at[:count], shares[:count]
