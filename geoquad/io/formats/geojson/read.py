"""Reading GeoJSON: one document, or one to a line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from geoquad.crs.identify import crs_name, same_crs, wgs84
from geoquad.errors import CRSError, ReadError, counted
from geoquad.io import jsontext
from geoquad.io.dataset import BATCH, Dataset, Json, JsonArray, JsonObject, Request
from geoquad.io.files.encoding import as_utf8, blocks, file_matches
from geoquad.io.formats.geojson.document import Document
from geoquad.io.formats.geojson.features import Features, type_of
from geoquad.io.formats.geojson.geometry import SPELLINGS
from geoquad.io.partial import check_whole
from geoquad.io.spool import Spool

RECORD_SEPARATOR = b"\x1e"  # starts each record in RFC 8142
# As `jq` prints a stream: only the outermost braces are at the start of a line.
BETWEEN_PRINTED = re.compile(rb"(?<=\n\})(?=\s*\{)")
TAIL = 2**20  # bytes at the end of a collection, where members may follow its features


def read(request: Request) -> Iterator[Dataset]:
    path, given = as_utf8(request), 0
    if not (start := _start(path)):
        raise ReadError("it is empty. Copy or export it again")
    if not start.startswith(RECORD_SEPARATOR):
        try:
            for data in _document(path, request):
                given += data.length
                yield data
            return
        except jsontext.BadSyntax as fault:
            if not fault.has_more:
                raise
    for data in _sequence(path, replace(request, eager=False) if given else request):
        if again := min(given, data.length):  # they came from the first of several collections
            data.keep(np.arange(data.length) >= again)
            given -= again
        yield data


def read_lines(request: Request) -> Iterator[Dataset]:
    if not (start := _start(path := as_utf8(request))):
        request.warn("it is empty, so there are no features")
    # A collection printed over many lines, under the wrong suffix.
    is_printed = re.match(rb"[{\[](?:[^\r\n]*[{\[])?[ \t]*[\r\n]", start)
    if is_printed and not file_matches(path, BETWEEN_PRINTED):
        yield from _document(path, request)
    else:
        yield from _sequence(path, request)


def _start(path: Path) -> bytes:
    """The first block of text after any white space."""
    return next(filter(None, map(bytes.lstrip, blocks(path))), b"")


def _document(path: Path, request: Request) -> Iterator[Dataset]:
    def may_hurry() -> bool:
        """Whether nothing that comes later is likely to change what the features are, or where."""
        with path.open("rb") as tail:
            tail.seek(max(path.stat().st_size - TAIL, 0))
            has_late_crs = not features.crs_members and b'"crs"' in tail.read()
        certain = isinstance(opening, list) or type_of(opening) == "featurecollection"
        return certain and not has_late_crs

    with path.open("rb") as file, Spool() as spool:
        parser, features = jsontext.Parser(), Features(request, spool, may_hurry)
        text = Document(file, parser)
        if (opening := text.opening()) is not None:
            if isinstance(opening, dict) and type_of(opening) == "featurecollection":
                features.note_crs(opening)
            for batch, size in text.features():
                yield from features.add(batch, size)
        document = text.rest()
        if features.count and not _is_collection(document):
            # The array was only a foreign member that happens to be called "features".
            features, document = Features(request), parser.parse(path.read_bytes())
        rest, members = _unwrapped(document, features)
        yield from features.add(rest)
        parser.report(request)
        yield from features.finish(members)


def _is_collection(document: object) -> bool:
    if isinstance(document, dict) and "type" not in document:
        return "features" in document
    return isinstance(document, list) or type_of(document) == "featurecollection"


def _unwrapped(document: Json, features: Features) -> tuple[JsonArray, JsonObject]:
    """The features in one JSON value, and its collection's foreign members."""
    if type_of(document) == "topology":
        raise ReadError("it is TopoJSON. Put it in a file of its own, named .topojson")
    if isinstance(document, list):
        return document, {}
    if not isinstance(document, dict):
        return [document], {}
    if set(document) == {"error"}:
        raise ReadError(
            f"it is a service's error, {str(document['error'])[:200]}. Download it again"
        )
    if not _is_collection(document):
        known = type_of(document) in ("feature", *SPELLINGS)
        if "features" in document and not known:
            raise ReadError(
                f"its type is {str(document['type'])[:30]!r}. GeoJSON that has features needs the "
                "type FeatureCollection"
            )
        return [document], {}
    if not isinstance(document.get("features"), list):
        raise ReadError("its FeatureCollection has no array of 'features'. Export it again")
    if "spatialReference" in document and "geometryType" in document and "type" not in document:
        raise ReadError("it is Esri JSON, not GeoJSON. Put each answer in a .json file of its own")
    check_whole(document, features.count + len(document["features"]), features.request)
    features.note_crs(document)
    members = {key: each for key, each in document.items() if key not in ("type", "features")}
    jsontext.check_depth(list(members.values()))
    return document["features"], members


