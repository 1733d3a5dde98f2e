"""Where a changing tree keeps its boxes.

    boxes, ids   [ packed, in the nodes' order | loose, in order of arrival | spare capacity ]
    known        every id not yet compacted away, ascending
    slots        for each of those, its row in `boxes`, or -1 once removed

A packed box that moves or goes leaves NaN behind, so the nodes' bounds stay right. Searches scan
the loose rows, and the store is packed anew once that scanning has cost as much as packing does.
When many boxes move they stay in their rows, and the bounds follow them.
"""

import numpy as np

from geoquad._arrays import Box, Floats, Ints, appended
from geoquad._jit import helper, kernel
from geoquad.errors import OptionError
from geoquad.index.build import Nodes, build, fit

SCANS_PER_PACK = 40  # packing a box costs about as much as scanning it this often
PACK_OVERHEAD = 20_000  # and a call to pack, about as much as scanning this many
BULK_SHARE = 8  # moving over one box in this many refits the nodes instead of patching them
MOST_STRETCH = 1.5  # of the nodes' bounds, by refitting, before packing anew pays

_NO_NODES = build(np.empty((0, 4)))


class BoxStore:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.nodes = _NO_NODES
        self.boxes, self.ids = np.empty((0, 4)), np.empty(0, np.int64)
        self.known, self.slots = np.empty(0, np.int64), np.empty(0, np.int64)
        self.rows = self.listed = self.live = self.scanned = 0
        self.refitted, self.girth = False, 0.0

    @property
    def packed(self) -> int:
        return len(self.nodes.boxes)

    def load(self, ids: Ints, boxes: Floats) -> None:
        """Fill an empty store, without the copy that `add` makes."""
        self.boxes, self.ids, self.known, self.slots = boxes, ids, ids, np.arange(len(ids))
        self.rows = self.listed = self.live = len(ids)
        self.pack()

    def add(self, ids: Ints, boxes: Floats) -> None:
        """Add boxes under ascending ids, higher than any so far."""
        self.known = appended(self.known, self.listed, ids)
        self.slots = appended(self.slots, self.listed, self._append(ids, boxes))
        self.listed += len(ids)
        self.live += len(ids)

    def add_one(self, id: int, box: Box) -> None:
        """`add`, without the cost of making arrays."""
        row, entry = self.rows, self.listed
        if row == len(self.boxes) or entry == len(self.known):
            return self.add(np.array([id]), np.array([box]))
        self.boxes[row], self.ids[row], self.known[entry], self.slots[entry] = box, id, id, row
        self.rows, self.listed, self.live = row + 1, entry + 1, self.live + 1

    def move_one(self, id: int, box: Box) -> None:
        """`move`, without the cost of making arrays."""
        sizes = self.listed, len(self.nodes.boxes), self.rows
        rows = _move_one(self.boxes, self.ids, self.known, self.slots, *sizes, id, *box)
        if rows < 0:
            return self.move(np.array([id]), np.array([box]))
        self.rows = rows
        self._limit_waste()

    def move(self, ids: Ints, boxes: Floats) -> None:
        entries = self._find(ids)
        slots = self.slots[entries]
        loose = slots >= self.packed
        if len(ids) * BULK_SHARE > self.packed or loose.all():
            _place(self.boxes, slots, boxes)
            if not loose.all():
                self._refit()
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

    def has(self, id: int) -> bool:
        entry = self.known[: self.listed].searchsorted(id)
        return bool(entry < self.listed and self.known[entry] == id and self.slots[entry] >= 0)

    def boxes_of(self, ids: Ints) -> Floats:
        return self.boxes[self.slots[self._entries(ids)]]

    def contents(self) -> tuple[Ints, Floats]:
        """A copy of the live ids, ascending, and their boxes."""
        live = self.slots[: self.listed] >= 0
        return self.known[: self.listed][live], self.boxes[self.slots[: self.listed][live]]

    def charge(self, searches: int) -> None:
        """Note searches that are about to scan the loose rows, and pack if that pays."""
        self.scanned += searches * (self.rows - len(self.nodes.boxes))
        if self.scanned > SCANS_PER_PACK * self.live + PACK_OVERHEAD:
            self.pack()

    def pack(self, *, afresh: bool = False) -> Nodes:
        """Put every live box, and nothing else, in the nodes. `afresh`, in their own squares."""
        if self.live == self.rows == self.packed and not (afresh and self.refitted):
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
        self.scanned, self.refitted = 0, False
        return self.nodes

    def _append(self, ids: Ints, boxes: Floats) -> Ints:
        before = self.boxes
        self.boxes = appended(self.boxes, self.rows, boxes)
        self.ids = appended(self.ids, self.rows, ids)
        if self.boxes is not before:
            packed = slice(self.packed)
            self.nodes = self.nodes._replace(boxes=self.boxes[packed], ids=self.ids[packed])
        self.rows += len(ids)
        return np.arange(self.rows - len(ids), self.rows)

    def _refit(self) -> None:
        """Stretch the nodes' bounds over their moved boxes, or give up nodes that got too loose."""
        bounds = np.empty_like(self.nodes.bounds)
        if not self.refitted:
            self.girth = girth(self.nodes.bounds, self.nodes.groups)
        fit(self.nodes.boxes, self.nodes.links, bounds)
        tight = girth(bounds, self.nodes.groups) <= MOST_STRETCH * self.girth
        self.nodes, self.refitted = self.nodes._replace(bounds=bounds) if tight else _NO_NODES, True

    def _limit_waste(self) -> None:
        if self.rows > 2 * self.live + 64:
            self.pack()

    def _entries(self, ids: Ints) -> Ints:
        """Where `ids` are in `known`. Refuses ids that are unknown or removed."""
        entries = np.empty(len(ids), np.int64)
        missing = look_up(self.known[: self.listed], self.slots, ids, entries)
        if missing >= 0:
            raise OptionError(
                f"id {ids[missing]} is not in the tree: it was removed, or never given out. "
                "Use the ids that insert() returned."
            )
        return entries

    def _find(self, ids: Ints) -> Ints:
        entries = self._entries(ids)
        refuse_repeats(ids)
        return entries


