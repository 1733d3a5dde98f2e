"""GPX, through GDAL. Read only. Of its five layers and its many fields, empty ones don't count."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyogrio

from geoquad.errors import ReadError
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.markup import parse, read_xml, root_name
from geoquad.io.formats import gdal

LEAD = '<?xml version="1.0" encoding="UTF-8"?><!-- <gpx> -->'


def _private(request: Request) -> Path:
    text = parse(read_xml(request))
    if (root := root_name(text[: 2**16])) != "gpx":
        raise ReadError(f"it is not GPX: its outer element is <{root[:40]}>. Check its suffix")
    return gdal.private_text(text.replace("opengis.net/gml", ""), LEAD, ".gpx", request)


def layers(request: Request) -> dict[str, bool]:
    path = _private(request)
    with gdal.reading(request):
        return {
            name: True
            for name, _ in pyogrio.list_layers(path)
            if pyogrio.read_info(path, layer=name, force_feature_count=True)["features"]
        }


def read(request: Request) -> Iterator[Dataset]:
    data = gdal.read_whole(_private(request), replace(request, columns=None))
    data.columns = {k: x for k, x in data.columns.items() if x.values.null_count < data.length}
    yield data
