"""WKB straight to and from arrays.

Making and freeing a Shapely object for each feature holds the GIL, and takes longer than all the
rest of a job. The arrays here are Arrow's, of large binary, in little-endian ISO WKB.
"""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoquad._arrays import Codes, Floats, Ints, Mask
from geoquad._jit import ZERO, helper, kernel, lean_kernel
from geoquad.geometry.coordinates import Coordinates, prefetch_vertices

POINT, LINE, POLYGON = 1, 2, 3  # WKB's codes, which are 1 more than the dimension
MULTI = 3  # a multi-geometry's code is this far above its parts'
HAS_Z, HAS_M = 1, 2  # their sum is the thousands of a code
NULL, REJECTED = 0, -1  # in place of a code


class Bytes(NamedTuple):
    """The values of an array of binary, seen as numbers that may start at any byte."""

    starts: Ints
    octets: NDArray[np.uint8]
    counts: NDArray[np.uint32]
    floats: Floats


class Vertices(NamedTuple):
    """Every vertex as it is drawn, in the order of `shapely.get_coordinates`."""

    values: Floats  # x and y; or x, y, Z and M, with NaN for what a geometry lacks
    paths: Ints  # where each ring, line or point starts
    features: Ints  # where each feature's vertices start


def _views(starts: Ints, octets: NDArray[np.uint8]) -> Bytes:
    def view(dtype: type[np.generic]) -> NDArray[np.generic]:
        return np.ndarray(len(octets) - np.dtype(dtype).itemsize + 1, dtype, octets, strides=1)

    return Bytes(starts, octets, view(np.uint32), view(np.float64))  # type: ignore[arg-type]


def _bytes_of(wkb: pa.LargeBinaryArray) -> Bytes:
    _, starts, content = wkb.buffers()
    octets = np.frombuffer(content or b"", np.uint8)
    octets = octets if len(octets) >= 16 else np.pad(octets, (0, 16))
    octets.flags.writeable = False  # so that there is one signature to compile
    first = np.frombuffer(starts or bytes(8), np.int64)[wkb.offset : wkb.offset + len(wkb) + 1]
    return _views(first.copy(), octets)


def _allocate(rows: int, size: int) -> Bytes:
    return _views(np.zeros(rows + 1, np.int64), np.empty(size + 16, np.uint8))


def _as_arrow(written: Bytes, present: Mask) -> pa.LargeBinaryArray:
    nulls = None if present.all() else pa.array(present).buffers()[1]
    buffers = [nulls, pa.py_buffer(written.starts), pa.py_buffer(written.octets)]
    return pa.Array.from_buffers(pa.large_binary(), len(present), buffers)


def _present(wkb: pa.LargeBinaryArray) -> Mask:
    return np.array(wkb.is_valid()) if wkb.null_count else np.ones(len(wkb), bool)


def parse(wkb: pa.LargeBinaryArray) -> tuple[Coordinates, Codes, Codes]:
    """x and y as they are drawn; and each row's code, as its units and its thousands.

    A row is REJECTED, and has no paths, if it is a collection, is in another dialect, is damaged,
    or has an open ring, an empty part or a coordinate that is not finite.
    """
    data, rows = _bytes_of(wkb), len(wkb)
    most = (data.starts[-1] - data.starts[0]) // 16 + 1
    xy, paths, is_hole = np.empty((most, 2)), np.zeros(most + 1, np.int64), np.empty(most, bool)
    out = Coordinates(xy, paths, np.zeros(rows + 1, np.int64), np.empty(rows, np.int8), is_hole)
    codes, extras = np.zeros((2, rows), np.int8)
    _parse(data, _present(wkb), out, codes, extras)
    count = out.features[-1]
    paths, is_hole = paths[: count + 1].copy(), is_hole[:count].copy()
    return out._replace(xy=xy[: paths[-1]], paths=paths, is_hole=is_hole), codes, extras


def write_wkb(coordinates: Coordinates, which: Ints) -> pa.LargeBinaryArray:
    """Some features as GEOS would write `geometries_of` them."""
    first, after = coordinates.features[which], coordinates.features[which + 1]
    vertices = (coordinates.paths[after] - coordinates.paths[first]).sum()
    out = _allocate(len(which), 16 * vertices + 13 * (after - first).sum() + 9 * len(which))
    _write(coordinates, which, out)
    return _as_arrow(out, after > first)