def refuse_repeats(ids: Ints) -> None:
    if not (ids[1:] > ids[:-1]).all():
        ordered = np.sort(ids)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if len(repeated):
            raise OptionError(f"id {repeated[0]} is given more than once. Give each id once.")


@helper
def _entry_of(known: Ints, slots: Ints, id: int, guess: int) -> int:
    """Where a live id is in `known`, or -1."""
    entry = guess
    if not (0 <= entry < len(known) and known[entry] == id):
        entry, stop = 0, len(known)
        while entry < stop:
            middle = (entry + stop) // 2
            entry, stop = (middle + 1, stop) if known[middle] < id else (entry, middle)
    return entry if entry < len(known) and known[entry] == id and slots[entry] >= 0 else -1


@kernel
def look_up(known: Ints, slots: Ints, ids: Ints, entries: Ints) -> int:
    """Fill `entries`. Returns the position of an id that is not live, or -1."""
    entry = -1
    for k in range(len(ids)):
        entry = entries[k] = _entry_of(known, slots, ids[k], entry + 1)  # ids mostly come in order
        if entry < 0:
            return k
    return -1


@kernel
def _move_one(
    boxes: Floats,
    ids: Ints,
    known: Ints,
    slots: Ints,
    listed: int,
    packed: int,
    rows: int,
    id: int,
    *box: float,
) -> int:
    """Returns the count of rows; or -1, and does nothing, for an unknown id or full arrays."""
    entry = _entry_of(known[:listed], slots, id, id)
    if entry < 0 or (slots[entry] < packed and rows == len(boxes)):
        return -1
    if slots[entry] < packed:
        for side in range(4):
            boxes[slots[entry], side] = np.nan
        slots[entry], ids[rows] = rows, id
        rows += 1
    for side in range(4):
        boxes[slots[entry], side] = box[side]
    return rows


@kernel
def _place(rows: Floats, slots: Ints, boxes: Floats) -> None:
    for k in range(len(slots)):
        for side in range(4):
            rows[slots[k], side] = boxes[k, side]


@kernel
def girth(bounds: Floats, nodes: Ints) -> float:
    """The summed widths and heights of some nodes: a measure of how much a join must try."""
    total = 0.0
    for node in nodes:
        total += max(bounds[node, 2] - bounds[node, 0] + bounds[node, 3] - bounds[node, 1], 0.0)
    return total
