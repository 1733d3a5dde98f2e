"""Batches that wait for a second pass: a few in memory, and any more on disk."""

import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any, Self

from pyproj import CRS

from geoquad.io.dataset import Dataset
from geoquad.io.wkb import from_wkb, to_wkb

HELD = 3  # batches; with no more than these, nothing is written


class Spool:
    def __init__(self) -> None:
        self._held: list[tuple[Dataset, Any]] = []
        self._file: IO[bytes] | None = None
        self._crs: list[CRS | None] = []  # of each batch on disk; pickling would redefine it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held = []
        if self._file:
            self._file.close()

    def __len__(self) -> int:
        return len(self._held) + len(self._crs)

    def append(self, data: Dataset, extra: Any = None) -> None:
        self._held.append((data, extra))
        if len(self) <= HELD:
            return
        # It has no name, so no other program can change it, and none is left after a crash.
        self._file = self._file or tempfile.TemporaryFile(prefix="geoquad-")  # noqa: SIM115
        while self._held:
            data, extra = self._held.pop(0)
            self._crs.append(data.crs)
            shapes = None if data.geometry is None else to_wkb(data.geometry)
            pickle.dump((replace(data, crs=None, geometry=None), shapes, extra), self._file, 5)

    def with_extras(self) -> Iterator[tuple[Dataset, Any]]:
        """From the start. Nothing may be appended afterwards."""
        yield from self._held
        if self._file:
            self._file.seek(0)
            for crs in self._crs:
                data, shapes, extra = pickle.load(self._file)
                data.crs, data.geometry = crs, None if shapes is None else from_wkb(shapes)[0]
                yield data, extra

    def __iter__(self) -> Iterator[Dataset]:
        return (data for data, _ in self.with_extras())
