"""GeoPackage. A layer is written into a copy of the file, which SQLite then copies back."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePath
from urllib.parse import quote

import numpy as np

from geoquad.errors import ReadError, WriteError, counted, first_few
from geoquad.io import registry
from geoquad.io.dataset import Dataset, Request, unused
from geoquad.io.files.atomic import draft_folder
from geoquad.io.files.sniff import RASTER
from geoquad.io.formats import gdal, gdal_write
from geoquad.io.job import Job
from geoquad.io.spool import Spool
from geoquad.io.wkb import to_wkb, type_codes

ANY_TYPE_WITH_Z = "upper(geometry_type_name) = 'GEOMETRY' AND z = 1"
MOST_COLUMNS = 1998  # SQLite's 2,000, less the row id and the geometry
JOURNALS = ("-wal", "-journal")  # changes that SQLite has not yet settled in the file itself
IN_USE = "another program has it open. Close it there first, or write to another file"
PATIENCE = 2  # seconds to wait for another program's lock
RESERVED = ("gpkg", "sqlite_", "rtree_")  # how the names of the format's own tables start
QGIS_TABLES = ("layer_styles", "qgis_projects")
RASTER_TYPES = {"tiles", "2d-gridded-coverage"}
WAL_FLAG = 18  # this byte of the header is 2 if even reading makes files beside the database


def _journals(path: Path) -> list[Path]:
    beside = (path.with_name(path.name + ending) for ending in JOURNALS)
    return [each for each in beside if each.is_file() and each.stat().st_size]


def _private(request: Request, recount: bool = False) -> Path:
    """A name for the file under which SQLite writes nothing beside the original."""
    path = request.path.resolve()
    with path.open("rb") as file:
        header = file.read(100)
    page, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    count_is_current = header[24:28] == header[92:96]
    journals = _journals(path)
    size = pages * (2**16 if page == 1 else page)
    if len(header) < 100 or (count_is_current and not journals and path.stat().st_size < size):
        raise ReadError("it is cut short. Copy or export it again")
    # pyogrio refuses a layer of mixed types that must have Z. In a copy, Z is made optional.
    refused = bool(_query(path, f"SELECT 1 FROM gpkg_geometry_columns WHERE {ANY_TYPE_WITH_Z}"))
    copy = header[WAL_FLAG] == 2 or bool(journals) or refused or recount
    alias = gdal.plain_name(path, ".gpkg", request, copy)
    for journal in journals:
        shutil.copyfile(journal, f"{alias}{journal.name.removeprefix(path.name)}")
    if refused or recount:
        with closing(sqlite3.connect(alias)) as database, database:
            if refused:
                database.execute(f"UPDATE gpkg_geometry_columns SET z = 2 WHERE {ANY_TYPE_WITH_Z}")
            if recount:
                database.execute("DROP TABLE IF EXISTS gpkg_ogr_contents")
    if not is_one(alias):
        raise ReadError(
            "it is a damaged GeoPackage, or another kind of SQLite file. Export it again"
        )
    if set(_query(alias, "SELECT data_type FROM gpkg_contents") or ["none"]) <= RASTER_TYPES:
        raise ReadError(f"it holds only rasters. {RASTER}")
    return alias


def _address(path: PurePath) -> str:
    """SQLite takes no host in an address, so that of a UNC path goes in the path."""
    absolute = "/" * path.drive.endswith(":") + path.as_posix()
    return f"file://{quote(os.fsencode(absolute), '/:')}?immutable=1"


def _query(path: Path, select: str) -> list[str] | None:
    """The first column of the answer, or None on any error. Nothing is locked or made."""
    try:
        with closing(sqlite3.connect(_address(path), uri=True)) as database:
            return [str(row[0]) for row in database.execute(select)]
    except sqlite3.Error:
        return None


def is_one(path: Path) -> bool:
    return path.exists() and _query(path, "SELECT table_name FROM gpkg_contents") is not None


def _tables(path: Path) -> list[str]:
    """The user's tables and views. One made with plain SQL is in no list of the format's."""
    names = _query(path, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    return [name for name in names or () if not name.lower().startswith(RESERVED)]


def layers(request: Request) -> dict[str, bool]:
    return gdal.layers(_private(request), request)


def read(request: Request) -> Iterator[Dataset]:
    path, missing = _private(request), 0
    info = gdal.layer_info(path, request)
    among = _indexed(path, info, request)
    key, table = _quoted(info["fid_column"]), _quoted(str(request.layer))
    # GDAL trusts the count that it stored, which other programs may leave as it was. It then makes
    # up rows, or tells of too few.
    if not among and _query(path, f"SELECT count(*) FROM {table}") not in (
        None,
        [str(info["features"])],
    ):
        path = _private(request, recount=True)
        info = gdal.layer_info(path, request)
    ends = f"SELECT min({key}) FROM {table} UNION ALL SELECT max({key}) FROM {table}"
    counts = among and _query(path, ends) == ["1", str(info["features"])]  # so none need be read
    for data in gdal.read(path, request, info, fids=not counts, among=among, first_id=1):
        missing += 0 if data.wkb is None else data.wkb.null_count
        yield data
    # GDAL gives null for a geometry whose header it cannot read.
    if missing and (lost := missing - _count_nulls(path, request, missing)) > 0:
        raise ReadError(f"the geometry of {counted(lost, 'feature')} is damaged. Export it again")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _indexed(path: Path, info: gdal.LayerInfo, request: Request) -> dict[str, str] | None:
    """A filter for the rows that its R-tree finds. GDAL's own would not keep their order."""
    tree = _quoted(f"rtree_{request.layer}_{info['geometry_name']}")
    box = gdal.indexed_box(info, request)
    if box is None or not _query(path, f"SELECT id FROM {tree} LIMIT 1"):
        return None
    test = "maxx >= {} AND maxy >= {} AND minx <= {} AND miny <= {}".format(*box)
    return {"where": f"{_quoted(info['fid_column'])} IN (SELECT id FROM {tree} WHERE {test})"}


