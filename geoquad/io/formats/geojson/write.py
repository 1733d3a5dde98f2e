"""Writing GeoJSON: one collection, or one feature to a line."""

from collections.abc import Iterator

import numpy as np
import orjson
import pyarrow as pa
import shapely

from geoquad._arrays import Geometries
from geoquad._threads import spans
from geoquad.crs.identify import is_wgs84
from geoquad.errors import CRSError, GeometryError
from geoquad.geometry.parts import not_finite
from geoquad.io import georef, jsontext
from geoquad.io.columns import as_text, is_json_scalar, plain_typed, to_values
from geoquad.io.dataset import BATCH, Column, Dataset, JsonArray, JsonObject
from geoquad.io.formats.geojson.read import RECORD_SEPARATOR
from geoquad.io.job import Job
from geoquad.io.metadata import note_lost_members
from geoquad.io.wkb import TYPE_NAMES, batched, irregular, nulls, total_bounds


def write(batches: Iterator[Dataset], job: Job) -> None:
    head, between = None, b"\n"
    with job.opened() as file:
        for data in batches:
            _check_coordinates(data, job)
            if head is None:
                head = _members(data)
                file.write(jsontext.dumps(head)[:-1] + b',"features":[')
            for features in _encoded(data, job):
                file.write(between + b",\n".join(features))
                between = b",\n"
        # An eager reader learns the members last, and a question its counts.
        late = {key: each for key, each in _members(data).items() if key not in (head or ())}
        late |= {"geoquad": data.attrs} if data.attrs else {}
        file.write(b"\n]" + (b"," + jsontext.dumps(late)[1:] if late else b"}") + b"\n")
    note_lost_members(job, data.feature_members if data.originals is None else ())


def write_lines(batches: Iterator[Dataset], job: Job) -> None:
    # By its suffix, such a file is RFC 8142's, where a separator starts each record.
    name = job.final.name.lower().removesuffix(".gz") if job.final else ""
    start = RECORD_SEPARATOR if name.endswith(".geojsons") else b""
    with job.opened() as file:
        for data in batches:
            _check_coordinates(data, job)
            crs = _crs_member(data)
            ending = b"," + jsontext.dumps(crs)[1:] + b"\n" if crs else b"}\n"
            for features in _encoded(data, job):
                file.write(b"".join(start + each[:-1] + ending for each in features))
    note_lost_members(job, data.feature_members if data.originals is None else (), data.members)


def _members(data: Dataset) -> JsonObject:
    head = {"type": "FeatureCollection", **_crs_member(data)}
    head |= {key: each for key, each in data.members.items() if key not in (*head, "features")}
    return {key: each for key, each in head.items() if key != "geoquad" or not data.attrs}


def _crs_member(data: Dataset) -> JsonObject:
    """Only coordinates other than lon/lat need one."""
    if data.geometry is None or data.crs is None or is_wgs84(data.crs):
        return {}
    return {"crs": georef.to_member(data.crs)}


def _check_coordinates(data: Dataset, job: Job) -> None:
    if data.geometry is None:
        return
    for row in np.flatnonzero(batched(not_finite, data.geometry)):
        raise GeometryError(
            f"{data.feature(row)} has a NaN or infinite coordinate, which JSON cannot hold. Fix it"
        )
    if (data.crs is None or is_wgs84(data.crs)) and (misfit := georef.not_degrees(data)):
        raise CRSError(
            f"GeoJSON is lon/lat, but {misfit}. Give the source its CRS with --crs, or write "
            "another format, such as .gpkg"
        )
    if data.crs is None and total_bounds(data.geometry):
        job.changes.append("the coordinates have no CRS, and will be read as lon/lat")


def _encoded(data: Dataset, job: Job) -> Iterator[list[bytes]]:
    geometry = data.shapes
    only_m = shapely.has_m(geometry) & ~shapely.has_z(geometry)
    job.note_features(data, only_m, "M values were left out")
    columns = _json_columns(data, job) if data.originals is None else {}
    for rows in spans(data.length, BATCH) if data.length else ():
        if data.originals is None:
            yield _features(columns, data.id, _geometries(geometry[rows]), rows)
        elif data.is_redrawn:
            pairs = zip(data.originals[rows], _geometries(geometry[rows]), strict=True)
            yield [_relocated(original, moved) for original, moved in pairs]
        else:
            yield data.originals[rows]


