"""The encoding of a .dbf, which a .cpg or the language byte in its header may state."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

from geoquad.errors import ReadError, counted
from geoquad.io.dataset import Request, feature_at
from geoquad.io.files.encoding import NAME_IT

DAMAGE = "\ufffd"
# The language bytes of dBASE and FoxPro, by the code page that they stand for.
LANGUAGE_BYTES = {
    "cp437": "01 09 0b 0d 0f 11 15 18 19 1b",
    "cp737": "6a 86",
    "cp850": "02 0a 0e 10 12 14 16 1a 1d 25 37",
    "cp852": "1f 22 23 40 64 87",
    "cp857": "6b 88",
    "cp860": "24",
    "cp861": "67",
    "cp863": "1c 6c",
    "cp865": "08 17 66",
    "cp866": "26 65",
    "cp874": "50 7c",
    "cp932": "13 7b",
    "cp936": "4d 7a",
    "cp949": "4e 79",
    "cp950": "4f 78",
    "cp1250": "c8",
    "cp1251": "c9",
    "cp1252": "03 57 58 59",
    "cp1253": "cb",
    "cp1254": "ca",
    "cp1255": "7d",
    "cp1256": "7e",
    "cp1257": "cc",
    "mac_cyrillic": "96",
    "mac_greek": "98",
    "mac_latin2": "97",
    "mac_roman": "04",
}
CODE_PAGES = {byte: page for page, each in LANGUAGE_BYTES.items() for byte in bytes.fromhex(each)}
SET_BY_DEFAULT = bytes.fromhex("01 03 57 58 59")  # by writers, whatever the text is


class Text(NamedTuple):
    """A name or a value that is not ASCII."""

    content: bytes
    is_full: bool  # it fills its field, so its last letter may have been cut in half
    row: int | None  # None for a column's name


def decoded(texts: list[Text], cpg: str, language: int, request: Request) -> dict[bytes, str]:
    """`cpg` is the text of that sidecar."""
    if not texts:
        return {}
    stated = _named(cpg) or (None if language in SET_BY_DEFAULT else CODE_PAGES.get(language))
    encoding = request.encoding or stated or CODE_PAGES.get(language, "utf-8")
    if not (request.encoding or stated) and 2 * sum(map(_is_utf8, texts)) > len(texts):
        encoding = "utf-8"
    found = {x.content: x.content.decode(encoding, "replace") for x in texts}
    cut = [x.content for x in texts if x.is_full and _ends_in_half_a_letter(x.content, encoding)]
    found |= {content: found[content].rstrip(DAMAGE) for content in cut}
    damaged = [
        x for x in texts if found[x.content].count(DAMAGE) > x.content.count(DAMAGE.encode())
    ]
    if not (request.encoding or stated) and all(map(str.isascii, found.values())):
        damaged = texts  # such as `Café` in cp1252, which only looks like UTF-8 that was cut
    # A few letters that a stated code page lacks are no reason to doubt it.
    if damaged and (request.encoding or not stated or 2 * len(damaged) > len(texts)):
        place = "a column's name" if damaged[0].row is None else feature_at(damaged[0].row)
        raise ReadError(
            f"{place} has text in the .dbf that is not {encoding}. {NAME_IT}; old Western files "
            "are usually cp1252"
        )
    if cut:
        request.warn(f"left out half a letter at the end of {counted(len(cut), 'value')}")
    if damaged:
        request.warn(
            f"bytes that are not {encoding} became {DAMAGE} in {counted(len(damaged), 'value')}"
        )
    return found


def _is_utf8(text: Text) -> bool:
    with suppress(UnicodeDecodeError):
        return not codecs.utf_8_decode(text.content, "strict", not text.is_full)[0].isascii()
    return False


def _ends_in_half_a_letter(content: bytes, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    decoder.decode(content)
    return bool(decoder.getstate()[0])


def _named(cpg: str) -> str | None:
    """The codec of a spelling such as `UTF-8`, `ANSI 1251`, `88591` or `Big-5`."""
    name = re.sub(r"(?i)^(?:iso)?\W*[28]859\W*", "iso8859-", cpg)
    name = re.sub(r"(?i)^(?:ansi|oem|windows|cp)?\W*(?=\d+$)", "cp", name)
    for spelling in name, re.sub(r"\W", "", name):
        with suppress(LookupError, ValueError):
            return codecs.lookup(spelling).name if "a".encode(spelling) == b"a" else None
    return None
