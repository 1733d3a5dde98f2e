"""Esri JSON and JSON-FG. Read only.

GDAL gets the shapes alone. Given whole features, it sorts them by id and cuts their integers.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import orjson
import pyarrow as pa
import shapely

from geoquad.errors import ReadError
from geoquad.io import jsontext
from geoquad.io.columns import as_times
from geoquad.io.dataset import Column, Dataset, JsonArray, JsonObject, Request, feature_at
from geoquad.io.files.encoding import read_text
from geoquad.io.formats import gdal
from geoquad.io.formats.geojson.features import gathered
from geoquad.io.partial import check_whole
from geoquad.io.wkb import decode_geometry

SHAPES = "points", "paths", "rings"  # of an Esri geometry, unless it is one point
ESRI_TYPES = {
    **dict.fromkeys(("OID", "SmallInteger", "Integer", "BigInteger"), pa.int64()),
    **dict.fromkeys(("Single", "Double"), pa.float64()),
    "Date": pa.timestamp("ms", "UTC"),
    "DateOnly": pa.date32(),
}
NO_NUMBER = orjson.Fragment("NaN")  # GDAL drops a geometry that has a null Z or M


def _parsed(request: Request) -> tuple[JsonObject, list[JsonObject]]:
    """The document, and its features."""
    jsontext.check_depth([document := jsontext.loads_object(read_text(request))])
    features = document.get("features", [document])
    if not isinstance(features, list) or not all(isinstance(x, dict) for x in features):
        raise ReadError("it has no array of 'features'. Download it again")
    return document, features


def _with_shapes(
    data: Dataset, bare: JsonObject, has_geometry: list[bool], driver: str, request: Request
) -> Dataset:
    """`bare` is a document of shapes alone, one for each feature that `has_geometry`."""
    path = gdal.private_text(jsontext.dumps(bare).decode(), "", ".json", request)
    shapes = gdal.read_whole(f"{driver}:{path}", replace(request, layer=None))
    decode_geometry(shapes, request)
    if shapes.length != data.length:
        raise ReadError(
            f"only {shapes.length:,} of its {data.length:,} features can be read. Fix it"
        )
    for row in np.flatnonzero(has_geometry).tolist():
        if shapes.geometry is None or shapes.geometry[row] is None:
            request.refuse(row, f"{feature_at(row)} has bad coordinates. Fix them")
    return replace(shapes, columns=data.columns, id=data.id)


def _only(holder: JsonObject, *keys: str) -> JsonObject:
    return {key: holder[key] for key in keys if key in holder}


def read_esri(request: Request) -> Iterator[Dataset]:
    document, features = _parsed(request)
    check_whole(document, len(features), request)
    data = gathered(({"properties": each.get("attributes")} for each in features), request)
    try:
        data.columns = _declared(data, document.get("fields") or [])
        shapes = [_esri_shape(each.get("geometry") or {}, document) for each in features]
    except (TypeError, ValueError, LookupError, AttributeError):
        raise ReadError(
            "its fields, transform or geometries are damaged. Download it again"
        ) from None
    bare = _only(document, "geometryType", "spatialReference", "hasZ", "hasM")
    bare["features"] = [{"attributes": {}, "geometry": each} for each in shapes]
    has_geometry = [each is not None and any(map(each.get, SHAPES)) for each in shapes]
    data = _with_shapes(data, bare, has_geometry, "ESRIJSON", request)
    if data.geometry is not None:
        points = np.flatnonzero(["x" in (each.get("geometry") or ()) for each in features])
        data.geometry[points] = shapely.get_geometry(data.geometry[points], 0)
    yield data


def _declared(data: Dataset, fields: list[JsonObject]) -> dict[str, Column]:
    """The columns, with the order of `fields`, and their types where the values fit."""
    columns = {}
    for field in fields:
        column = data.columns.get(field["name"], Column(pa.nulls(data.length, pa.large_string())))
        if kind := ESRI_TYPES.get(field.get("type", "").removeprefix("esriFieldType")):
            with suppress(pa.ArrowException):
                column = Column(column.values.cast(kind))
        columns[field["name"]] = column
    return columns | {name: each for name, each in data.columns.items() if name not in columns}


def _esri_shape(shape: JsonObject, document: JsonObject) -> JsonObject | None:
    if shape.get("curveRings") or shape.get("curvePaths"):
        raise ReadError("it has Esri's curves. Ask the service again, with returnTrueCurves=false")
    shape, grid = _only(document, "hasZ", "hasM") | shape, document.get("transform")
    if shape.get("x") not in (None, "NaN"):
        # As a multipoint, since GDAL drops a point's M.
        extra = {key: shape[key] for key in "zm" if shape.get(key) not in (None, "NaN")}
        points = [[shape["x"], shape.get("y"), *extra.values()]]
        shape |= {"points": points, "hasZ": "z" in extra, "hasM": "m" in extra}
    shape = _only(shape, *SHAPES, "hasZ", "hasM", "spatialReference")
    for key in (each for each in SHAPES if shape.get(each) is not None):
        if key == "points":
            return shape | {key: _positions(shape[key], grid)}
        return shape | {key: [_positions(path, grid) for path in shape[key]]}
    return None


def _positions(path: list[JsonArray], grid: JsonObject | None) -> list[JsonArray]:
    """On a grid, each position is a step from the one before it."""
    if grid and path:
        down = -1 if grid.get("originPosition", "upperLeft") == "upperLeft" else 1
        cells = np.cumsum([each[:2] for each in path], axis=0) * [1, down]
        places = cells * grid["scale"][:2] + grid["translate"][:2]
        path = [xy + each[2:] for xy, each in zip(places.tolist(), path, strict=True)]
    return [
        each if None not in each else each[:2] + [NO_NUMBER if x is None else x for x in each[2:]]
        for each in path
    ]


def _fg_layer(feature: JsonObject, document: JsonObject) -> str:
    return str(feature.get("featureType") or document.get("featureType") or "")


def fg_layers(request: Request) -> dict[str, bool]:
    document, features = _parsed(request)
    return {_fg_layer(each, document): True for each in features or [{}]}


def read_fg(request: Request) -> Iterator[Dataset]:
    document, features = _parsed(request)
    check_whole(document, len(features), request)
    features = [each for each in features if _fg_layer(each, document) == request.layer]
    data = gathered((_only(each, "id", "properties") for each in features), request)
    times = gathered(({"properties": _fg_times(each.get("time"))} for each in features), request)
    for name, column in times.columns.items():
        data.columns[f"jsonfg_{name}" if name in data.columns else name] = as_times(column)
    shapes = [_only(each, "geometry", "place", "coordRefSys", "measures") for each in features]
    bare = {"type": "FeatureCollection"} | _only(document, "conformsTo", "coordRefSys", "measures")
    bare["features"] = [{"type": "Feature", "properties": {}} | each for each in shapes]
    has_geometry = [bool(each.get("place") or each.get("geometry")) for each in shapes]
    holders = [x for each in shapes for x in (each, each.get("place")) if isinstance(x, dict)]
    named = [str(each["coordRefSys"]) for each in (document, *holders) if "coordRefSys" in each]
    yield gdal.check_one_crs(_with_shapes(data, bare, has_geometry, "JSONFG", request), named)


def _fg_times(time: object) -> JsonObject:
    match time:
        case {"interval": [start, end], **rest}:
            ends = {"time_start": start, "time_end": end}
            return _fg_times(rest) | {k: None if x == ".." else x for k, x in ends.items()}
        case {"timestamp": instant} | {"date": instant}:
            return {"time": instant}
    return {}
