"""How much of each zone is covered."""

from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Codes, Ints
from geoquad.engine.faces.covered import Covered, covered
from geoquad.errors import OptionError
from geoquad.layer.prepare import Layers, prepare
from geoquad.layer.source import Given, Source
from geoquad.options import Columns, Options, Question, Shared, flag, gather, names
from geoquad.table import extended, nullable

WHOLE = 1 - 1e-12  # pieces that add up to this share of a zone are all of it
CURE = "To count points or measure lines in zones, use summarize; to make areas of them, buffer."
COVERAGE = Question("coverage", ("zones", "cover"), least_dimensions=(1, 2), cure=CURE)


def coverage(
    zones: Given,
    cover: Given,
    *,
    by: str | list[str] | None = None,
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> gpd.GeoDataFrame:
    """Every zone, with how much of it `cover` covers. Ground that is covered twice counts once.

    Parameters
    ----------
    zones : GeoDataFrame, GeoSeries or path
        Polygons or lines. A line along the cover's border is covered.
    cover : GeoDataFrame, GeoSeries or path
        Polygons.
    by : str or list, optional
        Columns of `cover`. There is then a row for each zone and each class that covers some of
        it; a zone that nothing covers has one row, with no class.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding
        As in `overlaps`. `id` and `columns` are those of `zones`.

    Returns
    -------
    GeoDataFrame
        The zones' rows, index and geometry, with `covered_area` (`covered_length` for lines) and
        `covered_share`. The share of a zone with no geometry is NaN.

    Examples
    --------
    >>> import geopandas, shapely
    >>> parcels = geopandas.GeoSeries([shapely.box(0, 0, 4, 1), shapely.box(8, 0, 9, 1)])
    >>> floods = geopandas.GeoSeries([shapely.box(0, 0, 2, 1), shapely.box(1, 0, 3, 1)])
    >>> coverage(parcels, floods, geometry=False)
       covered_area  covered_share
    0           3.0           0.75
    1           0.0           0.00
    """
    options = gather_coverage(shared, by, id, columns, geometry)
    layers = prepare(zones, cover, options)
    by, source = options.settings["by"], layers.right.source
    kinds, classes = classes_by(source, by) if isinstance(by, list) else classes_of(source, by)
    found = covered(layers, kinds)
    return coverage_table(layers, found, by, classes, bool(geometry), layers.left.dimensions)


def gather_coverage(shared: Shared, by: Any, id: Any, columns: Columns, geometry: bool) -> Options:
    keys = (names(by) or [None]) if isinstance(by, list) else [by]
    return gather(
        COVERAGE,
        shared,
        id=(id, None),
        columns=(names(columns), []),
        uses=((), keys),
        by=keys if len(keys) > 1 else keys[0],
        geometry=flag("geometry", geometry),
    )


def coverage_table(
    layers: Layers,
    found: Covered,
    by: Any,
    classes: Any,
    geometry: bool,
    present: Codes,
) -> pd.DataFrame:
    """The dimensions that are `present` in the whole layer of zones decide the columns."""
    (zone, kind, size), zones = found, layers.left
    bare = np.flatnonzero(np.bincount(zone, minlength=len(zones)) == 0)
    at = np.searchsorted(zone, bare)
    zone, kind, size = np.insert(zone, at, bare), np.insert(kind, at, -1), np.insert(size, at, 0)
    whole, dimensions = layers.sizes(zones, zone), zones.dimensions[zone]
    size = np.where(size >= whole * WHOLE, whole, size)

    keyed = {key: classes[key].array for key in by} if isinstance(by, list) else {by: classes}
    added = {key: x.take(kind, allow_fill=True) for key, x in keyed.items() if key is not None}
    if (present == 2).any() or not (present == 1).any():
        added["covered_area"] = np.where(dimensions == 2, size, 0.0)
    if (present == 1).any():
        added["covered_length"] = np.where(dimensions == 1, size, 0.0)
    with np.errstate(invalid="ignore"):
        added["covered_share"] = size / whole
    return extended(
        layers, zones.source, added, zones.source.geometries if geometry else None, zone
    )


def classes_of(cover: Source, by: Any) -> tuple[Ints, Any]:
    """Each feature's class as a number, and the sorted classes, in a dtype that can be missing."""
    if by is None:
        return np.zeros(len(cover.frame), np.int64), None
    try:
        kinds, classes = pd.factorize(cover.column(by), sort=True, use_na_sentinel=False)
    except TypeError as error:
        raise OptionError(f"{cover.name}: column {by!r} cannot name classes: {error}.") from error
    return kinds.astype(np.int64), nullable(classes.array)


def classes_by(source: Source, keys: list[Any]) -> tuple[Ints, pd.DataFrame]:
    """The same by several columns."""
    kinds, firsts, columns = np.zeros(len(source.frame), np.int64), np.empty(0, np.int64), {}
    for key in keys:
        columns[key] = own, sorted_values = classes_of(source, key)
        combined = kinds * len(sorted_values) + own
        _, firsts, kinds = np.unique(combined, return_index=True, return_inverse=True)
    return kinds, pd.DataFrame({key: x.take(own[firsts]) for key, (own, x) in columns.items()})
