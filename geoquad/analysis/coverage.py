"""How much of each zone is covered."""

from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Codes, Ints
from geoquad.engine.faces.covered import Covered, covered
from geoquad.errors import OptionError
from geoquad.layer.kinds import polygons_only
from geoquad.layer.prepare import Layer, Layers, prepare
from geoquad.layer.source import Given, Source
from geoquad.options import Columns, Shared, flag, gather, names
from geoquad.table import extended, nullable

WHOLE = 1 - 1e-12  # pieces that add up to this share of a zone are all of it


def coverage(
    zones: Given,
    cover: Given,
    *,
    by: str | None = None,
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
    by : str, optional
        A column of `cover`. There is then a row for each zone and each class that covers some of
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
    geometry = flag("geometry", geometry)
    options = gather(shared, id=(id, None), columns=(names(columns), None))
    return coverage_of(prepare(zones, cover, options, ("zones", "cover")), by, geometry)


def coverage_of(layers: Layers, by: Any, geometry: bool) -> pd.DataFrame:
    zones = polygons_only(layers.left, "coverage", lines_too=True)
    cover = polygons_only(layers.right, "coverage")
    kinds, classes = classes_of(cover.source, by)
    found = covered(layers.between(zones, cover), kinds)
    return coverage_table(layers, zones, found, by, classes, geometry, zones.dimensions)


def coverage_table(
    layers: Layers,
    zones: Layer,
    found: Covered,
    by: Any,
    classes: Any,
    geometry: bool,
    present: Codes,
) -> pd.DataFrame:
    """The dimensions that are `present` in the whole layer of zones decide the columns."""
    zone, kind, size = found
    bare = np.flatnonzero(np.bincount(zone, minlength=len(zones)) == 0)
    at = np.searchsorted(zone, bare)
    zone, kind, size = np.insert(zone, at, bare), np.insert(kind, at, -1), np.insert(size, at, 0)
    whole, dimensions = layers.sizes(zones, zone), zones.dimensions[zone]
    size = np.where(size >= whole * WHOLE, whole, size)

    added = {} if by is None else {by: classes.take(kind, allow_fill=True)}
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