def read_vertices(wkb: pa.LargeBinaryArray) -> Vertices:
    """The WKB must be sound."""
    data = _bytes_of(wkb)
    most = (data.starts[-1] - data.starts[0]) // 16 + 1
    found = Vertices(np.empty((most, 4)), np.zeros(most + 1, np.int64), np.zeros_like(data.starts))
    paths, flat = _gather(data, _present(wkb), found)
    values = found.values[: found.features[-1], : 2 if flat else 4]
    return found._replace(values=values, paths=found.paths[: paths + 1])


def replace_vertices(
    wkb: pa.LargeBinaryArray, values: Floats, paths: Ints, extras: Codes | None = None
) -> pa.LargeBinaryArray:
    """The same geometries with other vertices; and with the Z and M of any `extras`."""
    data, present = _bytes_of(wkb), _present(wkb)
    wkb_bytes = data.starts[-1] - data.starts[0]
    out = _allocate(len(wkb), 2 * wkb_bytes + 8 * values.size)
    extras = np.full(len(wkb), -1, np.int8) if extras is None else extras.astype(np.int8)
    _rewrite(data, present, np.ascontiguousarray(values), paths, extras, out)
    return _as_arrow(out, present)


@helper
def _count(data: Bytes, at: int, end: int) -> int:
    """A count or a code; -1 if it runs past the `end`."""
    return int(data.counts[at]) if at + 4 <= end else -1


@helper
def _width(extra: int) -> int:
    """The bytes of a vertex."""
    return 16 + 8 * (extra & HAS_Z) + 4 * (extra & HAS_M)


@helper
def _is_empty_point(data: Bytes, at: int) -> bool:
    return math.isnan(data.floats[at]) & math.isnan(data.floats[at + 8])


