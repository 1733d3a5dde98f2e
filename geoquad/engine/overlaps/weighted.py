"""Share left features among right ones by a third layer of weights, such as houses."""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.inside import parts_inside
from geoquad.engine.overlaps.lines import lines_shared_out
from geoquad.engine.overlaps.rows import OverlapOptions, OverlapRows
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

ROUNDING = 1e-7  # a share below this is put down to the measures


class Weighted(NamedTuple):
    source: Ints  # with the next three, a row for each piece of a weight and target that meet
    target: Ints
    weight: Floats
    share: Floats  # of the source's weight
    totals: Floats  # each source's weight
    twice: Mask  # for each source, whether targets overlap on its weights


def weighted(
    layers: LayerPair, weights: IndexedLayer, amounts: Floats | None, met: OverlapRows
) -> Weighted:
    """Without `amounts`, a weight counts by its area, its length or its number of points.

    `met` are the overlaps of the sources and the targets.
    """
    sources, count = layers.left, len(layers.left)
    if (weights.dimensions == 2).any():
        found, _ = exact_overlaps(layers.between(sources, weights), OverlapOptions())
        source, origin, size, shapes = found.left, found.right, found.size, found.geometry
    elif (weights.dimensions == 1).any():
        inside = lines_shared_out(layers.between(weights, sources))
        source, origin, size = inside.zone, inside.line, inside.length
        shapes = GeometryColumn.from_coordinates(inside.coordinates(weights))
    else:
        singles, owner = parts.explode(weights.main_parts.shapely())
        source, point, size = parts_inside(layers.between(sources, sources.derived(singles)))
        origin, shapes = owner[point], GeometryColumn.from_shapely(singles[point])
    mass = size if amounts is None else amounts[origin] * size / layers.whole_sizes(weights, origin)
    source, mass, cells = source[mass > 0], mass[mass > 0], sources.derived(shapes.take(mass > 0))

    def overlaps_its_source(target: Ints, cell: Ints) -> Mask:
        return np.isin(target * count + source[cell], met.right * count + met.left)

    target, cell, size = parts_inside(layers.between(layers.right, cells), overlaps_its_source)
    share = size / layers.sizes(cells, cell)
    summed = np.bincount(cell, share, len(cells))
    twice = np.bincount(source, summed > 1 + ROUNDING, count) > 0
    weight = mass[cell] * share / np.where(summed > 1 - ROUNDING, summed, 1)[cell]
    totals = np.bincount(source, mass, count).astype(float)
    return Weighted(source[cell], target, weight, weight / totals[source[cell]], totals, twice)
