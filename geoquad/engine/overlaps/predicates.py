"""The pairs for which one of Shapely's predicates holds. No allowance for noise applies."""

import numpy as np
import shapely

from geoquad._arrays import Ints, Mask, boxes_meet, concat_columns, firsts
from geoquad._threads import weighted_spans
from geoquad.engine.join import PairTest, join
from geoquad.engine.memory_estimate import ROW_BYTES, check_memory
from geoquad.engine.overlaps.undecided import CALL_COST, TASK_COST
from geoquad.geometry import parts
from geoquad.geometry.coordinates import vertex_counts
from geoquad.geometry.overlay.predicates import NO, YES
from geoquad.geometry.overlay.relate import Relations, relate_pairs
from geoquad.layer.pairing import LayerPair

# For each predicate, the side that must lie in the other: 0 is the left.
INNER = {"within": 0, "covered_by": 0, "contains": 1, "covers": 1, "contains_properly": 1}
MIRROR = {"within": "contains", "covered_by": "covers"}
PREDICATES = ("intersects", *INNER, "touches", "overlaps", "crosses")
COPY_COST = 1 / 16  # of a vertex that is walked


def pairs_where(layers: LayerPair, predicate: str | None) -> Ints:
    """`(2, k)` positions, ordered by left and then right. With None, those whose boxes meet."""

    def decide(pairs: Ints) -> Ints:
        if predicate:
            return pairs[:, holds(layers, pairs, predicate)]
        # The trees allow for rounding.
        return pairs[:, boxes_meet(layers.left.boxes[pairs[0]], layers.right.boxes[pairs[1]])]

    def inside(pairs: Ints) -> Ints:
        side = int(2 in layers.left.kinds)  # of the points
        holds = predicate == "intersects" or INNER.get(str(predicate)) == side
        return pairs if holds else pairs[:, :0]

    has_unusual = any(layer.has_extra_parts.any() for layer in layers.distinct)
    test = PairTest(decide, inside if predicate and not has_unusual else None)
    several, count = [], 0
    for pairs, _ in join(layers, test):
        several.append(pairs)
        count += pairs.shape[1]
        check_memory(layers, f"{count:,} pairs", count * ROW_BYTES, "Drop repeated features.")
    pairs = np.concatenate(several, axis=1)
    if layers.right.retained is not None and INNER.get(str(predicate)) == 1:
        pairs = pairs[:, layers.right.retained[pairs[1]] == 1]
    keys = pairs[0] * len(layers.right) + pairs[1]
    if (keys[1:] < keys[:-1]).any():
        return np.stack(np.divmod(np.sort(keys, kind="stable"), len(layers.right)))
    return pairs


def relations(layers: LayerPair, pairs: Ints, any_place: bool = False) -> tuple[Relations, Mask]:
    """What the kernel makes of some pairs, and for which of them that counts."""
    a, b = layers.left, layers.right

    def work(rows: slice) -> Relations:
        return relate_pairs(a.edge_index, b.edge_index, pairs[0, rows], pairs[1, rows], any_place)

    done = layers.pool.map(work, layers.pool.shares(pairs.shape[1], least=4096), "relating")
    usual = ~(a.has_extra_parts[pairs[0]] | b.has_extra_parts[pairs[1]])
    return Relations(*concat_columns(done)), usual


def holds(layers: LayerPair, pairs: Ints, predicate: str) -> Mask:
    result, rows = np.zeros(pairs.shape[1], bool), np.arange(pairs.shape[1])
    if (side := INNER.get(predicate)) is not None:
        boxes = layers.left.boxes[pairs[0]], layers.right.boxes[pairs[1]]
        beyond = (boxes[side] - boxes[1 - side]) * np.array([-1, -1, 1, 1])
        rows = rows[(beyond <= 0).all(axis=1)]
    found, known = relations(layers, pairs[:, rows], predicate == "intersects")
    if predicate == "intersects":
        result[rows] = (found.contact == YES) | found.some_inside
        known &= found.contact <= YES
    else:
        known &= found.contact == NO
        if side is not None:
            result[rows] = found.all_inside[:, side]
        elif predicate != "touches":
            known &= found.all_inside.any(axis=1) | ~found.some_inside
    result[rows[~known]] = by_geos(layers, pairs[:, rows[~known]], predicate)
    return result


def by_geos(layers: LayerPair, pairs: Ints, predicate: str) -> Mask:
    """Each task prepares its own copies of one side, since threads cannot share those."""
    result, sides = np.zeros(pairs.shape[1], bool), (layers.left, layers.right)
    if not len(result):
        return result
    sizes = [vertex_counts(x.coordinates, k) for x, k in zip(sides, pairs, strict=True)]
    outer = 1 - INNER[predicate] if predicate in INNER else int(sizes[1].sum() > sizes[0].sum())
    test, order = getattr(shapely, MIRROR.get(predicate, predicate)), np.argsort(pairs[outer])
    large, small = pairs[outer, order], pairs[1 - outer, order]

    def work(rows: slice) -> Mask:
        first = firsts(large[rows])
        copies = shapely.force_2d(sides[outer].given.shapely(large[rows][first]))
        shapely.prepare(copies)
        with np.errstate(invalid="ignore"):
            others = parts.unprepared(sides[1 - outer].given.shapely(small[rows]))
            return np.asarray(test(copies[np.cumsum(first) - 1], others))

    costs = CALL_COST + sizes[1 - outer][order] + COPY_COST * sizes[outer][order] * firsts(large)
    tasks = weighted_spans(costs, max(TASK_COST, costs.sum() / (8 * layers.pool.threads)))
    result[order] = np.concatenate(layers.pool.map(work, tasks, "relating"))
    return result
