"""Excel workbooks, read by calamine. A cell keeps its type, and a sheet is laid out as a CSV is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook

from geoquad.errors import GeoquadError, ReadError
from geoquad.io.columns import EXACT_INTEGERS, from_values
from geoquad.io.dataset import Column, Dataset, Request, damaged, named_columns
from geoquad.io.files import input_limits
from geoquad.io.files.archives import unpacked, unpacking
from geoquad.io.formats.csv.coordinates import Axes
from geoquad.io.formats.csv.geometry import parse_geometries
from geoquad.io.formats.csv.layout import SAMPLE, Row, find
from geoquad.io.formats.csv.values import (
    NO_VALUE,
    NULLED,
    NUMBERS,
    SEPARATED,
    full_matches,
    known,
    warn_of_columns,
)
from geoquad.io.wkb import set_points

Cell = str | int | float | bool | date | time | timedelta  # an empty one is ""
FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^>]*\s)?r=["']([A-Z]{1,3})(\d{1,9})[^>]*(?<!/)>""")
ERROR_CELL = re.compile(rb"""([<:]c\s(?:[^>]*\s)?t=["'])e(?=["'])""")
NUMERIC = "|".join([*NUMBERS.values(), SEPARATED])
MIXED = "numbers that are stored as text, among others that are not, were kept as text"


def layers(request: Request) -> dict[str, bool]:
    """The sheets that have a geometry; or if none has, those that have anything."""
    filled, placed = [], []
    for _, content in _members(request.path):
        _check_size(content)
    with _opened(request.path) as book:
        for name in book.sheet_names:
            if sample := _as_text(list(islice(_rows(book, name), SAMPLE))):
                filled.append(name)
                with suppress(GeoquadError):
                    find({",": sample}, request.geometry_columns)
                    placed.append(name)
    return dict.fromkeys(placed or filled, True)


def read(request: Request) -> Iterator[Dataset]:
    with _opened(_with_errors_as_text(request)) as book:
        rows = list(_rows(book, str(request.layer)))
    layout = find({",": (sample := _as_text(rows[:SAMPLE]))}, request.geometry_columns)
    layout.warn_of_rows_above(sample, request)
    headings, body = layout.headings, [row for row in rows if row[0] > layout.header[0]]
    data = Dataset(len(body), {}, None, default="lon/lat if it fits")
    arrays, columns, remarks = [], [], []
    for k, name in enumerate(layout.names):
        cells = [row[k] for _, row in body]
        if k in layout.geometry:
            arrays.append(pa.array([str(cell) for cell in cells], pa.large_string()))
            continue
        column, remark = _column(cells)
        arrays.append(column.values)
        if headings[k] or column.values.null_count < len(body):
            columns.append(column)
            remarks.append((name, remark))

    def place(row: int) -> str:
        return f"row {body[row][0]}"

    if len(layout.geometry) == 2:
        axes = Axes(headings, layout.geometry)
        set_points(data, axes.coordinates(data, arrays, place, request))
    else:
        data.geometry, data.crs = parse_geometries(arrays[layout.geometry[0]], place, request)
    warn_of_columns([each for each in remarks if request.wants(each[0])], request)
    data.columns = named_columns([name for name, _ in remarks], columns, request)
    yield data


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    with unpacking(), ZipFile(path) as book:
        entries = book.infolist()
        input_limits.check_expansion(sum(x.file_size for x in entries), path.stat().st_size)
        for entry in entries:
            with unpacked(book, entry) as stream:
                yield entry.filename, stream.read()


def _check_size(sheet: bytes) -> None:
    """Calamine lays out a sheet's whole rectangle, and ends the process if that cannot fit."""
    count, letters, height = 0, b"", 0
    for found in FILLED_CELL.finditer(sheet):
        count, height = count + 1, max(height, int(found[2]))
        letters = max(letters, found[1].rjust(3))
    width = sum((x - ord("@")) * 26**k for k, x in enumerate(letters.strip()[::-1]))
    if width * height > max(input_limits.SPARSE_SHEET_CELLS, 100 * count):
        raise ReadError(
            f"a sheet reaches to {letters.strip().decode()}{height} and is over 99% empty, which "
            "is past the limit. Delete the stray cells far from its table"
        )


def _with_errors_as_text(request: Request) -> Path:
    """A copy in which a cell such as #DIV/0! is text. Calamine would give it as an empty one."""
    path = request.private_path(".xlsx")
    with ZipFile(path, "w") as copy:
        for name, content in _members(request.path):
            copy.writestr(name, ERROR_CELL.sub(rb"\1str", content))
    return path


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        raise damaged(error) from None


def _rows(book: CalamineWorkbook, name: str) -> Iterator[tuple[int, list[Cell]]]:
    """The rows that are not empty, each with its number."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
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
    elif kinds & {int, float} and pc.any(full_matches(known(pa.array(texts)), NUMERIC)).as_py():
        remark = MIXED
    if kinds == {date, datetime}:  # calamine gives midnight as a date
        values = [datetime.combine(x, time()) if type(x) is date else x for x in values]
    return replace(from_values(values), whole=False), remark
