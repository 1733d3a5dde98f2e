"""Excel workbooks, read by calamine. A cell keeps its type, and a sheet is laid out as a CSV is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import islice
from zipfile import ZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from geoquad.errors import GeoquadError, ReadError
from geoquad.io.columns import EXACT_INTEGERS, from_values
from geoquad.io.dataset import Column, Dataset, Request, named_columns
from geoquad.io.files import input_limits
from geoquad.io.files.archives import checked_members, unpacked, unpacking
from geoquad.io.formats.csv.coordinates import Axes, points
from geoquad.io.formats.csv.geometry import shapes
from geoquad.io.formats.csv.layout import SAMPLE, Row, find
from geoquad.io.formats.csv.values import NO_VALUE, NULLED, warn_of_columns

Cell = str | int | float | bool | date | time | timedelta  # an empty one is ""
FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^>]*\s)?r=["']([A-Z]{1,3})(\d{1,9})[^>]*(?<!/)>""")


def layers(request: Request) -> dict[str, bool]:
    """The sheets that have a geometry; or if none has, those that have anything."""
    _check_size(request)
    filled, placed = [], []
    with _opened(request) as book:
        for name in book.sheet_names:
            if sample := _as_text(list(islice(_rows(book, name), SAMPLE))):
                filled.append(name)
                with suppress(GeoquadError):
                    find({",": sample}, request.placed_by)
                    placed.append(name)
    return dict.fromkeys(placed or filled, True)


def read(request: Request) -> Iterator[Dataset]:
    with _opened(request) as book:
        rows = list(_rows(book, str(request.layer)))
    layout = find({",": (sample := _as_text(rows[:SAMPLE]))}, request.placed_by)
    layout.warn_of_rows_above(sample, request)
    headings, body = layout.headings, [row for row in rows if row[0] > layout.header[0]]
    data = Dataset(len(body), {}, None, default="lon/lat if it fits")
    arrays, columns, remarks = [], [], []
    for k, heading in enumerate(headings):
        cells = [row[k] for _, row in body]
        if k in layout.geometry:
            arrays.append(pa.array([str(cell) for cell in cells], pa.large_string()))
            continue
        column, remark = _column(cells)
        arrays.append(column.values)
        if heading or column.values.null_count < len(body):
            columns.append(column)
            remarks.append((heading or f"column_{k + 1}", remark))

    def place(row: int) -> str:
        return f"row {body[row][0]}"

    if len(layout.geometry) == 2:
        axes = Axes(headings, layout.geometry)
        data.geometry = points(axes.coordinates(data, arrays, place, request))
    else:
        data.geometry, data.crs = shapes(arrays[layout.geometry[0]], place, request)
    warn_of_columns([each for each in remarks if request.wants(each[0])], request)
    data.columns = named_columns([name for name, _ in remarks], columns, request)
    yield data


def _check_size(request: Request) -> None:
    """Calamine lays out a sheet's whole rectangle, and ends the process if that cannot fit."""
    members = checked_members(request.path)
    with unpacking(), ZipFile(request.path) as book:
        for entry in members.values():
            with unpacked(book, entry) as stream:
                content = stream.read()
            count, letters, height = 0, b"", 0
            for found in FILLED_CELL.finditer(content):
                letters = max(letters, found[1].rjust(3))
                count, height = count + 1, max(height, int(found[2]))
            width = sum((x - ord("@")) * 26**k for k, x in enumerate(letters.strip()[::-1]))
            if width * height > max(input_limits.SPARSE_SHEET_CELLS, 100 * count):
                raise ReadError(
                    f"a sheet reaches to {letters.strip().decode()}{height} and is over 99% empty, "
                    "which is past the limit. Delete the stray cells far from its table"
                )


@contextmanager
def _opened(request: Request) -> Iterator[CalamineWorkbook]:
    try:
        with request.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        raise ReadError(f"it is damaged or cut short ({error}). Copy or export it again") from None


def _rows(book: CalamineWorkbook, name: str) -> Iterator[tuple[int, list[Cell]]]:
    """The rows that are not empty, each with its number."""
    sheet = book.get_sheet_by_name(name)
    if sheet.start is None:
        return
    margin: list[Cell] = [""] * sheet.start[1]
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if any(not isinstance(cell, str) or cell.strip() for cell in cells):
            yield number, margin + [_whole(cell) for cell in cells]


def _whole(cell: Cell) -> Cell:
    """A workbook has only one type of number."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= EXACT_INTEGERS:
        return int(cell)
    return cell


def _as_text(rows: list[tuple[int, list[Cell]]]) -> list[Row]:
    return [(number, [str(cell) for cell in cells]) for number, cells in rows]


def _column(cells: list[Cell]) -> tuple[Column, str | None]:
    """A column's values, and what the user should know about them."""
    kinds, remark = set(map(type, cells)) - {str}, None
    texts = {cell.strip().lower() for cell in cells if isinstance(cell, str)}
    values = [None if cell == "" else cell for cell in cells]
    if kinds and texts <= set(NO_VALUE):
        values = [None if isinstance(cell, str) else cell for cell in cells]
        remark = NULLED if any(texts) else None
    if kinds == {date, datetime}:  # calamine gives midnight as a date
        values = [datetime.combine(x, time()) if type(x) is date else x for x in values]
    return replace(from_values(values), whole=False), remark
