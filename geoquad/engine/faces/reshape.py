"""A source's own geometries, with those that were changed or repaired put in."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, Mask
from geoquad.errors import counted, warn
from geoquad.layer.prepare import Layer


def reshaped(
    layer: Layer, polygons: Geometries, changed: Mask, invalid: str
) -> tuple[Geometries, Ints]:
    """The geometries, and the features that lost everything, which get a warning."""
    source, repaired = layer.source, layer.invalid & (layer.dimensions == 2)
    result = np.where(changed | repaired, polygons, source.geometries)
    result[changed & shapely.is_missing(result)] = shapely.Polygon()
    if invalid == "repair":  # what had no area is nothing, and a line of no length a point
        rest = layer.invalid & ~repaired
        result[rest] = np.where(
            layer.dimensions[rest] < 0, shapely.Polygon(), layer.geometries[rest]
        )
    if len(gone := np.flatnonzero(changed & shapely.is_empty(result))):
        warn(
            f"{source.name}: {counted(len(gone), 'feature')} lost everything "
            f"({source.named(gone)}); such rows stay, with an empty geometry"
        )
    return result, gone
