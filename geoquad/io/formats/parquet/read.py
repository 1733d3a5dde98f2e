"""Reading GeoParquet, through pyarrow."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import compress, groupby
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geoquad._arrays import Floats, Ints, Mask, offsets
from geoquad._threads import usable_cores
from geoquad.crs.range import extent_of
from geoquad.io import jsontext
from geoquad.io.dataset import BATCH, Dataset, JsonObject, Request, Skipped, batch_rows, damaged
from geoquad.io.formats.arrow import (
    DEFAULT_CRS,
    SIDES,
    SchemaLayout,
    covering_of,
    crs_described,
    geo_metadata,
    geoarrow_columns,
)
from geoquad.io.metadata import NOTES_KEY

# With a buffer, a row group is read a page at a time, however large it is.
BUFFER, REMOTE_BUFFER = 2**20, 2**23
FEW_CORES = 4  # with no more, the work on the batches takes them all, and Arrow's threads only cost


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, TypeError, AttributeError) as error:
        raise damaged(str(error).strip()) from None


def read(request: Request) -> Iterator[Dataset]:
    """The first batch tells of the row groups that `request.choose` left out."""
    with request.stream() if request.stream else request.path.open("rb") as stream, _reading():
        buffer = REMOTE_BUFFER if request.stream else BUFFER
        file = pq.ParquetFile(stream, buffer_size=buffer, pre_buffer=False)

        def sample(name: str) -> pa.ChunkedArray:
            batch = next(file.iter_batches(BATCH, columns=[name]), None)
            return pa.chunked_array([batch[0]] if batch else [], schema.field(name).type)

        schema, about = file.schema_arrow, file.metadata
        typed = _native_columns(file) or geoarrow_columns(schema)
        layout = SchemaLayout(schema, about.metadata or {}, request, sample, typed, about.num_rows)
        groups = RowGroups(about, layout)
        chosen = request.choose(groups) if request.choose else np.ones(len(groups.rows), bool)
        skipped, left_out = None, ~chosen
        if (rows_asked := request.rows) is not None:
            asked = np.array([x in rows_asked for x in offsets(groups.rows)[:-1].tolist()], bool)
            chosen, left_out = chosen & asked, left_out & asked
        if left_out.any():
            types = frozenset(layout.about.get("geometry_types") or ())
            rows, extent = int(groups.rows[left_out].sum()), extent_of(groups.boxes[left_out])
            skipped = Skipped(rows, extent, types, groups.with_nulls(left_out))
        for data in _batches(file, groups, np.flatnonzero(chosen & (groups.rows > 0))):
            data.skipped, skipped = skipped, None
            yield data


def outline(file: IO[bytes]) -> tuple[int, bytes]:
    """Its number of rows, and bytes that are the same for files of the same columns and CRS."""
    with _reading():
        about = pq.read_metadata(file)
        metadata = about.metadata or {}
        geo = geo_metadata(metadata)
        for column in geo.get("columns", {}).values():
            column.update(bbox=None, geometry_types=None)
        schema = about.schema.to_arrow_schema().remove_metadata().serialize().to_pybytes()
        return about.num_rows, schema + jsontext.dumps(geo) + metadata.get(NOTES_KEY.encode(), b"")


def _batches(file: pq.ParquetFile, groups: "RowGroups", chosen: Ints) -> Iterator[Dataset]:
    layout, starts = groups.layout, offsets(groups.rows)
    if not len(chosen):
        yield groups.empty
    for _, pairs in groupby(enumerate(chosen.tolist()), lambda pair: pair[1] - pair[0]):
        run = [group for _, group in pairs]  # neighbours, so that a batch's rows count up
        rows = min(batch_rows(int(groups.rows[k]), int(groups.sizes[k])) for k in run)
        first = int(starts[run[0]])
        threaded = usable_cores() > FEW_CORES
        for batch in file.iter_batches(rows, run, layout.wanted, use_threads=threaded):
            yield layout.dataset(pa.Table.from_batches([batch]), first)
            first += len(batch)


class RowGroups:
    """What a file's footer says of each row group."""

    def __init__(self, about: pq.FileMetaData, layout: SchemaLayout) -> None:
        self.layout, self._groups = layout, [*map(about.row_group, range(about.num_row_groups))]
        self._places = {about.schema.column(k).path: k for k in range(about.num_columns)}
        self.rows: Ints = np.array([group.num_rows for group in self._groups], np.int64)

    @cached_property
    def empty(self) -> Dataset:
        """The file's columns and CRS."""
        return self.layout.empty()

    @cached_property
    def sizes(self) -> Ints:
        """The unpacked bytes of the columns that are wanted."""
        wanted = set(self.layout.wanted or self._places)
        places = [k for x, k in self._places.items() if {x, x.partition(".")[0]} & wanted]
        chunks = (map(group.column, places) for group in self._groups)
        # A dictionary or differences store a value in less than the 8 bytes that it will take.
        sizes = (sum(max(x.total_uncompressed_size, 8 * x.num_values) for x in y) for y in chunks)
        return np.fromiter(sizes, np.int64)

    @cached_property
    def boxes(self) -> Floats:
        """NaN where that is not known. The file's own `bbox` is not used: it outlives edits."""
        about, primary = self.layout.about, str(self.layout.primary)
        boxes = np.full((len(self.rows), 4), np.nan)
        if (about.get("edges") or "planar") != "planar":  # these bulge past their vertices
            return boxes
        # GeoArrow's native encodings have a column for each axis.
        paths = {x[-1]: x for x in self._places if x.startswith(f"{primary}.")}
        paths = {side: paths.get(side[0], "") for side in SIDES}
        paths |= {side: ".".join(path) for side, path in covering_of(about).items()}
        for box, group in zip(boxes, self._groups, strict=True):
            own = primary in self._places and group.column(self._places[primary]).geo_statistics
            sides = [x for side in SIDES if (x := self._statistics(group, paths[side]))]
            if len(sides) == 4:
                west, south, east, north = sides
                if west.min <= east.min and west.max <= east.max:  # or a row's box wraps round
                    box[:] = west.min, south.min, east.max, north.max
                if west.physical_type == "FLOAT":  # not every writer rounds outwards
                    box += np.abs(np.spacing(box.astype(np.float32))) * [-1, -1, 1, 1]
            elif own:
                box[:] = [np.nan if x is None else x for x in (getattr(own, x) for x in SIDES)]
        boxes[~(boxes[:, :2] <= boxes[:, 2:]).all(axis=1)] = np.nan
        return boxes

    def ranges(self, name: str) -> tuple[pa.Array, pa.Array] | None:
        """A column's least and greatest values, if every row group has them."""
        column = self.empty.columns.get(name)
        if column is None or column.json or name in self.layout.renamed:
            return None
        with suppress(pa.ArrowException, ValueError, OverflowError):
            found = [x for group in self._groups if (x := self._statistics(group, name))]
            if len(found) == len(self._groups):
                kind = column.values.type
                kind = kind.value_type if pa.types.is_dictionary(kind) else kind
                least, most = [x.min for x in found], [x.max for x in found]
                return pa.array(least, kind), pa.array(most, kind)
        return None

    def with_nulls(self, among: Mask) -> frozenset[str]:
        """Which columns of integers or booleans lack a value in some row groups."""
        groups, found = list(compress(self._groups, among)), set()
        for name, column in self.empty.columns.items():
            kind = column.values.type
            if name in self._places and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
                statistics = (group.column(self._places[name]).statistics for group in groups)
                if any(each is not None and each.null_count for each in statistics):
                    found.add(name)
        return frozenset(found)

    def _statistics(self, group: pq.RowGroupMetaData, path: str) -> pq.Statistics | None:
        found = group.column(self._places[path]).statistics if path in self._places else None
        return found if found is not None and found.has_min_max else None


def _native_columns(file: pq.ParquetFile) -> dict[str, JsonObject]:
    """What the `geo` metadata would say of Parquet's own geometry types."""
    columns: dict[str, JsonObject] = {}
    for column in file.schema:
        if str(column.logical_type).lower().startswith(("geometry", "geography")):
            about = jsontext.loads_object(column.logical_type.to_json())
            crs = about.get("crs") or DEFAULT_CRS
            if isinstance(crs, str) and crs.startswith("projjson:"):
                crs = file.metadata.metadata[crs.removeprefix("projjson:").encode()].decode()
            columns[column.name] = {"crs": crs_described(crs)}
            if about["Type"].lower() == "geography":
                columns[column.name]["edges"] = about.get("algorithm", "spherical")
    return columns
