"""Refuse work whose result plainly cannot fit in memory, from a sample and before it starts."""

from collections.abc import Callable

import numpy as np
import shapely

from geoquad._arrays import Ints
from geoquad._memory import GEOMETRY_BYTES, VERTEX_BYTES, check_fit, usable_memory
from geoquad._threads import ONE_THREAD
from geoquad.engine.overlaps.rows import OverlapRows
from geoquad.index.build import build
from geoquad.index.join import pair_batches
from geoquad.layer.pairing import LayerPair

SAMPLE, OUTLIERS = 64, 3  # features; the few with the most rows are left out, as one may be vast
SAMPLED_PAIRS = 2000
ROW_BYTES = 120  # a floor, so that no run that would fit is refused


def sample_of(features: Ints) -> Ints:
    return np.random.default_rng(0).choice(features, min(SAMPLE, len(features)), replace=False)


def scaled_up(counts: Ints, features: int) -> float:
    """The total over all features, from the `counts` of a sample."""
    if len(counts) == features:
        return float(counts.sum())
    return float(np.sort(counts)[:-OUTLIERS].sum()) * features / len(counts)


def fits_in_memory(size: float) -> bool:
    return size < 1e8 or size <= usable_memory()


def check_memory(layers: LayerPair, what: str, size: float, cure: str) -> None:
    if not fits_in_memory(size):
        names = " and ".join(dict.fromkeys(layer.source.name for layer in layers.distinct))
        check_fit(f"{names}: about {what}", size, cure)


def check_overlaps_fit(layers: LayerPair, overlaps: Callable[[Ints, Ints], OverlapRows]) -> None:
    swap = len(layers.left) < len(layers.right)
    large, small = (layers.right, layers.left) if swap else (layers.left, layers.right)
    vertices = min(len(x.edge_index.xy) / max(len(x), 1) for x in (large, small))
    most = ROW_BYTES + GEOMETRY_BYTES + 2 * VERTEX_BYTES * vertices  # a row is seldom more
    if fits_in_memory(len(large) * len(small) * most):
        return
    features = large.cache.get("features", lambda: np.flatnonzero(large.dimensions >= 0))
    some = sample_of(features)
    asked = build(large.projected(large.boxes[some]))
    pairs = np.hstack([*pair_batches(asked, layers.trees(small)[0], ONE_THREAD)])
    counts = np.bincount(pairs[0], minlength=len(some))
    candidates = scaled_up(counts, len(features)) / (1 + layers.alone)
    if fits_in_memory(candidates * most):
        return
    i, j = pairs[:, np.random.default_rng(0).integers(pairs.shape[1], size=SAMPLED_PAIRS)]
    found = overlaps(j, some[i]) if swap else overlaps(some[i], j)
    sizes = shapely.get_num_coordinates(found.geometry.shapely())
    size = (ROW_BYTES + GEOMETRY_BYTES * (sizes > 0) + VERTEX_BYTES * sizes).sum()
    check_memory(
        layers,
        f"{candidates * len(sizes) / SAMPLED_PAIRS:,.0f} overlapping pairs",
        candidates * size / SAMPLED_PAIRS,
        "Drop repeated features, leave out the geometry, or take a part of the layer at a time.",
    )