def _names_crs(record: object) -> bool:
    if isinstance(record, list):
        return any(map(_names_crs, record))
    if not isinstance(record, dict):
        return False
    return bool(record.get("crs")) or _names_crs(record.get("geometry") or record.get("features"))


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each record, with the number of its first line."""
    start = _start(path)
    if start.startswith(RECORD_SEPARATOR):
        between = re.compile(RECORD_SEPARATOR)
    elif re.match(rb"\{\s*\n", start):
        between = BETWEEN_PRINTED
    else:
        with path.open(encoding="latin-1") as file:  # as text, for the sake of any line ending
            yield from enumerate((each.encode("latin-1") for each in file), 1)
        return
    line, unfinished = 1, b""
    for block in chain(blocks(path), [b""]):
        pieces = between.split(unfinished + block)
        unfinished = pieces.pop() if block else b""
        for piece in pieces:
            record = piece.lstrip()
            yield line + piece.count(b"\n", 0, len(piece) - len(record)), record
            line += piece.count(b"\n")


def _sequence(path: Path, request: Request) -> Iterator[Dataset]:
    with Spool() as spool:
        parser, features = jsontext.Parser(), Features(request, spool, may_hurry=lambda: True)
        members: JsonObject = {}
        batch: JsonArray = []
        lines: list[int] = []
        size, clashed, bare, first_bare = 0, False, 0, 0
        for line, record in _records(path):
            # Files that were joined end to end each bring their own byte-order mark.
            if not (record := record.removeprefix(b"\xef\xbb\xbf").strip().removesuffix(b",")):
                continue
            value = parser.parse(record, line)
            names_crs = _names_crs(value)
            try:
                found, more = _unwrapped(value, features)
            except ReadError as error:
                raise type(error)(f"line {line}: {error}") from None
            clashed = clashed or any(members.get(key, each) != each for key, each in more.items())
            members = more | members
            if found and not names_crs:
                first_bare, bare = first_bare or line, bare + len(found)
            batch += found
            lines += [line] * len(found)
            size += len(record)
            if size > jsontext.CHUNK or len(batch) > BATCH:
                yield from features.add(batch, size, lines)
                batch, lines, size = [], [], 0
        yield from features.add(batch, size, lines)
        parser.report(request)
        if clashed:
            members.pop("bbox", None)
            request.warn(
                "it holds several collections; where their members differ, the first is kept"
            )
        yield from features.finish(members)
        if bare and (crs := features.crs()) is not None and not same_crs(crs, wgs84()):
            lines_say = f"{counted(bare, 'feature')}, from line {first_bare}, named no CRS"
            if not request.has_crs:
                raise CRSError(
                    f"{lines_say}, and the others {crs_name(crs)}. If all are in that, give it "
                    "with --crs; if those are in lon/lat, split the file"
                )
            request.warn(f"{lines_say}, and got that of the others, {crs_name(crs)}")
