"""Writing a layer through GDAL, in types and under names that it keeps."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
from pyproj import CRS

from geoquad.io.columns import (
    as_json,
    as_text,
    is_binary,
    is_json_scalar,
    is_text,
    matches,
    plain_typed,
)
from geoquad.io.dataset import BATCH, ArrowArray, Column, Dataset, unused
from geoquad.io.formats.gdal import guarded
from geoquad.io.job import Job, unwritten
from geoquad.io.metadata import BECAME_JSON, NOTES_KEY, note_lost_members, notes_for
from geoquad.io.wkb import WKB_NAMES

MEASURED = {(False, False): "{}", (True, False): "{} Z", (True, True): "Measured 3D {}"}

Piece = tuple[dict[str, ArrowArray], ArrowArray | None]  # some rows' attributes, and their WKB


def layer_type(codes: set[int]) -> str:
    """The type that all have, as pyogrio spells it, from their codes in ISO's WKB."""
    if len(codes) != 1:
        return "Unknown"
    axes, kind = divmod(min(codes), 1000)
    return typed(WKB_NAMES[kind], z=axes in (1, 3), m=axes > 1)


def typed(name: str, z: bool, m: bool) -> str:
    if m and not z:
        return "PointM" if name == "Point" else f"Measured {name}"
    return MEASURED[z, m].format(name)


class FlatTable:
    """Is shown every batch's attributes. It then gives them types and names that all can have."""

    def __init__(self, job: Job, reserved: str | None = None) -> None:
        self._job, self._reserved = job, reserved
        self._forms: dict[str, set[tuple[pa.DataType, bool]]] = {}
        self.stored: dict[str, str] = {}  # the name under which each is written

    def see(self, data: Dataset) -> None:
        for name, column in data.columns.items():
            flat = _flat(plain_typed(column))
            self._forms.setdefault(name, set()).add((flat.values.type, flat.json))

    def notes(self, last: Dataset) -> dict[str, str] | None:
        """Settles the names, and gives the notes that undo it all."""
        columns, job, taken = self._columns(last), self._job, set[str]()
        for name in columns:
            self.stored[name] = clean = name.replace("\0", "_") or "unnamed"
            if clean != name or name == self._reserved or name.casefold() in taken:
                self.stored[name] = unused(clean, [*columns, *taken])
            taken.add(self.stored[name].casefold())
        texts = [name for name, x in columns.items() if is_text(x.values.type) and not x.json]
        retyped = (x for x in texts if not is_text(plain_typed(last.columns[x]).values.type))
        renamings = (f"{old!r} as {new!r}" for old, new in self.stored.items() if old != new)
        note_lost_members(job, last.feature_members)
        job.note_columns((name for name in columns if columns[name].json), BECAME_JSON)
        job.note_columns(retyped, "values of a type that the format lacks became text")
        job.note_columns(renamings, "the name differs")
        written = notes_for(last, columns, self.stored)
        return {NOTES_KEY: written} if written else None

    def arrays(self, data: Dataset) -> dict[str, ArrowArray]:
        return {self.stored[name]: each.values for name, each in self._columns(data).items()}

    def _columns(self, data: Dataset) -> dict[str, Column]:
        columns = {}
        for name, column in data.columns.items():
            plain = plain_typed(column)
            # Where it has several forms, only some batches have values that the format lacks.
            for_all = as_text if pa.types.is_timestamp(plain.values.type) else as_json
            columns[name] = _flat(plain) if len(self._forms[name]) == 1 else for_all(plain)
        return columns


def _flat(column: Column) -> Column:
    kind = column.values.type
    try:
        if pa.types.is_uint64(kind):
            return replace(column, values=column.values.cast(pa.int64()))
        if pa.types.is_timestamp(kind):
            # GDAL keeps milliseconds. The notes bring back the time zone.
            return replace(column, values=column.values.cast(pa.timestamp("ms", kind.tz)))
    except pa.ArrowInvalid:
        return as_json(column) if pa.types.is_uint64(kind) else as_text(column)
    if is_text(kind) and not column.json and matches(column.values, r"\x00"):
        return as_json(column)  # GDAL ends text there; JSON escapes it
    if is_json_scalar(kind) or is_binary(kind) or pa.types.is_date(kind):
        return column
    return as_text(column)


def write(job: Job, pieces: Iterable[Piece], crs: CRS | None, **options: object) -> None:
    """Write one layer to `job.path`, and check that all its rows arrived."""

    def as_table(arrays: dict[str, ArrowArray], wkb: ArrowArray) -> pa.Table:
        arrays = {name: _in_utc(values) for name, values in arrays.items()}
        if wkb is not None:
            options["geometry_name"] = name = unused("wkb_geometry", arrays)
            arrays[name] = wkb.cast(pa.binary())
        return pa.table(arrays)

    tables = starmap(as_table, pieces)
    first, length = next(tables), 0
    if spatial := "geometry_name" in options:
        options["crs"] = None if crs is None else crs.to_wkt()
    interrupts: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch | None]:
        # pyogrio holds the GIL throughout, so Ctrl-C can only be seen here, between batches.
        nonlocal length
        try:
            yield None
            for table in chain([first], tables):
                for batch in table.to_batches(BATCH):
                    length += len(batch)
                    yield batch
        except GeneratorExit:
            raise
        except BaseException as interrupt:
            interrupts.append(interrupt)
            raise OSError("interrupted") from None

    started = batches()
    next(started)  # into the `try`, or an early Ctrl-C would be raised outside it and lost
    stream = pa.RecordBatchReader.from_batches(first.schema, started)
    try:
        with _plain_folder(job.path) as path, guarded(unwritten, job.changes.append):
            pyogrio.write_arrow(stream, path, **options)
            # GDAL can lose an error that comes only as the file is closed.
            if not _is_whole(path, length, spatial, options):
                raise unwritten("not all of it arrived")
    finally:
        if interrupts:
            raise interrupts[0]


def _is_whole(path: Path, length: int, spatial: bool, options: dict[str, Any]) -> bool:
    info = pyogrio.read_info(path, layer=options.get("layer"))
    needs_index = spatial and options["driver"] == "GPKG"
    return (
        max(info["features"], 0) == length
        and (options.get("layer_metadata") or {}).items() <= (info["layer_metadata"] or {}).items()
        and (info["capabilities"]["fast_spatial_filter"] or not needs_index)
    )


def _in_utc(values: ArrowArray) -> ArrowArray:
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.cast(pa.timestamp(values.type.unit, "UTC"))
    return values


@contextmanager
def _plain_folder(path: Path) -> Iterator[Path]:
    """Another place to write, if pyogrio would read `!` or `;` in this one as more than a name."""
    if not re.search(r"[!;?#]|\.zip", str(path), re.I) and str(path).isprintable():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="geoquad-") as folder:
        if path.exists():
            shutil.move(path, folder)
        yield Path(folder) / path.name
        for each in Path(folder).iterdir():
            shutil.move(each, path.parent)
