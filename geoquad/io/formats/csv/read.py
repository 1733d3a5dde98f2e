"""Reading CSV with a column of WKT, or columns of coordinates."""

from collections.abc import Iterator, Sequence
from itertools import islice

from geoquad.errors import ReadError, counted, first_few
from geoquad.io.columns import from_values
from geoquad.io.dataset import Dataset, Request, named_columns
from geoquad.io.files.encoding import read_text
from geoquad.io.formats.csv.geometry import take_geometry
from geoquad.io.formats.csv.layout import SEPARATORS, Row, find, rows
from geoquad.io.formats.csv.values import decimal_mark, typed, unescaped


def read(request: Request) -> Iterator[Dataset]:
    yield from_text(read_text(request), request)


def from_text(content: str, request: Request, separators: str = SEPARATORS) -> Dataset:
    layout = find(content, request.placed_by, separators)
    remaining = rows(content, layout.separator)
    above = list(islice(remaining, layout.header))
    header = next(remaining)[1]
    body = list(remaining)
    if tabular := [line for line, cells in above if sum(map(bool, cells)) >= max(len(header), 3)]:
        request.warn(f"passed over {counted(len(tabular), 'row')} above the header")
    cells = _squared(header, body, layout.separator, request)
    data = Dataset(len(body), {}, None, default="lon/lat if it fits")
    named, placed = [header[k] for k in layout.geometry], [cells[k] for k in layout.geometry]
    take_geometry(data, named, placed, lambda row: f"line {body[row][0]}", request)
    mark = decimal_mark(cells, layout)
    names, columns = [], []
    remarks: dict[str, list[str]] = {}
    for place, name in enumerate(header):
        if place not in layout.geometry and (name.strip() or any(cells[place])):
            names.append(unescaped(name.strip()) or f"column_{place + 1}")
            values, remark = [None] * len(body), None
            if request.wants(names[-1]):
                values, remark = typed(cells[place], mark)
            columns.append(from_values(values))
            if remark:
                remarks.setdefault(remark, []).append(names[-1])
    for remark, affected in remarks.items():
        request.warn(f"{remark} in {counted(len(affected), 'column')}: {first_few(affected)}")
    data.columns = named_columns(names, columns, request)
    return data


def _squared(
    header: list[str], body: list[Row], separator: str, request: Request
) -> list[Sequence[str]]:
    """The cells by column."""
    width, short = len(header), []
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
    if short:
        request.warn(
            f"cells are missing from {counted(len(short), 'line')} ({first_few(short)}), and "
            "were taken to be the last ones, and empty"
        )
    return [[cells[place] for _, cells in body] for place in range(width)]
