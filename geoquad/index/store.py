"""Where a changing tree keeps its boxes.

    boxes, ids   [ packed, in the nodes' order | loose, in order of arrival | spare room ]
    known        every id not yet compacted away, ascending
    slots        for each of those, its row in `boxes`, or -1 once removed

A packed box that moves or goes leaves NaN behind, so the nodes' bounds stay right. Searches scan
the loose rows, and the store is packed anew once that scanning has cost as much as packing does.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoquad._arrays import Floats, Ints
from geoquad.errors import OptionError
from geoquad.index.build import Nodes, build

SCANS_PER_PACK = 40  # packing a box costs about as much as scanning it this often
PACK_OVERHEAD = 20_000  # and a call to pack, about as much as scanning this many
BULK_SHARE = 8  # moving over one box in this many gives up the nodes instead of patching them

_NO_NODES = build(np.empty((0, 4)))


def _appended(array: NDArray[Any], used: int, rows: NDArray[Any]) -> NDArray[Any]:
    if used + len(rows) > len(array):
        larger = np.empty((used + max(len(rows), used // 2, 16), *array.shape[1:]), array.dtype)
        larger[:used] = array[:used]
        array = larger
    array[used : used + len(rows)] = rows
    return array


class Store:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.nodes = _NO_NODES
        self.boxes, self.ids = np.empty((0, 4)), np.empty(0, np.int64)
        self.known, self.slots = np.empty(0, np.int64), np.empty(0, np.int64)
        self.rows = self.listed = self.live = self.scanned = 0

    @property
    def packed(self) -> int:
        return len(self.nodes.boxes)

    def add(self, ids: Ints, boxes: Floats) -> None:
        """Add boxes under ascending ids, higher than any so far."""
        self.known = _appended(self.known, self.listed, ids)
        self.slots = _appended(self.slots, self.listed, self._append(ids, boxes))
        self.listed += len(ids)
        self.live += len(ids)

    def move(self, ids: Ints, boxes: Floats) -> None:
        entries = self._find(ids)
        slots = self.slots[entries]
        if len(ids) * BULK_SHARE > self.packed:
            self.nodes = _NO_NODES
        loose = slots >= self.packed
        if loose.all():
            self.boxes[slots] = boxes
            return
        self.boxes[slots] = np.where(loose[:, None], boxes, np.nan)
        self.slots[entries[~loose]] = self._append(ids[~loose], boxes[~loose])
        self._limit_waste()

    def remove(self, ids: Ints) -> None:
        entries = self._find(ids)
        self.boxes[self.slots[entries]] = np.nan
        self.slots[entries] = -1
        self.live -= len(ids)
        self._limit_waste()

    def contents(self) -> tuple[Ints, Floats]:
        """A copy of the live ids, ascending, and their boxes."""
        live = self.slots[: self.listed] >= 0
        return self.known[: self.listed][live], self.boxes[self.slots[: self.listed][live]]

    def charge(self, searches: int) -> None:
        """Note searches that are about to scan the loose rows, and pack if that pays."""
        self.scanned += searches * (self.rows - self.packed)
        if self.scanned > SCANS_PER_PACK * self.live + PACK_OVERHEAD:
            self.pack()

    def pack(self) -> Nodes:
        """Put every live box, and nothing else, in the nodes."""
        if self.live == self.rows == self.packed:
            return self.nodes
        boxes, ids = self.boxes[: self.rows], self.ids[: self.rows]
        known, slots = self.known[: self.listed], self.slots[: self.listed]
        if self.live < self.rows:
            known, boxes = self.contents()
            ids, slots = known, np.arange(self.live)
        nodes = build(boxes, self.capacity)
        row_of = np.empty(self.live, np.int64)
        row_of[nodes.ids] = np.arange(self.live)
        self.known, self.slots = known, row_of[slots]
        self.boxes, self.ids = nodes.boxes, ids[nodes.ids]
        self.nodes = nodes._replace(ids=self.ids)
        self.rows = self.listed = self.live
        self.scanned = 0
        return self.nodes

    def _append(self, ids: Ints, boxes: Floats) -> Ints:
        before = self.boxes
        self.boxes = _appended(self.boxes, self.rows, boxes)
        self.ids = _appended(self.ids, self.rows, ids)
        if self.boxes is not before:
            packed = slice(self.packed)
            self.nodes = self.nodes._replace(boxes=self.boxes[packed], ids=self.ids[packed])
        self.rows += len(ids)
        return np.arange(self.rows - len(ids), self.rows)

    def _limit_waste(self) -> None:
        if self.rows > 2 * self.live + 64:
            self.pack()

    def _find(self, ids: Ints) -> Ints:
        """Where `ids` are in `known`. Refuses ids that are unknown, removed or repeated."""
        known = self.known[: self.listed]
        found = np.zeros(len(ids), bool)
        entries = np.zeros(len(ids), np.int64)
        if self.listed:
            gapless = known[-1] - known[0] + 1 == self.listed
            entries = ids - known[0] if gapless else np.searchsorted(known, ids)
            entries = entries.clip(0, self.listed - 1)
            found = (known[entries] == ids) & (self.slots[entries] >= 0)
        if not found.all():
            raise OptionError(
                f"id {ids[~found][0]} is not in the tree: it was removed, or never given out. "
                "Use the ids that insert() returned."
            )
        if not (ids[1:] > ids[:-1]).all():
            ordered = np.sort(ids)
            repeated = ordered[1:][ordered[1:] == ordered[:-1]]
            if len(repeated):
                raise OptionError(f"id {repeated[0]} is given more than once. Give each id once.")
        return entries
