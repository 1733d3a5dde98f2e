"""The plan for zones beside a raster: each window of cells adds a part to the zones' totals."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Mask
from geoquad.analysis.amounts import Amounts, ZoneSums, combined
from geoquad.analysis.classes import Classes
from geoquad.analysis.thresholds import SLACK, Thresholds
from geoquad.engine.raster.kinds import Legend, check_count
from geoquad.engine.raster.lines import cell_lengths
from geoquad.engine.raster.sums import CellSums, cell_sums
from geoquad.errors import OptionError
from geoquad.geometry import cells
from geoquad.io.dataset import Column
from geoquad.io.files.open import blaming
from geoquad.layer.attribute import Attribute
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import LayerPair
from geoquad.results.result import Result
from geoquad.run.plans import Rows, Totals

COUNT, SIZE = ("feature", "count"), ("feature", "area")
TERMS = {"sum": cells.SUM, "mean": cells.WEIGHTED, "min": cells.LEAST, "max": cells.GREATEST}


class CellTotals(NamedTuple):
    sums: ZoneSums  # zones are positions in the left layer, and a line's `SIZE` is a length
    ground: Floats  # as in `CellSums`
    is_within: Mask


@dataclass(frozen=True)
class OverCells:
    name: str  # the raster's
    rows: Callable[[LayerPair, CellTotals], Result]
    keys: Sequence[Hashable]
    metrics: Sequence[tuple[Hashable, str]] = ()  # bands, and what is asked of each
    thresholds: Thresholds = Thresholds(0.0, 0.0)  # noqa: RUF009

    def plan(self, zones: Layer) -> Rows | Totals[CellTotals]:
        """If the zones stream too, each batch of them has its own pass over the windows."""
        totals = Totals(self._add_up, self._combine, self._finish, keeps_rows=True)
        return Rows(totals.whole, keeps_rows=True) if zones.passes else totals

    def _add_up(self, layers: LayerPair) -> CellTotals:
        source, zones = layers.right.source, layers.left
        raster, legend = source.raster, Legend([*map(str, self.keys)])
        assert raster is not None

        def of_dimension(dimension: int) -> LayerPair:
            return layers.between(zones.of_dimension(dimension), layers.right)

        found = []
        if zones.kinds != {1} or raster.share[0]:
            bands = [*dict.fromkeys(str(name) for name, _ in self.metrics)]
            least = self.thresholds.min_area * SLACK, self.thresholds.min_share * SLACK
            found.append(cell_sums(of_dimension(2), raster, legend, bands, least))
        # A line may run along the border between two windows, so one part has all the lines.
        if 1 in zones.kinds and not raster.share[0]:
            found.append(cell_lengths(of_dimension(1), replace(raster, share=(0, 1)), legend))
        values = legend.columns([source.attribute(key).as_arrow.values.type for key in self.keys])
        columns = {key: Attribute.of_column(Column(values[str(key)])) for key in self.keys}
        classes = Classes(columns, len(legend))
        return self._combine([self._named(each, classes) for each in found])

    def _named(self, found: CellSums, classes: Classes) -> CellTotals:
        bands = [*dict.fromkeys(name for name, _ in self.metrics)]
        amounts: Amounts = {
            COUNT: found.sums[:, 0, cells.COUNT],
            SIZE: found.sums[:, 0, cells.AREA],
        }
        for name, kind in self.metrics:
            own = found.sums[:, bands.index(name)]
            amounts[name, kind] = own[:, TERMS[kind]]
            if kind == "mean":
                amounts[name, "weight"] = own[:, cells.WEIGHT]
            elif kind != "sum":
                amounts[name, kind] = np.where(
                    own[:, cells.WEIGHT] > 0, amounts[name, kind], np.nan
                )
        sums = ZoneSums(found.zone, found.kind, classes, amounts)
        return CellTotals(sums, found.ground, found.is_within)

    def _combine(self, several: Sequence[CellTotals]) -> CellTotals:
        sums, ground, is_within = zip(*several, strict=True)
        total = combined(sums, self.name)
        with blaming(self.name, OptionError):
            check_count(total.classes.number, [*map(str, self.keys)])
        return CellTotals(total, np.sum(ground, axis=0), np.any(is_within, axis=0))

    def _finish(self, layers: LayerPair, _: Layer, totals: CellTotals) -> Result:
        """The parts of a zone that is all on the raster add up to just its own size."""
        layers.anywhere((1, 2), True)  # cells are polygons
        met = totals.ground[1]
        within, scale = np.flatnonzero(totals.is_within & (met > 0)), np.ones(len(met))
        scale[within] = layers.sizes(layers.left, within) / met[within]
        sums = totals.sums
        sums = sums._replace(amounts={**sums.amounts, SIZE: sums.amounts[SIZE] * scale[sums.zone]})
        result = self.rows(layers, totals._replace(sums=sums, ground=totals.ground * scale))
        return replace(result, notes={**result.notes, "raster": Path(self.name).stem})
