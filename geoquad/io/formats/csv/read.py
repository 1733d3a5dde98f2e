"""Reading CSV with a column of WKT, or columns of coordinates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import shapely

from geoquad.crs.identify import crs_name, same_crs
from geoquad.crs.range import impossible_sides
from geoquad.errors import CRSError, ReadError, counted, first_few
from geoquad.io.columns import from_values
from geoquad.io.dataset import Column, Dataset, Request, named_columns
from geoquad.io.files.encoding import as_utf8
from geoquad.io.formats.csv.geometry import take_geometry
from geoquad.io.formats.csv.layout import SEPARATORS, Layout, Row, find, rows
from geoquad.io.formats.csv.values import Witnesses, decimal_mark, typed, unescaped
from geoquad.io.spool import Spool

Cells = list[Sequence[str]]  # by column
CELL_BYTES = 16  # what a cell weighs in a batch, besides its letters


def read(request: Request) -> Iterator[Dataset]:
    with as_utf8(request).open(encoding="utf-8", newline="") as text:
        yield from from_text(text, request)


def from_text(text: IO[str], request: Request, separators: str = SEPARATORS) -> Iterator[Dataset]:
    """A first pass makes the geometry, and finds what decides the types. A second applies them."""
    layout = find(text, request.placed_by, separators)
    remaining = rows(text, layout.separator)
    above = list(islice(remaining, layout.header))
    header = next(remaining)[1]
    if tabular := [line for line, cells in above if sum(map(bool, cells)) >= max(len(header), 3)]:
        request.warn(f"passed over {counted(len(tabular), 'row')} above the header")
    seen, short = [Witnesses() for _ in header], list[int]()
    first, crs, fits = 0, None, True
    with Spool() as spool:
        for body, alone in _batches(remaining, request):
            cells = _squared(header, body, layout.separator, short)
            data = _placed(header, body, cells, layout, replace(request, first=first))
            data.is_part = not alone
            crs = _one_crs(crs, data.crs)
            fits = fits and not impossible_sides(shapely.bounds(data.geometry)).any()
            for witnesses, column in () if alone else zip(seen, cells, strict=True):
                witnesses.add(column)
            spool.append(data, [() if k in layout.geometry else x for k, x in enumerate(cells)])
            request.progress(first := first + data.length)
        if short:
            request.warn(
                f"cells are missing from {counted(len(short), 'line')} ({first_few(short)}), and "
                "were taken to be the last ones, and empty"
            )
        others: Cells = [each.cells for each in seen]
        mark = decimal_mark(cells if alone else others, layout)
        for data, cells in spool.with_extras():
            data.crs, data.columns = crs, _columns(header, cells, others, layout, mark, request)
            if data.default == "lon/lat if it fits" and not fits:
                data.default = "unknown"
            yield data


def _batches(remaining: Iterator[Row], request: Request) -> Iterator[tuple[list[Row], bool]]:
    """At least one batch, and whether it is the only one."""
    if not request.streamed:
        yield list(remaining), True
        return
    body, size, alone = list[Row](), 0, True
    for row in remaining:
        if request.is_full(len(body), size):
            yield body, False
            body, size, alone = [], 0, False
        body.append(row)
        size += sum(map(len, row[1])) + CELL_BYTES * len(row[1])
    yield body, alone


def _placed(
    header: list[str], body: list[Row], cells: Cells, layout: Layout, request: Request
) -> Dataset:
    data = Dataset(len(body), {}, None, default="lon/lat if it fits")
    named, placed = [header[k] for k in layout.geometry], [cells[k] for k in layout.geometry]
    take_geometry(data, named, placed, lambda row: f"line {body[row][0]}", request)
    return data


def _one_crs(crs: Any, other: Any) -> Any:
    if crs and other and not same_crs(crs, other):
        raise CRSError(
            f"its rows are in {crs_name(crs)} and {crs_name(other)}. Make a file for each"
        )
    return crs or other


def _columns(
    header: list[str], cells: Cells, others: Cells, layout: Layout, mark: Any, request: Request
) -> dict[str, Column]:
    """`others` stand for each column's cells in the other batches."""
    names, columns = [], []
    remarks: dict[str, list[str]] = {}
    for place, name in enumerate(header):
        every = [*others[place], *cells[place]]
        if place not in layout.geometry and (name.strip() or any(every)):
            names.append(unescaped(name.strip()) or f"column_{place + 1}")
            values, remark = [None] * len(every), None
            if request.wants(names[-1]):
                values, remark = typed(every, mark)
            columns.append(Column(from_values(values).values[len(others[place]) :]))
            if remark:
                remarks.setdefault(remark, []).append(names[-1])
    for remark, affected in remarks.items():
        request.warn(f"{remark} in {counted(len(affected), 'column')}: {first_few(affected)}")
    return named_columns(names, columns, request)


def _squared(header: list[str], body: list[Row], separator: str, short: list[int]) -> Cells:
    """The lines that have too few cells are added to `short`."""
    width = len(header)
    named = max(place for place, name in enumerate(header) if name.strip()) + 1
    for line, cells in body:
        if len(cells) > width and any(map(str.strip, cells[width:])):
            raise ReadError(
                f"line {line} has {len(cells)} cells, but the header has {width}. Put quotation "
                f"marks around values that contain {separator!r}"
            )
        if len(cells) < named:
            short.append(line)
        cells += [""] * (width - len(cells))
    return [[cells[place] for _, cells in body] for place in range(width)]
