"""The share of each cell of a grid that a polygon covers, and sums over those cells.

Coordinates are the grid's own, in which a cell is a unit square. Each piece of an edge adds to its
cell the signed area on its right, and carries its height on to the cells further along the row, as
in a font rasteriser. The first moments go along, so that a piece of a cell gets the ground area at
its own centroid. Cells that no edge enters are wholly in or out, and come as runs.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, kernel, prefetch

STRETCH = 32  # edges that share a range of y, so that those far from a region are not walked
AHEAD = 16  # runs, in which a cell is loaded from memory
RUN_ZONE, RUN_ROW, RUN_COLUMN, RUN_LENGTH = range(4)
# What the edges in a cell add up to. The last two are carried on along the row.
FRACTION, MOMENT_X, MOMENT_Y, EDGE_LENGTH, HEIGHT, HEIGHT_MOMENT = range(6)
# What the pieces of cells in a zone add up to. WEIGHT is the area of those that have a value.
COUNT, AREA, SUM, WEIGHTED, WEIGHT, LEAST, GREATEST = range(7)


class Rings(NamedTuple):
    """Those of some zones, each zone's together."""

    xy: Floats
    paths: Ints  # where each starts in `xy`
    zones: Ints
    boxes: Floats
    stretches: Floats  # the least and greatest y of each `STRETCH` of edges
    winding: float  # 1 if the inside is on the left, with y upwards, or else -1
    width_tolerance: float  # in cells
    area_tolerance: float


class Runs(NamedTuple):
    """Cells side by side in a row, of each of which a zone covers the same share. By zone."""

    places: NDArray[np.int32]  # `RUN_ZONE` and so on, with rows and columns within their region
    shares: Floats


@helper
def _add_piece(sums: Floats, at: int, u: float, v: float, du: float, dv: float, way: float) -> None:
    """For a piece of an edge with its middle at `u` and `v` from the centre of its cell."""
    height = way * abs(dv)
    sums[at, FRACTION] += height * (0.5 - u)
    sums[at, MOMENT_X] += height * (0.25 - u * u - du * du * (1 / 12)) * 0.5
    sums[at, MOMENT_Y] += height * (v * (0.5 - u) - du * dv * (1 / 12))
    sums[at, EDGE_LENGTH] += max(du, abs(dv))
    sums[at, HEIGHT] += height
    sums[at, HEIGHT_MOMENT] += height * v


@helper
def _add_edge(
    edge: tuple[float, float, float, float],
    way: float,
    height: int,
    width: int,
    slots: NDArray[np.int32],
    sums: Floats,
    used: int,
) -> int:
    """For an edge along which y does not fall. Returns how many rows of `sums` are now in use.

    `slots` has each cell's row of `sums`, or 0. Its column -1 is for all that lies to the left.
    """
    x0, y0, x1, y1 = edge
    first, last = int(max(y0, 0.0)), int(min(y1, height - 1.0))
    slope = (x1 - x0) / (y1 - y0) if y1 > y0 and (first < last or y0 < 0 or y1 > height) else 0.0
    for row in range(first, last + 1):
        x, y = (x0, y0) if y0 >= row else (x0 + (row - y0) * slope, float(row))
        far_x, far_y = (x1, y1) if y1 <= row + 1 else (x0 + (row + 1 - y0) * slope, row + 1.0)
        if x > far_x:
            x, y, far_x, far_y = far_x, far_y, x, y
        if x >= width or (y == far_y and y0 < y1):
            continue
        for column in range(int(x) if x >= 0 else -1, width):
            end_x, end_y = far_x, far_y
            if far_x > column + 1:
                end_x = column + 1.0
                end_y = y + (end_x - x) * (far_y - y) / (far_x - x)
            cell = row * (width + 1) + column + 1
            if slots[cell] == 0:
                slots[cell] = used
                for term in range(HEIGHT_MOMENT + 1):
                    sums[used, term] = 0.0
                used += 1
            du, dv = end_x - x, end_y - y
            _add_piece(
                sums, slots[cell], x - column + du / 2 - 0.5, y - row + dv / 2 - 0.5, du, dv, way
            )
            if end_x == far_x:
                break
            x, y = end_x, end_y
    return used


