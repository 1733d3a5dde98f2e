"""The one loop over the pairs of two layers. Questions differ only in the test that they bring."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from geoquad._arrays import Ints
from geoquad.engine.points import are_points_and_polygons, points_in_polygons
from geoquad.index.join import pair_batches
from geoquad.layer.pairing import LayerPair

Found = TypeVar("Found")


class PairTest(NamedTuple, Generic[Found]):
    """Each function takes `(2, k)` positions."""

    decide: Callable[[Ints], Found]  # by the kernels, and by GEOS where they cannot
    inside: Callable[[Ints], Found] | None = None  # for points that are well inside their polygons


def join(
    layers: LayerPair, test: PairTest[Found], among: Iterable[Ints] | None = None
) -> Iterator[tuple[Found, int]]:
    """What a test finds in each batch of candidates, and how many they were.

    The candidates are the pairs whose boxes meet, unless some are given to choose `among`.
    """
    if among is None and test.inside and are_points_and_polygons(layers):
        inside, unsure, count = points_in_polygons(layers)
        yield test.inside(inside), count
        if unsure.size:
            yield test.decide(unsure), 0
        return
    for pairs in candidate_pairs(layers) if among is None else among:
        yield test.decide(pairs), pairs.shape[1]


def candidate_pairs(layers: LayerPair) -> Iterator[Ints]:
    """Batches of `(2, k)` positions of features whose boxes meet."""
    if layers.among is not None:
        own, partners = layers.among
        trees = layers.trees(*(layers.left.only(np.flatnonzero(x)) for x in layers.among))
        for pairs in pair_batches(trees[0], trees[1], layers.pool):
            i, j = pairs
            pairs = pairs[:, (i < j) | ~(own[j] & partners[i])]  # each once
            yield np.stack([np.minimum(*pairs), np.maximum(*pairs)])
        return
    trees = layers.trees()
    if layers.alone:
        yield from pair_batches(trees[0], None, layers.pool)
    elif len(layers.left) >= len(layers.right):  # the larger tree is the one that is shared out
        yield from pair_batches(trees[0], trees[1], layers.pool)
    else:
        yield from (batch[::-1] for batch in pair_batches(trees[1], trees[0], layers.pool))
