"""The door to GDAL, for the binary formats. It only ever sees plain names of files we checked."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
from pyproj import CRS

from geoquad._arrays import Box, Ints
from geoquad._warnings import library_warnings
from geoquad.crs.identify import wgs84
from geoquad.errors import CRSError, GeoquadError, ReadError, counted, first_few
from geoquad.io import georef
from geoquad.io.columns import as_times, filled_out, is_text, matches, storage_of
from geoquad.io.dataset import (
    BATCH,
    ArrowArray,
    Column,
    Dataset,
    Request,
    Skipped,
    concatenated,
    damaged,
    feature_at,
    named_columns,
)
from geoquad.io.files.links import link
from geoquad.io.metadata import NOTES_KEY, needed_columns, restore_notes
from geoquad.io.selection.rows import windows
from geoquad.io.wkb import WKB_COLLECTION, base_types, decode_geometry, from_wkb

# What libraries remark on that is no news: M values do come through Arrow, and we see to the CRS.
NO_NEWS = re.compile(
    r"Measured \(M\)|'crs' was not|Sub-geometry|Non closed ring|non-conformant|winding order"
)
ZONED = r"(Z|:\d\d(\.\d+)?[+-]\d\d:?(\d\d)?)$"
SNIFFED = 1100  # bytes
EXACT_WKB = "geoquad_wkb"  # the column for geometries that a format's own field cannot hold

Address = Path | str  # a plain name, perhaps after a driver's
LayerInfo = dict[str, Any]  # from `pyogrio.read_info`


def plain_name(path: Path, suffix: str, request: Request, copy: bool = False) -> Path:
    """The file under a name in which pyogrio finds no archive, address or query."""
    alias = request.private_path(suffix)
    link(path, alias, copy)
    return alias


def private_text(text: str, lead: str, suffix: str, request: Request) -> Path:
    """A copy of a text, in UTF-8, that no other driver of GDAL's will take for its own.

    Drivers know their files by the first kilobyte, so that holds only `lead`, which we wrote.
    """
    path = request.private_path(suffix)
    path.write_text(lead.ljust(SNIFFED) + text, encoding="utf-8", newline="")
    return path


def sidecars(path: Path) -> dict[str, Path]:
    """The sidecars by suffix, in any letter case. The nearest spelling wins."""
    stem = path.stem.casefold()
    found = [each for each in path.parent.iterdir() if each.stem.casefold() == stem]
    # `Roads.shp` and `roads.shp` are two datasets where the file system tells them apart.
    others = {x.stem for x in found if x.suffix.lower() == path.suffix.lower()} - {path.stem}
    found.sort(key=lambda x: (x.stem == path.stem, x.suffix.isupper() == path.suffix.isupper()))
    parts = {x.suffix.lower(): x for x in found if x.is_file() and x.stem not in others}
    return sidecars(path.resolve()) if len(parts) < 2 and path.is_symlink() else parts


@contextmanager
def guarded(failure: Callable[[str], GeoquadError], tell: Callable[[str], None]) -> Iterator[None]:
    with library_warnings() as caught:
        try:
            yield
        except Exception as error:
            # pyogrio's errors from GDAL share no public base class.
            from_gdal = type(error).__module__.startswith("pyogrio")
            if not (from_gdal or isinstance(error, pa.ArrowException | OSError)):
                raise
            cause = re.sub(r"\S*geoquad-\S*", "the file", str(error).split(";")[0])
            raise failure(cause.strip(" .\n")[:200]) from None
    remarks = dict.fromkeys(each.strip(" .\n") for each in caught)
    if news := [each for each in remarks if not NO_NEWS.search(each)]:
        tell(f"GDAL says: {first_few(news, 3)}")


def reading(request: Request) -> AbstractContextManager[None]:
    return guarded(damaged, request.warn)


def layers(path: Address, request: Request) -> dict[str, bool]:
    with reading(request):
        return {name: kind is not None for name, kind in pyogrio.list_layers(path)}


def layer_info(path: Address, request: Request, **options: str) -> LayerInfo:
    """What GDAL knows of a layer, and the driver's `options`, to read it with."""
    with reading(request):
        return {**pyogrio.read_info(path, layer=request.layer, **options), "options": options}


