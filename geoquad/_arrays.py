"""Names for the arrays that modules hand to one another."""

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


def appended(array: NDArray[Any], used: int, rows: NDArray[Any]) -> NDArray[Any]:
    """`array` with `rows` after its first `used`; a larger one with room to spare, if need be."""
    if used + len(rows) > len(array):
        larger = np.empty((used + max(len(rows), used // 2, 16), *array.shape[1:]), array.dtype)
        larger[:used] = array[:used]
        array = larger
    array[used : used + len(rows)] = rows
    return array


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


def bitmap(mask: Mask) -> NDArray[np.uint8]:
    """As Arrow holds a mask."""
    return np.packbits(mask, bitorder="little")


def are_finite(boxes: Floats) -> Mask:
    return np.asarray(np.isfinite(boxes).all(axis=1))


class Growing:
    """An array that rows are added to. Room that is never written to takes no memory."""

    def __init__(self, first: NDArray[Any], times: float, most: int) -> None:
        """`times` is about how many parts like the `first` there will be, in `most` bytes."""
        self._array, self.length = first, len(first)
        self._expected = min(int(1.25 * times * len(first)), most // max(first[:1].nbytes, 1))

    def add(self, rows: NDArray[Any]) -> None:
        start, self.length = self.length, self.length + len(rows)
        if self.length > len(self._array):
            room = self._expected if self._expected >= self.length else 2 * self.length
            old, self._array = self._array, np.empty((room, *rows.shape[1:]), rows.dtype)
            self._array[:start] = old[:start]
        self._array[start : self.length] = rows

    def done(self) -> NDArray[Any]:
        return self._array[: self.length]
