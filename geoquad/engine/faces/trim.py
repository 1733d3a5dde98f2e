"""Take from each polygon the ground of those that outrank it.

A loser is cut once, by the union of its winners. In a pile that would be each by all before it, so
there the winners are united in blocks of 1, 2, 4 and so on by rank, and a few blocks make up any
start of the queue.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, concat_columns, firsts, marked, offsets
from geoquad._threads import grouped_spans
from geoquad.engine.faces.unions import naming, piled_features
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps.cuts import LARGE, frames_around
from geoquad.engine.overlaps.exact import overlaps_among
from geoquad.engine.overlaps.rows import WITHIN, OverlapOptions, OverlapRows, concat_rows
from geoquad.geometry.coordinates import (
    Coordinates,
    concat_coordinates,
    coordinates_of,
    exploded,
    geometries_of,
    select,
    vertex_counts,
)
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.overlay.boolean import (
    Overlay,
    all_contacts,
    overlay_pairs,
    unite_groups,
    unite_in_tasks,
)
from geoquad.geometry.overlay.union import TASK_VERTICES
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

ROUNDS = 4
NO_GEOMETRY = OverlapOptions(geometry=False)


class Trimmed(NamedTuple):
    layer: IndexedLayer  # with no geometry where nothing is left
    removed: Floats
    changed: Mask


def trim(layers: LayerPair, rank: Ints) -> Trimmed:
    """The left layer with no overlaps. The lower `rank` wins."""
    layer, plane = layers.left, layers.in_the_plane()
    removed, changed = np.zeros(len(layer)), np.zeros(len(layer), bool)
    pile = piled_features(layer)
    pile = pile[np.argsort(rank[pile])]
    in_pile, settled = marked(pile, len(layer)), np.empty(0, np.int64)
    few = layer.only(np.flatnonzero(~in_pile))
    pairs = [*candidate_pairs(plane.between(few))]
    if len(pile):
        pairs += candidate_pairs(plane.between(few, layer.only(pile)))
    # Trimming shrinks boxes, and with them the allowance for noise, so an area that did not count
    # before may count now. Hence the further rounds, which mostly find nothing.
    for turn in range(ROUNDS):
        found = concat_rows([_losses(plane.between(layer, layer), rank, *each) for each in pairs])
        cutters, exact = layer.edge_index, np.ones(len(layer), bool)
        if len(pile) and not turn:
            blocks, exact_blocks, losers, block = _blocks(layer, pile)
            more = overlaps_among(plane.between(layer, blocks), losers, block, NO_GEOMETRY)
            found = concat_rows([found, more._replace(right=len(layer) + more.right)])
            cutters = index_edges(concat_coordinates([cutters.coordinates, blocks.coordinates]))
            exact = np.concatenate([exact, exact_blocks])
        if not len(found.left):
            break
        losers, geometries, lost, plain = _subtract(layers, layer, cutters, found)
        plain &= ~np.isin(losers, found.left[~exact[found.right]])
        removed[losers] += lost
        changed[losers], layer = True, layer.replaced(losers, geometries)

        # A plain cut leaves no overlap with the winners that made it.
        moved, sure = marked(losers, len(layer)), marked(losers[plain], len(layer))
        done = sure[found.left] & (found.right < len(layer))
        settled, pairs = found.left[done] * len(layer) + found.right[done], []
        for i, j in candidate_pairs(plane.between(layer)):
            i, j = np.where(rank[i] > rank[j], [i, j], [j, i])
            ask = (moved[i] | moved[j]) & ~(sure[i] & in_pile[i] & in_pile[j] & (not turn))
            ask[ask] = ~np.isin(i[ask] * len(layer) + j[ask], settled)
            pairs.append(np.stack([i[ask], j[ask]]))
    return Trimmed(layer, removed, changed)


def _losses(layers: LayerPair, rank: Ints, i: Ints, j: Ints) -> OverlapRows:
    """The overlaps among some pairs, each with its loser on the left."""
    losers, winners = np.where(rank[i] > rank[j], [i, j], [j, i])
    return overlaps_among(layers, losers, winners, NO_GEOMETRY)


def _blocks(layer: IndexedLayer, pile: Ints) -> tuple[IndexedLayer, Mask, Ints, Ints]:
    """The blocks of a pile in order of rank, which are plain, and pairs of a loser and a block."""
    level = Overlay(select(layer.coordinates, pile), np.ones(len(pile), bool))
    levels, plain, losers, blocks, count = [], [], [], [], 0
    place = np.arange(len(pile))
    for bit in range(max(len(pile) - 1, 1).bit_length()):
        if bit:
            level = _united_in_twos(layer, level)
        # The queue before a place has a block for each bit of that place. Only even ones serve.
        even, asking = np.arange(0, len(level.plain), 2), place >> bit & 1 > 0
        levels.append(select(level.coordinates, even))
        plain.append(level.plain[even])
        losers.append(pile[asking])
        blocks.append(count + (place[asking] >> bit + 1))
        count += len(even)
    shapes = layer.derived(concat_coordinates(levels))
    return shapes, np.concatenate(plain), np.concatenate(losers), np.concatenate(blocks)


def _united_in_twos(layer: IndexedLayer, level: Overlay) -> Overlay:
    group = np.arange(len(level.plain) // 2).repeat(2)
    tasks = grouped_spans(group, vertex_counts(level.coordinates)[: len(group)], TASK_VERTICES)
    with naming(layer):
        united, plain = unite_in_tasks(level.coordinates, group, tasks, layer.pool)
    return Overlay(united, plain & level.plain[: len(group)].reshape(-1, 2).all(axis=1))


def _subtract(
    layers: LayerPair, layer: IndexedLayer, cutters: EdgeIndex, found: OverlapRows
) -> tuple[Ints, Geometries, Floats, Mask]:
    """The losers, what is left of each, the area that it lost, and whether its cut was plain."""
    index, gone = layer.edge_index, np.unique(found.left[found.relation & WITHIN > 0])
    found = found.take(~np.isin(found.left, gone))
    order = np.lexsort((found.right, found.left))
    loser, winner = found.left[order], found.right[order]
    is_first = firsts(loser)

    def work(rows: slice) -> tuple[Geometries, Floats, Mask]:
        local = _near_part(cutters, winner[rows], index, loser[rows])
        union, every = unite_groups(local, loser[rows]), np.arange(is_first[rows].sum())
        a = index_edges(select(index.coordinates, loser[rows][is_first[rows]]))
        b = index_edges(union.coordinates)
        contacts = all_contacts(a, b, every, every)
        rest = overlay_pairs(shapely.difference, a, b, contacts)
        lost = overlay_pairs(shapely.intersection, a, b, contacts)
        areas = layers.ruler.areas(lost.coordinates, every)
        return geometries_of(without_noise(rest.coordinates)), areas, union.plain & rest.plain

    runs = np.minimum(cutters.run_count[winner], LARGE + 4 * index.run_count[loser])
    tasks = grouped_spans(loser, 16 * (runs + index.run_count[loser] * is_first), 2 * TASK_VERTICES)
    with naming(layer):
        done = layer.pool.map(work, tasks, "trimming")
    done.append((np.full(len(gone), None), layers.sizes(layer, gone), np.ones(len(gone), bool)))
    geometries, areas, plain = concat_columns(done)
    return np.concatenate([loser[is_first], gone]), geometries, areas, plain


def _near_part(cutters: EdgeIndex, winner: Ints, losers: EdgeIndex, loser: Ints) -> Coordinates:
    """Each winner; or of one that is far the larger, only what lies around its loser."""
    large = cutters.run_count[winner] > LARGE + 4 * losers.run_count[loser]
    small = select(cutters.coordinates, winner[~large])
    if not large.any():
        return small
    boxes = frames_around(cutters, winner[large], losers.boxes[loser[large]])
    frames = index_edges(coordinates_of(boxes))
    contacts = all_contacts(cutters, frames, winner[large], np.arange(large.sum()))
    clipped = overlay_pairs(shapely.intersection, cutters, frames, contacts).coordinates
    return select(small, np.argsort(np.argsort(large, kind="stable")), then=clipped)


def without_noise(polygons: Coordinates) -> Coordinates:
    singles, owner = exploded(polygons)
    index = index_edges(singles)
    real = np.flatnonzero(~index.is_sliver)
    if len(real) == len(owner):
        return polygons
    selected = select(singles, real)
    counts = np.bincount(owner[real], minlength=len(polygons.dimensions))
    return selected._replace(
        features=selected.features[offsets(counts)], dimensions=polygons.dimensions
    )
