"""The door to GDAL, for the binary formats. It only ever sees plain names of files we checked."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
import shapely
from numpy.typing import NDArray

from geoquad.errors import GeoquadError, ReadError, WriteError, counted, first_few
from geoquad.io import georef
from geoquad.io.columns import (
    as_json,
    as_text,
    is_binary,
    is_json_scalar,
    is_text,
    matches,
    simplified,
)
from geoquad.io.dataset import (
    BATCH,
    Batch,
    Column,
    Dataset,
    Job,
    Request,
    feature_at,
    named_columns,
    unused,
)
from geoquad.io.metadata import BECAME_JSON, NOTES_KEY, note_lost_members, notes_for, restore_notes
from geoquad.io.wkb import COLLECTION, from_wkb, to_wkb, type_names

FAILURES = (
    pyogrio.errors.DataSourceError,
    pyogrio.errors.DataLayerError,
    pyogrio._err.CPLE_BaseError,
    pa.ArrowException,
    OSError,
)
# What libraries remark on that is no news: M values do come through Arrow, and we see to the CRS.
NO_NEWS = re.compile(r"Measured \(M\)|'crs' was not|Sub-geometry|Non closed ring|non-conformant")
ANY_TYPE_WITH_Z = 0x80000000  # GDAL's wkbUnknown, with its flag for 2.5D
MEASURED = {(False, False): "{}", (True, False): "{} Z", (True, True): "Measured 3D {}"}


def plain_name(path: Path, suffix: str, request: Request, copy: bool = False) -> Path:
    """The file under a name in which pyogrio finds no archive, address or query."""
    alias = Path(tempfile.mkdtemp(dir=request.scratch)) / f"data{suffix}"
    link(path, alias, copy)
    return alias


def link(path: Path, alias: Path, copy: bool = False) -> None:
    if not copy:
        try:
            return alias.symlink_to(path, path.is_dir())
        except OSError:  # Windows lets few users make links
            pass
    if path.is_dir():
        shutil.copytree(path, alias)
    else:
        shutil.copyfile(path, alias)


@contextmanager
def _guarded(failure: Callable[[str], GeoquadError], tell: Callable[[str], None]) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        warnings.filterwarnings("ignore", NO_NEWS.pattern)
        try:
            yield
        except FAILURES as error:
            cause = re.sub(r"\S*geoquad-\S*", "the file", str(error).split(";")[0])
            raise failure(cause.strip(" .\n")[:200]) from None
    remarks = dict.fromkeys(str(each.message).strip(" .\n") for each in caught)
    if news := [each for each in remarks if not NO_NEWS.search(each)]:
        tell(f"GDAL says: {first_few(news, 3)}")


@contextmanager
def configured(option: str, value: Any) -> Iterator[None]:
    before = pyogrio.get_gdal_config_option(option)
    pyogrio.set_gdal_config_options({option: value})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({option: before})


@contextmanager
def reading(request: Request) -> Iterator[None]:
    def failure(cause: str) -> GeoquadError:
        return ReadError(f"it is damaged or cut short ({cause}). Copy or export it again")

    # pyogrio refuses a layer of mixed types with Z, only because its table has no name for that.
    getattr(pyogrio._geometry, "GEOMETRY_TYPES", {}).setdefault(ANY_TYPE_WITH_Z, "Unknown")
    with _guarded(failure, request.warn):
        yield


def layers(path: Path, request: Request) -> dict[str, bool]:
    with reading(request):
        return {name: kind is not None for name, kind in pyogrio.list_layers(path)}


def read(path: Path, request: Request, fids: bool = False) -> Dataset:
    """One layer. With `fids`, row ids that do more than count from 1 become a column."""
    with reading(request):
        info = pyogrio.read_info(path, layer=request.layer)
        options = {"layer": request.layer, "return_fids": fids, "batch_size": BATCH}
        with pyogrio.open_arrow(path, use_pyarrow=True, **options) as (_, stream):
            table = pa.Table.from_batches(list(stream), stream.schema)
        table.validate(full=True)
    _check_count(info, table.num_rows)
    counts = fids and np.array_equal(table.column(0), np.arange(1, table.num_rows + 1))
    data, wkb = _dataset(table, info, request, fids, counts)
    if wkb is not None:
        data.geometry = _geometry(wkb, path, request)
    return data


def batches(path: Path, request: Request, fids: bool = False) -> Iterator[Batch]:
    """What `read` gives, a batch at a time."""
    with reading(request):
        info = pyogrio.read_info(path, layer=request.layer)
    if info["geometry_type"] is None:
        raise ReadError("it is a plain table, with no geometry. Choose a layer with --layer")
    counts, first = fids, 0
    for table in _tables(path, request, fids, columns=[], read_geometry=False) if fids else ():
        counts &= np.array_equal(table.column(0), np.arange(len(table)) + first + 1)
        first += len(table)
    first = 0
    for table in _tables(path, request, fids):
        data, wkb = _dataset(table, info, request, fids, counts)
        yield Batch(data, _straightened(_unwrapped(wkb), path, request, first), request.name, first)
        first += len(table)
    _check_count(info, first)


def _tables(path: Path, request: Request, fids: bool, **options: Any) -> Iterator[Any]:
    """At least one table. The guard is dropped between them, lest it take the caller's warnings."""
    options |= {"layer": request.layer, "return_fids": fids, "batch_size": BATCH}
    with ExitStack() as stack:
        with reading(request):
            _, stream = stack.enter_context(pyogrio.open_arrow(path, use_pyarrow=True, **options))
        for turn in count():
            with reading(request):
                table = pa.Table.from_batches(list(islice(stream, 1)), stream.schema)
                table.validate(full=True)
            if turn and not len(table):
                return
            yield table