@helper
def _parse_row(data: Bytes, at: int, end: int, code: int, out: Coordinates, path: int) -> int:
    """Append a row's paths. Returns how many there are then, or -1 to reject it."""
    xy, paths, kind, width, parts = out.xy, out.paths, code % 1000, _width(code // 1000), 1
    if kind > MULTI:
        kind, code, parts, at = kind - MULTI, code - MULTI, _count(data, at + 5, end), at + 9
    elif (kind == POINT and at + 5 + width <= end and _is_empty_point(data, at + 5)) or (
        kind > POINT and _count(data, at + 5, end) == 0
    ):
        return path
    for _ in range(parts):
        if _count(data, at + 1, end) != code or data.octets[at] != 1:
            return -1
        rings, at = (_count(data, at + 5, end), at + 9) if kind == POLYGON else (1, at + 5)
        for ring in range(max(rings, 1)):
            size, at = (1, at) if kind == POINT else (_count(data, at, end), at + 4)
            if rings < 1 or size < (4 if kind == POLYGON else kind) or at + width * size > end:
                return -1
            start, last, total = paths[path], paths[path] + size - 1, 0.0
            for i in range(start, last + 1):
                xy[i, 0], xy[i, 1] = data.floats[at], data.floats[at + 8]
                total, at = total + xy[i, 0] + xy[i, 1], at + width
            is_open = (xy[start, 0] != xy[last, 0]) | (xy[start, 1] != xy[last, 1])
            if not math.isfinite(total) or (kind == POLYGON and is_open):
                return -1
            out.is_hole[path], paths[path + 1] = ring > 0, last + 1
            path += 1
    return path if parts >= 0 else -1


@lean_kernel
def _parse(data: Bytes, present: Mask, out: Coordinates, codes: Codes, extras: Codes) -> None:
    for k in range(len(present)):
        at, end, first = data.starts[k], data.starts[k + 1], out.features[k]
        code, after = _count(data, at + 1, end), -1
        known = present[k] and 0 < code < 4000 and 0 < code % 1000 <= 2 * MULTI
        if known and data.octets[at] == 1:
            after = _parse_row(data, at, end, code, out, first)
        if after >= 0:
            codes[k], extras[k] = code % 1000, code // 1000
        elif present[k]:
            codes[k] = REJECTED
        out.features[k + 1] = max(after, first)
        out.dimensions[k] = (code % 1000 - 1) % MULTI if after > first else -1


@helper
def _put_header(out: Bytes, at: int, code: int) -> int:
    out.octets[at], out.counts[at + 1] = 1, code
    return at + 5


@helper
def _put_count(out: Bytes, at: int, count: int) -> int:
    out.counts[at] = count
    return at + 4


@lean_kernel
def _write(coordinates: Coordinates, which: Ints, out: Bytes) -> None:
    xy, paths, features, dimensions, is_hole = coordinates
    at = ZERO
    for row in range(len(which)):
        prefetch_vertices(xy, paths, features, which, row)
        k = which[row]
        code, parts, stop = dimensions[k] + 1, 0, features[k + 1]
        for path in range(features[k], stop):
            parts += not is_hole[path]
        if parts > 1:
            at = _put_count(out, _put_header(out, at, code + MULTI), parts)
        for path in range(features[k], stop):
            if not is_hole[path]:
                at, after = _put_header(out, at, code), path + 1
                while after < stop and is_hole[after]:
                    after += 1
                at = _put_count(out, at, after - path) if code == POLYGON else at
            at = _put_count(out, at, paths[path + 1] - paths[path]) if code > POINT else at
            for i in range(paths[path], paths[path + 1]):
                out.floats[at], out.floats[at + 8] = xy[i, 0], xy[i, 1]
                at += 16
        out.starts[row + 1] = at


@helper
def _paths_after(data: Bytes, at: int, kind: int) -> tuple[int, int]:
    """How many paths follow a header, and where. The members of a collection have their own."""
    if kind <= LINE:
        return 1, at + 5
    return int(data.counts[at + 5]) if kind == POLYGON else 0, at + 9


@kernel
def _gather(data: Bytes, present: Mask, out: Vertices) -> tuple[int, bool]:
    """Returns the count of paths that are not empty, and whether none has Z or M."""
    path, i, flat = 0, 0, True
    for k in range(len(present)):
        at = data.starts[k]
        while present[k] and at < data.starts[k + 1]:
            extra, kind = divmod(int(data.counts[at + 1]), 1000)
            (paths, at), width = _paths_after(data, at, kind), _width(extra)
            flat &= extra == 0
            for _ in range(paths):
                size, at = (1, at) if kind == POINT else (int(data.counts[at]), at + 4)
                if kind == POINT and _is_empty_point(data, at):
                    size, at = 0, at + width
                for _ in range(size):
                    out.values[i, 0], out.values[i, 1] = data.floats[at], data.floats[at + 8]
                    out.values[i, 2] = data.floats[at + 16] if extra & HAS_Z else np.nan
                    out.values[i, 3] = data.floats[at + width - 8] if extra & HAS_M else np.nan
                    i, at = i + 1, at + width
                path += size > 0
                out.paths[path] = i
        out.features[k + 1] = i
    return path, flat


@kernel
def _rewrite(
    data: Bytes, present: Mask, values: Floats, starts: Ints, extras: Codes, out: Bytes
) -> None:
    path, to = 0, ZERO
    for k in range(len(present)):
        at = data.starts[k]
        while present[k] and at < data.starts[k + 1]:
            old, kind = divmod(int(data.counts[at + 1]), 1000)
            new = old if extras[k] < 0 else int(extras[k])
            to = _put_header(out, to, 1000 * new + kind)
            to = _put_count(out, to, int(data.counts[at + 5])) if kind > LINE else to
            (paths, at), width = _paths_after(data, at, kind), _width(new)
            for _ in range(paths):
                size, at = (1, at) if kind == POINT else (int(data.counts[at]), at + 4)
                is_empty = _is_empty_point(data, at) if kind == POINT else size == 0
                first, stop = starts[path], starts[path + (not is_empty)]
                at, path = at + _width(old) * size, path + (not is_empty)
                if kind > POINT:
                    to = _put_count(out, to, stop - first)
                elif is_empty:
                    for place in range(to, to + width, 8):
                        out.floats[place] = np.nan
                    to += width
                for i in range(first, stop):
                    out.floats[to], out.floats[to + 8] = values[i, 0], values[i, 1]
                    if new & HAS_Z:
                        out.floats[to + 16] = values[i, 2]
                    if new & HAS_M:
                        out.floats[to + width - 8] = values[i, 3]
                    to += width
        out.starts[k + 1] = to
