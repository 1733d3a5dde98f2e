"""Text in whatever encoding it was saved."""

import json
import re

from geoquad.errors import OptionError, ReadError
from geoquad.io.dataset import Request

WESTERN = "cp1252"  # what text is taken for that is neither Unicode nor said to be anything
# Accented letters and punctuation in UTF-8, as they look when read as that.
GARBLED = re.compile(rb"(?<![\x80-\xff])(?:[\xc2-\xc5]|\xe2\x80)[\x80-\xbf](?![\x80-\xff])")
NAME_IT = "name the encoding with --encoding"


def check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise OptionError(f"{name!r} is not a text encoding. Try utf-8 or cp1252.") from None


def decode(data: bytes, stated: str | None = None, errors: str = "strict") -> str:
    """Bytes as text. A byte-order mark, or UTF-16's zeros, beat `stated`."""
    evident = json.detect_encoding(data)
    return data.decode(stated if stated and evident == "utf-8" else evident, errors)


def read_text(request: Request, declared: str | None = None) -> str:
    data, stated = request.path.read_bytes(), request.encoding or declared
    try:
        text = decode(data, stated)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        text = decode(data, WESTERN, "replace")
        if stated or GARBLED.search(data) or "\ufffd" in text:
            raise ReadError(
                f"line {line} is not {stated or json.detect_encoding(data)} text, so the file is "
                "cut short or has another encoding. Name the right one with --encoding"
            ) from None
        request.warn(
            f"line {line} is not UTF-8, so the text was read as {WESTERN}. If letters look wrong, "
            + NAME_IT
        )
    return text.lstrip("\ufeff").removesuffix("\x1a")  # DOS tools end a file with Ctrl-Z
