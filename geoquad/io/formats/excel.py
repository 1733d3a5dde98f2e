"""Excel workbooks, read. GDAL gives a sheet's cells as text, and the rules of CSV go on."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from geoquad.errors import GeoquadError
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.archives import checked_members, unpacked, unpacking
from geoquad.io.formats import gdal
from geoquad.io.formats.csv.layout import SAMPLE, find
from geoquad.io.formats.csv.read import from_text

AS_TEXT: dict[str, Any] = {"HEADERS": "DISABLE", "FIELD_TYPES": "STRING"}
FORMAT, HOUR = re.compile(rb'formatCode="[^"]*"'), re.compile(rb"(?i)(?<!h)h(?=:| AM)")
DATE = re.compile(r"\A(\d{4})/(\d\d)/(\d\d)(?= \d\d:|\Z)")  # as GDAL spells one
ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")  # how a workbook holds a control character


def _private(request: Request) -> Path:
    """A copy in which hours are `hh`. GDAL drops the time of day under a format with one `h`."""
    members, path = checked_members(request.path), gdal.private_path(".xlsx", request)
    with unpacking(), ZipFile(request.path) as book, ZipFile(path, "w") as copy:
        for name, entry in members.items():
            with unpacked(book, entry) as stream:
                content = stream.read()
            if name.name == "styles.xml":
                content = FORMAT.sub(lambda found: HOUR.sub(b"hh", found[0]), content)
            copy.writestr(str(name), content)
    return path


def layers(request: Request) -> dict[str, bool]:
    """The sheets that have a geometry; or if none has, those that have anything."""
    path, placed = _private(request), {}
    for name in gdal.layers(path, request):
        if text := _as_csv(path, replace(request, layer=name), SAMPLE):
            try:
                placed[name] = bool(find(io.StringIO(text, newline=""), request.placed_by, ","))
            except GeoquadError:
                placed[name] = False
    return {name: True for name in placed if placed[name] or not any(placed.values())}


def read(request: Request) -> Iterator[Dataset]:
    text = io.StringIO(_as_csv(_private(request), request), newline="")
    yield from from_text(text, request, ",")


def _as_csv(path: Path, request: Request, most: int | None = None) -> str:
    sheet = gdal.read_whole(path, replace(request, columns=None), **AS_TEXT)
    rows = zip(*(x.values[:most].to_pylist() for x in sheet.columns.values()), strict=True)
    # Told to or not, GDAL takes the first row of some sheets for their header.
    header = ["" if re.fullmatch(r"Field\d+", name) else name for name in sheet.columns]
    cells = (
        [_unescaped(DATE.sub(r"\1-\2-\3", cell or "")) for cell in row]
        for row in chain([header] * any(header), rows)
    )
    csv.writer(text := io.StringIO()).writerows(cells)
    return text.getvalue()


def _unescaped(cell: str) -> str:
    return ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell) if "_x" in cell else cell
