"""`geopandas.overlay`, sooner."""

from dataclasses import replace
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from geopandas.array import GeometryArray

from geoquad._arrays import Geometries, Ints, Mask
from geoquad.engine.overlaps import set_operations
from geoquad.errors import GeometryError, counted, warn
from geoquad.geometry import parts
from geoquad.geometry.ordinates import has_ordinates, with_ordinates
from geoquad.geometry.parts import COLLECTION, DIMENSION_OF_TYPE
from geoquad.layer.prepare import Layer, Layers, layers_of
from geoquad.layer.source import Given, Source, open_sides
from geoquad.options import Names, Question, Shared, choice, flag, gather
from geoquad.table import finish, inheriting

HOWS = "intersection", "union", "identity", "symmetric_difference", "difference"

Rows = tuple[Ints, Ints, Geometries]  # positions in each source, or -1, and the geometry
OVERLAY = Question("overlay", as_geopandas=True)


def overlay(
    df1: Given,
    df2: Given,
    how: Literal[
        "intersection", "union", "identity", "symmetric_difference", "difference"
    ] = "intersection",
    keep_geom_type: bool | None = None,
    make_valid: bool = True,
    *,
    crs: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: Names = None,
    encoding: Names = None,
) -> gpd.GeoDataFrame:
    """The rows, columns and order of `geopandas.overlay`.

    It differs where GeoPandas would be wrong: `df2` is transformed to the CRS of `df1`, a result
    that GEOS gets grossly wrong is done again, and a repair is warned of.

    Parameters
    ----------
    df1, df2 : GeoDataFrame, GeoSeries or path
        Each all polygons, all lines or all points.
    how : {"intersection", "union", "identity", "symmetric_difference", "difference"}
    keep_geom_type : bool, optional
        Keep only results of the type of `df1`. By default they alone are kept, with a warning.
    make_valid : bool
        Repair invalid polygons as GeoPandas does. If False, they are an error.
    crs, threads, progress, layer, encoding
        As in `overlaps`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> farms = geopandas.GeoDataFrame({"farm": ["a"]}, geometry=[shapely.box(0, 0, 3, 1)])
    >>> woods = geopandas.GeoDataFrame({"wood": ["x"]}, geometry=[shapely.box(2, 0, 9, 1)])
    >>> overlay(farms, woods, how="union").area.tolist()
    [1.0, 2.0, 6.0]
    """
    choice("how", how, HOWS)
    keep = keep_geom_type is None or flag("keep_geom_type", keep_geom_type)
    shared = Shared(crs=crs, threads=threads, progress=progress, layer=layer, encoding=encoding)
    shared["invalid"] = "repair" if flag("make_valid", make_valid) else "raise"
    question = replace(OVERLAY, whole_right=how in ("union", "symmetric_difference"))
    options = gather(question, shared, how=how, keep_geom_type=keep)
    left, right = open_sides(df1, df2, options)
    dimension, _ = (_dimension(source) for source in (left, right))
    layers = layers_of((left, right), False, options)
    operands = operands_of(layers.left), operands_of(layers.right)

    blocks, dropped = _blocks(layers, operands, how, keep and dimension == 2)
    i, j, geometry = map(np.concatenate, zip(*blocks, strict=True))
    table = _table(left, right, how, i, j, geometry)
    if keep and dimension is not None:
        mixed = shapely.get_type_id(geometry) == COLLECTION
        geometry[mixed] = parts.of_dimension(geometry[mixed], dimension)
        kept = shapely.get_dimensions(geometry) == dimension
        table[table.geometry.name] = GeometryArray(geometry, crs=left.crs)
        table, dropped = table[kept].reset_index(drop=True), dropped + int((mixed | ~kept).sum())
        if dropped and keep_geom_type is None:
            warn(
                f"`keep_geom_type=True` in overlay dropped parts of another type than df1's, from "
                f"{counted(dropped, 'result')}. Pass False to keep them, or True for silence "
                "(--no-keep-geom-type or --keep-geom-type in the command)."
            )
    table = finish(table, layers, None)
    return inheriting(table, left) if how == "difference" else table


