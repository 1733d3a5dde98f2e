"""Writing CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from geoquad._threads import spans
from geoquad.io.columns import as_text, is_number, plain_typed, to_values
from geoquad.io.dataset import BATCH, Column, Dataset
from geoquad.io.formats.csv.sheet import LONGEST_CELL, SHORTEN, sheets, too_long
from geoquad.io.job import Job

# A spreadsheet runs such text as a formula, unless an apostrophe comes first. Text that has
# apostrophes there already gets one more, so that the reader can always take one off.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
# A spreadsheet may split at any of these, whichever the file uses.
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
CUT_SHORT = (
    f"Excel will break a cell of over {LONGEST_CELL:,} characters in {{features}}. {SHORTEN}"
)


def write(batches: Iterator[Dataset], job: Job, separator: str = ",") -> None:
    with job.opened() as file:
        for number, data in enumerate(sheets(batches, job, "CSV", _printable)):
            if not number:
                header = separator.join(map(_text, data.columns)) + "\n"
                file.write(header.encode("utf-8-sig" if job.bom else "utf-8"))
            if job.final or job.bom:  # what goes down a pipe is for a program
                long = np.any([too_long(each) for each in data.columns.values()], axis=0)
                job.features.add(CUT_SHORT, data.positions(long))
            for rows in spans(data.length, BATCH):
                cells = [_cells(column, rows) for column in data.columns.values()]
                lines = ((separator.join(row) or '""') + "\n" for row in zip(*cells, strict=True))
                file.write("".join(lines).encode())


def write_tabs(batches: Iterator[Dataset], job: Job) -> None:
    write(batches, job, "\t")


def _printable(column: Column) -> Column:
    column = plain_typed(column)
    kind = column.values.type
    keeps = is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)
    return column if keeps else as_text(column)


def _cells(column: Column, rows: slice) -> list[str]:
    if column.json:
        # A bare number or boolean in a mixed column is no formula, and stays what it is.
        pairs = zip(to_values(column, rows), column.values[rows].to_pylist(), strict=True)
        cells = ((x, x if type(x) is str else text) for x, text in pairs)
        return [text if type(x) in (int, float) else _text(text) for x, text in cells]
    values, kind = to_values(column, rows), column.values.type
    if pa.types.is_boolean(kind):
        return ["" if each is None else "true" if each else "false" for each in values]
    if is_number(kind) or pa.types.is_decimal(kind):
        return ["" if each is None or each != each else str(each) for each in values]
    return [_text(each) for each in values]


def _text(text: str | None) -> str:
    if not text:
        return ""
    if FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
