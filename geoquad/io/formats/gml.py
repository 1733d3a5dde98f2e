"""GML, through GDAL. Read only: a schema counts if it lies beside the file, and none is fetched."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.markup import parse, read_xml
from geoquad.io.formats import gdal

LEAD = '<?xml version="1.0" encoding="UTF-8"?><!-- opengis.net/gml -->'
LINK = re.compile(r"(?i)(?<=schema)Location(?=\s*=)")  # renamed, it points to nothing
CRS_NAME = re.compile(r"""srsName=["']([^"']+)""")


def _private(request: Request) -> Path:
    path = gdal.private_text(LINK.sub("", parse(read_xml(request))), LEAD, ".gml", request)
    if schema := gdal.sidecar(request.path, ".xsd"):
        text = LINK.sub("", read_xml(replace(request, path=schema)))
        path.with_suffix(".xsd").write_text(text, encoding="utf-8")
    return path


def layers(request: Request) -> dict[str, bool]:
    return gdal.layers(_private(request), request)


def read(request: Request) -> Iterator[Dataset]:
    data = gdal.read_whole(path := _private(request), request)
    yield gdal.check_one_crs(data, CRS_NAME.findall(path.read_text(encoding="utf-8")))
