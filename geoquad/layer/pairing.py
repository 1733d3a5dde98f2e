"""The two layers of a question, and the cheap choices of one call: window, wrapping and measure."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from pyproj import CRS

from geoquad._arrays import Floats, Ints, Mask, are_finite, boxes_meet, marked
from geoquad._threads import ONE_THREAD, Pool, weighted_spans
from geoquad.crs.identify import half_turn, is_lonlat, same_crs
from geoquad.crs.range import extent_of
from geoquad.crs.window import Window, window_around
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian
from geoquad.geometry.coordinates import vertex_counts
from geoquad.geometry.measure.rulers import PlaneRuler, Ruler
from geoquad.geometry.parsed import FEATURE_COST, TASK_COST
from geoquad.geometry.parts import COLLECTION
from geoquad.index.build import Nodes, build_some
from geoquad.index.join import pair_batches
from geoquad.io.tally import Count
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.layer import Layer
from geoquad.layer.open import labelled
from geoquad.layer.prepared import right_shapes
from geoquad.layer.report import Fault, Report
from geoquad.layer.reproject import SIGHT
from geoquad.layer.ruler import choose_ruler
from geoquad.layer.validate import wrapped
from geoquad.options import Options

IF_NEAR = {"invalid", "no area", "repaired", "skipped", "open ring"}  # see `Question.only_near`
SMALL_QUESTION = 2000  # vertices; to start a thread for each step would be much of its time


@dataclass(frozen=True)
class Facts:
    """What is so anywhere in the whole layers, as far as they have been seen."""

    found: set[Hashable] = field(default_factory=set)
    denied: set[Hashable] = field(default_factory=set)  # asked for, and not found by then

    def learn(self, side: int, dimensions: Iterable[int]) -> None:
        self.found.update((side, dimension) for dimension in dimensions)

    @property
    def overturned(self) -> bool:
        return not self.found.copy().isdisjoint(self.denied.copy())


@dataclass(frozen=True)
class Choices:
    """What depends on the whole layers, and so is the same for each batch or tile of them."""

    extent: Floats
    ruler: Ruler
    wraps: bool  # whether longitudes past ±180° are moved a turn
    facts: Facts


@dataclass(frozen=True)
class LayerPair:
    """The two sides of a question. With `alone`, they are one layer."""

    left: IndexedLayer
    right: IndexedLayer
    alone: bool
    ruler: Ruler
    pool: Pool
    choices: Choices
    report: Report  # for the question to add its counts and warnings to
    # In a tile of one layer: whose rows are wanted, and which features count as their partners.
    among: tuple[Mask, Mask] | None = None
    # In a tile whose left polygons meet more than it can hold, these stand for the right layer:
    # the polygons cut to one cell after another, each time with what they meet there.
    pieces: Iterable["LayerPair"] | None = None

    @property
    def crs(self) -> CRS | None:
        return self.left.crs

    @property
    def distinct(self) -> list[IndexedLayer]:
        return [self.left] if self.alone else [self.left, self.right]

    def wanted(self, left: Ints, right: Ints) -> Ints:
        """Which of these rows to give. A row of one feature has it on both sides."""
        if self.among is None:
            return np.arange(len(left))
        return np.flatnonzero(self.among[0][left] & self.among[1][right])

    def anywhere(self, fact: Hashable, here: object) -> bool:
        """Whether something is so anywhere in the whole layers, given whether it is so `here`.

        A run in batches starts again if it learns of one too late.
        """
        facts = self.choices.facts
        is_so = bool(here) or fact in facts.found
        (facts.found if is_so else facts.denied).add(fact)
        return is_so

    def has(self, side: int, dimension: int) -> bool:
        """Whether the whole layer on a side has a feature of this dimension."""
        return self.anywhere((side, dimension), False)

    def trees(self, *layers: IndexedLayer) -> list[Nodes]:
        """Of these layers, or else of the distinct ones, built side by side."""
        wanted = layers or self.distinct
        pool = self.pool.for_one_pass(len(wanted) * min(map(len, wanted)))
        return pool.map(lambda layer: layer.tree, wanted, "indexing")

    def between(self, left: IndexedLayer, right: IndexedLayer | None = None) -> "LayerPair":
        """Other layers, or one alone, with the same ruler and threads."""
        other = left if right is None else right
        return replace(self, left=left, right=other, alone=right is None, among=None)

    def in_the_plane(self) -> "LayerPair":
        """For steps that need no true sizes."""
        return replace(self, ruler=PlaneRuler(1.0))

    def sizes(self, layer: IndexedLayer, rows: Ints) -> Floats:
        """The area, length or count of features, measuring each once however often it is asked."""
        coordinates = layer.coordinates
        if not len(rows) or (not layer.dimensions.any() and len(coordinates.xy) == len(layer)):
            return np.ones(len(rows))
        key = "sizes", self.ruler.name, getattr(self.ruler, "metres", 0), self.crs and self.crs.srs
        known = layer.cache.get(key, lambda: np.full(len(layer), np.nan))
        sizes = known[rows]
        if not np.isnan(sizes).any():
            return sizes
        wanted = np.zeros(len(layer), bool)
        wanted[rows[np.isnan(sizes)]] = True
        which = np.flatnonzero(wanted)
        tasks = weighted_spans(vertex_counts(coordinates, which) + FEATURE_COST, TASK_COST)
        done = self.pool.map(lambda x: self.ruler.sizes(coordinates, which[x]), tasks, "measuring")
        known[which] = measured = np.concatenate(done)
        if np.isnan(measured).any():
            raise CRSError(
                f"{layer.source.name}: feature {layer.source.named(which[np.isnan(measured)])} "
                "lies off the map of its CRS, so it has no true size. Check the CRS, or "
                "measure in the plane."
            )
        return known[rows]

    def whole_sizes(self, layer: IndexedLayer, rows: Ints) -> Floats:
        """`sizes`, with whatever was cut off a feature as lying far from the left source."""
        return self.sizes(layer, rows) / (1 if layer.retained is None else layer.retained[rows])

    def perimeters(self, layer: IndexedLayer, rows: Ints) -> Floats:
        if not len(rows):
            return np.empty(0)
        which, places = np.unique(rows, return_inverse=True)
        lengths = partial(self.ruler.lengths, layer.coordinates)
        return self.pool.rowwise(lengths, which, label="measuring")[places]


def pair(layers: Sequence[Layer], options: Options) -> LayerPair:
    """One layer or two, in the CRS of the first. Raises for features that cannot be used."""
    report, facts, layers = Report(), Facts(), list(layers)
    if options.question.only_near:
        larger = int(len(layers[1]) > len(layers[0]))
        layers[larger] = near_part(layers[larger], larger, layers[1 - larger], report)
    left = layers[0].shapes(options.rules, layers[0].crs, options.pool)
    report.merge(report_on(left, 0, options))
    facts.learn(0, left.kinds)
    sides, extent = [left], left.extent
    for layer in layers[1:]:
        right, near = right_side(layer, left.crs, extent, report, options)
        facts.learn(1, near.kinds)
        sides, extent = [left, right], extent_of(np.array([extent, near.extent]))
    report.refuse([layer.name for layer in layers], options.question)
    return paired(sides, choose(left.source, extent, facts, options), report, options)


def right_side(
    layer: Layer, crs: CRS | None, extent: Floats, report: Report, options: Options
) -> tuple[IndexedLayer, IndexedLayer]:
    """`right_shapes` beside a left layer of this CRS and extent. Its faults go in the `report`."""
    shapes, near = right_shapes(layer, crs, window_for(layer.crs, crs, extent, options), options)
    report.merge(report_on(near, 1, options))
    return shapes, near


def paired(
    sides: Sequence[IndexedLayer], choices: Choices, report: Report, options: Options
) -> LayerPair:
    """`pair`, once the choices are made."""
    pool = options.pool.for_work(_work(sides))

    def finish(side: int) -> IndexedLayer:
        layer = wrapped(sides[side], options.rules) if choices.wraps else sides[side]
        _ = layer.edge_index
        if needed := options.question.least_dimensions:
            layer = layer.without_extra_parts()
            if needed[side] and 0 in layer.kinds:
                layer = layer.only(np.flatnonzero(layer.dimensions > 0))
        return replace(layer, pool=pool)

    # Threads pay only if each side has edges to index.
    least = min(len(side.coordinates.xy) - len(side.coordinates.is_hole) for side in sides)
    left, *others = pool.for_one_pass(least).map(finish, range(len(sides)), "indexing")
    right = others[0] if others else replace(left, source=labelled(left.source, 1, options))
    return LayerPair(left, right, not others, choices.ruler, pool, choices, report)


def _work(sides: Sequence[IndexedLayer]) -> int:
    """In vertices. A small question to a prepared layer takes about its largest feature."""
    costs = [len(side.coordinates.xy) + FEATURE_COST * len(side) for side in sides]
    large = sides[costs.index(max(costs))]
    if len(sides) == 2 and large.source.is_prepared and min(costs) < SMALL_QUESTION:
        return large.most_vertices
    return sum(costs)


def near_part(layer: Layer, side: int, other: Layer, report: Report) -> Layer:
    """Only the features whose boxes meet one of the other layer's. The rest are just counted."""
    if not same_crs(layer.crs, other.crs):
        return layer
    boxes, theirs = layer.geometry.boxes, other.geometry.boxes
    extent, near = extent_of(theirs), np.asarray(np.isinf(boxes).any(axis=1))  # to be told of
    within = boxes_meet(boxes, extent) & ~near
    tree = other.cache.get("boxes", lambda: build_some(theirs, are_finite(theirs)))
    for pairs in pair_batches(build_some(boxes, within), tree, ONE_THREAD):
        near[pairs[0]] = True
    report.faults.count(("features", side), Count(int((~near).sum()), []))
    return layer if near.all() else layer.take(np.flatnonzero(near))


