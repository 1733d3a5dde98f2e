"""Esri's File Geodatabase: a folder of tables. Read only."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from geoquad.errors import ReadError
from geoquad.io.dataset import Dataset, Request
from geoquad.io.formats import gdal

CATALOGUE = "a00000001.gdbtable"  # lists the other tables


def _private(request: Request) -> Path:
    if not (request.path / CATALOGUE).is_file():
        raise ReadError(f"it has no {CATALOGUE}, so it is no whole File Geodatabase. Copy it again")
    return gdal.plain_name(request.path, ".gdb", request)


def layers(request: Request) -> dict[str, bool]:
    return gdal.layers(_private(request), request)


def read(request: Request) -> Iterator[Dataset]:
    path = _private(request)
    for data in gdal.read(path, request, gdal.layer_info(path, request), fids=True):
        yield replace(data, own_winding=False)
