"""Text in whatever encoding it was saved."""

import codecs
import re

from geoquad.errors import OptionError, ReadError
from geoquad.io.dataset import Request

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
# Without a mark, wide text shows in the zero bytes of its first two letters, which are ASCII.
ZEROS = {"x000": "utf-32-le", "000x": "utf-32-be", "x0x0": "utf-16-le", "0x0x": "utf-16-be"}
ACCENTED_UTF8 = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
NOT_ASCII = re.compile(rb"[\x80-\xff]+")


def check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise OptionError(f"{name!r} is not a text encoding. Try utf-8 or cp1252.") from None


def evident_encoding(data: bytes) -> str | None:
    for mark, encoding in MARKS:
        if data.startswith(mark):
            return encoding
    return ZEROS.get("".join("x" if byte else "0" for byte in data[:4]))


def utf8(request: Request, declared: str | None = None) -> bytes:
    """The file's text as UTF-8, without a byte-order mark."""
    data = request.path.read_bytes()
    encoding = evident_encoding(data) or request.encoding or declared
    try:
        if encoding or not data.isascii():
            text = data.decode(encoding or "utf-8")
            data = text.encode() if encoding else data
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        if encoding or _is_partly_utf8(data):
            raise ReadError(
                f"line {line} is not {encoding or 'utf-8'} text, so the file is cut short or has "
                "another encoding. Name the right one with --encoding"
            ) from None
        data = _western(data, line, request)
    while data.startswith(codecs.BOM_UTF8):
        data = data[len(codecs.BOM_UTF8) :]
    # DOS tools end a text file with Ctrl-Z.
    return data.removesuffix(b"\x1a")


def _is_partly_utf8(data: bytes) -> bool:
    """Whether reading all of it as cp1252 would garble accents that are plainly UTF-8."""
    return any(ACCENTED_UTF8.fullmatch(run[0]) for run in NOT_ASCII.finditer(data))


def _western(data: bytes, line: int, request: Request) -> bytes:
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        raise ReadError(
            f"line {line} is not UTF-8 text, nor is the file cp1252. Name its encoding with "
            "--encoding"
        ) from None
    request.warn(
        f"line {line} is not UTF-8, so the text was read as cp1252. If letters look wrong, name "
        "the encoding with --encoding"
    )
    return text.encode()