def _json_columns(data: Dataset, job: Job) -> dict[str, Column]:
    columns = {name: plain_typed(column) for name, column in data.columns.items()}
    foreign, infinite = [], []
    for name, column in columns.items():
        kind = column.values.type
        if not (is_json_scalar(kind) or pa.types.is_nested(kind)):
            columns[name] = as_text(column)
            foreign.append(name)
        elif pa.types.is_floating(kind) and np.isinf(np.asarray(column.values)).any():
            infinite.append(name)
    job.note_columns(foreign, "dates, times, decimals or bytes became text")
    job.note_columns(infinite, "infinite numbers became null")
    return columns


def _features(
    columns: dict[str, Column], id_column: str | None, geometries: list[bytes], rows: slice
) -> list[bytes]:
    ids = to_values(columns[id_column], rows) if id_column else [None] * len(geometries)
    properties: list[JsonObject] = [{} for _ in geometries]
    for name, column in columns.items():
        if name != id_column:
            for each, value in zip(properties, to_values(column, rows), strict=True):
                if value is not None or not column.sparse:
                    each[name] = value
    return [
        b'{"type":"Feature",%b"properties":%b,"geometry":%b}'
        % (b"" if key is None else b'"id":%b,' % jsontext.dumps(key), jsontext.dumps(each), shape)
        for key, each, shape in zip(ids, properties, geometries, strict=True)
    ]


def _geometries(geometry: Geometries) -> list[bytes]:
    # GEOS writes no M, no rings, null for a missing height, and an empty polygon as `[[]]`.
    special = irregular(geometry) | shapely.has_m(geometry)
    special |= shapely.get_type_id(geometry) == shapely.GeometryType.LINEARRING
    texts = shapely.to_geojson(np.where(special, nulls(1), geometry)).tolist()
    return [
        orjson.dumps(_object(shape)) if text is None or "null" in text else text.encode()
        for shape, text in zip(geometry, texts, strict=True)
    ]


def _object(shape: shapely.Geometry) -> JsonObject | None:
    if shape is None:
        return None
    kind = TYPE_NAMES[shapely.get_type_id(shape)]
    if kind == "GeometryCollection":
        return {"type": kind, "geometries": [_object(part) for part in shapely.get_parts(shape)]}
    return {"type": kind, "coordinates": _coordinates(shape)}


def _coordinates(shape: shapely.Geometry) -> JsonArray:
    if shape.geom_type.startswith("Multi"):
        parts = [_coordinates(part) for part in shapely.get_parts(shape)]
        return list(filter(None, parts)) if shape.geom_type == "MultiPoint" else parts
    if shape.geom_type == "Polygon":
        return [_coordinates(ring) for ring in shapely.get_rings(shape)]
    points = shapely.get_coordinates(shape, include_z=True, include_m=True)
    widths = np.isfinite(points).cumprod(axis=1).sum(axis=1).tolist()
    positions = [point[:width] for point, width in zip(points.tolist(), widths, strict=True)]
    return positions[0] if positions and shape.geom_type == "Point" else positions


def _relocated(original: bytes, geometry: bytes) -> bytes:
    """A feature as it was written, but for its coordinates and the boxes that they make stale."""
    feature = jsontext.loads_object(original)
    feature.pop("bbox", None)
    if (shape := orjson.loads(geometry)) is None:
        feature["geometry"] = None
    _put_coordinates(feature["geometry"], shape)
    return bytes(memoryview(jsontext.dumps(feature)))


def _put_coordinates(old: JsonObject | None, new: JsonObject) -> None:
    if old is None:
        return
    old.pop("bbox", None)
    if "coordinates" in new or len(old.get("geometries", ())) != len(new["geometries"]):
        if old["type"] != new["type"]:  # it was cut at the antimeridian
            old.pop("geometries" if "coordinates" in new else "coordinates", None)
        old |= new
    else:
        for pair in zip(old["geometries"], new["geometries"], strict=True):
            _put_coordinates(*pair)
