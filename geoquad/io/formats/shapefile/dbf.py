"""A shapefile's table of attributes.

The format is only fixed-width text, and is cut up here. GDAL would read `n/a` among integers as 0,
`1,5` as 1, 31 February as 2 March and long integers as floats, and drop the rows of a short table.
"""

import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

from geoquad._arrays import Mask
from geoquad._threads import spans
from geoquad.errors import ReadError, WriteError, counted, first_few
from geoquad.io import jsontext
from geoquad.io.columns import as_text, from_values, is_number, is_text, plain_typed, to_values
from geoquad.io.dataset import AGAIN, BATCH, Column, Dataset, Request, named_columns
from geoquad.io.formats.shapefile.code_page import Text, decoded
from geoquad.io.job import Job
from geoquad.io.metadata import BECAME_JSON

HEADER = struct.Struct("<4BIHH17xB2x")  # version, date, rows, header size, row size, language
FIELD = struct.Struct("<11sc4xBB14x")  # name, type, width, decimals
NAME_BYTES, TEXT_BYTES, ROW_BYTES, MOST_FIELDS = 10, 254, 65_535, 2046
PLAIN_KINDS = (b"N", b"F", b"L", b"D")  # numbers, truths and dates
TRUTHS = {b"T": True, b"Y": True, b"F": False, b"N": False}


@dataclass(frozen=True)
class Field:
    name: bytes
    kind: bytes
    decimals: int
    cells: list[bytes]
    width: int


def read(path: Path, cpg: str, request: Request) -> tuple[dict[str, Column], Mask]:
    """The columns, and which rows are marked as deleted. `cpg` is the text of that sidecar."""
    fields, deleted, language = _fields(path.read_bytes())
    texts = decoded(_accented(fields), cpg, language, request)
    names = [texts.get(each.name, each.name.decode(errors="replace")) for each in fields]
    columns, untyped, unread = [], [], Column(pa.nulls(len(deleted)))
    for name, field in zip(names, fields, strict=True):
        try:
            columns.append(_column(field, texts) if request.wants(name) else unread)
        except (ValueError, OverflowError):
            columns.append(_column(replace(field, kind=b"C"), texts))
            untyped.append(name)
    if untyped:
        request.warn(
            f"values that don't fit their field's type were read as text: {first_few(untyped)}"
        )
    return named_columns(names, columns, request), deleted


def _fields(content: bytes) -> tuple[list[Field], Mask, int]:
    if len(content) < HEADER.size:
        raise ReadError("its .dbf is cut short in the header. Copy or export it again")
    *_, count, start, size, language = HEADER.unpack_from(content)
    if not size or start < HEADER.size:
        raise ReadError("its .dbf has a damaged header. Copy or export it again")
    if len(content) < start + count * size:
        whole = max(len(content) - start, 0) // size
        raise ReadError(
            f"its .dbf is cut short: it holds {whole:,} of {counted(count, 'row')}. {AGAIN}"
        )
    rows = np.frombuffer(content, np.uint8, count * size, start).reshape(count, size)
    fields, offset = [], 1
    for position in range(HEADER.size, start - FIELD.size + 1, FIELD.size):
        if content[position] == ord("\r"):
            break
        name, kind, width, decimals = FIELD.unpack_from(content, position)
        if not width or offset + width > size:
            raise ReadError("its .dbf has a damaged list of fields. Copy or export it again")
        cells = np.ascontiguousarray(rows[:, offset : offset + width]).view(f"S{width}")[:, 0]
        offset += width
        # Some writers end text with a zero byte, and leave rubbish after it.
        trimmed = [each.partition(b"\0")[0].strip(b" ") for each in cells.tolist()]
        fields.append(Field(name.split(b"\0")[0].strip(), kind.upper(), decimals, trimmed, width))
    return fields, rows[:, 0] == ord("*"), language


def _accented(fields: list[Field]) -> list[Text]:
    found = [Text(x.name, len(x.name) >= NAME_BYTES, None) for x in fields if not x.name.isascii()]
    for field in (each for each in fields if each.kind not in PLAIN_KINDS):
        cells = enumerate(field.cells)
        found += [Text(x, len(x) == field.width, row) for row, x in cells if not x.isascii()]
    return found


def _column(field: Field, texts: dict[bytes, str]) -> Column:
    cells = field.cells
    if field.kind == b"C":
        return from_values([texts.get(x, x.decode(errors="replace")) or None for x in cells])
    if field.kind not in PLAIN_KINDS:
        raise ValueError(field.kind)
    if field.kind == b"L":
        return Column(pa.array([TRUTHS.get(each[:1].upper()) for each in cells], pa.bool_()))
    if field.kind == b"D":
        days = [date.fromisoformat(each.decode()) if each.strip(b"0 ") else None for each in cells]
        return Column(pa.array(days, pa.date32()))
    # A null is blank, or a row of stars.
    cells = [each.strip(b"*\0 ").replace(b",", b".") for each in cells]
    if not field.decimals:
        with suppress(ValueError):
            whole = [int(each) if each else None for each in cells]
            return from_values(whole) if any(cells) else Column(pa.nulls(len(cells), pa.int64()))
    return Column(pa.array([float(each) if each else None for each in cells], pa.float64()))