@helper
def _add_ring(
    rings: Rings,
    ring: int,
    region: tuple[int, int, int, int],
    slots: NDArray[np.int32],
    sums: Floats,
    used: int,
) -> int:
    (top, left, height, width), xy = region, rings.xy
    start, stop = rings.paths[ring], rings.paths[ring + 1] - 1
    for stretch in range(start // STRETCH, stop // STRETCH + 1):
        if rings.stretches[stretch, 1] <= top or rings.stretches[stretch, 0] >= top + height:
            continue
        for i in range(max(start, stretch * STRETCH), min(stop, (stretch + 1) * STRETCH)):
            x0, y0, x1, y1 = (
                xy[i, 0] - left,
                xy[i, 1] - top,
                xy[i + 1, 0] - left,
                xy[i + 1, 1] - top,
            )
            way = -rings.winding
            if y0 > y1:
                x0, y0, x1, y1, way = x1, y1, x0, y0, -way
            if y1 > 0 and y0 < height and min(x0, x1) < width:
                used = _add_edge((x0, y0, x1, y1), way, height, width, slots, sums, used)
    return used


@helper
def _piece_area(density: Floats, row: int, column: int, piece: tuple[float, float, float]) -> float:
    """`piece` is a fraction of a cell, and its moments about the cell's centre."""
    fraction, moment_x, moment_y = piece
    at, along = 0, 0.0
    if density.shape[1] > 1:
        at = column + 1
        along = (density[row + 1, at + 1] - density[row + 1, at - 1]) / 2
    down = (density[row + 2, at] - density[row, at]) / 2
    return density[row + 1, at] * fraction + along * moment_x + down * moment_y


@helper
def _cell_area(areas: Floats, row: int, column: int) -> float:
    return areas[row + 1, column + 1 if areas.shape[1] > 1 else 0]


@helper
def _count_empty(slots: NDArray[np.int32], start: int, stop: int) -> int:
    """How many are 0 from `start` on. They are skipped several at a time."""
    at = start
    while at + 4 <= stop and not (slots[at] | slots[at + 1] | slots[at + 2] | slots[at + 3]):
        at += 4
    while at < stop and not slots[at]:
        at += 1
    return at - start


@kernel
def covered_runs(
    rings: Rings,
    which: Ints,
    region: tuple[int, int, int, int],
    density: Floats,
    areas: Floats,
    most: int,
) -> tuple[NDArray[np.int32], Floats]:
    """The `Runs` in a region, of which there can be no more than `most`.

    `which` are the rings whose boxes meet the region. `density` is the ground area for each unit of
    the grid, and `areas` each cell's. Both have a rim of one cell, or one column if all are alike.
    """
    region_top, region_left, region_height, region_width = region
    capacity = region_height * (region_width + 1) + 1
    slots, sums = np.zeros(capacity, np.int32), np.empty((capacity, HEIGHT_MOMENT + 1))
    places, shares = np.empty((most, 4), np.int32), np.empty(most)
    count = done = 0
    while done < len(which):
        first, zone = done, rings.zones[which[done]]
        x0 = y0 = np.inf
        x1 = y1 = -np.inf
        while done < len(which) and rings.zones[which[done]] == zone:
            ring = which[done]
            x0, y0 = min(x0, rings.boxes[ring, 0]), min(y0, rings.boxes[ring, 1])
            x1, y1 = max(x1, rings.boxes[ring, 2]), max(y1, rings.boxes[ring, 3])
            done += 1
        left, top = int(max(x0, region_left)), int(max(y0, region_top))
        width = math.ceil(min(x1, region_left + region_width)) - left
        height = math.ceil(min(y1, region_top + region_height)) - top
        used = 1
        for k in range(first, done):
            used = _add_ring(rings, which[k], (top, left, height, width), slots, sums, used)

        area_tolerance = rings.area_tolerance * min(x1 - x0, 1.0) * min(y1 - y0, 1.0)
        for own_row in range(height):
            row, base = top - region_top + own_row, own_row * (width + 1) + 1
            carried = carried_moment = 0.0
            own_column = -1
            while own_column < width:
                slot, length = slots[base + own_column], 1
                column = left - region_left + own_column
                if slot == 0:
                    if own_column >= 0:
                        length = _count_empty(slots, base + own_column, base + width)
                    share = 1.0 if carried > 0.5 else 0.0
                else:
                    slots[base + own_column] = 0
                    fraction = carried + sums[slot, FRACTION]
                    noise = rings.width_tolerance * sums[slot, EDGE_LENGTH] + area_tolerance
                    if fraction <= noise or own_column < 0:
                        share = 0.0
                    elif fraction >= 1 - noise:
                        share = 1.0
                    else:
                        moment_y = carried_moment + sums[slot, MOMENT_Y]
                        piece = fraction, sums[slot, MOMENT_X], moment_y
                        whole = _cell_area(areas, row, column)
                        area = _piece_area(density, row, column, piece)
                        share = min(area / whole, 1.0) if whole > 0 else 0.0
                    carried += sums[slot, HEIGHT]
                    carried_moment += sums[slot, HEIGHT_MOMENT]
                if share > 0:
                    places[count, RUN_ZONE], places[count, RUN_ROW] = zone, row
                    places[count, RUN_COLUMN], places[count, RUN_LENGTH] = column, length
                    shares[count] = share
                    count += 1
                own_column += length
    return places[:count], shares[:count]


@helper
def _add_cells(
    sums: Floats,
    at: int,
    span: tuple[int, int, int, int],
    share: float,
    areas: Floats,
    values: Floats,
) -> None:
    """Add to a row of `sums` a share of the cells in a row of the grid, between two columns."""
    row, base, start, stop = span
    ground = total = weighted = weight = 0.0
    low, high = sums[at, LEAST], sums[at, GREATEST]
    for column in range(start, stop):
        area = _cell_area(areas, row, column)
        ground += area
        value = values[base + column] if len(values) else np.nan
        if not math.isnan(value):
            total += value
            weighted += value * area
            weight += area
            low = value if value < low else low
            high = value if value > high else high
    sums[at, COUNT] += stop - start
    sums[at, AREA] += ground * share
    sums[at, SUM] += total * share
    sums[at, WEIGHTED] += weighted * share
    sums[at, WEIGHT] += weight * share
    sums[at, LEAST], sums[at, GREATEST] = low, high


@kernel
def add_up(
    runs: Runs,
    areas: Floats,
    width: int,
    kinds: NDArray[np.int32],
    kind_count: int,
    values: Floats,
    least: tuple[float, float],
    capacity: int,
) -> tuple[Ints, Floats]:
    """A row for each zone and kind of cell: the zone, the kind and one such cell; and the sums.

    `kinds` and `values` are flat, in rows of `width`. Kind 0 is of the cells that don't count, and
    of pieces under the `least` area or share. `values` are NaN where they are missing, and may be
    empty. `capacity` is no less than the rows to come.
    """
    places, shares = runs
    least_area, least_share = least
    one_by_one = least_area > 0 and areas.shape[1] > 1
    keys, sums = np.empty((capacity, 3), np.int64), np.empty((capacity, GREATEST + 1))
    row_of = np.full(kind_count, -1, np.int64)
    rows = zone_start = 0
    for run in range(len(shares)):
        later = min(run + AHEAD, len(shares) - 1)
        cell = places[later, RUN_ROW] * width + places[later, RUN_COLUMN]
        prefetch(kinds, cell)
        prefetch(values, cell)
        zone, share = places[run, RUN_ZONE], shares[run]
        if run and zone != places[run - 1, RUN_ZONE]:
            zone_start = rows
        row, start = places[run, RUN_ROW], places[run, RUN_COLUMN]
        stop = start + places[run, RUN_LENGTH]
        base = row * width
        while start < stop:
            kind, end = kinds[base + start], start + 1
            while end < stop and kinds[base + end] == kind and not one_by_one:
                end += 1
            if share * _cell_area(areas, row, start) < least_area or share < least_share:
                kind = 0
            if row_of[kind] < zone_start:
                row_of[kind] = rows
                keys[rows, 0], keys[rows, 1] = zone, kind
                keys[rows, 2] = base + start
                for term in range(LEAST):
                    sums[rows, term] = 0.0
                sums[rows, LEAST], sums[rows, GREATEST] = np.inf, -np.inf
                rows += 1
            _add_cells(sums, row_of[kind], (row, base, start, end), share, areas, values)
            start = end
    return keys[:rows], sums[:rows]
