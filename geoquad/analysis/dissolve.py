"""`GeoDataFrame.dissolve`, faster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import shapely
from pandas.api.typing import DataFrameGroupBy

from geoquad._arrays import Geometries, Ints, offsets
from geoquad._cache import Cache
from geoquad.analysis.overlay import operands_of
from geoquad.crs.identify import CrsLike
from geoquad.engine.faces.unions import naming, united
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import TOUCHES, OverlapOptions
from geoquad.errors import OptionError
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.groups import components, grouped_tree, pairs_in_groups
from geoquad.geometry.overlay.union import union_by_group
from geoquad.geometry.tolerance import with_margins
from geoquad.layer.batches import concat_layers
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.layer import Layer, Layout
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import (
    AS_GEOPANDAS,
    Output,
    Question,
    amount,
    choice,
    flag,
    gather,
    shared_among,
)
from geoquad.results.result import Result
from geoquad.results.tables import columns_of
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Totals

DISSOLVE = Question("dissolve", rules=AS_GEOPANDAS)


def dissolve(
    df: Source,
    by: object = None,
    aggfunc: object = "first",
    as_index: bool = True,
    level: object = None,
    sort: bool = True,
    observed: bool = False,
    dropna: bool = True,
    method: Literal["unary", "coverage", "disjoint_subset"] = "unary",
    grid_size: float | None = None,
    *,
    connected: bool = False,
    crs: CrsLike = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: str | None = None,
    encoding: str | None = None,
    arrow: bool = False,
    output: Output = None,
    overwrite: bool = False,
    **kwargs: object,
) -> Answer:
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
    crs, threads, progress, layer, encoding, arrow, output, overwrite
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
    shared = shared_among(locals())
    key = by if isinstance(by, str) else None
    options = gather(DISSOLVE, shared, by=key, connected=flag("connected", connected))
    keyed, listed = by is not None or level is not None, by if isinstance(by, list) else [by]
    keys = [x for x in listed if isinstance(x, str)]
    # Unions on a grid depend on their order, and other keys than names on the rows' positions.
    is_whole = connected or grid_size or level is not None or (keyed and len(keys) < len(listed))
    sources = open_layers([df], options, streams=() if is_whole else [0])
    how = {"by": by, "level": level, "sort": sort, "observed": observed, "dropna": dropna}
    how = how if keyed else {}

    def unite(layers: LayerPair) -> _Unions:
        source = layers.left.source
        _, labels, group = _grouped(source, _attributes(source, keys), how)
        group, count = _connected(layers, group) if connected else (group, len(labels))
        shapes = GeometryColumn.from_shapely(_united(layers.left, group, count, grid_size))
        bare = replace(source, geometry=GeometryColumn.missing(len(source)), cache=Cache())
        return _Unions(bare, group, shapes)

    def rows(layers: LayerPair, _: Layer, pieces: _Unions) -> Result:
        source, piece, shapes = pieces
        groups, labels, group = _grouped(source, frame := _attributes(source, keys), how)
        whose = np.full(len(shapes), -1)
        whose[piece[piece >= 0]] = group[piece >= 0]
        if connected:
            labels = labels.take(whose) if keyed else pd.RangeIndex(len(whose))
            others = frame.drop(columns=keys, errors="ignore")
            groups = others[piece >= 0].groupby(piece[piece >= 0])
        elif len(shapes) != len(labels) or ((whose != np.arange(len(whose))) & (whose >= 0)).any():
            united = _united(layers.left.derived(shapes), whose, len(labels), None)
            shapes = GeometryColumn.from_shapely(united)
        data = _aggregated(source, groups, aggfunc, kwargs).set_axis(labels)
        data.columns = data.columns.to_flat_index()
        columns, levels = columns_of(data if as_index else data.reset_index()), labels.nlevels
        columns.insert(0 if as_index else levels, (source.layout.geometry_name, shapes))
        layout = Layout(frame_type=source.layout.frame_type)
        notes: dict[str, object] = {"ungrouped": int((group < 0).sum())}
        return Result(columns, labels if as_index else None, source.crs, layout, notes)

    return answer(Totals(unite, _combined, rows, shrinks=False), sources, options)


class _Unions(NamedTuple):
    """Some features' attributes, and the union of each group of them."""

    source: Layer
    piece: Ints  # each feature's, or -1
    shapes: GeometryColumn


