"""GeoParquet, through pyarrow."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from pyproj import CRS

from geoquad._threads import Pool, spans
from geoquad.crs.identify import parse_crs
from geoquad.crs.range import extent_of, first_misfit, past_a_turn
from geoquad.errors import CRSError, ReadError
from geoquad.io import georef, jsontext
from geoquad.io.columns import filled_out, is_binary, storage_of
from geoquad.io.dataset import (
    BATCH,
    STREAM,
    STREAM_BYTES,
    Column,
    Dataset,
    Request,
    named_columns,
    unused,
)
from geoquad.io.formats.geoarrow import native_as_wkb
from geoquad.io.job import Job
from geoquad.io.metadata import (
    BECAME_JSON,
    NOTES_KEY,
    needed_columns,
    note_lost_members,
    notes_for,
    restore_notes,
)
from geoquad.io.spool import Spool
from geoquad.io.wkb import WKB_COLLECTION, WKB_NAMES, from_wkb, to_wkb, to_wkt, type_codes

ROW_GROUP = 65_536
KEPT = ("edges", "epoch")  # from one Parquet file to another
WKB_COLUMNS = ("geometry", "geom", "wkb", "wkb_geometry", "geometry_wkb", "the_geom", "shape")
LAST_WKB_TYPE = 17
DEFAULT_CRS = "OGC:CRS84"
SAMPLE = 100  # features that show whether coordinates are degrees
PANDAS_INDEX = "__index_level_0__"  # where pandas saves an index that has no name


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, TypeError, AttributeError) as error:
        raise ReadError(
            f"it is damaged or cut short ({str(error).strip()}). Copy or export it again"
        ) from None


def read(request: Request) -> Iterator[Dataset]:
    with request.path.open("rb") as stream, _reading():
        # With a buffer, a row group is read a page at a time, however large it is.
        file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        about, geo, schema = file.metadata, _described(file), file.schema_arrow
        primary, crs, kept = geo.get("primary_column"), None, {}
        if primary in schema.names:
            crs = georef.stated(geo["columns"][primary].get("crs"), request)
            kept = {key: x for key, x in geo["columns"][primary].items() if key in KEPT and x}
        index = _range_index(about, schema.names)
        notes = (about.metadata or {}).get(NOTES_KEY.encode())
        needed = {primary, PANDAS_INDEX, *needed_columns(notes)}
        wanted = [name for name in schema.names if name in needed or request.wants(name)]
        every = len(wanted) == len(schema) or len(set(schema.names)) < len(schema)
        size = sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups))
        rows = min(max(STREAM_BYTES * about.num_rows // max(size, 1), 1), STREAM)
        batches, first = file.iter_batches(rows, columns=None if every else wanted), 0
        for table in map(pa.table, batches) if about.num_rows else [schema.empty_table()]:
            arrays = table.columns if every else filled_out(table, schema.names)
            columns = named_columns(schema.names, list(map(Column, arrays)), request)
            data = Dataset(len(table), columns, None, crs, parquet=kept)
            _take_geometry(data, geo, request, first)
            if not first and data.wkb is not None and "crs" not in geo["columns"][primary]:
                data.crs = crs = _omitted_crs(data.wkb, request)
            if index:
                labels = index["start"] + index["step"] * np.arange(first, first + len(table))
                data.columns = columns = {index["name"]: Column(pa.array(labels)), **columns}
            if PANDAS_INDEX in columns:
                unnamed = columns.pop(PANDAS_INDEX)
                if not pa.types.is_integer(unnamed.values.type):
                    data.columns = {unused("index", columns): unnamed, **columns}
            restore_notes(data, notes)
            yield data
            first += len(table)


def _range_index(about: Any, names: list[str]) -> dict[str, Any] | None:
    """An index that has a name and only counts is in pandas's metadata, and in no column."""
    described = json.loads((about.metadata or {}).get(b"pandas", b"{}"))
    for index in described.get("index_columns", ()):
        if isinstance(index, dict) and index.get("name") not in (None, *names):
            whole = len(range(index["start"], index["stop"], index["step"])) == about.num_rows
            return index | {"name": str(index["name"])} if whole else None
    return None


