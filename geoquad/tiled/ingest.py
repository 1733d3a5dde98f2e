"""Read each source into chunks on disk, and make a `Source` of any of its rows again.

Attributes stay in Arrow's types throughout, so a column's type never depends on which rows a
tile happens to hold.
"""

import hashlib
from collections.abc import Iterator, Sequence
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
from geoquad.io.batches import Batch, cut, read_batches
from geoquad.io.columns import is_text
from geoquad.io.dataset import Dataset, unused
from geoquad.io.frames import ID, from_frame
from geoquad.layer.source import (
    Given,
    Source,
    columns_needed,
    is_path,
    name_of,
    open_source,
    reading,
)
from geoquad.options import Options
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import Piece, save

# Columns of our own, beside the attributes.
ROW, LABEL, WKB, FOLDED = "geoquad:row", "geoquad:label", "geoquad:wkb", "folded "
BOX = ["geoquad:west", "geoquad:south", "geoquad:east", "geoquad:north"]
POLYGON, KEPT = "geoquad:polygon", "geoquad:kept"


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
    feature_ids: str | None = None  # the attribute that holds them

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
        frame.attrs = {ID: self.feature_ids} if self.feature_ids else {}
        kept = table[KEPT].to_numpy() if KEPT in table.column_names else None
        return Source(self.name, frame, self.crs, self.states_crs, self.id, self.columns, kept=kept)

    def no_rows(self) -> Any:
        own = {ROW: pa.int64(), WKB: pa.large_binary()}
        own |= {POLYGON: pa.bool_(), **dict.fromkeys(BOX, pa.float64())}
        return pa.schema([*self.schema, *own.items()]).empty_table()


def decoded(wkb: Any) -> Geometries:
    return shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid="fix")


def boxes_of(table: Any) -> Floats:
    return np.column_stack([table[name].to_numpy() for name in BOX])


def read_side(
    given: Sequence[Given], k: int, options: Options, folder: Path, progress: Progress
) -> tuple[Side, list[Chunk], str]:
    """The side, its chunks, and a digest of their content."""
    side = Side(name_of(given, k, options), None, False, None, frozenset())
    needed = columns_needed(given, k, options)
    if is_path(given[k]):
        how = reading(options, k, needed)
        how["progress"] = lambda count: progress.show(f"scanning {side.name}", count, None)
        batches = read_batches(given[k], options.layer[k], options.crs, **how)
    else:
        source = open_source(given, k, options)
        batches, frame = _of_frame(source), source.frame
        side = replace(side, index_name=frame.index.name, geometry_name=str(frame.geometry.name))
    chunks: list[Chunk] = []
    digest, length, schema, displaced = hashlib.sha256(), 0, pa.schema([]), None
    for data, name, first, stated in batches:
        columns = dict(data.columns)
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
        side = replace(side, crs=data.crs, states_crs=stated, schema=schema, json=json)
        arrays[ROW] = pa.array(np.arange(length, length + data.length))
        arrays[WKB] = data.wkb.cast(pa.large_binary())
        length += data.length
        if data.length:
            piece = save(folder / f"read-{k}-{len(chunks)}.parquet", pa.table(arrays))
            digest.update(Path(piece.path).read_bytes())
            chunks.append(Chunk(piece, name, first))
        progress.show(f"reading {side.name}", length, None)
    return side, chunks, digest.hexdigest()


def _of_frame(source: Source) -> Iterator[Batch]:
    index = source.frame.index
    if index.nlevels > 1 or not all(isinstance(name, str) for name in source.frame.columns):
        raise OptionError(
            f"{source.name} needs an index of one level, and text for its columns' names, to go "
            "into Parquet. Use reset_index() or rename()."
        )
    frame = source.frame.reset_index(drop=True)
    frame[LABEL], frame.attrs = index.array, {}
    ids = source.frame.attrs.get(ID)
    data: Dataset = replace(from_frame(frame), crs=source.crs, id=ids if ids in frame else None)
    return cut(data, source.name, 0, source.states_crs)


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
