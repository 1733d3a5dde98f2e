"""`geopandas.clip`, sooner."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from geopandas.array import GeometryArray

from geoquad._arrays import Geometries, Ints
from geoquad._threads import Pool
from geoquad.analysis.overlay import operands_of
from geoquad.crs.identify import same_crs
from geoquad.engine.faces.clip import clipped
from geoquad.errors import OptionError, warn
from geoquad.geometry import parts
from geoquad.geometry.parts import COLLECTION, DIMENSION_OF_TYPE, POINT
from geoquad.index.build import build_some
from geoquad.index.join import pair_batches
from geoquad.layer.prepare import layers_of
from geoquad.layer.source import Given, Source, is_path, open_sides, open_sources
from geoquad.options import Names, Question, Shared, flag, gather
from geoquad.table import finish, inheriting

CLIP = Question("clip", ("first", "mask"), as_geopandas=True)


def clip(
    gdf: Given,
    mask: Any,
    keep_geom_type: bool = False,
    sort: bool = False,
    *,
    crs: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: Names = None,
    encoding: Names = None,
) -> Any:
    """The rows of `geopandas.clip`, in the order of `gdf`: those that meet the mask, cut to it.

    Parameters
    ----------
    gdf : GeoDataFrame, GeoSeries or path
        Invalid polygons are repaired as in `overlay`. A GeoSeries gives a GeoSeries.
    mask : GeoDataFrame, GeoSeries, path, polygon or (xmin, ymin, xmax, ymax)
        A layer is transformed to the CRS of `gdf`; a polygon or a box is in that already. Features
        that only touch a box are left out, unless they are points.
    keep_geom_type : bool
        Drop the lines and points that are left where features only touch the mask.
    sort : bool
        Changes nothing, since rows are always in order.
    crs, threads, progress, layer, encoding
        As in `overlaps`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> roads = geopandas.GeoSeries.from_wkt(["LINESTRING (0 1, 9 1)", "LINESTRING (0 5, 9 5)"])
    >>> clip(roads, shapely.box(2, 0, 4, 2)).to_wkt().tolist()
    ['LINESTRING (2 1, 4 1)']
    """
    keep, _ = flag("keep_geom_type", keep_geom_type), flag("sort", sort)
    shared = Shared(crs=crs, threads=threads, progress=progress, layer=layer, encoding=encoding)
    options, box = gather(CLIP, shared, keep_geom_type=keep), None
    if is_path(mask) or isinstance(mask, pd.DataFrame | gpd.GeoSeries):
        sides = open_sides(gdf, mask, options)
    else:
        (source,) = open_sources([gdf], options)
        box = None if isinstance(mask, shapely.Polygon | shapely.MultiPolygon) else _box(mask)
        frame = gpd.GeoDataFrame(geometry=[mask if box is None else shapely.box(*box)])
        sides = source, Source("the mask", frame, source.crs, True)
    whole, count = sides[0], len(sides[0].frame) + len(sides[1].frame)
    layers = layers_of(_near_each_other(sides), False, options)
    shapes, source = operands_of(layers.left), layers.left.source
    rows, pieces = clipped(layers, shapes)
    if box is not None:
        rows, pieces = _off_the_border(shapes, rows, pieces, box)
    if keep:
        rows, pieces = _of_own_type(whole, rows, pieces)
    geometry = GeometryArray(pieces, crs=source.crs)
    if isinstance(gdf, gpd.GeoSeries):
        return gpd.GeoSeries(geometry, source.frame.index.take(rows), name=gdf.name)
    table = source.frame.take(rows)
    table[table.active_geometry_name] = geometry
    return inheriting(finish(table, layers, None, features=count), source)


def _near_each_other(sides: tuple[Source, Source]) -> list[Source]:
    """Only the features whose boxes meet one of the other source's, so no other is checked."""
    if not same_crs(sides[0].crs, sides[1].crs):
        return list(sides)
    boxes = [shapely.bounds(source.geometries) for source in sides]
    near = [np.isinf(each).any(axis=1) for each in boxes]  # to be told of
    trees = [build_some(each, np.isfinite(each).all(axis=1)) for each in boxes]
    for pairs in pair_batches(trees[0], trees[1], Pool(1)):
        near[0][pairs[0]] = near[1][pairs[1]] = True
    return [
        source if rows.all() else replace(source, frame=source.frame.take(np.flatnonzero(rows)))
        for source, rows in zip(sides, near, strict=True)
    ]


def _box(mask: Any) -> list[float]:
    try:
        box = [float(each) for each in mask]
    except (TypeError, ValueError):
        box = []
    if len(box) == 4 and np.isnan(box).any():
        if not np.isnan(box).all():  # as the bounds of an empty layer are
            warn(f"The box {tuple(box)} has a NaN, so it holds nothing and no row is kept.")
        return [np.nan] * 4
    if not (len(box) == 4 and np.isfinite(box).all() and box[0] < box[2] and box[1] < box[3]):
        raise OptionError(
            "mask must be a layer, a polygon, or four values (xmin, ymin, xmax, ymax) with each "
            f"minimum below its maximum, not {str(mask)[:60]}."
        )
    return box


def _off_the_border(
    shapes: Geometries, rows: Ints, pieces: Geometries, box: list[float]
) -> tuple[Ints, Geometries]:
    """Without what lies only along a box's border. `clip_by_rect` can spoil a polygon."""
    types = shapely.get_type_id(shapes[rows])
    polygons = DIMENSION_OF_TYPE[types] == 2
    others = ~polygons & (types != POINT) & ~(shapely.area(pieces) > 0)
    pieces[polygons] = parts.of_dimension(pieces[polygons], 2)
    pieces[others] = shapely.clip_by_rect(shapes[rows[others]], *box)
    kept = shapely.is_geometry(pieces) & ~shapely.is_empty(pieces)
    return rows[kept], pieces[kept]


def _of_own_type(source: Source, rows: Ints, pieces: Geometries) -> tuple[Ints, Geometries]:
    """As in GeoPandas, one piece that is a collection makes a row of every part of every piece."""
    types = np.unique(shapely.get_type_id(source.geometries))
    dimensions = set(DIMENSION_OF_TYPE[types].tolist()) - {-1}
    if COLLECTION in types or len(dimensions) > 1:
        warn(f"{source.name} has collections or mixed types, so all types were kept.")
        return rows, pieces
    if (shapely.get_type_id(pieces) == COLLECTION).any():
        pieces, owner = parts.explode(pieces)
        rows = rows[owner]
    kept = np.isin(shapely.get_dimensions(pieces), list(dimensions))
    return rows[kept], pieces[kept]
