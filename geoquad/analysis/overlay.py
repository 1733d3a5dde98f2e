"""`geopandas.overlay`, faster."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, concat_columns
from geoquad.crs.identify import CrsLike
from geoquad.engine.faces.reshape import repaired_or_empty
from geoquad.engine.overlaps import set_operations
from geoquad.errors import GeometryError
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.ordinates import with_ordinates
from geoquad.geometry.parts import COLLECTION, DIMENSION_OF_TYPE
from geoquad.io.tally import Count
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import (
    AS_GEOPANDAS,
    Names,
    Output,
    Question,
    choice,
    flag,
    gather,
    shared_among,
)
from geoquad.results.result import Result, Taken, Values
from geoquad.results.tables import new_rows, own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

# The blocks of rows that each has: ground in both sources, and in the left or the right alone.
BLOCKS = {
    "intersection": ("both",),
    "union": ("both", "left", "right"),
    "identity": ("both", "left"),
    "symmetric_difference": ("left", "right"),
    "difference": ("left",),
}
HOWS = tuple(BLOCKS)
DROPPED = (
    "`keep_geom_type=True` in overlay dropped parts of another type than df1's, from {rows}. Pass "
    "False to keep them, or True for silence (--no-keep-geom-type or --keep-geom-type in the "
    "command)."
)

Block = tuple[Ints, Ints, Geometries]  # positions in each source, or -1, and the geometry
OVERLAY = Question("overlay", rules=AS_GEOPANDAS)


def overlay(
    df1: Source,
    df2: Source,
    how: Literal[
        "intersection", "union", "identity", "symmetric_difference", "difference"
    ] = "intersection",
    keep_geom_type: bool | None = None,
    make_valid: bool = True,
    *,
    crs: CrsLike = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: Names = None,
    encoding: Names = None,
    arrow: bool = False,
    output: Output = None,
    overwrite: bool = False,
) -> Answer:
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
    crs, threads, progress, layer, encoding, arrow, output, overwrite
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
    shared = shared_among(locals())
    shared["invalid"] = "repair" if flag("make_valid", make_valid) else "raise"
    question = replace(OVERLAY, whole_right=how in ("union", "symmetric_difference"))
    options = gather(question, shared, how=how, keep_geom_type=keep)
    sources = open_layers([df1, df2], options, () if question.whole_right else (0, 1))

    def plan(*blocks: str) -> Rows:
        compute = partial(_rows, how=how, blocks=blocks, keep=keep, warns=keep_geom_type is None)
        return Rows(compute, pairwise=blocks == ("both",), keeps_rows="left" in blocks)

    whole = plan(*BLOCKS[how])
    if how == "identity":
        whole = replace(whole, in_turn=tuple(map(plan, BLOCKS[how])))
    return answer(whole, sources, options)


def _rows(layers: LayerPair, how: str, blocks: Sequence[str], keep: bool, warns: bool) -> Result:
    dimension, _ = (_dimension(layers, side) for side in (0, 1))
    found, dropped = _blocks(layers, blocks, keep and dimension == 2)
    i, j, geometry = concat_columns(found)
    gaps = (
        (i < 0).any(),
        (j < 0).any() or how == "identity",
    )  # there GeoPandas always allows for nulls
    if keep and dimension is not None:
        mixed = shapely.get_type_id(geometry) == COLLECTION
        geometry[mixed] = parts.of_dimension(geometry[mixed], dimension)
        same_type = shapely.get_dimensions(geometry) == dimension
        i, j, geometry = i[same_type], j[same_type], geometry[same_type]
        if (dropped := dropped + int((mixed | ~same_type).sum())) and warns:
            layers.report.warnings.count(DROPPED, Count(dropped, []))
    if how == "difference":
        result = own_rows(layers, layers.left.source, {}, geometry, i)
        return replace(result, index=None)
    names = [set(layer.source.attribute_names) for layer in layers.distinct]
    columns: list[tuple[Hashable, Values]] = []
    for k, (layer, rows) in enumerate([(layers.left, i), (layers.right, j)]):
        for name, values in layer.source.attributes:
            if name != "geometry":
                label = f"{name}_{k + 1}" if name in names[1 - k] else name
                columns.append((label, Taken(values, rows, "float" if gaps[k] else None)))
    return new_rows(layers, columns, geometry)


def given_types(layers: LayerPair, side: int) -> tuple[list[int], bool]:
    """The dimensions of a whole source's features that are no collections, and if any is one."""
    types = np.flatnonzero(np.bincount(layers.distinct[side].source.geometry.types + 1)) - 1
    here = DIMENSION_OF_TYPE[types]
    found = [k for k in range(3) if layers.anywhere(("type", side, k), k in here)]
    return found, layers.anywhere(("collections", side), COLLECTION in types)


def _dimension(layers: LayerPair, side: int) -> int | None:
    (dimensions, has_collections), source = given_types(layers, side), layers.distinct[side].source
    if len(dimensions) > 1:
        kinds = " and ".join(("points", "lines", "polygons")[d] for d in dimensions)
        raise GeometryError(
            f"{source.name} mixes {kinds}. Overlay one type at a time, or use overlaps."
        )
    if has_collections and not dimensions:
        return next((k for k in (2, 1, 0) if layers.has(side, k)), None)
    return dimensions[0] if dimensions else None


def operands_of(layer: IndexedLayer) -> GeometryColumn:
    """The user's own geometries, with their heights, but for the polygons that were repaired."""
    rows = np.flatnonzero(layer.invalid)
    repaired = with_ordinates(repaired_or_empty(layer, rows), layer.given.shapely(rows))
    return layer.given.replaced(rows, GeometryColumn.from_shapely(repaired))


def _blocks(
    layers: LayerPair, blocks: Sequence[str], polygons_only: bool
) -> tuple[list[Block], int]:
    """The result's rows, and how many pairs had places that only touch left out."""
    operands = operands_of(layers.left), operands_of(layers.right)
    deep = layers.anywhere("Z or M", any(side.has_z_or_m.any() for side in operands))
    own, quick = operands if deep else None, "both" in blocks and polygons_only and not deep
    pairs, found, dropped = set_operations.meeting_pairs(layers, build=quick), [], 0
    if "both" in blocks:
        ask, pieces = ~(pairs.plain & quick), pairs.polygons.shapely(pool=layers.pool)
        pieces[ask] = set_operations.intersections(layers, pairs.take(ask), own)
        met, dropped = parts.has_vertices(pieces), int((pairs.touch_elsewhere & ~ask).sum())
        found.append((pairs.left[met], pairs.right[met], pieces[met]))
    if "left" in blocks:
        rest = set_operations.differences(layers, operands[0].shapely(), pairs, own, polygons_only)
        rows = np.flatnonzero(~shapely.is_empty(rest))
        found.append((rows, np.full(len(rows), -1), rest[rows]))
    if "right" in blocks:
        mirror = layers.between(layers.right, layers.left)
        shapes, theirs = operands[1].shapely(), own and own[::-1]
        rest = set_operations.differences(mirror, shapes, pairs.swapped(), theirs, polygons_only)
        rows = np.flatnonzero(~shapely.is_empty(rest))
        found.append((np.full(len(rows), -1), rows, rest[rows]))
    return found, dropped