def crs_of(info: LayerInfo, request: Request) -> CRS | None:
    crs = georef.stated(info["crs"], request)
    return None if crs is None or crs.name.lower().startswith("undefined") else crs


def indexed_box(info: LayerInfo, request: Request) -> Box | None:
    """The request's `bbox`, with a margin for rounding, if the layer's index can find its rows."""
    if request.bbox is None or not info["capabilities"]["fast_spatial_filter"]:
        return None
    if len(windows(request.bbox, crs_of(info, request) or wgs84())) > 1:
        return None
    west, south, east, north = request.bbox
    margin = 1e-6 * max(1, *map(abs, request.bbox))
    return west - margin, south - margin, east + margin, north + margin


def read(
    path: Address,
    request: Request,
    info: LayerInfo,
    fids: bool = False,
    among: Mapping[str, object] | None = None,
    first_id: int = 0,
) -> Iterator[Dataset]:
    """The layer of `info`. With `fids`, row ids that do more than count are a column.

    `among` are pyogrio's options for reading only some rows, in their order. Without `fids`, row
    ids must count from `first_id`.
    """
    notes, names = (info["layer_metadata"] or {}).get(NOTES_KEY), list(info["fields"])
    needed, crs = needed_columns(notes), crs_of(info, request)
    wanted = [x for x in names if request.wants(x) or x in needed or x.startswith(EXACT_WKB)]
    every = len(wanted) == len(names) or len(set(names)) < len(names)
    ids = _row_ids(path, request) if fids else None
    fids = ids is not None and not np.array_equal(ids, np.arange(len(ids)) + 1)
    among = among if ids is None or (np.diff(ids) > 0).all() else None
    asked = range(sys.maxsize) if request.rows is None else request.rows
    times, first = _times(path, request, info, wanted), asked.start
    options = {"columns": None if every else wanted, **info["options"], **(among or {})}
    options |= {"skip_features": first, "return_fids": fids or bool(among)}
    for table in _tables(path, request, **options):
        table = table[: min(asked.stop - first, len(table))]
        rows = np.arange(first, first + len(table))
        if among:
            rows = np.asarray(table[0])
            rows = rows - first_id if ids is None else np.searchsorted(ids, rows)
            table = table if fids else table.remove_column(0)
        for name, values in times.items():
            some = values.take(rows) if among else values[first : first + len(table)]
            table = table.set_column(table.column_names.index(name), name, some)
        data = Dataset(len(table), {}, None, crs, id=table.column_names[0] if fids else None)
        data.rows_in_file = info["features"] if info["features"] > 0 else None
        data.rows = rows if asked.start else None
        if among:
            extent = np.array(info["total_bounds"] or [np.nan] * 4)
            data.rows, data.skipped = rows, Skipped(0, extent, frozenset())
        if info["geometry_type"] is not None:
            place = len(names if every else wanted) + fids
            data.wkb = straightened(storage_of(table.column(place)), request, rows)
            table = table.remove_column(place)
        there = table.column_names if every else [*table.column_names[:fids], *names]
        arrays = table.columns if every else filled_out(table, there)
        data.columns = named_columns(there, [Column(storage_of(x)) for x in arrays], request)
        restore_notes(data, notes)
        yield data
        if (first := first + len(table)) >= asked.stop:
            return
    if info["features"] > first and not among:
        raise ReadError(
            f"only {first:,} of its {counted(info['features'], 'feature')} can be read, "
            "so it is damaged or cut short. Copy or export it again"
        )


