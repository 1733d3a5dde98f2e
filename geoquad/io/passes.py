"""A source that is too large to hold, for one pass over it or several."""

import weakref
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

from geoquad._threads import emptying
from geoquad.io.dataset import Dataset
from geoquad.io.reading import Near
from geoquad.io.scan import Scan, Size


class Passes:
    """Its first batches are read at once. Where it can, the first pass goes on from them."""

    def __init__(self, scan: Scan, size: Size, rows: int) -> None:
        self.scan, self.size, self._rest = scan, size, scan.batches()
        weakref.finalize(self, self._rest.close)  # as when an option is refused
        self.head: list[Dataset] = []
        self.is_whole = True  # the `head` is all that there is
        for data in self._rest:
            self.head.append(data)
            if (rows := rows - data.length) < 0:
                self.is_whole = False
                break

    def batches(self, near: Near | None) -> Generator[Dataset, None, None]:
        if not self.head or (near and self.scan.can_skip):
            self._rest.close()
            self.head, self._rest = [], self.scan.batches(near)
        with closing(self._rest):
            yield from emptying(self.head)
            yield from self._rest


def regrouped(batches: Iterable[Dataset], rows: int, size: float) -> Iterator[list[Dataset]]:
    """Runs of batches, or of their parts, that have about so many rows, or so many bytes."""
    held, rows_held, size_held = list[Dataset](), 0, 0
    for data in batches:
        for some in data.split(rows):
            if rows_held + some.length > rows or size_held >= size:
                yield held
                held, rows_held, size_held = [], 0, 0
            held.append(some)
            rows_held, size_held = rows_held + some.length, size_held + some.nbytes
    yield held
