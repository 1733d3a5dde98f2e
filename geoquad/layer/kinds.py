"""Questions that make sense only for some types of geometry."""

from dataclasses import replace

import numpy as np
import shapely

from geoquad.errors import GeometryError, counted, warn
from geoquad.geometry.coordinates import COLLECTION
from geoquad.layer.prepare import Layer


def polygons_only(layer: Layer, question: str, *, lines_too: bool = False) -> Layer:
    """Refuse other features, and set aside the lower parts of mixed collections."""
    source, least = layer.source, 1 if lines_too else 2
    wrong = np.flatnonzero((layer.dimensions >= 0) & (layer.dimensions < least))
    if len(wrong):
        raise GeometryError(
            f"{source.name}: {question} needs polygons{' or lines' if lines_too else ''} here, but "
            f"feature {source.named(wrong[:1])} is a {layer.geometries[wrong[0]].geom_type} "
            f"({len(wrong):,} such in all). Leave those out, or buffer them."
        )
    mixed = np.flatnonzero(layer.has_extra_parts)
    mixed = mixed[shapely.get_type_id(layer.geometries[mixed]) == COLLECTION]
    if len(mixed):
        warn(
            f"{source.name}: {question} uses only the parts of highest dimension in "
            f"{counted(len(mixed), 'mixed collection')} ({source.named(mixed)})"
        )
    if not layer.has_extra_parts.any():
        return layer
    return replace(
        layer, geometries=layer.main_parts, has_extra_parts=np.zeros_like(layer.has_extra_parts)
    )
