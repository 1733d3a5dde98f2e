"""Which rows of a table lie on the same ground, so that their sizes cannot be added up."""

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints, Mask, blanked
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps.tolerant import measured, side_by_side
from geoquad.geometry.coordinates import vertex_counts
from geoquad.geometry.groups import components
from geoquad.geometry.overlay.area import BY_AREA, classify_pairs
from geoquad.geometry.overlay.lower import retraces
from geoquad.geometry.overlay.substrings import Substrings, union
from geoquad.layer.open import open_layers
from geoquad.layer.pairing import LayerPair, pair
from geoquad.options import AS_DEFINED, Question, Shared, gather
from geoquad.viz.spots import unique_shapes

GROUND = Question("ground", rules=AS_DEFINED._replace(lists_invalid=True))
SLIVER = 1e-4  # of the smaller row; edges that a change of CRS has bent leave no more
# Rows are one pile if comparing them walks more vertices than this, and this many times theirs.
FEW_VERTICES, WALKS = 500_000, 20


def ground_groups(shapes: Geometries, sizes: Floats) -> Ints:
    """A number for each row. Rows with different numbers share no area, and no length of line."""
    firsts, numbers = unique_shapes(shapes)
    used = np.bincount(numbers, sizes > 0, len(firsts)) > 0
    if used.sum() < 2:
        return numbers
    layers = _paired(blanked(shapes[firsts], ~used), None)
    if (pairs := _candidates(layers)) is None:
        return np.zeros_like(numbers)
    return components(len(firsts), *_sharing(layers, pairs))[numbers]


def new_lengths(shapes: Geometries, sizes: Floats, crs: CRS | None) -> Floats | None:
    """Of each row's size, what lies on no earlier row. None unless all are lines, in no deep pile.

    Where a long line's rows overlap end to end, the largest of a group says little of the whole.
    """
    used = np.flatnonzero(sizes > 0)
    used = used[unique_shapes(shapes[used])[0]]
    if (shapely.get_dimensions(shapes[used]) != 1).any():
        return None
    layers = _paired(shapes[used], crs)
    if (pairs := _candidates(layers)) is None:
        return None
    found = side_by_side(layers, 0.0, among=[pairs])
    owner, ends = found.sides[1].substrings
    again = union(Substrings(found.pairs[1, owner], ends))
    shared = measured(layers, layers.left, again, len(used)).length
    lengths = np.zeros(len(sizes))
    lengths[used] = sizes[used] * (1 - shared / layers.sizes(layers.left, np.arange(len(used))))
    return lengths


def _paired(rows: Geometries, crs: CRS | None) -> LayerPair:
    options = gather(GROUND, Shared(progress=False, crs=crs, antimeridian="as_drawn"))
    return pair(open_layers([rows], options), options)


def _candidates(layers: LayerPair) -> Ints | None:
    """None for a deep pile."""
    vertices = vertex_counts(layers.left.coordinates)
    batches, budget = [], FEW_VERTICES + WALKS * vertices.sum()
    for pairs in candidate_pairs(layers):
        batches.append(pairs)
        budget -= vertices[pairs].min(axis=0).sum()
        if budget < 0:
            return None
    return np.hstack(batches)


def _sharing(layers: LayerPair, pairs: Ints) -> Ints:
    index = layers.left.edge_index

    def share(i: Ints, j: Ints) -> Mask:
        areas = classify_pairs(index, index, i, j, BY_AREA).areas
        return areas > SLIVER * np.minimum(index.areas[i], index.areas[j])

    lines, polygons = (pairs[:, (index.dimensions[pairs] == k).all(axis=0)] for k in (1, 2))
    lines = lines[:, retraces(index, lines[1], lines[0])]
    polygons = polygons[:, layers.pool.rowwise(share, *np.ascontiguousarray(polygons))]
    return np.ascontiguousarray(np.hstack([lines, polygons]))
