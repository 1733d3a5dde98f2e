"""Where shapes are marked, and which are drawn twice."""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints
from geoquad.geometry.parts import explode


def spots(shapes: Geometries) -> tuple[Floats, Floats]:
    """The centre of each shape's largest part, and that part's longer side; NaN if it has none."""
    parts, owner = explode(shapes)
    boxes = shapely.bounds(parts)
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    order = np.lexsort((-sides, owner))
    largest = order[np.diff(owner[order], prepend=-1) > 0]
    centres, sizes = np.full((len(shapes), 2), np.nan), np.full(len(shapes), np.nan)
    centres[owner[largest]] = (boxes[largest, :2] + boxes[largest, 2:]) / 2
    sizes[owner[largest]] = sides[largest]
    return centres, sizes


def unique_shapes(shapes: Geometries) -> tuple[Ints, Ints]:
    """The first of each set of identical shapes, and for each shape the number of its set."""
    keys = np.ascontiguousarray(np.c_[shapely.bounds(shapes), shapely.length(shapes)])
    _, firsts, sets = np.unique(keys.view("V40").ravel(), return_index=True, return_inverse=True)
    like = firsts[sets]
    doubted = np.flatnonzero(like != np.arange(len(shapes)))
    other = doubted[~shapely.equals_identical(shapes[doubted], shapes[like[doubted]])]
    like[other] = other
    return np.unique(like, return_inverse=True)
