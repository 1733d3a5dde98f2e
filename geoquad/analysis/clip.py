"""`geopandas.clip`, faster."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Real

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Ints
from geoquad.analysis.overlay import given_types, operands_of
from geoquad.crs.identify import CrsLike
from geoquad.engine.faces.clip import clipped
from geoquad.engine.join import candidate_pairs
from geoquad.errors import OptionError, warn
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.parts import COLLECTION, DIMENSION_OF_TYPE, POINT
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair, faulty_pairs, report_near_faults
from geoquad.options import AS_GEOPANDAS, Names, Output, Question, flag, gather, shared_among
from geoquad.results.result import Result
from geoquad.results.tables import own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

CLIP = Question("clip", ("first", "mask"), rules=AS_GEOPANDAS, only_near=True)


def clip(
    gdf: Source,
    mask: Source | Sequence[float],
    keep_geom_type: bool = False,
    sort: bool = False,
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
    crs, threads, progress, layer, encoding, arrow, output, overwrite
        As in `overlaps`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> roads = geopandas.GeoSeries.from_wkt(["LINESTRING (0 1, 9 1)", "LINESTRING (0 5, 9 5)"])
    >>> clip(roads, shapely.box(2, 0, 4, 2)).to_wkt().tolist()
    ['LINESTRING (2 1, 4 1)']
    """
    keep, _ = flag("keep_geom_type", keep_geom_type), flag("sort", sort)
    shared = shared_among(locals())
    options, box = gather(CLIP, shared, keep_geom_type=keep), None
    is_numbers = isinstance(mask, list | tuple | np.ndarray) and all(map(_is_number, mask))
    if is_numbers or isinstance(mask, shapely.Geometry):
        box = None if isinstance(mask, shapely.Polygon | shapely.MultiPolygon) else _box(mask)
        (first,) = open_layers([gdf], options, streams=[0])
        shape = GeometryColumn.from_shapely(np.array([mask if box is None else shapely.box(*box)]))
        sources = [first, Layer("the mask", shape, first.crs, pd.RangeIndex(1))]
    else:
        sources = open_layers([gdf, mask], options, streams=(0, 1))
    if keep:  # that depends on every feature, however far
        options = replace(options, question=replace(CLIP, only_near=False))

    def clip_rows(layers: LayerPair) -> Result:
        if not keep:
            report_near_faults(layers)
        shapes = operands_of(layers.left)
        rows, pieces = clipped(layers, shapes)
        if box is not None:
            rows, pieces = _off_the_border(shapes, rows, pieces, box)
        if keep:
            rows, pieces = _of_own_type(layers, rows, pieces)
        return own_rows(layers, layers.left.source, {}, pieces, rows)

    plan = Rows(clip_rows, unites_piles=True, reach=np.inf if keep else 0, partners=_partners)
    table = answer(plan, sources, options)
    if isinstance(gdf, gpd.GeoSeries) and isinstance(table, pd.DataFrame):
        return table.geometry.rename(gdf.name)
    return table


def _partners(layers: LayerPair) -> Iterator[Ints]:
    yield from candidate_pairs(layers)
    yield from faulty_pairs(layers)


def _is_number(value: object) -> bool:
    return isinstance(value, Real | np.number)


def _box(mask: object) -> list[float]:
    try:
        box = [float(each) for each in mask] if isinstance(mask, Iterable) else []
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
    shapes: GeometryColumn, rows: Ints, pieces: GeometryColumn, box: list[float]
) -> tuple[Ints, GeometryColumn]:
    """Without what lies only along a box's border. `clip_by_rect` can spoil a polygon."""
    boxes, types = shapes.boxes[rows], shapes.types[rows]
    well_inside = ((boxes[:, :2] > box[:2]) & (boxes[:, 2:] < box[2:])).all(axis=1)
    at = np.flatnonzero(~well_inside & (types != POINT))
    at = at[~np.isin(pieces.take(at).types, (parts.POLYGON, parts.MULTIPOLYGON))]
    new, polygons = pieces.shapely(at), DIMENSION_OF_TYPE[types[at]] == 2
    others = ~polygons & ~(shapely.area(new) > 0)
    new[polygons] = parts.of_dimension(new[polygons], 2)
    new[others] = shapely.clip_by_rect(shapes.shapely(rows[at[others]]), *box)
    keep = np.ones(len(rows), bool)
    keep[at] = parts.has_vertices(new)
    return rows[keep], pieces.replaced(at, GeometryColumn.from_shapely(new)).take(keep)


def _of_own_type(
    layers: LayerPair, rows: Ints, pieces: GeometryColumn
) -> tuple[Ints, GeometryColumn]:
    """As in GeoPandas, one piece that is a collection makes a row of every part of every piece."""
    dimensions, has_collections = given_types(layers, 0)
    if has_collections or len(dimensions) > 1:
        name = layers.left.source.name
        layers.report.say(f"{name} has collections or mixed types, so all types were kept.")
        return rows, pieces
    if layers.anywhere("a piece is a collection", (pieces.types == COLLECTION).any()):
        singles, owner = parts.explode(pieces.shapely())
        rows, pieces = rows[owner], GeometryColumn.from_shapely(singles)
    keep = np.isin(DIMENSION_OF_TYPE[pieces.types], dimensions)
    return rows[keep], pieces.take(keep)
