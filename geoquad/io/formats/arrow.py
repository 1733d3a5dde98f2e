"""Arrow tables as datasets: those of a stream, and those that a Parquet file holds."""

import json
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from geoquad._threads import spans
from geoquad.crs.identify import parse_crs
from geoquad.crs.range import first_misfit, past_a_turn
from geoquad.errors import CRSError, ReadError
from geoquad.io import georef, jsontext
from geoquad.io.columns import filled_out, is_binary, storage_of
from geoquad.io.dataset import (
    Column,
    Dataset,
    JsonObject,
    Request,
    batch_bytes,
    batch_rows,
    feature_at,
    named_columns,
    unused,
)
from geoquad.io.formats.geoarrow import LEVELS, native_as_wkb
from geoquad.io.metadata import NOTES_KEY, needed_columns, renamed_columns, restore_notes
from geoquad.io.wkb import WKB_COLLECTION, base_types, from_wkb, parsed, to_wkb, to_wkt

CARRIED = ("edges", "epoch")  # from one Parquet file to another
SIDES = ("xmin", "ymin", "xmax", "ymax")
WKB_COLUMNS = ("geometry", "geom", "wkb", "wkb_geometry", "geometry_wkb", "the_geom", "shape")
LAST_WKB_TYPE = 17
DEFAULT_CRS = "OGC:CRS84"
SAMPLE = 100  # features that show whether a column is WKB, and whether coordinates are degrees
PANDAS_INDEX = "__index_level_0__"  # where pandas saves an index that has no name

About = JsonObject  # a column's entry in GeoParquet's `geo` metadata, as JSON gave it


class SchemaLayout:
    """What the columns of a schema mean. `sample` gives a column's first values."""

    def __init__(
        self,
        schema: pa.Schema,
        metadata: dict[bytes, bytes],
        request: Request,
        sample: Callable[[str], pa.ChunkedArray],
        typed: dict[str, About],  # the columns whose own type says that they are geometry
        length: int | None = None,
    ) -> None:
        self._schema, self._request = schema, request
        geo = geo_metadata(metadata)
        self._shapes: dict[str, About] = geo.get("columns") or typed or _named_so(schema, sample)
        named = [str(name) for name in request.geometry_columns]
        choices = [*named[: len(named) % 2], geo.get("primary_column")]
        choices += ["geometry", *self._shapes] * (not geo)
        there = self._shapes.keys() & schema.names
        self.primary: str | None = next((name for name in choices if name in there), None)
        self.about = about = self._shapes[self.primary] if self.primary else {}
        self.crs = georef.stated(about.get("crs"), request)
        if self.primary and "crs" not in about:
            self.crs = _omitted_crs(lambda: self._wkb(sample(str(self.primary)), 0), request)
        self._index = _range_index(metadata, schema.names, length)
        self._notes = metadata.get(NOTES_KEY.encode())
        self.renamed = renamed_columns(self._notes)
        needed = {self.primary, PANDAS_INDEX, *needed_columns(self._notes)}
        paths = (path for each in self._shapes.values() for path in covering_of(each).values())
        self._covering = {path[0] for path in paths}
        wanted = [x for x in schema.names if x in needed or request.wants(x)]
        # The columns to read. None is all, as it must be where names repeat.
        self.wanted: list[str] | None = None
        if len(set(schema.names)) == len(schema):
            self.wanted = [name for name in wanted if name not in self._covering]

    def empty(self) -> Dataset:
        return self.dataset(_no_rows(self._schema), 0)

    def dataset(self, table: pa.Table, first: int) -> Dataset:
        """`first` is the position of the table's first row in the whole."""
        names, request = self._schema.names, self._request
        wanted = self.wanted
        arrays = table.columns if wanted is None else filled_out(table.select(wanted), names)
        columns = named_columns(names, list(map(Column, arrays)), request)
        columns = {name: each for name, each in columns.items() if name not in self._covering}
        carried = {key: x for key, x in self.about.items() if key in CARRIED and x}
        rows = np.arange(first, first + len(table))
        data = Dataset(len(table), columns, None, self.crs, parquet=carried, rows=rows)
        self._take_geometry(data, first)
        if index := self._index:
            labels = pa.array(index["start"] + index["step"] * rows)
            data.columns = columns = {index["name"]: Column(labels), **columns}
        if PANDAS_INDEX in columns:
            unnamed = columns.pop(PANDAS_INDEX)
            if not pa.types.is_integer(unnamed.values.type):
                data.columns = {unused("index", columns): unnamed, **columns}
        restore_notes(data, self._notes)
        return data

    def _wkb(self, values: pa.ChunkedArray, first: int) -> pa.ChunkedArray:
        wkb = _as_wkb(values, self.about)
        if max(base_types(wkb), default=0) < WKB_COLLECTION:
            return wkb
        from geoquad.io.formats.gdal import straightened

        return straightened(wkb, self._request, first + np.arange(len(wkb)))

    def _take_geometry(self, data: Dataset, first: int) -> None:
        request = self._request
        for name, about in self._shapes.items():
            if name == self.primary:
                data.wkb = self._wkb(data.columns.pop(name).values, first)
            elif name in data.columns and request.wants(name):
                geometry, _ = from_wkb(_as_wkb(data.columns[name].values, about), first)
                data.columns[name] = Column(to_wkt(geometry))
                request.warn(f"its second geometry column {name!r} was read as WKT text")


