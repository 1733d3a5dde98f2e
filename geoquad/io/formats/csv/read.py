"""Reading CSV with a column of WKT, or columns of coordinates."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geoquad.crs.range import past_a_pole, past_a_turn
from geoquad.errors import CRSError, ReadError, counted, first_few
from geoquad.io import georef
from geoquad.io.columns import from_values
from geoquad.io.dataset import Dataset, Request, named_columns
from geoquad.io.files import input_limits
from geoquad.io.files.encoding import read_text
from geoquad.io.formats.csv.layout import HEX_WKB, WKT, Row, find, is_longitude, rows
from geoquad.io.formats.csv.values import NO_VALUE, PLAIN_DIGITS, decimal_mark, typed, unescaped
from geoquad.io.wkb import batched, first_not_finite, nulls, parsed, warn_of_open_rings

COORDINATE = re.compile(
    r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?|[-+]?[0-9.]+e-[0-9]{3}"
)
RAISED_COLLECTION = re.compile(r"\s*GEOMETRYCOLLECTION\s*(?:ZM|Z|M)\s*\(", re.I)


def read(request: Request) -> Iterator[Dataset]:
    content = read_text(request)
    layout = find(content)
    remaining = rows(content, layout.separator)
    above = list(islice(remaining, layout.header))
    header = next(remaining)[1]
    body = list(remaining)
    if tabular := [line for line, cells in above if sum(map(bool, cells)) >= max(len(header), 3)]:
        request.warn(f"passed over {counted(len(tabular), 'row')} above the header")
    lines = [line for line, _ in body]
    cells = _squared(header, body, layout.separator, request)
    data = Dataset(len(body), {}, None, default="lon/lat if it fits")
    if len(layout.geometry) == 1:
        data.geometry, data.crs = _from_wkt(cells[layout.geometry[0]], lines, request)
    else:
        data.geometry = _points(header, cells, layout.geometry, lines, request)
        if is_longitude(header[layout.geometry[0]]):
            data.default = "lon/lat"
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
    yield data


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


def _from_wkt(cells: Sequence[str], lines: list[int], request: Request) -> tuple[NDArray[Any], Any]:
    texts, binary, codes = nulls(len(cells)), nulls(len(cells)), set()
    for row, cell in enumerate(map(str.strip, cells)):
        if found := WKT.match(cell):
            codes.add(int(found[1] or 0))
            texts[row] = cell[found.start(2) :]
            _check_nesting(cell, lines[row])
            if RAISED_COLLECTION.match(texts[row]):
                # If this fails, so will the text, with a message that names the line.
                with suppress(shapely.errors.GEOSException, NotImplementedError):
                    binary[row] = shapely.to_wkb(_part_by_part(texts[row]), hex=True)
                    texts[row] = None
        elif HEX_WKB.fullmatch(cell):
            binary[row] = cell
        elif cell.lower() not in NO_VALUE:
            raise ReadError(
                f"line {lines[row]} has {cell[:40]!r} in place of WKT. Mend or remove it"
            )

    def place(row: int) -> str:
        return f"line {lines[row]}"

    try:
        geometry, closed = parsed(shapely.from_wkt, texts, place)
        decoded, also_closed = parsed(shapely.from_wkb, binary, place)
    except NotImplementedError:
        raise ReadError("it has curved geometries. Export it with straight edges") from None
    warn_of_open_rings(closed | also_closed, request)
    geometry = np.where(shapely.is_missing(decoded), geometry, decoded)
    if (bad := first_not_finite(geometry)) is not None:
        raise ReadError(f"{place(bad)} has a coordinate that is not a number. Mend or remove it")
    codes = (codes | set(shapely.get_srid(decoded).tolist())) - {0, -1}
    if len(codes) > 1:
        raise CRSError(f"its rows have the SRIDs {first_few(sorted(codes))}. Make a file for each")
    return geometry, georef.stated(f"EPSG:{codes.pop()}", request) if codes else None


def _part_by_part(wkt: str) -> Any:
    """GEOS writes a collection whose parts differ in dimension, but refuses to read one."""
    found = RAISED_COLLECTION.match(wkt)
    if not found or not wkt.rstrip().endswith(")"):
        return shapely.from_wkt(wkt)
    inside = wkt.rstrip()[found.end() : -1]
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"[(),]", inside):
        depth += {"(": 1, ")": -1, ",": 0}[mark[0]]
        if mark[0] == "," and not depth:
            parts.append(inside[start : mark.start()])
            start = mark.end()
    return shapely.geometrycollections([_part_by_part(each) for each in [*parts, inside[start:]]])


def _check_nesting(wkt: str, line: int) -> None:
    """GEOS reads by recursion, and a deep enough text would overflow its stack."""
    if "\0" in wkt:
        raise ReadError(f"line {line} has a zero byte in its WKT. Export the file again")
    if wkt.count("(") > input_limits.COLLECTION_DEPTH:
        letters = np.frombuffer(wkt.encode(), np.uint8)
        depths = np.cumsum((letters == ord("(")).astype(np.int8) - (letters == ord(")")))
        if depths.max() > input_limits.COLLECTION_DEPTH + 3:  # a multipolygon has three of its own
            raise ReadError(f"line {line}: {input_limits.collections_too_deep()}")


def _points(
    header: list[str],
    cells: list[Sequence[str]],
    places: tuple[int, ...],
    lines: list[int],
    request: Request,
) -> NDArray[Any]:
    x, y = (_coordinates(cells[place], header[place], lines) for place in places)
    if len(half := np.flatnonzero(np.isnan(x) != np.isnan(y))):
        raise ReadError(
            f"line {lines[half[0]]} has only one of its two coordinates. Mend or clear it"
        )
    unknown = (x == 181) & (y == 91)  # AIS's "position not available"
    if unknown.any() and is_longitude(header[places[0]]):
        x[unknown] = y[unknown] = np.nan
        request.warn(
            f"longitude 181 and latitude 91 mean that there is no position, in "
            f"{counted(int(unknown.sum()), 'row')} from line {lines[unknown.argmax()]} on"
        )
    wrong = np.flatnonzero(past_a_pole(y) & ~past_a_turn(x))
    if len(wrong) and is_longitude(header[places[0]]) and not request.has_crs:
        raise CRSError(
            f"line {lines[wrong[0]]} has {y[wrong[0]]}, which is not a latitude. Check that the "
            "columns are not swapped, or say what they are with --crs"
        )
    geometry = nulls(len(x))
    known = ~np.isnan(x)
    geometry[known] = batched(shapely.points, np.column_stack([x, y])[known])
    return geometry


def _coordinates(cells: Sequence[str], name: str, lines: list[int]) -> NDArray[Any]:
    numbers = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        plain = cell.strip().lstrip("'").replace(",", ".").translate(PLAIN_DIGITS).removesuffix("°")
        if COORDINATE.fullmatch(plain):
            numbers[row] = float(plain)
        elif plain.lower() not in NO_VALUE:
            raise ReadError(
                f"line {lines[row]} has {cell[:40]!r} as its {name.strip()}. Write a plain decimal "
                "number, or leave it empty"
            )
    return numbers
