"""From timed positions to the intervals in which two tracks are close.

Time is cut into slabs in which each moving object has a leg or two. The slabs are laid side by
side in one plane, so that one quadtree pairs only legs that are near in both space and time.
"""

import math

import numpy as np

from geoquad._arrays import Floats, Ints, concat_columns, firsts, offsets, owners, ranges
from geoquad._threads import ONE_THREAD, Pool, weighted_spans
from geoquad.geometry.motion import Legs, close_intervals, merge_intervals, swept_boxes
from geoquad.index.build import build
from geoquad.index.join import pair_batches
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.samples import Samples

LEGS_PER_SLAB = 1.5  # for each object under way
TREE_BOXES = 100_000  # slabs are joined this many boxes at a time
DIP = 0.01  # how far a chord may run under the ground, as a share of the distance sought


def legs_of(samples: Samples) -> Legs:
    onward = samples.onward
    start = np.flatnonzero(onward | ~np.roll(onward, 1))
    ends = np.stack([start, start + onward[start]], axis=1)
    return Legs(samples.track[start], samples.seconds[ends], samples.points[ends])


def geodesic_chords(legs: Legs, cartesian: CartesianFrame, distance: float) -> Legs:
    """Cut long legs on the globe into chords that stay close under its surface."""
    if cartesian.globe is None:
        return legs
    longest = math.sqrt(8 * cartesian.globe[0] * DIP * min(max(distance, 1.0), 10_000))
    chords = np.linalg.norm(legs.points[:, 1] - legs.points[:, 0], axis=1)
    counts = np.maximum(np.ceil(chords / longest), 1).astype(np.int64)
    if not (counts > 1).any():
        return legs
    starts = offsets(counts)
    leg = owners(starts)
    times, points = legs.times[leg], legs.points[leg]
    inner = np.flatnonzero(~firsts(leg))
    leg, share = leg[inner], (inner - starts[leg[inner]]) / counts[leg[inner]]
    places = cartesian.between(legs.points[leg, 0], legs.points[leg, 1], share)
    points[inner, 0] = points[inner - 1, 1] = places
    start, end = legs.times[leg].T
    times[inner, 0] = times[inner - 1, 1] = start + share * (end - start)
    return Legs(legs.track.repeat(counts), times, points)


def find_intervals(
    legs: Legs, tracks: int, cartesian: CartesianFrame, distance: float, pool: Pool
) -> tuple[Ints, Floats]:
    """Each meeting's key, `left * tracks + right`, and its row as `motion` lays it out."""
    reach, axes = cartesian.chord(distance), np.array(cartesian.axes(legs.points[:, 0]))
    borders = _slab_borders(legs)
    first = np.searchsorted(borders, legs.times[:, 0], side="right") - 1
    last = np.searchsorted(borders, legs.times[:, 1], side="right") - 1
    # A leg that ends on a border leaves that instant to the leg that follows it, if one does.
    followed = (np.diff(legs.track) == 0) & (legs.times[1:, 0] == legs.times[:-1, 1])
    last -= (
        np.append(followed, False)[: len(last)]
        & (borders[last] == legs.times[:, 1])
        & (last > first)
    )
    slabs = len(borders) - 1
    begun, ended = np.bincount(first, minlength=slabs), np.bincount(last + 1, minlength=slabs + 1)
    load = np.cumsum(begun - ended[:-1])
    by_start = np.argsort(first, kind="stable")
    starts = offsets(begun)

    tasks, active = [], by_start[:0]
    for span in weighted_spans(load, TREE_BOXES):
        new = by_start[starts[span.start] : starts[span.stop]]
        active = np.concatenate([active[last[active] >= span.start], new])
        tasks.append((span, active))

    def join(task: tuple[slice, Ints]) -> tuple[Ints, Floats]:
        span, some = task
        low, high = np.maximum(first[some], span.start), np.minimum(last[some], span.stop - 1)
        leg, slab = some.repeat(high - low + 1), ranges(low, high - low + 1)
        boxes = swept_boxes(legs, leg, borders[slab], borders[slab + 1], axes)
        tree = build(_side_by_side(boxes, slab - span.start, reach))
        found = [
            merge_intervals(*close_intervals(legs, leg[i], leg[j], reach, tracks))
            for i, j in pair_batches(tree, None, ONE_THREAD, most=1)
        ]
        return merge_intervals(*concat_columns(found))

    return merge_intervals(*concat_columns(pool.map(join, tasks, "following tracks")))


def _slab_borders(legs: Legs) -> Floats:
    """Times that part the slabs. Busy hours get many, and a quiet month may get one."""
    starts, ends = np.sort(legs.times[:, 0]), np.sort(legs.times[:, 1])
    under_way = starts.searchsorted(starts, "right") - ends.searchsorted(starts, "right")
    progress = np.cumsum(1 / (LEGS_PER_SLAB * np.maximum(under_way, 2))).astype(np.int64)
    return np.append(np.unique(starts[firsts(progress)]), np.inf)


def _side_by_side(boxes: Floats, slab: Ints, reach: float) -> Floats:
    """Boxes grown to meet within `reach`, each slab's moved to its own square of a grid."""
    if not len(boxes):
        return boxes
    pitch = 2 * (boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)).max() + 4 * reach + 1
    columns = math.isqrt(int(slab.max())) + 1
    margin = reach / 2 + 1e-12 * (np.abs(boxes).max() + pitch * columns)
    corner = np.stack(np.divmod(slab, columns), axis=1) * pitch
    return np.concatenate([boxes[:, :2] + corner - margin, boxes[:, 2:] + corner + margin], axis=1)
