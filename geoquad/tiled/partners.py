"""Answer a tile: gather from the other tiles what its features may meet, as much as fits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Floats, Ints, Mask, are_finite, boxes_meet, marked
from geoquad._threads import weighted_spans
from geoquad.crs.identify import is_lonlat
from geoquad.crs.range import extent_of
from geoquad.errors import TooLargeError
from geoquad.geometry.overlay.boolean import intersection
from geoquad.index.occupancy import Occupancy
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair
from geoquad.layer.report import Report
from geoquad.run.plans import Plan, Rows
from geoquad.run.skipping import FEW, grown
from geoquad.run.stream import Stream
from geoquad.tiled import grid
from geoquad.tiled.pieces import ROW, WEIGHT, load, stored_boxes, to_layer
from geoquad.tiled.shuffle import Tile, Tiles, tiled
from geoquad.tiled.stream import ClusterStream

MOST_WEIGHT = 2.0  # tiles' worth of partners at one time
MOST_MET = 16  # tiles; one that meets more is shared among several tasks
GROUND_SLACK = 1e-3  # metres

Made = TypeVar("Made")


class _Near(NamedTuple):
    """Some rows of a tile. It keeps no mapped table, whose pages count as a worker's memory."""

    tile: Tile
    rows: Ints
    weight: float


def by_tiles(
    stream: Stream, side: int, plan: Plan, task: Callable[[LayerPair], Made], label: str
) -> Iterator[Made]:
    assert isinstance(stream, ClusterStream)
    choices = stream.choices.ruler.name, stream.choices.wraps
    if choices not in stream.tiles:
        stream.tiles[choices] = tiled(stream, side, plan)
    work = _Work(stream, side, plan, task, stream.tiles[choices])
    jobs = []
    for tile in work.tiles.sides[side]:
        count = int(boxes_meet(work.boxes, tile.box).sum()) // MOST_MET + 1
        count = count if work.is_by_pairs else max(min(count, tile.piece.rows), 1)
        jobs += [(tile, k, count) for k in range(count)]
    for made in stream.on_workers(label, work, jobs):
        stream.check()
        yield made


