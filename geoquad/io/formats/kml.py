"""KML. Read only: all placemarks make one layer, and no link is followed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from geoquad._threads import spans
from geoquad.crs.identify import wgs84
from geoquad.errors import ReadError, counted
from geoquad.io.dataset import BATCH, Dataset, Request, feature_at, unused
from geoquad.io.files import input_limits
from geoquad.io.files.markup import parse, read_xml
from geoquad.io.formats.geojson.features import Features

# KML has only the first two, but exporters write the others as well.
COLLECTIONS = (
    *("MultiGeometry", "MultiTrack"),
    *("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"),
)
GEOMETRIES = ("Point", "LineString", "LinearRing", "Polygon", "Track", "Model", *COLLECTIONS)
TEXTS = ("name", "description", "address", "phoneNumber", "Snippet", "snippet")
FOURTH = re.compile(r",[^\s,]+,[^\s,]+,[^\s,]")
UNREAD = ("NetworkLink", "GroundOverlay", "PhotoOverlay")
NUMBER_TYPES = {
    **dict.fromkeys(("int", "uint", "short", "ushort"), int),
    "float": float,
    "double": float,
}
TRUTHS = {"1": True, "true": True, "0": False, "false": False}

Types = dict[tuple[str | None, str | None], str]


class _Builder(TreeBuilder):
    """Builds a tree without namespaces, which differ between versions and go undeclared."""

    depth = 0

    def start(self, tag: Any, attributes: Any) -> Element:
        self.depth += 1
        if self.depth > input_limits.JSON_DEPTH:
            raise input_limits.too_deep()
        return super().start(tag.rpartition(":")[2], attributes)

    def end(self, tag: str) -> Element:
        self.depth -= 1
        return super().end(tag.rpartition(":")[2])


def _tree(request: Request) -> Element:
    text, builder, parser = read_xml(request), _Builder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    parse(text, parser)
    root = builder.close()
    if root.tag not in ("kml", "Document", "Folder", "Placemark"):
        raise ReadError(f"it is not KML: its outer element is <{root.tag[:40]}>. Check its suffix")
    return root


def read(request: Request) -> Iterator[Dataset]:
    root = _tree(request)
    types = _types(root)
    placemarks = list(_placemarks(root, ()))
    several_folders = len({folder for _, folder in placemarks}) > 1
    features = Features(request)
    for rows in spans(len(placemarks), BATCH):
        batch = []
        for row, (placemark, folder) in enumerate(placemarks[rows], rows.start):
            properties = _properties(placemark, types)
            if several_folders:
                properties[unused("folder", properties)] = "/".join(folder) or None
            batch.append(_feature(placemark, properties, row, request))
        features.add(batch)
    if unread := sum(each.tag in UNREAD for each in root.iter()):
        request.warn(f"passed over {counted(unread, 'network link or image overlay')}")
    if tracks := sum(1 for _ in root.iter("Track")):
        request.warn(f"read {counted(tracks, 'track')} as lines, without their times")
    if any(FOURTH.search(each.text or "") for each in root.iter("coordinates")):
        request.warn("the fourth number of its positions was left out")
    (data,) = features.finish({})
    data.crs = wgs84()
    yield data


def _types(root: Element) -> Types:
    """Fields' types by schema and name. Under no schema, a name has one only if all agree on it."""
    types: Types = {}
    for schema in root.iter("Schema"):
        for each in schema.iter("SimpleField"):
            name, kind = each.get("name"), each.get("type", "")
            types[schema.get("id") or schema.get("name"), name] = kind
            types["", name] = kind if types.get(("", name), kind) == kind else ""
    return types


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


def _properties(placemark: Element, types: Types) -> dict[str, Any]:
    found: list[tuple[str, Any]] = [
        (each.tag, "".join(each.itertext()).strip()) for each in placemark if each.tag in TEXTS
    ]
    for path in ("TimeStamp/when", "TimeSpan/begin", "TimeSpan/end"):
        found += [(each.tag, (each.text or "").strip()) for each in placemark.iterfind(path)]
    schema = ""
    for each in placemark.iterfind("ExtendedData//*"):
        name = each.get("name", "value")
        if each.tag == "SchemaData":
            schema = each.get("schemaUrl", "").rpartition("#")[2]
        elif each.tag == "Data":
            found.append((name, each.findtext("value")))
        elif each.tag == "SimpleData":
            kind = types.get((schema, name), types.get(("", name), ""))
            found.append((name, _typed(each.text or "", kind)))
        elif not len(each) and each.tag not in ("value", "displayName"):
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


def _feature(
    placemark: Element, properties: dict[str, Any], row: int, request: Request
) -> dict[str, Any]:
    try:
        parts = _geometries(placemark)
    except ValueError as error:
        request.refuse(row, f"{feature_at(row)} has bad coordinates ({str(error)[:80]}). Mend them")
        parts = []
    geometry = _collection(parts) if len(parts) > 1 else parts[0] if parts else None
    identity = {"id": placemark.get("id")} if placemark.get("id") else {}
    return {"type": "Feature", **identity, "properties": properties, "geometry": geometry}


def _geometries(node: Element) -> list[dict[str, Any]]:
    for each in node:
        known = each.tag in (*GEOMETRIES, *TEXTS, "ExtendedData")
        if not known and any(x.tag in ("coordinates", *GEOMETRIES) for x in each.iter()):
            raise ValueError(f"<{each.tag}> is no geometry of KML's")
    return [_geometry(each) for each in node if each.tag in GEOMETRIES]


def _geometry(node: Element) -> dict[str, Any]:
    if node.tag in COLLECTIONS:
        return _collection(_geometries(node))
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
    positions = [_numbers(each.rstrip(",").split(","), 4) for each in tuples]
    # Loggers add a fourth number, such as a speed. A line that is only one such may be two places.
    if node.tag != "Point" and len(positions) == 1 and len(positions[0]) == 4:
        raise ValueError(f"{tuples[0]} is not one position")
    return [each[:3] for each in positions]


def _numbers(texts: list[str], most: int = 3) -> list[float]:
    numbers = [float(each) for each in texts]
    if len(numbers) > most or any(each - each for each in numbers):
        raise ValueError(f"{','.join(texts)} is not one position")
    return numbers