def _take_geometry(data: Dataset, geo: dict[str, Any], request: Request, first: int) -> None:
    for name, about in geo["columns"].items():
        if covering := about.get("covering", {}).get("bbox", {}).get("xmin"):
            data.columns.pop(covering[0], None)
        if name in data.columns and name == geo["primary_column"]:
            data.wkb = _as_wkb(data.columns.pop(name).values, about)
            if any((code & 0xFFFF) % 1000 >= WKB_COLLECTION for code in type_codes(data.wkb)):
                from geoquad.io.formats.gdal import straightened

                data.wkb = straightened(data.wkb, request, first)
        elif name in data.columns and request.wants(name):
            geometry, _ = from_wkb(_as_wkb(data.columns[name].values, about), first)
            data.columns[name] = Column(pa.array(to_wkt(geometry), pa.large_string()))
            request.warn(f"its second geometry column {name!r} was read as WKT text")


def _as_wkb(values: Any, about: dict[str, Any]) -> Any:
    values = storage_of(values)
    encoding = about.get("encoding", "WKB").lower()
    return values if encoding == "wkb" else native_as_wkb(values, encoding)


def _omitted_crs(wkb: pa.ChunkedArray, request: Request) -> CRS | None:
    """Lon/lat by the standard, but some writers leave out any CRS. None yields to the caller's."""
    if request.has_crs and not (request.for_analysis or request.is_merged):
        return None  # elsewhere, the caller's may be meant for another file
    some = wkb.drop_null()[:SAMPLE].to_pylist()
    with np.errstate(invalid="ignore"):
        boxes = shapely.bounds(shapely.from_wkb(some, on_invalid="ignore"))
    misfits = past_a_turn(boxes)
    if 2 * misfits.any(axis=1).sum() <= np.isfinite(boxes[:, 0]).sum():
        return parse_crs(DEFAULT_CRS)
    if not request.has_crs:
        misfit = first_misfit(boxes, misfits)[1]
        raise CRSError(f"it has {misfit}, and no CRS is named. {georef.SAY_WHICH}")
    return None


def _described(file: Any) -> dict[str, Any]:
    metadata = file.metadata.metadata or {}
    if b"geo" in metadata:
        return dict(jsontext.loads(metadata[b"geo"]))
    columns = _native_columns(file) or _plain_columns(file)
    return {"primary_column": next(iter(columns), None), "columns": columns}


def _native_columns(file: Any) -> dict[str, Any]:
    """What the `geo` metadata would say, for a file that has only Parquet's own geometry types."""
    columns: dict[str, Any] = {}
    for column in file.schema:
        if str(column.logical_type).lower().startswith(("geometry", "geography")):
            about = jsontext.loads(column.logical_type.to_json())
            crs = about.get("crs") or DEFAULT_CRS
            if isinstance(crs, str) and crs.startswith("projjson:"):
                crs = file.metadata.metadata[crs.removeprefix("projjson:").encode()].decode()
            if isinstance(crs, str):
                crs = jsontext.loads(crs) if crs.startswith("{") else crs.replace("srid", "EPSG")
            columns[column.name] = {"crs": crs}
            if about["Type"].lower() == "geography":
                columns[column.name]["edges"] = about.get("algorithm", "spherical")
    return columns


def _plain_columns(file: Any) -> dict[str, Any]:
    """The same, for a column of WKB that only its name, or Arrow's metadata, marks as such."""
    for field in file.schema_arrow:
        notes = field.metadata or {}
        marked = notes.get(b"ARROW:extension:name") in (b"geoarrow.wkb", b"ogc.wkb")
        if (
            file.metadata.num_rows
            and is_binary(field.type)
            and (marked or field.name.lower() in WKB_COLUMNS)
        ):
            codes = type_codes(next(file.iter_batches(BATCH, columns=[field.name]))[0])
            if codes and all(0 < (code & 0xFFFF) % 1000 <= LAST_WKB_TYPE for code in codes):
                about = json.loads(notes.get(b"ARROW:extension:metadata") or b"{}")
                return {field.name: {"crs": about.get("crs"), "edges": about.get("edges")}}
    return {}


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
