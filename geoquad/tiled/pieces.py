"""Some rows of a layer as an Arrow table, and such tables on disk."""

import pickle
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from geoquad._arrays import Floats, Ints
from geoquad._cache import Cache
from geoquad.geometry.column import GeometryColumn
from geoquad.io.columns import INFERRED, NULL, SCALARS
from geoquad.io.dataset import Column
from geoquad.io.metadata import FLAGS
from geoquad.layer.attribute import Attribute
from geoquad.layer.layer import Layer
from geoquad.layer.report import Fault
from geoquad.tiled.scratch import new_path

# Attributes and a frame's index come first, under their positions. These columns follow.
ROW, WKB, UNREADABLE, OPEN = "row", "wkb", "unreadable", "open ring"
# And in a tile, these. A row's status spares it a second check.
BOX, WEIGHT, STATUS = ("west", "south", "east", "north"), "weight", "status"
PICKLED = "pickled {}"  # the values of an attribute that Arrow would not give back
PLAIN = *SCALARS, *INFERRED, NULL, list, dict, np.generic, np.ndarray


class Piece(NamedTuple):
    path: Path
    start: int  # in bytes
    size: int
    rows: int


def for_tiles(layer: Layer, needed: Sequence[Hashable] | None) -> Layer:
    """A frame with only the attributes that are needed, and those as Arrow where it keeps them.

    It keeps only the text of a period, an interval or a UUID, which sorts and compares otherwise.
    """

    def stored(values: Attribute) -> Attribute:
        if isinstance(cells := values.values, Column):
            return values
        cells = getattr(cells, "categories", cells)
        has_objects = cells.dtype.name.startswith(("object", "period", "interval"))
        kinds = set(map(type, cells.dropna())) if has_objects else ()
        is_plain = all(issubclass(kind, PLAIN) for kind in kinds)
        return Attribute.of_column(values.as_arrow) if is_plain else values

    own = layer.id, layer.layout.feature_id
    attributes = (x for x in layer.attributes if needed is None or x[0] in (*needed, *own))
    return replace(layer, attributes=[(name, stored(values)) for name, values in attributes])


def stored_table(layer: Layer, rows: Ints) -> pa.Table:
    """A frame must be as `for_tiles` gives it."""
    attributes = [values for _, values in layer.attributes]
    columns = [values.pick(rows) for values in attributes]
    if layer.layout.stored is None:
        columns += [values.pick(rows) for values in layer.levels]
    fields = [
        pa.field(str(k), x.values.type, metadata={flag: "" for flag in FLAGS if getattr(x, flag)})
        for k, x in enumerate(columns)
    ]
    reasons = [*map(layer.unreadable.get, rows.tolist())] if layer.unreadable else None
    own = {
        ROW: pa.array(layer.row_numbers[rows]),
        WKB: layer.geometry.take(rows).wkb(),
        UNREADABLE: pa.array(reasons, pa.string()) if reasons else pa.nulls(len(rows), pa.string()),
        OPEN: pa.array(np.isin(rows, layer.faults[OPEN].rows if OPEN in layer.faults else [])),
    }
    for k, values in enumerate(attributes):
        if not isinstance(values.values, Column):
            cells = np.asarray(values.as_pandas.take(rows), object)
            dumps = import_module("cloudpickle").dumps
            pickles = {key: dumps(x) for key, x in {id(x): x for x in cells}.items()}
            own[PICKLED.format(k)] = pa.array([pickles[id(x)] for x in cells], pa.large_binary())
    schema = pa.schema([*fields, *((name, values.type) for name, values in own.items())])
    return pa.table([*(column.values for column in columns), *own.values()], schema=schema)


def to_layer(table: pa.Table, like: Layer) -> Layer:
    """`like` is any other part of the same source."""
    count, numbers = len(like.attributes), table[ROW].to_numpy()
    attributes = []
    for k in range(table.column_names.index(ROW)):
        flags = {flag.decode(): True for flag in table.field(k).metadata or ()}
        attributes.append(Attribute.of_column(Column(table.column(k), **flags)))
        if (name := PICKLED.format(k)) in table.column_names:
            cells = np.fromiter(map(cache(pickle.loads), table[name].to_pylist()), object)
            values = pd.array(cells, like.attributes[k][1].as_pandas.dtype)
            attributes[k] = Attribute(values, origin=(attributes[k], np.arange(len(table))))
    levels = [pd.Index(x.as_pandas, tupleize_cols=False) for x in attributes[count:]]
    levels = levels or [pd.Index(numbers)]
    index = pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]
    geometry, reasons = GeometryColumn.from_wkb(table[WKB]), table[UNREADABLE]
    if STATUS in table.column_names:
        geometry.parse().status[:] = table[STATUS].to_numpy()
    unreadable = np.flatnonzero(reasons.is_valid()).tolist()
    return replace(
        like,
        geometry=geometry,
        index=index.set_names(like.index.names),
        attributes=list(zip(like.attribute_names, attributes[:count], strict=True)),
        faults={OPEN: Fault(np.flatnonzero(table[OPEN]))},
        unreadable=dict(zip(unreadable, reasons.drop_null().to_pylist(), strict=True)),
        positions=numbers,
        cache=Cache(),
    )


def stored_boxes(table: pa.Table) -> Floats:
    return np.column_stack([table[name].to_numpy() for name in BOX])


def store(folder: Path, tables: Iterable[pa.Table]) -> list[Piece]:
    """In one new file. It is read once or twice, so packing would cost more time than it saves."""
    path, pieces = new_path(folder), []
    with pa.OSFile(str(path), "wb") as file:
        for table in tables:
            start = file.tell()
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            pieces.append(Piece(path, start, file.tell() - start, len(table)))
    return pieces


def load(pieces: Sequence[Piece]) -> pa.Table:
    """Mapped, so that only the columns and the rows that are used are read."""
    tables = []
    for piece in pieces:
        with pa.memory_map(str(piece.path)) as file:
            file.seek(piece.start)
            tables.append(pa.ipc.open_stream(file.read_buffer(piece.size)).read_all())
    return pa.concat_tables(tables)
