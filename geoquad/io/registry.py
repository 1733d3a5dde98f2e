"""The table of formats: their names, their suffixes, and the modules that handle them."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePath
from typing import Any


@dataclass(frozen=True)
class Format:
    name: str  # as `format=` and `--format` spell it
    title: str
    suffixes: tuple[str, ...]
    reader: str | None  # `module.function`, inside `formats`; it yields batches
    writer: str | None = None  # it takes batches
    magic: tuple[bytes, ...] = ()  # how such a file starts, if it is binary
    lister: str | None = None  # lists the layers, if there can be several; "" has the file's name
    streams: bool = False  # its reader yields many batches; others read the file whole
    takes_wkb: bool = False  # its writer needs no Shapely objects
    sidecars: tuple[str, ...] = ()  # the suffixes of files beside it that are read with it


def handler(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(import_module(f"geoquad.io.formats.{module}"), function)


GEOJSON = Format(
    "geojson",
    "GeoJSON",
    (".geojson", ".json"),
    "geojson.read.read",
    "geojson.write.write",
    streams=True,
)
LINES = Format(
    "geojsonl",
    "GeoJSON lines",
    (".geojsonl", ".geojsons", ".geojsonseq", ".jsonl", ".ndjson", ".ldjson"),
    "geojson.read.read_lines",
    "geojson.write.write_lines",
    streams=True,
)
SHAPEFILE = Format(
    "shp",
    "shapefile",
    (".shp",),
    "shapefile.shp.read",
    "shapefile.shp.write",
    (b"\0\0\x27\x0a",),
    streams=True,
    sidecars=(".shx", ".dbf", ".prj", ".cpg"),
)
ZIP = Format(
    "zip", "zip", (".zip", ".shz"), None, "shapefile.shp.write_zip", (b"PK\x03\x04", b"PK\x05\x06")
)
GEOPACKAGE = Format(
    "gpkg",
    "GeoPackage",
    (".gpkg",),
    "geopackage.read",
    "geopackage.write",
    (b"SQLite format 3\0",),
    "geopackage.layers",
    streams=True,
    takes_wkb=True,
)
FLATGEOBUF = Format(
    "fgb",
    "FlatGeobuf",
    (".fgb",),
    "flatgeobuf.read",
    "flatgeobuf.write",
    (b"fgb\x03fgb",),
    streams=True,
    takes_wkb=True,
)
PARQUET = Format(
    "parquet",
    "GeoParquet",
    (".parquet", ".geoparquet"),
    "parquet.read.read",
    "parquet.write.write",
    (b"PAR1",),
    streams=True,
    takes_wkb=True,
)
CSV = Format("csv", "CSV", (".csv",), "csv.read.read", "csv.write.write", streams=True)
TSV = Format("tsv", "CSV", (".tsv",), "csv.read.read", "csv.write.write_tabs", streams=True)
TOPOJSON = Format("topojson", "TopoJSON", (".topojson",), "topojson.read", lister="topojson.layers")
KML = Format("kml", "KML", (".kml",), "kml.read", lister="kml.layers")
GEODATABASE = Format(
    "gdb",
    "File Geodatabase",
    (".gdb",),
    "geodatabase.read",
    lister="geodatabase.layers",
    streams=True,
)
ESRI_JSON = Format("esrijson", "Esri JSON", (".esrijson",), "json_dialects.read_esri")
JSON_FG = Format(
    "jsonfg", "JSON-FG", (".jsonfg",), "json_dialects.read_fg", lister="json_dialects.fg_layers"
)
GML = Format("gml", "GML", (".gml",), "gml.read", lister="gml.layers", sidecars=(".xsd",))
GPX = Format("gpx", "GPX", (".gpx",), "gpx.read", lister="gpx.layers")
MIF = Format("mif", "MapInfo", (".mif",), "mapinfo.read_mif", sidecars=(".mid",))
TAB = Format("tab", "MapInfo", (".tab",), "mapinfo.read_tab", sidecars=(".dat", ".map", ".id"))
EXCEL = Format(
    "xlsx", "Excel", (".xlsx", ".xlsm"), "excel.read", "workbook.write", lister="excel.layers"
)
ARROW = Format("arrow", "Arrow", (), "arrow.read", streams=True)  # a stream, and no file
FRAME = Format("frame", "DataFrame", (), "frame.read", streams=True)
GZIP = Format("gz", "gzip", (".gz",), None, magic=(b"\x1f\x8b",))

WRITABLE = (GEOJSON, LINES, SHAPEFILE, ZIP, GEOPACKAGE, FLATGEOBUF, PARQUET, CSV, TSV, EXCEL)
READ_ONLY = (TOPOJSON, KML, GEODATABASE, ESRI_JSON, JSON_FG, GML, GPX, MIF, TAB)
FORMATS = (*WRITABLE, *READ_ONLY, GZIP)
IN_MEMORY = (ARROW, FRAME)
JSON_FORMATS = (GEOJSON, LINES)
TEXT_FORMATS = (*JSON_FORMATS, CSV, TSV)  # these can be gzipped, or go down a pipe as they come

# What may lie beside `name.shp` and describe it: its parts, and other programs' indexes and notes.
SHAPEFILE_PARTS = (
    *(".shp", ".shx", ".dbf", ".prj", ".cpg", ".cst", ".qpj", ".qix", ".qmd", ".sbn", ".sbx"),
    *(".fbn", ".fbx", ".ain", ".aih", ".ixs", ".mxs", ".idm", ".ind", ".shp.xml"),
)


def by_suffix(path: PurePath) -> Format | None:
    suffix = path.suffix.lower()
    return next((each for each in FORMATS if suffix in each.suffixes), None)


def by_magic(head: bytes) -> Format | None:
    return next((each for each in FORMATS if head.startswith(each.magic)), None)
