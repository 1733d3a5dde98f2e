"""Reading CSV with a column of WKT, or columns of coordinates."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geoquad._arrays import Ints
from geoquad._threads import spans
from geoquad.crs.identify import crs_name, same_crs
from geoquad.crs.range import impossible_sides
from geoquad.errors import CRSError, ReadError, counted, first_few
from geoquad.io import dataset
from geoquad.io.dataset import Column, Dataset, Request, named_columns
from geoquad.io.files.encoding import as_utf8
from geoquad.io.formats.csv.coordinates import Axes
from geoquad.io.formats.csv.geometry import parse_geometries
from geoquad.io.formats.csv.layout import SAMPLE, SEPARATORS, Row, TableLayout, find, likeliest
from geoquad.io.formats.csv.rows import CsvFile
from geoquad.io.formats.csv.values import (
    NUMBERS,
    ColumnType,
    decimal_mark,
    unescaped,
    warn_of_columns,
)
from geoquad.io.spool import Spool
from geoquad.io.wkb import set_points


def read(request: Request) -> Iterator[Dataset]:
    """A first pass reads the geometry, and finds the columns' types. A second applies them."""
    file, layout = _opened(request)
    headings, geometry = layout.headings, layout.geometry
    axes = Axes(headings, geometry) if len(geometry) == 2 else None
    types = {place: ColumnType() for place in range(len(headings)) if place not in geometry}
    names = unescaped(pa.array(layout.names)).to_pylist()
    first, crs, fits, marks = 0, None, True, set[str]()
    with Spool() as spool:
        for table, lines in _batches(file, layout, request):
            data, xy = Dataset(len(table), {}, None, default="lon/lat if it fits"), None
            here, place = replace(request, first=first), partial(_line, lines)
            if axes:
                xy = axes.coordinates(data, table.columns, place, here)
                marks |= {x for x in NUMBERS.keys() - marks if _holds(table.select(geometry), x)}
            else:
                data.geometry, own = parse_geometries(table.column(geometry[0]), place, here)
                crs = _one_crs(crs, own)
            boxes = shapely.bounds(data.geometry) if xy is None else np.tile(xy, 2)
            fits = fits and not impossible_sides(boxes).any()
            for k, kind in types.items():
                kind.see(table.column(k))
            spool.append(data, (xy, {k: table.column(k) for k in types if request.wants(names[k])}))
            request.progress(first := first + data.length)
        if short := file.short_lines:
            # Where other lines are short too, their writer leaves out the last cells if empty.
            if list(short) == list(lines[-1:]) and not file.ends_in_a_line_break:
                raise ReadError(
                    f"it is cut short: its last line, {short[0]}, lacks cells. Fetch it again; or "
                    "if that line is whole, end it with a line break"
                )
            request.warn(
                f"cells are missing from {counted(len(short), 'line')} ({first_few(short)}), and "
                "were taken to be the last ones, and empty"
            )
        types = {k: kind for k, kind in types.items() if headings[k] or kind.has_text}
        mark = decimal_mark(list(types.values()), marks, layout.separator)
        remarks = [(names[k], x.remark(mark)) for k, x in types.items() if request.wants(names[k])]
        warn_of_columns(remarks, request)
        for data, (xy, cells) in spool.with_extras():
            unread = pa.nulls(data.length, pa.large_string())
            values = [x.typed(cells[k], mark) if k in cells else unread for k, x in types.items()]
            data.columns = named_columns([names[k] for k in types], [*map(Column, values)], request)
            data.crs, data.is_part = crs, len(spool) > 1
            if xy is not None:
                set_points(data, xy)
            if data.default == "lon/lat if it fits" and not fits:
                data.default = "unknown"
            yield data


def _opened(request: Request) -> tuple[CsvFile, TableLayout]:
    path = as_utf8(request)
    files = {separator: CsvFile(path, separator) for separator in SEPARATORS}
    samples: dict[str, list[Row]] = {separator: [] for separator in files}
    for separator, file in files.items():
        with suppress(ReadError):  # it is reported later, if this is the separator
            samples[separator].extend(islice(file.head(), SAMPLE))
    try:
        layout = find(samples, request.geometry_columns)
    except ReadError:
        list(islice(files[likeliest(samples)].head(), SAMPLE))  # a stray quotation mark comes first
        raise
    layout.warn_of_rows_above(samples[layout.separator], request)
    return files[layout.separator], layout


def _batches(
    file: CsvFile, layout: TableLayout, request: Request
) -> Iterator[tuple[pa.Table, Ints]]:
    """At least one table of text, with the line of each row."""
    blocks = file.tables(layout.header)
    if not request.streamed:
        tables, lines = zip(*blocks, strict=True)
        yield pa.concat_tables(tables), np.concatenate(lines)
        return
    count = 0
    for table, numbers in blocks:
        for rows in spans(len(table), dataset.STREAM) if len(table) else ():
            # A slice would carry all of its block's buffers into the spool.
            yield table.take(np.arange(rows.start, rows.stop)), numbers[rows]
        count += len(table)
    if not count:
        yield table, numbers


def _line(lines: Ints, row: int) -> str:
    return f"line {lines[row]}"


def _holds(table: pa.Table, text: str) -> bool:
    return any(pc.any(pc.match_substring(column, text)).as_py() for column in table.columns)


def _one_crs(crs: CRS | None, other: CRS | None) -> CRS | None:
    if crs and other and not same_crs(crs, other):
        raise CRSError(
            f"its rows are in {crs_name(crs)} and {crs_name(other)}. Make a file for each"
        )
    return crs or other
