"""Lines against lines, where those that run within a tolerance of each other overlap."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask, firsts, offsets, owners, stable_order
from geoquad._threads import weighted_spans
from geoquad.crs.identify import full_turn, ground_unit, unit_size
from geoquad.engine.join import PairTest, candidate_pairs, join
from geoquad.engine.memory_estimate import GEOMETRY_BYTES, ROW_BYTES, check_memory
from geoquad.engine.overlaps.rows import OverlapRows, overlap_rows, relation_of
from geoquad.errors import CRSError
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import MOST_PIECES, edges
from geoquad.geometry.overlay.alongside import GroundScales, courses_of, run_along
from geoquad.geometry.overlay.substrings import (
    Substrings,
    X,
    concat_substrings,
    substring_coordinates,
)
from geoquad.geometry.tolerance import margins
from geoquad.index.build import build_some
from geoquad.index.join import pair_batches
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

PARALLEL, ANY_WAY = 30.0, 90.0  # degrees between two edges
PIECE = 2000.0  # metres on the map, over which its scale is taken as constant
WHOLE = 1 - 1e-9  # stretches that add up to this share of a line are all of it
TASK_COST = 30_000  # runs of edges


class Matches(NamedTuple):
    """What runs along something else, of one line in each row."""

    length: Floats
    longest: Floats  # unbroken
    substrings: Substrings  # whose owners are these rows, in order

    def take(self, rows: Ints) -> "Matches":
        """No row may be taken twice."""
        places = np.full(len(self.length), -1)
        places[rows] = np.arange(len(rows))
        owner = places[self.substrings.owner]
        keep = np.flatnonzero(owner >= 0)
        substrings = Substrings(owner, self.substrings.ends).take(keep[stable_order(owner[keep])])
        return Matches(self.length[rows], self.longest[rows], substrings)


class SideBySide(NamedTuple):
    """A row for each two lines that run along each other."""

    pairs: Ints  # (2, n) positions
    misfits: Floats  # as in `Alongside`
    sides: tuple[Matches, Matches]  # of the left lines, and of the right ones

    def take(self, rows: Ints) -> "SideBySide":
        sides = self.sides[0].take(rows), self.sides[1].take(rows)
        return SideBySide(self.pairs[:, rows], self.misfits[rows], sides)

    def swapped(self) -> "SideBySide":
        return SideBySide(self.pairs[::-1], self.misfits, (self.sides[1], self.sides[0]))


def lines_within(layers: LayerPair, tolerance: float) -> Iterator[Ints]:
    """Batches of `(2, k)` positions, among which are all the lines that come that close.

    In one layer, each pair comes once.
    """
    left, right = layers.left, layers.right
    if 1 not in left.kinds & right.kinds:
        return
    grown = build_some(left.boxes + box_margins(layers, tolerance), left.dimensions == 1)
    for pairs in pair_batches(grown, right.unprojected_tree, layers.pool):
        wanted = right.dimensions[pairs[1]] == 1
        yield pairs[:, wanted & (pairs[0] < pairs[1]) if layers.alone else wanted]


def box_margins(layers: LayerPair, tolerance: float) -> Floats:
    """What to add to the box of each left line, for it to hold all that is within a tolerance."""
    scales, boxes = _scales(layers, layers.left), layers.left.boxes
    margin = (tolerance + _rounding(layers.left)[:, None]) * scales.spans
    if scales.turn:  # one that reaches across the map's seam is given every longitude
        west, _, east, _ = layers.right.extent
        span = np.maximum(east - boxes[:, 0], boxes[:, 2] - west) + margin[:, 0]
        margin[span >= scales.turn, 0] += scales.turn
    return np.hstack([-margin, margin])


def side_by_side(
    layers: LayerPair,
    tolerance: float,
    angle: float = PARALLEL,
    among: Iterable[Ints] | None = None,
) -> SideBySide:
    """The lines that run along each other, however briefly, by left position and then right."""
    swapped = layers.between(layers.right, layers.left)
    scales = [_scales(layers, layer) for layer in (layers.left, layers.right)]
    ours, theirs = _courses(layers, tolerance)

    def work(pairs: Ints) -> SideBySide:
        own, misfits = _run_along(layers, scales[0], (ours, theirs), pairs, tolerance, angle)
        rows = np.flatnonzero(own.length > 0)
        back = pairs[::-1, rows]
        other, _ = _run_along(swapped, scales[1], (theirs, ours), back, tolerance, angle)
        found = SideBySide(pairs[:, rows], misfits[rows], (own.take(rows), other))
        return found if other.length.all() else found.take(np.flatnonzero(other.length))

    test = PairTest(lambda pairs: layers.pool.map(work, _tasks(layers, pairs), "overlapping"))
    several, count = [work(np.empty((2, 0), np.int64))], 0
    for done, _ in join(layers, test, lines_within(layers, tolerance) if among is None else among):
        several += done
        count += sum(len(each.misfits) for each in done)
        size = count * (ROW_BYTES + GEOMETRY_BYTES)
        check_memory(layers, f"{count:,} pairs or more", size, "Give a smaller tolerance.")
    found = concat_side_by_side(several)
    return found.take(stable_order(found.pairs[0] * len(layers.right) + found.pairs[1]))


def concat_side_by_side(several: Sequence[SideBySide]) -> SideBySide:
    starts = offsets(np.array([len(each.misfits) for each in several]))

    def concat(side: int) -> Matches:
        length, longest, substrings = zip(*(each.sides[side] for each in several), strict=True)
        moved = [x._replace(owner=x.owner + k) for x, k in zip(substrings, starts, strict=False)]
        return Matches(np.concatenate(length), np.concatenate(longest), concat_substrings(moved))

    pairs, misfits, _ = zip(*several, strict=True)
    return SideBySide(np.hstack(pairs), np.concatenate(misfits), (concat(0), concat(1)))


def unless_both_lines(layers: LayerPair) -> Iterator[Ints]:
    """The candidates that a tolerance has no bearing on."""
    if (layers.left.kinds | layers.right.kinds) - {1}:
        for pairs in candidate_pairs(layers):
            left, right = layers.left.dimensions[pairs[0]], layers.right.dimensions[pairs[1]]
            yield pairs[:, (left != 1) | (right != 1)]


def candidates(layers: LayerPair, tolerance: float) -> Iterator[Ints]:
    """Of every type."""
    if tolerance:
        yield from unless_both_lines(layers)
        yield from lines_within(layers, tolerance)
    else:
        yield from candidate_pairs(layers)


def shares_of(layers: LayerPair, found: SideBySide) -> Floats:
    """How much of each line runs along the other, as `(2, n)`."""
    sizes = layers.sizes(layers.left, found.pairs[0]), layers.sizes(layers.right, found.pairs[1])
    shares = np.stack([side.length for side in found.sides]) / sizes
    return np.where(shares >= WHOLE, 1.0, shares)


def only_meet(layers: LayerPair, found: SideBySide, tolerance: float) -> Mask:
    """Which pairs share no more than two lines do at a junction."""
    longest = np.minimum(found.sides[0].longest, found.sides[1].longest)
    brief = are_brief(layers.left, found.pairs[0], longest, tolerance)
    return brief & (shares_of(layers, found) < 1).all(axis=0)


def are_brief(layer: IndexedLayer, lines: Ints, lengths: Floats, tolerance: float) -> Mask:
    """Whether stretches of some lines could be all within the tolerance of one place."""
    return lengths <= 2 * (tolerance + 2 * _rounding(layer)[lines])


def lines_overlapping(layers: LayerPair, tolerance: float, both_ways: bool) -> SideBySide:
    """Those that do more than meet. In one layer, each pair may be given `both_ways` round."""
    found = side_by_side(layers, tolerance)
    found = found.take(np.flatnonzero(~only_meet(layers, found, tolerance)))
    return concat_side_by_side([found, found.swapped()]) if both_ways else found


def shares_among(layers: LayerPair, found: SideBySide, rows: OverlapRows) -> Floats:
    """`shares_of`, for each of some overlaps; NaN for one that is not among those `found`."""
    keys = found.pairs[0] * len(layers.right) + found.pairs[1]
    wanted = rows.left * len(layers.right) + rows.right
    _, own, theirs = np.intersect1d(keys, wanted, assume_unique=True, return_indices=True)
    shares = np.full((2, len(wanted)), np.nan)
    shares[:, theirs] = shares_of(layers, found)[:, own]
    return shares


def warn_unless_lines(layers: LayerPair) -> None:
    for side, layer in enumerate(layers.distinct):
        if not layers.has(side, 1) and (layers.has(side, 0) or layers.has(side, 2)):
            layers.report.say(
                f"{layer.source.name} has no lines, and tolerance applies only between two lines. "
                "For what lies within a distance, use near or buffer."
            )


def as_overlaps(layers: LayerPair, found: SideBySide, geometry: bool) -> OverlapRows:
    """The overlap is the stretch of the left line."""
    (left, right), own = found.pairs, found.sides[0]
    is_whole, shapes = shares_of(layers, found) == 1, None
    if geometry:
        lines = substring_coordinates(layers.left.edge_index.xy, own.substrings, np.ones_like(left))
        shapes = GeometryColumn.from_coordinates(lines)
    return overlap_rows(left, right, relation_of(is_whole[::-1].T), 1, own.length, geometry=shapes)


def stretches_along(layers: LayerPair, tolerance: float) -> Substrings:
    """What runs along a right line, of the left lines. The owner is the right line."""
    scales, (a, b) = _scales(layers, layers.left), (layers.left, layers.right)
    courses = _courses(layers, tolerance)

    def work(pairs: Ints) -> Substrings:
        reach = _reach(layers, pairs, tolerance)
        found, _ = run_along(a.edge_index, scales, b.edge_index, courses, pairs, reach, PARALLEL)
        return found._replace(owner=pairs[1, found.owner])

    test = PairTest(lambda pairs: layers.pool.map(work, _tasks(layers, pairs), "overlapping"))
    batches = join(layers, test, lines_within(layers, tolerance))
    return concat_substrings([each for done, _ in batches for each in done])


def measured(layers: LayerPair, lines: IndexedLayer, found: Substrings, count: int) -> Matches:
    """For substrings in order, of which `count` rows are the owners."""
    each = np.arange(len(found.owner))
    pieces = substring_coordinates(
        lines.edge_index.xy, found._replace(owner=each), np.ones_like(each)
    )
    lengths, longest = layers.ruler.lengths(pieces, each), np.zeros(count)
    # A stretch goes on from the end of one part of a line, if the next part starts there.
    steps = found.ends[:, 0, X:] - np.roll(found.ends[:, 1, X:], 1, axis=0)
    begins = firsts(found.owner) | (steps[:, 0] != 0) | (steps[:, 1] != 0)
    np.maximum.at(longest, found.owner[begins], np.bincount(np.cumsum(begins) - 1, lengths))
    return Matches(np.bincount(found.owner, lengths, count).astype(float), longest, found)


def _run_along(
    layers: LayerPair,
    scales: GroundScales,
    courses: tuple[Floats, Floats],
    pairs: Ints,
    tolerance: float,
    angle: float,
) -> tuple[Matches, Floats]:
    a, b, reach = layers.left.edge_index, layers.right.edge_index, _reach(layers, pairs, tolerance)
    substrings, misfits = run_along(a, scales, b, courses, pairs, reach, angle)
    return measured(layers, layers.left, substrings, len(misfits)), misfits


def _tasks(layers: LayerPair, pairs: Ints) -> list[Ints]:
    a, b = layers.left.edge_index.run_count[pairs[0]], layers.right.edge_index.run_count[pairs[1]]
    costs = np.minimum(a, b) + np.maximum(a, b) / 32
    return [pairs[:, rows] for rows in weighted_spans(costs, TASK_COST)]


def _rounding(layer: IndexedLayer) -> Floats:
    """The allowance for each feature, in metres."""
    return layer.cache.get("rounding", lambda: margins(layer.boxes)) * ground_unit(layer.crs)


def _reach(layers: LayerPair, pairs: Ints, tolerance: float) -> Floats:
    return tolerance + _rounding(layers.left)[pairs[0]]


def _courses(layers: LayerPair, tolerance: float) -> tuple[Floats, Floats]:
    def of(layer: IndexedLayer) -> Floats:
        spans = _scales(layers, layer).spans
        key = "courses", tolerance, layers.ruler.name, layer.crs and layer.crs.srs
        return layer.cache.get(key, lambda: courses_of(layer.coordinates, spans, tolerance))

    return of(layers.left), of(layers.right)


def _scales(layers: LayerPair, layer: IndexedLayer) -> GroundScales:
    cartesian = CartesianFrame.of(layers)
    key = "scales", cartesian.globe, layer.crs and layer.crs.srs
    return layer.cache.get(key, lambda: _ground_scales(layers, layer, cartesian))


def _ground_scales(
    layers: LayerPair, layer: IndexedLayer, cartesian: CartesianFrame
) -> GroundScales:
    if cartesian.globe is None:
        unit = unit_size(layer.crs)
        spans = np.full((len(layer), 2), 1 / unit)
        return GroundScales(np.empty(0, np.int64), np.array([[unit, 0.0, unit]]), spans)
    xy, (edge, line) = layer.coordinates.xy, edges(layer.coordinates)
    edge, counts = edge[layer.dimensions[line] == 1], np.zeros(len(xy), np.int64)
    lengths = np.hypot(*(xy[edge + 1] - xy[edge]).T) * ground_unit(layer.crs)
    counts[edge] = np.ceil(lengths / PIECE).clip(1, MOST_PIECES)
    first_piece = offsets(counts)

    def scales_at(pieces: Ints, edge: Ints) -> Floats:
        share = (pieces - first_piece[edge] + 0.5) / counts[edge]
        matrices = cartesian.scales(xy[edge] + share[:, None] * (xy[edge + 1] - xy[edge]))
        return matrices.reshape(-1, 4)[:, [0, 2, 3]]

    pieces = np.arange(first_piece[-1]), owners(first_piece)
    with np.errstate(all="ignore"):  # along a pole, x has no scale
        matrices = np.ascontiguousarray(layers.pool.rowwise(scales_at, *pieces, label="measuring"))
        a, b, c = matrices.T
        each = np.stack([np.hypot(b, c) / (a * c), 1 / c], axis=1)
    starts = first_piece[layer.coordinates.paths[layer.coordinates.features]]
    lines, spans = np.flatnonzero(layer.dimensions == 1), np.zeros((len(layer), 2))
    spans[lines] = np.maximum.reduceat(each, starts[lines])
    if len(lost := np.flatnonzero(~np.isfinite(spans).all(axis=1))):
        raise CRSError(
            f"{layer.source.name}: feature {layer.source.named(lost)} lies off the map of its CRS, "
            "or along a pole, so it has no true distances. Check the CRS, or leave it out."
        )
    return GroundScales(first_piece, matrices, spans, full_turn(layer.crs))