def _count_nulls(path: Path, request: Request, default: int) -> int:
    """How many rows have no geometry at all. A view may need functions that only GDAL has."""
    layer, rows = str(request.layer), request.rows
    limit = f"LIMIT {len(rows)} OFFSET {rows.start}" if rows else ""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
        for (column,) in database.execute(query, [layer]).fetchall():
            shapes = f"SELECT {_quoted(column)} AS shape FROM {_quoted(layer)} {limit}"
            query = f"SELECT count(*) FROM ({shapes}) WHERE shape IS NULL"
            return int(database.execute(query).fetchone()[0])
    return default


def check_target(path: Path, layer: str | None, default: str, overwrite: bool) -> None:
    """Raise unless a layer may be written into the file that is there."""
    if _journals(path):
        raise WriteError("another program has it open, with unsaved changes. Close it there first")
    if is_one(path):
        _layer_to_write(path, layer, default, overwrite)
        return
    with path.open("rb") as file:
        if file.read(100).startswith(registry.GEOPACKAGE.magic):
            raise WriteError("it is damaged, so its other layers cannot be kept. Move it away")
    if not overwrite:
        raise WriteError("it exists, and is no GeoPackage. Use --overwrite to replace it")


def _allowed(layer: str) -> str:
    return f"layer_{layer}" if layer.lower().startswith(RESERVED) else layer


