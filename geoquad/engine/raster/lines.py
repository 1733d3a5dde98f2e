"""The lengths of lines in the cells of a raster. One along a border is in both cells."""

import numpy as np

from geoquad._arrays import Floats, Ints, Mask, owners, ranges
from geoquad.crs.identify import half_turn, is_lonlat, same_crs
from geoquad.crs.transform import transformer
from geoquad.engine.raster.kinds import Legend, kinds_of
from geoquad.engine.raster.sums import CellSums
from geoquad.engine.raster.windows import over_windows
from geoquad.engine.raster.zones import on_grid
from geoquad.geometry.cells import AREA, GREATEST
from geoquad.geometry.coordinates import of_paths
from geoquad.io.raster.cells import Cells, Region
from geoquad.io.raster.file import Raster
from geoquad.layer.pairing import LayerPair


def cell_lengths(layers: LayerPair, raster: Raster, legend: Legend) -> CellSums:
    """Of the left layer's lines. Their lengths stand in the place of areas."""
    paths, is_within = on_grid(layers.left, raster, layers.report)
    nearest = np.round(paths.xy)
    xy = np.where(np.abs(paths.xy - nearest) <= paths.width_tolerance, nearest, paths.xy)
    path = owners(paths.paths)
    edge = np.flatnonzero(path[1:] == path[:-1])
    line, start, end = paths.zones[path[edge]], xy[edge], xy[edge + 1]
    on_border = (start == end) & (start == nearest[edge])  # between two columns, or two rows

    def work(cells: Cells, which: Ints) -> tuple[Ints, Floats]:
        """Rows of a line, a kind, and which piece it is if that is on a border; and the lengths."""
        own, a, b = _pieces(start[which], end[which], cells.region, paths.width_tolerance)
        own, middle, length = which[own], (a + b) / 2, _measured(layers, raster, a, b)
        twice = np.flatnonzero(on_border[own].any(axis=1))
        piece = np.r_[np.arange(len(own)), twice]
        places = np.floor(np.r_[middle, middle[twice] - on_border[own[twice]]]).astype(np.int64)
        column, row = (places - [cells.region.column, cells.region.row]).T
        here = (
            (column >= 0) & (column < cells.region.width) & (row >= 0) & (row < cells.region.height)
        )
        piece, cell = piece[here], (row * cells.region.width + column)[here]
        number = legend.numbers(cells, kinds_of(cells, legend.keys)[0].ravel()[cell], cell)
        # An edge on a border changes in only x or y, so their sum tells its pieces apart.
        name = np.column_stack([own, np.floor(middle).sum(axis=1)]).astype(np.int64)
        name[~on_border[own].any(axis=1)] = -1
        return _added(np.column_stack([line[own[piece]], number, name[piece]]), length[piece])

    boxes = np.hstack([np.minimum(start, end) - on_border, np.maximum(start, end) + on_border])
    parts = over_windows(raster, boxes, np.inf, layers.pool, work)
    none = np.empty((0, 4), np.int64), np.empty(0)
    rows, length = map(np.concatenate, zip(none, *parts, strict=True))

    def of_each_line(some: Mask | slice) -> Floats:
        own, size = _once(rows[some] * [1, 0, 1, 1], length[some])
        return np.bincount(own[:, 0], size, len(is_within)).astype(float)

    counts = rows[:, 1] >= 0
    by_class, size = _once(rows[counts], length[counts])
    sums = np.zeros((len(size), 1, GREATEST + 1))
    sums[:, 0, AREA] = size
    ground = np.stack([of_each_line(counts), of_each_line(slice(None))])
    return CellSums(by_class[:, 0], by_class[:, 1], sums, ground, is_within)


def _once(rows: Ints, length: Floats) -> tuple[Ints, Floats]:
    """Without the repeats of pieces on borders."""
    plain, named = np.flatnonzero(rows[:, 2] < 0), np.flatnonzero(rows[:, 2] >= 0)
    keep = np.r_[plain, named[np.unique(rows[named], axis=0, return_index=True)[1]]]
    return rows[keep], length[keep]


def _added(rows: Ints, length: Floats) -> tuple[Ints, Floats]:
    """With one row for each line and kind, besides those of pieces on borders."""
    plain = rows[:, 2] < 0
    keys = rows[plain, 0] * (rows[:, 1].max(initial=0) + 2) + rows[plain, 1]
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    summed = np.bincount(group, length[plain], len(first))
    return np.r_[rows[plain][first], rows[~plain]], np.r_[summed, length[~plain]]


def _pieces(
    start: Floats, end: Floats, region: Region, tolerance: float
) -> tuple[Ints, Floats, Floats]:
    """Edges cut at the borders of a region's cells: whose each piece is, and its two ends."""
    every, step = np.arange(len(start)), end - start
    edges, cuts = [every, every], [np.zeros(len(start)), np.ones(len(start))]
    for axis, low, size in (0, region.column, region.width), (1, region.row, region.height):
        first = np.floor(np.minimum(start, end)[:, axis].clip(low - 1, low + size)) + 1
        past = np.ceil(np.maximum(start, end)[:, axis].clip(low, low + size + 1))
        count = np.maximum(past - first, 0).astype(np.int64)
        edges.append(own := np.repeat(every, count))
        cuts.append((ranges(first.astype(np.int64), count) - start[own, axis]) / step[own, axis])
    edge, cut = np.concatenate(edges), np.concatenate(cuts)
    order = np.lexsort((cut, edge))
    edge, places = edge[order], start[edge[order]] + cut[order, None] * step[edge[order]]
    # A line through a corner leaves no piece in the cells that it only touches.
    is_long = np.abs(np.diff(places, axis=0)).max(axis=1) > tolerance
    piece = np.flatnonzero((edge[1:] == edge[:-1]) & is_long)
    return edge[piece], places[piece], places[piece + 1]


def _measured(layers: LayerPair, raster: Raster, a: Floats, b: Floats) -> Floats:
    """Pieces between places of the grid, as the lines' own ruler measures them."""
    xy, own, crs = (
        raster.grid.to_map(np.stack([a, b], axis=1).reshape(-1, 2)),
        raster.crs,
        layers.crs,
    )
    if own is not None and crs is not None and not same_crs(own, crs):
        xy = transformer(own, crs)(xy)
        if is_lonlat(crs):
            turn = 2 * half_turn(crs)
            xy[1::2, 0] -= turn * np.round((xy[1::2, 0] - xy[::2, 0]) / turn)
    steps = np.arange(len(a) + 1)
    return layers.ruler.lengths(of_paths(np.nan_to_num(xy), 2 * steps, steps, 1), steps[:-1])
