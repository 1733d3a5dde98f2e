"""One layer held and indexed, and the other taken past it a batch at a time.

The measure, the wrapping of longitudes and a few other choices depend on the whole layers. They are
made from the first rows, and held to as long as each batch bears them out. If one does not, the
run starts again, knowing more. So the answer is that of a run in memory, and mostly costs no first
pass.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from geoquad._arrays import Floats
from geoquad._threads import ONE_THREAD
from geoquad.crs.identify import same_crs
from geoquad.crs.range import extent_of
from geoquad.crs.window import Window
from geoquad.geometry.coordinates import vertex_counts
from geoquad.io.dataset import Dataset
from geoquad.io.passes import regrouped
from geoquad.io.tally import Count
from geoquad.layer.batches import FEATURE_BYTES, batch_layer
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import (
    Choices,
    Facts,
    LayerPair,
    choose,
    near_part,
    paired,
    report_on,
    window_for,
)
from geoquad.layer.report import Report
from geoquad.options import Options
from geoquad.run.plans import Plan
from geoquad.run.skipping import FEW, dimensions_of, may_matter, occupancy_of

BATCH_BYTES = 100e6  # about what the work on one batch may take
VERTEX_BYTES, PAIR_BYTES = 60, 120
HELD_SHARE = 0.15
MOST_THREADS = 8  # each has a batch; with more, the one reader cannot keep up

Made = TypeVar("Made")


class StartAgain(Exception):
    """What has been worked out so far rests on a choice that the whole layers do not bear out."""


class _Seen(NamedTuple):
    """What a batch tells of the whole source."""

    report: Report
    extent: Floats
    dimensions: frozenset[int]


class Stream:
    """Of the `layers`, the one that streams has only its first rows, and `passes` for all."""

    def __init__(self, layers: Sequence[Layer], plan: Plan, options: Options) -> None:
        self.layers, self.plan, self.options = layers, plan, options
        self.side, self.passes = next((k, x.passes) for k, x in enumerate(layers) if x.passes)
        self.head, self.crs = layers[self.side], layers[0].crs
        self.in_thread = replace(options, pool=ONE_THREAD)
        self.pool = options.pool.at_most(MOST_THREADS)
        self.extents = [extent_of(np.empty((0, 4))) for _ in layers]
        self.facts, self.surveyed, self.rows_at_once = Facts(), False, len(self.head)
        self.window: Window | None = None
        self.held_faults, self.faults = Report(), Report()

    def start(self) -> None:
        """Make the choices, from all that is known by now."""
        options, sides = self.options, []
        two_systems = not same_crs(self.crs, self.layers[-1].crs)
        if self.side == 0 and (two_systems or self.plan.needs_extent):
            self._survey()
        for side, layer in enumerate(self.layers):
            if side:
                self.window = window_for(layer.crs, self.crs, self.extents[0], options)
            shapes, seen = self._inspect(layer, side, options)
            self._learn(side, seen)
            self.held_faults = self.held_faults if side == self.side else seen.report
            if seen.report.has_errors:
                self.faults = seen.report
                if side == self.side:  # so that the error counts them all
                    self._survey()
                self.refuse()
            sides.append(shapes)
        self.facts.denied.clear()
        self.choices = self._choose()
        self.first = paired(sides, self.choices, Report(), options)
        self.rows_at_once = self._batch_size()
        self.occupancy = occupancy_of(self.first, self.side, self.plan)

    @property
    def held(self) -> IndexedLayer:
        return self.first.distinct[1 - self.side]

    @property
    def report(self) -> Report:
        """On the faults of both layers, as of the last pass."""
        both = Report()
        both.merge(self.held_faults)
        both.merge(self.faults)
        return both

    def refuse(self) -> None:
        self.report.refuse([layer.name for layer in self.layers], self.options.question)

    def check(self) -> None:
        """Raise `StartAgain` if a question has by now found a fact that it was denied."""
        if self.facts.overturned:
            raise StartAgain

    def each(
        self, task: Callable[[LayerPair], Made], label: str, every: bool = False
    ) -> Iterator[Made]:
        """`task` for each batch beside the held layer, in order. With `every`, none is skipped."""

        def work(shapes: IndexedLayer) -> Made:
            if self.occupancy and not every:
                near = self.occupancy.may_meet(shapes.boxes, not shapes.source.geometry.types.any())
                if np.count_nonzero(near) < FEW * len(near):
                    some = shapes.source.take(np.flatnonzero(near))
                    shapes = self.shapes(some, self.side, self.in_thread)
            held = [] if self.first.alone else [self.held]
            return task(self.pair([*held[: self.side], shapes, *held[self.side :]]))

        known = self._knowledge()
        with closing(self._pass(work, label, every)) as batches:
            for made in batches:
                if self.faults.has_errors:
                    break
                if (now := self._knowledge()) != known and not self._holds():
                    break
                known = now
                self.check()
                yield made[0]
            else:
                self.refuse()
                return
        self._survey()
        self.refuse()
        raise StartAgain

    def pair(self, sides: Sequence[IndexedLayer]) -> LayerPair:
        """For work in one thread, with a report of its own."""
        return paired(sides, self.choices, Report(), self.in_thread)

    def shapes(self, layer: Layer, side: int, options: Options) -> IndexedLayer:
        return layer.shapes(options.rules, self.crs, options.pool, self.window if side else None)

    def batch(self, datasets: Sequence[Dataset]) -> Layer:
        layer = batch_layer(datasets, self.head.name, self.options.rules.skips_impossible)
        skipped = [x.skipped for x in datasets if x.skipped and self.passes.scan.can_skip]
        with_nulls = {name for each in skipped for name in each.with_nulls}
        attributes = [
            (name, replace(values, has_nulls=True) if name in with_nulls else values)
            for name, values in layer.attributes
        ]
        return replace(layer, attributes=attributes, id=self.head.id, columns=self.head.columns)

    def _inspect(self, layer: Layer, side: int, options: Options) -> tuple[IndexedLayer, _Seen]:
        report = Report()
        if options.question.only_near and side == self.side:
            layer = near_part(layer, side, self.layers[1 - side], report)
        shapes = self.shapes(layer, side, options)
        report.merge(report_on(shapes, side, options))
        return shapes, _Seen(report, shapes.extent, shapes.kinds)

    def _learn(self, side: int, seen: _Seen) -> None:
        self.extents[side] = extent_of(np.array([self.extents[side], seen.extent]))
        self.facts.learn(side, seen.dimensions)

    def _knowledge(self) -> tuple[list[float], int]:
        return self.extents[self.side].tolist(), len(self.facts.found)

    def _choose(self) -> Choices:
        return choose(self.layers[0], extent_of(np.array(self.extents)), self.facts, self.options)

    def _holds(self) -> bool:
        now, then = self._choose(), self.choices
        return (now.ruler.name, now.wraps) == (then.ruler.name, then.wraps)

    def _batch_size(self) -> int:
        """By the work that the first rows make. It must not depend on the threads: sums would."""
        own = self.first.distinct[self.side]
        vertices = len(own.coordinates.xy) / max(len(own), 1)
        size = (FEATURE_BYTES + VERTEX_BYTES * vertices) * len(own)
        for pairs in () if self.first.alone else self.plan.partners(self.first):
            shared = np.minimum(
                vertex_counts(self.held.coordinates, pairs[1 - self.side]), vertices
            )
            size += PAIR_BYTES * len(shared) + VERTEX_BYTES * shared.sum()
        # Each batch walks much of the held layer's tree, so beside a large one it is larger.
        held = self.first.left if self.first.alone else self.held
        most = max(
            BATCH_BYTES, HELD_SHARE * (FEATURE_BYTES * len(held) + held.coordinates.xy.nbytes)
        )
        return max(int(most / max(size / len(self.head), FEATURE_BYTES)), 1)

    def _survey(self) -> None:
        """Learn the extent and the faults of the whole source."""
        if not self.surveyed:
            self.surveyed = True
            for _ in self._pass(lambda shapes: None, "checking", every=False):
                pass
            self.refuse()

    def _pass(
        self, work: Callable[[IndexedLayer], Made], label: str, every: bool
    ) -> Generator[list[Made], None, None]:
        """What is made of each batch, unless it has errors. The `faults` are added up anew."""
        side = self.side

        def run(datasets: list[Dataset]) -> tuple[list[_Seen], list[Made]]:
            shapes, seen = self._inspect(self.batch(datasets), side, self.in_thread)
            return [seen, *self._skipped(datasets)], [] if seen.report.has_errors else [
                work(shapes)
            ]

        near = None if every else may_matter(self.layers, side, self.plan, self.options)
        self.faults = Report()
        with (
            closing(self.pool.read_ahead(self.passes.batches(near))) as datasets,
            self.pool.counting(label, self.passes.size.rows) as advance,
        ):
            batches = regrouped(datasets, self.rows_at_once, BATCH_BYTES / 3)
            for seen, made in self.pool.stream(run, batches):
                for each in seen:
                    self._learn(side, each)
                    self.faults.merge(each.report)
                    advance(each.report.total("features"))
                yield made

    def _skipped(self, datasets: Iterable[Dataset]) -> Iterator[_Seen]:
        for data in datasets:
            if data.skipped:
                report, is_own = Report(), same_crs(data.crs, self.crs)
                report.faults.count(("features", self.side), Count(data.skipped.rows, []))
                extent = data.skipped.extent if is_own else np.full(4, np.nan)
                yield _Seen(report, extent, dimensions_of(data.skipped.types))