def _layer_to_write(path: Path, layer: str | None, default: str, overwrite: bool) -> str:
    """The name to write under. With no `layer`, no old copy may stay beside the new one."""
    tables, wanted = _tables(path), layer or default
    in_the_way = [name for name in tables if name.lower() == _allowed(wanted).lower()]
    if not layer and not in_the_way:
        in_the_way = [name for name in tables if name not in QGIS_TABLES]
    name = in_the_way[0] if len(in_the_way) == 1 else _allowed(wanted)
    others = _query(path, "SELECT lower(name) FROM sqlite_master WHERE type IN ('view', 'index')")
    if name.lower() in (others or ()):
        raise WriteError(f"{name!r} is a view or an index in it. Give the layer another name")
    if not in_the_way:
        return wanted
    if len(in_the_way) > 1:
        raise WriteError(
            f"it has {len(in_the_way)} layers: {first_few(in_the_way, 30)}. Name the one to "
            "replace or add with --to-layer (layer= in write), or delete the file first"
        )
    if not overwrite:
        raise WriteError(f"its layer {layer or name!r} exists. Use --overwrite to replace it")
    return name


@contextmanager
def updated(
    target: Path, layer: str | None, default: str, overwrite: bool
) -> Iterator[tuple[Path, str]]:
    """A copy of a GeoPackage and the layer to write. It becomes the file if the block ends well.

    A rename would go behind the back of any program that holds the file open, and that program's
    next edit would wreck it. So the file is locked throughout, and changed in one transaction.
    """
    try:
        with closing(sqlite3.connect(target, PATIENCE)) as file, draft_folder(target) as folder:
            file.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            with closing(sqlite3.connect(draft := folder / "draft.gpkg")) as copy:
                file.backup(copy)
            layer, before = _layer_to_write(draft, layer, default, overwrite), _tables(draft)
            yield draft, layer
            # pyogrio starts a new file where GDAL cannot open the old one for features.
            if lost := sorted(set(before) - set(_tables(draft))):
                raise WriteError(f"{first_few(lost)} in it would be lost. Write to another file")
            with closing(sqlite3.connect(draft)) as copy:
                if layer in before:  # its old rows are still in the file's free pages
                    copy.execute("VACUUM")
                copy.backup(file)
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise WriteError(IN_USE) from None
        raise WriteError(
            f"it could not be written ({error}). Check that it is sound, and that the disk has room"
        ) from None


class _RowIds:
    """Whether the source's own ids would read back in place, as row ids."""

    def __init__(self) -> None:
        self._last, self._length, self._rise = 0, 0, True

    def see(self, data: Dataset) -> None:
        self._length += data.length
        if not (data.id and data.id.lower() == "fid" and data.id == next(iter(data.columns), None)):
            self._rise = False
        elif self._rise and len(ids := np.asarray(data.columns[data.id].values)):
            self._rise = ids.dtype == np.int64 and bool(np.diff(ids, prepend=self._last).min() > 0)
            self._last = ids[-1]

    def column(self, data: Dataset, taken: list[str]) -> str:
        return str(data.id) if self._rise and self._last > self._length else unused("fid", taken)


def write(batches: Iterator[Dataset], job: Job) -> None:
    """A layer's types depend on all its rows, so those wait in a spool."""
    if (layer := _allowed(job.layer)) != job.layer:
        job.changes.append(f"the layer is called {layer!r}, since its own name is reserved")
    table, ids, codes = gdal_write.FlatTable(job), _RowIds(), set[int]()
    with Spool() as spool:
        for data in batches:
            if len(data.columns) > MOST_COLUMNS:
                raise WriteError(
                    f"a GeoPackage holds {MOST_COLUMNS:,} columns at most. Use .parquet"
                )
            table.see(data)
            ids.see(data)
            if data.geometry is not None:
                data = replace(data, geometry=None, wkb=to_wkb(data.geometry))
            codes |= set() if data.wkb is None else type_codes(data.wkb)
            spool.append(data)
        metadata, names = table.notes(data), list(table.stored.values())
        gdal_write.write(
            job,
            ((table.arrays(each), each.wkb) for each in spool),
            data.crs,
            driver="GPKG",
            layer=layer,
            geometry_type=None if data.wkb is None else gdal_write.layer_type(codes),
            layer_metadata=metadata,
            layer_options={"FID": ids.column(data, names), "GEOMETRY_NAME": unused("geom", names)},
        )
