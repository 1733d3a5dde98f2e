"""GPX. Read only, as the five layers that GDAL has, which drops heights and nested extensions."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from geoquad.crs.identify import wgs84
from geoquad.errors import ReadError, counted
from geoquad.io.columns import as_numbers, as_times
from geoquad.io.dataset import SKIP, Dataset, Request, unused
from geoquad.io.files.markup import read_xml, tree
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


def _root(request: Request) -> Element:
    root = tree(_with_sound_places(read_xml(request), request))
    if root.tag != "gpx":
        raise ReadError(f"it is not GPX: its outer element is <{root.tag[:40]}>. Check its suffix")
    return root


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
            raise ReadError(f"{fault}. Mend it, or {SKIP}")
        request.warn(f"skipped {counted(len(bad), 'point')}: {fault}")
    return sound


def layers(request: Request) -> dict[str, bool]:
    root = _root(request)
    return {name: True for name, path in PATHS.items() if root.find("/".join(path)) is not None}


def read(request: Request) -> Iterator[Dataset]:
    layer = str(request.layer)
    features = (
        (_geometry(node), dict(zip(POSITIONS.get(layer, ()), place, strict=False)) | _fields(node))
        for node, place in _found(_root(request), PATHS[layer])
    )
    data = gathered(({"geometry": x, "properties": y} for x, y in features), request)
    for name, column in data.columns.items():
        if name == "time":
            data.columns[name] = as_times(column)
        elif name not in TEXTS and not name.startswith("link"):
            data.columns[name] = as_numbers(column, are_floats=name in FLOATS)
    data.crs = wgs84()
    yield data


def _found(node: Element, path: list[str]) -> Iterator[tuple[Element, tuple[int, ...]]]:
    if not path:
        yield node, ()
    for number, child in enumerate(node.findall(path[0]) if path else ()):
        yield from ((each, (number, *place)) for each, place in _found(child, path[1:]))


def _geometry(node: Element) -> dict[str, Any]:
    if node.tag == "rte":
        return {"type": "LineString", "coordinates": _line(node.findall("rtept"))}
    if node.tag == "trk":
        lines = [_line(each.findall("trkpt")) for each in node.findall("trkseg")]
        return {"type": "MultiLineString", "coordinates": list(filter(None, lines))}
    return {"type": "Point", "coordinates": _line([node])[0][:2]}


def _line(points: list[Element]) -> list[list[float]]:
    positions = [[float(each.attrib["lon"]), float(each.attrib["lat"])] for each in points]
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