def faulty_pairs(layers: LayerPair) -> Iterator[Ints]:
    """Batches of `(2, k)` positions whose boxes meet, and of which one has a fault."""
    for side, layer in enumerate(layers.distinct):
        rows = [fault.rows for kind, fault in layer.faults.items() if kind in IF_NEAR]
        if rows:
            boxes, other = layer.given.boxes, layers.distinct[1 - side]
            faulty = build_some(boxes, marked(np.concatenate(rows), len(layer)) & are_finite(boxes))
            for pairs in pair_batches(faulty, other.unprojected_tree, ONE_THREAD):
                yield pairs[::-1] if side else pairs


def report_near_faults(layers: LayerPair) -> None:
    """For a question that is `only_near`. Which far features are checked depends on the runner."""
    for pairs in faulty_pairs(layers):
        for side, layer in enumerate(layers.distinct):
            for kind in IF_NEAR & layer.faults.keys():
                rows = np.intersect1d(layer.faults[kind].rows, pairs[side])
                layers.report.add_once(kind, side, layer.source, rows)


def window_for(own: CRS | None, crs: CRS | None, extent: Floats, options: Options) -> Window | None:
    """What matters of a right layer, in its `own` CRS, beside a left layer of this extent."""
    if own is None or crs is None or same_crs(own, crs) or options.question.whole_right:
        return None
    reach = options.settings["distance"] if options.question.distances else 0
    reach = max(reach, options.settings.get("tolerance", 0))
    window = window_around(extent, crs, own)
    window = window and window.grown(min(reach, SIGHT))
    return window and window._replace(keeps_far=reach > SIGHT)


