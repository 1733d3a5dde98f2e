"""The shapes that the questions' results have: pairs, a source's own rows, or new ones."""

from collections.abc import Hashable, Mapping
from itertools import chain, count
from typing import TypeVar

import numpy as np
import pandas as pd

from geoquad._arrays import Geometries, Ints
from geoquad.geometry.column import GeometryColumn
from geoquad.layer.attribute import Attribute
from geoquad.layer.layer import Layer, Layout
from geoquad.layer.pairing import LayerPair
from geoquad.results.result import Result, Taken, Values

Label = TypeVar("Label", bound=Hashable)
Shapes = GeometryColumn | Geometries | None


def _as_column(shapes: GeometryColumn | Geometries) -> GeometryColumn:
    return shapes if isinstance(shapes, GeometryColumn) else GeometryColumn.from_shapely(shapes)


def new_rows(
    layers: LayerPair,
    columns: list[tuple[Hashable, Values]],
    geometry: Shapes,
    **notes: object,
) -> Result:
    """Rows that are numbered afresh, with the geometry, if any, last."""
    if geometry is not None:
        columns = [*columns, ("geometry", _as_column(geometry))]
    return Result(columns, None, layers.crs, notes=notes)


def pair_rows(
    layers: LayerPair,
    left: Ints,
    right: Ints,
    metrics: Mapping[str, Values],
    geometry: Shapes,
    *,
    unpaired: bool = False,
    **notes: object,
) -> Result:
    """A row for each pair: ids, metrics, both features' attributes, and the geometry if any.

    With `unpaired`, a position may be -1, and that side's columns are then missing.
    """
    sides = (layers.left.source, left, "left"), (layers.right.source, right, "right")
    columns: list[tuple[Hashable, Values]] = []
    for layer, rows, side in sides:
        ids = Taken(layer.ids(None), rows, "nullable") if unpaired else layer_ids(layer, rows)
        columns.append((f"{side}_id", ids))
    columns += metrics.items()
    for layer, rows, side in sides:
        for name, values in layer.carried():
            columns.append(
                (f"{name}_{side}", Taken(values, rows, "nullable" if unpaired else None))
            )
    return new_rows(layers, columns, geometry, **notes)


def layer_ids(layer: Layer, rows: Ints) -> Taken:
    numbered = layer.id is None and isinstance(layer.index, pd.RangeIndex)
    return Taken(layer.ids(rows)) if numbered else Taken(layer.ids(None), rows)


def with_unpaired(
    layers: LayerPair, left: Ints, right: Ints, every: bool
) -> tuple[Ints, Ints, Ints]:
    """Rows for the pairs and for the features in none, and each one's pair; -1 where there is none.

    In order of left position, with lone right features last. Skipped features count with `every`.
    """
    a, b = (
        np.flatnonzero((np.bincount(rows, minlength=len(x)) == 0) & (every | (x.dimensions >= 0)))
        for x, rows in ((layers.left, left), (layers.right, right))
    )
    i, j = np.r_[left, a, np.full(len(b), -1)], np.r_[right, np.full(len(a), -1), b]
    order = np.lexsort((j, i, i < 0))
    return i[order], j[order], np.where(order < len(left), order, -1)


def shapes_of(
    layers: LayerPair, i: Ints, j: Ints, link: Ints, overlaps: GeometryColumn
) -> GeometryColumn:
    """For each row its pair's overlap, or its lone feature."""
    shapes = overlaps.take_or_missing(link)
    for layer, own, other in (layers.left, i, j), (layers.right, j, i):
        shapes = shapes.replaced(np.flatnonzero(other < 0), layer.geometries.take(own[other < 0]))
    return shapes


def own_rows(
    layers: LayerPair,
    layer: Layer,
    added: Mapping[Label, Values],
    geometry: Shapes,
    rows: Ints | None = None,
    **notes: object,
) -> Result:
    """Some of a layer's own rows, in order, under its labels and with columns added.

    A column that is already there under one of the new names stays, as `<name>_original`;
    or if that is taken, as `<name>_original_2` and so on.
    """
    rows = np.arange(len(layer)) if rows is None else rows
    columns = _own_columns(layer, rows, None if geometry is None else _as_column(geometry))
    names, renamed = {name for name, _ in columns}, dict[Hashable, str]()
    for name in filter(names.__contains__, added):
        asides = chain([f"{name}_original"], (f"{name}_original_{k}" for k in count(2)))
        renamed[name] = next(x for x in asides if x not in names and x not in added)
    if renamed:
        listed = ", ".join(f"{old!r} as {new!r}" for old, new in renamed.items())
        layers.report.say(
            f"{layer.name}: the result has columns of the same names, so it keeps {listed}."
        )
    columns = [*((renamed.get(name, name), values) for name, values in columns), *added.items()]
    index = layer.index.take(rows)
    return Result(columns, index, layer.crs, source_layout(layers, layer, rows), notes)


def whole(layer: Layer) -> Result:
    """The layer as it is."""
    return Result(_own_columns(layer, None, layer.geometry), layer.index, layer.crs, layer.layout)


def _own_columns(
    layer: Layer, rows: Ints | None, geometry: GeometryColumn | None
) -> list[tuple[Hashable, Values]]:
    every, place = layer.columns is None, layer.layout.geometry_place
    attributes = layer.attributes if every else layer.with_ids().carried()
    columns: list[tuple[Hashable, Values]] = [(name, Taken(x, rows)) for name, x in attributes]
    if geometry is not None:
        place = place if every and place is not None else len(columns)
        columns.insert(place, (layer.layout.geometry_name, geometry))
    return columns


def source_layout(layers: LayerPair, layer: Layer, rows: Ints, suffix: str | None = None) -> Layout:
    """For a result that has these rows of a layer, in order. Ids that it repeats are ids no more.

    `suffix` is what a join has added to their column's name.
    """
    name = layer.layout.feature_id
    if name is None or layers.anywhere("repeated ids", (np.diff(rows) == 0).any()):
        return layer.layout._replace(feature_id=None)
    return layer.layout._replace(feature_id=name if suffix is None else f"{name}_{suffix}")


def columns_of(frame: pd.DataFrame) -> list[tuple[Hashable, Values]]:
    """For what only pandas can work out."""
    return [(name, Taken(Attribute(values.array, name=name))) for name, values in frame.items()]
