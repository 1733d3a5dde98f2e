"""A `Stream` whose batches the workers read, each from its own span of a source."""

import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from geoquad._threads import spans
from geoquad.io.dataset import Dataset
from geoquad.io.passes import regrouped
from geoquad.io.scan import Scan, Size
from geoquad.io.split import split_scan
from geoquad.io.wkb import to_wkb
from geoquad.layer.batches import GUESSED_ROW, TILED_HEAD_ROWS, least_memory, read_layer
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import Facts
from geoquad.options import Options
from geoquad.run.plans import Neighbours, Plan, Rows, Totals
from geoquad.run.skipping import grown
from geoquad.run.stream import Outcome, Stream, Work
from geoquad.tiled import grid
from geoquad.tiled.cluster import Cluster
from geoquad.tiled.grid import Budget
from geoquad.tiled.pieces import Piece, for_tiles, load, store, stored_table, to_layer
from geoquad.tiled.scratch import fingerprint, new_path

if TYPE_CHECKING:
    from geoquad.tiled.shuffle import Tiles

SPAN_ROWS, SPAN_BYTES = 250_000, 2**25  # about what one task reads
SURVEY_ROWS = 32_768  # in a batch, until the first rows have shown what their work takes

# Rows of a file itself; batches that were converted from one; rows of a layer in memory; or
# some of a raster's windows.
Span: TypeAlias = Scan | Path | Piece | Layer
Item = TypeVar("Item")
Made = TypeVar("Made")