def _combined(several: Sequence[_Unions]) -> _Unions:
    starts = offsets(np.array([len(each.shapes) for each in several]))
    pieces = [np.where(x.piece < 0, -1, x.piece + k) for x, k in zip(several, starts, strict=False)]
    shapes = GeometryColumn.concat([each.shapes for each in several])
    return _Unions(concat_layers([each.source for each in several]), np.concatenate(pieces), shapes)


def _attributes(source: Layer, keys: list[str]) -> pd.DataFrame:
    frame, is_empty = source.to_pandas(), source.layout.is_empty_file
    return frame.assign(**{x: source.column(x) for x in keys}) if is_empty else frame


def _grouped(
    source: Layer, frame: pd.DataFrame, how: dict[str, object]
) -> tuple[DataFrameGroupBy, pd.Index, Ints]:
    try:
        groups = frame.groupby(**how or {"by": np.zeros(len(frame), np.int64)})
        return groups, *_numbered(groups)
    except KeyError as error:
        raise source.no_column(error.args[0]) from None
    except (TypeError, ValueError) as error:
        raise OptionError(f"{source.name} cannot be grouped in that way: {error}.") from None


def _numbered(groups: DataFrameGroupBy) -> tuple[pd.Index, Ints]:
    """The groups' labels, and each row's group, or -1."""
    sizes = groups.size()
    # pandas numbers only the groups that have rows.
    places = np.append(np.flatnonzero(sizes.to_numpy()), -1)
    return sizes.index, places[groups.ngroup().fillna(-1).to_numpy(np.int64)]


def _aggregated(
    source: Layer, groups: DataFrameGroupBy, aggfunc: object, more: dict[str, object]
) -> pd.DataFrame:
    try:
        return groups.agg(aggfunc, **more)
    except (AttributeError, KeyError, TypeError) as error:
        if "unexpected keyword" in str(error):
            raise
        raise OptionError(
            f"{source.name}: its columns cannot be combined by {aggfunc!r}: {error}. Say which "
            "function suits each, or leave out those that are not numbers."
        ) from error


def _connected(layers: LayerPair, group: Ints) -> tuple[Ints, int]:
    """Each feature's linked set, and how many there are. In order of group, then feature."""
    own = np.where(layers.left.dimensions >= 0, group, -1)
    among = pairs_in_groups(grouped_tree(with_margins(layers.left.boxes), own), own, layers.pool)
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=False, touching=True), among)
    dimensions = layers.left.dimensions
    polygons = (dimensions[found.left] == 2) & (dimensions[found.right] == 2)
    found = found.take(~(polygons & (found.relation == TOUCHES) & (found.dimension == 0)))
    first, count = components(len(group), found.left, found.right), max(len(group), 1)
    keys, linked = np.unique((group * count + first)[group >= 0], return_inverse=True)
    sets = np.full(len(group), -1)
    sets[group >= 0] = linked
    return sets, len(keys)


def _united(layer: IndexedLayer, group: Ints, count: int, grid: float | None) -> Geometries:
    shapes = operands_of(layer)
    other = (layer.dimensions == 0) | (layer.dimensions == 1) | layer.has_extra_parts
    other |= shapes.has_z_or_m | bool(grid)
    # Groups of flat polygons are ready in the layer's index. The others are taken apart first.
    mixed = np.isin(group, group[other])
    polygons = parts.collect(*united(layer, np.flatnonzero(~mixed), group[~mixed]), count)
    with naming(layer):
        rest = union_by_group(shapes.shapely(mixed), group[mixed], count, layer.pool, grid)
    result = np.where(shapely.is_missing(polygons), rest, polygons)
    result[shapely.is_missing(result)] = shapely.GeometryCollection()
    return result
