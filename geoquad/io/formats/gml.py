"""GML, through GDAL. Read only: a schema counts if it lies beside the file, and none is fetched.

With no schema, GDAL writes its guess at one in a .gfs, which is corrected before the file is read.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import shapely

from geoquad.errors import ReadError, first_few
from geoquad.io.columns import is_binary
from geoquad.io.dataset import Column, Dataset, Request, unused
from geoquad.io.files import input_limits
from geoquad.io.files.markup import local_name, parse_xml, read_xml, tree
from geoquad.io.formats import gdal
from geoquad.io.formats.csv.values import NUMBERS
from geoquad.io.partial import check_whole
from geoquad.io.wkb import decode_geometry, from_wkb, to_wkt

LEAD = '<?xml version="1.0" encoding="UTF-8"?><!-- opengis.net/gml -->'
LINK = re.compile(r"(?i)(?<=schema)Location(?=\s*=)")  # renamed, it points to nothing
# GDAL reads a number as far as it is one, and takes the rest for nothing.
TYPO = re.compile(r"<gml:(?:pos|posList|coordinates)(?:\s[^>]*)?(?<!/)>[\s\d.,;eE+-]*+(?![<&])")
CRS_NAME = re.compile(r"""srsName=["']([^"']+)""")
PLAIN = re.compile(rf"\s*({NUMBERS['.']}|-?[1-9]\d{{0,17}})?\s*")  # a number as in CSV, or nothing
GEOMETRY = re.compile(
    r"(Multi|Composite|Orientable|Polyhedral|Triangulated)?"
    r"(Point|LineString|Curve|Polygon|Surface|Solid)|MultiGeometry|Tin"
)


def _private(text: str, request: Request) -> Path:
    path = gdal.private_text(LINK.sub("", text), LEAD, ".gml", request)
    if schema := gdal.sidecars(request.path).get(".xsd"):
        text = LINK.sub("", read_xml(replace(request, path=schema)))
        path.with_suffix(".xsd").write_text(text, encoding="utf-8")
    return path


def layers(request: Request) -> dict[str, bool]:
    return gdal.layers(_private(parse_xml(read_xml(request)), request), request)


def read(request: Request) -> Iterator[Dataset]:
    if typo := TYPO.search(text := read_xml(request)):
        line = text.count("\n", 0, typo.end()) + 1
        raise ReadError(f"line {line} has a coordinate that is not a number. Fix it")
    root = tree(text)
    links = [{"rel": "next"}] if root.get("next") else []
    check_whole({**root.attrib, "links": links}, _members(root), request)
    if _resolve_links(root):
        text = ElementTree.tostring(root, "unicode")
    gdal.layers(path := _private(text, request), request)
    if (guess := path.with_suffix(".gfs")).exists():
        schema = ElementTree.parse(guess)
        for kind in schema.iterfind("GMLFeatureClass"):
            if kind.findtext("Name") == request.layer:
                _correct(kind, root)
        schema.write(guess, "utf-8")
    data = gdal.read_whole(path, replace(request, columns=None))
    _take_other_geometries(data, path, request)
    yield gdal.check_one_crs(data, CRS_NAME.findall(text))


def _members(root: Element) -> int:
    return sum(len(each) for each in root if "member" in each.tag.lower())


def _is_geometry(node: Element) -> bool:
    return bool(GEOMETRY.fullmatch(local_name(node)))


def _resolve_links(root: Element) -> bool:
    """Put each linked geometry in its link's place. Tells whether there was any."""
    links = [x for x in root.iter() if "xlink:href" in x.attrib and not len(x)]
    if not links:
        return False
    nodes = list(root.iter())
    shapes = {f"#{x.get('gml:id')}": x for x in nodes if _is_geometry(x)}
    holders = {x.tag for x in nodes if any(map(_is_geometry, x))}
    for link in links:
        if (address := link.attrib["xlink:href"]) in shapes:
            link.append(shapes[link.attrib.pop("xlink:href")])
        elif link.tag in holders:
            raise ReadError(
                f"a geometry is a link to {address[:80]!r}, which is not in the file. Export it "
                "with its links resolved"
            )

    @cache
    def size(node: Element) -> int:
        return 1 + len(node.text or "") + sum(map(size, node))

    own_size = sum(1 + len(node.text or "") for node in nodes)
    input_limits.check_expansion(size(root), own_size)
    return any(map(len, links))


def _below(node: Element, path: str = "") -> Iterator[tuple[str, Element]]:
    """A feature's values and geometries, under their properties' paths as a .gfs spells them."""
    for child in node:
        if _is_geometry(child) and path and len(child):
            yield path, child
        elif (name := local_name(child)) != "boundedBy":
            own = f"{path}|{name}" if path else name
            yield from _below(child, own) if len(child) else [(own, child)]


def _correct(kind: Element, root: Element) -> None:
    """GDAL takes codes for numbers, and reads only the last of a feature's geometries."""
    codes, paths, has_several = set[str](), dict[str, None](), False
    name = kind.findtext("ElementPath", "").rpartition("|")[2]
    for feature in (each for each in root.iter() if local_name(each) == name):
        found = list(_below(feature))
        codes |= {path for path, node in found if not PLAIN.fullmatch(node.text or "")}
        own = [path for path, node in found if len(node)]
        if len(set(own)) < len(own):
            raise ReadError(
                f"the feature {feature.get('gml:id', '')!r} repeats a geometry's property "
                f"({first_few(own)}). Make those one multi-geometry"
            )
        paths |= dict.fromkeys(own)
        has_several |= len(own) > 1
    for field in kind.iterfind("PropertyDefn"):
        guessed = field.findtext("Type", "")
        if guessed.startswith(("Integer", "Real")) and field.findtext("ElementPath") in codes:
            field[:] = [each for each in field if each.tag in ("Name", "ElementPath")]
            SubElement(field, "Type").text = "StringList" if "List" in guessed else "String"
    if has_several:
        kind[:] = [each for each in kind if not each.tag.startswith("Geom")]
        for path in paths:
            field = SubElement(kind, "GeomPropertyDefn")
            SubElement(field, "Name").text = path.rpartition("|")[2]
            SubElement(field, "ElementPath").text = path


def _take_other_geometries(data: Dataset, path: Path, request: Request) -> None:
    """A feature's geometry is the first that it has of the most dimensions. The rest become WKT."""
    names = [name for name, column in data.columns.items() if is_binary(column.values.type)]
    if not names:
        return
    decode_geometry(data, request)
    rows = np.arange(data.length)
    encoded = [gdal.straightened(data.columns.pop(name).values, request, rows) for name in names]
    shapes = np.array([data.geometry, *(from_wkb(each)[0] for each in encoded)])
    main = shapely.get_dimensions(shapes).argmax(axis=0), np.arange(data.length)
    data.geometry, shapes[main] = shapes[main], None
    first = gdal.layer_info(path, request)["geometry_name"]
    for name, others in zip([first, *names], shapes, strict=True):
        if not shapely.is_missing(others).all():
            name = unused(name, data.columns)
            data.columns[name] = Column(to_wkt(others))
            request.warn(f"its second geometry {name!r} was read as WKT text")
