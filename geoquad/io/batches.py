"""Read a file, or a folder of GeoParquet files, a batch of rows at a time."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from geoquad._threads import spans
from geoquad.crs.identify import crs_name, same_crs
from geoquad.errors import CRSError, ReadError, counted
from geoquad.io import georef, registry
from geoquad.io.dataset import STREAM, Column, Dataset, Request, concatenated
from geoquad.io.files.open import opened, spelled
from geoquad.io.files.size import check_fit
from geoquad.io.tables import check_spatial, place_rows
from geoquad.io.wkb import decode_geometry, to_wkb

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # how a folder's name spells a missing value


class Batch(NamedTuple):
    data: Dataset  # with its geometry as `wkb`
    name: str  # of the file, for messages
    first: int  # the position of its first row in that file
    states_crs: bool


def read_batches(path: Any, layer: Any, crs: Any, **options: Any) -> Iterator[Batch]:
    """At least one batch. All are in one CRS. `options` are those of a `Request`."""
    folder = Path(spelled(path)).expanduser()
    if not folder.is_dir() or registry.by_suffix(folder) is registry.GEODATABASE:
        yield from _of_file(path, layer, crs, options)
        return
    head = None
    for file in _parquet_files(folder):
        parts = (part.partition("=") for part in file.relative_to(folder).parts[:-1])
        keys = {key: unquote(value) for key, sign, value in parts if sign}
        for batch in _of_file(file, None, crs, options):
            head = head or (batch.name, batch.data.crs)
            if not batch.first:
                _check_same_crs(head, (batch.name, batch.data.crs))
            for key, value in keys.items():
                cell = pa.scalar(None if value == NO_PARTITION else value, pa.large_string())
                batch.data.columns.setdefault(key, Column(pa.repeat(cell, batch.data.length)))
            yield batch


def cut(data: Dataset, name: str, first: int, states_crs: bool) -> Iterator[Batch]:
    """A dataset of any size, as batches."""
    for rows in spans(data.length, STREAM):
        columns = {key: replace(x, values=x.values[rows]) for key, x in data.columns.items()}
        wkb = data.wkb[rows] if data.geometry is None else to_wkb(data.geometry[rows])
        some = replace(data, length=len(wkb), columns=columns, geometry=None, wkb=wkb)
        yield Batch(some, name, first + rows.start, states_crs)


def _of_file(path: Any, layer: Any, crs: Any, options: dict[str, Any]) -> Iterator[Batch]:
    with opened(path, has_crs=crs is not None, streamed=True, **options) as source:
        (request, kind), first = source.find(layer), 0
        if not kind.streams:
            cure = f"{kind.title} is read whole: export it as GeoParquet, GeoPackage or FlatGeobuf."
            check_fit([(request.path, None)], cure)
        for data in registry.handler(str(kind.reader))(request):
            place_rows(data, replace(request, first=first))
            check_spatial(data)
            data.rows = np.arange(first, first + data.length)
            stated = georef.place(data, crs, request, strict=False)
            yield from cut(replace(data, rows=None), request.name, first, stated)
            first += data.length
        request.report()
        if faults := request.unreadable:
            request.warn(f"skipped {counted(len(faults), 'feature')}: {faults[min(faults)]}")


def decoded_batches(request: Request, kind: registry.Format) -> Iterator[Dataset]:
    """A layer's batches, each with its geometry and its rows' positions."""
    batches, first = registry.handler(str(kind.reader))(request), 0
    with closing(batches):
        # Any row of EWKT may name the CRS, and only the reader of CSV looks ahead for that.
        waits = len(request.placed_by) == 1 and kind not in (registry.CSV, registry.TSV)
        for data in [concatenated(list(batches))] if waits and not request.verbatim else batches:
            place_rows(data, here := replace(request, first=first))
            decode_geometry(data, here)
            data.rows = np.arange(first, first := first + data.length)
            yield data


def placed_batches(
    request: Request, kind: registry.Format, crs: Any, strict: bool
) -> Iterator[Dataset]:
    """The same, with their CRS settled as in `georef.place`."""
    for data in decoded_batches(request, kind):
        georef.place(data, crs, request, strict)
        yield data


def _parquet_files(folder: Path) -> list[Path]:
    """In the order of their paths. Names that start with . or _ are writers' own notes."""

    def refuse(error: OSError) -> None:
        raise ReadError(f"{error.filename}: {error.strerror}.")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        for file in (Path(parent, name) for name in names if not name.startswith((".", "_"))):
            if registry.by_suffix(file) is registry.PARQUET or _starts_as_parquet(file):
                files.append(file)
    if not files:
        raise ReadError(f"{folder}: it is a folder with no GeoParquet files. Name a file in it.")
    return sorted(files)


def _starts_as_parquet(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return registry.by_magic(stream.read(16)) is registry.PARQUET


def _check_same_crs(*files: tuple[str, Any]) -> None:
    if not same_crs(files[0][1], files[1][1]):
        places = (f"{name} is in {crs_name(crs) if crs else 'no CRS'}" for name, crs in files)
        raise CRSError(f"{', but '.join(places)}. Bring the folder's files to one CRS.")
