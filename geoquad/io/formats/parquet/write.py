"""Writing GeoParquet, through pyarrow."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from geoquad._threads import Pool, spans
from geoquad.crs.range import extent_of
from geoquad.io import jsontext
from geoquad.io.dataset import (
    BATCH,
    STREAM_BYTES,
    Dataset,
    unused,
)
from geoquad.io.job import Job
from geoquad.io.metadata import (
    BECAME_JSON,
    NOTES_KEY,
    note_lost_members,
    notes_for,
)
from geoquad.io.spool import Spool
from geoquad.io.wkb import WKB_NAMES, from_wkb, to_wkb, type_codes

ROW_GROUP = 65_536


def write(batches: Iterator[Dataset], job: Job) -> None:
    """The metadata goes by all the rows, and comes before them, so they wait in a spool."""
    boxes, codes, json_columns = [], set[int](), None
    with Spool() as spool:
        for data in batches:
            if data.geometry is not None or data.wkb is not None:
                wkb, box = _encoded(data)
                data, codes = replace(data, geometry=None, wkb=wkb), codes | type_codes(wkb)
                boxes.append(box)
            found = {name for name, column in data.columns.items() if column.json}
            json_columns = found if json_columns is None else found & json_columns
            spool.append(data)
        columns = {k: replace(x, json=k in (json_columns or ())) for k, x in data.columns.items()}
        stored, metadata = _described_as(replace(data, columns=columns), boxes, codes, job)
        groups = _row_groups(_table(each, stored, metadata) for each in spool)
        first = next(groups)
        # Geometries seldom repeat and have no order, so a dictionary and statistics only cost time.
        attributes = list(stored.values())
        options = {"use_dictionary": attributes, "write_statistics": attributes}
        with job.path.open("wb") as file, pq.ParquetWriter(file, first.schema, **options) as writer:
            for table in chain([first], groups):
                writer.write_table(table, ROW_GROUP)


def _encoded(data: Dataset) -> tuple[Any, Any]:
    """The column of WKB, and the box around it."""

    def work(rows: slice) -> tuple[Any, Any]:
        if data.geometry is not None:
            return to_wkb(data.geometry[rows]).chunk(0), shapely.bounds(data.geometry[rows])
        from geoquad.geometry.encoded import parsed

        found = parsed(some := data.wkb[rows].combine_chunks())
        return some.cast(pa.binary()), found[1] if found else shapely.bounds(from_wkb(some)[0])

    chunks, boxes = zip(*Pool().map(work, spans(data.length, BATCH)), strict=True)
    return pa.chunked_array(chunks), extent_of(np.concatenate(boxes))


def _described_as(
    data: Dataset, boxes: list[Any], codes: set[int], job: Job
) -> tuple[dict[str, str], dict[str, str]]:
    """The names that the attributes are stored under, and the file's metadata."""
    note_lost_members(job, data.feature_members)
    job.note_columns((name for name, column in data.columns.items() if column.json), BECAME_JSON)
    stored, metadata = {name: name for name in data.columns}, {}
    if data.wkb is not None:
        if "geometry" in stored:
            stored["geometry"] = unused("geometry", stored)
            job.changes.append(f"the attribute 'geometry' is stored as {stored['geometry']!r}")
        about = _about_geometry(data, extent_of(np.array(boxes)), codes)
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": about}}
        metadata["geo"] = jsontext.dumps(geo).decode()
    if written := notes_for(data, data.columns, stored):
        metadata[NOTES_KEY] = written
    return stored, metadata


def _about_geometry(data: Dataset, box: Any, codes: set[int]) -> dict[str, Any]:
    # In ISO's codes, 1000 is added for Z and 2000 for M, which version 1.1 has no name for.
    kinds = [divmod(code, 1000) for code in sorted(codes)]
    names = [WKB_NAMES[kind] + " Z" * bool(z) for z, kind in kinds]
    types = [] if any(m > 1 for m, _ in kinds) else names
    about: dict[str, Any] = {"encoding": "WKB", "geometry_types": types}
    about |= {"bbox": box.tolist()} if np.isfinite(box).all() else {}
    about["crs"] = None if data.crs is None else data.crs.to_json_dict()
    return about | data.parquet


def _table(data: Dataset, stored: dict[str, str], metadata: dict[str, str]) -> Any:
    arrays = {stored[name]: column.values for name, column in data.columns.items()}
    return pa.table(
        arrays | ({} if data.wkb is None else {"geometry": data.wkb}), metadata=metadata
    )


def _row_groups(tables: Iterator[Any]) -> Iterator[Any]:
    """At least one table. Small ones are joined."""
    held, rows, size = list[Any](), 0, 0
    for table in tables:
        if len(table) and (rows >= ROW_GROUP or size >= STREAM_BYTES):
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
        held.append(table)
        rows, size = rows + len(table), size + table.get_total_buffer_size()
    yield pa.concat_tables(held)
