"""Read a file, or a folder of GeoParquet files, a batch of rows at a time."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from geoquad._threads import spans
from geoquad.errors import CRSError, ReadError
from geoquad.io import georef, registry
from geoquad.io.dataset import STREAM, Batch, Column, Dataset
from geoquad.io.files.open import opened, spelled
from geoquad.io.files.size import check_fit
from geoquad.io.wkb import nulls, to_wkb

# The other formats are typed, decoded or joined up by rules that look at the whole file.
STREAMS = {
    registry.PARQUET: "parquet.batches",
    registry.GEOPACKAGE: "geopackage.batches",
    registry.FLATGEOBUF: "flatgeobuf.batches",
    registry.SHAPEFILE: "shapefile.shp.batches",
    registry.GEODATABASE: "geodatabase.batches",
}
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # how a folder's name spells a missing value


def read_batches(path: Any, layer: Any, crs: Any, encoding: Any) -> Iterator[tuple[Batch, bool]]:
    """At least one batch, each with whether its file states the CRS. All are in one CRS."""
    folder = Path(spelled(path)).expanduser()
    if not folder.is_dir() or registry.by_suffix(folder) is registry.GEODATABASE:
        yield from _of_file(path, layer, crs, encoding)
        return
    head = None
    for file in _parquet_files(folder):
        parts = (part.partition("=") for part in file.relative_to(folder).parts[:-1])
        keys = {key: unquote(value) for key, sign, value in parts if sign}
        for batch, stated in _of_file(file, None, crs, encoding):
            head = head or replace(batch, data=replace(batch.data, columns={}), wkb=None)
            if not batch.first:
                _check_same_crs(head, batch)
            for key, value in keys.items():
                cell = pa.scalar(None if value == NO_PARTITION else value, pa.large_string())
                batch.data.columns.setdefault(key, Column(pa.repeat(cell, batch.data.length)))
            yield batch, stated


def cut(data: Dataset, name: str) -> Iterator[Batch]:
    """A dataset that is in memory, as batches."""
    geometry = nulls(data.length) if data.geometry is None else data.geometry
    for rows in spans(data.length, STREAM):
        columns = {key: replace(x, values=x.values[rows]) for key, x in data.columns.items()}
        some = replace(data, length=rows.stop - rows.start, columns=columns, geometry=None)
        yield Batch(some, to_wkb(geometry[rows]), name, rows.start)


def _of_file(path: Any, layer: Any, crs: Any, encoding: Any) -> Iterator[tuple[Batch, bool]]:
    with opened(path, encoding=encoding, has_crs=crs is not None) as source:
        request, kind = source.find(layer)
        if kind not in STREAMS:
            cure = f"{kind.title} is read whole: export it as GeoParquet, GeoPackage or FlatGeobuf."
            check_fit([(request.path, None)], cure)
            data = registry.handler(str(kind.reader))(request)
            stated = data.crs is not None
            georef.assign_crs(data, crs, request)
            yield from ((batch, stated) for batch in cut(data, request.name))
            return
        for batch in registry.handler(STREAMS[kind])(request):
            if not (stated := batch.data.crs is not None):
                batch.data.crs = crs
            if batch.data.crs is None and batch.data.length:
                request.warn(georef.NO_CRS)
            yield batch, stated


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


def _check_same_crs(*batches: Batch) -> None:
    one, other = (batch.data.crs for batch in batches)
    if one is not other and (one is None or other is None or not georef.same(one, other)):
        places = (
            f"{x.name} is in {'no CRS' if x.data.crs is None else georef.label(x.data.crs)}"
            for x in batches
        )
        raise CRSError(f"{', but '.join(places)}. Bring the folder's files to one CRS.")
