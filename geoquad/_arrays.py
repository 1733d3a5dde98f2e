"""Names for the arrays that modules hand to one another."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int8]
Mask = NDArray[np.bool_]
Rows = Ints | Mask | slice
Geometries = NDArray[Any]  # of Shapely geometries, or None
Box = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax


def blanked(geometries: Geometries, where: Mask) -> Geometries:
    """A copy with None in some places."""
    result = geometries.copy()
    result[where] = None
    return result


def appended(array: np.ndarray, used: int, rows: np.ndarray, capacity: int = 0) -> np.ndarray:
    """`array` with `rows` after its first `used`; a larger one with spare capacity, if need be.

    That has `capacity` rows, if they are enough. Those that are never written to take no memory.
    """
    if (needed := used + len(rows)) > len(array):
        capacity = capacity if capacity >= needed else used + max(len(rows), used // 2, 16)
        array, full = np.empty((capacity, *array.shape[1:]), array.dtype), array
        array[:used] = full[:used]
    array[used:needed] = rows
    return array


def concat_columns(tables: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Each column of some tables, end to end."""
    return [np.concatenate(column) for column in zip(*tables, strict=True)]


def marked(rows: Ints, count: int) -> Mask:
    """Which of `count` rows are among these."""
    mask = np.zeros(count, bool)
    mask[rows] = True
    return mask


def offsets(counts: Ints | Mask) -> Ints:
    """Where each of several runs starts, and where the last one stops."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def owners(starts: Ints) -> Ints:
    """For each item, the run that it is in: the inverse of `offsets`."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def firsts(keys: NDArray[np.generic]) -> Mask:
    """Which items start a run of equal keys."""
    return np.concatenate([np.ones(min(len(keys), 1), bool), keys[1:] != keys[:-1]])


def run_starts(keys: NDArray[np.generic]) -> Ints:
    """The `offsets` of the runs of equal keys."""
    return np.append(np.flatnonzero(firsts(keys)), len(keys))


def ranges(starts: Ints, counts: Ints) -> Ints:
    """`arange(start, start + count)` for each start and count, end to end."""
    ends = offsets(counts)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], counts)


def stable_order(keys: Ints) -> Ints:
    """A stable `argsort`. With the position in their low bits, keys sort many times faster."""
    bits = len(keys).bit_length()
    if keys.max(initial=0) >> 63 - bits:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1


def sums_by_pair(first: Ints, second: Ints, values: Floats) -> tuple[Ints, Ints, Floats]:
    """Each distinct pair of positions, in order, with the sum of its values."""
    count = int(second.max(initial=0)) + 1
    keys, pair = np.unique(first * count + second, return_inverse=True)
    return keys // count, keys % count, np.bincount(pair, values, len(keys)).astype(float)


def bitmap(mask: Mask) -> NDArray[np.uint8]:
    """As Arrow holds a mask."""
    return np.packbits(mask, bitorder="little")


def are_finite(boxes: Floats) -> Mask:
    return np.asarray(np.isfinite(boxes).all(axis=1))


def boxes_meet(a: Floats, b: Floats) -> Mask:
    """Edges included. Either may be one box."""
    across = (a[..., 0] <= b[..., 2]) & (a[..., 2] >= b[..., 0])
    return np.asarray(across & (a[..., 1] <= b[..., 3]) & (a[..., 3] >= b[..., 1]))
