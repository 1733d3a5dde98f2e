"""The geometry in a table's cells: WKT, WKB or GeoJSON, or two coordinates."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geoquad.crs.range import past_a_pole, past_a_turn
from geoquad.errors import CRSError, ReadError, first_few
from geoquad.geometry.parts import not_finite
from geoquad.io import georef, jsontext
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files import input_limits
from geoquad.io.formats.csv.layout import GEOJSON, HEX_WKB, WKT, is_latitude, is_longitude
from geoquad.io.formats.csv.values import NO_VALUE, PLAIN_DIGITS
from geoquad.io.formats.geojson.geometry import Builder
from geoquad.io.wkb import batched, nulls, parsed, warn_of_open_rings

COORDINATE = re.compile(
    r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?|[-+]?[0-9.]+e-[0-9]{3}"
)
_NUMBER = r"([0-9]{1,3}(?:\.[0-9]+)?)"
# Such as 52°22'12"N, N 52 22.2, -70:30:00 and 4.9 E.
ANGLE = re.compile(
    rf"([-+NSEW]?) ?{_NUMBER}(?:[°º: ] ?(?:{_NUMBER}(?:['′’: ] ?(?:{_NUMBER}(?:[\"″”]|'')?)?)?)?)?"
    r" ?([NSEW]?)"
)
RAISED_COLLECTION = re.compile(r"\s*GEOMETRYCOLLECTION\s*(?:ZM|Z|M)\s*\(", re.I)

Place = Callable[[int], str]  # what messages call a row


def take_geometry(
    data: Dataset, names: Sequence[str], columns: Sequence[Any], place: Place, request: Request
) -> None:
    """From one column or two. Cells are text; coordinates may be an array of floats."""
    if len(columns) == 1:
        data.geometry, data.crs = _shapes(columns[0], place, request)
        return
    x, y = (
        cells if isinstance(cells, np.ndarray) else _coordinates(cells, name, sides, place, request)
        for cells, name, sides in zip(columns, names, ("EW", "NS"), strict=True)
    )
    if is_latitude(names[0]) and is_longitude(names[1]):
        raise CRSError(f"x comes first, and is the longitude. Name {names[1]} before {names[0]}")
    data.geometry = _points(x, y, is_longitude(names[0]), place, request)
    if is_longitude(names[0]):
        data.default = "lon/lat"


def _shapes(cells: Sequence[str], place: Place, request: Request) -> tuple[NDArray[Any], Any]:
    texts, binary, codes = nulls(len(cells)), nulls(len(cells)), set()
    objects: list[Any] = [None] * len(cells)
    for row, cell in enumerate(map(str.strip, cells)):
        if found := WKT.match(cell):
            codes.add(int(found[1] or 0))
            texts[row] = cell[found.start(2) :]
            _check_nesting(cell, place(row))
            if RAISED_COLLECTION.match(texts[row]):
                # If this fails, so will the text, with a message that names the line.
                with suppress(shapely.errors.GEOSException, NotImplementedError):
                    binary[row] = shapely.to_wkb(_part_by_part(texts[row]), hex=True)
                    texts[row] = None
        elif HEX_WKB.fullmatch(cell):
            binary[row] = cell
        elif GEOJSON.match(cell):
            try:
                objects[row] = jsontext.loads(cell)
            except (ReadError, ValueError):
                request.refuse(row, f"{place(row)} has GeoJSON that is not valid JSON. Mend it")
        elif cell.lower() not in NO_VALUE:
            request.refuse(
                row, f"{place(row)} has {cell[:40]!r} in place of WKT. Mend or remove it"
            )
    try:
        geometry, closed = parsed(shapely.from_wkt, texts, place, request.refuse)
        decoded, also_closed = parsed(shapely.from_wkb, binary, place, request.refuse)
    except NotImplementedError:
        raise ReadError("it has curved geometries. Export it with straight edges") from None
    warn_of_open_rings(closed | also_closed, request)
    geometry = np.where(shapely.is_missing(decoded), geometry, decoded)
    if any(objects):
        builder = Builder(
            lambda row, fault: request.refuse(row, f"{place(row)}: {fault}"),
            lambda _, repair: request.warn(f"{repair} in its GeoJSON"),
        )
        builder.add(objects)
        geometry = np.where(shapely.is_missing(geometry), builder.finish(), geometry)
    for row in np.flatnonzero(batched(not_finite, geometry)).tolist():
        request.refuse(
            row, f"{place(row)} has a coordinate that is not a number. Mend or remove it"
        )
        geometry[row] = None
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


def _check_nesting(wkt: str, place: str) -> None:
    """GEOS reads by recursion, and a deep enough text would overflow its stack."""
    if "\0" in wkt:
        raise ReadError(f"{place} has a zero byte in its WKT. Export the file again")
    if wkt.count("(") > input_limits.COLLECTION_DEPTH:
        letters = np.frombuffer(wkt.encode(), np.uint8)
        depths = np.cumsum((letters == ord("(")).astype(np.int8) - (letters == ord(")")))
        if depths.max() > input_limits.COLLECTION_DEPTH + 3:  # a multipolygon has three of its own
            raise ReadError(f"{place}: {input_limits.collections_too_deep()}")


def _points(x: Any, y: Any, lonlat: bool, place: Place, request: Request) -> NDArray[Any]:
    known = np.isfinite(x) & np.isfinite(y)
    for row in np.flatnonzero(~known & ~(np.isnan(x) & np.isnan(y))).tolist():
        request.refuse(row, f"{place(row)} has only one of its two coordinates. Mend or clear it")
    unknown = (x == 181) & (y == 91) & lonlat  # AIS's "position not available"
    if unknown.any():
        request.note(
            "longitude 181 and latitude 91 mean that there is no position, in {rows} from "
            "{example} on",
            np.flatnonzero(unknown).tolist(),
            place(unknown.argmax()),
        )
    known &= ~unknown
    wrong = known & past_a_pole(y) & ~past_a_turn(x) & (lonlat and not request.has_crs)
    for row in np.flatnonzero(wrong).tolist():
        fault = (
            f"{place(row)} has {y[row]}, which is not a latitude. Check that the columns are not "
            "swapped, or say what they are with --crs"
        )
        request.refuse(row, fault, CRSError)
    geometry, known = nulls(len(x)), known & ~wrong
    geometry[known] = batched(shapely.points, np.column_stack([x, y])[known])
    return geometry


def _coordinates(
    cells: Sequence[str], name: str, sides: str, place: Place, request: Request
) -> NDArray[Any]:
    numbers = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        plain = cell.strip().lstrip("'").replace(",", ".").translate(PLAIN_DIGITS)
        if COORDINATE.fullmatch(plain):
            numbers[row] = float(plain)
        elif (angle := _angle(plain, sides, is_longitude(name) or is_latitude(name))) is not None:
            numbers[row] = angle
        elif plain.lower() not in NO_VALUE:
            fault = f"{place(row)} has {cell[:40]!r} as its {name.strip()}"
            request.refuse(row, f"{fault}. Write a decimal number, or leave it empty")
    return numbers


def _angle(text: str, sides: str, expected: bool) -> float | None:
    """Degrees, with minutes and seconds or without. `sides` are the letters for plus and minus."""
    if COORDINATE.fullmatch(text.removesuffix("°")):
        return float(text[:-1])
    if not (found := ANGLE.fullmatch(" ".join(text.upper().split()))):
        return None
    before, *numbers, after = found.groups()
    given = [each for each in numbers if each]
    if (before and after) or (before + after) not in ("", "+", "-", *sides):
        return None
    if any("." in each for each in given[:-1]) or any(float(each) >= 60 for each in given[1:]):
        return None
    if not (expected or "°" in text or (before + after).isalpha()):  # such as 500 12, in metres
        return None
    sign = -1 if before + after in ("-", sides[1]) else 1
    return sign * sum(float(each) / 60**k for k, each in enumerate(given))
