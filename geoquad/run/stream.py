"""One layer held and indexed, and the other taken past it a batch at a time.

The measure, the wrapping of longitudes and a few other choices depend on the whole layers. They are
made from the first rows, and held to as long as each batch bears them out. If one does not, the
run starts again, knowing more. So the answer is that of a run in memory, and mostly costs no first
pass.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence, Set
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from geoquad._arrays import Floats
from geoquad._threads import ONE_THREAD
from geoquad.crs.identify import same_crs
from geoquad.crs.range import extent_of
from geoquad.crs.window import Window
from geoquad.geometry.coordinates import vertex_counts
from geoquad.io.dataset import Dataset
from geoquad.io.passes import Passes, regrouped
from geoquad.io.reading import Near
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


class Seen(NamedTuple):
    """What a batch tells of the whole source."""

    report: Report
    extent: Floats
    dimensions: frozenset[int]


Work: TypeAlias = Callable[[IndexedLayer], Made]
Outcome: TypeAlias = tuple[list[Seen], list[Made]]  # nothing is made of a batch that has errors


class Stream:
    """Of the `layers`, those on the `sides` that stream have only their first rows.

    Here that is the one with `passes`. On a cluster both may stream, and then none is held.
    """

    def __init__(
        self, layers: Sequence[Layer], plan: Plan, options: Options, sides: Sequence[int] = ()
    ) -> None:
        self.layers, self.plan, self.options = layers, plan, options
        self.sides = sides or [k for k, layer in enumerate(layers) if layer.passes]
        self.side = self.sides[0]
        self.head, self.crs = layers[self.side], layers[0].crs
        self.in_thread = replace(options, pool=ONE_THREAD)
        self.pool = options.pool.at_most(MOST_THREADS)
        self.extents = [extent_of(np.empty((0, 4))) for _ in layers]
        self.facts, self.rows_at_once = Facts(), max(len(self.head), 1)
        self.window: Window | None = None
        self.faults = [Report() for _ in layers]  # as of the last pass
        self.surveyed: set[int] = set()

    def start(self) -> None:
        """Make the choices, from all that is known by now."""
        options, sides = self.options, []
        two_systems = not same_crs(self.crs, self.layers[-1].crs)
        if 0 in self.sides and (two_systems or self.plan.needs_extent):
            self._survey(0)
        for side, layer in enumerate(self.layers):
            if side:
                self.window = window_for(layer.crs, self.crs, self.extents[0], options)
            shapes, seen = self._inspect(layer, side, options)
            self._learn(side, seen)
            if side not in self.sides:
                self.faults[side] = seen.report
            elif seen.report.has_errors:  # so that the error counts them all
                self._survey(side)
            if seen.report.has_errors:
                self.refuse()
            sides.append(shapes)
        self.facts.denied.clear()
        self.choices = self._choose()
        self.first = paired(sides, self.choices, Report(), options)
        self.rows_at_once = self._batch_size()
        # `near_part` rules out far features, and keeps the faulty ones that are near.
        is_sifted = self.holds_one and not options.question.only_near
        self.occupancy = occupancy_of(self.first, self.side, self.plan) if is_sifted else None

    @property
    def passes(self) -> Passes:
        assert self.head.passes is not None
        return self.head.passes

    @property
    def holds_one(self) -> bool:
        return len(self.sides) < len(self.layers)

    @property
    def held(self) -> IndexedLayer:
        return self.first.distinct[1 - self.side]

    @property
    def report(self) -> Report:
        """On the faults of both layers."""
        both = Report()
        for faults in self.faults:
            both.merge(faults)
        return both

    def refuse(self) -> None:
        self.report.refuse([layer.name for layer in self.layers], self.options.question)

    def check(self) -> None:
        """Raise `StartAgain` if a question has by now found a fact that it was denied."""
        if self.facts.overturned:
            raise StartAgain

    def serves(self, side: int, plan: Plan) -> bool:
        """Whether `each` has all that a plan needs for the features on a side."""
        return side == self.side

    def each(
        self, task: Callable[[LayerPair], Made], label: str, side: int, every: bool = False
    ) -> Iterator[Made]:
        """`task` for each batch beside the other layer, in order. With `every`, none is skipped."""

        def work(shapes: IndexedLayer) -> Made:
            if self.occupancy and side == self.side and not every:
                near = self.occupancy.may_meet(shapes.boxes, not shapes.source.geometry.types.any())
                if np.count_nonzero(near) < FEW * len(near):
                    some = shapes.source.take(np.flatnonzero(near))
                    shapes = self.shapes(some, side, self.in_thread)
            sides = self.first.distinct
            sides[side] = shapes
            return task(self.pair(sides))

        known = self._knowledge()
        with closing(self._pass(side, work, label, every)) as batches:
            for made in batches:
                if self.faults[side].has_errors:
                    break
                if (now := self._knowledge()) != known and not self._holds():
                    break
                known = now
                self.check()
                yield made[0]
            else:
                self.refuse()
                return
        self._survey(side)
        self.refuse()
        raise StartAgain

    def pair(self, sides: Sequence[IndexedLayer]) -> LayerPair:
        """For work in one thread, with a report of its own."""
        return paired(sides, self.choices, Report(), self.in_thread)

    def shapes(self, layer: Layer, side: int, options: Options) -> IndexedLayer:
        return layer.shapes(options.rules, self.crs, options.pool, self.window if side else None)

    def batch(self, datasets: Sequence[Dataset], side: int, with_nulls: Set[Hashable]) -> Layer:
        """`with_nulls` are attributes that lack a value elsewhere in the source."""
        head, lenient = self.layers[side], self.options.rules.skips_impossible
        none = np.empty(0, np.int64)
        layer = batch_layer(datasets, head.name, lenient) if datasets else head.take(none)
        attributes = [
            (name, replace(values, has_nulls=True) if name in with_nulls else values)
            for name, values in layer.attributes
        ]
        layer = replace(layer, attributes=attributes, layout=head.layout)
        return replace(layer, id=head.id, columns=head.columns)

    def _inspect(self, layer: Layer, side: int, options: Options) -> tuple[IndexedLayer, Seen]:
        report = Report()
        if options.question.only_near and side == self.side and self.holds_one:
            layer = near_part(layer, side, self.layers[1 - side], report)
        shapes = self.shapes(layer, side, options)
        report.merge(report_on(shapes, side, options))
        return shapes, Seen(report, shapes.extent, shapes.kinds)

    def _learn(self, side: int, seen: Seen) -> None:
        self.extents[side] = extent_of(np.array([self.extents[side], seen.extent]))
        self.facts.learn(side, seen.dimensions)

    def _knowledge(self) -> tuple[list[list[float]], int]:
        return [extent.tolist() for extent in self.extents], len(self.facts.found)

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
        for pairs in self.plan.partners(self.first) if self.holds_one else ():
            shared = np.minimum(
                vertex_counts(self.held.coordinates, pairs[1 - self.side]), vertices
            )
            size += PAIR_BYTES * len(shared) + VERTEX_BYTES * shared.sum()
        # Each batch walks much of the held layer's tree, so beside a large one it is larger.
        held = self.held if self.holds_one else own
        most = max(
            BATCH_BYTES, HELD_SHARE * (FEATURE_BYTES * len(held) + held.coordinates.xy.nbytes)
        )
        return max(int(most / max(size / max(len(self.head), 1), FEATURE_BYTES)), 1)

    def _survey(self, side: int) -> None:
        """Learn the extent and the faults of the whole source."""
        if side not in self.surveyed:
            self.surveyed.add(side)
            for _ in self._pass(side, lambda shapes: None, "checking", every=False):
                pass
            self.refuse()

    def _pass(
        self, side: int, work: Work[Made], label: str, every: bool
    ) -> Generator[list[Made], None, None]:
        """What is made of each batch, unless it has errors. Its `faults` are added up anew."""
        self.faults[side] = Report()
        with closing(self._outcomes(side, work, label, every)) as outcomes:
            for seen, made in outcomes:
                for each in seen:
                    self._learn(side, each)
                    self.faults[side].merge(each.report)
                yield made

    def _outcomes(
        self, side: int, work: Work[Made], label: str, every: bool
    ) -> Generator[Outcome[Made], None, None]:
        """In this process: one thread reads ahead, and the others work."""
        passes = self.passes

        def run(datasets: list[Dataset]) -> Outcome[Made]:
            skipped = [x.skipped for x in datasets if x.skipped and passes.scan.can_skip]
            layer = self.batch(datasets, side, {name for x in skipped for name in x.with_nulls})
            return self._outcome(side, work, layer, datasets)

        with (
            closing(self.pool.read_ahead(passes.batches(self._near(side, every)))) as datasets,
            self.pool.counting(label, passes.size.rows) as advance,
        ):
            for seen, made in self.pool.stream(run, self._regrouped(datasets)):
                advance(sum(each.report.total("features") for each in seen))
                yield seen, made

    def _near(self, side: int, every: bool) -> Near | None:
        if every or side != self.side or not self.holds_one:
            return None
        return may_matter(self.layers, side, self.plan, self.options)

    def _regrouped(self, datasets: Iterable[Dataset]) -> Iterator[list[Dataset]]:
        return regrouped(datasets, self.rows_at_once, BATCH_BYTES / 3)

    def _outcome(
        self, side: int, work: Work[Made], layer: Layer, datasets: Iterable[Dataset]
    ) -> Outcome[Made]:
        """Of a batch. The `datasets` that it was made of tell of the rows that were skipped."""
        shapes, own = self._inspect(layer, side, self.in_thread)
        seen = [own]
        for data in datasets:
            if data.skipped:
                report, is_own = Report(), same_crs(data.crs, self.crs)
                report.faults.count(("features", side), Count(data.skipped.rows, []))
                extent = data.skipped.extent if is_own else np.full(4, np.nan)
                seen.append(Seen(report, extent, dimensions_of(data.skipped.types)))
        return seen, [] if own.report.has_errors else [work(shapes)]
