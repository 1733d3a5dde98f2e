"""Esri JSON and JSON-FG, through GDAL. Read only."""

import re
from collections.abc import Iterator
from typing import Any

from geoquad.errors import ReadError
from geoquad.io import jsontext
from geoquad.io.dataset import Dataset, Request, feature_at
from geoquad.io.files.encoding import read_text
from geoquad.io.formats import gdal
from geoquad.io.formats.geojson.read import MORE, PARTIAL
from geoquad.io.wkb import decode_geometry

SHAPES = "points", "paths", "rings"  # of an Esri geometry, unless it is one point


def _parsed(text: str) -> Any:
    """GDAL is content with the first of several documents."""
    jsontext.check_depth([document := jsontext.loads(text)])
    return document


def _private(text: str, driver: str, request: Request) -> str:
    return f"{driver}:{gdal.private_text(text, '', '.json', request)}"


def read_esri(request: Request) -> Iterator[Dataset]:
    text = read_text(request)
    if re.search(r'"curve(Rings|Paths)"\s*:\s*\[', text):
        raise ReadError("it has Esri's curves. Ask the service again, with returnTrueCurves=false")
    if re.search(rf'"{MORE}"\s*:\s*true', text):
        request.warn(PARTIAL)
    document = _parsed(text)
    features = document.get("features") if isinstance(document, dict) else None
    if not isinstance(features, list) or not all(isinstance(x, dict) for x in features):
        raise ReadError("it has no array of 'features'. Download it again")
    shapes = [x if isinstance(x := each.get("geometry"), dict) else {} for each in features]
    if re.search(r'"hasM"\s*:\s*true|\d\s*,\s*null\s*\]', text):
        _without_m(document, shapes, request)
        text = jsontext.dumps(document).decode()
    data = gdal.read_whole(_private(text, "ESRIJSON", request), request)
    drawn = [x.get("x") not in (None, "NaN") or any(map(x.get, SHAPES)) for x in shapes]
    yield _with_all_shapes(data, drawn, request)


def _with_all_shapes(data: Dataset, drawn: list[bool], request: Request) -> Dataset:
    """GDAL gives null for a shape that it cannot read. `drawn` says which features have one."""
    decode_geometry(data, request)
    if data.length != len(drawn):
        raise ReadError(f"only {data.length:,} of its {len(drawn):,} features can be read. Mend it")
    for row, has_shape in enumerate(drawn):
        if has_shape and (data.geometry is None or data.geometry[row] is None):
            request.refuse(row, f"{feature_at(row)} has bad coordinates. Mend them")
    return data


def _without_m(document: Any, shapes: list[Any], request: Request) -> None:
    """GDAL takes M for Z, and drops a geometry in which either is null."""

    def trimmed(nest: Any, most: int) -> Any:
        if not isinstance(nest, list):
            return nest
        if nest and isinstance(nest[0], list):
            return [trimmed(each, most) for each in nest]
        return nest[:2] + [each or 0 for each in nest[2:most]]

    has_m = bool(document.pop("hasM", False))
    for shape in shapes:
        has_m |= bool(shape.pop("hasM", False)) | (shape.pop("m", None) is not None)
        for key in shape.keys() & set(SHAPES):
            shape[key] = trimmed(shape[key], 3 if shape.get("hasZ", document.get("hasZ")) else 2)
    request.warn("its M values were left out" if has_m else "a null Z was read as 0")


def fg_layers(request: Request) -> dict[str, bool]:
    _parsed(text := read_text(request))
    return gdal.layers(_private(text, "JSONFG", request), request)


def read_fg(request: Request) -> Iterator[Dataset]:
    text = read_text(request)
    data = gdal.read_whole(_private(text, "JSONFG", request), request)
    document = _parsed(text)
    features = [x for x in document.get("features", [document]) if isinstance(x, dict)]
    if len(features) > data.length:  # it is one of several layers
        features = [x for x in features if x.get("featureType") == request.layer]
    if len(features) == data.length:
        drawn = [bool(each.get("place") or each.get("geometry")) for each in features]
        data = _with_all_shapes(data, drawn, request)
    yield gdal.check_one_crs(data, re.findall(r'"coordRefSys"\s*:\s*"([^"]+)', text))
