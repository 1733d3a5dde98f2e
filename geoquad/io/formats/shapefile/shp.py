"""Shapefiles. GDAL turns records into geometries, once we have checked that all are there."""

import mmap
import re
import struct
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from geoquad._arrays import Geometries, Ints, Mask
from geoquad.crs import datum
from geoquad.crs.identify import parse_crs
from geoquad.errors import CRSError, ReadError, WriteError, counted
from geoquad.geometry.parts import not_finite
from geoquad.io import georef
from geoquad.io.dataset import AGAIN, ArrowArray, Dataset, Request, concatenated, feature_at
from geoquad.io.files.atomic import shapefile_parts
from geoquad.io.files.encoding import decode
from geoquad.io.formats import gdal, gdal_write
from geoquad.io.formats.shapefile import dbf
from geoquad.io.formats.shapefile.rings import nested_rightly
from geoquad.io.job import Job
from geoquad.io.metadata import note_lost_members
from geoquad.io.wkb import batched, nulls, to_wkb, type_names

HEADER = 100  # bytes before the first record, in a .shp and in a .shx
RECORD_HEADER = 8  # a number and a length; lengths and offsets count 16-bit words
POINT_TYPES = (1, 11, 21)
POLYGON_TYPES = (5, 15, 25)  # these count their rings at byte 36
MULTIPOINT_TYPES = (8, 18, 28)  # these count their points at byte 36; lines and polygons at 40


def read(request: Request) -> Iterator[Dataset]:
    """The attributes are read whole, since their encoding and types depend on all the rows."""
    parts = gdal.sidecars(request.path)
    index, has_points, has_rings = _records(request.path, parts.get(".shx"))
    if ".dbf" in parts:
        columns, deleted = dbf.read(parts[".dbf"], _text_of(parts.get(".cpg")), request)
    else:
        columns, deleted = {}, np.zeros(len(index), bool)
        request.warn("it has no .dbf beside it, so its features have no attributes")
    if len(deleted) != len(index):
        raise ReadError(
            f"its .shp has {counted(len(index), 'shape')} but its .dbf has "
            f"{counted(len(deleted), 'row')}, so they are not from the same version. {AGAIN}"
        )
    path, stop = _with_index(request, index), 0
    info = _described(path, _text_of(parts.get(".prj")), request)
    for data in gdal.read(path, request, info):
        start, stop = stop, stop + data.length
        wkb, live = data.wkb or pa.nulls(data.length, pa.binary()), ~deleted[start:stop]
        if len(lost := np.flatnonzero(np.asarray(wkb.is_null()) & has_points[start:stop] & live)):
            raise ReadError(f"{feature_at(start + lost[0])} is damaged in its .shp. {AGAIN}")
        wkb = nested_rightly(wkb, np.flatnonzero(has_rings[start:stop]))
        some = {k: replace(x, values=x.values[start:stop].filter(live)) for k, x in columns.items()}
        wkb = wkb.filter(live)
        yield Dataset(len(wkb), some, None, data.crs, wkb=wkb, own_winding=False)
    if stop != len(index):
        raise ReadError(f"its .shp is damaged at {feature_at(stop)}. {AGAIN}")
    rows = np.flatnonzero(deleted).tolist()
    request.note("left out {features} that its .dbf marks as deleted", rows)


def _records(path: Path, shx: Path | None) -> tuple[Ints, Mask, Mask]:
    """Each record's offset and length, whether it has any points, and whether several rings."""
    if path.stat().st_size < HEADER:
        raise ReadError(f"its .shp is cut short in the header. {AGAIN}")
    content = np.memmap(path, np.uint8, "r")

    def integers(offsets: Ints, kind: str) -> Ints:
        places = np.minimum(offsets[:, None] + np.arange(4), len(content) - 1)
        return np.asarray(content[places]).view(kind)[:, 0].astype(np.int64)

    index = _stored_index(shx)
    ends = 2 * index.sum(axis=1) + RECORD_HEADER
    # A file edited in place has dead records that only its .shx can tell from live ones.
    if not (
        len(index)
        and ends.max() <= len(content)
        and not _is_record(content[ends.max() :], len(index) + 1)
        and index[:, 0].min() * 2 >= HEADER
        and (integers(2 * index[:, 0] + 4, ">u4") == index[:, 1]).all()
    ):
        index = _walked_index(path)
    starts = 2 * index[:, 0] + RECORD_HEADER
    kinds = integers(starts, "<i4")
    counts = integers(starts + np.where(np.isin(kinds, MULTIPOINT_TYPES), 36, 40), "<i4")
    has_points = (kinds != 0) & (np.isin(kinds, POINT_TYPES) | (counts != 0))
    return index, has_points, np.isin(kinds, POLYGON_TYPES) & (integers(starts + 36, "<i4") > 1)


def _is_record(rest: NDArray[np.uint8], number: int) -> bool:
    """Whether what follows the last record that a .shx lists is another, and not padding."""
    return int.from_bytes(rest[:4].tobytes()) == number


