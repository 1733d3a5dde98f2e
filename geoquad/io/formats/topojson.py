"""TopoJSON. Read only: each object is a layer, whose arcs are joined into GeoJSON features."""

from collections.abc import Iterator

import numpy as np

from geoquad.errors import ReadError
from geoquad.io import georef, jsontext
from geoquad.io.dataset import Dataset, JsonArray, JsonObject, Request, feature_at
from geoquad.io.files import input_limits
from geoquad.io.files.encoding import read_text
from geoquad.io.formats.geojson.features import gathered, type_of

# How many arrays lie around one line's list of arcs.
ARC_NESTING = {"linestring": 0, "multilinestring": 1, "polygon": 1, "multipolygon": 2}
GEOMETRY_MEMBERS = ("type", "arcs", "coordinates", "geometries")
MALFORMED = (TypeError, ValueError, IndexError, KeyError, OverflowError)
NO_TOPOLOGY = "it is not a Topology with objects. If it is GeoJSON, name it .geojson"


def _topology(request: Request, parser: jsontext.Parser) -> JsonObject:
    topology = parser.parse(read_text(request).encode())
    if not isinstance(topology, dict) or type_of(topology) != "topology":
        raise ReadError(NO_TOPOLOGY)
    if not isinstance(topology.get("objects"), dict):
        raise ReadError(NO_TOPOLOGY)
    return topology


def layers(request: Request) -> dict[str, bool]:
    return dict.fromkeys(_topology(request, jsontext.Parser())["objects"], True)


def read(request: Request) -> Iterator[Dataset]:
    topology = _topology(request, parser := jsontext.Parser())
    try:
        arcs = _Arcs(topology)
    except MALFORMED:
        raise ReadError(
            "its arcs or its transform are not lists of numbers. Export it again"
        ) from None
    layer = topology["objects"][request.layer]
    objects = layer.get("geometries") if type_of(layer) == "geometrycollection" else [layer]
    if not isinstance(objects, list):
        raise ReadError(f"its object {request.layer!r} has no array of geometries. Export it again")
    data = gathered((arcs.feature(each, row) for row, each in enumerate(objects)), request)
    data.crs = georef.from_member(topology.get("crs"), request) or data.crs
    parser.report(request)
    yield data


class _Arcs:
    def __init__(self, topology: JsonObject) -> None:
        transform = topology.get("transform")
        self.scale = self.shift = None
        if transform is not None:
            self.scale = np.array(transform["scale"], float).reshape(2)
            self.shift = np.array(transform["translate"], float).reshape(2)
        self.arcs = [self._positions(arc, relative=True) for arc in topology.get("arcs", [])]
        self.allowance = max(
            input_limits.FREE_POSITIONS, input_limits.ARC_REUSE * sum(map(len, self.arcs))
        )

    def _positions(self, positions: JsonArray, relative: bool = False) -> JsonArray:
        if self.scale is None or not positions:
            return list(positions)
        points = np.array(positions, float)
        with np.errstate(all="ignore"):
            steps = points[:, :2].cumsum(axis=0) if relative else points[:, :2]
            points[:, :2] = steps * self.scale + self.shift
        if not np.isfinite(points).all():
            raise ValueError(positions)
        return list(points.tolist())

    def feature(self, member: JsonObject, row: int) -> JsonObject:
        try:
            geometry = self._geometry(member)
        except MALFORMED:
            raise ReadError(
                f"{feature_at(row)} has an unknown type, or arcs that are missing or nested "
                "wrongly. Export it again"
            ) from None
        own = {key: each for key, each in member.items() if key not in GEOMETRY_MEMBERS}
        return {**own, "geometry": geometry}

    def _geometry(self, member: JsonObject) -> JsonObject | None:
        kind = type_of(member)
        if member["type"] is None:
            return None
        if kind == "geometrycollection":
            parts = [self._geometry(each) for each in member["geometries"]]
            return {"type": member["type"], "geometries": list(filter(None, parts))}
        if kind == "point":
            coordinates = self._positions([member["coordinates"]])[0]
        elif kind == "multipoint":
            coordinates = self._positions(member["coordinates"])
        else:
            coordinates = self._joined(member["arcs"], ARC_NESTING[kind])
        return {"type": member["type"], "coordinates": coordinates}

    def _joined(self, numbers: JsonArray, nesting: int) -> JsonArray:
        if nesting:
            return [self._joined(each, nesting - 1) for each in numbers]
        line: JsonArray = []
        for number in numbers:
            arc = self.arcs[number] if number >= 0 else self.arcs[~number][::-1]
            self.allowance -= len(arc)
            if self.allowance < 0:
                raise ReadError(
                    f"it uses its arcs over {input_limits.ARC_REUSE} times each, past the limit"
                )
            # Each arc starts where the one before it ends.
            line += arc[1:] if line else arc
        return line
