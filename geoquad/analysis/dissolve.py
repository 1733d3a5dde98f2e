"""`GeoDataFrame.dissolve`, sooner."""

from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from geopandas.array import GeometryArray

from geoquad._arrays import Geometries, Ints
from geoquad.analysis.overlay import operands_of
from geoquad.engine.faces.unions import naming, united
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import TOUCHES, OverlapOptions
from geoquad.errors import OptionError
from geoquad.geometry import parts
from geoquad.geometry.groups import components, grouped_tree, pairs_in_groups
from geoquad.geometry.ordinates import has_ordinates
from geoquad.geometry.overlay.union import union_by_group
from geoquad.geometry.tolerance import with_margins
from geoquad.layer.prepare import Layers, layers_of
from geoquad.layer.source import Given, Source, open_sides
from geoquad.options import Question, Shared, amount, choice, flag, gather
from geoquad.table import finish

DISSOLVE = Question("dissolve", as_geopandas=True)


def dissolve(
    df: Given,
    by: Any = None,
    aggfunc: Any = "first",
    as_index: bool = True,
    level: Any = None,
    sort: bool = True,
    observed: bool = False,
    dropna: bool = True,
    method: Literal["unary", "coverage", "disjoint_subset"] = "unary",
    grid_size: float | None = None,
    *,
    connected: bool = False,
    crs: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: str | None = None,
    encoding: str | None = None,
    **kwargs: Any,
) -> gpd.GeoDataFrame:
    """The rows, columns and index of `GeoDataFrame.dissolve`: one union for each group.

    Parameters
    ----------
    df : GeoDataFrame, GeoSeries or path
        Invalid polygons are repaired as in `overlay`.
    by, as_index, level, sort, observed, dropna
        The groups, as for `DataFrame.groupby`. With none, all features are one.
    aggfunc, **kwargs
        What becomes of the other columns, as for `DataFrameGroupBy.agg`.
    method : {"unary", "coverage", "disjoint_subset"}
        All give the same result, as soon.
    grid_size : float, optional
        Round the result to this grid, in the CRS's units.
    connected : bool
        Give a row for each set of a group's features that overlap or share a border. Polygons
        that meet only at a corner stay apart.
    crs, threads, progress, layer, encoding
        As in `overlaps`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> shapes = shapely.box([0, 1, 5], 0, [1, 2, 6], 1)
    >>> plots = geopandas.GeoDataFrame({"homes": [1, 2, 4]}, geometry=shapes)
    >>> dissolve(plots, aggfunc="sum", connected=True).homes.tolist()
    [3, 4]
    """
    choice("method", method, ("unary", "coverage", "disjoint_subset"))
    grid_size = None if grid_size is None else amount("grid_size", grid_size)
    shared = Shared(crs=crs, threads=threads, progress=progress, layer=layer, encoding=encoding)
    key = by if isinstance(by, str) else None
    options = gather(DISSOLVE, shared, by=key, connected=flag("connected", connected))
    sides = open_sides(df, None, options)
    source, keyed = sides[0], by is not None or level is not None
    shape, frame = source.frame.active_geometry_name, pd.DataFrame(source.frame)
    if source.is_empty_file and isinstance(by, str | list):
        for name in [by] if isinstance(by, str) else by:
            frame[name] = source.column(name)
    how = {"sort": sort, "observed": observed, "dropna": dropna}
    keys = {"by": by if keyed else np.zeros(len(frame), np.int64), "level": level}
    groups, labels, group = _grouped(source, frame.drop(columns=shape), **keys, **how)
    layers = layers_of(sides, True, options)

    if connected:
        group, parent = _connected(layers, group)
        labels = labels.take(parent) if keyed else pd.RangeIndex(len(parent))
        keys_used = [x for x in (by if isinstance(by, list) else [by]) if isinstance(x, str)]
        rest = frame.drop(columns=[shape, *keys_used], errors="ignore")
        groups = rest[group >= 0].groupby(group[group >= 0])
    data = _aggregated(source, groups, aggfunc, kwargs).set_axis(labels)
    data.columns = data.columns.to_flat_index()
    united = _united(layers, group, len(labels), grid_size)
    data.insert(0, shape, GeometryArray(united, crs=source.crs))
    table = type(source.frame)(data, geometry=shape)
    return finish(
        table if as_index else table.reset_index(), layers, None, ungrouped=int((group < 0).sum())
    )


def _grouped(source: Source, frame: pd.DataFrame, **how: Any) -> tuple[Any, pd.Index, Ints]:
    try:
        groups = frame.groupby(**how)
        return groups, *_numbered(groups)
    except KeyError as error:
        raise source.no_column(error.args[0]) from None
    except (TypeError, ValueError) as error:
        raise OptionError(f"{source.name} cannot be grouped in that way: {error}.") from None


def _numbered(groups: Any) -> tuple[pd.Index, Ints]:
    """The groups' labels, and each row's group, or -1."""
    sizes = groups.size()
    # pandas numbers only the groups that have rows.
    places = np.append(np.flatnonzero(sizes.to_numpy()), -1)
    return sizes.index, places[groups.ngroup().fillna(-1).to_numpy(np.int64)]


def _aggregated(source: Source, groups: Any, aggfunc: Any, more: dict[str, Any]) -> pd.DataFrame:
    try:
        return groups.agg(aggfunc, **more)
    except (AttributeError, KeyError, TypeError) as error:
        if "unexpected keyword" in str(error):
            raise
        raise OptionError(
            f"{source.name}: its columns cannot be combined by {aggfunc!r}: {error}. Say which "
            "function suits each, or leave out those that are not numbers."
        ) from error


def _connected(layers: Layers, group: Ints) -> tuple[Ints, Ints]:
    """Each feature's linked set, and each set's group. Sets go by group, then by first feature."""
    own = np.where(layers.left.dimensions >= 0, group, -1)
    among = pairs_in_groups(
        grouped_tree(with_margins(layers.left.edge_index.boxes), own), own, layers.pool
    )
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=False, touching=True), among)
    dimensions = layers.left.dimensions
    polygons = (dimensions[found.left] == 2) & (dimensions[found.right] == 2)
    found = found.take(~(polygons & (found.relation == TOUCHES) & (found.dimension == 0)))
    first, count = components(len(group), found.left, found.right), max(len(group), 1)
    keys, linked = np.unique((group * count + first)[group >= 0], return_inverse=True)
    sets = np.full(len(group), -1)
    sets[group >= 0] = linked
    return sets, keys // count


def _united(layers: Layers, group: Ints, count: int, grid: float | None) -> Geometries:
    layer, shapes = layers.left, operands_of(layers.left)
    other = (layer.dimensions == 0) | (layer.dimensions == 1) | layer.has_extra_parts
    other |= has_ordinates(shapes) | bool(grid)
    # Groups of flat polygons are ready in the layer's index. The others are taken apart first.
    mixed = np.isin(group, group[other])
    polygons = parts.collect(*united(layer, np.flatnonzero(~mixed), group[~mixed]), count)
    with naming(layer):
        rest = union_by_group(shapes[mixed], group[mixed], count, layers.pool, grid)
    result = np.where(shapely.is_missing(polygons), rest, polygons)
    result[shapely.is_missing(result)] = shapely.GeometryCollection()
    return result
