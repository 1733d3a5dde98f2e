"""A JSON document of any size, read a window at a time.

orjson parses every byte. Where one feature ends is first guessed, and the guess is right if what
comes before it parses, since that piece started where a feature starts. Where a guess fails, the
standard library's incremental decoder finds the ends.
"""

import json
import re
from collections.abc import Generator, Iterator
from io import BufferedReader
from itertools import islice

from geoquad.io import jsontext
from geoquad.io.dataset import Json, JsonArray

WINDOW = 2**22  # bytes to a read
MOST_OPENINGS = 16  # members called "features" that are tried for being the collection's own
FEATURES = re.compile(rb'\A\s*\[|"features"\s*:\s*\[')
FIRST_MEMBER = re.compile(rb'\s*\{\s*("type"\s*:\s*"\w+"|"\w+"|)')
SPACE = re.compile(r"[ \t\r\n]*")
COMMA = re.compile(r"[ \t\r\n]*,(?=[ \t\r\n]*[^\] \t\r\n])")

Batch = tuple[JsonArray, int]  # features, and their size in bytes


class Document:
    """Call `opening`, then `features` if it found any, then `rest`."""

    def __init__(self, file: BufferedReader, parser: jsontext.Parser) -> None:
        self._file, self._parser = file, parser
        self._head = b""  # all up to the bracket that opens the features
        self._data, self._at = b"", 0  # the window, and how much of it has been given out
        self._lines = 0  # those given out of earlier windows
        self._read_more()

    def _read_more(self) -> bool:
        more = self._file.read(max(WINDOW, len(self._data) - self._at))
        while more[-1:] >= b"\x80" and (byte := self._file.read(1)):  # to the end of a letter
            more += byte
        if more:
            self._lines += self._data.count(b"\n", 0, self._at)
            self._data, self._at = self._data[self._at :] + more, 0
        return bool(more)

    def opening(self) -> Json:
        """The document as if it ended where its features start, or None if it has no such array."""
        while True:
            for found in islice(FEATURES.finditer(self._data), MOST_OPENINGS):
                head = self._data[: found.end()]
                closed = head + (b"]}" if found.start() else b"]")
                if (value := jsontext.Parser().attempt(closed)) is not None:
                    self._head, self._data = head, self._data[found.end() :]
                    return value
            if not self._stops_short() or not self._read_more():
                return None

    def _stops_short(self) -> bool:
        """Whether the window is sound as far as it goes, and the file goes on."""
        if not self._file.peek(1):
            return False
        try:
            jsontext.Parser().parse(self._head + self._data[self._at :])
        except jsontext.BadSyntax as fault:
            return fault.at_end
        return True

    def features(self) -> Iterator[Batch]:
        """Batches from the front of the array. The last few features are left to `rest`."""
        first = FIRST_MEMBER.match(self._data)
        between = re.compile(rb"\}\s*,(?=\s*\{\s*%b)" % re.escape(first[1] if first else b""))
        while True:
            ended = len(self._data) - self._at < WINDOW // 4 and not self._read_more()
            cut = between.search(self._data, self._at + jsontext.CHUNK)
            if cut and (batch := self._taken(cut.end())):
                yield batch
            elif (ended and not cut) or not (yield from self._decoded()):
                return

    def _taken(self, stop: int) -> Batch | None:
        """The features up to the comma that is just before `stop`, if they are whole."""
        features = self._parser.attempt(b"[%b]" % self._data[self._at : stop - 1])
        if not (isinstance(features, list) and features):
            return None
        size, self._at = stop - self._at, stop
        return features, size

    def _decoded(self) -> Generator[Batch, None, bool]:
        """The window's features, without guessing. Returns whether the array may hold more."""
        # In Latin-1 each byte is a letter, so positions in the text are those in the window.
        text, decoder, start = self._data.decode("latin-1"), json.JSONDecoder(), self._at
        stop = start
        try:
            while comma := COMMA.match(text, decoder.raw_decode(text, _skip(text, stop))[1]):
                stop = comma.end()
                if stop - self._at >= jsontext.CHUNK:
                    if not (batch := self._taken(stop)):
                        return False
                    yield batch
        except (ValueError, RecursionError):
            pass  # the window ends within a feature, or `rest` will name the fault
        if stop > self._at:
            if not (batch := self._taken(stop)):
                return False
            yield batch
        return stop > start or (self._stops_short() and self._read_more())

    def rest(self) -> Json:
        """The document, without the features that were given out."""
        while self._stops_short():
            self._read_more()
        lines = self._lines + self._data.count(b"\n", 0, self._at)
        return self._parser.parse(self._head + self._data[self._at :], 1 + lines)


def _skip(text: str, start: int) -> int:
    space = SPACE.match(text, start)
    return space.end() if space else start
