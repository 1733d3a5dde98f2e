"""The encoding of a .dbf, which a .cpg or a byte in the header may state."""

import codecs
import encodings
import pkgutil
import re
from collections.abc import Callable
from contextlib import suppress

from geoquad.errors import ReadError, counted
from geoquad.io.dataset import Request
from geoquad.io.files.encoding import NAME_IT, WESTERN

DAMAGE = "\ufffd"
CODE_PAGES = re.compile(r"cp\d+|gbk|iso8859_\d+|koi8_\w|mac_\w+|euc_(?:jp|kr)")
# Two letters in a code page of one byte, and one in a code page of two.
PROBES = [bytes([first, second]) for first in range(0x80, 0x100) for second in (0x61, 0xB1)]

Reader = Callable[[list[bytes]], list[str]]


def decoded(
    cells: list[tuple[bytes, bool]], cpg: str, gdal: Reader, request: Request
) -> dict[bytes, str]:
    """The text of cells that are not ASCII. Each comes with whether it fills its field."""
    if not cells:
        return {}
    encoding = request.encoding or _named(cpg) or (_as_gdal_reads(gdal) if cpg else None)
    if not request.encoding and encoding in (None, "utf-8"):
        # Writers put UTF-8 under any header, and say so of text that is not. The bytes tell.
        if 2 * sum(_is_utf8(*cell) for cell in cells) > len(cells):
            encoding = "utf-8"
        elif encoding or not (encoding := _as_gdal_reads(gdal)):
            cause = f"its text is not {cpg}, as its .cpg says" if cpg else "it has no .cpg"
            request.warn(
                f"{cause}, so {WESTERN} was used for {counted(len(cells), 'value')}. If letters "
                f"look wrong, {NAME_IT}"
            )
            encoding = WESTERN
    assert encoding is not None
    texts = {cell: cell.decode(encoding, "replace") for cell, _ in cells}
    # Writers cut text at the field's width, even in the middle of a letter.
    if cut := [cell for cell, is_full in cells if is_full and texts[cell].endswith(DAMAGE)]:
        texts |= {cell: texts[cell].removesuffix(DAMAGE) for cell in cut}
        request.warn(f"left out half a letter at the end of {counted(len(cut), 'value')}")
    if damaged := sum(texts[x].count(DAMAGE) > x.count(DAMAGE.encode()) for x, _ in cells):
        if request.encoding:
            raise ReadError(f"the text in its .dbf is not {encoding}. Check it, and {NAME_IT}")
        request.warn(
            f"bytes that are not {encoding} became {DAMAGE} in {counted(damaged, 'value')}. If "
            f"other letters look wrong, {NAME_IT}"
        )
    return texts


def _is_utf8(cell: bytes, is_full: bool) -> bool:
    with suppress(UnicodeDecodeError):
        return not codecs.utf_8_decode(cell, "strict", not is_full)[0].isascii()
    return False


def _named(cpg: str) -> str | None:
    with suppress(LookupError, ValueError):
        name = re.sub(r"(?i)^(?:iso)?\W*8859\W*", "iso8859-", cpg)
        name = re.sub(r"(?i)^(?:ansi|oem|windows|cp)?\W*(?=\d+$)", "cp", name)
        return codecs.lookup(name).name if "a".encode(name) == b"a" else None
    return None


def _as_gdal_reads(gdal: Reader) -> str | None:
    """GDAL knows every language byte and spelling, but pyogrio passes on only the decoded text.

    So it is given some bytes, and the codec that agrees with it is the one. ISO 8859-1 is its
    answer for none at all.
    """
    answers = dict(zip(PROBES, gdal(PROBES), strict=True))
    names = [
        x.name for x in pkgutil.iter_modules(encodings.__path__) if CODE_PAGES.fullmatch(x.name)
    ]
    best = max(names, key=lambda name: sum(x.decode(name, "ignore") == answers[x] for x in PROBES))
    return None if best == "iso8859_1" else best