class ClusterStream(Stream):
    """It goes to the workers with each stage, and the held layer with it."""

    def __init__(
        self,
        sources: Sequence[Layer],
        plan: Plan,
        options: Options,
        cluster: Cluster,
        budget: Budget,
    ) -> None:
        sides, layers = _sides_to_stream(sources, plan, options, budget), []
        needs = map(options.to_read, (0, 1)) if sources[1:] else [options.to_read(0, 1)]
        sources = [
            x if x.passes or x.raster else for_tiles(x, needed)
            for x, needed in zip(sources, needs, strict=True)
        ]
        for side, layer in enumerate(sources):
            if passes := layer.passes:
                cluster.said |= passes.scan.reading.said
                if side not in sides:
                    whole = read_layer(passes.scan, passes.size, options)
                    layer = replace(whole, id=layer.id, columns=layer.columns)
            elif side in sides:
                head = np.arange(min(len(layer), TILED_HEAD_ROWS))
                layer = to_layer(stored_table(layer, head), layer)
            layers.append(replace(layer, passes=None))
        super().__init__(layers, plan, options, sides)
        self.in_thread, self.budget, self.folder = options, budget, cluster.folder
        self.rows_at_once = min(SURVEY_ROWS, budget.features or SURVEY_ROWS)
        self.cluster, self._spans = cluster, dict[int, Sequence[Span]]()
        self._sources = [sources[k] if k in sides else x for k, x in enumerate(layers)]
        self.tiles: dict[tuple[str, bool], Tiles] = {}  # by the choices that they were made under

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | dict.fromkeys(("cluster", "_spans", "_sources", "tiles"))

    def serves(self, side: int, plan: Plan) -> bool:
        if len(self.layers) == 1:
            return not isinstance(plan, Neighbours)
        # As the order of rows is free, it does not matter which side a pair is found from.
        either = isinstance(plan, Rows) and plan.pairwise and not plan.keeps_rows
        return self.holds_one and (side == self.side or either)

    def on_workers(
        self, label: str, work: Callable[[Item], list[Made]], items: Sequence[Item]
    ) -> Generator[Made, None, None]:
        """What `work` makes of each item. The facts that it finds or is denied come back too."""
        facts = self.facts

        def task(item: Item) -> tuple[list[Made], Facts]:
            return work(item), Facts(facts.found.copy(), facts.denied.copy())

        state = fingerprint(repr((np.array(self.extents).tolist(), sorted(map(repr, facts.found)))))
        with closing(self.cluster.run(label, task, items, f"-{state}")) as done:
            for made, learnt in done:
                facts.found.update(learnt.found)
                facts.denied.update(learnt.denied)
                yield from made

    def _batch_size(self) -> int:
        return min(size := super()._batch_size(), self.budget.features or size)

    def _outcomes(
        self, side: int, work: Work[Made], label: str, every: bool
    ) -> Generator[Outcome[Made], None, None]:
        def run(span: Span) -> list[Outcome[Made]]:
            return [
                self._outcome(side, work, block, () if k else datasets)
                for layer, datasets in self._batches(span, side, every)
                for k, block in enumerate([layer] if every else self._blocks(layer, side))
            ]

        if side not in self._spans:
            self._spans[side] = list(self._split(self._sources[side]))
        return self.on_workers(label, run, self._spans[side])

    def _batches(self, span: Span, side: int, every: bool) -> Iterator[tuple[Layer, list[Dataset]]]:
        if isinstance(span, Layer):
            yield span, []
        elif isinstance(span, Piece):
            table, head = load([span]), self.layers[side]
            yield from ((to_layer(table[x], head), []) for x in spans(span.rows, self.rows_at_once))
        else:
            near = self._near(side, every)
            read = pickle.loads(span.read_bytes()) if isinstance(span, Path) else span.batches(near)
            yield from ((self.batch(x, side, set()), x) for x in self._regrouped(read))

    def _blocks(self, layer: Layer, side: int) -> list[Layer]:
        """The first rows, which set the size of a batch, do not show where a crowd is."""
        plan, is_beside_held = self.plan, self.holds_one and side == self.side
        if not (is_beside_held and plan.lists_pairs and hasattr(self, "first")):  # not in a survey
            return [layer]
        boxes = grown(self.shapes(layer, side, self.in_thread).boxes, plan.search_radius, self.crs)
        blocks = grid.memory_blocks(boxes, self.held.unprojected_tree, 0)
        return [layer] if len(blocks) == 1 else [*map(layer.take, blocks)]

    def _split(self, layer: Layer) -> Iterator[Span]:
        most = 2 * self.budget.features if self.budget.features else SPAN_ROWS
        if raster := layer.raster:
            count = raster.nbytes // (4 * SPAN_BYTES) + 1
            for k in range(count):
                yield replace(layer, raster=replace(raster, share=(k, count)))
            return
        if not (passes := layer.passes):
            rows = min(most, int(SPAN_BYTES * len(layer) / max(_size_of(layer).bytes, 1)) + 1)
            shares = (np.arange(x.start, x.stop) for x in spans(len(layer), rows))
            yield from store(self.folder, map(partial(stored_table, layer), shares))
            return
        scans = split_scan(passes.scan, most, SPAN_BYTES)
        if scans and self.cluster.sees([*{x.path for y in scans for x in y.fragments if x.path}]):
            yield from scans
            return
        with self.cluster.bars.counting(f"converting {layer.name}", passes.size.rows) as advance:
            for datasets in regrouped(passes.batches(None), most, SPAN_BYTES):
                for data in datasets:
                    if data.geometry is not None:
                        data.wkb, data.geometry = to_wkb(data.geometry), None
                    advance(data.length)
                (path := new_path(self.folder)).write_bytes(pickle.dumps(datasets))
                yield path


def _size_of(layer: Layer) -> Size:
    if layer.passes:
        return layer.passes.size
    return Size(len(layer), layer.geometry.parse().coordinates.xy.nbytes)


def _sides_to_stream(
    sources: Sequence[Layer], plan: Plan, options: Options, budget: Budget
) -> list[int]:
    """One, if the workers can hold the other."""
    if len(sources) == 1:
        return [0]
    if sources[1].raster:  # its windows are shared out, unless the zones are the larger
        return [int(isinstance(plan, Totals))]
    sizes = [_size_of(layer) for layer in sources]
    rows = [x.bytes // GUESSED_ROW if x.rows is None else x.rows for x in sizes]
    needs = [least_memory(size) for size in sizes]
    fits = [budget.holds(*each) for each in zip(rows, needs, strict=True)]
    if not all(fits):
        return [side for side in (0, 1) if not fits[side]]
    if options.question.only_near or plan.pairwise:
        return [plan.lead if plan.keeps_rows else int(rows[1] > rows[0])]
    return [1 - plan.lead if isinstance(plan, Totals) else plan.lead]
