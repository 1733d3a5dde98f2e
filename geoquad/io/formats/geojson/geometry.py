"""GeoJSON geometry objects as Shapely geometries.

Regular objects of one type are flattened and built in one call. A batch with anything unusual in
it goes one object at a time through WKB, where each fault can be fixed or named.
"""

import struct
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from itertools import chain
from operator import iconcat

import numpy as np
import shapely

from geoquad._arrays import Geometries, offsets
from geoquad.errors import ReadError
from geoquad.io.dataset import BATCH, JsonArray, JsonObject
from geoquad.io.files import input_limits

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
LEAST_POSITIONS = {"LineString": 2, "MultiLineString": 2, "Polygon": 4, "MultiPolygon": 4}
ZERO, ONE = struct.pack("d", False), struct.pack("d", True)
WKB_DIMENSIONS = {2: 0, 3: 1000, 4: 3000}  # added to the code for XY, XYZ and XYZM
SINGLE_FROM_MULTI = 3  # the code of a part is this much below that of its multi-geometry


class Builder:
    """Takes a few objects at a time, so that their lists die young, and builds many at once."""

    def __init__(
        self, refuse: Callable[[int, str], None], repair: Callable[[int, str], None]
    ) -> None:
        self._refuse, self._repair = refuse, repair
        self._built: list[Geometries] = []
        self._start = 0  # the first row that is not built yet
        self._waiting: list[
            shapely.Geometry | None
        ] = []  # from there on: None, or an unusual object's geometry
        # For each type and width: rows, packed numbers, and the sizes of the arrays around them.
        self._packed: dict[tuple[str, int], tuple[list[int], bytearray, list[list[int]]]] = {}

    def add(self, objects: JsonArray) -> None:
        """Each is an object or None. Objects are fixed in place, and `repair` is told."""
        groups, first = defaultdict(list), len(self._waiting)
        for row, each in enumerate(objects, first):
            if each is not None:
                kind = each.get("type") if type(each) is dict else None
                groups[kind if type(kind) is str and kind in TYPES else ""].append(row)
        self._waiting += [None] * len(objects)
        unusual = []
        for kind, rows in groups.items():
            if not (kind and self._pack(kind, rows, [objects[row - first] for row in rows])):
                unusual += rows
        for row in sorted(unusual):
            encoder = _Encoder()
            try:
                with np.errstate(invalid="ignore"):
                    self._waiting[row] = shapely.from_wkb(encoder.geometry(objects[row - first]))
            except (ReadError, shapely.errors.GEOSException) as error:
                self._refuse(self._start + row, str(error))
                continue
            for repair in sorted(encoder.repairs):
                self._repair(self._start + row, repair)
        if len(self._waiting) >= BATCH:
            self._build()

    def finish(self) -> Geometries:
        """All that were added since the last call."""
        self._build()
        built, self._built = self._built, []
        return np.concatenate(built)

    def _pack(self, kind: str, rows: list[int], objects: list[JsonObject]) -> bool:
        """False if any of the objects is unusual."""
        items: JsonArray = [each.get("coordinates") for each in objects]
        sizes = []
        try:
            # A string or an object in place of an array has a length too, but never yields numbers.
            for depth in range(TYPES[kind][1], 0, -1):
                sizes.append(list(map(len, items)))
                if min(sizes[-1]) < (LEAST_POSITIONS.get(kind, 1) if depth == 1 else 1):
                    return False
                if depth == 1 and "Polygon" in kind and any(x[0] != x[-1] for x in items):
                    return False
                items = reduce(iconcat, items, [])
            widths = set(map(len, items))
            numbers: JsonArray = reduce(iconcat, items, [])
            packed = struct.pack(f"{len(numbers)}d", *numbers)  # takes only numbers, and quickly
        except (TypeError, KeyError, OverflowError, struct.error):
            return False
        if widths not in ({2}, {3}) or kind == "GeometryCollection":
            return False
        if (ZERO in packed or ONE in packed) and bool in set(map(type, numbers)):
            return False
        held = self._packed.setdefault((kind, widths.pop()), ([], bytearray(), [[] for _ in sizes]))
        held[0].extend(rows)
        held[1].extend(packed)
        for old, new in zip(held[2], sizes, strict=True):
            old.extend(new)
        return True

    def _build(self) -> None:
        geometry = np.array([*self._waiting, None], object)[:-1]
        for (kind, width), (rows, packed, sizes) in self._packed.items():
            geometry[rows] = shapely.from_ragged_array(
                shapely.GeometryType[kind.upper()],
                np.frombuffer(packed).reshape(-1, width),
                tuple(offsets(np.array(each)) for each in reversed(sizes)) or None,
            )
        self._built.append(geometry)
        self._start, self._waiting, self._packed = self._start + len(geometry), [], {}


class _Encoder:
    """Writes one geometry object as WKB."""

    def __init__(self) -> None:
        self.repairs: set[str] = set()
        self.width = 2

    def geometry(self, member: object, depth: int = 0) -> bytes:
        if not isinstance(member, dict):
            raise ReadError(f"a geometry is {str(member)[:30]!r}, not an object. Fix or remove it")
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

    def _positions(self, content: JsonArray, nesting: int, kind: str) -> list[JsonArray]:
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
                self._repair_numbers(position)
        widths = set(map(len, items))
        if min(widths, default=2) < 2:
            raise ReadError(f"a position of the {kind} has fewer than two coordinates. Fix it")
        if max(widths, default=2) > max(WKB_DIMENSIONS):
            self.repairs.add("used only the first four coordinates of each position")
        return items

    def _repair_numbers(self, position: JsonArray) -> None:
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
                raise ReadError(f"a coordinate is {shown}, not a number. Fix or remove it")
            if type(value) is str:
                position[axis] = float(value)
                self.repairs.add("read quoted coordinates as numbers")

    def _shape(self, code: int, content: JsonArray) -> bytes:
        head = struct.pack("<BI", 1, code + WKB_DIMENSIONS[self.width])
        if code == TYPES["Point"][0]:
            return head + self._packed([content])
        if code == TYPES["LineString"][0]:
            return head + self._path(content, least=2)
        if code == TYPES["Polygon"][0]:
            if content and not content[0] and any(content):
                raise ReadError("a polygon has holes and an empty outer ring. Fix or remove it")
            parts = [self._ring(ring) for ring in content if ring]
        else:
            parts = [self._shape(code - SINGLE_FROM_MULTI, part) for part in content]
        return head + struct.pack("<I", len(parts)) + b"".join(parts)

    def _ring(self, ring: JsonArray) -> bytes:
        if ring[0][:2] != ring[-1][:2]:
            ring.append(list(ring[0]))
            self.repairs.add("closed open rings")
        return self._path(ring, least=3)

    def _path(self, positions: JsonArray, least: int) -> bytes:
        while 0 < len(positions) < least:
            positions.append(list(positions[-1]))
            self.repairs.add("repeated the only position of a line or ring")
        return struct.pack("<I", len(positions)) + self._packed(positions)

    def _packed(self, positions: JsonArray) -> bytes:
        if set(map(len, positions)) != {self.width}:
            positions = [(each + [np.nan] * self.width)[: self.width] for each in positions]
        return np.array(positions, dtype="<f8").tobytes()
