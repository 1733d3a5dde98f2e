"""Which rows of a table lie on the same ground, so that their sizes cannot be added up."""

import geopandas as gpd
import numpy as np

from geoquad._arrays import Floats, Geometries, Ints, blanked
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.kernels import candidate_pairs
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry.groups import components
from geoquad.layer.prepare import prepare
from geoquad.options import Question, Shared, gather
from geoquad.viz.outlines import distinct

GROUND = Question("ground", lists_invalid=True)
SLIVER = 1e-4  # of the smaller row; edges that a change of CRS has bent leave no more
PAIRS_PER_ROW, FEW_PAIRS = 20, 100_000  # with more candidates than both allow, rows are one pile


def ground_groups(shapes: Geometries, sizes: Floats) -> Ints:
    """A number for each row. Rows with different numbers share no area, and no length of line."""
    firsts, numbers = distinct(shapes)
    used = np.bincount(numbers, sizes > 0, len(firsts)) > 0
    if used.sum() < 2:
        return numbers
    rows = gpd.GeoSeries(blanked(shapes[firsts], ~used))
    layers = prepare(rows, None, gather(GROUND, Shared(progress=False)))
    batches, room = [], FEW_PAIRS + PAIRS_PER_ROW * len(firsts)
    for pairs in candidate_pairs(layers):
        batches.append(pairs)
        room -= pairs.shape[1]
        if room < 0:
            return np.zeros_like(numbers)
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=False), batches)
    layer = layers.left
    smaller = np.minimum(layers.sizes(layer, found.left), layers.sizes(layer, found.right))
    alike = found.dimension == np.maximum(*layer.dimensions[[found.left, found.right]])
    found = found.take(alike & (found.size > SLIVER * smaller))
    return components(len(firsts), found.left, found.right)[numbers]
