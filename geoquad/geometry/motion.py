"""When points that move in straight lines are close."""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, kernel, square

# Columns of a meeting: its times, the least distance squared, and where the two were then.
START, END, CLOSEST, SQUARED, LEFT_AT, RIGHT_AT, WIDTH = 0, 1, 2, 3, 4, 7, 10


class Legs(NamedTuple):
    """Straight moves at a steady speed, in order of track and time. A lone sample takes no time."""

    track: Ints
    times: Floats  # (n, 2)
    points: Floats  # (n, 2, 3)


@helper
def _at(legs: Legs, leg: int, time: float, axis: int) -> float:
    """Exact at both ends, so that the legs either side of a sample agree about it."""
    t0, t1 = legs.times[leg, 0], legs.times[leg, 1]
    p0, p1 = legs.points[leg, 0, axis], legs.points[leg, 1, axis]
    return p1 if time >= t1 else p0 + (p1 - p0) * ((time - t0) / (t1 - t0))


@kernel
def swept_boxes(legs: Legs, which: Ints, start: Floats, stop: Floats, axes: Ints) -> Floats:
    """The box, on two axes, that each leg stays in from `start` to `stop`."""
    boxes = np.empty((len(which), 4))
    for row in range(len(which)):
        leg = which[row]
        for k in range(2):
            p = _at(legs, leg, max(start[row], legs.times[leg, 0]), axes[k])
            q = _at(legs, leg, stop[row], axes[k])
            boxes[row, k], boxes[row, k + 2] = min(p, q), max(p, q)
    return boxes


@kernel
def close_intervals(
    legs: Legs, first: Ints, second: Ints, reach: float, tracks: int
) -> tuple[Ints, Floats]:
    """For each two legs that come within `reach`: a key for their tracks, and the meeting."""
    keys, rows = np.empty(len(first), np.int64), np.empty((len(first), WIDTH))
    count, limit = 0, reach * reach
    for pair in range(len(first)):
        i, j = min(first[pair], second[pair]), max(first[pair], second[pair])
        t0, t1 = max(legs.times[i, 0], legs.times[j, 0]), min(legs.times[i, 1], legs.times[j, 1])
        if t0 > t1 or legs.track[i] == legs.track[j]:
            continue
        at_start = at_end = speed = along = 0.0
        for k in range(3):
            d0 = _at(legs, i, t0, k) - _at(legs, j, t0, k)
            d1 = _at(legs, i, t1, k) - _at(legs, j, t1, k)
            at_start, at_end = at_start + d0 * d0, at_end + d1 * d1
            speed, along = speed + square(d1 - d0), along - d0 * (d1 - d0)
        # The share of the time at which their lines are closest, and how close that is.
        middle, least = along / speed if speed else 0.0, 0.0
        for k in range(3):
            d0 = _at(legs, i, t0, k) - _at(legs, j, t0, k)
            d1 = _at(legs, i, t1, k) - _at(legs, j, t1, k)
            least += square(d0 + middle * (d1 - d0))
        squared = (
            at_start if middle <= 0 else at_end if middle >= 1 else min(least, at_start, at_end)
        )
        if squared > limit:
            continue
        half = math.sqrt(max(limit - least, 0.0) / speed) if speed else 0.0
        closest = t1 if middle >= 1 else min(t0 + max(middle, 0.0) * (t1 - t0), t1)
        start = t0 if at_start <= limit else t0 + max(middle - half, 0.0) * (t1 - t0)
        end = t1 if at_end <= limit else min(t0 + (middle + half) * (t1 - t0), t1)
        rows[count, START], rows[count, END] = min(start, closest), max(end, closest)
        rows[count, CLOSEST], rows[count, SQUARED] = closest, squared
        for k in range(3):
            rows[count, LEFT_AT + k], rows[count, RIGHT_AT + k] = (
                _at(legs, i, closest, k),
                _at(legs, j, closest, k),
            )
        keys[count] = legs.track[i] * tracks + legs.track[j]
        count += 1
    return keys[:count], rows[:count]


def merge_intervals(keys: Ints, rows: Floats) -> tuple[Ints, Floats]:
    """Join the intervals of each two tracks that follow on, in order of key and time."""
    merged_keys, merged = np.empty_like(keys), np.empty_like(rows)
    count = _merge(keys, rows, np.lexsort((rows[:, START], keys)), merged_keys, merged)
    return merged_keys[:count].copy(), merged[:count].copy()


@kernel
def _merge(keys: Ints, rows: Floats, order: Ints, out_keys: Ints, out: Floats) -> int:
    last = -1
    for i in order:
        if last < 0 or keys[i] != out_keys[last] or rows[i, START] > out[last, END]:
            last += 1
            out_keys[last] = keys[i]
            out[last, START] = rows[i, START]
            out[last, END] = rows[i, END]
            out[last, SQUARED] = np.inf
        out[last, END] = max(out[last, END], rows[i, END])
        if rows[i, SQUARED] < out[last, SQUARED] * (1 - 1e-9):  # of equals, the first
            for k in range(CLOSEST, WIDTH):
                out[last, k] = rows[i, k]
    return last + 1