def write(path: Path, data: Dataset, job: Job) -> None:
    # The format needs at least one field.
    columns = data.columns or {"FID": Column(pa.array(np.arange(data.length)))}
    changes: dict[str, list[str]] = {}
    fields, names = [], _short_names(list(columns))
    for (name, column), short in zip(columns.items(), names, strict=True):
        kind, decimals, cells, changed = _cells(plain_typed(column))
        for row in (row for row, x in enumerate(cells) if len(x) > TEXT_BYTES or b"\0" in x):
            fault = "a zero byte" if b"\0" in cells[row] else f"over {TEXT_BYTES} bytes of text"
            raise WriteError(
                f"{data.feature(row)} has {fault} in the column {name!r}, which a shapefile cannot "
                "hold. Write .gpkg or .parquet, or leave that column out with --columns"
            )
        width = max(max(map(len, cells), default=0), _least_width(kind, decimals))
        fields.append(Field(short.encode(), kind, decimals, cells, width))
        for change in changed + ["the name was changed to fit 10 bytes"] * (short != name):
            changes.setdefault(change, []).append(name if short == name else f"{name} as {short}")
    for change, affected in changes.items():
        job.changes.append(
            f"{change} in {counted(len(affected), 'column')} ({', '.join(affected)})"
        )
    _write_fields(path, fields, data.length)


def _write_fields(path: Path, fields: list[Field], length: int) -> None:
    row_size = 1 + sum(each.width for each in fields)
    if len(fields) > MOST_FIELDS or row_size > ROW_BYTES:
        raise WriteError("there are more columns than a shapefile holds. Use .gpkg or .parquet")
    today, start = date.today(), HEADER.size + FIELD.size * len(fields) + 1
    with path.open("wb") as file:
        day = today.year - 1900, today.month, today.day
        file.write(HEADER.pack(3, *day, length, start, row_size, 0))
        file.writelines(FIELD.pack(x.name, x.kind, x.width, x.decimals) for x in fields)
        file.write(b"\r")
        for rows in spans(length, BATCH):
            padded = [_padded(each, rows) for each in fields]
            file.write(b"".join(b" " + b"".join(row) for row in zip(*padded, strict=True)))
        file.write(b"\x1a")


def _least_width(kind: bytes, decimals: int) -> int:
    """Room for the values that someone will type in later, and for the declared decimals."""
    return {b"N": 24 if decimals else 9, b"D": 8, b"C": 16}.get(kind, 1)


def _padded(field: Field, rows: slice) -> list[bytes]:
    if field.kind == b"N":
        return [(each or b"*" * field.width).rjust(field.width) for each in field.cells[rows]]
    return [each.ljust(field.width) for each in field.cells[rows]]


def _truncated(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _short_names(names: list[str]) -> list[str]:
    """Names that fit, and differ in more than letter case. Short ones have first claim."""
    taken: set[str] = set()
    short = {}
    for name in sorted(names, key=lambda name: len(name.encode()) > NAME_BYTES):
        clean = "".join(each if each.isprintable() else "_" for each in name.strip()) or "unnamed"
        candidate, number = _truncated(clean, NAME_BYTES).strip(), 0
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{_truncated(clean, NAME_BYTES - 1 - len(str(number)))}_{number}"
        taken.add(candidate.casefold())
        short[name] = candidate
    return [short[name] for name in names]


def _cells(column: Column) -> tuple[bytes, int, list[bytes], list[str]]:
    """A column's field type, decimals and cells, and what had to change."""
    kind = column.values.type
    if pa.types.is_boolean(kind):
        return b"L", 0, [{True: b"T", False: b"F", None: b"?"}[x] for x in to_values(column)], []
    if pa.types.is_date(kind):
        days = (
            each.isoformat().replace("-", "") if each else "0" * 8 for each in to_values(column)
        )
        return b"D", 0, [each.encode() for each in days], []
    if is_number(kind):
        values = column.values.to_pylist()
        numbers = [b"" if x is None or x != x else repr(x).encode() for x in values]
        finite = [b"" if each.endswith(b"inf") else each for each in numbers]
        changed = ["infinite numbers became null"] * (finite != numbers)
        return b"N", 15 * pa.types.is_floating(kind), finite, changed
    text = as_text(column)
    changed = [BECAME_JSON] if text.json else []
    if not text.json and not is_text(kind):
        changed.append("values of a type that the format lacks became text")
    values = text.values.to_pylist()
    if text.json:  # no note will say that it is JSON, so plain text needs no quotation marks
        values = [jsontext.loads(x) if x and x.startswith('"') else x for x in values]
    trimmed = [each and (each.strip(" ") or None) for each in values]
    if trimmed != values or "" in values:
        changed.append("empty text became null, or outer spaces were dropped,")
    return b"C", 0, [(each or "").encode() for each in trimmed], changed
