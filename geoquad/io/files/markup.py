"""XML as text that is safe to hand to a parser."""

import re
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from geoquad._threads import spans
from geoquad.errors import ReadError
from geoquad.io.dataset import Request
from geoquad.io.files import input_limits
from geoquad.io.files.encoding import read_text
from geoquad.io.jsontext import CHUNK

DECLARED = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w.-]+)")
DECLARATION = re.compile(r"\A<\?xml[^>]*>")
BEFORE_ROOT = re.compile(r"<!--.*?-->|<[?!][^>]*>", re.S)


def read_xml(request: Request) -> str:
    """Without its declaration, since the encoding that it names holds no more."""
    with request.path.open("rb") as file:
        declared = DECLARED.search(file.read(200))
    encoding = None
    with suppress(LookupError, ValueError):
        if declared and "é".encode(declared[1].decode(), "replace") != "é".encode():
            encoding = declared[1].decode() if "a".encode(declared[1].decode()) == b"a" else None
    text = read_text(request, encoding).lstrip()
    if "<!ENTITY" in text:
        raise ReadError("it defines XML entities, which are not read. Remove its DOCTYPE")
    return DECLARATION.sub("", text)


def parse_xml(text: str, parser: expat.XMLParserType | None = None) -> str:
    """Feed an Expat parser, or only check the text: GDAL reads a cut file as far as it goes."""
    parser = parser or expat.ParserCreate()
    try:
        for piece in spans(len(text), CHUNK):
            parser.Parse(text[piece], piece.stop == len(text))
    except expat.ExpatError as error:
        raise ReadError(f"it is cut short or is not valid XML ({error}). Fix that line") from None
    return text


def tree(text: str) -> Element:
    """Tags stay as they are written, since namespaces differ between versions and go undeclared."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    parse_xml(text, parser)
    level = [root := builder.close()]
    for _ in range(input_limits.JSON_DEPTH):
        level = [child for node in level for child in node]
    if level:
        raise input_limits.too_deep()
    return root


def local_name(node: Element) -> str:
    return node.tag.rpartition(":")[2]


def root_name(start: str) -> str:
    """The name of the outer element, without its prefix, from the start of a document."""
    found = re.search(r"<(?:[\w.-]+:)?([\w.-]+)", BEFORE_ROOT.sub("", start))
    return found[1] if found else ""
