"""Excel workbooks. Read only: GDAL gives a sheet's cells as text, and the rules of CSV go on."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.archives import checked_members
from geoquad.io.formats import gdal
from geoquad.io.formats.csv.read import from_text

AS_TEXT: dict[str, Any] = {"HEADERS": "DISABLE", "FIELD_TYPES": "STRING"}
DATE = re.compile(r"\A(\d{4})/(\d\d)/(\d\d)(?= \d\d:|\Z)")  # as GDAL spells one


def _private(request: Request) -> Path:
    checked_members(request.path)
    return gdal.plain_name(request.path, ".xlsx", request)


def layers(request: Request) -> dict[str, bool]:
    """Empty sheets don't count."""
    path = _private(request)
    return {
        name: True
        for name in gdal.layers(path, request)
        if gdal.describe(path, replace(request, layer=name), **AS_TEXT)["features"]
    }


def read(request: Request) -> Iterator[Dataset]:
    sheet = gdal.read_whole(_private(request), replace(request, columns=None), **AS_TEXT)
    rows = zip(*(column.values.to_pylist() for column in sheet.columns.values()), strict=True)
    # Told to or not, GDAL takes the first row of some sheets for their header.
    header = ["" if re.fullmatch(r"Field\d+", name) else name for name in sheet.columns]
    cells = (
        [DATE.sub(r"\1-\2-\3", cell or "") for cell in row]
        for row in chain([header] * any(header), rows)
    )
    csv.writer(text := io.StringIO()).writerows(cells)
    yield from_text(text.getvalue(), request, ",")
