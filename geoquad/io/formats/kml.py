"""KML. Read only: all placemarks make one layer, and no link is followed."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from itertools import count
from xml.etree.ElementTree import Element, tostring

from geoquad.crs.identify import wgs84
from geoquad.errors import ReadError, counted
from geoquad.io.columns import as_times
from geoquad.io.dataset import Dataset, JsonObject, Request, feature_at, unused
from geoquad.io.files.markup import local_name, read_xml, tree
from geoquad.io.formats.geojson.features import gathered

# KML has only the first two, but exporters write the others as well.
COLLECTIONS = (
    *("MultiGeometry", "MultiTrack"),
    *("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"),
)
GEOMETRIES = ("Point", "LineString", "LinearRing", "Polygon", "Track", "Model", *COLLECTIONS)
TEXTS = ("name", "description", "address", "phoneNumber", "Snippet", "snippet")
FOURTH = re.compile(r",[^\s,]+,[^\s,]+,[^\s,]")
UNREAD = ("NetworkLink", "GroundOverlay", "PhotoOverlay")
NUMBER_TYPES: dict[str, type] = dict.fromkeys(("int", "uint", "short", "ushort"), int)
NUMBER_TYPES |= dict.fromkeys(("float", "double"), float)
TRUTHS = {"1": True, "true": True, "0": False, "false": False}

Types = dict[tuple[str | None, str | None], str]


def _root(request: Request) -> Element:
    root = tree(read_xml(request))
    for each in root.iter():
        each.tag = local_name(each)
    if root.tag not in ("kml", "Document", "Folder", "Placemark"):
        raise ReadError(f"it is not KML: its outer element is <{root.tag[:40]}>. Check its suffix")
    return root


def layers(request: Request) -> dict[str, bool]:
    has_tracks = re.search(r"<(\w+:)?Track\b", read_xml(request))
    return {"": True, "track_points": False} if has_tracks else {"": True}


def read(request: Request) -> Iterator[Dataset]:
    root = _root(request)
    data = gathered((_track_points if request.layer else _features)(root, request), request)
    if request.layer and "time" in data.columns:
        data.columns["time"] = as_times(data.columns["time"])
    if unread := sum(each.tag in UNREAD for each in root.iter()):
        request.warn(f"ignored {counted(unread, 'network link or image overlay')}")
    if any(FOURTH.search(each.text or "") for each in root.iter("coordinates")):
        request.warn("the fourth number of its positions was left out")
    data.crs = wgs84()
    yield data


def _features(root: Element, request: Request) -> Iterator[JsonObject]:
    types, placemarks = _types(root), list(_placemarks(root, ()))
    several_folders = len({folder for _, folder in placemarks}) > 1
    for row, (placemark, folder) in enumerate(placemarks):
        properties = _properties(placemark, types)
        if several_folders:
            properties[unused("folder", properties)] = "/".join(folder) or None
        fixes = [fix for track in placemark.iter("Track") for _, fix in _fixes(track, types)]
        for name in dict.fromkeys(name for fix in fixes for name in fix):
            plural = unused("times" if name == "time" else name, properties)
            properties[plural] = [fix.get(name) for fix in fixes]
        geometry = _checked(partial(_shape, placemark), row, request)
        yield {"id": placemark.get("id") or None, "properties": properties, "geometry": geometry}


def _track_points(root: Element, request: Request) -> Iterator[JsonObject]:
    """Each position of a track, with the columns that GPX has, and its placemark's name."""
    types, rows = _types(root), count()
    for owner, (placemark, _) in enumerate(_placemarks(root, ())):
        name = placemark.findtext("name", "").strip() or None
        for segment, track in enumerate(placemark.iter("Track")):
            own = {"track_fid": owner, "track_seg_id": segment, "name": name}
            for position, fix in _fixes(track, types):
                values = {unused(key, own): each for key, each in fix.items()}
                geometry = _checked(partial(_point, position), next(rows), request)
                yield {"properties": own | values, "geometry": geometry}


