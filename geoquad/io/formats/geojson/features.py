"""GeoJSON features, gathered a few at a time into datasets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

from pyproj import CRS

from geoquad.crs.identify import crs_name, same_crs, wgs84
from geoquad.errors import CRSError, ReadError, first_few
from geoquad.io import georef, jsontext
from geoquad.io.dataset import BATCH, Dataset, JsonArray, JsonObject, Request, feature_at
from geoquad.io.formats.geojson.geometry import SPELLINGS, Builder
from geoquad.io.formats.geojson.properties import Properties
from geoquad.io.spool import Spool
from geoquad.io.tally import Tally

FEATURE_MEMBERS = frozenset({"type", "id", "properties", "geometry"})
GEOMETRY_MEMBERS = frozenset({"type", "coordinates", "geometries"})


def type_of(value: object) -> str:
    """An object's `type` in lower case, or nothing."""
    kind = value.get("type") if isinstance(value, dict) else None
    return kind.strip().lower() if isinstance(kind, str) else ""


class Features:
    """Features go to `add`. Datasets come from `finish`, and if eager from `add` too."""

    def __init__(
        self, request: Request, spool: Spool | None = None, may_hurry: Callable[[], bool] = bool
    ) -> None:
        """Without a spool to wait in, all the features make one dataset."""
        self.request = replace(request, streamed=False) if spool is None else request
        self._spool, self._may_hurry = Spool() if spool is None else spool, cache(may_hurry)
        self.count = 0
        self.crs_members: list[object] = []
        self._repairs = Tally[str]()
        self._geometry = Builder(self._refuse, self._repair)
        self._foreign: dict[str, None] = {}
        self._tabulates = not request.verbatim or request.columns is not None
        self._table = Properties(request)
        self._given: list[CRS | None] = []  # of the datasets that did not wait, once there are any
        # Of the batch that is being gathered:
        self._first = self._size = 0
        self._lines: list[int] = []  # each feature's line, where the file has one to a line
        self._originals: list[bytes] = []

    def _place(self, row: int) -> str:
        return f"line {self._lines[row - self._first]}" if self._lines else feature_at(row)

    def _refuse(self, row: int, fault: str) -> None:
        self.request.refuse(row, f"{self._place(row)}: {fault}")

    def _repair(self, row: int, how: str) -> None:
        self._repairs.add(f"{how} in {{features}}", [row])

    def add(self, batch: JsonArray, size: int = 0, lines: Sequence[int] = ()) -> list[Dataset]:
        """`size` is that of the batch's text. Returns the dataset that need not wait, if any."""
        ready = self._end_batch() if batch and self._is_full() else []
        self._lines += lines
        batch = [self._tidied(each, row) for row, each in enumerate(batch, self.count)]
        self._geometry.add([each["geometry"] for each in batch])
        self.count, self._size = self.count + len(batch), self._size + size
        properties = [each["properties"] or {} for each in batch]
        ids = [each.get("id") for each in batch]
        jsontext.check_depth([*ids, *(value for each in properties for value in each.values())])
        if self.request.verbatim:
            # Copied, since orjson's result may hold on to a buffer far larger than itself.
            self._originals += [bytes(memoryview(jsontext.dumps(each))) for each in batch]
        if self._tabulates:
            self._table.add(ids, properties)
        return ready

    def _is_full(self) -> bool:
        return self.request.is_full(self.count - self._first, self._size)

    def _end_batch(self, last: bool = False) -> list[Dataset]:
        data = Dataset(self.count - self._first, {}, self._geometry.finish(), None, "lon/lat")
        data.originals = self._originals if self.request.verbatim else None
        data.is_part = not last or self._first > 0
        self._first, self._size, self._lines, self._originals = self.count, 0, [], []
        if self._given and not same_crs(self._given[0] or wgs84(), self.crs() or wgs84()):
            raise CRSError(
                f"it names its CRS, {crs_name(self.crs())}, only after features that were taken "
                "to have none. Write to a file, and not to standard output"
            )
        if self.request.eager and not (last or self._tabulates) and self._may_hurry():
            self._given = [self.crs()]
            return [replace(data, crs=self._given[0])]
        self.request.progress(self.count)
        self._spool.append(data, self._table.take_batch(alone=not data.is_part))
        return []

    def _tidied(self, feature: object, row: int) -> JsonObject:
        if not (
            type(feature) is dict
            and feature.get("type") == "Feature"
            and type(feature.get("properties")) is dict
            and "geometry" in feature
        ):
            feature = self._as_feature(feature, row)
        if not feature.keys() <= FEATURE_MEMBERS:
            if feature["geometry"] is None and type_of(feature.get("place")) in SPELLINGS:
                self._refuse(row, "its geometry is JSON-FG's `place`. Name the file .jsonfg")
            self._note_members(feature, FEATURE_MEMBERS)
        geometry = feature["geometry"]
        if type(geometry) is dict and len(geometry) > 2:
            self._note_members(geometry, GEOMETRY_MEMBERS)
        return feature

    def _as_feature(self, value: object, row: int) -> JsonObject:
        kind, place = type_of(value), self._place(row)
        if kind in SPELLINGS:
            return {"type": "Feature", "properties": {}, "geometry": value}
        if not isinstance(value, dict):
            shown = "null" if value is None else repr(value)[:30]
            raise ReadError(f"{place} is {shown}, not a Feature object. Fix or remove it")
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
            self._repair(row, "took a missing geometry as null")
        # PHP writes an empty object as an empty array.
        if value.setdefault("properties", {}) == []:
            value["properties"] = {}
        if not isinstance(value["properties"], dict | None):
            raise ReadError(f"{place} has properties that are not an object. Give each one a name")
        return value

    def _note_members(self, holder: JsonObject, standard: frozenset[str]) -> None:
        self.note_crs(holder)
        names = [name for name in holder if name not in standard]
        jsontext.check_depth([holder[name] for name in names])
        self._foreign |= dict.fromkeys(names)

    def note_crs(self, holder: JsonObject) -> None:
        member = holder.pop("crs", None)
        if member and member not in self.crs_members:
            self.crs_members.append(member)
            self.crs()

    def crs(self) -> CRS | None:
        found = [georef.from_member(each, self.request) for each in self.crs_members]
        found = [each for each in found if each is not None]
        if other := next((each for each in found if not same_crs(each, found[0])), None):
            raise CRSError(
                f"some features are in {crs_name(found[0])} and some in "
                f"{crs_name(other)}. Split it into a file for each"
            )
        return found[0] if found else None

    def finish(self, members: JsonObject) -> Iterator[Dataset]:
        """`members` are the collection's foreign ones."""
        for message in self._repairs.messages():
            self.request.warn(message)
        self._end_batch(last=True)
        self._table.check_size()
        crs, attrs = self.crs(), {}
        if isinstance(members.get("geoquad"), dict):
            attrs = members.pop("geoquad")
        for data, cells in self._spool.with_extras():
            data.crs, data.members, data.attrs = crs, members, attrs
            data.feature_members = list(self._foreign)
            data.id, data.columns = self._table.columns(cells)
            yield data
        self._spool.close()  # this object is in a cycle, and the command collects none


def gathered(features: Iterable[JsonObject], request: Request) -> Dataset:
    """The features of another format, as one dataset. Each may lack any member."""
    blank: JsonObject = {"type": "Feature", "properties": {}, "geometry": None}
    found, features = Features(request), iter(features)
    while batch := [blank | each for each in islice(features, BATCH)]:
        found.add(batch)
    (data,) = found.finish({})
    return data
