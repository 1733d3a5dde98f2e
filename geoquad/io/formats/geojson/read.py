"""Reading GeoJSON: one document, or one to a line."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from geoquad.errors import ReadError
from geoquad.io import jsontext
from geoquad.io.dataset import BATCH, Dataset, Request
from geoquad.io.files.encoding import read_text
from geoquad.io.formats.geojson.features import Features, type_of
from geoquad.io.formats.geojson.geometry import SPELLINGS

RECORD_SEPARATOR = b"\x1e"  # starts each record in RFC 8142
# As `jq` prints a stream: only the outermost braces are at the start of a line.
BETWEEN_PRINTED = re.compile(rb"(?<=\n\})(?=\s*\{)")
MORE = "exceededTransferLimit"  # how an ArcGIS service says that it has more features
PARTIAL = f"its {MORE} marks a partial download. Ask the service for the rest, by resultOffset"


def read(request: Request) -> Iterator[Dataset]:
    data = read_text(request).encode()
    if not data or data.isspace():
        raise ReadError("it is empty. Copy or export it again")
    if not data.lstrip().startswith(RECORD_SEPARATOR):
        try:
            yield _document(data, request)
            return
        except jsontext.BadSyntax as fault:
            if not fault.has_more:
                raise
    yield _sequence(data, request)


def read_lines(request: Request) -> Iterator[Dataset]:
    data = read_text(request).encode()
    if not data or data.isspace():
        request.warn("it is empty, so there are no features")
    first = re.match(rb"\s*([^\r\n]*)", data)
    # A collection printed over many lines, under the wrong suffix.
    if first and first[1].rstrip().endswith((b"{", b"[")) and not BETWEEN_PRINTED.search(data):
        yield _document(data.strip(RECORD_SEPARATOR), request)
    else:
        yield _sequence(data, request)


def _document(data: bytes, request: Request) -> Dataset:
    parser, features = jsontext.Parser(), Features(request)
    start = end = 0
    for batch, *span in parser.leading_features(data):
        start, end = span
        features.add(batch)
    try:
        document = parser.parse(data[:start] + data[end:])
    except ReadError:
        # Again with the lines that were taken out, so that the message has the right number.
        parser.parse(data[:start] + b"\n" * data.count(b"\n", start, end) + data[end:])
        raise
    if features.count and not _is_collection(document):
        # The array was only a foreign member that happens to be called "features".
        features, document = Features(request), parser.parse(data)
    rest, members = _unwrapped(document, features)
    features.add(rest)
    parser.report(request)
    return _finish(features, members)


def _is_collection(document: Any) -> bool:
    if isinstance(document, dict) and "type" not in document:
        return "features" in document
    return isinstance(document, list) or type_of(document) == "featurecollection"


def _unwrapped(document: Any, features: Features) -> tuple[list[Any], dict[str, Any]]:
    """The features in one JSON value, and its collection's foreign members."""
    if type_of(document) == "topology":
        raise ReadError("it is TopoJSON. Put it in a file of its own, named .topojson")
    if isinstance(document, list):
        return document, {}
    if isinstance(document, dict) and set(document) == {"error"}:
        raise ReadError(
            f"it is a service's error, {str(document['error'])[:200]}. Download it again"
        )
    if not _is_collection(document):
        known = type_of(document) in ("feature", *SPELLINGS)
        if isinstance(document, dict) and "features" in document and not known:
            raise ReadError(
                f"its type is {str(document['type'])[:30]!r}. GeoJSON that has features needs the "
                "type FeatureCollection"
            )
        return [document], {}
    if not isinstance(document.get("features"), list):
        raise ReadError("its FeatureCollection has no array of 'features'. Export it again")
    if "spatialReference" in document and "geometryType" in document and "type" not in document:
        raise ReadError("it is Esri JSON, not GeoJSON. Put each answer in a .json file of its own")
    if any(
        isinstance(x, dict) and x.get(MORE) is True for x in (document, document.get("properties"))
    ):
        features.request.warn(PARTIAL)
    features.note_crs(document)
    members = {key: each for key, each in document.items() if key not in ("type", "features")}
    jsontext.check_depth(list(members.values()))
    return document["features"], members


def _finish(features: Features, members: dict[str, Any]) -> Dataset:
    data = features.finish()
    if isinstance(members.get("geoquad"), dict):
        data.attrs = members.pop("geoquad")
    data.members = members
    return data


def _records(data: bytes) -> Iterable[tuple[int, bytes]]:
    """Each record, with the number of its first line."""
    if re.match(rb"\s*\x1e", data):
        pieces = data.split(RECORD_SEPARATOR)
    elif re.match(rb"\s*\{\s*\n", data):
        pieces = BETWEEN_PRINTED.split(data)
    else:
        yield from enumerate(data.splitlines(), 1)
        return
    line = 1
    for piece in pieces:
        record = piece.lstrip()
        yield line + piece.count(b"\n", 0, len(piece) - len(record)), record
        line += piece.count(b"\n")


def _sequence(data: bytes, request: Request) -> Dataset:
    parser, features = jsontext.Parser(), Features(request)
    members: dict[str, Any] = {}
    batch: list[Any] = []
    size, clashed = 0, False
    for line, record in _records(data):
        # Files that were joined end to end each bring their own byte-order mark.
        if not (record := record.removeprefix(b"\xef\xbb\xbf").strip().removesuffix(b",")):
            continue
        value = parser.parse(record, line)
        try:
            found, more = _unwrapped(value, features)
        except ReadError as error:
            raise type(error)(f"line {line}: {error}") from None
        clashed = clashed or any(members.get(key, each) != each for key, each in more.items())
        members = more | members
        batch += found
        features.lines += [line] * len(found)
        size += len(record)
        if size > jsontext.CHUNK or len(batch) > BATCH:
            features.add(batch)
            batch, size = [], 0
    features.add(batch)
    parser.report(request)
    if clashed:
        members.pop("bbox", None)
        request.warn("it holds several collections; where their members differ, the first is kept")
    return _finish(features, members)
