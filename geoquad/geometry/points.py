"""WKB that is all flat points, which is a table of fixed width, and needs no kernel."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoquad._arrays import Floats, bitmap

POINT_ROW = np.dtype([("order", "u1"), ("type", "<u4"), ("xy", "V16")])


def point_rows(wkb: pa.Array | pa.ChunkedArray) -> list[NDArray[np.void]]:
    """Views of the x and y in each chunk, if every row is a point with no Z or M; else none."""
    found = []
    large = wkb.cast(pa.large_binary())
    for chunk in filter(len, getattr(large, "chunks", [large])):
        _, ends, content = chunk.buffers()
        starts = np.frombuffer(ends, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        if chunk.null_count or (np.diff(starts) != POINT_ROW.itemsize).any():
            return []
        rows = np.frombuffer(content, POINT_ROW, len(chunk), starts[0])
        if (rows["order"] != 1).any() or (rows["type"] != 1).any():
            return []
        found.append(rows["xy"])
    return found


def flat_points(wkb: pa.Array | pa.ChunkedArray) -> Floats | None:
    """x and y, if every row is a finite point with no Z or M."""
    found = point_rows(wkb)
    xy = np.concatenate(found).view(np.float64).reshape(-1, 2) if found else None
    return xy if xy is not None and np.isfinite(xy).all() else None


def point_boxes(xy: Floats) -> Floats:
    boxes = np.empty((len(xy), 2), complex)  # so that x and y are copied as one
    boxes[:, 0] = boxes[:, 1] = xy.view(complex)[:, 0]
    return boxes.view(np.float64)


def box_corners(boxes: Floats) -> Floats:
    """The inverse of `point_boxes`."""
    return boxes.view(complex)[:, :1].copy().view(np.float64)


def points_wkb(xy: Floats) -> pa.LargeBinaryArray:
    """Null where x is NaN."""
    rows, present = np.ones(len(xy), POINT_ROW), ~np.isnan(xy[:, 0])
    rows["xy"] = np.ascontiguousarray(xy, np.float64).view("V16")[:, 0]
    bits, starts = bitmap(present), np.arange(len(xy) + 1) * rows.itemsize
    buffers = [None if present.all() else pa.py_buffer(bits), *map(pa.py_buffer, (starts, rows))]
    return pa.Array.from_buffers(pa.large_binary(), len(xy), buffers)
