"""What each zone holds."""

from collections.abc import Iterable
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints
from geoquad.analysis.coverage import WHOLE, classes_by
from geoquad.engine.overlaps.inside import Inside, parts_inside
from geoquad.errors import OptionError
from geoquad.io.dataset import distinct
from geoquad.layer.prepare import Layers, layers_of
from geoquad.layer.source import Given, open_both
from geoquad.options import Columns, Question, Shared, flag, gather, names
from geoquad.table import extended

CURE = "Give the polygons first, and the features to count second; or buffer the zones."
SUMMARIZE = Question("summarize", ("zones", "features"), least_dimensions=(2, 0), cure=CURE)
MOST_COLUMNS = 2000  # of a wide table; a GeoPackage holds no more

Listed = str | Iterable[str]


def summarize(
    zones: Given,
    features: Given,
    *,
    by: Listed | None = None,
    sum: Listed = (),
    mean: Listed = (),
    min: Listed = (),
    max: Listed = (),
    wide: bool = False,
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> gpd.GeoDataFrame:
    """Every zone, with the count, length and area of the features in it, and their figures.

    Parameters
    ----------
    zones : GeoDataFrame, GeoSeries or path
        Polygons.
    features : GeoDataFrame, GeoSeries or path
        Points, lines and polygons, mixed or not. What lies on a border counts once: for the
        earliest zone, if it is inside none.
    by : str or list of str, optional
        Columns of `features`, for a row for each zone and class. An empty zone has one row.
    sum, mean, min, max : str or list of str
        Columns of numbers. A sum is shared out by the part of each feature that is inside, and a
        mean is weighted by that part's size. Missing values are passed over.
    wide : bool
        With `by`, one row for each zone: the totals, and then a column for each figure and class.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding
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
    figures = [(name, kind) for kind, given in asked.items() for name in names(given) or ()]
    keys, geometry = names(by) or [], flag("geometry", geometry)
    if flag("wide", wide) and not keys:
        raise OptionError("wide gives a column for each class, so it needs by.")
    taken = {"feature_count", "feature_length", "feature_area", "geometry"}
    if clash := (taken | {f"{name}_{kind}" for name, kind in figures}) & set(keys):
        raise OptionError(f"the result has its own column {clash.pop()!r}. Rename that of by.")
    options = gather(
        SUMMARIZE,
        shared,
        id=(id, None),
        columns=(names(columns), []),
        uses=((), [*keys, *(name for name, _ in figures)]),
        by=keys,
        wide=wide,
    )
    sides = open_both(zones, features, options)
    values = {name: sides[1].numbers(name, "To count by it, give it as by.") for name, _ in figures}
    kinds, classes = classes_by(sides[1], keys)
    if wide and len(classes) * (3 + len(figures)) > MOST_COLUMNS:
        raise OptionError(
            f"{sides[1].name} has {len(classes):,} classes, which would pass the limit of "
            f"{MOST_COLUMNS:,} columns. Leave out wide, for a row for each class."
        )
    layers = layers_of(sides, False, options)

    found, count = parts_inside(layers), len(layers.left)
    tally, rows = _Tally(layers, found, figures, values), None
    if keys and not wide:
        row, rows, kind = _rows_by_class(found.zone, kinds[found.feature], count, len(classes))
        added = {key: classes[key].array.take(kind, allow_fill=True) for key in keys}
        added |= tally.columns(row, len(rows))
    else:
        added = tally.columns(found.zone, count)
    if wide:
        each = tally.columns(kinds[found.feature] * count + found.zone, len(classes) * count)
        for dimension, name in (1, "feature_length"), (2, "feature_area"):
            if not (layers.right.dimensions == dimension).any():
                del each[name]
        for name, column in each.items():
            for k, label in enumerate(distinct(_labels(classes))):
                added[f"{name}_{label}"] = column[k * count : (k + 1) * count]
    return extended(layers, sides[0], added, sides[0].geometries if geometry else None, rows)


def _labels(classes: pd.DataFrame) -> list[str]:
    rows = classes.astype(object).where(classes.notna(), "missing").itertuples(index=False)
    return ["_".join(map(str, row)) for row in rows]


def _rows_by_class(zone: Ints, kind: Ints, zones: int, kinds: int) -> tuple[Ints, Ints, Ints]:
    """The result's row for each part, and each row's zone and class; -1 for an empty zone's."""
    empty = np.flatnonzero(np.bincount(zone, minlength=zones) == 0) * (kinds + 1)
    row, keys = pd.factorize(np.concatenate([zone * (kinds + 1) + kind + 1, empty]), sort=True)
    return row[: len(zone)], keys // (kinds + 1), keys % (kinds + 1) - 1


class _Tally:
    """The figures of the parts that are inside, for any grouping of them into rows."""

    def __init__(
        self,
        layers: Layers,
        found: Inside,
        figures: list[tuple[Any, str]],
        values: dict[Any, Floats],
    ) -> None:
        self.size, self.dimension = found.size, layers.right.dimensions[found.feature]
        self.figures, self.values = figures, {k: x[found.feature] for k, x in values.items()}
        if figures:
            share = found.size / layers.whole_sizes(layers.right, found.feature)
            self.share = np.where(share >= WHOLE, 1, share)
            # Areas, lengths and counts cannot be weighed against each other, but shares can.
            mixed = np.count_nonzero(np.bincount(layers.right.dimensions + 1)[1:]) > 1
            self.weight = self.share if mixed else found.size

    def columns(self, row: Ints, count: int) -> dict[Any, Any]:
        def total(amounts: Any) -> Floats:
            return np.bincount(row, amounts, count).astype(float)

        added: dict[Any, Any] = {"feature_count": np.bincount(row, minlength=count)}
        for dimension, name in (1, "feature_length"), (2, "feature_area"):
            these = self.dimension == dimension
            added[name] = total(self.size * these) if these.any() else np.zeros(count)
        for name, kind in self.figures:
            values = self.values[name]
            known = ~np.isnan(values)
            if kind == "sum":
                column = total(np.where(known, values * self.share, 0))
            elif kind == "mean":
                with np.errstate(invalid="ignore"):
                    column = total(np.where(known, values * self.weight, 0)) / total(
                        self.weight * known
                    )
            else:
                column = np.full(count, np.nan)
                (np.fmin if kind == "min" else np.fmax).at(column, row, values)
            added[f"{name}_{kind}"] = column
        return added
