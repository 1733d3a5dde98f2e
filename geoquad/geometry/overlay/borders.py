"""Where two polygons with no area in common touch.

Rounding leaves a shared border as slivers, gaps and crossings, of which GEOS's intersection keeps
a random part. Here edges that run within the allowance of each other count as one border.
"""

import math

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._jit import divide, helper, kernel
from geoquad.geometry import parts
from geoquad.geometry.edge_index import EdgeIndex
from geoquad.geometry.overlay.area import Classification

SNAP_SHARE = 0.25  # of the allowance: what is moved this far leaves nothing but noise behind

Point = tuple[float, float]


def borders(a: EdgeIndex, b: EdgeIndex, found: Classification) -> tuple[Geometries, Mask]:
    """Each pair's shared lines, or else points, or None; and whether it shares an exact vertex."""
    n = len(found.verdicts)
    ends, owner = np.empty((len(found.contacts), 2, 2)), np.empty(len(found.contacts), np.int64)
    certain = np.zeros(n, bool)
    count = _stretches(a.xy, b.xy, found, ends, owner, certain)
    ends, owner = ends[:count], owner[:count]

    is_line = (ends[:, 0] != ends[:, 1]).any(axis=1)
    is_point = np.bincount(owner[is_line], minlength=n)[owner] == 0
    lines = parts.collect(shapely.linestrings(ends[is_line]), owner[is_line], n)
    points = parts.collect(shapely.points(ends[is_point, 0]), owner[is_point], n)
    points = parts.highest(shapely.extract_unique_points(points))
    return np.where(shapely.is_missing(lines), points, shapely.line_merge(lines)), certain


def near_misses(index: EdgeIndex, found: Classification) -> Ints:
    """Vertices that only rounding keeps off another feature's edge, as `near_ends` gives them."""
    margins = SNAP_SHARE * found.margins.repeat(np.diff(found.first_contact))
    return near_ends(index.xy, found.contacts[: len(margins), :2].astype(np.int64), margins)


def near_ends(xy: Floats, pairs: Ints, margins: Floats) -> Ints:
    """For `(n, 2)` pairs of edges, the ends of one that are within a margin of the other.

    Each row is the vertex, the edge, and the edge's end that it all but equals, or else -1.
    """
    rows = np.empty((4 * len(pairs), 3), np.int64)
    return rows[: _near_ends(xy, pairs, margins, rows)].copy()


@helper
def _close(p: Point, q: Point, margin: float) -> bool:
    dx, dy = abs(p[0] - q[0]), abs(p[1] - q[1])
    return max(dx, dy) <= margin and math.hypot(dx, dy) <= margin  # `hypot` is slow


@helper
def _on_edge(p: Point, q0: Point, q1: Point, margin: float) -> bool:
    dx, dy = q1[0] - q0[0], q1[1] - q0[1]
    px, py = p[0] - q0[0], p[1] - q0[1]
    t = min(max(divide(px * dx + py * dy, dx * dx + dy * dy), 0.0), 1.0)
    return _close((px, py), (t * dx, t * dy), margin)


@kernel
def _stretches(
    xya: Floats, xyb: Floats, found: Classification, ends: Floats, owner: Ints, certain: Mask
) -> int:
    """For each two edges, the stretch between those of their ends that lie on both."""
    count = 0
    for k in range(len(certain)):
        margin = found.area_errors[k]
        for row in range(found.first_contact[k], found.first_contact[k + 1]):
            i, j = found.contacts[row, 0], found.contacts[row, 1]
            p0, p1 = (xya[i, 0], xya[i, 1]), (xya[i + 1, 0], xya[i + 1, 1])
            q0, q1 = (xyb[j, 0], xyb[j, 1]), (xyb[j + 1, 0], xyb[j + 1, 1])
            certain[k] |= p0 == q0
            first = last = p0
            seen = False
            for end, e0, e1 in (p0, q0, q1), (p1, q0, q1), (q0, p0, p1), (q1, p0, p1):
                if not _on_edge(end, e0, e1, margin):
                    continue
                for twin in e0, e1:  # of two vertices at about one place, always the same one
                    if twin < end and _close(end, twin, margin):
                        end = twin
                if not seen:
                    first = last = end
                elif not _close(first, end, margin):
                    last = end
                seen = True
            if seen:
                ends[count, 0, 0], ends[count, 0, 1] = first
                ends[count, 1, 0], ends[count, 1, 1] = last
                owner[count] = k
                count += 1
    return count


@kernel
def _near_ends(xy: Floats, pairs: Ints, margins: Floats, rows: Ints) -> int:
    count = 0
    for k in range(len(pairs)):
        i, j, margin = pairs[k, 0], pairs[k, 1], margins[k]
        for vertex, edge in (i, j), (i + 1, j), (j, i), (j + 1, i):
            p = xy[vertex, 0], xy[vertex, 1]
            q0, q1 = (xy[edge, 0], xy[edge, 1]), (xy[edge + 1, 0], xy[edge + 1, 1])
            if (p == q0) | (p == q1) or not _on_edge(p, q0, q1, margin):
                continue
            twin = edge if _close(p, q0, margin) else edge + 1 if _close(p, q1, margin) else -1
            rows[count, 0], rows[count, 1], rows[count, 2] = vertex, edge, twin
            count += 1
    return count
