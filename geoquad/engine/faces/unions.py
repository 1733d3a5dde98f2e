"""Unite polygons, so that a pile of them counts as one and its pairs are never listed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from geoquad._arrays import Ints, firsts
from geoquad._threads import weighted_spans
from geoquad.errors import GeometryError
from geoquad.geometry.coordinates import (
    Coordinates,
    concat_coordinates,
    exploded,
    geometries_of,
    select,
    vertex_counts,
)
from geoquad.geometry.overlay.boolean import unite_groups
from geoquad.index.search import in_piles
from geoquad.layer.prepare import Layer

# A feature is in a pile if it has more neighbours than this, and they lie deeper than that on it.
PILE, DEPTH = 12, 3.0
TASK_VERTICES = 40_000


def piled(layer: Layer, classes: Ints | None = None) -> Ints:
    """The polygons that lie in a pile of their own class, in the order of the quadtree."""
    tree, index = layer.tree, layer.edge_index
    if len(tree.ids) <= PILE:
        return tree.ids[:0]
    with np.errstate(invalid="ignore", divide="ignore"):
        fills = index.areas / (index.boxes[:, 2:] - index.boxes[:, :2]).prod(axis=1)
    kinds = np.zeros(len(layer), np.int64) if classes is None else classes

    def work(rows: slice) -> np.ndarray:
        return in_piles(tree, np.arange(rows.start, rows.stop), fills, kinds, PILE, DEPTH)

    return tree.ids[
        np.concatenate(layer.pool.map(work, layer.pool.shares(len(tree.ids), 4096), "indexing"))
    ]


def in_tasks(
    layer: Layer, work: Callable[[slice], Any], tasks: Sequence[slice], label: str
) -> list[Any]:
    """`pool.map`, with the source's name on any error."""
    try:
        return layer.pool.map(work, tasks, label)
    except GeometryError as error:
        raise GeometryError(f"{layer.source.name}: {error}.") from None


def united(layer: Layer, features: Ints, group: Ints) -> tuple[Coordinates, Ints]:
    """The single polygons of each group's union, and for each a feature of its group.

    Features that are near each other should be near in the list, as they are united first.
    """
    order = np.argsort(group, kind="stable")
    features, group = features[order], group[order]
    polygons, budget = select(layer.edge_index.coordinates, features), TASK_VERTICES
    while not firsts(group).all():
        # Each task unites what it has of each group, and the next round joins the tasks' results.
        def work(rows: slice, polygons: Coordinates = polygons, group: Ints = group) -> Coordinates:
            some = select(polygons, np.arange(rows.start, rows.stop))
            return unite_groups(some, group[rows]).coordinates

        tasks = weighted_spans(vertex_counts(polygons), budget)
        polygons = concat_coordinates(in_tasks(layer, work, tasks, "uniting"))
        kept = firsts(group)
        kept[[rows.start for rows in tasks]] = True
        features, group, budget = features[kept], group[kept], 4 * budget
    singles, owner = exploded(polygons)
    return singles, features[owner]


def without_piles(layer: Layer, classes: Ints | None = None) -> tuple[Layer, Ints]:
    """The same ground with each pile as its union, and for each feature one that it came from."""
    pile = piled(layer, classes)
    if not len(pile):
        return layer, np.arange(len(layer))
    singles, origin = united(layer, pile, pile * 0 if classes is None else classes[pile])
    rest = np.setdiff1d(layer.tree.ids, pile, assume_unique=True)
    geometries = np.concatenate([layer.main_parts[rest], geometries_of(singles)])
    return layer.derived(geometries), np.concatenate([rest, origin])
