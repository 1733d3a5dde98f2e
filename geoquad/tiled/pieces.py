"""Some rows of a layer as an Arrow table, and such tables on disk."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from geoquad._arrays import Floats, Ints
from geoquad._cache import Cache
from geoquad.geometry.column import GeometryColumn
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


class Piece(NamedTuple):
    path: Path
    start: int  # in bytes
    size: int
    rows: int


def to_table(layer: Layer, rows: Ints) -> pa.Table:
    attributes = [values for _, values in layer.attributes]
    columns = [values.pick(rows) for values in attributes]
    if layer.layout.stored is None:
        levels = (layer.index.get_level_values(k).array for k in range(layer.index.nlevels))
        labels = layer.cache.get("levels", lambda: [*map(Attribute, levels)])
        columns += [values.pick(rows) for values in labels]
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
    schema = pa.schema([*fields, *((name, values.type) for name, values in own.items())])
    return pa.table([*(column.values for column in columns), *own.values()], schema=schema)


def to_layer(table: pa.Table, like: Layer) -> Layer:
    """`like` is any other part of the same source."""
    count, numbers = len(like.attributes), table[ROW].to_numpy()
    attributes = []
    for k in range(table.column_names.index(ROW)):
        flags = {flag.decode(): True for flag in table.field(k).metadata or ()}
        attributes.append(Attribute.of_column(Column(table.column(k), **flags)))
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


def boxes_of(table: pa.Table) -> Floats:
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
