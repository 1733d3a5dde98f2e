"""GPX, through GDAL. Read only. Of its five layers and its many fields, empty ones don't count."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyogrio

from geoquad.errors import ReadError, counted
from geoquad.io.dataset import SKIP, Dataset, Request
from geoquad.io.files.markup import parse, read_xml, root_name
from geoquad.io.formats import gdal

LEAD = '<?xml version="1.0" encoding="UTF-8"?><!-- <gpx> -->'
POINT = re.compile(r"(?s)<!--.*?-->|<(wpt|trkpt|rtept)\b([^>]*?)(?:/>|>.*?</\1\s*>)")
PLACE = re.compile(r"""\b(lat|lon)\s*=\s*["']\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*["']""")
LINES = {"tracks": ("trkseg", "trkpt"), "routes": ("rte", "rtept")}


def _private(request: Request) -> Path:
    text = parse(read_xml(request))
    if (root := root_name(text[: 2**16])) != "gpx":
        raise ReadError(f"it is not GPX: its outer element is <{root[:40]}>. Check its suffix")
    text = _with_sound_places(text, request)
    if request.layer in LINES:
        text = _with_two_points(text, *LINES[request.layer], request)
    return gdal.private_text(text.replace("opengis.net/gml", ""), LEAD, ".gpx", request)


def _with_sound_places(text: str, request: Request) -> str:
    """GDAL reads "52,5" as 52 and "abc" as 0, and passes over a point with no place."""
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


def _with_two_points(text: str, line: str, point: str, request: Request) -> str:
    """A logger that is stopped at once leaves a line of one point, which GEOS cannot hold."""

    def doubled(found: re.Match[str]) -> str:
        if found[0].count(f"<{point}") != 1:
            return found[0]
        request.warn("a line of one position was read as one of no length")
        return POINT.sub(lambda one: one[0] * 2, found[0])

    return re.sub(rf"(?s)<{line}(?:\s[^>]*)?(?<!/)>.*?</{line}>", doubled, text)


def layers(request: Request) -> dict[str, bool]:
    path = _private(request)
    with gdal.reading(request):
        return {
            name: True
            for name, _ in pyogrio.list_layers(path)
            if pyogrio.read_info(path, layer=name, force_feature_count=True)["features"]
        }


def read(request: Request) -> Iterator[Dataset]:
    data = gdal.read_whole(_private(request), replace(request, columns=None))
    data.columns = {k: x for k, x in data.columns.items() if x.values.null_count < data.length}
    yield data
