"""The allowance for rounding: which areas are too thin to be real, and which places are one.

Kernels take these constants as arguments.
"""

import numpy as np

from geoquad._arrays import Floats, Mask

FLOAT_STEPS = 64  # a fraction of a micrometre on Earth
AREA_TOLERANCE = 1e-12  # of the area that the boxes of two single polygons share


def width_tolerance(boxes: Floats) -> Floats:
    """The width below which an area in each box is noise."""
    return FLOAT_STEPS * np.spacing(np.abs(boxes).max(axis=1, initial=0))


def margins(boxes: Floats) -> Floats:
    """How far off a line or a point may be, in x and in y, and still be on a feature in each box.

    It is `FLOAT_STEPS` of the kernels' `float_step`. Of two features, the larger margin counts.
    """
    west, south, east, north = boxes.T
    largest = np.maximum(-np.minimum(west, south), np.maximum(east, north))
    return FLOAT_STEPS * np.finfo(float).eps * largest


def with_margins(boxes: Floats) -> Floats:
    """Boxes that meet wherever their features may."""
    grown = margins(boxes)[:, None] * np.array([-1.0, -1.0, 1.0, 1.0])
    grown += boxes
    return grown


def too_thin(areas: Floats, perimeters: Floats, boxes: Floats) -> Mask:
    """Whether each area is noise by its width. No area at all is."""
    return ~((areas > 0) & (2 * areas >= width_tolerance(boxes) * perimeters))
