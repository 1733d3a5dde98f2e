"""FlatGeobuf, without the spatial index that would reorder its rows."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from geoquad.errors import ReadError, WriteError
from geoquad.io.columns import is_binary
from geoquad.io.dataset import Batch, Dataset, Job, Request, feature_at, unused
from geoquad.io.formats import gdal
from geoquad.io.wkb import COLLECTION, from_wkb, irregular, nulls, simple_parts, to_wkb

MAGIC_SIZE = 8
ROW_ID = "OGC_FID"  # GDAL takes a column of this name for row ids, which the format drops
EXACT = "geoquad_wkb"  # the column for geometries that the format's own field cannot hold


def read(request: Request) -> Dataset:
    path = gdal.plain_name(request.path, ".fgb", request)
    # GDAL's own Arrow reader for this format returns corrupt offsets after a null geometry.
    with gdal.configured("OGR_FLATGEOBUF_STREAM_BASE_IMPL", True):
        data = gdal.read(path, request)
    _check_length(path, request, data.length)
    _restore_exact(data, request)
    return data


def batches(request: Request) -> Iterator[Batch]:
    path, length = gdal.plain_name(request.path, ".fgb", request), 0
    with gdal.configured("OGR_FLATGEOBUF_STREAM_BASE_IMPL", True):
        for batch in gdal.batches(path, request):
            data, wkb = batch.data, batch.wkb
            if any(name.startswith(EXACT) for name in data.columns):
                data.geometry = from_wkb(wkb, request, length)
                _restore_exact(data, request)
                wkb, data.geometry = to_wkb(data.geometry), None
            yield Batch(data, wkb, request.name, length)
            length += data.length
    _check_length(path, request, length)


def _check_length(path: Path, request: Request, length: int) -> None:
    if not _has_count(path, request) and _count_records(path) != length:
        raise ReadError(f"it is cut short at {feature_at(length)}. Copy or export it again")


def _restore_exact(data: Dataset, request: Request) -> None:
    name = next((name for name in reversed(data.columns) if name.startswith(EXACT)), None)
    if name and data.geometry is not None and is_binary(data.columns[name].values.type):
        exact = from_wkb(data.columns.pop(name).values, request)
        # A feature that another program has moved since keeps its new place.
        boxes = shapely.bounds(exact), shapely.bounds(data.geometry)
        current = np.isclose(*boxes, rtol=0, atol=0, equal_nan=True).all(axis=1)
        data.geometry = np.where(current & ~shapely.is_missing(exact), exact, data.geometry)


def _has_count(path: Path, request: Request) -> bool:
    """Whether the header counts the features. A streamed file's doesn't, and it has no index."""
    with gdal.reading(request):
        return bool(pyogrio.read_info(path)["features"] > 0)


def write(data: Dataset, job: Job) -> None:
    arrays, metadata = gdal.flat_table(data, job, reserved=ROW_ID)
    geometry = nulls(data.length) if data.geometry is None else data.geometry
    held, changed = _holdable(geometry)
    if changed.any():
        name = unused(EXACT, arrays)
        arrays[name] = to_wkb(np.where(changed, geometry, nulls(1)))
        job.note_features(
            changed,
            f"only the column {name!r} keeps empty parts, nested collections, and the Z or M of a "
            "mixed layer,",
        )
    gdal.write(
        job,
        arrays,
        held,
        data.crs,
        driver="FlatGeobuf",
        layer=job.layer,
        geometry_type=gdal.layer_type(held),
        layer_metadata=metadata,
        layer_options={"SPATIAL_INDEX": "NO"},
    )
    if _count_records(job.path) != data.length:
        raise WriteError("not all of it reached the disk. Check that the disk has room")


def _holdable(geometry: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The nearest geometries that the format holds, and which of them differ."""
    held, changed = geometry.copy(), irregular(geometry)
    for row in np.flatnonzero(changed):
        parts = [part for part in simple_parts(geometry[[row]])[0] if not part.is_empty]
        held[row] = type(geometry[row])(parts) if parts else None
    # Z and M belong to the whole layer, and pyogrio can declare them only with a single type.
    raised = shapely.has_z(held) | shapely.has_m(held)
    if gdal.layer_type(held) == "Unknown":
        held[raised] = shapely.force_2d(held[raised])
        changed |= raised
    else:
        changed |= raised & (shapely.get_type_id(held) == COLLECTION)
    return held, changed


def _count_records(path: Path) -> int | None:
    """How many features follow the header, or None if the last is cut short."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        position, count = MAGIC_SIZE, -1
        while position + 4 <= len(content):
            position += 4 + struct.unpack_from("<I", content, position)[0]
            count += 1
        return count if position == len(content) else None
