"""The lengths of lines in polygons. A line is measured as it is drawn, so each pass counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints, Mask
from geoquad._threads import weighted_spans
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps.kernels import tasks_of
from geoquad.geometry.coordinates import Coordinates, select
from geoquad.geometry.edge_index import index_edges
from geoquad.geometry.overlay.lines import ALONG, INSIDE, trace
from geoquad.geometry.overlay.lower import without_retraces
from geoquad.geometry.overlay.substrings import (
    VERTEX,
    Substrings,
    concat_substrings,
    lowest_claims,
    merge_substrings,
    substring_coordinates,
    union,
)
from geoquad.geometry.parsed import FEATURE_COST, TASK_COST
from geoquad.geometry.tolerance import margins
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

Choice = Callable[[Ints, Ints], Mask]  # of zones and features


class LinesInside(NamedTuple):
    """A row for each line and each zone, or class of zones, that holds some of its length."""

    line: Ints
    zone: Ints
    length: Floats
    substrings: Substrings  # whose owners are these rows, in order

    def coordinates(self, lines: IndexedLayer) -> Coordinates:
        return substring_coordinates(lines.edge_index.xy, self.substrings, np.ones_like(self.line))


def lines_covered(layers: LayerPair, kinds: Ints, also: Substrings) -> LinesInside:
    """What each class of right polygons covers of the left lines, borders included.

    The classes that own some substrings `also` cover those.
    """
    found = concat_substrings(_in_polygons(layers))
    found = union(concat_substrings([found._replace(owner=kinds[found.owner]), also]))
    return _measured(layers, merge_substrings(found, _noise(layers.left, found)))


def lines_shared_out(layers: LayerPair, may_take: Choice | None = None) -> LinesInside:
    """The left lines in the right zones, with a stretch along a border counted once.

    That goes to the zones that it is inside, or else to the earliest that `may_take` it.
    """
    inside, along = _in_polygons(layers)
    if may_take:
        along = along.take(may_take(along.owner, _lines_of(layers.left, along)))
    rivals = np.isin(_lines_of(layers.left, inside), _lines_of(layers.left, along))
    along = lowest_claims(along, inside.take(rivals))
    index, each = layers.left.edge_index, np.arange(len(along.owner))
    pieces = index_edges(
        substring_coordinates(index.xy, along._replace(owner=each), np.ones_like(each))
    )
    real = pieces.lengths > _noise(layers.left, along)
    return _measured(layers, concat_substrings([inside, along.take(real)]))


def sizes_against(
    layers: LayerPair, layer: IndexedLayer, rows: Ints, partner_dimensions: Codes
) -> Floats:
    """`LayerPair.sizes`, but against another line, a stretch that a line retraces counts once."""
    sizes = layers.sizes(layer, rows)
    among_lines = (layer.dimensions[rows] == 1) & (partner_dimensions == 1)

    def length(lines: Ints) -> Floats:
        once = without_retraces(select(layer.coordinates, lines))
        return layers.ruler.lengths(once, np.arange(len(lines)))

    if among_lines.any():
        lines, places = np.unique(rows[among_lines], return_inverse=True)
        sizes[among_lines] = layers.pool.rowwise(length, lines, label="measuring")[places]
    return sizes


def _in_polygons(layers: LayerPair) -> tuple[Substrings, Substrings]:
    """What lies inside a polygon, and what along its border. Their owner is the polygon."""
    lines, polygons = layers.left.edge_index, layers.right.edge_index

    def work(task: tuple[Ints, Ints]) -> list[Substrings]:
        traced = trace(lines, polygons, *task)
        both = traced.of_kind(INSIDE), traced.of_kind(ALONG)
        return [each._replace(owner=task[1][each.owner]) for each in both]

    done = []
    for left, right in candidate_pairs(layers):
        done += layers.pool.map(work, tasks_of(layers, left, right), "overlapping")
    return concat_substrings([x[0] for x in done]), concat_substrings([x[1] for x in done])


def _lines_of(lines: IndexedLayer, substrings: Substrings) -> Ints:
    index, vertices = lines.edge_index, substrings.ends[:, 0, VERTEX].astype(np.int64)
    return np.searchsorted(index.paths[index.features], vertices, side="right") - 1


def _noise(lines: IndexedLayer, substrings: Substrings) -> Floats:
    """The length that may lie between two roundings of one corner, on each one's line."""
    return 2 * margins(lines.boxes)[_lines_of(lines, substrings)]


def _measured(layers: LayerPair, found: Substrings) -> LinesInside:
    """From substrings that zones own."""
    count = int(found.owner.max(initial=0)) + 1
    found = found.take(np.lexsort((found.ends[:, 0, VERTEX], found.owner)))
    keys, row = np.unique(_lines_of(layers.left, found) * count + found.owner, return_inverse=True)
    found = Substrings(row, found.ends).take(np.argsort(row, kind="stable"))

    def lengths(rows: slice) -> Floats:
        each = np.arange(rows.stop - rows.start)
        some = Substrings(each, found.ends[rows])
        pieces = substring_coordinates(layers.left.edge_index.xy, some, np.ones_like(each))
        return layers.ruler.lengths(pieces, each)

    tasks = weighted_spans(FEATURE_COST + np.diff(found.ends[:, :, VERTEX])[:, 0], TASK_COST)
    measured = np.concatenate(layers.pool.map(lengths, tasks, "measuring"))
    totals = np.bincount(found.owner, measured, len(keys)).astype(float)
    return LinesInside(keys // count, keys % count, totals, found)
