"""Esri JSON and JSON-FG, through GDAL. Read only."""

import re
from collections.abc import Iterator

from geoquad.errors import ReadError
from geoquad.io import jsontext
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.encoding import read_text
from geoquad.io.formats import gdal
from geoquad.io.formats.geojson.read import MORE, PARTIAL


def _private(text: str, driver: str, request: Request) -> str:
    jsontext.check_depth([jsontext.loads(text)])  # GDAL is content with the first of several
    return f"{driver}:{gdal.private_text(text, '', '.json', request)}"


def read_esri(request: Request) -> Iterator[Dataset]:
    text = read_text(request)
    if re.search(r'"curve(Rings|Paths)"\s*:\s*\[', text):
        raise ReadError("it has Esri's curves. Ask the service again, with returnTrueCurves=false")
    if re.search(rf'"{MORE}"\s*:\s*true', text):
        request.warn(PARTIAL)
    yield gdal.read_whole(_private(text, "ESRIJSON", request), request)


def fg_layers(request: Request) -> dict[str, bool]:
    return gdal.layers(_private(read_text(request), "JSONFG", request), request)


def read_fg(request: Request) -> Iterator[Dataset]:
    yield gdal.read_whole(_private(read_text(request), "JSONFG", request), request)
