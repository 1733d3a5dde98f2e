"""GPX. Read only, as the five layers that GDAL has, which drops heights and nested extensions."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import pyarrow as pa

from geoquad.crs.identify import wgs84
from geoquad.errors import ReadError, counted
from geoquad.io.columns import as_times, first_cast, is_text
from geoquad.io.dataset import SKIP, Dataset, JsonObject, Request, unused
from geoquad.io.files.markup import parse_xml, read_xml, root_name, tree
from geoquad.io.formats.csv.values import NUMBERS, all_match
from geoquad.io.formats.geojson.features import gathered

NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*"
POINT = re.compile(r"(?s)<!--.*?-->|<(wpt|trkpt|rtept)\b([^>]*?)(?:/>|>.*?</\1\s*>)")
PLACE = re.compile(rf"""\b(lat|lon)\s*=\s*["']{NUMBER}["']""")
PATHS = {
    "waypoints": ["wpt"],
    "routes": ["rte"],
    "tracks": ["trk"],
    "route_points": ["rte", "rtept"],
    "track_points": ["trk", "trkseg", "trkpt"],
}
POSITIONS = {  # the columns that count the elements on a path
    "route_points": ["route_fid", "route_point_id"],
    "track_points": ["track_fid", "track_seg_id", "track_seg_point_id"],
}
TEXTS = ("name", "cmt", "desc", "src", "sym", "type", "fix", "url", "urlname")
FLOATS = ("ele", "magvar", "geoidheight", "hdop", "vdop", "pdop", "course", "speed")


def _with_sound_places(text: str, request: Request) -> str:
    bad: list[int] = []

    def checked(found: re.Match[str]) -> str:
        if found[1] is None or len(set(PLACE.findall(found[2]))) == 2:
            return found[0]
        bad.append(found.start())
        return ""

    sound = POINT.sub(checked, text)
    if bad:
        line = text.count("\n", 0, bad[0]) + 1
        fault = f"line {line} has a point whose lat or lon is not a number"
        if not request.lenient:
            raise ReadError(f"{fault}. Fix it, or {SKIP}")
        request.warn(f"skipped {counted(len(bad), 'point')}: {fault}")
    return sound


def layers(request: Request) -> dict[str, bool]:
    text = read_xml(request)
    if (root := root_name(text[: 2**16])) != "gpx":
        raise ReadError(f"it is not GPX: its outer element is <{root[:40]}>. Check its suffix")
    tags = set(re.findall(r"(?s)<!--.*?-->|<(wpt|rte|rtept|trk|trkpt)\b", text))
    if not tags - {""}:
        parse_xml(text)  # to tell if it is cut short
    return {name: True for name, path in PATHS.items() if path[-1] in tags}


def read(request: Request) -> Iterator[Dataset]:
    layer, root = str(request.layer), tree(_with_sound_places(read_xml(request), request))
    features = (
        (_geometry(node), dict(zip(POSITIONS.get(layer, ()), place, strict=False)) | _fields(node))
        for node, place in _found(root, PATHS[layer])
    )
    data = gathered(({"geometry": x, "properties": y} for x, y in features), request)
    for name, column in data.columns.items():
        if name == "time":
            data.columns[name] = as_times(column)
        elif name in FLOATS:
            data.columns[name] = first_cast(column, [pa.float64()])
        elif name in TEXTS or name.startswith("link") or not is_text(column.values.type):
            continue
        elif all_match(column.values, NUMBERS["."]):
            data.columns[name] = first_cast(column, [pa.int64(), pa.float64()])
    data.crs = wgs84()
    yield data


def _found(node: Element, path: list[str]) -> Iterator[tuple[Element, tuple[int, ...]]]:
    if not path:
        yield node, ()
    for number, child in enumerate(node.findall(path[0]) if path else ()):
        yield from ((each, (number, *place)) for each, place in _found(child, path[1:]))


def _geometry(node: Element) -> JsonObject:
    if node.tag == "rte":
        return {"type": "LineString", "coordinates": _line(node.findall("rtept"))}
    if node.tag == "trk":
        lines = [_line(each.findall("trkpt")) for each in node.findall("trkseg")]
        return {"type": "MultiLineString", "coordinates": list(filter(None, lines))}
    return {"type": "Point", "coordinates": _place(node)}


def _place(point: Element) -> list[float]:
    return [float(point.attrib["lon"]), float(point.attrib["lat"])]


def _line(points: list[Element]) -> list[list[float]]:
    positions = list(map(_place, points))
    for position, point in zip(positions, points, strict=True):
        if re.fullmatch(NUMBER, height := point.findtext("ele", "")):
            position.append(float(height))
    return positions


def _fields(node: Element) -> dict[str, str]:
    found = [(each.tag, each.text) for each in node if not len(each)]
    for number, link in enumerate(node.findall("link"), 1):
        found.append((f"link{number}_href", link.get("href")))
        found += [(f"link{number}_{each.tag}", each.text) for each in link]
    for extensions in node.findall("extensions"):
        found += [(each.tag, each.text) for each in extensions.iter() if not len(each)]
    fields: dict[str, str] = {}
    for tag, text in found:
        if text and text.strip():
            name = tag.replace(":", "_")
            fields[unused(name, fields) if name in fields else name] = text.strip()
    return fields
