"""Tell a file's format. Content decides, and the suffix only where content can't.

GDAL is never left to guess: some of the formats that it knows name other files, or addresses.
"""

import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from geoquad.errors import ReadError
from geoquad.io import registry
from geoquad.io.files.encoding import decode, file_matches
from geoquad.io.files.markup import root_name
from geoquad.io.registry import Format

HEAD = 2**16  # bytes that are enough to tell a format
CONVERT = "Convert it first, as with ogr2ogr or QGIS"
SAVE_AS = "Save it as .xlsx or .csv"
TIFF = rb"II[*+]\0|MM\0[*+]"
RASTER = (
    "A raster must be one local GeoTIFF, unpacked, and given as the cover in coverage, the "
    "features in summarize, or the weights in apportion. gdal_translate converts other formats"
)
# What users bring that is not read: how it starts, what it is, and what to do.
UNREAD = (
    (TIFF, "a TIFF image", RASTER),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|....jP  ", "an image", RASTER),
    (rb"CDF[\x01\x02\x05]|\x89HDF", "a NetCDF or HDF file", RASTER),
    (rb"(?i)\s*ncols\s+\d+\s+nrows\s|EHFA_HEADER_TAG|\s*<VRTDataset", "a raster", RASTER),
    (rb"%PDF-", "a PDF document", "Ask for the data that it was made from"),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Office file, such as .xls", SAVE_AS),
    (rb"PK\x03\x04.{26}mimetypeapplication/vnd.oasis", "an OpenDocument file", SAVE_AS),
    (rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "an archive", "Unpack it first"),
    (rb".{257}ustar[\0 ]", "a tar archive", "Unpack it first"),
    (rb"AC10\d\d\0", "an AutoCAD drawing", "Export its features from a GIS, such as to .gpkg"),
    (rb"\s*(999\s[^\n]*\s+)*0\s*\nSECTION\s|AutoCAD Binary DXF", "a DXF drawing", CONVERT),
    (rb"ARROW1", "an Arrow or Feather file", "Save it as GeoParquet"),
    (rb".{6}OSMHeader", "OpenStreetMap data", CONVERT),
    (rb"PMTiles[\x01-\x03]", "a set of map tiles", CONVERT),
    (rb"LASF\0", "a point cloud", CONVERT),
    (rb"....Standard (Jet|ACE) DB", "an Access database", CONVERT),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file with git lfs pull"),
    (rb"(?i)\s*<(!doctype html|html)", "a web page", "Download the file itself, not its page"),
)
UNREAD_XML = {
    "osm": ("OpenStreetMap data", CONVERT),
    "qgis": ("a QGIS project", "Name one of its layers' files"),
    "OGRVRTDataSource": ("a virtual layer, which points to other files", "Name one of those"),
    "ExceptionReport": ("a service's error", "Open it to see why, and download it again"),
    "ServiceExceptionReport": ("a service's error", "Open it to see why, and download it again"),
}
SIDECARS = {
    **dict.fromkeys((".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn"), "a shapefile. Name its .shp"),
    ".mid": "a MapInfo file. Name its .mif",
    ".gdbtable": "a File Geodatabase. Name its folder",
}
IS_GEOJSON = re.compile(r'"type"\s*:\s*"Feature(Collection)?"', re.I)
IS_ESRI = re.compile(r'"geometryType"\s*:\s*"esri|"features"\s*:\s*\[\s*\{\s*"attributes"')
IS_FG = re.compile(r'"coordRefSys"\s*:|json-fg-1|ogc-json-fg')
# These two are searched for in bytes of any Unicode.
TOPOLOGY = re.compile("\0{0,3}".join('Topology"').encode())
HAS_PLACE = re.compile("\0{0,3}".join('"place"').encode() + rb"[\s\0]*:[\s\0]*\{")


def format_of(path: Path, suffixed: Format | None) -> Format:
    if path.is_dir():
        if suffixed is registry.GEODATABASE:
            return suffixed
        raise ReadError("it is a folder, and not a .gdb. Name a file in it")
    with path.open("rb") as file:
        head = file.read(HEAD)
    if not head and suffixed is not registry.LINES:
        raise ReadError("it is empty. Copy or export it again")
    if whole := SIDECARS.get(path.suffix.lower()):
        raise ReadError(f"it is only a part of {whole}")
    for magic, what, cure in UNREAD:
        if re.match(magic, head, re.S):
            where = " here" if magic is TIFF else ""
            raise ReadError(f"it is {what}, which is not read{where}. {cure}")
    if found := registry.by_magic(head):
        return registry.EXCEL if found is registry.ZIP and _is_workbook(path) else found
    start = decode(head, errors="ignore").lstrip("\ufeff\x1e \t\r\n")
    if start.startswith("<") and (known := UNREAD_XML.get(root_name(start))):
        raise ReadError(f"it is {known[0]}, which is not read. {known[1]}")
    # Browsers unpack a .gz as they download it, and leave its name. A .tab may be plain text.
    if suffixed in (None, registry.GZIP, registry.TAB):
        suffixed = _text_format(start)
    if suffixed is registry.GEOJSON:
        return _json_format(path, start)
    if suffixed.magic or suffixed in (registry.GEODATABASE, registry.EXCEL):
        raise ReadError(f"its content is not that of a {suffixed.title} file. Check its suffix")
    return suffixed


def _is_workbook(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(path) as z:
        return "xl/workbook.xml" in z.namelist()
    return False


def _text_format(start: str) -> Format:
    if start.startswith(("{", "[")):
        return registry.GEOJSON
    if start.lower().startswith("!table"):
        return registry.TAB
    if start.startswith("<"):
        if root_name(start) == "gpx":
            return registry.GPX
        if re.search(r"<(\w+:)?kml\b", start):
            return registry.KML
        if "opengis.net/gml" in start:
            return registry.GML
    if start.startswith("<") or "\0" in start:
        known = ", ".join(dict.fromkeys(each.title for each in registry.FORMATS if each.reader))
        raise ReadError(f"it is in none of the formats that geoquad reads: {known}")
    return registry.CSV


def _json_format(path: Path, start: str) -> Format:
    """All are often called .json. JSON-FG with no `place` is plain GeoJSON."""
    with path.open("rb") as file:  # a collection's members may follow its features
        file.seek(max(path.stat().st_size - HEAD, 0))
        ends = start + file.read().replace(b"\0", b"").decode("latin-1")
    if IS_FG.search(ends) and file_matches(path, HAS_PLACE):
        return registry.JSON_FG
    if IS_ESRI.search(ends) and not IS_GEOJSON.search(ends) and '"Topology"' not in ends:
        return registry.ESRI_JSON
    return registry.TOPOJSON if _is_topology(path, start) else registry.GEOJSON


def _is_topology(path: Path, start: str) -> bool:
    """Its `type` may come anywhere."""
    if first := re.match(r'\W*"type"\s*:\s*"(\w+)"', start):
        return "[" not in first[0] and first[1].lower() == "topology"
    if not file_matches(path, TOPOLOGY):
        return False
    text = decode(path.read_bytes(), errors="replace").lstrip("\ufeff")
    try:
        return bool(json.loads(text)["type"] == "Topology")
    except (ValueError, LookupError, TypeError):
        return False
