"""Split space into cells of like work. The outer ones reach to `FAR`."""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, are_finite
from geoquad._threads import ONE_THREAD
from geoquad.index.build import Nodes, build_some
from geoquad.index.join import pair_batches

FAR = float(np.finfo(float).max)
SAMPLES = 128  # boxes in the sample for each full tile, which then varies by about a tenth
FEATURE_BYTES = 500  # what a feature costs beyond its bytes on disk
TILE_SHARE = 1 / 24  # of a task's memory; geometries, edges and results multiply it
HELD_SHARE = 1 / 8  # and of it for a source that is sent to every worker
MOST_BYTES = 40e6  # larger tiles are no faster
PAIR_SAMPLE = 512  # features that show how many pairs a tile has
PAIR_BYTES, BLOCK_BYTES = 400, 200e6


class Budget(NamedTuple):
    memory: float  # the bytes that a task can count on
    features: int | None  # the most in a tile, if the user says

    def weights(self, sizes: Floats) -> Floats:
        """The share of a tile that rows of so many bytes take."""
        shares = (FEATURE_BYTES + sizes) / min(self.memory * TILE_SHARE, MOST_BYTES)
        return np.maximum(shares, 1 / self.features if self.features else 0)

    def holds(self, rows: int, size: float) -> bool:
        """Whether each worker can hold a source of this many rows and bytes."""
        return size <= self.memory * HELD_SHARE and rows <= (self.features or rows)


def sample(boxes: Floats, weights: Floats, seed: int) -> Floats:
    """Lower left corners, each with the weight that it stands for."""
    sampled = np.random.default_rng(seed).random(len(boxes)) < weights * SAMPLES
    sampled &= ~np.isnan(boxes[:, 0])
    return np.column_stack([boxes[sampled, :2], np.maximum(weights[sampled], 1 / SAMPLES)])


def quadtree_cells(samples: Floats) -> Floats:
    """The leaves of a quadtree of the samples, in depth-first order.

    A cell is halved at its median, and each half across that, so quadrants weigh alike however
    the data clusters. Samples at one spot cannot be parted, and stay in one tile.
    """
    tiles, waiting = [], [(np.array([-FAR, -FAR, FAR, FAR]), samples, 0)]
    while waiting:
        cell, inside, first = waiting.pop()
        axes = [axis for axis in (first, 1 - first) if len(inside) and np.ptp(inside[:, axis])]
        if not axes or inside[:, 2].sum() <= 1:
            tiles.append(cell)
            continue
        axis, at = axes[0], _median(inside, axes[0])
        low, high, below = cell.copy(), cell.copy(), inside[:, axis] < at
        low[axis + 2] = high[axis] = at
        waiting += [(high, inside[~below], 1 - axis), (low, inside[below], 1 - axis)]
    return np.array(tiles)


def _median(samples: Floats, axis: int) -> float:
    """A place that has samples on both sides, and gives each side a whole number of tiles."""
    places, which = np.unique(samples[:, axis], return_inverse=True)
    below = np.cumsum(np.bincount(which, samples[:, 2]))
    tiles = np.ceil(below[-1] * 1.1)
    return float(places[1 + np.abs(below[:-1] - below[-1] * (tiles // 2) / tiles).argmin()])


def tree_of(boxes: Floats) -> Nodes:
    return build_some(np.ascontiguousarray(boxes), are_finite(boxes))


def box_pairs(boxes: Floats, others: Nodes) -> Ints:
    """`(2, k)` positions of the boxes that meet, edges included."""
    pairs = pair_batches(tree_of(boxes), others, ONE_THREAD)
    return np.concatenate([np.empty((2, 0), np.int64), *pairs], axis=1)


def memory_blocks(boxes: Floats, others: Nodes, row_bytes: float) -> list[Ints]:
    """Positions, in blocks whose pairs fit in memory. A crowd has them by the million."""
    step = len(boxes) // PAIR_SAMPLE + 1
    size = box_pairs(boxes[::step], others).shape[1] * step * (PAIR_BYTES + row_bytes)
    count = max(min(int(size / BLOCK_BYTES) + 1, len(boxes)), 1)
    return [np.arange(k, len(boxes), count) for k in range(count)]
