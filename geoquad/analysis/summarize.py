"""What each zone holds."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad.analysis.amounts import EXTREMES, Amounts, ZoneSums, combined, grouped
from geoquad.analysis.cells import CellTotals, OverCells
from geoquad.analysis.classes import Classes, classes_by
from geoquad.analysis.coverage import WHOLE
from geoquad.analysis.thresholds import Thresholds
from geoquad.engine.overlaps.inside import parts_inside
from geoquad.errors import OptionError
from geoquad.io.raster.file import is_raster
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import Columns, Question, Shared, flag, gather, names
from geoquad.results.result import Result
from geoquad.results.tables import own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Totals

CURE = "Give the polygons first, and the features to count second; or buffer the zones."
SUMMARIZE = Question(
    "summarize", ("zones", "features"), least_dimensions=(2, 0), cure=CURE, takes_raster=True
)
NOT_NUMBERS = "To count by it, give it as by."
SIZES = {1: "length", 2: "area"}

Listed = str | Iterable[str]


def summarize(
    zones: Source,
    features: Source,
    *,
    by: Listed | None = None,
    sum: Listed = (),
    mean: Listed = (),
    min: Listed = (),
    max: Listed = (),
    wide: bool = False,
    min_area: float = 0,
    min_share: float = 0,
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """Every zone, with the count, length and area of the features in it, and their statistics.

    Parameters
    ----------
    zones : GeoDataFrame, GeoSeries or path
        Polygons.
    features : GeoDataFrame, GeoSeries or path
        Points, lines and polygons, mixed or not. What lies on a border counts once: for the
        earliest zone, if it is inside none. Or a GeoTIFF, whose cells are the features, with the
        columns `band_1`, `band_2` and so on.
    by : str or list of str, optional
        Columns of `features`, for a row for each zone and class. An empty zone has one row.
    sum, mean, min, max : str or list of str
        Columns of numbers. A sum is shared out by the part of each feature that is inside, and a
        mean is weighted by that part's size. Missing values are ignored.
    wide : bool
        With `by`, one row for each zone: the totals, and then a column for each figure and class.
    min_area, min_share : float
        The part of a feature that is in a zone does not count there if it is a polygon's and under
        `min_area` (m²), or if it is under `min_share` (0 to 1) of the whole feature.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
        As in `overlaps`. `id` and `columns` are those of `zones`.

    Returns
    -------
    GeoDataFrame
        The zones' rows, index and geometry, with `feature_count`, `feature_length` (m),
        `feature_area` (m²), and `<column>_sum` and so on.

    Examples
    --------
    >>> import geopandas, shapely
    >>> wards = geopandas.GeoSeries(shapely.box([0, 2], 0, [2, 4], 2))
    >>> stops = geopandas.GeoDataFrame({"riders": [5, 7]}, geometry=shapely.points([1, 2], 1))
    >>> summarize(wards, stops, sum="riders")[["feature_count", "riders_sum"]]
       feature_count  riders_sum
    0              2        12.0
    1              0         0.0
    """
    asked = {"sum": sum, "mean": mean, "min": min, "max": max}
    metrics = [(name, kind) for kind, given in asked.items() for name in names(given) or ()]
    keys, geometry = names(by) or [], flag("geometry", geometry)
    if flag("wide", wide) and not keys:
        raise OptionError("wide gives a column for each class, so it needs by.")
    taken = {"feature_count", "feature_length", "feature_area", "geometry"}
    if clash := (taken | {f"{name}_{kind}" for name, kind in metrics}) & set(keys):
        raise OptionError(f"the result has its own column {clash.pop()!r}. Rename that of by.")
    thresholds = Thresholds.checked(min_area, min_share)
    options = gather(
        SUMMARIZE,
        shared,
        id=(id, None),
        columns=(names(columns), []),
        uses=((), [*keys, *(name for name, _ in metrics)]),
        by=keys,
        wide=wide,
        min_area=thresholds.min_area,
        min_share=thresholds.min_share,
    )
    # A raster's classes are those that any zone meets, so the zones must all be at hand.
    streams = (1,) if wide and is_raster(features) else (1, 0)
    sources = open_layers([zones, features], options, streams)
    summary = _Summary(metrics, keys, wide, geometry, thresholds)
    summary.values_of(sources[1])
    if sources[1].raster:
        cells = OverCells(sources[1].name, summary.of_cells, keys, metrics, thresholds)
        return answer(cells.plan(sources[0]), sources, options)
    plan = Totals(
        summary.add_up,
        partial(combined, name="the features"),
        summary.rows,
        keeps_rows=True,
        reach=np.inf if wide else 0,
    )
    return answer(plan, sources, options)


@dataclass(frozen=True)
class _Summary:
    metrics: list[tuple[Hashable, str]]  # columns, and what is asked of each
    keys: list[Hashable]
    wide: bool
    geometry: bool
    thresholds: Thresholds

    def values_of(self, features: Layer) -> tuple[dict[Hashable, Floats], Ints, Classes]:
        values = {name: features.numbers(name, NOT_NUMBERS) for name, _ in self.metrics}
        kinds, classes = classes_by(features, self.keys)
        self._check_width(classes, features.name)
        return values, kinds, classes

    def _check_width(self, classes: Classes, name: str) -> None:
        if self.wide:
            classes.check_width(3 + len(self.metrics), name)

    def add_up(self, layers: LayerPair) -> ZoneSums:
        """Zones are known by their rows in the whole source."""
        values, kinds, classes = self.values_of(layers.right.source)
        zone, feature, size = parts_inside(layers)
        if any(self.thresholds):
            counts = self.thresholds.are_met(layers, layers.right, feature, size)
            zone, feature, size = zone[counts], feature[counts], size[counts]
        amounts: Amounts = {("feature", "count"): np.ones(len(zone))}
        for dimension in layers.right.kinds - {0}:
            amounts["feature", SIZES[dimension]] = size * (
                layers.right.dimensions[feature] == dimension
            )
        if self.metrics:
            share = size / layers.whole_sizes(layers.right, feature)
            share[share >= WHOLE] = 1
        for name, kind in self.metrics:
            own = values[name][feature]
            if kind in EXTREMES:
                amounts[name, kind] = own
                continue
            # Areas, lengths and counts cannot be weighed against each other, but shares can.
            by_size = kind == "mean" and [layers.has(1, k) for k in range(3)].count(True) == 1
            weight, known = size if by_size else share, ~np.isnan(own)
            amounts[name, kind] = np.where(known, own * weight, 0)
            if kind == "mean":
                amounts[name, "weight"] = weight * known
        count = classes.number or 1
        keys, amounts = grouped(amounts, zone * count + kinds[feature] if self.keys else zone)
        return ZoneSums(
            layers.left.source.row_numbers[keys // count], keys % count, classes, amounts
        )

    def of_cells(self, layers: LayerPair, cells: CellTotals) -> Result:
        zones = layers.left.source
        sums = cells.sums._replace(zone=zones.row_numbers[cells.sums.zone])
        return self.rows(layers, zones, sums)

    def rows(self, layers: LayerPair, zones: Layer, sums: ZoneSums) -> Result:
        self._check_width(sums.classes, layers.right.source.name)
        numbers, count = zones.row_numbers, len(zones)
        own = slice(*np.searchsorted(sums.zone, [numbers[0], numbers[-1] + 1]) if count else [0])
        zone, kind = np.searchsorted(numbers, sums.zone[own]), sums.kind[own]
        amounts, rows = {key: values[own] for key, values in sums.amounts.items()}, np.arange(count)
        if self.keys and not self.wide:
            empty = np.flatnonzero(np.bincount(zone, minlength=count) == 0)
            at = np.searchsorted(zone, empty)
            rows, places = np.insert(zone, at, empty), np.arange(len(zone))
            added = sums.classes.columns(np.insert(kind, at, -1))
            added |= self._columns(amounts, places + np.searchsorted(empty, zone), len(rows))
        else:
            added = {**self._columns(amounts, zone, count)}
        if self.wide:
            each = self._columns(amounts, kind * count + zone, sums.classes.number * count)
            for dimension, name in SIZES.items():
                if not layers.has(1, dimension):
                    del each[f"feature_{name}"]
            for metric, column in each.items():
                for k, label in enumerate(sums.classes.labels()):
                    added[f"{metric}_{label}"] = column[k * count : (k + 1) * count]
        shapes = zones.geometry.take(rows) if self.geometry else None
        return own_rows(layers, zones, added, shapes, rows)

    def _columns(self, amounts: Amounts, row: Ints, count: int) -> dict[Hashable, np.ndarray]:
        """For `count` rows, given the one that each of the amounts goes to."""
        used, amounts = grouped(amounts, row)

        def column(name: Hashable, kind: str) -> Floats:
            values = np.full(count, np.nan if kind in EXTREMES else 0.0)
            values[used] = amounts.get((name, kind), 0)
            return values

        added: dict[Hashable, np.ndarray] = {
            "feature_count": column("feature", "count").astype(np.int64)
        }
        added |= {f"feature_{name}": column("feature", name) for name in SIZES.values()}
        for name, kind in self.metrics:
            with np.errstate(invalid="ignore"):
                weight = column(name, "weight") if kind == "mean" else 1
                added[f"{name}_{kind}"] = column(name, kind) / weight
        return added
