"""Go over the parts of a raster that some boxes meet, in threads and in bounded memory.

A window is a run of whole blocks, so each block is unpacked once. It is worked on in one piece,
unless its blocks are vast or it spans much of the globe.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from geoquad._arrays import Floats, Ints, firsts, ranges, stable_order
from geoquad._threads import Pool
from geoquad.io.raster.cells import Cells, Region
from geoquad.io.raster.file import Raster

SIDE = 1024  # cells; in a smaller window, opening the file would take longer than the work
MANY_BANDS = 8  # with more, windows are smaller, since a block may hold them all
MOST_THREADS = 8  # each takes up to 60 MB

Made = TypeVar("Made")


def over_windows(
    raster: Raster, boxes: Floats, widest: float, pool: Pool, work: Callable[[Cells, Ints], Made]
) -> list[Made]:
    """`work(cells, which)` for regions of at most `widest` cells a side, in a fixed order.

    `boxes` are in the grid's coordinates, and `which` are those that meet the region, in order.
    """
    limit = [raster.grid.width, raster.grid.height] * 2
    rounded = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])])
    spans = rounded.clip(0, limit).astype(np.int64)
    on_raster = np.flatnonzero((spans[:, 2] > spans[:, 0]) & (spans[:, 3] > spans[:, 1]))
    window, region = _shapes(raster, widest)

    def in_window(task: tuple[Region, Ints]) -> list[Made]:
        area, some = task
        parts = [task] if window == region else _tiles(area, region, spans, some)
        with raster.image.opened(GEOREF_SOURCES="NONE") as dataset:
            return [work(Cells(raster, dataset, part.clip(spans[x])), x) for part, x in parts]

    first, step = raster.share
    windows = _tiles(Region(0, 0, raster.grid.height, raster.grid.width), window, spans, on_raster)
    done = pool.at_most(MOST_THREADS).map(in_window, windows[first::step], "reading cells")
    return [made for each in done for made in each]


def _shapes(raster: Raster, widest: float) -> tuple[tuple[int, int], tuple[int, int]]:
    """The height and width of a window, and of a region in it."""
    cells = SIDE**2 * MANY_BANDS // max(len(raster.bands), MANY_BANDS)
    block_height, block_width = raster.block
    width = min(block_width * max(int(cells**0.5) // block_width, 1), raster.grid.width)
    height = block_height * max(cells // (width * block_height), 1)
    across = max(int(min(width, widest, cells)), 1)
    down = max(int(min(height, widest, cells // across)), 1)
    return (height, width), (down, across)


def _tiles(
    whole: Region, shape: tuple[int, int], spans: Ints, which: Ints
) -> list[tuple[Region, Ints]]:
    """The tiles of a region that some of the `spans` meet, each with those that do."""
    height, width = shape
    own = whole.clip(spans[which]) - [whole.column, whole.row] * 2
    first = own[:, :2] // [width, height]
    across, down = ((own[:, 2:] - 1) // [width, height] + 1 - first).T
    item = np.repeat(np.arange(len(which)), across * down)
    rows, columns = np.divmod(ranges(np.zeros_like(across), across * down), across[item])
    in_a_row = -(-whole.width // width)
    keys = (first[item, 1] + rows) * in_a_row + first[item, 0] + columns
    order = stable_order(keys)
    starts = np.flatnonzero(firsts(keys[order]))
    tiles = []
    for key, some in zip(
        keys[order[starts]].tolist(), np.split(item[order], starts)[1:], strict=True
    ):
        top, left = key // in_a_row * height, key % in_a_row * width
        size = min(height, whole.height - top), min(width, whole.width - left)
        tiles.append((Region(whole.row + top, whole.column + left, *size), which[some]))
    return tiles
