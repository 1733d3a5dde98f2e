"""The classes that some bands put cells in."""

from collections.abc import Sequence
from threading import Lock

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from geoquad._arrays import Ints
from geoquad.errors import OptionError
from geoquad.io.raster.cells import Cells

MOST_CLASSES = 1000  # the largest legends of land cover have several hundred

Class = tuple[float | None, ...]  # a value of each band


def kinds_of(cells: Cells, keys: Sequence[str]) -> tuple[NDArray[np.int32], int]:
    """A number for each cell's class in this region, or 0 if it is no feature; and a bound."""
    if not keys:
        return cells.present.astype(np.int32), 2
    kinds, count = _codes(*cells.stored(keys[0]))
    for key in keys[1:]:
        own, size = _codes(*cells.stored(key))
        codes, found = pd.factorize((kinds.astype(np.int64) * size + own).ravel())
        kinds, count = codes.astype(np.int32).reshape(own.shape), len(found)
    kinds += 1
    kinds *= cells.present
    return kinds, count + 1


def _codes(values: np.ndarray, known: NDArray[np.bool_]) -> tuple[NDArray[np.int32], int]:
    """From 0, with the last for a missing value; and how many there may be."""
    if values.itemsize <= 2 and values.dtype.kind in "iu":
        codes, size = values.view(f"u{values.itemsize}").astype(np.int32), 256**values.itemsize
    else:
        places, found = pd.factorize(values.ravel())
        codes, size = places.astype(np.int32).reshape(values.shape), len(found)
    np.copyto(codes, size, where=~known)
    return codes, size + 1


class Legend:
    """The classes that zones have met, numbered as they are found by any thread."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys, self._lock = keys, Lock()
        self._numbers: dict[Class, int] = {} if keys else {(): 0}

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers(self, cells: Cells, kinds: Ints, examples: Ints) -> Ints:
        """For some `kinds_of` a region, given a cell of each; -1 for those that are no feature."""
        if not self.keys:
            return kinds.astype(np.int64) - 1
        chosen = np.full(kinds.max(initial=0) + 1, -1)
        chosen[kinds] = examples
        found = np.flatnonzero(chosen[1:] >= 0)[: MOST_CLASSES + 1] + 1
        columns = [cells.column(key, chosen[found]).to_pylist() for key in self.keys]
        numbers, known = np.full(len(chosen), -1), self._numbers
        with self._lock:
            numbers[found] = [known.setdefault(x, len(known)) for x in zip(*columns, strict=True)]
            check_count(len(known), self.keys)
        return numbers[kinds]

    def columns(self, types: Sequence[pa.DataType]) -> dict[str, pa.Array]:
        """Each band's value for each class."""
        return {
            key: pa.array([each[k] for each in self._numbers], types[k])
            for k, key in enumerate(self.keys)
        }


def check_count(classes: int, keys: Sequence[str]) -> None:
    if classes > MOST_CLASSES:
        raise OptionError(
            f"in these zones there are over {MOST_CLASSES:,} values of "
            f"{' and '.join(keys)}, which is too many for by. For amounts, use summarize with sum, "
            "mean, min or max; for a range of them, choose cells as with --where "
            f'"{keys[0]} > 100" (geoquad.scan in Python).'
        )
