"""What the cells of a raster add up to, in each zone and class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask
from geoquad.engine.raster.cover import Cover, over_cells
from geoquad.engine.raster.kinds import Legend, kinds_of
from geoquad.geometry.cells import AREA, GREATEST, RUN_LENGTH, RUN_ZONE, add_up
from geoquad.io.raster.file import Raster
from geoquad.layer.pairing import LayerPair

NO_VALUES = np.empty(0)


class CellSums(NamedTuple):
    """Rows in no order, of which several may be for one zone and class."""

    zone: Ints
    kind: Ints  # its number in the legend
    sums: Floats  # by row, by band, and by `COUNT` and so on. There is always one band
    ground: Floats  # for each zone, its size in cells that count; and below that, on the raster
    is_within: Mask  # for each zone, whether all of it lies on the raster


def cell_sums(
    layers: LayerPair,
    raster: Raster,
    legend: Legend,
    bands: Sequence[str],
    least: tuple[float, float],
) -> CellSums:
    """A piece of a cell does not count if it is under the `least` area, or share of the cell."""

    def work(cover: Cover) -> tuple[Ints, Ints, Floats]:
        cells, runs, areas = cover
        values = [cells.numbers(band).ravel() for band in bands] or [NO_VALUES]
        kinds, count = cells.cache.get("kinds", lambda: kinds_of(cells, legend.keys))
        zones = int(runs.places[-1, RUN_ZONE] - runs.places[0, RUN_ZONE]) + 1
        capacity = min(int(runs.places[:, RUN_LENGTH].sum()), zones * count)
        width = cells.region.width
        found = [
            add_up(runs, areas, width, kinds.ravel(), count, each, least, capacity)
            for each in values
        ]
        zone, kind, example = found[0][0].T.copy()
        return zone, legend.numbers(cells, kind, example), np.stack([x for _, x in found], axis=1)

    parts, is_within = over_cells(layers, raster, work)
    none = (
        np.empty(0, np.int64),
        np.empty(0, np.int64),
        np.empty((0, len(bands) or 1, GREATEST + 1)),
    )
    zone, kind, sums = map(np.concatenate, zip(none, *parts, strict=True))
    counts, area = kind >= 0, sums[:, 0, AREA]
    ground = np.array([np.bincount(zone, x, len(is_within)) for x in (area * counts, area)], float)
    return CellSums(zone[counts], kind[counts], sums[counts], ground, is_within)
