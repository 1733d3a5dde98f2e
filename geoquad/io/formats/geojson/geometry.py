"""GeoJSON geometry objects as Shapely geometries.

Regular objects of one type are flattened and built in one call. A batch with anything unusual in
it goes one object at a time through WKB, where each fault can be mended or named.
"""

import struct
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from itertools import chain
from operator import iconcat
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geoquad.errors import ReadError
from geoquad.io.files import input_limits
from geoquad.io.wkb import nulls

# For each type: its code in WKB, and how many arrays lie around one position.
TYPES = {
    "Point": (1, 0),
    "LineString": (2, 1),
    "Polygon": (3, 2),
    "MultiPoint": (4, 1),
    "MultiLineString": (5, 2),
    "MultiPolygon": (6, 3),
    "GeometryCollection": (7, 0),
}
SPELLINGS = {name.lower(): name for name in TYPES}
WKB_DIMENSIONS = {2: 0, 3: 1000, 4: 3000}  # added to the code for XY, XYZ and XYZM
SINGLE_FROM_MULTI = 3  # the code of a part is this much below that of its multi-geometry


def build(
    objects: list[Any], place: Callable[[int], str], mend: Callable[[int, str], None]
) -> NDArray[Any]:
    """A geometry for each object or None. Objects are mended in place, and `mend` is told."""
    groups = defaultdict(list)
    for row, each in enumerate(objects):
        if each is not None:
            kind = each.get("type") if type(each) is dict else None
            groups[kind if type(kind) is str and kind in TYPES else ""].append(row)
    geometry = nulls(len(objects))
    unusual = []
    for kind, rows in groups.items():
        built = _in_bulk(kind, [objects[row].get("coordinates") for row in rows]) if kind else None
        if built is None:
            unusual += rows
        else:
            geometry[rows] = built
    for row in sorted(unusual):
        encoder = _Encoder()
        try:
            with np.errstate(invalid="ignore"):
                geometry[row] = shapely.from_wkb(encoder.geometry(objects[row]))
        except (ReadError, shapely.errors.GEOSException) as error:
            raise ReadError(f"{place(row)}: {error}") from None
        for repair in sorted(encoder.repairs):
            mend(row, repair)
    return geometry


def _in_bulk(kind: str, items: list[Any]) -> NDArray[Any] | None:
    if kind == "GeometryCollection":
        return None
    offsets: list[NDArray[Any]] = []
    try:
        # A string or an object in place of an array has a length too, but never yields numbers.
        for _ in range(TYPES[kind][1]):
            sizes = np.fromiter(map(len, items), np.int64, len(items))
            if not sizes.all():
                return None
            offsets.insert(0, np.concatenate([[0], sizes.cumsum()]))
            items = reduce(iconcat, items, [])
        if set(map(len, items)) not in ({2}, {3}):
            return None
        numbers: list[Any] = reduce(iconcat, items, [])
        packed = bytearray(8 * len(numbers))
        struct.pack_into(f"{len(numbers)}d", packed, 0, *numbers)  # takes only numbers, and quickly
    except (TypeError, OverflowError, struct.error):
        return None
    points = np.frombuffer(packed).reshape(len(items), -1)
    if ((points == 0) | (points == 1)).any() and bool in set(map(type, numbers)):
        return None
    if kind.endswith("LineString") and np.diff(offsets[0]).min() < 2:
        return None
    if kind.endswith("Polygon"):
        starts, ends = offsets[0][:-1], offsets[0][1:]
        if (ends - starts).min() < 4 or (points[starts] != points[ends - 1]).any():
            return None
    built: NDArray[Any] = shapely.from_ragged_array(
        shapely.GeometryType[kind.upper()], points, tuple(offsets) or None
    )
    return built


