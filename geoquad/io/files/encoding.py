"""Text is Unicode, unless its encoding is stated. None is ever guessed."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path

from geoquad.errors import OptionError, ReadError
from geoquad.io.dataset import Request

NAME_IT = "Name its encoding with --encoding (encoding= in Python)"
BLOCK = 2**20
OVERLAP = 256  # bytes; what is searched for is shorter
CTRL_Z = "\x1a"  # DOS tools end a file with it


def check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise OptionError(f"{name!r} is not a text encoding. Try utf-8 or cp1252.") from None


def encoding_of(head: bytes, stated: str | None = None) -> str:
    """A byte-order mark, or UTF-16's zeros, beat `stated`."""
    evident = json.detect_encoding(head)
    return stated if stated and evident == "utf-8" else evident


def decode(data: bytes, stated: str | None = None, errors: str = "strict") -> str:
    return data.decode(encoding_of(data, stated), errors)


def blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(BLOCK):
            yield block


def file_matches(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Whether a short pattern is anywhere in a file of any size."""
    data = b""
    for block in blocks(path):
        data = data[-2 * OVERLAP :] + block
        # At either end, a pattern that looks around itself would see too little.
        found = pattern.search(data, OVERLAP // 2 if len(data) > len(block) + OVERLAP else 0)
        if found and found.end() < len(data):
            return True
    return bool(pattern.search(data, max(len(data) - OVERLAP, 0)))


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder, done = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for block in blocks(path):
            done += len(block)
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        fault = done - len(getattr(error, "object", b"")) + getattr(error, "start", 0)
        counts = (x.count(b"\n", 0, max(fault - k * BLOCK, 0)) for k, x in enumerate(blocks(path)))
        return sum(counts) + 1
    return None


def as_utf8(request: Request, declared: str | None = None) -> Path:
    """The file, or a private copy of it, in UTF-8 with no byte-order mark."""
    path, stated = request.path, request.encoding or declared
    with path.open("rb") as file:
        encoding = encoding_of(file.read(4), stated)
        file.seek(max(path.stat().st_size - 1, 0))
        ends_plainly = file.read() != CTRL_Z.encode()
    if line := _first_bad_line(path, encoding):
        raise ReadError(
            f"line {line} is not {encoding.removesuffix('-sig')} text, so the file has another "
            f"encoding or is damaged. {NAME_IT}; a CSV from Excel is usually cp1252"
        )
    if codecs.lookup(encoding).name == "utf-8" and ends_plainly:
        return path
    with (private := request.private_path()).open("wb") as copy:
        text = ""
        for following in codecs.iterdecode(blocks(path), encoding):
            copy.write(text.encode())
            text = following if copy.tell() else following.lstrip("\ufeff")
        copy.write(text.removesuffix(CTRL_Z).encode())
    return private


def read_text(request: Request, declared: str | None = None) -> str:
    return as_utf8(request, declared).read_bytes().decode()
