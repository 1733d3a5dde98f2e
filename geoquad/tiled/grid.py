"""Split space into tiles of like work, and find the tiles that boxes meet.

A tile holds its west and south edges, and not the other two. The outer tiles reach to `FAR`.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geoquad._arrays import Floats, Ints, Mask
from geoquad._threads import Pool
from geoquad.index.build import build, build_some
from geoquad.index.join import pair_batches
from geoquad.tiled.ingest import WKB

FAR = float(np.finfo(float).max)
SAMPLES = 128  # boxes in the sample for each full tile, which then varies by about a tenth
FEATURE_BYTES = 500  # what a feature costs beyond its bytes on disk
MEMORY_SHARE = 1 / 24  # of a task's memory; geometries, edges and results multiply it
MOST_BYTES = 40e6  # larger tiles are no faster


class Budget(NamedTuple):
    """What a tile may hold."""

    size: float  # in bytes
    features: int | None

    @classmethod
    def of(cls, memory: float, features: int | None) -> "Budget":
        return cls(min(memory * MEMORY_SHARE, MOST_BYTES), features)

    def weights(self, table: pa.Table) -> Floats:
        """The share of a tile that each row takes."""
        import pyarrow.compute as pc

        own = pc.binary_length(table[WKB]).fill_null(0).to_numpy()
        shares = (FEATURE_BYTES + own + (table.nbytes - own.sum()) / len(table)) / self.size
        return np.maximum(shares, 1 / self.features if self.features else 0)


def sample(boxes: Floats, weights: Floats, seed: int) -> Floats:
    """Lower left corners, each with the weight that it stands for."""
    sampled = np.random.default_rng(seed).random(len(boxes)) < weights * SAMPLES
    sampled &= ~np.isnan(boxes[:, 0])
    return np.column_stack([boxes[sampled, :2], np.maximum(weights[sampled], 1 / SAMPLES)])


def split(samples: Floats) -> Floats:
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


def holds(tile: Floats, corners: Floats) -> Mask:
    """`tile` is one tile, or one for each corner."""
    return np.asarray(((tile[..., :2] <= corners) & (corners < tile[..., 2:])).all(axis=1))


def tiles_met(boxes: Floats, tiles: Floats) -> Ints:
    """`(2, k)` positions of boxes and of the tiles that they meet, edges included."""
    used = ~np.isnan(boxes[:, 0])
    if not used.any():
        return np.empty((2, 0), np.int64)
    trees = build_some(np.ascontiguousarray(boxes), used), build(np.ascontiguousarray(tiles))
    return np.concatenate(list(pair_batches(*trees, Pool(1))), axis=1)


def owner_tiles(boxes: Floats, tiles: Floats) -> Ints:
    """The tile that holds each box's lower left corner; the first for a feature with no box."""
    row, tile = tiles_met(boxes[:, [0, 1, 0, 1]], tiles)
    held, owner = holds(tiles[tile], boxes[row, :2]), np.zeros(len(boxes), np.int64)
    owner[row[held]] = tile[held]
    return owner