def _fixes(track: Element, types: Types) -> list[tuple[list[str], JsonObject]]:
    """A track's positions, each with its time and readings. Those with no place are left out."""
    positions = [(each.text or "").split() for each in track.iterfind("coord")]
    times = [(each.text or "").strip() or None for each in track.iterfind("when")]
    arrays: dict[str, Sequence[object]] = {"time": times}
    for array in track.iter("SimpleArrayData"):
        kind = types.get(("", name := array.get("name", "value")), "")
        arrays[unused(name, arrays)] = [_typed(each.text or "", kind) for each in array]
    arrays = {name: values for name, values in arrays.items() if values}
    for name, values in arrays.items():
        if len(values) != len(positions):
            raise ReadError(
                f"a track has {counted(len(positions), 'position')}, but {len(values):,} of "
                f"{name!r}. Give each position one, which may be empty"
            )
    return [
        (position, {name: values[place] for name, values in arrays.items()})
        for place, position in enumerate(positions)
        if position
    ]


def _types(root: Element) -> Types:
    """Fields' types by schema and name. Under no schema, a name has one only if all agree on it."""
    types: Types = {}
    for schema in root.iter("Schema"):
        for each in (*schema.iter("SimpleField"), *schema.iter("SimpleArrayField")):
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


def _properties(placemark: Element, types: Types) -> JsonObject:
    found: list[tuple[str, object]] = [
        (x.tag, _content(x).strip()) for x in placemark if x.tag in TEXTS
    ]
    for path in ("TimeStamp/when", "TimeSpan/begin", "TimeSpan/end"):
        found += [(each.tag, (each.text or "").strip()) for each in placemark.iterfind(path)]
    schema = ""
    markup = {x for data in placemark.iterfind("ExtendedData/Data") for x in data.iter()}
    for each in placemark.iterfind("ExtendedData//*"):
        name = each.get("name", "value")
        if each.tag == "SchemaData":
            schema = each.get("schemaUrl", "").rpartition("#")[2]
        elif each.tag == "Data":
            found.append((name, next(map(_content, each.iterfind("value")), None)))
        elif each.tag == "SimpleData":
            kind = types.get((schema, name), types.get(("", name), ""))
            found.append((name, _typed(each.text or "", kind)))
        elif not len(each) and each not in markup and each.tag not in ("value", "displayName"):
            found.append((each.tag, each.text))
    properties: JsonObject = {}
    for name, value in found:
        clashes = properties.get(name, value) != value
        properties[unused(name, properties) if clashes else name] = value
    return properties


def _content(node: Element) -> str:
    """Its text, with any HTML that was written there without CDATA."""
    if not len(node):
        return node.text or ""
    markup = "".join(tostring(x, "unicode", method="html") for x in node)
    return escape(node.text or "", quote=False) + markup


def _typed(value: str, kind: str) -> object:
    if kind == "bool":
        return TRUTHS.get(value.strip().lower(), value or None)
    if kind in NUMBER_TYPES:
        with suppress(ValueError):
            return NUMBER_TYPES[kind](value) if value.strip() else None
    return value


def _checked(
    build: Callable[[], JsonObject | None], row: int, request: Request
) -> JsonObject | None:
    try:
        return build()
    except ValueError as error:
        request.refuse(row, f"{feature_at(row)} has bad coordinates ({str(error)[:80]}). Fix them")
        return None


def _shape(placemark: Element) -> JsonObject | None:
    parts = _geometries(placemark)
    return _collection(parts) if len(parts) > 1 else parts[0] if parts else None


def _point(position: list[str]) -> JsonObject:
    return {"type": "Point", "coordinates": _numbers(position)}


def _geometries(node: Element) -> list[JsonObject]:
    for each in node:
        known = each.tag in (*GEOMETRIES, *TEXTS, "ExtendedData")
        if not known and any(x.tag in ("coordinates", *GEOMETRIES) for x in each.iter()):
            raise ValueError(f"<{each.tag}> is no geometry of KML's")
    return [_geometry(each) for each in node if each.tag in GEOMETRIES]


def _geometry(node: Element) -> JsonObject:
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
        return _point(list(axes))
    positions = _positions(node)
    if node.tag != "Point":
        return {"type": "LineString", "coordinates": positions}
    if len(positions) > 1:
        raise ValueError("a point has several positions")
    return {"type": "Point", "coordinates": positions[0] if positions else []}


def _collection(parts: list[JsonObject]) -> JsonObject:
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
