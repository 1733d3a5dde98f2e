"""The cells that polygons cover, and how much of each, a bounded number at a time."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from geoquad._arrays import Floats, Ints, Mask, firsts, ranges
from geoquad._threads import weighted_spans
from geoquad.engine.raster.areas import CellAreas, short_of_the_pole
from geoquad.engine.raster.windows import over_windows
from geoquad.engine.raster.zones import on_grid
from geoquad.geometry.cells import Rings, Runs, covered_runs
from geoquad.io.raster.cells import Cells, Region
from geoquad.io.raster.file import Raster
from geoquad.layer.pairing import LayerPair

MOST_CELLS = 2_000_000  # in the boxes of the zones that are taken together
WHOLE = 1 - 1e-12  # parts that add up to this share of a cell are all of it

Made = TypeVar("Made")


class Cover(NamedTuple):
    """What some zones cover of a region."""

    cells: Cells
    runs: Runs
    areas: Floats  # of the cells, with a rim of one; a single column if a row's are all alike


def over_cells(
    layers: LayerPair, raster: Raster, work: Callable[[Cover], Made], groups: Ints | None = None
) -> tuple[list[Made], Mask]:
    """What `work` makes of all that the left polygons cover; and which lie wholly on the raster.

    `groups` has a rising number for each zone. Those of one number come together.
    """
    rings, is_within = on_grid(layers.left, raster, layers.report)
    scale = CellAreas.of(raster, layers.crs, layers.ruler)
    parts = scale.subdivisions
    fine = rings if parts == 1 else _magnified(rings, parts)

    def in_region(cells: Cells, which: Ints) -> list[Made]:
        region = Region(*(parts * number for number in cells.region))
        density = scale.density(cells.region)
        fine_areas = short_of_the_pole(density)
        areas = fine_areas if parts == 1 else _joined_areas(fine_areas, parts)
        made = []
        for some, most in _batches(fine, which, region, groups):
            runs = Runs(*covered_runs(fine, some, region[:], density, fine_areas, most))
            if parts > 1:
                runs = _joined_runs(runs, fine_areas, areas, parts, cells.region)
            if len(runs.shares):
                made.append(work(Cover(cells, runs, areas)))
        return made

    done = over_windows(raster, rings.boxes, scale.widest, layers.pool, in_region)
    return [made for each in done for made in each], is_within


def areas_at(areas: Floats, rows: Ints, columns: Ints) -> Floats:
    return areas[rows + 1, columns + 1 if areas.shape[1] > 1 else 0]


def _batches(
    rings: Rings, which: Ints, region: Region, groups: Ints | None
) -> list[tuple[Ints, int]]:
    """The rings of whole zones or groups, and a bound on the number of their cells."""
    left, top, right, bottom = region.clip(rings.boxes[which]).T
    sizes = (right - left + 3) * (bottom - top + 3)
    zones = rings.zones[which]
    starts = np.flatnonzero(firsts(zones if groups is None else groups[zones]))
    totals, ends = np.add.reduceat(sizes, starts), np.append(starts, len(which))
    return [
        (which[ends[share.start] : ends[share.stop]], int(totals[share].sum()))
        for share in weighted_spans(totals, MOST_CELLS)
    ]


def _magnified(rings: Rings, parts: int) -> Rings:
    scaled = ("xy", "boxes", "stretches", "width_tolerance")
    return rings._replace(**{name: getattr(rings, name) * parts for name in scaled})


def _joined_areas(fine: Floats, parts: int) -> Floats:
    """Of whole cells, from those of their parts."""
    rows = fine[1:-1].reshape(-1, parts, fine.shape[1]).sum(axis=1)
    if fine.shape[1] == 1:
        return np.pad(rows * parts, ((1, 1), (0, 0)))
    return np.pad(rows[:, 1:-1].reshape(len(rows), -1, parts).sum(axis=2), 1)


def _joined_runs(runs: Runs, fine: Floats, areas: Floats, parts: int, region: Region) -> Runs:
    """One for each whole cell, from those of their parts."""
    zone, row, column, length = runs.places.astype(np.int64).T
    run, columns = np.repeat(np.arange(len(length)), length), ranges(column, length)
    pieces = runs.shares[run] * areas_at(fine, row[run], columns)
    shape = zone.max(initial=0) + 1, *region.shape
    keys = np.ravel_multi_index((zone[run], row[run] // parts, columns // parts), shape)
    keys, cell = np.unique(keys[pieces > 0], return_inverse=True)
    zone, row, column = np.unravel_index(keys, shape)
    shares = np.bincount(cell, pieces[pieces > 0], len(keys)) / areas_at(areas, row, column)
    places = np.stack([zone, row, column, np.ones_like(zone)], axis=1).astype(np.int32)
    return Runs(places, np.where(shares >= WHOLE, 1.0, shares))