def _stored_index(shx: Path | None) -> Ints:
    content = shx.read_bytes()[HEADER:] if shx else b""
    return np.frombuffer(content, ">u4", len(content) // 8 * 2).reshape(-1, 2).astype(np.int64)


def _walked_index(path: Path) -> Ints:
    found: list[tuple[int, int]] = []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        position, declared = HEADER, 2 * struct.unpack_from(">I", content, 24)[0]
        while position < max(declared, len(content)):
            length = int.from_bytes(content[position + 4 : position + RECORD_HEADER])
            end = position + RECORD_HEADER + 2 * length
            if length < 2 or end > len(content):
                if position == declared:  # padding after the last record
                    break
                fault = "cut short" if end > len(content) else "damaged"
                raise ReadError(f"its .shp is {fault} at {feature_at(len(found))}. {AGAIN}")
            found.append((position // 2, length))
            position = end
    return np.array(found, np.int64).reshape(-1, 2)


def _with_index(request: Request, index: Ints) -> Path:
    """The .shp, in a private folder that has a sound .shx and no .dbf."""
    alias = gdal.plain_name(request.path, ".shp", request)
    with request.path.open("rb") as file:
        header = bytearray(file.read(HEADER))
    struct.pack_into(">I", header, 24, (HEADER + RECORD_HEADER * len(index)) // 2)
    alias.with_suffix(".shx").write_bytes(header + index.astype(">u4").tobytes())
    return alias


def _described(path: Path, definition: str, request: Request) -> gdal.LayerInfo:
    """What GDAL knows of the shapes, with the CRS of the .prj whose text is `definition`."""
    if not definition:
        return gdal.layer_info(path, request)
    path.with_suffix(".prj").write_text(definition, encoding="utf-8")
    try:
        info = gdal.layer_info(path, request)
    except ReadError:
        path.with_suffix(".prj").unlink()
        info = gdal.layer_info(path, request)
    if info["crs"] is None:
        try:
            info["crs"] = definition if georef.stated(definition, request) else None
        except CRSError:
            raise CRSError("its .prj cannot be understood. Give the CRS with --crs") from None
    return info


def _text_of(sidecar: Path | None) -> str:
    return decode(sidecar.read_bytes(), errors="replace").strip("\ufeff\0 \r\n") if sidecar else ""


def write(batches: Iterator[Dataset], job: Job) -> None:
    """The layer is held whole, since the width of each field depends on all its values."""
    data = concatenated(list(batches))
    geometry, kind = _of_one_type(data, job)
    note_lost_members(job, data.feature_members, data.members)
    pieces = [(dict[str, ArrowArray](), to_wkb(geometry))]
    gdal_write.write(job, pieces, data.crs, driver="ESRI Shapefile", geometry_type=kind)
    try:
        complete = len(_walked_index(job.path)) == data.length
    except ReadError:
        complete = False
    prj = job.path.with_suffix(".prj")
    if not complete or len(_stored_index(job.path.with_suffix(".shx"))) != data.length:
        raise WriteError("not all of it reached the disk. Check that the disk has room")
    if data.crs is not None and not (prj.exists() and _text_of(prj).endswith("]")):
        raise WriteError("its CRS could not be written to a .prj. Use .gpkg, or --to-crs")
    if data.crs is not None:
        corners = shapely.bounds(geometry)[:, :2]
        moved = datum.displacement(corners, data.crs, parse_crs(_text_of(prj)))
        if moved > datum.ROUGH:
            raise WriteError(
                f"a .prj cannot hold all of its CRS, such as a datum shift, so the features would "
                f"be read {moved:,.0f} m off. Use .gpkg, or --to-crs"
            )
    dbf.write(job.path.with_suffix(".dbf"), data, job)
    job.path.with_suffix(".cpg").write_text("UTF-8")


def _of_one_type(data: Dataset, job: Job) -> tuple[Geometries, str]:
    if data.geometry is None:
        raise WriteError(
            "a shapefile needs geometry. Write a plain table as .csv, .parquet or .gpkg"
        )
    empty = shapely.is_empty(data.geometry)
    geometry = np.where(empty, nulls(1), data.geometry)
    names = type_names(geometry)
    families = {name.removeprefix("Multi") for name in names}
    if len(families) > 1 or "GeometryCollection" in families:
        raise WriteError(
            f"a shapefile holds only points, only lines or only polygons, and here are "
            f"{', '.join(names)}. Use .gpkg, .fgb, .parquet or .geojson"
        )
    for row in np.flatnonzero(batched(not_finite, geometry)):
        raise WriteError(f"{data.feature(row)} has a NaN or infinite coordinate. Fix or remove it")
    job.note_features(data, empty, "an empty geometry became null")
    kind = "MultiPoint" if "MultiPoint" in names else families.pop() if families else "Point"
    if kind == "MultiPoint":
        single = shapely.get_type_id(geometry) == shapely.GeometryType.POINT
        if single.any():
            geometry[single] = shapely.multipoints(geometry[single][:, None])
        job.note_features(data, single, "a Point became a MultiPoint")
    z, m = shapely.has_z(geometry), shapely.has_m(geometry)
    job.note_features(data, z.any() & ~z & ~shapely.is_missing(geometry), "a missing Z became 0")
    return geometry, gdal_write.typed(kind, bool(z.any()), bool(m.any()))


def write_zip(batches: Iterator[Dataset], job: Job) -> None:
    stem = re.sub(r"(?i)\.shp$", "", re.sub(r"[/\\]", "_", job.layer)).lstrip(".") or "features"
    with tempfile.TemporaryDirectory(dir=job.path.parent) as folder:
        draft = Path(folder) / "draft.shp"
        write(batches, replace(job, path=draft))
        with zipfile.ZipFile(job.path, "w", zipfile.ZIP_DEFLATED) as archive:
            for part in shapefile_parts(draft):
                archive.write(part, stem + part.suffix)