@dataclass(frozen=True)
class _Work(Generic[Made]):
    """`own` features are those on the `side`, and `others` their partners. Both are tables."""

    stream: ClusterStream
    side: int
    plan: Plan
    task: Callable[[LayerPair], Made]
    tiles: Tiles

    @property
    def alone(self) -> bool:
        return len(self.tiles.sides) == 1

    @property
    def is_by_pairs(self) -> bool:
        """Whether a feature's partners can be taken some at a time."""
        return self.plan.pairwise and not self.plan.keeps_rows

    @property
    def others(self) -> list[Tile]:
        return self.tiles.sides[0 if self.alone else 1 - self.side]

    @cached_property
    def boxes(self) -> Floats:
        return np.array([tile.box for tile in self.others])

    def __call__(self, job: tuple[Tile, int, int]) -> list[Made]:
        """The `k`th of so many shares of a tile's work."""
        tile, k, count = job
        own = load([tile.piece])
        if not self.is_by_pairs:
            own = own[len(own) * k // count : len(own) * (k + 1) // count]
            return list(self._whole(own, self._reach(own)))
        boxes, made = self._reach(own), list[Made]()
        for turn, some in enumerate(_batches(self._near(own, boxes, slice(k, None, count)))):
            made += self._in_blocks(own, boxes, self._taken(some), is_first=not (k or turn))
        return made

    def _reach(self, own: pa.Table) -> Floats:
        """For each feature, a box that all its partners meet."""
        boxes, metres = stored_boxes(own), np.full(len(own), self.plan.search_radius)
        if self.plan.horizon and (placed := are_finite(boxes)).any():
            with np.errstate(invalid="ignore"):
                gaps = np.abs(self.boxes - extent_of(boxes)).sum(axis=1)
            seen = list[_Near]()
            for tile in map(self.others.__getitem__, np.argsort(gaps).tolist()):
                seen.append(self._some(own, tile, load([tile.piece]), np.arange(tile.piece.rows)))
                layers = self._pair(own, self._taken(seen))
                found = self.plan.horizon(layers)
                metres = np.minimum(metres, found[layers.among[0]] if layers.among else found)
                if np.isfinite(metres[placed & self._usable(layers)]).all():
                    break
            metres = np.where(self._usable(layers), metres, 0)
            metres = np.minimum(metres + GROUND_SLACK * is_lonlat(self.tiles.crs), 1e150)
        return grown(boxes, np.nan_to_num(metres, posinf=0), self.tiles.crs)

    def _usable(self, layers: LayerPair) -> Mask:
        usable = layers.distinct[self.side].dimensions >= 0
        return np.asarray(usable[layers.among[0]] if layers.among else usable)

    def _near(self, own: pa.Table, boxes: Floats, share: slice = slice(None)) -> list[_Near]:
        """The other features that may meet the boxes, in a `share` of the tiles that may."""
        boxes, found = boxes[are_finite(boxes)], []
        occupancy = cache(lambda: Occupancy(_clipped(boxes, extent_of(self.boxes))))
        for k in np.flatnonzero(boxes_meet(self.boxes, extent_of(boxes)))[share]:
            tile = self.others[k]
            if (asking := boxes_meet(boxes, tile.box)).any():
                theirs = stored_boxes(table := load([tile.piece]))
                rows = np.flatnonzero(boxes_meet(theirs, extent_of(boxes[asking])))
                near = self._some(own, tile, table, rows)
                if len(near.rows) > FEW * len(table):
                    rows = near.rows[occupancy().may_meet(theirs[near.rows])]
                    near = self._some(own, tile, table, rows)
                found.append(near)
        return found

    def _some(self, own: pa.Table, tile: Tile, table: pa.Table, rows: Ints) -> _Near:
        if self.alone:
            rows = rows[~_are_in(own, table[ROW].to_numpy()[rows])]
        return _Near(tile, rows, table[WEIGHT].to_numpy()[rows].sum())

    def _taken(self, near: list[_Near]) -> pa.Table:
        near = near or [_Near(self.others[0], np.empty(0, np.int64), 0)]
        return pa.concat_tables([load([each.tile.piece]).take(each.rows) for each in near])

    def _shapes(self, table: pa.Table, side: int) -> IndexedLayer:
        """In the order of the source, on which ties depend."""
        numbers = table[ROW].to_numpy()
        table = table if (np.diff(numbers) > 0).all() else table.take(np.argsort(numbers))
        layer = to_layer(table, self.stream.layers[side])
        return self.stream.shapes(layer, side, self.stream.in_thread)

    def _pair(self, own: pa.Table, others: pa.Table) -> LayerPair:
        if not self.alone:
            return self._beside(self._shapes(own, self.side), self._shapes(others, 1 - self.side))
        layers = self.stream.pair([self._shapes(pa.concat_tables([own, others]), 0)])
        is_own = _are_in(own, layers.left.source.row_numbers)
        return replace(layers, among=(is_own, np.ones_like(is_own)))

    def _beside(self, own: IndexedLayer, others: IndexedLayer) -> LayerPair:
        return self.stream.pair([others, own] if self.side else [own, others])

    def _in_blocks(
        self, own: pa.Table, boxes: Floats, others: pa.Table, is_first: bool = True
    ) -> Iterator[Made]:
        layers, blocks = self._pair(own, others), [np.arange(len(own))]
        if self.plan.lists_pairs:
            every = pa.concat_tables([own, others]) if self.alone else others
            row_bytes = min(x.nbytes / max(len(x), 1) for x in (own, every))
            blocks = grid.memory_blocks(boxes, grid.tree_of(stored_boxes(every)), row_bytes)
        for rows in blocks:
            if layers.among:
                is_own = layers.among[0]
                block = marked(np.flatnonzero(is_own)[rows], len(is_own))
                # Pairs among its own features come with the first of a tile's partners.
                yield self.task(replace(layers, among=(block, ~is_own | is_first), report=Report()))
            elif len(blocks) == 1:
                yield self.task(layers)
            else:
                some = self._shapes(own.take(rows), self.side)
                yield self.task(self._beside(some, layers.distinct[1 - self.side]))

    def _whole(self, own: pa.Table, boxes: Floats) -> Iterator[Made]:
        """For a plan that needs all of a feature's partners."""
        near = self._near(own, boxes)
        if (weight := sum(each.weight for each in near)) <= MOST_WEIGHT:
            return self._in_blocks(own, boxes, self._taken(near))
        if len(own) > 1:
            extent = extent_of(boxes)
            order = np.argsort(boxes[:, np.argmax(extent[2:] - extent[:2])])
            halves = [(own.take(x), boxes[x]) for x in map(np.sort, np.array_split(order, 2))]
            if sum(each.weight for half in halves for each in self._near(*half)) < 1.5 * weight:
                return (made for half in halves for made in self._whole(*half))
        if self.plan.pairwise:
            return self._matched(own, boxes, near)
        if isinstance(self.plan, Rows) and self.plan.takes_pieces and not self.plan.search_radius:
            layers = self._pair(own, self._taken([]))
            if layers.left.kinds == {2}:
                return iter([self.task(replace(layers, pieces=self._pieces(own, layers.left)))])
        return self._in_blocks(own, boxes, self._partners(own, near))

    def _partners(self, own: pa.Table, near: list[_Near]) -> pa.Table:
        """Those of the others that matter, which may be far fewer than are near."""
        tables, other = list[pa.Table](), 0 if self.alone else 1 - self.side
        for others in map(self._taken, _batches(near)):
            layers = self._pair(own, others)
            found = (x.ravel() if self.alone else x[other] for x in self.plan.partners(layers))
            rows = np.concatenate([np.empty(0, np.int64), *map(np.unique, found)])
            numbers = layers.distinct[other].source.row_numbers[rows]
            tables.append(others.filter(np.isin(others[ROW].to_numpy(), numbers)))
            if sum(table.nbytes for table in tables) > self.stream.budget.memory / 2:
                raise TooLargeError(
                    f"{self.stream.layers[self.side].name}: feature {own[ROW][0]} or one beside it "
                    "meets more than a worker can hold. Raise --memory-limit, or split it."
                )
        return pa.concat_tables(tables)

    def _matched(self, own: pa.Table, boxes: Floats, near: list[_Near]) -> Iterator[Made]:
        """The rows of pairs as their partners come, and then those of features that have none."""
        lone = np.ones(len(own), bool)
        for others in map(self._taken, _batches(near)):
            matched = np.zeros(len(own), bool)
            for pairs in self.plan.partners(self._pair(own, others)):
                matched[pairs[self.side]] = True
            lone &= ~matched
            yield from self._in_blocks(own.filter(matched), boxes[matched], others)
        yield from self._in_blocks(own.filter(lone), boxes[lone], self._taken([]))

    def _pieces(self, own: pa.Table, whole: IndexedLayer) -> Iterator[LayerPair]:
        extent, polygons = whole.extent + np.array([-1, -1, 1, 1]), whole.main_parts.shapely()
        for cell in _clipped(self.tiles.cells[boxes_meet(self.tiles.cells, extent)], extent):
            rows = np.flatnonzero(boxes_meet(whole.boxes, cell) & (whole.dimensions == 2))
            pieces = np.full(len(whole), None)
            pieces[rows] = intersection(polygons[rows], np.full(len(rows), shapely.box(*cell)))
            cut = whole.derived(pieces)
            yield self._beside(cut, self._shapes(self._taken(self._near(own, cut.boxes)), 1))


def _are_in(own: pa.Table, numbers: Ints) -> Mask:
    """A tile's rows are in order, which makes this far faster than `np.isin`."""
    known = np.append(own[ROW].to_numpy(), np.iinfo(np.int64).max)
    return np.asarray(known[np.searchsorted(known, numbers)] == numbers)


def _clipped(boxes: Floats, box: Floats) -> Floats:
    return boxes.clip(np.tile(box[:2], 2), np.tile(box[2:], 2))


def _batches(near: list[_Near]) -> list[list[_Near]]:
    return [near[x] for x in weighted_spans(np.array([y.weight for y in near]), MOST_WEIGHT)]