def _straightened(wkb: Any, path: Path, request: Request, first: int) -> Any:
    """WKB without curves or surfaces, which Shapely cannot read."""
    import pyarrow.compute as pc

    heads = pc.binary_slice(wkb, 0, 5).drop_null().unique().to_pylist()
    codes = [int.from_bytes(head[1:], "little" if head[:1] == b"\1" else "big") for head in heads]
    if all((code & 0xFFFF) % 1000 <= COLLECTION for code in codes):
        return wkb
    rows = {"skip_features": first, "max_features": len(wkb)}
    with reading(request):
        encoded = pyogrio.raw.read(path, layer=request.layer, columns=[], **rows)[2]
    straight = pa.array(encoded, pa.large_binary())
    if len(lost := np.flatnonzero(np.asarray(straight.is_null()) & np.asarray(wkb.is_valid()))):
        raise ReadError(f"{feature_at(first + lost[0])} has a damaged geometry. Mend or remove it")
    request.warn("its curves or surfaces were read as lines and polygons with straight edges")
    return straight


def _check_count(info: dict[str, Any], length: int) -> None:
    if info["features"] > length:
        raise ReadError(
            f"only {length:,} of its {counted(info['features'], 'feature')} can be read, "
            "so it is damaged or cut short. Copy or export it again"
        )


def _dataset(
    table: Any, info: dict[str, Any], request: Request, fids: bool, counts: bool
) -> tuple[Dataset, Any]:
    """The attributes, and the WKB if there is any. With `counts`, row ids only count from 1."""
    data, wkb = Dataset(table.num_rows, {}, None, georef.stated(info["crs"], request)), None
    if data.crs is not None and data.crs.name.lower().startswith("undefined"):
        data.crs = None
    if info["geometry_type"] is not None:
        place = len(info["fields"]) + fids
        wkb, table = table.column(place), table.remove_column(place)
    if counts:
        table = table.remove_column(0)
    elif fids:
        data.id = table.column_names[0]
    columns = [Column(_unwrapped(values)) for values in table.columns]
    data.columns = named_columns(table.column_names, columns, request)
    restore_notes(data, (info["layer_metadata"] or {}).get(NOTES_KEY))
    return data, wkb


def _unwrapped(values: Any) -> Any:
    if isinstance(values.type, pa.BaseExtensionType):
        return pa.chunked_array([each.storage for each in values.chunks], values.type.storage_type)
    return values


def _geometry(values: Any, path: Path, request: Request) -> NDArray[Any]:
    try:
        return from_wkb(_unwrapped(values), request)
    except (NotImplementedError, ReadError):
        # Curves and surfaces: GDAL makes lines and polygons of them, but not on the Arrow route.
        with reading(request):
            encoded = pyogrio.raw.read(path, layer=request.layer, columns=[])[2]
        geometry = from_wkb(pa.array(encoded, pa.large_binary()), request)
    if len(lost := np.flatnonzero(shapely.is_missing(geometry) & np.asarray(values.is_valid()))):
        raise ReadError(f"{feature_at(lost[0])} has a damaged geometry. Mend or remove it")
    request.warn("its curves or surfaces were read as lines and polygons with straight edges")
    return geometry


