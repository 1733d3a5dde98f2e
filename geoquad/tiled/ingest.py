"""Read each source into chunks on disk, and make a `Source` of any of its rows again.

Attributes stay in Arrow's types throughout, so a column's type never depends on which rows a
tile happens to hold.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from geopandas.array import GeometryArray

from geoquad._arrays import Floats, Geometries
from geoquad.errors import OptionError, ReadError, warn
from geoquad.io.batches import cut, read_batches
from geoquad.io.columns import is_text
from geoquad.io.dataset import Batch, Column, Dataset, unused
from geoquad.io.frames import from_frame
from geoquad.layer.source import Given, Source, is_path, open_source
from geoquad.options import Options
from geoquad.tiled import remarks
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import Piece, save

# Columns of our own, beside the attributes.
ROW, LABEL, WKB, FOLDED = "geoquad:row", "geoquad:label", "geoquad:wkb", "folded "
BOX = ["geoquad:west", "geoquad:south", "geoquad:east", "geoquad:north"]
POLYGON = "geoquad:polygon"


class Chunk(NamedTuple):
    piece: Piece
    name: str  # of the file that it came from
    first: int  # the position of its first row in that file


@dataclass(frozen=True)
class Side:
    """All that is known of a source, but its rows."""

    name: str
    crs: Any
    states_crs: bool
    schema: Any  # of the attributes, and of LABEL if the index is not the row number
    json: frozenset[str]  # attributes that hold JSON text
    index_name: Any = None
    geometry_name: str = "geometry"
    id: Any = None
    columns: Any = None

    def conformed(self, table: Any) -> Any:
        """Rows with all the attributes in their final types, whichever file they came from."""
        arrays = {
            field.name: table[field.name].cast(field.type)
            if field.name in table.column_names
            else pa.nulls(len(table), field.type)
            for field in self.schema
        }
        return pa.table(arrays | {ROW: table[ROW], WKB: table[WKB]})

    def source(self, table: Any, geometries: Geometries | None = None) -> Source:
        if geometries is None:
            geometries = decoded(table[WKB])
        columns = {
            name: pd.arrays.ArrowExtensionArray(table[name].cast(kind))
            for name, kind in zip(self.schema.names, self.schema.types, strict=True)
        }
        index = pd.Index(columns.pop(LABEL, table[ROW].to_numpy()), name=self.index_name)
        columns[self.geometry_name] = GeometryArray(geometries)
        frame = gpd.GeoDataFrame(columns, index=index, geometry=self.geometry_name)
        return Source(self.name, frame, self.crs, self.states_crs, self.id, self.columns)

    def no_rows(self) -> Any:
        own = {ROW: pa.int64(), WKB: pa.large_binary()}
        own |= {POLYGON: pa.bool_(), **dict.fromkeys(BOX, pa.float64())}
        return pa.schema([*self.schema, *own.items()]).empty_table()


def decoded(wkb: Any) -> Geometries:
    return shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid="fix")


def boxes_of(table: Any) -> Floats:
    return np.column_stack([table[name].to_numpy() for name in BOX])


def read_side(
    given: Given, k: int, title: str, options: Options, folder: Path, progress: Progress
) -> tuple[Side, list[Chunk], str]:
    """The side, its chunks, and a digest of their content."""
    side = Side(title, None, False, None, frozenset())
    if is_path(given):
        batches = read_batches(given, options.layer[k], options.crs, options.encoding[k])
        side = replace(side, name="standard input" if given == "-" else str(given))
    else:
        source = open_source(given, k, title, options)
        batches, frame = _of_frame(source), source.frame
        side = replace(side, index_name=frame.index.name, geometry_name=str(frame.geometry.name))
    chunks: list[Chunk] = []
    said: list[str] = []
    digest, length, schema = hashlib.sha256(), 0, pa.schema([])
    with remarks.collected(said):
        for batch, stated in batches:
            columns = _attributes(batch, side.geometry_name)
            arrays = {name: _plain(column.values) for name, column in columns.items()}
            schema = _widened(schema, pa.table(arrays).schema, batch.name)
            json = side.json | {name for name, column in columns.items() if column.json}
            side = replace(side, crs=batch.data.crs, states_crs=stated, schema=schema, json=json)
            arrays[ROW] = pa.array(np.arange(length, length + batch.data.length))
            arrays[WKB] = batch.wkb.cast(pa.large_binary())
            length += batch.data.length
            if batch.data.length:
                piece = save(folder / f"read-{k}-{len(chunks)}.parquet", pa.table(arrays))
                digest.update(Path(piece.path).read_bytes())
                chunks.append(Chunk(piece, batch.name, batch.first))
            progress.show(f"reading {side.name}", length, None)
    for message in remarks.merged(said):
        warn(message)
    return side, chunks, digest.hexdigest()


def _of_frame(source: Source) -> Iterator[tuple[Batch, bool]]:
    index = source.frame.index
    if index.nlevels > 1 or not all(isinstance(name, str) for name in source.frame.columns):
        raise OptionError(
            f"{source.name} needs an index of one level, and text for its columns' names, to go "
            "into Parquet. Use reset_index() or rename()."
        )
    frame = source.frame.reset_index(drop=True)
    frame[LABEL], frame.attrs = index.array, {}
    data: Dataset = replace(from_frame(frame), crs=source.crs)
    return ((batch, source.states_crs) for batch in cut(data, source.name))


def _attributes(batch: Batch, geometry: str) -> dict[str, Column]:
    columns = batch.data.columns
    if geometry not in columns:
        return columns
    moved = unused(geometry, columns)
    warn(f"{batch.name}: its attribute {geometry!r} is in the column {moved!r}.")
    return {moved if name == geometry else name: column for name, column in columns.items()}


def _plain(values: Any) -> Any:
    """In a type that Parquet gives back as it was, and whose rows Arrow can pick."""
    kind = values.type
    if pa.types.is_dictionary(kind) and is_text(kind.value_type):
        return values.cast(pa.dictionary(pa.int32(), pa.string(), kind.ordered))
    if pa.types.is_dictionary(kind):
        return values.cast(kind.value_type)
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return values.cast(pa.large_string())
    return values.cast(pa.large_binary()) if pa.types.is_binary_view(kind) else values


def _widened(schema: Any, other: Any, name: str) -> Any:
    try:
        return pa.unify_schemas([schema, other], promote_options="permissive")
    except pa.ArrowException as error:
        raise ReadError(
            f"{name}: a column's type differs from that in the files before it ({error}). Give "
            "it one type in all of them."
        ) from None