def read(request: Request) -> Iterator[Dataset]:
    assert request.stream is not None
    with request.stream() as reader:
        given, tables = reader.schema, in_batches(reader.schema, reader)
        table, first = next(tables), 0
        typed, metadata = geoarrow_columns(given), dict(given.metadata or {})
        if typed:  # which follow a query, where the schema's own metadata may be left behind
            metadata.pop(b"geo", None)
        length = sum(map(len, request.stream())) if b"pandas" in metadata else None
        layout = SchemaLayout(table.schema, metadata, request, lambda x: table[x], typed, length)
        while table is not None:
            yield layout.dataset(table, first)
            first, table = first + len(table), next(tables, None)


def in_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """At least one table, each about a batch in size, in types whose rows Arrow can pick."""
    plain = pa.schema([_without_views(field) for field in schema], schema.metadata)
    held, rows, size, is_first = list[pa.RecordBatch](), 0, 0.0, True
    for batch in batches:
        total = batch_bytes(batch)
        each = total / max(len(batch), 1)
        for span in spans(len(batch), batch_rows(len(batch), total)):
            count = span.stop - span.start
            if rows and rows + count > batch_rows(rows + count, size + count * each):
                yield pa.Table.from_batches(held).cast(plain)
                held, rows, size, is_first = [], 0, 0.0, False
            held.append(batch[span])
            rows, size = rows + count, size + count * each
    if rows:
        yield pa.Table.from_batches(held).cast(plain)
    elif is_first:
        yield _no_rows(plain)


def _no_rows(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _without_views(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_string_view(kind):
        return field.with_type(pa.large_string())
    if pa.types.is_binary_view(kind):
        return field.with_type(pa.large_binary())
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return field.with_type(pa.dictionary(pa.int32(), pa.large_string(), kind.ordered))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct([_without_views(each) for each in kind]))
    if pa.types.is_large_list(kind) or pa.types.is_list(kind):
        of = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return field.with_type(of(_without_views(kind.value_field)))
    return field


def geoarrow_columns(schema: pa.Schema) -> dict[str, About]:
    """What the `geo` metadata would say of GeoArrow's types, be they registered or not."""
    found = {}
    for field in schema:
        notes = field.metadata or {}
        name = notes.get(b"ARROW:extension:name", b"").decode()
        text = notes.get(b"ARROW:extension:metadata")
        if isinstance(field.type, pa.ExtensionType):
            name, text = field.type.extension_name, field.type.__arrow_ext_serialize__()
        family, _, encoding = name.partition(".")
        if family in ("geoarrow", "ogc") and encoding != "box":
            about = json.loads(text or b"{}")
            crs = crs_described(about.get("crs"))
            found[field.name] = {"encoding": encoding, "crs": crs, "edges": about.get("edges")}
    return found


def crs_described(crs: object) -> object:
    """GeoArrow and Parquet may give PROJJSON as text, or a bare SRID."""
    if not isinstance(crs, str):
        return crs
    if crs.startswith("{"):
        return jsontext.loads(crs)
    return f"EPSG:{code}" if (code := crs.removeprefix("srid:")).isdecimal() else crs


def geo_metadata(metadata: dict[bytes, bytes]) -> JsonObject:
    return jsontext.loads_object(metadata.get(b"geo", b"{}"), "its geo metadata")


def covering_of(about: About) -> dict[str, list[str]]:
    """For `xmin` and the other sides, the path of the column that has it for each row."""
    return dict(about.get("covering", {}).get("bbox", {}))


def _named_so(schema: pa.Schema, sample: Callable[[str], pa.ChunkedArray]) -> dict[str, About]:
    """A column of WKB that only its name marks as such."""
    for field in schema:
        may_be = is_binary(field.type) and field.name.lower() in WKB_COLUMNS
        if may_be and all(0 < code <= LAST_WKB_TYPE for code in base_types(sample(field.name))):
            return {field.name: {"crs": None}}
    return {}


def _as_wkb(values: pa.ChunkedArray, about: About) -> pa.ChunkedArray:
    values, encoding = storage_of(values), about.get("encoding", "WKB").lower()
    if encoding == "wkb":
        return values if is_binary(values.type) else values.cast(pa.large_binary())
    if encoding == "wkt":
        return to_wkb(parsed(shapely.from_wkt, values.to_numpy(), feature_at)[0])
    if encoding not in LEVELS:
        raise ReadError(f"its geometry has the encoding {encoding!r}. Export it as WKB")
    return native_as_wkb(values, encoding)


def _omitted_crs(sample: Callable[[], pa.ChunkedArray], request: Request) -> CRS | None:
    """Lon/lat by the standard, but some writers leave out any CRS. None yields to the caller's."""
    if request.has_crs and not request.shares_crs:
        return None
    some = sample().drop_null()[:SAMPLE].to_pylist()
    with np.errstate(invalid="ignore"):
        boxes = shapely.bounds(shapely.from_wkb(some, on_invalid="ignore"))
    misfits = past_a_turn(boxes)
    if 2 * misfits.any(axis=1).sum() <= np.isfinite(boxes[:, 0]).sum():
        return parse_crs(DEFAULT_CRS)
    if not request.has_crs:
        misfit = first_misfit(boxes, misfits)[1]
        raise CRSError(f"it has {misfit}, and no CRS is named. {georef.SAY_WHICH}")
    return None


def _range_index(
    metadata: dict[bytes, bytes], names: list[str], length: int | None
) -> About | None:
    """An index that has a name and only counts is in pandas's metadata, and in no column."""
    for index in json.loads(metadata.get(b"pandas", b"{}")).get("index_columns", ()):
        if isinstance(index, dict) and index.get("name") not in (None, *names):
            whole = len(range(index["start"], index["stop"], index["step"])) == length
            return index | {"name": str(index["name"])} if whole else None
    return None
