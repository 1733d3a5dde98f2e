"""A coarse grid of where some boxes are, which rules out other boxes at one lookup each."""

import math

import numpy as np

from geoquad._arrays import Floats, Ints, Mask

FEWEST, MOST = 256, 2048  # cells to a side; so many bytes still fit a processor's cache


class Occupancy:
    """Of at least one finite box."""

    def __init__(self, boxes: Floats) -> None:
        self._size = size = min(max(16 * math.isqrt(len(boxes)), FEWEST), MOST)
        self._low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        self._sides = np.maximum((high - self._low) / (size - 8), np.spacing(abs(high)) * 16)
        self._low = self._low - 4 * self._sides  # the cells on the border stay empty
        x0, y0 = (self._cells(boxes[:, k], k) for k in (0, 1))
        x1, y1 = (self._cells(boxes[:, k + 2], k) + 1 for k in (0, 1))
        steps = np.zeros((size, size), np.int32)
        for x, y, step in (x0, y0, 1), (x1, y0, -1), (x0, y1, -1), (x1, y1, 1):
            np.add.at(steps.reshape(-1), x * size + y, np.int32(step))
        self._used = (steps.cumsum(1, out=steps).cumsum(0, out=steps) > 0).ravel()

    def _cells(self, values: Floats, axis: int) -> Ints:
        with np.errstate(over="ignore"):
            cells = (values - self._low[axis]) / self._sides[axis]
        return np.fmin(np.fmax(cells, 0, out=cells), self._size - 1, out=cells).astype(np.int64)

    def may_meet(self, boxes: Floats, are_points: bool = False) -> Mask:
        """False only for boxes that meet none. NaN meets none."""
        x0, y0 = (self._cells(boxes[:, k], k) for k in (0, 1))
        near = self._used[x0 * self._size + y0]
        if are_points:
            return near
        x1, y1 = (self._cells(boxes[:, k + 2], k) for k in (0, 1))
        for x, y in (x0, y1), (x1, y0), (x1, y1):
            near |= self._used[x * self._size + y]
        return np.asarray(near | (x1 - x0 > 1) | (y1 - y0 > 1))
