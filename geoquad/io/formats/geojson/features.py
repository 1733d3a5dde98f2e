"""GeoJSON features, gathered a batch at a time into a dataset."""

from collections import defaultdict
from typing import Any

import pyarrow as pa

from geoquad.crs.identify import crs_name, same_crs
from geoquad.errors import CRSError, ReadError, TooLargeError, first_few
from geoquad.io import georef, jsontext
from geoquad.io.columns import from_values, spread
from geoquad.io.dataset import Column, Dataset, Request, feature_at, some_features, unused
from geoquad.io.files import input_limits
from geoquad.io.formats.geojson.geometry import SPELLINGS, Builder

FEATURE_MEMBERS = frozenset({"type", "id", "properties", "geometry"})
GEOMETRY_MEMBERS = frozenset({"type", "coordinates", "geometries"})


def type_of(value: Any) -> str:
    """An object's `type` in lower case, or nothing."""
    kind = value.get("type") if isinstance(value, dict) else None
    return kind.strip().lower() if isinstance(kind, str) else ""


class Features:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.count = 0
        self.lines: list[int] = []  # each feature's line, where the file has one to a line
        self.crs_members: list[Any] = []
        self._geometry = Builder(self._refuse, lambda row, how: self._repairs[how].append(row))
        self._originals: list[bytes] = []
        self._ids: list[Any] = []
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._foreign: dict[str, None] = {}
        self._repairs: dict[str, list[int]] = defaultdict(list)

    def _place(self, row: int) -> str:
        return f"line {self.lines[row]}" if row < len(self.lines) else feature_at(row)

    def _refuse(self, row: int, fault: str) -> None:
        self.request.refuse(row, f"{self._place(row)}: {fault}")

    def add(self, batch: list[Any]) -> None:
        start = self.count
        batch = [self._tidied(each, row) for row, each in enumerate(batch, start)]
        self._geometry.add([each["geometry"] for each in batch])
        self.count += len(batch)
        properties = [each["properties"] or {} for each in batch]
        ids = [each.get("id") for each in batch]
        jsontext.check_depth([*ids, *(value for each in properties for value in each.values())])
        if self.request.verbatim:
            # Copied, since orjson's result may hold on to a buffer far larger than itself.
            self._originals += [bytes(memoryview(jsontext.dumps(each))) for each in batch]
            return
        self._ids += ids
        for row, each in enumerate(properties, start):
            for name, value in each.items():
                self._rows[name].append(row)
                self._values[name].append(value)

    def _tidied(self, feature: Any, row: int) -> dict[str, Any]:
        if not (
            type(feature) is dict
            and feature.get("type") == "Feature"
            and type(feature.get("properties")) is dict
            and "geometry" in feature
        ):
            feature = self._as_feature(feature, row)
        if not feature.keys() <= FEATURE_MEMBERS:
            if feature["geometry"] is None and type_of(feature.get("place")):
                self._repairs["did not read the geometry in JSON-FG's `place`"].append(row)
            self._note_members(feature, FEATURE_MEMBERS)
        geometry = feature["geometry"]
        if type(geometry) is dict and len(geometry) > 2:
            self._note_members(geometry, GEOMETRY_MEMBERS)
        return feature

    def _as_feature(self, value: Any, row: int) -> dict[str, Any]:
        kind, place = type_of(value), self._place(row)
        if kind in SPELLINGS:
            return {"type": "Feature", "properties": {}, "geometry": value}
        if not isinstance(value, dict):
            shown = "null" if value is None else repr(value)[:30]
            raise ReadError(f"{place} is {shown}, not a Feature object. Mend or remove it")
        if kind != "feature" and ("type" in value or not {"geometry", "properties"} <= set(value)):
            found = f"the type {str(value['type'])[:30]!r}" if "type" in value else "no type"
            raise ReadError(f"{place} has {found}. GeoJSON needs a Feature or a geometry there")
        value["type"] = "Feature"
        if "geometry" not in value:
            if others := [name for name in value if name not in FEATURE_MEMBERS]:
                raise ReadError(
                    f"{place} has no 'geometry' member, but has {first_few(others)}. Rename the "
                    'right one, or add "geometry": null'
                )
            value["geometry"] = None
            self._repairs["took a missing geometry as null"].append(row)
        # PHP writes an empty object as an empty array.
        if value.setdefault("properties", {}) == []:
            value["properties"] = {}
        if not isinstance(value["properties"], dict | None):
            raise ReadError(f"{place} has properties that are not an object. Give each one a name")
        return value

    def _note_members(self, holder: dict[str, Any], standard: frozenset[str]) -> None:
        self.note_crs(holder)
        names = [name for name in holder if name not in standard]
        jsontext.check_depth([holder[name] for name in names])
        self._foreign |= dict.fromkeys(names)

    def note_crs(self, holder: dict[str, Any]) -> None:
        member = holder.pop("crs", None)
        if member and member not in self.crs_members:
            self.crs_members.append(member)
            self._crs()

    def _crs(self) -> Any:
        found = [georef.from_member(each, self.request) for each in self.crs_members]
        found = [each for each in found if each is not None]
        if other := next((each for each in found if not same_crs(each, found[0])), None):
            raise CRSError(
                f"some features are in {crs_name(found[0])} and some in "
                f"{crs_name(other)}. Split it into a file for each"
            )
        return found[0] if found else None

    def finish(self) -> Dataset:
        for repair, rows in self._repairs.items():
            self.request.warn(f"{repair} in {some_features(rows)}")
        data = Dataset(self.count, {}, self._geometry.finish(), self._crs(), "lon/lat")
        data.feature_members = list(self._foreign)
        if self.request.verbatim:
            data.originals = self._originals
            return data
        if any(each is not None for each in self._ids):
            data.id = "id" if "id" not in self._rows else unused("feature_id", self._rows)
            data.columns[data.id] = from_values(self._ids)
        wanted = set(filter(self.request.wants, self._rows))
        self._check_size([rows for name, rows in self._rows.items() if name in wanted])
        unread = Column(pa.nulls(self.count))
        for name, rows in self._rows.items():
            data.columns[name] = (
                spread(from_values(self._values[name]), rows, self.count)
                if name in wanted
                else unread
            )
        return data

    def _check_size(self, columns: list[list[int]]) -> None:
        cells = len(columns) * self.count
        if cells > max(input_limits.SPARSE_CELLS, 100 * sum(map(len, columns))):
            raise TooLargeError(
                f"its {self.count:,} features have {len(columns):,} different properties, which "
                "is past the limit for a table. Choose some with `columns`, or write GeoJSON"
            )
