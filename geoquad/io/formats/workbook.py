"""Writing an Excel workbook. Each cell is given its type, so no text is taken for a formula."""

import math
import re
import tempfile
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import xlsxwriter

from geoquad.errors import WriteError
from geoquad.io import jsontext
from geoquad.io.columns import as_text, is_json_scalar, plain_typed, to_values
from geoquad.io.dataset import Column, Dataset
from geoquad.io.formats.csv.sheet import LONGEST_CELL, SHORTEN, sheets, too_long
from geoquad.io.job import Job, unwritten
from geoquad.io.spool import Spool

# Excel's limits.
MOST_ROWS, MOST_COLUMNS, LONGEST_NAME = 1_048_575, 16_384, 31  # rows are those below the header
LARGEST_INTEGER = 10**15 - 1
FIRST_DAY = date(1900, 3, 1)  # it takes 1900 for a leap year, and has no earlier one
NOT_IN_A_NAME = re.compile(r"[\[\]:*?/\\\x00-\x1f]")

WIDEST = 40  # letters to a column
FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}


def write(batches: Iterator[Dataset], job: Job) -> None:
    with Spool() as spool, tempfile.TemporaryDirectory(dir=job.path.parent) as folder:
        # All is checked first, since writing is slow.
        for data in sheets(_within_limits(batches), job, "a workbook", _typed):
            if len(data.columns) > MOST_COLUMNS:
                raise WriteError(f"a sheet holds {MOST_COLUMNS:,} columns at most. Use .csv")
            for name, column in data.columns.items():
                for row in too_long(column).nonzero()[0]:
                    raise WriteError(
                        f"{data.feature(row)} has over {LONGEST_CELL:,} characters as its {name}, "
                        f"which a cell cannot hold. {SHORTEN}, or write .csv"
                    )
            spool.append(data)
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(job.path, options)
        _Sheet(book, job).fill(spool)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise unwritten(error) from None


def _within_limits(batches: Iterator[Dataset]) -> Iterator[Dataset]:
    length = 0
    for data in batches:
        if (length := length + data.length) > MOST_ROWS:
            raise WriteError(
                f"a sheet holds {MOST_ROWS:,} rows at most. Write .csv or .parquet, or fewer rows"
            )
        yield data


def _typed(column: Column) -> Column:
    """Times with a zone are text, since Excel knows none."""
    kind = (column := plain_typed(column)).values.type
    is_local = pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and not kind.tz)
    keeps = is_json_scalar(kind) or is_local or pa.types.is_decimal(kind)
    return column if keeps else as_text(column)


class _Sheet:
    def __init__(self, book: xlsxwriter.Workbook, job: Job) -> None:
        name = NOT_IN_A_NAME.sub("_", job.layer)[:LONGEST_NAME].strip("'")
        self._sheet, self._job = book.add_worksheet(name or None), job
        self._bold = book.add_format({"bold": True})
        self._text = book.add_format({"num_format": "@"})  # so that it stays text when it is edited
        self._dates = {kind: book.add_format({"num_format": x}) for kind, x in FORMATS.items()}

    def fill(self, batches: Spool) -> None:
        row = 0
        for number, data in enumerate(batches):
            names, cells = list(data.columns), [to_values(x) for x in data.columns.values()]
            if not number:
                self._head(names, cells)
            for values in zip(*cells, strict=True):
                row += 1
                for place, value in enumerate(values):
                    if value is not None and value == value and not self._put(row, place, value):
                        self._put_text(row, place, str(jsontext.plain(value)), self._text)
                        change = "numbers or dates that Excel cannot hold became text"
                        self._job.note_columns([names[place]], change)

    def _head(self, names: list[str], cells: list[list[object]]) -> None:
        self._sheet.freeze_panes(1, 0)
        for place, name in enumerate(names):
            width = max(len(str(each)) for each in (name, *cells[place][:100]))
            self._sheet.set_column(place, place, min(width + 2, WIDEST))
            self._put_text(0, place, name, self._bold)

    def _put(self, row: int, place: int, value: object) -> bool:
        """False if Excel would change the value."""
        if isinstance(value, str | list | dict):
            text = value if isinstance(value, str) else jsontext.dumps(value).decode()
            self._put_text(row, place, text, self._text)
        elif isinstance(value, bool):
            self._sheet.write_boolean(row, place, value)
        elif isinstance(value, date):
            if value.toordinal() < FIRST_DAY.toordinal():
                return False
            style = self._dates[datetime if isinstance(value, datetime) else date]
            self._sheet.write_datetime(row, place, value, style)
        elif _fits_a_cell(value):
            self._sheet.write_number(row, place, value)
        else:
            return False
        return True

    def _put_text(self, row: int, place: int, text: str, style: xlsxwriter.format.Format) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
            self._sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
        else:
            self._sheet.write_string(row, place, text, style)


def _fits_a_cell(number: object) -> bool:
    if isinstance(number, Decimal):
        return len(number.normalize().as_tuple().digits) <= len(str(LARGEST_INTEGER))
    if isinstance(number, int):
        return abs(number) <= LARGEST_INTEGER
    return isinstance(number, float) and math.isfinite(number)
