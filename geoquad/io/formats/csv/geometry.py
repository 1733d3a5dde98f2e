"""The geometry in a table's cells: WKT, WKB or GeoJSON."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Geometries
from geoquad.errors import CRSError, ReadError, first_few
from geoquad.geometry.parts import not_finite
from geoquad.io import georef, jsontext
from geoquad.io.dataset import Request
from geoquad.io.files import input_limits
from geoquad.io.formats.csv.layout import GEOJSON, HEX_WKB, WKT
from geoquad.io.formats.csv.values import NO_VALUE, Texts
from geoquad.io.formats.geojson.geometry import Builder
from geoquad.io.wkb import OPEN_RINGS, batched, nulls, parsed

RAISED_COLLECTION = re.compile(r"\s*GEOMETRYCOLLECTION\s*(?:ZM|Z|M)\s*\(", re.I)

Place = Callable[[int], str]  # what messages call a row


def parse_geometries(
    column: Texts, place: Place, request: Request
) -> tuple[Geometries, CRS | None]:
    """The geometries, and the CRS that they state."""
    cells = column.to_pylist()
    texts, binary, codes = nulls(len(cells)), nulls(len(cells)), set()
    objects: list[object] = [None] * len(cells)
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
                request.refuse(row, f"{place(row)} has GeoJSON that is not valid JSON. Fix it")
        elif cell.lower() not in NO_VALUE:
            request.refuse(row, f"{place(row)} has {cell[:40]!r} in place of WKT. Fix or remove it")
    try:
        geometry, closed = parsed(shapely.from_wkt, texts, place, request.refuse)
        decoded, also_closed = parsed(shapely.from_wkb, binary, place, request.refuse)
    except NotImplementedError:
        raise ReadError("it has curved geometries. Export it with straight edges") from None
    request.note(OPEN_RINGS, np.flatnonzero(closed | also_closed).tolist())
    geometry = np.where(shapely.is_missing(decoded), geometry, decoded)
    if any(objects):
        builder = Builder(
            lambda row, fault: request.refuse(row, f"{place(row)}: {fault}"),
            lambda _, repair: request.warn(f"{repair} in its GeoJSON"),
        )
        builder.add(objects)
        geometry = np.where(shapely.is_missing(geometry), builder.finish(), geometry)
    for row in np.flatnonzero(batched(not_finite, geometry)).tolist():
        request.refuse(row, f"{place(row)} has a coordinate that is not a number. Fix or remove it")
        geometry[row] = None
    codes = (codes | set(shapely.get_srid(decoded).tolist())) - {0, -1}
    if len(codes) > 1:
        raise CRSError(f"its rows have the SRIDs {first_few(sorted(codes))}. Make a file for each")
    return geometry, georef.stated(f"EPSG:{codes.pop()}", request) if codes else None


def _part_by_part(wkt: str) -> shapely.Geometry:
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