def layer_type(geometry: NDArray[Any]) -> str:
    """The type that all the geometries have, as pyogrio spells it."""
    present = geometry[~shapely.is_missing(geometry)]
    names = type_names(present)
    z, m = shapely.has_z(present), shapely.has_m(present)
    if len(names) != 1 or z.any() != z.all() or m.any() != m.all():
        return "Unknown"
    return typed(names[0], bool(z.any()), bool(m.any()))


def typed(name: str, z: bool, m: bool) -> str:
    if m and not z:
        return "PointM" if name == "Point" else f"Measured {name}"
    return MEASURED[z, m].format(name)


def flat_table(
    data: Dataset, job: Job, reserved: str | None = None
) -> tuple[dict[str, Any], dict[str, str] | None]:
    """The attributes in types and under names that GDAL keeps, and the notes that undo that."""
    columns, retyped = {}, []
    for name, column in data.columns.items():
        columns[name] = flat = _flat(simplified(column))
        if is_text(flat.values.type) and not flat.json:
            if not is_text(simplified(column).values.type):
                retyped.append(name)
            elif matches(flat.values, r"\x00"):  # GDAL ends text there; JSON escapes it
                columns[name] = as_json(flat)
    stored: dict[str, str] = {}
    taken: set[str] = set()
    for name in columns:
        stored[name] = clean = name.replace("\0", "_") or "unnamed"
        if clean != name or name == reserved or name.casefold() in taken:
            stored[name] = unused(clean, [*columns, *taken])
        taken.add(stored[name].casefold())
    note_lost_members(job, data.feature_members)
    job.note_columns((name for name in columns if columns[name].json), BECAME_JSON)
    job.note_columns(retyped, "values of a type that the format lacks became text")
    job.note_columns((f"{a!r} as {b!r}" for a, b in stored.items() if a != b), "the name differs")
    written = notes_for(data, columns, stored)
    arrays = {stored[name]: column.values for name, column in columns.items()}
    return arrays, {NOTES_KEY: written} if written else None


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
    if is_json_scalar(kind) or is_binary(kind) or pa.types.is_date(kind):
        return column
    return as_text(column)


def write(
    job: Job, arrays: dict[str, Any], geometry: NDArray[Any] | None, crs: Any, **options: Any
) -> None:
    """Write one layer to `job.path`, and check that all its rows arrived."""
    arrays = {name: _in_utc(values) for name, values in arrays.items()}
    if geometry is not None:
        options["geometry_name"] = name = unused("wkb_geometry", arrays)
        options["crs"] = None if crs is None else crs.to_wkt()
        arrays[name] = to_wkb(geometry)
    table = pa.table(arrays)
    interrupts: list[BaseException] = []

    def batches() -> Iterator[Any]:
        # pyogrio holds the GIL throughout, so Ctrl-C can only be seen here, between batches.
        try:
            yield None
            for batch in table.to_batches(BATCH):  # noqa: UP028 (`yield from` defers signals)
                yield batch
        except GeneratorExit:
            raise
        except BaseException as interrupt:
            interrupts.append(interrupt)
            raise OSError("interrupted") from None

    def failure(cause: str) -> GeoquadError:
        return WriteError(f"it could not be written ({cause}). Check that the disk has room")

    started = batches()
    next(started)  # into the `try`, or an early Ctrl-C would be raised outside it and lost
    stream = pa.RecordBatchReader.from_batches(table.schema, started)
    try:
        with _plain_folder(job.path) as path, _guarded(failure, job.changes.append):
            pyogrio.write_arrow(stream, path, **options)
            # GDAL can lose an error that comes only as the file is closed.
            if not _is_whole(path, table.num_rows, geometry is not None, options):
                raise failure("not all of it arrived")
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


def _in_utc(values: Any) -> Any:
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.cast(pa.timestamp(values.type.unit, "UTC"))
    return values


@contextmanager
def _plain_folder(path: Path) -> Iterator[Path]:
    """Another place to write, if pyogrio would read `!` or `;` in this one as more than a name."""
    if pyogrio.util.vsi_path(str(path)) == str(path) and str(path).isprintable():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="geoquad-") as folder:
        if path.exists():
            shutil.move(path, folder)
        yield Path(folder) / path.name
        for each in Path(folder).iterdir():
            shutil.move(each, path.parent)
