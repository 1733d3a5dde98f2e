"""Read each source into chunks on disk, and make a `Layer` of any of its rows again.

Attributes stay in Arrow's types throughout, so a column's type never depends on which rows a
tile happens to hold.
"""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyproj import CRS

from geoquad._arrays import Floats
from geoquad._threads import spans
from geoquad.errors import OptionError, ReadError, warn
from geoquad.io.columns import is_text
from geoquad.io.dataset import STREAM, ArrowArray, Column, Dataset, unused
from geoquad.io.scan import Scan
from geoquad.io.wkb import to_wkb
from geoquad.layer.attribute import Attribute
from geoquad.layer.batches import layer_of
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, source_of
from geoquad.options import Options
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import Piece, save

# Columns of our own, beside the attributes.
ROW, LABEL, WKB, WRAPPED = "geoquad:row", "geoquad:label", "geoquad:wkb", "wrapped "
BOX = ["geoquad:west", "geoquad:south", "geoquad:east", "geoquad:north"]
POLYGON, RETAINED = "geoquad:polygon", "geoquad:retained"


class Chunk(NamedTuple):
    piece: Piece
    name: str  # of the file that it came from
    first: int  # the position of its first row in that file


@dataclass(frozen=True)
class Side:
    """All that is known of a source, but its rows."""

    name: str
    crs: CRS | None
    states_crs: bool
    schema: pa.Schema  # of the attributes, and of LABEL if the index is not the row number
    json: frozenset[str]  # attributes that hold JSON text
    index_name: Hashable = None
    geometry_name: str = "geometry"
    id: Hashable = None
    columns: Sequence[Hashable] | None = None
    feature_ids: str | None = None  # the attribute that holds them

    def conformed(self, table: pa.Table) -> pa.Table:
        """Rows with all the attributes in their final types, whichever file they came from."""
        arrays = {
            field.name: table[field.name].cast(field.type)
            if field.name in table.column_names
            else pa.nulls(len(table), field.type)
            for field in self.schema
        }
        return pa.table(arrays | {ROW: table[ROW], WKB: table[WKB]})

    def layer(self, table: pa.Table, chunk: Chunk | None = None, lenient: bool = True) -> Layer:
        """Some rows. Those of a `chunk` are named by their place in its file."""
        columns = {x.name: Column(table[x.name].cast(x.type)) for x in self.schema}
        labels = columns.pop(LABEL, None)
        index = (
            table[ROW].to_numpy()
            if labels is None
            else pd.arrays.ArrowExtensionArray(labels.values)
        )
        data = Dataset(len(table), columns, None, self.crs, id=self.feature_ids, wkb=table[WKB])
        data.name, first = (chunk.name, chunk.first) if chunk else (self.name, 0)
        data.rows, data.states_crs = first + np.arange(len(table)), self.states_crs
        layer = layer_of(data, self.name, lenient)
        return replace(
            layer,
            index=pd.Index(index, name=self.index_name),
            attributes=[(name, Attribute.of_column(x)) for name, x in columns.items()],
            layout=layer.layout._replace(geometry_name=self.geometry_name),
            id=self.id,
            columns=self.columns,
            retained=table[RETAINED].to_numpy() if RETAINED in table.column_names else None,
        )

    def no_rows(self) -> pa.Table:
        own = {ROW: pa.int64(), WKB: pa.large_binary()}
        own |= {POLYGON: pa.bool_(), **dict.fromkeys(BOX, pa.float64())}
        return pa.schema([*self.schema, *own.items()]).empty_table()


def boxes_of(table: pa.Table) -> Floats:
    return np.column_stack([table[name].to_numpy() for name in BOX])


def read_side(
    given: Sequence[Source], k: int, options: Options, folder: Path, progress: Progress
) -> tuple[Side, list[Chunk], str]:
    """The side, its chunks, and a digest of their content."""
    source = source_of(given, k, options)
    side = Side(source.name, None, False, None, frozenset())
    if isinstance(source, Scan):
        batches: Iterator[Dataset] = source.batches()
    else:
        batches, layout = _of_layer(source), source.layout
        side = replace(side, index_name=source.index.name, geometry_name=str(layout.geometry_name))
    chunks: list[Chunk] = []
    digest, length, schema, displaced = hashlib.sha256(), 0, pa.schema([]), None
    for data in batches:
        columns, name = dict(data.columns), data.name
        if side.geometry_name in columns:
            if not displaced:
                displaced = unused(side.geometry_name, columns)
                warn(
                    f"{name}: its attribute {side.geometry_name!r} is in the column {displaced!r}."
                )
            columns = {displaced if x == side.geometry_name else x: y for x, y in columns.items()}
        arrays = {key: _plain(column.values) for key, column in columns.items()}
        schema = _widened(schema, pa.table(arrays).schema, name)
        side = replace(side, feature_ids=data.id)
        json = side.json | {key for key, column in columns.items() if column.json}
        side = replace(side, crs=data.crs, states_crs=data.states_crs, schema=schema, json=json)
        rows = np.asarray(data.rows)
        wkb = data.wkb if data.geometry is None else to_wkb(data.geometry)
        assert wkb is not None
        arrays[ROW], arrays[WKB] = pa.array(data.first + rows), wkb.cast(pa.large_binary())
        length += data.length
        if data.length:
            piece = save(folder / f"read-{k}-{len(chunks)}.parquet", pa.table(arrays))
            digest.update(Path(piece.path).read_bytes())
            chunks.append(Chunk(piece, name, int(rows[0])))
        progress.show(f"reading {side.name}", length, None)
    return side, chunks, digest.hexdigest()


def _of_layer(layer: Layer) -> Iterator[Dataset]:
    if layer.index.nlevels > 1 or not all(isinstance(x, str) for x in layer.attribute_names):
        raise OptionError(
            f"{layer.name} needs an index of one level, and text for its columns' names, to go "
            "into Parquet. Use reset_index() or rename()."
        )
    attributes = [*layer.attributes, (LABEL, Attribute(layer.index.array))]
    for rows in map(np.arange(len(layer)).__getitem__, spans(len(layer), STREAM)):
        columns = {str(name): values.pick(rows) for name, values in attributes}
        data = Dataset(len(rows), columns, None, layer.crs, wkb=layer.geometry.take(rows).wkb())
        data.name, data.rows, data.states_crs = layer.name, rows, layer.states_crs
        data.id = layer.layout.feature_id if layer.layout.feature_id in columns else None
        yield data


def _plain(values: ArrowArray) -> ArrowArray:
    """In a type that Parquet gives back as it was, and whose rows Arrow can pick."""
    kind = values.type
    if pa.types.is_dictionary(kind) and is_text(kind.value_type):
        return values.cast(pa.dictionary(pa.int32(), pa.string(), kind.ordered))
    if pa.types.is_dictionary(kind):
        return values.cast(kind.value_type)
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return values.cast(pa.large_string())
    return values.cast(pa.large_binary()) if pa.types.is_binary_view(kind) else values


def _widened(schema: pa.Schema, other: pa.Schema, name: str) -> pa.Schema:
    try:
        return pa.unify_schemas([schema, other], promote_options="permissive")
    except pa.ArrowException as error:
        raise ReadError(
            f"{name}: a column's type differs from that in the files before it ({error}). Give "
            "it one type in all of them."
        ) from None