def _times(
    path: Address, request: Request, info: LayerInfo, wanted: list[str]
) -> dict[str, ArrowArray]:
    """The columns of times that Arrow gets wrong.

    It drops an offset that is not its column's own, and calls a GeoPackage's local times UTC.
    """
    kinds = dict(zip(info["fields"], info["ogr_types"], strict=True))
    names = [name for name in wanted if kinds[name] == "OFTDateTime" and wanted.count(name) == 1]
    if not names:
        return {}
    only = {"columns": names, "read_geometry": False, "datetime_as_string": True}
    texts = pa.concat_tables(_tables(path, request, False, **only))
    times = {}
    for name in names:
        if not is_text(texts[name].type) or texts[name].null_count == len(texts):
            continue
        is_zoned = matches(texts[name], ZONED)
        if info["driver"] == "GPKG":  # whose own reader heeds offsets
            if not is_zoned:
                with suppress(pa.ArrowInvalid):
                    times[name] = texts[name].cast(pa.timestamp("ms"))
        elif is_zoned:
            times[name] = as_times(Column(texts[name])).values
            if is_text(times[name].type):
                request.warn(f"only some times in {name!r} have a zone, so all were kept as text")
    return times


def _row_ids(path: Address, request: Request) -> Ints:
    tables = _tables(path, request, return_fids=True, columns=[], read_geometry=False)
    return np.concatenate([table.column(0) for table in tables])


def _tables(
    path: Address, request: Request, raw_text: bool = False, **options: object
) -> Iterator[pa.Table]:
    """At least one table. The guard is dropped between them, lest it take the caller's warnings.

    With `raw_text`, text comes as bytes, for the caller to decode.
    """
    options |= {"layer": request.layer, "batch_size": BATCH}
    with ExitStack() as stack:
        with reading(request):
            _, stream = stack.enter_context(pyogrio.open_arrow(path, use_pyarrow=True, **options))
        for turn in count():
            with reading(request):
                table = pa.Table.from_batches(list(islice(stream, 1)), stream.schema)
                table = _as_stored(table, raw_text)
                table.validate(full=True)
            if turn and not len(table):
                return
            yield table


def _as_stored(table: pa.Table, raw_text: bool) -> pa.Table:
    """A column with a coded-value domain comes as labels, indexed by the codes that are stored."""
    for place, (name, values) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_dictionary(values.type):
            codes = pa.chunked_array([x.indices for x in values.chunks], values.type.index_type)
            table = table.set_column(place, name, codes)
        elif raw_text and is_text(values.type):
            table = table.set_column(place, name, values.cast(pa.binary()))
    return table


def straightened(wkb: ArrowArray, request: Request, rows: Ints) -> ArrowArray:
    """WKB without curves or surfaces. GDAL makes lines and polygons of them, but not in Arrow."""
    with suppress(NotImplementedError, ReadError):
        if max(base_types(wkb), default=0) >= WKB_COLLECTION:
            from_wkb(wkb)
        return wkb
    path = request.private_path(".gpkg")
    options = {"geometry_type": "Unknown", "layer_options": {"SPATIAL_INDEX": "NO"}}
    with reading(request):
        pyogrio.write_arrow(pa.table({"wkb": wkb}), path, geometry_name="wkb", **options)
        straight = pa.array(pyogrio.raw.read(path)[2], wkb.type)
    if len(lost := np.flatnonzero(np.asarray(straight.is_null()) & np.asarray(wkb.is_valid()))):
        raise ReadError(f"{feature_at(rows[lost[0]])} has a damaged geometry. Fix or remove it")
    request.warn("its curves or surfaces were read as lines and polygons with straight edges")
    return straight


def read_whole(path: Address, request: Request, raw_text: bool = False, **options: str) -> Dataset:
    """For a text format, where a layer that names no CRS is likely to be in lon/lat."""
    info = layer_info(path, request, **options)
    info["options"] = options | {"raw_text": raw_text}
    data = concatenated(list(read(path, request, info)))
    if data.crs is None:
        decode_geometry(data, request)
    return replace(data, default="lon/lat if it fits")


def check_one_crs(data: Dataset, named: list[str]) -> Dataset:
    """GDAL gives no CRS to a layer whose features are in several of those that its file names."""
    if data.crs is None and len(set(named)) > 1:
        raise CRSError(
            f"its features are in several CRSs ({first_few(dict.fromkeys(named), 3)}). Export it "
            "in one, as with ogr2ogr -t_srs"
        )
    return data
