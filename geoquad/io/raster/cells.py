"""The values of a window of cells, and which of them are features."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from geoquad._arrays import Box, Floats, Ints, Mask
from geoquad._cache import Cache
from geoquad.io.dataset import Column, Dataset, Request
from geoquad.io.raster.file import Band, Raster
from geoquad.io.selection.rows import windows

if TYPE_CHECKING:
    from rasterio import DatasetReader


class Region(NamedTuple):
    """A rectangle of a grid's cells."""

    row: int
    column: int
    height: int
    width: int

    @classmethod
    def around(cls, boxes: Ints) -> Region:
        """Each box has a first column and row, and those past its last."""
        left, top = boxes[:, :2].min(axis=0).tolist()
        right, bottom = boxes[:, 2:].max(axis=0).tolist()
        return cls(top, left, bottom - top, right - left)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def clip(self, boxes: np.ndarray) -> np.ndarray:
        right, bottom = self.column + self.width, self.row + self.height
        return boxes.clip([self.column, self.row] * 2, [right, bottom] * 2)


class Stored(NamedTuple):
    values: np.ndarray  # before scale and offset
    known: Mask


class Cells:
    """Those around some boxes. Of each band that is asked for, the blocks they meet are read."""

    def __init__(self, raster: Raster, dataset: DatasetReader, boxes: Ints) -> None:
        self.raster, self.region, self._dataset = raster, Region.around(boxes), dataset
        self._parts = [Region.around(self.region.clip(x)) for x in _blocks(boxes, raster.block)]
        self._stored: dict[str, Stored] = {}
        self.cache = Cache()

    def stored(self, name: str) -> Stored:
        if name not in self._stored:
            self._stored[name] = self._read_parts(self.raster.bands[name])
        return self._stored[name]

    def _read_parts(self, band: Band) -> Stored:
        region = self.region
        if self._parts == [region]:
            return self._read(band, region)
        whole = Stored(np.zeros(region.shape, band.dtype), np.zeros(region.shape, bool))
        for part in self._parts:
            top, left = part.row - region.row, part.column - region.column
            place = np.s_[top : top + part.height, left : left + part.width]
            whole.values[place], whole.known[place] = self._read(band, part)
        return whole

    def _read(self, band: Band, part: Region) -> Stored:
        window = (part.row, part.row + part.height), (part.column, part.column + part.width)
        values = self._dataset.read(band.number, window=window)
        known = values == values  # which NaN is not
        if band.is_masked:
            known &= self._dataset.read_masks(band.number, window=window) != 0
        if band.also_nodata is not None:
            known &= values != band.also_nodata
        return Stored(values, known)

    def numbers(self, name: str) -> Floats:
        """With NaN where a value is missing."""
        return self.cache.get(("numbers", name), lambda: self._numbers(name))

    def _numbers(self, name: str) -> Floats:
        values, known = self.stored(name)
        numbers = self.raster.bands[name].scaled(values).astype(float)
        if not known.all():
            np.copyto(numbers, np.nan, where=~known)
        return numbers

    def column(self, name: str, cells: np.ndarray | slice) -> pa.Array:
        """Of some cells, counted along the rows."""
        values, known = (each.ravel()[cells] for each in self.stored(name))
        return pa.array(self.raster.bands[name].scaled(values), mask=~known)

    @property
    def present(self) -> Mask:
        """The cells that have a value in any band, and meet the source's `where` and `bbox`."""
        return self.cache.get("present", self._present)

    def _present(self) -> Mask:
        bands, present = self.raster.bands, np.zeros(self.region.shape, bool)
        for name in dict.fromkeys([*self._stored, *bands]):
            if len(bands) == 1 or not bands[name].is_alpha:
                present |= self.stored(name).known
            if present.all():
                break
        for box in self.raster.selection.boxes:
            present &= np.any([self._meeting(x) for x in windows(box, self.raster.crs)], axis=0)
        for condition in self.raster.selection.conditions:
            from geoquad.io.selection.evaluate import met_by

            data = Dataset(present.size, self._columns(condition.names), None)
            request = Request(self.raster.image.name, Path(), Path())
            present &= met_by(condition, data, request).reshape(present.shape)
        return present

    def _columns(self, names: Iterable[Hashable]) -> dict[str, Column]:
        """Those that a condition names; or all, for its error to list."""
        wanted = {str(name).lower() for name in names}
        bands = wanted if wanted <= self.raster.bands.keys() else self.raster.bands
        return {name: Column(self.column(name, slice(None))) for name in bands}

    def _meeting(self, box: Box) -> Mask:
        """The cells that meet a box: no side of either parts the two."""
        grid, (row, column, height, width) = self.raster.grid, self.region
        x, y = np.arange(column, column + width), np.arange(row, row + height)[:, None]
        west, south, east, north = box
        corners = grid.from_map(
            np.array([[west, south], [west, north], [east, south], [east, north]], float)
        )
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        meets = (x <= right) & (x + 1 >= left) & (y <= bottom) & (y + 1 >= top)
        for (a, b, c), low, high in (
            (grid.transform[:3], west, east),
            (grid.transform[3:], south, north),
        ):
            if a and b:
                meets &= a * (x + (a < 0)) + b * (y + (b < 0)) + c <= high
                meets &= a * (x + (a > 0)) + b * (y + (b > 0)) + c >= low
        return np.asarray(meets)


def _blocks(boxes: Ints, block: tuple[int, int]) -> Iterator[Ints]:
    """The blocks that some boxes meet, joined into a few boxes."""
    size = np.array(block[::-1])
    first, past = boxes[:, :2] // size, -(-boxes[:, 2:] // size)
    origin = first.min(axis=0)
    (left, top), (right, bottom) = (first - origin).T, (past - origin).T
    changes = np.zeros((bottom.max() + 1, right.max() + 1), np.int64)
    for rows, columns, sign in (
        (top, left, 1),
        (top, right, -1),
        (bottom, left, -1),
        (bottom, right, 1),
    ):
        np.add.at(changes.reshape(-1), rows * changes.shape[1] + columns, sign)
    is_met = changes.cumsum(axis=0).cumsum(axis=1) > 0
    unlike = np.flatnonzero(np.r_[True, (is_met[1:] != is_met[:-1]).any(axis=1)])
    for start, stop in pairwise(unlike):
        for west, east in np.flatnonzero(np.diff(is_met[start], prepend=False)).reshape(-1, 2):
            yield ((origin + np.array([[west, start], [east, stop]])) * size).reshape(1, 4)
