"""From positions and figures to a labelled frame."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import GeometryArray

from geoquad._arrays import Codes, Geometries, Ints
from geoquad.errors import warn
from geoquad.io.frames import ID, inherited_attrs
from geoquad.layer.prepare import Layers
from geoquad.layer.source import Source


def words(codes: Codes, vocabulary: tuple[str, ...]) -> Any:
    """A text column from positions in `vocabulary`."""
    return pd.Index(vocabulary).take(codes).array


def nullable(values: Any) -> Any:
    """An array in a dtype that has a missing value, so whole numbers need not become floats."""
    return (
        pd.array(np.asarray(values))
        if values.dtype.kind in "iub" and isinstance(values, pd.arrays.NumpyExtensionArray)
        else values
    )


def carried(source: Source) -> list[tuple[Any, pd.Series]]:
    """The attributes that a result takes from a source. Names may repeat."""
    names = source.attribute_names if source.columns is None else source.columns
    found = [(name, source.frame[name]) for name in dict.fromkeys(names)]
    return [each for name, x in found for each in (x.items() if x.ndim > 1 else [(name, x)])]


def pair_table(
    layers: Layers,
    left: Ints,
    right: Ints,
    figures: Mapping[str, Any],
    geometry: Geometries | None,
    *,
    unpaired: bool = False,
    **notes: Any,
) -> pd.DataFrame:
    """A row for each pair: ids, figures, both features' attributes, and the geometry if any.

    With `unpaired`, a position may be -1, and that side's columns are then missing.
    """

    def take(values: Any, rows: Ints) -> Any:
        return nullable(values).take(rows, allow_fill=True) if unpaired else values.take(rows)

    a, b = layers.left.source, layers.right.source
    names, index = ["left_id", "right_id", *figures], pd.RangeIndex(len(left))
    wanted = []
    for source, rows, side in (a, left, "left"), (b, right, "right"):
        for name, values in carried(source):
            names.append(f"{name}_{side}")
            wanted.append((values.array, rows))
    taken = layers.pool.for_one_pass(len(left)).map(lambda x: take(*x), wanted, "labelling")
    ids = [
        take(source.labels(np.arange(len(source.frame))), rows) if unpaired else source.labels(rows)
        for source, rows in ((a, left), (b, right))
    ]
    columns = [*ids, *figures.values(), *taken]
    if geometry is not None:
        names.append("geometry")
        columns.append(GeometryArray(geometry, crs=layers.crs))
    # pandas would take an array of objects that are all text for its own text type.
    columns = [
        pd.Series(x, index, object, copy=False)
        if isinstance(x, pd.arrays.NumpyExtensionArray) and x.dtype.kind == "O"
        else x
        for x in columns
    ]
    frame = pd.DataFrame(dict(enumerate(columns)), index, copy=False)
    frame.columns = names
    if geometry is not None:
        frame = gpd.GeoDataFrame(frame, geometry="geometry", copy=False)
    return finish(frame, layers, None, **notes)


def with_unpaired(layers: Layers, left: Ints, right: Ints, every: bool) -> tuple[Ints, Ints, Ints]:
    """Rows for the pairs and for the features in none, and each one's pair; -1 where there is none.

    They go by left position, with lone right features last. Skipped features count with `every`.
    """
    a, b = (
        np.flatnonzero((np.bincount(rows, minlength=len(x)) == 0) & (every | (x.dimensions >= 0)))
        for x, rows in ((layers.left, left), (layers.right, right))
    )
    i, j = np.r_[left, a, np.full(len(b), -1)], np.r_[right, np.full(len(a), -1), b]
    order = np.lexsort((j, i, i < 0))
    return i[order], j[order], np.where(order < len(left), order, -1)


def shapes_of(layers: Layers, i: Ints, j: Ints, link: Ints, overlaps: Geometries) -> Geometries:
    """For each row its pair's overlap, or its lone feature."""
    shapes = np.append(overlaps, np.full(1, None))[link]
    shapes[j < 0], shapes[i < 0] = (
        layers.left.geometries[i[j < 0]],
        layers.right.geometries[j[i < 0]],
    )
    return shapes


def extended(
    layers: Layers,
    source: Source,
    added: Mapping[Any, Any],
    geometry: Geometries | None,
    rows: Ints | None = None,
    **notes: Any,
) -> pd.DataFrame:
    """A source's own rows, labels and CRS, with columns added. `geometry` is for all its rows.

    A column that is already there under one of the new names stays, as `<name>_original`.
    """
    rows = np.arange(len(source.frame)) if rows is None else rows
    name, frame = source.frame.geometry.name, pd.DataFrame(source.frame)
    if source.columns is not None:
        named = [x for x in (source.frame.attrs.get(ID), source.id) if x in frame.columns]
        frame = frame[list(dict.fromkeys([*named, *source.columns, name]))]
    frame, renamed = frame.take(rows), []
    for column, values in added.items():
        if column in frame.columns:
            aside = f"{column}_original"
            while aside in frame.columns:
                aside += "_"
            frame = frame.rename(columns={column: aside})
            renamed.append(f"{column!r} as {aside!r}")
        frame[column] = values
    if renamed:
        kept = ", ".join(renamed)
        warn(f"{source.name}: the result has columns of the same names, so it keeps {kept}.")
    if geometry is None:
        frame = frame.drop(columns=name)
    else:
        frame[name] = GeometryArray(geometry[rows], crs=source.crs)
        frame = gpd.GeoDataFrame(frame, geometry=name)
    return inheriting(finish(frame, layers, None, **notes), source)


def inheriting(table: pd.DataFrame, source: Source, suffix: str | None = None) -> pd.DataFrame:
    """A finished table of a source's rows, in which its feature ids are still ids."""
    table.attrs |= inherited_attrs(source.frame, table, suffix)
    return table


def finish(
    frame: pd.DataFrame, layers: Layers, geometry: Geometries | None, **notes: Any
) -> pd.DataFrame:
    """Add the geometry, and record how the table was made."""
    if geometry is not None:
        frame["geometry"] = pd.Series(
            GeometryArray(geometry, crs=layers.crs), frame.index, copy=False
        )
        frame = gpd.GeoDataFrame(frame, geometry="geometry", copy=False)
    frame.attrs = {"geoquad": {**layers.description, **notes, "rows": len(frame)}}
    return frame
