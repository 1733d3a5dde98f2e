"""KML. Read only: all placemarks make one layer, and no link is followed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from geoquad._threads import spans
from geoquad.crs.identify import wgs84
from geoquad.errors import ReadError, counted
from geoquad.io import jsontext
from geoquad.io.dataset import BATCH, Dataset, Request, feature_at, unused
from geoquad.io.files import input_limits
from geoquad.io.files.encoding import read_text
from geoquad.io.formats.geojson.features import Features

DECLARED = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w.-]+)")
GEOMETRIES = (
    "Point",
    "LineString",
    "LinearRing",
    "Polygon",
    "MultiGeometry",
    "Track",
    "MultiTrack",
    "Model",
)
TEXTS = ("name", "description", "address", "phoneNumber", "Snippet", "snippet")
UNREAD = ("NetworkLink", "GroundOverlay", "PhotoOverlay")
NUMBER_TYPES = {
    **dict.fromkeys(("int", "uint", "short", "ushort"), int),
    "float": float,
    "double": float,
}
TRUTHS = {"1": True, "true": True, "0": False, "false": False}


class _Builder(TreeBuilder):
    """Builds a tree without namespaces, which differ between versions of KML."""

    depth = 0

    def start(self, tag: Any, attributes: Any) -> Element:
        self.depth += 1
        if self.depth > input_limits.JSON_DEPTH:
            raise input_limits.too_deep()
        return super().start(tag.rpartition("}")[2], attributes)

    def end(self, tag: str) -> Element:
        self.depth -= 1
        return super().end(tag.rpartition("}")[2])


def _tree(request: Request) -> Element:
    with request.path.open("rb") as file:
        declared = DECLARED.search(file.read(200))
    encoding = None
    with suppress(LookupError, ValueError):
        if declared and "é".encode(declared[1].decode(), "replace") != "é".encode():
            encoding = declared[1].decode() if "a".encode(declared[1].decode()) == b"a" else None
    data = read_text(request, encoding).lstrip().encode()
    if b"<!ENTITY" in data:
        raise ReadError("it defines XML entities, which KML has no use for. Remove its DOCTYPE")
    parser = XMLParser(target=_Builder(), encoding="utf-8")
    try:
        for piece in spans(len(data), jsontext.CHUNK):
            parser.feed(data[piece])
        root: Element = parser.close()
    except ParseError as error:
        raise ReadError(f"it is cut short or is not valid XML ({error}). Mend that line") from None
    if root.tag not in ("kml", "Document", "Folder", "Placemark"):
        raise ReadError(f"it is not KML: its outer element is <{root.tag[:40]}>. Check its suffix")
    return root


def read(request: Request) -> Iterator[Dataset]:
    root = _tree(request)
    types = {each.get("name"): each.get("type", "") for each in root.iter("SimpleField")}
    placemarks = list(_placemarks(root, ()))
    several_folders = len({folder for _, folder in placemarks}) > 1
    features = Features(request)
    for rows in spans(len(placemarks), BATCH):
        batch = []
        for row, (placemark, folder) in enumerate(placemarks[rows], rows.start):
            properties = _properties(placemark, types)
            if several_folders:
                properties[unused("folder", properties)] = "/".join(folder) or None
            batch.append(_feature(placemark, properties, row))
        features.add(batch)
    if unread := sum(each.tag in UNREAD for each in root.iter()):
        request.warn(f"passed over {counted(unread, 'network link or image overlay')}")
    if tracks := sum(1 for _ in root.iter("Track")):
        request.warn(f"read {counted(tracks, 'track')} as lines, without their times")
    data = features.finish()
    data.crs = wgs84()
    yield data


def _placemarks(
    node: Element, folder: tuple[str, ...]
) -> Iterator[tuple[Element, tuple[str, ...]]]:
    if node.tag == "Placemark":
        yield node, folder
        return
    if node.tag == "Folder":
        folder = (*folder, node.findtext("name", "").strip())
    for child in node:
        yield from _placemarks(child, folder)


def _properties(placemark: Element, types: dict[str | None, str]) -> dict[str, Any]:
    found: list[tuple[str, Any]] = [
        (each.tag, "".join(each.itertext()).strip()) for each in placemark if each.tag in TEXTS
    ]
    for path in ("TimeStamp/when", "TimeSpan/begin", "TimeSpan/end"):
        found += [(each.tag, (each.text or "").strip()) for each in placemark.iterfind(path)]
    for each in placemark.iterfind("ExtendedData//*"):
        name = each.get("name", "value")
        if each.tag == "Data":
            found.append((name, each.findtext("value")))
        elif each.tag == "SimpleData":
            found.append((name, _typed(each.text or "", types.get(name, ""))))
        elif not len(each) and each.tag not in ("value", "displayName", "SchemaData"):
            found.append((each.tag, each.text))
    properties: dict[str, Any] = {}
    for name, value in found:
        properties[name if properties.get(name, value) == value else unused(name, properties)] = (
            value
        )
    return properties


def _typed(value: str, kind: str) -> Any:
    if kind == "bool":
        return TRUTHS.get(value.strip().lower(), value or None)
    if kind in NUMBER_TYPES:
        with suppress(ValueError):
            return NUMBER_TYPES[kind](value) if value.strip() else None
    return value


def _feature(placemark: Element, properties: dict[str, Any], row: int) -> dict[str, Any]:
    try:
        parts = [_geometry(each) for each in placemark if each.tag in GEOMETRIES]
    except ValueError as error:
        raise ReadError(
            f"{feature_at(row)} has bad coordinates ({str(error)[:80]}). Mend them"
        ) from None
    geometry = _collection(parts) if len(parts) > 1 else parts[0] if parts else None
    identity = {"id": placemark.get("id")} if placemark.get("id") else {}
    return {"type": "Feature", **identity, "properties": properties, "geometry": geometry}


def _geometry(node: Element) -> dict[str, Any]:
    if node.tag in ("MultiGeometry", "MultiTrack"):
        return _collection([_geometry(each) for each in node if each.tag in GEOMETRIES])
    if node.tag == "Polygon":
        shells = node.findall("outerBoundaryIs/LinearRing")
        rings = [*shells, *node.iterfind("innerBoundaryIs/LinearRing")]
        if len(shells) != 1 and len(list(node.iter("coordinates"))):
            raise ValueError("a polygon needs one outer boundary")
        return {"type": "Polygon", "coordinates": [_positions(ring) for ring in rings]}
    if node.tag == "Track":
        positions = [_numbers((each.text or "").split()) for each in node.iterfind("coord")]
        return {"type": "LineString", "coordinates": list(filter(None, positions))}
    if node.tag == "Model":
        axes = (node.findtext(f"Location/{axis}", "") for axis in ("longitude", "latitude"))
        return {"type": "Point", "coordinates": _numbers(list(axes))}
    positions = _positions(node)
    if node.tag != "Point":
        return {"type": "LineString", "coordinates": positions}
    if len(positions) > 1:
        raise ValueError("a point has several positions")
    return {"type": "Point", "coordinates": positions[0] if positions else []}


def _collection(parts: list[dict[str, Any]]) -> dict[str, Any]:
    kinds = {each["type"] for each in parts}
    if len(kinds) == 1 and kinds <= {"Point", "LineString", "Polygon"}:
        return {"type": f"Multi{kinds.pop()}", "coordinates": [x["coordinates"] for x in parts]}
    return {"type": "GeometryCollection", "geometries": parts}


def _positions(node: Element) -> list[list[float]]:
    tuples = ",".join(map(str.strip, node.findtext("coordinates", "").split(","))).split()
    return [_numbers(each.rstrip(",").split(",")) for each in tuples]


def _numbers(texts: list[str]) -> list[float]:
    numbers = [float(each) for each in texts]
    if len(numbers) > 3 or any(each - each for each in numbers):
        raise ValueError(f"{','.join(texts)} is not one position")
    return numbers
