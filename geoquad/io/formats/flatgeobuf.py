"""FlatGeobuf, without the spatial index that would reorder its rows."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyarrow as pa
import pyogrio
import shapely

from geoquad._arrays import Geometries, Ints, Mask
from geoquad.errors import ReadError, WriteError
from geoquad.geometry.parts import COLLECTION, explode
from geoquad.io.columns import is_binary
from geoquad.io.dataset import Dataset, Request, feature_at, unused
from geoquad.io.formats import gdal, gdal_write
from geoquad.io.job import Job
from geoquad.io.spool import Spool
from geoquad.io.wkb import (
    WKB_COLLECTION,
    from_wkb,
    irregular,
    nulls,
    one_of_each_kind,
    plain_boxes,
    to_wkb,
    type_codes,
)

MAGIC_SIZE = 8
NOT_HELD = "empty parts, nested collections, and the Z or M of a mixed layer,"
ROW_ID = "OGC_FID"  # GDAL takes a column of this name for row ids, which the format drops


def read(request: Request) -> Iterator[Dataset]:
    path, length = gdal.plain_name(request.path, ".fgb", request), 0
    view = _view(path)
    info = gdal.layer_info(view, request)
    with gdal.reading(request), suppress(pyogrio.errors.GeometryError):
        info["layer_metadata"] = pyogrio.read_info(path)["layer_metadata"]
    box = gdal.indexed_box(info, request) if info["features"] > 0 else None
    for data in gdal.read(view, request, info, among=box and {"bbox": box}):
        _restore_exact(data, length if data.rows is None else data.rows)
        yield data
        length += data.length
    # A streamed file's header does not count its features, and it has no index.
    if info["features"] <= 0 and _count_records(path) != length:
        raise ReadError(f"it is cut short at {feature_at(length)}. Copy or export it again")


def _view(path: Path) -> Path:
    """A virtual layer over the file. Read directly, a null geometry corrupts GDAL's Arrow offsets,
    and pyogrio refuses a layer of mixed types with Z."""
    root = Element("OGRVRTDataSource")
    layer = SubElement(root, "OGRVRTLayer", name=_layer_name(path))
    SubElement(layer, "SrcDataSource", relativeToVRT="1").text = path.name
    SubElement(layer, "GeometryType").text = "wkbUnknown"
    path.with_suffix(".vrt").write_text(tostring(root, "unicode"), encoding="utf-8")
    return path.with_suffix(".vrt")


def _layer_name(path: Path) -> str:
    """The first field of the header, which is a FlatBuffers table: each offset is from itself."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def number(at: int, size: int = 4) -> int:
            return int.from_bytes(content[at : at + size], "little", signed=size == 4)

        table = MAGIC_SIZE + 4 + number(MAGIC_SIZE + 4)
        fields = table - number(table)
        if number(fields, 2) <= 4 or not (offset := number(fields + 4, 2)):
            return "unknown"  # as GDAL calls it
        name = table + offset + number(table + offset)
        return content[name + 4 : name + 4 + number(name)].decode(errors="replace")


def _restore_exact(data: Dataset, first: int | Ints) -> None:
    name = next((name for name in reversed(data.columns) if name.startswith(gdal.EXACT_WKB)), None)
    if name and is_binary(data.columns[name].values.type):
        held, exact = (from_wkb(x, first)[0] for x in (data.wkb, data.columns.pop(name).values))
        # A feature that another program has moved since keeps its new place.
        boxes = shapely.bounds(exact), shapely.bounds(held)
        current = np.isclose(*boxes, rtol=0, atol=0, equal_nan=True).all(axis=1)
        data.wkb = to_wkb(np.where(current & ~shapely.is_missing(exact), exact, held))


def write(batches: Iterator[Dataset], job: Job) -> None:
    """What the layer can hold depends on all its rows, so those wait in a spool."""
    table, codes = gdal_write.FlatTable(job, ROW_ID), set[int]()
    length, is_irregular = 0, False
    with Spool() as spool:
        for data in batches:
            table.see(data)
            if data.wkb is not None and plain_boxes(data.wkb) is None:
                data = replace(data, geometry=from_wkb(data.wkb)[0], wkb=None)
            if data.wkb is not None:
                codes |= type_codes(data.wkb)
            else:
                data = replace(data, geometry=data.shapes)
                regular, changed = _regular(data.shapes)
                codes |= type_codes(to_wkb(regular[one_of_each_kind(regular)]))
                is_irregular = is_irregular or bool(changed.any())
            length += data.length
            spool.append(data)
        # Z and M belong to the whole layer, and pyogrio can declare them only with a single type.
        is_flat = gdal_write.layer_type(codes) == "Unknown"
        is_lowered = any(x > 1000 and (is_flat or x % 1000 == WKB_COLLECTION) for x in codes)
        codes = {code % 1000 for code in codes} if is_flat else codes
        metadata, exact = table.notes(data), unused(gdal.EXACT_WKB, table.stored.values())

        def piece(data: Dataset) -> gdal_write.Piece:
            arrays = table.arrays(data)
            if (geometry := data.geometry) is None:
                if is_irregular or is_lowered:
                    arrays[exact] = pa.nulls(data.length, pa.binary())
                return arrays, data.wkb
            held, changed = _holdable(geometry, is_flat)
            if is_irregular or is_lowered:
                arrays[exact] = to_wkb(np.where(changed, geometry, nulls(1)))
                job.note_features(data, changed, f"only the column {exact!r} keeps {NOT_HELD}")
            return arrays, to_wkb(held)

        gdal_write.write(
            job,
            map(piece, spool),
            data.crs,
            driver="FlatGeobuf",
            layer=job.layer,
            geometry_type=gdal_write.layer_type(codes),
            layer_metadata=metadata,
            layer_options={"SPATIAL_INDEX": "NO"},
        )
    if _count_records(job.path) != length:
        raise WriteError("not all of it reached the disk. Check that the disk has room")


def _regular(geometry: Geometries) -> tuple[Geometries, Mask]:
    """With no empty part or inner collection; and which had one."""
    held, changed = geometry.copy(), irregular(geometry)
    for row in np.flatnonzero(changed):
        parts = list(explode(geometry[[row]])[0])
        held[row] = type(geometry[row])(parts) if parts else None
    return held, changed


def _holdable(geometry: Geometries, is_flat: bool) -> tuple[Geometries, Mask]:
    """The nearest geometries that the format holds, and which of them differ."""
    held, changed = _regular(geometry)
    raised = shapely.has_z(held) | shapely.has_m(held)
    if is_flat:
        held[raised] = shapely.force_2d(held[raised])
        return held, changed | raised
    return held, changed | (raised & (shapely.get_type_id(held) == COLLECTION))


def _count_records(path: Path) -> int | None:
    """How many features follow the header, or None if the last is cut short."""
    position, count, size = MAGIC_SIZE, -1, path.stat().st_size
    with path.open("rb") as file:
        while position + 4 <= size:
            file.seek(position)
            position += 4 + int.from_bytes(file.read(4), "little")
            count += 1
    return count if position == size else None