def _dimension(source: Source) -> int | None:
    types = np.unique(shapely.get_type_id(source.geometries))
    dimensions = sorted(set(DIMENSION_OF_TYPE[types].tolist()) - {-1})
    if len(dimensions) > 1:
        kinds = " and ".join(("points", "lines", "polygons")[d] for d in dimensions)
        raise GeometryError(
            f"{source.name} mixes {kinds}. Overlay one type at a time, or use overlaps."
        )
    if not dimensions and COLLECTION in types:
        return int(shapely.get_dimensions(source.geometries).max())
    return dimensions[0] if dimensions else None


def operands_of(layer: Layer) -> Geometries:
    """The user's own geometries, with their heights, but for the polygons that were repaired."""
    if not layer.invalid.any():
        return layer.given
    repaired = np.where(layer.dimensions < 0, shapely.Polygon(), layer.geometries)
    repaired[layer.invalid] = with_ordinates(repaired[layer.invalid], layer.given[layer.invalid])
    return np.where(layer.invalid, repaired, layer.given)


def _blocks(
    layers: Layers, operands: tuple[Geometries, Geometries], how: str, polygons_only: bool
) -> tuple[list[Rows], int]:
    """The result's rows, and how many pairs had places that only touch left out."""
    deep = any(has_ordinates(side).any() for side in operands)
    own = operands if deep else None
    intersect = how in ("intersection", "union", "identity")
    quick = intersect and polygons_only and not deep
    pairs, blocks, dropped = set_operations.meeting_pairs(layers, build=quick), [], 0
    if intersect:
        ask, pieces = ~(pairs.plain & quick), pairs.polygons.copy()
        pieces[ask] = set_operations.intersections(layers, pairs.take(ask), own)
        met, dropped = _is_something(pieces), int((pairs.touch_elsewhere & ~ask).sum())
        blocks.append((pairs.left[met], pairs.right[met], pieces[met]))
    if how != "intersection":
        rest = set_operations.differences(layers, operands[0], pairs, own, polygons_only)
        rows = np.flatnonzero(~shapely.is_empty(rest))
        blocks.append((rows, np.full(len(rows), -1), rest[rows]))
    if how in ("union", "symmetric_difference"):
        mirror = layers.between(layers.right, layers.left)
        rest = set_operations.differences(
            mirror, operands[1], pairs.swapped(), own and own[::-1], polygons_only
        )
        rows = np.flatnonzero(~shapely.is_empty(rest))
        blocks.append((np.full(len(rows), -1), rows, rest[rows]))
    return blocks, dropped


def _is_something(geometries: Geometries) -> Mask:
    return shapely.is_geometry(geometries) & ~shapely.is_empty(geometries)


def _table(
    left: Source, right: Source, how: str, i: Ints, j: Ints, geometry: Geometries
) -> gpd.GeoDataFrame:
    shapes = GeometryArray(geometry, crs=left.crs)
    if how == "difference":
        table = left.frame.take(i).reset_index(drop=True)
        return table.set_geometry(gpd.GeoSeries(shapes, name=table.geometry.name), crs=left.crs)
    a, b = (
        pd.DataFrame(source.frame)
        .drop(columns=[source.frame.active_geometry_name, "geometry"], errors="ignore")
        .reset_index(drop=True)
        for source in (left, right)
    )
    if how == "identity":  # GeoPandas makes room for missing values here even if there are none
        b = b.reindex(range(-1, len(b)))
    clashes = a.columns.intersection(b.columns)
    sides = [
        frame.rename(columns={name: f"{name}{suffix}" for name in clashes})
        .reindex(rows)
        .reset_index(drop=True)
        for frame, rows, suffix in ((a, i, "_1"), (b, j, "_2"))
    ]
    return gpd.GeoDataFrame(pd.concat(sides, axis=1), geometry=shapes)
