"""How much of each zone is covered."""

from collections.abc import Hashable
from typing import Any, Unpack

import numpy as np

from geoquad.analysis.classes import Classes, classes_by
from geoquad.engine.faces.covered import Covered, covered
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import Columns, Options, Question, Shared, flag, gather, names
from geoquad.results.result import Result
from geoquad.results.tables import own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

WHOLE = 1 - 1e-12  # pieces that add up to this share of a zone are all of it
CURE = "To count points or measure lines in zones, use summarize; to make areas of them, buffer."
COVERAGE = Question("coverage", ("zones", "cover"), least_dimensions=(1, 2), cure=CURE, tiles=True)


def coverage(
    zones: Source,
    cover: Source,
    *,
    by: str | list[str] | None = None,
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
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
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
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

    def rows(layers: LayerPair) -> Result:
        kinds, classes = classes_by(layers.right.source, keys_of(options))
        return coverage_result(layers, covered(layers, kinds), classes, options)

    sources = open_layers([zones, cover], options, streams=(0, 1))
    for key in keys_of(options):
        sources[1].attribute(key)
    return answer(Rows(rows, keeps_rows=True), sources, options)


def keys_of(options: Options) -> list[Hashable]:
    return [key for key in options.uses[1] if key is not None]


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


def coverage_result(
    layers: LayerPair, found: Covered, classes: Classes, options: Options
) -> Result:
    (zone, kind, size), zones = found, layers.left
    bare = np.flatnonzero(np.bincount(zone, minlength=len(zones)) == 0)
    at = np.searchsorted(zone, bare)
    zone, kind, size = np.insert(zone, at, bare), np.insert(kind, at, -1), np.insert(size, at, 0)
    whole, dimensions = layers.sizes(zones, zone), zones.dimensions[zone]
    size = np.where(size >= whole * WHOLE, whole, size)

    added = classes.columns(kind)
    if not layers.has(0, 1) or layers.has(0, 2):
        added["covered_area"] = np.where(dimensions == 2, size, 0.0)
    if layers.has(0, 1):
        added["covered_length"] = np.where(dimensions == 1, size, 0.0)
    with np.errstate(invalid="ignore"):
        added["covered_share"] = size / whole
    shapes = zones.source.geometry.take(zone) if options.settings["geometry"] else None
    return own_rows(layers, zones.source, added, shapes, zone)
