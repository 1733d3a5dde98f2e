"""Foresee the faces of a pile of polygons: they grow as its square, and their ids as its cube."""

import numpy as np
import shapely

from geoquad._arrays import Ints
from geoquad.engine.memory_estimate import check_memory, fits_in_memory, sample_of, scaled_up
from geoquad.geometry import parts
from geoquad.geometry.overlay.robust import attempt
from geoquad.layer.pairing import LayerPair

FACE_BYTES, ID_BYTES = 500, 48  # floors
PLACES = 8  # on each border of the sample


def check_faces_fit(layers: LayerPair, pairs: Ints) -> None:
    """Each place where two borders cross adds a face, as deep as the pile is there."""
    shapes, degrees = layers.left.main_parts.shapely(), np.bincount(pairs.ravel())
    if fits_in_memory(8 * (degrees * (FACE_BYTES + ID_BYTES * degrees)).sum()):
        return
    linked, counts = np.flatnonzero(degrees), []
    for feature in sample_of(linked):
        others = parts.unprepared(shapes[pairs[::-1][pairs == feature]])
        borders = shapely.boundary(others)
        own = np.full(len(others), shapes[feature].boundary)
        met = parts.explode(attempt(shapely.intersection, own, borders))[0]
        places = np.unique(shapely.get_coordinates(met[shapely.length(met) == 0]), axis=0)
        some = shapely.points(places[:: len(places) // PLACES + 1])[:, None]
        # A place that several borders pass through is found from each of them.
        passing = 1 + shapely.intersects(borders, some).sum(axis=1).clip(1)
        faces = len(places) / max(len(some), 1) / passing
        counts.append((faces.sum(), faces @ shapely.contains(others, some).sum(axis=1)))
    faces, ids = (scaled_up(column, len(linked)) for column in np.array(counts).T)
    check_memory(
        layers,
        f"{faces:,.0f} pieces with {ids:,.0f} ids",
        faces * FACE_BYTES + ids * ID_BYTES,
        "Flatten fewer features at a time, or count them over a grid with overlaps.",
    )
