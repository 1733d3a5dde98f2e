"""GeoParquet, through pyarrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from geoquad._threads import spans
from geoquad.errors import ReadError
from geoquad.io import georef, jsontext
from geoquad.io.dataset import (
    STREAM,
    STREAM_BYTES,
    Batch,
    Column,
    Dataset,
    Job,
    Request,
    named_columns,
    unused,
)
from geoquad.io.metadata import BECAME_JSON, NOTES_KEY, note_lost_members, notes_for, restore_notes
from geoquad.io.wkb import extent, from_wkb, to_wkb, to_wkt, type_names

ROW_GROUP = 65_536
PANDAS_INDEX = "__index_level_0__"  # where pandas saves an index that has no name


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, TypeError, AttributeError) as error:
        raise ReadError(
            f"it is damaged or cut short ({str(error).strip()}). Copy or export it again"
        ) from None


def read(request: Request) -> Dataset:
    with request.path.open("rb") as stream, _reading():
        file = pq.ParquetFile(stream)
        table = pa.Table.from_batches(file.iter_batches(ROW_GROUP), file.schema_arrow)
        metadata, geo = file.metadata.metadata or {}, _described(file)
        columns = named_columns(table.column_names, list(map(Column, table.columns)), request)
        data = Dataset(table.num_rows, columns, None)
        if geo["columns"]:
            _take_geometry(data, geo, request)
    return _finished(data, metadata)


def batches(request: Request) -> Iterator[Batch]:
    with request.path.open("rb") as stream, _reading():
        # With a buffer, a row group is read a page at a time, however large it is.
        file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        about, geo = file.metadata, _described(file)
        primary = geo["primary_column"]
        if primary not in file.schema_arrow.names:
            raise ReadError("it has no geometry column. Check that it is the right file")
        size = sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups))
        rows = min(max(STREAM_BYTES * about.num_rows // max(size, 1), 1), STREAM)
        tables = (pa.table(each) for each in file.iter_batches(rows, use_threads=False))
        first, crs = 0, georef.stated(geo["columns"][primary].get("crs", "OGC:CRS84"), request)
        if (edges := geo["columns"][primary].get("edges", "planar")) != "planar":
            request.warn(f"its edges are {edges}, and were taken as straight")
        for table in tables if about.num_rows else [file.schema_arrow.empty_table()]:
            columns = named_columns(table.column_names, list(map(Column, table.columns)), request)
            for name, described in geo["columns"].items():
                if covering := described.get("covering", {}).get("bbox", {}).get("xmin"):
                    columns.pop(covering[0], None)
                if name in columns:
                    columns[name] = Column(_as_wkb(columns[name].values, described))
                if name in columns and name != primary:
                    text = to_wkt(from_wkb(columns[name].values, request, first))
                    columns[name] = Column(pa.array(text, pa.large_string()))
                    request.warn(f"its second geometry column {name!r} was read as WKT text")
            wkb = columns.pop(primary).values
            data = _finished(Dataset(len(table), columns, None, crs), about.metadata or {})
            yield Batch(data, wkb, request.name, first)
            first += len(table)


def _as_wkb(values: Any, about: dict[str, Any]) -> Any:
    if isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array([x.storage for x in values.chunks], values.type.storage_type)
    if about.get("encoding", "WKB").upper() == "WKB":
        return values
    import geopandas

    kind = {"ARROW:extension:name": f"geoarrow.{about['encoding']}"}
    table = pa.table([values], pa.schema([pa.field("geometry", values.type, metadata=kind)]))
    return to_wkb(np.asarray(geopandas.GeoDataFrame.from_arrow(table).geometry.array))


def _described(file: Any) -> dict[str, Any]:
    metadata = file.metadata.metadata or {}
    return jsontext.loads(metadata[b"geo"]) if b"geo" in metadata else _native_geo(file)


def _finished(data: Dataset, metadata: dict[bytes, bytes]) -> Dataset:
    columns = data.columns
    if PANDAS_INDEX in columns:
        index = columns.pop(PANDAS_INDEX)
        if not pa.types.is_integer(index.values.type):
            data.columns = {unused("index", columns): index, **columns}
    restore_notes(data, metadata.get(NOTES_KEY.encode()))
    return data


def _native_geo(file: Any) -> dict[str, Any]:
    """What the `geo` metadata would say, for a file that has only Parquet's own geometry types."""
    columns: dict[str, Any] = {}
    for column in file.schema:
        if str(column.logical_type).lower().startswith(("geometry", "geography")):
            crs = jsontext.loads(column.logical_type.to_json()).get("crs") or "OGC:CRS84"
            if isinstance(crs, str) and crs.startswith("projjson:"):
                crs = file.metadata.metadata[crs.removeprefix("projjson:").encode()].decode()
            if isinstance(crs, str):
                crs = jsontext.loads(crs) if crs.startswith("{") else crs.replace("srid", "EPSG")
            columns[column.name] = {"crs": crs}
    return {"primary_column": next(iter(columns), None), "columns": columns}


