"""A CSV file as rows of text, each with its line.

Arrow's parser is given whole rows, a block at a time. Left to itself it takes an unclosed quotation
mark for the start of a long value, counts no lines, and drops a newline that starts a block.
"""

import os
import re
from array import array
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from geoquad._arrays import Ints
from geoquad.errors import ReadError
from geoquad.io.formats.csv.layout import Row

BLOCK = 2**22  # bytes to parse at once
SAMPLE_BYTES = 100_000
OPEN_QUOTE = rb'"(?:[^"]++|"")*+'  # a quoted cell, up to its last mark
BLANK_CELL = re.compile(rb'\s*|"\s*"')


class CsvFile:
    """A file in UTF-8, taken to have this separator."""

    def __init__(self, path: Path, separator: str) -> None:
        self._path, self._separator = path, separator
        self.short_lines = array("q")  # those that lack a cell under a named heading
        mark = re.escape(separator).encode()
        with path.open("rb") as file:
            unquoted = re.sub(rb'"[^"]*(?:"|$)', b'"', file.read(SAMPLE_BYTES))
        # Spaces after a separator may be data, unless a quote follows or every bare cell has one.
        self._is_padded = bool(
            re.search(mark + rb' +"', unquoted)
            or (re.search(mark + b" ", unquoted) and not re.search(mark + rb'[^\s"]', unquoted))
        )
        padding = b" *+" * self._is_padded
        cell = rb'(?:%s"|(?!")[^%s\r\n]*+)' % (OPEN_QUOTE, mark)
        first_cells = rb"(?:%s%s%s)*+%s" % (padding, cell, mark, padding)
        self._cell = re.compile(rb"%s(%s)(%s|\r\n?|\n)" % (padding, cell, mark))
        self._row = re.compile(first_cells + cell + rb"(?:\r\n?|\n)")
        self._rows = re.compile(rb"(?:%s)*+" % self._row.pattern)
        self._start_of_row = re.compile(first_cells + rb"(?:%s|%s)" % (OPEN_QUOTE, cell))

    def head(self) -> Iterator[Row]:
        """The rows that are not empty, slowly, and however wide each is."""
        for line, block in self._blocks(SAMPLE_BYTES):
            for row in self._row.findall(block):
                cells = [_unquoted(cell).decode() for cell, _ in self._cell.findall(row)]
                if any(map(str.strip, cells)):
                    yield line, cells
                line += _line_count(row)

    def tables(self, header: Row) -> Iterator[tuple[pa.Table, Ints]]:
        """At least one table of the rows below the header that are not empty, with their lines."""
        header_line, names = header
        for line, block in self._blocks(BLOCK):
            start = 0
            while line <= header_line and (row := self._row.match(block, start)):
                line, start = line + _line_count(row[0]), row.end()
            if line > header_line:
                yield self._table(block[start:], line, names)

    def _blocks(self, size: int) -> Iterator[tuple[int, bytes]]:
        """Runs of whole rows, and the line on which each starts."""
        line, rest = 1, b""
        with self._path.open("rb") as file:
            while True:
                more = _read(file, max(size, len(rest)))
                text = rest + (more or b"\n" * bool(rest))
                if b'"' not in text:
                    end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
                else:
                    end = whole.end() if (whole := self._rows.match(text)) else 0
                block, rest = text[:end], text[end:]
                if block:
                    yield line, block
                    line += _line_count(block)
                if rest and not (more and self._start_of_row.fullmatch(rest)):
                    raise ReadError(
                        f"line {line} has a quotation mark that is not closed or not doubled. "
                        "Fix it"
                    )
                if not more:
                    return

    def _table(self, block: bytes, line: int, names: list[str]) -> tuple[pa.Table, Ints]:
        if self._is_padded:
            block = b"".join(map(b"".join, self._cell.findall(block)))
        table, widths = self._parsed(block, len(names))
        lines = np.arange(line, line + _line_count(block))
        if len(lines) != len(table):
            rows = self._row.findall(block)
            lines = line + np.cumsum([0, *map(_line_count, rows[:-1])])
            if widths:
                for row, width in widths.items():
                    rows[row] = self._squared(rows[row], width, int(lines[row]), names)
                table, _ = self._parsed(b"".join(rows), len(names))
        empty = np.arange(len(table))
        for column in table.columns:
            if len(empty):
                empty = empty[np.asarray(pc.equal(pc.utf8_trim_whitespace(column.take(empty)), ""))]
        if len(empty):
            filled = np.delete(np.arange(len(table)), empty)
            table, lines = table.take(filled), lines[filled]
        return table, lines

    def _parsed(self, block: bytes, width: int) -> tuple[pa.Table, dict[int, int]]:
        """The rows of this width, and how wide each of the others is."""
        widths: dict[int, int] = {}

        def set_aside(row: csv.InvalidRow) -> str:
            widths[row.number - 2] = row.actual_columns
            return "skip"

        keys = [str(place) for place in range(width)]
        text = self._separator.join(keys).encode() + b"\n" + block
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
        )
        return table, widths

    @property
    def ends_in_a_line_break(self) -> bool:
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() in b"\r\n"

    def _squared(self, row: bytes, width: int, line: int, names: list[str]) -> bytes:
        """A row of `width` cells, as one with a cell for each name."""
        mark, text = self._separator.encode(), row.rstrip(b"\r\n")
        if width < len(names):
            if "".join(names[width:]).strip() and text.replace(mark, b"").strip(b' \t"'):
                self.short_lines.append(line)
            return text + mark * (len(names) - width) + b"\r\n"
        text, *extra = text.rsplit(mark, width - len(names))
        if not all(BLANK_CELL.fullmatch(cell) for cell in extra):
            raise ReadError(
                f"line {line} has {width} cells, but the header has {len(names)}. Put quotation "
                f"marks around values that contain {self._separator!r}"
            )
        return (text or b'""') + b"\r\n"


def _read(file: BufferedReader, size: int) -> bytes:
    """Never half of a line ending."""
    content = file.read(size)
    if content.endswith(b"\r") and file.peek(1).startswith(b"\n"):
        content += file.read(1)
    return content


def _line_count(text: bytes) -> int:
    if b"\r" not in text:
        return text.count(b"\n")
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def _unquoted(cell: bytes) -> bytes:
    return cell[1:-1].replace(b'""', b'"') if cell.startswith(b'"') else cell
