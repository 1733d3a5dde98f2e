"""Large layers as WKB, straight to and from coordinates.

From file to file, most features are never seen by GEOS. Making and freeing a Shapely object for
each, and for each overlap, holds the GIL and takes longer than all the rest.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._jit import ZERO, helper, kernel
from geoquad._threads import spans
from geoquad.geometry.coordinates import Coordinates, tidied

Bytes = NDArray[np.uint8]
CHUNK = 8192  # rows; Arrow copies an array each time that it grows
MULTI = 3  # a multi-geometry's code is this far above its parts', which is their dimension + 1


class Encoded:
    """Stands in for an array of geometries, and decodes those that are asked for."""

    def __init__(self, wkb: Any) -> None:
        self.wkb = wkb
        self._known, self._geometries = np.zeros(len(wkb), bool), np.full(len(wkb), None)

    def __len__(self) -> int:
        return len(self.wkb)

    def __getitem__(self, rows: Any) -> Any:
        which = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        if len(new := np.unique(which[~self._known[which]])):
            self[new] = shapely.from_wkb(self.wkb.take(new).to_numpy(zero_copy_only=False))
        return self._geometries[which]

    def __setitem__(self, rows: Any, geometries: Geometries) -> None:
        self._geometries[rows], self._known[rows] = geometries, True

    def __array__(self, *_: Any, **__: Any) -> Geometries:
        return self[:]

    def as_they_are(self, rows: Ints) -> Geometries:
        """Geometries for the rows that have been decoded or replaced, and bytes for the rest."""
        known = self._known[rows]
        return np.where(
            known,
            self._geometries[rows],
            self.wkb.take(pa.array(rows, mask=known)).to_numpy(zero_copy_only=False),
        )


def parsed(wkb: Any) -> tuple[Coordinates, Floats] | None:
    """The coordinates and boxes of an Arrow array of large binary, if all of it is plain.

    That is flat, little-endian and finite, with closed rings, no collections and nothing empty.
    """
    n, (_, starts, content) = len(wkb), wkb.buffers()
    starts = np.frombuffer(starts, np.int64)[wkb.offset : wkb.offset + n + 1].copy()
    data = np.frombuffer(content or b"", np.uint8)
    data.flags.writeable, most = False, (starts[-1] - starts[0]) // 16 + 1
    xy, paths, is_hole = np.empty((most, 2)), np.zeros(most + 1, np.int64), np.empty(most, bool)
    features, dimensions = np.zeros(n + 1, np.int64), np.full(n, -1, np.int8)
    boxes, present = np.full((n, 4), np.nan), np.array(wkb.is_valid())
    if not _parse(
        data,
        starts,
        present,
        Coordinates(xy, paths, features, dimensions, is_hole),
        xy.reshape(-1).view(np.uint8),
        boxes,
    ):
        return None
    count = features[n]
    return tidied(Coordinates(xy, paths[: count + 1], features, dimensions, is_hole[:count])), boxes


def as_bytes(coordinates: Coordinates) -> Geometries:
    """Each feature's WKB, as GEOS would write `geometries_of` it."""
    xy, paths, features = coordinates[:3]
    data = np.empty(16 * len(xy) + 13 * len(paths) + 9 * len(features), np.uint8)
    starts = np.zeros(len(features), np.int64)
    _write(coordinates, np.ascontiguousarray(xy).reshape(-1).view(np.uint8), data, starts)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(data)]
    array = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)
    return array.to_numpy(zero_copy_only=False, writable=True)


def to_arrow(mixed: Geometries) -> Any:
    """A column of WKB, from an array of bytes and geometries."""
    objects = shapely.is_geometry(mixed)
    mixed[objects] = shapely.to_wkb(mixed[objects], flavor="iso")
    return pa.chunked_array(
        [pa.array(mixed[x], pa.large_binary()) for x in spans(len(mixed), CHUNK)]
    )


@helper
def _number(data: Bytes, at: int, end: int) -> int:
    """Four bytes; 0, which no count or code may be, if they run past the `end`."""
    number = 0
    for k in range(4 if at + 4 <= end else 0):
        number += int(data[at + k]) * (1 << 8 * k)
    return number


@helper
def _copy(source: Bytes, target: Bytes) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@kernel
def _parse(
    data: Bytes, starts: Ints, present: Mask, out: Coordinates, xy_bytes: Bytes, boxes: Floats
) -> bool:
    xy, paths, path = out.xy, out.paths, 0
    for k in range(len(present)):
        at, end, first = starts[k], starts[k + 1], paths[path]
        code, parts = _number(data, at + 1, end), 1 * present[k]
        if parts and code > MULTI and data[at] == 1:
            code, parts, at = code - MULTI, _number(data, at + 5, end), at + 9
        if present[k] and not (parts and 1 <= code <= 3):
            return False
        for _ in range(parts):
            if _number(data, at + 1, end) != code or data[at] != 1:
                return False
            rings, at = (_number(data, at + 5, end), at + 9) if code == 3 else (1, at + 5)
            for ring in range(max(rings, 1)):
                count, at = (1, at) if code == 1 else (_number(data, at, end), at + 4)
                if not rings or count < (4 if code == 3 else code) or at + 16 * count > end:
                    return False
                start, last = paths[path], paths[path] + count - 1
                _copy(data[at : at + 16 * count], xy_bytes[16 * start :])
                if code == 3 and (xy[start, 0] != xy[last, 0] or xy[start, 1] != xy[last, 1]):
                    return False
                out.is_hole[path], paths[path + 1] = ring > 0, last + 1
                path, at = path + 1, at + 16 * count
        out.features[k + 1] = path
        if parts:
            x0 = y0 = np.inf
            x1 = y1 = -np.inf
            total = 0.0
            for i in range(first, paths[path]):
                x, y = xy[i, 0], xy[i, 1]
                x0, y0, x1, y1, total = (
                    min(x0, x),
                    min(y0, y),
                    max(x1, x),
                    max(y1, y),
                    total + x + y,
                )
            if not np.isfinite(total):
                return False
            out.dimensions[k], boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3] = (
                code - 1,
                x0,
                y0,
                x1,
                y1,
            )
    return True


@helper
def _put(data: Bytes, at: int, number: int, header: bool) -> int:
    """Write a count, or as a `header` the byte order and a code."""
    data[at] = 1
    for k in range(4):
        data[at + header + k] = number >> 8 * k & 255
    return at + header + 4


@kernel
def _write(coordinates: Coordinates, xy_bytes: Bytes, data: Bytes, starts: Ints) -> None:
    _, paths, features, dimensions, is_hole = coordinates
    at = ZERO
    for k in range(len(dimensions)):
        code, parts, stop = dimensions[k] + 1, 0, features[k + 1]
        for path in range(features[k], stop):
            parts += not is_hole[path]
        if parts > 1:
            at = _put(data, _put(data, at, code + MULTI, True), parts, False)
        for path in range(features[k], stop):
            if not is_hole[path]:
                at, after = _put(data, at, code, True), path + 1
                while after < stop and is_hole[after]:
                    after += 1
                at = _put(data, at, after - path, False) if code == 3 else at
            count = paths[path + 1] - paths[path]
            at = _put(data, at, count, False) if code > 1 else at
            _copy(xy_bytes[16 * paths[path] : 16 * paths[path + 1]], data[at:])
            at += 16 * count
        starts[k + 1] = at


# Built with other files' code, as of 68b995dc. See `_jit`.
