"""Writing GeoParquet as the batches come. Its metadata depends on all of them, and comes last."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geoquad._arrays import Floats, bitmap
from geoquad._threads import Pool, spans
from geoquad.crs.range import extent_of
from geoquad.io import jsontext
from geoquad.io.columns import is_binary
from geoquad.io.dataset import BATCH, Dataset, JsonObject, unused
from geoquad.io.formats.arrow import SIDES
from geoquad.io.job import Job
from geoquad.io.metadata import BECAME_JSON, NOTES_KEY, note_lost_members, notes_for
from geoquad.io.wkb import WKB_NAMES, dataset_boxes, to_wkb, type_codes

ROW_GROUP = 100_000
ROW_GROUP_BYTES = 2**26  # large rows make a smaller group, since it waits in memory
SAMPLE = 4096  # rows that show whether a column's values repeat


def write(batches: Iterator[Dataset], job: Job) -> None:
    layer = _Layer(job)
    groups = _row_groups(table for data in batches for table in layer.tables(data))
    schema = (first := next(groups)).schema
    options = _encodings(first, layer.covering)
    groups = chain([first], groups)
    del first
    with (
        job.path.open("wb") as file,
        pq.ParquetWriter(file, schema, store_schema=False, **options) as writer,
    ):
        for table in groups:
            writer.write_table(table, ROW_GROUP)
        # pyarrow shows only the metadata that is inside its own schema, so that comes last too.
        metadata = layer.metadata()
        if layer.is_spatial:
            schema = schema.set(schema.names.index("geometry"), pa.field("geometry", pa.binary()))
        stored = b64encode(schema.with_metadata(metadata).serialize())
        writer.add_key_value_metadata(metadata | {"ARROW:schema": stored})


class _Layer:
    """Makes tables of batches, and keeps what the metadata must say of them."""

    def __init__(self, job: Job) -> None:
        self._job, self._last = job, Dataset(0, {}, None)
        self._extent, self._codes = np.full(4, np.nan), set[int]()
        self._not_json, self._stored = set[str](), dict[str, str]()
        self.is_spatial, self.covering = False, ""

    def tables(self, data: Dataset) -> Iterator[pa.Table]:
        self._last, self._stored = data, data.stored_names
        self._not_json |= {name for name, column in data.columns.items() if not column.json}
        self.is_spatial = data.has_geometry
        if self.is_spatial and "edges" not in data.parquet:  # a geodesic bulges out of its box
            self.covering = unused("bbox", self._stored.values())
        for some in data.split(ROW_GROUP):
            arrays = {self._stored[name]: column.values for name, column in some.columns.items()}
            if self.is_spatial:
                wkb, boxes = _encoded(some)
                self._extent = extent_of(np.array([self._extent, extent_of(boxes)]))
                self._codes |= type_codes(wkb)
                arrays["geometry"] = wkb.cast(pa.large_binary())
                arrays |= {self.covering: _as_structs(boxes)} if self.covering else {}
            yield pa.table(arrays)

    def metadata(self) -> dict[str, bytes]:
        data, job, metadata = self._last, self._job, {}
        columns = {k: replace(x, json=k not in self._not_json) for k, x in data.columns.items()}
        note_lost_members(job, data.feature_members)
        job.note_columns((name for name, column in columns.items() if column.json), BECAME_JSON)
        if (stored := self._stored.get("geometry", "geometry")) != "geometry":
            job.changes.append(f"the attribute 'geometry' is stored as {stored!r}")
        if self.is_spatial:
            about = {"geometry": self._about_geometry()}
            geo = {"version": "1.1.0", "primary_column": "geometry", "columns": about}
            metadata["geo"] = jsontext.dumps(geo)
        if written := notes_for(data, columns, self._stored):
            metadata[NOTES_KEY] = written.encode()
        if data.index:
            like = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
            levels = [{"name": x, "field_name": stored, **like} for stored, x in data.index.items()]
            about_index = {"index_columns": [*data.index], "columns": levels, "column_indexes": []}
            metadata["pandas"] = jsontext.dumps(about_index)
        return metadata

    def _about_geometry(self) -> JsonObject:
        # In ISO's codes, 1000 is added for Z and 2000 for M, which version 1.1 has no name for.
        kinds = [divmod(code, 1000) for code in sorted(self._codes)]
        names = [WKB_NAMES[kind] + (" Z" if z else "") for z, kind in kinds]
        types = [] if any(m > 1 for m, _ in kinds) else names
        about: JsonObject = {"encoding": "WKB", "geometry_types": types}
        if np.isfinite(self._extent).all():
            about["bbox"] = self._extent.tolist()
        if self.covering:
            about["covering"] = {"bbox": {side: [self.covering, side] for side in SIDES}}
        about["crs"] = None if self._last.crs is None else self._last.crs.to_json_dict()
        return about | self._last.parquet


def _encoded(data: Dataset) -> tuple[pa.ChunkedArray, Floats]:
    """The column of WKB, and each row's box."""
    if (geometry := data.geometry) is None:
        return data.wkb, dataset_boxes(data)
    chunks = Pool().map(lambda rows: to_wkb(geometry[rows]).chunk(0), spans(data.length, BATCH))
    return pa.chunked_array(chunks), dataset_boxes(data)


def _as_structs(boxes: Floats) -> pa.StructArray:
    """Null for a feature that is missing or empty."""
    buffers = ([None, pa.py_buffer(np.ascontiguousarray(side))] for side in boxes.T)
    sides = [pa.Array.from_buffers(pa.float64(), len(boxes), each) for each in buffers]
    kind = pa.struct([pa.field(side, pa.float64(), nullable=False) for side in SIDES])
    present = pa.py_buffer(bitmap(~np.isnan(boxes[:, 0])))
    return pa.Array.from_buffers(kind, len(boxes), [present], children=sides)


def _encodings(table: pa.Table, covering: str) -> dict[str, object]:
    """Differences make integers smaller than a dictionary does, in a quarter of the time."""
    whole, repeating = [], []
    for name in table.column_names:
        kind, some = table[name].type, table[name][:SAMPLE]
        if pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
            whole.append(name)
        elif pa.types.is_float64(kind) or is_binary(kind):
            repeating += [name] if 2 * len(some.unique()) < len(some) else []
        else:
            repeating.append(name)
    # Geometries have no order, so their least and greatest would only fill the footer.
    ordered = [name for name in table.column_names if name != "geometry"]
    return {
        "column_encoding": dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        "use_dictionary": repeating,
        "write_statistics": ordered + [f"{covering}.{side}" for side in SIDES],
    }


def _row_groups(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """At least one table, each of a row group's size but the last."""
    held, rows, size, schema = list[pa.Table](), 0, 0, None
    for table in tables:
        schema = schema or table.schema
        table = table if table.schema == schema else table.cast(schema)
        while not held or len(table):
            if rows >= ROW_GROUP or size >= ROW_GROUP_BYTES:
                yield pa.concat_tables(held)
                held, rows, size = [], 0, 0
            some, table = table[: ROW_GROUP - rows], table[ROW_GROUP - rows :]
            held.append(some)
            rows, size = rows + len(some), size + some.nbytes
    yield pa.concat_tables(held)
