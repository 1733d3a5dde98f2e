"""Which lines of two editions stand for each other."""

import numpy as np

from geoquad._arrays import Floats, Ints, Mask, firsts
from geoquad.engine.overlaps.one_to_one import greedily
from geoquad.engine.overlaps.tolerant import (
    ANY_WAY,
    WHOLE,
    SideBySide,
    box_margins,
    concat_side_by_side,
    lines_within,
    measured,
    only_meet,
    shares_of,
    side_by_side,
)
from geoquad.geometry.overlay.substrings import concat_substrings, lowest_claims
from geoquad.layer.pairing import LayerPair

DIGITS = 6  # of a misfit; copies of one line differ in no more
STUB = 4  # tolerances; on each side of a junction, a shift and a cut may each leave one


def unchanged_lines(layers: LayerPair, tolerance: float) -> SideBySide:
    """Lines of which each is within the tolerance of the other all along, paired one to one."""
    margin = 2 * np.abs(box_margins(layers, tolerance))
    old, new = layers.left.main_parts.boxes, layers.right.main_parts.boxes

    def with_like_boxes(pairs: Ints) -> Ints:
        apart = np.abs(old[pairs[0]] - new[pairs[1]])
        return pairs[:, (apart <= margin[pairs[0]]).all(axis=1)]

    among = map(with_like_boxes, lines_within(layers, tolerance))
    found = side_by_side(layers, tolerance, ANY_WAY, among)
    found = found.take(np.flatnonzero((shares_of(layers, found) == 1).all(axis=0)))
    return found.take(greedily(found.pairs[0], found.pairs[1], _best_first(found)))


def linked_lines(layers: LayerPair, tolerance: float) -> SideBySide:
    """Lines that fit each other best, somewhere along both.

    A road that forks off runs along its neighbour for a while, but there the neighbour's own
    counterpart fits better. A line that has no link by that, and yet mostly runs along others, as
    a second carriageway does, is linked to those that fit it best.
    """
    found = side_by_side(layers, tolerance)
    real = ~only_meet(layers, found, tolerance)
    claims = [_claimed(layers, found, side) for side in (0, 1)]
    mutual = real & (claims[0] > 0) & (claims[1] > 0)
    linked = mutual.copy()
    for layer, lines, claimed in zip((layers.left, layers.right), found.pairs, claims, strict=True):
        sizes = layers.sizes(layer, lines)
        is_lone = (_totals(lines, mutual) == 0) & (claimed > 0)
        linked |= is_lone & real & (_totals(lines, claimed * real) > sizes / 2)
        linked |= is_lone & (_totals(lines, real) == 0) & (_totals(lines, claimed) >= WHOLE * sizes)
    return found.take(np.flatnonzero(linked))


def stub_links(layers: LayerPair, tolerance: float, linked: Ints) -> SideBySide:
    """For very short lines that have no link: the line that each best lies along, if some hold it.

    A cut near a line's end leaves such a stub, beside a line that passes for unchanged.
    """
    several = []
    for side, (own, other) in enumerate([(layers.left, layers.right), (layers.right, layers.left)]):
        lone = np.setdiff1d(np.flatnonzero(own.dimensions == 1), linked[side])
        stubs = own.only(lone[layers.sizes(own, lone) <= STUB * tolerance])
        partners = layers.between(stubs, other.only(np.unique(linked[1 - side])))
        found = side_by_side(partners, tolerance)
        lines, claimed = found.pairs[0], _claimed(partners, found, 0)
        held = np.flatnonzero(_totals(lines, claimed) >= WHOLE * layers.sizes(own, lines))
        held = held[np.lexsort((-claimed[held], lines[held]))]
        best = found.take(held[firsts(lines[held])])
        several.append(best.swapped() if side else best)
    return concat_side_by_side(several)


def _best_first(found: SideBySide) -> Ints:
    return np.argsort(found.misfits.round(DIGITS), kind="stable")


def _claimed(layers: LayerPair, found: SideBySide, side: int) -> Floats:
    """For each pair, the length of its line on one side along which no other pair fits better."""
    order, lengths = _best_first(found), np.empty(len(found.misfits))
    won = lowest_claims(found.sides[side].take(order).substrings, concat_substrings([]))
    won = won.take(np.argsort(won.owner, kind="stable"))
    lengths[order] = measured(layers, (layers.left, layers.right)[side], won, len(order)).length
    return np.where(lengths > (1 - WHOLE) * found.sides[side].length, lengths, 0.0)


def _totals(lines: Ints, values: Floats | Mask) -> Floats:
    """For each row, the sum over all the rows of its line."""
    return np.bincount(lines, values)[lines].astype(float)
