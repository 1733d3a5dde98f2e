"""The union of a layer's polygons, and of its piles, so that their pairs are never listed."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from geoquad._arrays import Geometries, Ints
from geoquad.errors import GeometryError
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.overlay import union
from geoquad.layer.indexed import IndexedLayer


@contextmanager
def naming(layer: IndexedLayer) -> Iterator[None]:
    """Put the source's name on the error of an overlay that could not be made."""
    try:
        yield
    except GeometryError as error:
        raise GeometryError(f"{layer.source.name}: {error}.") from None


def piled_features(layer: IndexedLayer) -> Ints:
    """The polygons that lie in a pile."""
    return union.piled(layer.edge_index, np.zeros(len(layer), np.int64), layer.pool)


def united(
    layer: IndexedLayer, features: Ints, group: Ints, overlapping: bool = False
) -> tuple[Geometries, Ints]:
    """The single polygons of the union of each `group` of some features, and their groups."""
    of_feature = np.full(len(layer), -1)
    of_feature[features] = group
    with naming(layer):
        return union.unite(layer.edge_index, layer.main_parts, of_feature, layer.pool, overlapping)


def without_piles(layer: IndexedLayer, classes: Ints) -> tuple[IndexedLayer, Ints]:
    """The same ground with each pile of one class as its union, and each feature's class."""
    pile = union.piled(layer.edge_index, classes, layer.pool)
    if not len(pile):
        return layer, classes
    singles, own = united(layer, pile, classes[pile], overlapping=True)
    rest = np.setdiff1d(np.flatnonzero(layer.dimensions >= 0), pile, assume_unique=True)
    both = layer.main_parts.take(rest), GeometryColumn.from_shapely(singles)
    return layer.derived(GeometryColumn.concat(both)), np.concatenate([classes[rest], own])
