"""GML, through GDAL. Read only: a schema counts if it lies beside the file, and none is fetched."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from geoquad.errors import ReadError
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.markup import parse, read_xml
from geoquad.io.formats import gdal

LEAD = '<?xml version="1.0" encoding="UTF-8"?><!-- opengis.net/gml -->'
LINK = re.compile(r"(?i)(?<=schema)Location(?=\s*=)")  # renamed, it points to nothing
# GDAL reads a number as far as it is one, and takes the rest for nothing.
TYPO = re.compile(r"<gml:(?:pos|posList|coordinates)(?:\s[^>]*)?(?<!/)>[\s\d.,;eE+-]*+(?![<&])")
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
    text = (path := _private(request)).read_text(encoding="utf-8")
    if typo := TYPO.search(text):
        line = text.count("\n", 0, typo.end()) + 1
        raise ReadError(f"line {line} has a coordinate that is not a number. Mend it")
    yield gdal.check_one_crs(gdal.read_whole(path, request), CRS_NAME.findall(text))