def report_on(layer: IndexedLayer, side: int, options: Options) -> Report:
    report, faults, source = Report(), dict(layer.faults), layer.source
    if least := options.question.least_dimensions:
        dimensions, geometries = layer.dimensions, layer.geometries
        is_wrong = (dimensions >= 0) & (dimensions < least[side])
        if least[side] == 1:
            is_wrong &= ~layer.invalid  # a line of no length, which `paired` skips
        if len(wrong := np.flatnonzero(is_wrong)):
            faults["wrong type"] = Fault(wrong, geometries.shapely(wrong[:1])[0].geom_type)
        mixed = np.flatnonzero(layer.has_extra_parts)
        faults["mixed"] = Fault(mixed[geometries.types[mixed] == COLLECTION])
    for kind, fault in faults.items():
        if not (options.question.only_near and kind in IF_NEAR):
            report.add(kind, side, source, fault)
    report.faults.count(("features", side), Count(len(layer), []))
    if source.under(options.rules).skips_impossible:
        present = np.count_nonzero(source.geometry.types >= 0) + len(source.unreadable)
        report.faults.count(("present", side), Count(int(present), []))
    return report


def choose(left: Layer, extent: Floats, facts: Facts, options: Options) -> Choices:
    """For features within an `extent`, in the CRS of the `left` layer."""
    if not options.rules.on_globe:
        return Choices(extent, PlaneRuler(1.0), False, facts)
    crs, distances = left.crs, options.question.distances
    lines = (0, 1) in facts.found or (1, 1) in facts.found
    ruler = choose_ruler(crs, extent, options.measure, left.name, distances, lines)
    return Choices(extent, ruler, must_wrap(extent, crs), facts)


def must_wrap(extent: Floats, crs: CRS | None) -> bool:
    return is_lonlat(crs) and not antimeridian.is_one_sheet(extent[0], extent[2], half_turn(crs))
