"""A source's own geometries, with those that were changed or repaired put in."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask, Rows
from geoquad.crs.identify import full_turn
from geoquad.geometry.antimeridian import split_edges_at_antimeridian
from geoquad.geometry.ordinates import with_ordinates
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair
from geoquad.options import Options


def repaired_or_empty(layer: IndexedLayer, rows: Rows) -> Geometries:
    return np.where(layer.dimensions[rows] < 0, shapely.Polygon(), layer.geometries.shapely(rows))


def reshaped(
    layers: LayerPair, polygons: Geometries, changed: Mask, options: Options
) -> tuple[Geometries, Ints]:
    """The geometries, with Z and M, and the features that lost everything, which get a warning."""
    layer = layers.left
    source, repaired = layer.source, layer.invalid & (layer.dimensions == 2)
    given = source.geometry.shapely()
    rules = source.under(options.rules)
    period = full_turn(source.crs)
    if rules.antimeridian == "cross" and period:
        given = split_edges_at_antimeridian(given, period / 2)
    result = np.where(changed | repaired, polygons, given)
    result[changed & shapely.is_missing(result)] = shapely.Polygon()
    if rules.invalid == "repair":  # what had no area is nothing, and a line of no length a point
        rest = layer.invalid & ~repaired
        result[rest] = repaired_or_empty(layer, rest)
    new = changed | layer.invalid
    result[new] = with_ordinates(result[new], given[new], period)
    if len(gone := np.flatnonzero(changed & shapely.is_empty(result))):
        cure = ". With priority 'smaller', a feature that lies inside another keeps its ground"
        if options.settings["priority"] in ("smaller", "border"):
            cure = ""
        layers.report.warnings.count(
            f"{source.name}: {{counted}} lost everything ({{ids}}); such rows stay, with an empty "
            f"geometry{cure}",
            source.counted(gone),
        )
    return result, gone
