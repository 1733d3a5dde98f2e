"""Drive the kernels over the candidate pairs, whatever the features' dimensions."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from geoquad._arrays import Codes, Floats, Ints, Mask
from geoquad._threads import weighted_spans
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import Coordinates
from geoquad.geometry.edge_index import EdgeIndex
from geoquad.geometry.overlay.area import BY_AREA, Classification, classify_pairs
from geoquad.geometry.overlay.lower import shared_by
from geoquad.geometry.overlay.predicates import APART, CROSSING, UNDECIDED
from geoquad.geometry.overlay.rings import intersection_rings
from geoquad.geometry.tolerance import AREA_TOLERANCE, too_thin
from geoquad.geometry.validity import WORTH_PROVING, is_valid, plainly_valid
from geoquad.layer.pairing import LayerPair

# A task's worth of work, in runs of edges: a few milliseconds, so that Python's part is small.
TASK_COST = 60_000

Result = TypeVar("Result")


class Verdicts(NamedTuple):
    """What the kernels made of some pairs, all of the same two dimensions."""

    left: Ints
    right: Ints
    verdicts: Codes
    covers: Codes  # (n, 2): whether the left covers the right, and the right the left
    areas: Floats  # NaN unless both are polygons
    area_errors: Floats
    # The rest have a row for each of the pairs `built`. Those that are CROSSING have their overlap.
    built: Ints
    pieces: Coordinates
    is_noise: Mask
    touches: Mask  # polygons also touch outside their overlap
    classification: Classification | None = None  # of polygons

    def geometries(self, layers: LayerPair) -> tuple[GeometryColumn, Mask]:
        """The pieces, and which are not valid: a ring may touch itself at a shared vertex."""
        column, invalid = GeometryColumn.from_coordinates(self.pieces), self.pieces.dimensions == 2
        if invalid.any():
            is_large = len(layers.left.edge_index.xy) >= WORTH_PROVING
            invalid &= ~plainly_valid(self.pieces, is_large or not layers.left.given.is_shapely)
            invalid[invalid] = ~is_valid(column.shapely(invalid))
        return column, invalid


def run_kernels(
    layers: LayerPair,
    left: Ints,
    right: Ints,
    use: Callable[[Verdicts], Result],
    mode: int = BY_AREA,
    area_tolerance: float = AREA_TOLERANCE,
    touching: bool = False,
) -> list[Result]:
    """`use(verdicts)` for the pairs, a task at a time in the threads. There is at least one.

    Only `BY_AREA` allows for rounding. With `touching`, where a line or a point touches is built.
    """
    a, b = layers.left, layers.right

    def judge(task: tuple[Ints, Ints]) -> Result:
        i, j = task
        if len(i) and a.dimensions[i[0]] == b.dimensions[j[0]] == 2:
            found = _polygons(a.edge_index, b.edge_index, i, j, mode, area_tolerance)
        else:
            found = _lower(a.edge_index, b.edge_index, i, j, mode, touching)
        if mode != BY_AREA:  # by area, `collections` sees to the extra parts
            found.verdicts[a.has_extra_parts[i] | b.has_extra_parts[j]] = UNDECIDED
        return use(found)

    return layers.pool.map(judge, tasks_of(layers, left, right), "overlapping")


def tasks_of(layers: LayerPair, left: Ints, right: Ints) -> list[tuple[Ints, Ints]]:
    """The pairs in shares of like work, each of the same two dimensions."""
    a, b = layers.left, layers.right
    kinds = 3 * a.dimensions[left] + b.dimensions[right]
    present = np.flatnonzero(np.bincount(kinds)).tolist() or [0]
    tasks = []
    for kind in present:
        i, j = (left, right) if len(present) == 1 else (left[kinds == kind], right[kinds == kind])
        work = _sizes(a.edge_index, i, kind // 3), _sizes(b.edge_index, j, kind % 3)
        # The smaller shape's size bounds the window.
        least = 4 if kind % 3 and kind // 3 else 1
        costs = least + 4 * np.minimum(*work) + np.maximum(*work) / 32
        tasks += [(i[rows], j[rows]) for rows in weighted_spans(costs, TASK_COST)]
    return tasks


def _sizes(index: EdgeIndex, features: Ints, dimension: int) -> Ints:
    if dimension:
        return index.run_count[features]
    return index.features[features + 1] - index.features[features] - 1


def _polygons(
    a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, mode: int, area_tolerance: float
) -> Verdicts:
    found = classify_pairs(a, b, left, right, mode, area_tolerance)
    built = np.flatnonzero(found.verdicts == CROSSING)
    rings = intersection_rings(a.coordinates, b.coordinates, found, built)
    found.verdicts[built[~rings.done]] = UNDECIDED
    is_noise = too_thin(rings.areas, rings.lengths, rings.boxes)
    return Verdicts(*found[:6], built, rings.coordinates, is_noise, rings.touch_elsewhere, found)


def _lower(
    a: EdgeIndex, b: EdgeIndex, left: Ints, right: Ints, mode: int, touching: bool
) -> Verdicts:
    """Pairs with a line or a point."""
    if (a.dimensions[left[:1]] > b.dimensions[right[:1]]).any():
        verdicts, covers, pieces, by_allowance = shared_by(b, a, right, left, touching)
        covers = covers[:, ::-1]
    else:
        verdicts, covers, pieces, by_allowance = shared_by(a, b, left, right, touching)
    if mode != BY_AREA:
        verdicts[by_allowance & (verdicts != APART)] = UNDECIDED
    every = np.arange(len(left))
    no_area = np.full(len(left), np.nan)
    none = np.zeros(len(left), bool)
    return Verdicts(
        left, right, verdicts, covers.astype(np.int8), no_area, no_area, every, pieces, none, none
    )
