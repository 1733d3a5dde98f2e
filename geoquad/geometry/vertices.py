"""Geometries with other vertices, Z and M included.

Shapely's constructors take no M, and its `set_coordinates` loses both Z and M of a geometry that
has M. So such geometries, and those that gain vertices, are rewritten as WKB.

Vertices are `(n, 4)` arrays of x, y, Z and M, with NaN for an ordinate that a geometry lacks, in
the order of `shapely.get_coordinates`. A path is a ring, a line or a point.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, offsets

WKB_POINT, WKB_LINE, WKB_POLYGON = 1, 2, 3
ORDINATES = [0, 1], [0, 1, 2], [0, 1, 3], [0, 1, 2, 3]  # by the thousands of an ISO WKB type


class _Path(NamedTuple):
    """Where a path is in a geometry's WKB."""

    start: int  # of its count of vertices; a point has none
    stop: int
    size: int  # in vertices
    is_point: bool
    ordinates: list[int]


def vertices_of(geometries: Geometries) -> Floats:
    return np.asarray(shapely.get_coordinates(geometries, include_z=True, include_m=True))


def path_starts(geometries: Geometries) -> Ints:
    """Where each path starts among the vertices, and where the last one stops."""
    sizes = [path.size for wkb in _as_wkb(geometries) for path in _paths(wkb)]
    return offsets(np.array(sizes, np.int64))


def with_vertices(
    geometries: Geometries, vertices: Floats, starts: Ints | None = None
) -> Geometries:
    """Copies with new vertices. `starts` is their `path_starts`, if paths change in size."""
    if starts is None:
        if not shapely.has_m(geometries).any():
            return np.asarray(shapely.set_coordinates(geometries.copy(), vertices[:, :3]))
        starts = path_starts(geometries)
    limits = zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)
    rewritten = np.full(len(geometries), None)
    for row, wkb in enumerate(_as_wkb(geometries)):
        pieces, at = [], 0
        for path, (start, stop) in zip(_paths(wkb), limits, strict=False):
            count = b"" if path.is_point else struct.pack("<I", stop - start)
            values = vertices[start:stop, path.ordinates].astype("<f8", copy=False)
            pieces += [wkb[at : path.start], count, values.tobytes()]
            at = path.stop
        rewritten[row] = b"".join([*pieces, wkb[at:]]) or None
    return np.asarray(shapely.from_wkb(rewritten))


def line_through(vertices: Floats, like: shapely.Geometry) -> shapely.Geometry:
    """A line with the ordinates that another geometry has."""
    return _through(vertices, like, WKB_LINE, [len(vertices)])


def polygon_through(vertices: Floats, like: shapely.Geometry) -> shapely.Geometry:
    """The same, for a polygon of one ring."""
    return _through(vertices, like, WKB_POLYGON, [1, len(vertices)])


def _through(
    vertices: Floats, like: shapely.Geometry, kind: int, counts: list[int]
) -> shapely.Geometry:
    extra = int(like.has_z) + 2 * int(like.has_m)
    head = b"\1" + np.array([1000 * extra + kind, *counts], "<u4").tobytes()
    return shapely.from_wkb(head + vertices[:, ORDINATES[extra]].astype("<f8").tobytes())


def _as_wkb(geometries: Geometries) -> list[bytes]:
    return [wkb or b"" for wkb in shapely.to_wkb(geometries, flavor="iso", byte_order=1)]


def _paths(wkb: bytes) -> Iterator[_Path]:
    """The paths that are not empty. The members of a collection simply follow its header."""
    at = 0
    while at < len(wkb):
        code, count = struct.unpack_from("<II", wkb, at + 1)
        kind, ordinates = code % 1000, ORDINATES[code // 1000]
        width = 8 * len(ordinates)
        if kind == WKB_POINT:
            if not np.isnan(struct.unpack_from("<d", wkb, at + 5)[0]):
                yield _Path(at + 5, at + 5 + width, 1, True, ordinates)
            at += 5 + width
            continue
        at += 5 if kind == WKB_LINE else 9
        for _ in range({WKB_LINE: 1, WKB_POLYGON: count}.get(kind, 0)):
            (size,) = struct.unpack_from("<I", wkb, at)
            if size:
                yield _Path(at, at + 4 + width * size, size, False, ordinates)
            at += 4 + width * size