class _Encoder:
    """Writes one geometry object as WKB."""

    def __init__(self) -> None:
        self.repairs: set[str] = set()
        self.width = 2

    def geometry(self, member: Any, depth: int = 0) -> bytes:
        if not isinstance(member, dict):
            raise ReadError(f"a geometry is {str(member)[:30]!r}, not an object. Mend or remove it")
        kind = SPELLINGS.get(str(member.get("type")).strip().lower())
        if kind is None:
            raise ReadError(
                f"the geometry's type is {str(member.get('type'))[:30]!r}. Use one of "
                + ", ".join(TYPES)
            )
        member["type"] = kind
        code, nesting = TYPES[kind]
        key = "geometries" if kind == "GeometryCollection" else "coordinates"
        if not isinstance(content := member.get(key), list):
            raise ReadError(f"the {kind} has no array of {key}. Add it, or make the geometry null")
        if kind != "GeometryCollection":
            positions = self._positions(content, nesting, kind)
            self.width = min(max(map(len, positions), default=2), max(WKB_DIMENSIONS))
            return self._shape(code, content)
        if depth >= input_limits.COLLECTION_DEPTH:
            raise input_limits.collections_too_deep()
        parts = [self.geometry(each, depth + 1) for each in content]
        return struct.pack("<BII", 1, code, len(parts)) + b"".join(parts)

    def _positions(self, content: list[Any], nesting: int, kind: str) -> list[list[Any]]:
        """The positions, once it is known that each is where it should be and holds numbers."""
        items = [content] if content else []
        misnested = ReadError(
            f"the {kind}'s coordinates are nested wrongly. Write them as "
            f"{'[' * (nesting + 1)}x, y{']' * (nesting + 1)}, or correct the type"
        )
        for _ in range(nesting):
            items = list(chain.from_iterable(items))
            if not set(map(type, items)) <= {list}:
                raise misnested
        kinds = set(map(type, chain.from_iterable(items)))
        if list in kinds:
            raise misnested
        if not kinds <= {float}:
            for position in items:
                self._mend_numbers(position)
        widths = set(map(len, items))
        if min(widths, default=2) < 2:
            raise ReadError(f"a position of the {kind} has fewer than two coordinates. Mend it")
        if max(widths, default=2) > max(WKB_DIMENSIONS):
            self.repairs.add("used only the first four coordinates of each position")
        return items

    def _mend_numbers(self, position: list[Any]) -> None:
        while len(position) > 2 and position[-1] is None:
            position.pop()
            self.repairs.add("left out null heights")
        for axis, value in enumerate(position):
            try:
                usable = type(value) is not bool and np.isfinite(float(value))
            except (TypeError, ValueError, OverflowError):
                usable = False
            if not usable:
                shown = "null or NaN" if value is None else repr(value)[:30]
                raise ReadError(f"a coordinate is {shown}, not a number. Mend or remove it")
            if type(value) is str:
                position[axis] = float(value)
                self.repairs.add("read quoted coordinates as numbers")

    def _shape(self, code: int, content: list[Any]) -> bytes:
        head = struct.pack("<BI", 1, code + WKB_DIMENSIONS[self.width])
        if code == TYPES["Point"][0]:
            return head + self._packed([content])
        if code == TYPES["LineString"][0]:
            return head + self._path(content, least=2)
        if code == TYPES["Polygon"][0]:
            if content and not content[0] and any(content):
                raise ReadError("a polygon has holes and an empty outer ring. Mend or remove it")
            parts = [self._ring(ring) for ring in content if ring]
        else:
            parts = [self._shape(code - SINGLE_FROM_MULTI, part) for part in content]
        return head + struct.pack("<I", len(parts)) + b"".join(parts)

    def _ring(self, ring: list[Any]) -> bytes:
        if ring[0][:2] != ring[-1][:2]:
            ring.append(list(ring[0]))
            self.repairs.add("closed open rings")
        return self._path(ring, least=3)

    def _path(self, positions: list[Any], least: int) -> bytes:
        while 0 < len(positions) < least:
            positions.append(list(positions[-1]))
            self.repairs.add("repeated the only position of a line or ring")
        return struct.pack("<I", len(positions)) + self._packed(positions)

    def _packed(self, positions: list[Any]) -> bytes:
        if set(map(len, positions)) != {self.width}:
            positions = [(each + [np.nan] * self.width)[: self.width] for each in positions]
        return np.array(positions, dtype="<f8").tobytes()