def _take_geometry(data: Dataset, geo: dict[str, Any], request: Request) -> None:
    for name, about in geo["columns"].items():
        if name not in data.columns:
            continue
        geometry = _decoded(data.columns[name].values, name, about, request)
        if covering := about.get("covering", {}).get("bbox", {}).get("xmin"):
            data.columns.pop(covering[0], None)
        if name == geo["primary_column"]:
            del data.columns[name]
            data.geometry = geometry
            data.crs = georef.stated(about.get("crs", "OGC:CRS84"), request)
            if about.get("edges", "planar") != "planar":
                request.warn(f"its edges are {about['edges']}, and were taken as straight")
        else:
            data.columns[name] = Column(pa.array(to_wkt(geometry), pa.large_string()))
            request.warn(f"its second geometry column {name!r} was read as WKT text")


def _decoded(values: Any, name: str, about: dict[str, Any], request: Request) -> Any:
    if about.get("encoding", "WKB").upper() == "WKB":
        return from_wkb(values, request)
    import geopandas

    with request.path.open("rb") as stream:
        return np.asarray(geopandas.read_parquet(stream, columns=[name])[name].array)


def write(data: Dataset, job: Job) -> None:
    note_lost_members(job, data.feature_members)
    job.note_columns((name for name, column in data.columns.items() if column.json), BECAME_JSON)
    stored = {name: name for name in data.columns}
    metadata = {}
    if data.geometry is not None and "geometry" in stored:
        stored["geometry"] = unused("geometry", stored)
        job.changes.append(f"the attribute 'geometry' is stored as {stored['geometry']!r}")
    arrays = {stored[name]: column.values for name, column in data.columns.items()}
    attributes = list(arrays)
    if data.geometry is not None:
        arrays["geometry"] = to_wkb(data.geometry)
        metadata["geo"] = jsontext.dumps(_geo(data.geometry, data.crs)).decode()
    if written := notes_for(data, data.columns, stored):
        metadata[NOTES_KEY] = written
    table = pa.table(arrays, metadata=metadata)
    # Geometries seldom repeat and have no order, so a dictionary and statistics only cost time.
    options = {"use_dictionary": attributes, "write_statistics": attributes}
    with job.path.open("wb") as stream, pq.ParquetWriter(stream, table.schema, **options) as writer:
        for rows in spans(table.num_rows, ROW_GROUP):
            writer.write_table(table[rows])


def _geo(geometry: Any, crs: Any) -> dict[str, Any]:
    raised = shapely.has_z(geometry)
    types = type_names(geometry[~raised])
    types += [f"{name} Z" for name in type_names(geometry[raised])]
    about = {
        "encoding": "WKB",
        "geometry_types": [] if shapely.has_m(geometry).any() else types,  # 1.1 has no name for M
        "crs": None if crs is None else crs.to_json_dict(),
    }
    if box := extent(geometry):
        about["bbox"] = box
    return {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": about}}
